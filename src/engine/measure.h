/* One port's part in one step: latency, load, drain and counters. */
#ifndef FS_ENGINE_MEASURE_H
#define FS_ENGINE_MEASURE_H

#include "engine/transport.h"
#include "probe/probe.h"

/* What the coordinator has said so far. It only moves forward within a step. */
enum fs_order {
    FS_ORDER_PING,
    FS_ORDER_START,
    FS_ORDER_STOP,
    FS_ORDER_STOP_AND_SAMPLE, /* no sweep step follows, so lagging counters are due as well */
    FS_ORDER_ABANDON,
};

enum fs_progress {
    FS_PROGRESS_PINGING,
    FS_PROGRESS_MEASURING, /* has pinged; its reading is awaited */
    FS_PROGRESS_SETTLED,
    FS_PROGRESS_BYSTANDER, /* has pinged; has no reading to wait for */
};

struct fs_step_spec {
    uint64_t window; /* 0 for adaptive */
    uint32_t id;
    bool retest;
};

/* The status and rate are of the direction that this end meters. */
struct fs_port_report {
    struct fs_rate rate;
    uint64_t checked_bytes, corrupt_bytes;
    uint64_t counter_nanoseconds;
    uint32_t latency_ns, latency_p99_ns;
    uint32_t counter_first_step;
    uint32_t delta_count, flow_count;
    uint8_t status;
    char error[sizeof((struct fs_reading *)0)->error];
};

struct fs_measurement {
    const struct fs_transport *transport;
    uint64_t timeout;
    struct fs_probe *probe; /* NULL where another seat reads the port's counters */
    uint64_t sampled_at, sample_cost;
    uint32_t sampled_step, unsampled_steps;

    void (*under_load)(void *context); /* NULL, or called as a window ends, before the drain */
    void *context;

    struct fs_step_spec step;
    struct fs_link *link; /* NULL for a port that sits this step out */
    bool may_ping;

    atomic_int order; /* enum fs_order; raise `ordered` after a change */
    struct fs_wakeup ordered;
    atomic_int progress; /* enum fs_progress; `progressed` is raised after a change */
    struct fs_wakeup *progressed;

    struct fs_port_report report;
    struct fs_delta deltas[FS_MAX_DELTAS];
    struct fs_flow flows[FS_MAX_FLOWS];
};

/* Runs the step to its end, following the orders, and fills the report. */
void fs_measure(struct fs_measurement *measurement);

#endif
