/* The cabling as `fabsweep-switches discover` writes it. docs/switches.md gives the keys. */
#ifndef FS_TOPOLOGY_FABRIC_JSON_H
#define FS_TOPOLOGY_FABRIC_JSON_H

#include <jansson.h>

#include "model/fabric.h"

json_t *fs_fabric_json(const struct fs_fabric *fabric); /* NULL when out of memory */

/* Fills an empty fabric, as --fabric would. The caller clears it in any case. */
bool fs_fabric_from_json(const json_t *document, struct fs_fabric *fabric, struct fs_error *error);

#endif
