/* Management datagrams: only queries, so no counter is ever cleared. */
#include <infiniband/ibnetdisc.h>
#include <infiniband/mad.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/index.h"
#include "base/text.h"
#include "switches/access.h"
#include "topology/fabric_reader.h"

#define TIMEOUT_MS 300
#define RETRIES 3
#define LIDS_A_BLOCK 64
#define PORT_ACTIVE 4
#define HAS_EXTENDED_SPEEDS (1U << 14)
#define HAS_WIDE_DATA (3U << 9)
#define HAS_XMIT_WAIT (1U << 12)
#define HAS_WIDE_ERRORS (1U << 1)

struct subnet {
    char card[64];
    int number;
    uint64_t key;
    struct ibmad_port *port;
};

/* The libraries print a line for each lost datagram, where we want one for each switch. */
static bool open_subnet(struct subnet *subnet, const struct fs_access *access,
                        struct fs_error *error)
{
    *subnet = (struct subnet){0};
    FS_COPY(subnet->card, access->options->hca);
    char *colon = strchr(subnet->card, ':');
    if (colon) {
        *colon = '\0';
        subnet->number = (int)strtol(colon + 1, NULL, 10);
    }
    const char *key = getenv("FABSWEEP_M_KEY");
    subnet->key = key ? strtoull(key, NULL, 0) : 0;
    int classes[] = {IB_SMI_CLASS, IB_SMI_DIRECT_CLASS, IB_PERFORMANCE_CLASS};
    if (freopen("/dev/null", "w", stderr))
        subnet->port = mad_rpc_open_port(*subnet->card ? subnet->card : NULL, subnet->number,
                                         classes, FS_COUNT(classes));
    if (!subnet->port)
        return FS_FAIL(error, "cannot open an InfiniBand port for management; it needs an active "
                              "port (--subnet-port) and /dev/infiniband/umad*, which are root's");
    mad_rpc_set_timeout(subnet->port, TIMEOUT_MS);
    mad_rpc_set_retries(subnet->port, RETRIES);
    smp_mkey_set(subnet->port, subnet->key);
    return true;
}

static unsigned lowest_bit(unsigned bits)
{
    return (unsigned)__builtin_ctz(bits | 0x100);
}

/* `own` is a switch's port 0, which says whether the extended speed is valid. */
static void read_speed(ibnd_port_t *port, ibnd_port_t *own, struct fs_cable *cable)
{
    static const uint8_t widths[9] = {1, 4, 8, 12, 2};
    static const char *const speeds[9] = {"SDR", "DDR", "QDR"};
    static const char *const extended_speeds[9] = {"FDR", "EDR", "HDR", "NDR"};
    bool extends = own && mad_get_field(own->info, 0, IB_PORT_CAPMASK_F) & HAS_EXTENDED_SPEEDS;
    unsigned extended = extends ? mad_get_field(port->info, 0, IB_PORT_LINK_SPEED_EXT_ACTIVE_F) : 0;
    const char *speed =
        extended ? extended_speeds[lowest_bit(extended)]
        : mad_get_field(port->ext_info, 0, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F) & 1
            ? "FDR10"
            : speeds[lowest_bit(mad_get_field(port->info, 0, IB_PORT_LINK_SPEED_ACTIVE_F))];
    cable->lanes = widths[lowest_bit(mad_get_field(port->info, 0, IB_PORT_LINK_WIDTH_ACTIVE_F))];
    cable->gbps = speed ? fs_infiniband_lane_gbps(speed) * (float)cable->lanes : 0;
}

/* A table with a block missing would give wrong routes, so it is left out whole. */
static bool read_routes(const struct subnet *subnet, ibnd_node_t *node, struct fs_device *device)
{
    uint8_t exits[FS_MAX_LID + 1];
    unsigned top = FS_MIN(mad_get_field(node->switchinfo, 0, IB_SW_LINEAR_FDB_TOP_F), FS_MAX_LID);
    for (unsigned block = 0; block <= top / LIDS_A_BLOCK; block++)
        if (!smp_query_via(exits + block * LIDS_A_BLOCK, &node->path_portid, IB_ATTR_LINEARFORWTBL,
                           block, 0, subnet->port))
            return device->unread = true;
    return fs_device_set_exits(device, exits, top + 1);
}

