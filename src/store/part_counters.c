#include "store/part_counters.h"

#include <math.h>

#include "base/clock.h"
#include "store/sql.h"

bool fs_store_add_part_counters(struct fs_store *store, int64_t run_id,
                                const struct fs_part_counter *counters, size_t count,
                                struct fs_error *error)
{
    if (!fs_store_begin(store, error))
        return false;
    sqlite3_stmt *name =
        fs_sql_prepare(store, "INSERT OR IGNORE INTO counted_parts VALUES (NULL,?,?,?,?)", error);
    sqlite3_stmt *insert =
        fs_sql_prepare(store,
                       "INSERT INTO part_deltas SELECT run, ?5, id, ?6, ?7, ?8, ?9, ?10 "
                       "FROM counted_parts WHERE (run, kind, name, port) = (?1, ?2, ?3, ?4)",
                       error);
    bool done = name && insert;
    for (size_t i = 0; done && i < count; i++) {
        const struct fs_part_counter *counter = &counters[i];
        const char *kind = fs_counted_kind_names[counter->kind];
        fs_sql_bind(name, "ittt", run_id, kind, counter->name, counter->port);
        fs_sql_bind(insert, "itttiuiuii", run_id, kind, counter->name, counter->port,
                    (int64_t)llround(counter->ended_at * 1000), counter->delta.signal,
                    (int64_t)counter->delta.priority + 1, counter->delta.state,
                    (int64_t)counter->delta.value, fs_sql_milliseconds(counter->nanoseconds));
        done = fs_sql_run(store, name, error) && fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    sqlite3_finalize(name);
    return fs_store_end(store, done, error);
}

struct part_scan {
    const struct fs_store *store;
    fs_part_counter_visitor *visit;
    void *context;
};

static bool take_part_counter(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    const struct part_scan *scan = context;
    int kind = FS_SQL_NAME(row, 0, fs_counted_kind_names);
    struct fs_part_counter counter = {.kind = (enum fs_counted_kind)kind,
                                      .name = fs_sql_text(row, 1),
                                      .port = fs_sql_text(row, 2),
                                      .ended_at = sqlite3_column_double(row, 3) / 1000};
    if (kind < 0 || !fs_sql_delta(row, 4, &counter.delta, &counter.nanoseconds))
        return fs_sql_damaged(scan->store, "part_deltas", error);
    return scan->visit(scan->context, &counter, error);
}

bool fs_store_scan_part_counters(struct fs_store *store, int64_t run_id,
                                 fs_part_counter_visitor *visit, void *context,
                                 struct fs_error *error)
{
    struct part_scan scan = {store, visit, context};
    return store->format < 2 ||
           fs_sql_each(store,
                       "SELECT kind, name, port, ended_ms, " FS_SQL_DELTA_COLUMNS
                       " FROM part_deltas d CROSS JOIN counted_parts p ON p.id = part "
                       "WHERE d.run = ? ORDER BY ended_ms",
                       run_id, take_part_counter, &scan, error);
}
