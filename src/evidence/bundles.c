#include "evidence/bundles.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "evidence/cable_loads.h"

#define MOST_SAMPLES 1000000 /* of a large sweep, every nth step is enough */
#define FULL 0.7             /* of a bundle's room: under it, spare cables hide a slow one */
#define FEWEST_READINGS 24
#define FEWEST_SLOW 6
#define TIMES_AS_OFTEN 3
#define DEVIATIONS 6
#define LEAST_SHORTFALL 0.025
#define LEAST_UNDER_TABLES 0.15 /* routes by destination favour some leaves by themselves */

/* A reading between sound ports. Those of one class met the same load on each leg. */
struct sample {
    float share; /* of what its ports allow */
    uint32_t class;
    uint32_t full; /* a bit for each leg that was full, and as full as any of its others */
    bool taken;
    struct fs_route route;
};

struct sums {
    double count, sum, squares, expected;
    double crossings, slow, slow_sum; /* under any load; those slow for their class; their shares */
};

struct study {
    struct fs_cable_evidence *evidence;
    struct sums (*ports)[2]; /* their readings inside a leaf */
    struct fs_index classes;
    struct sample *samples;
    size_t count, capacity;
    struct sums *by_class, *by_leg, all;
    bool of_some; /* the kind of weakness that is being looked for */
    bool failed;
};

static double binomial_fit(double bad, double all)
{
    double good = all - bad;
    return (bad > 0 ? bad * log(bad / all) : 0) + (good > 0 ? good * log(good / all) : 0);
}

double fs_bundle_support(double bad, double all, double other_bad, double others)
{
    if (bad * others < other_bad * all)
        return 0;
    return binomial_fit(bad, all) + binomial_fit(other_bad, others) -
           binomial_fit(bad + other_bad, all + others);
}

static bool joins_sound_ports(const struct fs_cable_evidence *evidence,
                              const struct fs_routed *reading)
{
    return !isnan(reading->gbps) && fs_port_ran_well(evidence, reading->src) &&
           fs_port_ran_well(evidence, reading->dst);
}

static void add_near_readings(struct study *study, const struct fs_loads *loads)
{
    const int *leaves = study->evidence->wiring->leaves;
    for (const struct fs_routed *reading = loads->readings;
         reading < loads->readings + loads->count; reading++) {
        if (leaves[reading->src] != leaves[reading->dst] ||
            !joins_sound_ports(study->evidence, reading) ||
            fs_routed_is_slow(study->evidence, reading))
            continue;
        for (int side = 0; side < 2; side++) {
            struct sums *own = &study->ports[side ? reading->dst : reading->src][side];
            own->count++;
            own->sum += reading->gbps;
        }
    }
}

static double allowed_gbps(const struct study *study, size_t port, int side)
{
    const struct sums *own = &study->ports[port][side];
    return (own->sum + study->evidence->typical_gbps) / (own->count + 1);
}

static double fill_of(const struct fs_loads *loads, uint32_t leg)
{
    const uint32_t *ways;
    size_t width = fs_wiring_ways(loads->evidence->wiring, &leg, &ways);
    return loads->legs[leg].offered_gbps / loads->evidence->typical_gbps /
           ((double)width * loads->evidence->legs[*ways].room);
}

static void add_sample(struct study *study, const struct fs_loads *loads,
                       const struct fs_routed *reading)
{
    const struct fs_route *route = &reading->route;
    double fills[FS_MAX_LEGS], fullest = 0;
    uint64_t key = route->length;
    for (uint32_t i = 0; i < route->length; i++) {
        fills[i] = fill_of(loads, route->legs[i]);
        fullest = fmax(fullest, fills[i]);
        key = key << 8 | (uint64_t)fmin(round(8 * fills[i]), 255);
    }
    key = key << 12 | (uint64_t)fmin(round(32 * fullest), 4095);
    struct sample sample = {.share =
                                (float)(reading->gbps / fmin(allowed_gbps(study, reading->src, 0),
                                                             allowed_gbps(study, reading->dst, 1))),
                            .route = *route};
    for (uint32_t i = 0; i < route->length; i++)
        sample.full |= (uint32_t)(fills[i] >= FULL * fmax(fullest, 1)) << i;
    int known = fs_index_find(&study->classes, key);
    sample.class = known < 0 ? (uint32_t)study->classes.count : (uint32_t)known;
    study->failed |= !fs_index_set(&study->classes, key, (int)sample.class) ||
                     !FS_RESERVE(study->samples, study->capacity, study->count + 1);
    if (!study->failed)
        study->samples[study->count++] = sample;
}

