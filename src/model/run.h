/* A run in memory: who took part and what was measured. Counters stay in the store. */
#ifndef FS_MODEL_RUN_H
#define FS_MODEL_RUN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "model/fabric.h"
#include "model/facts.h"
#include "model/host.h"
#include "model/loopback.h"
#include "model/step.h"

#define FS_NONE (-1) /* for a node, rail or leaf */
#define FS_MAX_NODES 4096
#define FS_MAX_RAILS 32
#define FS_NAME_SIZE 256
#define FS_LEAF_SIZE 64
#define FS_CAUSE_SIZE 32
#define FS_DETAIL_SIZE 320

enum fs_source {
    FS_SOURCE_HARDWARE,
    FS_SOURCE_SOFT_ROCE,
    FS_SOURCE_TCP,
    FS_SOURCE_IMPORT,
    FS_SOURCE_SIMULATION,
    FS_SOURCE_SWITCHES, /* their counters alone */
    FS_SOURCE_COUNT,
};

enum fs_mode {
    FS_MODE_FULL,
    FS_MODE_QUICK,
    FS_MODE_NODES,     /* only the nodes marked `target`, against a few partners */
    FS_MODE_WATCH,     /* no nodes and no traffic, only samples of switches */
    FS_MODE_SELF_TEST, /* one node, in loopback: it has no steps or cells */
    FS_MODE_COUNT,
};

/* Whether such a run speaks of a few nodes, and not of the cluster. */
static inline bool fs_mode_is_recheck(enum fs_mode mode)
{
    return mode == FS_MODE_NODES || mode == FS_MODE_SELF_TEST;
}

enum fs_node_state {
    FS_NODE_OK,
    FS_NODE_UNUSABLE,     /* its set-up kept it out; see cause and detail */
    FS_NODE_UNRESPONSIVE, /* it stopped answering, never started, or was gone at a resume */
    FS_NODE_EXCLUDED,
    FS_NODE_STATE_COUNT,
};

/* Only FS_PORT_OK ports are paired. A port can leave that state in mid-run. */
enum fs_port_state {
    FS_PORT_ABSENT, /* the node has no port on this rail */
    FS_PORT_OK,
    FS_PORT_DOWN,     /* its link was down before the sweep */
    FS_PORT_UNUSABLE, /* memlock, GID, no RC support, another sweep; see cause and detail */
    FS_PORT_BUSY,     /* it carries other traffic, so its cells prove nothing */
    FS_PORT_STORM,    /* taken out as the source of a sustained PFC storm */
    FS_PORT_STATE_COUNT,
};

extern const char *const fs_source_names[FS_SOURCE_COUNT];
extern const char *const fs_source_titles[FS_SOURCE_COUNT]; /* for people: "RDMA hardware" */
extern const char *const fs_mode_names[FS_MODE_COUNT];
extern const char *const fs_node_state_names[FS_NODE_STATE_COUNT];
extern const char *const fs_port_state_names[FS_PORT_STATE_COUNT];

/* Text that is unknown is "". */
struct fs_node {
    char name[FS_NAME_SIZE];
    char kubernetes_name[FS_NAME_SIZE];
    char slurm_name[FS_NAME_SIZE];
    char addresses[256];     /* the host's IP addresses, separated by spaces */
    char leaf[FS_LEAF_SIZE]; /* its label in lists and pictures: its first attachment */
    enum fs_node_state state;
    bool target;
    int rank; /* its place in the job's order */
    char cause[FS_CAUSE_SIZE];
    char detail[FS_DETAIL_SIZE];
};

/* The part of a port that is plain data. Unknown text is "" and an unknown number is 0. */
struct fs_port_info {
    enum fs_port_state state;
    char guid[64]; /* the port's identity across runs; a MAC address over TCP */
    char device[64];
    uint32_t number;
    char interface[32];
    char pci[32];
    char link_layer[16]; /* "InfiniBand" or "Ethernet" */
    char address[64];    /* the chosen GID, or the IP address */
    char subnet[64];
    uint16_t lid;     /* InfiniBand's base LID */
    uint8_t lmc;      /* the port answers to 2^lmc LIDs from that one up */
    double link_gbps; /* the data rate of the link */
    uint32_t mtu;     /* payload bytes a packet: the RDMA MTU, or the interface's over TCP */
    uint64_t signals; /* FS_SIGNAL_BIT of each available signal; the others are absent, not zero */
    char cause[FS_CAUSE_SIZE];
    char detail[FS_DETAIL_SIZE];
};

/* Facts of a port: its LLDP neighbour. */
#define FS_FACT_SWITCH "switch"
#define FS_FACT_SWITCH_PORT "switch_port"

struct fs_port {
    struct fs_port_info info;
    struct fs_facts facts;
};

#define FS_ANY_RAIL (-1)

/* A file's word that a node hangs on a leaf. A rail-optimised node has one leaf for each rail. */
struct fs_attachment {
    uint16_t node;
    int8_t rail; /* FS_ANY_RAIL where the file does not say which port it means */
    char leaf[FS_LEAF_SIZE];
};

