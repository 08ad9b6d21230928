#include "base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool fs_array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size)
{
    size_t grown = FS_MAX(needed, *capacity + *capacity / 2 + 8);
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = reallocarray(items, grown, item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}

float fs_quantile(float *values, size_t count, double quantile)
{
    if (count == 0)
        return NAN;
    ptrdiff_t rank = (ptrdiff_t)(quantile * (double)(count - 1) + 0.5);
    ptrdiff_t low = 0;
    ptrdiff_t high = (ptrdiff_t)count - 1;
    while (low < high) {
        float pivot = values[rank];
        ptrdiff_t left = low;
        ptrdiff_t right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                float moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        if (right < rank)
            low = left;
        if (rank < left)
            high = right;
    }
    return values[rank];
}
