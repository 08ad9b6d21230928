/* Which ports share a leaf: as given, or by clustering the cells that look near. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "verdict/stages.h"

#define FAR_PENALTY 2 /* one far cell inside a group outweighs this many near ones */
#define REFINEMENTS 4
#define FEWEST_TO_SPARE_SOME 32 /* ports, for the faster links alone to show the leaves */
#define ONE_HOP_SPREAD 1.25f    /* a path through a spine is slower than this times the nearest */

struct clustering {
    struct fs_rail_work *work;
    bool by_latency;
    float near_latency;
    float usual_gbps; /* between the faster links */
    int *labels;      /* by node: a cluster, known by its first node, or FS_NONE */
    int *scores;      /* by cluster; zero between uses */
    int *spare;       /* by node */
};

/* A slower link that any path can fill looks near to everyone. */
static bool hides_distance(const struct clustering *clustering, uint32_t node)
{
    const struct fs_rail_survey *rail = clustering->work->rail;
    return !clustering->by_latency && rail->measured_ports >= FEWEST_TO_SPARE_SOME &&
           rail->ports[node].speed < rail->far_speed &&
           clustering->usual_gbps >= fs_same_rate(clustering->work) * rail->ports[node].full;
}

static bool takes_part(const struct clustering *clustering, uint32_t node)
{
    const struct fs_rail_survey *rail = clustering->work->rail;
    return clustering->by_latency ? rail->ports[node].latency_us > 0
                                  : fs_is_sound(rail, node) && !hides_distance(clustering, node);
}

/* 1 for a near cell, less than 0 for a far one and 0 for one that does not tell. */
static int vote(const struct clustering *clustering, uint32_t node, const struct fs_edge *edge)
{
    const struct fs_rail_work *work = clustering->work;
    if (!takes_part(clustering, edge->peer) ||
        isnan(clustering->by_latency ? edge->latency_us : edge->gbps))
        return 0;
    bool near = clustering->by_latency
                    ? edge->latency_us <= clustering->near_latency
                    : fs_edge_share(work->rail, node, edge) >= fs_same_rate(work);
    return near ? 1 : -FAR_PENALTY;
}

static int compare_degrees(const void *left, const void *right, void *degrees)
{
    int a = *(const int *)left;
    int b = *(const int *)right;
    int order = ((const int *)degrees)[a] - ((const int *)degrees)[b];
    return order ? order : a - b;
}

/* A lightly loaded path between leaves looks near, so start from nodes with few near partners. */
static void seed_clusters(struct clustering *clustering)
{
    const struct fs_matrix *matrix = &clustering->work->matrix;
    uint32_t nodes = clustering->work->run->node_count;
    int *order = clustering->spare;
    for (uint32_t node = 0; node < nodes; node++) {
        order[node] = (int)node;
        clustering->labels[node] = FS_NONE;
        FS_EACH_PORT_EDGE (edge, matrix, node)
            clustering->scores[node] += vote(clustering, node, edge) > 0;
    }
    qsort_r(order, nodes, sizeof *order, compare_degrees, clustering->scores);
    memset(clustering->scores, 0, nodes * sizeof *clustering->scores);
    for (uint32_t i = 0; i < nodes; i++) {
        uint32_t node = (uint32_t)order[i];
        if (clustering->labels[node] != FS_NONE || !takes_part(clustering, node))
            continue;
        clustering->labels[node] = (int)node;
        FS_EACH_PORT_EDGE (edge, matrix, node)
            if (clustering->labels[edge->peer] == FS_NONE && vote(clustering, node, edge) > 0)
                clustering->labels[edge->peer] = (int)node;
    }
}

static void add_votes(struct clustering *clustering, uint32_t node)
{
    FS_EACH_PORT_EDGE (edge, &clustering->work->matrix, node)
        if (clustering->labels[edge->peer] != FS_NONE)
            clustering->scores[clustering->labels[edge->peer]] += vote(clustering, node, edge);
}

/* The cluster with the most votes, or FS_NONE if none has any. Clears the votes. */
static int take_winner(struct clustering *clustering, int preferred)
{
    uint32_t nodes = clustering->work->run->node_count;
    int winner = preferred;
    int most = preferred == FS_NONE ? 0 : clustering->scores[preferred];
    for (uint32_t cluster = 0; cluster < nodes; cluster++) {
        if (clustering->scores[cluster] > FS_MAX(most, 0)) {
            most = clustering->scores[cluster];
            winner = (int)cluster;
        }
    }
    memset(clustering->scores, 0, nodes * sizeof *clustering->scores);
    return most > 0 ? winner : FS_NONE;
}

static bool move_nodes(struct clustering *clustering)
{
    bool moved = false;
    for (uint32_t node = 0; node < clustering->work->run->node_count; node++) {
        if (!takes_part(clustering, node))
            continue;
        add_votes(clustering, node);
        int winner = take_winner(clustering, clustering->labels[node]);
        moved |= winner != clustering->labels[node];
        clustering->labels[node] = winner;
    }
    return moved;
}

