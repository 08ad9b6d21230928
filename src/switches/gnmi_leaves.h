/* Makes a view of gNMI's leaves, by the rows of the map. */
#ifndef FS_SWITCHES_GNMI_LEAVES_H
#define FS_SWITCHES_GNMI_LEAVES_H

#include "switches/view.h"

/* Set `map` and `view`, and zero the rest. */
struct fs_gnmi_leaves {
    const struct fs_switch_map *map;
    struct fs_view *view;

    struct fs_modules modules;
    struct fs_cage *cages; /* by port */
    size_t cage_count, cage_capacity;
};

/* Numbers come as text too, since JSON_IETF sends 64-bit ones so. */
bool fs_gnmi_take(struct fs_gnmi_leaves *leaves, const char *path, const char *text,
                  struct fs_error *error);

/* Gives modules' values to their ports if `done`, and frees what was gathered in any case. */
bool fs_gnmi_finish(struct fs_gnmi_leaves *leaves, bool done, struct fs_error *error);

#endif
