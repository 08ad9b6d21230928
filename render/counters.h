/* Heatmaps of counters, built in one pass over a run's deltas. */
#ifndef FS_RENDER_COUNTERS_H
#define FS_RENDER_COUNTERS_H

#include "render/heatmap.h"

struct fs_counter_maps;
struct fs_counter_maps *fs_counter_maps_create(const struct fs_scene *scene);
void fs_counter_maps_destroy(struct fs_counter_maps *maps);

/* Takes counters in the order of their last step. False only when out of memory. */
bool fs_counter_maps_add(struct fs_counter_maps *maps, const struct fs_counter *counter);

/* Appends "pfc", and a heatmap for each other signal that moved. */
bool fs_counter_maps_finish(struct fs_counter_maps *maps, struct fs_heatmaps *out);

/* The names that counter heatmaps can have, but "pfc"; NULL past the last. */
const char *fs_counter_map_name(size_t index);

#endif
