/* Which findings a person has acknowledged, and when that stops holding. */
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "standing/parts.h"

#define WORSE 0.85 /* of the rate that was acknowledged */

struct fs_ack fs_ack_for(const struct fs_look *look)
{
    const struct fs_claim *claim = look->claim;
    struct fs_ack ack = {
        .rail = claim->rail, .share = claim->share, .found_at = look->run->head.run.started_at};
    FS_COPY(ack.list, fs_finding_list_names[claim->list]);
    FS_COPY(ack.kind, fs_kind_name(claim->kind));
    FS_COPY(ack.direction, fs_direction_names[claim->direction]);
    if (look->seen) {
        FS_COPY(ack.part, fs_look_name(look));
        FS_COPY(ack.device, fs_look_device(look));
        ack.rail = look->seen->kind == FS_SEEN_PORT ? look->seen->rail : ack.rail;
        ack.found_at = look->seen->sitting;
    }
    return ack;
}

static bool is_same_place(const struct fs_ack *ack, const struct fs_ack *now)
{
    if (strcasecmp(ack->part, now->part) != 0)
        return false;
    return *ack->device && *now->device ? strcmp(ack->device, now->device) == 0
                                        : ack->rail == now->rail;
}

static bool is_worse(const struct fs_ack *ack, const struct fs_ack *now,
                     const struct fs_claim *claim)
{
    bool same_kind = strcmp(ack->kind, now->kind) == 0;
    bool new_direction = *ack->direction && *now->direction &&
                         strcmp(ack->direction, "both") != 0 &&
                         strcmp(ack->direction, now->direction) != 0;
    return (int)claim->list <
               fs_name_index(fs_finding_list_names, FS_FINDING_LIST_COUNT, ack->list) ||
           (!same_kind &&
            (claim->corrupting || claim->share == 0 || claim->scope >= FS_CLAIM_RAIL)) ||
           claim->share < WORSE * ack->share ||
           (new_direction && (claim->list == FS_STRAGGLERS || claim->scope == FS_CLAIM_CABLE));
}

/* A fault that comes back after a repair is a new one. */
static bool was_well_between(const struct fs_standing *standing, const struct fs_ack *ack,
                             const struct fs_look *look)
{
    for (int at = standing->parts[look->part].first_sighting; at != FS_NONE;
         at = standing->looks[at].next) {
        const struct fs_look *test = &standing->looks[at];
        if (test->run->head.run.finished && test->seen->tested && !test->seen->doubted &&
            fs_sighting_is_rated(test->seen) &&
            test->run->head.run.source == look->run->head.run.source &&
            test->seen->sitting > ack->found_at && test->seen->sitting < look->seen->sitting)
            return true;
    }
    return false;
}

const struct fs_ack *fs_ack_covering(const struct fs_standing *standing, const struct fs_look *look)
{
    struct fs_ack now = fs_ack_for(look);
    for (size_t i = standing->acks.count; i-- > 0;) {
        const struct fs_ack *ack = &standing->acks.items[i];
        if (ack->until > fs_wall_time() && is_same_place(ack, &now) &&
            !is_worse(ack, &now, look->claim) &&
            !(look->seen && was_well_between(standing, ack, look)))
            return ack;
    }
    return NULL;
}

bool fs_is_retired(const struct fs_standing *standing, const struct fs_look *look)
{
    for (size_t i = 0; i < standing->acks.count; i++) {
        const struct fs_ack *ack = &standing->acks.items[i];
        if (!fs_ack_retires(ack) || look->seen->sitting > ack->made_at ||
            strcasecmp(ack->part, fs_look_name(look)) != 0)
            continue;
        if (ack->rail == FS_NONE || (*ack->device ? strcmp(ack->device, fs_look_device(look)) == 0
                                                  : ack->rail == look->seen->rail))
            return true;
    }
    return false;
}
