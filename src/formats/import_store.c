/* Writing what an import has read to the database. */
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "formats/importer.h"

/* The store keeps bytes and time, so a rate becomes what one second would have moved. */
static struct fs_reading to_reading(const struct fs_import *import,
                                    const struct fs_imported_cell *cell)
{
    bool rated = fs_status_has_rate(cell->status);
    struct fs_reading reading = {
        .bytes = rated ? (uint64_t)llround(cell->gbps * 1e9 / 8) : 0,
        .nanoseconds = rated ? FS_SECOND : 0,
        .slowest_bps = isnan(cell->slowest_gbps) ? -1 : llround(cell->slowest_gbps * 1e9),
        .latency_ns = cell->latency_ns,
        .latency_p99_ns = cell->latency_p99_ns,
        .src = cell->src,
        .dst = cell->dst,
        .rail = cell->rail,
        .status = cell->status,
        .flags = cell->flags,
    };
    if (cell->error)
        FS_COPY(reading.error, import->errors.names[cell->error - 1]);
    return reading;
}

static bool store_steps(const struct fs_import *import, struct fs_store *store,
                        struct fs_error *error)
{
    struct fs_step_result result = {0};
    bool done = true;
    for (uint32_t at = 0, id = 0; done && at < import->cell_count; id++) {
        uint32_t key = import->cells[at].step;
        result.step = import->steps ? import->steps[key]
                                    : (struct fs_step){.attempt = key / import->steps_a_pass};
        result.step.id = id;
        if (result.step.started_at == 0)
            result.step.started_at = import->now;
        result.reading_count = 0;
        for (; done && at < import->cell_count && import->cells[at].step == key; at++) {
            struct fs_reading reading = to_reading(import, &import->cells[at]);
            done = fs_step_result_add_reading(&result, &reading) || FS_NO_MEMORY(error);
        }
        done = done && fs_store_add_step(store, import->run->id, &result, error);
    }
    fs_step_result_clear(&result);
    return done;
}

bool fs_import_store(const struct fs_import *import, struct fs_store *store, struct fs_error *error)
{
    if (!fs_store_begin(store, error))
        return false;
    bool done = fs_store_add_run(store, import->run, error) && store_steps(import, store, error);
    return fs_store_end(store, done, error);
}
