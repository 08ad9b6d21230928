#include "probe/host_tree.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "probe/sysfs.h"

#define BROADCOM_GEN4 0x1000c010
#define BROADCOM_GEN5 0x1000c030

struct builder {
    hwloc_topology_t topology;
    const char *root;
    struct fs_host_tree *host;
    bool failed;
};

hwloc_topology_t fs_hwloc_load(struct fs_error *error)
{
    /* These would start GPU runtimes, or move the calling thread from core to core. */
    static const char *const unwanted[] = {"x86", "pci",  "cuda",   "nvml",
                                           "gl",  "rsmi", "opencl", "levelzero"};
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0) {
        fs_error_set(error, "out of memory");
        return NULL;
    }
    for (size_t i = 0; i < FS_COUNT(unwanted); i++)
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                      unwanted[i]);
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (hwloc_topology_load(topology) == 0)
        return topology;
    fs_error_set(error, "hwloc cannot read this host's layout: %s; try `lstopo`", strerror(errno));
    hwloc_topology_destroy(topology);
    return NULL;
}

static int add_once(struct builder *builder, const struct fs_host_part *part)
{
    int index = fs_host_find(builder->host, part->kind, part->name);
    if (index == FS_NO_PART)
        index = fs_host_add(builder->host, part);
    builder->failed |= index == FS_NO_PART;
    return index;
}

/* A virtual machine may not say which processor a device is near: it then counts as the first's. */
static int socket_near(struct builder *builder, hwloc_const_cpuset_t cores)
{
    hwloc_obj_t package = hwloc_get_next_obj_covering_cpuset_by_type(builder->topology, cores,
                                                                     HWLOC_OBJ_PACKAGE, NULL);
    struct fs_host_part part = {.kind = FS_HOST_SOCKET, .parent = FS_NO_PART};
    snprintf(part.name, sizeof part.name, "socket%u", package ? package->logical_index : 0);
    return add_once(builder, &part);
}

/* A node with no cores is a GPU's own memory, or an expander's, where no buffer would be put. */
static void add_memory(struct builder *builder, hwloc_obj_t node)
{
    char name[64], cores[16];
    snprintf(name, sizeof name, "devices/system/node/node%u/cpulist", node->os_index);
    if (node->attr->numanode.local_memory == 0 ||
        (fs_sysfs_exists(builder->root, name) && !FS_SYSFS_TEXT(builder->root, name, cores)))
        return;
    struct fs_host_part part = {.kind = FS_HOST_MEMORY,
                                .parent = socket_near(builder, node->cpuset),
                                .numa = (int)node->os_index};
    snprintf(part.name, sizeof part.name, "numa%u", node->os_index);
    add_once(builder, &part);
}

static hwloc_obj_t bridge_above(hwloc_obj_t object)
{
    hwloc_obj_t above = object ? object->parent : NULL;
    return above && above->type == HWLOC_OBJ_BRIDGE &&
                   above->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI
               ? above
               : NULL;
}

static const struct hwloc_pcidev_attr_s *pci_of(hwloc_obj_t object)
{
    return object->type == HWLOC_OBJ_BRIDGE ? &object->attr->bridge.upstream.pci
                                            : &object->attr->pcidev;
}

static uint32_t model_of(hwloc_obj_t object)
{
    return (uint32_t)pci_of(object)->vendor_id << 16 | pci_of(object)->device_id;
}

static void write_address(hwloc_obj_t object, char address[32])
{
    const struct hwloc_pcidev_attr_s *pci = pci_of(object);
    snprintf(address, 32, "%04x:%02x:%02x.%x", pci->domain, pci->bus, pci->dev, pci->func);
}

/* A switch is two levels of bridges. Broadcom's chips show themselves as switches in a switch. */
static int add_device(struct builder *builder, hwloc_obj_t object, enum fs_host_kind kind)
{
    hwloc_obj_t port = bridge_above(object);
    hwloc_obj_t above = bridge_above(port);
    hwloc_obj_t near = hwloc_get_non_io_ancestor_obj(builder->topology, object);
    struct fs_host_part part = {.kind = kind,
                                .parent = above ? add_device(builder, above, FS_HOST_SWITCH)
                                                : socket_near(builder, near->cpuset),
                                .numa = FS_MAX(hwloc_bitmap_first(near->nodeset), 0),
                                .model = model_of(object)};
    if (above && part.model == model_of(above) &&
        (part.model == BROADCOM_GEN4 || part.model == BROADCOM_GEN5))
        return part.parent;
    char port_address[32] = "";
    write_address(object, part.name);
    if (port)
        write_address(port, port_address);
    if (fs_host_find(builder->host, kind, part.name) == FS_NO_PART)
        fs_host_read_settings(builder->root, port_address, &part);
    return add_once(builder, &part);
}

/* AMD's plain VGA class is left out: that is a server's console, or a processor's own graphics. */
static bool is_gpu(const struct hwloc_pcidev_attr_s *pci)
{
    if (pci->vendor_id == FS_VENDOR_NVIDIA)
        return pci->class_id == 0x0300 || pci->class_id == 0x0302;
    return pci->vendor_id == FS_VENDOR_AMD &&
           (pci->class_id == 0x0302 || pci->class_id == 0x0380 || pci->class_id == 0x1200);
}

static bool is_card(hwloc_obj_t device)
{
    uint16_t class = pci_of(device)->class_id;
    return class >> 8 == 0x02 || class == 0x0c06 || model_of(device) == FS_MODEL_DATA_DIRECT;
}

bool fs_host_discover(hwloc_topology_t topology, const char *sysfs_root, struct fs_host_tree *host,
                      struct fs_error *error)
{
    struct builder builder = {topology, sysfs_root, host, false};
    socket_near(&builder, hwloc_topology_get_topology_cpuset(topology));
    for (hwloc_obj_t node = NULL;
         (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node));)
        add_memory(&builder, node);
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(topology, device));)
        if (is_gpu(pci_of(device)) || is_card(device))
            add_device(&builder, device, is_card(device) ? FS_HOST_CARD : FS_HOST_GPU);
    return !builder.failed ||
           FS_FAIL(error, "this host's PCIe tree is past the limit of %d parts in %d levels",
                   FS_MAX_HOST_PARTS, FS_MAX_HOST_DEPTH);
}
