#include "diagnose/activity.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "diagnose/rates.h"

#define SAMPLE_BUDGET 100000 /* observations, over all ports */
#define FEWEST_SAMPLED_STEPS 8
#define CLOSE_LOOK_BUDGET 200000
#define FEWEST_CLOSE_LOOKS 8
#define LONGEST_RANGE 64 /* steps that one delta of a slow counter may cover */
#define ROWS_IN_RANGE 16
#define ROWS_PAST_RANGE 2

struct loader {
    struct fs_activities *activities;
    struct fs_store *store;
    const struct fs_run *run;
    size_t rows;
    uint32_t longest_range; /* steps past the first, of the counters seen so far */
};

static size_t port_index(const struct fs_run *run, uint32_t node, uint32_t rail)
{
    return (size_t)node * run->rail_count + rail;
}

static bool observe(struct fs_activity *activity, const struct fs_cell *cell, uint16_t partner)
{
    if (!activity->count || activity->observations[activity->count - 1].step != cell->step) {
        if (!FS_RESERVE(activity->observations, activity->capacity, activity->count + 1))
            return false;
        activity->observations[activity->count++] =
            (struct fs_observation){.step = cell->step, .partner = partner};
    }
    activity->observations[activity->count - 1].moved |= fs_status_has_rate(cell->status);
    return true;
}

/* Either mask may be NULL, for all. */
static bool observe_cells(const struct loader *loader, const bool *steps, const bool *ports)
{
    const struct fs_run *run = loader->run;
    struct fs_activity *activities = loader->activities->ports;
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        if (steps && !steps[cell->step])
            continue;
        size_t src = port_index(run, cell->src, cell->rail);
        size_t dst = port_index(run, cell->dst, cell->rail);
        if (((!ports || ports[src]) && !observe(&activities[src], cell, cell->dst)) ||
            ((!ports || ports[dst]) && !observe(&activities[dst], cell, cell->src)))
            return false;
    }
    return true;
}

