/* Loading and streaming runs. Every stored index is checked before it is used as one. */
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/fabric.h"
#include "store/flows.h"
#include "store/hosts.h"
#include "store/loopbacks.h"
#include "store/sql.h"

#define CHUNK_ROWS 16384

/* How many of the tables in load_tables to read. */
enum extent {
    HEADER = 1,
    ROSTER = 3,
    INVENTORY = 100
};

struct loader {
    const struct fs_store *store;
    struct fs_run *run;
    enum extent extent;
};

static bool take_header(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loader *loader = context;
    int source = FS_SQL_NAME(row, 1, fs_source_names);
    int mode = FS_SQL_NAME(row, 2, fs_mode_names);
    int nodes = fs_sql_index(row, 7, FS_MAX_NODES + 1);
    int rails = fs_sql_index(row, 8, FS_MAX_RAILS + 1);
    if (source < 0 || mode < 0 || nodes < 0 || rails < 0)
        return fs_sql_damaged(loader->store, "runs", error);
    struct fs_run *run = loader->run = fs_run_create((uint32_t)nodes, (uint32_t)rails, error);
    if (!run)
        return false;
    run->id = sqlite3_column_int64(row, 0);
    run->source = (enum fs_source)source;
    run->mode = (enum fs_mode)mode;
    run->finished = sqlite3_column_int(row, 3) != 0;
    run->started_at = sqlite3_column_double(row, 4);
    run->measured_at = sqlite3_column_double(row, 5);
    FS_COPY(run->version, fs_sql_text(row, 6));
    return true;
}

static bool take_setting(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loader *loader = context;
    return fs_facts_set(&loader->run->settings, fs_sql_text(row, 1), "%s", fs_sql_text(row, 2)) ||
           FS_NO_MEMORY(error);
}

static bool take_node(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loader *loader = context;
    int index = fs_sql_index(row, 1, loader->run->node_count);
    int state = FS_SQL_NAME(row, 6, fs_node_state_names);
    if (index < 0 || state < 0)
        return fs_sql_damaged(loader->store, "nodes", error);
    struct fs_node *node = &loader->run->nodes[index];
    FS_COPY(node->name, fs_sql_text(row, 2));
    FS_COPY(node->kubernetes_name, fs_sql_text(row, 3));
    FS_COPY(node->addresses, fs_sql_text(row, 4));
    FS_COPY(node->leaf, fs_sql_text(row, 5));
    node->state = (enum fs_node_state)state;
    node->target = sqlite3_column_int(row, 7) != 0;
    FS_COPY(node->cause, fs_sql_text(row, 8));
    FS_COPY(node->detail, fs_sql_text(row, 9));
    if (loader->store->format >= 2) {
        FS_COPY(node->slurm_name, fs_sql_text(row, 10));
        node->rank = fs_sql_index(row, 11, INT32_MAX);
    }
    return true;
}

static struct fs_port *port_of_row(const struct fs_run *run, sqlite3_stmt *row)
{
    int node = fs_sql_index(row, 1, run->node_count);
    int rail = fs_sql_index(row, 2, run->rail_count);
    return node < 0 || rail < 0 ? NULL : fs_run_port(run, (uint32_t)node, (uint32_t)rail);
}

static bool take_port(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loader *loader = context;
    struct fs_port *port = port_of_row(loader->run, row);
    int state = FS_SQL_NAME(row, 3, fs_port_state_names);
    if (!port || state < 0)
        return fs_sql_damaged(loader->store, "ports", error);
    struct fs_port_info *info = &port->info;
    info->state = (enum fs_port_state)state;
    FS_COPY(info->guid, fs_sql_text(row, 4));
    FS_COPY(info->device, fs_sql_text(row, 5));
    info->number = (uint32_t)sqlite3_column_int(row, 6);
    FS_COPY(info->interface, fs_sql_text(row, 7));
    FS_COPY(info->pci, fs_sql_text(row, 8));
    FS_COPY(info->link_layer, fs_sql_text(row, 9));
    FS_COPY(info->address, fs_sql_text(row, 10));
    FS_COPY(info->subnet, fs_sql_text(row, 11));
    info->link_gbps = sqlite3_column_double(row, 12);
    info->mtu = (uint32_t)sqlite3_column_int(row, 13);
    info->signals = (uint64_t)sqlite3_column_int64(row, 14);
    FS_COPY(info->cause, fs_sql_text(row, 15));
    FS_COPY(info->detail, fs_sql_text(row, 16));
    if (loader->store->format >= 2) {
        info->lid = (uint16_t)sqlite3_column_int(row, 17);
        info->lmc = (uint8_t)(sqlite3_column_int(row, 18) & 7);
    }
    return true;
}

