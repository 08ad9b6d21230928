#include "evidence/spells.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

#define FEWEST_INTERVALS 3
#define LONGEST_LAG 12               /* seconds: SONiC polls its queues every 10 */
#define BITS_A_PAUSE (65535.0 * 512) /* the longest that one frame can ask for */
#define PAUSED_SHARE 0.25
#define ASSUMED_GBPS 100
#define STOPPED_SHARE 0.02   /* of the link */
#define COLLAPSED_SHARE 0.25 /* of what it has carried for long before */
#define FULL_SHARE 0.8
#define DROPPED_SHARE 1e-3
#define FEWEST_DROPS_A_SECOND 100
#define LANES 9
#define FALLEN_DB 3.0F
#define STEADY_DB 0.7F
#define DARK_DBM (-30)
#define HOT_CELSIUS 75
#define READS_FOR_OPTICS 10 /* they are read every fourth time, so this takes three readings */

struct gauge {
    double at; /* of its last sample; 0 before the first */
    double steady_at, bad_since;
    float level, usual, best, worst;
    int8_t lane;
};

struct port_state {
    struct fs_spell open[FS_SPELL_KIND_COUNT];
    float usual_gbps[2], best_gbps[2]; /* received, then sent */
    struct gauge (*light)[LANES];
    struct gauge heat;
    bool up;
};

struct reader {
    struct fs_stories *stories;
    struct port_state *states;
    struct fs_sample last; /* of the interval that is being gathered */
    double counts[FS_SWITCH_LINK_FLAPS + 1];
    struct fs_sample most_pauses[2];
    bool unknown; /* a byte count of the interval is */
    bool failed;
};

double fs_count_errors(const double *counts)
{
    return fmax(fmax(counts[FS_SWITCH_RX_ERRORS], counts[FS_SWITCH_CRC_ERRORS]),
                fmax(counts[FS_SWITCH_SYMBOL_ERRORS], counts[FS_SWITCH_FEC_UNCORRECTABLE]));
}

double fs_count_sent_drops(const double *counts)
{
    return fmax(counts[FS_SWITCH_TX_DISCARDS], counts[FS_SWITCH_QUEUE_DROPS]);
}

static const struct fs_watched_switch *owner_of(const struct reader *reader, uint32_t port)
{
    const struct fs_watched *watched = &reader->stories->watched;
    return &watched->switches[watched->ports[port].owner];
}

/* Its first and last intervals were only partly its own, so one of them does not count. */
static void close_spell(struct reader *reader, struct fs_spell *spell)
{
    struct fs_stories *stories = reader->stories;
    double span = spell->span.ended - spell->span.began;
    if (spell->intervals >= FEWEST_INTERVALS && spell->events >= FS_FEWEST_ERRORS &&
        span - span / spell->intervals >= stories->sustain) {
        if (FS_RESERVE(stories->spells, stories->spell_capacity, stories->spell_count + 1))
            stories->spells[stories->spell_count++] = *spell;
        else
            reader->failed = true;
    }
    *spell = (struct fs_spell){0};
}

/* Errors come in bursts, and are the same fault after a quiet minute. */
static void extend_spell(struct reader *reader, enum fs_spell_kind kind, double events,
                         int8_t priority)
{
    const struct fs_sample *last = &reader->last;
    struct fs_spell *spell = &reader->states[last->port].open[kind];
    double sustain = reader->stories->sustain, began = last->at - last->seconds;
    double gap = kind == FS_SPELL_ERRORS ? sustain : fmin(LONGEST_LAG, sustain / 5);
    if (spell->intervals > 0 && began - spell->span.ended > gap)
        close_spell(reader, spell);
    if (spell->intervals++ == 0)
        *spell = (struct fs_spell){.span.began = began,
                                   .port = last->port,
                                   .intervals = 1,
                                   .kind = (uint8_t)kind,
                                   .priority = priority};
    spell->span.ended = last->at;
    spell->events += events;
}