static struct fs_plug plug_of(const struct fs_index *devices, const ibnd_port_t *port)
{
    bool on_switch = port->node->type == IB_NODE_SWITCH;
    struct fs_plug plug = {.device = (uint32_t)fs_index_find(devices, port->node->guid),
                           .guid = on_switch ? 0 : port->guid,
                           .lid = on_switch ? port->node->smalid : port->base_lid,
                           .lmc = on_switch ? 0 : port->lmc};
    plug.lid = plug.lid > FS_MAX_LID ? 0 : plug.lid;
    snprintf(plug.port, sizeof plug.port, "%d", port->portnum);
    return plug;
}

static bool add_cables(ibnd_node_t *node, const struct fs_index *devices, struct fs_fabric *fabric,
                       struct fs_error *error)
{
    for (int number = 1; number <= node->numports; number++) {
        ibnd_port_t *port = node->ports[number], *far = port ? port->remoteport : NULL;
        if (!far || fs_index_find(devices, far->node->guid) < 0)
            continue;
        struct fs_cable cable = {.ends = {plug_of(devices, port), plug_of(devices, far)}};
        bool listed = cable.ends[1].device < cable.ends[0].device ||
                      (far->node == node && far->portnum < number);
        read_speed(port, node->type == IB_NODE_SWITCH ? node->ports[0] : port, &cable);
        if (!listed && !fs_fabric_add_cable(fabric, &cable, error))
            return false;
    }
    return true;
}

static bool add_device(const struct subnet *subnet, ibnd_node_t *node, struct fs_index *devices,
                       struct fs_fabric *fabric, struct fs_error *error)
{
    char name[FS_DEVICE_NAME_SIZE];
    FS_TAKE_TEXT(name, node->nodedesc);
    if (fs_is_inside_switch(name))
        return true;
    if (!*name)
        snprintf(name, sizeof name, "0x%016llx", (unsigned long long)node->guid);
    int number = fs_fabric_add_device(fabric, name, node->type == IB_NODE_SWITCH, error);
    if (number < 0)
        return false;
    struct fs_device *device = &fabric->devices[number];
    device->guid = node->guid;
    return (fs_index_set(devices, node->guid, number) &&
            (!device->is_switch || read_routes(subnet, node, device))) ||
           FS_NO_MEMORY(error);
}

static bool explore(const struct fs_access *access, struct fs_fabric *fabric,
                    struct fs_error *error)
{
    struct subnet subnet;
    if (!open_subnet(&subnet, access, error))
        return false;
    /* Closed meanwhile, because discovery opens the port itself. */
    mad_rpc_close_port(subnet.port);
    struct ibnd_config config = {.timeout_ms = TIMEOUT_MS,
                                 .retries = RETRIES,
                                 .flags = IBND_CONFIG_MLX_EPI,
                                 .mkey = subnet.key};
    ibnd_fabric_t *found =
        ibnd_discover_fabric(*subnet.card ? subnet.card : NULL, subnet.number, NULL, &config);
    if (!found)
        return FS_FAIL(error, "the subnet does not answer; if it has an M_Key, set FABSWEEP_M_KEY");
    struct fs_index devices = {0};
    bool done = open_subnet(&subnet, access, error);
    for (ibnd_node_t *node = found->nodes; done && node; node = node->next)
        done = add_device(&subnet, node, &devices, fabric, error);
    for (ibnd_node_t *node = found->nodes; done && node; node = node->next)
        done = fs_index_find(&devices, node->guid) < 0 || add_cables(node, &devices, fabric, error);
    if (subnet.port)
        mad_rpc_close_port(subnet.port);
    fs_index_clear(&devices);
    ibnd_destroy_fabric(found);
    return done;
}

static const struct counter {
    enum fs_switch_signal signal;
    enum MAD_FIELDS narrow, wide;
    unsigned bits; /* of the narrow one, which stops at its top */
} counters[] = {
    {FS_SWITCH_RX_BYTES, IB_PC_RCV_BYTES_F, IB_PC_EXT_RCV_BYTES_F, 32},
    {FS_SWITCH_TX_BYTES, IB_PC_XMT_BYTES_F, IB_PC_EXT_XMT_BYTES_F, 32},
    {FS_SWITCH_XMIT_WAIT, IB_PC_XMT_WAIT_F, IB_PC_EXT_XMT_WAIT_F, 32},
    {FS_SWITCH_RX_DISCARDS, IB_PC_ERR_EXCESS_OVR_F, IB_PC_EXT_ERR_EXCESS_OVR_F, 4},
    {FS_SWITCH_TX_DISCARDS, IB_PC_XMT_DISCARDS_F, IB_PC_EXT_XMT_DISCARDS_F, 16},
    {FS_SWITCH_CRC_ERRORS, IB_PC_ERR_RCV_F, IB_PC_EXT_ERR_RCV_F, 16},
    {FS_SWITCH_SYMBOL_ERRORS, IB_PC_ERR_SYM_F, IB_PC_EXT_ERR_SYM_F, 16},
    {FS_SWITCH_LINK_FLAPS, IB_PC_LINK_DOWNED_F, IB_PC_EXT_LINK_DOWNED_F, 8},
};

