#include "plan/self_test.h"

#include "verdict/cases.h"

static bool is_due(const struct fs_loop *path, enum fs_self_test_round round)
{
    bool untried = path->readings == 0 && !path->refusal;
    switch (round) {
    case FS_ROUND_NEEDED:
        return path->needed;
    case FS_ROUND_JUDGED:
        return untried && path->judged;
    case FS_ROUND_FAR:
        return untried;
    default:
        return fs_loop_is_troubled(path) && path->readings < FS_TRIALS_TO_BLAME;
    }
}

/* A retest ends with the best sound path, which shows that the host as a whole was well. */
static const struct fs_loop *choose_control(const struct fs_loops *loops)
{
    const struct fs_loop *control = NULL;
    for (const struct fs_loop *path = loops->paths; path < loops->paths + loops->count; path++)
        if (path->judged && path->gbps > 0 && !fs_loop_is_troubled(path) &&
            (!control || path->gbps > control->gbps))
            control = path;
    return control;
}

size_t fs_self_test_round(const struct fs_loops *loops, enum fs_self_test_round round,
                          size_t *order)
{
    size_t count = 0;
    for (size_t i = 0; i < loops->count; i++)
        if (is_due(&loops->paths[i], round))
            order[count++] = i;
    bool retests = round > FS_ROUND_JUDGED && round != FS_ROUND_FAR;
    const struct fs_loop *control = retests && count > 0 ? choose_control(loops) : NULL;
    if (control)
        order[count++] = (size_t)(control - loops->paths);
    return count;
}
