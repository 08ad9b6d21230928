#include "topology/leaf_file.h"

#include "topology/leaf_file_map.h"

static bool read_any_format(struct fs_leaf_map *map, struct fs_textfile *file,
                            struct fs_error *error)
{
    if (fs_leaf_file_is_slurm(fs_textfile_head(file)))
        return fs_leaf_file_read_slurm(map, file, error);
    return fs_leaf_file_read_table(map, file, error);
}

bool fs_topology_apply(const char *path, struct fs_run *run, struct fs_error *error)
{
    struct fs_leaf_map *map = fs_leaf_map_create();
    if (!map)
        return FS_NO_MEMORY(error);
    struct fs_textfile *file = fs_textfile_open(path, FS_MAX_CONFIG_SIZE, error);
    bool done = file && read_any_format(map, file, error) &&
                fs_leaf_map_apply(map, fs_textfile_name(file), run, error);
    fs_textfile_close(file);
    fs_leaf_map_destroy(map);
    return done;
}
