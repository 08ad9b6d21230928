#include "store/loopbacks.h"

#include <stdlib.h>

#include "store/sql.h"

#define FEWEST_LIKE_NODES 2

/* The latest of each of 32 nodes, out of the last 4,096 self-tests: a prolog cannot wait longer. */
#define LIKE_NODES_QUERY                                                                         \
    "WITH alike AS (SELECT max(r.id) AS run FROM (SELECT id FROM runs WHERE mode = 'self-test' " \
    "AND (?1 = 0 OR id < ?1) ORDER BY id DESC LIMIT 4096) r CROSS JOIN settings s ON s.run = "   \
    "r.id AND s.name = '" FS_SHAPE_SETTING "' AND s.value = %Q CROSS JOIN nodes n ON n.run = "   \
    "r.id WHERE n.name != %Q GROUP BY n.name ORDER BY 1 DESC LIMIT 32), best AS (SELECT rail, "  \
    "target, max(bytes * 8.0 / nanoseconds) AS gbps FROM alike CROSS JOIN loopback_readings "    \
    "USING (run) WHERE nanoseconds > 0 GROUP BY run, rail, target) SELECT rail, target, gbps, "  \
    "nodes FROM (SELECT *, row_number() OVER (PARTITION BY rail, target ORDER BY gbps) AS "      \
    "place, count(*) OVER (PARTITION BY rail, target) AS nodes FROM best) WHERE place = nodes "  \
    "/ 2 + 1"

bool fs_sql_write_loopbacks(struct fs_store *store, const struct fs_run *run,
                            struct fs_error *error)
{
    sqlite3_stmt *insert =
        fs_sql_prepare(store, "INSERT INTO loopback_readings VALUES (?,?,?,?,?,?,?,?,?,?)", error);
    bool done = insert != NULL;
    for (unsigned i = 0; done && i < run->loopback_count; i++) {
        const struct fs_loopback *reading = &run->loopbacks[i];
        fs_sql_bind(insert, "iuuiuIIUTT", run->id, i, reading->rail, (int64_t)reading->target,
                    reading->status, (int64_t)reading->bytes, (int64_t)reading->nanoseconds,
                    reading->latency_ns, reading->cause, reading->error);
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    return done;
}

struct loopback_loader {
    const struct fs_store *store;
    struct fs_run *run;
};

/* Takes the columns `rail` and `target`. */
static bool take_path(const struct loopback_loader *loader, sqlite3_stmt *row, int column,
                      struct fs_loopback *reading, struct fs_error *error)
{
    int rail = fs_sql_index(row, column, loader->run->rail_count);
    reading->rail = (uint32_t)rail;
    reading->target = fs_sql_index(row, column + 1, loader->run->hosts->count);
    return (rail >= 0 && reading->target >= 0) ||
           fs_sql_damaged(loader->store, "loopback_readings", error);
}

static bool take_reading(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loopback_loader *loader = context;
    int status = fs_sql_index(row, 4, FS_STATUS_COUNT);
    if (status < 0)
        return fs_sql_damaged(loader->store, "loopback_readings", error);
    struct fs_loopback reading = {.status = (uint8_t)status,
                                  .bytes = (uint64_t)sqlite3_column_int64(row, 5),
                                  .nanoseconds = (uint64_t)sqlite3_column_int64(row, 6),
                                  .latency_ns = (uint32_t)sqlite3_column_int64(row, 7)};
    FS_COPY(reading.cause, fs_sql_text(row, 8));
    FS_COPY(reading.error, fs_sql_text(row, 9));
    return take_path(loader, row, 2, &reading, error) &&
           (fs_run_add_loopback(loader->run, &reading) || FS_NO_MEMORY(error));
}

static bool take_median(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loopback_loader *loader = context;
    struct fs_like_nodes *like = &loader->run->like_nodes;
    size_t parts = loader->run->hosts->count;
    uint32_t nodes = (uint32_t)sqlite3_column_int(row, 3);
    struct fs_loopback path;
    if (!take_path(loader, row, 0, &path, error))
        return false;
    if (nodes < FEWEST_LIKE_NODES)
        return true;
    if (!like->gbps && !(like->gbps = calloc(loader->run->rail_count * parts, sizeof *like->gbps)))
        return FS_NO_MEMORY(error);
    like->gbps[path.rail * parts + (size_t)path.target] = (float)sqlite3_column_double(row, 2);
    like->count = FS_MAX(like->count, nodes);
    return true;
}

bool fs_store_load_like_nodes(struct fs_store *store, struct fs_run *run, struct fs_error *error)
{
    if (store->format < 2)
        return true;
    struct loopback_loader loader = {store, run};
    char *sql = sqlite3_mprintf(LIKE_NODES_QUERY, fs_facts_get(&run->settings, FS_SHAPE_SETTING),
                                run->nodes->name);
    bool done =
        sql ? fs_sql_each(store, sql, run->id, take_median, &loader, error) : FS_NO_MEMORY(error);
    sqlite3_free(sql);
    return done;
}

bool fs_sql_read_loopbacks(struct fs_store *store, struct fs_run *run, struct fs_error *error)
{
    if (run->mode != FS_MODE_SELF_TEST)
        return true;
    if (run->node_count != 1)
        return fs_sql_damaged(store, "runs", error);
    struct loopback_loader loader = {store, run};
    return fs_sql_each(store, "SELECT * FROM loopback_readings WHERE run = ? ORDER BY position",
                       run->id, take_reading, &loader, error) &&
           fs_store_load_like_nodes(store, run, error);
}