static void gather_samples(struct study *study)
{
    struct fs_loads loads;
    size_t stride = 2 * (study->evidence->wiring->run->cell_count / MOST_SAMPLES / 2) + 1;
    fs_loads_open(&loads, study->evidence);
    while (fs_loads_next(&loads, false))
        add_near_readings(study, &loads);
    for (size_t step = 0; !study->failed && fs_loads_next(&loads, step % stride == 0); step++)
        for (size_t i = 0; i < loads.count; i++)
            if (loads.readings[i].route.length > 0 &&
                joins_sound_ports(study->evidence, &loads.readings[i]))
                add_sample(study, &loads, &loads.readings[i]);
    study->failed |= !fs_loads_close(&loads);
}

/* Each sample is held against the mean of its class. */
static void sum_up(struct study *study)
{
    memset(study->by_class, 0, study->classes.count * sizeof *study->by_class);
    memset(study->by_leg, 0, study->evidence->leg_count * sizeof *study->by_leg);
    study->all = (struct sums){0};
    const struct sample *end = study->samples + study->count;
    for (const struct sample *sample = study->samples; sample < end; sample++) {
        study->by_class[sample->class].count += !sample->taken;
        study->by_class[sample->class].sum += sample->taken ? 0 : sample->share;
    }
    for (const struct sample *sample = study->samples; sample < end; sample++) {
        const struct sums *class = &study->by_class[sample->class];
        if (sample->taken)
            continue;
        double expected = class->sum / class->count, shortfall = expected - sample->share;
        bool slow = sample->share < study->evidence->slow * expected;
        study->all.crossings++;
        study->all.slow += slow;
        for (uint32_t i = 0; i < sample->route.length; i++) {
            struct sums *leg = &study->by_leg[sample->route.legs[i]];
            leg->crossings++;
            leg->slow += slow;
            leg->slow_sum += slow ? sample->share : 0;
            if (!(sample->full >> i & 1))
                continue;
            leg->count++;
            leg->sum += shortfall;
            leg->squares += shortfall * shortfall;
            leg->expected += expected;
        }
    }
}

static bool is_under_tables(const struct fs_wiring *wiring, uint32_t leg)
{
    const uint32_t *ways;
    fs_wiring_ways(wiring, &leg, &ways);
    return wiring->distrust != FS_DISTRUST_RATES &&
           wiring->fabric->devices[fs_way_from(wiring->fabric, *ways)->device].guid;
}

/* Where each flow takes one cable, a few are slow. Returns a log likelihood; 0 if it is chance. */
static double weakness_of_some(const struct study *study, uint32_t leg)
{
    const struct sums *own = &study->by_leg[leg];
    double other_slow = study->all.slow - own->slow, others = study->all.crossings - own->crossings;
    if (own->slow < FEWEST_SLOW ||
        own->slow * others < TIMES_AS_OFTEN * other_slow * own->crossings ||
        is_under_tables(study->evidence->wiring, leg))
        return 0;
    double support = fs_bundle_support(own->slow, own->crossings, other_slow, others);
    return support >= DEVIATIONS * DEVIATIONS / 2.0 ? support : 0;
}

