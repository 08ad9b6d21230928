/* One step: rates become slices with noise, and the real window rules say when it ends. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/random.h"
#include "base/text.h"
#include "plan/window.h"
#include "tests/sim/drive.h"
#include "tests/sim/network.h"

#define FIXED_SLICES 10
#define SLICE_NOISE 1.5 /* a short slice varies this many times as much as whole readings do */
#define OUTAGE_CHANCE 0.08
#define PRIORITY 3

struct meter {
    double rate, sum, squares, slowest;
    bool unsteady, settled;
};

struct step {
    struct sim_fabric *fabric;
    const struct sim_timing *timing;
    struct sim_stream *streams;
    struct meter *meters;
    size_t count;
    uint32_t slices;
    uint64_t window;
};

static void open_streams(struct step *step, const struct fs_step_plan *plan,
                         const struct fs_run *run)
{
    for (const struct fs_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++) {
        if (!fs_run_port_usable(run, pair->a, pair->rail) ||
            !fs_run_port_usable(run, pair->b, pair->rail))
            continue;
        uint32_t label = 1 + fs_random_below(&step->fabric->random, 0xfff00);
        for (unsigned direction = FS_A_TO_B; direction <= FS_B_TO_A; direction++) {
            if (!(pair->directions & direction))
                continue;
            struct sim_stream *stream = &step->streams[step->count++];
            *stream = (struct sim_stream){
                .src = direction == FS_A_TO_B ? pair->a : pair->b,
                .dst = direction == FS_A_TO_B ? pair->b : pair->a,
                .rail = pair->rail,
                .duplex = pair->directions == FS_DUPLEX ||
                          (plan->step.pattern == FS_TRAFFIC_RING && pair->gbps > 0),
                .chosen = pair->label != 0,
                .flow_label = pair->label ? pair->label : label};
            sim_connect(step->fabric, stream);
        }
    }
}

static void start_meters(struct step *step)
{
    struct sim_fabric *fabric = step->fabric;
    for (size_t i = 0; i < step->count; i++) {
        const struct sim_stream *stream = &step->streams[i];
        double luck = exp(fabric->shape.noise_percent / 100 * sim_normal(&fabric->random));
        if (fs_random_unit(&fabric->random) < fabric->shape.dip_percent / 100)
            luck *= 0.7 + 0.1 * fs_random_unit(&fabric->random);
        if (step->timing->paced)
            luck *= 0.05 + 0.1 * fs_random_unit(&fabric->random);
        step->meters[i] = (struct meter){
            .rate = stream->gbps * luck,
            .slowest = INFINITY,
            .unsteady = sim_port(fabric, stream->src, stream->rail)->fault == SIM_UNSTEADY ||
                        sim_port(fabric, stream->dst, stream->rail)->fault == SIM_UNSTEADY};
    }
}

/* Returns how many readings have settled. */
static uint32_t run_slice(struct step *step, uint64_t length, double noise)
{
    uint32_t settled = 0;
    step->slices++;
    step->window += length;
    for (struct meter *meter = step->meters; meter < step->meters + step->count; meter++) {
        double gbps = meter->rate * FS_MAX(0, 1 + noise * sim_normal(&step->fabric->random));
        if (meter->unsteady && fs_random_unit(&step->fabric->random) < OUTAGE_CHANCE)
            gbps *= 0.1;
        meter->sum += gbps;
        meter->squares += gbps * gbps;
        meter->slowest = FS_MIN(meter->slowest, gbps);
        if (step->window < FS_WINDOW_SHORTEST)
            continue;
        double mean = meter->sum / step->slices;
        double deviation = sqrt(fmax(0, meter->squares / step->slices - mean * mean));
        meter->settled = fs_window_settled(step->window, step->slices, mean, deviation);
        settled += meter->settled || meter->rate == 0;
    }
    return settled;
}

static void run_window(struct step *step, uint64_t fixed)
{
    uint64_t length = fixed ? fixed / FIXED_SLICES : FS_WINDOW_SLICE;
    double noise = SLICE_NOISE * step->fabric->shape.noise_percent / 100 *
                   sqrt((double)FS_WINDOW_SLICE / (double)length);
    uint64_t half_settled_after = 0;
    for (bool over = false; !over;) {
        uint32_t settled = run_slice(step, length, noise);
        if (!half_settled_after && 2 * (size_t)settled >= step->count)
            half_settled_after = step->window;
        over = fixed ? step->slices == FIXED_SLICES
                     : fs_window_step_over(step->window, half_settled_after, settled,
                                           (uint32_t)step->count);
    }
}

