#include "render/counters.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"

#define NO_SIGNAL FS_SIGNAL_COUNT

/* A cell takes each signal from the end that counts it for traffic going that way. */
struct measure {
    const char *name, *title;
    enum fs_signal signals[FS_SIDES];
};

/* In the order in which they stand for PFC. */
enum {
    PAUSE_TIME,
    PAUSE_FRAMES,
    XMIT_WAIT,
    PFC_MEASURE_COUNT,
};

static const struct measure measures[] = {
    {"pause_time", "PFC pause time", {FS_SIGNAL_PAUSE_RX_US, FS_SIGNAL_PAUSE_TX_US}},
    {"pause_frames", "PFC pause frames", {FS_SIGNAL_PAUSE_RX_FRAMES, FS_SIGNAL_PAUSE_TX_FRAMES}},
    {"xmit_wait", "Transmit wait ticks", {FS_SIGNAL_XMIT_WAIT, NO_SIGNAL}},
    {"pause_storms", "Pause storms", {NO_SIGNAL, FS_SIGNAL_PAUSE_STORMS}},
    {"ecn_marks", "ECN marks", {NO_SIGNAL, FS_SIGNAL_ECN_MARKS}},
    {"cnp_sent", "CNPs sent", {NO_SIGNAL, FS_SIGNAL_CNP_SENT}},
    {"cnp_handled", "CNPs handled", {FS_SIGNAL_CNP_HANDLED, NO_SIGNAL}},
    {"discards", "Discards", {NO_SIGNAL, FS_SIGNAL_DISCARDS}},
    {"retransmits", "Retransmits", {FS_SIGNAL_RETRANSMITS, NO_SIGNAL}},
    {"sequence_errors", "Sequence errors", {NO_SIGNAL, FS_SIGNAL_SEQUENCE_ERRORS}},
    {"crc_errors", "CRC errors", {NO_SIGNAL, FS_SIGNAL_CRC_ERRORS}},
    {"symbol_errors", "Symbol errors", {NO_SIGNAL, FS_SIGNAL_SYMBOL_ERRORS}},
    {"fec_corrected_bits", "FEC corrected bits", {NO_SIGNAL, FS_SIGNAL_FEC_CORRECTED_BITS}},
    {"fec_corrected_blocks", "FEC corrected blocks", {NO_SIGNAL, FS_SIGNAL_FEC_CORRECTED_BLOCKS}},
    {"fec_uncorrectable", "FEC uncorrectable blocks", {NO_SIGNAL, FS_SIGNAL_FEC_UNCORRECTABLE}},
    {"link_flaps", "Link flaps", {NO_SIGNAL, FS_SIGNAL_LINK_FLAPS}},
    {"pcie_errors", "PCIe errors", {NO_SIGNAL, FS_SIGNAL_PCIE_ERRORS}},
    {"pcie_stalls", "PCIe stalls", {NO_SIGNAL, FS_SIGNAL_PCIE_STALLS}},
    {"host_discards", "Host discards", {NO_SIGNAL, FS_SIGNAL_HOST_DISCARDS}},
    {"module_faults", "Module faults", {NO_SIGNAL, FS_SIGNAL_MODULE_FAULTS}},
};

#define MEASURE_COUNT FS_COUNT(measures)
_Static_assert(MEASURE_COUNT + 2 == FS_SIGNAL_COUNT, "every signal needs a measure");

struct side_count {
    double total;
    double sampled_seconds;
    double latest;       /* the delta that ends at step `latest_end - 1` */
    float latest_rate;   /* NAN where that was not counted */
    uint32_t latest_end; /* 0 before the first */
    bool available;
    bool spoilt; /* saturated, reset or unreadable at some time */
};

struct layer {
    struct side_count *sides; /* see fs_port_side; NULL until needed */
    struct fs_merger *merger;
    size_t next_cell;
    bool moved, moved_in_a_pair, ranged;
};

struct fs_counter_maps {
    const struct fs_scene *scene;
    struct layer layers[MEASURE_COUNT];
    size_t measure_of[FS_SIGNAL_COUNT];
};

const char *fs_counter_map_name(size_t index)
{
    return index < MEASURE_COUNT ? measures[index].name : NULL;
}

