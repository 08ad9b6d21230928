#include <ctype.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "standing/status.h"
#include "text/json.h"

struct values {
    struct fs_selection selection;
    struct fs_verdict_options verdict;
    int64_t rail;
    const char *cable, *kind, *reason, *duration;
    bool list, withdraw, retire, json;
};

#define AT(field) offsetof(struct values, field)

static const struct fs_option part_options[] = {
    {"rail", FS_OPTION_INTEGER, AT(rail), "N", "only this rail", .min = 0, .max = FS_MAX_RAILS - 1,
     .fallback = "-1"},
    {"cable", FS_OPTION_TEXT, AT(cable), "SWITCH:PORT",
     .help = "the cable that has this end; with no port, all of that switch"},
    {"kind", FS_OPTION_TEXT, AT(kind), "KIND",
     .help = "only findings of this kind; alone, it takes those that name no part too"},
    {0},
};

static const struct fs_option action_options[] = {
    {"reason", FS_OPTION_TEXT, AT(reason), "TEXT", .help = "why it may stand, such as a ticket"},
    {"for", FS_OPTION_TEXT, AT(duration), "TIME", .help = "how long, as in 30m, 12h or 7d"},
    {"retire", FS_OPTION_FLAG, AT(retire),
     .help = "the part is gone for good: forget it, unless a later run finds it again"},
    {"withdraw", FS_OPTION_FLAG, AT(withdraw), .help = "undo acknowledgements and retirements"},
    {"list", FS_OPTION_FLAG, AT(list), .help = "list them"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_database_option_table, AT(selection)},
    {"Which faults", part_options, 0},
    {"What to do", action_options, 0},
    {"Judging", fs_verdict_option_table, AT(verdict)},
    {"Output", fs_json_option_table, AT(json)},
    {0},
};

struct job {
    const struct values *values;
    struct fs_node_choice nodes;
    struct fs_store *store;
    struct fs_standing standing;
    double seconds; /* of --for */
    json_t *handled;
};

static bool check_usage(const struct values *values, const char *nodes, struct fs_error *error)
{
    bool adds = !values->list && !values->withdraw;
    if (values->list + values->withdraw + values->retire > 1)
        return FS_FAIL(error, "give only one of --list, --withdraw and --retire");
    if (values->cable && (nodes || values->rail >= 0))
        return FS_FAIL(error, "--cable goes with no node and no --rail");
    if (values->retire && (values->kind || values->duration || (!nodes && !values->cable)))
        return FS_FAIL(error, "--retire takes a node or a --cable, and no --kind or --for");
    if (!values->list && !nodes && !values->cable && !values->kind)
        return FS_FAIL(error,
                       "ack needs a node, --cable or --kind; `fabsweep status` shows what stands");
    if (!adds)
        return (!values->reason && !values->duration) ||
               FS_FAIL(error, "--reason and --for do not go with --list or --withdraw");
    if (!values->reason || (!values->retire && !values->duration))
        return FS_FAIL(error, "%s",
                       values->retire ? "--retire needs --reason"
                                      : "ack needs --reason TEXT and --for TIME, as in --for 7d");
    return fs_name_check(values->reason, FS_REASON_SIZE, error) ||
           FS_FAIL(error, "--reason: %s", error->text);
}

/* A bare number would be seconds, where days were meant. */
static bool read_duration(const char *text, double *seconds, struct fs_error *error)
{
    static const struct fs_option option = {"for", FS_OPTION_SECONDS, .min = 1,
                                            .max = 3650 * 86400.0};
    if (text && !isalpha((unsigned char)text[strlen(text) - 1]))
        return FS_FAIL(error, "--for needs a unit, as in 30m, 12h or 7d");
    return !text || fs_option_set(&option, text, seconds, error);
}

static bool is_end(const char *text, const char *end)
{
    size_t length = strlen(end);
    return strncasecmp(text, end, length) == 0 &&
           (!text[length] || strncmp(text + length, " - ", 3) == 0 ||
            (text[length] == ':' && !strchr(end, ':')));
}