static size_t first_from(const struct fs_activity *activity, uint32_t step)
{
    size_t low = 0;
    for (size_t high = activity->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (activity->observations[middle].step < step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool take_counter(void *context, const struct fs_counter *counter, struct fs_error *error)
{
    (void)error;
    struct loader *loader = context;
    size_t port = port_index(loader->run, counter->node, counter->rail);
    struct fs_activity *activity = &loader->activities->ports[port];
    unsigned signal = counter->delta.signal;
    double rate = fs_counter_rate(counter, &loader->run->ports[port]);
    loader->rows++;
    loader->longest_range = FS_MAX(loader->longest_range, counter->last_step - counter->first_step);
    if (rate == 0)
        return true;
    activity->total[signal] += (float)counter->delta.value;
    activity->intervals[signal] += activity->counted_to[signal] != counter->last_step + 1;
    activity->counted_to[signal] = counter->last_step + 1;
    for (size_t i = first_from(activity, counter->first_step);
         i < activity->count && activity->observations[i].step <= counter->last_step; i++) {
        struct fs_observation *observation = &activity->observations[i];
        observation->rates[signal] = fs_rate_combine(signal, observation->rates[signal], rate);
        observation->shared |= counter->first_step != counter->last_step;
    }
    return true;
}

static bool scan(struct loader *loader, struct fs_counter_filter filter, struct fs_error *error)
{
    return fs_store_scan_counters(loader->store, loader->run, &filter, take_counter, loader, error);
}

/* Slow counters are stored with a later step, so each sample reads on while that stays cheap. */
static bool reads_on(const struct loader *loader, uint32_t steps_since_sample)
{
    size_t rows_a_port = loader->rows / loader->activities->count;
    return steps_since_sample < LONGEST_RANGE &&
           rows_a_port <
               (steps_since_sample <= loader->longest_range ? ROWS_IN_RANGE : ROWS_PAST_RANGE);
}

static bool scan_sample(struct loader *loader, const bool *sampled, struct fs_error *error)
{
    uint32_t since = LONGEST_RANGE;
    for (uint32_t step = 0; step < loader->run->step_count; step++, since++) {
        if (sampled[step]) {
            since = 0;
            loader->rows = 0;
        }
        struct fs_counter_filter one_step = {.first_step = step, .end_step = step + 1};
        if (reads_on(loader, since) && !scan(loader, one_step, error))
            return false;
    }
    return true;
}

static bool load_sample(struct loader *loader, size_t wanted, struct fs_error *error)
{
    const struct fs_run *run = loader->run;
    bool *sampled = calloc(run->step_count, sizeof *sampled);
    if (!sampled)
        return FS_NO_MEMORY(error);
    size_t sweep_steps = 0;
    for (size_t step = 0; step < run->step_count; step++)
        sweep_steps += run->steps[step].phase == FS_PHASE_SWEEP;
    for (size_t step = 0, seen = 0; step < run->step_count; step++)
        if (run->steps[step].phase == FS_PHASE_SWEEP)
            sampled[step] = seen++ * wanted % sweep_steps < wanted;
    bool loaded = (observe_cells(loader, sampled, NULL) || FS_NO_MEMORY(error)) &&
                  scan_sample(loader, sampled, error);
    free(sampled);
    return loaded;
}

/* A pair that moved nothing retransmits for that reason alone. */
static bool bears_on(const struct fs_observation *observation, unsigned signal)
{
    return observation->moved || (signal != FS_LOSS && signal != FS_SIGNAL_RETRANSMITS &&
                                  signal != FS_SIGNAL_SEQUENCE_ERRORS);
}

static double rate_of(const struct fs_observation *observation, unsigned signal)
{
    const float *rates = observation->rates;
    return signal == FS_LOSS ? rates[FS_SIGNAL_RETRANSMITS] + rates[FS_SIGNAL_SEQUENCE_ERRORS]
                             : rates[signal];
}

double fs_activity_next_partner(const struct fs_activity *activity, size_t *first, unsigned signal)
{
    double sum = 0;
    unsigned count = 0;
    uint16_t partner = activity->observations[*first].partner;
    for (; *first < activity->count && activity->observations[*first].partner == partner; ++*first)
        if (bears_on(&activity->observations[*first], signal)) {
            sum += rate_of(&activity->observations[*first], signal);
            count++;
        }
    return count ? sum / count : NAN;
}

double fs_activity_with(const struct fs_activity *activity, unsigned partner, unsigned signal)
{
    double sum = 0;
    unsigned count = 0;
    for (size_t i = 0; i < activity->count; i++) {
        const struct fs_observation *observation = &activity->observations[i];
        if (observation->partner == partner && !observation->shared &&
            bears_on(observation, signal)) {
            sum += rate_of(observation, signal);
            count++;
        }
    }
    return count ? sum / count : 0;
}

static int by_partner(const void *left, const void *right)
{
    const struct fs_observation *a = left;
    const struct fs_observation *b = right;
    return a->partner != b->partner ? a->partner - b->partner
                                    : (a->step > b->step) - (a->step < b->step);
}

/* Each partner counts once, however often retests brought it back. */
static void summarise(struct fs_activity *activity)
{
    if (!activity->count)
        return;
    qsort(activity->observations, activity->count, sizeof *activity->observations, by_partner);
    activity->partners = 1;
    for (size_t i = 1; i < activity->count; i++)
        activity->partners +=
            activity->observations[i].partner != activity->observations[i - 1].partner;
    for (unsigned signal = 0; signal <= FS_LOSS; signal++) {
        if (signal < FS_LOSS && !activity->intervals[signal])
            continue;
        float rates[FS_MAX_NODES];
        size_t count = 0;
        double sum = 0;
        for (size_t at = 0; at < activity->count;) {
            double rate = fs_activity_next_partner(activity, &at, signal);
            if (!isnan(rate)) {
                rates[count++] = (float)rate;
                sum += rate;
            }
        }
        activity->sustained[signal] = count ? fs_ranked(rates, count, count / 4) : 0;
        if (signal < FS_LOSS && count)
            activity->mean[signal] = (float)(sum / (double)count);
    }
}

static void find_usual(struct fs_activities *activities, const struct fs_run *run)
{
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        for (unsigned signal = 0; signal < FS_SIGNAL_COUNT; signal++) {
            float rates[FS_MAX_NODES];
            size_t count = 0;
            for (uint32_t node = 0; node < run->node_count; node++) {
                size_t port = port_index(run, node, rail);
                const struct fs_activity *activity = &activities->ports[port];
                if (activity->count && (run->ports[port].info.signals & FS_SIGNAL_BIT(signal) ||
                                        activity->intervals[signal]))
                    rates[count++] = activity->sustained[signal];
            }
            activities->usual[rail][signal] = fs_usual_rate(rates, count);
        }
}

/* Link errors come in bursts that a sample may catch just once. */
static bool looks_odd(const struct fs_activities *activities, const struct fs_run *run, size_t port)
{
    const struct fs_activity *activity = &activities->ports[port];
    const float *usual = activities->usual[port % run->rail_count];
    for (unsigned signal = 0; signal < FS_SIGNAL_COUNT; signal++) {
        float rate =
            fs_signal_is_link_error(signal) ? activity->mean[signal] : activity->sustained[signal];
        if (rate > FS_STANDOUT_FACTOR * usual[signal] &&
            rate >= fs_rate_floor(signal, &run->ports[port].info, NAN))
            return true;
    }
    return false;
}

struct choice {
    bool *ports;
    size_t room;
};

static void choose(struct choice *choice, size_t port)
{
    if (choice->room > 0 && !choice->ports[port]) {
        choice->ports[port] = true;
        choice->room--;
    }
}

static bool look_closely(struct loader *loader, const bool *doubted, struct fs_error *error)
{
    const struct fs_run *run = loader->run;
    struct fs_activities *activities = loader->activities;
    struct choice choice = {calloc(activities->count, sizeof(bool)),
                            FS_MAX(CLOSE_LOOK_BUDGET / run->step_count, FEWEST_CLOSE_LOOKS)};
    if (!choice.ports)
        return FS_NO_MEMORY(error);
    for (size_t port = 0; port < activities->count; port++)
        if (looks_odd(activities, run, port))
            choose(&choice, port);
    for (size_t port = 0; doubted && port < activities->count; port++)
        if (doubted[port])
            choose(&choice, port);

    for (size_t port = 0; port < activities->count; port++)
        if (choice.ports[port]) {
            free(activities->ports[port].observations);
            activities->ports[port] = (struct fs_activity){0};
        }
    bool loaded = observe_cells(loader, NULL, choice.ports) || FS_NO_MEMORY(error);
    for (size_t port = 0; loaded && port < activities->count; port++) {
        if (!choice.ports[port])
            continue;
        struct fs_counter_filter filter = {.one_port = true,
                                           .node = (uint32_t)(port / run->rail_count),
                                           .rail = (uint32_t)(port % run->rail_count)};
        loaded = scan(loader, filter, error);
        summarise(&activities->ports[port]);
    }
    free(choice.ports);
    return loaded;
}

bool fs_activities_load(struct fs_activities *activities, struct fs_store *store,
                        const struct fs_run *run, const bool *doubted, struct fs_error *error)
{
    size_t ports = (size_t)run->node_count * run->rail_count;
    *activities = (struct fs_activities){.ports = calloc(ports + 1, sizeof *activities->ports)};
    if (!activities->ports)
        return FS_NO_MEMORY(error);
    activities->count = ports;
    if (!store || !ports || !run->step_count || run->source == FS_SOURCE_IMPORT)
        return true;

    struct loader loader = {.activities = activities, .store = store, .run = run};
    size_t wanted = FS_MAX(SAMPLE_BUDGET / ports, FEWEST_SAMPLED_STEPS);
    bool everything = run->step_count <= wanted;
    if (everything ? !(observe_cells(&loader, NULL, NULL) || FS_NO_MEMORY(error)) ||
                         !scan(&loader, (struct fs_counter_filter){0}, error)
                   : !load_sample(&loader, wanted, error))
        return false;
    for (size_t port = 0; port < ports; port++)
        summarise(&activities->ports[port]);
    find_usual(activities, run);
    return everything || look_closely(&loader, doubted, error);
}

void fs_activities_clear(struct fs_activities *activities)
{
    for (size_t port = 0; port < activities->count; port++)
        free(activities->ports[port].observations);
    free(activities->ports);
    *activities = (struct fs_activities){0};
}
