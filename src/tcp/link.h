/* Private to the TCP transport. */
#ifndef FS_TCP_LINK_H
#define FS_TCP_LINK_H

#include "engine/pace.h"
#include "tcp/tcp.h"

#define FS_TCP_BUFFER_SIZE ((size_t)256 * 1024)

struct fs_tcp_endpoint {
    const struct fs_transport_options *options;
    char interface[32];
    uint8_t address[16];
    _Alignas(4096) uint8_t source[FS_TCP_BUFFER_SIZE];
    uint8_t sink[FS_TCP_BUFFER_SIZE];
};

/* A stream repeats the pattern, so its byte n belongs at n modulo the size of either buffer. */
struct fs_tcp_stream {
    int socket; /* -1 for one that never connected */
    uint64_t sent, acknowledged, received;
    bool ended; /* the peer has sent its last byte */
};

struct fs_tcp_link {
    struct fs_link base;
    struct fs_tcp_endpoint *endpoint;
    uint8_t secret[16]; /* known only to this job, since it travels over MPI */
    int listener;
    size_t stream_count;
    struct fs_tcp_stream streams[FS_MAX_QPS + 1]; /* the one after the last carries pings */
    struct fs_pace pace, peer_pace;               /* the second as we can tell from what arrives */
    size_t segment;                               /* where the window is set beforehand; else 0 */
    size_t sink_filled;
};

bool fs_tcp_list(const struct fs_transport_options *options, struct fs_port_list *list,
                 struct fs_error *error);
struct fs_endpoint *fs_tcp_open(const struct fs_transport_options *options, struct fs_port *port,
                                bool spin);
void fs_tcp_close(struct fs_endpoint *endpoint);

struct fs_link *fs_tcp_prepare(struct fs_endpoint *endpoint, const struct fs_link_spec *spec,
                               struct fs_offer *offer, struct fs_error *error);
bool fs_tcp_connect(struct fs_link *base, const struct fs_offer *peer, uint64_t deadline,
                    struct fs_error *error);
void fs_tcp_destroy(struct fs_link *base);

void fs_tcp_count_retransmits(int socket, struct fs_flow *flow);

/* Resets every connection, so that the kernel drops what it has not sent. */
void fs_tcp_disconnect(struct fs_tcp_link *link);

#endif
