/* A flow that is held to a rate and pings meanwhile, to show what others' congestion does to it. */
#ifndef FS_ENGINE_VICTIM_H
#define FS_ENGINE_VICTIM_H

#include "engine/transport.h"

#define FS_MOST_PINGS 1000

struct fs_victim {
    uint64_t allowed_at, ping_at, ping_interval;
    float ping_times[FS_MOST_PINGS];
    size_t ping_count;
};

void fs_victim_start(struct fs_victim *victim, const struct fs_meter *meter, bool may_ping);

/* Pings if it is time, and lets the link send what has come due. Returns when to call again. */
uint64_t fs_victim_tick(struct fs_victim *victim, const struct fs_transport *transport,
                        struct fs_link *link);

#endif
