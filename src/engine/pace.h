/*
 * How many bytes to keep in flight, so that any link stays full and drains promptly: 33 kB (50 ms)
 * at 5 Mb/s, 1 MiB from 0.4 to 5 Gb/s, and 9 MB (0.2 ms) at 400 Gb/s.
 */
#ifndef FS_ENGINE_PACE_H
#define FS_ENGINE_PACE_H

#include <stdbool.h>
#include <stdint.h>

struct fs_pace {
    uint64_t window, least_window;
    bool ramping; /* the window is still doubling towards what the rate calls for */
    double rate;  /* bytes a second */
    double scale;
    uint64_t epoch_start, epoch_bytes;
};

/* `scale` multiplies the window of a fast link, for a transport with a longer round trip. */
void fs_pace_start(struct fs_pace *pace, double scale, uint64_t now);

/* Keeps the window that this many bytes a second call for, as a job that does not back off would.
 */
void fs_pace_offer(struct fs_pace *pace, double rate);

/* Counts acknowledged bytes. True if the window changed. */
bool fs_pace_add(struct fs_pace *pace, uint64_t now, uint64_t bytes);

/*
 * The window to use, given the other direction's. In full duplex, acknowledgements queue behind the
 * other side's data, so both sides see one round trip and share in proportion to their windows: the
 * smaller would read slow, and then want a smaller window still. So both use the larger.
 */
uint64_t fs_pace_share(uint64_t own_window, uint64_t peer_window);

#endif
