#include "topology/fabric_file.h"
#include "verdict/verdict.h"

#define DEFAULT_THRESHOLD 15
#define FIELD(name) offsetof(struct fs_verdict_options, name)

const struct fs_option fs_verdict_option_table[] = {
    {.name = "threshold",
     .type = FS_OPTION_NUMBER,
     .offset = FIELD(threshold),
     .value_name = "PERCENT",
     .help = "how far under its baseline a port is slow (the run's own, else 15)",
     .min = 1,
     .max = 99},
    {.name = "baseline",
     .type = FS_OPTION_CHOICE,
     .offset = FIELD(baseline),
     .value_name = "auto|robust|mean",
     .help = "compare with like cells, or with the plain mean (auto: the run's own, else robust)"},
    {.name = "expect-gbps",
     .type = FS_OPTION_NUMBER,
     .offset = FIELD(expect_gbps),
     .value_name = "GBPS",
     .help = "the payload rate that a healthy port reaches in one direction",
     .min = 1e-6,
     .max = 1e6},
    {.name = "expect-nodes",
     .type = FS_OPTION_INTEGER,
     .offset = FIELD(expect_nodes),
     .value_name = "N",
     .help = "report a run with fewer nodes than this",
     .min = 1,
     .max = FS_MAX_NODES},
    {.name = "expect-rails",
     .type = FS_OPTION_INTEGER,
     .offset = FIELD(expect_rails),
     .value_name = "N",
     .help = "report nodes with fewer ports than this",
     .min = 1,
     .max = FS_MAX_RAILS},
    {.name = "topology",
     .type = FS_OPTION_TEXT,
     .offset = FIELD(topology),
     .value_name = "FILE",
     .help = "each node's leaf switch: Slurm's topology.conf, or a node,switch CSV"},
    {.name = "fabric",
     .type = FS_OPTION_PATHS,
     .offset = FIELD(fabric),
     .value_name = "FILE...",
     .help = FS_FABRIC_HELP},
    {0},
};

struct fs_verdict_options fs_verdict_options_resolve(const struct fs_verdict_options *given,
                                                     const struct fs_run *run)
{
    struct fs_verdict_options options = {.threshold = DEFAULT_THRESHOLD};
    for (const struct fs_option *option = fs_verdict_option_table; option->name; option++) {
        /* A setting that was left unset is stored as 0, which the bounds refuse. */
        const char *stored = fs_facts_get(&run->settings, option->name);
        struct fs_error unused;
        if (stored && option->type != FS_OPTION_TEXT && option->type != FS_OPTION_PATHS)
            fs_option_set(option, stored, &options, &unused);
    }
    if (!given)
        return options;
    options.threshold = given->threshold > 0 ? given->threshold : options.threshold;
    options.baseline = given->baseline ? given->baseline : options.baseline;
    options.expect_gbps = given->expect_gbps > 0 ? given->expect_gbps : options.expect_gbps;
    options.expect_nodes = given->expect_nodes ? given->expect_nodes : options.expect_nodes;
    options.expect_rails = given->expect_rails ? given->expect_rails : options.expect_rails;
    options.topology = given->topology;
    return options;
}
