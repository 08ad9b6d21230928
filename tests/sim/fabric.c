#include "tests/sim/fabric.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/random.h"
#include "base/text.h"
#include "tests/sim/network.h"

#define PAYLOAD_SHARE (SIM_MTU / (SIM_MTU + 82.0))
#define PORT_SPREAD 0.005
#define NEAR_LATENCY_US 3.4
#define TIER_LATENCY_US 2.2

const char *const sim_fault_names[SIM_NO_FAULT] = {
    "slow",  "tx",       "rx",         "downtrained", "dead",     "stalled",  "corrupt",
    "late",  "dies",     "transient",  "load",        "unsteady", "flapping", "latency",
    "far",   "busy",     "down",       "hung",        "path",     "uplinks",  "switch",
    "cable", "cable-up", "cable-down", "lossy",       "thin"};

/* The sum of four uniform numbers: close to normal, and cheap enough for every slice. */
double sim_normal(uint64_t *random)
{
    uint64_t bits = fs_random(random);
    uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return ((double)sum / 65535 - 2) * 1.7320508;
}

/* Takes a random choice of the slots, in order or shuffled. Other rails copy the first or shift. */
static void place_nodes(struct sim_fabric *fabric, uint32_t slots)
{
    const struct sim_shape *shape = &fabric->shape;
    for (uint32_t rail = 0; rail < fabric->rails; rail++) {
        for (uint32_t node = 0, slot = 0; node < fabric->nodes; node++, slot++) {
            struct sim_port *port = sim_port(fabric, node, rail);
            if (rail > 0) {
                uint32_t model = shape->rail_leaves ? (node + rail) % fabric->nodes : node;
                port->slot = sim_port(fabric, model, 0)->slot;
                continue;
            }
            while (slots > fabric->nodes &&
                   fs_random_below(&fabric->random, slots - slot) >= fabric->nodes - node)
                slot++;
            uint32_t other = shape->shuffled ? fs_random_below(&fabric->random, node + 1) : node;
            port->slot = sim_port(fabric, other, 0)->slot;
            sim_port(fabric, other, 0)->slot = slot;
        }
    }
    size_t leaves = (size_t)fabric->leaf_count * fabric->rails;
    for (size_t i = 0; i < leaves; i++)
        fabric->leaves[i] = (struct sim_leaf){.uplinks = 1, .ports = 1};
    for (size_t i = 0; i < leaves * fabric->uplink_count * 2; i++)
        fabric->cables[i] = (struct sim_cable){1, 1};
}

static void fit_ports(struct sim_fabric *fabric)
{
    const struct sim_shape *shape = &fabric->shape;
    double first_old = round(fabric->nodes * (1 - shape->half_speed_percent / 100));
    for (uint32_t node = 0; node < fabric->nodes; node++) {
        double link_gbps = shape->link_gbps / (node >= first_old ? 2 : 1);
        for (uint32_t rail = 0; rail < fabric->rails; rail++) {
            double spread = 1 - PORT_SPREAD * fabs(sim_normal(&fabric->random));
            struct sim_port *port = sim_port(fabric, node, rail);
            *port =
                (struct sim_port){.fault = SIM_NO_FAULT,
                                  .factor = 1,
                                  .link_gbps = link_gbps,
                                  .gbps = link_gbps * PAYLOAD_SHARE * shape->efficiency * spread,
                                  .slot = port->slot};
        }
    }
}

static void size_links(struct sim_fabric *fabric)
{
    const struct sim_shape *shape = &fabric->shape;
    double port_gbps = shape->link_gbps * PAYLOAD_SHARE;
    double uplinks = fabric->leaf_size / shape->oversubscription;
    double core_links = uplinks * (double)shape->pod_size / shape->core_oversubscription;
    double ports = fmax(1, (double)shape->uplink_ports);
    fabric->uplink_count = (uint32_t)fmax(1, round(uplinks / ports));
    fabric->uplink_gbps = port_gbps * uplinks / fabric->uplink_count;
    fabric->core_link_count = (uint32_t)fmax(1, round(core_links / ports));
    fabric->core_link_gbps = port_gbps * core_links / fabric->core_link_count;
    fabric->pod_count = shape->pod_size ? fabric->leaf_count / (uint32_t)shape->pod_size + 1 : 0;
}

