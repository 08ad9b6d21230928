/* A cable that is not where it should be, for people and for scripts. */
#ifndef FS_PRESENT_MISCABLING_H
#define FS_PRESENT_MISCABLING_H

#include <jansson.h>

#include "topology/fabric_plan.h"

/* Has `kind`, `summary`, `cables` as found and `planned`. NULL when out of memory. */
json_t *fs_miscabling_json(const struct fs_miscabling *item, const struct fs_fabric *found,
                           const struct fs_fabric *plan);

#endif
