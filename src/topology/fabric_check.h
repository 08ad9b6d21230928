/* Links that came up narrower or slower than their peers. */
#ifndef FS_TOPOLOGY_FABRIC_CHECK_H
#define FS_TOPOLOGY_FABRIC_CHECK_H

#include "model/fabric.h"

struct fs_lesser_link {
    uint32_t cable;
    float usual_gbps;
    uint8_t usual_lanes;
};

/*
 * A cable's peers are the others of its kind, to hosts or to switches, on each switch that it
 * touches. The caller frees *links. False only when out of memory.
 */
bool fs_fabric_lesser_links(const struct fs_fabric *fabric, struct fs_lesser_link **links,
                            size_t *count);

#endif
