/* Private to the readers of topology files: what a file says, before it meets a run. */
#ifndef FS_TOPOLOGY_LEAF_FILE_MAP_H
#define FS_TOPOLOGY_LEAF_FILE_MAP_H

#include "model/run.h"
#include "text/textfile.h"

struct fs_leaf_map;

struct fs_leaf_map *fs_leaf_map_create(void); /* NULL when out of memory */
void fs_leaf_map_destroy(struct fs_leaf_map *map);

/* Slurm lists a rail-optimised node under several leaves, and never says which port is where. */
bool fs_leaf_map_add(struct fs_leaf_map *map, const char *hostlist, const char *leaf,
                     struct fs_error *error);

/* `port` is a rail's number, a device, or "" for the whole node. It may be on one leaf only. */
bool fs_leaf_map_add_port(struct fs_leaf_map *map, const char *hostlist, const char *port,
                          const char *leaf, struct fs_error *error);

/* A failure, but for want of memory, leaves the run as it was. */
bool fs_leaf_map_apply(const struct fs_leaf_map *map, const char *path, struct fs_run *run,
                       struct fs_error *error);

bool fs_leaf_file_is_slurm(const char *head);
bool fs_leaf_file_read_slurm(struct fs_leaf_map *map, struct fs_textfile *file,
                             struct fs_error *error);
bool fs_leaf_file_is_yaml(const char *head);
bool fs_leaf_file_read_yaml(struct fs_leaf_map *map, struct fs_textfile *file,
                            struct fs_error *error);
bool fs_leaf_file_read_table(struct fs_leaf_map *map, struct fs_textfile *file,
                             struct fs_error *error);

#endif
