/* A map from 64-bit keys to small numbers. All zero is empty. */
#ifndef FS_BASE_INDEX_H
#define FS_BASE_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fs_index {
    struct fs_index_slot {
        uint64_t key;
        int value_plus_one;
    } * slots;
    size_t slot_count, count;
};

int fs_index_find(const struct fs_index *index, uint64_t key); /* or -1 */

/* Replaces what the key had. False only when out of memory. */
bool fs_index_set(struct fs_index *index, uint64_t key, int value);
void fs_index_clear(struct fs_index *index);

#endif
