/*
 * Lets a card reach the stand-in GPUs, by LD_PRELOAD over the real libibverbs. Soft-RoCE has no
 * dma-buf or peer memory, but it does honour an iova. Where a GPU's line does not allow a way to
 * register, the call goes to the real library, and fails as it does on such a host.
 */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "gpu.h"
#include "gpu/makers.h"

#undef ibv_reg_mr_iova2
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define MOST_GPUS 32
#define SECOND 1000000000LL
#define MOST_CREDIT (SECOND / 10) /* that a late thread may catch up on */

#define DECLARE(required, result, name, parameters) result name parameters;
FS_MLX5_CALLS(DECLARE)

static int (*real_post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);

static void pace(double mbit, uint32_t bytes)
{
    static _Thread_local int64_t free_at;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = time.tv_sec * SECOND + time.tv_nsec;
    free_at = (free_at < now - MOST_CREDIT ? now : free_at) + (int64_t)(bytes * 8000.0 / mbit);
    time = (struct timespec){free_at / SECOND, free_at % SECOND};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **refused)
{
    for (struct ibv_send_wr *request = first; request; request = request->next) {
        const struct gpu_block *block = gpu_block_at(request->wr.rdma.remote_addr, 1);
        if (request->opcode == IBV_WR_RDMA_READ && block && !gpu_has(block->gpu, "flush="))
            gpu_flush(block->gpu);
        if (request->opcode != IBV_WR_RDMA_WRITE)
            continue;
        double from = gpu_mbit_at(request->sg_list->addr);
        double to = gpu_mbit_at(request->wr.rdma.remote_addr);
        if (from < 0 || to < 0)
            request->sg_list->lkey = 0; /* a local protection error, as ACS gives */
        else if (from > 0 || to > 0)
            pace(to == 0 || (from > 0 && from < to) ? from : to, request->sg_list->length);
    }
    return real_post_send(qp, first, refused);
}

static struct ibv_mr *register_block(struct ibv_pd *pd, const struct gpu_block *block,
                                     uint64_t offset, size_t length, uint64_t iova, unsigned access)
{
    if (pd->context->ops.post_send != post_send) {
        real_post_send = pd->context->ops.post_send;
        pd->context->ops.post_send = post_send;
    }
    return REAL(ibv_reg_mr_iova2)(pd, block->arrived + offset, length, iova, access);
}

static struct ibv_mr *register_exported(struct ibv_pd *pd, uint64_t offset, size_t length,
                                        uint64_t iova, int fd, int access, bool direct)
{
    const struct gpu_block *block = gpu_block_at(iova, length);
    if (!block || !gpu_has(block->gpu, "dmabuf"))
        return REAL(ibv_reg_dmabuf_mr)(pd, offset, length, iova, fd, access);
    off_t start = lseek(fd, 0, SEEK_CUR);
    errno = EINVAL;
    if (start < 0 || block->over_pcie != direct)
        return NULL;
    struct ibv_mr *mr =
        register_block(pd, block, (uint64_t)start + offset, length, iova, (unsigned)access);
    if (mr)
        mr->addr = (void *)(uintptr_t)offset; /* NOLINT(performance-no-int-to-ptr) */
    return mr;
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    return register_exported(pd, offset, length, iova, fd, access, false);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned access)
{
    const struct gpu_block *block = gpu_block_at((uintptr_t)addr, length);
    if (!block || !gpu_has(block->gpu, "peermem"))
        return REAL(ibv_reg_mr_iova2)(pd, addr, length, iova, access);
    return register_block(pd, block, (uintptr_t)addr - block->address, length, iova, access);
}

struct ibv_mr *mlx5dv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
                                    uint64_t iova, int fd, int access, int mlx5_access)
{
    return register_exported(pd, offset, length, iova, fd, access,
                             mlx5_access == FS_MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT);
}

int mlx5dv_get_data_direct_sysfs_path(struct ibv_context *context, char *path, size_t size)
{
    char key[96];
    snprintf(key, sizeof key, "direct=%s@", context->device->name);
    for (int gpu = 0; gpu < MOST_GPUS; gpu++) {
        const char *pci = gpu_value(gpu, key);
        if (pci) {
            snprintf(path, size, "/devices/pci0000:00/%.*s", (int)strcspn(pci, " "), pci);
            return 0;
        }
    }
    return ENODEV;
}
