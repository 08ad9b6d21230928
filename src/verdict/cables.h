/* The cables between switches, as a verdict has them. */
#ifndef FS_VERDICT_CABLES_H
#define FS_VERDICT_CABLES_H

#include "model/run.h"

enum fs_cable_state {
    FS_CABLE_UNTESTED,
    FS_CABLE_SOUND,   /* shown to carry its rate in both directions */
    FS_CABLE_SUSPECT, /* one of a set that holds a fault */
    FS_CABLE_BAD,
    FS_CABLE_STATE_COUNT,
};

extern const char *const fs_cable_state_names[FS_CABLE_STATE_COUNT];
extern const char *const fs_cable_direction_names[FS_DUPLEX + 1];

/* A traced cable has addresses for names, and no ports. */
struct fs_cable_end {
    char name[FS_DEVICE_NAME_SIZE];
    char port[FS_PLUG_NAME_SIZE];
};

struct fs_cable_score {
    struct fs_cable_end ends[2]; /* a, which is the nearer to the hosts, and b */
    enum fs_cable_state state;
    float gbps[2]; /* the most that it carried from that end; NAN if nothing surely crossed */
    float baseline_gbps;
};

struct fs_cable_mention {
    uint32_t cable; /* in the verdict's cables */
    enum fs_pair_directions directions;
};

/* What a finding says of cables. All zero for one that is about none. */
struct fs_finding_cables {
    struct fs_cable_mention *items; /* owned */
    size_t count;
    bool ambiguous;
    char device[FS_DEVICE_NAME_SIZE]; /* the switch whose cables fail together */
    struct fs_cable_end far_end;      /* of a port's own cable */
};

struct fs_verdict_cables {
    struct fs_cable_score *items; /* owned */
    size_t count;
    size_t in_state[FS_CABLE_STATE_COUNT];
    bool routes_hold;  /* a flow's route, as the wiring gives it, is the one that it took */
    const char *limit; /* what kept the run from seeing them all, or NULL */
};

#define FS_BAD_CABLE_REMEDY                                       \
    "Take the link out of routing; clean, reseat or replace the " \
    "cable and its optics, and sweep again with --cables."

struct fs_cable_text {
    char text[2 * (FS_DEVICE_NAME_SIZE + FS_PLUG_NAME_SIZE) + 24];
};

struct fs_cable_end fs_cable_end_of(const struct fs_fabric *fabric, const struct fs_plug *plug);

/* "leaf1 port 6 -> spine1 port 2" */
struct fs_cable_text fs_cable_text(const struct fs_cable_score *cable,
                                   enum fs_pair_directions directions);

#endif
