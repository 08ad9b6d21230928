#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "render/counters.h"
#include "render/folder.h"
#include "render/page.h"
#include "render/picture.h"
#include "render/render.h"

#define MAX_TIMELINE_ROWS 200000

static const char *const extensions[FS_PICTURE_FORMAT_COUNT] = {"png", "svg"};

struct counter_readers {
    struct fs_counter_maps *maps;
    struct fs_timeline *timeline;
};

static bool take_counter(void *context, const struct fs_counter *counter, struct fs_error *error)
{
    struct counter_readers *readers = context;
    return (fs_counter_maps_add(readers->maps, counter) &&
            fs_timeline_add(readers->timeline, counter)) ||
           FS_NO_MEMORY(error);
}

static bool gather(struct fs_store *store, const struct fs_scene *scene, struct fs_heatmaps *maps,
                   struct fs_timeline *timeline, struct fs_error *error)
{
    uint32_t tiles = fs_picture_tiles(scene->run);
    bool by_port = fs_too_sparse(scene->run, scene->sweep_cells);
    if (!fs_heatmap_bandwidth(&maps->items[maps->count++], scene, tiles, by_port) ||
        !fs_heatmap_latency(&maps->items[maps->count++], scene, tiles, by_port) ||
        !fs_timeline_init(timeline, scene, MAX_TIMELINE_ROWS))
        return FS_NO_MEMORY(error);
    struct counter_readers readers = {fs_counter_maps_create(scene), timeline};
    bool done = (readers.maps || FS_NO_MEMORY(error)) &&
                fs_store_scan_counters(store, scene->run, &(struct fs_counter_filter){0},
                                       take_counter, &readers, error) &&
                (fs_counter_maps_finish(readers.maps, maps) || FS_NO_MEMORY(error));
    fs_counter_maps_destroy(readers.maps);
    return done;
}

static bool name_file(char path[PATH_MAX], const char *folder, const char *name,
                      const char *extension, struct fs_error *error)
{
    return snprintf(path, PATH_MAX, "%s/%s.%s", folder, name, extension) < PATH_MAX ||
           FS_FAIL(error, "the folder's name is too long");
}

static bool write_files(const struct fs_page *page, const char *folder, struct fs_error *error)
{
    struct fs_staging staging = {0};
    char path[PATH_MAX];
    bool done = true;
    for (size_t i = 0; i < page->maps->count; i++)
        for (enum fs_picture_format format = 0; format < FS_PICTURE_FORMAT_COUNT; format++) {
            struct fs_picture picture = {page->scene, &page->maps->items[i], format};
            done = done && name_file(path, folder, picture.map->name, extensions[format], error) &&
                   fs_staging_add(&staging, path, fs_picture_write, &picture, error);
        }
    done = done && name_file(path, folder, "index", "html", error) &&
           fs_staging_add(&staging, path, fs_page_write, page, error);
    return fs_staging_end(&staging, done, error);
}

/* A signal's picture from an earlier report would pass for one of this run. */
static bool remove_stale(const struct fs_heatmaps *maps, const char *folder, struct fs_error *error)
{
    const char *name;
    for (size_t index = 0; (name = fs_counter_map_name(index)); index++) {
        bool current = false;
        for (size_t i = 0; i < maps->count; i++)
            current |= strcmp(maps->items[i].name, name) == 0;
        for (size_t format = 0; !current && format < FS_PICTURE_FORMAT_COUNT; format++) {
            char path[PATH_MAX];
            if (!name_file(path, folder, name, extensions[format], error))
                return false;
            if (unlink(path) != 0 && errno != ENOENT)
                return FS_FAIL(error, "cannot remove %s, left by an earlier report: %s", path,
                               strerror(errno));
        }
    }
    return true;
}

bool fs_render_report(struct fs_store *store, const struct fs_run *run,
                      const struct fs_verdict *verdict, const char *folder, struct fs_error *error)
{
    struct fs_scene *scene = fs_scene_create(run, verdict);
    struct fs_heatmaps maps = {0};
    struct fs_timeline timeline = {0};
    bool done = (scene || FS_NO_MEMORY(error)) && fs_folder_make(folder, error) &&
                gather(store, scene, &maps, &timeline, error) &&
                write_files(&(struct fs_page){scene, &maps, &timeline}, folder, error) &&
                remove_stale(&maps, folder, error);
    fs_timeline_clear(&timeline);
    fs_heatmaps_clear(&maps);
    fs_scene_destroy(scene);
    return done;
}
