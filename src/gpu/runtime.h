/* Private to the GPU layer: what CUDA and HIP each provide. */
#ifndef FS_GPU_RUNTIME_H
#define FS_GPU_RUNTIME_H

#include "gpu/gpu.h"

struct fs_gpu {
    const struct fs_gpu_runtime *runtime;
    char name[32];
    int device;
    void *context;
    bool flushes, exports;
};

struct fs_gpu_runtime {
    const char *name, *remedy;
    bool (*is_in_use)(const char *address, const char *sysfs_root);
    bool (*open)(struct fs_gpu *gpu, struct fs_refusal *refusal);
    void (*close)(struct fs_gpu *gpu);
    __typeof__(fs_gpu_allocate) *allocate;
    __typeof__(fs_gpu_free) *free;
    __typeof__(fs_gpu_write) *write;
    __typeof__(fs_gpu_read) *read;
    __typeof__(fs_gpu_export) *export;
};

extern const struct fs_gpu_runtime fs_cuda_runtime, fs_hip_runtime;

/* A container may hide a job's processes, but not its memory. An idle driver keeps less. */
#define FS_GPU_BYTES_OF_A_JOB (2ULL << 30)

#endif
