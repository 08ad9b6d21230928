/* A program made of subcommands: its help, its errors and its exit code. */
#ifndef FS_TEXT_PROGRAM_H
#define FS_TEXT_PROGRAM_H

#include "base/options.h"

struct fs_subcommand {
    const char *name;
    const char *brief; /* its line in `fabsweep --help` */
    struct fs_command command;
    size_t values_size; /* of the struct that the option groups fill */
    /* FS_EXIT_USAGE means that `error` is set. The caller prints it, and checks the output. */
    enum fs_exit_code (*run)(const void *values, const struct fs_arguments *arguments,
                             struct fs_error *error);
};

struct fs_program {
    const char *name, *summary, *examples;
    const struct fs_subcommand *const *subcommands;
    size_t subcommand_count;
};

enum fs_exit_code fs_program_run(const struct fs_program *program, int argc, char **argv);

/* Refuses an output file that is the database, by any name. */
bool fs_check_output(const char *path, const char *db, struct fs_error *error);

static inline enum fs_exit_code fs_exit_for(bool done)
{
    return done ? FS_EXIT_OK : FS_EXIT_USAGE;
}

#endif
