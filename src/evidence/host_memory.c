#include "evidence/host_memory.h"

#include <stdlib.h>

/* Where no port on the rail has a rate from its GPU, to have any is all that can be shown. */
static bool is_fine(const struct fs_survey *survey, const struct fs_cell *cell, uint32_t node)
{
    const struct fs_rail_survey *rail = &survey->rails[cell->rail];
    float due = fs_healthy_limit(survey->threshold, rail->noise) * rail->ports[node].full;
    return fs_status_has_rate(cell->status) && !(cell->gbps < due);
}

fs_host_trials *fs_host_trials_create(const struct fs_survey *survey)
{
    const struct fs_run *run = survey->run;
    fs_host_trials *ports = calloc((size_t)run->node_count * run->rail_count + 1, sizeof *ports);
    if (!ports || run->host_cell_count == 0)
        return ports;
    for (const struct fs_cell *cell = run->host_cells;
         cell < run->host_cells + run->host_cell_count; cell++) {
        const uint16_t ends[FS_SIDES] = {cell->src, cell->dst};
        for (unsigned side = 0; side < FS_SIDES; side++) {
            struct fs_host_trial *trial = &ports[ends[side] * run->rail_count + cell->rail][side];
            trial->tries++;
            trial->corrupt += cell->status == FS_STATUS_CORRUPT;
            if (fs_status_has_rate(cell->status) &&
                (!trial->best || cell->gbps > trial->best->gbps)) {
                trial->best = cell;
                trial->fine = is_fine(survey, cell, ends[side]);
            }
        }
    }
    for (size_t i = run->cell_count; i > 0 && run->cells[i - 1].step > run->host_cells->step; i--) {
        const struct fs_cell *cell = &run->cells[i - 1];
        const uint16_t ends[FS_SIDES] = {cell->src, cell->dst};
        for (unsigned side = 0; side < FS_SIDES; side++) {
            struct fs_host_trial *trial = &ports[ends[side] * run->rail_count + cell->rail][side];
            if (trial->fine && cell->step > trial->best->step && cell->src == trial->best->src &&
                cell->dst == trial->best->dst) {
                trial->again = cell;
                trial->slow_again =
                    cell->status != FS_STATUS_LOCAL_ERROR && !is_fine(survey, cell, ends[side]);
            }
        }
    }
    return ports;
}

float fs_rail_host_gbps(const struct fs_run *run, uint32_t rail)
{
    float gbps = NAN;
    for (size_t i = 0; i < run->host_cell_count; i++)
        if (run->host_cells[i].rail == rail)
            gbps = fmaxf(gbps, run->host_cells[i].gbps);
    return gbps;
}
