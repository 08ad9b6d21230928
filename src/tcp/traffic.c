/* Pings and bulk traffic over a TCP link. The receiver meters, since send() only fills a buffer. */
#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/clock.h"
#include "engine/pattern.h"
#include "tcp/link.h"

#define WINDOW_SCALE 2.0 /* the kernel's round trip is longer than a NIC's */
#define SMALL_READ 32768
#define PING '?'
#define PONG '!'

static void break_on_errno(struct fs_tcp_link *link, const char *operation)
{
    if (errno != EAGAIN && errno != EINTR)
        FS_LINK_BREAK(&link->base, "%s: %s", operation, strerror(errno));
}

static void arm(struct fs_link *base)
{
    struct fs_tcp_link *link = (struct fs_tcp_link *)base;
    if (base->spec.send)
        fs_pattern_fill(base->spec.send_seed, link->endpoint->source, FS_TCP_BUFFER_SIZE);
}

static int ping_socket(const struct fs_tcp_link *link)
{
    return link->streams[link->stream_count].socket;
}

static void send_token(struct fs_tcp_link *link, char token)
{
    if (send(ping_socket(link), &token, 1, MSG_NOSIGNAL) < 0)
        break_on_errno(link, "send");
}

/* Answers the pings that have come. True if a pong was among them. */
static bool read_tokens(struct fs_tcp_link *link)
{
    char tokens[16];
    ssize_t count = recv(ping_socket(link), tokens, sizeof tokens, 0);
    if (count < 0)
        break_on_errno(link, "receive");
    if (count == 0)
        FS_LINK_BREAK(&link->base, "the peer closed the connection");
    bool ponged = false;
    for (ssize_t i = 0; i < count; i++) {
        if (tokens[i] == PING)
            send_token(link, PONG);
        else
            ponged = link->base.answered = true;
    }
    return ponged;
}

static bool ping(struct fs_link *base, uint64_t deadline)
{
    struct fs_tcp_link *link = (struct fs_tcp_link *)base;
    struct pollfd readable = {.fd = ping_socket(link), .events = POLLIN};
    if (readable.fd < 0)
        return false;
    send_token(link, PING);
    while (!base->broken && fs_poll_until(&readable, 1, deadline))
        if (read_tokens(link))
            return true;
    return false;
}

static void answer(struct fs_link *base, const struct fs_wakeup *wakeup, uint64_t until)
{
    struct fs_tcp_link *link = (struct fs_tcp_link *)base;
    struct pollfd readable[] = {{.fd = ping_socket(link), .events = POLLIN},
                                {.fd = wakeup->descriptor, .events = POLLIN}};
    while (!base->broken && !fs_wakeup_raised(wakeup) && fs_poll_until(readable, 2, until) &&
           readable[0].revents)
        read_tokens(link);
}

static void check_sink(struct fs_tcp_link *link, size_t first, size_t end)
{
    link->base.checked_bytes += end - first;
    link->base.corrupt_bytes +=
        fs_pattern_check(link->base.spec.receive_seed, link->endpoint->sink, first, end);
}

static size_t receive_some(struct fs_tcp_link *link, struct fs_tcp_stream *stream)
{
    size_t at = stream->received % FS_TCP_BUFFER_SIZE;
    ssize_t length = recv(stream->socket, link->endpoint->sink + at, FS_TCP_BUFFER_SIZE - at, 0);
    if (length < 0)
        break_on_errno(link, "receive");
    stream->ended = length == 0;
    if (length <= 0)
        return 0;
    /* On a slow link a stream's share is a segment or two, which a delayed ACK would hold up. */
    int on = 1;
    if (length < SMALL_READ && link->pace.least_window / link->stream_count < SMALL_READ)
        setsockopt(stream->socket, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
    size_t end = at + (size_t)length;
    stream->received += (size_t)length;
    link->sink_filled = FS_MAX(link->sink_filled, end);
    if (link->endpoint->options->verify == FS_VERIFY_FULL)
        check_sink(link, at, end);
    return (size_t)length;
}

/* Tops the stream up to its share of the window, which keeps the kernel's queues short. */
static size_t send_some(struct fs_tcp_link *link, struct fs_tcp_stream *stream, uint64_t now)
{
    if (stream->socket < 0)
        return 0;
    int queued = 0;
    if (ioctl(stream->socket, SIOCOUTQ, &queued) != 0)
        break_on_errno(link, "send");
    uint64_t unacknowledged = FS_MIN((uint64_t)queued, stream->sent - stream->acknowledged);
    fs_pace_add(&link->pace, now, stream->sent - unacknowledged - stream->acknowledged);
    stream->acknowledged = stream->sent - unacknowledged;

    uint64_t share =
        fs_pace_share(link->pace.window, link->base.spec.receive ? link->peer_pace.window : 0) /
        link->stream_count;
    if (unacknowledged > share - share / 4 || !fs_link_may_send(&link->base))
        return 0;
    size_t at = stream->sent % FS_TCP_BUFFER_SIZE;
    size_t wanted = share - unacknowledged;
    /* Many senders with small shares would spend their receiver's link on headers. */
    if (link->segment > 0 && wanted < link->segment && unacknowledged > 0)
        return 0;
    if (link->segment > 0 && wanted > link->segment)
        wanted -= wanted % link->segment;
    wanted = FS_MIN(wanted, FS_TCP_BUFFER_SIZE - at);
    if (link->endpoint->options->size > 0)
        wanted = FS_MIN(wanted, (size_t)link->endpoint->options->size);
    ssize_t length = send(stream->socket, link->endpoint->source + at, wanted, MSG_NOSIGNAL);
    if (length < 0) {
        break_on_errno(link, "send");
        return 0;
    }
    stream->sent += (size_t)length;
    link->base.allowance -= length;
    return (size_t)length;
}

static bool is_open(const struct fs_tcp_link *link)
{
    for (size_t i = 0; i < link->stream_count; i++)
        if (!link->streams[i].ended)
            return true;
    return false;
}

/* Waits for data, a ping or the wake-up, and takes what came. False if nothing is left to come. */
static bool receive_ready(struct fs_tcp_link *link, struct fs_meter *meter, int wakeup,
                          uint64_t until)
{
    struct pollfd readable[FS_MAX_QPS + 2];
    size_t count = link->stream_count;
    for (size_t i = 0; i <= count; i++) {
        const struct fs_tcp_stream *stream = &link->streams[i];
        readable[i] = (struct pollfd){.fd = stream->ended ? -1 : stream->socket, .events = POLLIN};
    }
    readable[count + 1] = (struct pollfd){.fd = wakeup, .events = POLLIN};
    if (wakeup < 0 && !is_open(link))
        return false;
    if (!fs_poll_until(readable, count + 2, until))
        return true;
    size_t bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        size_t received = readable[i].revents ? receive_some(link, &link->streams[i]) : 0;
        fs_meter_credit(meter, i, received);
        bytes += received;
    }
    if (bytes > 0) {
        uint64_t now = fs_now();
        fs_pace_add(&link->peer_pace, now, bytes);
        meter->grain = FS_CLAMP(bytes, meter->grain, SMALL_READ * link->stream_count);
        fs_meter_add(meter, now, bytes);
    }
    if (readable[count].revents)
        read_tokens(link);
    return true;
}

