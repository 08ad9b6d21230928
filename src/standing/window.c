/* Tests, findings, counters and trends of some nodes around a span of time, on one axis. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "history/history.h"
#include "present/verdict.h"
#include "standing/status.h"
#include "store/samples.h"
#include "text/json.h"

#define LONGEST_QUIET 60 /* seconds within which a counter's moves are one event */
#define TREND_RUNS 10

/* They move on every healthy port, so only their trend says anything. */
#define ALWAYS_MOVING \
    (FS_SIGNAL_BIT(FS_SIGNAL_FEC_CORRECTED_BITS) | FS_SIGNAL_BIT(FS_SIGNAL_FEC_CORRECTED_BLOCKS))

enum when {
    BEFORE,
    WITHIN,
    AFTER
};

/* Of a switch's signals, bytes always move, and levels have no rise to tell. */
#define SWITCH_EVENTS \
    (FS_SWITCH_BIT(FS_SWITCH_LINK_FLAPS + 1) - FS_SWITCH_BIT(FS_SWITCH_TX_BYTES + 1))

struct rise {
    const char *signal, *state;
    bool counted;
    uint64_t value;
};

struct event {
    double from, to;
    enum when when;
    int64_t run;
    const char *what;
    json_t *details;
    size_t order;
    struct rise delta; /* a counter's */
};

struct timeline {
    struct fs_store *store;
    const struct fs_scope *scope;
    const struct fs_verdict_options *judging;
    struct fs_window window;
    struct event *events;
    size_t count, capacity;
    enum fs_verdict_status worst;
    size_t runs_within;
    int64_t trend_run; /* the last that tested the nodes before the window closed */

    const struct fs_run *run; /* whose counters are being read */
    struct fs_watched watched;
    struct fs_names series;
    size_t *last_of_series, series_capacity;
};

/* Takes over the details. */
static bool add_event(struct timeline *timeline, struct event event, struct fs_error *error)
{
    if (!event.details || !FS_RESERVE(timeline->events, timeline->capacity, timeline->count + 1)) {
        json_decref(event.details);
        return FS_NO_MEMORY(error);
    }
    event.order = timeline->count;
    timeline->events[timeline->count++] = event;
    return true;
}

/* `place` is the start of the summary, and `details` name it for scripts. */
static bool add_delta(struct timeline *timeline, const char *place, json_t *details,
                      struct rise delta, struct fs_window span, struct fs_error *error)
{
    char key[3 * FS_NAME_SIZE];
    snprintf(key, sizeof key, "%" PRId64 " %s %s %s", timeline->run->id, place, delta.signal,
             delta.state);
    size_t known = timeline->series.count;
    int series = fs_names_add(&timeline->series, key);
    if (series < 0 || !FS_RESERVE(timeline->last_of_series, timeline->series_capacity, known + 1)) {
        json_decref(details);
        return FS_NO_MEMORY(error);
    }
    struct event *last =
        (size_t)series < known ? &timeline->events[timeline->last_of_series[series]] : NULL;
    if (last && span.from - last->to <= LONGEST_QUIET) {
        last->to = fmax(last->to, span.to);
        last->delta.value += delta.value;
        json_decref(details);
        return true;
    }
    timeline->last_of_series[series] = timeline->count;
    return add_event(timeline,
                     (struct event){span.from, span.to, WITHIN, timeline->run->id, "counter",
                                    fs_json_set(details, "summary", fs_json_label(place)),
                                    .delta = delta},
                     error);
}

static bool touches(const struct timeline *timeline, struct fs_window span)
{
    return span.to >= timeline->window.from && span.from <= timeline->window.to;
}

static bool matters(const struct timeline *timeline, struct fs_delta delta, struct fs_window span)
{
    return touches(timeline, span) && !(FS_SIGNAL_BIT(delta.signal) & ALWAYS_MOVING) &&
           (delta.value > 0 || delta.state != FS_DELTA_COUNTED);
}

