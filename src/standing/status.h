/* What stands, for some nodes or all, as `fabsweep status` shows it. */
#ifndef FS_STANDING_STATUS_H
#define FS_STANDING_STATUS_H

#include <jansson.h>
#include <stdio.h>

#include "standing/standing.h"
#include "text/node_choice.h"

/* Chosen nodes, and the switches that may lie between them. All zero is the whole cluster. */
struct fs_scope {
    struct fs_node_choice nodes;
    struct fs_names own_leaves, leaves;
    bool leaves_unknown, crosses_uplinks;
    const struct fs_names *left_out; /* nodes, or NULL */
    bool ignores_acks;               /* a known fault still explains a slow job */
};

/* Finds the switches, once scope->nodes is set. False only when out of memory. */
bool fs_scope_place(struct fs_scope *scope, const struct fs_standing *standing);
void fs_scope_clear(struct fs_scope *scope);

bool fs_scope_has_switch(const struct fs_scope *scope, const char *name);
bool fs_scope_has_part(const struct fs_scope *scope, const struct fs_standing *standing, int part);
bool fs_scope_has_fault(const struct fs_scope *scope, const struct fs_standing *standing,
                        const struct fs_fault *fault);

/* Acknowledged faults do not count. With no node tested, or a chosen one never, it is attention. */
enum fs_verdict_status fs_status_of(const struct fs_standing *standing,
                                    const struct fs_scope *scope);

/* These return NULL when out of memory. Without `parts` the first leaves out the long lists. */
json_t *fs_status_json(const struct fs_standing *standing, const struct fs_scope *scope,
                       bool parts);
json_t *fs_fault_json(const struct fs_standing *standing, const struct fs_fault *fault);
json_t *fs_ack_json(const struct fs_ack *ack);

/* The document of fs_status_json, and of fs_window_add, in words. False only when out of memory. */
bool fs_status_print(const json_t *status, FILE *stream);

/* The hosts in scope that were tested longest ago, by Slurm's name where it is known. */
bool fs_stalest_hosts(const struct fs_standing *standing, const struct fs_scope *scope, size_t most,
                      struct fs_names *hosts);

struct fs_window {
    double from, to; /* Unix seconds */
};

/* Adds `window` and `timeline` to a status document, and raises its status by what they show. */
bool fs_window_add(json_t *status, enum fs_verdict_status *worst, struct fs_store *store,
                   const struct fs_standing *now, const struct fs_scope *scope,
                   const struct fs_verdict_options *judging, struct fs_window window,
                   struct fs_error *error);

#endif
