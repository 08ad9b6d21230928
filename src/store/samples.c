#include "store/samples.h"

#include <math.h>
#include <stdlib.h>

#include "store/sql.h"

#define CHUNK_ROWS 16384

static bool write_switches(struct fs_store *store, int64_t run_id, const struct fs_watched *watched,
                           struct fs_error *error)
{
    sqlite3_stmt *insert =
        fs_sql_prepare(store, "REPLACE INTO switches VALUES (?,?,?,?,?,?,?,?,?,?)", error);
    bool done = insert != NULL;
    for (unsigned i = 0; done && i < watched->switch_count; i++) {
        const struct fs_watched_switch *item = &watched->switches[i];
        fs_sql_bind(insert, "iuttTuudDD", run_id, i, item->name, item->access, item->problem,
                    item->reads, item->failures, item->interval, item->first_read, item->last_read);
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    return done;
}

static bool write_ports(struct fs_store *store, int64_t run_id, const struct fs_watched *watched,
                        struct fs_error *error)
{
    sqlite3_stmt *insert =
        fs_sql_prepare(store, "REPLACE INTO switch_ports VALUES (?,?,?,?,?)", error);
    bool done = insert != NULL;
    for (unsigned i = 0; done && i < watched->port_count; i++) {
        const struct fs_watched_port *port = &watched->ports[i];
        if (!port->unsaved)
            continue;
        fs_sql_bind(insert, "iuutu", run_id, i, port->owner, port->name, port->signals);
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    return done;
}

static bool write_samples(struct fs_store *store, int64_t run_id, const struct fs_samples *samples,
                          struct fs_error *error)
{
    sqlite3_stmt *insert =
        fs_sql_prepare(store, "REPLACE INTO samples VALUES (?,?,?,?,?,?,?,?)", error);
    bool done = insert != NULL;
    for (size_t i = 0; done && i < samples->count; i++) {
        const struct fs_sample *sample = &samples->items[i];
        fs_sql_bind(insert, "iiuuiudi", run_id, (int64_t)llround(sample->at * 1000), sample->port,
                    sample->signal, (int64_t)sample->number + 1, sample->state, sample->value,
                    (int64_t)llroundf(sample->seconds * 1000));
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    return done;
}

static bool extend_run(struct fs_store *store, int64_t run_id, struct fs_error *error)
{
    if (!fs_sql_each(store,
                     "UPDATE runs SET measured_at = max(measured_at, ifnull((SELECT max(last_read) "
                     "FROM switches WHERE run = ?1 AND mode = 'watch'), 0)) WHERE id = ?1",
                     run_id, NULL, NULL, error))
        return false;
    return sqlite3_changes(store->db) == 1 ||
           FS_FAIL(error, "run %lld is no longer in database %s", (long long)run_id, store->path);
}

bool fs_store_add_samples(struct fs_store *store, int64_t run_id, struct fs_watched *watched,
                          const struct fs_samples *samples, struct fs_error *error)
{
    if (!fs_store_begin(store, error))
        return false;
    bool done = write_switches(store, run_id, watched, error) && extend_run(store, run_id, error) &&
                write_ports(store, run_id, watched, error) &&
                write_samples(store, run_id, samples, error);
    if (!fs_store_end(store, done, error))
        return false;
    for (size_t i = 0; i < watched->port_count; i++)
        watched->ports[i].unsaved = false;
    return true;
}

struct loader {
    const struct fs_store *store;
    struct fs_watched *watched;
};

static bool take_switch(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    const struct loader *loader = context;
    int number = fs_watched_add_switch(loader->watched, fs_sql_text(row, 2));
    if (number < 0)
        return FS_NO_MEMORY(error);
    if (number != sqlite3_column_int64(row, 1))
        return fs_sql_damaged(loader->store, "switches", error);
    struct fs_watched_switch *item = &loader->watched->switches[number];
    FS_COPY(item->access, fs_sql_text(row, 3));
    FS_COPY(item->problem, fs_sql_text(row, 4));
    item->reads = (uint32_t)sqlite3_column_int(row, 5);
    item->failures = (uint32_t)sqlite3_column_int(row, 6);
    item->interval = sqlite3_column_double(row, 7);
    item->first_read = sqlite3_column_double(row, 8);
    item->last_read = sqlite3_column_double(row, 9);
    return true;
}

static bool take_port(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    const struct loader *loader = context;
    int owner = fs_sql_index(row, 2, loader->watched->switch_count);
    if (owner < 0)
        return fs_sql_damaged(loader->store, "switch_ports", error);
    int number = fs_watched_add_port(loader->watched, (uint32_t)owner, fs_sql_text(row, 3));
    if (number < 0)
        return FS_NO_MEMORY(error);
    if (number != sqlite3_column_int64(row, 1))
        return fs_sql_damaged(loader->store, "switch_ports", error);
    loader->watched->ports[number].signals = (uint32_t)sqlite3_column_int64(row, 4);
    loader->watched->ports[number].unsaved = false;
    return true;
}

bool fs_store_load_watched(struct fs_store *store, int64_t run_id, struct fs_watched *watched,
                           struct fs_error *error)
{
    struct loader loader = {store, watched};
    return store->format < 2 ||
           (fs_sql_each(store, "SELECT * FROM switches WHERE run = ? ORDER BY switch", run_id,
                        take_switch, &loader, error) &&
            fs_sql_each(store, "SELECT * FROM switch_ports WHERE run = ? ORDER BY port", run_id,
                        take_port, &loader, error));
}

/* Copies whole reads from *from_ms on, and moves that past them. */
static bool copy_chunk(struct fs_store *store, sqlite3_stmt *query, int64_t *from_ms,
                       struct fs_samples *chunk, struct fs_error *error)
{
    sqlite3_bind_int64(query, 3, *from_ms);
    int code;
    while ((code = sqlite3_step(query)) == SQLITE_ROW) {
        int64_t at_ms = sqlite3_column_int64(query, 0);
        if (chunk->count >= CHUNK_ROWS && at_ms >= *from_ms)
            return true;
        int port = fs_sql_index(query, 1, INT32_MAX);
        int signal = fs_sql_index(query, 2, FS_SWITCH_SIGNAL_COUNT);
        int number_from_zero = fs_sql_index(query, 3, INT8_MAX + 2);
        int state = fs_sql_index(query, 4, FS_SAMPLE_STATE_COUNT);
        if (at_ms == INT64_MAX || port < 0 || signal < 0 || number_from_zero < 0 || state < 0)
            return fs_sql_damaged(store, "samples", error);
        *from_ms = at_ms + 1;
        if (!fs_samples_add(
                chunk, (struct fs_sample){.at = (double)at_ms / 1000,
                                          .value = sqlite3_column_double(query, 5),
                                          .seconds = (float)sqlite3_column_double(query, 6) / 1000,
                                          .port = (uint32_t)port,
                                          .signal = (uint8_t)signal,
                                          .state = (uint8_t)state,
                                          .number = (int8_t)(number_from_zero - 1)}))
            return FS_NO_MEMORY(error);
    }
    return code == SQLITE_DONE || fs_sql_fail(store, error);
}

bool fs_store_scan_samples(struct fs_store *store, int64_t run_id, const struct fs_watched *watched,
                           uint32_t signals, fs_sample_visitor *visit, void *context,
                           struct fs_error *error)
{
    if (watched->port_count == 0)
        return true;
    sqlite3_stmt *query = fs_sql_prepare(
        store,
        "SELECT at_ms, port, signal, number, state, value, milliseconds FROM samples "
        "WHERE run = ? AND ? >> signal & 1 AND at_ms >= ? ORDER BY at_ms, port, signal, number",
        error);
    if (!query)
        return false;
    fs_sql_bind(query, "iu", run_id, signals ? signals : UINT32_MAX);
    struct fs_samples chunk = {0};
    int64_t from_ms = 0;
    bool done;
    do {
        chunk.count = 0;
        done = copy_chunk(store, query, &from_ms, &chunk, error);
        sqlite3_reset(query);
        /* A watch that is still going may have met more ports since `watched` was loaded. */
        for (size_t i = 0; done && i < chunk.count; i++)
            done = chunk.items[i].port >= watched->port_count ||
                   visit(context, &chunk.items[i], error);
    } while (done && chunk.count >= CHUNK_ROWS);
    sqlite3_finalize(query);
    free(chunk.items);
    return done;
}
