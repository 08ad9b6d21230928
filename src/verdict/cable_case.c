#include "verdict/cable_case.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

enum touch {
    UNASKED,
    CLEAR,
    TOUCHES,
};

struct sieve {
    const struct fs_cable_blame *blame;
    uint8_t **touches; /* by leaf and rail, once asked for; then by receiving node */
    bool failed;
};

static bool route_touches(const struct fs_cable_blame *blame, size_t src, size_t dst)
{
    struct fs_route route;
    if (!fs_wiring_route(blame->wiring, src, dst, 0, &route))
        return blame->wiring->leaves[src] != blame->wiring->leaves[dst];
    for (uint32_t i = 0; i < route.length; i++) {
        const uint32_t *ways;
        size_t width = fs_wiring_ways(blame->wiring, &route.legs[i], &ways);
        for (size_t k = 0; k < width; k++) {
            int dead_end = fs_wiring_dead_end(blame->wiring,
                                              fs_way_from(blame->wiring->fabric, ways[k])->device);
            if (blame->ways[ways[k]] != FS_WAY_UNBLAMED ||
                (dead_end >= 0 && blame->ways[dead_end] != FS_WAY_UNBLAMED))
                return true;
        }
    }
    return false;
}

/* A sweep's flows take the same routes from every port of a leaf. */
static bool touches(struct sieve *sieve, size_t src, size_t dst)
{
    const struct fs_wiring *wiring = sieve->blame->wiring;
    uint32_t rails = wiring->run->rail_count;
    if (wiring->leaves[src] < 0)
        return false;
    uint8_t **row = &sieve->touches[(size_t)wiring->leaves[src] * rails + src % rails];
    if (!*row && !(*row = calloc(wiring->run->node_count, 1))) {
        sieve->failed = true;
        return false;
    }
    uint8_t *known = &(*row)[dst / rails];
    if (*known == UNASKED)
        *known =
            wiring->leaves[dst] >= 0 && route_touches(sieve->blame, src, dst) ? TOUCHES : CLEAR;
    return *known == TOUCHES;
}

/*
 * Fast cells go with the slow ones, or a leaf with a bad cable would look better than the others.
 * A cell stays if it shows what a port that is slow by itself can do.
 */
static bool is_left_out(struct sieve *sieve, const struct fs_cell *cell, size_t src, size_t dst)
{
    const struct fs_cable_evidence *evidence = sieve->blame->evidence;
    if (!touches(sieve, src, dst) && !touches(sieve, dst, src))
        return false;
    float level = fminf(fs_port_level(evidence, src), fs_port_level(evidence, dst));
    return level >= evidence->slow * evidence->typical_gbps ||
           (level > 0 && !(cell->gbps >= evidence->slow * level));
}

static bool sift_cells(struct fs_cable_case *cables, const struct fs_run *run)
{
    size_t rows = cables->wiring->fabric->device_count * run->rail_count;
    struct sieve sieve = {cables->blame, calloc(rows + 1, sizeof(uint8_t *)), false};
    cables->left_out = calloc(run->cell_count + 1, sizeof *cables->left_out);
    cables->ports = calloc(cables->wiring->port_count + 1, sizeof *cables->ports);
    bool ready = sieve.touches && cables->left_out && cables->ports;
    for (size_t i = 0;
         ready && i < run->cell_count && run->steps[run->cells[i].step].phase == FS_PHASE_SWEEP;
         i++) {
        const struct fs_cell *cell = &run->cells[i];
        const size_t ends[] = {fs_port_index(run, cell->src, cell->rail),
                               fs_port_index(run, cell->dst, cell->rail)};
        cables->left_out[i] = is_left_out(&sieve, cell, ends[0], ends[1]);
        for (int side = 0; side < 2; side++) {
            struct fs_cell_counts *counts = &cables->ports[ends[side]];
            *(cables->left_out[i] ? &counts->left_out : &counts->kept) += 1;
        }
    }
    for (size_t i = 0; sieve.touches && i < rows; i++)
        free(sieve.touches[i]);
    free(sieve.touches);
    return ready && !sieve.failed && !cables->wiring->failed;
}

