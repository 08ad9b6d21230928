/* fabsweep: reads what fabsweep-run stored. It needs no MPI or verbs. */
#include "base/array.h"
#include "cli/cli.h"

// clang-format off
static const struct fs_subcommand *const subcommands[] = {
    &fs_verdict_subcommand,
    &fs_status_subcommand,
    &fs_ack_subcommand,
    &fs_report_subcommand,
    &fs_ticket_subcommand,
    &fs_export_subcommand,
    &fs_import_subcommand,
    &fs_fabric_subcommand,
    &fs_runs_subcommand,
    &fs_history_subcommand,
    &fs_diff_subcommand,
    &fs_prune_subcommand,
    &fs_assess_subcommand,
};
// clang-format on

int main(int argc, char **argv)
{
    static const struct fs_program program = {
        .name = "fabsweep",
        .summary = "Reads the sweeps that fabsweep-run stored, and names the slow ports.",
        .examples = "  fabsweep verdict --db sweep.db\n"
                    "  fabsweep report --db sweep.db --out report/\n"
                    "  fabsweep import --db sweep.db matrix.csv\n",
        .subcommands = subcommands,
        .subcommand_count = FS_COUNT(subcommands)};
    return (int)fs_program_run(&program, argc, argv);
}
