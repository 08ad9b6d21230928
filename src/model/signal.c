#include "model/signal.h"

const char *const fs_signal_names[FS_SIGNAL_COUNT] = {
    [FS_SIGNAL_PAUSE_RX_FRAMES] = "pause_rx_frames",
    [FS_SIGNAL_PAUSE_TX_FRAMES] = "pause_tx_frames",
    [FS_SIGNAL_PAUSE_RX_US] = "pause_rx_us",
    [FS_SIGNAL_PAUSE_TX_US] = "pause_tx_us",
    [FS_SIGNAL_PAUSE_STORMS] = "pause_storms",
    [FS_SIGNAL_XMIT_WAIT] = "xmit_wait",
    [FS_SIGNAL_ECN_MARKS] = "ecn_marks",
    [FS_SIGNAL_CNP_SENT] = "cnp_sent",
    [FS_SIGNAL_CNP_HANDLED] = "cnp_handled",
    [FS_SIGNAL_DISCARDS] = "discards",
    [FS_SIGNAL_RETRANSMITS] = "retransmits",
    [FS_SIGNAL_SEQUENCE_ERRORS] = "sequence_errors",
    [FS_SIGNAL_CRC_ERRORS] = "crc_errors",
    [FS_SIGNAL_SYMBOL_ERRORS] = "symbol_errors",
    [FS_SIGNAL_FEC_CORRECTED_BITS] = "fec_corrected_bits",
    [FS_SIGNAL_FEC_CORRECTED_BLOCKS] = "fec_corrected_blocks",
    [FS_SIGNAL_FEC_UNCORRECTABLE] = "fec_uncorrectable",
    [FS_SIGNAL_LINK_FLAPS] = "link_flaps",
    [FS_SIGNAL_PCIE_ERRORS] = "pcie_errors",
    [FS_SIGNAL_PCIE_STALLS] = "pcie_stalls",
    [FS_SIGNAL_HOST_DISCARDS] = "host_discards",
    [FS_SIGNAL_MODULE_FAULTS] = "module_faults",
};
const char *const fs_delta_state_names[FS_DELTA_UNREADABLE + 1] = {"counted", "saturated", "reset",
                                                                   "unreadable"};
