#include "evidence/spectrum.h"

#include <math.h>

#include "base/array.h"

#define BINS_IN_E 40.0f
#define BINS_OVER_TOP 8

size_t fs_spectrum_bin(float gbps, float top_gbps)
{
    float bin = FS_SPECTRUM_BINS - BINS_OVER_TOP + BINS_IN_E * logf(gbps / top_gbps);
    return gbps > 0 && top_gbps > 0 ? (size_t)FS_CLAMP(bin, 1, FS_SPECTRUM_BINS - 1) : 0;
}

struct fs_spectrum fs_spectrum_of(const uint32_t counts[FS_SPECTRUM_BINS])
{
    uint64_t below[FS_SPECTRUM_BINS + 1] = {0};
    for (size_t bin = 0; bin < FS_SPECTRUM_BINS; bin++)
        below[bin + 1] = below[bin] + counts[bin];
    uint64_t divisor = below[FS_SPECTRUM_BINS] / UINT16_MAX + 1;
    struct fs_spectrum spectrum;
    for (size_t bin = 0; bin <= FS_SPECTRUM_BINS; bin++)
        spectrum.below[bin] = (uint16_t)(divisor > 1 ? below[bin] / divisor : below[bin]);
    return spectrum;
}