static bool take_fact(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loader *loader = context;
    struct fs_port *port = port_of_row(loader->run, row);
    if (!port)
        return fs_sql_damaged(loader->store, "facts", error);
    return fs_facts_set(&port->facts, fs_sql_text(row, 3), "%s", fs_sql_text(row, 4)) ||
           FS_NO_MEMORY(error);
}

static bool take_attachment(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loader *loader = context;
    int node = fs_sql_index(row, 0, loader->run->node_count);
    int rail_from_zero = fs_sql_index(row, 1, FS_MAX_RAILS + 1);
    if (node < 0 || rail_from_zero < 0)
        return fs_sql_damaged(loader->store, "attachments", error);
    return fs_run_attach(loader->run, (uint32_t)node, rail_from_zero - 1, fs_sql_text(row, 2)) ||
           FS_NO_MEMORY(error);
}

/* Format 1 has only a leaf for each node. */
static bool attach_by_labels(struct fs_run *run, struct fs_error *error)
{
    bool attached[FS_MAX_NODES] = {false};
    for (size_t i = 0; i < run->attachment_count; i++)
        attached[run->attachments[i].node] = true;
    for (uint32_t node = 0; node < run->node_count; node++)
        if (!attached[node] && *run->nodes[node].leaf &&
            !fs_run_attach(run, node, FS_ANY_RAIL, run->nodes[node].leaf))
            return FS_NO_MEMORY(error);
    return true;
}

static bool take_step(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loader *loader = context;
    int phase = FS_SQL_NAME(row, 2, fs_phase_names);
    int pattern = loader->store->format >= 2 ? FS_SQL_NAME(row, 7, fs_traffic_pattern_names)
                                             : FS_TRAFFIC_PAIRS;
    if (phase < 0 || pattern < 0 ||
        sqlite3_column_int64(row, 1) != (int64_t)loader->run->step_count)
        return fs_sql_damaged(loader->store, "steps", error);
    struct fs_step_result result = {
        .step = {.id = (uint32_t)loader->run->step_count,
                 .phase = (enum fs_phase)phase,
                 .pattern = (enum fs_traffic_pattern)pattern,
                 .attempt = (uint32_t)sqlite3_column_int(row, 3),
                 .offset = (uint32_t)sqlite3_column_int(row, 4),
                 .started_at = sqlite3_column_double(row, 5),
                 .nanoseconds = (uint64_t)sqlite3_column_int64(row, 6)}};
    return fs_run_add_step(loader->run, &result, error);
}

static bool load_tables(struct fs_store *store, int64_t run_id, struct loader *loader,
                        struct fs_error *error)
{
    static const struct {
        const char *sql;
        fs_row_visitor *take;
        int64_t since_format;
    } tables[] = {
        {"SELECT * FROM settings WHERE run = ?", take_setting, 1},
        {"SELECT * FROM nodes WHERE run = ?", take_node, 1},
        {"SELECT * FROM ports WHERE run = ?", take_port, 1},
        {"SELECT * FROM facts WHERE run = ?", take_fact, 1},
        {"SELECT * FROM steps WHERE run = ? ORDER BY step", take_step, 1},
        {"SELECT node, ifnull(rail + 1, 0), leaf FROM attachments WHERE run = ? ORDER BY position",
         take_attachment, 2},
    };
    if (!fs_sql_read_format(store, error) ||
        !fs_sql_each(
            store,
            "SELECT * FROM runs WHERE ?1 IN (0, id) ORDER BY mode = 'watch', id DESC LIMIT 1",
            run_id, take_header, loader, error))
        return false;
    if (!loader->run && run_id == FS_NEWEST_RUN)
        return FS_FAIL(error, "database %s holds no runs yet", store->path);
    if (!loader->run)
        return FS_FAIL(error, "database %s has no run %lld; `fabsweep runs` lists them",
                       store->path, (long long)run_id);
    for (size_t i = 0; i < FS_MIN((size_t)loader->extent, FS_COUNT(tables)); i++)
        if (store->format >= tables[i].since_format &&
            !fs_sql_each(store, tables[i].sql, loader->run->id, tables[i].take, loader, error))
            return false;
    return attach_by_labels(loader->run, error);
}

