#include "verdict/cases.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

#define MOST_REFERENCES 128
/* Software transports gain one way because the processor is freed, which no link can match. */
#define SOFTWARE_ONE_WAY_GAIN 1.1f

struct references {
    float shares[2][MOST_REFERENCES]; /* near, then far */
    size_t counts[2];
    uint32_t failed;
};

uint32_t fs_times_met(const struct fs_trials *trials, uint32_t partner)
{
    uint32_t times = 0;
    for (uint32_t i = 0; i < trials->count; i++)
        times += trials->items[i].partner == partner;
    return times;
}

bool fs_is_far_reference(const struct fs_survey *survey, uint32_t rail, uint32_t a, uint32_t b)
{
    uint32_t nodes = survey->run->node_count;
    if (survey->rails[rail].group_count > 0)
        return !fs_same_group(&survey->rails[rail], a, b);
    return nodes >= FS_FEWEST_FOR_FAR_REFERENCES && FS_MAX(a, b) - FS_MIN(a, b) >= nodes / 4;
}

static void add_trial(struct fs_trials *trials, const struct fs_cell *cell, uint16_t partner)
{
    if (trials->count < FS_COUNT(trials->items))
        trials->items[trials->count++] = (struct fs_trial){cell, partner};
}

/* The retested path between the two, in either direction, or FS_NONE. */
static int find_path(const struct fs_rail_survey *rail, uint32_t a, uint32_t b)
{
    if (!rail->ports[a].ends_path || !rail->ports[b].ends_path)
        return FS_NONE;
    for (uint32_t i = 0; i < FS_MIN(rail->path_count, FS_RETESTED_PATHS); i++) {
        const struct fs_path *path = &rail->paths[i];
        if ((path->src == a && path->dst == b) || (path->src == b && path->dst == a))
            return (int)i;
    }
    return FS_NONE;
}

bool fs_is_fair_partner(const struct fs_cases *cases, uint32_t rail, uint32_t node,
                        uint32_t partner)
{
    const struct fs_port_survey *ports = cases->survey->rails[rail].ports;
    const struct fs_port_case *own_case = cases->rails[rail].by_node[partner];
    int path = find_path(&cases->survey->rails[rail], node, partner);
    if (path != FS_NONE && cases->rails[rail].bad_again[path])
        return false;
    return ports[partner].cells > ports[partner].failed_cells && !ports[partner].dips &&
           ports[partner].speed >= ports[node].speed && (!own_case || fs_case_recovered(own_case));
}

static int path_of_cell(const struct fs_survey *survey, const struct fs_cell *cell)
{
    return cell->flags & FS_CELL_ONE_WAY
               ? FS_NONE
               : find_path(&survey->rails[cell->rail], cell->src, cell->dst);
}

static size_t first_retest_cell(const struct fs_run *run)
{
    size_t first = run->cell_count;
    while (first > 0 && run->steps[run->cells[first - 1].step].phase != FS_PHASE_SWEEP)
        first--;
    return first;
}

static void take_path_cells(struct fs_cases *cases)
{
    const struct fs_run *run = cases->survey->run;
    for (size_t i = first_retest_cell(run); i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        int path = path_of_cell(cases->survey, cell);
        if (path != FS_NONE && cases->survey->rails[cell->rail].paths[path].src == cell->src)
            add_trial(&cases->rails[cell->rail].paths[path], cell, cell->dst);
    }
}

static void take_reference(const struct fs_cases *cases, const struct fs_cell *cell,
                           struct references *references)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[cell->rail];
    bool far = fs_is_far_reference(cases->survey, cell->rail, cell->src, cell->dst);
    float share =
        fs_cell_free_gbps(cell) / (far ? rail->far_full : fs_pair_full(rail, cell->src, cell->dst));
    references->failed += !fs_status_has_rate(cell->status);
    if (share > 0 && references->counts[far] < MOST_REFERENCES)
        references->shares[far][references->counts[far]++] = share;
}

static void take_port_cell(struct fs_cases *cases, const struct fs_cell *cell, unsigned side,
                           bool confirming)
{
    struct fs_port_case *item =
        cases->rails[cell->rail].by_node[side == FS_TX ? cell->src : cell->dst];
    if (item)
        add_trial(confirming ? &item->duplex : &item->one_way[side], cell,
                  side == FS_TX ? cell->dst : cell->src);
}

static void take_cells(struct fs_cases *cases, struct references *references)
{
    const struct fs_run *run = cases->survey->run;
    for (size_t i = first_retest_cell(run); i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        struct fs_port_case *const *by_node = cases->rails[cell->rail].by_node;
        bool confirming = run->steps[cell->step].phase == FS_PHASE_CONFIRM;
        if (!by_node || path_of_cell(cases->survey, cell) != FS_NONE)
            continue;
        for (unsigned side = 0; side < FS_SIDES; side++)
            take_port_cell(cases, cell, side, confirming);
        if (!confirming && !by_node[cell->src] && !by_node[cell->dst] &&
            fs_cell_is_evidence(run, cell))
            take_reference(cases, cell, &references[cell->rail]);
    }
}

