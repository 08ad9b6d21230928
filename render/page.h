/* index.html: the verdict as plain HTML, and the data from which its scripts draw the rest. */
#ifndef FS_RENDER_PAGE_H
#define FS_RENDER_PAGE_H

#include <jansson.h>

#include "render/heatmap.h"
#include "render/timeline.h"

struct fs_page {
    const struct fs_scene *scene;
    const struct fs_heatmaps *maps; /* bandwidth first */
    struct fs_timeline *timeline;   /* shrunk where the page lacks room */
};

/* An fs_file_writer, whose context is a struct fs_page. */
bool fs_page_write(FILE *stream, const void *context, struct fs_error *error);

/* The page's parts. Nodes go by their position. JSON is NULL when out of memory. */
void fs_page_escape(FILE *stream, const char *text);
void fs_page_findings(FILE *stream, const struct fs_scene *scene);
json_t *fs_page_data(const struct fs_page *page, size_t max_bytes);
json_t *fs_page_ports(const struct fs_scene *scene);

/* Every reading of as many ports as fit, flagged ones first. */
json_t *fs_page_readings(const struct fs_scene *scene, size_t max_bytes);

#endif
