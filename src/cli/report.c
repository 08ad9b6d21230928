#include <string.h>

#include "cli/cli.h"
#include "render/render.h"

struct values {
    struct fs_selection selection;
    const char *out, *nodes;
    struct fs_verdict_options verdict;
};

static const struct fs_option options[] = {
    {.name = "out",
     .type = FS_OPTION_TEXT,
     .offset = offsetof(struct values, out),
     .value_name = "DIR",
     .help = "the folder for the page and the pictures; made if need be",
     .fallback = "report"},
    {"nodes", FS_OPTION_TEXT, offsetof(struct values, nodes), "LIST",
     .help = "cover only these nodes, as the whole run judged them"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Input", fs_selection_option_table, offsetof(struct values, selection)},
    {"Output", options, 0},
    {"Judging", fs_verdict_option_table, offsetof(struct values, verdict)},
    {0},
};

static enum fs_exit_code run(const void *parsed, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    (void)arguments;
    const struct values *values = parsed;
    struct fs_loaded loaded = {0};
    bool done = fs_load(&values->selection, &values->verdict, &loaded, error) &&
                fs_render_report(loaded.store, loaded.run, loaded.verdict, values->nodes,
                                 values->out, error);
    if (done)
        printf("Wrote the report of run %lld: %s%sindex.html\n", (long long)loaded.run->id,
               values->out, values->out[strlen(values->out) - 1] == '/' ? "" : "/");
    fs_loaded_clear(&loaded);
    return fs_exit_for(done);
}

const struct fs_subcommand fs_report_subcommand = {
    .name = "report",
    .brief = "write a page and heatmaps of a run",
    .command = {.usage = "fabsweep report [OPTIONS]",
                .summary = "Writes index.html, which works offline and can be mailed, and heatmaps "
                           "as PNG and SVG.",
                .groups = groups,
                .examples = "  fabsweep report --db sweep.db --out report/\n"
                            "  fabsweep report --db sweep.db --run 7 --nodes 'gpu[016-031]'\n"},
    .values_size = sizeof(struct values),
    .run = run,
};
