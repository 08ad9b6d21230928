/* One judged run, reduced to what it says of each part. Plain data, so that it can be cached. */
#ifndef FS_STANDING_DIGEST_H
#define FS_STANDING_DIGEST_H

#include "store/catalog.h"
#include "verdict/verdict.h"

typedef uint32_t fs_text_offset; /* see fs_digest_text; 0 is "" */

enum fs_sighting_kind {
    FS_SEEN_NODE, /* stands for what is no one port's: an answer, a full set of ports */
    FS_SEEN_PORT,
    FS_SEEN_CABLE,
};

/* A part in one run. A node's ports follow it, and cables come last. */
struct fs_sighting {
    enum fs_sighting_kind kind;
    int rail;            /* FS_NONE but for a port */
    fs_text_offset name; /* the node's, or for a cable both its ends */
    fs_text_offset slurm_name, leaf;
    fs_text_offset guid, device, interface, pci;
    uint32_t number;
    fs_text_offset switches[2], switch_ports[2]; /* a cable's ends */

    bool usable, broken; /* a busy port and an excluded node are neither */
    bool tested;         /* judged for its own sake, not only as a partner */
    bool verified;
    bool doubted;   /* a finding names it, other than one about a whole rail */
    bool held_back; /* a finding about its whole rail does, so its peers are no measure */
    bool straggler; /* or a cable that is proven bad */
    bool crossed;   /* a cable that was tested, if only as one of a set */
    double sitting; /* when its run began, or last resumed before reading it: orders the evidence */
    double read_at; /* the end of its last reading; 0 without one */
    struct fs_port_score score;
    float healthy_gbps; /* what a blamed port should reach; 0 where unknown */
};

enum fs_claim_scope {
    FS_CLAIM_OWN,   /* a port's or a node's own fault */
    FS_CLAIM_PATH,  /* between two ports */
    FS_CLAIM_GROUP, /* ports that suffer together */
    FS_CLAIM_CABLE,
    FS_CLAIM_RAIL, /* of every port tested, and of none in particular */
    FS_CLAIM_RUN,  /* of no part */
};

enum fs_fitness {
    FS_FIT,
    FS_DOUBTFUL, /* --keep-suspects lets it pass */
    FS_UNFIT,
};

/* A finding, with the sightings that it is about. */
struct fs_claim {
    enum fs_finding_list list;
    enum fs_kind kind;
    enum fs_claim_scope scope;
    enum fs_direction direction;
    enum fs_fitness fitness; /* of the hosts that it names */
    int rail;
    bool corrupting;
    bool ambiguous;      /* of cables as a set, and of no one in particular */
    double share;        /* of the healthy rate that is left; 0 without a rate */
    fs_text_offset json; /* as the verdict gives it */
    uint32_t first_link, link_count;
};

struct fs_digest_head {
    struct fs_catalog_entry run;
    enum fs_verdict_status status;
    double threshold;
    bool judged, may_show_corruption;
    uint32_t listed_nodes, read_nodes, tested_nodes;
    uint32_t passing[FS_FINDING_LIST_COUNT]; /* findings, notes too, that are no claims */
    uint64_t cells_measured, cells_possible;
    size_t sighting_count, claim_count, link_count, text_size;
};

struct fs_digest {
    struct fs_digest_head head;
    struct fs_sighting *sightings;
    struct fs_claim *claims;
    uint32_t *links; /* indices of sightings */
    char *text;
};

/* Without a verdict it lists only who took part. NULL when out of memory. */
struct fs_digest *fs_digest_make(const struct fs_catalog_entry *entry, const struct fs_run *run,
                                 const struct fs_verdict *verdict);
void fs_digest_destroy(struct fs_digest *digest);

static inline const char *fs_digest_text(const struct fs_digest *digest, fs_text_offset offset)
{
    return digest->text + offset;
}

static inline bool fs_is_whole_sweep(const struct fs_catalog_entry *run)
{
    return !fs_mode_is_recheck(run->mode) && run->pattern == FS_TRAFFIC_PAIRS;
}

/* Under --verify full a port is tested, but has no rate. */
static inline bool fs_sighting_is_rated(const struct fs_sighting *seen)
{
    return seen->kind != FS_SEEN_PORT || (seen->score.tx_gbps > 0 && seen->score.rx_gbps > 0);
}

#endif
