#include "standing/crossed.h"

#include <stdlib.h>

#include "text/names.h"

#define MOST_TIERS 4

struct crossroad {
    int reached_from; /* a lower switch's number plus one */
    bool reached, joins_two;
};

static void reach_leaves(const struct fs_run *run, const struct fs_verdict *verdict,
                         const struct fs_names *names, struct crossroad *switches)
{
    for (size_t i = 0; i < run->attachment_count; i++) {
        const struct fs_attachment *given = &run->attachments[i];
        int leaf = fs_names_find(names, given->leaf);
        uint32_t rail = given->rail == FS_ANY_RAIL ? 0 : (uint32_t)given->rail;
        if (leaf >= 0 && verdict->scores[given->node * run->rail_count + rail].cells > 0)
            switches[leaf].reached = true;
    }
}

/* Traffic climbs a cable only if the switch at its top leads down to other hosts of the run. */
static bool climb(const struct fs_run *run, const struct fs_verdict *verdict, bool *crossed)
{
    const struct fs_verdict_cables *cables = &verdict->cables;
    struct fs_names names = {0};
    struct crossroad *switches = calloc(2 * cables->count + 1, sizeof *switches);
    int(*ends)[2] = calloc(cables->count + 1, sizeof *ends);
    bool done = switches && ends;
    for (size_t i = 0; done && i < 2 * cables->count; i++)
        done =
            (ends[i / 2][i % 2] = fs_names_add(&names, cables->items[i / 2].ends[i % 2].name)) >= 0;
    if (done)
        reach_leaves(run, verdict, &names, switches);
    for (int tier = 0; done && tier < MOST_TIERS; tier++) {
        for (size_t i = 0; i < cables->count; i++) {
            struct crossroad *top = &switches[ends[i][1]];
            if (!switches[ends[i][0]].reached)
                continue;
            top->joins_two |= top->reached_from && top->reached_from != ends[i][0] + 1;
            top->reached_from = ends[i][0] + 1;
            top->reached = true;
            crossed[i] = top->joins_two;
        }
    }
    fs_names_clear(&names);
    free(switches);
    free(ends);
    return done;
}

bool *fs_cables_crossed(const struct fs_run *run, const struct fs_verdict *verdict)
{
    bool *crossed = calloc(verdict->cables.count + 1, sizeof *crossed);
    bool searched = run->passage_count > 0 || run->mode == FS_MODE_FULL;
    bool traced = run->fabric.cable_count == 0;
    if (!crossed || (searched && !traced && !climb(run, verdict, crossed))) {
        free(crossed);
        return NULL;
    }
    for (size_t i = 0; i < verdict->cables.count; i++)
        crossed[i] |= (searched && traced) || verdict->cables.items[i].state != FS_CABLE_UNTESTED;
    return crossed;
}