static bool take_port_counter(void *context, const struct fs_counter *counter,
                              struct fs_error *error)
{
    struct timeline *timeline = context;
    const struct fs_node *node = &timeline->run->nodes[counter->node];
    const struct fs_step *last = &timeline->run->steps[counter->last_step];
    struct fs_window span = {timeline->run->steps[counter->first_step].started_at,
                             last->started_at + fs_seconds(last->nanoseconds)};
    if (!matters(timeline, counter->delta, span) ||
        !fs_node_choice_has(&timeline->scope->nodes, node->name, node->slurm_name))
        return true;
    char place[FS_NAME_SIZE + 16];
    snprintf(place, sizeof place, "%s rail %u", node->name, counter->rail);
    return add_delta(timeline, place,
                     json_pack("{so si}", "node", fs_json_label(node->name), "rail", counter->rail),
                     (struct rise){fs_signal_names[counter->delta.signal],
                                   fs_delta_state_names[counter->delta.state],
                                   counter->delta.state == FS_DELTA_COUNTED, counter->delta.value},
                     span, error);
}

static bool take_sample(void *context, const struct fs_sample *sample, struct fs_error *error)
{
    struct timeline *timeline = context;
    const struct fs_watched_port *port = &timeline->watched.ports[sample->port];
    const char *name = timeline->watched.switches[port->owner].name;
    struct fs_window span = {sample->at - sample->seconds, sample->at};
    if (!touches(timeline, span) || !fs_scope_has_switch(timeline->scope, name))
        return true;
    char place[2 * FS_NAME_SIZE];
    snprintf(place, sizeof place, "%s%s%s", name, *port->name ? ":" : "", port->name);
    bool counted = sample->state == FS_SAMPLE_READ;
    return add_delta(
        timeline, place,
        json_pack("{so so}", "switch", fs_json_label(name), "port", fs_json_label(port->name)),
        (struct rise){fs_switch_signal_names[sample->signal],
                      counted ? fs_delta_state_names[FS_DELTA_COUNTED]
                              : fs_sample_state_names[sample->state],
                      counted, (uint64_t)FS_CLAMP(sample->value, 0, 0x1p62)},
        span, error);
}

static bool add_counters(struct timeline *timeline, int64_t run_id, struct fs_error *error)
{
    struct fs_run *run = fs_store_load_inventory(timeline->store, run_id, error);
    timeline->run = run;
    struct fs_counter_filter filter = {.signals =
                                           (FS_SIGNAL_BIT(FS_SIGNAL_COUNT) - 1) & ~ALWAYS_MOVING};
    bool done =
        run &&
        fs_store_scan_counters(timeline->store, run, &filter, take_port_counter, timeline, error) &&
        fs_store_load_watched(timeline->store, run_id, &timeline->watched, error) &&
        fs_store_scan_samples(timeline->store, run_id, &timeline->watched, SWITCH_EVENTS,
                              take_sample, timeline, error);
    fs_watched_clear(&timeline->watched);
    fs_run_destroy(run);
    return done;
}

static bool add_test(struct timeline *timeline, const struct fs_standing *alone,
                     const struct fs_scope *scope, enum when when, struct fs_error *error)
{
    const struct fs_catalog_entry *run = &alone->catalog[0];
    size_t nodes = 0;
    for (int part = 0; part < (int)alone->part_count; part++) {
        const struct fs_sighting *seen = fs_last_listed(alone, part)->seen;
        nodes +=
            seen->kind == FS_SEEN_NODE && seen->tested && fs_scope_has_part(scope, alone, part);
    }
    char summary[128];
    snprintf(summary, sizeof summary, "%zu of these nodes, for %s (%s, %s)", nodes,
             fs_duration_text(run->measured_at - run->started_at).text,
             fs_source_titles[run->source], run->finished ? fs_mode_names[run->mode] : "partial");
    if (when != AFTER && !timeline->trend_run && run->finished && !fs_mode_is_recheck(run->mode))
        timeline->trend_run = run->id;
    return add_event(timeline,
                     (struct event){run->started_at, run->measured_at, when, run->id, "test",
                                    .details = json_pack("{ss sI ss}", "summary", summary, "nodes",
                                                         (json_int_t)nodes, "source",
                                                         fs_source_names[run->source])},
                     error);
}

