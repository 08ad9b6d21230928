#include "topology/leaves.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "topology/clusters.h"
#include "topology/latencies.h"
#include "topology/leaf_names.h"

#define LONGEST_TELLING 2.5f /* times the most inside a leaf: more than two further tiers add */
#define NEARLY_ALL 0.9
#define LARGEST_CRUMB 3

struct builder {
    struct fs_leaves *leaves;
    const struct fs_run *run;
    const struct fs_matrix *matrix;
    const struct fs_rate_clues *clues;
    int *given, *labels; /* by node */
};

bool fs_latency_tells(const struct fs_leaves *leaves, float latency_us)
{
    return latency_us < LONGEST_TELLING * leaves->near_latency_us;
}

enum fs_crossing fs_crossing_of(const struct fs_leaves *leaves, uint32_t a, uint32_t b,
                                float latency_us)
{
    if (fs_latency_tells(leaves, latency_us))
        return latency_us <= leaves->near_latency_us ? FS_CROSSED_LEAF : FS_CROSSED_UPLINKS;
    if (leaves->places[a].leaf == FS_NONE || leaves->places[b].leaf == FS_NONE)
        return FS_CROSSED_UNKNOWN;
    return fs_share_leaf(leaves, a, b) ? FS_CROSSED_LEAF : FS_CROSSED_UPLINKS;
}

static enum fs_vote vote_by_latency(const void *context, uint32_t node, unsigned side,
                                    const struct fs_edge *edge)
{
    (void)node, (void)side;
    const struct fs_leaves *leaves = ((const struct builder *)context)->leaves;
    if (!fs_latency_tells(leaves, edge->latency_us))
        return FS_VOTE_NONE;
    return edge->latency_us <= leaves->near_latency_us ? FS_VOTE_NEAR : FS_VOTE_FAR;
}

/* A port that any path can fill looks near to everyone, so its readings do not tell. */
static enum fs_vote vote_by_rate(const void *context, uint32_t node, unsigned side,
                                 const struct fs_edge *edge)
{
    const struct fs_rate_clues *clues = ((const struct builder *)context)->clues;
    float filled = clues->same_rate * fminf(clues->levels[node * FS_SIDES + side],
                                            clues->levels[edge->peer * FS_SIDES + !side]);
    if (!(filled > clues->far_gbps) || isnan(edge->gbps))
        return FS_VOTE_NONE;
    return edge->gbps >= filled ? FS_VOTE_NEAR : FS_VOTE_FAR;
}

static bool is_measured(const struct fs_matrix *matrix, uint32_t node)
{
    return fs_edges(matrix, node, FS_TX) != fs_edges(matrix, node, FS_SIDES);
}

static bool is_dense(const struct builder *builder)
{
    size_t ports = builder->leaves->ports;
    return builder->matrix->edge_count >= ports * ports / 4;
}

/* Among a few pairs, the lowest latencies may be those within a pod. The file would disagree. */
static bool nearest_may_be_far(const struct builder *builder)
{
    uint32_t agreeing = 0;
    uint32_t others = 0;
    for (uint32_t node = 0; node < builder->run->node_count; node++) {
        FS_EACH_EDGE (edge, builder->matrix, node, FS_TX) {
            if (builder->given[node] == FS_NONE || builder->given[edge->peer] == FS_NONE ||
                vote_by_latency(builder, node, FS_TX, edge) != FS_VOTE_NEAR)
                continue;
            ++*(builder->given[node] == builder->given[edge->peer] ? &agreeing : &others);
        }
    }
    return agreeing == 0 && others > 0 && !builder->leaves->in_pieces &&
           builder->run->mode != FS_MODE_FULL;
}

/* Latencies may overrule the file. Rates, which load changes too, only complete it. */
static bool infer(struct builder *builder, enum fs_leaf_source *source)
{
    struct fs_leaves *leaves = builder->leaves;
    struct fs_clustering clustering = {.run = builder->run,
                                       .matrix = builder->matrix,
                                       .context = builder,
                                       .given = builder->given,
                                       .in_pieces = builder->leaves->in_pieces,
                                       .labels = builder->labels};
    *source = FS_LEAF_UNKNOWN;
    if (leaves->near_latency_us > 0) {
        clustering.vote = vote_by_latency;
        clustering.reliable = true;
        if (!fs_cluster(&clustering))
            return false;
        if (clustering.explains && !nearest_may_be_far(builder))
            *source = FS_LEAF_BY_LATENCY;
        else
            leaves->near_latency_us = NAN;
    }
    if (*source == FS_LEAF_UNKNOWN && leaves->ports >= 4 && is_dense(builder) &&
        builder->clues->far_gbps > 0) {
        clustering.vote = vote_by_rate;
        clustering.reliable = false;
        if (!fs_cluster(&clustering))
            return false;
        if (clustering.explains)
            *source = FS_LEAF_BY_RATE;
    }
    leaves->contradicted = *source == FS_LEAF_UNKNOWN ? 0 : clustering.overruled;
    return true;
}

