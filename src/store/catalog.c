#include "store/catalog.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "store/sql.h"
#include "text/names.h"

#define LABEL_SIZE 65

struct catalog {
    const struct fs_store *store;
    struct fs_catalog_entry *entries;
    size_t count, capacity;
};

static bool take_entry(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct catalog *catalog = context;
    int source = FS_SQL_NAME(row, 1, fs_source_names);
    int origin = FS_SQL_NAME(row, 2, fs_source_names);
    int mode = FS_SQL_NAME(row, 3, fs_mode_names);
    int pattern = FS_SQL_NAME(row, 11, fs_traffic_pattern_names);
    if (source < 0 || mode < 0)
        return fs_sql_damaged(catalog->store, "runs", error);
    if (!FS_RESERVE(catalog->entries, catalog->capacity, catalog->count + 1))
        return FS_NO_MEMORY(error);
    struct fs_catalog_entry entry = {.id = sqlite3_column_int64(row, 0),
                                     .source = (enum fs_source)source,
                                     .origin = (enum fs_source)(origin < 0 ? source : origin),
                                     .mode = (enum fs_mode)mode,
                                     .memory = sqlite3_column_int(row, 10) ? FS_MEMORY_GPU
                                                                           : FS_MEMORY_HOST,
                                     .pattern = (enum fs_traffic_pattern)FS_MAX(pattern, 0),
                                     .finished = sqlite3_column_int(row, 4) != 0,
                                     .started_at = sqlite3_column_double(row, 5),
                                     .measured_at = sqlite3_column_double(row, 6),
                                     .node_count = (uint32_t)sqlite3_column_int(row, 7),
                                     .rail_count = (uint32_t)sqlite3_column_int(row, 8)};
    const double marks[] = {(double)entry.id, source,           origin,           mode,
                            entry.finished,   entry.started_at, entry.measured_at};
    entry.fingerprint = fs_mix_bytes((uint64_t)sqlite3_column_int64(row, 9), marks, sizeof marks);
    catalog->entries[catalog->count++] = entry;
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const struct fs_catalog_entry *a = left, *b = right;
    if (a->measured_at != b->measured_at)
        return a->measured_at > b->measured_at ? -1 : 1;
    return (a->id < b->id) - (a->id > b->id);
}

bool fs_store_catalog(struct fs_store *store, struct fs_catalog_entry **entries, size_t *count,
                      struct fs_error *error)
{
    struct catalog catalog = {.store = store};
    if (!fs_sql_each(
            store,
            "SELECT id, source, CASE source WHEN 'import' THEN (SELECT value FROM settings "
            "WHERE run = id AND name = 'import-source') END, mode, finished, started_at, "
            "measured_at, node_count, rail_count, writer, EXISTS (SELECT 1 FROM settings "
            "WHERE run = id AND name = 'memory' AND value = 'gpu'), (SELECT value FROM settings "
            "WHERE run = id AND name = 'pattern') FROM runs WHERE mode != 'watch'",
            0, take_entry, &catalog, error)) {
        free(catalog.entries);
        return false;
    }
    if (catalog.count > 0)
        qsort(catalog.entries, catalog.count, sizeof *catalog.entries, compare_entries);
    *entries = catalog.entries;
    *count = catalog.count;
    return true;
}

static bool is_number(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && isfinite(*value);
}

bool fs_store_find_pairs(struct fs_store *store, int64_t *run_id, struct fs_error *error)
{
    *run_id = FS_NEWEST_RUN;
    return fs_sql_integer(
        store,
        "SELECT ifnull(max(id), 0) FROM runs WHERE mode != 'watch' AND id NOT IN (SELECT run FROM "
        "settings WHERE name = 'pattern' AND value != 'pairs')",
        run_id, error);
}

bool fs_label_check(const char *label, struct fs_error *error)
{
    double unused;
    if (is_number(label, &unused))
        return FS_FAIL(error, "--label %s would be read as a run's number; add a word, as in fw-%s",
                       label, label);
    return fs_name_check(label, LABEL_SIZE, error) || FS_FAIL(error, "--label: %s", error->text);
}

bool fs_store_find_run(struct fs_store *store, const char *name, int64_t *run_id,
                       struct fs_error *error)
{
    *run_id = FS_NEWEST_RUN;
    if (!name)
        return true;
    double number;
    if (is_number(name, &number)) {
        if (number < 1 || number > 1e15 || number != floor(number))
            return FS_FAIL(error, "'%s' is not a run's number; `fabsweep runs` lists them", name);
        *run_id = (int64_t)number;
        return true;
    }
    char *sql = sqlite3_mprintf("SELECT id FROM runs CROSS JOIN settings ON run = id AND "
                                "name = 'label' AND value = %Q ORDER BY id",
                                name);
    bool done = sql ? fs_sql_integer(store, sql, run_id, error) : FS_NO_MEMORY(error);
    sqlite3_free(sql);
    return done &&
           (*run_id != FS_NEWEST_RUN ||
            FS_FAIL(error, "database %s has no run labelled '%s'; `fabsweep runs` lists them",
                    store->path, name));
}
