#include <stdlib.h>
#include <string.h>

#include "render/folder.h"
#include "render/picture.h"
#include "render/render.h"

bool fs_render_diff(const struct fs_run *before, const struct fs_run *after, const char *path,
                    struct fs_error *error)
{
    const char *extension = strrchr(path, '.');
    bool svg = extension && strcasecmp(extension, ".svg") == 0;
    if (!svg && !(extension && strcasecmp(extension, ".png") == 0))
        return FS_FAIL(error, "cannot tell the picture's format from %s: end it in .png or .svg",
                       path);
    struct fs_scene *scene = fs_scene_create(after, NULL);
    struct fs_heatmap map = {0};
    struct fs_picture picture = {scene, &map, svg ? FS_PICTURE_SVG : FS_PICTURE_PNG};
    struct fs_staging staging = {0};
    bool done = ((scene && fs_heatmap_change(&map, before, scene)) || FS_NO_MEMORY(error)) &&
                fs_staging_add(&staging, path, fs_picture_write, &picture, error);
    free(map.grid.tiles);
    fs_scene_destroy(scene);
    return fs_staging_end(&staging, done, error);
}