static struct fs_run *load_snapshot(struct fs_store *store, int64_t run_id, enum extent extent,
                                    struct fs_error *error)
{
    /* One snapshot, so that `finished` cannot be newer than the list of steps. */
    if (!fs_sql_execute(store, "SAVEPOINT snapshot", error))
        return NULL;
    struct loader loader = {.store = store, .extent = extent};
    struct fs_error release_error;
    bool loaded = load_tables(store, run_id, &loader, error);
    fs_sql_execute(store, "RELEASE snapshot", &release_error);
    if (loaded)
        return loader.run;
    fs_run_destroy(loader.run);
    return NULL;
}

struct fs_run *fs_store_load_header(struct fs_store *store, int64_t run_id, struct fs_error *error)
{
    return load_snapshot(store, run_id, HEADER, error);
}

struct fs_run *fs_store_load_roster(struct fs_store *store, int64_t run_id, struct fs_error *error)
{
    return load_snapshot(store, run_id, ROSTER, error);
}

struct fs_run *fs_store_load_inventory(struct fs_store *store, int64_t run_id,
                                       struct fs_error *error)
{
    return load_snapshot(store, run_id, INVENTORY, error);
}

struct id_list {
    int64_t *ids;
    size_t count, capacity;
};

static bool take_id(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct id_list *list = context;
    if (!FS_RESERVE(list->ids, list->capacity, list->count + 1))
        return FS_NO_MEMORY(error);
    list->ids[list->count++] = sqlite3_column_int64(row, 0);
    return true;
}

bool fs_store_list_runs(struct fs_store *store, int64_t **ids, size_t *count,
                        struct fs_error *error)
{
    struct id_list list = {0};
    if (!fs_sql_each(store, "SELECT id FROM runs ORDER BY id", 0, take_id, &list, error)) {
        free(list.ids);
        return false;
    }
    *ids = list.ids;
    *count = list.count;
    return true;
}

/* A scan copies whole steps out under the read lock, and visits them after letting go of it. */
struct scan {
    struct fs_store *store;
    const struct fs_run *run;
    sqlite3_stmt *query; /* ?1 is the run and ?2 the step */
    bool (*take)(struct scan *scan, uint32_t step, struct fs_error *error);
    bool with_flows;
    struct fs_step_result rows;
    uint32_t *reading_steps;
    size_t reading_step_capacity;
    fs_reading_visitor *visit_reading;
    fs_counter_visitor *visit_counter;
    void *context;
};

static bool copy_chunk(struct scan *scan, uint32_t *step, uint32_t end, struct fs_error *error)
{
    if (!fs_sql_execute(scan->store, "SAVEPOINT chunk", error))
        return false;
    bool done = true;
    for (size_t work = 0; done && *step < end && work < CHUNK_ROWS; ++*step, work += 16) {
        fs_sql_bind(scan->query, "iu", scan->run->id, *step);
        int code;
        while (done && (code = sqlite3_step(scan->query)) == SQLITE_ROW) {
            done = scan->take(scan, *step, error);
            work++;
        }
        done = done && (code == SQLITE_DONE || fs_sql_fail(scan->store, error));
        sqlite3_reset(scan->query);
    }
    struct fs_error release_error;
    fs_sql_execute(scan->store, "RELEASE chunk", &release_error);
    return done;
}

/* Between two chunks, `fabsweep prune` may have taken the rest of the run away. */
static bool check_still_stored(const struct scan *scan, struct fs_error *error)
{
    char sql[80];
    snprintf(sql, sizeof sql, "SELECT count(*) FROM runs WHERE id = %lld",
             (long long)scan->run->id);
    int64_t count = 0;
    return fs_sql_integer(scan->store, sql, &count, error) &&
           (count == 1 || FS_FAIL(error, "run %lld was removed from database %s while it was read",
                                  (long long)scan->run->id, scan->store->path));
}

