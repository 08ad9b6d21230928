#include "evidence/cable_loads.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

bool fs_loads_open(struct fs_loads *loads, struct fs_cable_evidence *evidence)
{
    *loads = (struct fs_loads){.evidence = evidence};
    loads->ports = calloc(evidence->wiring->port_count + 1, sizeof *loads->ports);
    loads->leg_capacity = evidence->leg_count + 1;
    loads->legs = calloc(loads->leg_capacity, sizeof *loads->legs);
    loads->failed = !loads->ports || !loads->legs;
    struct fs_route all = {{evidence->wiring->way_count}, 1};
    return fs_loads_cover(loads, &all);
}

bool fs_loads_close(struct fs_loads *loads)
{
    free(loads->readings);
    free(loads->legs);
    free(loads->ports);
    return !loads->failed && !loads->evidence->wiring->failed;
}

bool fs_loads_cover(struct fs_loads *loads, const struct fs_route *route)
{
    struct fs_cable_evidence *evidence = loads->evidence;
    for (uint32_t i = 0; i < route->length && !loads->failed; i++) {
        size_t needed = (size_t)route->legs[i] + 1;
        if (needed <= evidence->leg_count)
            continue;
        loads->failed = !FS_RESERVE(evidence->legs, evidence->leg_capacity, needed) ||
                        !FS_RESERVE(loads->legs, loads->leg_capacity, needed);
        for (; !loads->failed && evidence->leg_count < needed; evidence->leg_count++) {
            evidence->legs[evidence->leg_count] = (struct fs_leg_evidence){.room = 1};
            loads->legs[evidence->leg_count] = (struct fs_load){0};
        }
    }
    return !loads->failed;
}

static void add_reading(struct fs_loads *loads, struct fs_routed reading, bool with_route)
{
    if (!FS_RESERVE(loads->readings, loads->capacity, loads->count + 1)) {
        loads->failed = true;
        return;
    }
    for (int side = 0; side < 2; side++) {
        struct fs_port_load *port = &loads->ports[side ? reading.dst : reading.src][side];
        *port =
            (struct fs_port_load){loads->stamp, port->stamp == loads->stamp ? port->flows + 1 : 1,
                                  (uint32_t)loads->count};
    }
    reading.known = with_route &&
                    fs_wiring_route(loads->evidence->wiring, reading.src, reading.dst,
                                    reading.label, &reading.route) &&
                    fs_loads_cover(loads, &reading.route);
    if (!reading.known)
        reading.route.length = 0;
    for (uint32_t i = 0; i < reading.route.length && !isnan(reading.gbps); i++) {
        struct fs_load *load = &loads->legs[reading.route.legs[i]];
        if (load->stamp != loads->stamp)
            *load = (struct fs_load){.stamp = loads->stamp};
        float allowed = fs_routed_expected(loads->evidence, &reading);
        float typical = loads->evidence->typical_gbps;
        load->offered_gbps += allowed < loads->evidence->slow * typical ? allowed : typical;
        load->flows++;
        load->short_flows += fs_routed_is_short(loads->evidence, &reading);
        load->gbps += reading.gbps;
        load->slowed |= fs_routed_is_slow(loads->evidence, &reading);
    }
    loads->readings[loads->count++] = reading;
}

static void take_passages(struct fs_loads *loads, const struct fs_run *run, bool with_routes)
{
    uint32_t step = run->passages[loads->next].step;
    loads->crowded = run->steps[step].offset == FS_CROWDED_STEP;
    for (; loads->next < run->passage_count && run->passages[loads->next].step == step;
         loads->next++) {
        const struct fs_passage *passage = &run->passages[loads->next];
        bool counted = passage->retransmits >= 0 && passage->packets > 0;
        float lost = (float)passage->retransmits;
        struct fs_routed reading = {
            .src = (uint32_t)fs_port_index(run, passage->src, passage->rail),
            .dst = (uint32_t)fs_port_index(run, passage->dst, passage->rail),
            .label = passage->label,
            .gbps = passage->gbps,
            .loss = counted ? lost / (passage->packets + lost) : NAN,
            .packets = passage->packets + lost};
        if (passage->status != FS_STATUS_LOCAL_ERROR && passage->label)
            add_reading(loads, reading, with_routes);
    }
}

static void take_cells(struct fs_loads *loads, const struct fs_run *run, bool with_routes)
{
    uint32_t step = run->cells[loads->next].step;
    for (; loads->next < run->cell_count && run->cells[loads->next].step == step; loads->next++) {
        const struct fs_cell *cell = &run->cells[loads->next];
        struct fs_routed reading = {.src = (uint32_t)fs_port_index(run, cell->src, cell->rail),
                                    .dst = (uint32_t)fs_port_index(run, cell->dst, cell->rail),
                                    .gbps = cell->gbps,
                                    .loss = NAN,
                                    .duplex = !(cell->flags & FS_CELL_ONE_WAY)};
        if (cell->status != FS_STATUS_LOCAL_ERROR && !(cell->flags & FS_CELL_PACED) &&
            run->steps[step].phase == FS_PHASE_SWEEP)
            add_reading(loads, reading, with_routes);
    }
}

bool fs_loads_next(struct fs_loads *loads, bool with_routes)
{
    const struct fs_run *run = loads->evidence->wiring->run;
    bool chosen = loads->evidence->chosen;
    if (loads->failed || loads->next == (chosen ? run->passage_count : run->cell_count)) {
        loads->next = 0;
        return false;
    }
    loads->stamp++;
    loads->count = 0;
    (chosen ? take_passages : take_cells)(loads, run, with_routes);
    return true;
}

const struct fs_routed *fs_coupled_reading(const struct fs_loads *loads,
                                           const struct fs_routed *reading)
{
    const struct fs_port_load *back = &loads->ports[reading->dst][0];
    if (!reading->duplex || back->stamp != loads->stamp)
        return NULL;
    const struct fs_routed *other = &loads->readings[back->reading];
    bool as_slow = other->gbps * loads->evidence->slow <= reading->gbps;
    return other->dst == reading->src && as_slow ? other : NULL;
}
