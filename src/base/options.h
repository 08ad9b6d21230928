/* One row per option drives parsing, --help and the settings saved with a run. */
#ifndef FS_BASE_OPTIONS_H
#define FS_BASE_OPTIONS_H

#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

/* Each type names the C type of its field. */
enum fs_option_type {
    FS_OPTION_FLAG,    /* bool */
    FS_OPTION_TEXT,    /* const char *, NULL when unset */
    FS_OPTION_INTEGER, /* int64_t; decimal or 0x hexadecimal */
    FS_OPTION_BYTES,   /* int64_t; takes K, M and G as powers of 1024 */
    FS_OPTION_NUMBER,  /* double */
    FS_OPTION_SECONDS, /* double; takes ms, s, m, h and d */
    FS_OPTION_AGE,     /* double: seconds; needs h or d, so that days are never read as seconds */
    FS_OPTION_CHOICE,  /* int: the position in value_name, which reads "a|b|c" */
    FS_OPTION_PATHS,   /* struct fs_paths; may repeat, and takes the words that follow as well */
};

#define FS_MAX_PATHS 1024

struct fs_paths {
    size_t count;
    const char *items[FS_MAX_PATHS];
};

struct fs_option {
    const char *name; /* without the dashes; NULL ends a table */
    enum fs_option_type type;
    size_t offset;
    const char *value_name;
    const char *help;
    double min, max;         /* bounds of what a user may give */
    const char *fallback;    /* the default, free of the bounds; NULL leaves the field zero */
    const char *environment; /* a variable that overrides the default */
    bool shapes_results;     /* a resumed run must keep it */
};

/* A table whose offsets count from `offset` in the command's own struct. */
struct fs_option_group {
    const char *title;
    const struct fs_option *options; /* NULL ends a list */
    size_t offset;
};

struct fs_command {
    const char *usage; /* "fabsweep import [OPTIONS] FILE" */
    const char *summary;
    const struct fs_option_group *groups;
    const char *examples;
    size_t max_operands;
};

#define FS_MAX_OPERANDS 8

struct fs_arguments {
    bool help, version; /* asked for; the rest was then not parsed */
    size_t operand_count;
    const char *operands[FS_MAX_OPERANDS];
};

/* Fills the zeroed `values` from defaults, the environment and argv[1..]. Text is borrowed. */
bool fs_options_parse(const struct fs_command *command, int argc, char *const *argv, void *values,
                      struct fs_arguments *arguments, struct fs_error *error);

bool fs_option_is_given(const struct fs_option *option, int argc, char *const *argv);

/* Sets one field of a table's struct from text, checking the bounds. */
bool fs_option_set(const struct fs_option *option, const char *text, void *values,
                   struct fs_error *error);

/* Gives every field of a table's struct its default. */
void fs_options_default(const struct fs_option *options, void *values);

/* The field as text, in `buffer` if it must be formatted; NULL for unset text. */
const char *fs_option_text(const struct fs_option *option, const void *values, char buffer[64]);

void fs_options_help(const struct fs_command *command, FILE *stream);

#endif
