#include "verdict/kinds.h"

static const char *const kind_names[FS_KIND_COUNT] = {
    [FS_KIND_WITHDRAWN] = "",
    [FS_KIND_SLOW] = "slow",
    [FS_KIND_UNREACHABLE] = "unreachable",
    [FS_KIND_CORRUPTING] = "corrupting",
    [FS_KIND_PARTLY_SLOW] = "partly-slow",
    [FS_KIND_LOAD_DEPENDENT] = "load-dependent",
    [FS_KIND_UNSTEADY] = "unsteady",
    [FS_KIND_FLAPPING] = "flapping",
    [FS_KIND_HIGH_LATENCY] = "high-latency",
    [FS_KIND_CUT_OFF] = "cut-off",
    [FS_KIND_UNRESPONSIVE] = "unresponsive",
    [FS_KIND_STORM] = "storm",
    [FS_KIND_PAUSING] = "pausing",
    [FS_KIND_LINK_ERRORS] = "link-errors",
    [FS_KIND_LOSSY] = "lossy",
    [FS_KIND_OPTIC] = "optic",
    [FS_KIND_PCIE_ERRORS] = "pcie-errors",
    [FS_KIND_NARROW_PCIE] = "narrow-pcie",
    [FS_KIND_SLOW_LINK] = "slow-link",
    [FS_KIND_MEMBER_DOWN] = "member-down",
    [FS_KIND_DIFFERS] = "differs",
    [FS_KIND_NO_PFC] = "no-pfc",
    [FS_KIND_SLOW_PATH] = "slow-path",
    [FS_KIND_FAILED_PATH] = "failed-path",
    [FS_KIND_CORRUPT_PATH] = "corrupt-path",
    [FS_KIND_SLOW_PATHS] = "slow-paths",
    [FS_KIND_FAILED_PATHS] = "failed-paths",
    [FS_KIND_SLOW_GROUP] = "slow-group",
    [FS_KIND_LEAF_FAULT] = "leaf-fault",
    [FS_KIND_PARTITION] = "partition",
    [FS_KIND_RAIL_DOWN] = "rail-down",
    [FS_KIND_UNDER_LINE_RATE] = "under-line-rate",
    [FS_KIND_SLOW_RAIL] = "slow-rail",
    [FS_KIND_UPLINK_LIMITED] = "uplink-limited",
    [FS_KIND_NO_DATA] = "no-data",
    [FS_KIND_SLOW_CABLE] = "slow-cable",
    [FS_KIND_LOSSY_CABLE] = "lossy-cable",
    [FS_KIND_DEAD_CABLE] = "dead-cable",
    [FS_KIND_HASH_POLARISATION] = "hash-polarisation",
    [FS_KIND_COLLISIONS] = "collisions",
    [FS_KIND_SLOW_EDGE] = "slow-edge",
    [FS_KIND_FAILED_EDGE] = "failed-edge",
    [FS_KIND_SLOW_RING] = "slow-ring",
    [FS_KIND_SLOW_RING_LEAF] = "slow-ring-leaf",
    [FS_KIND_INCAST_LOSS] = "incast-loss",
    [FS_KIND_INCAST_SLOW] = "incast-slow",
    [FS_KIND_ECN_OFF] = "ecn-off",
    [FS_KIND_ECN_TOO_EAGER] = "ecn-too-eager",
    [FS_KIND_CNPS_NOT_HANDLED] = "cnps-not-handled",
    [FS_KIND_UNFAIR_SHARE] = "unfair-share",
    [FS_KIND_HEAD_OF_LINE] = "head-of-line-blocking",
    [FS_KIND_NO_QUEUE] = "no-queue",
    [FS_KIND_NO_ECN] = "no-ecn",
    [FS_KIND_NO_ROUTE] = "no-route",
    [FS_KIND_SLOW_CROSS_RAIL] = "slow-cross-rail",
    [FS_KIND_SEPARATE_RAILS] = "separate-rails",
    [FS_KIND_DOWN] = "down",
    [FS_KIND_BUSY] = "busy",
    [FS_KIND_UNUSABLE] = "unusable",
    [FS_KIND_MISSING_PORT] = "missing-port",
    [FS_KIND_MISSING_NODES] = "missing-nodes",
    [FS_KIND_NEIGHBOUR_TABLE] = "neighbour-table",
    [FS_KIND_LOCAL_ERROR] = "local-error",
    [FS_KIND_NOT_MEASURED] = "not-measured",
    [FS_KIND_OVERSUBSCRIBED] = "oversubscribed",
    [FS_KIND_DIPS] = "dips",
    [FS_KIND_TRANSIENT] = "transient",
    [FS_KIND_NOISY] = "noisy",
    [FS_KIND_TOPOLOGY] = "topology",
    [FS_KIND_PARTIAL] = "partial",
    [FS_KIND_NOT_TESTED] = "not-tested",
    [FS_KIND_EXCLUDED] = "excluded",
    [FS_KIND_LEFT_OUT] = "left-out",
    [FS_KIND_PACED] = "paced",
    [FS_KIND_TWO_NODES] = "two-nodes",
    [FS_KIND_COUNTERS_UNAVAILABLE] = "counters-unavailable",
    [FS_KIND_OPTICS_UNREAD] = "optics-unread",
    [FS_KIND_COUNTERS_SATURATED] = "counters-saturated",
    [FS_KIND_COUNTERS_LATE] = "counters-late",
    [FS_KIND_SWITCH_UNREAD] = "switch-unread",
};

