/* One read of one switch, the same by whichever way it came. */
#ifndef FS_SWITCHES_VIEW_H
#define FS_SWITCHES_VIEW_H

#include <stdio.h>

#include "switches/map.h"

#define FS_MAX_VIEW_PORTS 16384 /* virtual interfaces included */
#define FS_MAX_VIEW_VALUES 262144
#define FS_LLDP_ID_SIZE 64

struct fs_seen_port {
    char name[FS_PLUG_NAME_SIZE];
    char long_name[FS_PLUG_NAME_SIZE];
    char lldp_id[FS_LLDP_ID_SIZE]; /* what it tells its neighbour */
    uint8_t address[16], prefix_length;
    bool skipped;        /* no part of the fabric */
    uint64_t cleared_at; /* changes when its counters are cleared */
};

struct fs_neighbour {
    uint32_t port;
    char name[FS_DEVICE_NAME_SIZE];
    char chassis[FS_LLDP_ID_SIZE], port_id[FS_LLDP_ID_SIZE], description[FS_LLDP_ID_SIZE];
};

struct fs_value {
    union {
        uint64_t count;
        double level;
    };
    uint32_t port;
    uint32_t origin; /* the same for a value that was sent twice */
    uint32_t order;
    uint8_t signal, tier;
    int8_t number;
    bool is_narrow : 1; /* it wraps at 32 bits */
    bool is_saturated : 1;
};

struct fs_view_head {
    char name[FS_DEVICE_NAME_SIZE];
    char chassis[FS_LLDP_ID_SIZE];
    double uptime;     /* seconds; 0 where unknown */
    double at;         /* Unix seconds, half way through the read */
    uint64_t clock;    /* the same moment, as fs_now() */
    unsigned subjects; /* what was asked for */
    size_t port_count, neighbour_count, value_count;
};

/* All zero is empty. A port with no name that is not skipped stands for the switch itself. */
struct fs_view {
    struct fs_view_head head;
    struct fs_seen_port *ports;
    struct fs_neighbour *neighbours;
    struct fs_value *values;
    size_t port_capacity, neighbour_capacity, value_capacity;
    struct fs_names port_keys, neighbour_keys;
};

/* Each finds what the switch knows by `key`, or adds it. NULL or -1 past the limits. */
int fs_view_port(struct fs_view *view, const char *key, struct fs_error *error);
struct fs_neighbour *fs_view_neighbour(struct fs_view *view, const char *key,
                                       struct fs_error *error);

/* Fills in the order. It drops a level that no sensor could give. */
bool fs_view_add_value(struct fs_view *view, struct fs_value value, struct fs_error *error);

/* A value as the row gives it. `origin` is its OID or path. */
struct fs_value fs_row_value(const struct fs_map_row *row, const struct fs_captures *captures,
                             const char *origin, uint64_t count, double level);

/* Values of optical modules, held until it is known which port each is in. All zero is empty. */
struct fs_modules {
    struct fs_names keys;
    struct fs_value *values; /* their port is a number in `keys` */
    size_t count, capacity;
};

bool fs_modules_add(struct fs_modules *modules, const char *key, struct fs_value value,
                    struct fs_error *error);
void fs_modules_clear(struct fs_modules *modules);

/* Leaves one value for each port, signal and number, in that order. */
void fs_view_settle(struct fs_view *view, const struct fs_switch_map *map);

/* Between a worker and its parent. */
void fs_view_write(const struct fs_view *view, FILE *stream);
bool fs_view_read(struct fs_view *view, const char *bytes, size_t size);

void fs_view_clear(struct fs_view *view);

/* Copies a switch's own text, made safe to print. */
#define FS_TAKE_TEXT(array, text) fs_take_text((array), sizeof(array), (text))
void fs_take_text(char *target, size_t size, const char *text);

#endif
