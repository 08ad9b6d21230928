/* A GPU's memory, through CUDA or HIP. Both are loaded at run time. Any thread may call. */
#ifndef FS_GPU_GPU_H
#define FS_GPU_GPU_H

#include <string.h>

#include "model/run.h"

#define FS_GPU_PAGE ((size_t)64 * 1024)

/* Why a memory could not be used: a slug, and a sentence that says what to do. */
struct fs_refusal {
    const char *cause;
    struct fs_error why;
};

#define FS_REFUSE(refusal, slug, ...) \
    ((refusal)->cause = (slug), FS_FAIL(&(refusal)->why, __VA_ARGS__))

static inline bool fs_refusal_is_busy(const char *cause)
{
    return strcmp(cause, FS_CAUSE_GPU_BUSY) == 0;
}

struct fs_gpu;

/* Refuses a GPU that a job is using, before it takes a context there. */
struct fs_gpu *fs_gpu_open(const struct fs_host_part *part, const char *sysfs_root,
                           struct fs_refusal *refusal);
void fs_gpu_close(struct fs_gpu *gpu);

const char *fs_gpu_name(const struct fs_gpu *gpu);    /* its PCI address */
const char *fs_gpu_runtime(const struct fs_gpu *gpu); /* "CUDA" or "HIP" */
const char *fs_gpu_remedy(const struct fs_gpu *gpu);  /* for when no card can register it */

/* `size` is a multiple of FS_GPU_PAGE. The processor cannot touch the address. */
bool fs_gpu_allocate(struct fs_gpu *gpu, size_t size, uint64_t *address, struct fs_error *error);
void fs_gpu_free(struct fs_gpu *gpu, uint64_t address);

/* Both return once the bytes are there. Reading first flushes what the driver can. */
bool fs_gpu_write(struct fs_gpu *gpu, uint64_t address, const void *bytes, size_t size,
                  struct fs_error *error);
bool fs_gpu_read(struct fs_gpu *gpu, void *bytes, uint64_t address, size_t size,
                 struct fs_error *error);

struct fs_dmabuf {
    int descriptor; /* the caller closes it */
    uint64_t offset;
};

/* `over_pcie` asks for the mapping that Data Direct needs. */
bool fs_gpu_export(struct fs_gpu *gpu, uint64_t address, size_t size, bool over_pcie,
                   struct fs_dmabuf *dmabuf, struct fs_error *error);

#endif