static struct fs_reading read_meter(struct step *step, size_t index, bool adaptive)
{
    static const char *const errors[FS_STATUS_COUNT] = {
        [FS_STATUS_CORRUPT] = "a bit differs from the pattern",
        [FS_STATUS_UNREACHABLE] = "transport retry counter exceeded",
        [FS_STATUS_STALLED] = "no full-size write completed",
        [FS_STATUS_FAILED] = "transport retry counter exceeded"};
    const struct sim_stream *stream = &step->streams[index];
    const struct meter *meter = &step->meters[index];
    struct fs_reading reading = {.src = stream->src,
                                 .dst = stream->dst,
                                 .rail = stream->rail,
                                 .status = stream->status,
                                 .flow_label = stream->flow_label,
                                 .slowest_bps = -1,
                                 .flags = stream->duplex ? 0 : FS_CELL_ONE_WAY};
    FS_COPY(reading.error, errors[stream->status]);
    if (!fs_status_has_rate(stream->status))
        return reading;
    reading.flags |= FS_CELL_VERIFIED;
    reading.flags |= step->timing->paced ? FS_CELL_PACED : 0;
    reading.flags |= adaptive && !meter->settled ? FS_CELL_UNSETTLED : 0;
    reading.nanoseconds = step->window - fs_random_below(&step->fabric->random, 20000);
    reading.bytes = (uint64_t)(meter->sum / step->slices * (double)reading.nanoseconds / 8);
    reading.slowest_bps = (int64_t)(meter->slowest * 1e9);
    if (!step->fabric->shape.no_latency) {
        double latency_ns = 1000 * sim_latency_us(step->fabric, stream);
        reading.latency_ns = (uint32_t)latency_ns;
        reading.latency_p99_ns =
            (uint32_t)(latency_ns * (1.2 + fs_random_unit(&step->fabric->random) / 3));
    }
    return reading;
}

static bool count(const struct step *step, struct fs_step_result *result, uint16_t node,
                  uint8_t rail, enum fs_signal signal, double per_second)
{
    struct fs_counter counter = {
        .delta = {.value = (uint64_t)(per_second * fs_seconds(step->window)),
                  .signal = (uint8_t)signal,
                  .priority = signal <= FS_SIGNAL_PAUSE_TX_US ? PRIORITY : FS_NO_PRIORITY},
        .nanoseconds = step->window,
        .first_step = result->step.id,
        .last_step = result->step.id,
        .node = node,
        .rail = rail};
    return counter.delta.value == 0 || fs_step_result_add_counter(result, &counter);
}

/*
 * A receiver that cannot drain sends pauses, and a sender that is held back, by it or by a full
 * uplink, receives them. An unsteady link loses frames. Every receiver corrects a few bits.
 */
static bool count_signals(struct step *step, size_t index, struct fs_step_result *result)
{
    const struct sim_stream *stream = &step->streams[index];
    const struct sim_port *dst = sim_port(step->fabric, stream->dst, stream->rail);
    if (!fs_status_has_rate(stream->status))
        return true;
    double pausing = dst->fault == SIM_RX ? 1 - dst->factor : 0;
    double crowded = 1 - stream->gbps / stream->limit_gbps;
    double paused = fmax(pausing, crowded > 0.1 ? crowded : 0);
    double lost = step->meters[index].unsteady || stream->lossy ? 400 : 0;
    double corrected = 1000 * (1 + fs_random_unit(&step->fabric->random));
    uint8_t rail = stream->rail;
    return count(step, result, stream->dst, rail, FS_SIGNAL_PAUSE_TX_FRAMES, 2e4 * pausing) &&
           count(step, result, stream->dst, rail, FS_SIGNAL_PAUSE_TX_US, 1e6 * pausing) &&
           count(step, result, stream->src, rail, FS_SIGNAL_PAUSE_RX_FRAMES, 2e4 * paused) &&
           count(step, result, stream->src, rail, FS_SIGNAL_PAUSE_RX_US, 1e6 * paused) &&
           count(step, result, stream->src, rail, FS_SIGNAL_RETRANSMITS, lost) &&
           count(step, result, stream->dst, rail, FS_SIGNAL_CRC_ERRORS,
                 dst->fault == SIM_UNSTEADY ? lost : 0) &&
           count(step, result, stream->dst, rail, FS_SIGNAL_FEC_CORRECTED_BITS, corrected);
}