static bool add_findings(struct timeline *timeline, const struct fs_standing *alone,
                         const struct fs_scope *scope, enum when when, struct fs_error *error)
{
    const struct fs_catalog_entry *run = &alone->catalog[0];
    for (size_t i = 0; i < alone->fault_count; i++) {
        const struct fs_fault *fault = &alone->faults[i];
        enum fs_finding_list list = fault->claim->list;
        if (!fs_scope_has_fault(scope, alone, fault) || (!run->finished && list == FS_SUSPECTS))
            continue;
        /* What was found only afterwards may or may not have been there. */
        if (timeline->worst != FS_VERDICT_STRAGGLERS)
            timeline->worst = list == FS_STRAGGLERS && when != AFTER ? FS_VERDICT_STRAGGLERS
                                                                     : FS_VERDICT_ATTENTION;
        json_t *finding = fs_fault_json(alone, fault);
        json_t *summary = json_object_get(finding, "summary");
        struct event event = {run->started_at,
                              run->measured_at,
                              when,
                              run->id,
                              "finding",
                              .details =
                                  json_pack("{sO ss so}", "summary", summary, "list",
                                            fs_finding_list_names[list], "finding", finding)};
        if (!add_event(timeline, event, error))
            return false;
    }
    return true;
}

static bool lists_chosen_node(const struct fs_run *run, const struct fs_scope *scope)
{
    for (uint32_t i = 0; i < run->node_count; i++) {
        const struct fs_node *node = &run->nodes[i];
        if (node->state != FS_NODE_EXCLUDED && fs_names_find(scope->left_out, node->name) < 0 &&
            fs_node_choice_has(&scope->nodes, node->name, node->slurm_name))
            return true;
    }
    return false;
}

/* Outside the window a run counts only for the nodes that no nearer one has `covered`. */
static bool add_run(struct timeline *timeline, const struct fs_catalog_entry *entry, enum when when,
                    struct fs_names *covered, struct fs_error *error)
{
    struct fs_scope scope = *timeline->scope;
    scope.left_out = covered;
    struct fs_run *roster = fs_store_load_roster(timeline->store, entry->id, error);
    bool done = roster != NULL;
    bool wanted = done && lists_chosen_node(roster, &scope);
    fs_run_destroy(roster);
    size_t before = timeline->count;
    struct fs_standing alone = {0};
    struct fs_standing_request request = {.judging = timeline->judging, .only_run = entry->id};
    if (wanted)
        done = fs_standing_load(&alone, timeline->store, &request, error) &&
               add_test(timeline, &alone, &scope, when, error) &&
               add_findings(timeline, &alone, &scope, when, error);
    for (int part = 0; done && when != WITHIN && part < (int)alone.part_count; part++) {
        const struct fs_look *look = fs_last_listed(&alone, part);
        if (entry->finished && look->seen->kind == FS_SEEN_NODE &&
            (look->seen->tested || look->seen->broken))
            done = fs_names_add(covered, fs_look_name(look)) >= 0 || FS_NO_MEMORY(error);
    }
    fs_standing_clear(&alone);
    if (done && when == WITHIN) {
        done = add_counters(timeline, entry->id, error);
        timeline->runs_within += timeline->count > before;
    }
    return done;
}

static enum when when_of(const struct timeline *timeline, const struct fs_catalog_entry *entry)
{
    if (entry->measured_at < timeline->window.from)
        return BEFORE;
    return entry->started_at > timeline->window.to ? AFTER : WITHIN;
}

