#include "tests/sim/fabric.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/random.h"
#include "base/text.h"

#define PAYLOAD_SHARE (SIM_MTU / (SIM_MTU + 82.0))
#define PORT_SPREAD 0.005
#define NEAR_LATENCY_US 3.4
#define SPINE_LATENCY_US 2.2

const char *const sim_fault_names[SIM_NO_FAULT] = {
    "slow", "tx",   "rx",        "downtrained", "dead",     "stalled",  "corrupt",
    "late", "dies", "transient", "load",        "unsteady", "flapping", "latency",
    "far",  "busy", "down",      "hung",        "path",     "uplinks",  "switch"};

/* The sum of four uniform numbers: close to normal, and cheap enough for every slice. */
double sim_normal(uint64_t *random)
{
    uint64_t bits = fs_random(random);
    uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return ((double)sum / 65535 - 2) * 1.7320508;
}

static void place_nodes(struct sim_fabric *fabric, uint32_t leaf_size)
{
    for (uint32_t node = 0; node < fabric->nodes; node++) {
        uint32_t other = fabric->shape.shuffled ? fs_random_below(&fabric->random, node + 1) : node;
        fabric->leaf_of[node] = fabric->leaf_of[other];
        fabric->leaf_of[other] = node / leaf_size;
    }
    for (size_t i = 0; i < (size_t)fabric->leaf_count * fabric->rails; i++)
        fabric->leaves[i] = (struct sim_leaf){1, 1};
}

static void fit_ports(struct sim_fabric *fabric)
{
    const struct sim_shape *shape = &fabric->shape;
    double first_old = round(fabric->nodes * (1 - shape->half_speed_percent / 100));
    for (uint32_t node = 0; node < fabric->nodes; node++) {
        double link_gbps = shape->link_gbps / (node >= first_old ? 2 : 1);
        for (uint32_t rail = 0; rail < fabric->rails; rail++) {
            double spread = 1 - PORT_SPREAD * fabs(sim_normal(&fabric->random));
            *sim_port(fabric, node, rail) = (struct sim_port){
                SIM_NO_FAULT, 1, link_gbps, link_gbps * PAYLOAD_SHARE * shape->efficiency * spread};
        }
    }
}

struct sim_fabric *sim_fabric_create(const struct sim_shape *shape)
{
    struct sim_fabric *fabric = calloc(1, sizeof *fabric);
    if (!fabric)
        return NULL;
    uint32_t leaf_size = (uint32_t)(shape->leaf_size ? shape->leaf_size : shape->nodes);
    double uplinks = leaf_size / shape->oversubscription;
    fabric->shape = *shape;
    fabric->nodes = (uint32_t)shape->nodes;
    fabric->rails = (uint32_t)shape->rails;
    fabric->leaf_count = (fabric->nodes + leaf_size - 1) / leaf_size;
    fabric->uplink_count = shape->ecmp ? (uint32_t)fmax(1, round(uplinks)) : 1;
    fabric->uplink_gbps = shape->link_gbps * PAYLOAD_SHARE * uplinks / fabric->uplink_count;
    fabric->random = fs_mix((uint64_t)shape->seed);
    fabric->leaf_of = calloc(fabric->nodes, sizeof *fabric->leaf_of);
    fabric->ports = calloc((size_t)fabric->nodes * fabric->rails, sizeof *fabric->ports);
    fabric->leaves = calloc((size_t)fabric->leaf_count * fabric->rails, sizeof *fabric->leaves);
    if (!fabric->leaf_of || !fabric->ports || !fabric->leaves) {
        sim_fabric_destroy(fabric);
        return NULL;
    }
    place_nodes(fabric, leaf_size);
    fit_ports(fabric);
    return fabric;
}

void sim_fabric_destroy(struct sim_fabric *fabric)
{
    if (!fabric)
        return;
    free(fabric->leaf_of);
    free(fabric->ports);
    free(fabric->leaves);
    free(fabric);
}

void sim_plant(struct sim_fabric *fabric, enum sim_fault_kind kind, uint32_t node, int rail,
               double factor)
{
    for (uint32_t on = 0; on < fabric->rails; on++) {
        struct sim_port *port = sim_port(fabric, node, on);
        if (rail != SIM_EVERY_RAIL && rail != (int)on)
            continue;
        if (kind == SIM_UPLINKS) {
            sim_leaf(fabric, node, on)->uplinks = factor;
        } else if (kind == SIM_SWITCH) {
            sim_leaf(fabric, node, on)->ports = factor;
        } else {
            port->fault = kind;
            port->factor = factor;
            port->link_gbps *= kind == SIM_DOWNTRAINED ? factor : 1;
        }
    }
}

static void describe_port(const struct sim_fabric *fabric, uint32_t node, uint32_t rail,
                          struct fs_port_info *info)
{
    const struct sim_port *port = sim_port(fabric, node, rail);
    *info = (struct fs_port_info){
        .state = FS_PORT_OK,
        .number = 1,
        .link_layer = "Ethernet",
        .link_gbps = port->link_gbps,
        .mtu = SIM_MTU,
        .signals = FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_RX_FRAMES) | FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_RX_US) |
                   FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_TX_FRAMES) | FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_TX_US) |
                   FS_SIGNAL_BIT(FS_SIGNAL_RETRANSMITS) | FS_SIGNAL_BIT(FS_SIGNAL_CRC_ERRORS) |
                   FS_SIGNAL_BIT(FS_SIGNAL_FEC_CORRECTED_BITS)};
    snprintf(info->guid, sizeof info->guid, "0200:0000:%04x:%04x", node, rail);
    snprintf(info->device, sizeof info->device, "sim_%u", rail);
    snprintf(info->interface, sizeof info->interface, "rail%u", rail);
    snprintf(info->pci, sizeof info->pci, "0000:%02x:00.0", 0x18 + 4 * rail);
    snprintf(info->address, sizeof info->address, "::ffff:10.%u.%u.%u", rail, node / 250,
             node % 250 + 1);
    snprintf(info->subnet, sizeof info->subnet, "10.%u.0.0/16", rail);
    if (port->fault == SIM_DOWN)
        fs_port_set_aside(info, FS_PORT_DOWN, "link-down", "its link is down");
}

