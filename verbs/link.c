/* Makes a step's QPs and brings them to ready, directly or with what librdmacm has resolved. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"
#include "verbs/link.h"

#define RETRIES 7
#define RNR_TIMER 12
#define HOP_LIMIT 255
#define FLOW_LABEL_MASK 0xfffff
#define PSN_MASK 0xffffff

_Static_assert(sizeof(struct fs_verbs_offer) <= sizeof(struct fs_offer), "the offer must fit");

static bool create_queues(struct fs_verbs_link *link, struct fs_error *error)
{
    const struct fs_verbs_endpoint *endpoint = link->endpoint;
    uint32_t depth = (uint32_t)endpoint->options->depth + FS_EXTRA_SENDS;
    if (!endpoint->spin) {
        link->channel = ibv_create_comp_channel(endpoint->context);
        if (!link->channel || fcntl(link->channel->fd, F_SETFL, O_NONBLOCK) != 0)
            return FS_FAIL(error, "cannot create a completion channel: %s", strerror(errno));
    }
    /* After an error even unsignalled writes complete, so there is room for all of them. */
    int entries = (int)(link->qp_count * depth + FS_NOTE_SLOTS);
    link->cq = ibv_create_cq(endpoint->context, entries, NULL, link->channel, 0);
    if (!link->cq)
        return FS_FAIL(error, "cannot create a completion queue: %s", strerror(errno));
    for (uint32_t i = 0; i < link->qp_count; i++) {
        struct ibv_qp_init_attr attributes = {
            .send_cq = link->cq,
            .recv_cq = link->cq,
            .cap = {.max_send_wr = depth,
                    .max_recv_wr = FS_NOTE_SLOTS,
                    .max_send_sge = 1,
                    .max_recv_sge = 1},
            .qp_type = IBV_QPT_RC,
        };
        link->qps[i] = ibv_create_qp(endpoint->pd, &attributes);
        if (!link->qps[i])
            return FS_FAIL(error, "cannot create a QP: %s", strerror(errno));
        link->own.qp_numbers[i] = link->qps[i]->qp_num;
    }
    return true;
}

/* A new QP shows every option that its card has. librdmacm's links go without, as it ignores ours.
 */
static void offer_ece(struct fs_verbs_link *link)
{
    struct ibv_ece ece = {0};
    if (link->endpoint->options->ece && !link->own.use_cm &&
        ibv_query_ece(link->qps[0], &ece) == 0) {
        link->own.ece_vendor = ece.vendor_id;
        link->own.ece_options = ece.options;
    }
}

/*
 * Each end asks for the other's options, and its card keeps those that it has too. A request lasts
 * for one transition, and it is the one to RTR that takes it. A card that refuses goes without.
 */
static void request_ece(const struct fs_verbs_link *link, struct ibv_qp *qp)
{
    struct ibv_ece ece = {.vendor_id = link->peer.ece_vendor, .options = link->peer.ece_options};
    if (ece.vendor_id != 0 && ece.vendor_id == link->own.ece_vendor)
        ibv_set_ece(qp, &ece);
}

