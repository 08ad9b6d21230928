/* Pictures and pages of a run. Link with $(RENDER_LIBS). */
#ifndef FS_RENDER_RENDER_H
#define FS_RENDER_RENDER_H

#include <stdio.h>

#include "store/store.h"
#include "verdict/verdict.h"

/* Writes index.html and the pictures into `folder`. `nodes` is a host list, or NULL for all. */
bool fs_render_report(struct fs_store *store, const struct fs_run *run,
                      const struct fs_verdict *verdict, const char *nodes, const char *folder,
                      struct fs_error *error);

/*
 * Prints a compact bandwidth heatmap that fits the terminal's width. It is in plain characters
 * unless `stream` is a terminal and NO_COLOR is unset. `verdict` may be NULL.
 */
bool fs_render_terminal(const struct fs_run *run, const struct fs_verdict *verdict, FILE *stream,
                        struct fs_error *error);

/* Draws how each rate changed between two loaded runs. `path` ends in .png or .svg. */
bool fs_render_diff(const struct fs_run *before, const struct fs_run *after, const char *path,
                    struct fs_error *error);

#endif
