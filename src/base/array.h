/* Growable arrays, and the order statistics that every judge of rates needs. */
#ifndef FS_BASE_ARRAY_H
#define FS_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

#define FS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FS_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FS_CLAMP(value, low, high) FS_MIN(FS_MAX(value, low), high)

/* Makes room for `needed` items. On failure the array is left as it was. */
#define FS_RESERVE(items, capacity, needed) \
    ((needed) <= (capacity) ||              \
     fs_array_grow(&(items), &(capacity), (needed), sizeof(__typeof__(*(items)))))

bool fs_array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size);

/* The nearest-rank quantile (0 to 1) in linear time. Reorders `values`; NAN when empty. */
float fs_quantile(float *values, size_t count, double quantile);

#endif
