#include "store/prune.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "store/sql.h"

#define LARGEST_PORTION 262144 /* rows or pages; a power of 4 */
#define INCREMENTAL 2

/* Every table that has a `run` column, with the usual bytes in one of its rows. */
static const struct {
    const char *name;
    double row_bytes;
} tables[] = {
    {"cells", 60},        {"counters", 28}, {"steps", 36},     {"facts", 36},
    {"ports", 130},       {"nodes", 50},    {"settings", 24},  {"attachments", 24},
    {"switch_ports", 30}, {"samples", 30},  {"switches", 70},  {"devices", 60},
    {"plugs", 40},        {"traces", 60},   {"host_tree", 70}, {"loopback_readings", 36},
};

struct survey {
    struct fs_stored_run *runs;
    size_t count, capacity;
};

static bool take_run(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct survey *survey = context;
    if (!FS_RESERVE(survey->runs, survey->capacity, survey->count + 1))
        return FS_NO_MEMORY(error);
    survey->runs[survey->count++] = (struct fs_stored_run){
        .id = sqlite3_column_int64(row, 0), .measured_at = sqlite3_column_double(row, 1)};
    return true;
}

/* A dry run reads an older format as it is, without the newer tables. */
static bool count_rows(struct fs_store *store, const char *table, int64_t run_id, int64_t *rows,
                       struct fs_error *error)
{
    char sql[128];
    int64_t exists = 0;
    snprintf(sql, sizeof sql, "SELECT 1 FROM sqlite_master WHERE name = '%s'", table);
    if (!fs_sql_integer(store, sql, &exists, error))
        return false;
    snprintf(sql, sizeof sql, "SELECT count(*) FROM %s WHERE run = %lld", table, (long long)run_id);
    return !exists || fs_sql_integer(store, sql, rows, error);
}

static bool weigh_runs(struct fs_store *store, struct survey *survey, struct fs_error *error)
{
    double total = 0;
    for (size_t i = 0; i < survey->count; i++) {
        for (size_t table = 0; table < FS_COUNT(tables); table++) {
            int64_t rows = 0;
            if (!count_rows(store, tables[table].name, survey->runs[i].id, &rows, error))
                return false;
            survey->runs[i].bytes += (double)rows * tables[table].row_bytes;
        }
        total += survey->runs[i].bytes;
    }
    int64_t bytes, unused, empty = 0;
    if (!fs_store_size(store, &bytes, &unused, error) ||
        !fs_sql_integer(
            store,
            "SELECT page_size * (SELECT count(*) + 1 FROM sqlite_master WHERE rootpage) "
            "FROM pragma_page_size",
            &empty, error))
        return false;
    for (size_t i = 0; total > 0 && i < survey->count; i++)
        survey->runs[i].bytes *= (double)FS_MAX(bytes - unused - empty, 0) / total;
    return true;
}

bool fs_store_survey(struct fs_store *store, bool weigh, struct fs_stored_run **runs, size_t *count,
                     struct fs_error *error)
{
    struct survey survey = {0};
    if (!fs_sql_each(store, "SELECT id, measured_at FROM runs ORDER BY measured_at DESC, id DESC",
                     0, take_run, &survey, error) ||
        (weigh && !weigh_runs(store, &survey, error))) {
        free(survey.runs);
        return false;
    }
    *runs = survey.runs;
    *count = survey.count;
    return true;
}

bool fs_store_size(struct fs_store *store, int64_t *bytes, int64_t *unused, struct fs_error *error)
{
    *bytes = *unused = 0;
    return fs_sql_integer(store,
                          "SELECT page_size * page_count FROM pragma_page_size, pragma_page_count",
                          bytes, error) &&
           fs_sql_integer(
               store,
               "SELECT page_size * freelist_count FROM pragma_page_size, pragma_freelist_count",
               unused, error);
}

