/* Reads the optic or cable in a port, through netlink or the older ioctl. */
#include <errno.h>
#include <linux/ethtool.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>

#include "probe/capture.h"
#include "probe/inventory.h"

struct access {
    struct fs_meters *meters;
    const char *interface;
    bool denied;
};

/* The ioctl shows one flat image. */
static int read_flat(const struct access *access, struct fs_eeprom_place place,
                     uint8_t bytes[FS_EEPROM_HALF])
{
    struct ethtool_modinfo info = {.cmd = ETHTOOL_GMODULEINFO};
    int failure = fs_ethtool_call(access->meters->socket, access->interface, &info);
    if (failure)
        return failure;
    uint32_t half = fs_eeprom_half(place);
    if ((half + 1) * FS_EEPROM_HALF > info.eeprom_len)
        return ERANGE;
    alignas(struct ethtool_eeprom)
        uint8_t room[sizeof(struct ethtool_eeprom) + FS_EEPROM_HALF] = {0};
    struct ethtool_eeprom request = {
        .cmd = ETHTOOL_GMODULEEEPROM, .offset = half * FS_EEPROM_HALF, .len = FS_EEPROM_HALF};
    memcpy(room, &request, sizeof request);
    failure = fs_ethtool_call(access->meters->socket, access->interface, room);
    memcpy(bytes, room + sizeof request, FS_EEPROM_HALF);
    return failure;
}

static bool read_half(void *context, struct fs_eeprom_place place, uint8_t bytes[FS_EEPROM_HALF])
{
    struct access *access = context;
    int failure = fs_netlink_eeprom(&access->meters->netlink, access->interface, place, bytes);
    if (failure == EOPNOTSUPP)
        failure = read_flat(access, place, bytes);
    access->denied = access->denied || failure == EPERM || failure == EACCES;
    if (!failure)
        fs_capture_module(access->interface, place, bytes);
    return !failure;
}

static bool set_fact(struct fs_inventory *inventory, const char *name, const char *suffix,
                     const char *text)
{
    char full_name[96];
    snprintf(full_name, sizeof full_name, "%s%s", name, suffix);
    return fs_inventory_set(inventory, full_name, text);
}

static bool set_monitor(struct fs_inventory *inventory, const char *name, const char *limits_name,
                        const char *suffix, const struct fs_monitor *monitor)
{
    struct fs_words values = {0}, limits = {0};
    for (size_t i = 0; i < monitor->count; i++)
        fs_words_add(&values, "%.1f", monitor->values[i]);
    for (size_t i = 0; monitor->count && monitor->has_limits && i < 4; i++)
        fs_words_add(&limits, "%.1f", monitor->limits[i]);
    return set_fact(inventory, name, suffix, values.text) &&
           set_fact(inventory, limits_name, suffix, limits.text);
}

bool fs_inventory_module(struct fs_inventory *inventory, struct fs_meters *meters, size_t member)
{
    struct access access = {.meters = meters, .interface = meters->layout.members[member].name};
    struct fs_module module;
    if (!fs_eeprom_decode(read_half, &access, &module))
        return fs_inventory_set(inventory, "optics", access.denied ? "denied" : "");

    char suffix[40] = "";
    if (meters->layout.member_count > 1)
        snprintf(suffix, sizeof suffix, ".%s", access.interface);
    struct fs_words model = {0};
    fs_words_add(&model, "%s", *module.vendor ? module.vendor : "unnamed");
    if (*module.part)
        fs_words_add(&model, "%s", module.part);
    return set_fact(inventory, "optic", suffix, model.text) &&
           set_fact(inventory, "optic_serial", suffix, module.serial) &&
           set_monitor(inventory, "optic_rx_dbm", "optic_rx_limits", suffix, &module.rx) &&
           set_monitor(inventory, "optic_tx_dbm", "optic_tx_limits", suffix, &module.tx) &&
           set_monitor(inventory, "optic_celsius", "optic_celsius_limits", suffix,
                       &module.temperature);
}
