/* What a finding can say. docs/verdict.md and docs/causes.md explain each kind and cause. */
#ifndef FS_VERDICT_KINDS_H
#define FS_VERDICT_KINDS_H

/* What was seen. */
enum fs_kind {
    FS_KIND_WITHDRAWN, /* another finding has taken its place */

    /* Of a port */
    FS_KIND_SLOW,
    FS_KIND_UNREACHABLE,
    FS_KIND_CORRUPTING,
    FS_KIND_PARTLY_SLOW,
    FS_KIND_LOAD_DEPENDENT,
    FS_KIND_UNSTEADY,
    FS_KIND_FLAPPING,
    FS_KIND_HIGH_LATENCY,
    FS_KIND_CUT_OFF,
    FS_KIND_UNRESPONSIVE,
    FS_KIND_STORM,

    /* Of a port, by its counters or its inventory */
    FS_KIND_PAUSING,
    FS_KIND_LINK_ERRORS,
    FS_KIND_LOSSY,
    FS_KIND_OPTIC,
    FS_KIND_PCIE_ERRORS,
    FS_KIND_NARROW_PCIE,
    FS_KIND_SLOW_LINK,
    FS_KIND_MEMBER_DOWN,
    FS_KIND_DIFFERS,
    FS_KIND_NO_PFC,

    /* Of the fabric */
    FS_KIND_SLOW_PATH,
    FS_KIND_FAILED_PATH,
    FS_KIND_CORRUPT_PATH,
    FS_KIND_SLOW_PATHS,
    FS_KIND_FAILED_PATHS,
    FS_KIND_SLOW_GROUP,
    FS_KIND_LEAF_FAULT,
    FS_KIND_PARTITION,
    FS_KIND_RAIL_DOWN,
    FS_KIND_UNDER_LINE_RATE,
    FS_KIND_SLOW_RAIL,
    FS_KIND_UPLINK_LIMITED,
    FS_KIND_NO_DATA,

    /* Of cables between switches */
    FS_KIND_SLOW_CABLE,
    FS_KIND_LOSSY_CABLE,
    FS_KIND_DEAD_CABLE,
    FS_KIND_HASH_POLARISATION,
    FS_KIND_COLLISIONS,

    /* Of the fabric, under a pattern */
    FS_KIND_SLOW_EDGE,
    FS_KIND_FAILED_EDGE,
    FS_KIND_SLOW_RING,
    FS_KIND_SLOW_RING_LEAF,
    FS_KIND_INCAST_LOSS,
    FS_KIND_INCAST_SLOW,
    FS_KIND_ECN_OFF,
    FS_KIND_ECN_TOO_EAGER,
    FS_KIND_CNPS_NOT_HANDLED,
    FS_KIND_UNFAIR_SHARE,
    FS_KIND_HEAD_OF_LINE,
    FS_KIND_NO_QUEUE,
    FS_KIND_NO_ECN,
    FS_KIND_NO_ROUTE,
    FS_KIND_SLOW_CROSS_RAIL,
    FS_KIND_SEPARATE_RAILS,

    /* Of the set-up */
    FS_KIND_DOWN,
    FS_KIND_BUSY,
    FS_KIND_UNUSABLE,
    FS_KIND_MISSING_PORT,
    FS_KIND_MISSING_NODES,
    FS_KIND_NEIGHBOUR_TABLE,
    FS_KIND_LOCAL_ERROR,
    FS_KIND_NOT_MEASURED,

    /* Of the run */
    FS_KIND_OVERSUBSCRIBED,
    FS_KIND_DIPS,
    FS_KIND_TRANSIENT,
    FS_KIND_NOISY,
    FS_KIND_TOPOLOGY,
    FS_KIND_PARTIAL,
    FS_KIND_NOT_TESTED,
    FS_KIND_EXCLUDED,
    FS_KIND_LEFT_OUT,
    FS_KIND_PACED,
    FS_KIND_TWO_NODES,
    FS_KIND_COUNTERS_UNAVAILABLE,
    FS_KIND_OPTICS_UNREAD,
    FS_KIND_COUNTERS_SATURATED,
    FS_KIND_COUNTERS_LATE,
    FS_KIND_SWITCH_UNREAD,

    FS_KIND_COUNT,
};

/* Why. In order of precedence: of several that fit, the first is nearest to the root. */
enum fs_cause {
    FS_CAUSE_CORRUPTION,
    FS_CAUSE_PORT_DOWN,
    FS_CAUSE_GID_MISMATCH,
    FS_CAUSE_PFC_STORM,
    FS_CAUSE_MTU_BLACK_HOLE,
    FS_CAUSE_PCIE_DOWNTRAINED,
    FS_CAUSE_LINK_SPEED,
    FS_CAUSE_FEC_MISMATCH,
    FS_CAUSE_BAD_OPTIC,
    FS_CAUSE_LINK_FLAP,
    FS_CAUSE_SLOW_RECEIVER,
    FS_CAUSE_LOSSY_PRIORITY,
    FS_CAUSE_PFC_HEADROOM,
    FS_CAUSE_PACKET_LOSS,
    FS_CAUSE_CONGESTION,
    FS_CAUSE_GPU_PATH, /* shown by a retest, so it overrules what counters suggest */
    FS_CAUSE_NONE,
    FS_CAUSE_RECORDED, /* the slug that the run itself gave when it set a port or node aside */
};

/* Where no cause says more. */
#define FS_BAD_PORT_REMEDY "Check this port's cable or optic, its card and its switch port."

const char *fs_kind_name(enum fs_kind kind);

/* Both are "" unless the cause comes before FS_CAUSE_NONE. */
const char *fs_cause_name(enum fs_cause cause);
const char *fs_cause_remedy(enum fs_cause cause);

#endif
