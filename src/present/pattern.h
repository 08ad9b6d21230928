/* A pattern's figures, as the verdict's text and JSON give them. */
#ifndef FS_PRESENT_PATTERN_H
#define FS_PRESENT_PATTERN_H

#include <jansson.h>
#include <stdio.h>

#include "verdict/pattern.h"

json_t *fs_pattern_json(const struct fs_pattern_result *result, const struct fs_run *run);
void fs_pattern_print(const struct fs_pattern_result *result, const struct fs_run *run,
                      FILE *stream);

#endif
