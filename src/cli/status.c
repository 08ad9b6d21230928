#include "standing/status.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "formats/export.h"
#include "text/json.h"
#include "text/quantity.h"

struct values {
    struct fs_selection selection;
    struct fs_verdict_options verdict;
    const char *nodes, *from, *to;
    int64_t stalest;
    bool json;
};

static const struct fs_option options[] = {
    {"nodes", FS_OPTION_TEXT, offsetof(struct values, nodes), "LIST",
     .help = "only these nodes and the switches between them, port by port"},
    {"from", FS_OPTION_TEXT, offsetof(struct values, from), "TIME",
     .help = "show what was seen from this time on, as in 2026-01-31T03:00+01:00 (else UTC)"},
    {"to", FS_OPTION_TEXT, offsetof(struct values, to), "TIME",
     .help = "and up to this time (default: now)"},
    {"stalest", FS_OPTION_INTEGER, offsetof(struct values, stalest), "N",
     "print only the N hosts that were tested longest ago, for the next sweep", .min = 1,
     .max = 1e6},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_database_option_table, offsetof(struct values, selection)},
    {"What to show", options, 0},
    {"Judging", fs_verdict_option_table, offsetof(struct values, verdict)},
    {"Output", fs_json_option_table, offsetof(struct values, json)},
    {0},
};

static bool read_window(const struct values *values, struct fs_window *window,
                        struct fs_error *error)
{
    *window = (struct fs_window){.to = fs_wall_time()};
    if (values->to && !values->from)
        return FS_FAIL(error, "--to needs --from");
    if (values->stalest && values->from)
        return FS_FAIL(error, "give only one of --stalest and --from");
    if (values->from && !fs_time_parse(values->from, &window->from, error))
        return FS_FAIL(error, "--from: %s", error->text);
    if (values->to && !fs_time_parse(values->to, &window->to, error))
        return FS_FAIL(error, "--to: %s", error->text);
    return window->from <= window->to ||
           FS_FAIL(error, "--from is later than %s; a time with no offset is UTC",
                   values->to ? "--to" : "now");
}

static bool print_stalest(const struct values *values, const struct fs_standing *standing,
                          const struct fs_scope *scope, struct fs_error *error)
{
    struct fs_names hosts = {.any_case = true};
    bool done =
        fs_stalest_hosts(standing, scope, (size_t)values->stalest, &hosts) || FS_NO_MEMORY(error);
    if (done && values->json) {
        json_t *list = json_array();
        for (size_t i = 0; i < hosts.count; i++)
            list = fs_json_append(list, fs_json_label(hosts.names[i]));
        done = fs_json_print(json_pack("{si so}", "format", 1, "stalest", list), stdout, error);
    } else if (done) {
        done = fs_put_hosts(&hosts, true, stdout, error);
    }
    fs_names_clear(&hosts);
    return done;
}

static bool print_status(const struct values *values, struct fs_store *store,
                         const struct fs_standing *now, const struct fs_scope *scope,
                         struct fs_window window, enum fs_verdict_status *status,
                         struct fs_error *error)
{
    struct fs_standing then = {0};
    struct fs_standing_request request = {.judging = &values->verdict, .as_of = window.to};
    bool done = !values->to || fs_standing_load(&then, store, &request, error);
    const struct fs_standing *shown = values->to ? &then : now;
    json_t *json = NULL;
    if (done) {
        *status = fs_status_of(shown, scope);
        json = fs_status_json(shown, scope, values->json || (values->nodes && !values->from));
        done = json || FS_NO_MEMORY(error);
    }
    if (done && values->from)
        done = fs_window_add(json, status, store, now, scope, &values->verdict, window, error);
    if (done && values->json)
        done = fs_json_print(json_incref(json), stdout, error);
    else if (done)
        done = fs_status_print(json, stdout) || FS_NO_MEMORY(error);
    json_decref(json);
    fs_standing_clear(&then);
    return done;
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    (void)arguments;
    const struct values *values = context;
    struct fs_window window;
    struct fs_scope scope = {.ignores_acks = values->from != NULL};
    struct fs_standing standing = {0};
    struct fs_standing_request request = {.judging = &values->verdict};
    struct fs_store *store = NULL;
    enum fs_verdict_status status = FS_VERDICT_HEALTHY;
    bool done =
        read_window(values, &window, error) &&
        fs_node_choice_parse(&scope.nodes, values->nodes, error) &&
        (store = fs_store_open(values->selection.db, FS_STORE_READ, error)) &&
        fs_standing_load(&standing, store, &request, error) &&
        (fs_scope_place(&scope, &standing) || FS_NO_MEMORY(error)) &&
        (values->stalest ? print_stalest(values, &standing, &scope, error)
                         : print_status(values, store, &standing, &scope, window, &status, error));
    fs_scope_clear(&scope);
    fs_standing_clear(&standing);
    fs_store_close(store);
    return done ? fs_verdict_exit_code(&(struct fs_verdict){.status = status}) : FS_EXIT_USAGE;
}

const struct fs_subcommand fs_status_subcommand = {
    .name = "status",
    .brief = "say which faults stand, across all runs",
    .command =
        {.usage = "fabsweep status [OPTIONS]",
         .summary =
             "Gives each port's and cable's latest proven state. A fault stands until a later "
             "measurement of\nthat part clears it. Exits 0 if none stands "
             "unacknowledged, 1 for a straggler, 3 for anything\nelse, and 2 on an error.",
         .groups = groups,
         .examples = "  fabsweep status --db sweep.db\n"
                     "  fabsweep status --db sweep.db --stalest 64\n"
                     "  fabsweep status --nodes 'gpu[01-16]' --from 2026-01-30T22:00 --to "
                     "2026-01-31T06:00\n"},
    .values_size = sizeof(struct values),
    .run = run,
};
