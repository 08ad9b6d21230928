/*
 * A step of traces, probe by probe, in the order and with the waits of src/engine/trace.c. Switches
 * answer as SONiC does by default: each host six times and then once a second, and 600 times a
 * second in all.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"
#include "tests/sim/network.h"

#define HOST_BURST 6
#define SWITCH_BURST 50
#define SWITCH_RATE 600
#define PATIENCE 0.15
#define REFILL 1.05
#define PASSES 3
#define PROBE_SECONDS 0.001

enum address_kind {
    OF_WAY = 1, /* the port that the way leaves by */
    OF_GATEWAY,
    OF_LOOPBACK,
};

static struct fs_short_text address_of(enum address_kind kind, uint32_t number)
{
    struct fs_short_text text;
    snprintf(text.text, sizeof text.text, "100.%u.%u.%u", 16 * kind + (number >> 16),
             number >> 8 & 255, number & 255);
    return text;
}

struct fs_short_text sim_way_address(uint32_t way)
{
    return address_of(OF_WAY, way);
}

struct fs_short_text sim_gateway_address(uint32_t leaf)
{
    return address_of(OF_GATEWAY, leaf);
}

int sim_switch_with_address(const struct sim_network *network, const char *text)
{
    uint8_t address[16];
    if (!fs_address_parse(text, address))
        return -1;
    uint32_t number = (address[13] & 15U) << 16 | (uint32_t)address[14] << 8 | address[15];
    return (int)(address[13] / 16 == OF_WAY ? network->ways[number].from : number);
}

/* One port's tracer. Its next round of probes leaves at `due`. */
struct tracer {
    struct sim_stream stream;
    struct fs_trace traces[FS_LABELS_PER_TRACE];
    bool knew_distance, complete;
    uint32_t pass, hop;
    double due, pass_began;
};

struct tracing {
    struct sim_fabric *fabric;
    double now;
};

/* A switch's allowance for one host is kept in the fabric, as the time at which it is full again.
 */
static bool may_answer(struct tracing *tracing, uint32_t at, const struct sim_stream *stream)
{
    struct sim_fabric *fabric = tracing->fabric;
    struct sim_switch *own = &fabric->network->switches[at];
    uint64_t draw = fs_mix((uint64_t)fabric->shape.seed) + at;
    if (100 * fs_random_unit(&draw) < fabric->shape.silent_percent)
        return false;
    own->answers =
        fmin(SWITCH_BURST, own->answers + SWITCH_RATE * fmax(tracing->now - own->answers_at, 0));
    own->answers_at = tracing->now;
    uint64_t key = (uint64_t)at << 32 | stream->src;
    double full_at = fmax(fs_index_find(&fabric->answered, key) / 1e3, tracing->now);
    if (own->answers < 1 || full_at + 1 > tracing->now + HOST_BURST + 1e-3)
        return false;
    own->answers--;
    return fs_index_set(&fabric->answered, key, (int)(1e3 * (full_at + 1)));
}

static bool probe(struct tracing *tracing, struct sim_stream stream, uint32_t hop,
                  uint8_t answer[16])
{
    struct sim_fabric *fabric = tracing->fabric;
    const struct sim_network *network = fabric->network;
    struct sim_walk walk = sim_walk(fabric, &stream, 0, 0);
    uint32_t at = sim_leaf_switch(fabric, stream.src, stream.rail);
    for (uint32_t i = 0; i < hop; at = sim_way_to(network, walk.ways[i++]))
        if (network->ways[walk.ways[i]].speed == 0)
            return false;
    int back = sim_next_way(fabric, at, stream.src, 0, fs_mix(stream.src) | 1);
    if ((back >= 0 && network->ways[back].speed == 0) || !may_answer(tracing, at, &stream))
        return false;
    struct fs_short_text text = hop == 0 ? sim_gateway_address(at) : address_of(OF_LOOPBACK, at);
    if (hop > 0 && fabric->shape.answers != SIM_FROM_LOOPBACK)
        text = sim_way_address(fabric->shape.answers == SIM_FROM_ARRIVAL ? walk.ways[hop - 1] ^ 1
                                                                         : (uint32_t)back);
    return fs_address_parse(text.text, answer);
}

