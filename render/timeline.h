/* Each port's counters step by step, with steps merged as far as a limit on rows demands. */
#ifndef FS_RENDER_TIMELINE_H
#define FS_RENDER_TIMELINE_H

#include "render/scene.h"

struct fs_timeline {
    const struct fs_scene *scene;
    struct fs_counter *rows; /* a series' rows are in step order */
    size_t count, capacity, limit;
    /* Steps a row: [0] for ordinary ports, [1] for flagged ones. 0 where they were left out. */
    uint32_t spans[2];
    uint32_t *latest; /* by series: 1 + the index of its last row */
};

/* False means out of memory. Counters come in the order of their last step. */
bool fs_timeline_init(struct fs_timeline *timeline, const struct fs_scene *scene, size_t limit);
bool fs_timeline_add(struct fs_timeline *timeline, const struct fs_counter *counter);
void fs_timeline_shrink(struct fs_timeline *timeline, size_t limit);
void fs_timeline_clear(struct fs_timeline *timeline);

#endif
