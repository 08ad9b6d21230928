/* A verdict or a --check as JSON, and as text for a terminal. */
#ifndef FS_PRESENT_VERDICT_H
#define FS_PRESENT_VERDICT_H

#include <jansson.h>
#include <stdio.h>

#include "verdict/verdict.h"

json_t *fs_verdict_json(const struct fs_verdict *verdict, const struct fs_run *run); /* or NULL */
json_t *fs_finding_json(const struct fs_verdict *verdict, const struct fs_finding *finding,
                        const struct fs_run *run);

/* False when out of memory. */
bool fs_verdict_print(const struct fs_verdict *verdict, const struct fs_run *run, FILE *stream);
bool fs_verdict_print_findings(const struct fs_verdict *verdict, const struct fs_run *run,
                               FILE *stream); /* the lists alone */

struct fs_unswept_port {
    uint32_t node;
    const struct fs_port *port;
};

/* A run that has no steps, and the ports that are on none of its rails. */
struct fs_check {
    const struct fs_run *run;
    const struct fs_unswept_port *unswept;
    size_t unswept_count;
    size_t problems; /* set by fs_check_print */
};

/* --check: prints the inventory and every set-up problem. */
bool fs_check_print(struct fs_check *check, const struct fs_verdict_options *options, bool json,
                    FILE *stream, struct fs_error *error);

#endif