struct fs_run *sim_inventory(const struct sim_fabric *fabric, struct fs_error *error)
{
    struct fs_run *run = fs_run_create(fabric->nodes, fabric->rails, error);
    if (!run)
        return NULL;
    run->source = FS_SOURCE_SIMULATION;
    for (uint32_t node = 0; node < fabric->nodes; node++) {
        struct fs_node *own = &run->nodes[node];
        snprintf(own->name, sizeof own->name, "gpu%u", node);
        if (fabric->shape.topology)
            snprintf(own->leaf, sizeof own->leaf, "sw%u", fabric->leaf_of[node]);
        for (uint32_t rail = 0; rail < fabric->rails; rail++)
            describe_port(fabric, node, rail, &fs_run_port(run, node, rail)->info);
    }
    return run;
}

/* What is left of a port's rate, as the sender or as the receiver of this stream. */
static double port_factor(const struct sim_fabric *fabric, const struct sim_stream *stream,
                          uint32_t node, uint32_t peer, bool sending)
{
    const struct sim_port *port = sim_port(fabric, node, stream->rail);
    bool applies[SIM_NO_FAULT + 1] = {
        [SIM_SLOW] = true,
        [SIM_DOWNTRAINED] = true,
        [SIM_BUSY] = true,
        [SIM_TX] = sending,
        [SIM_RX] = !sending,
        [SIM_LATE] = fabric->progress >= 0.5,
        [SIM_TRANSIENT] = fabric->progress < 1,
        [SIM_LOAD] = stream->duplex,
        [SIM_FAR] = fabric->leaf_of[node] != fabric->leaf_of[peer],
        [SIM_PATH] = peer == (node + fabric->nodes / 2) % fabric->nodes,
    };
    if (port->fault == SIM_DEAD || (port->fault == SIM_DIES && fabric->progress >= 0.5))
        return 0;
    return (applies[port->fault] ? port->factor : 1) * sim_leaf(fabric, node, stream->rail)->ports;
}

static double direction_gbps(const struct sim_fabric *fabric, const struct sim_stream *stream,
                             uint32_t src, uint32_t dst)
{
    double sent = sim_port(fabric, src, stream->rail)->gbps;
    double received = sim_port(fabric, dst, stream->rail)->gbps;
    double gbps = fmin(sent * port_factor(fabric, stream, src, dst, true),
                       received * port_factor(fabric, stream, dst, src, false));
    if (fabric->leaf_of[src] != fabric->leaf_of[dst]) {
        gbps = fmin(gbps, fabric->shape.far_limit * fabric->shape.link_gbps * PAYLOAD_SHARE);
        if (sim_leaf(fabric, src, stream->rail)->uplinks == 0 ||
            sim_leaf(fabric, dst, stream->rail)->uplinks == 0)
            return 0;
    }
    return gbps * (stream->duplex ? 1 : fabric->shape.one_way_gain);
}

/* Both directions of a pair share a flow label, and so the moments at which a link flaps. */
static bool flaps(const struct sim_port *port, const struct sim_stream *stream)
{
    return port->fault == SIM_FLAPPING &&
           (double)(fs_mix(stream->flow_label) % 1000) < 1000 * port->factor / 2;
}

void sim_connect(struct sim_fabric *fabric, struct sim_stream *stream)
{
    const struct sim_port *src = sim_port(fabric, stream->src, stream->rail);
    const struct sim_port *dst = sim_port(fabric, stream->dst, stream->rail);
    stream->limit_gbps = direction_gbps(fabric, stream, stream->src, stream->dst);
    if (stream->duplex && fabric->shape.coupled)
        stream->limit_gbps =
            fmin(stream->limit_gbps, direction_gbps(fabric, stream, stream->dst, stream->src));
    if (stream->limit_gbps == 0)
        stream->status = FS_STATUS_UNREACHABLE;
    else if (dst->fault == SIM_STALLED)
        stream->status = FS_STATUS_STALLED;
    else if (flaps(src, stream) || flaps(dst, stream))
        stream->status = FS_STATUS_FAILED;
    else if (src->fault == SIM_CORRUPT)
        stream->status = FS_STATUS_CORRUPT;
    else
        stream->status = FS_STATUS_OK;
}

double sim_latency_us(struct sim_fabric *fabric, const struct sim_stream *stream)
{
    double latency = NEAR_LATENCY_US;
    if (fabric->leaf_of[stream->src] != fabric->leaf_of[stream->dst])
        latency += SPINE_LATENCY_US;
    const uint16_t ends[] = {stream->src, stream->dst};
    for (size_t i = 0; i < FS_COUNT(ends); i++) {
        const struct sim_port *port = sim_port(fabric, ends[i], stream->rail);
        latency += 0.15 * (double)(fs_mix(ends[i]) % 100) / 100; /* cables differ in length */
        if (port->fault == SIM_LATENCY)
            latency += 2 * NEAR_LATENCY_US / fmax(port->factor, 0.01);
    }
    return latency * exp(fabric->shape.noise_percent / 100 * sim_normal(&fabric->random));
}
