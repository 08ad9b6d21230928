#include "render/fabric_map.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "text/names.h"

const char *const fs_look_names[FS_LOOK_COUNT] = {"sound", "not tested", "suspect", "slow",
                                                  "lossy", "faulty",     "dead"};

static int compare_switches(const void *left, const void *right)
{
    const struct fs_map_switch *a = left, *b = right;
    if (a->tier != b->tier)
        return b->tier - a->tier;
    return a->rail != b->rail ? a->rail - b->rail : fs_natural_compare(a->name, b->name);
}

/* Unlike the wiring's, these count a leaf whose hosts took no part in the run as a leaf. */
static void find_tiers(const struct fs_wiring *wiring, uint8_t *tiers)
{
    const struct fs_fabric *fabric = wiring->fabric;
    for (size_t port = 0; port < wiring->port_count; port++)
        if (wiring->leaves[port] >= 0)
            tiers[wiring->leaves[port]] = 1;
    for (uint8_t tier = 0; tier < FS_MAX_HOPS; tier++)
        for (uint32_t way = 0; way < wiring->way_count; way++) {
            uint32_t from = fs_way_from(fabric, way)->device, to = fs_way_to(fabric, way)->device;
            bool below = tier ? tiers[from] == tier : !fabric->devices[from].is_switch;
            if (below && fabric->devices[to].is_switch && tiers[to] == 0)
                tiers[to] = (uint8_t)(tier + 1);
        }
}

static bool list_cabled(struct fs_fabric_map *map)
{
    const struct fs_fabric *fabric = map->wiring->fabric;
    uint8_t *tiers = calloc(fabric->device_count + 1, 1);
    if (!tiers)
        return false;
    find_tiers(map->wiring, tiers);
    for (uint32_t i = 0; i < fabric->device_count; i++)
        if (fabric->devices[i].is_switch)
            map->switches[map->switch_count++] = (struct fs_map_switch){
                .name = fabric->devices[i].name, .origin = i, .rail = FS_NONE, .tier = tiers[i]};
    memcpy(map->leaf_of, map->wiring->leaves, map->wiring->port_count * sizeof *map->leaf_of);
    free(tiers);
    return true;
}

static bool list_attached(struct fs_fabric_map *map)
{
    const struct fs_run *run = map->run;
    struct fs_names keys = {0};
    bool done = true;
    for (size_t port = 0; done && port < map->wiring->port_count; port++) {
        uint16_t node = (uint16_t)(port / run->rail_count);
        uint32_t rail = (uint32_t)(port % run->rail_count);
        struct fs_leaf_names own = fs_leaf_names_of(run, rail, &node, 1);
        if (own.count != 1)
            continue;
        char key[FS_LEAF_SIZE + 16];
        snprintf(key, sizeof key, "%u %s", rail, own.names[0]);
        int leaf = map->leaf_of[port] = fs_names_add(&keys, key);
        done = leaf >= 0;
        if (leaf == (int)map->switch_count)
            map->switches[map->switch_count++] = (struct fs_map_switch){
                .name = own.names[0], .origin = (uint32_t)leaf, .rail = (int)rail, .tier = 1};
    }
    fs_names_clear(&keys);
    return done;
}

struct cable_key {
    char text[2 * sizeof(struct fs_cable_end) + 4];
};

static struct cable_key key_of(struct fs_cable_end from, struct fs_cable_end to)
{
    struct cable_key key;
    snprintf(key.text, sizeof key.text, "%s\n%s\n%s\n%s", from.name, from.port, to.name, to.port);
    return key;
}

/* The verdict knows cables by the names of their ends alone. */
static bool place_cables(struct fs_fabric_map *map, const int *places)
{
    const struct fs_verdict_cables *scores = &map->verdict->cables;
    const struct fs_fabric *fabric = map->wiring->fabric;
    struct fs_names keys = {0};
    uint32_t *ways = calloc(map->wiring->way_count + 1, sizeof *ways);
    bool done = ways != NULL;
    for (uint32_t way = 0; done && way < map->wiring->way_count; way++) {
        map->way_of[way] = FS_NONE;
        if (!fs_cable_joins_switches(fabric, way / 2))
            continue;
        int key = fs_names_add(&keys, key_of(fs_cable_end_of(fabric, fs_way_from(fabric, way)),
                                             fs_cable_end_of(fabric, fs_way_to(fabric, way)))
                                          .text);
        done = key >= 0;
        ways[FS_MAX(key, 0)] = way;
    }
    for (size_t i = 0; done && i < scores->count; i++) {
        const struct fs_cable_score *score = &scores->items[i];
        int key = fs_names_find(&keys, key_of(score->ends[0], score->ends[1]).text);
        for (uint32_t end = 0; key >= 0 && end < 2; end++) {
            map->way_of[ways[key] ^ end] = (int)(2 * i + end);
            map->cables[i].switches[end] =
                (uint32_t)places[fs_way_from(fabric, ways[key] ^ end)->device];
        }
        static const enum fs_look looks[FS_CABLE_STATE_COUNT] = {FS_LOOK_UNTESTED, FS_LOOK_SOUND,
                                                                 FS_LOOK_SUSPECT, FS_LOOK_SUSPECT};
        map->cables[i].look = looks[score->state];
        map->cables[i].shown = key >= 0;
    }
    fs_names_clear(&keys);
    free(ways);
    return done;
}

