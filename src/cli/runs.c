#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "history/run_json.h"
#include "text/json.h"
#include "text/names.h"

struct values {
    struct fs_selection selection;
    bool json;
};

static const struct fs_option_group groups[] = {
    {"Database", fs_database_option_table, offsetof(struct values, selection)},
    {"Output", fs_json_option_table, offsetof(struct values, json)},
    {0},
};

static void print_run(const struct fs_run *run)
{
    const char *file = fs_facts_get(&run->settings, "import-file");
    printf("%6lld  %-20s  %-13s  %-10s  %5u  %5u  %-8s  %s", (long long)run->id,
           fs_time_text(run->started_at).text, fs_source_titles[run->source], fs_run_kind_name(run),
           run->node_count, run->rail_count, run->finished ? "finished" : "partial",
           file ? fs_safe(file).text : fs_duration_text(run->measured_at - run->started_at).text);
    const char *label = fs_facts_get(&run->settings, "label");
    if (label)
        printf("  [%s]", fs_safe(label).text);
    putchar('\n');
}

static bool list_runs(struct fs_store *store, bool json, struct fs_error *error)
{
    int64_t *ids;
    size_t count;
    if (!fs_store_list_runs(store, &ids, &count, error))
        return false;
    json_t *list = json_array();
    if (!json)
        printf("%6s  %-20s  %-13s  %-10s  %5s  %5s  %-8s  %s\n", "run", "started", "source", "mode",
               "nodes", "rails", "state", "time taken, or file  [label]");
    bool done = true;
    for (size_t i = 0; done && i < count; i++) {
        struct fs_run *run = fs_store_load_header(store, ids[i], error);
        done = run != NULL;
        if (done && json)
            list = fs_json_append(list, fs_run_json(run));
        else if (done)
            print_run(run);
        fs_run_destroy(run);
    }
    if (done && json)
        done = fs_json_print(json_pack("{si sO}", "format", 1, "runs", list), stdout, error);
    json_decref(list);
    free(ids);
    return done;
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    (void)arguments;
    const struct values *values = context;
    struct fs_store *store = fs_store_open(values->selection.db, FS_STORE_READ, error);
    bool done = store && list_runs(store, values->json, error);
    fs_store_close(store);
    return fs_exit_for(done);
}

const struct fs_subcommand fs_runs_subcommand = {
    .name = "runs",
    .brief = "list the runs in a database",
    .command = {.usage = "fabsweep runs [OPTIONS]",
                .summary = "Lists the runs, the newest last, with what produced each.",
                .groups = groups,
                .examples = "  fabsweep runs --db sweep.db\n"},
    .values_size = sizeof(struct values),
    .run = run,
};
