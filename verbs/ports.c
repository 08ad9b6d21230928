/* Lists this host's RDMA ports and chooses a GID for each. */
#include <endian.h>
#include <errno.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "engine/interfaces.h"
#include "rails/hca_filter.h"
#include "verbs/devices.h"
#include "verbs/link.h"

#define MOST_GIDS 256 /* a QP's GID index has eight bits */
#define RXE_VENDOR 0xffffff
#define SIW_VENDOR 0x626d74

struct lister {
    const struct fs_transport_options *options;
    struct fs_interface *interfaces;
    size_t interface_count;
    struct fs_port_list *list;
};

static const char *gid_type(const struct ibv_context *context, uint32_t type)
{
    if (context->device->transport_type == IBV_TRANSPORT_IWARP)
        return "iWARP";
    if (type == IBV_GID_TYPE_IB)
        return "InfiniBand";
    return type == IBV_GID_TYPE_ROCE_V1 ? "RoCE v1" : "RoCE v2";
}

/* In a container the table has holes, and slots that cannot be read. */
static size_t read_gids(struct ibv_context *context, uint32_t port, int length,
                        struct fs_gid table[MOST_GIDS])
{
    size_t count = 0;
    for (uint32_t index = 0; index < (uint32_t)FS_MIN(length, MOST_GIDS); index++) {
        struct ibv_gid_entry entry;
        if (ibv_query_gid_ex(context, port, index, &entry, 0) != 0)
            continue;
        struct fs_gid *gid = &table[count++];
        *gid = (struct fs_gid){.index = index};
        memcpy(gid->bytes, entry.gid.raw, sizeof gid->bytes);
        FS_COPY(gid->type, gid_type(context, entry.gid_type));
        if (!if_indextoname(entry.ndev_ifindex, gid->interface))
            gid->interface[0] = '\0';
    }
    return count;
}

static void write_guid(char text[64], uint64_t big_endian_guid, uint32_t port)
{
    uint64_t guid = be64toh(big_endian_guid);
    if (guid != 0)
        snprintf(text, 64, port > 1 ? "0x%016llx/%u" : "0x%016llx", (unsigned long long)guid, port);
}

/* An IPoIB interface's hardware address ends in its port's GUID. */
static bool is_ipoib_of(const struct lister *lister, const char *interface,
                        const struct fs_gid *gid)
{
    char address[80];
    char guid[25];
    for (size_t i = 0; i < 8; i++)
        snprintf(guid + 3 * i, 4, ":%02x", gid->bytes[8 + i]);
    return fs_sysfs_line(lister->options->sysfs_root, "class/net", interface, "address", address,
                         sizeof address) &&
           strlen(address) == 59 && strcmp(address + 35, guid) == 0;
}

static const struct fs_interface *find_interface(const struct lister *lister,
                                                 const struct fs_gid *gid)
{
    for (size_t i = 0; i < lister->interface_count; i++) {
        const struct fs_interface *interface = &lister->interfaces[i];
        if (strcmp(gid->type, "InfiniBand") == 0 ? is_ipoib_of(lister, interface->name, gid)
            : strcmp(gid->type, "iWARP") == 0    ? strcmp(interface->name, gid->interface) == 0
                                                 : memcmp(interface->address, gid->bytes, 16) == 0)
            return interface;
    }
    return NULL;
}

static bool describe_gid(const struct lister *lister, const struct fs_gid *gid,
                         struct fs_port *port)
{
    struct fs_port_info *info = &port->info;
    const struct fs_interface *interface = find_interface(lister, gid);
    fs_address_text(gid->bytes, info->address);
    FS_COPY(info->interface, interface && !gid->interface[0] ? interface->name : gid->interface);
    char ip_address[64];
    if (interface) {
        fs_interface_subnet(interface, info->subnet);
        fs_address_text(interface->address, ip_address);
    }
    if (strcmp(gid->type, "InfiniBand") == 0) {
        struct fs_interface prefix = {0};
        uint64_t guid;
        memcpy(prefix.address, gid->bytes, 8);
        memset(prefix.mask, 0xff, 8);
        fs_interface_subnet(&prefix, info->subnet);
        memcpy(&guid, gid->bytes + 8, sizeof guid);
        write_guid(info->guid, guid, 1);
    }
    return fs_facts_set(&port->facts, "gid_index", "%u", gid->index) &&
           fs_facts_set(&port->facts, "gid_type", "%s", gid->type) &&
           (!interface || fs_facts_set(&port->facts, "ip_address", "%s", ip_address));
}

