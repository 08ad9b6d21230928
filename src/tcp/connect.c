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
    uint8_t stream;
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

/* Accepted sockets inherit these options from the listener. */
static int open_socket(const struct fs_tcp_endpoint *endpoint, bool listening,
                       struct fs_error *error)
{
    struct sockaddr_storage local;
    socklen_t length = fs_address_to_socket(endpoint->address, 0, &local);
    int opened = socket(local.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened < 0) {
        fs_error_set(error, "cannot open a socket: %s", strerror(errno));
        return -1;
    }
    int on = 1;
    int traffic_class = (int)endpoint->options->traffic_class;
    bool ipv4 = local.ss_family == AF_INET;
    /* Keeps rails apart that share a subnet. Kernels before 5.7 allow it only to root. */
    if (!endpoint->options->one_host)
        setsockopt(opened, SOL_SOCKET, SO_BINDTODEVICE, endpoint->interface,
                   (socklen_t)strlen(endpoint->interface));
    if (setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(opened, ipv4 ? IPPROTO_IP : IPPROTO_IPV6, ipv4 ? IP_TOS : IPV6_TCLASS,
                   &traffic_class, sizeof traffic_class) != 0 ||
        bind(opened, (struct sockaddr *)&local, length) != 0 ||
        (listening && listen(opened, MOST_CALLERS) != 0)) {
        fs_error_set(error, "cannot use %s: %s", endpoint->interface, strerror(errno));
        close_socket(&opened);
    }
    return opened;
}

static bool start_listening(struct fs_tcp_link *link, struct offer *offer, struct fs_error *error)
{
    link->listener = open_socket(link->endpoint, true, error);
    if (link->listener < 0)
        return false;
    struct sockaddr_in6 bound = {0}; /* an IPv4 address has its port at the same place */
    socklen_t length = sizeof bound;
    if (getsockname(link->listener, (struct sockaddr *)&bound, &length) != 0 ||
        getrandom(link->secret, sizeof link->secret, 0) != sizeof link->secret)
        return FS_FAIL(error, "cannot listen: %s", strerror(errno));
    offer->port = ntohs(bound.sin6_port);
    memcpy(offer->secret, link->secret, sizeof offer->secret);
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
    link->stream_count = (size_t)link->endpoint->options->qps;
    link->listener = -1;
    for (size_t i = 0; i < FS_COUNT(link->streams); i++)
        link->streams[i].socket = -1;

    struct offer own = {.stream_count = (uint16_t)link->stream_count};
    memcpy(own.address, link->endpoint->address, sizeof own.address);
    if (!spec->initiator && !start_listening(link, &own, error)) {
        fs_tcp_destroy(&link->base);
        return NULL;
    }
    memcpy(offer->bytes, &own, sizeof own);
    return &link->base;
}

static bool greet(int socket, const struct greeting *greeting, uint64_t deadline,
                  struct fs_error *error)
{
    struct pollfd writable = {.fd = socket, .events = POLLOUT};
    while (!fs_poll_until(&writable, 1, deadline))
        if (fs_now() >= deadline)
            return FS_FAIL(error, "connect: no answer");
    if (send(socket, greeting, sizeof *greeting, MSG_NOSIGNAL) != sizeof *greeting)
        return FS_FAIL(error, "connect: %s", strerror(errno));
    return true;
}

static bool call_peer(struct fs_tcp_link *link, const struct offer *peer, uint64_t deadline,
                      struct fs_error *error)
{
    struct sockaddr_storage remote;
    socklen_t length = fs_address_to_socket(peer->address, peer->port, &remote);
    for (size_t i = 0; i <= link->stream_count; i++) {
        int socket = link->streams[i].socket = open_socket(link->endpoint, false, error);
        if (socket < 0)
            return false;
        if (connect(socket, (struct sockaddr *)&remote, length) != 0 && errno != EINPROGRESS)
            return FS_FAIL(error, "connect: %s", strerror(errno));
    }
    struct greeting greeting;
    memcpy(greeting.secret, peer->secret, sizeof greeting.secret);
    for (size_t i = 0; i <= link->stream_count; i++) {
        greeting.stream = (uint8_t)i;
        if (!greet(link->streams[i].socket, &greeting, deadline, error))
            return false;
    }
    return true;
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
    size_t missing = link->stream_count + 1;
    while (missing > 0 && fs_now() < deadline) {
        for (size_t i = 0; i < MOST_CALLERS; i++)
            waiting[i] = (struct pollfd){.fd = callers[i].socket, .events = POLLIN};
        if (!fs_poll_until(waiting, FS_COUNT(waiting), deadline))
            continue;
        for (size_t i = 0; i < MOST_CALLERS; i++)
            if (waiting[i].revents && hear_caller(link, &callers[i]))
                missing--;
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

bool fs_tcp_connect(struct fs_link *base, const struct fs_offer *peer, uint64_t deadline,
                    struct fs_error *error)
{
    struct fs_tcp_link *link = (struct fs_tcp_link *)base;
    struct offer offer;
    memcpy(&offer, peer->bytes, sizeof offer);
    link->stream_count = FS_MIN(link->stream_count, offer.stream_count);
    return base->spec.initiator ? call_peer(link, &offer, deadline, error)
                                : await_peer(link, deadline, error);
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
