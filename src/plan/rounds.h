/* The node pairs of one pass of a sweep, for each mode, as rounds that hold no node twice. */
#ifndef FS_PLAN_ROUNDS_H
#define FS_PLAN_ROUNDS_H

#include "plan/planner.h"

#define FS_QUICK_ROUNDS 6

struct fs_rounds;

struct fs_rounds *fs_rounds_create(const struct fs_run *run, const struct fs_plan_options *options);
void fs_rounds_destroy(struct fs_rounds *rounds);

uint32_t fs_rounds_count(const struct fs_rounds *rounds);

/* Sets `a` and `b` of at most half as many pairs as there are nodes, and returns how many. */
size_t fs_rounds_pairs(const struct fs_rounds *rounds, uint32_t round, struct fs_pair *pairs,
                       uint32_t *offset);

static inline uint32_t fs_steps_for(uint32_t count, uint32_t at_once)
{
    return count / at_once + (count % at_once > 0);
}

/* The places around `place` in a ring of `count`, nearest first. Turn 0 is the place itself. */
static inline uint32_t fs_neighbour(uint32_t place, uint32_t turn, uint32_t count)
{
    return (place + (turn % 2 ? (turn + 1) / 2 : count - turn / 2)) % count;
}

#endif
