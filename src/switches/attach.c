#include "switches/attach.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "store/samples.h"

#define SAMPLES_A_WRITE 65536

struct copy {
    struct fs_watched source, target;
    uint32_t *ports; /* the target's, by the source's */
    struct fs_samples batch;
    struct fs_store *to;
    int64_t run_id;
};

static void merge_switch(struct fs_watched_switch *into, const struct fs_watched_switch *from)
{
    if (into->reads > 0 && from->reads > 0 && from->last_read <= into->last_read)
        return;
    FS_COPY(into->access, from->access);
    if (*from->problem)
        FS_COPY(into->problem, from->problem);
    into->first_read = into->reads > 0 ? into->first_read : from->first_read;
    into->last_read = fmax(into->last_read, from->last_read);
    into->reads += from->reads;
    into->failures += from->failures;
    into->interval = from->interval;
}

static bool merge_names(struct copy *copy)
{
    const struct fs_watched *source = &copy->source;
    for (size_t i = 0; i < source->switch_count; i++) {
        int number = fs_watched_add_switch(&copy->target, source->switches[i].name);
        if (number < 0)
            return false;
        merge_switch(&copy->target.switches[number], &source->switches[i]);
    }
    copy->ports = calloc(source->port_count + 1, sizeof *copy->ports);
    for (size_t i = 0; copy->ports && i < source->port_count; i++) {
        const struct fs_watched_port *port = &source->ports[i];
        int owner = fs_watched_add_switch(&copy->target, source->switches[port->owner].name);
        int number =
            owner < 0 ? -1 : fs_watched_add_port(&copy->target, (uint32_t)owner, port->name);
        if (number < 0)
            return false;
        copy->ports[i] = (uint32_t)number;
        copy->target.ports[number].signals |= port->signals;
        copy->target.ports[number].unsaved = true;
    }
    return copy->ports != NULL;
}

static bool write_batch(struct copy *copy, struct fs_error *error)
{
    bool done = fs_store_add_samples(copy->to, copy->run_id, &copy->target, &copy->batch, error);
    copy->batch.count = 0;
    return done;
}

static bool take_sample(void *context, const struct fs_sample *sample, struct fs_error *error)
{
    struct copy *copy = context;
    struct fs_sample moved = *sample;
    moved.port = copy->ports[sample->port];
    return (fs_samples_add(&copy->batch, moved) || FS_NO_MEMORY(error)) &&
           (copy->batch.count < SAMPLES_A_WRITE || write_batch(copy, error));
}

bool fs_attach_samples(struct fs_store *from, int64_t watch_id, struct fs_store *to, int64_t run_id,
                       struct fs_error *error)
{
    if (!fs_store_begin(to, error))
        return false;
    struct copy copy = {.to = to, .run_id = run_id};
    bool done = fs_store_load_watched(from, watch_id, &copy.source, error) &&
                fs_store_load_watched(to, run_id, &copy.target, error) &&
                (merge_names(&copy) || FS_NO_MEMORY(error)) &&
                fs_store_scan_samples(from, watch_id, &copy.source, 0, take_sample, &copy, error) &&
                write_batch(&copy, error);
    fs_watched_clear(&copy.source);
    fs_watched_clear(&copy.target);
    free(copy.ports);
    free(copy.batch.items);
    return fs_store_end(to, done, error);
}