/* A transaction journals every page that it changes, so a tight disk gets smaller ones. */
static bool in_portions(struct fs_store *store, const char *before, const char *after,
                        const char *more_sql, struct fs_error *error)
{
    for (int portion = LARGEST_PORTION;;) {
        int64_t more = 0;
        if (!fs_sql_integer(store, more_sql, &more, error))
            return false;
        if (!more)
            return true;
        char sql[512];
        snprintf(sql, sizeof sql, "%s%d%s", before, portion, after);
        if (fs_sql_execute(store, sql, error))
            continue;
        if (!store->lacks_room || portion == 1)
            return false;
        portion /= 4;
    }
}

struct key {
    char text[160];
};

static bool take_key(void *key, sqlite3_stmt *row, struct fs_error *error)
{
    (void)error;
    FS_COPY(((struct key *)key)->text, fs_sql_text(row, 0));
    return true;
}

static bool remove_rows(struct fs_store *store, const char *table, int64_t run_id,
                        struct fs_error *error)
{
    char sql[160], before[480], more[128];
    struct key key = {""};
    snprintf(sql, sizeof sql,
             "SELECT group_concat(name) FROM (SELECT name FROM pragma_table_info('%s') WHERE pk "
             "ORDER BY pk)",
             table);
    if (!fs_sql_each(store, sql, 0, take_key, &key, error))
        return false;
    snprintf(before, sizeof before,
             "DELETE FROM %s WHERE (%s) IN (SELECT %s FROM %s WHERE run = %lld LIMIT ", table,
             key.text, key.text, table, (long long)run_id);
    snprintf(more, sizeof more, "SELECT 1 FROM %s WHERE run = %lld LIMIT 1", table,
             (long long)run_id);
    return in_portions(store, before, ")", more, error);
}

/* The views join on `nodes`, so the run leaves them all at once. */
bool fs_store_remove_run(struct fs_store *store, int64_t run_id, struct fs_error *error)
{
    char *sql =
        sqlite3_mprintf("DELETE FROM runs WHERE id = %lld; DELETE FROM nodes WHERE run = %lld; "
                        "DELETE FROM settings WHERE run = %lld; INSERT INTO removals VALUES (%lld)",
                        run_id, run_id, run_id, run_id);
    /* Wiping the freed pages would write them all once more, on a disk that may be full. */
    bool done = (sql || FS_NO_MEMORY(error)) &&
                fs_sql_execute(store, "PRAGMA secure_delete = OFF", error) &&
                fs_store_begin(store, error) &&
                fs_store_end(store, fs_sql_execute(store, sql, error), error);
    sqlite3_free(sql);
    return done && fs_store_finish_removals(store, error);
}

bool fs_store_finish_removals(struct fs_store *store, struct fs_error *error)
{
    for (;;) {
        int64_t run_id = 0;
        if (!fs_sql_integer(store, "SELECT run FROM removals", &run_id, error))
            return false;
        if (run_id == 0)
            return true;
        for (size_t table = 0; table < FS_COUNT(tables); table++)
            if (!remove_rows(store, tables[table].name, run_id, error))
                return false;
        if (!fs_sql_each(store, "DELETE FROM removals WHERE run = ?", run_id, NULL, NULL, error))
            return false;
    }
}

bool fs_store_shrinks_in_place(struct fs_store *store)
{
    int64_t mode = 0;
    struct fs_error unused;
    return fs_sql_integer(store, "PRAGMA auto_vacuum", &mode, &unused) && mode == INCREMENTAL;
}

bool fs_store_compact(struct fs_store *store, struct fs_error *error)
{
    if (fs_store_shrinks_in_place(store))
        return in_portions(store, "PRAGMA incremental_vacuum(", ")", "PRAGMA freelist_count",
                           error);
    return fs_sql_execute(store, "PRAGMA auto_vacuum = INCREMENTAL; VACUUM", error);
}

bool fs_store_lacks_room(const struct fs_store *store)
{
    return store->lacks_room;
}