struct fs_counter_maps *fs_counter_maps_create(const struct fs_scene *scene)
{
    struct fs_counter_maps *maps = calloc(1, sizeof *maps);
    if (!maps)
        return NULL;
    maps->scene = scene;
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
        for (enum fs_side side = 0; side < FS_SIDES; side++)
            if (measures[measure].signals[side] != NO_SIGNAL)
                maps->measure_of[measures[measure].signals[side]] = measure;
    return maps;
}

void fs_counter_maps_destroy(struct fs_counter_maps *maps)
{
    for (size_t measure = 0; maps && measure < MEASURE_COUNT; measure++) {
        free(maps->layers[measure].sides);
        fs_merger_destroy(maps->layers[measure].merger);
    }
    free(maps);
}

static bool port_counts(const struct fs_port *port, size_t measure, enum fs_side side)
{
    enum fs_signal signal = measures[measure].signals[side];
    return signal != NO_SIGNAL && (port->info.signals & FS_SIGNAL_BIT(signal));
}

static bool open_layer(struct fs_counter_maps *maps, size_t measure)
{
    const struct fs_run *run = maps->scene->run;
    struct layer *layer = &maps->layers[measure];
    if (layer->sides)
        return layer->merger != NULL;
    layer->sides = calloc(fs_port_side_count(run) + 1, sizeof *layer->sides);
    if (!layer->sides)
        return false;
    for (size_t i = 0; i < fs_port_side_count(run); i++)
        layer->sides[i].available = port_counts(&run->ports[i / FS_SIDES], measure, i % FS_SIDES);
    layer->merger = fs_merger_create(maps->scene, fs_picture_tiles(run));
    return layer->merger != NULL;
}

static double rate_of(size_t measure, double delta, double seconds)
{
    double rate = seconds > 0 ? delta / seconds : NAN;
    /* Priorities are paused independently, so their times can add up to more than the whole. */
    return measure == PAUSE_TIME ? FS_MIN(100, rate / 1e4) : rate;
}

static float rate_in_step(const struct side_count *side, uint32_t step)
{
    if (side->latest_end == step + 1)
        return side->latest_rate;
    return side->available ? 0 : NAN;
}

/* Puts the deltas seen so far on the pairs of the steps before `end_step`. */
static void settle_pairs(const struct fs_run *run, struct layer *layer, size_t end_step)
{
    for (; !layer->ranged && layer->next_cell < run->cell_count; layer->next_cell++) {
        const struct fs_cell *cell = &run->cells[layer->next_cell];
        if (cell->step >= end_step)
            return;
        if (!fs_cell_in_sweep(run, cell))
            continue;
        const struct side_count *src =
            &layer->sides[fs_port_side(run, cell->src, cell->rail, FS_TX)];
        const struct side_count *dst =
            &layer->sides[fs_port_side(run, cell->dst, cell->rail, FS_RX)];
        float rate = fmaxf(rate_in_step(src, cell->step), rate_in_step(dst, cell->step));
        layer->moved_in_a_pair |= rate > 0;
        if (isnan(rate))
            fs_merger_mark(layer->merger, cell, FS_MARK_UNAVAILABLE);
        else
            fs_merger_add(layer->merger, cell, rate);
    }
}

bool fs_counter_maps_add(struct fs_counter_maps *maps, const struct fs_counter *counter)
{
    const struct fs_run *run = maps->scene->run;
    size_t measure = maps->measure_of[counter->delta.signal];
    if (!open_layer(maps, measure))
        return false;
    struct layer *layer = &maps->layers[measure];
    layer->ranged |= counter->first_step != counter->last_step &&
                     run->steps[counter->first_step].phase == FS_PHASE_SWEEP;
    settle_pairs(run, layer, counter->last_step);

    bool sending = measures[measure].signals[FS_TX] == counter->delta.signal;
    struct side_count *side =
        &layer->sides[fs_port_side(run, counter->node, counter->rail, sending ? FS_TX : FS_RX)];
    double seconds = fs_seconds(counter->nanoseconds);
    if (side->latest_end != counter->last_step + 1) {
        side->latest_end = counter->last_step + 1;
        side->latest = 0;
        side->sampled_seconds += seconds;
    }
    bool counted = counter->delta.state == FS_DELTA_COUNTED;
    double delta = counted ? (double)counter->delta.value : 0;
    layer->moved |= delta > 0;
    side->spoilt |= !counted;
    side->total += delta;
    side->latest += delta;
    side->latest_rate = side->latest > 0 ? (float)rate_of(measure, side->latest, seconds)
                        : counted        ? 0
                                         : NAN;
    return true;
}

