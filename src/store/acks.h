/* What people have said of faults: that one is known, or that its part is gone. */
#ifndef FS_STORE_ACKS_H
#define FS_STORE_ACKS_H

#include "store/store.h"

#define FS_REASON_SIZE 512

struct fs_ack {
    int64_t id;
    char part[2 * FS_NAME_SIZE]; /* a node or a cable; "" for a finding about no part */
    int rail;                    /* or -1 */
    char device[64];
    /* The finding as it was, so that a worse one is not covered. No kind retires the part. */
    char list[16], kind[FS_CAUSE_SIZE], direction[8];
    double share, found_at;
    char reason[FS_REASON_SIZE], author[64];
    double made_at, until; /* a retirement has no end, and 0 here */
};

static inline bool fs_ack_retires(const struct fs_ack *ack)
{
    return !*ack->kind;
}

/* The oldest first. The caller frees `items`. */
struct fs_acks {
    struct fs_ack *items;
    size_t count, capacity;
};

bool fs_store_load_acks(struct fs_store *store, struct fs_acks *acks, struct fs_error *error);

/* Replaces those for the same finding on the same part. */
bool fs_store_add_ack(struct fs_store *store, const struct fs_ack *ack, struct fs_error *error);
bool fs_store_remove_ack(struct fs_store *store, int64_t id, struct fs_error *error);

#endif
