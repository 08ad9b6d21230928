#include <unistd.h>

#include "cli/cli.h"
#include "present/verdict.h"
#include "render/render.h"
#include "text/json.h"

struct values {
    struct fs_selection selection;
    struct fs_verdict_options verdict;
    bool json;
    int heatmap;
};

enum {
    HEATMAP_AUTO,
    HEATMAP_ALWAYS,
};

static const struct fs_option options[] = {
    {"heatmap", FS_OPTION_CHOICE, offsetof(struct values, heatmap), "auto|always|never",
     "print a heatmap above the verdict; auto does so on a terminal", .fallback = "auto"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_selection_option_table, offsetof(struct values, selection)},
    {"Judging", fs_verdict_option_table, offsetof(struct values, verdict)},
    {"Picture", options, 0},
    {"Output", fs_json_option_table, offsetof(struct values, json)},
    {0},
};

/* The verdict comes last, where a terminal leaves it in view. */
static bool print_verdict(const struct values *values, const struct fs_loaded *loaded,
                          struct fs_error *error)
{
    if (values->json)
        return fs_json_print(fs_verdict_json(loaded->verdict, loaded->run), stdout, error);
    if (values->heatmap == HEATMAP_ALWAYS ||
        (values->heatmap == HEATMAP_AUTO && isatty(STDOUT_FILENO))) {
        if (!fs_render_terminal(loaded->run, loaded->verdict, stdout, error))
            return false;
        putchar('\n');
    }
    return fs_verdict_print(loaded->verdict, loaded->run, stdout) || FS_NO_MEMORY(error);
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    (void)arguments;
    const struct values *values = context;
    struct fs_loaded loaded;
    bool done = fs_load(&values->selection, &values->verdict, &loaded, error) &&
                print_verdict(values, &loaded, error);
    enum fs_exit_code code = done ? fs_verdict_exit_code(loaded.verdict) : FS_EXIT_USAGE;
    fs_loaded_clear(&loaded);
    return code;
}

const struct fs_subcommand fs_verdict_subcommand = {
    .name = "verdict",
    .brief = "say which ports are slow, in which direction and why",
    .command = {.usage = "fabsweep verdict [OPTIONS]",
                .summary = "Judges a run. Exits 0 if it is healthy, 1 if it has stragglers, 3 if "
                           "something else needs\nattention, and 2 on an error.",
                .groups = groups,
                .examples = "  fabsweep verdict --db sweep.db\n"
                            "  fabsweep verdict --db sweep.db --run 7 --threshold 10 --json\n"
                            "  fabsweep verdict --topology /etc/slurm/topology.conf\n"},
    .values_size = sizeof(struct values),
    .run = run,
};
