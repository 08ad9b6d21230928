/* --watch: ranks ports by the rates that they sustain under someone else's traffic. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "diagnose/diagnose.h"
#include "diagnose/rates.h"
#include "diagnose/symptom.h"
#include "text/json.h"

#define MOST_LISTED 20
#define LEAST_ACTIVE_SHARE 0.1 /* a training job's traffic comes in bursts */

/* Trouble on a port's own link comes before its effects, and a sender before its receiver. */
enum role {
    SOURCE,
    SENDER,
    AFFECTED,
    ROLE_COUNT
};
static const char *const role_names[ROLE_COUNT] = {"source", "sender", "affected"};

struct track {
    double total, largest;
    float latest; /* the rate in interval `counted_to`, over the priorities seen so far */
    uint32_t active, counted_to;
};

struct fs_watch {
    const struct fs_run *run;
    struct track (*tracks)[FS_SIGNAL_COUNT]; /* indexed like run->ports */
    size_t ports;
    uint32_t intervals;
    double seconds;
};

struct entry {
    size_t port;
    uint64_t signals; /* those above their floor */
    bool stands_out;
    enum role role;
    double score;
};

struct ranking {
    const struct fs_watch *watch;
    float usual[FS_MAX_RAILS][FS_SIGNAL_COUNT];
    struct entry *entries;
    size_t count, watched, blind;
};

struct fs_watch *fs_watch_create(const struct fs_run *run)
{
    struct fs_watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    watch->run = run;
    watch->ports = (size_t)run->node_count * run->rail_count;
    watch->tracks = calloc(watch->ports + 1, sizeof *watch->tracks);
    if (watch->tracks)
        return watch;
    free(watch);
    return NULL;
}

void fs_watch_destroy(struct fs_watch *watch)
{
    if (watch)
        free(watch->tracks);
    free(watch);
}

bool fs_watch_add(struct fs_watch *watch, const struct fs_step_result *interval)
{
    uint64_t longest = 0;
    watch->intervals++;
    for (size_t i = 0; i < interval->counter_count; i++) {
        const struct fs_counter *counter = &interval->counters[i];
        const struct fs_port *port = fs_run_port(watch->run, counter->node, counter->rail);
        struct track *track = &watch->tracks[port - watch->run->ports][counter->delta.signal];
        double rate = fs_counter_rate(counter, port);
        longest = FS_MAX(longest, counter->nanoseconds);
        if (rate == 0)
            continue;
        /* A counter that lags comes once for several intervals. */
        uint32_t covered = counter->last_step - counter->first_step + 1;
        if (track->counted_to != watch->intervals) {
            track->counted_to = watch->intervals;
            track->latest = 0;
            track->active += covered;
        }
        double seconds = fs_seconds(counter->nanoseconds);
        float before = track->latest;
        track->latest = fs_rate_combine(counter->delta.signal, before, rate);
        track->total += (track->latest - before) * seconds;
        track->largest = fmax(track->largest, track->latest * seconds / covered);
    }
    watch->seconds += fs_seconds(interval->step.nanoseconds ? interval->step.nanoseconds : longest);
    return true;
}

/* The mean without the worst interval, so that one spike counts for nothing. A flap is rare. */
static double sustained(const struct fs_watch *watch, size_t port, unsigned signal)
{
    const struct track *track = &watch->tracks[port][signal];
    if (!track->active)
        return 0;
    if (watch->intervals < 2 || signal == FS_SIGNAL_LINK_FLAPS || signal == FS_SIGNAL_MODULE_FAULTS)
        return track->total / watch->seconds;
    if (track->active < LEAST_ACTIVE_SHARE * watch->intervals)
        return 0;
    return fmax(track->total - track->largest, 0) / watch->seconds * watch->intervals /
           (watch->intervals - 1);
}

