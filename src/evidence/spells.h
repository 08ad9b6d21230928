/* What lasted on each switch port: the samples of a run, reduced in one pass. */
#ifndef FS_EVIDENCE_SPELLS_H
#define FS_EVIDENCE_SPELLS_H

#include "store/samples.h"

#define FS_FEWEST_ERRORS 10
#define FS_FRAME_BYTES 4096 /* assumed, since only bytes are counted */

enum fs_spell_kind {
    FS_SPELL_ERRORS, /* on what the port receives */
    FS_SPELL_DROPS,
    FS_SPELL_FULL,    /* it sends at nearly its link's rate */
    FS_SPELL_PAUSED,  /* by the far end, often enough to matter */
    FS_SPELL_STOPPED, /* the same, and its traffic has collapsed */
    FS_SPELL_PAUSING, /* these two are the same for what it does to the far end */
    FS_SPELL_STOPPING,
    FS_SPELL_KIND_COUNT,
};

struct fs_span {
    double began, ended; /* Unix seconds; 0 for none */
};

struct fs_spell {
    struct fs_span span;
    double events;
    uint32_t port, intervals;
    uint8_t kind;
    int8_t priority; /* of most pauses, or FS_NO_NUMBER */
};

/* The deepest lasting fall of a lane's light, or the highest lasting temperature. */
struct fs_drift {
    struct fs_span span;
    float from, to;
    int8_t lane;
};

struct fs_port_story {
    double totals[FS_SWITCH_LINK_FLAPS + 1];
    uint32_t saturated; /* FS_SWITCH_BIT mask */
    bool bytes_unknown; /* in some interval, so their totals fall short */
    float gbps, deepest_queue;
    struct fs_drift light[2]; /* received, then sent */
    struct fs_drift heat;
    uint32_t falls; /* of its link */
    struct fs_span falling;
    double down_since; /* 0 unless it fell and was still down at the end */
    const struct fs_spell *spells;
    size_t spell_count;
};

/* All zero is empty. */
struct fs_stories {
    struct fs_watched watched;
    double sustain;
    struct fs_port_story *ports; /* indexed like watched.ports */
    struct fs_spell *spells;     /* those that lasted, by port and time */
    size_t spell_count, spell_capacity;
};

/* Reads the samples of stories->watched. A symptom must last `sustain` seconds. */
bool fs_stories_read(struct fs_stories *stories, struct fs_store *store, int64_t run_id,
                     struct fs_error *error);
void fs_stories_clear(struct fs_stories *stories);

/* Of counters that overlap, these take the largest. */
double fs_count_errors(const double *counts);
double fs_count_sent_drops(const double *counts);

/* Whether they are a thousandth of the frames, which ordinary bursts stay far below. */
bool fs_drops_matter(double drops, double bytes);

/* The port's spell of that kind with the most events, within `during` unless that is NULL. */
const struct fs_spell *fs_story_spell(const struct fs_port_story *story, enum fs_spell_kind kind,
                                      const struct fs_span *during);

/* Whether they share half of the shorter one. */
bool fs_spans_overlap(struct fs_span a, struct fs_span b);
struct fs_span fs_spans_join(struct fs_span a, struct fs_span b);

#endif
