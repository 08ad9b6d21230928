/* The data that is sent. Every word depends on the seed, so stale data cannot pass for new. */
#ifndef FS_ENGINE_PATTERN_H
#define FS_ENGINE_PATTERN_H

#include <stddef.h>
#include <stdint.h>

/* `length` is a multiple of 8. */
void fs_pattern_fill(uint64_t seed, uint8_t *buffer, size_t length);

/* How many bytes of buffer[first, end) differ from the pattern. */
size_t fs_pattern_check(uint64_t seed, const uint8_t *buffer, size_t first, size_t end);

#endif
