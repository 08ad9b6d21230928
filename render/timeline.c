#include "render/timeline.h"

#include <stdlib.h>

#include "base/array.h"

#define PRIORITIES 9 /* with FS_NO_PRIORITY */
#define FINE_STEPS 64

bool fs_timeline_init(struct fs_timeline *timeline, const struct fs_scene *scene, size_t limit)
{
    size_t ports = (size_t)scene->run->node_count * scene->run->rail_count;
    *timeline = (struct fs_timeline){.scene = scene, .limit = limit, .spans = {1, 1}};
    timeline->latest = calloc(ports * FS_SIGNAL_COUNT * PRIORITIES * 2 + 1, sizeof(uint32_t));
    return timeline->latest != NULL;
}

void fs_timeline_clear(struct fs_timeline *timeline)
{
    free(timeline->rows);
    free(timeline->latest);
    *timeline = (struct fs_timeline){0};
}

static uint32_t *latest_of(const struct fs_timeline *timeline, const struct fs_counter *counter)
{
    size_t series = (size_t)counter->node * timeline->scene->run->rail_count + counter->rail;
    series = series * FS_SIGNAL_COUNT + counter->delta.signal;
    series = series * PRIORITIES + (size_t)(counter->delta.priority + 1);
    return &timeline->latest[series * 2 + (counter->delta.state != FS_DELTA_COUNTED)];
}

/* There must be room for one more row. */
static void take(struct fs_timeline *timeline, struct fs_counter counter)
{
    bool flagged = fs_scene_port_flag(timeline->scene, counter.node, counter.rail) != FS_FLAG_NONE;
    uint32_t span = timeline->spans[flagged];
    if (span == 0)
        return;
    uint32_t *latest = latest_of(timeline, &counter);
    struct fs_counter *row = *latest ? &timeline->rows[*latest - 1] : NULL;
    if (row && row->last_step / span == counter.last_step / span) {
        row->delta.value += counter.delta.value;
        row->nanoseconds += counter.nanoseconds;
        row->last_step = counter.last_step;
        return;
    }
    timeline->rows[timeline->count++] = counter;
    *latest = (uint32_t)timeline->count;
}

/* Ordinary ports give way first, down to their totals, and go before flagged ones get coarse. */
static void coarsen(struct fs_timeline *timeline)
{
    size_t steps = timeline->scene->run->step_count;
    uint32_t *spans = timeline->spans;
    if (spans[0] > 0 && spans[0] < steps)
        spans[0] *= 2;
    else if (spans[0] > 0 && spans[1] * FINE_STEPS >= steps)
        spans[0] = 0;
    else
        spans[1] = spans[1] < steps ? spans[1] * 2 : 0;
    size_t count = timeline->count;
    for (size_t i = 0; i < count; i++)
        *latest_of(timeline, &timeline->rows[i]) = 0;
    timeline->count = 0;
    for (size_t i = 0; i < count; i++)
        take(timeline, timeline->rows[i]);
}

void fs_timeline_shrink(struct fs_timeline *timeline, size_t limit)
{
    while (timeline->count > limit)
        coarsen(timeline);
}

bool fs_timeline_add(struct fs_timeline *timeline, const struct fs_counter *counter)
{
    if (!FS_RESERVE(timeline->rows, timeline->capacity, timeline->count + 1))
        return false;
    take(timeline, *counter);
    fs_timeline_shrink(timeline, timeline->limit);
    return true;
}
