/*
 * One switch port under an incast, in steps of a microsecond: its queue, RED marking, PFC, drops,
 * and DCQCN at the senders (Zhu et al., SIGCOMM 2015). Faults change settings, never outcomes.
 */
#ifndef FS_SIM_QUEUE_H
#define FS_SIM_QUEUE_H

#include "model/step.h"

/* Bits. The first are of a receiver and its switch port, and the last two of a sender. */
enum sim_qos_fault {
    SIM_NO_PFC = 1, /* the traffic is on a priority that is not lossless */
    SIM_NO_HEADROOM = 2,
    SIM_ECN_OFF = 4,
    SIM_ECN_EAGER = 8,
    SIM_ECN_LATE = 16, /* its thresholds lie above PFC's */
    SIM_DEEP_BUFFER = 32,
    SIM_SENDS_NO_CNPS = 64,
    SIM_CNPS_LOST = 128,
    SIM_IGNORES_CNPS = 256,
    SIM_TIMID = 512, /* it recovers slowly from a CNP */
};

struct sim_sender {
    double link_gbps, victim_gbps; /* the second is offered to another port, over the same link */
    unsigned faults;

    double gbps, victim_share, victim_wait_us;
    double counts[FS_SIGNAL_COUNT];
};

struct sim_queue {
    double link_gbps;
    unsigned faults;
    struct sim_sender senders[FS_MAX_PEERS];
    size_t sender_count;

    double counts[FS_SIGNAL_COUNT];
};

/* Sets the rates, and the counts of a step of this length. */
void sim_run_queue(struct sim_queue *queue, double seconds, uint64_t *random);

#endif
