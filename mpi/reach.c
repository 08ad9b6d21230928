#include "mpi/reach.h"

#include "base/array.h"
#include "mpi/round.h"
#include "mpi/sweep.h"

#define ROUNDS 2

static bool has_answered(const struct fs_run *run, uint32_t node, uint32_t rail)
{
    return fs_facts_equal(&fs_run_port(run, node, rail)->facts, "ping", "answered");
}

/* Ports in doubt meet those that have answered. While none has, they meet each other. */
static bool plan_rail(const struct fs_run *run, uint32_t rail, uint32_t round,
                      struct fs_step_plan *plan)
{
    uint16_t proven[FS_MAX_NODES], doubtful[FS_MAX_NODES];
    size_t proven_count = 0, count = 0;
    for (uint32_t node = 0; node < run->node_count; node++) {
        if (fs_run_port_usable(run, node, rail) && has_answered(run, node, rail))
            proven[proven_count++] = (uint16_t)node;
        else if (fs_run_port_usable(run, node, rail))
            doubtful[count++] = (uint16_t)node;
    }
    bool planned = true;
    for (size_t i = 0; planned && i < FS_MIN(proven_count, count); i++)
        planned = fs_step_plan_add(plan, proven[i], doubtful[i], rail, FS_DUPLEX);
    for (size_t i = 0; planned && proven_count == 0 && i < count / 2; i++)
        planned = round == 0 ? fs_step_plan_add(plan, doubtful[2 * i], doubtful[2 * i + 1], rail,
                                                FS_DUPLEX)
                             : fs_step_plan_add(plan, doubtful[i], doubtful[count - count / 2 + i],
                                                rail, FS_DUPLEX);
    return planned;
}

/* With no load, a link that answers ends as stalled: tiny writes passed, and nothing else did. */
static bool take_reading(struct fs_run *run, const struct fs_reading *reading, bool had_proof)
{
    if (reading->status == FS_STATUS_LOCAL_ERROR || has_answered(run, reading->src, reading->rail))
        return true;
    bool answered = reading->status == FS_STATUS_STALLED || fs_status_has_rate(reading->status);
    return fs_facts_set(&fs_run_port(run, reading->src, reading->rail)->facts, "ping", "%s",
                        answered    ? "answered"
                        : had_proof ? "failed"
                                    : "unanswered");
}

static bool take_round(struct fs_run *run, const struct fs_step_result *result)
{
    bool had_proof[FS_MAX_RAILS] = {false};
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        for (uint32_t node = 0; node < run->node_count; node++)
            had_proof[rail] |= has_answered(run, node, rail);
    bool taken = true;
    for (size_t i = 0; taken && i < result->reading_count; i++)
        taken = take_reading(run, &result->readings[i], had_proof[result->readings[i].rail]);
    return taken;
}

bool fs_ping_rails(struct fs_crew *crew)
{
    struct fs_round round = {.crew = crew, .ping_only = true};
    bool going = true;
    for (uint32_t number = 0; going && number < ROUNDS; number++) {
        round.plan.step.id = number;
        round.plan.pair_count = 0;
        for (uint32_t rail = 0; going && rail < crew->run->rail_count; rail++)
            going = plan_rail(crew->run, rail, number, &round.plan);
        if (going && round.plan.pair_count > 0)
            going = fs_run_lone_round(&round, 0) && take_round(crew->run, &round.result);
        fs_step_result_clear(&round.result);
    }
    fs_round_release(&round);
    return going || crew->interrupted;
}
