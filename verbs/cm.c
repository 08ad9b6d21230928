/*
 * Connects through librdmacm, one id for each QP and all at once. The QPs stay ours, so that they
 * get the same flow labels, MTU and time-outs as when their details are exchanged over MPI.
 */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "engine/interfaces.h"
#include "verbs/link.h"

#define LOOK_UP_MILLISECONDS 1000

struct greeting {
    uint64_t secret;
    uint64_t qp;
};

/* What is needed of an event once it has been acknowledged. */
struct event {
    enum rdma_cm_event_type type;
    int status;
    struct rdma_cm_id *id;
    struct greeting greeting;
};

static bool failed(const char *call, struct fs_error *error)
{
    return FS_FAIL(error, "%s: %s", call, strerror(errno));
}

static bool create_id(struct fs_verbs_link *link, struct rdma_cm_id **id, struct fs_error *error)
{
    if (!link->cm_events) {
        link->cm_events = rdma_create_event_channel();
        if (!link->cm_events || fcntl(link->cm_events->fd, F_SETFL, O_NONBLOCK) != 0)
            return failed("rdma_create_event_channel", error);
    }
    uint8_t service_type = (uint8_t)link->endpoint->options->traffic_class;
    if (rdma_create_id(link->cm_events, id, NULL, RDMA_PS_TCP) != 0)
        return failed("rdma_create_id", error);
    return service_type == 0 ||
           rdma_set_option(*id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &service_type, 1) == 0 ||
           failed("rdma_set_option", error);
}

bool fs_cm_listen(struct fs_verbs_link *link, struct fs_error *error)
{
    struct sockaddr_storage local;
    fs_address_to_socket(link->own.ip_address, 0, &local);
    if (!create_id(link, &link->listener, error))
        return false;
    if (rdma_bind_addr(link->listener, (struct sockaddr *)&local) != 0 ||
        rdma_listen(link->listener, 2 * FS_MAX_QPS) != 0)
        return failed("rdma_listen", error);
    link->own.cm_port = be16toh(rdma_get_src_port(link->listener));
    return true;
}

static int milliseconds_left(uint64_t deadline)
{
    return (int)(fs_time_left(deadline) / FS_MILLISECOND) + 1;
}

static bool resolve_peer(struct fs_verbs_link *link, uint32_t qp, uint64_t deadline,
                         struct fs_error *error)
{
    struct sockaddr_storage local;
    struct sockaddr_storage remote;
    fs_address_to_socket(link->own.ip_address, 0, &local);
    fs_address_to_socket(link->peer.ip_address, link->peer.cm_port, &remote);
    /* Once ARP has given up, the kernel only waits out this time, so it is asked again instead. */
    int left = milliseconds_left(deadline);
    int patience = left > 2 * LOOK_UP_MILLISECONDS + 100 ? LOOK_UP_MILLISECONDS : left;
    if (link->cm_ids[qp])
        rdma_destroy_id(link->cm_ids[qp]);
    link->cm_ids[qp] = NULL;
    return create_id(link, &link->cm_ids[qp], error) &&
           (rdma_resolve_addr(link->cm_ids[qp], (struct sockaddr *)&local,
                              (struct sockaddr *)&remote, patience) == 0 ||
            failed("rdma_resolve_addr", error));
}

static bool next_event(struct fs_verbs_link *link, uint64_t deadline, struct event *event,
                       struct fs_error *error)
{
    struct pollfd readable = {.fd = link->cm_events->fd, .events = POLLIN};
    struct rdma_cm_event *taken;
    while (rdma_get_cm_event(link->cm_events, &taken) != 0) {
        if (errno != EAGAIN)
            return failed("rdma_get_cm_event", error);
        if (fs_now() >= deadline)
            return FS_FAIL(error, "librdmacm: no answer from the peer");
        fs_poll_until(&readable, 1, deadline);
    }
    *event = (struct event){.type = taken->event, .status = taken->status, .id = taken->id};
    if (taken->event == RDMA_CM_EVENT_CONNECT_REQUEST &&
        taken->param.conn.private_data_len >= sizeof event->greeting)
        memcpy(&event->greeting, taken->param.conn.private_data, sizeof event->greeting);
    rdma_ack_cm_event(taken);
    return true;
}

