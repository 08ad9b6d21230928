#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "verdict/stages.h"

#define NOISE_DEVIATIONS 3.0f

bool fs_beyond_chance(uint64_t count, uint64_t trials, double rate, double chance)
{
    double k = (double)count;
    double n = (double)trials;
    if (count > trials || k <= n * rate)
        return false;
    /* The binomial's first term, and a geometric series that bounds the rest. */
    double first =
        lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) + k * log(rate) + (n - k) * log1p(-rate);
    double ratio = (n - k) / (k + 1) * rate / (1 - rate);
    return first - log1p(-ratio) < log(chance);
}

float fs_slow_limit(double threshold, float noise)
{
    return fminf((float)(1 - threshold / 100), expf(-NOISE_DEVIATIONS * noise));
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
    if (!fs_survey_groups(work))
        return false;
    fs_survey_noise(work);
    if (!fs_survey_distances(work) || !fs_survey_proof(work) || !fs_survey_failures(work) ||
        !fs_survey_slow_cells(work))
        return false;
    fs_survey_steadiness(work);
    fs_survey_partners(work);
    return true;
}

const struct fs_rail_survey *fs_survey_clearest_rail(const struct fs_survey *survey)
{
    const struct fs_rail_survey *clearest = &survey->rails[0];
    for (uint32_t rail = 1; rail < survey->run->rail_count; rail++)
        if (survey->rails[rail].placed_ports > clearest->placed_ports)
            clearest = &survey->rails[rail];
    return clearest;
}

static void clear_rail(struct fs_rail_survey *rail)
{
    free(rail->ports);
    free(rail->groups);
    *rail = (struct fs_rail_survey){0};
}

/* Rails are cabled alike, so one whose slow ports hide its leaves takes them from another. */
static bool borrow_groups(struct fs_survey *survey, struct fs_rail_work *work)
{
    const struct fs_rail_survey *donor = work->donor = fs_survey_clearest_rail(survey);
    for (work->index = 0; work->index < survey->run->rail_count; work->index++) {
        struct fs_rail_survey *rail = work->rail = &survey->rails[work->index];
        if (rail->group_source == FS_GROUPS_BY_LATENCY ||
            rail->placed_ports >= donor->placed_ports || rail->group_count > donor->group_count)
            continue;
        /* Where the donor's baseline is itself in doubt, far cells passed for near ones. */
        if (donor->group_source == FS_GROUPS_BY_RATE && donor->limit < rail->limit * rail->limit)
            continue;
        clear_rail(rail);
        if (!survey_rail(work))
            return false;
    }
    return true;
}

struct fs_survey *fs_survey_create(const struct fs_run *run,
                                   const struct fs_verdict_options *options)
{
    struct fs_survey *survey = calloc(1, sizeof *survey);
    if (!survey)
        return NULL;
    survey->run = run;
    survey->options = fs_verdict_options_resolve(options, run);
    struct fs_rail_work work = {.run = run, .threshold = survey->options.threshold};
    bool done = true;
    for (; done && work.index < run->rail_count; work.index++) {
        work.rail = &survey->rails[work.index];
        done = survey_rail(&work);
    }
    done = done && borrow_groups(survey, &work);
    fs_matrix_clear(&work.matrix);
    free(work.values);
    if (done)
        return survey;
    fs_survey_destroy(survey);
    return NULL;
}

void fs_survey_destroy(struct fs_survey *survey)
{
    if (!survey)
        return;
    for (size_t rail = 0; rail < FS_COUNT(survey->rails); rail++)
        clear_rail(&survey->rails[rail]);
    free(survey);
}
