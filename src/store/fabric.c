#include "store/fabric.h"

#include <string.h>

#include "base/address.h"
#include "base/array.h"
#include "base/text.h"

#define HOPS_TEXT_SIZE (FS_MAX_HOPS * 64)

static bool write_devices(struct fs_store *store, const struct fs_run *run, struct fs_error *error)
{
    sqlite3_stmt *insert = fs_sql_prepare(store, "INSERT INTO devices VALUES (?,?,?,?,?,?)", error);
    bool done = insert != NULL;
    for (unsigned i = 0; done && i < run->fabric.device_count; i++) {
        const struct fs_device *device = &run->fabric.devices[i];
        fs_sql_bind(insert, "iutuI", run->id, i, device->name, device->is_switch,
                    (int64_t)device->guid);
        sqlite3_bind_blob(insert, 6, device->exits, (int)device->exit_count, SQLITE_STATIC);
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    return done;
}

static bool write_plugs(struct fs_store *store, const struct fs_run *run, struct fs_error *error)
{
    sqlite3_stmt *insert =
        fs_sql_prepare(store, "INSERT INTO plugs VALUES (?,?,?,?,?,?,?,?,?,?,?)", error);
    bool done = insert != NULL;
    for (unsigned way = 0; done && way < 2 * run->fabric.cable_count; way++) {
        const struct fs_cable *cable = &run->fabric.cables[way / 2];
        const struct fs_plug *plug = fs_way_from(&run->fabric, way);
        char address[64] = "";
        if (fs_address_is_set(plug->address))
            fs_address_text(plug->address, address);
        fs_sql_bind(insert, "iuuutTIUUDU", run->id, way / 2, way % 2, plug->device, plug->port,
                    address, (int64_t)plug->guid, plug->lid, plug->lmc, (double)cable->gbps,
                    cable->lanes);
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    return done;
}

bool fs_sql_write_fabric(struct fs_store *store, const struct fs_run *run, struct fs_error *error)
{
    return write_devices(store, run, error) && write_plugs(store, run, error);
}

static void write_hops(const struct fs_trace *trace, char text[HOPS_TEXT_SIZE])
{
    char *end = text;
    *end = '\0';
    for (size_t i = 0; i < trace->hop_count; i++) {
        char address[64] = "*";
        if (fs_address_is_set(trace->hops[i]))
            fs_address_text(trace->hops[i], address);
        end = stpcpy(stpcpy(end, i ? " " : ""), address);
    }
}

bool fs_sql_write_traces(struct fs_store *store, int64_t run_id,
                         const struct fs_step_result *result, struct fs_error *error)
{
    if (result->trace_count == 0)
        return true;
    sqlite3_stmt *insert =
        fs_sql_prepare(store, "INSERT INTO traces VALUES (?,?,?,?,?,?,?,?)", error);
    bool done = insert != NULL;
    for (size_t i = 0; done && i < result->trace_count; i++) {
        const struct fs_trace *trace = &result->traces[i];
        char hops[HOPS_TEXT_SIZE];
        write_hops(trace, hops);
        fs_sql_bind(insert, "iuuuuuut", run_id, result->step.id, trace->rail, trace->src,
                    trace->dst, trace->label, trace->flags, hops);
        done = fs_sql_run(store, insert, error);
    }
    sqlite3_finalize(insert);
    return done;
}

struct loader {
    const struct fs_store *store;
    struct fs_run *run;
    size_t plugs;
    struct fs_cable cable;
};

static bool take_device(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loader *loader = context;
    struct fs_fabric *fabric = &loader->run->fabric;
    const uint8_t *exits = sqlite3_column_blob(row, 5);
    size_t exit_count = (size_t)sqlite3_column_bytes(row, 5);
    if (sqlite3_column_int64(row, 1) != (int64_t)fabric->device_count ||
        exit_count > FS_MAX_LID + 1)
        return fs_sql_damaged(loader->store, "devices", error);
    int at = fs_fabric_add_device(fabric, fs_sql_text(row, 2), sqlite3_column_int(row, 3), error);
    if (at < 0)
        return false;
    fabric->devices[at].guid = (uint64_t)sqlite3_column_int64(row, 4);
    return fs_device_set_exits(&fabric->devices[at], exits, exit_count) || FS_NO_MEMORY(error);
}

static bool take_plug(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loader *loader = context;
    struct fs_fabric *fabric = &loader->run->fabric;
    size_t side = loader->plugs++ % 2;
    int device = fs_sql_index(row, 3, fabric->device_count);
    if (device < 0 || sqlite3_column_int64(row, 1) != (int64_t)fabric->cable_count)
        return fs_sql_damaged(loader->store, "plugs", error);
    struct fs_plug *plug = &loader->cable.ends[side];
    *plug = (struct fs_plug){.device = (uint32_t)device,
                             .guid = (uint64_t)sqlite3_column_int64(row, 6),
                             .lid = (uint16_t)sqlite3_column_int(row, 7),
                             .lmc = (uint8_t)(sqlite3_column_int(row, 8) & 7)};
    FS_COPY(plug->port, fs_sql_text(row, 4));
    if (*fs_sql_text(row, 5) && !fs_address_parse(fs_sql_text(row, 5), plug->address))
        return fs_sql_damaged(loader->store, "plugs", error);
    loader->cable.gbps = (float)sqlite3_column_double(row, 9);
    loader->cable.lanes = (uint8_t)sqlite3_column_int(row, 10);
    return side == 0 || fs_fabric_add_cable(fabric, &loader->cable, error);
}

static bool read_hops(const char *stored, struct fs_trace *trace)
{
    char text[HOPS_TEXT_SIZE];
    FS_COPY(text, stored);
    char *rest;
    for (char *hop = strtok_r(text, " ", &rest); hop; hop = strtok_r(NULL, " ", &rest)) {
        if (trace->hop_count == FS_MAX_HOPS ||
            (*hop != '*' && !fs_address_parse(hop, trace->hops[trace->hop_count])))
            return false;
        trace->hop_count++;
    }
    return true;
}

static bool take_trace(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct loader *loader = context;
    struct fs_run *run = loader->run;
    if (fs_sql_index(row, 1, run->step_count) < 0)
        return true;
    int rail = fs_sql_index(row, 2, run->rail_count);
    int src = fs_sql_index(row, 3, run->node_count);
    int dst = fs_sql_index(row, 4, run->node_count);
    struct fs_trace trace = {.label = (uint32_t)sqlite3_column_int(row, 5),
                             .src = (uint16_t)src,
                             .dst = (uint16_t)dst,
                             .rail = (uint8_t)rail,
                             .flags = (uint8_t)sqlite3_column_int(row, 6)};
    if (rail < 0 || src < 0 || dst < 0 || !read_hops(fs_sql_text(row, 7), &trace))
        return fs_sql_damaged(loader->store, "traces", error);
    return fs_run_add_trace(run, &trace) || FS_NO_MEMORY(error);
}

bool fs_sql_read_fabric(struct fs_store *store, struct fs_run *run, struct fs_error *error)
{
    struct loader loader = {.store = store, .run = run};
    return store->format < 2 ||
           (fs_sql_each(store, "SELECT * FROM devices WHERE run = ? ORDER BY device", run->id,
                        take_device, &loader, error) &&
            fs_sql_each(store, "SELECT * FROM plugs WHERE run = ? ORDER BY cable, side", run->id,
                        take_plug, &loader, error) &&
            fs_sql_each(store, "SELECT * FROM traces WHERE run = ?", run->id, take_trace, &loader,
                        error));
}

bool fs_store_has_cabling(struct fs_store *store, int64_t run_id, bool *has, struct fs_error *error)
{
    char sql[160];
    snprintf(sql, sizeof sql,
             "SELECT EXISTS (SELECT 1 FROM plugs WHERE run = %lld) OR "
             "EXISTS (SELECT 1 FROM traces WHERE run = %lld)",
             (long long)run_id, (long long)run_id);
    int64_t found = 0;
    bool done = store->format < 2 || fs_sql_integer(store, sql, &found, error);
    *has = found != 0;
    return done;
}
