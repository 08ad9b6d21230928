#include "render/heatmap.h"

#include <math.h>
#include <stdlib.h>

void fs_heatmaps_clear(struct fs_heatmaps *maps)
{
    while (maps->count > 0)
        free(maps->items[--maps->count].grid.tiles);
}

void fs_heatmap_explain(struct fs_heatmap *map, const char *meaning)
{
    const struct fs_grid *grid = &map->grid;
    char shape[200] = "Rows send, columns receive.";
    if (grid->by_port && grid->span == 1)
        shape[0] = '\0';
    else if (grid->by_port && map->sides[FS_TX] && map->sides[FS_RX])
        snprintf(shape, sizeof shape,
                 "%u nodes a row; a port's left half is %s, its right half %s.", grid->span,
                 map->sides[FS_TX], map->sides[FS_RX]);
    else if (grid->by_port)
        snprintf(shape, sizeof shape, "%u nodes a row.", grid->span);
    else if (grid->span > 1)
        snprintf(shape, sizeof shape,
                 "Rows send, columns receive. A tile merges %u × %u pairs: it shows their mean, "
                 "or a node that stands out with all its partners.",
                 grid->span, grid->span);
    snprintf(map->note.text, sizeof map->note.text, "%s %s", meaning, shape);
}

bool fs_heatmap_rail_is_blank(const struct fs_heatmap *map, uint32_t rail)
{
    const struct fs_tile *tiles = fs_grid_tile(&map->grid, rail, 0, 0);
    for (size_t i = 0; i < (size_t)map->grid.rows * map->grid.columns; i++)
        if (tiles[i].mark == FS_MARK_VALUE || tiles[i].mark == FS_MARK_FAILED)
            return false;
    return true;
}

double fs_line_gbps(const struct fs_scene *scene)
{
    double line = NAN;
    for (uint32_t rail = 0; scene->verdict && rail < scene->run->rail_count; rail++)
        line = fmax(line, scene->verdict->line_payload_gbps[rail]);
    return line;
}

static bool merge_sweep(struct fs_heatmap *map, const struct fs_scene *scene, uint32_t max_tiles,
                        bool by_port, enum fs_quantity quantity)
{
    const struct fs_run *run = scene->run;
    bool rates = quantity == FS_QUANTITY_GBPS;
    struct fs_merger *merger = fs_merger_create(scene, max_tiles);
    if (!merger)
        return false;
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        if (fs_cell_in_sweep(run, cell))
            fs_merger_add_reading(merger, cell, rates ? cell->gbps : cell->latency_us);
    }
    bool done = (by_port ? fs_merger_ports : fs_merger_pairs)(
        merger, rates ? FS_CONCERN_LOW : FS_CONCERN_HIGH, &map->grid);
    fs_merger_destroy(merger);
    return done && fs_scale_fit(&map->scale, quantity, &map->grid, fs_line_gbps(scene));
}

bool fs_heatmap_bandwidth(struct fs_heatmap *map, const struct fs_scene *scene, uint32_t max_tiles,
                          bool by_port)
{
    *map = (struct fs_heatmap){.name = "bandwidth",
                               .title = "Bandwidth",
                               .sides = {"sending", "receiving"},
                               .absence = "Nothing was measured"};
    if (!merge_sweep(map, scene, max_tiles, by_port, FS_QUANTITY_GBPS))
        return false;
    fs_heatmap_explain(map, by_port ? "Few pairs were measured, so this is each port's best rate."
                                    : "Payload rate in one direction.");
    return true;
}

bool fs_heatmap_latency(struct fs_heatmap *map, const struct fs_scene *scene, uint32_t max_tiles,
                        bool by_port)
{
    *map = (struct fs_heatmap){.name = "latency",
                               .title = "Latency",
                               .sides = {"sending", "receiving"},
                               .absence = "Latency was not measured"};
    if (!merge_sweep(map, scene, max_tiles, by_port, FS_QUANTITY_MICROSECONDS))
        return false;
    fs_heatmap_explain(map, by_port
                                ? "Few pairs were measured, so this is each port's best round trip."
                                : "Median round trip of a small write, with no load.");
    return true;
}