static bool fill_ports(const struct fs_scene *scene, size_t measure, const struct layer *layer,
                       struct fs_grid *grid)
{
    const struct fs_run *run = scene->run;
    double loaded_seconds = 0;
    for (size_t step = 0; step < run->step_count; step++)
        loaded_seconds += fs_seconds(run->steps[step].nanoseconds);
    if (!fs_grid_init_ports(grid, scene))
        return false;
    for (uint32_t i = 0; i < fs_port_side_count(run); i++) {
        uint32_t port = i / FS_SIDES;
        uint32_t shown = i % FS_SIDES;
        /* A signal of one side fills both halves. */
        const struct side_count *side =
            &layer->sides[measures[measure].signals[shown] == NO_SIGNAL ? i ^ 1 : i];
        double rate = rate_of(measure, side->total, fmax(loaded_seconds, side->sampled_seconds));
        bool known = !isnan(rate) && (side->total > 0 || (side->available && !side->spoilt));
        struct fs_tile *tile =
            fs_grid_port(grid, scene, port / run->rail_count, port % run->rail_count, shown);
        if (known && (side->total > 0 ||
                      fs_run_port_usable(run, port / run->rail_count, port % run->rail_count)))
            *tile = (struct fs_tile){(float)rate, FS_MARK_VALUE};
        else if (!known && run->ports[port].info.state != FS_PORT_ABSENT)
            tile->mark = FS_MARK_UNAVAILABLE;
    }
    return true;
}

static const char *meaning_of(size_t measure, const struct layer *layer, bool by_port)
{
    if (layer->ranged)
        return "These counters cover several steps at a time, so this is each port's mean.";
    if (by_port)
        return "Each port's mean over the run.";
    if (measure == PAUSE_TIME || measure == PAUSE_FRAMES)
        return "Pauses that the sender received or the receiver sent, whichever is more.";
    return measures[measure].signals[FS_TX] == NO_SIGNAL ? "Counted at the receiver."
                                                         : "Counted at the sender.";
}

static bool finish_layer(struct fs_counter_maps *maps, size_t measure, struct fs_heatmap *map)
{
    const struct fs_scene *scene = maps->scene;
    struct layer *layer = &maps->layers[measure];
    *map = (struct fs_heatmap){.name = measures[measure].name,
                               .title = measures[measure].title,
                               .absence = "Counters unavailable"};
    if (measure == PAUSE_TIME || measure == PAUSE_FRAMES) {
        map->sides[FS_TX] = "pauses received";
        map->sides[FS_RX] = "pauses sent";
    }
    if (!open_layer(maps, measure))
        return false;
    settle_pairs(scene->run, layer, scene->run->step_count);
    bool by_port = layer->ranged || (layer->moved && !layer->moved_in_a_pair) ||
                   fs_too_sparse(scene->run, scene->sweep_cells);
    if (!(by_port ? fill_ports(scene, measure, layer, &map->grid)
                  : fs_merger_pairs(layer->merger, FS_CONCERN_HIGH, &map->grid)))
        return false;
    fs_heatmap_explain(map, meaning_of(measure, layer, by_port));
    return fs_scale_fit(
        &map->scale, measure == PAUSE_TIME ? FS_QUANTITY_PERCENT_OF_TIME : FS_QUANTITY_PER_SECOND,
        &map->grid, NAN);
}

static size_t choose_pfc_measure(const struct fs_counter_maps *maps)
{
    const struct fs_run *run = maps->scene->run;
    for (size_t measure = 0; measure < PFC_MEASURE_COUNT; measure++)
        if (maps->layers[measure].moved)
            return measure;
    for (size_t measure = 0; measure < PFC_MEASURE_COUNT; measure++)
        for (size_t i = 0; i < fs_port_side_count(run); i++)
            if (port_counts(&run->ports[i / FS_SIDES], measure, i % FS_SIDES))
                return measure;
    return PAUSE_TIME;
}

bool fs_counter_maps_finish(struct fs_counter_maps *maps, struct fs_heatmaps *out)
{
    size_t pfc_measure = choose_pfc_measure(maps);
    struct fs_heatmap *pfc = &out->items[out->count++];
    if (!finish_layer(maps, pfc_measure, pfc))
        return false;
    pfc->name = "pfc";
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
        if (measure != pfc_measure && maps->layers[measure].moved &&
            !finish_layer(maps, measure, &out->items[out->count++]))
            return false;
    return true;
}
