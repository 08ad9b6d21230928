#include "history/diff.h"

#include "cli/cli.h"
#include "render/render.h"
#include "text/json.h"

struct values {
    struct fs_selection selection;
    struct fs_verdict_options verdict;
    double min_change;
    const char *out;
    bool json, gate;
};

static const struct fs_option options[] = {
    {"min-change", FS_OPTION_NUMBER, offsetof(struct values, min_change), "PERCENT",
     "list a port whose rate moved by this much", .min = 0.1, .max = 1000, .fallback = "5"},
    {"out", FS_OPTION_TEXT, offsetof(struct values, out), "FILE",
     .help = "draw the change as a heatmap, in a file named *.png or *.svg"},
    {"fail-on-regression", FS_OPTION_FLAG, offsetof(struct values, gate),
     .help = "exit 1 if anything got worse, and 3 if the runs cannot show that nothing did"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_database_option_table, offsetof(struct values, selection)},
    {"Comparing", options, 0},
    {"Judging", fs_verdict_option_table, offsetof(struct values, verdict)},
    {"Output", fs_json_option_table, offsetof(struct values, json)},
    {0},
};

static bool load(const struct values *values, const char *id, struct fs_loaded *loaded,
                 struct fs_error *error)
{
    struct fs_selection selection = {.db = values->selection.db, .run = id};
    return fs_load(&selection, &values->verdict, loaded, error);
}

static bool show(const struct values *values, const struct fs_loaded *before,
                 const struct fs_loaded *after, enum fs_exit_code *gate, struct fs_error *error)
{
    if (values->out && !(fs_check_output(values->out, values->selection.db, error) &&
                         fs_render_diff(before->run, after->run, values->out, error)))
        return false;
    json_t *diff =
        fs_diff(after->store, (struct fs_diff_side){before->run, before->verdict},
                (struct fs_diff_side){after->run, after->verdict}, values->min_change, error);
    *gate = fs_diff_exit_code(diff);
    if (!diff || values->json)
        return diff && fs_json_print(diff, stdout, error);
    bool done = fs_diff_print(diff, stdout) || FS_NO_MEMORY(error);
    json_decref(diff);
    if (done && values->out)
        printf("\nHeatmap: %s\n", values->out);
    return done;
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    const struct values *values = context;
    if (arguments->operand_count != 2)
        return fs_exit_for(FS_FAIL(error, "diff needs two runs, as in `fabsweep diff 6 7`"));
    struct fs_loaded before = {0}, after = {0};
    enum fs_exit_code gate = FS_EXIT_OK;
    bool done = load(values, arguments->operands[0], &before, error) &&
                load(values, arguments->operands[1], &after, error) &&
                show(values, &before, &after, &gate, error);
    fs_loaded_clear(&after);
    fs_loaded_clear(&before);
    return done && values->gate ? gate : fs_exit_for(done);
}

const struct fs_subcommand fs_diff_subcommand = {
    .name = "diff",
    .brief = "show what a repair or a change did, between two runs",
    .command = {.usage = "fabsweep diff [OPTIONS] BEFORE AFTER",
                .summary = "Compares two runs: their findings, each port's rates and errors, and "
                           "its hardware.",
                .groups = groups,
                .examples =
                    "  fabsweep diff --db sweep.db 6 7\n"
                    "  fabsweep diff --db sweep.db 6 7 --out diff.png\n"
                    "  fabsweep diff --db sweep.db --fail-on-regression before-fw after-fw\n",
                .max_operands = 2},
    .values_size = sizeof(struct values),
    .run = run,
};