static enum role role_of(unsigned signal)
{
    switch (signal) {
    case FS_SIGNAL_RETRANSMITS:
        return SENDER;
    case FS_SIGNAL_PAUSE_RX_FRAMES:
    case FS_SIGNAL_PAUSE_RX_US:
    case FS_SIGNAL_XMIT_WAIT:
    case FS_SIGNAL_ECN_MARKS:
    case FS_SIGNAL_CNP_SENT:
    case FS_SIGNAL_CNP_HANDLED:
    case FS_SIGNAL_SEQUENCE_ERRORS:
        return AFFECTED;
    default:
        return SOURCE;
    }
}

static int worst_first(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    if (a->stands_out != b->stands_out)
        return a->stands_out ? -1 : 1;
    if (a->role != b->role)
        return a->role < b->role ? -1 : 1;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->port > b->port) - (a->port < b->port);
}

/* On a single node, a port's peers are the node's other ports. */
static void find_usual(struct ranking *ranking, uint32_t rail, unsigned signal)
{
    const struct fs_watch *watch = ranking->watch;
    bool alone = watch->run->node_count == 1;
    float rates[FS_MAX_NODES];
    size_t count = 0;
    for (size_t port = alone ? 0 : rail; port < watch->ports;
         port += alone ? 1 : watch->run->rail_count)
        if (watch->run->ports[port].info.signals & FS_SIGNAL_BIT(signal))
            rates[count++] = (float)sustained(watch, port, signal);
    ranking->usual[rail][signal] = fs_usual_rate(rates, count);
}

static void rank_port(struct ranking *ranking, size_t port, uint32_t rail)
{
    const struct fs_watch *watch = ranking->watch;
    const struct fs_port_info *info = &watch->run->ports[port].info;
    if (info->state == FS_PORT_ABSENT)
        return;
    ranking->watched++;
    ranking->blind += !(info->signals & ~FS_SIGNAL_BIT(FS_SIGNAL_LINK_FLAPS));
    struct entry best = {.port = port, .role = ROLE_COUNT};
    for (unsigned signal = 0; signal < FS_SIGNAL_COUNT; signal++) {
        double rate = sustained(watch, port, signal);
        double floor = fs_rate_floor(signal, info, NAN);
        double usual = ranking->usual[rail][signal];
        if (rate < floor || fs_signal_is_superseded(signal, info))
            continue;
        best.signals |= FS_SIGNAL_BIT(signal);
        struct entry entry = {port, best.signals, rate >= FS_STANDOUT_FACTOR * usual,
                              role_of(signal), rate / fmax(usual, floor)};
        if (worst_first(&entry, &best) < 0)
            best = entry;
    }
    if (best.signals)
        ranking->entries[ranking->count++] = best;
}

static struct fs_rate_words words_for(const struct ranking *ranking, size_t port, unsigned signal)
{
    return fs_rate_words(signal, sustained(ranking->watch, port, signal),
                         ranking->usual[port % ranking->watch->run->rail_count][signal]);
}

static json_t *entry_json(const struct ranking *ranking, const struct entry *entry)
{
    const struct fs_run *run = ranking->watch->run;
    size_t rail = entry->port % run->rail_count;
    json_t *rates = json_object();
    json_t *evidence = json_array();
    for (unsigned signal = 0; signal < FS_SIGNAL_COUNT; signal++) {
        if (!(entry->signals & FS_SIGNAL_BIT(signal)))
            continue;
        rates = fs_json_set(rates, fs_signal_names[signal],
                            json_pack("{sf sf}", "per_second",
                                      sustained(ranking->watch, entry->port, signal),
                                      "peers_per_second", (double)ranking->usual[rail][signal]));
        evidence =
            fs_json_append(evidence, json_string(words_for(ranking, entry->port, signal).text));
    }
    char part[FS_DETAIL_SIZE];
    fs_describe_part(&run->ports[entry->port], part);
    return json_pack("{so si so ss sb so so}", "node",
                     fs_json_label(run->nodes[entry->port / run->rail_count].name), "rail",
                     (int)rail, "part", fs_json_label(part), "role", role_names[entry->role],
                     "stands_out", entry->stands_out, "rates", rates, "evidence", evidence);
}

