/* Weighs the retests in full duplex: of ports that were fine one way, and of single paths. */
#include "base/array.h"
#include "verdict/rule.h"

/* The lower direction of the trials' step, starting at *at, which moves on to the next step. */
static float lowest_in_step(const struct fs_trials *trials, uint32_t *at)
{
    uint32_t step = trials->items[*at].step;
    float lowest = INFINITY;
    for (; *at < trials->count && trials->items[*at].step == step; ++*at)
        lowest = fminf(lowest, fs_rate_or_zero(&trials->items[*at]));
    return lowest;
}

/* One reading can dip or collide, so it takes two in a row at one rate to be slow again. */
static void weigh_recovery(const struct fs_cases *cases, struct fs_port_case *item)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    float limit = cases->rails[item->rail].limit;
    struct fs_trials *trials = &item->duplex;
    uint32_t slow = 0;
    if (!(port->concerns & FS_RATE_CONCERNS) || !fs_stood_out(port))
        trials->outcome = FS_CLEARED;
    for (uint32_t at = 0; at < trials->count && trials->outcome != FS_CLEARED;) {
        const struct fs_edge *trial = &trials->items[at];
        float gbps = lowest_in_step(trials, &at);
        float share = fs_is_near(rail, item->node, trial) ? 1
                      : rail->crowded                     ? rail->bulk
                                                          : rail->usual;
        float expected = fs_far_gbps(rail, share, port->full);
        bool good = !(gbps < limit * expected);
        if (!good && !(fs_vouches(cases, item->rail, item->node, FS_TX, trial->peer, gbps) &&
                       fs_vouches(cases, item->rail, item->node, FS_RX, trial->peer, gbps)))
            continue;
        float same_rate = fs_same_rate(cases->survey->threshold);
        bool agrees = gbps >= same_rate * trials->gbps && same_rate * gbps <= trials->gbps;
        trials->gbps = gbps;
        trials->baseline_gbps = expected;
        if (good)
            trials->outcome = FS_CLEARED;
        else if (++slow >= (agrees ? 2 : FS_TRIALS_TO_BLAME))
            trials->outcome = FS_PROVEN_SLOW;
    }
    if (trials->outcome == FS_OPEN && trials->count >= FS_SIDES * FS_MOST_TRIALS)
        trials->outcome = FS_UNDECIDED;
}

void fs_weigh_recoveries(struct fs_cases *cases)
{
    for (size_t i = 0; i < cases->count; i++)
        weigh_recovery(cases, &cases->items[i]);
}

static void weigh_path(struct fs_cases *cases, uint32_t index, uint32_t number)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[index];
    float bound =
        fs_healthy_limit(cases->survey->threshold, rail->noise) * rail->paths[number].expected_gbps;
    struct fs_trials *trials = &cases->rails[index].paths[number];
    uint32_t bad = 0;
    for (uint32_t i = 0; i < trials->count && trials->outcome != FS_CLEARED; i++) {
        const struct fs_edge *trial = &trials->items[i];
        if (trial->status == FS_STATUS_LOCAL_ERROR)
            continue;
        bool worked = fs_status_has_rate(trial->status);
        trials->gbps = trial->gbps;
        if (worked && !(trial->gbps < bound)) {
            trials->outcome = FS_CLEARED;
            continue;
        }
        if (++bad >= (worked ? FS_TRIALS_TO_BLAME : 2))
            trials->outcome = worked ? FS_PROVEN_SLOW : FS_PROVEN_DEAD;
        cases->rails[index].bad_again[number] |= !worked || bad >= 2;
    }
    if (trials->outcome == FS_OPEN && trials->count >= FS_MOST_TRIALS)
        trials->outcome = FS_UNDECIDED;
}

void fs_weigh_paths(struct fs_cases *cases)
{
    const struct fs_survey *survey = cases->survey;
    for (uint32_t rail = 0; rail < survey->run->rail_count; rail++)
        for (uint32_t i = 0; i < FS_MIN(survey->rails[rail].path_count, FS_RETESTED_PATHS); i++)
            weigh_path(cases, rail, i);
}
