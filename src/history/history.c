/* Choosing comparable runs, and following each port through them. */
#include "history/history.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "history/trend.h"

static int compare_times(const void *left, const void *right)
{
    const struct fs_history_run *a = left, *b = right;
    if (a->measured_at != b->measured_at)
        return a->measured_at < b->measured_at ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static bool is_chosen(const struct fs_node_choice *nodes, const struct fs_node *node)
{
    return fs_node_choice_has(nodes, node->name, node->slurm_name);
}

/* Keeps the last runs that list a chosen node. */
static bool keep_last(struct fs_history *history, struct fs_store *store,
                      const struct fs_history_options *options, struct fs_error *error)
{
    size_t first = history->run_count;
    for (size_t i = history->run_count;
         i-- > 0 && history->run_count - first < (size_t)options->last;) {
        bool listed = !history->by_node;
        struct fs_run *run =
            listed ? NULL : fs_store_load_roster(store, history->runs[i].id, error);
        if (!listed && !run)
            return false;
        for (uint32_t node = 0; !listed && node < run->node_count; node++)
            listed = is_chosen(options->nodes, &run->nodes[node]);
        fs_run_destroy(run);
        if (listed)
            history->runs[--first] = history->runs[i];
    }
    history->run_count -= first;
    memmove(history->runs, history->runs + first, history->run_count * sizeof *history->runs);
    return true;
}

static bool choose_runs(struct fs_history *history, struct fs_store *store,
                        const struct fs_run *reference, bool up_to_it, struct fs_error *error)
{
    int64_t *ids;
    size_t count;
    if (!fs_store_list_runs(store, &ids, &count, error))
        return false;
    history->runs = calloc(count + 1, sizeof *history->runs);
    bool done = history->runs || FS_NO_MEMORY(error);
    struct fs_history_run limit = {.id = reference->id, .measured_at = reference->measured_at};
    for (size_t i = 0; done && i < count; i++) {
        struct fs_run *run = fs_store_load_header(store, ids[i], error);
        done = run != NULL;
        if (!done)
            break;
        struct fs_history_run entry = {.id = run->id, .measured_at = run->measured_at};
        size_t at = 0;
        if (fs_next_mismatch(reference, run, &at))
            history->other_runs++;
        else if (!up_to_it || compare_times(&entry, &limit) <= 0)
            history->runs[history->run_count++] = entry;
        fs_run_destroy(run);
    }
    free(ids);
    if (done)
        qsort(history->runs, history->run_count, sizeof *history->runs, compare_times);
    return done;
}

static bool start_track(const struct fs_history *history, struct fs_track *track)
{
    size_t count = FS_FIGURE_COUNT * history->run_count;
    *track = (struct fs_track){.values = calloc(count + 1, sizeof *track->values),
                               .tested = calloc(history->run_count + 1, sizeof *track->tested)};
    for (size_t i = 0; track->values && i < count; i++)
        track->values[i] = NAN;
    return track->values && track->tested;
}

static bool follow_ports(struct fs_history *history, size_t column, const struct fs_run *run,
                         const struct fs_verdict *verdict, const struct fs_profile *profile,
                         const struct fs_node_choice *nodes, struct fs_names *known)
{
    int *numbers = fs_identify_ports(run, known);
    bool done = numbers && FS_RESERVE(history->tracks, history->track_capacity, known->count);
    while (done && history->track_count < known->count)
        done = start_track(history, &history->tracks[history->track_count++]);
    for (uint32_t i = 0; done && i < run->node_count * run->rail_count; i++) {
        if (numbers[i] < 0)
            continue;
        const struct fs_port_info *port = &run->ports[i].info;
        struct fs_track *track = &history->tracks[numbers[i]];
        FS_COPY(track->node, run->nodes[i / run->rail_count].name);
        FS_COPY(track->guid, port->guid);
        FS_COPY(track->device, fs_port_name(port));
        track->rail = i % run->rail_count;
        track->last_run = column;
        track->chosen |= is_chosen(nodes, &run->nodes[i / run->rail_count]);
        track->tested[column] = fs_port_was_tested(run, verdict, i);
        history->runs[column].tested |= track->chosen && track->tested[column];
        for (enum fs_figure figure = 0; figure < FS_FIGURE_COUNT; figure++)
            fs_track_series(history, track, figure)[column] = profile->figures[i][figure];
    }
    free(numbers);
    return done;
}

/* One run's cells are in memory at a time. */
static bool add_run(struct fs_history *history, struct fs_store *store, size_t column,
                    const struct fs_node_choice *nodes, struct fs_names *known,
                    struct fs_error *error)
{
    struct fs_history_run *entry = &history->runs[column];
    struct fs_run *run = fs_store_load_run(store, entry->id, error);
    struct fs_verdict *verdict =
        run ? fs_verdict_load(store, run, &(struct fs_verdict_options){0}, error) : NULL;
    struct fs_profile profile = {0};
    bool done = verdict && fs_profile_make(&profile, store, run, verdict, error) &&
                ((follow_ports(history, column, run, verdict, &profile, nodes, known) &&
                  (history->by_node || fs_cable_tracks_add(&history->cables, column, verdict))) ||
                 FS_NO_MEMORY(error));
    if (done) {
        entry->mode = run->mode;
        entry->finished = run->finished;
        entry->status = verdict->status;
        entry->seconds = profile.seconds;
    }
    free(profile.figures);
    fs_verdict_destroy(verdict);
    fs_run_destroy(run);
    return done;
}

static int compare_tracks(const void *left, const void *right)
{
    const struct fs_track *a = left, *b = right;
    int order = fs_natural_compare(a->node, b->node);
    if (order == 0)
        order = (int)a->rail - (int)b->rail;
    return order ? order : strcmp(a->guid, b->guid);
}

/* A card that was swapped out is no longer worth a warning. Tracks are in order of node. */
static void mark_current(struct fs_history *history)
{
    struct fs_track *tracks = history->tracks;
    for (size_t first = 0, end = 0; first < history->track_count; first = end) {
        size_t last_run = 0;
        for (; end < history->track_count && strcmp(tracks[end].node, tracks[first].node) == 0;
             end++)
            last_run = FS_MAX(last_run, tracks[end].last_run);
        for (size_t i = first; i < end; i++)
            tracks[i].current = tracks[i].last_run == last_run;
    }
}

bool fs_history_load(struct fs_history *history, struct fs_store *store, int64_t run_id,
                     const struct fs_history_options *options, struct fs_error *error)
{
    *history = (struct fs_history){.by_node = options->nodes->names.count > 0};
    struct fs_run *reference = fs_store_load_header(store, run_id, error);
    bool done = reference && choose_runs(history, store, reference, run_id != FS_NEWEST_RUN, error);
    if (done)
        history->source = reference->source;
    fs_run_destroy(reference);
    if (!done || !keep_last(history, store, options, error))
        return false;
    if (history->run_count == 0)
        return true;

    history->decline = options->decline;
    history->cables.run_count = history->run_count;
    struct fs_names known = {.any_case = true};
    for (size_t column = 0; done && column < history->run_count; column++)
        done = add_run(history, store, column, options->nodes, &known, error);
    fs_names_clear(&known);
    if (!done)
        return false;
    if (history->track_count > 0)
        qsort(history->tracks, history->track_count, sizeof *history->tracks, compare_tracks);
    mark_current(history);
    return (start_track(history, &history->fabric) &&
            fs_history_judge(history, options->decline)) ||
           FS_NO_MEMORY(error);
}

void fs_history_clear(struct fs_history *history)
{
    for (size_t i = 0; i < history->track_count; i++) {
        free(history->tracks[i].values);
        free(history->tracks[i].tested);
    }
    free(history->fabric.tested);
    free(history->fabric.values);
    fs_cable_tracks_clear(&history->cables);
    free(history->tracks);
    free(history->runs);
    *history = (struct fs_history){0};
}

size_t fs_track_end(const struct fs_history *history, const struct fs_track *track,
                    enum fs_figure figure)
{
    const float *values = fs_track_series(history, track, figure);
    size_t end = history->run_count;
    while (end > 0 && isnan(values[end - 1]))
        end--;
    return end;
}

struct fs_trend_change fs_track_change(const struct fs_history *history,
                                       const struct fs_track *track, enum fs_figure figure)
{
    const float *values = fs_track_series(history, track, figure);
    size_t end = fs_track_end(history, track, figure);
    return (struct fs_trend_change){fs_trend_past(values, end), end ? values[end - 1] : NAN};
}
