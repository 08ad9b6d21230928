#include "tests/sim/queue.h"

#include <math.h>

#include "base/array.h"
#include "base/random.h"

/* Times are in microseconds. Sizes are in what the port sends in one, 50 kB at 400 Gb/s. */
#define SETTLING 10000
#define STEADY 20000
#define DELAY 3 /* from the switch back to a sender */
#define CNP_GAP 50
#define TIMER 55
#define FAST_RECOVERIES 5
#define ADDITIVE_INCREASE 0.004
#define GAIN (1.0 / 256)
#define WINDOW 130.0 /* that one sender keeps in flight */
#define VICTIM_BACKLOG 100.0
#define PACKET_BITS (4096 * 8)

struct settings {
    double mark_from, mark_all_from, most_marked;
    double pause_from, resume_from, buffer;
};

struct flow {
    double rate, target, alpha, queued, victim_due;
    int last_cnp, cnp_arrives, timer_at, recoveries, rewinds_until, waited;
    double delivered, victim_sent;
};

struct port {
    struct sim_queue *queue;
    struct settings settings;
    struct flow flows[FS_MAX_PEERS];
    double length,
        weight; /* the second is how many of the step's microseconds this one stands for */
    bool pausing;
    int changed_at, now;
    uint64_t *random;
};

static struct settings settings_of(unsigned faults, size_t senders)
{
    struct settings own = {8, 40, 0.1, 120, 110, 120 + 2 * DELAY * (double)senders};
    if (faults & SIM_ECN_EAGER)
        own.mark_from = own.mark_all_from = -1;
    if (faults & SIM_ECN_LATE)
        own = (struct settings){own.pause_from - 10, 4000,      0.1, own.pause_from,
                                own.resume_from,     own.buffer};
    if (faults & SIM_ECN_OFF)
        own.mark_from = own.mark_all_from = INFINITY;
    if (faults & SIM_NO_HEADROOM)
        own.buffer = own.pause_from + 1;
    if (faults & SIM_NO_PFC) {
        own.pause_from = INFINITY;
        own.buffer = 30;
    }
    if (faults & SIM_DEEP_BUFFER)
        own.pause_from = own.buffer = INFINITY;
    return own;
}

static void react(const struct port *port, struct flow *flow, struct sim_sender *sender)
{
    double most = sender->link_gbps / port->queue->link_gbps;
    if (flow->cnp_arrives == port->now && !(sender->faults & SIM_IGNORES_CNPS)) {
        sender->counts[FS_SIGNAL_CNP_HANDLED] += port->weight;
        flow->target = flow->rate;
        flow->rate = fmax(flow->rate * (1 - flow->alpha / 2), 0.001);
        flow->alpha += GAIN * (1 - flow->alpha);
        flow->recoveries = 0;
        flow->timer_at = port->now + TIMER;
    } else if (port->now >= flow->timer_at) {
        flow->alpha *= 1 - GAIN;
        if (++flow->recoveries > FAST_RECOVERIES && !(sender->faults & SIM_TIMID))
            flow->target = fmin(flow->target + ADDITIVE_INCREASE, most);
        flow->rate = (flow->rate + flow->target) / 2;
        flow->timer_at = port->now + TIMER * (sender->faults & SIM_TIMID ? 20 : 1);
    }
}

/* A pause stops the whole link, and the card serves its two flows in turn. */
static double transmit(const struct port *port, struct flow *flow, struct sim_sender *sender)
{
    double link = sender->link_gbps / port->queue->link_gbps;
    flow->victim_due =
        fmin(flow->victim_due + sender->victim_gbps / port->queue->link_gbps, VICTIM_BACKLOG);
    if (port->pausing == (port->now >= port->changed_at + DELAY)) {
        sender->counts[FS_SIGNAL_PAUSE_RX_US] += port->weight;
        sender->counts[FS_SIGNAL_PAUSE_RX_FRAMES] += flow->waited++ == 0 ? port->weight : 0;
        if (port->now >= SETTLING)
            sender->victim_wait_us = fmax(sender->victim_wait_us, flow->waited);
        return 0;
    }
    flow->waited = 0;
    double wanted = FS_CLAMP(WINDOW - flow->queued, 0, flow->rate);
    double victim = fmin(flow->victim_due, fmax(link / 2, link - wanted));
    flow->victim_due -= victim;
    flow->victim_sent += port->now >= SETTLING ? victim : 0;
    return fmin(wanted, link - victim);
}

