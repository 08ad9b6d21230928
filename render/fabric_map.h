/* The switches and cables of a run, with what the verdict says of each. */
#ifndef FS_RENDER_FABRIC_MAP_H
#define FS_RENDER_FABRIC_MAP_H

#include "render/pen.h"
#include "render/scene.h"
#include "topology/wiring.h"

/* From the best to the worst. page/fabric.js knows the first three numbers. */
enum fs_look {
    FS_LOOK_SOUND,
    FS_LOOK_UNTESTED,
    FS_LOOK_SUSPECT,
    FS_LOOK_SLOW,
    FS_LOOK_LOSSY,
    FS_LOOK_FAULTY,
    FS_LOOK_DEAD,
    FS_LOOK_COUNT,
};

extern const char *const fs_look_names[FS_LOOK_COUNT];

struct fs_map_switch {
    const char *name;
    uint32_t origin;   /* its number before sorting */
    int rail;          /* without cabling, a leaf is shown once for each rail; else FS_NONE */
    uint8_t tier;      /* 1 for a leaf; 0 where no host is below it */
    enum fs_flag flag; /* a straggler is at fault itself, and a suspect has a bad cable */
    bool shown;
    struct fs_box box; /* set by the sheet */
};

struct fs_map_cable {
    uint32_t switches[2]; /* at the score's two ends */
    enum fs_look look;
    bool shown;
    struct fs_box box;
};

/* All zero is empty. */
struct fs_fabric_map {
    const struct fs_run *run;
    const struct fs_verdict *verdict;
    struct fs_wiring *wiring;
    struct fs_map_switch *switches; /* from the top tier down, and by name */
    size_t switch_count;
    struct fs_map_cable *cables; /* indexed like the verdict's */
    int *leaf_of;                /* by port: a switch, or FS_NONE */
    int *way_of;                 /* by the wiring's way: twice a cable, plus the end that sends */
};

/* Shows what the nodes with an index other than FS_NONE use. False when out of memory. */
bool fs_fabric_map_make(struct fs_fabric_map *map, const struct fs_run *run,
                        const struct fs_verdict *verdict, const int *index_of);
void fs_fabric_map_clear(struct fs_fabric_map *map);

/* The switch that a finding blames, or whose uplinks it does; or FS_NONE. */
int fs_fabric_map_blamed(const struct fs_fabric_map *map, const struct fs_finding *finding);

/* The end of a cable that is the nearer to the hosts. */
static inline unsigned fs_lower_end(const struct fs_fabric_map *map,
                                    const struct fs_map_cable *cable)
{
    return map->switches[cable->switches[1]].tier < map->switches[cable->switches[0]].tier;
}

#endif
