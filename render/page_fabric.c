/* The page's data on switches, cables and the flows across them. page/fabric.js reads it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "render/pack.h"
#include "render/page.h"
#include "text/json.h"

#define MOST_FLOWS 60000
#define MOST_FLOWS_OF_A_WAY 32

static json_t *box_json(struct fs_box box)
{
    return json_pack("[iiii]", (int)box.x, (int)box.y, (int)ceil(box.width), (int)ceil(box.height));
}

/* What is not shown is null, so that the rest keep their numbers. */
static json_t *switches_json(const struct fs_fabric_map *map)
{
    json_t *array = json_array();
    for (const struct fs_map_switch *item = map->switches; item < map->switches + map->switch_count;
         item++)
        array = fs_json_append(
            array, item->shown ? json_pack("{so si si si so}", "name", fs_pack_text(item->name),
                                           "rail", item->rail, "tier", item->tier, "flag",
                                           (int)item->flag, "box", box_json(item->box))
                               : json_null());
    return array;
}

static json_t *end_json(const struct fs_fabric_map *map, size_t cable, unsigned end)
{
    const struct fs_cable_score *score = &map->verdict->cables.items[cable];
    uint32_t owner = map->cables[cable].switches[end];
    bool alias = strcmp(score->ends[end].name, map->switches[owner].name) != 0;
    return json_pack("[ioo]", (int)owner,
                     fs_pack_text(alias ? score->ends[end].name : score->ends[end].port),
                     json_boolean(alias));
}

static json_t *cables_json(const struct fs_fabric_map *map, struct fs_pack *rates)
{
    json_t *array = json_array();
    for (size_t i = 0; i < map->verdict->cables.count; i++) {
        const struct fs_map_cable *cable = &map->cables[i];
        const struct fs_cable_score *score = &map->verdict->cables.items[i];
        fs_pack_float(rates, score->gbps[0]);
        fs_pack_float(rates, score->gbps[1]);
        fs_pack_float(rates, score->baseline_gbps);
        array = fs_json_append(
            array, cable->shown ? json_pack("[ooio]", end_json(map, i, 0), end_json(map, i, 1),
                                            (int)cable->look, box_json(cable->box))
                                : json_null());
    }
    return array;
}

/* By port, in the page's order: its leaf, and that leaf's port. */
static json_t *plugs_json(const struct fs_page *page)
{
    const struct fs_fabric_map *map = &page->focus->fabric;
    uint32_t rails = map->run->rail_count;
    json_t *array = json_array();
    for (size_t i = 0; i < (size_t)page->scene->run->node_count * rails; i++)
        array = fs_json_append(array, json_null());
    for (size_t port = 0; array && port < map->wiring->port_count; port++) {
        int position = fs_page_position(page, (int)(port / rails));
        int way = map->wiring->host_ways[port];
        if (position == FS_NONE || map->leaf_of[port] == FS_NONE)
            continue;
        const char *name = way < 0 ? "" : fs_way_to(&map->run->fabric, (uint32_t)way)->port;
        if (json_array_set_new(array, (size_t)position * rails + port % rails,
                               json_pack("[io]", map->leaf_of[port], fs_pack_text(name))) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static int compare_slowness(const void *left, const void *right, void *context)
{
    const struct fs_passage *passages = context;
    float a = fmaxf(passages[*(const size_t *)left].gbps, -1);
    float b = fmaxf(passages[*(const size_t *)right].gbps, -1);
    return (a > b) - (a < b);
}

static void pack_flow(const struct fs_page *page, const struct fs_passage *flow, uint32_t *counts,
                      struct fs_pack *pack)
{
    const struct fs_fabric_map *map = &page->focus->fabric;
    size_t share = FS_CLAMP(MOST_FLOWS / (2 * map->verdict->cables.count), 1, MOST_FLOWS_OF_A_WAY);
    int src = fs_page_position(page, flow->src), dst = fs_page_position(page, flow->dst);
    struct fs_route route;
    if (!fs_wiring_route(map->wiring, fs_port_index(map->run, flow->src, flow->rail),
                         fs_port_index(map->run, flow->dst, flow->rail), flow->label, &route))
        return;
    for (uint32_t i = 0; i < route.length; i++) {
        int way = route.legs[i] < map->wiring->way_count ? map->way_of[route.legs[i]] : FS_NONE;
        if (way == FS_NONE || !map->cables[way / 2].shown ||
            counts[way]++ >=
                (map->cables[way / 2].look >= FS_LOOK_SUSPECT ? MOST_FLOWS_OF_A_WAY : share))
            continue;
        fs_pack_integer(pack, (uint64_t)way, 3);
        fs_pack_integer(pack, (uint16_t)src, 2);
        fs_pack_integer(pack, (uint16_t)dst, 2);
        fs_pack_integer(pack, flow->rail, 1);
        fs_pack_integer(pack, flow->step, 4);
        fs_pack_float(pack, flow->gbps);
        fs_pack_integer(pack, flow->status, 1);
    }
}

/* The slowest flows that surely crossed each way, and how many did. */
static json_t *flows_json(const struct fs_page *page)
{
    const struct fs_run *run = page->focus->whole_run;
    const struct fs_verdict_cables *cables = &page->focus->whole_verdict->cables;
    size_t count = cables->routes_hold && cables->count > 0 ? run->passage_count : 0;
    size_t *order = calloc(count + 1, sizeof *order);
    uint32_t *counts = calloc(2 * cables->count + 1, sizeof *counts);
    struct fs_pack rows = {.failed = !order || !counts}, totals = {0};
    if (order && counts) {
        for (size_t i = 0; i < count; i++)
            order[i] = i;
        qsort_r(order, count, sizeof *order, compare_slowness, run->passages);
        for (size_t i = 0; i < count; i++)
            pack_flow(page, &run->passages[order[i]], counts, &rows);
        for (size_t way = 0; way < 2 * cables->count; way++)
            fs_pack_integer(&totals, counts[way], 4);
    }
    free(order);
    free(counts);
    return json_pack("{so so}", "rows", fs_pack_end(&rows), "counts", fs_pack_end(&totals));
}

json_t *fs_page_fabric(const struct fs_page *page)
{
    const struct fs_fabric_map *map = &page->focus->fabric;
    json_t *looks = json_array();
    for (size_t look = 0; look < FS_LOOK_COUNT; look++)
        looks = fs_json_append(looks, json_string(fs_look_names[look]));
    struct fs_pack rates = {0};
    json_t *cables = cables_json(map, &rates);
    return json_pack("{sf so so so so so so}", "width", page->fabric->width, "looks", looks,
                     "switches", switches_json(map), "cables", cables, "rates", fs_pack_end(&rates),
                     "plugs", plugs_json(page), "flows", flows_json(page));
}
