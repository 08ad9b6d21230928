#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "present/miscabling.h"
#include "text/json.h"
#include "topology/fabric_check.h"
#include "topology/fabric_file.h"

struct values {
    struct fs_paths fabric, plan;
    bool json;
};

static const struct fs_option options[] = {
    {"fabric", FS_OPTION_PATHS, offsetof(struct values, fabric), "FILE...", .help = FS_FABRIC_HELP},
    {"plan", FS_OPTION_PATHS, offsetof(struct values, plan), "FILE...",
     .help = "what was meant: a cable table, PTM's topology.dot or NetBox's CSV of cables"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Fabric", options, 0},
    {"Output", fs_json_option_table, offsetof(struct values, json)},
    {0},
};

struct description {
    struct fs_fabric fabric, plan;
    struct fs_miscablings wrong;
    size_t switches, tables, switch_cables, host_cables;
    struct fs_lesser_link *lesser;
    size_t lesser_count;
};

static void count_parts(struct description *description)
{
    const struct fs_fabric *fabric = &description->fabric;
    for (size_t i = 0; i < fabric->device_count; i++) {
        description->switches += fabric->devices[i].is_switch;
        description->tables += fabric->devices[i].exits != NULL;
    }
    for (size_t i = 0; i < fabric->cable_count; i++)
        description->switch_cables += fs_cable_joins_switches(fabric, i);
    description->host_cables = fabric->cable_count - description->switch_cables;
}

struct summary {
    char text[2 * (FS_DEVICE_NAME_SIZE + FS_PLUG_NAME_SIZE) + 160];
};

static struct summary summarise(const struct fs_fabric *fabric, const struct fs_lesser_link *link)
{
    const struct fs_cable *cable = &fabric->cables[link->cable];
    struct summary summary;
    snprintf(summary.text, sizeof summary.text,
             "%s port %s <-> %s port %s came up at %s on %u lane%s; its peers have %s on %u",
             fabric->devices[cable->ends[0].device].name, cable->ends[0].port,
             fabric->devices[cable->ends[1].device].name, cable->ends[1].port,
             fs_rate_text(cable->gbps).text, cable->lanes, fs_plural(cable->lanes),
             fs_rate_text(link->usual_gbps).text, link->usual_lanes);
    return summary;
}

static json_t *finding_json(const struct fs_fabric *fabric, const struct fs_lesser_link *link)
{
    const struct fs_cable *cable = &fabric->cables[link->cable];
    /* clang-format off */
    return json_pack("{ss sb sf sf si si ss s[{ss ss ss ss ss}]}",
        "kind", cable->lanes < link->usual_lanes ? "narrow-link" : "slow-link",
        "ambiguous", false,
        "gbps", (double)cable->gbps,
        "baseline_gbps", (double)link->usual_gbps,
        "lanes", (int)cable->lanes,
        "baseline_lanes", (int)link->usual_lanes,
        "summary", summarise(fabric, link).text,
        "cables",
            "a", fabric->devices[cable->ends[0].device].name, "a_port", cable->ends[0].port,
            "b", fabric->devices[cable->ends[1].device].name, "b_port", cable->ends[1].port,
            "direction", "both");
    /* clang-format on */
}

static json_t *description_json(const struct description *description)
{
    json_t *findings = json_array();
    for (size_t i = 0; i < description->lesser_count; i++)
        findings =
            fs_json_append(findings, finding_json(&description->fabric, &description->lesser[i]));
    const struct fs_miscablings *wrong = &description->wrong;
    for (size_t i = 0; i < wrong->count; i++)
        findings =
            fs_json_append(findings, fs_miscabling_json(&wrong->items[i], &description->fabric,
                                                        &description->plan));
    json_t *plan =
        description->plan.cable_count == 0
            ? NULL
            : json_pack("{sI sI sI}", "cables", (json_int_t)description->plan.cable_count,
                        "as_planned", (json_int_t)wrong->as_planned, "unchecked",
                        (json_int_t)wrong->unchecked);
    return json_pack("{sI sI sI sI so so*}", "switches", (json_int_t)description->switches,
                     "switch_cables", (json_int_t)description->switch_cables, "host_cables",
                     (json_int_t)description->host_cables, "forwarding_tables",
                     (json_int_t)description->tables, "findings", findings, "plan", plan);
}

static void print_description(const struct description *description)
{
    printf("%zu switch%s, %zu cable%s between switches, %zu to hosts\n", description->switches,
           description->switches == 1 ? "" : "es", description->switch_cables,
           fs_plural(description->switch_cables), description->host_cables);
    if (description->tables > 0)
        printf("Forwarding tables: %zu of %zu switches\n", description->tables,
               description->switches);
    else
        puts("No forwarding tables: InfiniBand's routes need dump_fts, and Ethernet's are traced");
    if (description->lesser_count > 0)
        puts("\nNarrower or slower than their peers");
    for (size_t i = 0; i < description->lesser_count; i++) {
        fputs("  ", stdout);
        fs_print_text(stdout, summarise(&description->fabric, &description->lesser[i]).text);
        putchar('\n');
    }
}

static bool print_miscablings(const struct description *description, struct fs_error *error)
{
    const struct fs_miscablings *wrong = &description->wrong;
    if (description->plan.cable_count > 0)
        printf("\nOf the plan's %zu cables, %zu are as planned and %zu could not be checked\n",
               description->plan.cable_count, wrong->as_planned, wrong->unchecked);
    if (wrong->count > 0)
        puts("\nMiscabled");
    for (size_t i = 0; i < wrong->count; i++) {
        json_t *finding =
            fs_miscabling_json(&wrong->items[i], &description->fabric, &description->plan);
        if (!finding)
            return FS_NO_MEMORY(error);
        fputs("  ", stdout);
        fs_print_text(stdout, fs_json_text(finding, "summary"));
        putchar('\n');
        json_decref(finding);
    }
    return true;
}

/* A plan says where each port belongs, so nothing needs to be inferred from the other hosts. */
static bool find_miscablings(const struct values *values, struct description *description,
                             struct fs_error *error)
{
    if (values->plan.count == 0)
        return fs_fabric_wrong_rails(&description->fabric, &description->wrong) ||
               FS_NO_MEMORY(error);
    return fs_fabric_read(&values->plan, &description->plan, error) &&
           fs_fabric_compare(&description->fabric, &description->plan, &description->wrong, error);
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    (void)arguments;
    const struct values *values = context;
    if (values->fabric.count == 0)
        return fs_exit_for(FS_FAIL(error, "fabric needs --fabric FILE"));
    struct description description = {0};
    bool done = fs_fabric_read(&values->fabric, &description.fabric, error) &&
                find_miscablings(values, &description, error) &&
                (fs_fabric_lesser_links(&description.fabric, &description.lesser,
                                        &description.lesser_count) ||
                 FS_NO_MEMORY(error));
    count_parts(&description);
    if (done && values->json)
        done = fs_json_print(description_json(&description), stdout, error);
    else if (done)
        print_description(&description);
    done = done && (values->json || print_miscablings(&description, error));
    fs_fabric_clear(&description.plan);
    free(description.wrong.items);
    fs_fabric_clear(&description.fabric);
    free(description.lesser);
    return done && description.lesser_count + description.wrong.count > 0 ? FS_EXIT_ATTENTION
                                                                          : fs_exit_for(done);
}

const struct fs_subcommand fs_fabric_subcommand = {
    .name = "fabric",
    .brief = "describe the cabling in a file, and name links that are narrow, slow or misplaced",
    .command = {.usage = "fabsweep fabric --fabric FILE... [OPTIONS]",
                .summary = "Reads cabling and routes as a sweep would. Exits 0, 3 if a link is "
                           "narrower or slower than\nits peers or is miscabled, and 2 on an error.",
                .groups = groups,
                .examples = "  fabsweep fabric --fabric ibnetdiscover.txt dump_fts.txt\n"
                            "  fabsweep fabric --fabric fabric.json --plan topology.dot --json\n"},
    .values_size = sizeof(struct values),
    .run = run,
};