struct agent {
    struct subnet subnet;
    ib_portid_t address;
    bool wide_data, wide_errors, waits;
};

static bool read_port(struct agent *agent, int number, struct fs_view *view, struct fs_error *error)
{
    uint8_t info[IB_SMP_DATA_SIZE] = {0}, narrow[IB_MAD_SIZE] = {0}, wide[IB_MAD_SIZE] = {0};
    const struct ibmad_port *via = agent->subnet.port;
    ib_portid_t manager = agent->address, performance = agent->address;
    if (!smp_query_via(info, &manager, IB_ATTR_PORT_INFO, (unsigned)number, 0, via) ||
        (!agent->wide_errors &&
         !pma_query_via(narrow, &performance, number, 0, IB_GSI_PORT_COUNTERS, via)) ||
        (agent->wide_data &&
         !pma_query_via(wide, &performance, number, 0, IB_GSI_PORT_COUNTERS_EXT, via)))
        return FS_FAIL(error, "it stopped answering at port %d", number);
    char name[16];
    snprintf(name, sizeof name, "%d", number);
    int port = fs_view_port(view, name, error);
    if (port < 0)
        return false;
    FS_COPY(view->ports[port].name, name);
    struct fs_value value = {.level = mad_get_field(info, 0, IB_PORT_STATE_F) == PORT_ACTIVE,
                             .port = (uint32_t)port,
                             .signal = FS_SWITCH_LINK_UP,
                             .number = FS_NO_NUMBER};
    bool done = fs_view_add_value(view, value, error);
    for (const struct counter *at = counters; done && at < counters + FS_COUNT(counters); at++) {
        bool is_data = at->signal <= FS_SWITCH_TX_BYTES;
        bool is_wide = is_data ? agent->wide_data : agent->wide_errors;
        value.signal = (uint8_t)at->signal;
        value.count =
            is_wide ? mad_get_field64(wide, 0, at->wide) : mad_get_field(narrow, 0, at->narrow);
        value.is_saturated = !is_wide && value.count == (UINT64_C(1) << at->bits) - 1;
        value.count *= is_data ? 4 : 1;
        done = (at->signal == FS_SWITCH_XMIT_WAIT && !agent->waits) ||
               fs_view_add_value(view, value, error);
    }
    return done;
}

static bool read_ports(struct agent *agent, const struct fs_target *target, struct fs_view *view,
                       struct fs_error *error)
{
    uint8_t node[IB_SMP_DATA_SIZE] = {0}, class[IB_MAD_SIZE] = {0};
    ib_portid_t manager = agent->address, performance = agent->address;
    if (target->lid == 0)
        return FS_FAIL(error, "it has no LID; is a subnet manager running?");
    if (!smp_query_via(node, &manager, IB_ATTR_NODE_INFO, 0, 0, agent->subnet.port) ||
        !pma_query_via(class, &performance, 0, 0, CLASS_PORT_INFO, agent->subnet.port))
        return FS_FAIL(error, "it does not answer at LID %u", target->lid);
    if (mad_get_field64(node, 0, IB_NODE_GUID_F) != target->guid)
        return FS_FAIL(error, "its LID %u now belongs to another node; start again", target->lid);
    unsigned can = mad_get_field(class, 0, IB_CPI_CAPMASK_F);
    agent->wide_data = can & HAS_WIDE_DATA;
    agent->wide_errors =
        agent->wide_data && mad_get_field(class, 0, IB_CPI_CAPMASK2_F) & HAS_WIDE_ERRORS;
    agent->waits = can & HAS_XMIT_WAIT;
    bool done = true;
    for (int number = 1; done && number <= (int)mad_get_field(node, 0, IB_NODE_NPORTS_F); number++)
        done = read_port(agent, number, view, error);
    return done;
}

static bool read_switch(const struct fs_request *request, struct fs_view *view,
                        struct fs_error *error)
{
    struct agent agent = {.address.lid = request->target->lid};
    if (!open_subnet(&agent.subnet, request->access, error))
        return false;
    bool done = read_ports(&agent, request->target, view, error);
    mad_rpc_close_port(agent.subnet.port);
    return done;
}

const struct fs_way_in fs_infiniband = {
    .name = "infiniband", .parallel = 4, .read = read_switch, .explore = explore};
