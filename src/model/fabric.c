#include "model/fabric.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

int fs_fabric_add_device(struct fs_fabric *fabric, const char *name, bool is_switch,
                         struct fs_error *error)
{
    if (fabric->device_count == FS_MAX_DEVICES) {
        fs_error_set(error, "the fabric has more than %d switches and hosts", FS_MAX_DEVICES);
        return -1;
    }
    if (!FS_RESERVE(fabric->devices, fabric->device_capacity, fabric->device_count + 1)) {
        fs_error_set(error, "out of memory");
        return -1;
    }
    struct fs_device *device = &fabric->devices[fabric->device_count];
    *device = (struct fs_device){.is_switch = is_switch};
    FS_COPY(device->name, name);
    return (int)fabric->device_count++;
}

bool fs_fabric_add_cable(struct fs_fabric *fabric, const struct fs_cable *cable,
                         struct fs_error *error)
{
    if (fabric->cable_count == FS_MAX_CABLES)
        return FS_FAIL(error, "the fabric has more than %d cables", FS_MAX_CABLES);
    if (!FS_RESERVE(fabric->cables, fabric->cable_capacity, fabric->cable_count + 1))
        return FS_NO_MEMORY(error);
    fabric->cables[fabric->cable_count++] = *cable;
    return true;
}

bool fs_device_set_exits(struct fs_device *device, const uint8_t *exits, size_t count)
{
    free(device->exits);
    device->exits = count ? malloc(count) : NULL;
    device->exit_count = device->exits ? (uint32_t)count : 0;
    if (device->exits)
        memcpy(device->exits, exits, count);
    return device->exit_count == count;
}

void fs_fabric_clear(struct fs_fabric *fabric)
{
    for (size_t i = 0; i < fabric->device_count; i++)
        free(fabric->devices[i].exits);
    free(fabric->devices);
    free(fabric->cables);
    *fabric = (struct fs_fabric){0};
}
