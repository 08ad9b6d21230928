/* Storing runs and steps. Each public call is one transaction. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "store/fabric.h"
#include "store/flows.h"
#include "store/hosts.h"
#include "store/loopbacks.h"
#include "store/sql.h"

/* Runs a bound UPDATE that matches the run only while this connection is its writer. */
static bool update_own_run(struct fs_store *store, sqlite3_stmt *update, int64_t run_id,
                           struct fs_error *error)
{
    bool done = fs_sql_run(store, update, error);
    sqlite3_finalize(update);
    if (done && sqlite3_changes(store->db) != 1)
        return FS_FAIL(error, "run %lld in database %s was resumed or removed by another program",
                       (long long)run_id, store->path);
    return done;
}

static bool write_settings(struct fs_store *store, const struct fs_run *run, struct fs_error *error)
{
    sqlite3_stmt *insert = fs_sql_prepare(store, "REPLACE INTO settings VALUES (?,?,?)", error);
    bool done = insert != NULL;
    for (size_t i = 0; done && i < run->settings.count; i++) {
        const struct fs_fact *setting = &run->settings.items[i];
        fs_sql_bind(insert, "itt", run->id, setting->name, setting->value);
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    return done;
}

static bool write_nodes(struct fs_store *store, const struct fs_run *run, struct fs_error *error)
{
    sqlite3_stmt *insert =
        fs_sql_prepare(store, "REPLACE INTO nodes VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", error);
    bool done = insert != NULL;
    for (uint32_t i = 0; done && i < run->node_count; i++) {
        const struct fs_node *node = &run->nodes[i];
        fs_sql_bind(insert, "iutTTTtuTTTi", run->id, i, node->name, node->kubernetes_name,
                    node->addresses, node->leaf, fs_node_state_names[node->state], node->target,
                    node->cause, node->detail, node->slurm_name, (int64_t)node->rank);
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    return done;
}

static bool write_ports(struct fs_store *store, const struct fs_run *run, struct fs_error *error)
{
    sqlite3_stmt *insert =
        fs_sql_prepare(store,
                       "REPLACE INTO ports VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?18,CASE WHEN "
                       "?18 THEN ?19 END)",
                       error);
    sqlite3_stmt *insert_fact =
        insert ? fs_sql_prepare(store, "REPLACE INTO facts VALUES (?,?,?,?,?)", error) : NULL;
    bool done = insert_fact != NULL;
    for (uint32_t i = 0; done && i < run->node_count * run->rail_count; i++) {
        const struct fs_port_info *port = &run->ports[i].info;
        const struct fs_facts *facts = &run->ports[i].facts;
        if (port->state == FS_PORT_ABSENT)
            continue;
        uint32_t node = i / run->rail_count;
        uint32_t rail = i % run->rail_count;
        fs_sql_bind(insert, "iuutTTUTTTTTDUiTTUu", run->id, node, rail,
                    fs_port_state_names[port->state], port->guid, port->device, port->number,
                    port->interface, port->pci, port->link_layer, port->address, port->subnet,
                    port->link_gbps, port->mtu, (int64_t)port->signals, port->cause, port->detail,
                    port->lid, port->lmc);
        done = fs_sql_run(store, insert, error);
        for (size_t k = 0; done && k < facts->count; k++) {
            fs_sql_bind(insert_fact, "iuutt", run->id, node, rail, facts->items[k].name,
                        facts->items[k].value);
            done = fs_sql_run(store, insert_fact, error);
        }
    }
    sqlite3_finalize(insert_fact);
    sqlite3_finalize(insert);
    return done;
}

static bool write_attachments(struct fs_store *store, const struct fs_run *run,
                              struct fs_error *error)
{
    if (!fs_sql_each(store, "DELETE FROM attachments WHERE run = ?", run->id, NULL, NULL, error))
        return false;
    sqlite3_stmt *insert =
        fs_sql_prepare(store, "INSERT INTO attachments VALUES (?,?,?,nullif(?,-1),?)", error);
    bool done = insert != NULL;
    for (size_t i = 0; done && i < run->attachment_count; i++) {
        const struct fs_attachment *given = &run->attachments[i];
        fs_sql_bind(insert, "iiuit", run->id, (int64_t)i, given->node, (int64_t)given->rail,
                    given->leaf);
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    return done;
}

static bool write_inventory(struct fs_store *store, const struct fs_run *run,
                            struct fs_error *error)
{
    return write_settings(store, run, error) && write_nodes(store, run, error) &&
           write_ports(store, run, error) && write_attachments(store, run, error);
}

bool fs_store_add_run(struct fs_store *store, struct fs_run *run, struct fs_error *error)
{
    if (!fs_store_begin(store, error))
        return false;
    sqlite3_stmt *insert =
        fs_sql_prepare(store, "INSERT INTO runs VALUES (NULL,?,?,?,?,?,?,?,?,?)", error);
    bool done = insert != NULL;
    if (done) {
        fs_sql_bind(insert, "ttuddtuui", fs_source_names[run->source], fs_mode_names[run->mode],
                    run->finished, run->started_at, run->started_at, run->version, run->node_count,
                    run->rail_count, store->token);
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    run->id = done ? sqlite3_last_insert_rowid(store->db) : 0;
    return fs_store_end(
        store,
        done && write_inventory(store, run, error) && fs_sql_write_fabric(store, run, error) &&
            fs_sql_write_hosts(store, run, error) && fs_sql_write_loopbacks(store, run, error),
        error);
}

bool fs_store_claim_run(struct fs_store *store, int64_t run_id, struct fs_error *error)
{
    sqlite3_stmt *update = fs_sql_prepare(store, "UPDATE runs SET writer = ? WHERE id = ?", error);
    if (!update)
        return false;
    fs_sql_bind(update, "ii", store->token, run_id);
    return update_own_run(store, update, run_id, error);
}

bool fs_store_update_run(struct fs_store *store, const struct fs_run *run, struct fs_error *error)
{
    if (!fs_store_begin(store, error))
        return false;
    sqlite3_stmt *update =
        fs_sql_prepare(store, "UPDATE runs SET finished = ? WHERE id = ? AND writer = ?", error);
    if (update)
        fs_sql_bind(update, "uii", run->finished, run->id, store->token);
    bool done = update && update_own_run(store, update, run->id, error) &&
                write_inventory(store, run, error);
    return fs_store_end(store, done, error);
}

static bool write_step(struct fs_store *store, int64_t run_id, const struct fs_step *step,
                       struct fs_error *error)
{
    sqlite3_stmt *update =
        fs_sql_prepare(store, "UPDATE runs SET measured_at = ? WHERE id = ? AND writer = ?", error);
    if (!update)
        return false;
    fs_sql_bind(update, "dii", step->started_at + fs_seconds(step->nanoseconds), run_id,
                store->token);
    if (!update_own_run(store, update, run_id, error))
        return false;

    sqlite3_stmt *insert =
        fs_sql_prepare(store, "INSERT INTO steps VALUES (?,?,?,?,?,?,?,?)", error);
    if (!insert)
        return false;
    fs_sql_bind(insert, "iutuudit", run_id, step->id, fs_phase_names[step->phase], step->attempt,
                step->offset, step->started_at, (int64_t)step->nanoseconds,
                fs_traffic_pattern_names[step->pattern]);
    bool done = fs_sql_run(store, insert, error);
    sqlite3_finalize(insert);
    return done;
}

static uint64_t reading_key(const struct fs_reading *reading)
{
    return (uint64_t)reading->rail << 32 | (uint64_t)reading->src << 16 | reading->dst;
}

static int compare_by_key(const void *left, const void *right, void *readings)
{
    uint64_t a = reading_key((const struct fs_reading *)readings + *(const size_t *)left);
    uint64_t b = reading_key((const struct fs_reading *)readings + *(const size_t *)right);
    return (a > b) - (a < b);
}

/* Inserted in key order, which fills the B-tree's pages instead of splitting them. */
static bool write_readings(struct fs_store *store, int64_t run_id,
                           const struct fs_step_result *result, struct fs_error *error)
{
    size_t *order = calloc(result->reading_count + 1, sizeof *order);
    if (!order)
        return FS_NO_MEMORY(error);
    for (size_t i = 0; i < result->reading_count; i++)
        order[i] = i;
    qsort_r(order, result->reading_count, sizeof *order, compare_by_key, result->readings);

    sqlite3_stmt *insert = fs_sql_prepare(
        store,
        "INSERT INTO cells VALUES (?1,?2,?3,?4,?5,?6,?7,"
        "CASE WHEN ?9 THEN ?8 END,?9,CASE WHEN ?9 THEN nullif(?10,-1) END,?,?,?,?,?,?)",
        error);
    bool done = insert != NULL;
    uint8_t flows[FS_PACKED_FLOWS_SIZE];
    for (size_t i = 0; done && i < result->reading_count; i++) {
        const struct fs_reading *cell = &result->readings[order[i]];
        uint64_t nanoseconds = fs_status_has_rate(cell->status) ? cell->nanoseconds : 0;
        fs_sql_bind(insert, "iuuuuuuiIiUUUT", run_id, result->step.id, cell->rail, cell->src,
                    cell->dst, cell->status, cell->flags, (int64_t)cell->bytes,
                    (int64_t)nanoseconds, cell->slowest_bps < 0 ? -1 : cell->slowest_bps / 1000,
                    cell->latency_ns, cell->latency_p99_ns, cell->flow_label, cell->error);
        size_t length = fs_flows_pack(cell, flows);
        sqlite3_bind_blob(insert, 15, length ? flows : NULL, (int)length, SQLITE_STATIC);
        if (cell->rail_xor)
            sqlite3_bind_int(insert, 16, cell->rail ^ cell->rail_xor);
        else
            sqlite3_bind_null(insert, 16);
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    free(order);
    return done;
}

static bool write_counters(struct fs_store *store, int64_t run_id,
                           const struct fs_step_result *result, struct fs_error *error)
{
    sqlite3_stmt *insert =
        fs_sql_prepare(store, "INSERT INTO counters VALUES (?,?,?,?,?,?,?,?,?,?)", error);
    bool done = insert != NULL;
    for (size_t i = 0; done && i < result->counter_count; i++) {
        const struct fs_counter *counter = &result->counters[i];
        fs_sql_bind(insert, "iuuuuiuuii", run_id, counter->last_step, counter->rail, counter->node,
                    counter->delta.signal, (int64_t)counter->delta.priority + 1,
                    counter->last_step - counter->first_step, counter->delta.state,
                    (int64_t)counter->delta.value, fs_sql_milliseconds(counter->nanoseconds));
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    return done;
}

bool fs_store_add_step(struct fs_store *store, int64_t run_id, const struct fs_step_result *result,
                       struct fs_error *error)
{
    if (!fs_store_begin(store, error))
        return false;
    bool done = write_step(store, run_id, &result->step, error) &&
                write_readings(store, run_id, result, error) &&
                write_counters(store, run_id, result, error) &&
                fs_sql_write_traces(store, run_id, result, error);
    return fs_store_end(store, done, error);
}
