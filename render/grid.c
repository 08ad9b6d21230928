#include "render/grid.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

#define NAMED_PORT_ROWS 32
#define ALWAYS_MATRIX_NODES 96

struct summary {
    double sum, squares;
    float low, high;
    uint32_t count;
    bool failed, unavailable;
};

struct fs_merger {
    const struct fs_scene *scene;
    uint32_t shift; /* a tile is 1 << shift nodes wide, so that tiles tend to align with leaves */
    uint32_t side;
    struct summary *tiles;
    struct summary *ports; /* see fs_port_side */
};

static uint32_t rows_for(uint32_t nodes, uint32_t span)
{
    return (nodes + span - 1) / span;
}

bool fs_grid_init_ports(struct fs_grid *grid, const struct fs_scene *scene)
{
    const struct fs_run *run = scene->run;
    uint32_t span = 1;
    while (rows_for(run->node_count, span) > FS_MAX(NAMED_PORT_ROWS, span))
        span *= 2;
    *grid = (struct fs_grid){.by_port = true,
                             .span = span,
                             .rows = rows_for(run->node_count, span),
                             .columns = span * FS_SIDES,
                             .rails = run->rail_count};
    size_t size = fs_grid_size(grid);
    grid->tiles = calloc(size + 1, sizeof *grid->tiles);
    for (size_t i = 0; grid->tiles && i < size; i++) {
        size_t position = i % (size / grid->rails) / FS_SIDES;
        grid->tiles[i].mark = position < run->node_count ? FS_MARK_UNMEASURED : FS_MARK_PADDING;
    }
    return grid->tiles != NULL;
}

struct fs_tile *fs_grid_port(const struct fs_grid *grid, const struct fs_scene *scene,
                             uint32_t node, uint32_t rail, enum fs_side side)
{
    return fs_grid_tile(grid, rail, 0, scene->position_of[node] * FS_SIDES + side);
}

bool fs_too_sparse(const struct fs_run *run, size_t cells)
{
    size_t possible = (size_t)run->node_count * run->node_count * run->rail_count;
    return run->node_count > ALWAYS_MATRIX_NODES && cells < possible / 8;
}

uint32_t fs_picture_tiles(const struct fs_run *run)
{
    return FS_MAX_TILES / (run->rail_count <= 2 ? 1U : run->rail_count <= 12 ? 2U : 4U);
}

struct fs_merger *fs_merger_create(const struct fs_scene *scene, uint32_t max_tiles)
{
    const struct fs_run *run = scene->run;
    struct fs_merger *merger = calloc(1, sizeof *merger);
    if (!merger)
        return NULL;
    merger->scene = scene;
    while ((merger->side = rows_for(run->node_count, 1U << merger->shift)) > max_tiles)
        merger->shift++;
    merger->tiles =
        calloc((size_t)merger->side * merger->side * run->rail_count + 1, sizeof *merger->tiles);
    merger->ports = calloc(fs_port_side_count(run) + 1, sizeof *merger->ports);
    if (merger->tiles && merger->ports)
        return merger;
    fs_merger_destroy(merger);
    return NULL;
}

void fs_merger_destroy(struct fs_merger *merger)
{
    if (!merger)
        return;
    free(merger->tiles);
    free(merger->ports);
    free(merger);
}

#define SUMMARIES_OF_A_PAIR 3

static void find_summaries(const struct fs_merger *merger, const struct fs_cell *pair,
                           struct summary *found[SUMMARIES_OF_A_PAIR])
{
    const struct fs_scene *scene = merger->scene;
    size_t row = scene->position_of[pair->src] >> merger->shift;
    size_t column = scene->position_of[pair->dst] >> merger->shift;
    found[0] = &merger->tiles[((size_t)pair->rail * merger->side + row) * merger->side + column];
    found[1] = &merger->ports[fs_port_side(scene->run, pair->src, pair->rail, FS_TX)];
    found[2] = &merger->ports[fs_port_side(scene->run, pair->dst, pair->rail, FS_RX)];
}

void fs_merger_add(struct fs_merger *merger, const struct fs_cell *pair, float value)
{
    struct summary *found[SUMMARIES_OF_A_PAIR];
    find_summaries(merger, pair, found);
    for (size_t i = 0; i < SUMMARIES_OF_A_PAIR; i++) {
        struct summary *summary = found[i];
        if (summary->count++ == 0)
            summary->low = summary->high = value;
        summary->low = FS_MIN(summary->low, value);
        summary->high = FS_MAX(summary->high, value);
        summary->sum += value;
        summary->squares += (double)value * value;
    }
}

void fs_merger_mark(struct fs_merger *merger, const struct fs_cell *pair, enum fs_mark mark)
{
    struct summary *found[SUMMARIES_OF_A_PAIR];
    find_summaries(merger, pair, found);
    for (size_t i = 0; i < SUMMARIES_OF_A_PAIR; i++) {
        found[i]->failed |= mark == FS_MARK_FAILED;
        found[i]->unavailable |= mark == FS_MARK_UNAVAILABLE;
    }
}

