/* What a report covers: a whole run, or some of its nodes as the whole run judged them. */
#ifndef FS_RENDER_FOCUS_H
#define FS_RENDER_FOCUS_H

#include "present/work_list.h"
#include "render/fabric_map.h"

/* The work list and the fabric number nodes as the whole run does. */
struct fs_focus {
    const struct fs_run *whole_run;
    const struct fs_verdict *whole_verdict;
    struct fs_run run;         /* of the chosen nodes; these two borrow most of what they hold */
    struct fs_verdict verdict; /* enough to flag and score them */
    int *index_of;             /* by node of the whole run: its number in `run`, or FS_NONE */
    struct fs_work_list work;
    struct fs_fabric_map fabric;
    struct fs_cell *own_cells;
};

/* `nodes` is a host list, or NULL for all. Call fs_focus_clear whether or not it succeeds. */
bool fs_focus_init(struct fs_focus *focus, const struct fs_run *run,
                   const struct fs_verdict *verdict, const char *nodes, struct fs_error *error);
void fs_focus_clear(struct fs_focus *focus);

static inline bool fs_focus_is_narrow(const struct fs_focus *focus)
{
    return focus->run.node_count < focus->whole_run->node_count;
}

#endif
