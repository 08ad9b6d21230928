#include "plan/rounds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "plan/schedule.h"

#define PARTNERS_PER_TARGET 4
#define GOLDEN_SECTION 0.381966

struct listed_pair {
    uint16_t a, b;
    uint32_t round;
};

struct fs_rounds {
    uint32_t count;
    uint16_t *nodes; /* those that take part, in the order that offsets count in */
    uint32_t node_count;

    struct fs_schedule *schedule;
    uint32_t *order; /* the schedule's rounds as they are to run */

    struct listed_pair *listed; /* instead of a schedule, for --nodes */
    size_t listed_count, listed_capacity;
};

static int compare_places(const void *left, const void *right, void *nodes)
{
    const struct fs_node *a = (const struct fs_node *)nodes + *(const uint16_t *)left;
    const struct fs_node *b = (const struct fs_node *)nodes + *(const uint16_t *)right;
    int order = fs_natural_compare(a->leaf, b->leaf);
    return order ? order : fs_natural_compare(a->name, b->name);
}

/* A node that was lost keeps its place, so that a resumed run falls into the same rounds. */
static void list_nodes(struct fs_rounds *rounds, const struct fs_run *run)
{
    for (uint32_t node = 0; node < run->node_count; node++) {
        enum fs_node_state state = run->nodes[node].state;
        if (state == FS_NODE_OK || (state == FS_NODE_UNRESPONSIVE && run->step_count > 0))
            rounds->nodes[rounds->node_count++] = (uint16_t)node;
    }
    /* With few pairings, some must stay inside a leaf: only those show a port's full rate. */
    if (run->mode != FS_MODE_FULL)
        qsort_r(rounds->nodes, rounds->node_count, sizeof *rounds->nodes, compare_places,
                run->nodes);
}

/* Offsets 1 and 2, then golden-section jumps: wherever the run stops, distances are even. */
static void spread_order(struct fs_rounds *rounds, bool *used)
{
    uint32_t offsets = rounds->node_count / 2;
    uint32_t filled = 0;
    for (uint32_t turn = 0; turn < offsets; turn++) {
        uint32_t index = turn;
        if (turn >= 2)
            index = (uint32_t)(fmod(turn * GOLDEN_SECTION, 1) * offsets);
        while (used[index])
            index = (index + 1) % offsets;
        used[index] = true;
        for (uint32_t round = 2 * index; round < FS_MIN(2 * index + 2, rounds->node_count - 1);
             round++)
            rounds->order[filled++] = round;
    }
}

static bool use_schedule(struct fs_rounds *rounds, bool quick, bool may_stop_early)
{
    rounds->schedule = fs_schedule_create(rounds->node_count);
    if (!rounds->schedule)
        return false;
    rounds->count = fs_schedule_rounds(rounds->schedule);
    rounds->order = calloc(rounds->count + 1, sizeof *rounds->order);
    bool *used = calloc(rounds->node_count + 1, sizeof *used);
    bool ready = rounds->order && used;
    for (uint32_t round = 0; ready && round < rounds->count; round++)
        rounds->order[round] = round;
    if (ready && (quick || may_stop_early))
        spread_order(rounds, used);
    if (quick)
        rounds->count = FS_MIN(rounds->count, FS_QUICK_ROUNDS);
    free(used);
    return ready;
}

static bool list_pair(struct fs_rounds *rounds, uint16_t a, uint16_t b)
{
    for (size_t i = 0; i < rounds->listed_count; i++) {
        const struct listed_pair *pair = &rounds->listed[i];
        if ((pair->a == a && pair->b == b) || (pair->a == b && pair->b == a))
            return true;
    }
    if (!FS_RESERVE(rounds->listed, rounds->listed_capacity, rounds->listed_count + 1))
        return false;
    rounds->listed[rounds->listed_count++] = (struct listed_pair){a, b, UINT32_MAX};
    return true;
}

/*
 * Pairs the node at `place` with up to `wanted` of those that are `eligible`, nearest first and its
 * own leaf before others. Marks them in `chosen`. Returns how many, or -1 when out of memory.
 */
static int pair_nearest(struct fs_rounds *rounds, const struct fs_run *run, uint32_t place,
                        const bool *eligible, int wanted, bool *chosen)
{
    uint16_t node = rounds->nodes[place];
    int found = 0;
    for (int same_leaf = 1; same_leaf >= 0; same_leaf--) {
        for (uint32_t turn = 1; turn < rounds->node_count && found < wanted; turn++) {
            uint16_t peer = rounds->nodes[fs_neighbour(place, turn, rounds->node_count)];
            if (!eligible[peer] ||
                (strcmp(run->nodes[node].leaf, run->nodes[peer].leaf) == 0) != same_leaf)
                continue;
            if (!list_pair(rounds, node, peer))
                return -1;
            chosen[peer] = true;
            found++;
        }
    }
    return found;
}

