/* fabsweep: reads what fabsweep-run stored. It needs no MPI or verbs. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config.h"
#include "text/names.h"

// clang-format off
static const struct fs_subcommand *const subcommands[] = {
    &fs_verdict_subcommand,
    &fs_status_subcommand,
    &fs_ack_subcommand,
    &fs_report_subcommand,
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

static void print_overview(FILE *stream)
{
    fputs("Usage: fabsweep COMMAND [OPTIONS]\n\n"
          "Reads the sweeps that fabsweep-run stored, and names the slow ports.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < FS_COUNT(subcommands); i++)
        fprintf(stream, "  %-9s %s\n", subcommands[i]->name, subcommands[i]->brief);
    fputs("\n`fabsweep COMMAND --help` lists a command's options; --version prints the version.\n\n"
          "Examples:\n"
          "  fabsweep verdict --db sweep.db\n"
          "  fabsweep report --db sweep.db --out report/\n"
          "  fabsweep import --db sweep.db matrix.csv\n",
          stream);
}

static void print_version(void)
{
    puts("fabsweep " PACKAGE_VERSION);
}

static enum fs_exit_code run_subcommand(const struct fs_subcommand *subcommand, int argc,
                                        char **argv, struct fs_error *error)
{
    void *values = calloc(1, subcommand->values_size);
    if (!values)
        return fs_exit_for(FS_NO_MEMORY(error));
    struct fs_arguments arguments;
    enum fs_exit_code code = FS_EXIT_OK;
    if (!fs_options_parse(&subcommand->command, argc, argv, values, &arguments, error))
        code = FS_EXIT_USAGE;
    else if (arguments.help)
        fs_options_help(&subcommand->command, stdout);
    else if (arguments.version)
        print_version();
    else
        code = subcommand->run(values, &arguments, error);
    free(values);
    return code;
}

static enum fs_exit_code dispatch(int argc, char **argv, struct fs_error *error)
{
    bool asks_help = strcmp(argv[0], "help") == 0;
    const char *name = asks_help && argc > 1 ? argv[1] : argv[0];
    for (size_t i = 0; i < FS_COUNT(subcommands); i++) {
        if (strcmp(name, subcommands[i]->name) != 0)
            continue;
        if (!asks_help)
            return run_subcommand(subcommands[i], argc, argv, error);
        fs_options_help(&subcommands[i]->command, stdout);
        return FS_EXIT_OK;
    }
    if (strcmp(name, "--version") == 0)
        print_version();
    else if (strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        print_overview(stdout);
    else
        return fs_exit_for(FS_FAIL(error,
                                   "'%s' is not a command; the command comes first, and "
                                   "`fabsweep --help` lists them",
                                   name));
    return FS_EXIT_OK;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return FS_EXIT_USAGE;
    }
    struct fs_error error;
    enum fs_exit_code code = dispatch(argc - 1, argv + 1, &error);
    if (code != FS_EXIT_USAGE && fs_flush(stdout, "standard output", &error))
        return (int)code;
    fs_name_scrub(error.text);
    fprintf(stderr, "fabsweep: %s\n", error.text);
    return FS_EXIT_USAGE;
}