static void count_sizes(struct fs_leaves *leaves, uint32_t node_count)
{
    leaves->placed = leaves->largest = 0;
    for (uint32_t leaf = 0; leaf < leaves->count; leaf++)
        leaves->sizes[leaf] = 0;
    for (uint32_t node = 0; node < node_count; node++) {
        int leaf = leaves->places[node].leaf;
        if (leaf == FS_NONE)
            continue;
        leaves->placed++;
        leaves->sizes[leaf]++;
        leaves->largest = FS_MAX(leaves->largest, leaves->sizes[leaf]);
    }
}

/* Whether latencies show that nearly every other port is far from this one. */
static bool is_seen_alone(const struct builder *builder, uint32_t node)
{
    uint32_t far = 0;
    FS_EACH_EDGE (edge, builder->matrix, node, FS_TX)
        far += vote_by_latency(builder, node, FS_TX, edge) == FS_VOTE_FAR;
    return far >= NEARLY_ALL * (builder->leaves->ports - 1) && is_dense(builder);
}

/* Numbers the leaves in the order of their first nodes. `sizes` serves as scratch until the end. */
static void adopt(struct builder *builder, enum fs_leaf_source inferred)
{
    struct fs_leaves *leaves = builder->leaves;
    const int *labels = inferred == FS_LEAF_UNKNOWN ? builder->given : builder->labels;
    uint32_t *numbers = leaves->sizes;
    for (uint32_t node = 0; node < builder->run->node_count; node++) {
        int label = labels[node];
        leaves->places[node].leaf = FS_NONE;
        if (label == FS_NONE && inferred == FS_LEAF_BY_LATENCY && is_seen_alone(builder, node))
            leaves->places[node] = (struct fs_place){(int)leaves->count++, inferred};
        if (label == FS_NONE)
            continue;
        if (numbers[label] == 0)
            numbers[label] = ++leaves->count;
        bool by_file = builder->given[node] != FS_NONE && inferred != FS_LEAF_BY_LATENCY;
        leaves->places[node] =
            (struct fs_place){(int)numbers[label] - 1, by_file ? FS_LEAF_BY_FILE : inferred};
    }
    count_sizes(leaves, builder->run->node_count);
    if (inferred != FS_LEAF_BY_LATENCY && leaves->count > 0)
        leaves->mates = (float)leaves->placed / (float)leaves->count - 1;

    leaves->by_rates = inferred == FS_LEAF_BY_RATE;
    leaves->evident = inferred != FS_LEAF_UNKNOWN || leaves->count > 1;
    leaves->complete = leaves->placed >= NEARLY_ALL * leaves->ports ||
                       (inferred != FS_LEAF_UNKNOWN && is_dense(builder));
}

/* Ports whose traces start at one switch get the number of the first of them. */
static bool label_by_traces(const struct fs_wiring *wiring, uint32_t rail, int *labels)
{
    int *firsts = calloc(wiring->fabric->device_count + 1, sizeof *firsts); /* plus 1 */
    for (uint32_t node = 0; firsts && node < wiring->run->node_count; node++) {
        int leaf = wiring->leaves[fs_port_index(wiring->run, node, rail)];
        if (leaf >= 0 && firsts[leaf] == 0)
            firsts[leaf] = (int)node + 1;
        labels[node] = leaf < 0 ? FS_NONE : firsts[leaf] - 1;
    }
    bool done = firsts != NULL;
    free(firsts);
    return done;
}

bool fs_leaves_build(struct fs_leaves *leaves, const struct fs_wiring *wiring, uint32_t rail,
                     const struct fs_matrix *matrix, const struct fs_rate_clues *clues)
{
    const struct fs_run *run = wiring->run;
    size_t nodes = run->node_count;
    *leaves = (struct fs_leaves){.places = calloc(nodes + 1, sizeof *leaves->places),
                                 .sizes = calloc(nodes + 1, sizeof *leaves->sizes)};
    int *labels = calloc(2 * nodes + 1, sizeof *labels);
    struct builder builder = {leaves, run, matrix, clues, labels, labels ? labels + nodes : NULL};
    /* Leaves that all answer from one address look like one, and then no cable is traced. */
    leaves->traced =
        run->attachment_count == 0 && fs_wiring_is_traced(wiring) && wiring->way_count > 0;
    bool done = leaves->places && leaves->sizes && labels &&
                (leaves->traced ? label_by_traces(wiring, rail, builder.given)
                                : fs_label_by_file(run, rail, builder.given, &leaves->in_pieces));
    for (uint32_t node = 0; done && node < nodes; node++) {
        builder.given[node] = is_measured(matrix, node) ? builder.given[node] : FS_NONE;
        leaves->ports += is_measured(matrix, node);
        leaves->listed += builder.given[node] != FS_NONE && !leaves->in_pieces;
    }
    enum fs_leaf_source inferred;
    done = done && fs_read_latencies(leaves, run, matrix) && infer(&builder, &inferred);
    if (done)
        adopt(&builder, inferred);
    free(labels);
    return done;
}

