#include "plan/retest_step.h"

#include <stdlib.h>

#include "base/array.h"
#include "model/capacity.h"

#define UNPLACED_LOAD 0.4f /* of what the uplinks together carried in the sweep */

static float far_share(const struct fs_rail_survey *rail)
{
    return rail->crowded ? rail->bulk : rail->usual;
}

/* Rails with hardly a sound port, where retests moved nothing either. More would only wait. */
static uint32_t find_dead_rails(const struct fs_cases *cases)
{
    const struct fs_run *run = cases->survey->run;
    uint32_t failed = 0, alive = 0;
    for (size_t i = cases->first_retest; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        if (cell->status != FS_STATUS_LOCAL_ERROR)
            *(fs_status_has_rate(cell->status) ? &alive : &failed) |= UINT32_C(1) << cell->rail;
    }
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        uint32_t ports = cases->survey->rails[rail].leaves.ports;
        alive |= (uint32_t)(ports < 3 || 10 * cases->rails[rail].healthy_ports > ports) << rail;
    }
    return failed & ~alive;
}

struct fs_retest_step fs_retest_step_start(const struct fs_cases *cases,
                                           const struct fs_plan_options *options,
                                           struct fs_step_plan *plan)
{
    const struct fs_run *run = cases->survey->run;
    struct fs_retest_step step = {
        .cases = cases,
        .run = run,
        .plan = plan,
        .taken = calloc(run->node_count + 1, sizeof(uint32_t)),
        .crossings = calloc((size_t)run->node_count * run->rail_count + 1, 1),
        .rails_left = options->rails_at_once ? options->rails_at_once : FS_MAX_RAILS,
        .pairs_left = options->max_pairs ? options->max_pairs : UINT32_MAX,
        .dead_rails = find_dead_rails(cases),
        .random = run->step_count,
        .swept = calloc(run->node_count + 1, sizeof(float)),
        .leaves_met = calloc(run->node_count + 1, sizeof(bool))};
    step.failed = !step.taken || !step.crossings || !step.swept || !step.leaves_met;
    for (uint32_t index = 0; index < run->rail_count; index++) {
        const struct fs_rail_survey *rail = &cases->survey->rails[index];
        float flows = UNPLACED_LOAD * far_share(rail) * (float)rail->leaves.ports;
        bool limited = far_share(rail) < cases->rails[index].limit && !rail->leaves.one_distance;
        step.unplaced_left[index] = limited ? FS_MAX((uint32_t)flows, 2) : UINT32_MAX;
    }
    return step;
}

void fs_retest_step_clear(struct fs_retest_step *step)
{
    free(step->taken);
    free(step->crossings);
    free(step->swept);
    free(step->leaves_met);
}

bool fs_retest_port_is_free(const struct fs_retest_step *step, uint32_t node, uint32_t rail)
{
    uint32_t taken = step->taken[node];
    return !(taken >> rail & 1) && fs_run_port_usable(step->run, node, rail) &&
           (taken == 0 || !fs_run_overloads_pcie(step->run, node, taken | UINT32_C(1) << rail));
}

bool fs_retest_has_room(const struct fs_retest_step *step, uint32_t rail)
{
    return step->pairs_left > 0 && !(step->dead_rails >> rail & 1) &&
           (step->rails_left > 0 || fs_retest_uses_rail(step, rail));
}

/* NULL where paths between leaves are no bottleneck, or the node's leaf is unknown. */
static uint8_t *crossings_of(const struct fs_retest_step *step, uint32_t node, uint32_t index)
{
    const struct fs_rail_survey *rail = &step->cases->survey->rails[index];
    int leaf = rail->leaves.places[node].leaf;
    if (leaf == FS_NONE ||
        (far_share(rail) >= step->cases->rails[index].limit && rail->slow_cells == 0))
        return NULL;
    return &step->crossings[(size_t)leaf * step->run->rail_count + index];
}

static unsigned reversed(unsigned directions)
{
    return directions == FS_DUPLEX ? directions : directions ^ FS_DUPLEX;
}

static bool is_unplaced(const struct fs_retest_step *step, uint32_t a, uint32_t b, uint32_t rail)
{
    return fs_crossing_of(&step->cases->survey->rails[rail].leaves, a, b, NAN) ==
           FS_CROSSED_UNKNOWN;
}

/* A known leaf's uplinks carry one retest at a time in each direction. */
bool fs_retest_fits(const struct fs_retest_step *step, uint32_t a, uint32_t b, uint32_t rail,
                    unsigned directions)
{
    const uint8_t *at_a = crossings_of(step, a, rail);
    const uint8_t *at_b = crossings_of(step, b, rail);
    return a != b &&
           (at_a == at_b ||
            !((at_a && *at_a & directions) || (at_b && *at_b & reversed(directions)))) &&
           (step->unplaced_left[rail] > 0 || !is_unplaced(step, a, b, rail)) &&
           fs_retest_has_room(step, rail) && fs_retest_port_is_free(step, a, rail) &&
           fs_retest_port_is_free(step, b, rail);
}

void fs_retest_add(struct fs_retest_step *step, uint32_t a, uint32_t b, uint32_t rail,
                   enum fs_pair_directions directions)
{
    step->taken[a] |= UINT32_C(1) << rail;
    step->taken[b] |= UINT32_C(1) << rail;
    uint8_t *at_a = crossings_of(step, a, rail);
    uint8_t *at_b = crossings_of(step, b, rail);
    if (at_a && at_a != at_b)
        *at_a |= (uint8_t)directions;
    if (at_b && at_a != at_b)
        *at_b |= (uint8_t)reversed(directions);
    step->unplaced_left[rail] -= step->unplaced_left[rail] > 0 && is_unplaced(step, a, b, rail);
    step->rails_left -= !fs_retest_uses_rail(step, rail);
    step->rails_used |= UINT32_C(1) << rail;
    step->pairs_left--;
    step->failed |= !fs_step_plan_add(step->plan, a, b, rail, directions);
}
