#include "engine/trace.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <linux/errqueue.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "base/array.h"
#include "base/clock.h"
#include "engine/interfaces.h"

#define ROCE_PORT 4791
#define CLOSED_PORT 33434 /* traceroute's */
#define FAR_ENOUGH 64
#define PATIENCE (150 * FS_MILLISECOND)
#define ICMP_REFILL (1050 * FS_MILLISECOND) /* Linux then has one more answer for this host */
#define RETRIES 2
#define SEND_FLOW_INFO 33 /* IPV6_FLOWINFO_SEND, whose header clashes with the C library's */

struct tracer {
    const struct fs_transport_options *options;
    const char *interface;
    uint8_t own[16];
    const uint8_t *peer;
    bool tcp, ipv4;
};

struct probe {
    uint32_t label; /* 0 for a datagram to a closed port, which the peer itself answers */
    int ttl;
    uint8_t qp;

    uint8_t router[16];
    int returned_ttl; /* of the peer's own answer; else 0 */
};

static bool set_ip_option(const struct tracer *tracer, int socket, int for_ipv4, int for_ipv6,
                          int value)
{
    return setsockopt(socket, tracer->ipv4 ? IPPROTO_IP : IPPROTO_IPV6,
                      tracer->ipv4 ? for_ipv4 : for_ipv6, &value, sizeof value) == 0;
}

/* Switches may hash the base transport header as well, so the probe carries one. */
static bool send_datagram(const struct tracer *tracer, int socket, const struct probe *probe)
{
    struct sockaddr_storage remote;
    socklen_t length =
        fs_address_to_socket(tracer->peer, probe->label ? ROCE_PORT : CLOSED_PORT, &remote);
    int on = 1;
    if (!tracer->ipv4 && probe->label) {
        ((struct sockaddr_in6 *)&remote)->sin6_flowinfo = htonl(probe->label);
        if (setsockopt(socket, IPPROTO_IPV6, SEND_FLOW_INFO, &on, sizeof on) != 0)
            return false;
    }
    const uint8_t write_middle[16] = {0x07, 0, 0xff, 0xff, 0, 0, probe->qp, probe->qp};
    return sendto(socket, write_middle, sizeof write_middle, 0, (struct sockaddr *)&remote,
                  length) >= 0;
}

static bool send_syn(const struct tracer *tracer, int socket, const struct probe *probe)
{
    struct sockaddr_storage remote;
    socklen_t length = fs_address_to_socket(tracer->peer, fs_label_port(probe->label), &remote);
    return connect(socket, (struct sockaddr *)&remote, length) == 0 || errno == EINPROGRESS;
}

/* Returns the socket on which the answer will come, or -1. */
static int launch(const struct tracer *tracer, const struct probe *probe)
{
    bool stream = tracer->tcp && probe->label;
    struct fs_socket_spec spec = {
        .type = stream ? SOCK_STREAM : SOCK_DGRAM,
        .address = tracer->own,
        .port = probe->label ? fs_label_port(probe->label) : 0,
        .interface = tracer->options->one_host ? NULL : tracer->interface,
        .traffic_class = (int)tracer->options->traffic_class,
    };
    int socket = fs_socket_open(&spec);
    if (socket < 0)
        return -1;
    if (set_ip_option(tracer, socket, IP_RECVERR, IPV6_RECVERR, 1) &&
        set_ip_option(tracer, socket, IP_RECVTTL, IPV6_RECVHOPLIMIT, 1) &&
        set_ip_option(tracer, socket, IP_TTL, IPV6_UNICAST_HOPS, probe->ttl) &&
        (stream ? send_syn : send_datagram)(tracer, socket, probe))
        return socket;
    close(socket);
    return -1;
}

static void read_answer(const struct tracer *tracer, int socket, struct probe *probe)
{
    _Alignas(struct cmsghdr) uint8_t control[512];
    struct msghdr message = {.msg_control = control, .msg_controllen = sizeof control};
    if (recvmsg(socket, &message, MSG_ERRQUEUE) < 0)
        return;
    int ttl = 0;
    bool arrived = false;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_type == (tracer->ipv4 ? IP_TTL : IPV6_HOPLIMIT))
            memcpy(&ttl, CMSG_DATA(part), sizeof ttl);
        if (part->cmsg_type != (tracer->ipv4 ? IP_RECVERR : IPV6_RECVERR))
            continue;
        struct sock_extended_err *fault = (struct sock_extended_err *)CMSG_DATA(part);
        uint8_t sender[16];
        if (!fs_address_from_socket(SO_EE_OFFENDER(fault), sender))
            continue;
        if (fault->ee_type == (tracer->ipv4 ? ICMP_TIME_EXCEEDED : ICMP6_TIME_EXCEEDED))
            memcpy(probe->router, sender, sizeof sender);
        else
            arrived = memcmp(sender, tracer->peer, sizeof sender) == 0;
    }
    probe->returned_ttl = arrived ? ttl : 0;
}