static float relative_deviation(float *shares, size_t count, float median)
{
    for (size_t i = 0; i < count; i++)
        shares[i] = fabsf(logf(shares[i] / median));
    return count >= 4 ? fs_quantile(shares, count, 0.5) / 0.674f : 0;
}

/* Where leaves are unknown, a pair taken for near may have collided on an uplink. */
static size_t drop_collisions(float *shares, size_t count, float limit)
{
    float top = fs_quantile(shares, count, 0.9);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (shares[i] >= limit * top)
            shares[kept++] = shares[i];
    return kept;
}

static void weigh_references(struct fs_cases *cases, uint32_t index, struct references *references)
{
    const struct fs_survey *survey = cases->survey;
    const struct fs_rail_survey *rail = &survey->rails[index];
    struct fs_rail_cases *own = &cases->rails[index];
    size_t near_count = references->counts[false];
    size_t far_count = references->counts[true];
    own->references_failed = references->failed > near_count + far_count + 1;
    if (fs_far_is_slower(rail) && rail->group_source != FS_GROUPS_GIVEN)
        near_count = drop_collisions(references->shares[false], near_count, rail->limit);
    float near = near_count >= 2 ? fs_quantile(references->shares[false], near_count, 0.5) : 1;
    float noise = relative_deviation(references->shares[false], near_count, near);
    /* Steady references outweigh a noisy sweep, though a handful can understate the noise. */
    float from_sweep = near_count >= 4 ? fminf(rail->noise, 2 * noise + 0.05f) : rail->noise;
    own->limit = fs_slow_limit(survey->options.threshold, fmaxf(noise, from_sweep));
    if (fs_is_software(survey->run))
        near = fminf(near, SOFTWARE_ONE_WAY_GAIN);
    own->far_references = (uint32_t)far_count;
    own->near_share = near;
    own->far_share = own->far_top_share = NAN;
    if (far_count >= 2) {
        own->far_share = fs_quantile(references->shares[true], far_count, 0.25);
        own->far_top_share = fs_quantile(references->shares[true], far_count, 1);
    } else {
        own->far_share = rail->group_count > 0 || fs_far_is_slower(rail) ? rail->usual_low : near;
    }
}

/* A port that broke at the very end of the sweep shows only as one bad path. */
static bool ends_bad_path(const struct fs_cases *cases, uint32_t rail, uint32_t node)
{
    const struct fs_path *paths = cases->survey->rails[rail].paths;
    for (uint32_t i = 0; i < FS_RETESTED_PATHS; i++)
        if (cases->rails[rail].bad_again[i] && (paths[i].src == node || paths[i].dst == node))
            return true;
    return false;
}

static void open_cases(struct fs_cases *cases, uint32_t index)
{
    const struct fs_run *run = cases->survey->run;
    struct fs_rail_cases *own = &cases->rails[index];
    for (uint32_t node = 0; node < run->node_count; node++) {
        const struct fs_port_survey *port = &cases->survey->rails[index].ports[node];
        if (port->concerns || (port->ends_path && ends_bad_path(cases, index, node))) {
            own->by_node[node] = &cases->items[cases->count++];
            *own->by_node[node] =
                (struct fs_port_case){.node = (uint16_t)node, .rail = (uint8_t)index};
            own->case_count++;
        } else if (port->cells > port->failed_cells && fs_run_port_usable(run, node, index)) {
            own->healthy_ports++;
        }
    }
}

struct fs_cases *fs_cases_create(const struct fs_survey *survey)
{
    const struct fs_run *run = survey->run;
    size_t candidates = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        for (uint32_t node = 0; node < run->node_count; node++)
            candidates += survey->rails[rail].ports[node].concerns ||
                          survey->rails[rail].ports[node].ends_path;

    struct fs_cases *cases = calloc(1, sizeof *cases);
    struct references *references = calloc(run->rail_count + 1, sizeof *references);
    bool ready =
        cases && references && (cases->items = calloc(candidates + 1, sizeof *cases->items));
    if (ready) {
        cases->survey = survey;
        take_path_cells(cases);
        fs_cases_weigh_paths(cases);
    }
    for (uint32_t rail = 0; ready && rail < run->rail_count; rail++) {
        cases->rails[rail].by_node = calloc(run->node_count + 1, sizeof(struct fs_port_case *));
        ready = cases->rails[rail].by_node != NULL;
        if (ready)
            open_cases(cases, rail);
    }
    if (ready) {
        take_cells(cases, references);
        for (uint32_t rail = 0; rail < run->rail_count; rail++)
            weigh_references(cases, rail, &references[rail]);
        fs_cases_weigh_ports(cases);
    } else {
        fs_cases_destroy(cases);
    }
    free(references);
    return ready ? cases : NULL;
}

void fs_cases_destroy(struct fs_cases *cases)
{
    if (!cases)
        return;
    for (size_t rail = 0; rail < FS_COUNT(cases->rails); rail++)
        free(cases->rails[rail].by_node);
    free(cases->items);
    free(cases);
}
