#include "topology/leaf_file.h"

#include "text/kinds.h"
#include "topology/leaf_file_map.h"

static bool read_any_format(struct fs_leaf_map *map, struct fs_textfile *file,
                            struct fs_error *error)
{
    const char *head = fs_textfile_head(file);
    if (fs_leaf_file_is_slurm(head))
        return fs_leaf_file_read_slurm(map, file, error);
    if (fs_leaf_file_is_yaml(head))
        return fs_leaf_file_read_yaml(map, file, error);
    const struct fs_file_kind *kind = fs_file_kind_of(head);
    if (kind)
        return FS_FAIL(error, "%s is %s; %s", fs_textfile_name(file), kind->title,
                       kind->subject == FS_FILE_OF_CABLING
                           ? "give cabling with --fabric, not --topology"
                           : "--topology takes Slurm's topology or a node,switch table");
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
