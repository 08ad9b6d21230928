/* Sorts the retests by the port or path that they speak of, and has the rule weigh them. */
#include "verdict/cases.h"

#include <stdlib.h>

#include "base/array.h"
#include "verdict/rule.h"

/* Software transports gain one way because the processor is freed, which no link can match. */
#define SOFTWARE_ONE_WAY_GAIN 1.1f
#define FEWEST_FOR_NOISE 6

uint32_t fs_times_met(const struct fs_trials *trials, uint32_t partner)
{
    uint32_t times = 0;
    for (uint32_t i = 0; i < trials->count; i++)
        times += trials->items[i].peer == partner;
    return times;
}

/* What such a port did in the sweep is no promise for the retests. */
static bool may_have_declined(const struct fs_cases *cases, uint32_t rail, uint32_t node)
{
    const struct fs_port_survey *port = &cases->survey->rails[rail].ports[node];
    bool only_weak = port->concerns && !(port->concerns & ~(unsigned)(FS_WEAK | FS_CORRUPTED));
    return (port->dips || (cases->rails[rail].by_node[node] && !only_weak)) &&
           !fs_is_bare_matrix(cases->survey->run);
}

float fs_shown_gbps(const struct fs_cases *cases, uint32_t rail, uint32_t node, unsigned side)
{
    const struct fs_port_survey *port = &cases->survey->rails[rail].ports[node];
    float retested = cases->rails[rail].retested[node][side] / cases->rails[rail].gain;
    return may_have_declined(cases, rail, node) ? retested : fmaxf(retested, port->level[side]);
}

bool fs_vouches(const struct fs_cases *cases, uint32_t rail, uint32_t node, unsigned side,
                uint32_t partner, float gbps)
{
    const struct fs_port_survey *ports = cases->survey->rails[rail].ports;
    float shown = sqrtf(cases->rails[rail].limit) * fs_shown_gbps(cases, rail, partner, !side);
    /* Where rates were held down on purpose, to work at all is all that a port can show. */
    if (isnan(ports[partner].full))
        return gbps == 0 && !ports[partner].concerns && ports[partner].cells > 0;
    /* A faulty switch takes the same share from links of every speed. */
    return shown > gbps && !(shown / ports[partner].full <= gbps / ports[node].full);
}

bool fs_stood_out(const struct fs_port_survey *port)
{
    for (unsigned side = 0; side < FS_SIDES; side++)
        if (port->slow[side] > 0 && 2 * port->slow[side] >= port->compared[side])
            return true;
    uint32_t near = port->compared[FS_TX] + port->compared[FS_RX] - port->far_compared;
    uint32_t near_slow = port->slow[FS_TX] + port->slow[FS_RX] - port->far_slow;
    return port->concerns & (FS_PARTLY_SLOW | FS_SLOW_LATELY) ||
           (near_slow >= 2 && 2 * near_slow >= near);
}

bool fs_is_crowded_out(const struct fs_cases *cases, const struct fs_port_case *item)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    float usual = fs_far_gbps(rail, rail->crowded ? rail->bulk : rail->usual, port->full);
    float same_rate = fs_same_rate(cases->survey->threshold);
    if (!(usual < port->full) || rail->leaves.one_distance || port->concerns & ~(unsigned)FS_WEAK)
        return false;
    for (unsigned side = 0; side < FS_SIDES; side++) {
        if (port->level[side] < same_rate * same_rate * usual)
            return false;
        for (uint32_t i = 0; i < port->edge_count[side]; i++)
            if (fs_is_near(rail, item->node, &port->edges[side][i]))
                return false;
    }
    return true;
}

static void add_trial(struct fs_trials *trials, const struct fs_cell *cell, uint16_t partner)
{
    if (trials->count < FS_COUNT(trials->items))
        trials->items[trials->count++] = fs_edge_to(cell, partner);
    if (!trials->failed && cell->error)
        trials->failed = cell;
}

/* The retested path that the cell measured, in either direction, or FS_NONE. */
static int path_of_cell(const struct fs_survey *survey, const struct fs_cell *cell)
{
    const struct fs_rail_survey *rail = &survey->rails[cell->rail];
    if (cell->flags & FS_CELL_ONE_WAY || !rail->ports[cell->src].ends_path)
        return FS_NONE;
    for (uint32_t i = 0; i < FS_MIN(rail->path_count, FS_RETESTED_PATHS); i++) {
        const struct fs_path *path = &rail->paths[i];
        if ((path->src == cell->src && path->dst == cell->dst) ||
            (path->src == cell->dst && path->dst == cell->src))
            return (int)i;
    }
    return FS_NONE;
}

static void take_path_cells(struct fs_cases *cases)
{
    const struct fs_run *run = cases->survey->run;
    for (size_t i = cases->first_retest; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        int path = path_of_cell(cases->survey, cell);
        if (path != FS_NONE && cases->survey->rails[cell->rail].paths[path].src == cell->src)
            add_trial(&cases->rails[cell->rail].paths[path], cell, cell->dst);
    }
}

static void take_port_cells(struct fs_cases *cases)
{
    const struct fs_run *run = cases->survey->run;
    for (size_t i = cases->first_retest; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        struct fs_rail_cases *own = &cases->rails[cell->rail];
        const uint16_t ends[FS_SIDES] = {cell->src, cell->dst};
        own->controls += !own->by_node[cell->src] && !own->by_node[cell->dst];
        if (fs_status_has_rate(cell->status))
            own->last_worked = cell->step;
        for (unsigned side = 0; fs_cell_is_evidence(run, cell) && side < FS_SIDES; side++) {
            struct fs_port_case *item = own->by_node[ends[side]];
            float *best = &own->retested[ends[side]][side];
            *best = fmaxf(*best, fs_cell_free_gbps(cell));
            if (item && cell->flags & FS_CELL_ONE_WAY)
                add_trial(&item->one_way[side], cell, ends[!side]);
            else if (item && run->steps[cell->step].phase == FS_PHASE_CONFIRM &&
                     path_of_cell(cases->survey, cell) == FS_NONE)
                add_trial(&item->duplex, cell, ends[!side]);
        }
    }
}

