#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "render/counters.h"
#include "render/fabric_picture.h"
#include "render/folder.h"
#include "render/page.h"
#include "render/render.h"

#define MAX_TIMELINE_ROWS 200000

static const char *const extensions[FS_PICTURE_FORMAT_COUNT] = {"png", "svg"};

struct counter_readers {
    const struct fs_focus *focus;
    struct fs_counter_maps *maps;
    struct fs_timeline *timeline;
};

static bool take_counter(void *context, const struct fs_counter *counter, struct fs_error *error)
{
    struct counter_readers *readers = context;
    int node = readers->focus->index_of[counter->node];
    if (node == FS_NONE)
        return true;
    struct fs_counter own = *counter;
    own.node = (uint16_t)node;
    return (fs_counter_maps_add(readers->maps, &own) && fs_timeline_add(readers->timeline, &own)) ||
           FS_NO_MEMORY(error);
}

static bool gather(struct fs_store *store, const struct fs_focus *focus,
                   const struct fs_scene *scene, struct fs_heatmaps *maps,
                   struct fs_timeline *timeline, struct fs_error *error)
{
    if (scene->run->node_count == 0)
        return true;
    uint32_t tiles = fs_picture_tiles(scene->run);
    bool by_port = fs_too_sparse(scene->run, scene->sweep_cells);
    if (!fs_heatmap_bandwidth(&maps->items[maps->count++], scene, tiles, by_port) ||
        !fs_heatmap_latency(&maps->items[maps->count++], scene, tiles, by_port) ||
        !fs_timeline_init(timeline, scene, MAX_TIMELINE_ROWS))
        return FS_NO_MEMORY(error);
    struct counter_readers readers = {focus, fs_counter_maps_create(scene), timeline};
    bool done = (readers.maps || FS_NO_MEMORY(error)) &&
                fs_store_scan_counters(store, focus->whole_run, &(struct fs_counter_filter){0},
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
    for (enum fs_picture_format format = 0; format < FS_PICTURE_FORMAT_COUNT; format++) {
        struct fs_fabric_picture picture = {page->fabric, page->scene, format};
        if (page->fabric->height > 0)
            done = done && name_file(path, folder, "fabric", extensions[format], error) &&
                   fs_staging_add(&staging, path, fs_fabric_picture_write, &picture, error);
    }
    done = done && name_file(path, folder, "index", "html", error) &&
           fs_staging_add(&staging, path, fs_page_write, page, error);
    return fs_staging_end(&staging, done, error);
}

static bool remove_unless_drawn(const struct fs_page *page, const char *folder, const char *name,
                                struct fs_error *error)
{
    bool drawn = page->fabric->height > 0 && strcmp(name, "fabric") == 0;
    for (size_t i = 0; i < page->maps->count; i++)
        drawn |= strcmp(page->maps->items[i].name, name) == 0;
    for (size_t format = 0; !drawn && format < FS_PICTURE_FORMAT_COUNT; format++) {
        char path[PATH_MAX];
        if (!name_file(path, folder, name, extensions[format], error))
            return false;
        if (unlink(path) != 0 && errno != ENOENT)
            return FS_FAIL(error, "cannot remove %s, left by an earlier report: %s", path,
                           strerror(errno));
    }
    return true;
}

/* A picture from an earlier report would pass for one of this run. */
static bool remove_stale(const struct fs_page *page, const char *folder, struct fs_error *error)
{
    static const char *const others[] = {"bandwidth", "latency", "fabric"};
    bool done = true;
    for (size_t i = 0; done && i < FS_COUNT(others); i++)
        done = remove_unless_drawn(page, folder, others[i], error);
    for (size_t i = 0; done && fs_counter_map_name(i); i++)
        done = remove_unless_drawn(page, folder, fs_counter_map_name(i), error);
    return done;
}

static bool write_report(struct fs_store *store, struct fs_focus *focus, const char *folder,
                         struct fs_error *error)
{
    struct fs_scene *scene = fs_scene_create(&focus->run, &focus->verdict);
    struct fs_heatmaps maps = {0};
    struct fs_timeline timeline = {0};
    struct fs_fabric_sheet fabric = {0};
    struct fs_page page = {focus,     scene,   &maps,
                           &timeline, &fabric, fs_page_signals(store, focus, error)};
    bool done = page.signals &&
                ((scene && fs_fabric_sheet_make(&fabric, &focus->fabric)) || FS_NO_MEMORY(error)) &&
                fs_folder_make(folder, error) &&
                gather(store, focus, scene, &maps, &timeline, error) &&
                write_files(&page, folder, error) && remove_stale(&page, folder, error);
    json_decref(page.signals);
    fs_fabric_sheet_clear(&fabric);
    fs_timeline_clear(&timeline);
    fs_heatmaps_clear(&maps);
    fs_scene_destroy(scene);
    return done;
}

bool fs_render_report(struct fs_store *store, const struct fs_run *run,
                      const struct fs_verdict *verdict, const char *nodes, const char *folder,
                      struct fs_error *error)
{
    struct fs_focus focus;
    bool done = fs_focus_init(&focus, run, verdict, nodes, error) &&
                write_report(store, &focus, folder, error);
    fs_focus_clear(&focus);
    return done;
}
