#include "mpi/round.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "mpi/tracing.h"
#include "plan/window.h"

#define FLOW_LABELS ((1U << 20) - FS_MAX_QPS - 1)
#define OVERRUN (5 * FS_SECOND)

static unsigned seat_count(const struct fs_round *round)
{
    return fs_settings_seats(round->crew->settings);
}

static int *seats_of(const struct fs_round *round, const struct fs_port *port)
{
    return &round->end_of_port[(size_t)(port - round->crew->run->ports) * seat_count(round)];
}

static int end_in_seat(const struct fs_round *round, int rank, uint32_t index, unsigned seat)
{
    const struct fs_port *port = fs_crew_port(round->crew, rank, index);
    return port ? seats_of(round, port)[seat] : FS_NONE;
}

int fs_round_end_at(const struct fs_round *round, int rank, uint32_t index)
{
    return end_in_seat(round, rank, index, 0);
}

static uint8_t rail_of(const struct fs_pair *pair, bool of_a)
{
    return of_a ? pair->rail : pair->rail ^ pair->rail_xor;
}

/* A node or port can drop out between planning a pair and running it. */
static bool is_wanted(const struct fs_round *round, const struct fs_pair *pair)
{
    return fs_run_port_usable(round->crew->run, pair->a, pair->rail) &&
           fs_run_port_usable(round->crew->run, pair->b, rail_of(pair, false));
}

static bool is_going(const struct fs_round *round, int end)
{
    return end != FS_NONE && is_wanted(round, &round->plan.pairs[end / 2]) &&
           round->ends[end].setup.status == FS_STATUS_OK &&
           round->ends[end ^ 1].setup.status == FS_STATUS_OK;
}

static bool sends(const struct fs_round *round, int end)
{
    return round->plan.pairs[end / 2].directions & (end % 2 == 0 ? FS_A_TO_B : FS_B_TO_A);
}

/* Differs for every direction of every pair, step and run. */
static uint64_t seed_of(const struct fs_round *round, int end)
{
    uint64_t run = (uint64_t)(round->crew->run->started_at * 1e6);
    return fs_mix(fs_mix(run + round->plan.step.id) + (uint64_t)end);
}

static struct fs_link_spec spec_of(struct fs_round *round, int end)
{
    if (!is_going(round, end))
        return (struct fs_link_spec){0};
    const struct fs_pair *pair = &round->plan.pairs[end / 2];
    round->ends[end].flow_label =
        pair->label ? pair->label : 1 + (uint32_t)(seed_of(round, end) % FLOW_LABELS);
    return (struct fs_link_spec){.send_seed = seed_of(round, end),
                                 .receive_seed = seed_of(round, end ^ 1),
                                 .offered_rate = pair->gbps * 1e9 / 8,
                                 .flow_label = round->ends[end].flow_label,
                                 .victim = pair->victim && sends(round, end),
                                 .initiator = end % 2 == 0,
                                 .send = sends(round, end),
                                 .receive = sends(round, end ^ 1),
                                 .host_memory = round->plan.step.phase == FS_PHASE_HOST_MEMORY,
                                 .chosen_route = pair->label != 0};
}

static void put_specs(struct fs_round *round, struct fs_message *request, int rank)
{
    for (unsigned seat = 0; seat < seat_count(round); seat++) {
        for (uint32_t i = 0; i < round->crew->members[rank].port_count; i++) {
            struct fs_link_spec spec = spec_of(round, end_in_seat(round, rank, i, seat));
            FS_PUT(request, spec);
        }
    }
}

static uint64_t going_ports(const struct fs_round *round, int rank, unsigned seat)
{
    uint64_t mask = 0;
    for (uint32_t i = 0; i < round->crew->members[rank].port_count; i++)
        mask |= (uint64_t)is_going(round, end_in_seat(round, rank, i, seat)) << i;
    return mask;
}

static void put_offers(struct fs_round *round, struct fs_message *request, int rank)
{
    for (unsigned seat = 0; seat < seat_count(round); seat++) {
        uint64_t mask = going_ports(round, rank, seat);
        FS_PUT(request, mask);
        for (uint32_t i = 0; i < FS_MAX_PORTS; i++)
            if (mask >> i & 1)
                FS_PUT(request, round->ends[end_in_seat(round, rank, i, seat) ^ 1].setup.offer);
    }
}

static void put_step(struct fs_round *round, struct fs_message *request, int rank)
{
    const struct fs_step *planned = &round->plan.step;
    struct fs_step_spec step = {round->window, planned->id,
                                fs_phase_retests_ports(planned->phase) ||
                                    planned->pattern == FS_TRAFFIC_INCAST};
    FS_PUT(request, step);
    for (unsigned seat = 0; seat < seat_count(round); seat++) {
        uint64_t mask = going_ports(round, rank, seat);
        FS_PUT(request, mask);
    }
}

