/* What a host's ports share inside it: its tree, and its GPUs, each opened once. */
#ifndef FS_ENGINE_INSIDE_H
#define FS_ENGINE_INSIDE_H

#include "engine/transport.h"
#include "probe/host_tree.h"

#define FS_NO_GPU                                                                               \
    "--memory gpu found no GPU of NVIDIA's or AMD's on the PCI bus; check `lspci`, or measure " \
    "from --memory host"

struct fs_inside;

/* Finds the tree, and gives each port its GPU, as the facts `gpu` and `gpu_distance`. */
struct fs_inside *fs_inside_open(const char *sysfs_root, struct fs_port_list *list,
                                 struct fs_error *error);
void fs_inside_close(struct fs_inside *inside);

/* The rest may be called by any thread. This one is false only when out of memory. */
bool fs_inside_copy_tree(struct fs_inside *inside, struct fs_host_tree *copy);

/* Opens the GPU if this is the first time. NULL, every time, if it was refused. */
struct fs_gpu *fs_inside_gpu(struct fs_inside *inside, int part, struct fs_refusal *refusal);

/* Puts an open port's buffers in a GPU's memory, or a NUMA node's. */
bool fs_inside_place(struct fs_inside *inside, const struct fs_transport *transport,
                     struct fs_endpoint *endpoint, struct fs_port *port, int target,
                     struct fs_refusal *refusal);

/* The part that a port's fact `gpu` names, or FS_NO_PART. */
int fs_inside_gpu_of(const struct fs_inside *inside, const struct fs_port *port);

/* Notes what the links between a port and a memory or GPU run at. Call it under load. */
void fs_inside_read_links(struct fs_inside *inside, const struct fs_port *port, int target);

/* Sets the facts about the way from the port to its GPU. False only when out of memory. */
bool fs_inside_describe(struct fs_inside *inside, struct fs_port *port);

#endif
