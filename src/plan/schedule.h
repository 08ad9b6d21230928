/*
 * Pairs node i with (i + t) mod M for t = 1 .. M/2, in rounds that hold no node twice. An offset
 * takes two rounds: every other edge of its cycles, then the rest. The edges that odd cycles leave
 * over are packed into a few closing rounds.
 */
#ifndef FS_PLAN_SCHEDULE_H
#define FS_PLAN_SCHEDULE_H

#include "model/step.h"

struct fs_schedule;

struct fs_schedule *fs_schedule_create(uint32_t node_count); /* NULL: out of memory */
void fs_schedule_destroy(struct fs_schedule *schedule);

/* Offset t is in rounds 2t - 2 and 2t - 1, but M/2 needs only one. The closing rounds follow. */
uint32_t fs_schedule_rounds(const struct fs_schedule *schedule);
uint32_t fs_schedule_offset(const struct fs_schedule *schedule, uint32_t round); /* closing: 0 */

/* Sets `a` and `b` of at most M/2 pairs and returns how many. */
size_t fs_schedule_pairs(const struct fs_schedule *schedule, uint32_t round, struct fs_pair *pairs);

#endif