static struct rdma_conn_param connection(const struct fs_verbs_link *link, uint32_t qp)
{
    return (struct rdma_conn_param){.responder_resources = 1,
                                    .initiator_depth = 1,
                                    .retry_count = 7,
                                    .rnr_retry_count = 7,
                                    .qp_num = link->own.qp_numbers[qp]};
}

static bool call_peer(struct fs_verbs_link *link, uint32_t qp, uint64_t deadline,
                      struct fs_error *error)
{
    /* iWARP hands over a QP that is ready; InfiniBand and RoCE learn the path from the response. */
    if (link->endpoint->context->device->transport_type == IBV_TRANSPORT_IWARP &&
        !fs_verbs_ready_qp(link, qp, deadline, error))
        return false;
    struct greeting greeting = {link->peer.secret, qp};
    struct rdma_conn_param parameters = connection(link, qp);
    parameters.private_data = &greeting;
    parameters.private_data_len = sizeof greeting;
    return rdma_connect(link->cm_ids[qp], &parameters) == 0 || failed("rdma_connect", error);
}

static bool take_call(struct fs_verbs_link *link, const struct event *event, uint64_t deadline,
                      struct fs_error *error)
{
    uint32_t qp = (uint32_t)event->greeting.qp;
    if (event->greeting.secret != link->own.secret || qp >= link->qp_count || link->cm_ids[qp]) {
        rdma_reject(event->id, NULL, 0);
        rdma_destroy_id(event->id);
        return true;
    }
    link->cm_ids[qp] = event->id;
    struct rdma_conn_param parameters = connection(link, qp);
    return fs_verbs_ready_qp(link, qp, deadline, error) &&
           (rdma_accept(event->id, &parameters) == 0 || failed("rdma_accept", error));
}

static bool handle_event(struct fs_verbs_link *link, const struct event *event, uint64_t deadline,
                         uint32_t *established, struct fs_error *error)
{
    uint32_t qp = 0;
    while (qp + 1 < link->qp_count && link->cm_ids[qp] != event->id)
        qp++;
    if ((event->type == RDMA_CM_EVENT_ADDR_ERROR || event->type == RDMA_CM_EVENT_ROUTE_ERROR) &&
        fs_time_left(deadline) > FS_SECOND) {
        fs_sleep(50 * FS_MILLISECOND);
        return resolve_peer(link, qp, deadline, error);
    }
    switch (event->type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        return rdma_resolve_route(event->id, milliseconds_left(deadline)) == 0 ||
               failed("rdma_resolve_route", error);
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        return call_peer(link, qp, deadline, error);
    case RDMA_CM_EVENT_CONNECT_REQUEST:
        return take_call(link, event, deadline, error);
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
        ++*established;
        return fs_verbs_ready_qp(link, qp, deadline, error) &&
               (rdma_establish(event->id) == 0 || failed("rdma_establish", error));
    case RDMA_CM_EVENT_ESTABLISHED:
        ++*established;
        return true;
    default:
        return FS_FAIL(error, "%s, status %d", rdma_event_str(event->type), event->status);
    }
}

bool fs_cm_connect(struct fs_verbs_link *link, uint64_t deadline, struct fs_error *error)
{
    for (uint32_t qp = 0; link->base.spec.initiator && qp < link->qp_count; qp++)
        if (!resolve_peer(link, qp, deadline, error))
            return false;
    for (uint32_t established = 0; established < link->qp_count;) {
        struct event event;
        if (!next_event(link, deadline, &event, error) ||
            !handle_event(link, &event, deadline, &established, error))
            return false;
    }
    return true;
}

void fs_cm_release(struct fs_verbs_link *link)
{
    for (size_t i = 0; i < FS_COUNT(link->cm_ids); i++)
        if (link->cm_ids[i])
            rdma_destroy_id(link->cm_ids[i]);
    if (link->listener)
        rdma_destroy_id(link->listener);
    if (link->cm_events)
        rdma_destroy_event_channel(link->cm_events);
}