/* Where cells are missing, a leaf is seeded in several pieces. */
static bool merge_clusters(struct clustering *clustering)
{
    uint32_t nodes = clustering->work->run->node_count;
    int *labels = clustering->labels;
    bool merged = false;
    memset(clustering->spare, 0, nodes * sizeof *clustering->spare);
    for (uint32_t first = 0; first < nodes; first++) {
        int cluster = labels[first];
        if (cluster == FS_NONE || clustering->spare[cluster]++)
            continue;
        for (uint32_t node = first; node < nodes; node++)
            if (labels[node] == cluster)
                add_votes(clustering, node);
        clustering->scores[cluster] = 0;
        int winner = take_winner(clustering, FS_NONE);
        for (uint32_t node = first; winner != FS_NONE && node < nodes; node++)
            if (labels[node] == cluster)
                labels[node] = winner;
        merged |= winner != FS_NONE;
    }
    return merged;
}

/* Clusters can be drawn in any matrix. They are groups only if they explain it. */
static bool explains_matrix(const struct clustering *clustering)
{
    const int *labels = clustering->labels;
    double votes[2] = {0};
    double near[2] = {0};
    uint32_t grouped = 0;
    uint32_t telling = 0;
    for (uint32_t node = 0; node < clustering->work->run->node_count; node++) {
        telling +=
            clustering->work->rail->ports[node].cells > 0 && !hides_distance(clustering, node);
        if (labels[node] == FS_NONE)
            continue;
        grouped++;
        FS_EACH_EDGE (edge, &clustering->work->matrix, node, FS_TX) {
            int said = labels[edge->peer] == FS_NONE ? 0 : vote(clustering, node, edge);
            bool inside = labels[node] == labels[edge->peer];
            votes[inside] += said != 0;
            near[inside] += said > 0;
        }
    }
    double most_near_outside = clustering->by_latency ? 0.1 : 0.5;
    return 2 * grouped >= telling && votes[false] > 0 && near[true] >= 0.9 * votes[true] &&
           near[false] <= most_near_outside * votes[false];
}

static bool cluster(struct clustering *clustering)
{
    seed_clusters(clustering);
    for (int turn = 0; turn < REFINEMENTS; turn++) {
        bool moved = move_nodes(clustering);
        if (!merge_clusters(clustering) && !moved)
            break;
    }
    return explains_matrix(clustering);
}

static bool cluster_by_latency(struct clustering *clustering)
{
    struct fs_rail_work *work = clustering->work;
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        float lowest = INFINITY;
        FS_EACH_PORT_EDGE (edge, &work->matrix, node)
            lowest = edge->latency_us < lowest ? edge->latency_us : lowest;
        if (isfinite(lowest))
            work->values[count++] = lowest;
    }
    clustering->by_latency = true;
    clustering->near_latency = ONE_HOP_SPREAD * fs_quantile(work->values, count, 0.5);
    return count >= 6 && cluster(clustering);
}

static bool cluster_by_rate(struct clustering *clustering)
{
    struct fs_rail_work *work = clustering->work;
    if (work->rail->measured_ports < 4 || !fs_matrix_is_dense(work))
        return false;
    clustering->by_latency = false;
    clustering->usual_gbps = fs_quantile(work->values, fs_gather_far_samples(work, 1), 0.5);
    return cluster(clustering);
}

static bool label_by_leaf(struct clustering *clustering)
{
    const struct fs_run *run = clustering->work->run;
    int *firsts = clustering->spare;
    uint32_t leaves = 0;
    for (uint32_t node = 0; node < run->node_count; node++) {
        const char *leaf = run->nodes[node].leaf;
        uint32_t known = leaves;
        while (known > 0 && strcmp(run->nodes[firsts[known - 1]].leaf, leaf) != 0)
            known--;
        if (known == 0 && *leaf) {
            firsts[leaves++] = (int)node;
            known = leaves;
        }
        clustering->labels[node] = known ? firsts[known - 1] : FS_NONE;
    }
    return leaves > 0;
}

/* Numbers the groups in the order of their first nodes. */
static void adopt_labels(struct clustering *clustering)
{
    struct fs_rail_survey *rail = clustering->work->rail;
    int *numbers = clustering->scores;
    for (uint32_t node = 0; node < clustering->work->run->node_count; node++) {
        int label = clustering->labels[node];
        if (label == FS_NONE)
            continue;
        if (numbers[label] == 0)
            numbers[label] = (int)++rail->group_count;
        rail->ports[node].group = numbers[label] - 1;
        rail->placed_ports++;
    }
}

bool fs_survey_groups(struct fs_rail_work *work)
{
    size_t nodes = work->run->node_count;
    int *arrays = calloc(3 * nodes + 1, sizeof *arrays);
    if (!arrays)
        return false;
    struct clustering clustering = {
        .work = work, .labels = arrays, .scores = arrays + nodes, .spare = arrays + 2 * nodes};
    struct fs_rail_survey *rail = work->rail;
    for (size_t node = 0; work->donor && node < nodes; node++)
        clustering.labels[node] =
            work->donor->ports[node].group_is_guess ? FS_NONE : work->donor->ports[node].group;
    if (work->donor)
        rail->group_source = work->donor->group_source;
    else if (label_by_leaf(&clustering))
        rail->group_source = FS_GROUPS_GIVEN;
    else if (cluster_by_latency(&clustering))
        rail->group_source = FS_GROUPS_BY_LATENCY;
    else if (cluster_by_rate(&clustering))
        rail->group_source = FS_GROUPS_BY_RATE;
    if (rail->group_source != FS_NO_GROUPS)
        adopt_labels(&clustering);
    free(arrays);
    rail->groups = calloc(rail->group_count + 1, sizeof *rail->groups);
    return rail->groups != NULL;
}
