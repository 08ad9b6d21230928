#include "probe/layout.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define LOWER_PREFIX "lower_"
#define MAX_STACKED_INTERFACES 6

const char *fs_pci_address(const char *path)
{
    const char *name = basename(path);
    return fnmatch("*[0-9a-f]:[0-9a-f][0-9a-f]:[0-9a-f][0-9a-f].[0-7]", name, 0) == 0 ? name : NULL;
}

static void find_class_folder(const char *root, const char *class, const char *name,
                              char folder[FS_PATH_SIZE])
{
    char entry[FS_PATH_SIZE];
    snprintf(entry, sizeof entry, "class/%s/%s", class, name);
    fs_sysfs_resolve(*name ? root : "", entry, folder);
}

static void add_member(struct fs_layout *layout, const char *name, const char *folder)
{
    for (size_t i = 0; i < layout->member_count; i++)
        if (strcmp(layout->members[i].name, name) == 0)
            return;
    if (layout->member_count == FS_MAX_MEMBERS)
        return;
    struct fs_member *member = &layout->members[layout->member_count++];
    FS_COPY(member->name, name);
    FS_COPY(member->folder, folder);
    member->physical = fs_sysfs_exists(folder, "device");
}

static int is_lower(const struct dirent *entry)
{
    return strncmp(entry->d_name, LOWER_PREFIX, strlen(LOWER_PREFIX)) == 0;
}

static void find_members(struct fs_layout *layout, const char *root, const char *name, int depth)
{
    char folder[FS_PATH_SIZE];
    char mode[32];
    find_class_folder(root, "net", name, folder);
    if (FS_SYSFS_TEXT(folder, "bonding/mode", mode) && strstr(mode, "active-backup"))
        layout->one_active = true;

    struct dirent **lower = NULL;
    int count = depth < MAX_STACKED_INTERFACES ? scandir(folder, &lower, is_lower, versionsort) : 0;
    if (count <= 0)
        add_member(layout, name, folder);
    for (int i = 0; i < count; i++) {
        find_members(layout, root, lower[i]->d_name + strlen(LOWER_PREFIX), depth + 1);
        free(lower[i]);
    }
    free(lower);
}

/* A port that is down has no GID to name its interface, but its card or its parent does. */
static void find_own_interface(const struct fs_layout *layout, uint32_t number, char name[32])
{
    char folder[FS_PATH_SIZE];
    if (fs_sysfs_text(layout->device, "parent", name, 32) ||
        !fs_sysfs_resolve(layout->device, "device/net", folder))
        return;
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; !*name && (entry = readdir(listing));) {
        char attribute[FS_PATH_SIZE];
        snprintf(attribute, sizeof attribute, "%s/dev_port", entry->d_name);
        if (fs_sysfs_number(folder, attribute) + 1 == number)
            fs_copy(name, 32, entry->d_name);
    }
    closedir(listing);
}

static void find_card(struct fs_layout *layout)
{
    if (!fs_sysfs_resolve(layout->device, "device", layout->card))
        fs_sysfs_resolve(layout->members[0].folder, "device", layout->card);
    char path[FS_PATH_SIZE];
    if (fs_sysfs_resolve(layout->card, "driver", path))
        FS_COPY(layout->driver, basename(path));
    /* Virtio devices and subfunctions hang below their PCI function. */
    if (!fs_pci_address(layout->card) && fs_sysfs_resolve(layout->card, "..", path) &&
        fs_pci_address(path))
        FS_COPY(layout->card, path);
}

void fs_layout_find(struct fs_layout *layout, const char *root, const struct fs_port_info *port)
{
    *layout = (struct fs_layout){.rdma = *port->device != '\0'};
    char text[32];
    find_class_folder(root, "infiniband", port->device, layout->device);
    snprintf(text, sizeof text, "ports/%u", port->number);
    fs_sysfs_resolve(layout->device, text, layout->port);
    if (!FS_SYSFS_TEXT(layout->port, "link_layer", text))
        FS_COPY(text, port->link_layer);
    layout->infiniband = layout->rdma && strcmp(text, "InfiniBand") == 0;
    layout->iwarp = FS_SYSFS_TEXT(layout->device, "node_type", text) && strstr(text, "RNIC");

    find_own_interface(layout, port->number, layout->own_interface);
    /* IPoIB is only one user of an InfiniBand port, and has none of its physical counters. */
    if (!layout->infiniband) {
        FS_COPY(text, *port->interface ? port->interface : layout->own_interface);
        find_class_folder(root, "net", text, layout->interface);
        if (*text)
            find_members(layout, root, text, 0);
    }
    find_card(layout);
}

/* A P_Key's child of an IPoIB interface is no lower link's upper, but has the same function. */
static bool is_on_port(const struct fs_layout *layout, const struct fs_member *member)
{
    char card[FS_PATH_SIZE];
    return strcmp(member->name, layout->own_interface) == 0 ||
           (*layout->port && fs_sysfs_resolve(member->folder, "device", card) &&
            strcmp(card, layout->card) == 0 &&
            fs_sysfs_number(member->folder, "dev_port") + 1 ==
                strtod(basename(layout->port), NULL));
}

bool fs_layout_carries(const struct fs_layout *layout, const char *root, const char *interface)
{
    struct fs_layout below = {0};
    if (*interface)
        find_members(&below, root, interface, 0);
    for (size_t i = 0; i < below.member_count; i++) {
        if (is_on_port(layout, &below.members[i]))
            return true;
        for (size_t k = 0; k < layout->member_count; k++)
            if (strcmp(below.members[i].name, layout->members[k].name) == 0)
                return true;
    }
    return false;
}