static void ask_hop(struct tracing *tracing, struct tracer *tracer)
{
    uint32_t hop = tracer->hop;
    bool inner = hop > 0 && hop + 1 < tracer->traces->hop_count, answered = true;
    size_t count = inner || (hop > 0 && !tracer->knew_distance) ? FS_LABELS_PER_TRACE : 1;
    for (size_t i = 0; (inner || tracer->pass == 0) && i < count; i++) {
        struct sim_stream stream = tracer->stream;
        stream.flow_label = tracer->traces[i].label;
        if (!fs_address_is_set(tracer->traces[i].hops[hop]))
            answered &= probe(tracing, stream, hop, tracer->traces[i].hops[hop]);
    }
    tracer->complete &= answered || !inner;
    tracer->due += answered ? PROBE_SECONDS : PATIENCE;
}

/* Returns whether it has more to ask. */
static bool advance(struct tracing *tracing, struct tracer *tracer)
{
    if (tracer->hop == 0) {
        tracer->pass_began = tracer->due;
        tracer->complete = true;
    }
    ask_hop(tracing, tracer);
    if (++tracer->hop < tracer->traces->hop_count)
        return true;
    tracer->hop = 0;
    if (!tracer->complete && ++tracer->pass < PASSES) {
        tracer->due = fmax(tracer->due, tracer->pass_began + REFILL);
        return true;
    }
    uint8_t again[16];
    if (tracer->traces->hop_count >= 3 && fs_address_is_set(tracer->traces->hops[1])) {
        bool answered = probe(tracing, tracer->stream, 1, again);
        tracer->traces->flags = answered ? FS_TRACE_REPEATED : 0;
        tracer->due += answered ? PROBE_SECONDS : PATIENCE;
    }
    return false;
}

static struct tracer start_tracer(const struct tracing *tracing, const struct fs_pair *pair,
                                  bool from_b)
{
    struct tracer tracer = {.stream = {.src = from_b ? pair->b : pair->a,
                                       .dst = from_b ? pair->a : pair->b,
                                       .rail = pair->rail,
                                       .flow_label = pair->label,
                                       .chosen = true},
                            .knew_distance = pair->hop_count > 0,
                            .due = tracing->now};
    uint32_t hops = sim_walk(tracing->fabric, &tracer.stream, 0, 0).length + 1;
    for (uint32_t i = 0; i < FS_LABELS_PER_TRACE; i++)
        tracer.traces[i] = (struct fs_trace){.label = pair->label + i,
                                             .src = tracer.stream.src,
                                             .dst = tracer.stream.dst,
                                             .rail = pair->rail,
                                             .hop_count = (uint8_t)hops};
    return tracer;
}

bool sim_trace(struct sim_fabric *fabric, const struct fs_step_plan *plan, double now,
               struct fs_step_result *result)
{
    struct tracing tracing = {fabric, now};
    size_t count = 2 * plan->pair_count;
    struct tracer *tracers = calloc(count + 1, sizeof *tracers);
    bool done = tracers != NULL;
    for (size_t i = 0; done && i < count; i++)
        tracers[i] = start_tracer(&tracing, &plan->pairs[i / 2], i % 2);
    double ended = now;
    while (done && count > 0) {
        double next = INFINITY;
        for (size_t i = count; i-- > 0;) {
            struct tracer *tracer = &tracers[i];
            if (tracer->due > tracing.now + PROBE_SECONDS / 2 || advance(&tracing, tracer)) {
                next = fmin(next, tracer->due);
                continue;
            }
            ended = fmax(ended, tracer->due);
            for (size_t k = 0; k < FS_LABELS_PER_TRACE; k++)
                done &= fs_step_result_add_trace(result, &tracer->traces[k]);
            *tracer = tracers[--count];
        }
        tracing.now = next;
    }
    result->step.nanoseconds = fs_nanoseconds(ended - now);
    free(tracers);
    return done;
}
