/* How often each rate was read, in little enough space to keep for every port. */
#ifndef FS_EVIDENCE_SPECTRUM_H
#define FS_EVIDENCE_SPECTRUM_H

#include <stddef.h>
#include <stdint.h>

/* Bin 0 is for failures. The others rise by 2.5% each, to a little over the rail's best rate. */
#define FS_SPECTRUM_BINS 128

struct fs_spectrum {
    uint16_t below[FS_SPECTRUM_BINS + 1];
};

/* The rates from one bin to another, both included. */
struct fs_band {
    size_t low, high;
};

/* Readings by where they lie from a band. */
struct fs_band_counts {
    int32_t under, inside, over;
};

size_t fs_spectrum_bin(float gbps, float top_gbps);

/* Counts that are too large, as in a long soak, keep only their proportions. */
struct fs_spectrum fs_spectrum_of(const uint32_t counts[FS_SPECTRUM_BINS]);

static inline struct fs_band_counts fs_spectrum_count(const struct fs_spectrum *spectrum,
                                                      struct fs_band band)
{
    const uint16_t *below = spectrum->below;
    return (struct fs_band_counts){below[band.low], below[band.high + 1] - below[band.low],
                                   below[FS_SPECTRUM_BINS] - below[band.high + 1]};
}

static inline void fs_band_counts_add(struct fs_band_counts *counts, struct fs_band band,
                                      size_t bin, int32_t count)
{
    *(bin < band.low ? &counts->under : bin > band.high ? &counts->over : &counts->inside) += count;
}

#endif
