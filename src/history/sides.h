/* Private to diff: two runs, and which of their nodes and ports are the same. */
#ifndef FS_HISTORY_SIDES_H
#define FS_HISTORY_SIDES_H

#include <jansson.h>

#include "history/profile.h"

enum {
    BEFORE,
    AFTER,
    SIDES,
};

struct side {
    const struct fs_run *run;
    const struct fs_verdict *verdict;
    struct fs_profile profile;
    uint32_t ports;
    int *twin;      /* by port: the same one in the other run, or the card in its place; else -1 */
    int *same_node; /* by node: the other run's of that name, or -1 */
};

static inline const struct fs_port_info *info_at(const struct side *side, uint32_t port)
{
    return &side->run->ports[port].info;
}

/* Fills `twin` and `same_node`, which the caller frees. False only when out of memory. */
bool fs_diff_match(struct side sides[SIDES]);

/* Each finding of either run, with what became of it. NULL when out of memory. */
json_t *fs_diff_findings(const struct side sides[SIDES]);

/* Adds `regressions` and `doubts` to the document, which it returns. NULL when out of memory. */
json_t *fs_diff_add_gate(json_t *diff, const struct side sides[SIDES], double min_change);

#endif
