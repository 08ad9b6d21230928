#include "formats/import.h"

#include "base/text.h"
#include "cli/cli.h"
#include "topology/fabric_file.h"
#include "topology/leaf_file.h"

struct values {
    struct fs_selection selection;
    const char *label;
    struct fs_import_options import;
    const char *topology;
    struct fs_paths fabric;
};

static const struct fs_option options[] = {
    {"topology", FS_OPTION_TEXT, offsetof(struct values, topology), "FILE",
     .help = "store each node's leaf, from Slurm's topology or a node,switch table"},
    {"fabric", FS_OPTION_PATHS, offsetof(struct values, fabric), "FILE...", .help = FS_FABRIC_HELP},
    {0},
};

static const struct fs_option label_options[] = {
    {"label", FS_OPTION_TEXT, offsetof(struct values, label), "TEXT", .help = FS_LABEL_HELP},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_database_option_table, offsetof(struct values, selection)},
    {"The run", label_options, 0},
    {"Reading the file", fs_import_option_table, offsetof(struct values, import)},
    {"Fabric", options, 0},
    {0},
};

static void print_count(size_t count, const char *what)
{
    if (count > 0)
        printf("  %s: %zu\n", what, count);
}

static void print_tally(const struct fs_run *run, const struct fs_import_tally *tally)
{
    printf("Imported run %lld (%s): %u nodes, %u rail%s, %zu reading%s.\n", (long long)run->id,
           tally->format, run->node_count, run->rail_count, fs_plural(run->rail_count),
           tally->readings, fs_plural(tally->readings));
    for (size_t i = 0; i < tally->how.count; i++) {
        printf("  %s: ", tally->how.items[i].name);
        fs_print_text(stdout, tally->how.items[i].value);
        putchar('\n');
    }
    print_count(tally->failed, "failed");
    print_count(tally->rated_despite_status, "marked as failed but with a rate, which was kept");
    print_count(tally->smaller_messages, "of smaller messages, left out");
    print_count(tally->missing, "without a value, left unmeasured");
    print_count(tally->zeros, tally->zeros_failed ? "zeros, taken as failed (see --zero)"
                                                  : "zeros, taken as unmeasured (see --zero)");
    print_count(tally->duplicates, "duplicates, counted once");
    if (tally->latency_dropped)
        fputs("fabsweep: the latencies were left out, since the header names no unit for them; "
              "give --latency-unit\n",
              stderr);
}

static void print_unplaced(const struct fs_run *run)
{
    size_t count = 0;
    for (uint32_t i = 0; i < run->node_count; i++)
        count += !*run->nodes[i].leaf;
    print_count(count, "nodes that the topology does not list");
}

static bool set_label(struct fs_run *run, const char *label, struct fs_error *error)
{
    return !label || (fs_label_check(label, error) &&
                      (fs_facts_set(&run->settings, "label", "%s", label) || FS_NO_MEMORY(error)));
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    const struct values *values = context;
    if (arguments->operand_count == 0)
        return fs_exit_for(FS_FAIL(
            error, "import needs a file, a folder of nccl-tests logs, or - for standard input"));
    struct fs_import *import = fs_import_read(arguments->operands[0], &values->import, error);
    bool done = import && (!values->topology ||
                           fs_topology_apply(values->topology, fs_import_run(import), error));
    done = done && fs_fabric_apply(&values->fabric, fs_import_run(import), error);
    done = done && set_label(fs_import_run(import), values->label, error);
    struct fs_store *store =
        done ? fs_store_open(values->selection.db, FS_STORE_CREATE, error) : NULL;
    done = store && fs_import_store(import, store, error);
    if (done)
        print_tally(fs_import_run(import), fs_import_tally(import));
    if (done && (values->topology || values->fabric.count > 0))
        print_unplaced(fs_import_run(import));
    fs_store_close(store);
    fs_import_destroy(import);
    return fs_exit_for(done);
}

const struct fs_subcommand fs_import_subcommand = {
    .name = "import",
    .brief = "store other tools' measurements as a run",
    .command = {.usage = "fabsweep import [OPTIONS] FILE",
                .summary = "Stores as a run a src,dst,gbps list, a square matrix, fabsweep's own "
                           "export,\nthe output of ClusterKit, SuperBench or mpiGraph, or a folder "
                           "of nccl-tests logs.\nA bad file changes nothing. FILE may be - for "
                           "standard input.",
                .groups = groups,
                .examples = "  fabsweep import --db sweep.db pairs.csv\n"
                            "  fabsweep import --db sweep.db --unit GB/s matrix.csv\n"
                            "  fabsweep import --db sweep.db --rate-column rx_gbps pairs.csv\n"
                            "  fabsweep import --db sweep.db --hostfile hostfile results.csv\n"
                            "  fabsweep import --db sweep.db nccl-logs/\n"
                            "  fabsweep import --db sweep.db --time 2026-01-31 mpiGraph.out\n",
                .max_operands = 1},
    .values_size = sizeof(struct values),
    .run = run,
};
