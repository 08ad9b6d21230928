/* Builds the cabling from traces alone, where no file gives the switches' addresses. */
#ifndef FS_TOPOLOGY_TRACED_H
#define FS_TOPOLOGY_TRACED_H

#include "base/index.h"
#include "model/run.h"

/* The name of what lies beyond the last switch that a trace reached. */
#define FS_DEAD_END "*"

/* The first hop from which on none answered, or 0 if the trace reached the last but one. */
int fs_trace_dead_end(const struct fs_trace *trace);

/* All zero is empty. */
struct fs_traced {
    struct fs_fabric fabric;   /* switches alone, each named by an address */
    struct fs_index dead_ends; /* by a switch: the way on which traces were lost after it */
    /*
     * A router that answers from its port towards the sender has another address for each leaf,
     * and nothing says which belong together. One cable may then be here several times.
     */
    bool has_aliases;
};

/*
 * `leaves` is indexed like run->ports. It comes with devices of run->fabric or -1, and leaves with
 * those of the traced one. `switches` gets the device of each address. False when out of memory.
 */
bool fs_traced_build(struct fs_traced *traced, const struct fs_run *run, int *leaves,
                     struct fs_index *switches);

#endif
