/* NVIDIA's GPUs, through the driver's own libraries. Every call makes its context current. */
#include <pthread.h>

#include "base/array.h"
#include "gpu/library.h"
#include "gpu/runtime.h"

#define HIDDEN "check `nvidia-smi`, CUDA_VISIBLE_DEVICES, and that the job was given every GPU"

static struct cuda_calls {
    FS_CUDA_CALLS(FS_DECLARE_CALL)
} cuda;

static struct nvml_calls {
    FS_NVML_CALLS(FS_DECLARE_CALL)
} nvml;

static struct fs_error why_no_cuda;
static bool has_cuda, has_nvml;

/* cuGetErrorName fails in the very cases that need explaining. */
static const char *explain(unsigned code)
{
    switch (code) {
    case FS_CUDA_ERROR_OUT_OF_MEMORY:
        return "the GPU is out of memory";
    case FS_CUDA_ERROR_STUB_LIBRARY:
        return "libcuda.so.1 is only the toolkit's stub; take its folder out of LD_LIBRARY_PATH";
    case FS_CUDA_ERROR_DEVICE_UNAVAILABLE:
        return "a job holds the GPU, or its compute mode keeps us out";
    case FS_CUDA_ERROR_NO_DEVICE:
    case FS_CUDA_ERROR_INVALID_DEVICE:
        return "CUDA does not see the GPU; " HIDDEN;
    case FS_CUDA_ERROR_NOT_SUPPORTED:
        return "not supported";
    case FS_CUDA_ERROR_SYSTEM_NOT_READY:
        return "the fabric manager is not ready; start nvidia-fabricmanager";
    case FS_CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return "libcuda and the kernel's driver differ in version; reload the driver";
    default:
        return "see `nvidia-smi` and dmesg";
    }
}

static bool check(unsigned code, const char *call, struct fs_error *error)
{
    return code == 0 || FS_FAIL(error, "%s gave %u: %s", call, code, explain(code));
}

#define CALL(error, name, ...) check(cuda.name(__VA_ARGS__), #name, (error))

static void load_cuda(void)
{
    struct cuda_calls *calls = &cuda;
    void *library = fs_library_open((const char *[]){"libcuda.so.1", NULL}, &why_no_cuda);
    const char *missing = NULL;
    FS_CUDA_CALLS(FS_RESOLVE_CALL)
    if (!library)
        fs_error_set(&why_no_cuda, "%s; install NVIDIA's driver, or give it to the container",
                     why_no_cuda.text);
    else if (missing)
        fs_error_set(&why_no_cuda, "libcuda.so.1 has no %s; install a newer driver", missing);
    else
        has_cuda = CALL(&why_no_cuda, cuInit, 0);
}

static void load_nvml(void)
{
    struct nvml_calls *calls = &nvml;
    struct fs_error unused;
    void *library = fs_library_open((const char *[]){"libnvidia-ml.so.1", NULL}, &unused);
    const char *missing = NULL;
    FS_NVML_CALLS(FS_RESOLVE_CALL)
    has_nvml = !missing && nvml.nvmlInit_v2() == 0;
}

static bool is_in_use(const char *address, const char *sysfs_root)
{
    (void)sysfs_root;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_nvml);
    struct nvmlDevice_st *device;
    if (!has_nvml || nvml.nvmlDeviceGetHandleByPciBusId_v2(address, &device) != 0)
        return false;
    unsigned room = 0;
    struct fs_nvml_memory memory;
    return (nvml.nvmlDeviceGetComputeRunningProcesses_v3 &&
            nvml.nvmlDeviceGetComputeRunningProcesses_v3(device, &room, NULL) ==
                FS_NVML_ERROR_INSUFFICIENT_SIZE) ||
           (nvml.nvmlDeviceGetMemoryInfo(device, (struct nvmlMemory_st *)&memory) == 0 &&
            memory.used > FS_GPU_BYTES_OF_A_JOB);
}

/* A driver that is older than the attribute lacks the feature. */
static int attribute(const struct fs_gpu *gpu, unsigned which)
{
    int value;
    return cuda.cuDeviceGetAttribute(&value, which, gpu->device) == 0 ? value : 0;
}

