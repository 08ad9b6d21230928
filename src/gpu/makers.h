/*
 * The calls and constants that we use of the makers' libraries, so that we build without their
 * headers. tests/unit/makers.c checks each one against those. A call is X(required, result, name,
 * parameters), and a constant X(name, value); we know it as FS_ and its name.
 */
#ifndef FS_GPU_MAKERS_H
#define FS_GPU_MAKERS_H

#include <stddef.h>
#include <stdint.h>

struct CUctx_st;
struct nvmlDevice_st;
struct nvmlMemory_st;
struct nvmlProcessInfo_v2_st;
struct ibv_context;
struct ibv_mr;
struct ibv_pd;

/* What struct nvmlMemory_st holds. */
struct fs_nvml_memory {
    unsigned long long total, free, used;
};

/* clang-format off */
#define FS_CUDA_CALLS(X) \
    X(1, unsigned, cuInit, (unsigned)) \
    X(1, unsigned, cuDeviceGetByPCIBusId, (int *, const char *)) \
    X(1, unsigned, cuDeviceGetAttribute, (int *, unsigned, int)) \
    X(1, unsigned, cuDevicePrimaryCtxRetain, (struct CUctx_st **, int)) \
    X(1, unsigned, cuDevicePrimaryCtxRelease_v2, (int)) \
    X(1, unsigned, cuCtxSetCurrent, (struct CUctx_st *)) \
    X(1, unsigned, cuCtxSynchronize, (void)) \
    X(1, unsigned, cuMemAlloc_v2, (unsigned long long *, size_t)) \
    X(1, unsigned, cuMemFree_v2, (unsigned long long)) \
    X(1, unsigned, cuMemcpyHtoD_v2, (unsigned long long, const void *, size_t)) \
    X(1, unsigned, cuMemcpyDtoH_v2, (void *, unsigned long long, size_t)) \
    X(1, unsigned, cuPointerSetAttribute, (const void *, unsigned, unsigned long long)) \
    X(0, unsigned, cuFlushGPUDirectRDMAWrites, (unsigned, unsigned)) \
    X(0, unsigned, cuMemGetHandleForAddressRange, (void *, unsigned long long, size_t, unsigned, unsigned long long))

#define FS_CUDA_CONSTANTS(X) \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
    X(CUDA_ERROR_STUB_LIBRARY, 34) \
    X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46) \
    X(CUDA_ERROR_NO_DEVICE, 100) \
    X(CUDA_ERROR_INVALID_DEVICE, 101) \
    X(CUDA_ERROR_NOT_SUPPORTED, 801) \
    X(CUDA_ERROR_SYSTEM_NOT_READY, 802) \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803) \
    X(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS, 117) \
    X(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING, 118) \
    X(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 124) \
    X(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, 6) \
    X(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST, 1) \
    X(CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER, 100) \
    X(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX, 0) \
    X(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER, 100) \
    X(CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 1) \
    X(CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE, 1)

#define FS_NVML_CALLS(X) \
    X(1, unsigned, nvmlInit_v2, (void)) \
    X(1, unsigned, nvmlDeviceGetHandleByPciBusId_v2, (const char *, struct nvmlDevice_st **)) \
    X(1, unsigned, nvmlDeviceGetMemoryInfo, (struct nvmlDevice_st *, struct nvmlMemory_st *)) \
    X(0, unsigned, nvmlDeviceGetComputeRunningProcesses_v3, (struct nvmlDevice_st *, unsigned *, struct nvmlProcessInfo_v2_st *))

#define FS_NVML_CONSTANTS(X) \
    X(NVML_ERROR_INSUFFICIENT_SIZE, 7)

#define FS_HIP_CALLS(X) \
    X(1, unsigned, hipDeviceGetByPCIBusId, (int *, const char *)) \
    X(1, unsigned, hipSetDevice, (int)) \
    X(1, unsigned, hipDeviceSynchronize, (void)) \
    X(1, unsigned, hipExtMallocWithFlags, (void **, size_t, unsigned)) \
    X(1, unsigned, hipFree, (void *)) \
    X(1, unsigned, hipMemcpy, (void *, const void *, size_t, unsigned)) \
    X(1, const char *, hipGetErrorName, (unsigned))

#define FS_HIP_CONSTANTS(X) \
    X(hipMemcpyHostToDevice, 1) \
    X(hipMemcpyDeviceToHost, 2) \
    X(hipDeviceMallocFinegrained, 1) \
    X(hipDeviceMallocUncached, 3)

#define FS_HSA_CALLS(X) \
    X(0, unsigned, hsa_amd_portable_export_dmabuf, (const void *, size_t, int *, uint64_t *))

#define FS_MLX5_CALLS(X) \
    X(1, int, mlx5dv_get_data_direct_sysfs_path, (struct ibv_context *, char *, size_t)) \
    X(1, struct ibv_mr *, mlx5dv_reg_dmabuf_mr, (struct ibv_pd *, uint64_t, size_t, uint64_t, int, int, int))

#define FS_MLX5_CONSTANTS(X) \
    X(MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT, 1)

#define FS_DEFINE_CONSTANT(name, value) FS_##name = (value),
enum fs_makers_constant {
    FS_CUDA_CONSTANTS(FS_DEFINE_CONSTANT)
    FS_NVML_CONSTANTS(FS_DEFINE_CONSTANT)
    FS_HIP_CONSTANTS(FS_DEFINE_CONSTANT)
    FS_MLX5_CONSTANTS(FS_DEFINE_CONSTANT)
};
/* clang-format on */

#endif
