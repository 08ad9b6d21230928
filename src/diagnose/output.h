/* What --check and --watch share in their output. */
#ifndef FS_DIAGNOSE_OUTPUT_H
#define FS_DIAGNOSE_OUTPUT_H

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"

/* Writes and releases `document`, which may be NULL for want of memory. */
bool fs_output_json(json_t *document, FILE *stream, struct fs_error *error);

#endif
