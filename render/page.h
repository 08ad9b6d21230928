/* index.html: the verdict as plain HTML, and the data from which its scripts draw the rest. */
#ifndef FS_RENDER_PAGE_H
#define FS_RENDER_PAGE_H

#include <jansson.h>

#include "render/fabric_sheet.h"
#include "render/focus.h"
#include "render/heatmap.h"
#include "render/timeline.h"

struct fs_page {
    const struct fs_focus *focus;
    const struct fs_scene *scene;
    const struct fs_heatmaps *maps; /* bandwidth first; a watch has none */
    struct fs_timeline *timeline;   /* shrunk where the page lacks room */
    const struct fs_fabric_sheet *fabric;
    json_t *signals;
};

/* An fs_file_writer, whose context is a struct fs_page. */
bool fs_page_write(FILE *stream, const void *context, struct fs_error *error);

/* The page's parts. Nodes go by their position. JSON is NULL when out of memory. */
void fs_page_escape(FILE *stream, const char *text);
bool fs_page_work(FILE *stream, const struct fs_focus *focus); /* false when out of memory */
void fs_page_notes(FILE *stream, const struct fs_focus *focus);
void fs_page_coverage(FILE *stream, const struct fs_focus *focus);
json_t *fs_page_faults(const struct fs_page *page);
json_t *fs_page_fabric(const struct fs_page *page);
json_t *fs_page_hosts(const struct fs_page *page);
json_t *fs_page_rates(const struct fs_page *page);
json_t *fs_page_data(const struct fs_page *page, size_t max_bytes);
json_t *fs_page_ports(const struct fs_scene *scene);

/* Every reading of as many ports as fit, flagged ones first. */
json_t *fs_page_readings(const struct fs_scene *scene, size_t max_bytes);

/* NULL with `error` set. */
json_t *fs_page_signals(struct fs_store *store, const struct fs_focus *focus,
                        struct fs_error *error);

/* Of a node as the whole run numbers it; FS_NONE if the page does not cover it. */
static inline int fs_page_position(const struct fs_page *page, int node)
{
    int index = node == FS_NONE ? FS_NONE : page->focus->index_of[node];
    return index == FS_NONE ? FS_NONE : (int)page->scene->position_of[index];
}

#endif
