/* Learns the routers that a flow will cross, without root, by sending its own 5-tuple short. */
#ifndef FS_ENGINE_TRACE_H
#define FS_ENGINE_TRACE_H

#include "engine/transport.h"

struct fs_trace_request {
    uint8_t peer[16];
    uint32_t label;    /* the first of FS_LABELS_PER_TRACE; 0 asks for nothing */
    uint8_t hop_count; /* where the cabling gives it; else 0 */
};

/* Sets all but each trace's nodes and rail. What fails stays silent. It takes at most 6 s. */
void fs_trace_routes(const struct fs_transport *transport,
                     const struct fs_transport_options *options, const struct fs_port_info *port,
                     const struct fs_trace_request *request,
                     struct fs_trace traces[FS_LABELS_PER_TRACE]);

#endif