static uint32_t count_uplinks(const struct fs_cable_evidence *evidence, int leaf, bool only_proven)
{
    const struct fs_wiring *wiring = evidence->wiring;
    uint32_t count = 0;
    for (uint32_t i = wiring->first_ways[leaf]; i < wiring->first_ways[leaf + 1]; i++) {
        uint32_t way = wiring->ways[i];
        count += fs_cable_joins_switches(wiring->fabric, way / 2) &&
                 (!only_proven ||
                  (fs_way_is_proven(evidence, way) && fs_way_is_proven(evidence, way ^ 1)));
    }
    return count;
}

static uint32_t most_uplinks(const struct fs_cable_evidence *evidence)
{
    uint32_t most = 0;
    for (size_t device = 0; device < evidence->wiring->fabric->device_count; device++)
        if (evidence->wiring->tiers[device] == 1)
            most = FS_MAX(most, count_uplinks(evidence, (int)device, false));
    return most;
}

bool fs_cable_case_open(struct fs_cable_case *cables, const struct fs_run *run, double threshold)
{
    *cables = (struct fs_cable_case){.wiring = fs_wiring_create(run)};
    cables->blame = cables->wiring ? fs_cable_blame_create(cables->wiring, threshold, true) : NULL;
    if (!cables->blame)
        return false;
    cables->most_uplinks = most_uplinks(cables->blame->evidence);
    return cables->blame->fault_count == 0 || sift_cells(cables, run);
}

void fs_cable_case_close(struct fs_cable_case *cables)
{
    fs_cable_blame_destroy(cables->blame);
    fs_wiring_destroy(cables->wiring);
    free(cables->left_out);
    free(cables->ports);
}

bool fs_uplinks_are_proven(const struct fs_cable_case *cables, size_t port)
{
    const struct fs_cable_evidence *evidence = cables->blame->evidence;
    const struct fs_wiring *wiring = cables->wiring;
    /* What traces alone show as one cable may be several, of which one is bad or missing. */
    if (wiring->leaves[port] < 0 || !evidence->chosen || fs_wiring_is_traced(wiring) ||
        !fs_cables_routes_hold(evidence))
        return false;
    uint32_t proven = count_uplinks(evidence, wiring->leaves[port], true);
    return proven > 0 && proven == cables->most_uplinks;
}

/* Whether collisions on known routes and bad cables account for nearly all of its slow cells. */
static bool is_explained(const struct fs_cable_evidence *sweep, const struct fs_finding *finding)
{
    if (!sweep || !fs_wiring_knows_routes(sweep->wiring) || sweep->collisions == 0)
        return false;
    if (finding->kind == FS_KIND_SLOW_PATHS)
        return 10 * (sweep->unexplained + sweep->near_halved) <= sweep->collisions;
    if (finding->kind != FS_KIND_PARTLY_SLOW || finding->rail == FS_NONE)
        return false;
    size_t port =
        fs_port_index(sweep->wiring->run, (uint32_t)finding->node, (uint32_t)finding->rail);
    const struct fs_end_evidence *end = &sweep->ends[port];
    return fs_port_ran_well(sweep, port) && 10 * end->unexplained <= end->readings[0];
}

static bool is_excused(const struct fs_cable_case *cables, const struct fs_finding *finding)
{
    if (finding->node == FS_NONE || finding->rail == FS_NONE)
        return finding->kind == FS_KIND_NO_DATA;
    const struct fs_cable_evidence *evidence = cables->blame->evidence;
    size_t port =
        fs_port_index(cables->wiring->run, (uint32_t)finding->node, (uint32_t)finding->rail);
    const struct fs_cell_counts *counts = &cables->ports[port];
    if (finding->kind == FS_KIND_NOT_MEASURED)
        return counts->left_out > 0;
    return finding->kind == FS_KIND_LOSSY && 3 * counts->left_out >= counts->kept &&
           evidence->ends[port].unexplained == 0 && fs_port_ran_well(evidence, port);
}

void fs_excuse_by_cables(const struct fs_cable_case *cables, struct fs_verdict *verdict)
{
    for (struct fs_finding *finding = verdict->findings;
         finding && finding < verdict->findings + verdict->finding_count; finding++)
        if (is_explained(cables->blame->sweep, finding) ||
            (cables->left_out && is_excused(cables, finding)))
            finding->kind = FS_KIND_WITHDRAWN;
}
