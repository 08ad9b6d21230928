#include "plan/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* The edge from `node` to (node + offset) mod M, which its odd cycle leaves over. */
struct leftover {
    uint32_t node, offset, closing;
};

struct fs_schedule {
    uint32_t nodes, closing_count;
    struct leftover *leftovers; /* by offset, then by cycle */
    size_t leftover_count, leftover_capacity;
    size_t *first_leftover; /* by offset */
};

/* Which nodes each closing round holds so far. */
struct packing {
    bool *taken;
    size_t capacity;
};

static uint32_t cycle_count(uint32_t nodes, uint32_t offset)
{
    while (offset) {
        uint32_t rest = nodes % offset;
        nodes = offset;
        offset = rest;
    }
    return nodes;
}

static bool open_closing_round(struct fs_schedule *schedule, struct packing *packing)
{
    size_t used = (size_t)schedule->closing_count * schedule->nodes;
    if (!FS_RESERVE(packing->taken, packing->capacity, used + schedule->nodes) || !packing->taken)
        return false;
    memset(packing->taken + used, 0, schedule->nodes * sizeof *packing->taken);
    schedule->closing_count++;
    return true;
}

/* Any edge of a cycle can be the one left over: takes the first that fits a closing round. */
static bool leave_over(struct fs_schedule *schedule, struct packing *packing, uint32_t offset,
                       uint32_t cycle)
{
    uint32_t cycles = cycle_count(schedule->nodes, offset);
    if (!FS_RESERVE(schedule->leftovers, schedule->leftover_capacity, schedule->leftover_count + 1))
        return false;
    for (uint32_t closing = 0;; closing++) {
        if ((!packing->taken || closing == schedule->closing_count) &&
            !open_closing_round(schedule, packing))
            return false;
        bool *taken = packing->taken + (size_t)closing * schedule->nodes;
        for (uint32_t node = cycle; node < schedule->nodes; node += cycles) {
            uint32_t peer = (node + offset) % schedule->nodes;
            if (taken[node] || taken[peer])
                continue;
            taken[node] = taken[peer] = true;
            schedule->leftovers[schedule->leftover_count++] =
                (struct leftover){node, offset, closing};
            return true;
        }
    }
}

static bool pack_leftovers(struct fs_schedule *schedule)
{
    struct packing packing = {0};
    bool packed = true;
    for (uint32_t offset = 1; packed && offset <= schedule->nodes / 2; offset++) {
        uint32_t cycles = cycle_count(schedule->nodes, offset);
        schedule->first_leftover[offset] = schedule->leftover_count;
        for (uint32_t cycle = 0; packed && schedule->nodes / cycles % 2 && cycle < cycles; cycle++)
            packed = leave_over(schedule, &packing, offset, cycle);
    }
    free(packing.taken);
    return packed;
}

struct fs_schedule *fs_schedule_create(uint32_t node_count)
{
    struct fs_schedule *schedule = calloc(1, sizeof *schedule);
    if (!schedule)
        return NULL;
    schedule->nodes = node_count;
    schedule->first_leftover = calloc(node_count / 2 + 1, sizeof *schedule->first_leftover);
    if (schedule->first_leftover && pack_leftovers(schedule))
        return schedule;
    fs_schedule_destroy(schedule);
    return NULL;
}

void fs_schedule_destroy(struct fs_schedule *schedule)
{
    if (!schedule)
        return;
    free(schedule->leftovers);
    free(schedule->first_leftover);
    free(schedule);
}

static uint32_t offset_rounds(const struct fs_schedule *schedule)
{
    return schedule->nodes ? schedule->nodes - 1 : 0;
}

uint32_t fs_schedule_rounds(const struct fs_schedule *schedule)
{
    return offset_rounds(schedule) + schedule->closing_count;
}

uint32_t fs_schedule_offset(const struct fs_schedule *schedule, uint32_t round)
{
    return round < offset_rounds(schedule) ? round / 2 + 1 : 0;
}

static struct fs_pair pair_from(const struct fs_schedule *schedule, uint32_t node, uint32_t offset)
{
    return (struct fs_pair){.a = (uint16_t)(node % schedule->nodes),
                            .b = (uint16_t)((node + offset) % schedule->nodes)};
}

static size_t closing_pairs(const struct fs_schedule *schedule, uint32_t closing,
                            struct fs_pair *pairs)
{
    size_t count = 0;
    for (size_t i = 0; i < schedule->leftover_count; i++) {
        const struct leftover *edge = &schedule->leftovers[i];
        if (edge->closing == closing)
            pairs[count++] = pair_from(schedule, edge->node, edge->offset);
    }
    return count;
}

size_t fs_schedule_pairs(const struct fs_schedule *schedule, uint32_t round, struct fs_pair *pairs)
{
    uint32_t offset = fs_schedule_offset(schedule, round);
    if (offset == 0)
        return closing_pairs(schedule, round - offset_rounds(schedule), pairs);
    uint32_t cycles = cycle_count(schedule->nodes, offset);
    uint32_t length = schedule->nodes / cycles;
    size_t count = 0;
    for (uint32_t cycle = 0; cycle < cycles; cycle++) {
        uint32_t start = cycle;
        if (length % 2)
            start = schedule->leftovers[schedule->first_leftover[offset] + cycle].node + offset;
        for (uint32_t edge = round % 2; edge < length - length % 2; edge += 2)
            pairs[count++] = pair_from(schedule, start + edge * offset, offset);
    }
    return count;
}
