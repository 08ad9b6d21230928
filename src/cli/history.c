#include "history/history.h"

#include "cli/cli.h"
#include "history/trend.h"
#include "text/json.h"

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)

struct values {
    struct fs_selection selection;
    struct fs_history_options history;
    bool json;
};

static const struct fs_option options[] = {
    {"last", FS_OPTION_INTEGER, offsetof(struct fs_history_options, last), "N",
     "look at this many comparable runs", .min = 1, .max = FS_MAX_TREND_POINTS, .fallback = "20"},
    {"decline", FS_OPTION_NUMBER, offsetof(struct fs_history_options, decline), "PERCENT",
     "flag a rate that has stayed this far under its own past", .min = 0.5, .max = 99,
     .fallback = TEXT_OF(FS_DEFAULT_DECLINE)},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_selection_option_table, offsetof(struct values, selection)},
    {"Trends", options, offsetof(struct values, history)},
    {"Output", fs_json_option_table, offsetof(struct values, json)},
    {0},
};

static bool check_nodes(const struct fs_history *history, const char *nodes, struct fs_error *error)
{
    for (size_t i = 0; i < history->track_count; i++)
        if (history->tracks[i].chosen)
            return true;
    return FS_FAIL(error,
                   "no comparable run has a port on '%s'; check the name, or choose "
                   "another run with --run",
                   nodes);
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    const struct values *values = context;
    const char *list = arguments->operands[0];
    struct fs_node_choice nodes;
    struct fs_history_options wanted = values->history;
    wanted.nodes = &nodes;
    struct fs_store *store = NULL;
    struct fs_history history = {0};
    int64_t id;
    bool done = fs_node_choice_parse(&nodes, list, error) &&
                (store = fs_store_open(values->selection.db, FS_STORE_READ, error)) &&
                fs_store_find_run(store, values->selection.run, &id, error) &&
                fs_history_load(&history, store, id, &wanted, error) &&
                (!list || check_nodes(&history, list, error));
    if (done && values->json)
        done = fs_json_print(fs_history_json(&history), stdout, error);
    else if (done)
        fs_history_print(&history, stdout);
    fs_node_choice_clear(&nodes);
    fs_history_clear(&history);
    fs_store_close(store);
    return fs_exit_for(done);
}

const struct fs_subcommand fs_history_subcommand = {
    .name = "history",
    .brief = "show trends, and flag ports that are getting worse",
    .command = {.usage = "fabsweep history [OPTIONS] [NODES]",
                .summary =
                    "Follows each port through the runs that were made like the newest one, "
                    "or like --run and up to it.\nFlags a falling rate, and rising FEC, CRC or "
                    "symbol errors.",
                .groups = groups,
                .examples = "  fabsweep history --db sweep.db\n"
                            "  fabsweep history --db sweep.db --last 60 'gpu[017-020]'\n",
                .max_operands = 1},
    .values_size = sizeof(struct values),
    .run = run,
};
