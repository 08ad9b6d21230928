#include "engine/pattern.h"

#include <string.h>

#include "base/array.h"
#include "base/random.h"

void fs_pattern_fill(uint64_t seed, uint8_t *buffer, size_t length)
{
    uint64_t word = fs_mix(seed);
    for (size_t at = 0; at < length; at += sizeof word, word += FS_RANDOM_STRIDE)
        memcpy(buffer + at, &word, sizeof word);
}

size_t fs_pattern_check(uint64_t seed, const uint8_t *buffer, size_t first, size_t end)
{
    size_t wrong = 0;
    uint64_t word = fs_mix(seed) + first / sizeof word * FS_RANDOM_STRIDE;
    for (size_t at = first - first % sizeof word; at < end;
         at += sizeof word, word += FS_RANDOM_STRIDE) {
        if (at + sizeof word <= end && memcmp(buffer + at, &word, sizeof word) == 0)
            continue;
        uint8_t expected[sizeof word];
        memcpy(expected, &word, sizeof word);
        for (size_t i = FS_MAX(at, first); i < FS_MIN(at + sizeof word, end); i++)
            wrong += buffer[i] != expected[i - at];
    }
    return wrong;
}