/* A cable is named "A:PORT - B:PORT". An `end` with no port means any of that switch. */
static bool has_end(const char *cable, const char *end)
{
    const char *dash = strstr(cable, " - ");
    return dash && (is_end(cable, end) || is_end(dash + 3, end));
}

static bool is_chosen(const struct job *job, const struct fs_ack *ack)
{
    const struct values *values = job->values;
    int part = fs_standing_find(&job->standing, ack->part);
    const char *slurm_name = part == FS_NONE ? "" : fs_standing_slurm_name(&job->standing, part);
    return (!values->cable || has_end(ack->part, values->cable)) &&
           fs_node_choice_has(&job->nodes, ack->part, slurm_name) &&
           (values->rail < 0 || values->rail == ack->rail) &&
           (!values->kind || strcasecmp(values->kind, ack->kind) == 0);
}

static bool note(struct job *job, const struct fs_ack *ack, const char *state,
                 struct fs_error *error)
{
    job->handled =
        fs_json_append(job->handled, fs_json_set(fs_ack_json(ack), "state", json_string(state)));
    return job->handled || FS_NO_MEMORY(error);
}

static bool add(struct job *job, struct fs_ack ack, struct fs_error *error)
{
    const char *behind_sudo = getenv("SUDO_USER");
    const struct passwd *user = getpwuid(getuid());
    FS_COPY(ack.author, behind_sudo ? behind_sudo : user ? user->pw_name : "unknown");
    FS_COPY(ack.reason, job->values->reason);
    ack.made_at = fs_wall_time();
    ack.until = fs_ack_retires(&ack) ? 0 : ack.made_at + job->seconds;
    return fs_store_add_ack(job->store, &ack, error) &&
           note(job, &ack, fs_ack_retires(&ack) ? "retired" : "acknowledged", error);
}

/* Nothing tells the cables of a set apart, so to name one is to name them all. */
static bool is_chosen_set(const struct job *job, const struct fs_fault *fault)
{
    for (uint32_t at = 0; fault->claim->ambiguous && at < fault->claim->link_count; at++) {
        const struct fs_look *look = fs_fault_look(&job->standing, fault, at);
        struct fs_ack ack = fs_ack_for(look);
        if (look->stands && is_chosen(job, &ack))
            return true;
    }
    return false;
}

static bool acknowledge(struct job *job, struct fs_error *error)
{
    for (size_t i = 0; i < job->standing.fault_count; i++) {
        const struct fs_fault *fault = &job->standing.faults[i];
        struct fs_look whole = {.run = fault->run, .claim = fault->claim, .stands = true};
        bool by_part = fault->claim->scope < FS_CLAIM_RAIL;
        bool whole_set = is_chosen_set(job, fault);
        for (uint32_t at = 0; at < (by_part ? fault->claim->link_count : 1); at++) {
            const struct fs_look *look =
                by_part ? fs_fault_look(&job->standing, fault, at) : &whole;
            struct fs_ack ack = fs_ack_for(look);
            if (look->stands && (whole_set || is_chosen(job, &ack)) && !add(job, ack, error))
                return false;
        }
    }
    return json_array_size(job->handled) > 0 ||
           FS_FAIL(error, "no such fault stands, so there is nothing to acknowledge; `fabsweep "
                          "status` shows those that do");
}

static bool retire(struct job *job, struct fs_error *error)
{
    for (int part = 0; part < (int)job->standing.part_count; part++) {
        const struct fs_look *look = fs_last_listed(&job->standing, part);
        struct fs_ack ack = {.rail = look->seen->rail};
        FS_COPY(ack.part, fs_look_name(look));
        FS_COPY(ack.device, fs_look_device(look));
        if ((look->seen->kind == FS_SEEN_PORT) == (job->values->rail >= 0) &&
            is_chosen(job, &ack) && !add(job, ack, error))
            return false;
    }
    return json_array_size(job->handled) > 0 ||
           FS_FAIL(error, "no run has such a part; `fabsweep status --json` lists them");
}

