/* How rates changed between two runs, laid out like the later one. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "render/heatmap.h"

#define RECOVERED_PERCENT 100

struct match {
    int node, rail; /* in the later run; FS_NONE for a port that is gone */
};

static int rail_with_guid(const struct fs_run *run, uint32_t node, const char *guid)
{
    for (uint32_t rail = 0; guid[0] && rail < run->rail_count; rail++)
        if (strcmp(fs_run_port(run, node, rail)->info.guid, guid) == 0)
            return (int)rail;
    return FS_NONE;
}

/* A port keeps its GUID when rail numbers shift; a replaced card keeps only its rail. */
static int later_rail(const struct fs_run *before, uint32_t node, uint32_t rail,
                      const struct fs_run *after, uint32_t later_node)
{
    const char *guid = fs_run_port(before, node, rail)->info.guid;
    if (rail >= after->rail_count)
        return rail_with_guid(after, later_node, guid);
    const char *heir = fs_run_port(after, later_node, rail)->info.guid;
    int moved = strcmp(heir, guid) == 0 ? (int)rail : rail_with_guid(after, later_node, guid);
    return moved == FS_NONE && rail_with_guid(before, node, heir) == FS_NONE ? (int)rail : moved;
}

static struct match *match_ports(const struct fs_run *before, const struct fs_run *after)
{
    struct match *matches =
        calloc((size_t)before->node_count * before->rail_count + 1, sizeof *matches);
    for (uint32_t node = 0; matches && node < before->node_count; node++) {
        int later = fs_run_find_node(after, before->nodes[node].name);
        for (uint32_t rail = 0; rail < before->rail_count; rail++)
            matches[node * before->rail_count + rail] = (struct match){
                later,
                later < 0 ? FS_NONE : later_rail(before, node, rail, after, (uint32_t)later)};
    }
    return matches;
}

/* Gives an earlier cell the later run's numbers. False if that run has no such pair. */
static bool translate(const struct fs_run *before, const struct match *matches,
                      struct fs_cell *cell)
{
    const struct match *src = &matches[cell->src * before->rail_count + cell->rail];
    const struct match *dst = &matches[cell->dst * before->rail_count + cell->rail];
    cell->src = (uint16_t)src->node;
    cell->dst = (uint16_t)dst->node;
    cell->rail = (uint8_t)src->rail;
    return src->rail != FS_NONE && src->rail == dst->rail && fs_cell_in_sweep(before, cell) &&
           cell->status != FS_STATUS_LOCAL_ERROR;
}

static float percent_change(float before, float after)
{
    if (!(before > 0))
        return after > 0 ? RECOVERED_PERCENT : NAN;
    return 100 * (after / before - 1);
}

struct past {
    float sum;
    uint32_t count;
};

/* Returns how many of the rail's pairs both runs hold. */
static size_t compare_rail(const struct fs_run *before, const struct fs_run *after,
                           const struct match *matches, uint32_t rail, struct past *pasts,
                           struct fs_merger *merger)
{
    size_t nodes = after->node_count;
    size_t shared = 0;
    for (size_t i = 0; i < before->cell_count; i++) {
        struct fs_cell cell = before->cells[i];
        if (!translate(before, matches, &cell) || cell.rail != rail)
            continue;
        pasts[cell.src * nodes + cell.dst].sum += isnan(cell.gbps) ? 0 : cell.gbps;
        pasts[cell.src * nodes + cell.dst].count++;
    }
    for (size_t i = 0; i < after->cell_count; i++) {
        const struct fs_cell *cell = &after->cells[i];
        if (cell->rail != rail || !fs_cell_in_sweep(after, cell))
            continue;
        const struct past *past = &pasts[cell->src * nodes + cell->dst];
        shared += past->count > 0;
        fs_merger_add_reading(
            merger, cell,
            past->count ? percent_change(past->sum / (float)past->count, cell->gbps) : NAN);
    }
    return shared;
}

static bool compare_pairs(const struct fs_run *before, const struct fs_scene *after,
                          const struct match *matches, struct fs_grid *grid, size_t *shared)
{
    const struct fs_run *run = after->run;
    struct fs_merger *merger = fs_merger_create(after, fs_picture_tiles(run));
    bool done = merger != NULL;
    for (uint32_t rail = 0; done && rail < run->rail_count; rail++) {
        struct past *pasts = calloc((size_t)run->node_count * run->node_count + 1, sizeof *pasts);
        done = pasts != NULL;
        if (done)
            *shared += compare_rail(before, run, matches, rail, pasts, merger);
        free(pasts);
    }
    done = done && fs_merger_pairs(merger, FS_CONCERN_EITHER, grid);
    fs_merger_destroy(merger);
    return done;
}

static bool compare_ports(const struct fs_run *before, const struct fs_scene *after,
                          const struct match *matches, struct fs_grid *grid)
{
    struct fs_merger *merger = fs_merger_create(after, 1);
    for (size_t i = 0; merger && i < before->cell_count; i++) {
        struct fs_cell cell = before->cells[i];
        if (translate(before, matches, &cell))
            fs_merger_add_reading(merger, &cell, cell.gbps);
    }
    struct fs_grid earlier = {0};
    struct fs_heatmap later = {0};
    bool done = merger && fs_merger_ports(merger, FS_CONCERN_LOW, &earlier) &&
                fs_heatmap_bandwidth(&later, after, 1, true);
    *grid = later.grid;
    for (size_t i = 0; done && i < fs_grid_size(grid); i++) {
        struct fs_tile *tile = &grid->tiles[i];
        if (tile->mark != FS_MARK_VALUE)
            continue;
        tile->value = percent_change(earlier.tiles[i].value, tile->value);
        if (earlier.tiles[i].mark == FS_MARK_UNMEASURED || isnan(tile->value))
            tile->mark = FS_MARK_UNMEASURED;
    }
    free(earlier.tiles);
    fs_merger_destroy(merger);
    return done;
}

bool fs_heatmap_change(struct fs_heatmap *map, const struct fs_run *before,
                       const struct fs_scene *after)
{
    *map = (struct fs_heatmap){.name = "diff",
                               .title = "Change in bandwidth",
                               .sides = {"sending", "receiving"},
                               .absence = "Nothing was measured in both runs"};
    size_t shared = 0;
    struct match *matches = match_ports(before, after->run);
    bool done = matches && compare_pairs(before, after, matches, &map->grid, &shared);
    bool by_port = shared == 0 || fs_too_sparse(after->run, shared);
    if (done && by_port) {
        free(map->grid.tiles);
        done = compare_ports(before, after, matches, &map->grid);
    }
    free(matches);
    if (!done)
        return false;
    struct fs_sentence meaning;
    snprintf(meaning.text, sizeof meaning.text,
             "%s against run %lld (source: %s%s). Blue is faster or recovered, brown slower.",
             by_port ? "Each port's best rate" : "Each pair's rate", (long long)before->id,
             fs_source_titles[before->source], before->finished ? "" : "; partial");
    fs_heatmap_explain(map, meaning.text);
    return fs_scale_fit(&map->scale, FS_QUANTITY_PERCENT_CHANGE, &map->grid, NAN);
}