static bool open_gpu(struct fs_gpu *gpu, struct fs_refusal *refusal)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_cuda);
    if (!has_cuda)
        return FS_REFUSE(refusal, "gpu-driver", "cannot use GPU %s: %s", gpu->name,
                         why_no_cuda.text);
    if (cuda.cuDeviceGetByPCIBusId(&gpu->device, gpu->name) != 0)
        return FS_REFUSE(refusal, "gpu-hidden", "CUDA does not see GPU %s; " HIDDEN, gpu->name);
    struct CUctx_st *context;
    unsigned code = cuda.cuDevicePrimaryCtxRetain(&context, gpu->device);
    if (!check(code, "cuDevicePrimaryCtxRetain", &refusal->why))
        return FS_REFUSE(
            refusal, code == FS_CUDA_ERROR_DEVICE_UNAVAILABLE ? FS_CAUSE_GPU_BUSY : "gpu-driver",
            "cannot use GPU %s: %s", gpu->name, refusal->why.text);
    gpu->context = context;
    gpu->exports = cuda.cuMemGetHandleForAddressRange &&
                   attribute(gpu, FS_CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
    gpu->flushes = cuda.cuFlushGPUDirectRDMAWrites &&
                   attribute(gpu, FS_CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) <
                       FS_CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER &&
                   attribute(gpu, FS_CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS) &
                       FS_CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST;
    return true;
}

static void close_gpu(struct fs_gpu *gpu)
{
    cuda.cuDevicePrimaryCtxRelease_v2(gpu->device);
}

static bool allocate(struct fs_gpu *gpu, size_t size, uint64_t *address, struct fs_error *error)
{
    const unsigned yes = 1;
    unsigned long long start;
    if (!CALL(error, cuCtxSetCurrent, gpu->context) || !CALL(error, cuMemAlloc_v2, &start, size))
        return false;
    *address = start;
    if (CALL(error, cuPointerSetAttribute, &yes, FS_CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, start))
        return true;
    cuda.cuMemFree_v2(start);
    return false;
}

static void free_memory(struct fs_gpu *gpu, uint64_t address)
{
    if (cuda.cuCtxSetCurrent(gpu->context) == 0)
        cuda.cuMemFree_v2(address);
}

static bool write_memory(struct fs_gpu *gpu, uint64_t address, const void *bytes, size_t size,
                         struct fs_error *error)
{
    return CALL(error, cuCtxSetCurrent, gpu->context) &&
           CALL(error, cuMemcpyHtoD_v2, address, bytes, size) &&
           check(cuda.cuCtxSynchronize(), "cuCtxSynchronize", error);
}

static bool read_memory(struct fs_gpu *gpu, void *bytes, uint64_t address, size_t size,
                        struct fs_error *error)
{
    return CALL(error, cuCtxSetCurrent, gpu->context) &&
           (!gpu->flushes || CALL(error, cuFlushGPUDirectRDMAWrites,
                                  FS_CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                                  FS_CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER)) &&
           CALL(error, cuMemcpyDtoH_v2, bytes, address, size);
}

static bool export_memory(struct fs_gpu *gpu, uint64_t address, size_t size, bool over_pcie,
                          struct fs_dmabuf *dmabuf, struct fs_error *error)
{
    dmabuf->offset = 0;
    return CALL(error, cuCtxSetCurrent, gpu->context) &&
           CALL(error, cuMemGetHandleForAddressRange, &dmabuf->descriptor, address, size,
                FS_CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD,
                over_pcie ? FS_CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE : 0);
}

const struct fs_gpu_runtime fs_cuda_runtime = {
    .name = "CUDA",
    .remedy = "use NVIDIA's open kernel modules on Linux 5.12 or later, or load nvidia_peermem",
    .is_in_use = is_in_use,
    .open = open_gpu,
    .close = close_gpu,
    .allocate = allocate,
    .free = free_memory,
    .write = write_memory,
    .read = read_memory,
    .export = export_memory,
};
