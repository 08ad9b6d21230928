#include "cli/cli.h"

#define DATABASE_OPTION                                                                    \
    {                                                                                      \
        .name = "db", .type = FS_OPTION_TEXT, .offset = offsetof(struct fs_selection, db), \
        .value_name = "FILE", .help = "the database", .fallback = "sweep.db"               \
    }

const struct fs_option fs_database_option_table[] = {DATABASE_OPTION, {0}};

const struct fs_option fs_selection_option_table[] = {
    DATABASE_OPTION,
    {"run", FS_OPTION_INTEGER, offsetof(struct fs_selection, run), "ID",
     "the run, as `fabsweep runs` lists them (default: the newest)", .min = 1, .max = 1e15},
    {0},
};

const struct fs_option fs_json_option_table[] = {
    {"json", FS_OPTION_FLAG, 0, .help = "print JSON, for scripts"},
    {0},
};

bool fs_print_json(json_t *value, struct fs_error *error)
{
    char *text = value ? json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(13)) : NULL;
    json_decref(value);
    if (!text)
        return FS_NO_MEMORY(error);
    puts(text);
    free(text);
    return true;
}
