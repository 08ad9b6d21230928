/* A heatmap as a PNG or SVG file. */
#ifndef FS_RENDER_PICTURE_H
#define FS_RENDER_PICTURE_H

#include "render/heatmap.h"

enum fs_picture_format {
    FS_PICTURE_PNG,
    FS_PICTURE_SVG,
    FS_PICTURE_FORMAT_COUNT,
};

struct fs_picture {
    const struct fs_scene *scene;
    const struct fs_heatmap *map;
    enum fs_picture_format format;
};

/* An fs_file_writer, whose context is a struct fs_picture. */
bool fs_picture_write(FILE *stream, const void *context, struct fs_error *error);

#endif
