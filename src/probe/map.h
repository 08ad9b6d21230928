/* The table that says which driver counter feeds which signal. */
#ifndef FS_PROBE_MAP_H
#define FS_PROBE_MAP_H

#include <stddef.h>

#include "base/error.h"
#include "model/signal.h"

enum fs_origin {
    FS_ORIGIN_COUNTERS, /* the first three are folders of the RDMA port */
    FS_ORIGIN_COUNTERS_EXT,
    FS_ORIGIN_HW_COUNTERS,
    FS_ORIGIN_NET, /* this and the rest exist once for each physical interface */
    FS_ORIGIN_ETHTOOL,
    FS_ORIGIN_FEC,
    FS_ORIGIN_DCB,
    FS_ORIGIN_COUNT,
};

extern const char *const fs_origin_names[FS_ORIGIN_COUNT];

/* What a counter feeds: a signal, or one of these byte counts, which are never stored by step. */
enum fs_quantity {
    FS_WIRE_RX_BYTES = FS_SIGNAL_COUNT,
    FS_WIRE_TX_BYTES,
    FS_RDMA_RX_BYTES,
    FS_RDMA_TX_BYTES,
    FS_NET_RX_BYTES,
    FS_NET_TX_BYTES,
    FS_PRIORITY_TX_BYTES,
    FS_QUANTITY_IGNORED,
    FS_QUANTITY_COUNT,
};

#define FS_PRIORITIES 8

struct fs_counter_rule {
    char name[64];
    enum fs_origin origin;
    unsigned quantity;
    int priority;
    unsigned tier, scale;
    unsigned wraps, saturates;        /* the counter's width in bits, or 0 */
    bool infiniband, iwarp, physical; /* it means something only on such a port */
};

struct fs_counter_map {
    struct fs_counter_rule *rules;
    size_t count, capacity;
};

/* The built-in table, then the file at `path` unless that is NULL. Clear the map either way. */
bool fs_counter_map_load(struct fs_counter_map *map, const char *path, struct fs_error *error);
void fs_counter_map_clear(struct fs_counter_map *map);

#endif