/* Where packets are sprayed, all are a little slower. Returns the spread that this accounts for. */
static double weakness_of_all(const struct study *study, uint32_t leg)
{
    const struct fs_wiring *wiring = study->evidence->wiring;
    const struct sums *own = &study->by_leg[leg];
    if (own->count < FEWEST_READINGS)
        return 0;
    const uint32_t *ways;
    double width = (double)fs_wiring_ways(wiring, &leg, &ways);
    double least = fmax(is_under_tables(wiring, leg) ? LEAST_UNDER_TABLES : LEAST_SHORTFALL,
                        (1 - study->evidence->slow) / 2 / width);
    double mean = own->sum / own->count;
    double error = sqrt(fmax(own->squares / own->count - mean * mean, 0) / own->count);
    return own->sum > least * own->expected && mean > DEVIATIONS * error ? own->sum * mean : 0;
}

static double weakness(const struct study *study, uint32_t leg)
{
    if (leg < study->evidence->wiring->way_count)
        return 0;
    return study->of_some ? weakness_of_some(study, leg) : weakness_of_all(study, leg);
}

static bool crosses(const struct sample *sample, uint32_t leg)
{
    for (uint32_t i = 0; i < sample->route.length; i++)
        if (sample->route.legs[i] == leg)
            return true;
    return false;
}

/* Other legs stay in the set if they explain the same samples nearly as well. */
static struct fs_weak_bundle take_bundle(struct study *study, uint32_t best, double *weaknesses)
{
    const struct sums *own = &study->by_leg[best];
    double typical = study->evidence->typical_gbps;
    struct fs_weak_bundle bundle = {.legs = {best}, .leg_count = 1};
    if (study->of_some) {
        bundle.readings = (uint32_t)own->crossings;
        bundle.slow_readings = (uint32_t)own->slow;
        bundle.gbps = (float)(typical * own->slow_sum / own->slow);
        bundle.baseline_gbps = (float)typical;
    } else {
        bundle.readings = (uint32_t)own->count;
        bundle.gbps = (float)(typical * (own->expected - own->sum) / own->count);
        bundle.baseline_gbps = (float)(typical * own->expected / own->count);
    }
    for (size_t i = 0; i < study->count; i++)
        study->samples[i].taken |= crosses(&study->samples[i], best);
    sum_up(study);
    for (uint32_t leg = 0; leg < study->evidence->leg_count; leg++)
        if (leg != best && 2 * weaknesses[leg] > weaknesses[best] && weakness(study, leg) == 0 &&
            bundle.leg_count < FS_COUNT(bundle.legs))
            bundle.legs[bundle.leg_count++] = leg;
    return bundle;
}

static size_t list_weak_bundles(struct study *study, double *weaknesses,
                                struct fs_weak_bundle found[FS_MOST_WEAK_BUNDLES])
{
    size_t count = 0;
    sum_up(study);
    while (count < FS_MOST_WEAK_BUNDLES) {
        uint32_t best = 0;
        for (uint32_t leg = 0; leg < study->evidence->leg_count; leg++)
            if ((weaknesses[leg] = weakness(study, leg)) > weaknesses[best])
                best = leg;
        if (weaknesses[best] > 0)
            found[count++] = take_bundle(study, best, weaknesses);
        else if (study->of_some)
            study->of_some = false;
        else
            break;
    }
    return count;
}

bool fs_find_weak_bundles(struct fs_cable_evidence *sweep,
                          struct fs_weak_bundle found[FS_MOST_WEAK_BUNDLES], size_t *count)
{
    struct study study = {.evidence = sweep,
                          .of_some = true,
                          .ports = calloc(sweep->wiring->port_count + 1, sizeof *study.ports)};
    if (study.ports)
        gather_samples(&study);
    study.by_class = calloc(study.classes.count + 1, sizeof *study.by_class);
    study.by_leg = calloc(sweep->leg_count + 1, sizeof *study.by_leg);
    double *weaknesses = calloc(sweep->leg_count + 1, sizeof *weaknesses);
    bool ready = study.ports && !study.failed && study.by_class && study.by_leg && weaknesses;
    *count = ready && study.count > 0 ? list_weak_bundles(&study, weaknesses, found) : 0;
    fs_index_clear(&study.classes);
    free(study.ports);
    free(study.samples);
    free(study.by_class);
    free(study.by_leg);
    free(weaknesses);
    return ready;
}