/* Training pauses its links all day. What sets a storm apart is that nothing gets through. */
static void judge_traffic(struct reader *reader, bool sent)
{
    struct port_state *state = &reader->states[reader->last.port];
    float known = reader->stories->ports[reader->last.port].gbps;
    double link = known > 0 ? known : ASSUMED_GBPS, seconds = reader->last.seconds;
    double bytes = reader->counts[sent ? FS_SWITCH_TX_BYTES : FS_SWITCH_RX_BYTES];
    double gbps = bytes * 8 / 1e9 / seconds;
    const struct fs_sample *pauses = &reader->most_pauses[sent];
    if (pauses->value * BITS_A_PAUSE >= PAUSED_SHARE * link * 1e9 * seconds) {
        extend_spell(reader, sent ? FS_SPELL_PAUSED : FS_SPELL_PAUSING, pauses->value,
                     pauses->number);
        if (gbps < fmax(STOPPED_SHARE * link, COLLAPSED_SHARE * state->best_gbps[sent]))
            extend_spell(reader, sent ? FS_SPELL_STOPPED : FS_SPELL_STOPPING, pauses->value,
                         pauses->number);
    }
    if (sent && known > 0 && gbps >= FULL_SHARE * link)
        extend_spell(reader, FS_SPELL_FULL, bytes, FS_NO_NUMBER);
    double weight = 1 - exp(-seconds / reader->stories->sustain);
    state->usual_gbps[sent] += (float)(weight * (gbps - state->usual_gbps[sent]));
    state->best_gbps[sent] = fmaxf(state->best_gbps[sent], state->usual_gbps[sent]);
}

bool fs_drops_matter(double drops, double bytes)
{
    return drops >= DROPPED_SHARE * bytes / FS_FRAME_BYTES;
}

static bool drops_matter(double drops, double bytes, double seconds)
{
    return drops >= FEWEST_DROPS_A_SECOND * seconds && fs_drops_matter(drops, bytes);
}

static void end_interval(struct reader *reader)
{
    const double *counts = reader->counts;
    double seconds = reader->last.seconds;
    if (seconds > 0 && fs_count_errors(counts) > 0)
        extend_spell(reader, FS_SPELL_ERRORS, fs_count_errors(counts), FS_NO_NUMBER);
    if (seconds > 0 && !reader->unknown) {
        double sent = fs_count_sent_drops(counts), received = counts[FS_SWITCH_RX_DISCARDS];
        if (drops_matter(sent, counts[FS_SWITCH_TX_BYTES], seconds) ||
            drops_matter(received, counts[FS_SWITCH_RX_BYTES], seconds))
            extend_spell(reader, FS_SPELL_DROPS, sent + received, FS_NO_NUMBER);
        judge_traffic(reader, false);
        judge_traffic(reader, true);
    }
    *reader = (struct reader){reader->stories, reader->states, .failed = reader->failed};
}

static void count_falls(struct fs_port_story *story, double total, double at)
{
    story->falls = (uint32_t)fmin(fmax(story->falls, total), UINT32_MAX);
    story->falling = fs_spans_join(story->falling, (struct fs_span){at, at});
}

static void take_count(struct reader *reader, const struct fs_sample *sample)
{
    struct fs_port_story *story = &reader->stories->ports[sample->port];
    if (sample->at != reader->last.at || sample->port != reader->last.port)
        end_interval(reader);
    reader->last = *sample;
    if (sample->state == FS_SAMPLE_SATURATED)
        story->saturated |= FS_SWITCH_BIT(sample->signal);
    /* A counter that someone cleared can pass for one that wrapped. */
    if (sample->state != FS_SAMPLE_READ) {
        reader->unknown |= sample->signal <= FS_SWITCH_TX_BYTES;
        story->bytes_unknown |= reader->unknown;
        return;
    }
    reader->counts[sample->signal] += sample->value;
    story->totals[sample->signal] += sample->value;
    if (sample->signal == FS_SWITCH_LINK_FLAPS)
        count_falls(story, story->totals[sample->signal], sample->at);
    struct fs_sample *most = &reader->most_pauses[sample->signal == FS_SWITCH_PAUSE_RX_FRAMES];
    if ((sample->signal == FS_SWITCH_PAUSE_RX_FRAMES ||
         sample->signal == FS_SWITCH_PAUSE_TX_FRAMES) &&
        sample->value > most->value)
        *most = *sample;
}

