#include "present/ticket.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define MOST_LISTED 64
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,:/=-"

static void FS_PRINTF(3, 4) field(FILE *stream, const char *label, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!*text)
        return;
    fprintf(stream, "%-*s", FS_TICKET_INDENT, label);
    fs_print_text(stream, text);
    fputc('\n', stream);
}

static void print_serials(const struct fs_port *port, FILE *stream)
{
    bool known = false;
    for (size_t i = 0; i < port->facts.count; i++)
        if (strstr(port->facts.items[i].name, "serial")) {
            field(stream, known ? "" : "Serials:", "%s %s", port->facts.items[i].name,
                  port->facts.items[i].value);
            known = true;
        }
    field(stream, "Serials:", "%s", known ? "" : "none was read");
}

static void print_port(const struct fs_finding *finding, const struct fs_run *run, FILE *stream)
{
    field(stream, "Node:", "%s%s%s", run->nodes[finding->node].name, *finding->part ? ", " : "",
          finding->part);
    if (finding->peer != FS_NONE) {
        field(stream, "Peer:", "%s", run->nodes[finding->peer].name);
        return;
    }
    if (finding->inside.count > 0 || (finding->rail == FS_NONE && run->rail_count > 1))
        return;
    uint32_t rail = (uint32_t)FS_MAX(finding->rail, 0);
    uint16_t node = (uint16_t)finding->node;
    const struct fs_port *port = fs_run_port(run, node, rail);
    const struct fs_cable_end *far = &finding->cables.far_end;
    struct fs_leaf_names leaves = fs_leaf_names_of(run, rail, &node, 1);
    field(stream, "GUID:", "%s", port->info.guid);
    print_serials(port, stream);
    if (*far->name)
        field(stream, "Far end:", "%s port %s", far->name, far->port);
    else
        field(stream, "Far end:", "%s not known; --fabric gives it",
              leaves.count == 1 ? "its port on the leaf is" : "the switch and its port are");
    field(stream, "Leaf:", "%s", !*far->name && leaves.count == 1 ? leaves.names[0] : "");
}

static void print_parts(const struct fs_finding *finding, const struct fs_verdict *verdict,
                        const struct fs_run *run, FILE *stream)
{
    const struct fs_finding_cables *cables = &finding->cables;
    if (finding->node != FS_NONE)
        print_port(finding, run, stream);
    else
        field(stream, "Part:", "%s", finding->part);
    if (finding->node == FS_NONE && *cables->far_end.name)
        field(stream, "Far end:", "%s port %s", cables->far_end.name, cables->far_end.port);
    for (size_t i = 0; i < FS_MIN(cables->count, MOST_LISTED); i++) {
        const struct fs_cable_score *cable = &verdict->cables.items[cables->items[i].cable];
        field(stream, i ? "" : "Cable:", "%s",
              fs_cable_text(cable, cables->items[i].directions).text);
    }
    if (cables->count > MOST_LISTED)
        field(stream, "", "and %zu more", cables->count - MOST_LISTED);
    field(stream, "Serials:", "%s", cables->count ? "those of switches' optics are not read" : "");
    for (size_t i = 0; i < FS_MIN(finding->member_count, MOST_LISTED); i++) {
        fputs(i ? ", " : "Nodes:     ", stream);
        fs_print_text(stream, run->nodes[finding->members[i]].name);
    }
    if (finding->member_count > MOST_LISTED)
        fprintf(stream, " and %zu more", finding->member_count - MOST_LISTED);
    fputs(finding->member_count ? "\n" : "", stream);
}

/* Names come from users' files, and this line is pasted into a shell. */
static void print_option(FILE *stream, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    const char *quote = value[strspn(value, PLAIN)] ? "'" : "";
    fprintf(stream, " --%s %s", name, quote);
    for (; *value; value++)
        if (*value == '\'')
            fputs("'\\''", stream);
        else
            fputc((unsigned char)*value < 0x20 || *value == 0x7f ? '?' : *value, stream);
    fputs(quote, stream);
}

static void print_recheck(const struct fs_work_item *item, const struct fs_run *run, FILE *stream)
{
    static const struct {
        const char *name, *usual;
    } kept[] = {{"transport", "rdma"},
                {"interface", ""},
                {"hca", ""},
                {"memory", "host"},
                {"pattern", "pairs"}};
    const struct fs_finding *finding = item->findings[0];
    const char *pattern = fs_facts_get(&run->settings, "pattern");
    bool pairs = !pattern || strcmp(pattern, "pairs") == 0;
    fputs("Recheck:   fabsweep-launch --hostfile HOSTS --", stream);
    for (size_t i = 0; i < FS_COUNT(kept); i++)
        if (!fs_facts_equal(&run->settings, kept[i].name, kept[i].usual))
            print_option(stream, kept[i].name, fs_facts_get(&run->settings, kept[i].name));
    if (pairs && finding->node != FS_NONE)
        print_option(stream, "nodes", run->nodes[finding->node].name);
    if (pairs && finding->peer != FS_NONE)
        print_option(stream, "partners", run->nodes[finding->peer].name);
    if (finding->kind == FS_KIND_CORRUPTING || finding->kind == FS_KIND_CORRUPT_PATH)
        print_option(stream, "verify", "full");
    else if (finding->kind == FS_KIND_FLAPPING || finding->kind == FS_KIND_UNSTEADY)
        print_option(stream, "soak", "2m");
    if (pairs && finding->node == FS_NONE && (finding->cables.count || *finding->cables.device))
        fputs(run->fabric.cable_count ? " --cables --fabric CABLING" : " --cables", stream);
    fputc('\n', stream);
}

void fs_ticket_print(const struct fs_work_item *item, const struct fs_verdict *verdict,
                     const struct fs_run *run, FILE *stream)
{
    field(stream, "Fault:", "%s: %s", item->part, item->problem);
    field(stream, "Direction:", "%s", item->direction);
    field(stream, "Proof:", "%s",
          item->findings[0]->list == FS_SUSPECTS ? "suspected, and not proven" : "");
    double began = item->findings[0]->began_at;
    field(stream, "Began:", "%s", began > 0 ? fs_time_text(began).text : "");
    print_parts(item->findings[0], verdict, run, stream);
    for (size_t i = 0; i < item->finding_count; i++) {
        const struct fs_finding *finding = item->findings[i];
        field(stream, "Evidence:", "%s", finding->summary);
        for (size_t j = 0; j < finding->evidence_count; j++)
            field(stream, "", "- %s", finding->evidence[j]);
        field(stream, "Next step:", "%s", finding->next_step);
    }
    field(stream, "Run:", "%" PRId64 " (%s), fabsweep %s", run->id, fs_source_titles[run->source],
          run->version);
    field(stream, "Date:", "%s", fs_time_text(run->started_at).text);
    if (run->mode == FS_MODE_WATCH)
        field(stream, "Recheck:",
              "fabsweep-switches watch --snmp SWITCHES --for 10m # or --gnmi, --infiniband");
    else if (run->mode == FS_MODE_SELF_TEST)
        field(stream, "Recheck:", "fabsweep-run --self-test # on the node");
    else
        print_recheck(item, run, stream);
}
