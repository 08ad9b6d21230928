/* The cabling: one graph, whether it was read from files, discovered or traced. */
#ifndef FS_MODEL_FABRIC_H
#define FS_MODEL_FABRIC_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define FS_MAX_DEVICES 262144
#define FS_MAX_CABLES 524288
#define FS_MAX_LID 0xbfff
#define FS_NO_EXIT 255
#define FS_DEVICE_NAME_SIZE 128
#define FS_PLUG_NAME_SIZE 48

/* A switch, a host, or on InfiniBand one of a host's cards. */
struct fs_device {
    char name[FS_DEVICE_NAME_SIZE];
    uint64_t guid;
    bool is_switch;
    bool unread;    /* discovery asked it and got no answer; not stored */
    uint8_t *exits; /* InfiniBand's forwarding table: by LID, a port's number or FS_NO_EXIT */
    uint32_t exit_count;
};

/* One end of a cable. What the source did not give is zero. */
struct fs_plug {
    uint32_t device;
    char port[FS_PLUG_NAME_SIZE];
    uint8_t address[16];
    uint64_t guid;
    uint16_t lid;
    uint8_t lmc;
};

struct fs_cable {
    struct fs_plug ends[2];
    float gbps;    /* the data rate that it came up at; 0 where unknown */
    uint8_t lanes; /* 0 where unknown */
};

/* Owns its arrays. All zero is empty. */
struct fs_fabric {
    struct fs_device *devices;
    size_t device_count, device_capacity;
    struct fs_cable *cables;
    size_t cable_count, cable_capacity;
    bool discovered; /* not stored */
};

/* Returns the new device's number, or -1. Both refuse to grow past the limits. */
int fs_fabric_add_device(struct fs_fabric *fabric, const char *name, bool is_switch,
                         struct fs_error *error);
bool fs_fabric_add_cable(struct fs_fabric *fabric, const struct fs_cable *cable,
                         struct fs_error *error);

/* False only when out of memory. */
bool fs_device_set_exits(struct fs_device *device, const uint8_t *exits, size_t count);
void fs_fabric_clear(struct fs_fabric *fabric);

static inline bool fs_cable_joins_switches(const struct fs_fabric *fabric, size_t cable)
{
    const struct fs_plug *ends = fabric->cables[cable].ends;
    return fabric->devices[ends[0].device].is_switch && fabric->devices[ends[1].device].is_switch;
}

/* A way is one direction of a cable: twice the cable's number, plus the end that sends. */
static inline const struct fs_plug *fs_way_from(const struct fs_fabric *fabric, uint32_t way)
{
    return &fabric->cables[way / 2].ends[way % 2];
}

static inline const struct fs_plug *fs_way_to(const struct fs_fabric *fabric, uint32_t way)
{
    return fs_way_from(fabric, way ^ 1);
}

#endif