static const char *state_of(const struct fs_standing *standing, const struct fs_ack *ack)
{
    if (fs_ack_retires(ack))
        return "retired";
    if (ack->until <= fs_wall_time())
        return "expired";
    for (size_t i = 0; i < standing->look_count; i++)
        if (standing->looks[i].ack == ack)
            return "acknowledged";
    for (size_t i = 0; i < standing->fault_count; i++)
        if (standing->faults[i].ack == ack)
            return "acknowledged";
    return "ended"; /* its fault was cleared, or has got worse */
}

static bool list_or_withdraw(struct job *job, struct fs_error *error)
{
    bool withdraws = job->values->withdraw;
    for (size_t i = 0; i < job->standing.acks.count; i++) {
        const struct fs_ack *ack = &job->standing.acks.items[i];
        if (is_chosen(job, ack) &&
            !((!withdraws || fs_store_remove_ack(job->store, ack->id, error)) &&
              note(job, ack, withdraws ? "withdrawn" : state_of(&job->standing, ack), error)))
            return false;
    }
    return !withdraws || json_array_size(job->handled) > 0 ||
           FS_FAIL(error, "there is no such acknowledgement; `fabsweep ack --list` shows them");
}

static bool change(struct job *job, struct fs_error *error)
{
    if (!fs_store_begin(job->store, error))
        return false;
    bool done = job->values->withdraw ? list_or_withdraw(job, error)
                : job->values->retire ? retire(job, error)
                                      : acknowledge(job, error);
    return fs_store_end(job->store, done, error);
}

static void print_acks(const json_t *acks)
{
    if (json_array_size(acks) == 0)
        puts("Nothing is acknowledged.");
    for (size_t i = 0; i < json_array_size(acks); i++) {
        const json_t *ack = json_array_get(acks, i);
        const json_t *rail = json_object_get(ack, "rail");
        const char *part = fs_json_text(ack, "part");
        printf("%s: %s", fs_json_text(ack, "state"), *part ? fs_safe(part).text : "all nodes");
        if (json_is_integer(rail))
            printf(" rail %d", (int)json_integer_value(rail));
        if (*fs_json_text(ack, "until"))
            printf(", %s, until %s", fs_safe(fs_json_text(ack, "kind")).text,
                   fs_json_text(ack, "until"));
        printf(" (%s: %s)\n", fs_safe(fs_json_text(ack, "by")).text,
               fs_safe(fs_json_text(ack, "reason")).text);
    }
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    const struct values *values = context;
    struct job job = {.values = values, .handled = json_array()};
    struct fs_standing_request request = {.judging = &values->verdict};
    bool done =
        check_usage(values, arguments->operands[0], error) &&
        read_duration(values->duration, &job.seconds, error) &&
        fs_node_choice_parse(&job.nodes, arguments->operands[0], error) &&
        (job.store = fs_store_open(values->selection.db,
                                   values->list ? FS_STORE_READ : FS_STORE_ANNOTATE, error)) &&
        fs_standing_load(&job.standing, job.store, &request, error) &&
        (values->list ? list_or_withdraw(&job, error) : change(&job, error));
    if (done && values->json)
        done = fs_json_print(json_pack("{si sO}", "format", 1, "acks", job.handled), stdout, error);
    else if (done)
        print_acks(job.handled);
    json_decref(job.handled);
    fs_standing_clear(&job.standing);
    fs_store_close(job.store);
    fs_node_choice_clear(&job.nodes);
    return fs_exit_for(done);
}

const struct fs_subcommand fs_ack_subcommand = {
    .name = "ack",
    .brief = "acknowledge a known fault, so that it stops paging",
    .command =
        {.usage = "fabsweep ack [OPTIONS] [NODES]",
         .summary =
             "Records that a standing fault is known. It stays visible and stays excluded, but "
             "no longer fails\n`fabsweep status` or pages, until the time is up or it gets worse.",
         .groups = groups,
         .examples =
             "  fabsweep ack --db sweep.db gpu17 --rail 3 --reason 'optic on order' --for 7d\n"
             "  fabsweep ack --db sweep.db --cable leaf1:6 --reason 'ticket 4711' --for 48h\n"
             "  fabsweep ack --db sweep.db --list\n"
             "  fabsweep ack --db sweep.db --withdraw gpu17\n",
         .max_operands = 1},
    .values_size = sizeof(struct values),
    .run = run,
};
