/* Which GPU NCCL would serve through each port. */
#ifndef FS_RAILS_GPU_CHOICE_H
#define FS_RAILS_GPU_CHOICE_H

#include "model/host.h"

struct fs_gpu_seeker {
    int card;         /* in the host's tree; FS_NO_PART for a port that takes no part */
    double link_gbps; /* 0 where unknown */
    int gpu;          /* the answer; FS_NO_PART where the host has none */
};

/* The widest path wins, then the nearest. Ports and GPUs that tie share each other out. */
void fs_choose_gpus(const struct fs_host_tree *host, struct fs_gpu_seeker *ports, size_t count);

#endif
