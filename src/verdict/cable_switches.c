/* A switch is named in place of its cables where they fail together, and no one of them explains
 * it. */
#include "base/array.h"
#include "verdict/cable_blame.h"

/* Whether all its cables that were tried ail in one direction. */
static bool cables_fail_together(const struct fs_cable_blame *blame, uint32_t device)
{
    const struct fs_wiring *wiring = blame->wiring;
    for (uint32_t inward = 0; inward < 2; inward++) {
        size_t ailing = 0, alone = 0, sound = 0;
        for (uint32_t i = wiring->first_ways[device]; i < wiring->first_ways[device + 1]; i++) {
            uint32_t way = wiring->ways[i] ^ inward;
            ailing += fs_way_is_ailing(blame->evidence, way);
            alone += blame->ways[way] == FS_WAY_ALONE;
            sound += fs_way_is_sound(blame->evidence, way);
        }
        if (sound == 0 && (ailing >= 3 || alone >= 2))
            return true;
    }
    return false;
}

static bool ends_at(const struct fs_wiring *wiring, uint32_t way, uint32_t device)
{
    return fs_way_from(wiring->fabric, way)->device == device ||
           fs_way_to(wiring->fabric, way)->device == device;
}

/* Lists the open readings that the switch could explain, and that no cable elsewhere does. */
static size_t list_at_switch(const struct fs_cable_rules *rules, uint32_t device, uint32_t *list)
{
    const struct fs_cable_blame *blame = rules->blame;
    size_t count = 0;
    for (uint32_t i = 0; i < blame->evidence->bad_count; i++) {
        const struct fs_bad_reading *bad = &blame->evidence->bad[i];
        bool here = false, elsewhere = bad->suspect_count > FS_MOST_SUSPECTS;
        for (size_t k = 0; k < FS_MIN(bad->suspect_count, FS_MOST_SUSPECTS); k++) {
            bool own = ends_at(blame->wiring, bad->suspects[k], device);
            here |= own;
            elsewhere |= !own && blame->ways[bad->suspects[k]] == FS_WAY_ALONE;
        }
        if (here && !elsewhere && !rules->taken[i])
            list[count++] = i;
    }
    return count;
}

/* The readings that only the switch could explain, and not its cable with the given way. */
static size_t count_at_switch(const struct fs_cable_blame *blame, uint32_t device, uint32_t way,
                              const uint32_t *list, size_t count)
{
    size_t witnesses = 0;
    for (size_t i = 0; i < count; i++) {
        const struct fs_bad_reading *bad = &blame->evidence->bad[list[i]];
        bool own = true;
        for (size_t k = 0; k < bad->suspect_count; k++)
            own &=
                ends_at(blame->wiring, bad->suspects[k], device) && bad->suspects[k] / 2 != way / 2;
        witnesses += own;
    }
    return witnesses;
}

static bool no_cable_explains(const struct fs_cable_blame *blame, uint32_t device,
                              const uint32_t *list, size_t count)
{
    const struct fs_wiring *wiring = blame->wiring;
    for (uint32_t i = wiring->first_ways[device]; i < wiring->first_ways[device + 1]; i++)
        if (count_at_switch(blame, device, wiring->ways[i], list, count) < 2)
            return false;
    return true;
}

/* Returns the switch that explains the most, or -1 if none does or two explain as much. */
static int likeliest_switch(const struct fs_cable_rules *rules, uint32_t *list)
{
    const struct fs_wiring *wiring = rules->blame->wiring;
    int best = -1;
    size_t most = 2 * FS_WITNESSES - 1;
    bool tied = false;
    for (uint32_t device = 0; device < wiring->fabric->device_count; device++) {
        size_t count =
            cables_fail_together(rules->blame, device) ? list_at_switch(rules, device, list) : 0;
        if (!no_cable_explains(rules->blame, device, list, count))
            continue;
        if (count > most) {
            most = count;
            best = (int)device;
            tied = false;
        } else if (count == most && best >= 0) {
            for (uint32_t i = wiring->first_ways[device]; i < wiring->first_ways[device + 1]; i++)
                tied |= ends_at(wiring, wiring->ways[i], (uint32_t)best);
        }
    }
    return tied ? -1 : best;
}

void fs_blame_switches(struct fs_cable_rules *rules, uint32_t *list)
{
    const struct fs_cable_blame *blame = rules->blame;
    const struct fs_wiring *wiring = blame->wiring;
    for (int device;
         !wiring->traced.has_aliases && (device = likeliest_switch(rules, list)) >= 0;) {
        struct fs_cable_fault *fault = fs_cable_fault_add(rules);
        if (!fault)
            return;
        fault->device = device;
        size_t count = list_at_switch(rules, (uint32_t)device, list);
        fs_cable_fault_take(rules, fault, list, count);
        for (size_t i = 0; i < count; i++) {
            const struct fs_bad_reading *bad = &blame->evidence->bad[list[i]];
            for (size_t k = 0; k < bad->suspect_count; k++)
                if (ends_at(wiring, bad->suspects[k], (uint32_t)device))
                    fs_cable_fault_add_way(rules, fault, bad->suspects[k], FS_WAY_OF_SWITCH);
        }
    }
}
