/* Each port's figures across comparable runs, and which of them are getting worse. */
#ifndef FS_HISTORY_HISTORY_H
#define FS_HISTORY_HISTORY_H

#include <jansson.h>

#include "history/cables.h"
#include "history/profile.h"
#include "text/node_choice.h"

#define FS_DEFAULT_DECLINE 5

struct fs_history_options {
    int64_t last;                       /* the most runs to take */
    double decline;                     /* percent */
    const struct fs_node_choice *nodes; /* runs without any of these are left out */
};

struct fs_history_run {
    int64_t id;
    double measured_at;
    enum fs_mode mode;
    bool finished;
    bool tested; /* a chosen node has a port with readings in it */
    enum fs_verdict_status status;
    double seconds; /* of load */
};

/* A port, placed where it was last seen. */
struct fs_track {
    char node[FS_NAME_SIZE], guid[64], device[64];
    uint32_t rail;
    size_t last_run;  /* the last that listed it */
    bool current;     /* no later run has listed its node without it */
    bool *tested;     /* by run */
    bool chosen;      /* by the options' nodes */
    float *values;    /* see fs_track_series */
    unsigned worsens; /* a bit for each enum fs_figure */
};

struct fs_history {
    enum fs_source source;
    bool by_node;                /* some nodes were chosen */
    struct fs_history_run *runs; /* oldest first */
    size_t run_count;
    size_t other_runs;       /* left out as not comparable */
    struct fs_track *tracks; /* by node and rail */
    size_t track_count, track_capacity;
    struct fs_track fabric;        /* the typical port, in the two rates only */
    struct fs_cable_tracks cables; /* empty where nodes were chosen */
    double decline;
};

/* Takes the runs that are comparable with `run_id`: all of them if that is FS_NEWEST_RUN, else
 * those up to it. Call fs_history_clear whether or not it succeeds. */
bool fs_history_load(struct fs_history *history, struct fs_store *store, int64_t run_id,
                     const struct fs_history_options *options, struct fs_error *error);
void fs_history_clear(struct fs_history *history);

/* Sets `worsens`, and fills in `fabric`. False only when out of memory. */
bool fs_history_judge(struct fs_history *history, double decline);

/* A value for each run; NAN where the port has none. */
static inline float *fs_track_series(const struct fs_history *history, const struct fs_track *track,
                                     enum fs_figure figure)
{
    return track->values + figure * history->run_count;
}

/* One past the last run in which the figure is known. */
size_t fs_track_end(const struct fs_history *history, const struct fs_track *track,
                    enum fs_figure figure);

/* The last known value, and what it is compared with. */
struct fs_trend_change {
    double past, now;
};

struct fs_trend_change fs_track_change(const struct fs_history *history,
                                       const struct fs_track *track, enum fs_figure figure);

/* With chosen nodes, these show their ports run by run, and no other port's flags. */
void fs_history_print(const struct fs_history *history, FILE *stream);
json_t *fs_history_json(const struct fs_history *history); /* or NULL */

#endif
