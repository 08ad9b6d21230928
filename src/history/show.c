/* History for people and for scripts. */
#include <math.h>

#include "base/array.h"
#include "base/text.h"
#include "history/history.h"
#include "history/trend.h"
#include "text/json.h"

#define SHOWN_POINTS 8

static void print_port(const struct fs_track *track, FILE *stream)
{
    fprintf(stream, "%s rail %u", fs_safe(track->node).text, track->rail);
    if (*track->device || *track->guid)
        fprintf(stream, " (%s%s%s)", fs_safe(track->device).text,
                *track->device && *track->guid ? ", " : "", fs_safe(track->guid).text);
}

static void print_flag(const struct fs_history *history, const struct fs_track *track,
                       enum fs_figure figure, FILE *stream)
{
    struct fs_trend_change change = fs_track_change(history, track, figure);
    fputs("  ", stream);
    if (track == &history->fabric)
        fputs("the whole fabric", stream);
    else
        print_port(track, stream);
    fprintf(stream, ": %s ", fs_figures[figure].title);
    if (fs_figure_is_rate(figure))
        fprintf(stream, "down %.1f%%", 100 * (1 - change.now / change.past));
    else
        fputs("rising", stream);
    fprintf(stream, ", from %s to %s\n    last runs:", fs_figure_text(figure, change.past).text,
            fs_figure_text(figure, change.now).text);
    size_t end = fs_track_end(history, track, figure);
    for (size_t run = end - FS_MIN(end, SHOWN_POINTS); run < end; run++)
        fprintf(stream, " %s%s",
                fs_figure_text(figure, fs_track_series(history, track, figure)[run]).text,
                run + 1 < end ? "," : "\n");
}

/* The fabric comes first, as track 0. */
static const struct fs_track *track_at(const struct fs_history *history, size_t at)
{
    if (at == 0)
        return &history->fabric;
    return history->tracks[at - 1].chosen ? &history->tracks[at - 1] : NULL;
}

static void print_flags(const struct fs_history *history, FILE *stream)
{
    size_t flags = 0;
    bool any_port = false;
    for (size_t at = 0; at <= history->track_count; at++) {
        const struct fs_track *track = track_at(history, at);
        for (enum fs_figure figure = 0; track && figure < FS_FIGURE_COUNT; figure++) {
            if (!(track->worsens >> figure & 1))
                continue;
            fputs(flags++ ? "" : "\nGetting worse:\n", stream);
            print_flag(history, track, figure, stream);
            any_port |= at > 0;
        }
    }
    if (any_port)
        fputs("Next: soak these ports (fabsweep-run --nodes NODE --soak 5m), and check their "
              "optics and cables.\n",
              stream);
    if (flags == 0 && history->run_count < FS_MIN_TREND_POINTS)
        fprintf(stream, "\nA trend needs %d comparable runs.\n", FS_MIN_TREND_POINTS);
    else if (flags == 0)
        fputs("\nNo port is getting worse against its own past.\n", stream);
}

static void print_table(const struct fs_history *history, const struct fs_track *track,
                        FILE *stream)
{
    int widths[FS_FIGURE_COUNT] = {0};
    fprintf(stream, "  %6s  %-20s  %-7s  %-10s", "run", "measured", "mode", "verdict");
    for (enum fs_figure figure = 0; figure < FS_FIGURE_COUNT; figure++)
        if (fs_figure_is_rate(figure) || fs_track_end(history, track, figure) > 0)
            widths[figure] = fprintf(stream, "  %11s", fs_figures[figure].title);
    for (size_t i = 0; i < history->run_count; i++) {
        const struct fs_history_run *run = &history->runs[i];
        fprintf(stream, "\n  %6lld  %-20s  %-7s  %-10s", (long long)run->id,
                fs_time_text(run->measured_at).text,
                run->finished ? fs_mode_names[run->mode] : "partial",
                track == &history->fabric || track->tested[i] ? fs_verdict_status_names[run->status]
                                                              : "not tested");
        for (enum fs_figure figure = 0; figure < FS_FIGURE_COUNT; figure++)
            if (widths[figure] > 0)
                fprintf(stream, "%*s", widths[figure],
                        fs_figure_text(figure, fs_track_series(history, track, figure)[i]).text);
    }
    fputc('\n', stream);
}

