#include "formats/import.h"

#include "base/text.h"
#include "cli/cli.h"
#include "topology/leaf_file.h"

struct values {
    struct fs_selection selection;
    struct fs_import_options import;
    const char *topology;
};

static const struct fs_option options[] = {
    {"topology", FS_OPTION_TEXT, offsetof(struct values, topology), "FILE",
     .help = "store each node's leaf, from Slurm's topology.conf or a node,switch CSV"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_database_option_table, offsetof(struct values, selection)},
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
    print_count(tally->failed, "failed");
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

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    const struct values *values = context;
    if (arguments->operand_count == 0)
        return fs_exit_for(FS_FAIL(error, "import needs a file, or - for standard input"));
    struct fs_import *import = fs_import_read(arguments->operands[0], &values->import, error);
    bool done = import && (!values->topology ||
                           fs_topology_apply(values->topology, fs_import_run(import), error));
    struct fs_store *store =
        done ? fs_store_open(values->selection.db, FS_STORE_CREATE, error) : NULL;
    done = store && fs_import_store(import, store, error);
    if (done)
        print_tally(fs_import_run(import), fs_import_tally(import));
    if (done && values->topology)
        print_unplaced(fs_import_run(import));
    fs_store_close(store);
    fs_import_destroy(import);
    return fs_exit_for(done);
}

const struct fs_subcommand fs_import_subcommand = {
    .name = "import",
    .brief = "store measurements from a CSV list, a matrix or mpiGraph as a run",
    .command = {.usage = "fabsweep import [OPTIONS] FILE",
                .summary = "Stores a src,dst,gbps list, a square matrix, mpiGraph's output or "
                           "fabsweep's own export as a run.\nA bad file changes nothing. FILE may "
                           "be - for standard input.",
                .groups = groups,
                .examples = "  fabsweep import --db sweep.db pairs.csv\n"
                            "  fabsweep import --db sweep.db --unit GB/s matrix.csv\n"
                            "  fabsweep import --db sweep.db --time 2026-01-31 mpiGraph.out\n",
                .max_operands = 1},
    .values_size = sizeof(struct values),
    .run = run,
};
