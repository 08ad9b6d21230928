#include "topology/clusters.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define MOST_REFINEMENTS 8

struct member {
    uint32_t node;
    uint32_t near_votes, votes;
    uint64_t fingerprint; /* of its readings, to break ties by something other than its number */
    bool given;           /* and still where it was given */
};

/* A cluster's label is the rank of the member that founded it. */
struct election {
    struct fs_clustering *clustering;
    uint32_t nodes;
    struct member *members; /* by rank */
    int8_t *votes;          /* like matrix->edges */
    int *scores;            /* by label; zero between uses */
    bool *given;            /* by label: the file names it */
};

static int vote_of(const struct election *election, const struct fs_edge *edge)
{
    return election->votes[edge - election->clustering->matrix->edges];
}

/* Ports with few near partners come first: theirs are the least likely to be light far paths. */
static int compare_members(const void *left, const void *right, void *nodes)
{
    const struct member *a = left;
    const struct member *b = right;
    if (a->near_votes != b->near_votes)
        return a->near_votes < b->near_votes ? -1 : 1;
    if (a->fingerprint != b->fingerprint)
        return a->fingerprint < b->fingerprint ? -1 : 1;
    return fs_natural_compare(((const struct fs_node *)nodes)[a->node].name,
                              ((const struct fs_node *)nodes)[b->node].name);
}

static void cast_votes(struct election *election)
{
    const struct fs_clustering *clustering = election->clustering;
    for (uint32_t node = 0; node < election->nodes; node++) {
        struct member *member = &election->members[node];
        member->node = node;
        for (unsigned side = 0; side < FS_SIDES; side++) {
            FS_EACH_EDGE (edge, clustering->matrix, node, side) {
                enum fs_vote vote = clustering->vote(clustering->context, node, side, edge);
                election->votes[edge - clustering->matrix->edges] = (int8_t)vote;
                member->near_votes += vote == FS_VOTE_NEAR;
                member->votes += vote != FS_VOTE_NONE;
                member->fingerprint += edge->gbps > 0 ? (uint64_t)(1e9 * edge->gbps) : 0;
            }
        }
    }
    qsort_r(election->members, election->nodes, sizeof *election->members, compare_members,
            clustering->run->nodes);
}

static void take_given(struct election *election)
{
    const struct fs_clustering *clustering = election->clustering;
    int *founders = election->scores; /* by given label: one more than a rank */
    for (uint32_t rank = 0; rank < election->nodes; rank++) {
        struct member *member = &election->members[rank];
        int given = clustering->given[member->node];
        member->given = given != FS_NONE;
        if (member->given && founders[given] == 0) {
            founders[given] = (int)rank + 1;
            election->given[rank] = true;
        }
        clustering->labels[member->node] = member->given ? founders[given] - 1 : FS_NONE;
    }
    memset(founders, 0, election->nodes * sizeof *founders);
}

/* A label that no port has. There is one, since the port that asks has none. */
static int free_label(const struct election *election, uint32_t rank)
{
    for (uint32_t turn = 0;; turn++) {
        int label = (int)((rank + turn) % election->nodes);
        uint32_t node = 0;
        while (node < election->nodes && election->clustering->labels[node] != label)
            node++;
        if (node == election->nodes)
            return label;
    }
}

static void add_votes(struct election *election, uint32_t node)
{
    const int *labels = election->clustering->labels;
    FS_EACH_PORT_EDGE (edge, election->clustering->matrix, node)
        if (labels[edge->peer] != FS_NONE)
            election->scores[labels[edge->peer]] += vote_of(election, edge);
}

/* The cluster with the most votes, or FS_NONE if none has any. Clears the votes. */
static int take_winner(struct election *election, int preferred)
{
    int winner = preferred;
    int most = preferred == FS_NONE ? 0 : election->scores[preferred];
    for (uint32_t label = 0; label < election->nodes; label++) {
        if (election->scores[label] > FS_MAX(most, 0)) {
            most = election->scores[label];
            winner = (int)label;
        }
    }
    memset(election->scores, 0, election->nodes * sizeof *election->scores);
    return most > 0 ? winner : FS_NONE;
}

