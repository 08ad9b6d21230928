/*
 * Runs one port. Its traffic thread is pinned next to the port; its set-up thread makes the next
 * step's link meanwhile. Calls return at once, and `progressed` is raised when there is news.
 *
 * A port that meets several peers in one step has a seat for each: the agent itself, and further
 * agents with threads and buffers of their own, which only make links and move data.
 */
#ifndef FS_ENGINE_AGENT_H
#define FS_ENGINE_AGENT_H

#include "engine/inside.h"
#include "engine/lane.h"
#include "engine/measure.h"
#include "engine/trace.h"

/* What a host's agents share. It must outlive them. */
struct fs_agent_host {
    const struct fs_transport *transport;
    const struct fs_transport_options *options;
    const struct fs_probe_host *probes;
    struct fs_inside *inside; /* NULL for a sweep from host memory */
    struct fs_wakeup *progressed;
    unsigned traffic_threads; /* on the whole host */
    unsigned seat_count;      /* of each port; 0 is one */
    bool moves_buffers;       /* by fs_agent_move, instead of keeping them on each port's GPU */
    bool locks_ports;
    bool passive; /* only reads counters, so it opens nothing */
};

/* How making a link went. */
struct fs_setup_report {
    uint8_t status;
    char error[sizeof((struct fs_reading *)0)->error];
    struct fs_offer offer;
};

/* Results may be read while the lane that makes them is not busy. */
struct fs_agent {
    const struct fs_agent_host *host;
    struct fs_agent *seats[FS_MAX_PEERS]; /* the first is the port's own agent */
    bool stuck; /* a lane overran its deadline inside the driver; set by the owner */

    struct fs_lane traffic;
    struct fs_port port;
    struct fs_measurement measurement;
    uint64_t listen_time;
    double foreign_bps; /* negative where unknown */
    struct fs_trace_request trace_request;
    struct fs_trace traces[FS_LABELS_PER_TRACE];

    struct fs_lane setup;
    struct fs_setup_report setup_report;
    int target;                /* the part of the host that holds its buffers */
    struct fs_refusal refusal; /* of the last move; its cause is NULL if there was none */

    int lock;
    bool has_stepped;
    struct fs_endpoint *endpoint;
    struct fs_link_spec spec;
    struct fs_offer peer;
    struct fs_link *next, *current, *retired;
};

/* Takes the port's facts. Opening it and taking its inventory start on the traffic lane. */
struct fs_agent *fs_agent_create(const struct fs_agent_host *host, struct fs_port *port,
                                 struct fs_error *error);

/* False if a thread would not end by the deadline: the agent and its host are then still in use. */
bool fs_agent_destroy(struct fs_agent *agent, uint64_t deadline);

/* On the set-up lane. A spec that neither sends nor receives makes no link. */
void fs_agent_prepare(struct fs_agent *agent, const struct fs_link_spec *spec);
void fs_agent_move(struct fs_agent *agent, int target); /* while no link carries a load */
void fs_agent_connect(struct fs_agent *agent, const struct fs_offer *peer);

/* On the traffic lane. `paired` says whether the link just made is to be used. */
void fs_agent_begin_step(struct fs_agent *agent, const struct fs_step_spec *step, bool paired);
void fs_agent_order(struct fs_agent *agent, enum fs_order order);
void fs_agent_listen(struct fs_agent *agent, uint64_t duration);
void fs_agent_trace(struct fs_agent *agent, const struct fs_trace_request *request);
void fs_agent_take_inventory(struct fs_agent *agent);

#endif
