/* What every view of a run shares: the order of its nodes, and which ports are flagged. */
#ifndef FS_RENDER_SCENE_H
#define FS_RENDER_SCENE_H

#include "base/array.h"
#include "model/matrix.h"
#include "verdict/verdict.h"

enum fs_flag {
    FS_FLAG_NONE,
    FS_FLAG_SUSPECT, /* or kept out by its set-up */
    FS_FLAG_STRAGGLER,
};

struct fs_scene {
    const struct fs_run *run;
    const struct fs_verdict *verdict; /* or NULL */
    uint32_t *node_at;                /* by position: by leaf, then naturally by name */
    uint32_t *position_of;            /* by node */
    bool *starts_leaf;                /* by position */
    uint8_t *flags;                   /* enum fs_flag; see fs_port_side */
    size_t domain_length;             /* of a DNS domain that all names end in */
    size_t sweep_cells;
};

struct fs_scene *fs_scene_create(const struct fs_run *run, const struct fs_verdict *verdict);
void fs_scene_destroy(struct fs_scene *scene);

/* A node's name without the shared domain. */
void fs_scene_name(const struct fs_scene *scene, uint32_t node, char name[FS_NAME_SIZE]);

/* How a finding flags its node's port on that rail and side. */
enum fs_flag fs_finding_flag(const struct fs_finding *finding, uint32_t rail, enum fs_side side);

/* The worst flag in a row or column of tiles, each of which covers `span` nodes. */
enum fs_flag fs_scene_band_flag(const struct fs_scene *scene, uint32_t band, uint32_t span,
                                uint32_t rail, enum fs_side side);

struct fs_sentence {
    char text[400];
};

/* "Run 7 · source: simulation · 64 nodes × 8 rails · 2026-01-31T03:00:00Z" */
struct fs_sentence fs_run_caption(const struct fs_run *run);

/* Why the run shows less than the whole matrix, or "". */
const char *fs_run_caveat(const struct fs_run *run);

/* "gpu17 rail 3 tx", or "" for a finding about no single node. */
struct fs_sentence fs_finding_place(const struct fs_run *run, const struct fs_finding *finding);

/* "2 stragglers, 1 suspect" */
struct fs_sentence fs_verdict_headline(const struct fs_verdict *verdict);

static inline size_t fs_port_side(const struct fs_run *run, uint32_t node, uint32_t rail,
                                  enum fs_side side)
{
    return ((size_t)node * run->rail_count + rail) * FS_SIDES + side;
}

static inline size_t fs_port_side_count(const struct fs_run *run)
{
    return (size_t)run->node_count * run->rail_count * FS_SIDES;
}

static inline enum fs_flag fs_scene_port_flag(const struct fs_scene *scene, uint32_t node,
                                              uint32_t rail)
{
    const uint8_t *sides = &scene->flags[fs_port_side(scene->run, node, rail, FS_TX)];
    return FS_MAX(sides[FS_TX], sides[FS_RX]);
}

static inline bool fs_cell_in_sweep(const struct fs_run *run, const struct fs_cell *cell)
{
    return run->steps[cell->step].phase == FS_PHASE_SWEEP;
}

#endif
