/* libcuda, NVML and HIP over the stand-in GPUs. They refuse what the real ones are said to. */
#include <string.h>
#include <unistd.h>

#include "gpu.h"
#include "gpu/makers.h"

#define INVALID_VALUE 1
#define NOT_INITIALIZED 3
#define INVALID_CONTEXT 201
#define PAGE 4096

/* So that the compiler holds each definition to the prototype that the product uses. */
#define DECLARE(required, result, name, parameters) result name parameters;
FS_CUDA_CALLS(DECLARE)
FS_NVML_CALLS(DECLARE)
FS_HIP_CALLS(DECLARE)
FS_HSA_CALLS(DECLARE)

static char handles[64]; /* a context or an NVML device is the address of its GPU's */
static _Thread_local int current = -1;
static bool started;

static struct gpu_block *own_block(uint64_t address, size_t size)
{
    struct gpu_block *block = gpu_block_at(address, size);
    return block && block->gpu == current ? block : NULL;
}

/* NOLINTBEGIN(misc-unused-parameters,performance-no-int-to-ptr) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

unsigned cuInit(unsigned flags)
{
    started = true;
    return 0;
}

unsigned hipDeviceGetByPCIBusId(int *device, const char *pci)
{
    *device = gpu_find(pci);
    return *device < 0 || gpu_has(*device, "hidden") ? FS_CUDA_ERROR_INVALID_DEVICE : 0;
}

unsigned cuDeviceGetByPCIBusId(int *device, const char *pci)
{
    return started ? hipDeviceGetByPCIBusId(device, pci) : NOT_INITIALIZED;
}

unsigned cuDeviceGetAttribute(int *value, unsigned attribute, int device)
{
    if (attribute == FS_CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED)
        *value = 1;
    else if (attribute == FS_CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS)
        *value = gpu_has(device, "flush=driver");
    else
        *value = 0;
    return 0;
}

unsigned cuDevicePrimaryCtxRetain(struct CUctx_st **context, int device)
{
    if (gpu_has(device, "busy"))
        _exit(99); /* a context would take memory from the job */
    while (gpu_has(device, "hangs"))
        pause();
    *context = (struct CUctx_st *)&handles[device];
    return gpu_has(device, "exclusive") ? FS_CUDA_ERROR_DEVICE_UNAVAILABLE : 0;
}

unsigned cuDevicePrimaryCtxRelease_v2(int device)
{
    return 0;
}

unsigned cuCtxSetCurrent(struct CUctx_st *context)
{
    current = context ? (int)((char *)context - handles) : -1;
    return 0;
}

unsigned cuCtxSynchronize(void)
{
    return current < 0 ? INVALID_CONTEXT : 0;
}

unsigned cuMemAlloc_v2(unsigned long long *address, size_t size)
{
    if (current < 0)
        return INVALID_CONTEXT;
    *address = gpu_allocate(current, size)->pointer;
    return 0;
}

unsigned cuMemFree_v2(unsigned long long address)
{
    struct gpu_block *block = own_block(address, 1);
    if (!block || block->pointer != address)
        _exit(98);
    gpu_free(block);
    return 0;
}

unsigned cuPointerSetAttribute(const void *value, unsigned attribute, unsigned long long address)
{
    struct gpu_block *block = own_block(address, 1);
    if (block && attribute == FS_CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        block->syncs = *(const unsigned *)value;
    return block ? 0 : INVALID_VALUE;
}

/* Without SYNC_MEMOPS a copy may return before it lands. This one then never does. */
unsigned cuMemcpyHtoD_v2(unsigned long long address, const void *bytes, size_t size)
{
    struct gpu_block *block = own_block(address, size);
    if (block && block->syncs)
        gpu_write(block, address, bytes, size);
    return block ? 0 : INVALID_VALUE;
}

unsigned cuMemcpyDtoH_v2(void *bytes, unsigned long long address, size_t size)
{
    const struct gpu_block *block = own_block(address, size);
    if (block)
        gpu_read(block, bytes, address, size);
    return block ? 0 : INVALID_VALUE;
}

unsigned cuFlushGPUDirectRDMAWrites(unsigned target, unsigned scope)
{
    if (current < 0 || !gpu_has(current, "flush=driver"))
        return FS_CUDA_ERROR_NOT_SUPPORTED;
    gpu_flush(current);
    return 0;
}

/* A dma-buf starts at the range, and a memfd at the block, so the position carries the difference.
 */
unsigned cuMemGetHandleForAddressRange(void *descriptor, unsigned long long address, size_t size,
                                       unsigned type, unsigned long long flags)
{
    struct gpu_block *block = own_block(address, size);
    if (!block || address % PAGE || size % PAGE || type != FS_CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD)
        return INVALID_VALUE;
    block->over_pcie = flags & FS_CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE;
    lseek(block->file, (off_t)(address - block->address), SEEK_SET);
    *(int *)descriptor = dup(block->file);
    return 0;
}

unsigned nvmlInit_v2(void)
{
    return 0;
}

unsigned nvmlDeviceGetHandleByPciBusId_v2(const char *pci, struct nvmlDevice_st **device)
{
    int gpu = gpu_find(pci);
    *device = gpu < 0 ? NULL : (struct nvmlDevice_st *)&handles[gpu];
    return gpu < 0;
}

unsigned nvmlDeviceGetMemoryInfo(struct nvmlDevice_st *device, struct nvmlMemory_st *memory)
{
    unsigned long long used = gpu_has((int)((char *)device - handles), "busy=unseen") ? 40960 : 600;
    *(struct fs_nvml_memory *)memory = (struct fs_nvml_memory){.used = used << 20};
    return 0;
}

unsigned nvmlDeviceGetComputeRunningProcesses_v3(struct nvmlDevice_st *device, unsigned *count,
                                                 struct nvmlProcessInfo_v2_st *processes)
{
    *count = gpu_has((int)((char *)device - handles), "busy ");
    return *count ? FS_NVML_ERROR_INSUFFICIENT_SIZE : 0;
}

unsigned hipSetDevice(int device)
{
    current = device;
    return 0;
}

unsigned hipDeviceSynchronize(void)
{
    return cuCtxSynchronize();
}

unsigned hipExtMallocWithFlags(void **start, size_t size, unsigned flags)
{
    if (current < 0 || flags != FS_hipDeviceMallocUncached)
        return INVALID_VALUE;
    struct gpu_block *block = gpu_allocate(current, size);
    block->syncs = true;
    *start = (void *)(uintptr_t)block->pointer;
    return 0;
}

unsigned hipFree(void *start)
{
    return cuMemFree_v2((uintptr_t)start);
}

unsigned hipMemcpy(void *to, const void *from, size_t size, unsigned kind)
{
    return kind == FS_hipMemcpyHostToDevice ? cuMemcpyHtoD_v2((uintptr_t)to, from, size)
                                            : cuMemcpyDtoH_v2(to, (uintptr_t)from, size);
}

const char *hipGetErrorName(unsigned code)
{
    return code == INVALID_VALUE ? "hipErrorInvalidValue" : "hipErrorInvalidDevice";
}

/* This one exports the whole block, and says where the range starts in it. */
unsigned hsa_amd_portable_export_dmabuf(const void *start, size_t size, int *descriptor,
                                        uint64_t *offset)
{
    const struct gpu_block *block = gpu_block_at((uintptr_t)start, size);
    if (!block)
        return INVALID_VALUE;
    *descriptor = dup(block->file);
    *offset = (uintptr_t)start - block->address;
    return 0;
}
/* NOLINTEND(misc-unused-parameters,performance-no-int-to-ptr) */
