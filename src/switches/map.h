/* The table that says which OID or gNMI path feeds which signal. */
#ifndef FS_SWITCHES_MAP_H
#define FS_SWITCHES_MAP_H

#include "store/watched.h"

#define FS_PATH_SIZE 512
#define FS_CAPTURE_SIZE 96

enum fs_row_kind {
    FS_ROW_SNMP,
    FS_ROW_GNMI,
    FS_ROW_SUBSCRIBE,
    FS_ROW_SKIP,
    FS_ROW_KIND_COUNT,
};

/* What a row feeds: a signal, or one of these. */
enum fs_meaning {
    FS_MEANS_NAME = FS_SWITCH_SIGNAL_COUNT,
    FS_MEANS_CHASSIS,
    FS_MEANS_NEIGHBOUR_NAME,
    FS_MEANS_NEIGHBOUR_CHASSIS,
    FS_MEANS_NEIGHBOUR_PORT,
    FS_MEANS_NEIGHBOUR_DESCRIPTION,
    FS_MEANS_PREFIX_LENGTH,
    FS_MEANS_MODULE,
    FS_MEANS_LANE,
    FS_MEANS_NOTHING,
    FS_MEANING_COUNT,
};

/* What one read asks for. Optics cost a switch the most, and change the slowest. */
enum fs_subject {
    FS_SUBJECT_COUNTERS = 1,
    FS_SUBJECT_OPTICS = 2,
    FS_SUBJECT_CABLING = 4,
};

struct fs_map_row {
    enum fs_row_kind kind;
    char pattern[256];
    unsigned meaning;
    unsigned subjects; /* those for which it is read */
    uint8_t tier;
    int8_t number;
    double scale;
};

struct fs_switch_map {
    struct fs_map_row *rows;
    size_t count, capacity;
};

/* The built-in table, then the file at `path` unless that is NULL. Clear the map either way. */
bool fs_switch_map_load(struct fs_switch_map *map, const char *path, struct fs_error *error);
void fs_switch_map_clear(struct fs_switch_map *map);

/* What stood in a pattern's placeholders; "" for those that it lacks. */
struct fs_captures {
    char port[FS_CAPTURE_SIZE], module[FS_CAPTURE_SIZE], id[FS_CAPTURE_SIZE];
    int8_t number;
};

bool fs_row_matches(const struct fs_map_row *row, const char *path, struct fs_captures *captures);
bool fs_map_skips_port(const struct fs_switch_map *map, const char *name);
enum fs_subject fs_signal_subject(unsigned signal);

#endif