static bool add_runs(struct timeline *timeline, const struct fs_standing *now, enum when when,
                     struct fs_error *error)
{
    struct fs_names covered = {.any_case = true};
    bool done = true;
    for (size_t i = 0; done && i < now->catalog_count; i++) {
        const struct fs_catalog_entry *entry =
            &now->catalog[when == AFTER ? now->catalog_count - 1 - i : i];
        if (when_of(timeline, entry) == when && (entry->finished || when == WITHIN))
            done = add_run(timeline, entry, when, &covered, error);
    }
    fs_names_clear(&covered);
    return done;
}

static bool concerns(const struct timeline *timeline, const struct fs_verdict *verdict,
                     const struct fs_finding *finding)
{
    const struct fs_finding_cables *cables = &finding->cables;
    const char *name = cables->count     ? verdict->cables.items[cables->items->cable].ends[0].name
                       : *cables->device ? cables->device
                                         : cables->far_end.name;
    return finding->list == FS_FABRIC &&
           touches(timeline, (struct fs_window){finding->began_at, finding->ended_at}) &&
           (!*name || fs_scope_has_switch(timeline->scope, name));
}

static bool add_watch(struct timeline *timeline, int64_t run_id, struct fs_error *error)
{
    struct fs_run *run = fs_store_load_run(timeline->store, run_id, error);
    struct fs_verdict *verdict = run ? fs_verdict_load(timeline->store, run, NULL, error) : NULL;
    bool done = verdict && add_counters(timeline, run_id, error);
    for (size_t i = 0; done && i < verdict->finding_count; i++) {
        const struct fs_finding *finding = &verdict->findings[i];
        if (!concerns(timeline, verdict, finding))
            continue;
        if (timeline->worst == FS_VERDICT_HEALTHY)
            timeline->worst = FS_VERDICT_ATTENTION;
        json_t *details = json_pack("{so ss so}", "summary", fs_json_label(finding->summary),
                                    "list", fs_finding_list_names[finding->list], "finding",
                                    fs_finding_json(verdict, finding, run));
        done = add_event(timeline,
                         (struct event){finding->began_at, finding->ended_at, WITHIN, run_id,
                                        "finding", .details = details},
                         error);
    }
    fs_verdict_destroy(verdict);
    fs_run_destroy(run);
    return done;
}

static bool add_watches(struct timeline *timeline, struct fs_error *error)
{
    int64_t *ids = NULL;
    size_t count = 0;
    bool done = fs_store_list_runs(timeline->store, &ids, &count, error);
    for (size_t i = 0; done && i < count; i++) {
        struct fs_run *run = fs_store_load_header(timeline->store, ids[i], error);
        done = run && (run->mode != FS_MODE_WATCH ||
                       !touches(timeline, (struct fs_window){run->started_at, run->measured_at}) ||
                       add_watch(timeline, run->id, error));
        fs_run_destroy(run);
    }
    free(ids);
    return done;
}

static bool add_trend(struct timeline *timeline, const struct fs_history *history,
                      const struct fs_track *track, enum fs_figure figure, struct fs_error *error)
{
    const struct fs_history_run *last = &history->runs[fs_track_end(history, track, figure) - 1];
    struct fs_trend_change change = fs_track_change(history, track, figure);
    char summary[FS_NAME_SIZE + 160];
    snprintf(summary, sizeof summary, "%s rail %u: %s went from %s to %s", track->node, track->rail,
             fs_figures[figure].title, fs_figure_text(figure, change.past).text,
             fs_figure_text(figure, change.now).text);
    json_t *details = json_pack("{so so si ss so so}", "summary", fs_json_label(summary), "node",
                                fs_json_label(track->node), "rail", (int)track->rail, "figure",
                                fs_figures[figure].name, "past", fs_json_measure(change.past),
                                "now", fs_json_measure(change.now));
    return add_event(timeline,
                     (struct event){last->measured_at, last->measured_at,
                                    last->measured_at < timeline->window.from ? BEFORE : WITHIN,
                                    last->id, "trend", .details = details},
                     error);
}

