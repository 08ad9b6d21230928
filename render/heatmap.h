/* A heatmap of one quantity, ready for a picture, the page or a terminal. */
#ifndef FS_RENDER_HEATMAP_H
#define FS_RENDER_HEATMAP_H

#include "render/scale.h"
#include "store/store.h"

struct fs_heatmap {
    const char *name; /* of its files */
    const char *title;
    const char *sides[FS_SIDES]; /* by port: what each half shows; NULL for an unused half */
    const char *absence;         /* what to say of a panel with no reading at all */
    struct fs_sentence note;     /* how to read it */
    struct fs_grid grid;
    struct fs_scale scale;
};

#define FS_MAX_HEATMAPS (FS_SIGNAL_COUNT + 2)

/* All zero is empty. */
struct fs_heatmaps {
    struct fs_heatmap items[FS_MAX_HEATMAPS];
    size_t count;
};

void fs_heatmaps_clear(struct fs_heatmaps *maps);

/* These are false only when out of memory. The caller frees map->grid.tiles, even then. */
bool fs_heatmap_bandwidth(struct fs_heatmap *map, const struct fs_scene *scene, uint32_t max_tiles,
                          bool by_port);
bool fs_heatmap_latency(struct fs_heatmap *map, const struct fs_scene *scene, uint32_t max_tiles,
                        bool by_port);
bool fs_heatmap_change(struct fs_heatmap *map, const struct fs_run *before,
                       const struct fs_scene *after);

/* Sets the note of a map whose grid is made, adding how its tiles were merged. */
void fs_heatmap_explain(struct fs_heatmap *map, const char *meaning);

bool fs_heatmap_rail_is_blank(const struct fs_heatmap *map, uint32_t rail);

/* The payload rate that the fastest rail's links allow, or NAN. */
double fs_line_gbps(const struct fs_scene *scene);

#endif