static bool run_scan(struct scan *scan, uint32_t step, uint32_t end, struct fs_error *error)
{
    struct fs_step_result *rows = &scan->rows;
    bool done = true;
    while (done && step < end) {
        rows->reading_count = rows->counter_count = 0;
        done = copy_chunk(scan, &step, end, error);
        for (size_t i = 0; done && scan->visit_reading && i < rows->reading_count; i++)
            done = scan->visit_reading(scan->context, scan->reading_steps[i], &rows->readings[i],
                                       error);
        for (size_t i = 0; done && scan->visit_counter && i < rows->counter_count; i++)
            done = scan->visit_counter(scan->context, &rows->counters[i], error);
    }
    sqlite3_finalize(scan->query);
    fs_step_result_clear(rows);
    free(scan->reading_steps);
    return done && check_still_stored(scan, error);
}

static bool take_reading(struct scan *scan, uint32_t step, struct fs_error *error)
{
    sqlite3_stmt *row = scan->query;
    int rail = fs_sql_index(row, 0, scan->run->rail_count);
    int src = fs_sql_index(row, 1, scan->run->node_count);
    int dst = fs_sql_index(row, 2, scan->run->node_count);
    int status = fs_sql_index(row, 3, FS_STATUS_COUNT);
    if (rail < 0 || src < 0 || dst < 0 || status < 0 || src == dst)
        return fs_sql_damaged(scan->store, "cells", error);
    struct fs_reading reading = {
        .rail = (uint8_t)rail,
        .src = (uint16_t)src,
        .dst = (uint16_t)dst,
        .status = (uint8_t)status,
        .flags = (uint8_t)sqlite3_column_int(row, 4),
        .bytes = (uint64_t)sqlite3_column_int64(row, 5),
        .nanoseconds = (uint64_t)sqlite3_column_int64(row, 6),
        .slowest_bps = sqlite3_column_int64(row, 7),
        .latency_ns = (uint32_t)sqlite3_column_int64(row, 8),
        .latency_p99_ns = (uint32_t)sqlite3_column_int64(row, 9),
        .flow_label = (uint32_t)sqlite3_column_int(row, 10),
    };
    if (status != FS_STATUS_OK)
        FS_COPY(reading.error, fs_sql_text(row, 11));
    struct fs_flow flows[FS_MAX_FLOWS];
    if (scan->with_flows) {
        int dst_rail = fs_sql_index(row, 13, scan->run->rail_count);
        reading.rail_xor = (uint8_t)(rail ^ dst_rail);
        const uint8_t *packed = sqlite3_column_blob(row, 12);
        if (dst_rail < 0 ||
            !fs_flows_unpack(packed, (size_t)sqlite3_column_bytes(row, 12), &reading, flows))
            return fs_sql_damaged(scan->store, "cells", error);
    }
    size_t at = scan->rows.reading_count;
    if (!FS_RESERVE(scan->reading_steps, scan->reading_step_capacity, at + 1) ||
        !fs_step_result_add_reading(&scan->rows, &reading))
        return FS_NO_MEMORY(error);
    scan->reading_steps[at] = step;
    return true;
}

#define READING_QUERY(more)                                                                       \
    "SELECT rail, src, dst, status, flags, bytes, nanoseconds, ifnull(slowest_kbps * 1000, -1), " \
    "latency_ns, latency_p99_ns, flow_label, error" more                                          \
    " FROM cells WHERE run = ?1 AND step = ?2"

static bool scan_readings(struct scan *scan, uint32_t step, uint32_t end, struct fs_error *error)
{
    scan->take = take_reading;
    scan->query = fs_sql_prepare(scan->store,
                                 scan->with_flows ? READING_QUERY(", flows, ifnull(dst_rail, rail)")
                                                  : READING_QUERY(""),
                                 error);
    return scan->query && run_scan(scan, step, FS_MIN(end, (uint32_t)scan->run->step_count), error);
}

