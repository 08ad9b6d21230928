/* Switches whose traced flows used their uplinks far less evenly than a hash would. */
#ifndef FS_EVIDENCE_POLARISATION_H
#define FS_EVIDENCE_POLARISATION_H

#include "topology/wiring.h"

struct fs_polarised {
    uint32_t device;
    uint32_t flows, uplinks;
    double used; /* as many uplinks, evenly used, would see the same collisions */
};

/* The caller frees *found. False only when out of memory. */
bool fs_find_polarised(struct fs_wiring *wiring, struct fs_polarised **found, size_t *count);

#endif
