#include "switches/metrics.h"

#include <inttypes.h>

#include "formats/export.h"
#include "render/folder.h"

struct source {
    const struct fs_watched *watched;
    const struct fs_tracker *trackers;
};

static const char *number_label(unsigned signal)
{
    if (signal == FS_SWITCH_PAUSE_RX_FRAMES || signal == FS_SWITCH_PAUSE_TX_FRAMES)
        return "priority";
    if (signal == FS_SWITCH_BUFFER_BYTES)
        return "pool";
    return fs_signal_subject(signal) == FS_SUBJECT_OPTICS ? "lane" : "queue";
}

static void put_name(FILE *stream, const char *name, const struct fs_watched_switch *owner)
{
    fprintf(stream, "fabsweep_switch_%s{source=\"%s\"", name, owner->access);
    fs_prometheus_label(stream, "switch", owner->name);
}

static void put_track(FILE *stream, const char *name, const struct fs_watched *watched,
                      const struct fs_track *track)
{
    const struct fs_watched_port *port = &watched->ports[track->port];
    put_name(stream, name, &watched->switches[port->owner]);
    if (*port->name)
        fs_prometheus_label(stream, "port", port->name);
    if (track->number != FS_NO_NUMBER)
        fprintf(stream, ",%s=\"%d\"", number_label(track->signal), track->number);
    if (fs_switch_signal_is_level(track->signal))
        fprintf(stream, "} %.6g\n", track->level);
    else
        fprintf(stream, "} %" PRIu64 "\n", track->total);
}

/* Most priorities and queues are never used. A port's first shows that it has the signal. */
static bool is_shown(const struct fs_track *track, const struct fs_track *first)
{
    bool leads =
        track == first || track[-1].port != track->port || track[-1].signal != track->signal;
    return !track->absent && (leads || track->count != 0 || track->total != 0 ||
                              fs_signal_subject(track->signal) == FS_SUBJECT_OPTICS);
}

static void put_signal(FILE *stream, const struct source *source, unsigned signal)
{
    bool is_level = fs_switch_signal_is_level(signal);
    char name[48];
    snprintf(name, sizeof name, "%s%s", fs_switch_signal_names[signal], is_level ? "" : "_total");
    fprintf(stream, "# HELP fabsweep_switch_%s A switch's %s, %s.\n# TYPE fabsweep_switch_%s %s\n",
            name, fs_switch_signal_names[signal],
            is_level ? "as last read" : "since the watch began", name,
            is_level ? "gauge" : "counter");
    for (size_t i = 0; i < source->watched->switch_count; i++) {
        const struct fs_tracker *tracker = &source->trackers[i];
        for (size_t at = 0; !tracker->failing && at < tracker->count; at++)
            if (tracker->tracks[at].signal == signal &&
                is_shown(&tracker->tracks[at], tracker->tracks))
                put_track(stream, name, source->watched, &tracker->tracks[at]);
    }
}

static bool put_metrics(FILE *stream, const void *context, struct fs_error *error)
{
    (void)error;
    const struct source *source = context;
    const struct fs_watched *watched = source->watched;
    for (unsigned signal = 0; signal < FS_SWITCH_ANSWERED; signal++)
        put_signal(stream, source, signal);
    static const char *const gauges[][2] = {
        {"answered", "0 if the switch's last read failed."},
        {"last_read_timestamp_seconds", "When the switch last answered."}};
    for (int gauge = 0; gauge < 2; gauge++) {
        fprintf(stream, "# HELP fabsweep_switch_%s %s\n# TYPE fabsweep_switch_%s gauge\n",
                gauges[gauge][0], gauges[gauge][1], gauges[gauge][0]);
        for (size_t i = 0; i < watched->switch_count; i++) {
            put_name(stream, gauges[gauge][0], &watched->switches[i]);
            fprintf(stream, "} %.0f\n",
                    gauge ? watched->switches[i].last_read
                          : watched->switches[i].reads > 0 && !source->trackers[i].failing);
        }
    }
    return true;
}

bool fs_metrics_write(const char *path, const struct fs_watched *watched,
                      const struct fs_tracker *trackers, struct fs_error *error)
{
    return fs_replace_file(path, put_metrics, &(struct source){watched, trackers}, error);
}
