/* What stands across runs: each part's latest proven state. docs/status.md gives the rules. */
#ifndef FS_STANDING_STANDING_H
#define FS_STANDING_STANDING_H

#include "standing/digest.h"
#include "store/acks.h"
#include "text/names.h"

/* One run's sighting of a part, or with `claim` one finding about it. Lists end at FS_NONE. */
struct fs_look {
    const struct fs_digest *run;
    const struct fs_sighting *seen;
    const struct fs_claim *claim;
    int part, next;

    /* Of a finding. */
    bool stands;
    int64_t ended_by; /* the run that cleared it or took its place; else 0 */
    const struct fs_ack *ack;
};

/* A node, port or cable, followed through the runs. The indices are of looks. */
struct fs_tracked {
    int node, next_port;               /* parts: a port's node, and a node's ports as a list */
    int first_sighting, last_sighting; /* the run measured last comes first */
    int first_finding, last_finding;
    int tested;                 /* its last test by a finished run, or FS_NONE */
    enum fs_finding_list worst; /* that stands on it; FS_NOTES for none */
    bool retired;
};

/* A finding that still stands on at least one of its parts. */
struct fs_fault {
    const struct fs_digest *run;
    const struct fs_claim *claim;
    int first_look;           /* claim->link_count looks follow each other from here */
    const struct fs_ack *ack; /* if all that stands of it is acknowledged */
};

struct fs_standing {
    struct fs_catalog_entry *catalog; /* the runs that count, the one measured last first */
    size_t catalog_count;
    struct fs_digest **runs; /* those that still had something to say, in that order */
    size_t run_count, run_capacity;
    const struct fs_digest *latest; /* the one measured last that is no recheck, if any is */
    const struct fs_digest *wanted; /* see the request */

    struct fs_names names; /* of nodes and cables */
    int *part_of_name;
    size_t name_capacity;
    struct fs_tracked *parts;
    size_t part_count, part_capacity;
    struct fs_look *looks;
    size_t look_count, look_capacity;
    struct fs_fault *faults; /* by list, the worst first */
    size_t fault_count, fault_capacity;
    struct fs_acks acks;
};

/* All zero but for `judging` asks what stands now. */
struct fs_standing_request {
    const struct fs_verdict_options *judging;
    int64_t only_run;         /* as if there were no other */
    int64_t wanted_run;       /* is digested, whether or not it has anything left to say */
    double as_of;             /* Unix seconds: as it stood then */
    unsigned ignored_sources; /* a bit for each enum fs_source, as source or as origin */
};

/* Call fs_standing_clear whether or not it succeeds. */
bool fs_standing_load(struct fs_standing *standing, struct fs_store *store,
                      const struct fs_standing_request *request, struct fs_error *error);
void fs_standing_clear(struct fs_standing *standing);

/* The part of a node's or a cable's name, or FS_NONE. */
int fs_standing_find(const struct fs_standing *standing, const char *name);

/* Where the part was last listed. */
static inline const struct fs_look *fs_last_listed(const struct fs_standing *standing, int part)
{
    return &standing->looks[standing->parts[part].first_sighting];
}

static inline const struct fs_look *fs_fault_look(const struct fs_standing *standing,
                                                  const struct fs_fault *fault, uint32_t link)
{
    return &standing->looks[fault->first_look + (int)link];
}

static inline const char *fs_look_name(const struct fs_look *look)
{
    return fs_digest_text(look->run, look->seen->name);
}

/* The RDMA device, or over TCP the interface. */
static inline const char *fs_look_device(const struct fs_look *look)
{
    return fs_digest_text(look->run,
                          look->seen->device ? look->seen->device : look->seen->interface);
}

/* A port's leaf, or a node's first, from the last run that knew it; else NULL. */
const char *fs_standing_leaf(const struct fs_standing *standing, int part);

/* Slurm's name for the part's node, from the last run that knew it; else "". */
const char *fs_standing_slurm_name(const struct fs_standing *standing, int part);

/* The part's host, without the rank; `for_slurm`, Slurm's name for it where that is known. */
void fs_standing_host_name(const struct fs_standing *standing, int part, bool for_slurm,
                           char name[FS_NAME_SIZE]);

/* Whether a finding that stands on this look keeps its host from jobs. */
static inline enum fs_fitness fs_look_fitness(const struct fs_look *look)
{
    return look->seen->broken ? FS_UNFIT : look->claim->fitness;
}

/* The row that would acknowledge the finding on this look, less its reason and times. */
struct fs_ack fs_ack_for(const struct fs_look *look);

/*
 * The runs without which a fault would no longer stand, or an ended one would stand again. The list
 * ends with 0, and the caller frees it. NULL when out of memory.
 */
int64_t *fs_standing_evidence(const struct fs_standing *standing);

#endif
