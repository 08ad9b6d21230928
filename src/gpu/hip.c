/* AMD's GPUs, through HIP. Every call first selects its device, which each thread must do. */
#include <pthread.h>
#include <stdio.h>

#include "gpu/library.h"
#include "gpu/runtime.h"
#include "probe/sysfs.h"

static struct hip_calls {
    FS_HIP_CALLS(FS_DECLARE_CALL)
    FS_HSA_CALLS(FS_DECLARE_CALL)
} hip;

static struct fs_error why_no_hip;
static bool has_hip;

static bool check(unsigned code, const char *call, struct fs_error *error)
{
    return code == 0 || FS_FAIL(error, "%s gave %s", call, hip.hipGetErrorName(code));
}

#define CALL(error, name, ...) check(hip.name(__VA_ARGS__), #name, (error))

static void *pointer_to(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* HSA's call is looked up through HIP, so that it is of the very runtime that HIP has loaded. */
static void load_hip(void)
{
    static const char *const names[] = {"libamdhip64.so",
                                        "libamdhip64.so.7",
                                        "libamdhip64.so.6",
                                        "libamdhip64.so.5",
                                        "/opt/rocm/lib/libamdhip64.so",
                                        NULL};
    struct hip_calls *calls = &hip;
    void *library = fs_library_open(names, &why_no_hip);
    const char *missing = NULL;
    FS_HIP_CALLS(FS_RESOLVE_CALL)
    FS_HSA_CALLS(FS_RESOLVE_CALL)
    has_hip = !missing;
    if (!library)
        fs_error_set(&why_no_hip, "%s; install ROCm, or add its folder to LD_LIBRARY_PATH",
                     why_no_hip.text);
    else if (missing)
        fs_error_set(&why_no_hip, "libamdhip64 has no %s; install a newer ROCm", missing);
}

static bool is_in_use(const char *address, const char *sysfs_root)
{
    char name[96];
    snprintf(name, sizeof name, "bus/pci/devices/%s/mem_info_vram_used", address);
    return fs_sysfs_number(sysfs_root, name) > (double)FS_GPU_BYTES_OF_A_JOB;
}

static bool open_gpu(struct fs_gpu *gpu, struct fs_refusal *refusal)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_hip);
    if (!has_hip)
        return FS_REFUSE(refusal, "gpu-driver", "cannot use GPU %s: %s", gpu->name,
                         why_no_hip.text);
    if (!CALL(&refusal->why, hipDeviceGetByPCIBusId, &gpu->device, gpu->name))
        return FS_REFUSE(refusal, "gpu-hidden",
                         "HIP does not see GPU %s: %s; check `rocm-smi`, access to /dev/kfd, "
                         "ROCR_VISIBLE_DEVICES, and that the job was given every GPU",
                         gpu->name, refusal->why.text);
    gpu->exports = hip.hsa_amd_portable_export_dmabuf != NULL;
    return true;
}

/* As RCCL does: the GPU's cache must not hide what a card writes. Older ROCm has only the second.
 */
static bool allocate(struct fs_gpu *gpu, size_t size, uint64_t *address, struct fs_error *error)
{
    void *start = NULL;
    bool done = CALL(error, hipSetDevice, gpu->device) &&
                (hip.hipExtMallocWithFlags(&start, size, FS_hipDeviceMallocUncached) == 0 ||
                 CALL(error, hipExtMallocWithFlags, &start, size, FS_hipDeviceMallocFinegrained));
    *address = (uintptr_t)start;
    return done;
}

static void free_memory(struct fs_gpu *gpu, uint64_t address)
{
    if (hip.hipSetDevice(gpu->device) == 0)
        hip.hipFree(pointer_to(address));
}

static bool write_memory(struct fs_gpu *gpu, uint64_t address, const void *bytes, size_t size,
                         struct fs_error *error)
{
    return CALL(error, hipSetDevice, gpu->device) &&
           CALL(error, hipMemcpy, pointer_to(address), bytes, size, FS_hipMemcpyHostToDevice) &&
           check(hip.hipDeviceSynchronize(), "hipDeviceSynchronize", error);
}

static bool read_memory(struct fs_gpu *gpu, void *bytes, uint64_t address, size_t size,
                        struct fs_error *error)
{
    return CALL(error, hipSetDevice, gpu->device) &&
           CALL(error, hipMemcpy, bytes, pointer_to(address), size, FS_hipMemcpyDeviceToHost);
}

static bool export_memory(struct fs_gpu *gpu, uint64_t address, size_t size, bool over_pcie,
                          struct fs_dmabuf *dmabuf, struct fs_error *error)
{
    (void)gpu;
    if (over_pcie)
        return FS_FAIL(error, "it needs one of NVIDIA's GPUs");
    unsigned code = hip.hsa_amd_portable_export_dmabuf(pointer_to(address), size,
                                                       &dmabuf->descriptor, &dmabuf->offset);
    return code == 0 || FS_FAIL(error, "hsa_amd_portable_export_dmabuf gave %#x", code);
}

const struct fs_gpu_runtime fs_hip_runtime = {
    .name = "HIP",
    .remedy = "use a kernel with CONFIG_PCI_P2PDMA and CONFIG_DMABUF_MOVE_NOTIFY, or an RDMA "
              "stack with peer memory",
    .is_in_use = is_in_use,
    .open = open_gpu,
    .allocate = allocate,
    .free = free_memory,
    .write = write_memory,
    .read = read_memory,
    .export = export_memory,
};
