/* Private to the standing: which parts of two runs are the same, and the rules between looks. */
#ifndef FS_STANDING_PARTS_H
#define FS_STANDING_PARTS_H

#include "standing/standing.h"

/* Each sighting's part, FS_NONE for one not yet known. The caller frees it. NULL: out of memory. */
int *fs_parts_match(const struct fs_standing *standing, const struct fs_digest *run);

/* Adds the run's looks, and the parts that are new. False only when out of memory. */
bool fs_parts_add(struct fs_standing *standing, const struct fs_digest *run, int *parts);

/* Whether later runs have overtaken all that `run` could say of these parts, however judged. */
bool fs_is_overtaken(const struct fs_standing *standing, const struct fs_digest *run,
                     const int *parts);

/* Decides which findings stand, once every run has been added. */
void fs_standing_resolve(struct fs_standing *standing);

/* The acknowledgement that covers a finding on one look, or on a rail or run; else NULL. */
const struct fs_ack *fs_ack_covering(const struct fs_standing *standing,
                                     const struct fs_look *look);

/* Whether the part was declared gone after this look at it. */
bool fs_is_retired(const struct fs_standing *standing, const struct fs_look *look);

#endif