/* Partners also meet each other: that gives the baseline, and shows that they are healthy. */
static bool list_target_pairs(struct fs_rounds *rounds, const struct fs_run *run,
                              const bool *partners, bool *marks)
{
    bool *eligible = marks;
    bool *targets = marks + run->node_count;
    bool *chosen = targets + run->node_count;
    for (uint32_t node = 0; node < run->node_count; node++) {
        bool usable = false;
        for (uint32_t rail = 0; rail < run->rail_count; rail++)
            usable |= fs_run_port_usable(run, node, rail);
        targets[node] = usable && run->nodes[node].target;
        eligible[node] = usable && !targets[node] && (!partners || partners[node]);
    }
    for (uint32_t place = 0; place < rounds->node_count; place++) {
        if (!targets[rounds->nodes[place]])
            continue;
        int found = pair_nearest(rounds, run, place, eligible, PARTNERS_PER_TARGET, chosen);
        if (found < 0 ||
            pair_nearest(rounds, run, place, targets, PARTNERS_PER_TARGET - found, targets) < 0)
            return false;
    }
    for (uint32_t place = 0; place < rounds->node_count; place++)
        if (chosen[rounds->nodes[place]] && pair_nearest(rounds, run, place, chosen, 2, chosen) < 0)
            return false;
    return true;
}

static void pack_listed_pairs(struct fs_rounds *rounds, bool *taken, uint32_t node_count)
{
    for (size_t left = rounds->listed_count; left > 0; rounds->count++) {
        memset(taken, 0, node_count * sizeof *taken);
        for (size_t i = 0; i < rounds->listed_count; i++) {
            struct listed_pair *pair = &rounds->listed[i];
            if (pair->round != UINT32_MAX || taken[pair->a] || taken[pair->b])
                continue;
            taken[pair->a] = taken[pair->b] = true;
            pair->round = rounds->count;
            left--;
        }
    }
}

static bool use_targets(struct fs_rounds *rounds, const struct fs_run *run, const bool *partners)
{
    bool *marks = calloc(3 * (size_t)run->node_count + 1, sizeof *marks);
    bool ready = marks && list_target_pairs(rounds, run, partners, marks);
    if (ready)
        pack_listed_pairs(rounds, marks, run->node_count);
    free(marks);
    return ready;
}

struct fs_rounds *fs_rounds_create(const struct fs_run *run, const struct fs_plan_options *options)
{
    struct fs_rounds *rounds = calloc(1, sizeof *rounds);
    if (!rounds)
        return NULL;
    rounds->nodes = calloc(run->node_count + 1, sizeof *rounds->nodes);
    if (rounds->nodes) {
        list_nodes(rounds, run);
        if (run->mode == FS_MODE_NODES
                ? use_targets(rounds, run, options->partners)
                : use_schedule(rounds, run->mode == FS_MODE_QUICK, options->max_seconds > 0))
            return rounds;
    }
    fs_rounds_destroy(rounds);
    return NULL;
}

void fs_rounds_destroy(struct fs_rounds *rounds)
{
    if (!rounds)
        return;
    fs_schedule_destroy(rounds->schedule);
    free(rounds->order);
    free(rounds->nodes);
    free(rounds->listed);
    free(rounds);
}

uint32_t fs_rounds_count(const struct fs_rounds *rounds)
{
    return rounds->count;
}

size_t fs_rounds_pairs(const struct fs_rounds *rounds, uint32_t round, struct fs_pair *pairs,
                       uint32_t *offset)
{
    size_t count = 0;
    *offset = 0;
    if (!rounds->schedule) {
        for (size_t i = 0; i < rounds->listed_count; i++)
            if (rounds->listed[i].round == round)
                pairs[count++] =
                    (struct fs_pair){.a = rounds->listed[i].a, .b = rounds->listed[i].b};
        return count;
    }
    *offset = fs_schedule_offset(rounds->schedule, rounds->order[round]);
    count = fs_schedule_pairs(rounds->schedule, rounds->order[round], pairs);
    for (size_t i = 0; i < count; i++) {
        pairs[i].a = rounds->nodes[pairs[i].a];
        pairs[i].b = rounds->nodes[pairs[i].b];
    }
    return count;
}