static bool describe_port(const struct lister *lister, struct ibv_context *context,
                          const struct ibv_device_attr *device, struct fs_port *port)
{
    struct fs_port_info *info = &port->info;
    struct ibv_port_attr attributes;
    int code = ibv_query_port(context, (uint8_t)info->number, &attributes);
    if (code != 0) {
        fs_port_set_aside(info, FS_PORT_UNUSABLE, "no-port", "cannot query %s: %s; see dmesg",
                          info->device, strerror(code));
        return true;
    }
    write_guid(info->guid, device->node_guid, info->number);
    FS_COPY(info->link_layer,
            attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? "Ethernet" : "InfiniBand");
    if (attributes.link_layer != IBV_LINK_LAYER_ETHERNET) {
        info->lid = attributes.lid;
        info->lmc = attributes.lmc;
    }
    info->mtu = 128U << attributes.active_mtu;

    struct fs_gid table[MOST_GIDS];
    struct fs_error error;
    size_t count = read_gids(context, info->number, attributes.gid_tbl_len, table);
    const struct fs_gid *gid = fs_gid_choose(table, count, &lister->options->gid, &error);
    if (gid && !describe_gid(lister, gid, port))
        return false;
    if (attributes.state != IBV_PORT_ACTIVE)
        fs_port_set_aside(info, FS_PORT_DOWN, "port-down",
                          "%s port %u is in state %s; check its cable, switch port and, on "
                          "InfiniBand, the subnet manager",
                          info->device, info->number, ibv_port_state_str(attributes.state));
    else if (!gid)
        fs_port_set_aside(info, FS_PORT_UNUSABLE, "no-gid", "%s port %u: %s", info->device,
                          info->number, error.text);
    if (lister->options->memory == FS_MEMORY_GPU &&
        !fs_verbs_find_data_direct(context, &port->facts))
        return false;
    bool software = device->vendor_id == RXE_VENDOR || device->vendor_id == SIW_VENDOR;
    return !software || fs_facts_set(&port->facts, "software_rdma", "yes");
}

static bool list_device(const struct lister *lister, struct ibv_device *device,
                        struct fs_error *error)
{
    const char *name = ibv_get_device_name(device);
    struct ibv_device_attr attributes = {.phys_port_cnt = 1};
    struct ibv_context *context = ibv_open_device(device);
    int code = context ? ibv_query_device(context, &attributes) : errno;
    bool listed = true;
    for (uint32_t number = 1; listed && number <= attributes.phys_port_cnt; number++) {
        if (!fs_hca_filter_selects(lister->options->hca, name, number))
            continue;
        struct fs_port *port =
            fs_verbs_add_port(lister->options, lister->list, name, number, error);
        if (!port)
            listed = false;
        else if (context && code == 0)
            listed = describe_port(lister, context, &attributes, port) || FS_NO_MEMORY(error);
        else
            fs_port_set_aside(&port->info, FS_PORT_UNUSABLE, "no-port",
                              "cannot open %s: %s; check access to /dev/infiniband", name,
                              strerror(code));
    }
    if (context)
        ibv_close_device(context);
    return listed;
}

/* Decided by name alone, so that --hca can keep us from opening a card that hangs. */
static bool may_be_selected(const char *filter, const char *device)
{
    for (uint32_t number = 1; number <= UINT8_MAX; number++)
        if (fs_hca_filter_selects(filter, device, number))
            return true;
    return false;
}

/* In a pod, the physical function may be listed with no address of the pod's, and is no stand-in.
 */
static struct fs_port *find_listed(const struct lister *lister, const char *device)
{
    for (struct fs_port *port = lister->list->ports;
         port < lister->list->ports + lister->list->count; port++)
        if (strcmp(port->info.device, device) == 0 && port->info.state != FS_PORT_UNUSABLE)
            return port;
    return NULL;
}

/* Virtual functions come second, and are not even opened where their physical one is listed. */
static bool list_functions(const struct lister *lister, struct ibv_device **devices, bool virtual,
                           struct fs_error *error)
{
    const struct fs_transport_options *options = lister->options;
    bool listed = true;
    for (; listed && devices && *devices; devices++) {
        const char *name = ibv_get_device_name(*devices);
        char physical[64];
        if (!may_be_selected(options->hca, name) ||
            fs_verbs_find_physical(options->sysfs_root, name, physical) != virtual)
            continue;
        struct fs_port *port = virtual && !fs_verbs_is_named(options, name)
                                   ? find_listed(lister, physical)
                                   : NULL;
        listed = port ? fs_facts_set(&port->facts, "virtual_functions", "left out") ||
                            FS_NO_MEMORY(error)
                      : list_device(lister, *devices, error);
    }
    return listed;
}

bool fs_verbs_list(const struct fs_transport_options *options, struct fs_port_list *list,
                   struct fs_error *error)
{
    struct lister lister = {.options = options, .list = list};
    if (!fs_interfaces_list(&lister.interfaces, &lister.interface_count, error))
        return false;
    int count = 0;
    struct ibv_device **devices = ibv_get_device_list(&count);
    bool listed = list_functions(&lister, devices, false, error) &&
                  list_functions(&lister, devices, true, error) &&
                  fs_verbs_list_undriven(options, devices, list, error);
    if (listed && list->count == 0 && devices && count > 0)
        listed = FS_FAIL(error, "--hca %s selects none of its %d RDMA devices, such as %s",
                         options->hca ? options->hca : "", count, ibv_get_device_name(devices[0]));
    else if (listed && list->count == 0)
        listed = FS_FAIL(error, "no RDMA device; check the driver with `ibv_devices`, or measure "
                                "over sockets with --transport tcp");
    if (devices)
        ibv_free_device_list(devices);
    free(lister.interfaces);
    return listed;
}
