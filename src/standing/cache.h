/*
 * Digests that this very build made of one database with the same options, kept in the user's cache
 * folder. Another build never reads them, so a better rule still improves old runs. A cache that
 * cannot be read or written costs only time.
 */
#ifndef FS_STANDING_CACHE_H
#define FS_STANDING_CACHE_H

#include "standing/digest.h"

/* Owns what it holds. All zero is empty. */
struct fs_cache {
    char *path; /* NULL where there can be none */
    struct fs_digest **digests;
    size_t digest_count;
    uint64_t *passed_over; /* fingerprints of runs that the digests left nothing to say, in order */
    size_t passed_over_count;
};

void fs_cache_read(struct fs_cache *cache, const char *db,
                   const struct fs_verdict_options *options);
void fs_cache_write(const struct fs_cache *cache);
void fs_cache_clear(struct fs_cache *cache);

#endif
