/* Which series are getting worse. All work on logarithms, where larger is worse. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "history/history.h"
#include "history/trend.h"

#define ERROR_RISE 2.0

/* One figure of every port. */
struct panel {
    struct fs_history *history;
    enum fs_figure figure;
    float *badness;                   /* by track, then run */
    float *scratch;                   /* as large */
    float drift[FS_MAX_TREND_POINTS]; /* what all ports share in each run */
};

static float *row_of(const struct panel *panel, size_t track)
{
    return panel->badness + track * panel->history->run_count;
}

/* Added to every error rate, so that going from one error to three is no rise. */
static double negligible_rate(const struct fs_history *history, enum fs_figure figure)
{
    double shortest = INFINITY;
    for (size_t run = 0; run < history->run_count; run++)
        if (history->runs[run].seconds > 0 && history->runs[run].finished)
            shortest = fmin(shortest, history->runs[run].seconds);
    return fs_figures[figure].negligible / (isinf(shortest) ? 1 : shortest);
}

static void take_logarithms(struct panel *panel)
{
    const struct fs_history *history = panel->history;
    double floor = negligible_rate(history, panel->figure);
    for (size_t track = 0; track < history->track_count; track++) {
        const float *values = fs_track_series(history, &history->tracks[track], panel->figure);
        for (size_t run = 0; run < history->run_count; run++) {
            double badness = fs_figure_is_rate(panel->figure) ? -log((double)values[run])
                                                              : log(values[run] + floor);
            row_of(panel, track)[run] = isfinite(badness) ? (float)badness : NAN;
        }
    }
}

/* Each port is set against its own past first, so that ports which come and go shift nothing. */
static bool find_drift(struct panel *panel)
{
    struct fs_history *history = panel->history;
    float *usual = calloc(history->track_count + 1, sizeof *usual);
    if (!usual)
        return false;
    size_t known = 0;
    for (size_t track = 0; track < history->track_count; track++) {
        usual[track] = fs_trend_past(row_of(panel, track), history->run_count);
        if (isnan(usual[track]))
            usual[track] = row_of(panel, track)[history->run_count - 1];
        if (!isnan(usual[track]))
            panel->scratch[known++] = usual[track];
    }
    float typical = fs_quantile(panel->scratch, known, 0.5);
    float *fabric = fs_track_series(history, &history->fabric, panel->figure);
    for (size_t run = 0; run < history->run_count; run++) {
        known = 0;
        /* A recheck's few ports were chosen for being odd, and do not speak for the fabric. */
        for (size_t track = 0;
             history->runs[run].mode != FS_MODE_NODES && track < history->track_count; track++)
            if (!isnan(row_of(panel, track)[run] - usual[track]))
                panel->scratch[known++] = row_of(panel, track)[run] - usual[track];
        float drift = fs_quantile(panel->scratch, known, 0.5);
        fabric[run] = expf(-(typical + drift));
        panel->drift[run] = known > 0 ? drift : run > 0 ? panel->drift[run - 1] : 0;
    }
    free(usual);
    return true;
}

/* Counters that stay at zero say nothing of how much the others move. */
static double peer_noise(const struct panel *panel)
{
    const struct fs_history *history = panel->history;
    size_t count = 0;
    for (size_t track = 0; track < history->track_count; track++) {
        const float *values = fs_track_series(history, &history->tracks[track], panel->figure);
        float previous = NAN;
        for (size_t run = 0; run < history->run_count; run++) {
            float point = values[run] > 0 ? row_of(panel, track)[run] - panel->drift[run] : NAN;
            if (!isnan(point - previous))
                panel->scratch[count++] = point - previous;
            previous = isnan(point) ? previous : point;
        }
    }
    /* With few differences, they are the suspect's own. */
    return count >= 2 * history->run_count ? fs_trend_noise(panel->scratch, count) : 0;
}

static void judge_ports(struct panel *panel, double least)
{
    struct fs_history *history = panel->history;
    double noise = peer_noise(panel);
    for (size_t track = 0; track < history->track_count; track++) {
        /* A port is judged as of its last run, since a later one may have covered other nodes. */
        const float *row = row_of(panel, track);
        size_t count = fs_track_end(history, &history->tracks[track], panel->figure);
        for (size_t run = 0; run < count; run++)
            panel->scratch[run] = row[run] - panel->drift[run];
        if (history->tracks[track].current && fs_trend_worsens(row, count, least, noise) &&
            fs_trend_worsens(panel->scratch, count, least / 2, noise))
            history->tracks[track].worsens |= 1U << panel->figure;
    }
}

static void judge_fabric(struct panel *panel, double least)
{
    struct fs_history *history = panel->history;
    const float *rates = fs_track_series(history, &history->fabric, panel->figure);
    size_t count = fs_track_end(history, &history->fabric, panel->figure);
    float badness[FS_MAX_TREND_POINTS];
    for (size_t run = 0; run < count; run++)
        badness[run] = -logf(rates[run]);
    double noise = peer_noise(panel) / sqrt((double)FS_MAX(history->track_count, 1));
    if (fs_trend_worsens(badness, count, least, noise))
        history->fabric.worsens |= 1U << panel->figure;
}

bool fs_history_judge(struct fs_history *history, double decline)
{
    size_t size = history->track_count * history->run_count + 1;
    float *badness = calloc(size, sizeof *badness);
    float *scratch = calloc(size, sizeof *scratch);
    bool done = badness && scratch;
    for (enum fs_figure figure = 0; done && figure < FS_FIGURE_COUNT; figure++) {
        struct panel panel = {history, figure, badness, scratch, {0}};
        take_logarithms(&panel);
        if (!fs_figure_is_rate(figure)) {
            judge_ports(&panel, log(ERROR_RISE));
            continue;
        }
        double least = -log(1 - decline / 100);
        done = find_drift(&panel);
        judge_ports(&panel, least);
        judge_fabric(&panel, least);
    }
    free(badness);
    free(scratch);
    return done;
}