struct fs_link *fs_verbs_prepare(struct fs_endpoint *base, const struct fs_link_spec *spec,
                                 struct fs_offer *offer, struct fs_error *error)
{
    struct fs_verbs_endpoint *endpoint = (struct fs_verbs_endpoint *)base;
    struct fs_verbs_link *link = calloc(1, sizeof *link);
    if (!link) {
        fs_error_set(error, "out of memory");
        return NULL;
    }
    link->base.spec = *spec;
    link->endpoint = endpoint;
    const struct fs_verbs_buffers *buffers = link->buffers =
        endpoint->placed.mr && !spec->host_memory ? &endpoint->placed : &endpoint->own;
    link->qp_count = fs_flows_for(spec, endpoint->options);
    link->region_size = (uint32_t)(buffers->size / link->qp_count);
    /* librdmacm's own packets would take another route than the chosen one. */
    bool use_cm =
        endpoint->use_cm &&
        (!spec->chosen_route || endpoint->context->device->transport_type == IBV_TRANSPORT_IWARP);
    link->own = (struct fs_verbs_offer){
        .gid = endpoint->gid,
        .sink = buffers->address,
        .ping_target = fs_verbs_address(buffers, buffers->page),
        .secret = fs_mix(spec->receive_seed + FS_RANDOM_STRIDE),
        .rkey = buffers->mr->rkey,
        .buffer_size = (uint32_t)buffers->size,
        /* QP numbers are reused, so an old step's stray packet must not fit the sequence. */
        .psn = (uint32_t)fs_mix(spec->send_seed) & PSN_MASK,
        .lid = endpoint->lid,
        .mtu = (uint8_t)endpoint->mtu,
        .qp_count = (uint8_t)link->qp_count,
        .lmc = endpoint->lmc,
        .use_cm = use_cm,
        .needs_grh = endpoint->needs_grh,
    };
    memcpy(link->own.ip_address, endpoint->ip_address, sizeof endpoint->ip_address);
    if (!create_queues(link, error) || (use_cm && !spec->initiator && !fs_cm_listen(link, error))) {
        int code = errno;
        fs_verbs_destroy(&link->base);
        errno = code;
        return NULL;
    }
    offer_ece(link);
    memcpy(offer->bytes, &link->own, sizeof link->own);
    return &link->base;
}

/* All tries fit well inside the pair's deadline, so that the NIC's own error is what is reported.
 */
static uint8_t ack_timeout(double pair_timeout)
{
    uint8_t exponent = 10;
    while (exponent < 22 && 4.096e-6 * (2 << exponent) * (RETRIES + 1) <= 0.6 * pair_timeout)
        exponent++;
    return exponent;
}

static uint32_t label_of(const struct fs_verbs_link *link, uint32_t index)
{
    return (link->base.spec.flow_label + index) & FLOW_LABEL_MASK;
}

/* A sweep keeps to base LIDs, so that all of a reading's flows have one route. */
static uint8_t path_of(const struct fs_verbs_link *link)
{
    const struct fs_link_spec *spec = &link->base.spec;
    return fs_label_path(spec->chosen_route ? spec->flow_label : 0,
                         FS_MIN(link->own.lmc, link->peer.lmc));
}

static int direct_attributes(const struct fs_verbs_link *link, uint32_t index,
                             struct ibv_qp_attr *attributes)
{
    const struct fs_verbs_endpoint *endpoint = link->endpoint;
    const struct fs_verbs_offer *peer = &link->peer;
    if (attributes->qp_state == IBV_QPS_INIT) {
        attributes->pkey_index = endpoint->pkey_index;
        attributes->port_num = endpoint->port;
        return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    }
    if (attributes->qp_state == IBV_QPS_RTR) {
        attributes->dest_qp_num = peer->qp_numbers[index];
        attributes->rq_psn = peer->psn;
        attributes->max_dest_rd_atomic = 1;
        attributes->ah_attr = (struct ibv_ah_attr){
            .grh = {.dgid = peer->gid, .sgid_index = endpoint->gid_index, .hop_limit = HOP_LIMIT},
            .dlid = (uint16_t)(peer->lid + path_of(link)),
            .src_path_bits = path_of(link),
            .is_global = endpoint->needs_grh || peer->needs_grh ||
                         peer->gid.global.subnet_prefix != endpoint->gid.global.subnet_prefix,
            .port_num = endpoint->port,
        };
        return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    }
    attributes->sq_psn = link->own.psn;
    attributes->max_rd_atomic = 1;
    return IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
           IBV_QP_MAX_QP_RD_ATOMIC;
}