static void found_cluster(struct election *election, uint32_t rank)
{
    int *labels = election->clustering->labels;
    uint32_t node = election->members[rank].node;
    FS_EACH_PORT_EDGE (edge, election->clustering->matrix, node) {
        if (labels[edge->peer] != FS_NONE || vote_of(election, edge) <= 0)
            continue;
        if (labels[node] == FS_NONE) {
            labels[node] = free_label(election, rank);
            election->given[labels[node]] = false;
        }
        labels[edge->peer] = labels[node];
    }
}

/* A port stays where the file puts it until its own readings there say otherwise. */
static bool move_member(struct election *election, uint32_t rank)
{
    struct member *member = &election->members[rank];
    int *label = &election->clustering->labels[member->node];
    int before = *label;
    add_votes(election, member->node);
    int at_home = before == FS_NONE ? 0 : election->scores[before];
    int winner = take_winner(election, before);
    bool drawn_away = election->clustering->reliable && winner != FS_NONE && winner != before &&
                      election->given[winner];
    if (member->given && at_home >= 0 && !drawn_away)
        return false;
    election->clustering->overruled += member->given;
    member->given = false;
    *label = winner;
    if (winner == FS_NONE)
        found_cluster(election, rank);
    return *label != before;
}

/* Where cells are missing, a leaf is founded in several pieces. */
static bool merge_cluster(struct election *election, int label)
{
    int *labels = election->clustering->labels;
    bool used = false;
    for (uint32_t node = 0; node < election->nodes; node++) {
        if (labels[node] == label)
            add_votes(election, node);
        used |= labels[node] == label;
    }
    election->scores[label] = 0;
    int winner = used ? take_winner(election, FS_NONE) : FS_NONE;
    if (winner == FS_NONE)
        return false;
    for (uint32_t node = 0; node < election->nodes; node++)
        if (labels[node] == label)
            labels[node] = winner;
    election->given[winner] |= election->given[label];
    return true;
}

static bool refine(struct election *election)
{
    bool changed = false;
    for (uint32_t rank = 0; rank < election->nodes; rank++)
        if (election->members[rank].votes > 0)
            changed |= move_member(election, rank);
    for (uint32_t label = 0; label < election->nodes; label++)
        if (election->clustering->reliable || election->clustering->in_pieces ||
            !election->given[label])
            changed |= merge_cluster(election, (int)label);
    return changed;
}

static bool explains_votes(const struct election *election)
{
    const struct fs_clustering *clustering = election->clustering;
    const int *labels = clustering->labels;
    double votes[2] = {0};
    double near[2] = {0};
    for (uint32_t node = 0; node < election->nodes; node++) {
        FS_EACH_EDGE (edge, clustering->matrix, node, FS_TX) {
            bool placed = labels[node] != FS_NONE && labels[edge->peer] != FS_NONE;
            bool inside = placed && labels[node] == labels[edge->peer];
            votes[inside] += (placed || clustering->reliable) && vote_of(election, edge) != 0;
            near[inside] += placed && vote_of(election, edge) > 0;
        }
    }
    if (clustering->reliable)
        return near[true] >= 0.9 * votes[true] && near[false] <= 0.1 * votes[false];
    uint32_t telling = 0;
    uint32_t placed = 0;
    for (uint32_t rank = 0; rank < election->nodes; rank++) {
        const struct member *member = &election->members[rank];
        telling += member->votes > 0;
        placed += member->votes > 0 && labels[member->node] != FS_NONE;
    }
    return 2 * placed >= telling && votes[false] > 0 && near[true] >= 0.9 * votes[true] &&
           near[false] <= 0.5 * votes[false];
}

bool fs_cluster(struct fs_clustering *clustering)
{
    uint32_t nodes = clustering->run->node_count;
    struct election election = {.clustering = clustering,
                                .nodes = nodes,
                                .members = calloc(nodes + 1, sizeof(struct member)),
                                .votes = malloc(clustering->matrix->edge_count + 1),
                                .scores = calloc(nodes + 1, sizeof(int)),
                                .given = calloc(nodes + 1, sizeof(bool))};
    bool ready = election.members && election.votes && election.scores && election.given;
    if (ready) {
        clustering->overruled = 0;
        cast_votes(&election);
        take_given(&election);
        for (int turn = 0; turn < MOST_REFINEMENTS && refine(&election); turn++)
            continue;
        clustering->explains = explains_votes(&election);
    }
    free(election.members);
    free(election.votes);
    free(election.scores);
    free(election.given);
    return ready;
}
