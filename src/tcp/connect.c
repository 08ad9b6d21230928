/* Making a TCP link. The listener lives for one step and takes only callers that know its secret.
 */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "engine/interfaces.h"
#include "tcp/link.h"

#define MOST_CALLERS (2 * FS_MAX_QPS)

struct offer {
    uint8_t address[16];
    uint8_t secret[16];
    uint16_t port;
    uint16_t stream_count;
};

struct greeting {
    uint8_t secret[16];
    uint64_t stream;
    uint64_t streams; /* a bit for each that connected, and so will greet */
};

/* A connection that has not yet said who it is. */
struct caller {
    int socket;
    size_t heard;
    struct greeting greeting;
};

static void close_socket(int *socket)
{
    if (*socket < 0)
        return;
    struct linger reset = {.l_onoff = 1};
    setsockopt(*socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    close(*socket);
    *socket = -1;
}

static uint16_t chosen_port(const struct fs_tcp_link *link)
{
    return link->base.spec.chosen_route ? fs_label_port(link->base.spec.flow_label) : 0;
}

/* Accepted sockets inherit these options from the listener. */
static int open_socket(const struct fs_tcp_link *link, bool listening, struct fs_error *error)
{
    const struct fs_tcp_endpoint *endpoint = link->endpoint;
    struct fs_socket_spec spec = {
        .type = SOCK_STREAM,
        .address = endpoint->address,
        .port = chosen_port(link),
        .interface = endpoint->options->one_host ? NULL : endpoint->interface,
        .traffic_class = (int)endpoint->options->traffic_class,
    };
    int opened = fs_socket_open(&spec);
    int on = 1;
    if (opened < 0 || setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        (listening && listen(opened, MOST_CALLERS) != 0)) {
        fs_error_set(error, "cannot use %s: %s", endpoint->interface, strerror(errno));
        close_socket(&opened);
    }
    return opened;
}

/* The port is at the same place in an IPv4 and an IPv6 address. 0 if there is none. */
static uint16_t port_of(int socket, bool of_peer)
{
    struct sockaddr_in6 name = {0};
    socklen_t length = sizeof name;
    int failed = of_peer ? getpeername(socket, (struct sockaddr *)&name, &length)
                         : getsockname(socket, (struct sockaddr *)&name, &length);
    return failed ? 0 : ntohs(name.sin6_port);
}

static bool start_listening(struct fs_tcp_link *link, struct offer *offer, struct fs_error *error)
{
    link->listener = open_socket(link, true, error);
    if (link->listener < 0)
        return false;
    offer->port = port_of(link->listener, false);
    if (!offer->port || getrandom(link->secret, sizeof link->secret, 0) != sizeof link->secret)
        return FS_FAIL(error, "cannot listen: %s", strerror(errno));
    memcpy(offer->secret, link->secret, sizeof offer->secret);
    return true;
}

/* Done this early so that a port in use counts as this host's trouble, not the route's. */
static bool open_streams(struct fs_tcp_link *link, struct fs_error *error)
{
    for (size_t i = 0; i < link->stream_count + !link->base.spec.chosen_route; i++) {
        link->streams[i].socket = open_socket(link, false, error);
        if (link->streams[i].socket < 0)
            return false;
    }
    return true;
}

struct fs_link *fs_tcp_prepare(struct fs_endpoint *endpoint, const struct fs_link_spec *spec,
                               struct fs_offer *offer, struct fs_error *error)
{
    struct fs_tcp_link *link = calloc(1, sizeof *link);
    if (!link) {
        fs_error_set(error, "out of memory");
        return NULL;
    }
    link->base.spec = *spec;
    link->endpoint = (struct fs_tcp_endpoint *)endpoint;
    link->stream_count = fs_flows_for(spec, link->endpoint->options);
    link->listener = -1;
    for (size_t i = 0; i < FS_COUNT(link->streams); i++)
        link->streams[i].socket = -1;

    struct offer own = {.stream_count = (uint16_t)link->stream_count};
    memcpy(own.address, link->endpoint->address, sizeof own.address);
    if (!(spec->initiator ? open_streams(link, error) : start_listening(link, &own, error))) {
        fs_tcp_destroy(&link->base);
        return NULL;
    }
    memcpy(offer->bytes, &own, sizeof own);
    return &link->base;
}

/* Sets a bit for each stream that connects. Those on a dead path are not waited for to the end. */
static uint64_t await_answers(struct fs_tcp_link *link, size_t count, uint64_t deadline,
                              struct fs_error *error)
{
    struct pollfd waiting[FS_MAX_QPS + 1];
    for (size_t i = 0; i < count; i++)
        waiting[i] = (struct pollfd){.fd = link->streams[i].socket, .events = POLLOUT};
    fs_error_set(error, "connect: no answer");
    uint64_t connected = 0;
    uint64_t patient_until = deadline - fs_time_left(deadline) * 3 / 10;
    for (size_t open = count; open > 0 && fs_now() < (connected ? patient_until : deadline);) {
        fs_poll_until(waiting, count, connected ? patient_until : deadline);
        for (size_t i = 0; i < count; i++) {
            if (waiting[i].fd < 0 || !waiting[i].revents)
                continue;
            int code = 0;
            socklen_t length = sizeof code;
            getsockopt(waiting[i].fd, SOL_SOCKET, SO_ERROR, &code, &length);
            if (code != 0)
                fs_error_set(error, "connect: %s", strerror(code));
            connected |= (uint64_t)(code == 0) << i;
            waiting[i].fd = -1;
            open--;
        }
    }
    return connected;
}

static bool call_peer(struct fs_tcp_link *link, const struct offer *peer, uint64_t deadline,
                      struct fs_error *error)
{
    struct sockaddr_storage remote;
    socklen_t length = fs_address_to_socket(peer->address, peer->port, &remote);
    /* Pings would take another route than the chosen one. */
    size_t count = link->stream_count + !link->base.spec.chosen_route;
    for (size_t i = 0; i < count; i++) {
        int socket = link->streams[i].socket;
        if (connect(socket, (struct sockaddr *)&remote, length) != 0 && errno != EINPROGRESS)
            return FS_FAIL(error, "connect: %s", strerror(errno));
    }
    struct greeting greeting = {.streams = await_answers(link, count, deadline, error)};
    memcpy(greeting.secret, peer->secret, sizeof greeting.secret);
    for (size_t i = 0; i <= link->stream_count; i++) {
        int *socket = &link->streams[i].socket;
        greeting.stream = i;
        if (!(greeting.streams >> i & 1))
            close_socket(socket);
        else if (send(*socket, &greeting, sizeof greeting, MSG_NOSIGNAL) != sizeof greeting)
            return FS_FAIL(error, "connect: %s", strerror(errno));
    }
    return greeting.streams != 0;
}

/* True if the caller became one of the link's streams. */
static bool hear_caller(struct fs_tcp_link *link, struct caller *caller)
{
    const struct greeting *greeting = &caller->greeting;
    ssize_t length = recv(caller->socket, (uint8_t *)&caller->greeting + caller->heard,
                          sizeof *greeting - caller->heard, 0);
    if (length < 0 && errno == EAGAIN)
        return false;
    caller->heard += length > 0 ? (size_t)length : 0;
    if (length > 0 && caller->heard < sizeof *greeting)
        return false;
    if (length <= 0 || memcmp(greeting->secret, link->secret, sizeof link->secret) != 0 ||
        greeting->stream > link->stream_count || link->streams[greeting->stream].socket >= 0) {
        close_socket(&caller->socket);
        return false;
    }
    link->streams[greeting->stream].socket = caller->socket;
    caller->socket = -1;
    return true;
}

static bool await_peer(struct fs_tcp_link *link, uint64_t deadline, struct fs_error *error)
{
    struct caller callers[MOST_CALLERS];
    struct pollfd waiting[MOST_CALLERS + 1];
    for (size_t i = 0; i < MOST_CALLERS; i++)
        callers[i].socket = -1;
    waiting[MOST_CALLERS] = (struct pollfd){.fd = link->listener, .events = POLLIN};

    size_t accepted = 0;
    uint64_t missing = UINT64_MAX;
    while (missing != 0 && fs_now() < deadline) {
        for (size_t i = 0; i < MOST_CALLERS; i++)
            waiting[i] = (struct pollfd){.fd = callers[i].socket, .events = POLLIN};
        if (!fs_poll_until(waiting, FS_COUNT(waiting), deadline))
            continue;
        for (size_t i = 0; i < MOST_CALLERS; i++)
            if (waiting[i].revents && hear_caller(link, &callers[i]))
                missing &=
                    callers[i].greeting.streams & ~(UINT64_C(1) << callers[i].greeting.stream);
        int socket = accept4(link->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket >= 0) {
            /* The oldest makes way, so that silent strangers cannot keep the peer out. */
            struct caller *caller = &callers[accepted++ % MOST_CALLERS];
            close_socket(&caller->socket);
            *caller = (struct caller){.socket = socket};
        }
    }
    for (size_t i = 0; i < MOST_CALLERS; i++)
        close_socket(&callers[i].socket);
    close_socket(&link->listener);
    return missing == 0 || FS_FAIL(error, "the peer's connection never arrived");
}

static void describe_flows(struct fs_tcp_link *link)
{
    struct fs_link *base = &link->base;
    size_t dead = 0;
    base->flow_count = (uint32_t)link->stream_count;
    for (size_t i = 0; i < link->stream_count; i++) {
        struct fs_tcp_stream *stream = &link->streams[i];
        stream->ended = stream->socket < 0;
        dead += stream->ended;
        base->flows[i] = (struct fs_flow){.src_port = port_of(stream->socket, false),
                                          .dst_port = port_of(stream->socket, true),
                                          .flags = stream->ended ? FS_FLOW_DIED : 0};
    }
    base->answered = link->streams[link->stream_count].socket < 0;
    base->lost_data = dead > 0;
    if (dead > 0)
        fs_error_set(&base->failure, "%zu of %zu streams never connected", dead,
                     link->stream_count);
}

bool fs_tcp_connect(struct fs_link *base, const struct fs_offer *peer, uint64_t deadline,
                    struct fs_error *error)
{
    struct fs_tcp_link *link = (struct fs_tcp_link *)base;
    struct offer offer;
    memcpy(&offer, peer->bytes, sizeof offer);
    link->stream_count = FS_MIN(link->stream_count, offer.stream_count);
    if (!(base->spec.initiator ? call_peer(link, &offer, deadline, error)
                               : await_peer(link, deadline, error)))
        return false;
    describe_flows(link);
    return true;
}

void fs_tcp_disconnect(struct fs_tcp_link *link)
{
    for (size_t i = 0; i < FS_COUNT(link->streams); i++)
        close_socket(&link->streams[i].socket);
    close_socket(&link->listener);
}

void fs_tcp_destroy(struct fs_link *base)
{
    fs_tcp_disconnect((struct fs_tcp_link *)base);
    free(base);
}
