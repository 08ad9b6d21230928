#include "gpu/gpu.h"

#include <stdlib.h>

#include "base/text.h"
#include "gpu/runtime.h"
#include "probe/host_tree.h"

struct fs_gpu *fs_gpu_open(const struct fs_host_part *part, const char *sysfs_root,
                           struct fs_refusal *refusal)
{
    struct fs_gpu opened = {.runtime = part->model >> 16 == FS_VENDOR_AMD ? &fs_hip_runtime
                                                                          : &fs_cuda_runtime};
    FS_COPY(opened.name, part->name);
    if (opened.runtime->is_in_use(part->name, sysfs_root)) {
        (void)FS_REFUSE(refusal, FS_CAUSE_GPU_BUSY,
                        "a job is using GPU %s, so it was left alone; test it when it is free",
                        part->name);
        return NULL;
    }
    struct fs_gpu *gpu = malloc(sizeof *gpu);
    if ((gpu || FS_REFUSE(refusal, "local-error", "out of memory")) &&
        opened.runtime->open(&opened, refusal)) {
        *gpu = opened;
        return gpu;
    }
    free(gpu);
    return NULL;
}

void fs_gpu_close(struct fs_gpu *gpu)
{
    if (gpu && gpu->runtime->close)
        gpu->runtime->close(gpu);
    free(gpu);
}

const char *fs_gpu_name(const struct fs_gpu *gpu)
{
    return gpu->name;
}

const char *fs_gpu_runtime(const struct fs_gpu *gpu)
{
    return gpu->runtime->name;
}

const char *fs_gpu_remedy(const struct fs_gpu *gpu)
{
    return gpu->runtime->remedy;
}

bool fs_gpu_allocate(struct fs_gpu *gpu, size_t size, uint64_t *address, struct fs_error *error)
{
    return gpu->runtime->allocate(gpu, size, address, error);
}

void fs_gpu_free(struct fs_gpu *gpu, uint64_t address)
{
    gpu->runtime->free(gpu, address);
}

bool fs_gpu_write(struct fs_gpu *gpu, uint64_t address, const void *bytes, size_t size,
                  struct fs_error *error)
{
    return gpu->runtime->write(gpu, address, bytes, size, error);
}

bool fs_gpu_read(struct fs_gpu *gpu, void *bytes, uint64_t address, size_t size,
                 struct fs_error *error)
{
    return gpu->runtime->read(gpu, bytes, address, size, error);
}

bool fs_gpu_export(struct fs_gpu *gpu, uint64_t address, size_t size, bool over_pcie,
                   struct fs_dmabuf *dmabuf, struct fs_error *error)
{
    if (!gpu->exports)
        return FS_FAIL(error, "the GPU's driver has none");
    return gpu->runtime->export(gpu, address, size, over_pcie, dmabuf, error);
}