static void put_stop(struct fs_round *round, struct fs_message *request, int rank)
{
    (void)rank;
    bool sample = !round->sweep_continues;
    FS_PUT(request, sample);
}

static void enter(struct fs_round *round, enum fs_stage stage, enum fs_message_type type,
                  void (*put)(struct fs_round *, struct fs_message *, int))
{
    struct fs_crew *crew = round->crew;
    round->stage = stage;
    for (int rank = 0; rank < crew->size; rank++) {
        if (!crew->members[rank].working)
            continue;
        struct fs_message *request = fs_message_create(rank, type);
        put(round, request, rank);
        fs_crew_send(crew, request);
    }
    fs_call_begin(crew, &round->call, fs_reply_to(type));
}

/* The first seat may spin, so the ends that send at full rate choose first. */
static void take_seats(struct fs_round *round, bool full_senders)
{
    for (int end = 0; end < (int)(2 * round->plan.pair_count); end++) {
        const struct fs_pair *pair = &round->plan.pairs[end / 2];
        if ((sends(round, end) && !pair->victim) != full_senders)
            continue;
        bool of_a = end % 2 == 0;
        int *seats = seats_of(
            round, fs_run_port(round->crew->run, of_a ? pair->a : pair->b, rail_of(pair, of_a)));
        unsigned seat = 0;
        while (seat < seat_count(round) && seats[seat] != FS_NONE)
            seat++;
        if (seat < seat_count(round))
            seats[seat] = end;
        else
            round->ends[end].setup = (struct fs_setup_report){
                .status = FS_STATUS_LOCAL_ERROR, .error = "the step gives the port too many peers"};
    }
}

bool fs_round_prepare(struct fs_round *round, uint64_t window)
{
    const struct fs_run *run = round->crew->run;
    size_t seats = (size_t)run->node_count * run->rail_count * seat_count(round);
    size_t end_count = 2 * round->plan.pair_count;
    if (!round->end_of_port) {
        round->end_of_port = calloc(seats + 1, sizeof *round->end_of_port);
        round->tallies = calloc((size_t)round->crew->size, sizeof *round->tallies);
    }
    if (!round->end_of_port || !round->tallies ||
        !FS_RESERVE(round->ends, round->end_capacity, end_count + 1))
        return false;
    memset(round->ends, 0, end_count * sizeof *round->ends);
    for (size_t i = 0; i < seats; i++)
        round->end_of_port[i] = FS_NONE;
    take_seats(round, true);
    take_seats(round, false);
    round->window = window;
    round->sweep_continues = false;
    if (round->plan.step.phase == FS_PHASE_TRACE)
        round->stage = FS_STAGE_READY;
    else
        enter(round, FS_STAGE_OFFERING, FS_MESSAGE_PREPARE, put_specs);
    return true;
}

void fs_round_launch(struct fs_round *round)
{
    if (round->plan.step.phase != FS_PHASE_TRACE) {
        enter(round, FS_STAGE_PINGING, FS_MESSAGE_PING, put_step);
        return;
    }
    round->loaded_at = fs_now();
    round->plan.step.started_at = fs_wall_time();
    enter(round, FS_STAGE_DRAINING, FS_MESSAGE_TRACE, fs_put_trace_requests);
}

static void start_load(struct fs_round *round)
{
    round->tally = (struct fs_tally){0};
    memset(round->tallies, 0, (size_t)round->crew->size * sizeof *round->tallies);
    fs_call_begin(round->crew, &round->starters, FS_MESSAGE_SETTLED);
    round->stage = FS_STAGE_LOADED;
    round->half_settled_after = 0;
    round->loaded_at = fs_now();
    round->plan.step.started_at = fs_wall_time();
    fs_crew_send_all(round->crew, FS_MESSAGE_START, NULL, 0);
}

static void take_tally(struct fs_round *round, struct fs_message *message)
{
    if (fs_call_take(round->crew, &round->starters, message))
        round->all_loaded_at = fs_now();
    struct fs_tally *tally = &round->tallies[message->rank];
    round->tally.settled -= tally->settled;
    round->tally.total -= tally->total;
    FS_TAKE(message, *tally);
    round->tally.settled += tally->settled;
    round->tally.total += tally->total;
    if (round->half_settled_after == 0 && round->tally.settled > 0 &&
        2 * round->tally.settled >= round->tally.total)
        round->half_settled_after = fs_now() - round->loaded_at;
}