/* No event tells of acknowledgements, so look again after a small part of the window's time. */
static uint64_t refill_interval(const struct fs_pace *pace)
{
    uint64_t window_time = pace->rate > 0 ? fs_nanoseconds((double)pace->window / pace->rate) : 0;
    return FS_CLAMP(window_time / 16, 100 * FS_MICROSECOND, 5 * FS_MILLISECOND);
}

static size_t segment_size(const struct fs_tcp_link *link)
{
    int size = 0;
    socklen_t length = sizeof size;
    return getsockopt(link->streams[0].socket, IPPROTO_TCP, TCP_MAXSEG, &size, &length) == 0
               ? (size_t)size
               : 0;
}

static void pump(struct fs_link *base, struct fs_meter *meter, const struct fs_wakeup *wakeup,
                 uint64_t until)
{
    struct fs_tcp_link *link = (struct fs_tcp_link *)base;
    bool was_settled = meter->settled;
    uint64_t now = fs_now();
    if (link->pace.window == 0) {
        fs_pace_start(&link->pace, WINDOW_SCALE, now);
        link->peer_pace = link->pace;
        fs_pace_offer(&link->pace, base->spec.offered_rate);
        link->segment = base->spec.offered_rate > 0 ? segment_size(link) : 0;
    }
    for (; now < until && !base->broken && meter->settled == was_settled; now = fs_now()) {
        size_t sent = 0;
        for (size_t i = 0; base->spec.send && i < link->stream_count; i++)
            sent += send_some(link, &link->streams[i], now);
        uint64_t wake_at = base->spec.send ? now + refill_interval(&link->pace) : until;
        receive_ready(link, meter, wakeup->descriptor, sent > 0 ? 0 : wake_at);
        if (fs_wakeup_raised(wakeup))
            return;
    }
    double silence = fs_seconds(now - meter->latest.time);
    if (base->spec.receive && is_open(link) && silence > link->endpoint->options->pair_timeout)
        FS_LINK_BREAK(base, "no data arrived before the time-out");
}

static void drain(struct fs_link *base, struct fs_meter *meter, uint64_t deadline)
{
    struct fs_tcp_link *link = (struct fs_tcp_link *)base;
    for (size_t i = 0; !base->broken && i < link->stream_count; i++)
        if (link->streams[i].socket >= 0 && shutdown(link->streams[i].socket, SHUT_WR) != 0)
            break_on_errno(link, "shutdown");
    while (!base->broken && receive_ready(link, meter, -1, deadline))
        if (fs_now() >= deadline)
            FS_LINK_BREAK(base, "the data in flight did not arrive before the time-out");
    if (link->endpoint->options->verify == FS_VERIFY_SAMPLE)
        check_sink(link, 0, link->sink_filled);
    bool timed_out = fs_now() >= deadline;
    for (size_t i = 0; i < link->stream_count; i++) {
        const struct fs_tcp_stream *stream = &link->streams[i];
        base->lost_data |= !stream->ended;
        if (!stream->ended && timed_out)
            base->flows[i].flags |= FS_FLOW_DIED;
        if (base->spec.send)
            fs_tcp_count_retransmits(stream->socket, &base->flows[i]);
    }
    if (base->broken)
        fs_tcp_disconnect(link);
}

const struct fs_transport fs_tcp_transport = {
    .meters_at_sender = false,
    .is_tcp = true,
    .list = fs_tcp_list,
    .open = fs_tcp_open,
    .close = fs_tcp_close,
    .prepare = fs_tcp_prepare,
    .connect = fs_tcp_connect,
    .destroy = fs_tcp_destroy,
    .arm = arm,
    .ping = ping,
    .answer = answer,
    .pump = pump,
    .drain = drain,
};
