#include "topology/fabric_check.h"

#include <stdlib.h>

#include "base/index.h"

/* The commonest link of one kind on one switch; of two as common, the faster. */
struct usual {
    int count;
    float gbps;
    uint8_t lanes;
};

static size_t group_of(const struct fs_fabric *fabric, uint32_t way)
{
    return 2 * (size_t)fs_way_from(fabric, way)->device + fs_cable_joins_switches(fabric, way / 2);
}

static bool find_usual(const struct fs_fabric *fabric, struct usual *usual)
{
    struct fs_index counts = {0};
    bool done = true;
    for (uint32_t way = 0; done && way < 2 * fabric->cable_count; way++) {
        const struct fs_cable *cable = &fabric->cables[way / 2];
        if (!(cable->gbps > 0))
            continue;
        size_t group = group_of(fabric, way);
        uint64_t key = (uint64_t)group << 32 | (uint64_t)cable->lanes << 24 | (uint64_t)cable->gbps;
        int count = fs_index_find(&counts, key) + 1;
        done = fs_index_set(&counts, key, count++);
        if (count > usual[group].count ||
            (count == usual[group].count && cable->gbps > usual[group].gbps))
            usual[group] = (struct usual){count, cable->gbps, cable->lanes};
    }
    fs_index_clear(&counts);
    return done;
}

bool fs_fabric_lesser_links(const struct fs_fabric *fabric, struct fs_lesser_link **links,
                            size_t *count)
{
    struct usual *usual = calloc(2 * fabric->device_count + 1, sizeof *usual);
    *links = calloc(fabric->cable_count + 1, sizeof **links);
    *count = 0;
    bool done = usual && *links && find_usual(fabric, usual);
    for (uint32_t cable = 0; done && cable < fabric->cable_count; cable++) {
        const struct usual *least = NULL;
        for (uint32_t way = 2 * cable; way < 2 * cable + 2; way++) {
            const struct usual *own = &usual[group_of(fabric, way)];
            if (fabric->devices[fs_way_from(fabric, way)->device].is_switch &&
                (!least || own->gbps < least->gbps))
                least = own;
        }
        float gbps = fabric->cables[cable].gbps;
        if (least && gbps > 0 && gbps < least->gbps)
            (*links)[(*count)++] = (struct fs_lesser_link){cable, least->gbps, least->lanes};
    }
    free(usual);
    return done;
}
