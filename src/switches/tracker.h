/* Turns one switch's successive views into samples. */
#ifndef FS_SWITCHES_TRACKER_H
#define FS_SWITCHES_TRACKER_H

#include "base/index.h"
#include "switches/view.h"

struct fs_track {
    union {
        uint64_t count; /* as last read */
        double level;
    };
    union {
        uint64_t total; /* counted since the watch began */
        double stored;  /* the level's last sample */
    };
    uint32_t port; /* in fs_watched.ports */
    uint8_t signal;
    int8_t number;
    bool absent;
};

/* Set `owner` and zero the rest. */
struct fs_tracker {
    uint32_t owner;
    struct fs_track *tracks; /* by port, signal and number */
    size_t count;
    uint64_t clock; /* of the last view that was not stale */
    double uptime;
    bool failing, stale;
    bool restarted;             /* before the last view */
    struct fs_index cleared_at; /* by port */
};

/* These add to the samples and update the switch's record. False only when out of memory. */
bool fs_tracker_take(struct fs_tracker *tracker, const struct fs_view *view,
                     struct fs_watched *watched, struct fs_samples *samples);
bool fs_tracker_miss(struct fs_tracker *tracker, double at, const char *problem,
                     struct fs_watched *watched, struct fs_samples *samples);

void fs_tracker_clear(struct fs_tracker *tracker);

#endif
