/* What a pattern's readings show each port to carry, quiet and under the pattern's load. */
#ifndef FS_EVIDENCE_EDGES_H
#define FS_EVIDENCE_EDGES_H

#include "model/matrix.h"
#include "model/run.h"

#define FS_PATTERN_PASS_MARK 0.9F /* at the usual --threshold */

/* One direction of a port. Rates that nothing shows are NAN. */
struct fs_edge_side {
    float level, like_level; /* the most that one edge carried, and what its peers reach */
    /* The same under load: beside its own other direction in a ring, or to another rail. */
    float loaded_gbps;
    float kept, like_kept; /* that, as a share of the level, with partners that can match it */
    uint32_t edges, failures;
    uint32_t retests[2], lone_retests[2]; /* by doubt; the second with next to no other flow */
};

/* From one rail to another. */
struct fs_rail_crossing {
    uint32_t edges, failures, retests;
    float kept; /* the best edge's share of what its two ports do on their own rails */
};

/* A port is numbered as in run->ports. */
struct fs_edge_survey {
    const struct fs_run *run;
    enum fs_traffic_pattern pattern;
    float limit;     /* a level under this share of its like is slow */
    float pass_mark; /* the share of its due that a loaded port must keep */
    struct fs_edge_side (*sides)[FS_SIDES];
    int *leaves; /* by port: a label that leaf-mates share, or FS_NONE */
    struct fs_rail_crossing crossings[FS_MAX_RAILS][FS_MAX_RAILS];
    float like_crossing;
};

enum fs_edge_doubt {
    FS_DOUBT_LEVEL,
    FS_DOUBT_LOADED,
    FS_NO_DOUBT,
};

/* `threshold` is in percent. NULL when out of memory. */
struct fs_edge_survey *fs_edge_survey_create(const struct fs_run *run, double threshold);
void fs_edge_survey_destroy(struct fs_edge_survey *survey);

enum fs_edge_doubt fs_edge_doubt_of(const struct fs_edge_survey *survey, uint32_t port,
                                    enum fs_side side);

/* Whether the port is still in the run and has carried data. */
bool fs_edge_port_works(const struct fs_edge_survey *survey, uint32_t port);

/* Whether the edge speaks of the fabric: neither end has dropped out or lacked a resource. */
bool fs_edge_counts(const struct fs_run *run, const struct fs_pattern_edge *edge);

/* What two ports can do together when nothing else is in their way. */
float fs_edge_due(const struct fs_edge_survey *survey, uint32_t src, uint32_t dst);

/* In either direction, since each needs the other for its acknowledgements. */
uint32_t fs_rails_tried(const struct fs_edge_survey *survey, uint32_t a, uint32_t b);
bool fs_rails_connect(const struct fs_edge_survey *survey, uint32_t a, uint32_t b);
bool fs_crossing_is_slow(const struct fs_edge_survey *survey, uint32_t from, uint32_t to);

static inline uint32_t fs_edge_port(const struct fs_run *run, const struct fs_pattern_edge *edge,
                                    enum fs_side side)
{
    return side == FS_TX ? edge->src * run->rail_count + edge->rail
                         : edge->dst * run->rail_count + edge->dst_rail;
}

#endif