static bool add_trends(struct timeline *timeline, struct fs_error *error)
{
    if (!timeline->trend_run)
        return true;
    struct fs_history_options options = {
        .last = TREND_RUNS, .decline = FS_DEFAULT_DECLINE, .nodes = &timeline->scope->nodes};
    struct fs_history history;
    bool done = fs_history_load(&history, timeline->store, timeline->trend_run, &options, error);
    for (size_t i = 0; done && i < history.track_count; i++)
        for (enum fs_figure figure = 0; done && figure < FS_FIGURE_COUNT; figure++)
            if (history.tracks[i].chosen && history.tracks[i].worsens >> figure & 1)
                done = add_trend(timeline, &history, &history.tracks[i], figure, error);
    fs_history_clear(&history);
    return done;
}

static json_t *with_delta(json_t *json, const struct event *event)
{
    const char *signal = event->delta.signal;
    bool counted = event->delta.counted;
    char summary[3 * FS_NAME_SIZE];
    if (counted)
        snprintf(summary, sizeof summary, "%s: %s rose by %" PRIu64 " in %s",
                 fs_json_text(json, "summary"), signal, event->delta.value,
                 fs_duration_text(event->to - event->from).text);
    else
        snprintf(summary, sizeof summary, "%s: %s was %s", fs_json_text(json, "summary"), signal,
                 event->delta.state);
    json = fs_json_set(json, "summary", fs_json_label(summary));
    json = fs_json_set(json, "signal", json_string(signal));
    json = fs_json_set(json, "state", json_string(event->delta.state));
    return fs_json_set(json, "delta",
                       counted ? json_integer((json_int_t)event->delta.value) : json_null());
}

static json_t *event_json(const struct event *event)
{
    static const char *const whens[] = {"before", "within", "after"};
    json_t *json = json_pack("{ss ss ss ss sI}", "what", event->what, "when", whens[event->when],
                             "from", fs_time_text(event->from).text, "to",
                             fs_time_text(event->to).text, "run", (json_int_t)event->run);
    if (json_object_update(json, event->details) != 0)
        return fs_json_set(json, "summary", NULL);
    return strcmp(event->what, "counter") == 0 ? with_delta(json, event) : json;
}

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    if (a->from != b->from)
        return a->from < b->from ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

bool fs_window_add(json_t *status, enum fs_verdict_status *worst, struct fs_store *store,
                   const struct fs_standing *now, const struct fs_scope *scope,
                   const struct fs_verdict_options *judging, struct fs_window window,
                   struct fs_error *error)
{
    struct timeline timeline = {
        .store = store, .scope = scope, .judging = judging, .window = window, .worst = *worst};
    bool done = add_runs(&timeline, now, WITHIN, error) &&
                add_runs(&timeline, now, BEFORE, error) && add_runs(&timeline, now, AFTER, error) &&
                add_watches(&timeline, error) && add_trends(&timeline, error);
    if (timeline.count > 0)
        qsort(timeline.events, timeline.count, sizeof *timeline.events, compare_events);
    json_t *events = json_array();
    for (size_t i = 0; i < timeline.count; i++) {
        events = fs_json_append(events, event_json(&timeline.events[i]));
        json_decref(timeline.events[i].details);
    }
    *worst = timeline.worst;
    json_t *more =
        json_pack("{ss s{ss ss sI} so}", "status", fs_verdict_status_names[*worst], "window",
                  "from", fs_time_text(window.from).text, "to", fs_time_text(window.to).text,
                  "runs", (json_int_t)timeline.runs_within, "timeline", events);
    done = done && (json_object_update(status, more) == 0 || FS_NO_MEMORY(error));
    json_decref(more);
    fs_names_clear(&timeline.series);
    free(timeline.last_of_series);
    free(timeline.events);
    return done;
}