struct sim_fabric *sim_fabric_create(const struct sim_shape *shape)
{
    struct sim_fabric *fabric = calloc(1, sizeof *fabric);
    if (!fabric)
        return NULL;
    uint32_t slots = (uint32_t)lround((double)shape->nodes / (1 - shape->vacant_percent / 100));
    fabric->shape = *shape;
    fabric->nodes = (uint32_t)shape->nodes;
    fabric->rails = (uint32_t)shape->rails;
    fabric->leaf_size = shape->leaf_size ? (uint32_t)shape->leaf_size : slots;
    fabric->leaf_count = (slots + fabric->leaf_size - 1) / fabric->leaf_size;
    fabric->random = fs_mix((uint64_t)shape->seed);
    size_links(fabric);
    size_t leaves = (size_t)fabric->leaf_count * fabric->rails;
    fabric->ports = calloc((size_t)fabric->nodes * fabric->rails, sizeof *fabric->ports);
    fabric->leaves = calloc(leaves, sizeof *fabric->leaves);
    fabric->cables = calloc(leaves * fabric->uplink_count * 2, sizeof *fabric->cables);
    fabric->network = shape->cabled ? sim_network_create(fabric) : NULL;
    if (!fabric->ports || !fabric->leaves || !fabric->cables ||
        (shape->cabled && !fabric->network)) {
        sim_fabric_destroy(fabric);
        return NULL;
    }
    place_nodes(fabric, slots);
    fit_ports(fabric);
    return fabric;
}

void sim_fabric_destroy(struct sim_fabric *fabric)
{
    if (!fabric)
        return;
    free(fabric->ports);
    free(fabric->leaves);
    free(fabric->cables);
    sim_network_destroy(fabric->network);
    fs_index_clear(&fabric->answered);
    free(fabric);
}

static void spoil_cable(struct sim_fabric *fabric, enum sim_fault_kind kind, uint32_t node,
                        uint32_t rail, double factor)
{
    uint32_t uplink = sim_port(fabric, node, rail)->slot % fabric->leaf_size % fabric->uplink_count;
    struct sim_cable *cable = sim_cable(fabric, node, rail, uplink);
    for (int down = 0; down < 2; down++) {
        if (kind == SIM_LOSSY)
            cable[down].kept = factor;
        else if (kind != (down ? SIM_CABLE_UP : SIM_CABLE_DOWN))
            cable[down].speed = factor;
    }
    sim_leaf(fabric, node, rail)->bad_cable = true;
}

