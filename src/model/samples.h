/* What was read from switches, whatever their vendors call it. */
#ifndef FS_MODEL_SAMPLES_H
#define FS_MODEL_SAMPLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The numbers are stored, and named in the schema's `switch_signals` table: only append. */
enum fs_switch_signal {
    FS_SWITCH_RX_BYTES,
    FS_SWITCH_TX_BYTES,
    FS_SWITCH_PAUSE_RX_FRAMES, /* received: the far end is stopping this port */
    FS_SWITCH_PAUSE_TX_FRAMES,
    FS_SWITCH_XMIT_WAIT,
    FS_SWITCH_ECN_MARKS,
    FS_SWITCH_RX_DISCARDS,
    FS_SWITCH_TX_DISCARDS,
    FS_SWITCH_QUEUE_DROPS, /* some vendors count these among the discards as well */
    FS_SWITCH_RX_ERRORS,   /* of any kind, frames that are too long included */
    FS_SWITCH_CRC_ERRORS,
    FS_SWITCH_SYMBOL_ERRORS,
    FS_SWITCH_FEC_UNCORRECTABLE,
    FS_SWITCH_LINK_FLAPS,

    FS_SWITCH_QUEUE_BYTES,
    FS_SWITCH_QUEUE_PEAK_BYTES,
    FS_SWITCH_BUFFER_BYTES,
    FS_SWITCH_RX_DBM,
    FS_SWITCH_TX_DBM,
    FS_SWITCH_CELSIUS,
    FS_SWITCH_PRE_FEC_BER,
    FS_SWITCH_LINK_UP,
    FS_SWITCH_LINK_GBPS,
    FS_SWITCH_ANSWERED, /* of the switch itself */
    FS_SWITCH_SIGNAL_COUNT,
};

extern const char *const fs_switch_signal_names[FS_SWITCH_SIGNAL_COUNT];

#define FS_SWITCH_BIT(signal) (UINT32_C(1) << (signal))
#define FS_NO_NUMBER (-1)

/* A level holds until its next sample. Any other signal counts events, and is 0 with no sample. */
static inline bool fs_switch_signal_is_level(unsigned signal)
{
    return signal >= FS_SWITCH_QUEUE_BYTES && signal <= FS_SWITCH_ANSWERED;
}

/* Stored, like the signals. */
enum fs_sample_state {
    FS_SAMPLE_READ,
    FS_SAMPLE_WRAPPED, /* a 32-bit counter went round, so the value is the least that it can be */
    FS_SAMPLE_SATURATED,
    FS_SAMPLE_RESET,
    FS_SAMPLE_ABSENT, /* it was there before, and is not now */
    FS_SAMPLE_STALE,  /* of `answered`: the switch repeated its last reply */
    FS_SAMPLE_STATE_COUNT,
};

extern const char *const fs_sample_state_names[FS_SAMPLE_STATE_COUNT];

struct fs_sample {
    double at;     /* Unix seconds */
    double value;  /* a level, or the events since the last read; 0 past FS_SAMPLE_WRAPPED */
    float seconds; /* since the last read; 0 for a level */
    uint32_t port; /* in fs_watched.ports */
    uint8_t signal, state;
    int8_t number; /* a priority, queue or lane, or FS_NO_NUMBER */
};

struct fs_samples {
    struct fs_sample *items;
    size_t count, capacity;
};

bool fs_samples_add(struct fs_samples *samples, struct fs_sample sample);

#endif