bool fs_store_scan_readings(struct fs_store *store, const struct fs_run *run,
                            fs_reading_visitor *visit, void *context, struct fs_error *error)
{
    struct scan scan = {.store = store, .run = run, .visit_reading = visit, .context = context};
    return scan_readings(&scan, 0, UINT32_MAX, error);
}

bool fs_store_scan_flows(struct fs_store *store, const struct fs_run *run, uint32_t first_step,
                         uint32_t end_step, fs_reading_visitor *visit, void *context,
                         struct fs_error *error)
{
    struct scan scan = {.store = store,
                        .run = run,
                        .with_flows = store->format >= 2,
                        .visit_reading = visit,
                        .context = context};
    return scan_readings(&scan, first_step, end_step, error);
}

static bool take_counter(struct scan *scan, uint32_t step, struct fs_error *error)
{
    sqlite3_stmt *row = scan->query;
    int rail = fs_sql_index(row, 0, scan->run->rail_count);
    int node = fs_sql_index(row, 1, scan->run->node_count);
    int earlier = fs_sql_index(row, 2, (size_t)step + 1);
    struct fs_counter counter = {
        .first_step = step - (uint32_t)earlier,
        .last_step = step,
        .node = (uint16_t)node,
        .rail = (uint8_t)rail,
    };
    if (rail < 0 || node < 0 || earlier < 0 ||
        !fs_sql_delta(row, 3, &counter.delta, &counter.nanoseconds))
        return fs_sql_damaged(scan->store, "counters", error);
    return fs_step_result_add_counter(&scan->rows, &counter) || FS_NO_MEMORY(error);
}

#define COUNTER_QUERY                                                     \
    "SELECT rail, node, earlier, " FS_SQL_DELTA_COLUMNS " FROM counters " \
    "WHERE run = ?1 AND last_step = ?2 AND ?3 >> signal & 1"

bool fs_store_scan_counters(struct fs_store *store, const struct fs_run *run,
                            const struct fs_counter_filter *filter, fs_counter_visitor *visit,
                            void *context, struct fs_error *error)
{
    struct scan scan = {.store = store,
                        .run = run,
                        .take = take_counter,
                        .visit_counter = visit,
                        .context = context};
    scan.query = fs_sql_prepare(
        store, filter->one_port ? COUNTER_QUERY " AND rail = ?4 AND node = ?5" : COUNTER_QUERY,
        error);
    if (!scan.query)
        return false;
    fs_sql_bind(scan.query, filter->one_port ? "uuiuu" : "uui", 0, 0,
                filter->signals ? (int64_t)filter->signals : INT64_MAX, filter->rail, filter->node);
    uint32_t end = (uint32_t)run->step_count;
    return run_scan(&scan, filter->first_step,
                    filter->end_step ? FS_MIN(filter->end_step, end) : end, error);
}

static bool keep_cell(void *run, uint32_t step, const struct fs_reading *reading,
                      struct fs_error *error)
{
    return fs_run_add_cell(run, step, reading) || FS_NO_MEMORY(error);
}

/* Flows are costly to unpack, and only chosen routes and patterns need them. */
static bool load_readings(struct fs_store *store, struct fs_run *run, struct fs_error *error)
{
    uint32_t end = 0;
    do {
        uint32_t first = end;
        bool chosen = first < run->step_count && run->steps[first].phase == FS_PHASE_CABLES;
        while (end < run->step_count && (run->steps[end].phase == FS_PHASE_CABLES) == chosen)
            end++;
        struct scan scan = {.store = store,
                            .run = run,
                            .with_flows = (chosen || fs_run_pattern(run) != FS_TRAFFIC_PAIRS) &&
                                          store->format >= 2,
                            .visit_reading = keep_cell,
                            .context = run};
        if (!scan_readings(&scan, first, end, error))
            return false;
    } while (end < run->step_count);
    return true;
}

struct fs_run *fs_store_load_run(struct fs_store *store, int64_t run_id, struct fs_error *error)
{
    struct fs_run *run = fs_store_load_inventory(store, run_id, error);
    if (run && !(fs_sql_read_fabric(store, run, error) && fs_sql_read_hosts(store, run, error) &&
                 fs_sql_read_loopbacks(store, run, error) && load_readings(store, run, error))) {
        fs_run_destroy(run);
        return NULL;
    }
    return run;
}
