/* Compiles only if gpu/makers.h agrees with the makers' headers. Run, it lists the calls. */
#include <cuda.h>
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>
#include <infiniband/mlx5dv.h>
#include <nvml.h>
#include <stdio.h>

#include "gpu/makers.h"

/* Debian's ROCm is older than this flag, and no small package of a newer one has the headers. */
#ifndef hipDeviceMallocUncached
#define hipDeviceMallocUncached FS_hipDeviceMallocUncached
#endif

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
#define SAME_TYPE(required, result, name, parameters) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
#define SAME_FIELD(field) \
    _Static_assert(offsetof(nvmlMemory_t, field) == offsetof(struct fs_nvml_memory, field), #field);
#define PRINT(required, result, name, parameters) puts(#name);

#define ALL_CALLS(X) \
    FS_CUDA_CALLS(X) FS_NVML_CALLS(X) FS_HIP_CALLS(X) FS_HSA_CALLS(X) FS_MLX5_CALLS(X)

FS_CUDA_CONSTANTS(SAME_VALUE)
FS_NVML_CONSTANTS(SAME_VALUE)
FS_HIP_CONSTANTS(SAME_VALUE)
FS_MLX5_CONSTANTS(SAME_VALUE)
ALL_CALLS(SAME_TYPE)
SAME_FIELD(used)
_Static_assert(sizeof(nvmlMemory_t) == sizeof(struct fs_nvml_memory), "nvmlMemory_t");

int main(void)
{
    ALL_CALLS(PRINT)
    return 0;
}
