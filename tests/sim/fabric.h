/*
 * A simulated fabric of two or three tiers. It knows nothing of how a verdict is reached: it has
 * links with capacities, flows that share them fairly, noise, and faults that someone planted.
 */
#ifndef FS_SIM_FABRIC_H
#define FS_SIM_FABRIC_H

#include "base/index.h"
#include "plan/planner.h"

#define SIM_MTU 4096
#define SIM_EVERY_RAIL (-1)

enum sim_adaptive {
    SIM_FIXED_ROUTES,
    SIM_ROUTED_AFRESH,   /* each flow at random, whatever the tables or its label say */
    SIM_SPRAYED_BY_LOAD, /* packets go where there is room */
    SIM_SPRAYED_EVENLY,  /* every cable gets its share, so the slowest sets the pace */
};

enum sim_cabling {
    SIM_NO_CABLING,
    SIM_CABLES_ALONE,
    SIM_CABLES_AND_ROUTES, /* with forwarding tables, or addresses */
};

/* Which of its addresses a switch answers a trace from. */
enum sim_answers {
    SIM_FROM_ARRIVAL,
    SIM_TOWARDS_SENDER,
    SIM_FROM_LOOPBACK,
};

struct sim_shape {
    int64_t nodes, rails, seed;
    int64_t leaf_size;     /* 0 for one switch */
    int64_t pod_size;      /* leaves under one set of spines; 0 for two tiers */
    bool shuffled;         /* nodes hang on the leaves in random order */
    bool rail_leaves;      /* each rail has its own placement */
    double vacant_percent; /* of the leaves' ports, as in a scattered allocation */
    bool topology;         /* the run is told each node's leaf */
    double unlisted_percent, misplaced_percent; /* nodes that it is told nothing, or a lie, of */
    double oversubscription, core_oversubscription;
    double far_limit;    /* the most that one pair gets between leaves, as a share of its link */
    bool ecmp;           /* each QP hashes to one uplink, instead of spreading over them all */
    bool by_destination; /* InfiniBand: the receiver alone decides the uplink */
    bool lockstep;       /* a pair's QPs all wait for the slowest */
    int64_t qps;
    double link_gbps, efficiency;
    double half_speed_percent; /* nodes of an older kind, whose links run at half the speed */
    double noise_percent, dip_percent;
    double one_way_gain;
    bool coupled; /* in full duplex, the slower direction holds down the other */
    bool no_latency;

    bool cabled; /* every switch and cable is there by itself; the rest needs this */
    int64_t parallel, lmc;
    int64_t uplink_ports;           /* that one cable between switches can carry */
    int adaptive, cabling, answers; /* the enums above */
    double silent_percent;          /* of the switches */
    bool polarised;                 /* all switches hash alike */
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
    SIM_HUNG,     /* its node stops answering in the middle of the sweep */
    SIM_PATH,     /* between the node and the one half way round; a factor of 0 cuts it */
    SIM_UPLINKS,  /* of the node's leaf; a factor of 0 cuts them */
    SIM_SWITCH,   /* every port of the node's leaf; a factor of 0 kills them */
    SIM_CABLE,    /* the uplink by which destination routing reaches the node */
    SIM_CABLE_UP, /* the same, towards the spine only */
    SIM_CABLE_DOWN,
    SIM_LOSSY, /* the same cable drops packets, which leaves each of its flows the factor */
    SIM_THIN,  /* every leaf's uplinks together carry the factor of one port's rate */
    SIM_NO_FAULT,
};

extern const char *const sim_fault_names[SIM_NO_FAULT];

struct sim_port {
    enum sim_fault_kind fault;
    double factor;
    double link_gbps, gbps; /* the second is what it carries when nothing is wrong */
    uint32_t slot;          /* its place among all the leaves' ports of its rail */
    double best_gbps[2];    /* sent and received so far, before noise */
};

/* One direction of a cable between two switches. Factors are 1 when nothing is wrong. */
struct sim_cable {
    double speed, kept;
};

