#include "cli/cli.h"

#define DATABASE_OPTION                                                                    \
    {                                                                                      \
        .name = "db", .type = FS_OPTION_TEXT, .offset = offsetof(struct fs_selection, db), \
        .value_name = "FILE", .help = "the database", .fallback = "sweep.db"               \
    }

const struct fs_option fs_database_option_table[] = {DATABASE_OPTION, {0}};

const struct fs_option fs_selection_option_table[] = {
    DATABASE_OPTION,
    {"run", FS_OPTION_TEXT, offsetof(struct fs_selection, run), "ID",
     .help = "the run's number or label, as `fabsweep runs` lists them (default: the newest)"},
    {0},
};

const struct fs_option fs_json_option_table[] = {
    {"json", FS_OPTION_FLAG, 0, .help = "print JSON, for scripts"},
    {0},
};

bool fs_load(const struct fs_selection *selection, const struct fs_verdict_options *options,
             struct fs_loaded *loaded, struct fs_error *error)
{
    *loaded = (struct fs_loaded){.store = fs_store_open(selection->db, FS_STORE_READ, error)};
    int64_t id;
    if (!loaded->store || !fs_store_find_run(loaded->store, selection->run, &id, error) ||
        (!selection->run && selection->of_pairs && !fs_store_find_pairs(loaded->store, &id, error)))
        return false;
    loaded->run = options ? fs_store_load_run(loaded->store, id, error)
                          : fs_store_load_inventory(loaded->store, id, error);
    if (!loaded->run || !options)
        return loaded->run != NULL;
    loaded->verdict = fs_verdict_load(loaded->store, loaded->run, options, error);
    return loaded->verdict != NULL;
}

void fs_loaded_clear(struct fs_loaded *loaded)
{
    fs_verdict_destroy(loaded->verdict);
    fs_run_destroy(loaded->run);
    fs_store_close(loaded->store);
    *loaded = (struct fs_loaded){0};
}
