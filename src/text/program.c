#include "text/program.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "config.h"
#include "text/names.h"

static void print_overview(const struct fs_program *program, FILE *stream)
{
    fprintf(stream, "Usage: %s COMMAND [OPTIONS]\n\n%s\n\nCommands:\n", program->name,
            program->summary);
    for (size_t i = 0; i < program->subcommand_count; i++)
        fprintf(stream, "  %-9s %s\n", program->subcommands[i]->name,
                program->subcommands[i]->brief);
    fprintf(stream,
            "\n`%s COMMAND --help` lists a command's options; --version prints the version.\n\n"
            "Examples:\n%s",
            program->name, program->examples);
}

static void print_version(const struct fs_program *program)
{
    printf("%s " PACKAGE_VERSION "\n", program->name);
}

static enum fs_exit_code run_subcommand(const struct fs_program *program,
                                        const struct fs_subcommand *subcommand, int argc,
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
        print_version(program);
    else
        code = subcommand->run(values, &arguments, error);
    free(values);
    return code;
}

static enum fs_exit_code dispatch(const struct fs_program *program, int argc, char **argv,
                                  struct fs_error *error)
{
    bool asks_help = strcmp(argv[0], "help") == 0;
    const char *name = asks_help && argc > 1 ? argv[1] : argv[0];
    for (size_t i = 0; i < program->subcommand_count; i++) {
        if (strcmp(name, program->subcommands[i]->name) != 0)
            continue;
        if (!asks_help)
            return run_subcommand(program, program->subcommands[i], argc, argv, error);
        fs_options_help(&program->subcommands[i]->command, stdout);
        return FS_EXIT_OK;
    }
    if (strcmp(name, "--version") == 0)
        print_version(program);
    else if (strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        print_overview(program, stdout);
    else
        return fs_exit_for(FS_FAIL(error,
                                   "'%s' is not a command; the command comes first, and "
                                   "`%s --help` lists them",
                                   name, program->name));
    return FS_EXIT_OK;
}

enum fs_exit_code fs_program_run(const struct fs_program *program, int argc, char **argv)
{
    if (argc < 2) {
        print_overview(program, stderr);
        return FS_EXIT_USAGE;
    }
    struct fs_error error;
    enum fs_exit_code code = dispatch(program, argc - 1, argv + 1, &error);
    if (code != FS_EXIT_USAGE && fs_flush(stdout, "standard output", &error))
        return code;
    fs_name_scrub(error.text);
    fprintf(stderr, "%s: %s\n", program->name, error.text);
    return FS_EXIT_USAGE;
}

bool fs_check_output(const char *path, const char *db, struct fs_error *error)
{
    struct stat output, database;
    bool same = stat(path, &output) == 0 && stat(db, &database) == 0 &&
                output.st_dev == database.st_dev && output.st_ino == database.st_ino;
    return !same || FS_FAIL(error, "--out %s is the database itself; give another path", path);
}
