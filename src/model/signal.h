/* What a port's counters say, whatever its driver calls them. */
#ifndef FS_MODEL_SIGNAL_H
#define FS_MODEL_SIGNAL_H

#include <stdint.h>

/* The numbers are stored, and named in the schema's `signals` table: only append. */
enum fs_signal {
    FS_SIGNAL_PAUSE_RX_FRAMES, /* received: the switch is stopping this port */
    FS_SIGNAL_PAUSE_TX_FRAMES, /* sent: this host cannot drain */
    FS_SIGNAL_PAUSE_RX_US,
    FS_SIGNAL_PAUSE_TX_US,
    FS_SIGNAL_PAUSE_STORMS,
    FS_SIGNAL_XMIT_WAIT,
    FS_SIGNAL_ECN_MARKS,
    FS_SIGNAL_CNP_SENT,
    FS_SIGNAL_CNP_HANDLED,
    FS_SIGNAL_DISCARDS,
    FS_SIGNAL_RETRANSMITS,     /* loss as the data's sender sees it */
    FS_SIGNAL_SEQUENCE_ERRORS, /* loss as the data's receiver sees it */
    FS_SIGNAL_CRC_ERRORS,
    FS_SIGNAL_SYMBOL_ERRORS,
    FS_SIGNAL_FEC_CORRECTED_BITS,
    FS_SIGNAL_FEC_CORRECTED_BLOCKS,
    FS_SIGNAL_FEC_UNCORRECTABLE,
    FS_SIGNAL_LINK_FLAPS,
    FS_SIGNAL_PCIE_ERRORS,
    FS_SIGNAL_PCIE_STALLS, /* seconds in which the card mostly waited for the host */
    FS_SIGNAL_HOST_DISCARDS,
    FS_SIGNAL_MODULE_FAULTS,
    FS_SIGNAL_COUNT,
};

#define FS_SIGNAL_BIT(signal) (UINT64_C(1) << (signal))
#define FS_NO_PRIORITY (-1)

extern const char *const fs_signal_names[FS_SIGNAL_COUNT];

/* Stored, like the signals. Only a counted delta has a meaningful value. */
enum fs_delta_state {
    FS_DELTA_COUNTED,
    FS_DELTA_SATURATED,
    FS_DELTA_RESET,
    FS_DELTA_UNREADABLE,
};

extern const char *const fs_delta_state_names[FS_DELTA_UNREADABLE + 1];

struct fs_delta {
    uint64_t value;
    uint8_t signal;
    int8_t priority; /* 0 to 7, or FS_NO_PRIORITY */
    uint8_t state;
};

/* A change over a range of steps. It belongs to a pair only if the range is one step. */
struct fs_counter {
    struct fs_delta delta;
    uint64_t nanoseconds; /* between the two samples */
    uint32_t first_step, last_step;
    uint16_t node;
    uint8_t rail;
};

#endif
