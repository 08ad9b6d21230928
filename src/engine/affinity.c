#include "engine/affinity.h"

#include <hwloc.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>

#include "engine/interfaces.h"

#define MOST_CORES 8192

struct core_set {
    cpu_set_t words[MOST_CORES / CPU_SETSIZE];
};

enum fs_pinning fs_pin_near(const char *sysfs_root, const struct fs_port_info *port)
{
    char list[4096];
    struct core_set cores;
    bool rdma = port->device[0] != '\0';
    if (!fs_sysfs_line(sysfs_root, rdma ? "class/infiniband" : "class/net",
                       rdma ? port->device : port->interface, "device/local_cpulist", list,
                       sizeof list) ||
        sched_getaffinity(0, sizeof cores, cores.words) != 0)
        return FS_PINNING_UNKNOWN;

    hwloc_bitmap_t near = hwloc_bitmap_alloc();
    bool known = near && hwloc_bitmap_list_sscanf(near, list) == 0 && !hwloc_bitmap_iszero(near);
    for (unsigned core = 0; known && core < MOST_CORES; core++)
        if (!hwloc_bitmap_isset(near, core))
            CPU_CLR_S(core, sizeof cores, cores.words);
    hwloc_bitmap_free(near);
    if (!known)
        return FS_PINNING_UNKNOWN;
    return sched_setaffinity(0, sizeof cores, cores.words) == 0 ? FS_PINNING_DONE
                                                                : FS_PINNING_PREVENTED;
}

/* In cores, from either version of control groups; infinite where there is none. */
static double cpu_quota(const char *root)
{
    char quota[64];
    char period[64];
    double cores = 0;
    if (fs_sysfs_line(root, "fs", "cgroup", "cpu.max", quota, sizeof quota)) {
        char *rest;
        cores = strtod(quota, &rest);
        cores /= strtod(rest, NULL);
    } else if (fs_sysfs_line(root, "fs/cgroup", "cpu", "cpu.cfs_quota_us", quota, sizeof quota) &&
               fs_sysfs_line(root, "fs/cgroup", "cpu", "cpu.cfs_period_us", period,
                             sizeof period)) {
        cores = strtod(quota, NULL) / strtod(period, NULL);
    }
    return cores > 0 ? cores : INFINITY;
}

unsigned fs_allowed_cores(const char *sysfs_root)
{
    struct core_set cores;
    if (sched_getaffinity(0, sizeof cores, cores.words) != 0)
        return 1;
    return (unsigned)fmin(CPU_COUNT_S(sizeof cores, cores.words), cpu_quota(sysfs_root));
}
