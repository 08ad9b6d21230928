/* A run reduced to a few figures a port, which is what history and diff compare. */
#ifndef FS_HISTORY_PROFILE_H
#define FS_HISTORY_PROFILE_H

#include "store/store.h"
#include "text/names.h"
#include "verdict/verdict.h"

enum fs_figure {
    FS_FIGURE_TX,
    FS_FIGURE_RX,
    FS_FIGURE_FEC_BITS, /* this and the rest are errors a second */
    FS_FIGURE_FEC_BLOCKS,
    FS_FIGURE_FEC_UNCORRECTABLE,
    FS_FIGURE_CRC,
    FS_FIGURE_SYMBOL,
    FS_FIGURE_COUNT,
};

struct fs_figure_kind {
    const char *name; /* in JSON */
    const char *title;
    enum fs_signal signal;
    float negligible; /* errors in one run that mean nothing */
};

extern const struct fs_figure_kind fs_figures[FS_FIGURE_COUNT];

static inline bool fs_figure_is_rate(enum fs_figure figure)
{
    return figure <= FS_FIGURE_RX;
}

struct fs_figure_text {
    char text[48];
};

/* "389.5 Gb/s", "12.5/s" or "-". */
struct fs_figure_text fs_figure_text(enum fs_figure figure, double value);

struct fs_profile {
    float (*figures)[FS_FIGURE_COUNT]; /* indexed like run->ports; NAN where unknown */
    double seconds;                    /* of load in the sweep, retests aside */
};

/* In a run with --nodes, a partner's rate says no more than that of the node that it tests. */
static inline bool fs_port_was_tested(const struct fs_run *run, const struct fs_verdict *verdict,
                                      uint32_t port)
{
    return run->ports[port].info.state == FS_PORT_OK && verdict->scores[port].cells > 0 &&
           (run->mode != FS_MODE_NODES || run->nodes[port / run->rail_count].target);
}

/* Whether this kind says only that one run could not judge something, and nothing of a part. */
bool fs_kind_is_passing(enum fs_kind kind);

/* The caller frees profile->figures, whether or not this succeeds. */
bool fs_profile_make(struct fs_profile *profile, struct fs_store *store, const struct fs_run *run,
                     const struct fs_verdict *verdict, struct fs_error *error);

/*
 * Numbers each port of `run` in `known`, which gains the new ones. A port is known by its GUID; by
 * node and rail if it has none or shares it. The caller frees the result, which is indexed like
 * run->ports and has -1 for absent ports. NULL when out of memory.
 */
int *fs_identify_ports(const struct fs_run *run, struct fs_names *known);

/* The next setting from *at (0 at first) that keeps two runs from being compared; or NULL. */
const char *fs_next_mismatch(const struct fs_run *a, const struct fs_run *b, size_t *at);

/* The value of a setting that fs_next_mismatch names; "" if it is unset. */
const char *fs_comparison_setting(const struct fs_run *run, const char *name);

#endif
