/* Private to the verbs transport. */
#ifndef FS_VERBS_LINK_H
#define FS_VERBS_LINK_H

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include "engine/pace.h"
#include "verbs/buffers.h"
#include "verbs/shape.h"
#include "verbs/transport.h"

#define FS_NOTE_SLOTS 8
#define FS_EXTRA_SENDS (FS_NOTE_SLOTS + 1) /* notes and a ping, on top of --depth */

/* Notes are the only SENDs. They pass on the first QP. */
enum fs_note_kind {
    FS_NOTE_BATCH, /* this much of `round` is written: check it and give a credit */
    FS_NOTE_LAST,  /* the same, and nothing follows */
    FS_NOTE_CREDIT,
    FS_NOTE_WINDOW, /* the window that the sender's own rate calls for */
};

struct fs_note {
    uint32_t kind, round;
    uint64_t window;
    uint32_t written[FS_MAX_QPS]; /* bytes of each QP's region */
};

/* The registered memory is the sink, the source and then this. */
struct fs_verbs_control {
    uint64_t ping_target, flushed;
    struct fs_note outgoing[FS_NOTE_SLOTS], incoming[FS_NOTE_SLOTS];
};

struct fs_verbs_endpoint {
    const struct fs_transport_options *options;
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct fs_verbs_buffers own, placed; /* the second has no `mr` until it is placed */
    struct fs_verbs_control *control;    /* always in `own`: libraries copy small SENDs by CPU */
    struct fs_verbs_link *flusher;       /* connected to itself */
    bool spin, use_cm;
    bool needs_grh; /* RoCE does, and so do virtual functions on InfiniBand */
    uint8_t port, gid_index, lmc;
    uint16_t lid, pkey_index;
    enum ibv_mtu mtu;
    union ibv_gid gid;
    uint8_t ip_address[16]; /* for librdmacm */
};

struct fs_verbs_offer {
    union ibv_gid gid;
    uint8_t ip_address[16];
    uint64_t sink, ping_target, secret;
    uint32_t rkey, buffer_size, psn;
    uint16_t lid, cm_port;
    uint8_t mtu, qp_count, lmc;
    bool use_cm, needs_grh;
    uint32_t ece_vendor, ece_options; /* the vendor is 0 where there is no ECE */
    uint32_t qp_numbers[FS_MAX_QPS];
};

struct fs_verbs_link {
    struct fs_link base;
    struct fs_verbs_endpoint *endpoint;
    const struct fs_verbs_buffers *buffers;
    struct ibv_comp_channel *channel; /* NULL when spinning */
    struct ibv_cq *cq;
    bool notifying;
    uint32_t qp_count;
    struct ibv_qp *qps[FS_MAX_QPS];
    struct fs_verbs_offer own, peer;

    struct rdma_event_channel *cm_events;
    struct rdma_cm_id *listener, *cm_ids[FS_MAX_QPS];

    struct fs_meter *meter; /* NULL before the load starts */
    struct fs_pace pace;
    uint64_t own_window, peer_window; /* as last told to the peer, and by it */
    struct fs_shape shape;
    struct ibv_send_wr chain[FS_MAX_CHAIN];
    struct ibv_sge pieces[FS_MAX_CHAIN];
    uint32_t posted[FS_MAX_QPS];       /* writes in flight */
    uint64_t posted_bytes[FS_MAX_QPS]; /* ever */
    uint32_t next_qp;
    struct {
        uint64_t due;
        uint64_t bytes[FS_MAX_QPS]; /* that each QP had completed at the last one */
        uint32_t busy, stalled;     /* masks of QPs */
        uint64_t stalled_bytes;     /* in flight on those, and not counted against the window */
    } review;
    uint64_t in_flight;
    /* Each QP has a region of the buffers, since writes to one address wait for each other. */
    uint32_t region_size;
    uint32_t cursors[FS_MAX_QPS]; /* the next offset in it */
    uint32_t written[FS_MAX_QPS]; /* how far this round has written */
    uint32_t round, notes_sent, notes_delivered;
    bool ping_pending, awaiting_credit, sent_last, peer_finished;
    bool flushed_only; /* the recorded failure is only a flush */
};

bool fs_verbs_list(const struct fs_transport_options *options, struct fs_port_list *list,
                   struct fs_error *error);
struct fs_endpoint *fs_verbs_open(const struct fs_transport_options *options, struct fs_port *port,
                                  bool spin);
void fs_verbs_close(struct fs_endpoint *base);

struct fs_link *fs_verbs_prepare(struct fs_endpoint *base, const struct fs_link_spec *spec,
                                 struct fs_offer *offer, struct fs_error *error);
bool fs_verbs_connect(struct fs_link *base, const struct fs_offer *peer, uint64_t deadline,
                      struct fs_error *error);
void fs_verbs_destroy(struct fs_link *base);

/* Takes a QP from reset to ready, with the attributes of its CM id if it has one. */
bool fs_verbs_ready_qp(struct fs_verbs_link *link, uint32_t index, uint64_t deadline,
                       struct fs_error *error);

/* Moves every QP to the error state, so that nothing more is sent or placed. */
void fs_verbs_halt(struct fs_verbs_link *link);
int fs_verbs_expect_note(struct fs_verbs_link *link, uint32_t slot);

bool fs_cm_listen(struct fs_verbs_link *link, struct fs_error *error);
bool fs_cm_connect(struct fs_verbs_link *link, uint64_t deadline, struct fs_error *error);
void fs_cm_release(struct fs_verbs_link *link);

#endif
