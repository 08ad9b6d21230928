/* A heatmap as a PNG or SVG file. */
#ifndef FS_RENDER_PICTURE_H
#define FS_RENDER_PICTURE_H

#include "render/heatmap.h"
#include "render/pen.h"

enum fs_picture_format {
    FS_PICTURE_PNG,
    FS_PICTURE_SVG,
    FS_PICTURE_FORMAT_COUNT,
};

struct fs_drawing {
    const char *name;
    double width, height;
    enum fs_picture_format format;
    void (*paint)(cairo_t *cairo, const void *context);
    const void *context;
};

bool fs_drawing_write(FILE *stream, const struct fs_drawing *drawing, struct fs_error *error);

/* The title, the run and its verdict, on three lines at the top. */
void fs_paint_heading(cairo_t *cairo, double width, const char *title,
                      const struct fs_scene *scene);

struct fs_picture {
    const struct fs_scene *scene;
    const struct fs_heatmap *map;
    enum fs_picture_format format;
};

/* An fs_file_writer, whose context is a struct fs_picture. */
bool fs_picture_write(FILE *stream, const void *context, struct fs_error *error);

#endif
