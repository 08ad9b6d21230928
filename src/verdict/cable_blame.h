/* Which cables are at fault: one that alone explains its readings, a switch, or else a set. */
#ifndef FS_VERDICT_CABLE_BLAME_H
#define FS_VERDICT_CABLE_BLAME_H

#include "evidence/cables.h"

#define FS_WITNESSES 3
#define FS_RUNS_OF_ONE_FLOW 4 /* that must all be bad, where nothing else proves a fault */

struct fs_cable_fault {
    enum fs_ailment ailment;
    bool ambiguous; /* it is in one of the ways, and nothing tells them apart */
    int device;     /* the switch whose cables fail together, or -1 */
    uint32_t *ways; /* in order; owned */
    size_t way_count, way_capacity;
    uint32_t bad_readings, readings; /* across them */
    float gbps, baseline_gbps, loss;
    int example; /* in evidence->bad; -1 for a bundle that is weak under load */
};

enum fs_way_blame {
    FS_WAY_UNBLAMED,
    FS_WAY_IN_SET,
    FS_WAY_OF_SWITCH,
    FS_WAY_ALONE,
};

struct fs_cable_blame {
    struct fs_wiring *wiring;
    struct fs_cable_evidence *evidence; /* of chosen flows, if the run has any */
    struct fs_cable_evidence *sweep;    /* may be the same, or NULL where it tells nothing */
    uint8_t *ways;                      /* enum fs_way_blame */
    bool *explained; /* by bad reading: a way that is blamed alone accounts for it */
    struct fs_cable_fault *faults;
    size_t fault_count, fault_capacity;
};

/* Borrows the wiring, and distrusts it if the rates contradict it. NULL when out of memory. */
struct fs_cable_blame *fs_cable_blame_create(struct fs_wiring *wiring, double threshold,
                                             bool with_sweep);
void fs_cable_blame_destroy(struct fs_cable_blame *blame);

/* Private to the rules. A bad reading is open until a fault takes it. */
struct fs_cable_rules {
    struct fs_cable_blame *blame;
    bool *taken;
    bool failed;
};

/* The fault is valid until the next is added. NULL when out of memory. */
struct fs_cable_fault *fs_cable_fault_add(struct fs_cable_rules *rules);
void fs_cable_fault_add_way(struct fs_cable_rules *rules, struct fs_cable_fault *fault,
                            uint32_t way, enum fs_way_blame how);

/* Takes the bad readings listed, and gives the fault their ailment and rates. */
void fs_cable_fault_take(struct fs_cable_rules *rules, struct fs_cable_fault *fault,
                         const uint32_t *readings, size_t count);

/* `list` is scratch, with room for every bad reading. */
void fs_blame_switches(struct fs_cable_rules *rules, uint32_t *list);
void fs_blame_cable_sets(struct fs_cable_rules *rules);
void fs_blame_weak_bundles(struct fs_cable_rules *rules);

#endif