/* The same whichever way the link is made. A transition's mask picks the fields that it takes. */
static void apply_settings(const struct fs_verbs_link *link, uint32_t index,
                           struct ibv_qp_attr *attributes)
{
    const struct fs_transport_options *options = link->endpoint->options;
    attributes->qp_access_flags |= IBV_ACCESS_REMOTE_WRITE;
    if (link == link->endpoint->flusher)
        attributes->qp_access_flags |= IBV_ACCESS_REMOTE_READ;
    attributes->path_mtu = (enum ibv_mtu)FS_MIN(link->own.mtu, link->peer.mtu);
    attributes->min_rnr_timer = RNR_TIMER;
    attributes->timeout = ack_timeout(options->pair_timeout);
    attributes->retry_cnt = RETRIES;
    attributes->rnr_retry = RETRIES;
    attributes->ah_attr.grh.flow_label = label_of(link, index);
    attributes->ah_attr.grh.traffic_class = (uint8_t)options->traffic_class;
    if (!link->cm_ids[index] || options->service_level != 0)
        attributes->ah_attr.sl = (uint8_t)options->service_level;
}

bool fs_verbs_ready_qp(struct fs_verbs_link *link, uint32_t index, uint64_t deadline,
                       struct fs_error *error)
{
    static const enum ibv_qp_state states[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
    static const char *const state_names[] = {"INIT", "RTR", "RTS"};
    for (size_t i = 0; i < FS_COUNT(states); i++) {
        struct ibv_qp_attr attributes = {.qp_state = states[i]};
        int mask = 0;
        if (!link->cm_ids[index])
            mask = direct_attributes(link, index, &attributes);
        else if (rdma_init_qp_attr(link->cm_ids[index], &attributes, &mask) != 0)
            return FS_FAIL(error, "rdma_init_qp_attr: %s", strerror(errno));
        apply_settings(link, index, &attributes);
        if (states[i] == IBV_QPS_RTR)
            request_ece(link, link->qps[index]);
        /* On RoCE this resolves the peer's MAC address, and one lost ARP reply times it out. */
        int code;
        while ((code = ibv_modify_qp(link->qps[index], &attributes, mask)) == ETIMEDOUT &&
               fs_time_left(deadline) > FS_SECOND)
            fs_sleep(50 * FS_MILLISECOND);
        for (uint32_t slot = 0; code == 0 && i == 0 && index == 0 && slot < FS_NOTE_SLOTS; slot++)
            code = fs_verbs_expect_note(link, slot);
        if (code != 0)
            return FS_FAIL(error, "cannot move the QP to %s: %s", state_names[i], strerror(code));
    }
    return true;
}

bool fs_verbs_connect(struct fs_link *base, const struct fs_offer *peer, uint64_t deadline,
                      struct fs_error *error)
{
    struct fs_verbs_link *link = (struct fs_verbs_link *)base;
    memcpy(&link->peer, peer->bytes, sizeof link->peer);
    if (link->peer.use_cm != link->own.use_cm || link->peer.qp_count != link->own.qp_count ||
        link->peer.buffer_size != link->own.buffer_size)
        return FS_FAIL(error, "the two ends differ in --connect, --qps or --size");
    base->flow_count = link->qp_count;
    for (uint32_t i = 0; i < link->qp_count; i++)
        base->flows[i] = (struct fs_flow){
            .label = label_of(link, i), .src_path = path_of(link), .dst_path = path_of(link)};
    if (link->own.use_cm)
        return fs_cm_connect(link, deadline, error);
    for (uint32_t i = 0; i < link->qp_count; i++)
        if (!fs_verbs_ready_qp(link, i, deadline, error))
            return false;
    return true;
}

void fs_verbs_halt(struct fs_verbs_link *link)
{
    struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_ERR};
    for (uint32_t i = 0; i < link->qp_count; i++)
        ibv_modify_qp(link->qps[i], &attributes, IBV_QP_STATE);
}

void fs_verbs_destroy(struct fs_link *base)
{
    struct fs_verbs_link *link = (struct fs_verbs_link *)base;
    for (uint32_t i = 0; i < link->qp_count && link->qps[i]; i++)
        ibv_destroy_qp(link->qps[i]);
    fs_cm_release(link);
    if (link->cq)
        ibv_destroy_cq(link->cq);
    if (link->channel)
        ibv_destroy_comp_channel(link->channel);
    free(link);
}