void sim_plant(struct sim_fabric *fabric, enum sim_fault_kind kind, uint32_t node, int rail,
               double factor)
{
    fabric->bad_uplinks |= kind >= SIM_UPLINKS && kind != SIM_SWITCH;
    for (uint32_t on = 0; on < fabric->rails; on++) {
        struct sim_port *port = sim_port(fabric, node, on);
        if (rail != SIM_EVERY_RAIL && rail != (int)on)
            continue;
        if (kind == SIM_UPLINKS) {
            sim_leaf(fabric, node, on)->uplinks = factor;
        } else if (kind == SIM_SWITCH) {
            sim_leaf(fabric, node, on)->ports = factor;
        } else if (kind == SIM_THIN) {
            for (uint32_t other = 0; other < fabric->nodes; other++)
                sim_leaf(fabric, other, on)->uplinks =
                    factor * fabric->shape.oversubscription / fabric->leaf_size;
        } else if (kind > SIM_SWITCH) {
            spoil_cable(fabric, kind, node, on, factor);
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
        .link_gbps = port->link_gbps,
        .mtu = SIM_MTU,
        .signals = FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_RX_FRAMES) | FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_RX_US) |
                   FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_TX_FRAMES) | FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_TX_US) |
                   FS_SIGNAL_BIT(FS_SIGNAL_RETRANSMITS) | FS_SIGNAL_BIT(FS_SIGNAL_CRC_ERRORS) |
                   FS_SIGNAL_BIT(FS_SIGNAL_FEC_CORRECTED_BITS)};
    FS_COPY(info->link_layer, fabric->shape.by_destination ? "InfiniBand" : "Ethernet");
    snprintf(info->guid, sizeof info->guid, "0200:0000:%04x:%04x", node, rail);
    snprintf(info->device, sizeof info->device, "sim_%u", rail);
    snprintf(info->interface, sizeof info->interface, "rail%u", rail);
    snprintf(info->pci, sizeof info->pci, "0000:%02x:00.0", 0x18 + 4 * rail);
    snprintf(info->address, sizeof info->address, "::ffff:10.%u.%u.%u", rail, node / 250,
             node % 250 + 1);
    snprintf(info->subnet, sizeof info->subnet, "10.%u.0.0/16", rail);
    if (fabric->network && !fabric->shape.by_destination)
        snprintf(info->subnet, sizeof info->subnet, "%.40s/31", info->address);
    if (fabric->network && fabric->shape.by_destination && fabric->shape.cabling)
        info->lid = (uint16_t)sim_lid(fabric, node, rail);
    info->lmc = (uint8_t)fabric->shape.lmc;
    if (port->fault == SIM_DOWN)
        fs_port_set_aside(info, FS_PORT_DOWN, "link-down", "its link is down");
}

/* As a topology.conf would: it lists a node under each of its leaves, but names no rail. */
static bool name_leaves(const struct sim_fabric *fabric, uint32_t node, struct fs_run *run)
{
    const struct sim_shape *shape = &fabric->shape;
    uint64_t random = fs_mix((uint64_t)shape->seed) ^ node;
    double draw = 100 * fs_random_unit(&random);
    if (draw < shape->unlisted_percent)
        return true;
    uint32_t model =
        100 - draw < shape->misplaced_percent ? fs_random_below(&random, fabric->nodes) : node;
    for (uint32_t rail = 0; rail < (shape->rail_leaves ? fabric->rails : 1); rail++) {
        char name[FS_LEAF_SIZE];
        snprintf(name, sizeof name, "sw%u",
                 sim_leaf_of(fabric, model, rail) + rail * fabric->leaf_count);
        if (!fs_run_attach(run, node, FS_ANY_RAIL, name))
            return false;
    }
    return true;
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
        if (fabric->shape.topology && !name_leaves(fabric, node, run)) {
            fs_run_destroy(run);
            fs_error_set(error, "out of memory");
            return NULL;
        }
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
        [SIM_FAR] = sim_is_far(fabric, node, peer, stream->rail),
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
    if (sim_is_far(fabric, src, dst, stream->rail)) {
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
    if (stream->limit_gbps == 0 || (fabric->network && sim_network_cuts(fabric, stream)))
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
    if (sim_is_far(fabric, stream->src, stream->dst, stream->rail))
        latency += TIER_LATENCY_US;
    if (sim_pod_of(fabric, stream->src, stream->rail) !=
        sim_pod_of(fabric, stream->dst, stream->rail))
        latency += TIER_LATENCY_US;
    const uint16_t ends[] = {stream->src, stream->dst};
    for (size_t i = 0; i < FS_COUNT(ends); i++) {
        const struct sim_port *port = sim_port(fabric, ends[i], stream->rail);
        latency += 0.15 * (double)(fs_mix(ends[i]) % 100) / 100; /* cables differ in length */
        if (port->fault == SIM_LATENCY)
            latency += 2 * NEAR_LATENCY_US / fmax(port->factor, 0.01);
    }
    return latency * exp(fabric->shape.noise_percent / 100 * sim_normal(&fabric->random));
}
