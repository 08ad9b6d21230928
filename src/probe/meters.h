/* One port's counters: finds them, reads them and turns their values into changes. */
#ifndef FS_PROBE_METERS_H
#define FS_PROBE_METERS_H

#include "probe/ethtool.h"
#include "probe/layout.h"
#include "probe/map.h"
#include "probe/netlink.h"
#include "probe/probe.h"

/* One driver counter on one interface. */
struct fs_meter {
    const struct fs_counter_rule *rule;
    size_t member;
    int slot;    /* a descriptor, or a place in the origin's reply; -1 while the name is absent */
    bool dead;   /* it was unreadable or saturated from the start */
    bool chosen; /* of the lowest tier that this port has */
    bool primed; /* `last` holds a value */
    uint64_t last;
    uint64_t change, total; /* at the last reading, and since the first */
    uint8_t state;          /* at the last reading */
    bool state_is_news;
    unsigned states_seen; /* a bit for each fs_delta_state */
};

/* The latest replies about one interface. A value that did not come is UINT64_MAX. */
struct fs_replies {
    struct fs_ethtool_list ethtool;
    bool ethtool_valid;
    uint64_t names_read_at;
    uint64_t fec[FS_FEC_STATISTICS];
    uint64_t dcb[2 * FS_PRIORITIES];
};

struct fs_meters {
    struct fs_layout layout;
    int socket; /* for ioctls */
    struct fs_netlink netlink;
    struct fs_replies replies[FS_MAX_MEMBERS];
    struct fs_meter *items;
    size_t count, capacity;
    uint64_t signals; /* each one that could be counted at some time */
};

/* Takes the first reading, for the layout already in `meters`. False when out of memory. */
bool fs_meters_open(struct fs_meters *meters, const struct fs_counter_map *map);
void fs_meters_close(struct fs_meters *meters);

/* Each reads only its own counters, so neither takes anything from the other. */
size_t fs_meters_sample(struct fs_meters *meters, struct fs_delta deltas[FS_MAX_DELTAS]);
void fs_meters_read_bytes(struct fs_meters *meters);

#define FS_ANY (-1)

/* Everything counted since the first reading; false if no counter of it can be read now. */
bool fs_meters_total(const struct fs_meters *meters, unsigned quantity, int member, int priority,
                     uint64_t *total);

#endif