static bool has_lasted(const struct reader *reader, uint32_t port, const struct gauge *gauge,
                       double now)
{
    double least =
        fmax(reader->stories->sustain, READS_FOR_OPTICS * owner_of(reader, port)->interval);
    return gauge->bad_since > 0 && now - gauge->bad_since >= least;
}

/* The lane's last level has held until now. */
static void hold_light(struct reader *reader, uint32_t port, bool sent, struct gauge *gauge,
                       double now)
{
    if (gauge->at == 0)
        return;
    double weight = 1 - exp((gauge->at - now) / (3 * reader->stories->sustain));
    gauge->usual += (float)weight * (gauge->level - gauge->usual);
    gauge->best = fmaxf(gauge->best, gauge->usual);
    if (gauge->level >= gauge->best - STEADY_DB)
        gauge->steady_at = now;
    struct fs_drift *drift = &reader->stories->ports[port].light[sent];
    if (has_lasted(reader, port, gauge, now) &&
        gauge->best - gauge->worst >= drift->from - drift->to)
        *drift = (struct fs_drift){{gauge->steady_at, now}, gauge->best, gauge->worst, gauge->lane};
}

static void take_light(struct reader *reader, const struct fs_sample *sample)
{
    struct port_state *state = &reader->states[sample->port];
    bool sent = sample->signal == FS_SWITCH_TX_DBM;
    if (!state->light && !(state->light = calloc(2, sizeof *state->light))) {
        reader->failed = true;
        return;
    }
    if (sample->number >= LANES)
        return;
    struct gauge *gauge = &state->light[sent][FS_MAX(sample->number, 0)];
    float level = (float)sample->value;
    hold_light(reader, sample->port, sent, gauge, sample->at);
    /* Darkness is a link that is down, and what comes after it may be another optic. */
    if (sample->state != FS_SAMPLE_READ || level <= DARK_DBM) {
        *gauge = (struct gauge){0};
        return;
    }
    if (gauge->at == 0)
        *gauge = (struct gauge){.usual = level, .best = level, .lane = sample->number};
    gauge->at = sample->at;
    gauge->level = level;
    if (level > gauge->best - FALLEN_DB)
        gauge->bad_since = 0;
    else if (gauge->bad_since == 0)
        gauge->bad_since = sample->at;
    gauge->worst = gauge->bad_since == sample->at ? level : fminf(gauge->worst, level);
}

static void hold_heat(struct reader *reader, uint32_t port, double now)
{
    const struct gauge *gauge = &reader->states[port].heat;
    struct fs_drift *heat = &reader->stories->ports[port].heat;
    if (has_lasted(reader, port, gauge, now) && gauge->level >= heat->to)
        *heat = (struct fs_drift){.span = {gauge->bad_since, now}, .to = gauge->level};
}

static void take_heat(struct reader *reader, const struct fs_sample *sample)
{
    struct gauge *gauge = &reader->states[sample->port].heat;
    hold_heat(reader, sample->port, sample->at);
    gauge->level = (float)sample->value;
    if (gauge->level < HOT_CELSIUS)
        gauge->bad_since = 0;
    else if (gauge->bad_since == 0)
        gauge->bad_since = sample->at;
}

static void take_link(struct reader *reader, const struct fs_sample *sample)
{
    struct port_state *state = &reader->states[sample->port];
    struct fs_port_story *story = &reader->stories->ports[sample->port];
    bool up = sample->value > 0;
    bool counted =
        reader->stories->watched.ports[sample->port].signals & FS_SWITCH_BIT(FS_SWITCH_LINK_FLAPS);
    if (state->up && !up && !counted)
        count_falls(story, story->falls + 1, sample->at);
    if (state->up != up)
        story->down_since = up ? 0 : sample->at;
    state->up = up;
}

