/* Seeded, repeatable numbers for pairings, flow labels and test patterns. Not for secrets. */
#ifndef FS_BASE_RANDOM_H
#define FS_BASE_RANDOM_H

#include <stdint.h>
#include <string.h>

#define FS_RANDOM_STRIDE UINT64_C(0x9e3779b97f4a7c15)

/* The SplitMix64 finaliser. */
static inline uint64_t fs_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

/* Folds bytes into a hash that tells accidents apart. */
static inline uint64_t fs_mix_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < sizeof word ? size - at : sizeof word);
        hash = fs_mix(hash + word + FS_RANDOM_STRIDE);
    }
    return fs_mix(hash + size);
}

static inline uint64_t fs_random(uint64_t *state)
{
    *state += FS_RANDOM_STRIDE;
    return fs_mix(*state);
}

static inline uint32_t fs_random_below(uint64_t *state, uint32_t bound)
{
    return (uint32_t)(((fs_random(state) >> 32) * bound) >> 32);
}

/* In [0, 1). */
static inline double fs_random_unit(uint64_t *state)
{
    return (double)(fs_random(state) >> 11) / (double)(UINT64_C(1) << 53);
}

#endif
