/* The figures of a ring, an incast or a cross-rail run. Unknown numbers are NAN. */
#ifndef FS_VERDICT_PATTERN_H
#define FS_VERDICT_PATTERN_H

#include "model/run.h"

/* What holds a ring's edge to its rate. */
enum fs_ring_limit {
    FS_LIMIT_LINKS, /* it has all that its two ports can do */
    FS_LIMIT_SENDER,
    FS_LIMIT_RECEIVER,
    FS_LIMIT_LEAF,
    FS_LIMIT_UPLINKS,
    FS_LIMIT_PATH, /* something between the ports; their leaves are not known */
    FS_LIMIT_COUNT,
};

extern const char *const fs_ring_limit_names[FS_LIMIT_COUNT];

/* One order of the nodes, on all rails. */
struct fs_ring_order {
    enum fs_ring_order_kind kind;
    double slowest_gbps; /* 0 if an edge failed */
    double mean_gbps;
    uint16_t src, dst; /* of the slowest edge */
    uint8_t rail;
    enum fs_ring_limit limit;
    char part[FS_DETAIL_SIZE]; /* that limit, in words */
    uint32_t rails;            /* that every node had in it */
    double allreduce_gbyte;    /* GB/s of bus bandwidth, at most */
};

struct fs_ring_result {
    size_t order_count;                          /* more than are listed after a soak */
    struct fs_ring_order orders[FS_RING_ORDERS]; /* the job's own comes first */
    struct fs_ring_order worst, best;            /* by slowest edge, and by all-reduce */
};

/* One port as the receiver, in the step of its lowest sum. */
struct fs_incast_result {
    uint16_t node;
    uint8_t rail, senders;
    float sum_gbps, due_gbps;
    float fairness;    /* the poorest sender's rate over an equal share */
    float victim_kept; /* of its quiet rate */
    float victim_p99_us, quiet_p99_us;
    float marks, pauses, losses; /* counted at the receiver, and at its senders */
};

/* From one rail to another. */
struct fs_crossing_result {
    uint32_t edges, failures;
    float mean_gbps, best_gbps;
};

/* One allocation. Only the part of its own pattern is filled. */
struct fs_pattern_result {
    enum fs_traffic_pattern pattern;
    uint32_t ports_tested, ports_usable;
    struct fs_ring_result ring;
    struct fs_crossing_result crossings[FS_MAX_RAILS][FS_MAX_RAILS];
    size_t receiver_count;
    struct fs_incast_result receivers[]; /* the lowest sum first */
};

/* A ring's slowest edge, an incast's lowest sum, or the lowest mean between two rails. */
double fs_pattern_headline_gbps(const struct fs_pattern_result *result);

#endif
