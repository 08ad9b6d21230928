/* Cables as every JSON document has them. Each returns NULL when out of memory. */
#ifndef FS_VERDICT_CABLE_JSON_H
#define FS_VERDICT_CABLE_JSON_H

#include <jansson.h>

#include "verdict/verdict.h"

/* a, a_port, b and b_port */
json_t *fs_cable_ends_json(const struct fs_cable_score *cable);

/* Adds to a finding's object the keys on cables that have something to say, and returns it. */
json_t *fs_json_with_cables(json_t *object, const struct fs_verdict *verdict,
                            const struct fs_finding_cables *cables);

#endif
