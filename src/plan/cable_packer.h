/* Private to the planning of cables: one step being filled, and which flows still fit into it. */
#ifndef FS_PLAN_CABLE_PACKER_H
#define FS_PLAN_CABLE_PACKER_H

#include "plan/cable_routes.h"
#include "verdict/cable_blame.h"

enum fs_leaf_use {
    FS_LEAF_IDLE,
    FS_LEAF_SHARED,
    FS_LEAF_RESERVED,
};

struct fs_packer {
    struct fs_candidates *candidates;
    const struct fs_cable_blame *blame;
    const struct fs_cable_evidence *evidence;
    const struct fs_wiring *wiring;
    const struct fs_plan_options *options;
    struct fs_step_plan *plan;
    uint32_t rails; /* a mask of those in use */
    uint32_t rails_with_long_routes;
    bool crowding;   /* flows may share cables */
    bool controlled; /* the step has a flow that should run well */
    bool *busy;      /* by port */
    uint8_t *flows;  /* by leg; UINT8_MAX where nothing more may cross */
    bool *wanted;    /* by leg */
    int *confounded; /* by way: the bad readings that it shares with the leg being served */
    int *senders;    /* by device: the leaf whose flows it receives, plus 1; -1 for no more */
    enum fs_leaf_use (*leaf_uses)[2]; /* by device: its uplinks, outwards and inwards */
    bool failed;
};

bool fs_packer_port_is_free(const struct fs_packer *packer, size_t port);
void fs_packer_add_flow(struct fs_packer *packer, size_t src, size_t dst, uint32_t label);
const struct fs_leg_evidence *fs_packer_leg(const struct fs_packer *packer, uint32_t leg);
bool fs_packer_suspects(const struct fs_packer *packer, uint32_t leg);
bool fs_packer_suspects_any(const struct fs_packer *packer, const struct fs_route *route);
uint32_t fs_packer_room(const struct fs_packer *packer, uint32_t leg);
bool fs_packer_fits(const struct fs_packer *packer, const struct fs_candidate *candidate);
void fs_packer_add(struct fs_packer *packer, struct fs_candidate *candidate);

#endif
