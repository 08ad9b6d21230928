/* Signs that a port is there for something other than training. rails/choice.c weighs them. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/inventory.h"

#define VPD_BYTES 4096
#define PCI_FUNCTIONS 8
#define BRIDGE_FUNCTIONS 4 /* an NVSwitch's bridge has them; no adapter has that many ports */

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Port 1 of the RDMA device on another function of the same card. */
static bool find_sibling_port(const char *card, int function, char port[FS_PATH_SIZE])
{
    char sibling[FS_PATH_SIZE], name[FS_PATH_SIZE];
    snprintf(sibling, sizeof sibling, "%.*s%d/infiniband", (int)strlen(card) - 1, card, function);
    struct dirent **devices = NULL;
    int count = scandir(sibling, &devices, is_visible, versionsort);
    if (count > 0)
        snprintf(name, sizeof name, "%s/ports/1", devices[0]->d_name);
    for (int i = 0; i < count; i++)
        free(devices[i]);
    free(devices);
    return count > 0 && fs_sysfs_resolve(sibling, name, port);
}

/* The NVSwitches' subnet is managed from the node itself, through one of the bridge's functions. */
static bool looks_like_bridge(const struct fs_layout *layout)
{
    double manager = fs_sysfs_number(layout->port, "sm_lid");
    bool manages_itself = false;
    int functions = 0;
    for (int function = 0; function < PCI_FUNCTIONS; function++) {
        char port[FS_PATH_SIZE], link_layer[32];
        if (!find_sibling_port(layout->card, function, port) ||
            !FS_SYSFS_TEXT(port, "link_layer", link_layer) || strcmp(link_layer, "InfiniBand") != 0)
            continue;
        functions++;
        manages_itself |= manager > 0 && fs_sysfs_number(port, "lid") == manager;
    }
    return functions >= BRIDGE_FUNCTIONS || (functions > 1 && manages_itself);
}

/* The mark that NVIDIA's fabric manager looks for is in the VPD, which only root may read. */
static const char *nvswitch_sign(const struct fs_layout *layout)
{
    if (!layout->infiniband || !fs_pci_address(layout->card) ||
        fs_sysfs_exists(layout->card, "physfn"))
        return "";
    char vpd[VPD_BYTES];
    int descriptor = fs_sysfs_open(layout->card, "vpd");
    if (descriptor >= 0) {
        ssize_t length = read(descriptor, vpd, sizeof vpd);
        close(descriptor);
        if (length > 0)
            return memmem(vpd, (size_t)length, FS_NVSWITCH_MARK, strlen(FS_NVSWITCH_MARK)) ? "yes"
                                                                                           : "";
    }
    return looks_like_bridge(layout) ? "likely" : "";
}

/* Only a bond within one card is offloaded. Across two, both devices claim its address. */
static bool bond_spans_cards(const struct fs_layout *layout)
{
    char first[32] = "";
    for (size_t i = 0; layout->rdma && i < layout->member_count; i++) {
        char path[FS_PATH_SIZE];
        fs_sysfs_resolve(layout->members[i].folder, "device", path);
        const char *address = fs_pci_address(path);
        if (address && !*first)
            FS_COPY(first, address);
        else if (address && strncmp(first, address, strcspn(first, ".")) != 0)
            return fs_sysfs_exists(layout->device, "device"); /* software RDMA takes any bond */
    }
    return false;
}

bool fs_inventory_role(struct fs_inventory *inventory, const struct fs_layout *layout)
{
    if (inventory->knows_role)
        return true;
    inventory->knows_role = true;
    return fs_inventory_set(inventory, "nvswitch_management", nvswitch_sign(layout)) &&
           fs_inventory_set(inventory, "bond_spans_cards", bond_spans_cards(layout) ? "yes" : "");
}
