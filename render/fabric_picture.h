/* Switches by tier and heatmaps of the cables between them, as a PNG or SVG file. */
#ifndef FS_RENDER_FABRIC_PICTURE_H
#define FS_RENDER_FABRIC_PICTURE_H

#include "render/fabric_sheet.h"
#include "render/picture.h"

struct fs_fabric_picture {
    const struct fs_fabric_sheet *sheet;
    const struct fs_scene *scene; /* for a heading; NULL for none */
    enum fs_picture_format format;
};

/* An fs_file_writer, whose context is a struct fs_fabric_picture. */
bool fs_fabric_picture_write(FILE *stream, const void *context, struct fs_error *error);

#endif
