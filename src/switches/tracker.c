#include "switches/tracker.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"

#define NARROW_HALF (UINT64_C(1) << 31)

struct reading {
    struct fs_value value; /* its port is in fs_watched.ports */
    const struct fs_track *before;
    uint32_t seen_port;
};

struct update {
    struct fs_tracker *tracker;
    const struct fs_view *view;
    struct fs_samples *samples;
    struct reading *readings;
    size_t count;
    bool *cleared; /* by the view's port */
};

static int64_t key_of(uint32_t port, uint8_t signal, int8_t number)
{
    return (int64_t)port << 16 | signal << 8 | (number + 1);
}

static int64_t track_key(const struct fs_track *track)
{
    return key_of(track->port, track->signal, track->number);
}

static int64_t reading_key(const struct reading *reading)
{
    return key_of(reading->value.port, reading->value.signal, reading->value.number);
}

static int compare_readings(const void *left, const void *right)
{
    int64_t a = reading_key(left), b = reading_key(right);
    return (a > b) - (a < b);
}

static void mark_available(struct fs_watched_port *port, unsigned signal)
{
    port->unsaved |= !(port->signals & FS_SWITCH_BIT(signal));
    port->signals |= FS_SWITCH_BIT(signal);
}

static bool list_readings(struct update *update, struct fs_watched *watched)
{
    const struct fs_view *view = update->view;
    struct fs_tracker *tracker = update->tracker;
    int port = -1;
    for (size_t i = 0; i < view->head.value_count; i++) {
        struct reading reading = {view->values[i], NULL, view->values[i].port};
        if (i == 0 || view->values[i - 1].port != reading.seen_port) {
            const struct fs_seen_port *seen = &view->ports[reading.seen_port];
            int mark = (int)(seen->cleared_at % INT32_MAX);
            port = fs_watched_add_port(watched, tracker->owner, seen->name);
            int known = fs_index_find(&tracker->cleared_at, (uint64_t)port);
            update->cleared[reading.seen_port] = known >= 0 && known != mark;
            if (port < 0 || !fs_index_set(&tracker->cleared_at, (uint64_t)port, mark))
                return false;
        }
        reading.value.port = (uint32_t)port;
        mark_available(&watched->ports[port], reading.value.signal);
        update->readings[i] = reading;
    }
    qsort(update->readings, view->head.value_count, sizeof *update->readings, compare_readings);
    /* Two interfaces of one name would otherwise take turns in one track. */
    for (size_t i = 0; i < view->head.value_count; i++)
        if (update->count == 0 ||
            compare_readings(&update->readings[update->count - 1], &update->readings[i]))
            update->readings[update->count++] = update->readings[i];
    return true;
}

/* Says whether anything differs from the last view. A 64-bit count that fell clears its port. */
static bool find_tracks(struct update *update)
{
    const struct fs_tracker *tracker = update->tracker;
    bool moved = false;
    for (size_t i = 0, at = 0; i < update->count; i++) {
        struct reading *reading = &update->readings[i];
        while (at < tracker->count && track_key(&tracker->tracks[at]) < reading_key(reading))
            at++;
        if (at < tracker->count && track_key(&tracker->tracks[at]) == reading_key(reading))
            reading->before = &tracker->tracks[at];
        if (fs_switch_signal_is_level(reading->value.signal))
            continue;
        moved |= !reading->before || reading->before->count != reading->value.count;
        if (reading->before && reading->value.signal <= FS_SWITCH_TX_BYTES &&
            !reading->value.is_narrow && reading->value.count < reading->before->count)
            update->cleared[reading->seen_port] = true;
    }
    return moved;
}

static bool emit(const struct update *update, const struct fs_track *track,
                 enum fs_sample_state state, double value)
{
    uint64_t since = update->tracker->clock ? update->view->head.clock - update->tracker->clock : 0;
    bool is_level = fs_switch_signal_is_level(track->signal);
    return fs_samples_add(update->samples,
                          (struct fs_sample){.at = update->view->head.at,
                                             .value = value,
                                             .seconds = is_level ? 0 : (float)fs_seconds(since),
                                             .port = track->port,
                                             .signal = track->signal,
                                             .state = (uint8_t)state,
                                             .number = track->number});
}

/* Sensors flicker, and a day of that would outweigh everything else in the database. */
static bool differs(unsigned signal, double stored, double level)
{
    if (signal == FS_SWITCH_RX_DBM || signal == FS_SWITCH_TX_DBM)
        return fabs(level - stored) >= 0.2;
    if (signal == FS_SWITCH_CELSIUS)
        return fabs(level - stored) >= 1;
    return signal >= FS_SWITCH_LINK_UP ? level != stored : fabs(level - stored) > stored / 4;
}

static bool follow_level(const struct update *update, const struct reading *reading,
                         struct fs_track *track)
{
    bool is_news = !reading->before || reading->before->absent ||
                   differs(track->signal, track->stored, reading->value.level);
    track->level = reading->value.level;
    if (is_news)
        track->stored = track->level;
    return !is_news || emit(update, track, FS_SAMPLE_READ, track->level);
}

