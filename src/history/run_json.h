/* A run's header, as in `fabsweep runs --json`. Both return NULL when out of memory. */
#ifndef FS_HISTORY_RUN_JSON_H
#define FS_HISTORY_RUN_JSON_H

#include <jansson.h>

#include "model/run.h"

json_t *fs_run_json(const struct fs_run *run);
json_t *fs_facts_json(const struct fs_facts *facts);

#endif
