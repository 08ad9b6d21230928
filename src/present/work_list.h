/* A verdict as jobs to do: one line for each part, widest harm first, and each note once. */
#ifndef FS_PRESENT_WORK_LIST_H
#define FS_PRESENT_WORK_LIST_H

#include <stdio.h>

#include "verdict/verdict.h"

/* Whose traffic a fault can touch, from the most to the least. */
enum fs_reach {
    FS_REACH_RAIL,
    FS_REACH_SWITCH,
    FS_REACH_CABLE,
    FS_REACH_NODE,
    FS_REACH_PORT,
    FS_REACH_PATH,
};

struct fs_work_item {
    const struct fs_finding *const *findings; /* of this part, the gravest first */
    size_t finding_count;
    enum fs_reach reach;
    char key[2 * FS_NAME_SIZE + 32]; /* names it in addresses and commands: "gpu17/rail1" */
    char part[2 * FS_NAME_SIZE + 32];
    const char *direction; /* "" where it has none */
    char problem[128];     /* "slow, at 30%" */
    char action[FS_DETAIL_SIZE];
};

/* Findings that say the same of several rails, in the order of their rails. */
struct fs_note {
    const struct fs_finding *const *findings;
    size_t finding_count;
    char rails[160]; /* "rails 0-3", or "rail 0 (and alike on rails 1-3)"; "" for one finding */
};

/* Points into the verdict. All zero is empty. */
struct fs_work_list {
    struct fs_work_item *items;
    size_t count;
    struct fs_note *notes;
    size_t note_count;
    const struct fs_finding **sorted;
};

/* False when out of memory. Clear it in any case. */
bool fs_work_list_make(struct fs_work_list *list, const struct fs_verdict *verdict,
                       const struct fs_run *run);
void fs_work_list_clear(struct fs_work_list *list);

void fs_work_list_print(const struct fs_work_list *list, FILE *stream);

/* Fills in the words of an item from its first finding. */
void fs_work_item_word(struct fs_work_item *item, const struct fs_verdict *verdict,
                       const struct fs_run *run);

bool fs_verdict_judged_speed(const struct fs_verdict *verdict);

#endif
