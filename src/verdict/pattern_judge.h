/* Private to the verdict: the rules for a pattern's run. They blame the fabric, and never a node.
 */
#ifndef FS_VERDICT_PATTERN_JUDGE_H
#define FS_VERDICT_PATTERN_JUDGE_H

#include "evidence/edges.h"
#include "verdict/judge.h"

/* `store` is NULL where there are no counters. */
struct fs_verdict *fs_judge_pattern(struct fs_store *store, const struct fs_run *run,
                                    const struct fs_verdict_options *options,
                                    struct fs_error *error);

/* A finding about one port, numbered as in run->ports. */
struct fs_finding *fs_judge_add_at(struct fs_judge *judge, enum fs_finding_list list,
                                   enum fs_kind kind, uint32_t port, enum fs_direction direction);

/* Each fills its part of verdict->pattern, and counts the ports that it tested. */
void fs_judge_ring(struct fs_judge *judge, const struct fs_edge_survey *survey);
void fs_judge_crossings(struct fs_judge *judge, const struct fs_edge_survey *survey);
bool fs_judge_incasts(struct fs_judge *judge, const struct fs_edge_survey *survey,
                      struct fs_store *store, struct fs_error *error);

/* Reports it, unless a finding already joins the same two nodes on its rail. */
void fs_judge_failed_edge(struct fs_judge *judge, const struct fs_pattern_edge *edge);

static inline enum fs_direction fs_direction_of_side(enum fs_side side)
{
    return side == FS_TX ? FS_DIRECTION_TX : FS_DIRECTION_RX;
}

#endif