static bool take_sample(void *context, const struct fs_sample *sample, struct fs_error *error)
{
    struct reader *reader = context;
    struct fs_port_story *story = &reader->stories->ports[sample->port];
    bool read = sample->state == FS_SAMPLE_READ;
    if (!fs_switch_signal_is_level(sample->signal))
        take_count(reader, sample);
    else if (sample->signal == FS_SWITCH_RX_DBM || sample->signal == FS_SWITCH_TX_DBM)
        take_light(reader, sample);
    else if (sample->signal == FS_SWITCH_CELSIUS)
        take_heat(reader, sample);
    else if (sample->signal == FS_SWITCH_LINK_UP && read)
        take_link(reader, sample);
    else if (sample->signal == FS_SWITCH_LINK_GBPS && read)
        story->gbps = (float)sample->value;
    else if (sample->signal == FS_SWITCH_QUEUE_BYTES)
        story->deepest_queue = fmaxf(story->deepest_queue, (float)sample->value);
    return !reader->failed || FS_NO_MEMORY(error);
}

static void end_port(struct reader *reader, uint32_t port)
{
    struct port_state *state = &reader->states[port];
    double end = owner_of(reader, port)->last_read;
    for (int kind = 0; kind < FS_SPELL_KIND_COUNT; kind++)
        close_spell(reader, &state->open[kind]);
    for (int i = 0; state->light && i < 2 * LANES; i++)
        hold_light(reader, port, i / LANES, &state->light[i / LANES][i % LANES], end);
    free(state->light);
    hold_heat(reader, port, end);
    if (end - reader->stories->ports[port].down_since < reader->stories->sustain)
        reader->stories->ports[port].down_since = 0;
}

static int compare_spells(const void *left, const void *right)
{
    const struct fs_spell *a = left, *b = right;
    if (a->port != b->port)
        return a->port < b->port ? -1 : 1;
    return (a->span.began > b->span.began) - (a->span.began < b->span.began);
}

bool fs_stories_read(struct fs_stories *stories, struct fs_store *store, int64_t run_id,
                     struct fs_error *error)
{
    size_t count = stories->watched.port_count;
    struct reader reader = {stories, calloc(count + 1, sizeof *reader.states), .failed = false};
    stories->ports = calloc(count + 1, sizeof *stories->ports);
    bool ready = reader.states && stories->ports;
    bool done = ready ? fs_store_scan_samples(store, run_id, &stories->watched, 0, take_sample,
                                              &reader, error)
                      : FS_NO_MEMORY(error);
    if (ready)
        end_interval(&reader);
    for (uint32_t port = 0; ready && port < count; port++)
        end_port(&reader, port);
    free(reader.states);
    if (stories->spell_count > 0)
        qsort(stories->spells, stories->spell_count, sizeof *stories->spells, compare_spells);
    for (size_t i = stories->spell_count; ready && i-- > 0;) {
        stories->ports[stories->spells[i].port].spells = &stories->spells[i];
        stories->ports[stories->spells[i].port].spell_count++;
    }
    return done && (!reader.failed || FS_NO_MEMORY(error));
}

void fs_stories_clear(struct fs_stories *stories)
{
    fs_watched_clear(&stories->watched);
    free(stories->ports);
    free(stories->spells);
}

const struct fs_spell *fs_story_spell(const struct fs_port_story *story, enum fs_spell_kind kind,
                                      const struct fs_span *during)
{
    const struct fs_spell *most = NULL;
    for (size_t i = 0; i < story->spell_count; i++) {
        const struct fs_spell *spell = &story->spells[i];
        if (spell->kind == kind && (!during || fs_spans_overlap(spell->span, *during)) &&
            (!most || spell->events > most->events))
            most = spell;
    }
    return most;
}

bool fs_spans_overlap(struct fs_span a, struct fs_span b)
{
    double shared = fmin(a.ended, b.ended) - fmax(a.began, b.began);
    return shared > 0 && shared >= fmin(a.ended - a.began, b.ended - b.began) / 2;
}

struct fs_span fs_spans_join(struct fs_span a, struct fs_span b)
{
    if (a.ended == 0 || b.ended == 0)
        return a.ended == 0 ? b : a;
    return (struct fs_span){fmin(a.began, b.began), fmax(a.ended, b.ended)};
}