static bool follow_counter(const struct update *update, const struct reading *reading,
                           struct fs_track *track)
{
    const struct fs_value *value = &reading->value;
    uint64_t before = track->count;
    track->count = value->count;
    if (!reading->before)
        return true;
    if (update->tracker->restarted || update->cleared[reading->seen_port])
        return emit(update, track, FS_SAMPLE_RESET, 0);
    if (value->is_saturated)
        return emit(update, track, FS_SAMPLE_SATURATED, 0);
    bool fell = value->count < before;
    uint64_t change = fell ? (uint32_t)(value->count - before) : value->count - before;
    /* What it counted while it was absent belongs to no one interval. */
    if (reading->before->absent)
        return emit(update, track, FS_SAMPLE_ABSENT, 0);
    if (fell && (!value->is_narrow || change >= NARROW_HALF))
        return emit(update, track, FS_SAMPLE_RESET, 0);
    track->total += change;
    return change == 0 ||
           emit(update, track, fell ? FS_SAMPLE_WRAPPED : FS_SAMPLE_READ, (double)change);
}

static bool follow_missing(const struct update *update, struct fs_track *track)
{
    if (track->absent || !(update->view->head.subjects & fs_signal_subject(track->signal)))
        return true;
    track->absent = true;
    return emit(update, track, FS_SAMPLE_ABSENT, 0);
}

static bool follow_all(struct update *update)
{
    struct fs_tracker *tracker = update->tracker;
    size_t total = tracker->count;
    for (size_t i = 0; i < update->count; i++)
        total += !update->readings[i].before;
    struct fs_track *tracks = calloc(total + 1, sizeof *tracks);
    bool done = tracks != NULL;
    for (size_t i = 0, old = 0, next = 0; done && i < total; i++) {
        const struct reading *reading = &update->readings[next];
        if (next == update->count ||
            (old < tracker->count && track_key(&tracker->tracks[old]) < reading_key(reading))) {
            tracks[i] = tracker->tracks[old++];
            done = follow_missing(update, &tracks[i]);
            continue;
        }
        next++;
        old += reading->before != NULL;
        tracks[i] = reading->before ? *reading->before
                                    : (struct fs_track){.port = reading->value.port,
                                                        .signal = reading->value.signal,
                                                        .number = reading->value.number};
        tracks[i].absent = false;
        done = fs_switch_signal_is_level(tracks[i].signal)
                   ? follow_level(update, reading, &tracks[i])
                   : follow_counter(update, reading, &tracks[i]);
    }
    free(done ? tracker->tracks : tracks);
    if (done) {
        tracker->tracks = tracks;
        tracker->count = total;
    }
    return done;
}

static bool record_answer(struct fs_tracker *tracker, double at, bool failing, bool stale,
                          struct fs_watched *watched, struct fs_samples *samples)
{
    int port = fs_watched_add_port(watched, tracker->owner, "");
    if (port < 0)
        return false;
    bool is_news = !(watched->ports[port].signals & FS_SWITCH_BIT(FS_SWITCH_ANSWERED)) ||
                   failing != tracker->failing || stale != tracker->stale;
    mark_available(&watched->ports[port], FS_SWITCH_ANSWERED);
    tracker->failing = failing;
    tracker->stale = stale;
    return !is_news || fs_samples_add(samples, (struct fs_sample){.at = at,
                                                                  .value = !failing && !stale,
                                                                  .port = (uint32_t)port,
                                                                  .signal = FS_SWITCH_ANSWERED,
                                                                  .state = stale ? FS_SAMPLE_STALE
                                                                                 : FS_SAMPLE_READ,
                                                                  .number = FS_NO_NUMBER});
}

/* With no uptime to go by, a restart shows as every port that had traffic being cleared. */
static bool has_restarted(const struct update *update)
{
    const struct fs_tracker *tracker = update->tracker;
    const struct fs_view_head *head = &update->view->head;
    if (tracker->clock && head->uptime > 0)
        return head->uptime < tracker->uptime ||
               head->uptime < fs_seconds(head->clock - tracker->clock) / 2;
    size_t used = 0, cleared = 0;
    for (const struct reading *at = update->readings; at < update->readings + update->count; at++) {
        if (at->value.signal == FS_SWITCH_RX_BYTES && at->before && at->before->count > 0) {
            used++;
            cleared += update->cleared[at->seen_port];
        }
    }
    return used > 1 && cleared == used;
}

bool fs_tracker_take(struct fs_tracker *tracker, const struct fs_view *view,
                     struct fs_watched *watched, struct fs_samples *samples)
{
    struct update update = {.tracker = tracker,
                            .view = view,
                            .samples = samples,
                            .readings = calloc(view->head.value_count + 1, sizeof(struct reading)),
                            .cleared = calloc(view->head.port_count + 1, sizeof(bool))};
    bool done = update.readings && update.cleared && list_readings(&update, watched);
    /* Not one count has moved, LLDP's own frames included, so the agent is serving its cache. */
    bool stale = done && !find_tracks(&update) && tracker->clock;
    tracker->restarted = done && has_restarted(&update);
    done = done && follow_all(&update) &&
           record_answer(tracker, view->head.at, false, stale, watched, samples);
    if (!stale || tracker->restarted)
        tracker->clock = view->head.clock;
    tracker->uptime = view->head.uptime;
    struct fs_watched_switch *record = &watched->switches[tracker->owner];
    if (record->reads++ == 0)
        record->first_read = view->head.at;
    record->last_read = view->head.at;
    free(update.readings);
    free(update.cleared);
    return done;
}

bool fs_tracker_miss(struct fs_tracker *tracker, double at, const char *problem,
                     struct fs_watched *watched, struct fs_samples *samples)
{
    watched->switches[tracker->owner].failures++;
    FS_TAKE_TEXT(watched->switches[tracker->owner].problem, problem);
    return record_answer(tracker, at, true, false, watched, samples);
}

void fs_tracker_clear(struct fs_tracker *tracker)
{
    free(tracker->tracks);
    fs_index_clear(&tracker->cleared_at);
}
