/* One step: the pairs that are planned to run together, and the raw facts that came back. */
#ifndef FS_MODEL_STEP_H
#define FS_MODEL_STEP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/signal.h"
#include "model/trace.h"

#define FS_MAX_FLOWS 32
#define FS_MAX_PEERS 16 /* of one port in one step */

/* Why a step ran. */
enum fs_phase {
    FS_PHASE_SWEEP,
    FS_PHASE_RETEST,   /* one direction at a time, with known-good partners */
    FS_PHASE_CONFIRM,  /* in full duplex: what recovered, and leaves whose uplinks are in doubt */
    FS_PHASE_TRACE,    /* routes are traced, and no data moves */
    FS_PHASE_CABLES,   /* one flow a pair, one way, on a chosen route */
    FS_PHASE_BASELINE, /* what a pattern's ports do without its load */
    /* a retest from there, in a run from GPU memory */
    FS_PHASE_HOST_MEMORY,
    FS_PHASE_COUNT,
};

/* Who sent to whom in a step, whatever its purpose. */
enum fs_traffic_pattern {
    FS_TRAFFIC_PAIRS,
    FS_TRAFFIC_RING,
    FS_TRAFFIC_INCAST,
    FS_TRAFFIC_CROSS_RAIL,
    FS_TRAFFIC_PATTERN_COUNT,
};

/* The numbers are stored, and named in the schema's `statuses` table: only append. */
enum fs_status {
    FS_STATUS_OK,
    FS_STATUS_CORRUPT,        /* has a rate, but what arrived was not what was sent */
    FS_STATUS_CONNECT_FAILED, /* the connection was refused or never made */
    FS_STATUS_UNREACHABLE,    /* connected, but not even a tiny write completed */
    FS_STATUS_STALLED,        /* tiny writes passed, and no full-size one did */
    FS_STATUS_FAILED,         /* data moved, and then the connection broke */
    FS_STATUS_LOCAL_ERROR,    /* an end lacked a resource of its own: says nothing of the link */
    FS_STATUS_COUNT,
};

extern const char *const fs_phase_names[FS_PHASE_COUNT];
extern const char *const fs_traffic_pattern_names[FS_TRAFFIC_PATTERN_COUNT];
extern const char *const fs_status_names[FS_STATUS_COUNT];

enum fs_cell_flag {
    FS_CELL_ONE_WAY = 1,   /* the opposite direction was idle */
    FS_CELL_UNSETTLED = 2, /* the step ended while this reading was still moving */
    FS_CELL_PACED = 4,     /* --verify full held the rate down: keep it out of baselines */
    FS_CELL_VERIFIED = 8,  /* the receiver checked the data */
    FS_CELL_VICTIM = 16,   /* held to a rate; its latency was taken under the step's load */
};

enum fs_pair_directions {
    FS_A_TO_B = 1,
    FS_B_TO_A = 2,
    FS_DUPLEX = FS_A_TO_B | FS_B_TO_A,
};

struct fs_pair {
    uint16_t a, b;
    uint8_t rail;
    uint8_t directions;
    uint8_t hop_count; /* to trace: the routers between them, where the cabling gives it */
    uint32_t label;    /* chooses the route of a single flow; 0 for the usual several */
    float gbps;       /* the rate to keep enough in flight for, however little gets through; or 0 */
    bool victim;      /* is held to that rate */
    uint8_t rail_xor; /* b's rail, xor `rail` */
};

struct fs_step {
    uint32_t id; /* counts from 0 with no gaps, across resumes */
    enum fs_phase phase;
    uint32_t attempt; /* the pass of a soak or the round of retests, from 0 */
    uint32_t offset;  /* t of (i + t) mod M, or a pattern's round; 0 where there is no single one */
    double started_at;
    uint64_t nanoseconds; /* how long the load was on */
    enum fs_traffic_pattern pattern;
};

/* A ring's rounds are the job's order, shuffles, and the order by leaf where that is another. */
#define FS_RING_ORDERS 6

enum fs_ring_order_kind {
    FS_ORDER_OF_JOB,
    FS_ORDER_SHUFFLED,
    FS_ORDER_BY_LEAF,
};

static inline enum fs_ring_order_kind fs_ring_order_of(const struct fs_step *step)
{
    if (step->offset == 0)
        return FS_ORDER_OF_JOB;
    return step->offset + 1 < FS_RING_ORDERS ? FS_ORDER_SHUFFLED : FS_ORDER_BY_LEAF;
}

/* Stored: only add. */
enum fs_flow_flag {
    FS_FLOW_DIED = 1,
    FS_FLOW_COUNTS_RETRANSMITS = 2, /* without it they are unknown, not 0 */
};

/* One QP or stream of a reading. What a transport does not have is 0. */
struct fs_flow {
    uint64_t bytes; /* in the reading's window */
    uint32_t label; /* RoCE's flow label */
    uint32_t retransmits;
    uint16_t src_port, dst_port; /* TCP's, or UDP's where the label does not give them */
    uint8_t src_path, dst_path;  /* added to each end's base LID */
    uint8_t flags;
};

/* One direction of one pair, as stored. */
struct fs_reading {
    uint64_t bytes, nanoseconds;         /* both 0 without a rate */
    int64_t slowest_bps;                 /* the window's slowest slice; -1 when unknown */
    uint32_t latency_ns, latency_p99_ns; /* round trip of a small write; 0 when unknown */
    uint32_t flow_label;                 /* of the first QP, the next counting up; 0 for none */
    uint16_t src, dst;
    uint8_t rail, rail_xor; /* the sender's, and the receiver's xor that */
    uint8_t status;
    uint8_t flags;
    char error[77];     /* the first real error, or "" */
    uint8_t flow_count; /* up to FS_MAX_FLOWS; 0 where only the total is known */
    const struct fs_flow *flows;
};

/* Owns its arrays. All zero is empty. */
struct fs_step_result {
    struct fs_step step;
    struct fs_reading *readings;
    size_t reading_count, reading_capacity;
    struct fs_counter *counters;
    size_t counter_count, counter_capacity;
    struct fs_flow *flows; /* what the readings point to */
    size_t flow_count, flow_capacity;
    struct fs_trace *traces;
    size_t trace_count, trace_capacity;
};

/* False only when out of memory. A reading's flows are copied with it. */
bool fs_step_result_add_reading(struct fs_step_result *result, const struct fs_reading *reading);
bool fs_step_result_add_counter(struct fs_step_result *result, const struct fs_counter *counter);
bool fs_step_result_add_trace(struct fs_step_result *result, const struct fs_trace *trace);
void fs_step_result_clear(struct fs_step_result *result);

static inline bool fs_phase_retests_ports(enum fs_phase phase)
{
    return phase == FS_PHASE_RETEST || phase == FS_PHASE_CONFIRM || phase == FS_PHASE_HOST_MEMORY;
}

static inline bool fs_status_has_rate(unsigned status)
{
    return status == FS_STATUS_OK || status == FS_STATUS_CORRUPT;
}

#endif
