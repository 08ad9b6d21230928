#include "verbs/devices.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/sysfs.h"
#include "rails/hca_filter.h"
#include "rails/rails.h"

#define DEVICE_NODES "/dev/infiniband"

/* NCCL_IB_HCA is often a mere prefix, such as mlx5, that was never meant to pick every port. */
bool fs_verbs_is_named(const struct fs_transport_options *options, const char *device)
{
    return options->names_all || fs_hca_filter_names(options->hca, device);
}

struct fs_port *fs_verbs_add_port(const struct fs_transport_options *options,
                                  struct fs_port_list *list, const char *device, uint32_t number,
                                  struct fs_error *error)
{
    if (list->count == FS_MAX_PORTS) {
        fs_error_set(error, "more than %d RDMA ports; choose with --hca", FS_MAX_PORTS);
        return NULL;
    }
    struct fs_port *port = &list->ports[list->count++];
    port->info = (struct fs_port_info){.state = FS_PORT_OK, .number = number};
    FS_COPY(port->info.device, device);
    bool added = !fs_verbs_is_named(options, device) ||
                 fs_facts_set(&port->facts, "named", "yes") || FS_NO_MEMORY(error);
    return added ? port : NULL;
}

static void find_folder(const char *root, const char *device, char folder[FS_PATH_SIZE])
{
    snprintf(folder, FS_PATH_SIZE, "%s/class/infiniband/%s", root, device);
}

static bool first_entry(const char *folder, const char *name, char entry[64])
{
    char path[FS_PATH_SIZE];
    DIR *listing = fs_sysfs_resolve(folder, name, path) ? opendir(path) : NULL;
    *entry = '\0';
    if (!listing)
        return false;
    for (const struct dirent *found; !*entry && (found = readdir(listing));)
        if (found->d_name[0] != '.')
            fs_copy(entry, 64, found->d_name);
    closedir(listing);
    return *entry != '\0';
}

bool fs_verbs_find_physical(const char *root, const char *device, char physical[64])
{
    char folder[FS_PATH_SIZE];
    find_folder(root, device, folder);
    return first_entry(folder, "device/physfn/infiniband", physical);
}

/* A container sees every device in sysfs, and has nodes only for those that it was given. */
static bool is_withheld(const char *folder)
{
    char node[64];
    return first_entry(folder, "device/infiniband_verbs", node) &&
           access(DEVICE_NODES, F_OK) == 0 && !fs_sysfs_exists(DEVICE_NODES, node);
}

static bool is_driven(struct ibv_device **driven, const char *device)
{
    while (driven && *driven && strcmp(ibv_get_device_name(*driven), device) != 0)
        driven++;
    return driven && *driven;
}

static bool add_ports(const struct fs_transport_options *options, const char *device,
                      const char *folder, struct fs_port_list *list, struct fs_error *error)
{
    char name[32], path[FS_PATH_SIZE], state[32];
    for (uint32_t number = 1; number <= UINT8_MAX; number++) {
        snprintf(name, sizeof name, "ports/%u", number);
        if (!fs_sysfs_resolve(folder, name, path))
            break;
        if (!fs_hca_filter_selects(options->hca, device, number))
            continue;
        struct fs_port *port = fs_verbs_add_port(options, list, device, number, error);
        if (!port)
            return false;
        FS_SYSFS_TEXT(path, "link_layer", port->info.link_layer);
        if (FS_SYSFS_TEXT(path, "state", state) && !strstr(state, "ACTIVE"))
            fs_port_set_aside(&port->info, FS_PORT_DOWN, "port-down",
                              "%s port %u is down, and libibverbs cannot drive it", device, number);
        else
            fs_port_set_aside(
                &port->info, FS_PORT_UNUSABLE, FS_CAUSE_NO_PROVIDER,
                "the kernel has %s, but libibverbs cannot drive it; install a newer "
                "rdma-core or the vendor's provider, load ib_uverbs, and check that " DEVICE_NODES
                " is there",
                device);
    }
    return true;
}

bool fs_verbs_list_undriven(const struct fs_transport_options *options, struct ibv_device **driven,
                            struct fs_port_list *list, struct fs_error *error)
{
    char folder[FS_PATH_SIZE], physical[64];
    find_folder(options->sysfs_root, "", folder);
    DIR *listing = opendir(folder);
    if (!listing)
        return true;
    bool listed = true;
    for (const struct dirent *entry; listed && (entry = readdir(listing));) {
        const char *device = entry->d_name;
        find_folder(options->sysfs_root, device, folder);
        if (*device != '.' && !is_driven(driven, device) && !is_withheld(folder) &&
            !fs_verbs_find_physical(options->sysfs_root, device, physical))
            listed = add_ports(options, device, folder, list, error);
    }
    closedir(listing);
    return listed;
}