void fs_history_print(const struct fs_history *history, FILE *stream)
{
    fprintf(stream, "%zu comparable run%s (source: %s)", history->run_count,
            fs_plural(history->run_count), fs_source_titles[history->source]);
    if (history->other_runs > 0)
        fprintf(stream, "; %zu with another source or other settings left out",
                history->other_runs);
    fputs(".\n", stream);
    if (!history->by_node) {
        fputs("\nThe typical port\n", stream);
        print_table(history, &history->fabric, stream);
    }
    for (size_t i = 0; history->by_node && i < history->track_count; i++) {
        if (!history->tracks[i].chosen)
            continue;
        fputc('\n', stream);
        print_port(&history->tracks[i], stream);
        fputs(history->tracks[i].current ? "\n" : ", since removed\n", stream);
        print_table(history, &history->tracks[i], stream);
    }
    print_flags(history, stream);
    fs_cable_tracks_print(&history->cables, history->decline, stream);
}

static json_t *port_json(const struct fs_history *history, const struct fs_track *track)
{
    return json_pack("{so so so so}", "node", fs_json_label(track->node), "rail",
                     track == &history->fabric ? json_null() : json_integer(track->rail), "guid",
                     fs_json_label(track->guid), "device", fs_json_label(track->device));
}

static json_t *with_series(json_t *object, const struct fs_history *history,
                           const struct fs_track *track)
{
    for (enum fs_figure figure = 0; figure < FS_FIGURE_COUNT; figure++) {
        if (!fs_figure_is_rate(figure) && fs_track_end(history, track, figure) == 0)
            continue;
        json_t *series = json_array();
        for (size_t run = 0; run < history->run_count; run++)
            series = fs_json_append(series,
                                    fs_json_measure(fs_track_series(history, track, figure)[run]));
        object = fs_json_set(object, fs_figures[figure].name, series);
    }
    return object;
}

static json_t *flag_json(const struct fs_history *history, const struct fs_track *track,
                         enum fs_figure figure)
{
    struct fs_trend_change change = fs_track_change(history, track, figure);
    json_t *flag =
        fs_json_set(port_json(history, track), "figure", json_string(fs_figures[figure].name));
    flag = fs_json_set(flag, "past", fs_json_measure(change.past));
    return fs_json_set(flag, "now", fs_json_measure(change.now));
}

json_t *fs_history_json(const struct fs_history *history)
{
    json_t *runs = json_array(), *ports = json_array(), *flags = json_array();
    for (size_t i = 0; i < history->run_count; i++) {
        const struct fs_history_run *run = &history->runs[i];
        runs = fs_json_append(
            runs, json_pack("{sI ss ss sb ss sb}", "run", (json_int_t)run->id, "measured_at",
                            fs_time_text(run->measured_at).text, "mode", fs_mode_names[run->mode],
                            "finished", run->finished, "status",
                            run->tested || !history->by_node ? fs_verdict_status_names[run->status]
                                                             : "not-tested",
                            "tested", run->tested));
    }
    for (size_t at = 0; at <= history->track_count; at++) {
        const struct fs_track *track = track_at(history, at);
        if (track && at > 0 && (history->by_node || track->worsens))
            ports = fs_json_append(ports, with_series(port_json(history, track), history, track));
        for (enum fs_figure figure = 0; track && figure < FS_FIGURE_COUNT; figure++)
            if (track->worsens >> figure & 1)
                flags = fs_json_append(flags, flag_json(history, track, figure));
    }
    return json_pack("{si ss so sI so so so so}", "format", 1, "source",
                     fs_source_names[history->source], "runs", runs, "runs_left_out",
                     (json_int_t)history->other_runs, "worsening", flags, "fabric",
                     with_series(json_object(), history, &history->fabric), "ports", ports,
                     "cables", fs_cable_tracks_json(&history->cables, history->decline));
}
