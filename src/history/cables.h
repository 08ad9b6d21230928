/* Cables between switches across runs. A cable is known by the names of its two ends. */
#ifndef FS_HISTORY_CABLES_H
#define FS_HISTORY_CABLES_H

#include <jansson.h>

#include "text/names.h"
#include "verdict/verdict.h"

struct fs_cable_track {
    struct fs_cable_score last; /* as it was last seen */
    uint8_t *states;            /* by run: enum fs_cable_state */
    float *gbps;                /* by run: of its slower direction, or NAN */
};

/* All zero but for `run_count` is empty. */
struct fs_cable_tracks {
    size_t run_count;
    struct fs_names names; /* numbered like the items */
    struct fs_cable_track *items;
    size_t count, capacity;
};

/* False only when out of memory. */
bool fs_cable_tracks_add(struct fs_cable_tracks *tracks, size_t run,
                         const struct fs_verdict *verdict);
void fs_cable_tracks_clear(struct fs_cable_tracks *tracks);

/* These show each cable that was ever at fault, or has declined by `decline` percent. */
void fs_cable_tracks_print(const struct fs_cable_tracks *tracks, double decline, FILE *stream);
json_t *fs_cable_tracks_json(const struct fs_cable_tracks *tracks, double decline); /* or NULL */

/* Whether the two findings name a cable in common. */
bool fs_findings_share_cable(const struct fs_verdict *verdict, const struct fs_finding *finding,
                             const struct fs_verdict *other, const struct fs_finding *match);

/* Whether `later` shows each cable of the finding to carry its rate. */
bool fs_cables_are_sound_in(const struct fs_verdict *verdict, const struct fs_finding *finding,
                            const struct fs_verdict *later);

#endif