void fs_merger_add_reading(struct fs_merger *merger, const struct fs_cell *cell, float value)
{
    if (isfinite(value))
        fs_merger_add(merger, cell, value);
    if (cell->status != FS_STATUS_OK && cell->status != FS_STATUS_LOCAL_ERROR)
        fs_merger_mark(merger, cell, FS_MARK_FAILED);
}

/* The lowest and highest level of the nodes in a row or a column of tiles. */
struct levels {
    double low, high;
    bool dead; /* one of them failed with every partner */
};

/*
 * A port's level is its mean, moved one deviation towards the harmless end. Scattered slow paths
 * widen the deviation and so leave the level high; only a port that is always slow has a low one.
 */
static struct levels band_levels(const struct fs_merger *merger, uint32_t rail, uint32_t band,
                                 enum fs_side side)
{
    const struct fs_scene *scene = merger->scene;
    struct levels levels = {INFINITY, -INFINITY, false};
    uint32_t end = FS_MIN((band + 1) << merger->shift, scene->run->node_count);
    for (uint32_t at = band << merger->shift; at < end; at++) {
        const struct summary *port =
            &merger->ports[fs_port_side(scene->run, scene->node_at[at], rail, side)];
        levels.dead |= port->failed && port->count == 0;
        if (port->count == 0)
            continue;
        double mean = port->sum / port->count;
        double deviation = sqrt(fmax(port->squares / port->count - mean * mean, 0));
        levels.low = fmin(levels.low, mean + deviation);
        levels.high = fmax(levels.high, mean - deviation);
    }
    return levels;
}

/* The tile's mean, or its worst reading as far as one of its nodes is that bad with everyone. */
static float merged_value(const struct summary *tile, const struct levels *row,
                          const struct levels *column, enum fs_concern concern)
{
    double mean = tile->sum / tile->count;
    double low = fmin(mean, fmax(tile->low, fmin(row->low, column->low)));
    double high = fmax(mean, fmin(tile->high, fmax(row->high, column->high)));
    bool shows_low = concern == FS_CONCERN_EITHER ? -low > high : concern == FS_CONCERN_LOW;
    return (float)(shows_low ? low : high);
}

static enum fs_mark mark_without_value(const struct summary *summary)
{
    if (summary->failed)
        return FS_MARK_FAILED;
    return summary->unavailable ? FS_MARK_UNAVAILABLE : FS_MARK_UNMEASURED;
}

static void merge_row(const struct fs_merger *merger, uint32_t rail, uint32_t row,
                      const struct levels *columns, enum fs_concern concern, struct fs_grid *grid)
{
    struct levels levels = band_levels(merger, rail, row, FS_TX);
    for (uint32_t column = 0; column < grid->columns; column++) {
        struct fs_tile *tile = fs_grid_tile(grid, rail, row, column);
        const struct summary *summary = &merger->tiles[tile - grid->tiles];
        /* The sweep soon stops pairing a dead port, and its neighbours would then hide it. */
        bool hides_dead = grid->span > 1 && (levels.dead || columns[column].dead);
        if (row == column && grid->span == 1)
            tile->mark = FS_MARK_DIAGONAL;
        else if (summary->failed || hides_dead)
            tile->mark = FS_MARK_FAILED;
        else if (summary->count == 0)
            tile->mark = mark_without_value(summary);
        else
            tile->value = merged_value(summary, &levels, &columns[column], concern);
    }
}

bool fs_merger_pairs(const struct fs_merger *merger, enum fs_concern concern, struct fs_grid *grid)
{
    *grid = (struct fs_grid){.span = 1U << merger->shift,
                             .rows = merger->side,
                             .columns = merger->side,
                             .rails = merger->scene->run->rail_count};
    struct levels *columns = calloc(grid->columns + 1, sizeof *columns);
    grid->tiles = columns ? calloc(fs_grid_size(grid) + 1, sizeof *grid->tiles) : NULL;
    for (uint32_t rail = 0; grid->tiles && rail < grid->rails; rail++) {
        for (uint32_t column = 0; column < grid->columns; column++)
            columns[column] = band_levels(merger, rail, column, FS_RX);
        for (uint32_t row = 0; row < grid->rows; row++)
            merge_row(merger, rail, row, columns, concern, grid);
    }
    free(columns);
    return grid->tiles != NULL;
}

bool fs_merger_ports(const struct fs_merger *merger, enum fs_concern concern, struct fs_grid *grid)
{
    const struct fs_run *run = merger->scene->run;
    if (!fs_grid_init_ports(grid, merger->scene))
        return false;
    for (uint32_t node = 0; node < run->node_count; node++)
        for (uint32_t rail = 0; rail < run->rail_count; rail++)
            for (enum fs_side side = 0; side < FS_SIDES; side++) {
                const struct summary *port = &merger->ports[fs_port_side(run, node, rail, side)];
                *fs_grid_port(grid, merger->scene, node, rail, side) =
                    (struct fs_tile){concern == FS_CONCERN_LOW ? port->high : port->low,
                                     port->count ? FS_MARK_VALUE : mark_without_value(port)};
            }
    return true;
}
