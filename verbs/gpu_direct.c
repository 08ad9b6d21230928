/* The ways in which a card comes to reach a GPU's memory, in the order that NCCL tries them. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "gpu/library.h"
#include "probe/layout.h"
#include "verbs/link.h"

#define KERNEL_ENOTSUPP 524 /* which NVIDIA's driver lets out, and libc has no words for */

static struct mlx5_calls {
    FS_MLX5_CALLS(FS_DECLARE_CALL)
} mlx5;

static bool has_data_direct;

static void load_mlx5(void)
{
    struct mlx5_calls *calls = &mlx5;
    struct fs_error unused;
    void *library = fs_library_open((const char *[]){"libmlx5.so.1", NULL}, &unused);
    const char *missing = NULL;
    FS_MLX5_CALLS(FS_RESOLVE_CALL)
    has_data_direct = !missing;
}

bool fs_verbs_find_data_direct(struct ibv_context *context, struct fs_facts *facts)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_mlx5);
    if (!has_data_direct)
        return fs_facts_set(facts, "data_direct_lack", "libmlx5 is older than rdma-core 54");
    char path[FS_PATH_SIZE];
    return mlx5.mlx5dv_get_data_direct_sysfs_path(context, path, sizeof path) != 0 ||
           !fs_pci_address(path) ||
           (fs_facts_set(facts, "data_direct_function", "%s", fs_pci_address(path)) &&
            fs_facts_set(facts, "data_direct", "not used: no GPU shares a switch with it"));
}

/* A flush reads the buffer. */
static unsigned access_of(const struct fs_verbs_endpoint *endpoint)
{
    return fs_verbs_access(endpoint->options) | IBV_ACCESS_REMOTE_READ;
}

static bool register_dmabuf(const struct fs_verbs_endpoint *endpoint,
                            struct fs_verbs_buffers *buffers, size_t length, bool data_direct,
                            struct fs_error *error)
{
    struct fs_dmabuf dmabuf;
    if (!fs_gpu_export(buffers->gpu, buffers->address, length, data_direct, &dmabuf, error))
        return false;
    int access = (int)access_of(endpoint);
    buffers->mr = data_direct
                      ? mlx5.mlx5dv_reg_dmabuf_mr(endpoint->pd, dmabuf.offset, length,
                                                  buffers->address, dmabuf.descriptor, access,
                                                  FS_MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT)
                      : ibv_reg_dmabuf_mr(endpoint->pd, dmabuf.offset, length, buffers->address,
                                          dmabuf.descriptor, access);
    int code = errno;
    close(dmabuf.descriptor);
    return buffers->mr ||
           FS_FAIL(error, "%s",
                   code == EOPNOTSUPP || code == EPROTONOSUPPORT ? "the RDMA driver has none"
                   : code == KERNEL_ENOTSUPP ? "the GPU's driver refuses this card; see dmesg"
                                             : strerror(code));
}

static bool register_peer_memory(const struct fs_verbs_endpoint *endpoint,
                                 struct fs_verbs_buffers *buffers, size_t length,
                                 struct fs_error *error)
{
    void *start = (void *)(uintptr_t)buffers->address; /* NOLINT(performance-no-int-to-ptr) */
    buffers->mr =
        ibv_reg_mr_iova2(endpoint->pd, start, length, buffers->address, access_of(endpoint));
    return buffers->mr ||
           FS_FAIL(error, "%s", errno == EFAULT ? "no driver is loaded" : strerror(errno));
}

bool fs_verbs_register_gpu(const struct fs_verbs_endpoint *endpoint,
                           struct fs_verbs_buffers *buffers, size_t length, bool data_direct,
                           struct fs_facts *facts, struct fs_refusal *refusal)
{
    struct fs_error dmabuf, peer;
    bool noted = fs_facts_set(facts, "gpu_runtime", "%s", fs_gpu_runtime(buffers->gpu));
    if (data_direct)
        noted &= register_dmabuf(endpoint, buffers, length, true, &dmabuf)
                     ? fs_facts_set(facts, "data_direct", "used")
                     : fs_facts_set(facts, "data_direct", "not used: %s", dmabuf.text);
    bool by_dmabuf = buffers->mr || register_dmabuf(endpoint, buffers, length, false, &dmabuf);
    if (!by_dmabuf && !register_peer_memory(endpoint, buffers, length, &peer))
        return FS_REFUSE(refusal, "no-gpudirect",
                         "%s cannot register memory of GPU %s, by dma-buf (%s) or peer memory "
                         "(%s); %s",
                         ibv_get_device_name(endpoint->context->device), fs_gpu_name(buffers->gpu),
                         dmabuf.text, peer.text, fs_gpu_remedy(buffers->gpu));
    return (noted &&
            fs_facts_set(facts, "gpu_registration", "%s", by_dmabuf ? "dma-buf" : "peer-memory")) ||
           FS_REFUSE(refusal, "local-error", "out of memory");
}
