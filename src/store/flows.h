/*
 * A reading's flows as one small blob: 14 bytes for the usual eight QPs. Numbers are big-endian.
 *
 *   count (1 byte), shift (1), then each flow's bytes >> shift in 12 bits, padded to a whole byte.
 *   If any flow differs from the usual: a mask (1) of the fields that follow, each for every flow.
 *   From the lowest bit: label (4), source and destination port (4), source and destination LID
 *   path (2), retransmits (4), flags (1). The usual is 0, and for labels to count up from the
 *   reading's.
 *
 * So a flow's bytes come back within 1/2048 of the largest flow's, and are 0 only if they were.
 */
#ifndef FS_STORE_FLOWS_H
#define FS_STORE_FLOWS_H

#include "model/step.h"

#define FS_PACKED_FLOWS_SIZE (3 + FS_MAX_FLOWS * 17)

/* Returns the length, which is 0 for a reading without flows. */
size_t fs_flows_pack(const struct fs_reading *reading, uint8_t packed[FS_PACKED_FLOWS_SIZE]);

/* Points the reading, whose flow_label is set, at `flows`. False if the blob is damaged. */
bool fs_flows_unpack(const uint8_t *packed, size_t length, struct fs_reading *reading,
                     struct fs_flow flows[FS_MAX_FLOWS]);

#endif
