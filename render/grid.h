/* The tiles of a heatmap, one panel a rail, and the merger that sums readings into them. */
#ifndef FS_RENDER_GRID_H
#define FS_RENDER_GRID_H

#include "render/scene.h"

/* page/data.js knows these numbers. */
enum fs_mark {
    FS_MARK_VALUE,
    FS_MARK_FAILED,
    FS_MARK_UNMEASURED,
    FS_MARK_DIAGONAL,
    FS_MARK_UNAVAILABLE, /* the counter is absent or was unreadable */
    FS_MARK_PADDING,     /* past the last node */
    FS_MARK_COUNT,
};

struct fs_tile {
    float value;
    enum fs_mark mark;
};

/*
 * A row covers `span` nodes. In a matrix of pairs so does a column; in a grid by port, each of
 * the row's nodes has two columns, one a side.
 */
struct fs_grid {
    bool by_port;
    uint32_t span, rows, columns, rails;
    struct fs_tile *tiles;
};

static inline size_t fs_grid_size(const struct fs_grid *grid)
{
    return (size_t)grid->rails * grid->rows * grid->columns;
}

static inline struct fs_tile *fs_grid_tile(const struct fs_grid *grid, uint32_t rail, uint32_t row,
                                           uint32_t column)
{
    return &grid->tiles[((size_t)rail * grid->rows + row) * grid->columns + column];
}

/* Makes a grid by port with nothing measured. The caller frees grid->tiles. */
bool fs_grid_init_ports(struct fs_grid *grid, const struct fs_scene *scene);
struct fs_tile *fs_grid_port(const struct fs_grid *grid, const struct fs_scene *scene,
                             uint32_t node, uint32_t rail, enum fs_side side);

/* Whether so few of so many pairs were measured that a matrix would be mostly blank. */
bool fs_too_sparse(const struct fs_run *run, size_t cells);

#define FS_MAX_TILES 256

/* The most tiles a side that stay legible in a picture of this run. */
uint32_t fs_picture_tiles(const struct fs_run *run);

/* Which readings must stay visible when they are merged. */
enum fs_concern {
    FS_CONCERN_LOW,
    FS_CONCERN_HIGH,
    FS_CONCERN_EITHER, /* whatever is farther from zero */
};

struct fs_merger;
struct fs_merger *fs_merger_create(const struct fs_scene *scene, uint32_t max_tiles);
void fs_merger_destroy(struct fs_merger *merger);

void fs_merger_add(struct fs_merger *merger, const struct fs_cell *pair, float value);
void fs_merger_mark(struct fs_merger *merger, const struct fs_cell *pair, enum fs_mark mark);

/* Adds `value` unless it is NAN, and marks the pair if its link failed. */
void fs_merger_add_reading(struct fs_merger *merger, const struct fs_cell *cell, float value);

/* The caller frees grid->tiles. By port, a tile holds its side's best reading. */
bool fs_merger_pairs(const struct fs_merger *merger, enum fs_concern concern, struct fs_grid *grid);
bool fs_merger_ports(const struct fs_merger *merger, enum fs_concern concern, struct fs_grid *grid);

#endif