struct sim_leaf {
    double uplinks, ports; /* factors: 1 when nothing is wrong */
    bool bad_cable;
    double far_gbps, mended_far_gbps; /* summed over the sweep: as it was, and with sound uplinks */
};

struct sim_fabric {
    struct sim_shape shape;
    uint32_t nodes, rails, leaf_size, leaf_count, pod_count;
    uint32_t uplink_count, core_link_count; /* of a leaf, and of a pod */
    double uplink_gbps, core_link_gbps;
    struct sim_port *ports;   /* by node, then rail */
    struct sim_leaf *leaves;  /* by leaf, then rail */
    struct sim_cable *cables; /* by leaf, rail, uplink, then up and down */
    bool bad_uplinks, dead_cables;
    struct sim_network *network; /* NULL unless the shape is cabled */
    struct fs_index answered;    /* see tracing.c */
    uint32_t steps;
    uint64_t random;
    double progress; /* of the sweep: from 0, and 1 once it is over */
};

/* One direction of one pair during one step. */
struct sim_stream {
    uint16_t src, dst;
    uint8_t rail, status;
    bool duplex;
    bool chosen; /* a single flow, whose label the planner chose */
    uint32_t flow_label;
    double limit_gbps; /* what its two ports allow */
    double gbps;       /* what it gets, with the other streams of the step */
    float flow_gbps[FS_MAX_FLOWS];
    bool lossy;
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

#define SIM_MOST_HOPS 4

/* The links between switches that one QP crosses. Sprayed cables count as one link. */
struct sim_route {
    uint32_t links[SIM_MOST_HOPS]; /* under sim_link_count */
    double gbps[SIM_MOST_HOPS];
    uint32_t hops;
    double kept; /* what loss leaves of the QP's rate */
};

/* `mended` is the fabric as it would be with sound uplinks. */
struct sim_route sim_route(const struct sim_fabric *fabric, const struct sim_stream *stream,
                           uint32_t qp, bool mended);
size_t sim_link_count(const struct sim_fabric *fabric);

/* Sets each stream's rate by max-min fair sharing of the links. False when out of memory. */
bool sim_share(const struct sim_fabric *fabric, struct sim_stream *streams, size_t count,
               bool mended);

double sim_normal(uint64_t *random);

static inline struct sim_port *sim_port(const struct sim_fabric *fabric, uint32_t node,
                                        uint32_t rail)
{
    return &fabric->ports[(size_t)node * fabric->rails + rail];
}

static inline uint32_t sim_qps(const struct sim_fabric *fabric, const struct sim_stream *stream)
{
    return stream->chosen ? 1 : (uint32_t)fabric->shape.qps;
}

static inline uint32_t sim_leaf_of(const struct sim_fabric *fabric, uint32_t node, uint32_t rail)
{
    return sim_port(fabric, node, rail)->slot / fabric->leaf_size;
}

static inline uint32_t sim_pod_of(const struct sim_fabric *fabric, uint32_t node, uint32_t rail)
{
    uint32_t pod_size = (uint32_t)fabric->shape.pod_size;
    return pod_size ? sim_leaf_of(fabric, node, rail) / pod_size : 0;
}

static inline struct sim_leaf *sim_leaf(const struct sim_fabric *fabric, uint32_t node,
                                        uint32_t rail)
{
    return &fabric->leaves[(size_t)sim_leaf_of(fabric, node, rail) * fabric->rails + rail];
}

static inline bool sim_is_far(const struct sim_fabric *fabric, uint32_t a, uint32_t b,
                              uint32_t rail)
{
    return sim_leaf_of(fabric, a, rail) != sim_leaf_of(fabric, b, rail);
}

/* An uplink of the node's leaf: first towards the spine, then back. */
static inline struct sim_cable *sim_cable(const struct sim_fabric *fabric, uint32_t node,
                                          uint32_t rail, uint32_t uplink)
{
    size_t leaf = (size_t)(sim_leaf(fabric, node, rail) - fabric->leaves);
    return &fabric->cables[(leaf * fabric->uplink_count + uplink) * 2];
}

#endif
