#include "model/samples.h"

#include "base/array.h"

const char *const fs_switch_signal_names[FS_SWITCH_SIGNAL_COUNT] = {
    [FS_SWITCH_RX_BYTES] = "rx_bytes",
    [FS_SWITCH_TX_BYTES] = "tx_bytes",
    [FS_SWITCH_PAUSE_RX_FRAMES] = "pause_rx_frames",
    [FS_SWITCH_PAUSE_TX_FRAMES] = "pause_tx_frames",
    [FS_SWITCH_XMIT_WAIT] = "xmit_wait",
    [FS_SWITCH_ECN_MARKS] = "ecn_marks",
    [FS_SWITCH_RX_DISCARDS] = "rx_discards",
    [FS_SWITCH_TX_DISCARDS] = "tx_discards",
    [FS_SWITCH_QUEUE_DROPS] = "queue_drops",
    [FS_SWITCH_RX_ERRORS] = "rx_errors",
    [FS_SWITCH_CRC_ERRORS] = "crc_errors",
    [FS_SWITCH_SYMBOL_ERRORS] = "symbol_errors",
    [FS_SWITCH_FEC_UNCORRECTABLE] = "fec_uncorrectable",
    [FS_SWITCH_LINK_FLAPS] = "link_flaps",
    [FS_SWITCH_QUEUE_BYTES] = "queue_bytes",
    [FS_SWITCH_QUEUE_PEAK_BYTES] = "queue_peak_bytes",
    [FS_SWITCH_BUFFER_BYTES] = "buffer_bytes",
    [FS_SWITCH_RX_DBM] = "rx_dbm",
    [FS_SWITCH_TX_DBM] = "tx_dbm",
    [FS_SWITCH_CELSIUS] = "celsius",
    [FS_SWITCH_PRE_FEC_BER] = "pre_fec_ber",
    [FS_SWITCH_LINK_UP] = "link_up",
    [FS_SWITCH_LINK_GBPS] = "link_gbps",
    [FS_SWITCH_ANSWERED] = "answered",
};

const char *const fs_sample_state_names[FS_SAMPLE_STATE_COUNT] = {"read",  "wrapped", "saturated",
                                                                  "reset", "absent",  "stale"};

bool fs_samples_add(struct fs_samples *samples, struct fs_sample sample)
{
    if (!FS_RESERVE(samples->items, samples->capacity, samples->count + 1))
        return false;
    samples->items[samples->count++] = sample;
    return true;
}