int fs_fabric_map_blamed(const struct fs_fabric_map *map, const struct fs_finding *finding)
{
    for (size_t i = 0; *finding->cables.device && i < map->switch_count; i++)
        if (strcmp(map->switches[i].name, finding->cables.device) == 0)
            return (int)i;
    if ((finding->kind != FS_KIND_LEAF_FAULT && finding->kind != FS_KIND_SLOW_GROUP) ||
        finding->member_count == 0 || finding->rail == FS_NONE)
        return FS_NONE;
    const int *on_rail = &map->leaf_of[finding->rail];
    int leaf = on_rail[finding->members[0] * map->run->rail_count];
    for (size_t i = 1; i < finding->member_count; i++)
        if (on_rail[finding->members[i] * map->run->rail_count] != leaf)
            return FS_NONE;
    return leaf;
}

static enum fs_look look_of(const struct fs_finding *finding)
{
    if (finding->cables.ambiguous || finding->list == FS_SUSPECTS)
        return FS_LOOK_SUSPECT;
    if (finding->kind == FS_KIND_SLOW_CABLE)
        return FS_LOOK_SLOW;
    if (finding->kind == FS_KIND_LOSSY_CABLE || finding->kind == FS_KIND_LINK_ERRORS)
        return FS_LOOK_LOSSY;
    return finding->kind == FS_KIND_DEAD_CABLE ? FS_LOOK_DEAD : FS_LOOK_FAULTY;
}

static void raise_flag(struct fs_map_switch *item, enum fs_flag flag)
{
    item->flag = FS_MAX(item->flag, flag);
}

static void mark_finding(struct fs_fabric_map *map, const struct fs_finding *finding)
{
    int blamed = fs_fabric_map_blamed(map, finding);
    if (blamed != FS_NONE)
        raise_flag(&map->switches[blamed],
                   finding->kind == FS_KIND_SLOW_GROUP ? FS_FLAG_SUSPECT : FS_FLAG_STRAGGLER);
    for (size_t i = 0; i < finding->cables.count; i++) {
        struct fs_map_cable *cable = &map->cables[finding->cables.items[i].cable];
        cable->look = FS_MAX(cable->look, look_of(finding));
        if (blamed != FS_NONE || !cable->shown)
            continue;
        raise_flag(&map->switches[cable->switches[fs_lower_end(map, cable)]], FS_FLAG_SUSPECT);
        if (!finding->cables.ambiguous)
            raise_flag(&map->switches[cable->switches[!fs_lower_end(map, cable)]], FS_FLAG_SUSPECT);
    }
}

/* The chosen nodes' leaves, and all that lies above them. */
static void choose(struct fs_fabric_map *map, const int *index_of)
{
    bool all = true;
    for (size_t port = 0; port < map->wiring->port_count; port++) {
        bool chosen = index_of[port / map->run->rail_count] != FS_NONE;
        all &= chosen;
        if (chosen && map->leaf_of[port] != FS_NONE)
            map->switches[map->leaf_of[port]].shown = true;
    }
    for (size_t i = 0; all && i < map->switch_count; i++)
        map->switches[i].shown = true;
    for (uint8_t tier = 1; !all && tier <= FS_MAX_HOPS; tier++)
        for (size_t i = 0; i < map->verdict->cables.count; i++) {
            struct fs_map_cable *cable = &map->cables[i];
            unsigned lower = fs_lower_end(map, cable);
            if (!cable->shown || FS_MAX(map->switches[cable->switches[lower]].tier, 1) != tier)
                continue;
            cable->shown = map->switches[cable->switches[lower]].shown;
            map->switches[cable->switches[!lower]].shown |= cable->shown;
        }
}

bool fs_fabric_map_make(struct fs_fabric_map *map, const struct fs_run *run,
                        const struct fs_verdict *verdict, const int *index_of)
{
    *map = (struct fs_fabric_map){.run = run, .verdict = verdict, .wiring = fs_wiring_create(run)};
    if (!map->wiring)
        return false;
    size_t ports = map->wiring->port_count;
    size_t room = FS_MAX(map->wiring->fabric->device_count, ports) + 1;
    map->switches = calloc(room, sizeof *map->switches);
    map->cables = calloc(verdict->cables.count + 1, sizeof *map->cables);
    map->leaf_of = calloc(ports + 1, sizeof *map->leaf_of);
    map->way_of = calloc(map->wiring->way_count + 1, sizeof *map->way_of);
    int *places = calloc(room, sizeof *places);
    bool done = map->switches && map->cables && map->leaf_of && map->way_of && places &&
                list_cabled(map) && (map->switch_count > 0 || list_attached(map));
    if (done) {
        qsort(map->switches, map->switch_count, sizeof *map->switches, compare_switches);
        for (size_t i = 0; i < room; i++)
            places[i] = FS_NONE;
        for (size_t i = 0; i < map->switch_count; i++)
            places[map->switches[i].origin] = (int)i;
        for (size_t port = 0; port < ports; port++)
            map->leaf_of[port] = map->leaf_of[port] < 0 ? FS_NONE : places[map->leaf_of[port]];
        done = place_cables(map, places);
    }
    for (size_t i = 0; done && i < verdict->finding_count; i++)
        if (verdict->findings[i].list != FS_NOTES)
            mark_finding(map, &verdict->findings[i]);
    if (done)
        choose(map, index_of);
    free(places);
    return done;
}

void fs_fabric_map_clear(struct fs_fabric_map *map)
{
    fs_wiring_destroy(map->wiring);
    free(map->switches);
    free(map->cables);
    free(map->leaf_of);
    free(map->way_of);
    *map = (struct fs_fabric_map){0};
}
