#include "tests/sim/patterns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "tests/sim/queue.h"

#define QUIET_P99_US 6

static const char *const qos_names[] = {"no-pfc",       "no-headroom", "ecn-off", "ecn-eager",
                                        "ecn-late",     "deep-buffer", "no-cnps", "cnps-lost",
                                        "ignores-cnps", "timid"};

/* NAME:NODE or RAIL:RAIL:FACTOR:NODE, where a node may be 'all' or be left out. */
struct entry {
    char words[4][24];
};

static bool next_entry(const char **list, struct entry *entry)
{
    if (!*list || !**list)
        return false;
    *entry = (struct entry){0};
    for (size_t i = 0; i < FS_COUNT(entry->words) && **list != ','; i++) {
        size_t length = strcspn(*list, ":,");
        snprintf(entry->words[i], sizeof entry->words[i], "%.*s", (int)length, *list);
        *list += length + ((*list)[length] == ':');
    }
    *list += strcspn(*list, ",");
    *list += **list == ',';
    return true;
}

static bool names(const char *word, uint32_t number)
{
    return !*word || strcmp(word, "all") == 0 || strtoul(word, NULL, 10) == number;
}

static unsigned qos_faults_of(const struct sim_patterns *patterns, uint32_t node)
{
    unsigned faults = 0;
    struct entry entry;
    for (const char *list = patterns->qos; next_entry(&list, &entry);) {
        int bit = fs_name_index(qos_names, FS_COUNT(qos_names), entry.words[0]);
        if (bit >= 0 && names(entry.words[1], node))
            faults |= 1U << bit;
    }
    return faults;
}

static double crossing_factor(const struct sim_patterns *patterns, const struct fs_reading *reading)
{
    uint32_t rails[] = {reading->rail, (uint32_t)reading->rail ^ reading->rail_xor};
    uint32_t nodes[] = {reading->src, reading->dst};
    double factor = 1;
    struct entry entry;
    for (const char *list = patterns->crossings; reading->rail_xor && next_entry(&list, &entry);)
        for (int end = 0; end < 2; end++)
            if (names(entry.words[0], rails[end]) && names(entry.words[1], rails[!end]) &&
                names(entry.words[3], nodes[end]))
                factor = fmin(factor, strtod(entry.words[2], NULL));
    return factor;
}

bool sim_set_pattern(struct fs_run *run, const struct sim_patterns *patterns)
{
    if (patterns->pattern == FS_TRAFFIC_PAIRS)
        return true;
    for (uint32_t port = 0; port < run->node_count * run->rail_count; port++)
        run->ports[port].info.signals |=
            FS_SIGNAL_BIT(FS_SIGNAL_ECN_MARKS) | FS_SIGNAL_BIT(FS_SIGNAL_CNP_SENT) |
            FS_SIGNAL_BIT(FS_SIGNAL_CNP_HANDLED) | FS_SIGNAL_BIT(FS_SIGNAL_SEQUENCE_ERRORS) |
            FS_SIGNAL_BIT(FS_SIGNAL_RETRANSMITS) | FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_RX_FRAMES) |
            FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_RX_US);
    return fs_facts_set(&run->settings, "pattern", "%s",
                        fs_traffic_pattern_names[patterns->pattern]) &&
           fs_facts_set(&run->settings, "senders", "%d", (int)patterns->senders);
}

static double gbps_of(const struct fs_reading *reading)
{
    return (double)reading->bytes * 8 / (double)reading->nanoseconds;
}

static void set_gbps(struct fs_reading *reading, double gbps)
{
    reading->bytes = (uint64_t)(gbps * (double)reading->nanoseconds / 8);
    reading->slowest_bps = -1;
    reading->flow_count = 0;
}

static bool add_counts(struct fs_step_result *result, uint16_t node, uint8_t rail,
                       const double counts[FS_SIGNAL_COUNT])
{
    for (enum fs_signal signal = 0; signal < FS_SIGNAL_COUNT; signal++) {
        struct fs_counter counter = {{(uint64_t)counts[signal], (uint8_t)signal, FS_NO_PRIORITY, 0},
                                     result->step.nanoseconds,
                                     result->step.id,
                                     result->step.id,
                                     node,
                                     rail};
        if (counter.delta.value > 0 && !fs_step_result_add_counter(result, &counter))
            return false;
    }
    return true;
}

