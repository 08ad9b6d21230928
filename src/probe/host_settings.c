/* A part's link and settings, from sysfs and its PCI configuration space. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/array.h"
#include "probe/host_tree.h"
#include "probe/sysfs.h"

#define CONFIG_BYTES 4096
#define FIRST_CAPABILITY 0x34
#define FIRST_EXTENDED 0x100
#define MOST_CAPABILITIES 64 /* the chain of a device that has fallen off the bus is a loop */
#define CAPABILITY_EXPRESS 0x10
#define EXTENDED_ACS 0x0d
#define EXTENDED_ATS 0x0f
#define ACS_REDIRECTS 0x0c /* requests or completions */
#define ATS_ENABLED 0x8000
#define EMULATED_TRANSFERS 2.5 /* what a virtual machine's bridges claim, whatever they carry */

/* Only root reads past the first 64 bytes. */
struct config {
    uint8_t bytes[CONFIG_BYTES];
    size_t length;
};

static void find_folder(const char *root, const char *address, char folder[FS_PATH_SIZE])
{
    *folder = '\0';
    if (*address)
        snprintf(folder, FS_PATH_SIZE, "%s/bus/pci/devices/%s", root, address);
}

static void read_config(const char *folder, struct config *config)
{
    int descriptor = fs_sysfs_open(folder, "config");
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, config->bytes, CONFIG_BYTES);
    config->length = length > 0 ? (size_t)length : 0;
    if (descriptor >= 0)
        close(descriptor);
}

static unsigned word_at(const struct config *config, size_t at)
{
    return at + 2 <= config->length ? config->bytes[at] | (unsigned)config->bytes[at + 1] << 8 : 0;
}

static uint32_t max_read_request(const struct config *config)
{
    size_t at = word_at(config, FIRST_CAPABILITY) & 0xfc;
    for (int i = 0; i < MOST_CAPABILITIES && at && at + 10 <= config->length; i++) {
        if (config->bytes[at] == CAPABILITY_EXPRESS)
            return 128U << (word_at(config, at + 8) >> 12 & 7);
        at = config->bytes[at + 1] & 0xfc;
    }
    return 0;
}

/* Whether one of these bits is set in the capability's control word. Off where it has none. */
static enum fs_toggle extended_control(const struct config *config, unsigned id, unsigned bits)
{
    if (config->length < CONFIG_BYTES)
        return FS_TOGGLE_UNKNOWN;
    size_t at = FIRST_EXTENDED;
    for (int i = 0; i < MOST_CAPABILITIES && at >= FIRST_EXTENDED; i++) {
        if (word_at(config, at) == id)
            return word_at(config, at + 6) & bits ? FS_TOGGLE_ON : FS_TOGGLE_OFF;
        at = word_at(config, at + 2) >> 4 & 0xffc;
    }
    return at == 0 ? FS_TOGGLE_OFF : FS_TOGGLE_UNKNOWN;
}

/* A virtual function or a virtual machine shows 0 or 255 lanes. */
static struct fs_pcie_link read_link(const char *folder, const char *speed, const char *width)
{
    double gigatransfers = fs_sysfs_number(folder, speed), lanes = fs_sysfs_number(folder, width);
    if (!(gigatransfers > 0 && lanes >= 1 && lanes <= 32))
        return (struct fs_pcie_link){0};
    return (struct fs_pcie_link){(float)gigatransfers, (uint32_t)lanes};
}

void fs_host_read_settings(const char *sysfs_root, const char *port, struct fs_host_part *part)
{
    char own[FS_PATH_SIZE], above[FS_PATH_SIZE];
    find_folder(sysfs_root, part->name, own);
    find_folder(sysfs_root, port, above);
    struct fs_pcie_link device = read_link(own, "max_link_speed", "max_link_width");
    struct fs_pcie_link slot = read_link(above, "max_link_speed", "max_link_width");
    if (slot.gigatransfers > EMULATED_TRANSFERS)
        device = (struct fs_pcie_link){fminf(device.gigatransfers, slot.gigatransfers),
                                       FS_MIN(device.lanes, slot.lanes)};
    if (device.gigatransfers > EMULATED_TRANSFERS)
        part->built = device;

    struct config config;
    read_config(above, &config);
    part->acs_redirect = extended_control(&config, EXTENDED_ACS, ACS_REDIRECTS);
    if (part->kind == FS_HOST_SWITCH)
        return;
    read_config(own, &config);
    part->ats = extended_control(&config, EXTENDED_ATS, ATS_ENABLED);
    part->max_read_request = max_read_request(&config);
    if (!FS_SYSFS_TEXT(own, "iommu_group/type", part->iommu) && fs_sysfs_exists(own, "config") &&
        !fs_sysfs_exists(own, "iommu_group"))
        snprintf(part->iommu, sizeof part->iommu, "off");
}

void fs_host_read_link(const char *sysfs_root, struct fs_host_part *part)
{
    if (!part->built.lanes)
        return;
    char folder[FS_PATH_SIZE];
    find_folder(sysfs_root, part->name, folder);
    struct fs_pcie_link now = read_link(folder, "current_link_speed", "current_link_width");
    if (now.lanes && !(fs_link_gbps(now) <= fs_link_gbps(part->trained)))
        part->trained = now;
}
