/*
 * What RDMA and TCP have in common. An endpoint is an open port; a link is its connection to one
 * peer for one step. Links are made and destroyed on a thread of their own while the link before
 * them carries traffic. No operation runs past its deadline, and none is called for each message.
 */
#ifndef FS_ENGINE_TRANSPORT_H
#define FS_ENGINE_TRANSPORT_H

#include "engine/meter.h"
#include "engine/wakeup.h"
#include "gpu/gpu.h"
#include "model/run.h"
#include "rails/gid.h"

#define FS_MAX_PORTS 64 /* on one node, before rails are matched */
#define FS_MAX_QPS FS_MAX_FLOWS

enum fs_connect_mode {
    FS_CONNECT_AUTO,
    FS_CONNECT_RDMACM,
    FS_CONNECT_MPI,
};

enum fs_verify_mode {
    FS_VERIFY_OFF,
    FS_VERIFY_SAMPLE,
    FS_VERIFY_FULL,
};

struct fs_transport_options {
    int64_t size; /* 0 follows the rate */
    int64_t qps, depth;
    int verify;  /* enum fs_verify_mode */
    int connect; /* enum fs_connect_mode */
    int memory;  /* enum fs_memory_kind */
    double pair_timeout;
    const char *hca;
    bool names_all; /* the user has picked the ports, so none of those selected is left out */
    struct fs_gid_preference gid;
    int64_t traffic_class, service_level, pkey;
    bool relaxed_ordering, ece;
    const char *interfaces;
    const char *sysfs_root;
    bool one_host; /* every rank runs on this host */
};

struct fs_port_list {
    struct fs_port ports[FS_MAX_PORTS];
    size_t count;
};

struct fs_link_spec {
    uint64_t send_seed, receive_seed;
    uint32_t flow_label;
    bool initiator; /* true at exactly one end */
    bool send, receive;
    bool host_memory;    /* wherever the endpoint's buffers have been placed */
    bool chosen_route;   /* a single flow, whose route `flow_label` fixes at both ends */
    bool victim;         /* sends no faster than `offered_rate` */
    double offered_rate; /* bytes a second that the window stays open for; 0 follows the rate */
};

/* What the other end needs in order to connect. It travels over MPI. */
struct fs_offer {
    uint8_t bytes[224];
};

/* Each transport's link starts with this. */
struct fs_link {
    struct fs_link_spec spec;
    bool answered; /* a tiny write has completed */
    bool broken;
    bool failed_locally;     /* what broke it was no part of the link */
    bool lost_data;          /* some of the direction that this end meters never got through */
    struct fs_error failure; /* the first one */
    uint64_t checked_bytes, corrupt_bytes;
    int64_t allowance; /* bytes that a victim may still send; the transport counts it down */
    uint32_t flow_count;
    struct fs_flow flows[FS_MAX_QPS]; /* as this end sends them; their bytes are the meter's */
};

/* Where an endpoint's data is to pass: a GPU's memory, or else these pages of the host's. */
struct fs_placement {
    const char *name;
    struct fs_gpu *gpu;
    bool data_direct;
    uint8_t *bytes;
    size_t size;
};

struct fs_endpoint;

struct fs_transport {
    bool meters_at_sender; /* else the receiver counts, because sending only fills a buffer */
    bool is_simulated;
    bool is_tcp; /* else its flows are traced as RoCE v2's */

    /* The selected ports, usable or not. Fails if there is none at all. */
    bool (*list)(const struct fs_transport_options *options, struct fs_port_list *list,
                 struct fs_error *error);

    /* Sets the port aside and returns NULL on failure. `spin` allows busy polling. */
    struct fs_endpoint *(*open)(const struct fs_transport_options *options, struct fs_port *port,
                                bool spin);
    void (*close)(struct fs_endpoint *endpoint);
    /* RDMA only. Moves the buffers of later links. Sets facts. */
    bool (*place)(struct fs_endpoint *endpoint, const struct fs_placement *placement,
                  struct fs_facts *facts, struct fs_refusal *refusal);

    struct fs_link *(*prepare)(struct fs_endpoint *endpoint, const struct fs_link_spec *spec,
                               struct fs_offer *offer, struct fs_error *error);
    bool (*connect)(struct fs_link *link, const struct fs_offer *peer, uint64_t deadline,
                    struct fs_error *error);
    void (*destroy)(struct fs_link *link);

    /* Takes over the endpoint's buffers. */
    void (*arm)(struct fs_link *link);
    /* One small round trip, also between pumps. After a false return it is not called again. */
    bool (*ping)(struct fs_link *link, uint64_t deadline);
    /* Answers the peer's pings until woken. NULL where the NIC does that. */
    void (*answer)(struct fs_link *link, const struct fs_wakeup *wakeup, uint64_t until);
    /* Moves data until woken, until the meter settles or until the link breaks. */
    void (*pump)(struct fs_link *link, struct fs_meter *meter, const struct fs_wakeup *wakeup,
                 uint64_t until);
    /* Stops sending, waits for both directions to empty, and checks what arrived. */
    void (*drain)(struct fs_link *link, struct fs_meter *meter, uint64_t deadline);
};

static inline uint32_t fs_flows_for(const struct fs_link_spec *spec,
                                    const struct fs_transport_options *options)
{
    return spec->chosen_route ? 1 : (uint32_t)options->qps;
}

static inline bool fs_link_may_send(const struct fs_link *link)
{
    return !link->spec.victim || link->allowance > 0;
}

/* Records why a link broke, unless it had already. */
#define FS_LINK_BREAK(link, ...)                         \
    do {                                                 \
        if (!(link)->broken)                             \
            fs_error_set(&(link)->failure, __VA_ARGS__); \
        (link)->broken = true;                           \
    } while (0)

#endif
