/* Joins what each switch says of its LLDP neighbours into one graph. */
#ifndef FS_SWITCHES_CABLING_H
#define FS_SWITCHES_CABLING_H

#include "switches/access.h"

/*
 * Names the targets, and fills an empty fabric in which they come first. `views` is by target,
 * and empty for one that was not read. A port whose neighbour is in doubt gets no cable.
 */
bool fs_join_cabling(struct fs_target *targets, const struct fs_view *views, size_t count,
                     struct fs_fabric *fabric, struct fs_error *error);

#endif