static void take_counters(struct fs_round *round, struct fs_message *message, uint32_t index,
                          const struct fs_port_report *report)
{
    const struct fs_member *member = &round->crew->members[message->rank];
    bool on_a_rail = fs_crew_port(round->crew, message->rank, index) != NULL;
    struct fs_counter counter = {.nanoseconds = report->counter_nanoseconds,
                                 .first_step = report->counter_first_step,
                                 .last_step = round->plan.step.id,
                                 .node = (uint16_t)member->node,
                                 .rail = (uint8_t)member->rails[index]};
    for (uint32_t i = 0; i < report->delta_count && FS_TAKE(message, counter.delta); i++)
        if (on_a_rail && !fs_step_result_add_counter(&round->result, &counter))
            round->crew->out_of_memory = true;
}

void fs_round_take(struct fs_round *round, struct fs_message *message)
{
    if (message->type == FS_MESSAGE_SETTLED && round->stage == FS_STAGE_LOADED)
        take_tally(round, message);
    if (!fs_call_take(round->crew, &round->call, message) || message->type == FS_MESSAGE_PINGED)
        return;
    if (message->type == FS_MESSAGE_TRACES) {
        round->plan.step.nanoseconds = fs_now() - round->loaded_at;
        fs_take_traces(round, message);
        return;
    }
    uint32_t port_count = round->crew->members[message->rank].port_count;
    for (uint32_t k = 0; k < port_count * seat_count(round); k++) {
        uint32_t i = k % port_count;
        int index = end_in_seat(round, message->rank, i, k / port_count);
        struct fs_pair_end unpaired;
        struct fs_pair_end *end = index == FS_NONE ? &unpaired : &round->ends[index];
        if (message->type == FS_MESSAGE_RESULTS) {
            FS_TAKE(message, end->report);
            take_counters(round, message, i, &end->report);
            end->report.flow_count = FS_MIN(end->report.flow_count, FS_MAX_FLOWS);
            fs_message_take(message, end->flows, end->report.flow_count * sizeof *end->flows);
        } else {
            FS_TAKE(message, end->setup);
        }
    }
}

static bool load_is_over(const struct fs_round *round, uint64_t elapsed)
{
    /* A round with no pairs only lets the counters run. */
    if (round->plan.pair_count == 0)
        return elapsed >= round->window;
    uint64_t least_load =
        (round->window ? FS_MIN(round->window, FS_WINDOW_SHORTEST) : FS_WINDOW_SHORTEST) / 2;
    /* A rank that got its START late would otherwise have no time to move anything. */
    if (round->starters.missing > 0 ||
        round->loaded_at + elapsed < round->all_loaded_at + least_load)
        return elapsed > round->window + OVERRUN;
    if (round->window == 0)
        return fs_window_step_over(elapsed, round->half_settled_after, round->tally.settled,
                                   round->tally.total);
    return round->tally.settled == round->tally.total || elapsed > round->window + OVERRUN;
}

uint64_t fs_round_advance(struct fs_round *round)
{
    if (round->call.missing > 0)
        return UINT64_MAX;
    uint64_t now = fs_now();
    switch (round->stage) {
    case FS_STAGE_OFFERING:
        enter(round, FS_STAGE_CONNECTING, FS_MESSAGE_CONNECT, put_offers);
        break;
    case FS_STAGE_CONNECTING:
        round->stage = FS_STAGE_READY;
        break;
    case FS_STAGE_PINGING:
        if (round->ping_only)
            enter(round, FS_STAGE_DRAINING, FS_MESSAGE_STOP, put_stop);
        else
            start_load(round);
        break;
    case FS_STAGE_LOADED:
        if (!load_is_over(round, now - round->loaded_at))
            return round->half_settled_after ? now + 5 * FS_MILLISECOND : UINT64_MAX;
        round->plan.step.nanoseconds = now - round->loaded_at;
        enter(round, FS_STAGE_DRAINING, FS_MESSAGE_STOP, put_stop);
        break;
    case FS_STAGE_DRAINING:
        round->stage = FS_STAGE_DONE;
        break;
    default:
        return UINT64_MAX;
    }
    return now;
}

/* An end that failed by itself explains the other's failure, so it speaks first. */
static void read_failed_setup(const struct fs_pair_end *src, const struct fs_pair_end *dst,
                              bool src_initiates, struct fs_reading *reading)
{
    const struct fs_setup_report *setup = src_initiates ? &src->setup : &dst->setup;
    const struct fs_setup_report *other = src_initiates ? &dst->setup : &src->setup;
    if (setup->status == FS_STATUS_OK || other->status == FS_STATUS_LOCAL_ERROR)
        setup = other;
    reading->status = setup->status;
    FS_COPY(reading->error, setup->error);
}

