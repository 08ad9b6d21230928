/* Each leaf's uplinks against those of the others. Oversubscription slows every leaf alike. */
#include <stdlib.h>

#include "base/array.h"
#include "evidence/loads.h"

#define MARGIN 0.94f   /* on top of the limit: leaves differ in load more than ports do */
#define DEVIATIONS 2.0 /* of the two means that are compared */
#define SAME_PEAK 0.95f
#define LUCKY_LEAVES 0.2
#define FEWEST_FOR_PEAK 3 /* ports: with fewer, their partners' leaves set it */
#define UNEVEN_FACTOR 4
#define UNEVEN_CHANCE 1e-9 /* small, since the cells of one step are slow together */

struct sample {
    double sum, squares;
    uint32_t count;
    uint64_t compared, slow;
};

static double mean_of(const struct sample *sample)
{
    return sample->count ? sample->sum / sample->count : NAN;
}

/* The variance of the mean. Both directions of a pair tend to agree, so they count as one. */
static double doubt_of(const struct sample *sample)
{
    double mean = mean_of(sample);
    return sample->count > 2
               ? 2 * fmax(0, sample->squares / sample->count - mean * mean) / (sample->count - 2)
               : INFINITY;
}

/* Each leaf's cells with the leaves that are not slow. Returns their median, where neither is. */
static float take_samples(struct fs_rail_work *work, struct sample *samples)
{
    const struct fs_rail_survey *rail = work->rail;
    size_t count = 0;
    for (uint32_t leaf = 0; leaf < rail->leaves.count; leaf++)
        samples[leaf] = (struct sample){0};
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        int own = rail->leaves.places[node].leaf;
        if (own == FS_NONE)
            continue;
        /* A candidate's own retests speak for its slow cells. */
        if (!rail->ports[node].concerns) {
            samples[own].compared += rail->ports[node].far_compared;
            samples[own].slow += rail->ports[node].far_slow;
        }
        FS_EACH_PORT_EDGE (edge, &work->matrix, node) {
            int other = rail->leaves.places[edge->peer].leaf;
            if (other == FS_NONE || other == own || rail->uplinks[other].slow ||
                !fs_is_sound(rail, node) || !fs_is_sound(rail, edge->peer) ||
                !fs_is_far_edge(rail, node, edge))
                continue;
            double share = edge->gbps / rail->far_full;
            samples[own].sum += share;
            samples[own].squares += share * share;
            samples[own].count++;
            if (!rail->uplinks[own].slow)
                work->values[count++] = (float)share;
        }
    }
    return fs_quantile(work->values, count, 0.5);
}

/* Rates cannot tell leaves apart that reach each other at no cost, so a large group may be several.
 */
static bool may_be_several_leaves(const struct fs_rail_work *work, uint32_t leaf)
{
    const struct fs_leaves *leaves = &work->rail->leaves;
    return leaves->listed == 0 && isnan(leaves->near_latency_us) &&
           leaves->largest >= 2 * leaves->sizes[leaf] && 2 * leaves->largest >= leaves->placed;
}

/*
 * The most that another leaf shows this one should reach. A fuller leaf shares its uplinks among
 * more ports, so a smaller one vouches only for the same total.
 */
static float expected_reach(const struct fs_rail_work *work, const struct sample *samples,
                            uint32_t leaf, double deviations)
{
    const struct fs_leaves *leaves = &work->rail->leaves;
    double own_doubt = deviations > 0 ? doubt_of(&samples[leaf]) : 0;
    double expected = may_be_several_leaves(work, leaf) ? 1 - deviations * sqrt(own_doubt) : NAN;
    for (uint32_t other = 0; other < leaves->count; other++) {
        if (other == leaf || samples[other].count == 0)
            continue;
        double scale = fmin(1, (double)leaves->sizes[other] / leaves->sizes[leaf]);
        double doubt = deviations > 0 ? own_doubt + scale * scale * doubt_of(&samples[other]) : 0;
        expected = fmax(expected, scale * mean_of(&samples[other]) - deviations * sqrt(doubt));
    }
    return (float)expected;
}

/* The leaf's peak over that of the other leaves that carried the most, bar a lucky few. */
static float peak_ratio(struct fs_rail_work *work, const struct fs_leaf_loads *loads, uint32_t leaf,
                        unsigned side)
{
    size_t count = 0;
    for (uint32_t other = 0; other < work->rail->leaves.count; other++) {
        work->values[count] = fs_leaf_peak_ratio(loads, leaf, other, side);
        /* One that had less to carry proves nothing by carrying less. */
        bool idler =
            loads->fullest[other][side] < loads->fullest[leaf][side] && work->values[count] > 1;
        count += other != leaf && work->values[count] >= 0 && !idler;
    }
    return count == 0 && work->matrix.timed ? 1 : fs_quantile(work->values, count, LUCKY_LEAVES);
}