/* A reading, kept small: a large run has many millions. Unknown numbers are NAN. */
struct fs_cell {
    float gbps, slowest_gbps;
    float latency_us, latency_p99_us;
    uint32_t step;
    uint16_t src, dst;
    uint8_t rail, status, flags;
    uint8_t error; /* see fs_run_cell_error */
};

/* A reading of FS_PHASE_CABLES. It is about a route and not about a pair, so it is no cell. */
struct fs_passage {
    float gbps;          /* NAN without a rate */
    float packets;       /* full ones in its window */
    int32_t retransmits; /* -1 where unknown */
    uint32_t step, label;
    uint16_t src, dst;
    uint8_t rail, status;
};

/* A reading of a ring, an incast or a rail crossing. It is no cell either. */
struct fs_pattern_edge {
    float gbps, latency_p99_us; /* NAN where unknown */
    int32_t retransmits;        /* -1 where the transport does not count them by flow */
    uint32_t step;
    uint16_t src, dst;
    uint8_t rail, dst_rail, status, flags;
    uint8_t error; /* an index of run->errors, or 0 */
};

struct fs_run {
    int64_t id; /* 0 until stored */
    enum fs_source source;
    enum fs_mode mode;
    bool finished;                  /* the run's own plan ended */
    double started_at, measured_at; /* Unix seconds; the second is the end of the last step */
    char version[32];
    struct fs_facts settings; /* by option name, without the dashes */

    uint32_t node_count, rail_count;
    struct fs_node *nodes;
    struct fs_port *ports;      /* see fs_run_port */
    struct fs_host_tree *hosts; /* by node; empty unless the run looked inside its hosts */
    struct fs_attachment *attachments;
    size_t attachment_count, attachment_capacity;

    struct fs_step *steps; /* indexed by step id */
    size_t step_count, step_capacity;
    struct fs_cell *cells; /* in step order, of the pairs pattern alone */
    size_t cell_count, cell_capacity;
    struct fs_cell *host_cells; /* of FS_PHASE_HOST_MEMORY, which are not like the others */
    size_t host_cell_count, host_cell_capacity;
    struct fs_pattern_edge *edges; /* in step order, of every other pattern */
    size_t edge_count, edge_capacity;
    char *errors[256];

    struct fs_fabric fabric; /* as given; these three are loaded with the cells */
    struct fs_trace *traces;
    size_t trace_count, trace_capacity;
    struct fs_passage *passages; /* in step order */
    size_t passage_count, passage_capacity;

    struct fs_loopback *loopbacks; /* of a self-test, in the order measured */
    size_t loopback_count, loopback_capacity;
    struct fs_like_nodes like_nodes;
};

/* Nodes start as ok and unnamed, ports as absent. Refuses sizes past the limits. */
struct fs_run *fs_run_create(uint32_t node_count, uint32_t rail_count, struct fs_error *error);
void fs_run_destroy(struct fs_run *run);

/* A copy with settings, nodes and ports, but no cabling or steps. NULL when out of memory. */
struct fs_run *fs_run_copy_inventory(const struct fs_run *run);

/* Adds an attachment, and labels the node with its first. False only when out of memory. */
bool fs_run_attach(struct fs_run *run, uint32_t node, int rail, const char *leaf);

/* Forgets a node's attachments, before a newer file gives it others. */
void fs_run_detach(struct fs_run *run, uint32_t node);

/* Appends the step, whose id must be run->step_count, and its readings. */
bool fs_run_add_step(struct fs_run *run, const struct fs_step_result *result,
                     struct fs_error *error);
bool fs_run_add_cell(struct fs_run *run, uint32_t step, const struct fs_reading *reading);
bool fs_run_add_loopback(struct fs_run *run, const struct fs_loopback *reading);
bool fs_run_add_trace(struct fs_run *run, const struct fs_trace *trace);

/* A run has one pattern, which its settings name. */
enum fs_traffic_pattern fs_run_pattern(const struct fs_run *run);

/* For people: its mode, or its pattern where that is not pairs. */
const char *fs_run_kind_name(const struct fs_run *run);

int fs_run_find_node(const struct fs_run *run, const char *name);                    /* or -1 */
const char *fs_run_cell_error(const struct fs_run *run, const struct fs_cell *cell); /* or "" */

/* Takes a port out of the sweep, with a slug and a sentence that says what to do. */
void fs_port_set_aside(struct fs_port_info *port, enum fs_port_state state, const char *cause,
                       const char *format, ...) FS_PRINTF(4, 5);

/* The RDMA device, or over TCP the interface. */
static inline const char *fs_port_name(const struct fs_port_info *port)
{
    return port->device[0] ? port->device : port->interface;
}

static inline struct fs_port *fs_run_port(const struct fs_run *run, uint32_t node, uint32_t rail)
{
    return &run->ports[(size_t)node * run->rail_count + rail];
}

static inline bool fs_run_is_software(const struct fs_run *run)
{
    return run->source == FS_SOURCE_TCP || run->source == FS_SOURCE_SOFT_ROCE;
}

static inline bool fs_run_port_usable(const struct fs_run *run, uint32_t node, uint32_t rail)
{
    return run->nodes[node].state == FS_NODE_OK &&
           fs_run_port(run, node, rail)->info.state == FS_PORT_OK;
}

#endif
