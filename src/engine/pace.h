/*
 * How many bytes to keep in flight. The window grows with the square root of the measured rate:
 * 9 MB (0.2 ms) at 400 Gb/s and 33 kB (50 ms) at 5 Mb/s, so any link stays full and drains
 * promptly.
 *
 * The root matters in full duplex. Acknowledgements queue behind the other side's data, so both
 * sides see one round trip and share in proportion to their windows. A window in proportion to the
 * rate would preserve any imbalance for good; this one halves it at each adjustment.
 */
#ifndef FS_ENGINE_PACE_H
#define FS_ENGINE_PACE_H

#include <stdbool.h>
#include <stdint.h>

struct fs_pace {
    uint64_t window;
    bool ramping; /* the window is still doubling towards what the rate calls for */
    double rate;  /* bytes a second */
    double scale;
    uint64_t epoch_start, epoch_bytes;
};

/* `scale` multiplies the window, for a transport with a longer round trip. */
void fs_pace_start(struct fs_pace *pace, double scale, uint64_t now);

/* Counts acknowledged bytes. True if the window changed. */
bool fs_pace_add(struct fs_pace *pace, uint64_t now, uint64_t bytes);

#endif