/*
 * Means differ by design too, as between the pods of three tiers, and peaks by luck. So one decides
 * only where the other does not speak against it.
 */
static void compare_leaf(struct fs_rail_work *work, const struct sample *samples, uint32_t leaf,
                         float limit, double deviations)
{
    struct fs_uplinks *uplinks = &work->rail->uplinks[leaf];
    float reach = uplinks->reach = (float)mean_of(&samples[leaf]);
    uplinks->expected = expected_reach(work, samples, leaf, deviations);
    float worse = fs_telling_peak(work->rail, uplinks->peak);
    float better = fmaxf(uplinks->peak[FS_TX], uplinks->peak[FS_RX]);
    /* Two leaves that mostly meet each other share their mean, whichever is slow. */
    const struct fs_leaves *leaves = &work->rail->leaves;
    bool mirrored = leaves->sizes[leaf] + leaves->largest >= 0.8 * leaves->placed &&
                    2 * leaves->sizes[leaf] > leaves->largest;
    bool as_good = !mirrored && reach >= SAME_PEAK * expected_reach(work, samples, leaf, 0);
    bool several = may_be_several_leaves(work, leaf);
    bool by_mean = reach < limit * uplinks->expected && (!(worse > SAME_PEAK) || several);
    bool by_both = better < MARGIN * work->limit &&
                   reach < work->same_rate * expected_reach(work, samples, leaf, deviations / 2);
    bool by_peak = better < work->limit * MARGIN * work->limit &&
                   leaves->sizes[leaf] >= FEWEST_FOR_PEAK && !as_good;
    uplinks->slow = by_mean || by_both || by_peak;
    uplinks->by_peak = !by_mean;
    uplinks->doubted = leaves->sizes[leaf] > 1 && !as_good && !several &&
                       (better < work->same_rate || (uplinks->slow && worse <= SAME_PEAK));
}

static void compare_leaves(struct fs_rail_work *work, const struct sample *samples, float limit,
                           double deviations)
{
    for (uint32_t leaf = 0; leaf < work->rail->leaves.count; leaf++)
        compare_leaf(work, samples, leaf, limit, deviations);
}

/* One bad cable among several slows only the flows that cross it. */
static void find_uneven_leaves(struct fs_rail_work *work, const struct sample *samples)
{
    const struct fs_leaves *leaves = &work->rail->leaves;
    for (uint32_t leaf = 0; leaf < leaves->count; leaf++) {
        const struct sample *own = &samples[leaf];
        /* Its slow cells count at their far ends too. */
        double slow = -(double)own->slow;
        double compared = -(double)own->compared;
        bool has_like = false;
        for (uint32_t other = 0; other < leaves->count; other++) {
            slow += other == leaf ? 0 : (double)samples[other].slow;
            compared += other == leaf ? 0 : (double)samples[other].compared;
            has_like |= other != leaf && leaves->sizes[other] >= leaves->sizes[leaf];
        }
        double rate = fs_frequency(slow, compared);
        work->rail->uplinks[leaf].slow_share = (float)own->slow / (float)own->compared;
        work->rail->uplinks[leaf].uneven =
            has_like && leaves->sizes[leaf] > 1 &&
            (double)own->slow > UNEVEN_FACTOR * rate * (double)own->compared &&
            fs_beyond_chance(own->slow, own->compared, rate, UNEVEN_CHANCE);
    }
}

bool fs_survey_uplinks(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    rail->between_sound_leaves = rail->usual;
    if (!rail->leaves.complete || rail->leaves.count < 2)
        return true;
    struct fs_leaf_loads loads;
    bool ready = fs_leaf_loads_read(&loads, work);
    for (uint32_t leaf = 0; ready && leaf < rail->leaves.count; leaf++)
        for (unsigned side = 0; side < FS_SIDES; side++) {
            struct fs_uplinks *uplinks = &rail->uplinks[leaf];
            uplinks->peak[side] = peak_ratio(work, &loads, leaf, side);
            uplinks->due[side] = fs_leaf_peak(&loads, leaf, side) / uplinks->peak[side];
        }
    fs_leaf_loads_clear(&loads);
    struct sample *samples = ready ? calloc(rail->leaves.count, sizeof *samples) : NULL;
    if (!samples)
        return false;
    /* A slow leaf lowers every other leaf's mean, so a first look sets the likely ones aside. */
    take_samples(work, samples);
    compare_leaves(work, samples, work->same_rate, DEVIATIONS / 2);
    take_samples(work, samples);
    compare_leaves(work, samples, MARGIN * work->limit, DEVIATIONS);
    rail->between_sound_leaves = take_samples(work, samples);
    find_uneven_leaves(work, samples);
    free(samples);
    return true;
}
