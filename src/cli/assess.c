#include "standing/assess.h"

#include "cli/cli.h"
#include "text/json.h"

struct values {
    struct fs_selection selection;
    struct fs_verdict_options verdict;
    bool accept_imported, accept_tcp, release;
};

static const struct fs_option options[] = {
    {"accept-imported", FS_OPTION_FLAG, offsetof(struct values, accept_imported),
     .help = "imported runs may be acted on"},
    {"accept-tcp", FS_OPTION_FLAG, offsetof(struct values, accept_tcp),
     .help = "runs over TCP may be acted on"},
    {"release", FS_OPTION_FLAG, offsetof(struct values, release),
     .help = "judge the run as a soak of the cordoned nodes that standard input describes"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_selection_option_table, offsetof(struct values, selection)},
    {"Acting", options, 0},
    {"Judging", fs_verdict_option_table, offsetof(struct values, verdict)},
    {0},
};

static json_t *assess_soaks(const struct fs_assessment *assessment, struct fs_error *error)
{
    json_error_t problem;
    json_t *request = json_loadf(stdin, 0, &problem);
    if (!request)
        fs_error_set(error, "standard input, line %d: %s", problem.line, problem.text);
    json_t *answer = request ? fs_assess_soaks(assessment, request, error) : NULL;
    json_decref(request);
    return answer;
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    (void)arguments;
    const struct values *values = context;
    if (values->verdict.baseline == FS_BASELINE_MEAN)
        return fs_exit_for(FS_FAIL(
            error,
            "--baseline mean blames healthy ports, so nothing is cordoned or released by it"));
    struct fs_verdict_options judging = values->verdict;
    judging.baseline = FS_BASELINE_ROBUST;
    struct fs_loaded loaded;
    json_t *document = NULL;
    struct fs_selection selection = values->selection;
    selection.of_pairs = true;
    if (fs_load(&selection, &judging, &loaded, error)) {
        struct fs_assessment assessment = {loaded.store, loaded.run, loaded.verdict, &judging,
                                           1U << FS_SOURCE_HARDWARE | 1U << FS_SOURCE_SOFT_ROCE |
                                               (unsigned)values->accept_tcp << FS_SOURCE_TCP |
                                               (unsigned)values->accept_imported
                                                   << FS_SOURCE_IMPORT};
        document =
            values->release ? assess_soaks(&assessment, error) : fs_assess(&assessment, error);
    }
    fs_loaded_clear(&loaded);
    return fs_exit_for(document && fs_json_print(document, stdout, error));
}

const struct fs_subcommand fs_assess_subcommand = {
    .name = "assess",
    .brief = "judge a run for fabsweep-cordon",
    .command =
        {.usage = "fabsweep assess [OPTIONS]",
         .summary =
             "Prints, as JSON, what fabsweep-cordon decides by. It always judges by the robust "
             "rule.\nIts input and output are private to that program, and may change with it.",
         .groups = groups,
         .examples = "  fabsweep assess --db sweep.db --run 7\n"},
    .values_size = sizeof(struct values),
    .run = run,
};
