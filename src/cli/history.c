#include "history/history.h"

#include "cli/cli.h"
#include "history/trend.h"
#include "text/json.h"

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
     .fallback = "5"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_selection_option_table, offsetof(struct values, selection)},
    {"Trends", options, offsetof(struct values, history)},
    {"Output", fs_json_option_table, offsetof(struct values, json)},
    {0},
};

static bool check_node(const struct fs_history *history, const char *node, struct fs_error *error)
{
    for (size_t i = 0; i < history->track_count; i++)
        if (fs_track_is_on(&history->tracks[i], node))
            return true;
    return FS_FAIL(error,
                   "no comparable run has a port on the node '%s'; check its name, or choose "
                   "another run with --run",
                   node);
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    const struct values *values = context;
    const char *node = arguments->operands[0];
    struct fs_store *store = fs_store_open(values->selection.db, FS_STORE_READ, error);
    struct fs_history history = {0};
    bool done = store &&
                fs_history_load(&history, store, values->selection.run, &values->history, error) &&
                (!node || check_node(&history, node, error));
    if (done && values->json)
        done = fs_json_print(fs_history_json(&history, node), stdout, error);
    else if (done)
        fs_history_print(&history, node, stdout);
    fs_history_clear(&history);
    fs_store_close(store);
    return fs_exit_for(done);
}

const struct fs_subcommand fs_history_subcommand = {
    .name = "history",
    .brief = "show trends, and flag ports that are getting worse",
    .command = {.usage = "fabsweep history [OPTIONS] [NODE]",
                .summary =
                    "Follows each port through the runs that were made like the newest one, "
                    "or like --run and up to it.\nFlags a falling rate, and rising FEC, CRC or "
                    "symbol errors.",
                .groups = groups,
                .examples = "  fabsweep history --db sweep.db\n"
                            "  fabsweep history --db sweep.db --last 60 gpu017\n",
                .max_operands = 1},
    .values_size = sizeof(struct values),
    .run = run,
};