static void read_reports(const struct fs_settings *settings, const struct fs_pair_end *src,
                         const struct fs_pair_end *dst, struct fs_reading *reading)
{
    const struct fs_port_report *metered =
        fs_settings_transport(settings)->meters_at_sender ? &src->report : &dst->report;
    const struct fs_port_report *judge = src->report.status == FS_STATUS_LOCAL_ERROR ? &src->report
                                         : dst->report.status == FS_STATUS_LOCAL_ERROR
                                             ? &dst->report
                                             : metered;
    reading->status = judge->status;
    FS_COPY(reading->error, judge->error);
    reading->latency_ns = src->report.latency_ns;
    reading->latency_p99_ns = src->report.latency_p99_ns;
    if (reading->status != FS_STATUS_OK)
        return;
    reading->bytes = metered->rate.bytes;
    reading->nanoseconds = metered->rate.nanoseconds;
    reading->slowest_bps = metered->rate.slowest_bps;
    reading->flags |= (metered->rate.settled ? 0 : FS_CELL_UNSETTLED) |
                      (settings->engine.verify == FS_VERIFY_FULL ? FS_CELL_PACED : 0) |
                      (dst->report.checked_bytes > 0 ? FS_CELL_VERIFIED : 0);
    if (dst->report.corrupt_bytes > 0) {
        reading->status = FS_STATUS_CORRUPT;
        snprintf(reading->error, sizeof reading->error, "%llu of %llu bytes checked were wrong",
                 (unsigned long long)dst->report.corrupt_bytes,
                 (unsigned long long)dst->report.checked_bytes);
    }
}

/* The sender knows who a flow is and what it sent twice, and the end that meters its bytes. */
static void read_flows(const struct fs_settings *settings, const struct fs_pair_end *src,
                       const struct fs_pair_end *dst, struct fs_flow *flows,
                       struct fs_reading *reading)
{
    const struct fs_pair_end *metered =
        fs_settings_transport(settings)->meters_at_sender ? src : dst;
    reading->flow_count = (uint8_t)FS_MIN(src->report.flow_count, metered->report.flow_count);
    reading->flows = flows;
    for (size_t i = 0; i < reading->flow_count; i++) {
        flows[i] = src->flows[i];
        flows[i].bytes = metered->flows[i].bytes;
        flows[i].flags =
            (uint8_t)((flows[i].flags & ~FS_FLOW_DIED) | (metered->flows[i].flags & FS_FLOW_DIED));
    }
}

static int by_port(const void *left, const void *right)
{
    const struct fs_counter *a = left;
    const struct fs_counter *b = right;
    if (a->rail != b->rail || a->node != b->node)
        return a->rail != b->rail ? a->rail - b->rail : a->node - b->node;
    return a->delta.signal != b->delta.signal ? a->delta.signal - b->delta.signal
                                              : a->delta.priority - b->delta.priority;
}

bool fs_round_collect(struct fs_round *round)
{
    struct fs_step_result *result = &round->result;
    round->stage = FS_STAGE_IDLE;
    result->step = round->plan.step;
    if (result->counter_count > 0)
        qsort(result->counters, result->counter_count, sizeof *result->counters, by_port);
    if (result->step.phase == FS_PHASE_TRACE)
        return true;
    for (int end = 0; end < (int)(2 * round->plan.pair_count); end++) {
        const struct fs_pair *pair = &round->plan.pairs[end / 2];
        if (!is_wanted(round, pair) || !sends(round, end))
            continue;
        bool from_a = end % 2 == 0;
        struct fs_reading reading = {.src = from_a ? pair->a : pair->b,
                                     .dst = from_a ? pair->b : pair->a,
                                     .rail = rail_of(pair, from_a),
                                     .rail_xor = pair->rail_xor,
                                     .slowest_bps = -1,
                                     .flags = pair->directions == FS_DUPLEX ? 0 : FS_CELL_ONE_WAY};
        reading.flags |= pair->victim ? FS_CELL_VICTIM : 0;
        const struct fs_settings *settings = round->crew->settings;
        struct fs_flow flows[FS_MAX_FLOWS];
        if (is_going(round, end)) {
            read_reports(settings, &round->ends[end], &round->ends[end ^ 1], &reading);
            read_flows(settings, &round->ends[end], &round->ends[end ^ 1], flows, &reading);
            reading.flow_label =
                settings->transport == FS_TRANSPORT_RDMA ? round->ends[end].flow_label : 0;
        } else {
            read_failed_setup(&round->ends[end], &round->ends[end ^ 1], from_a, &reading);
        }
        if (pair->label)
            reading.flow_label = pair->label;
        if (!fs_step_result_add_reading(result, &reading))
            return false;
    }
    return true;
}

void fs_round_release(struct fs_round *round)
{
    fs_call_release(&round->call);
    fs_call_release(&round->starters);
    fs_step_result_clear(&round->result);
    free(round->plan.pairs);
    free(round->ends);
    free(round->end_of_port);
    free(round->tallies);
}
