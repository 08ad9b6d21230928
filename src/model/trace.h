/* Flows on chosen routes: how a label chooses one, and what a trace of it saw. */
#ifndef FS_MODEL_TRACE_H
#define FS_MODEL_TRACE_H

#include <stdint.h>

#define FS_MAX_HOPS 7
#define FS_LABELS_PER_TRACE                                              \
    4 /* within the six answers that a Linux switch gives a host at once \
       */

/* These labels give source ports above Linux's ephemeral range, which are therefore free. */
#define FS_FIRST_CHOSEN_LABEL (61000 - 0xc000)
#define FS_CHOSEN_LABELS (65536 - 61000)

/* RoCE v2's UDP source port. A TCP stream on a chosen route has this port at both ends. */
static inline uint16_t fs_label_port(uint32_t label)
{
    return (uint16_t)(0xc000 | ((label & 0x3fff) ^ (label >> 14)));
}

/* On InfiniBand a label chooses among the 2^lmc LIDs of each end. */
static inline uint8_t fs_label_path(uint32_t label, uint8_t lmc)
{
    return (uint8_t)(label & ((1U << lmc) - 1));
}

/* Stored: only add. */
enum fs_trace_flag {
    FS_TRACE_REPEATED = 1, /* its second hop answered twice, to probes for different QPs */
    FS_TRACE_VARIED = 2,   /* and the answers differed, so the 5-tuple does not fix the route */
};

struct fs_trace {
    uint32_t label;
    uint16_t src, dst;
    uint8_t rail;
    uint8_t flags;
    uint8_t hop_count;             /* routers on the way; 0 for none, or if it could not be told */
    uint8_t hops[FS_MAX_HOPS][16]; /* all zero where a hop was silent or not asked */
};

#endif