static void mark(struct port *port, struct flow *flow, double packets)
{
    const struct settings *own = &port->settings;
    if (port->length <= own->mark_from)
        return;
    double chance = port->length >= own->mark_all_from
                        ? 1
                        : own->most_marked * (port->length - own->mark_from) /
                              (own->mark_all_from - own->mark_from);
    if (fs_random_unit(port->random) >= chance * packets)
        return;
    port->queue->counts[FS_SIGNAL_ECN_MARKS] += port->weight * fmax(chance * packets, 1);
    if (port->now < flow->last_cnp + CNP_GAP || port->queue->faults & SIM_SENDS_NO_CNPS)
        return;
    port->queue->counts[FS_SIGNAL_CNP_SENT] += port->weight;
    flow->last_cnp = port->now;
    if (!(port->queue->faults & SIM_CNPS_LOST))
        flow->cnp_arrives = port->now + DELAY;
}

/* After a drop the sender goes back, and what was behind the lost packet is of no use. */
static void drop(struct port *port, struct flow *flow, struct sim_sender *sender)
{
    if (port->now < flow->rewinds_until)
        return;
    flow->rewinds_until = port->now + 2 * DELAY;
    sender->counts[FS_SIGNAL_RETRANSMITS] += port->weight;
    port->queue->counts[FS_SIGNAL_SEQUENCE_ERRORS] += port->weight;
}

static void tick(struct port *port)
{
    struct sim_queue *queue = port->queue;
    double served = fmin(1 / fmax(port->length, 1e-9), 1);
    double sent[FS_MAX_PEERS], arriving = 0;
    port->length *= 1 - served;
    for (size_t i = 0; i < queue->sender_count; i++) {
        struct flow *flow = &port->flows[i];
        double leaving = flow->queued * served;
        flow->queued -= leaving;
        flow->delivered += port->now >= SETTLING && port->now >= flow->rewinds_until ? leaving : 0;
        mark(port, flow, leaving * queue->link_gbps * 1000 / PACKET_BITS);
        react(port, flow, &queue->senders[i]);
        arriving += sent[i] = transmit(port, flow, &queue->senders[i]);
    }
    double kept = FS_CLAMP((port->settings.buffer - port->length) / fmax(arriving, 1e-9), 0, 1);
    for (size_t i = 0; i < queue->sender_count; i++) {
        port->flows[i].queued += kept * sent[i];
        if (kept < 1 && sent[i] > 0)
            drop(port, &port->flows[i], &queue->senders[i]);
    }
    port->length += kept * arriving;
    if (port->pausing ? port->length < port->settings.resume_from
                      : port->length > port->settings.pause_from) {
        port->pausing = !port->pausing;
        port->changed_at = port->now;
    }
}

void sim_run_queue(struct sim_queue *queue, double seconds, uint64_t *random)
{
    struct port port = {.queue = queue,
                        .settings = settings_of(queue->faults, queue->sender_count),
                        .changed_at = -DELAY};
    port.random = random;
    for (size_t i = 0; i < queue->sender_count; i++) {
        double rate = queue->senders[i].link_gbps / queue->link_gbps;
        port.flows[i] = (struct flow){
            .rate = rate, .target = rate, .alpha = 1, .last_cnp = -CNP_GAP, .cnp_arrives = -1};
    }
    for (; port.now < SETTLING + STEADY; port.now++) {
        port.weight = port.now < SETTLING ? 1 : seconds * 1e6 / STEADY;
        tick(&port);
    }
    for (size_t i = 0; i < queue->sender_count; i++) {
        struct sim_sender *sender = &queue->senders[i];
        sender->gbps = port.flows[i].delivered / STEADY * queue->link_gbps;
        if (sender->victim_gbps > 0)
            sender->victim_share =
                port.flows[i].victim_sent / STEADY * queue->link_gbps / sender->victim_gbps;
    }
}
