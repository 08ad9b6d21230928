/* A failed or corrupt cell has two ends. This decides which of them it counts against. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "evidence/stages.h"

struct record {
    int64_t last_worked; /* the last step after which a direction only failed; -1 for never */
    uint32_t corrupt;
};

static bool edge_failed(const struct fs_edge *edge)
{
    return !fs_status_has_rate(edge->status);
}

static struct record read_record(const struct fs_rail_work *work, uint32_t node)
{
    struct record record = {.last_worked = INT64_MAX};
    for (unsigned side = 0; side < FS_SIDES; side++) {
        int64_t worked = -1;
        bool ends_failing = false;
        FS_EACH_EDGE (edge, &work->matrix, node, side) {
            ends_failing = edge_failed(edge);
            worked = ends_failing ? worked : edge->step;
            record.corrupt += edge->status == FS_STATUS_CORRUPT;
        }
        if (ends_failing)
            record.last_worked = FS_MIN(record.last_worked, worked);
    }
    return record;
}

/*
 * An end that has not worked since is to blame, and of two the one that stopped first. If both
 * have worked since, or the cells have no order, or one fails far more often, then that one is.
 */
static bool is_to_blame(const struct fs_rail_work *work, const struct record *records,
                        uint32_t node, const struct fs_edge *edge)
{
    const struct fs_port_survey *own = &work->rail->ports[node];
    const struct fs_port_survey *far = &work->rail->ports[edge->peer];
    int64_t own_last = records[node].last_worked;
    int64_t far_last = records[edge->peer].last_worked;
    if (work->run->nodes[edge->peer].state != FS_NODE_OK)
        return false;
    double own_share = (double)own->failed_cells / own->cells;
    double far_share = (double)far->failed_cells / far->cells;
    bool lopsided = fmax(own_share, far_share) > 2 * fmin(own_share, far_share) &&
                    (own_share > far_share ? own : far)->failed_cells >= 6;
    if (!lopsided && !fs_is_bare_matrix(work->run) && FS_MIN(own_last, far_last) < edge->step)
        return own_last <= far_last;
    return (own_share > far_share && (lopsided || own->failed_cells > far->failed_cells)) ||
           own->failed_cells == own->cells;
}

static void charge_port(struct fs_rail_work *work, const struct record *records, uint32_t node)
{
    struct fs_port_survey *port = &work->rail->ports[node];
    int first_peer = FS_NONE;
    bool still_failing = false;
    for (unsigned side = 0; side < FS_SIDES; side++) {
        FS_EACH_EDGE (edge, &work->matrix, node, side) {
            if (edge->status == FS_STATUS_CORRUPT &&
                records[node].corrupt >= records[edge->peer].corrupt)
                port->concerns |= FS_CORRUPTED;
            if (!edge_failed(edge) || !is_to_blame(work, records, node, edge))
                continue;
            port->failures[side]++;
            still_failing |= records[node].last_worked < edge->step;
            port->failed_with_several |= first_peer != FS_NONE && first_peer != edge->peer;
            first_peer = first_peer == FS_NONE ? edge->peer : first_peer;
        }
    }
    if (port->failed_with_several || (still_failing && !fs_is_bare_matrix(work->run)))
        port->concerns |= FS_FAILING;
}

static void list_failed_paths(struct fs_rail_work *work, uint32_t node)
{
    struct fs_rail_survey *rail = work->rail;
    FS_EACH_EDGE (edge, &work->matrix, node, FS_TX) {
        if (!edge_failed(edge) || rail->ports[node].failed_with_several ||
            rail->ports[edge->peer].failed_with_several ||
            !fs_run_port_usable(work->run, node, work->index) ||
            !fs_run_port_usable(work->run, edge->peer, work->index))
            continue;
        rail->failed_path_cells++;
        fs_survey_add_path(rail, (struct fs_path){.src = (uint16_t)node,
                                                  .dst = edge->peer,
                                                  .status = edge->status,
                                                  .gbps = NAN,
                                                  .expected_gbps = NAN});
    }
}

bool fs_survey_failures(struct fs_rail_work *work)
{
    uint32_t nodes = work->run->node_count;
    struct record *records = calloc(nodes + 1, sizeof *records);
    if (!records)
        return false;
    for (uint32_t node = 0; node < nodes; node++)
        records[node] = read_record(work, node);
    for (uint32_t node = 0; node < nodes; node++)
        if (work->rail->ports[node].failed_cells > 0 || records[node].corrupt > 0)
            charge_port(work, records, node);
    for (uint32_t node = 0; node < nodes; node++)
        if (work->rail->ports[node].failed_cells > 0)
            list_failed_paths(work, node);
    free(records);
    return true;
}
