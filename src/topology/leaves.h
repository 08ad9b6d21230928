/*
 * Which ports of one rail share a leaf. A topology file, traces, latencies and rates all fill this
 * one graph, and what none of them shows stays unknown in it.
 */
#ifndef FS_TOPOLOGY_LEAVES_H
#define FS_TOPOLOGY_LEAVES_H

#include "model/matrix.h"
#include "topology/wiring.h"

/* From the least trusted to the most. */
enum fs_leaf_source {
    FS_LEAF_UNKNOWN,
    FS_LEAF_BY_RATE,
    FS_LEAF_BY_FILE, /* or by traces, which stand in for one */
    FS_LEAF_BY_LATENCY,
};

/* The parts that a reading crossed besides its two ports. */
enum fs_crossing {
    FS_CROSSED_LEAF,    /* certainly their one switch, and nothing else */
    FS_CROSSED_UPLINKS, /* certainly the uplinks of both leaves */
    FS_CROSSED_UNKNOWN, /* possibly uplinks */
};

struct fs_place {
    int leaf; /* or FS_NONE */
    enum fs_leaf_source source;
};

/* All zero but for its NANs is a rail of which nothing is known. */
struct fs_leaves {
    struct fs_place *places; /* by node */
    uint32_t *sizes;         /* by leaf: its measured ports */
    uint32_t count, largest;
    uint32_t ports, placed;        /* measured ports, and those of them that have a leaf */
    uint32_t listed, contradicted; /* ports that the file places, and that readings put elsewhere */
    bool evident;                  /* something shows that there is more than one leaf */
    bool complete;                 /* nearly every port that could be placed is */
    bool in_pieces;                /* the file gives nodes several switches, and they overlap */
    bool traced;                   /* there is no file, and traces took its place */
    bool by_rates;                 /* they were drawn from rates, or checked against them */
    bool one_distance;             /* latencies show that all pairs are equally far apart */
    float near_latency_us;         /* the most inside a leaf; NAN where latencies show no leaves */
    float mates;                   /* that a port has on average */
};

/* What rates must tell for leaves to be drawn from them. */
struct fs_rate_clues {
    const float *levels; /* by node and side: what the port can do */
    float same_rate;     /* readings this close to each other count as equal */
    float far_gbps;      /* the usual rate where a path holds sound ports down; NAN if none does */
};

/* False when out of memory. */
bool fs_leaves_build(struct fs_leaves *leaves, const struct fs_wiring *wiring, uint32_t rail,
                     const struct fs_matrix *matrix, const struct fs_rate_clues *clues);
void fs_leaves_clear(struct fs_leaves *leaves);

/* Places ports that told nothing, such as dead ones, by a rail that is seen to be cabled alike. */
bool fs_leaves_borrow(struct fs_leaves *leaves, const struct fs_leaves *donor, const bool *silent,
                      uint32_t node_count);

/* Whether the latency shows a distance. One that is far too long may be a fault of a port. */
bool fs_latency_tells(const struct fs_leaves *leaves, float latency_us);

enum fs_crossing fs_crossing_of(const struct fs_leaves *leaves, uint32_t a, uint32_t b,
                                float latency_us);

static inline bool fs_share_leaf(const struct fs_leaves *leaves, uint32_t a, uint32_t b)
{
    return leaves->places[a].leaf != FS_NONE && leaves->places[a].leaf == leaves->places[b].leaf;
}

/* Whether the leaves are so small that a few lucky readings could have made them. */
bool fs_leaves_are_crumbs(const struct fs_leaves *leaves);

/* The chance that a leaf's other places are all empty, or hold ports that tell nothing. */
double fs_chance_of_no_mate(const struct fs_leaves *leaves);

/*
 * The chance that a port of no known leaf has one to itself, after it met `strangers` ports whose
 * latency showed that they are not its mates.
 */
double fs_chance_of_own_leaf(const struct fs_leaves *leaves, uint32_t strangers);

#endif