/* Sends the probes together. One with no TTL is left out. */
static void ask(const struct tracer *tracer, struct probe *probes, size_t count)
{
    struct pollfd waiting[FS_LABELS_PER_TRACE];
    size_t open = 0;
    for (size_t i = 0; i < count; i++) {
        waiting[i] = (struct pollfd){.fd = probes[i].ttl ? launch(tracer, &probes[i]) : -1};
        open += waiting[i].fd >= 0;
    }
    for (uint64_t deadline = fs_now() + PATIENCE; open > 0;) {
        fs_poll_until(waiting, count, deadline);
        bool over = fs_now() >= deadline;
        for (size_t i = 0; i < count; i++) {
            if (waiting[i].fd < 0 || !(waiting[i].revents || over))
                continue;
            read_answer(tracer, waiting[i].fd, &probes[i]);
            close(waiting[i].fd);
            waiting[i] = (struct pollfd){.fd = -1};
            open--;
        }
    }
}

/*
 * A card would take a probe that reached it for damaged RoCE, so the distance is learned first,
 * from what is left of the TTL of the peer's answer to a plain datagram.
 */
static uint8_t count_hops(const struct tracer *tracer)
{
    /* Each try has another source port, and so may get round a dead cable. */
    for (int tries = 0; tries < 6; tries++) {
        struct probe probe = {.ttl = FAR_ENOUGH};
        ask(tracer, &probe, 1);
        int left = probe.returned_ttl;
        int hops = (left <= 64 ? 64 : left <= 128 ? 128 : 255) - left;
        if (left > 0)
            return hops <= FS_MAX_HOPS ? (uint8_t)hops : 0;
    }
    return 0;
}

/* Asks one hop of the first `count` traces, where it is still silent. True if none is left so. */
static bool ask_hop(const struct tracer *tracer, struct fs_trace *traces, size_t count, int hop)
{
    struct probe probes[FS_LABELS_PER_TRACE] = {0};
    for (size_t i = 0; i < count; i++)
        if (!fs_address_is_set(traces[i].hops[hop]))
            probes[i] = (struct probe){.label = traces[i].label, .ttl = hop + 1, .qp = 1};
    ask(tracer, probes, count);
    bool complete = true;
    for (size_t i = 0; i < count; i++) {
        bool late = hop > 0 && memcmp(probes[i].router, traces[i].hops[hop - 1], 16) == 0;
        if (probes[i].ttl && !late)
            memcpy(traces[i].hops[hop], probes[i].router, 16);
        complete &= fs_address_is_set(traces[i].hops[hop]);
    }
    return complete;
}

static void check_steadiness(const struct tracer *tracer, struct fs_trace *trace)
{
    if (trace->hop_count < 3 || !fs_address_is_set(trace->hops[1]))
        return;
    struct probe probe = {.label = trace->label, .ttl = 2, .qp = 2};
    ask(tracer, &probe, 1);
    if (fs_address_is_set(probe.router))
        trace->flags =
            FS_TRACE_REPEATED | (memcmp(probe.router, trace->hops[1], 16) ? FS_TRACE_VARIED : 0);
}

void fs_trace_routes(const struct fs_transport *transport,
                     const struct fs_transport_options *options, const struct fs_port_info *port,
                     const struct fs_trace_request *request,
                     struct fs_trace traces[FS_LABELS_PER_TRACE])
{
    struct tracer tracer = {.options = options,
                            .interface = port->interface,
                            .peer = request->peer,
                            .tcp = transport->is_tcp,
                            .ipv4 = fs_address_is_ipv4(request->peer)};
    uint8_t hop_count = 0;
    if (request->label && fs_address_parse(port->address, tracer.own))
        hop_count = request->hop_count ? request->hop_count : count_hops(&tracer);
    for (uint32_t i = 0; i < FS_LABELS_PER_TRACE; i++)
        traces[i] = (struct fs_trace){.label = request->label + i, .hop_count = hop_count};

    /* Every route starts and ends on the same two leaves, whose few answers are spent sparingly. */
    for (int pass = 0; pass <= RETRIES && hop_count > 0; pass++) {
        uint64_t refilled_at = fs_now() + ICMP_REFILL;
        bool complete = true;
        for (int hop = 0; hop < hop_count; hop++) {
            if (hop > 0 && hop + 1 < hop_count)
                complete &= ask_hop(&tracer, traces, FS_LABELS_PER_TRACE, hop);
            else if (pass == 0)
                ask_hop(&tracer, traces, hop == 0 || request->hop_count ? 1 : FS_LABELS_PER_TRACE,
                        hop);
        }
        if (complete || pass == RETRIES)
            break;
        fs_sleep(fs_time_left(refilled_at));
    }
    check_steadiness(&tracer, &traces[0]);
}
