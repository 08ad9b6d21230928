/* Private to the verdict: the findings of a self-test. */
#ifndef FS_VERDICT_SELF_TEST_H
#define FS_VERDICT_SELF_TEST_H

#include "evidence/loopbacks.h"
#include "verdict/judge.h"

/* It takes the place of the survey and of every rule about cells. */
struct fs_verdict *fs_judge_self_test(const struct fs_run *run,
                                      const struct fs_verdict_options *options,
                                      struct fs_error *error);

void fs_judge_slow_loops(struct fs_judge *judge, const struct fs_loops *loops);

/* Why nothing that this self-test measured can prove a part slow, or NULL. */
const char *fs_self_test_objection(const struct fs_loops *loops);

struct fs_host_text fs_loop_text(const struct fs_loops *loops, const struct fs_loop *path);

/* Adds the piece to the finding's parts, and to their words. */
void fs_name_piece(const struct fs_loops *loops, struct fs_finding *finding, uint32_t piece);

#endif