/* The fastest one-way retests show what a sound port reaches alone, and how steadily. */
static void calibrate(struct fs_cases *cases, uint32_t index, float *shares)
{
    const struct fs_survey *survey = cases->survey;
    const struct fs_rail_survey *rail = &survey->rails[index];
    struct fs_rail_cases *own = &cases->rails[index];
    float widest = fs_healthy_limit(survey->threshold, INFINITY);
    size_t count = 0;
    for (size_t i = cases->first_retest; i < survey->run->cell_count; i++) {
        const struct fs_cell *cell = &survey->run->cells[i];
        float share = fs_cell_free_gbps(cell) /
                      fs_pair_full(&survey->rails[cell->rail], cell->src, cell->dst);
        if (cell->rail == index && cell->flags & FS_CELL_ONE_WAY && share >= widest)
            shares[count++] = share;
    }
    float top = count >= 2 ? fs_top_rate(shares, count, fs_same_rate(survey->threshold)) : 1;
    own->gain =
        FS_CLAMP(top, 1, fs_run_is_software(survey->run) ? SOFTWARE_ONE_WAY_GAIN : INFINITY);
    size_t steady = 0;
    for (size_t i = 0; i < count; i++)
        if (shares[i] >= top)
            shares[steady++] = shares[i];
    /* A handful of readings can understate the noise. */
    float noise = logf(fs_quantile(shares, steady, 0.5) / top) / 0.674f;
    own->noise =
        2 * steady >= FEWEST_FOR_NOISE ? fminf(rail->noise, 2 * noise + 0.04f) : rail->noise;
    own->limit = fs_slow_limit(survey->threshold, own->noise);
}

/* A port that broke at the very end of the sweep shows only as one bad path. */
static bool is_candidate(const struct fs_cases *cases, uint32_t index, uint32_t node)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[index];
    for (uint32_t i = 0; rail->ports[node].ends_path && i < FS_RETESTED_PATHS; i++)
        if (cases->rails[index].bad_again[i] &&
            (rail->paths[i].src == node || rail->paths[i].dst == node))
            return true;
    return rail->ports[node].concerns;
}

static bool open_cases(struct fs_cases *cases)
{
    const struct fs_run *run = cases->survey->run;
    size_t count = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        for (uint32_t node = 0; node < run->node_count; node++)
            count += is_candidate(cases, rail, node);
    cases->items = calloc(count + 1, sizeof *cases->items);
    for (uint32_t rail = 0; cases->items && rail < run->rail_count; rail++) {
        struct fs_rail_cases *own = &cases->rails[rail];
        own->last_worked = cases->survey->rails[rail].last_worked;
        own->by_node = calloc(run->node_count + 1, sizeof(struct fs_port_case *));
        own->retested = calloc(run->node_count + 1, sizeof *own->retested);
        if (!own->by_node || !own->retested)
            return false;
        for (uint32_t node = 0; node < run->node_count; node++) {
            const struct fs_port_survey *port = &cases->survey->rails[rail].ports[node];
            if (is_candidate(cases, rail, node)) {
                own->by_node[node] = &cases->items[cases->count++];
                own->by_node[node]->node = (uint16_t)node;
                own->by_node[node]->rail = (uint8_t)rail;
            } else if (port->cells > port->failed_cells && fs_run_port_usable(run, node, rail)) {
                own->healthy_ports++;
            }
        }
    }
    return cases->items != NULL;
}

static bool weigh(struct fs_cases *cases)
{
    const struct fs_run *run = cases->survey->run;
    take_path_cells(cases);
    fs_weigh_paths(cases);
    float *shares = calloc(run->cell_count - cases->first_retest + 1, sizeof *shares);
    bool ready = shares && open_cases(cases);
    for (uint32_t rail = 0; ready && rail < run->rail_count; rail++)
        calibrate(cases, rail, shares);
    free(shares);
    if (!ready)
        return false;
    take_port_cells(cases);
    if (!fs_weigh_ports(cases))
        return false;
    fs_weigh_recoveries(cases);
    return fs_weigh_leaves(cases);
}

struct fs_cases *fs_cases_create(const struct fs_survey *survey, const struct fs_port_signs *signs)
{
    const struct fs_run *run = survey->run;
    struct fs_cases *cases = calloc(1, sizeof *cases);
    if (!cases)
        return NULL;
    cases->survey = survey;
    cases->signs = signs;
    cases->first_retest = run->cell_count;
    while (cases->first_retest > 0 &&
           run->steps[run->cells[cases->first_retest - 1].step].phase != FS_PHASE_SWEEP)
        cases->first_retest--;
    if (weigh(cases))
        return cases;
    fs_cases_destroy(cases);
    return NULL;
}

void fs_cases_destroy(struct fs_cases *cases)
{
    if (!cases)
        return;
    for (size_t rail = 0; rail < FS_COUNT(cases->rails); rail++) {
        free(cases->rails[rail].by_node);
        free(cases->rails[rail].leaves);
        free(cases->rails[rail].retested);
    }
    free(cases->items);
    free(cases);
}