static json_t *ranking_json(const struct ranking *ranking)
{
    json_t *entries = json_array();
    for (size_t i = 0; i < ranking->count; i++)
        entries = fs_json_append(entries, entry_json(ranking, &ranking->entries[i]));
    return json_pack("{si ss sf si si so}", "format", 1, "source",
                     fs_source_names[ranking->watch->run->source], "seconds",
                     ranking->watch->seconds, "ports_watched", (int)ranking->watched,
                     "ports_without_counters", (int)ranking->blind, "ranking", entries);
}

static void print_entry(const struct ranking *ranking, size_t place, FILE *stream)
{
    static const char *const roles[ROLE_COUNT] = {
        "trouble at this port", "packets that it sends are lost", "affected by trouble elsewhere"};
    const struct fs_run *run = ranking->watch->run;
    const struct entry *entry = &ranking->entries[place];
    char part[FS_DETAIL_SIZE];
    fs_describe_part(&run->ports[entry->port], part);
    fprintf(stream, "%3zu. ", place + 1);
    fs_print_text(stream, run->nodes[entry->port / run->rail_count].name);
    fprintf(stream, " rail %zu (", entry->port % run->rail_count);
    fs_print_text(stream, part);
    fprintf(stream, "): %s\n", entry->stands_out ? roles[entry->role] : "much like its peers");
    for (unsigned signal = 0; signal < FS_SIGNAL_COUNT; signal++)
        if (entry->signals & FS_SIGNAL_BIT(signal))
            fprintf(stream, "       - %s\n", words_for(ranking, entry->port, signal).text);
}

static bool print_ranking(const struct ranking *ranking, FILE *stream, struct fs_error *error)
{
    fprintf(stream, "Watched %zu port%s (%s) for %s, sending nothing\n", ranking->watched,
            ranking->watched == 1 ? "" : "s", fs_source_titles[ranking->watch->run->source],
            fs_duration_text(ranking->watch->seconds).text);
    for (size_t i = 0; i < FS_MIN(ranking->count, MOST_LISTED); i++)
        print_entry(ranking, i, stream);
    if (ranking->count > MOST_LISTED)
        fprintf(stream, "and %zu more, which --json lists\n", ranking->count - MOST_LISTED);
    if (ranking->count == 0 && ranking->blind < ranking->watched)
        fputs("No port sustained a notable rate of pauses, CNPs, retransmits or errors.\n", stream);
    if (ranking->blind)
        fprintf(stream,
                "Counters unavailable on %zu of them. In a container, use the host's network or "
                "--sysfs-root; for another driver's names, --counter-map.\n",
                ranking->blind);
    return fs_flush(stream, "the result", error);
}

bool fs_watch_print(const struct fs_watch *watch, bool json, FILE *stream, struct fs_error *error)
{
    struct ranking ranking = {.watch = watch,
                              .entries = calloc(watch->ports + 1, sizeof *ranking.entries)};
    if (!ranking.entries)
        return FS_NO_MEMORY(error);
    for (uint32_t rail = 0; rail < watch->run->rail_count; rail++) {
        for (unsigned signal = 0; signal < FS_SIGNAL_COUNT; signal++)
            find_usual(&ranking, rail, signal);
        for (size_t port = rail; port < watch->ports; port += watch->run->rail_count)
            rank_port(&ranking, port, rail);
    }
    qsort(ranking.entries, ranking.count, sizeof *ranking.entries, worst_first);
    bool printed = json ? fs_json_print(ranking_json(&ranking), stream, error)
                        : print_ranking(&ranking, stream, error);
    free(ranking.entries);
    return printed;
}
