/* A verdict or a --check as JSON, and as text for a terminal. */
#ifndef FS_PRESENT_VERDICT_H
#define FS_PRESENT_VERDICT_H

#include <jansson.h>
#include <stdio.h>

#include "verdict/verdict.h"

json_t *fs_verdict_json(const struct fs_verdict *verdict, const struct fs_run *run); /* or NULL */
void fs_verdict_print(const struct fs_verdict *verdict, const struct fs_run *run, FILE *stream);
void fs_verdict_print_findings(const struct fs_verdict *verdict, const struct fs_run *run,
                               FILE *stream); /* the lists alone */

/* --check: prints the inventory and every set-up problem of a run that has no steps. */
bool fs_check_print(const struct fs_run *run, const struct fs_verdict_options *options, bool json,
                    FILE *stream, size_t *problems, struct fs_error *error);

#endif
