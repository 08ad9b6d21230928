#include "base/index.h"

#include <stdlib.h>

#include "base/random.h"

static struct fs_index_slot *slot_for(const struct fs_index *index, uint64_t key)
{
    size_t mask = index->slot_count - 1;
    size_t at = fs_mix(key) & mask;
    while (index->slots[at].value_plus_one && index->slots[at].key != key)
        at = (at + 1) & mask;
    return &index->slots[at];
}

int fs_index_find(const struct fs_index *index, uint64_t key)
{
    return index->slots ? slot_for(index, key)->value_plus_one - 1 : -1;
}

static bool grow(struct fs_index *index)
{
    struct fs_index larger = {.slot_count = index->slots ? 2 * index->slot_count : 64,
                              .count = index->count};
    larger.slots = calloc(larger.slot_count, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; index->slots && i < index->slot_count; i++)
        if (index->slots[i].value_plus_one)
            *slot_for(&larger, index->slots[i].key) = index->slots[i];
    free(index->slots);
    *index = larger;
    return true;
}

bool fs_index_set(struct fs_index *index, uint64_t key, int value)
{
    if (2 * index->count >= index->slot_count && !grow(index))
        return false;
    struct fs_index_slot *slot = slot_for(index, key);
    index->count += !slot->value_plus_one;
    *slot = (struct fs_index_slot){key, value + 1};
    return true;
}

void fs_index_clear(struct fs_index *index)
{
    free(index->slots);
    *index = (struct fs_index){0};
}