void fs_leaves_clear(struct fs_leaves *leaves)
{
    free(leaves->places);
    free(leaves->sizes);
    *leaves = (struct fs_leaves){0};
}

/* Fills `own`, by the donor's leaf, with this rail's. False if the two rails disagree. */
static bool match_leaves(const struct fs_leaves *leaves, const struct fs_leaves *donor, int *own,
                         int *theirs, uint32_t node_count)
{
    for (uint32_t node = 0; node < node_count; node++)
        own[node] = theirs[node] = FS_NONE;
    for (uint32_t node = 0; node < node_count; node++) {
        int here = leaves->places[node].leaf;
        int there = donor->places[node].leaf;
        if (here == FS_NONE || there == FS_NONE)
            continue;
        if ((own[there] != FS_NONE && own[there] != here) ||
            (theirs[here] != FS_NONE && theirs[here] != there))
            return false;
        own[there] = here;
        theirs[here] = there;
    }
    return true;
}

bool fs_leaves_borrow(struct fs_leaves *leaves, const struct fs_leaves *donor, const bool *silent,
                      uint32_t node_count)
{
    if (!leaves->evident || !leaves->complete || !donor->complete ||
        leaves->placed == leaves->ports)
        return true;
    int *own = calloc(2 * (size_t)node_count, sizeof *own);
    if (!own)
        return false;
    bool alike = match_leaves(leaves, donor, own, own + node_count, node_count);
    for (uint32_t node = 0; alike && node < node_count; node++) {
        struct fs_place there = donor->places[node];
        if (!silent[node] || leaves->places[node].leaf != FS_NONE || there.leaf == FS_NONE)
            continue;
        if (own[there.leaf] == FS_NONE)
            own[there.leaf] = (int)leaves->count++;
        leaves->places[node] =
            (struct fs_place){own[there.leaf], FS_MIN(there.source, FS_LEAF_BY_FILE)};
    }
    count_sizes(leaves, node_count);
    free(own);
    return true;
}

/* The median, since rates may have taken many leaves for one. */
static uint32_t usual_size(const struct fs_leaves *leaves)
{
    for (uint32_t size = 1; size < leaves->largest; size++) {
        uint32_t no_larger = 0;
        for (uint32_t leaf = 0; leaf < leaves->count; leaf++)
            no_larger += leaves->sizes[leaf] <= size;
        if (2 * no_larger > leaves->count)
            return size;
    }
    return leaves->largest;
}

bool fs_leaves_are_crumbs(const struct fs_leaves *leaves)
{
    return leaves->largest < 2 * LARGEST_CRUMB && usual_size(leaves) <= LARGEST_CRUMB;
}

double fs_chance_of_no_mate(const struct fs_leaves *leaves)
{
    /* Rates leave some leaves in pieces and join others, so there the largest is no measure. */
    uint32_t usual = usual_size(leaves);
    double room = 0;
    for (uint32_t leaf = 0; leaf < leaves->count; leaf++)
        room += leaves->by_rates ? FS_MAX(leaves->sizes[leaf], usual) : leaves->largest;
    double gaps = leaves->ports > room ? 1 - (double)leaves->placed / leaves->ports
                                       : 1 - leaves->ports / room;
    return pow(gaps, usual - 1);
}

double fs_chance_of_own_leaf(const struct fs_leaves *leaves, uint32_t strangers)
{
    if (!leaves->evident)
        return 0;
    /* Its leaf's other ports may be out of the run, or it may be the one that is left over. */
    double at_first = fmin(1, exp(-(double)leaves->mates) + 0.5 / leaves->ports);
    bool one_left_over = leaves->ports == leaves->count * leaves->largest + 1;
    if (strangers == 0 && (leaves->complete || leaves->listed > 0))
        return one_left_over || leaves->count == 0 ? 1 : fs_chance_of_no_mate(leaves);
    if (strangers == 0)
        return at_first;
    uint32_t on_last_leaf = leaves->largest ? leaves->ports % leaves->largest : 1;
    if (leaves->complete && (on_last_leaf == 0 || on_last_leaf > LARGEST_CRUMB))
        at_first = fmin(at_first, fs_chance_of_no_mate(leaves));
    double mates_missed = pow(1 - fmin(1, strangers / (leaves->ports - 1.0)), leaves->mates);
    return at_first / (at_first + (1 - at_first) * mates_missed);
}
