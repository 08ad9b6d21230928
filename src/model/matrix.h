/* One rail's sweep cells, listed by port, so that every rule costs time linear in the cells. */
#ifndef FS_MODEL_MATRIX_H
#define FS_MODEL_MATRIX_H

#include "model/run.h"

enum fs_side {
    FS_TX,
    FS_RX,
    FS_SIDES,
};

/* A cell as one of its two ports sees it. */
struct fs_edge {
    float gbps; /* NAN without a rate that can be compared */
    float latency_us;
    uint32_t step;
    uint16_t peer;
    uint8_t status;
    uint8_t floor; /* the slowest slice in percent of the rate, or FS_NO_FLOOR */
};

#define FS_NO_FLOOR UINT8_MAX

/* All zero is empty, and the next rail reuses the arrays. */
struct fs_matrix {
    size_t *first; /* by node and side: where its edges start. They are in step order */
    struct fs_edge *edges;
    size_t edge_count, edge_capacity;
    const bool *left_out; /* by cell: a bad cable speaks for it. Borrowed; NULL for none */
    bool timed;           /* the cells of one step ran together, which an import may not know */
};

bool fs_matrix_build(struct fs_matrix *matrix, const struct fs_run *run, uint32_t rail);
void fs_matrix_clear(struct fs_matrix *matrix);

/* Whether a cell says anything of its ports: not if one was busy, or lacked a resource. */
bool fs_cell_is_evidence(const struct fs_run *run, const struct fs_cell *cell);

/* The cell's rate, or NAN if it has none or was held down on purpose. */
float fs_cell_free_gbps(const struct fs_cell *cell);

struct fs_edge fs_edge_to(const struct fs_cell *cell, uint16_t peer);

static inline const struct fs_edge *fs_edges(const struct fs_matrix *matrix, uint32_t node,
                                             unsigned side)
{
    return &matrix->edges[matrix->first[(size_t)node * FS_SIDES + side]];
}

#define FS_EACH_EDGE(edge, matrix, node, side)                             \
    for (const struct fs_edge *(edge) = fs_edges(matrix, node, side),      \
                              *end_ = fs_edges(matrix, node, (side) + 1u); \
         (edge) < end_; (edge)++)

/* The edges of both sides: those sent, then those received. */
#define FS_EACH_PORT_EDGE(edge, matrix, node)                           \
    for (const struct fs_edge *(edge) = fs_edges(matrix, node, FS_TX),  \
                              *end_ = fs_edges(matrix, node, FS_SIDES); \
         (edge) < end_; (edge)++)

#endif
