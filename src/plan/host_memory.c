#include "plan/host_memory.h"

#include <stdlib.h>

#include "base/random.h"
#include "evidence/host_memory.h"
#include "model/host_ports.h"
#include "plan/retest_step.h"
#include "plan/retests.h"

#define MOST_TRIES 2
#define MOST_STEPS 8

/* Where a path may be what was slow, a good reading could be only a luckier route. */
static bool is_left_slow(const struct fs_trials *trials)
{
    if (trials->outcome == FS_OPEN)
        return trials->gbps == 0; /* its rail was given up */
    if (trials->outcome != FS_UNDECIDED)
        return trials->outcome == FS_PROVEN_SLOW || trials->outcome == FS_PROVEN_DEAD;
    return trials->doubt != FS_DOUBT_PATHS && trials->doubt != FS_DOUBT_ROUTE &&
           trials->doubt != FS_DOUBT_UPLINK && trials->doubt != FS_DOUBT_PAUSES;
}

/* A sound partner is best, then one not yet met from host memory, then one on the same leaf. */
static int choose_partner(struct fs_retest_step *step, uint32_t node, uint32_t rail, unsigned side,
                          const struct fs_cell *met)
{
    const struct fs_leaves *leaves = &step->cases->survey->rails[rail].leaves;
    uint32_t nodes = step->run->node_count, start = fs_random_below(&step->random, nodes);
    int chosen = FS_NONE, best = -1;
    for (uint32_t turn = 0; turn < nodes && best < 7; turn++) {
        uint32_t other = (start + turn) % nodes;
        int merit = 4 * !step->cases->rails[rail].by_node[other] +
                    2 * !(met && (met->src == other || met->dst == other)) +
                    (fs_crossing_of(leaves, node, other, NAN) == FS_CROSSED_LEAF);
        if (merit > best && fs_retest_fits(step, node, other, rail, fs_direction_of(side))) {
            best = merit;
            chosen = (int)other;
        }
    }
    return chosen;
}

static void add_from_host(struct fs_retest_step *step, const struct fs_port_case *item,
                          const struct fs_host_trial *trials)
{
    bool corrupted =
        step->cases->survey->rails[item->rail].ports[item->node].concerns & FS_CORRUPTED;
    for (unsigned side = 0; side < FS_SIDES; side++) {
        bool open = corrupted || (is_left_slow(&item->one_way[side]) && !trials[side].fine);
        if (!open || trials[side].tries >= MOST_TRIES ||
            !fs_retest_port_is_free(step, item->node, item->rail))
            continue;
        int partner = choose_partner(step, item->node, item->rail, side, trials[side].best);
        if (partner != FS_NONE)
            fs_retest_add(step, item->node, (uint32_t)partner, item->rail, fs_direction_of(side));
    }
}

/* A wrong setting is often on every node, and then no port stands out. */
static void add_sample(struct fs_retest_step *step, const struct fs_plan_options *options,
                       uint32_t index)
{
    const struct fs_run *run = step->run;
    const struct fs_rail_survey *rail = &step->cases->survey->rails[index];
    double expected = fs_verdict_options_resolve(options->verdict, run).expect_gbps;
    if (expected <= 0)
        expected = fs_has_real_links(run) ? rail->speed : 0;
    if (!(rail->typical_gbps < (1 - step->cases->survey->threshold / 100) * expected))
        return;
    for (uint32_t node = 0; node < run->node_count; node++) {
        int partner =
            step->cases->rails[index].by_node[node] || !fs_retest_port_is_free(step, node, index)
                ? FS_NONE
                : choose_partner(step, node, index, FS_TX, NULL);
        if (partner != FS_NONE) {
            fs_retest_add(step, node, (uint32_t)partner, index, FS_A_TO_B);
            return;
        }
    }
}

/* A port that had merely recovered by then must not get its GPU blamed. */
static void add_from_gpu_again(struct fs_retest_step *step, const struct fs_port_case *item,
                               const struct fs_host_trial *trials)
{
    for (unsigned side = 0; side < FS_SIDES && !trials[FS_TX].again && !trials[FS_RX].again;
         side++) {
        const struct fs_cell *best = trials[side].best;
        if (trials[side].fine && is_left_slow(&item->one_way[side]) &&
            fs_retest_fits(step, best->src, best->dst, item->rail, FS_A_TO_B))
            fs_retest_add(step, best->src, best->dst, item->rail, FS_A_TO_B);
    }
}

static void build_step(struct fs_retest_step *step, const struct fs_plan_options *options,
                       fs_host_trials *ports, size_t steps_left)
{
    const struct fs_cases *cases = step->cases;
    uint32_t rails = step->run->rail_count;
    const struct fs_port_case *end = cases->items + cases->count;
    for (const struct fs_port_case *item = cases->items; steps_left > 2 && item < end; item++)
        add_from_host(step, item, ports[item->node * rails + item->rail]);
    for (uint32_t rail = 0; step->run->host_cell_count == 0 && rail < rails; rail++)
        add_sample(step, options, rail);
    bool from_host = step->plan->pair_count > 0;
    step->plan->step.phase = from_host ? FS_PHASE_HOST_MEMORY : FS_PHASE_RETEST;
    for (const struct fs_port_case *item = cases->items; !from_host && item < end; item++)
        add_from_gpu_again(step, item, ports[item->node * rails + item->rail]);
}

bool fs_host_memory_plan(const struct fs_cases *cases, const struct fs_plan_options *options,
                         struct fs_step_plan *plan)
{
    const struct fs_run *run = cases->survey->run;
    size_t most = (size_t)MOST_STEPS * fs_retests_stretch(cases, options), taken = 0;
    for (size_t i = 0; i < run->step_count; i++)
        taken += taken > 0 || run->steps[i].phase == FS_PHASE_HOST_MEMORY;
    if (fs_run_memory(run) != FS_MEMORY_GPU || taken >= most)
        return true;
    fs_host_trials *ports = fs_host_trials_create(cases->survey);
    struct fs_retest_step step = fs_retest_step_start(cases, options, plan);
    step.failed |= !ports;
    step.dead_rails = 0; /* they may be dead only from the GPUs */
    if (!step.failed)
        build_step(&step, options, ports, most - taken);
    fs_retest_step_clear(&step);
    free(ports);
    return !step.failed;
}