/* `first` to `end` write to one port. Each has so far the rate that it would have alone. */
static bool congest(struct sim_fabric *fabric, const struct sim_timing *timing,
                    struct fs_reading *first, struct fs_reading *end, struct fs_reading *victim,
                    struct fs_step_result *result)
{
    struct sim_queue queue = {.faults = qos_faults_of(&timing->patterns, first->dst)};
    for (const struct fs_reading *reading = first; reading < end; reading++) {
        if (!fs_status_has_rate(reading->status))
            return true;
        queue.link_gbps = fmax(queue.link_gbps, gbps_of(reading));
        queue.senders[queue.sender_count++] = (struct sim_sender){
            .link_gbps = sim_port(fabric, reading->src, reading->rail)->gbps,
            .victim_gbps = victim && victim->src == reading->src ? gbps_of(victim) : 0,
            .faults = qos_faults_of(&timing->patterns, reading->src)};
    }
    sim_run_queue(&queue, fs_seconds(result->step.nanoseconds), &fabric->random);
    bool done = add_counts(result, first->dst, first->rail, queue.counts);
    for (size_t i = 0; done && i < queue.sender_count; i++) {
        const struct sim_sender *sender = &queue.senders[i];
        set_gbps(&first[i], fmin(sender->gbps, gbps_of(&first[i])));
        if (victim && sender->victim_gbps > 0) {
            set_gbps(victim, sender->victim_share * sender->victim_gbps);
            victim->latency_p99_ns = (uint32_t)(1000 * (QUIET_P99_US + sender->victim_wait_us));
        }
        done = add_counts(result, first[i].src, first[i].rail, sender->counts);
    }
    return done;
}

/* The planner lists an incast's senders together, and its victim after them. */
static bool congest_all(struct sim_fabric *fabric, const struct sim_timing *timing,
                        struct fs_step_result *result)
{
    struct fs_reading *last = result->readings + result->reading_count;
    for (struct fs_reading *first = result->readings, *end; first < last; first = end) {
        for (end = first + 1; end < last && end->dst == first->dst && end->rail == first->rail &&
                              !((first->flags | end->flags) & FS_CELL_VICTIM);)
            end++;
        bool has_victim = end < last && end->flags & FS_CELL_VICTIM && end->nanoseconds > 0;
        if (end - first > 1 &&
            !congest(fabric, timing, first, end, has_victim ? end : NULL, result))
            return false;
    }
    return true;
}

static void fit_to_pair(const struct sim_patterns *patterns, const struct fs_pair *pair,
                        struct fs_reading *reading)
{
    reading->rail_xor = pair->rail_xor;
    reading->flags |= pair->victim ? FS_CELL_VICTIM : 0;
    if (!fs_status_has_rate(reading->status))
        return;
    double factor = crossing_factor(patterns, reading);
    set_gbps(reading, fmin(factor * gbps_of(reading), pair->victim ? pair->gbps : INFINITY));
    if (pair->victim)
        reading->latency_p99_ns = 1000 * QUIET_P99_US;
    if (factor == 0) {
        reading->status = FS_STATUS_UNREACHABLE;
        FS_COPY(reading->error, "transport retry counter exceeded");
    }
}

static bool check_limits(const struct sim_patterns *patterns, const struct fs_plan_options *options,
                         const struct fs_step_plan *plan, const struct fs_run *run,
                         struct fs_error *error)
{
    uint8_t *peers = calloc((size_t)run->node_count * run->rail_count, 1);
    if (!peers)
        return FS_NO_MEMORY(error);
    int64_t seats = patterns->pattern == FS_TRAFFIC_INCAST ? patterns->senders : 2;
    uint32_t rails = 0, node_pairs = 0;
    bool fits = true;
    for (const struct fs_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++) {
        fits &= pair->a != pair->b && ++peers[pair->a * run->rail_count + pair->rail] <= seats &&
                ++peers[pair->b * run->rail_count + (pair->rail ^ pair->rail_xor)] <= seats;
        rails |= 1U << pair->rail;
        const struct fs_pair *same = plan->pairs;
        while (options->max_pairs && (FS_MIN(same->a, same->b) != FS_MIN(pair->a, pair->b) ||
                                      FS_MAX(same->a, same->b) != FS_MAX(pair->a, pair->b)))
            same++;
        node_pairs += options->max_pairs && same == pair;
    }
    free(peers);
    return (fits && node_pairs <= options->max_pairs &&
            (!options->rails_at_once ||
             (uint32_t)__builtin_popcount(rails) <= options->rails_at_once)) ||
           FS_FAIL(error, "step %u has too many peers, pairs or rails", plan->step.id);
}

bool sim_measure_pattern(struct sim_fabric *fabric, const struct sim_timing *timing,
                         const struct fs_plan_options *options, const struct fs_step_plan *plan,
                         const struct fs_run *run, struct fs_step_result *result,
                         struct fs_error *error)
{
    struct sim_timing alone = *timing;
    alone.duration = fs_seconds(plan->window);
    alone.counters = false;
    if (!check_limits(&timing->patterns, options, plan, run, error))
        return false;
    if (!sim_measure(fabric, &alone, plan, run, result))
        return FS_NO_MEMORY(error);
    struct fs_reading *reading = result->readings;
    for (const struct fs_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++)
        if (fs_run_port_usable(run, pair->a, pair->rail) &&
            fs_run_port_usable(run, pair->b, pair->rail))
            fit_to_pair(&timing->patterns, pair, reading++);
    return congest_all(fabric, timing, result) || FS_NO_MEMORY(error);
}
