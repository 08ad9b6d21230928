/* The order of a self-test. Paths run one at a time, so that each reading is taken in isolation. */
#ifndef FS_PLAN_SELF_TEST_H
#define FS_PLAN_SELF_TEST_H

#include "evidence/loopbacks.h"

/* Retests are spread out, so that one moment's disturbance cannot be in all of them. */
enum fs_self_test_round {
    FS_ROUND_NEEDED,
    FS_ROUND_JUDGED,
    FS_ROUND_FIRST_RETEST,
    FS_ROUND_FAR, /* the one to cut short when time runs out */
    FS_ROUND_SECOND_RETEST,
    FS_ROUND_LAST_RETEST,
    FS_ROUND_COUNT,
};

/* Lists the round's paths in `order`, which has room for all of them. Returns how many. */
size_t fs_self_test_round(const struct fs_loops *loops, enum fs_self_test_round round,
                          size_t *order);

#endif