static const struct {
    const char *slug, *remedy;
} causes[FS_CAUSE_NONE] = {
    [FS_CAUSE_CORRUPTION] = {"corruption",
                             "Keep jobs off this node. Run --verify full on it, then test its "
                             "memory and swap the card: link CRCs did not catch this."},
    [FS_CAUSE_PORT_DOWN] = {"port-down", "Check the cable, both optics and the switch port, and "
                                         "look in the node's kernel log for why the link fell."},
    [FS_CAUSE_GID_MISMATCH] = {"gid-mismatch",
                               "Give the port an address of its peers' family and RoCE version, "
                               "and do not force one --gid-index or NCCL_IB_GID_INDEX on all."},
    [FS_CAUSE_MTU_BLACK_HOLE] = {"mtu-black-hole",
                                 "Raise the MTU of the switch port, and of every hop on the way, "
                                 "to the interface's. Confirm with ping -M do -s SIZE."},
    [FS_CAUSE_PCIE_DOWNTRAINED] = {"pcie-downtrained",
                                   "Power the node off and reseat the card and its riser. If "
                                   "lspci -vv still shows the link downgraded, check the slot's "
                                   "BIOS settings or swap the card."},
    [FS_CAUSE_LINK_SPEED] = {"link-speed", "Check the switch port's speed setting, then reseat or "
                                           "swap the cable and its optics."},
    [FS_CAUSE_PFC_STORM] = {"pfc-storm",
                            "Shut this port before its pauses spread, then reset the card or "
                            "reboot the node. Turn on the switch's PFC watchdog."},
    [FS_CAUSE_FEC_MISMATCH] = {"fec-mismatch",
                               "Set the peers' FEC mode on both the port (ethtool --set-fec) and "
                               "its switch port."},
    [FS_CAUSE_BAD_OPTIC] = {"bad-optic", "Clean and reseat the fibre at both ends. If the errors "
                                         "stay, swap the cable, then each optic."},
    [FS_CAUSE_LINK_FLAP] = {"link-flap", "Reseat or swap the cable and its optics, then confirm "
                                         "with --soak that the link stays up."},
    [FS_CAUSE_SLOW_RECEIVER] = {"slow-receiver",
                                "The host cannot drain this port. Check the card's PCIe path, "
                                "ACS and IOMMU settings, its NUMA node's memory, and what else "
                                "runs on the node."},
    [FS_CAUSE_LOSSY_PRIORITY] = {"lossy-priority",
                                 "Set --traffic-class or NCCL_IB_TC to a class that maps to a PFC "
                                 "priority, and check the trust mode and PFC settings of the "
                                 "port and its switch."},
    [FS_CAUSE_PFC_HEADROOM] =
        {"pfc-headroom",
         "Packets are dropped although senders are paused. Give the switch's lossless class the "
         "headroom that its cables' length calls for, and check that every hop honours PFC."},
    [FS_CAUSE_PACKET_LOSS] = {"packet-loss",
                              "Read the switch port's error and drop counters: CRC errors there "
                              "mean the cable or an optic, and drops mean buffer or PFC settings."},
    [FS_CAUSE_GPU_PATH] = {"gpu-path",
                           "Check the path to the GPU. The port is sound, so look at ACS on their "
                           "PCIe switch, the IOMMU and ATS, and the GPU's link under load (lspci "
                           "-vv). fabsweep-run --self-test narrows it down."},
    [FS_CAUSE_CONGESTION] = {"congestion",
                             "The network is holding this traffic back, so look at the switches "
                             "and not the node: uplinks, ECMP spread, and any port that sends "
                             "pauses."},
};

const char *fs_kind_name(enum fs_kind kind)
{
    return kind_names[kind];
}

const char *fs_cause_name(enum fs_cause cause)
{
    return cause < FS_CAUSE_NONE ? causes[cause].slug : "";
}

const char *fs_cause_remedy(enum fs_cause cause)
{
    return cause < FS_CAUSE_NONE ? causes[cause].remedy : "";
}
