#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "evidence/stages.h"

/* The usual rate of the cells in which a path held two sound ports down. */
static float held_down_gbps(struct fs_rail_work *work)
{
    const struct fs_rail_survey *rail = work->rail;
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        FS_EACH_EDGE (edge, &work->matrix, node, FS_TX)
            if (fs_is_sound(rail, node) && fs_is_sound(rail, edge->peer) &&
                fs_edge_share(rail, node, edge) < work->same_rate)
                work->values[count++] = edge->gbps;
    return fs_quantile(work->values, count, 0.5);
}

static bool find_leaves(struct fs_rail_work *work)
{
    struct fs_rate_clues clues = {work->values, work->same_rate, held_down_gbps(work)};
    for (uint32_t node = 0; node < work->run->node_count; node++)
        memcpy(&work->values[node * FS_SIDES], work->rail->ports[node].level,
               FS_SIDES * sizeof(float));
    struct fs_rail_survey *rail = work->rail;
    return fs_leaves_build(&rail->leaves, work->wiring, work->index, &work->matrix, &clues) &&
           (rail->uplinks = calloc(work->run->node_count + 1, sizeof *rail->uplinks));
}

/* The matrix goes with its rail, but the rule weighs each cell of a candidate. */
static bool keep_edges(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    for (uint32_t i = 0; i < FS_MIN(rail->path_count, FS_RETESTED_PATHS); i++)
        rail->ports[rail->paths[i].src].ends_path = rail->ports[rail->paths[i].dst].ends_path =
            true;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        struct fs_port_survey *port = &rail->ports[node];
        for (unsigned side = 0; (port->concerns || port->ends_path) && side < FS_SIDES; side++) {
            const struct fs_edge *first = fs_edges(&work->matrix, node, side);
            size_t count = (size_t)(fs_edges(&work->matrix, node, side + 1) - first);
            if (!(port->edges[side] = calloc(count + 1, sizeof *first)))
                return false;
            memcpy(port->edges[side], first, count * sizeof *first);
            port->edge_count[side] = (uint32_t)count;
        }
    }
    return true;
}

static bool survey_rail(struct fs_rail_work *work)
{
    size_t nodes = work->run->node_count;
    work->rail->ports = calloc(nodes + 1, sizeof *work->rail->ports);
    if (!work->rail->ports || !fs_matrix_build(&work->matrix, work->run, work->index))
        return false;
    free(work->values);
    work->values = calloc(work->matrix.edge_count + FS_SIDES * nodes + 1, sizeof *work->values);
    if (!work->values)
        return false;
    fs_survey_levels(work);
    if (!find_leaves(work))
        return false;
    fs_survey_near_levels(work);
    fs_survey_noise(work);
    fs_survey_usual_rates(work);
    if (!fs_survey_failures(work) || !fs_survey_slow_cells(work) || !fs_survey_uplinks(work))
        return false;
    fs_survey_steadiness(work);
    fs_survey_spectra(work);
    return keep_edges(work);
}

const struct fs_rail_survey *fs_survey_clearest_rail(const struct fs_survey *survey)
{
    const struct fs_rail_survey *clearest = &survey->rails[0];
    for (uint32_t rail = 1; rail < survey->run->rail_count; rail++)
        if (survey->rails[rail].leaves.placed > clearest->leaves.placed)
            clearest = &survey->rails[rail];
    return clearest;
}

/* A dead port has no latency, and a very slow one is as slow near as far. */
static bool place_silent_ports(struct fs_survey *survey)
{
    uint32_t nodes = survey->run->node_count;
    const struct fs_leaves *donor = &fs_survey_clearest_rail(survey)->leaves;
    bool *silent = calloc(nodes + 1, sizeof *silent);
    bool done = silent != NULL;
    for (uint32_t index = 0; done && index < survey->run->rail_count; index++) {
        struct fs_rail_survey *rail = &survey->rails[index];
        for (uint32_t node = 0; node < nodes; node++)
            silent[node] = rail->ports[node].concerns &&
                           !fs_latency_tells(&rail->leaves, rail->ports[node].latency_us);
        done = fs_leaves_borrow(&rail->leaves, donor, silent, nodes);
    }
    free(silent);
    return done;
}

struct fs_survey *fs_survey_create(const struct fs_wiring *wiring, double threshold,
                                   const bool *left_out)
{
    const struct fs_run *run = wiring->run;
    struct fs_survey *survey = calloc(1, sizeof *survey);
    if (!survey)
        return NULL;
    survey->run = run;
    survey->threshold = threshold;
    struct fs_rail_work work = {
        .survey = survey, .run = run, .wiring = wiring, .same_rate = fs_same_rate(threshold)};
    work.matrix.left_out = left_out;
    bool done = true;
    for (; done && work.index < run->rail_count; work.index++) {
        work.rail = &survey->rails[work.index];
        done = survey_rail(&work);
    }
    fs_matrix_clear(&work.matrix);
    free(work.values);
    if (done && place_silent_ports(survey))
        return survey;
    fs_survey_destroy(survey);
    return NULL;
}

void fs_survey_destroy(struct fs_survey *survey)
{
    if (!survey)
        return;
    for (struct fs_rail_survey *rail = survey->rails; rail < survey->rails + FS_MAX_RAILS; rail++) {
        for (uint32_t node = 0; rail->ports && node < survey->run->node_count; node++)
            for (unsigned side = 0; side < FS_SIDES; side++)
                free(rail->ports[node].edges[side]);
        free(rail->ports);
        free(rail->uplinks);
        fs_leaves_clear(&rail->leaves);
    }
    free(survey);
}