static void split_into_flows(const struct step *step, size_t index, struct fs_reading *reading,
                             struct fs_flow *flows)
{
    const struct sim_stream *stream = &step->streams[index];
    reading->flows = flows;
    reading->flow_count = stream->gbps > 0 ? (uint8_t)sim_qps(step->fabric, stream) : 0;
    for (uint32_t qp = 0; qp < reading->flow_count; qp++)
        flows[qp] = (struct fs_flow){
            .bytes = (uint64_t)((double)reading->bytes * stream->flow_gbps[qp] / stream->gbps),
            .label = stream->flow_label + qp};
}

/* What really ran, for the score: each port's best rate, and what bad uplinks cost in the sweep. */
static void keep_truth(const struct step *step, bool sweeping, bool mended)
{
    const struct sim_fabric *fabric = step->fabric;
    for (const struct sim_stream *stream = step->streams; stream < step->streams + step->count;
         stream++) {
        const uint16_t ends[] = {stream->src, stream->dst};
        for (size_t end = 0; end < FS_COUNT(ends); end++) {
            struct sim_leaf *leaf = sim_leaf(fabric, ends[end], stream->rail);
            double *best = &sim_port(fabric, ends[end], stream->rail)->best_gbps[end];
            if (sweeping && sim_is_far(fabric, stream->src, stream->dst, stream->rail))
                *(mended ? &leaf->mended_far_gbps : &leaf->far_gbps) += stream->gbps;
            *best = mended ? *best : fmax(*best, stream->gbps);
        }
    }
}

static bool share_links(struct step *step, bool sweeping)
{
    for (int mended = step->fabric->bad_uplinks && sweeping; mended >= 0; mended--) {
        if (!sim_share(step->fabric, step->streams, step->count, mended))
            return false;
        keep_truth(step, sweeping, mended);
    }
    return true;
}

static bool run_step(struct step *step, struct fs_step_result *result)
{
    uint64_t fixed = fs_nanoseconds(step->timing->duration);
    if (!fixed && fs_phase_retests_ports(result->step.phase))
        fixed = fs_window_of_retests(step->timing->cables);
    start_meters(step);
    run_window(step, fixed);
    result->step.nanoseconds = step->window + fs_window_warm_up(fixed ? fixed : FS_WINDOW_SHORTEST);
    for (size_t i = 0; i < step->count; i++) {
        struct fs_reading reading = read_meter(step, i, !fixed);
        struct fs_flow flows[FS_MAX_FLOWS];
        split_into_flows(step, i, &reading, flows);
        if (!fs_step_result_add_reading(result, &reading) ||
            (step->timing->counters && !count_signals(step, i, result)))
            return false;
    }
    return true;
}

bool sim_measure(struct sim_fabric *fabric, const struct sim_timing *timing,
                 const struct fs_step_plan *plan, const struct fs_run *run,
                 struct fs_step_result *result)
{
    struct step step = {.fabric = fabric,
                        .timing = timing,
                        .streams = calloc(2 * plan->pair_count + 1, sizeof *step.streams),
                        .meters = calloc(2 * plan->pair_count + 1, sizeof *step.meters)};
    fabric->steps++;
    bool done = step.streams && step.meters;
    if (done)
        open_streams(&step, plan, run);
    done =
        done && share_links(&step, plan->step.phase == FS_PHASE_SWEEP) && run_step(&step, result);
    for (size_t i = 0; done && timing->switch_counters && fabric->network && i < step.count; i++)
        if (fs_status_has_rate(step.streams[i].status))
            sim_network_count(fabric, &step.streams[i], fs_seconds(result->step.nanoseconds));
    free(step.streams);
    free(step.meters);
    return done;
}
