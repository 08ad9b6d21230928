#include "model/matrix.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

bool fs_cell_is_evidence(const struct fs_run *run, const struct fs_cell *cell)
{
    return cell->status != FS_STATUS_LOCAL_ERROR &&
           fs_run_port(run, cell->src, cell->rail)->info.state != FS_PORT_BUSY &&
           fs_run_port(run, cell->dst, cell->rail)->info.state != FS_PORT_BUSY;
}

float fs_cell_free_gbps(const struct fs_cell *cell)
{
    return cell->flags & FS_CELL_PACED ? NAN : cell->gbps;
}

static bool belongs(const struct fs_matrix *matrix, const struct fs_run *run,
                    const struct fs_cell *cell, uint32_t rail)
{
    return cell->rail == rail && run->steps[cell->step].phase == FS_PHASE_SWEEP &&
           fs_cell_is_evidence(run, cell) &&
           !(matrix->left_out && matrix->left_out[cell - run->cells]);
}

struct fs_edge fs_edge_to(const struct fs_cell *cell, uint16_t peer)
{
    float gbps = fs_cell_free_gbps(cell);
    float percent = 100 * cell->slowest_gbps / gbps;
    return (struct fs_edge){
        .gbps = gbps,
        .latency_us = cell->latency_us,
        .step = cell->step,
        .peer = peer,
        .status = cell->status,
        .floor = percent >= 0 ? (uint8_t)FS_MIN(percent, 100) : FS_NO_FLOOR,
    };
}

bool fs_matrix_build(struct fs_matrix *matrix, const struct fs_run *run, uint32_t rail)
{
    size_t lists = (size_t)run->node_count * FS_SIDES;
    matrix->timed =
        run->source != FS_SOURCE_IMPORT ||
        fs_facts_equal(&run->settings, "import-steps", "given") ||
        (run->step_count > 0 && run->steps[run->step_count - 1].phase != FS_PHASE_SWEEP);
    free(matrix->first);
    matrix->first = calloc(lists + 2, sizeof *matrix->first);
    if (!matrix->first)
        return false;

    /* A counting sort. Filling moves each start from first[list + 1] to where the next begins. */
    size_t *next = matrix->first + 1;
    const struct fs_cell *end = run->cell_count ? run->cells + run->cell_count : run->cells;
    for (const struct fs_cell *cell = run->cells; cell != end; cell++) {
        if (belongs(matrix, run, cell, rail)) {
            next[cell->src * FS_SIDES + FS_TX + 1]++;
            next[cell->dst * FS_SIDES + FS_RX + 1]++;
        }
    }
    for (size_t list = 0; list < lists; list++)
        next[list + 1] += next[list];
    matrix->edge_count = next[lists];
    if (!FS_RESERVE(matrix->edges, matrix->edge_capacity, matrix->edge_count + 1))
        return false;
    for (const struct fs_cell *cell = run->cells; cell != end; cell++) {
        if (belongs(matrix, run, cell, rail)) {
            matrix->edges[next[cell->src * FS_SIDES + FS_TX]++] = fs_edge_to(cell, cell->dst);
            matrix->edges[next[cell->dst * FS_SIDES + FS_RX]++] = fs_edge_to(cell, cell->src);
        }
    }
    return true;
}

void fs_matrix_clear(struct fs_matrix *matrix)
{
    free(matrix->first);
    free(matrix->edges);
    *matrix = (struct fs_matrix){0};
}
