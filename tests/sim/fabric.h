/*
 * A simulated leaf-and-spine fabric. It knows nothing of how a verdict is reached: it has links
 * with capacities, flows that share them fairly, noise, and faults that someone planted.
 */
#ifndef FS_SIM_FABRIC_H
#define FS_SIM_FABRIC_H

#include "plan/planner.h"

#define SIM_MTU 4096
#define SIM_EVERY_RAIL (-1)

struct sim_shape {
    int64_t nodes, rails, seed;
    int64_t leaf_size; /* 0 for one switch */
    bool shuffled;     /* nodes hang on the leaves in random order */
    bool topology;     /* the run is told each node's leaf */
    double oversubscription;
    double far_limit; /* the most that one pair gets between leaves, as a share of its link */
    bool ecmp;        /* each QP hashes to one uplink, instead of spreading over them all */
    int64_t qps;
    double link_gbps, efficiency;
    double half_speed_percent; /* nodes of an older kind, whose links run at half the speed */
    double noise_percent, dip_percent;
    double one_way_gain;
    bool coupled; /* in full duplex, the slower direction holds down the other */
    bool no_latency;
};

enum sim_fault_kind {
    SIM_SLOW,
    SIM_TX,
    SIM_RX,
    SIM_DOWNTRAINED,
    SIM_DEAD,
    SIM_STALLED,
    SIM_CORRUPT,
    SIM_LATE, /* slow from the middle of the sweep */
    SIM_DIES, /* dead from the middle of the sweep */
    SIM_LAST_STRAGGLER = SIM_DIES,
    SIM_TRANSIENT, /* slow until the sweep ends */
    SIM_LOAD,      /* slow only in full duplex */
    SIM_UNSTEADY,
    SIM_FLAPPING,
    SIM_LATENCY,
    SIM_FAR,  /* slow only outside its leaf */
    SIM_BUSY, /* found to carry other traffic, after the sweep */
    SIM_DOWN,
    SIM_HUNG,    /* its node stops answering in the middle of the sweep */
    SIM_PATH,    /* between the node and the one half way round; a factor of 0 cuts it */
    SIM_UPLINKS, /* of the node's leaf; a factor of 0 cuts them */
    SIM_SWITCH,  /* every port of the node's leaf; a factor of 0 kills them */
    SIM_NO_FAULT,
};

extern const char *const sim_fault_names[SIM_NO_FAULT];

struct sim_port {
    enum sim_fault_kind fault;
    double factor;
    double link_gbps, gbps; /* the second is what it carries when nothing is wrong */
};

struct sim_leaf {
    double uplinks, ports; /* factors: 1 when nothing is wrong */
};

struct sim_fabric {
    struct sim_shape shape;
    uint32_t nodes, rails, leaf_count, uplink_count;
    double uplink_gbps;
    uint32_t *leaf_of;
    struct sim_port *ports;  /* by node, then rail */
    struct sim_leaf *leaves; /* by leaf, then rail */
    uint64_t random;
    double progress; /* of the sweep: from 0, and 1 once it is over */
};

/* One direction of one pair during one step. */
struct sim_stream {
    uint16_t src, dst;
    uint8_t rail, status;
    bool duplex;
    uint32_t flow_label;
    double limit_gbps; /* what its two ports allow */
    double gbps;       /* what it gets, with the other streams of the step */
};

struct sim_fabric *sim_fabric_create(const struct sim_shape *shape); /* NULL: out of memory */
void sim_fabric_destroy(struct sim_fabric *fabric);
void sim_plant(struct sim_fabric *fabric, enum sim_fault_kind kind, uint32_t node, int rail,
               double factor);

/* An empty run with this fabric's nodes and ports. */
struct fs_run *sim_inventory(const struct sim_fabric *fabric, struct fs_error *error);

/* Sets a stream's status and limit from its two ports. */
void sim_connect(struct sim_fabric *fabric, struct sim_stream *stream);
double sim_latency_us(struct sim_fabric *fabric, const struct sim_stream *stream);

/* Sets each stream's rate by max-min fair sharing of the uplinks. False when out of memory. */
bool sim_share(const struct sim_fabric *fabric, struct sim_stream *streams, size_t count);

double sim_normal(uint64_t *random);

static inline struct sim_port *sim_port(const struct sim_fabric *fabric, uint32_t node,
                                        uint32_t rail)
{
    return &fabric->ports[(size_t)node * fabric->rails + rail];
}

static inline struct sim_leaf *sim_leaf(const struct sim_fabric *fabric, uint32_t node,
                                        uint32_t rail)
{
    return &fabric->leaves[(size_t)fabric->leaf_of[node] * fabric->rails + rail];
}

#endif
