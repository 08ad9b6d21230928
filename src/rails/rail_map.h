/* Private to src/fabric: --rail-map, a table of node,device[:port],rail. */
#ifndef FS_RAILS_RAIL_MAP_H
#define FS_RAILS_RAIL_MAP_H

#include "rails/rails.h"

bool fs_rail_map_apply(const char *path, struct fs_rail_candidate *candidates, size_t count,
                       struct fs_rail_match *match, struct fs_error *error);

#endif
