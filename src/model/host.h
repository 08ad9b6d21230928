/* The inside of a host: a tree of sockets, memories, PCIe switches, cards and GPUs. */
#ifndef FS_MODEL_HOST_H
#define FS_MODEL_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define FS_MAX_HOST_PARTS 1024
#define FS_MAX_HOST_DEPTH 12
#define FS_NO_PART (-1)
#define FS_CAUSE_GPU_BUSY "gpu-busy"

enum fs_memory_kind {
    FS_MEMORY_HOST,
    FS_MEMORY_GPU,
    FS_MEMORY_KIND_COUNT,
};

enum fs_host_kind {
    FS_HOST_SOCKET,
    FS_HOST_MEMORY, /* one NUMA node's */
    FS_HOST_SWITCH,
    FS_HOST_CARD,
    FS_HOST_GPU,
    FS_HOST_KIND_COUNT,
};

/* As `nvidia-smi topo` names them. NCCL writes straight into a GPU up to PXB. */
enum fs_distance {
    FS_DISTANCE_PIX,  /* one PCIe switch between */
    FS_DISTANCE_PXB,  /* several */
    FS_DISTANCE_PHB,  /* through the processor, within a NUMA node */
    FS_DISTANCE_NODE, /* within a socket */
    FS_DISTANCE_SYS,  /* between sockets */
    FS_DISTANCE_COUNT,
};

enum fs_toggle {
    FS_TOGGLE_UNKNOWN,
    FS_TOGGLE_OFF,
    FS_TOGGLE_ON,
    FS_TOGGLE_COUNT,
};

extern const char *const fs_memory_names[FS_MEMORY_KIND_COUNT];
extern const char *const fs_host_kind_names[FS_HOST_KIND_COUNT];
extern const char *const fs_distance_names[FS_DISTANCE_COUNT];
extern const char *const fs_toggle_names[FS_TOGGLE_COUNT];

/* All zero is unknown. */
struct fs_pcie_link {
    float gigatransfers;
    uint32_t lanes;
};

/* A part, with the link that joins it to its parent. Plain data; what is unknown is zero. */
struct fs_host_part {
    enum fs_host_kind kind;
    int parent;                  /* comes earlier in the list; FS_NO_PART for a socket */
    int numa;                    /* the NUMA node that it is, or is nearest to */
    char name[32];               /* a PCI address, "socket0" or "numa0" */
    uint32_t model;              /* the PCI vendor, then the device */
    struct fs_pcie_link built;   /* the lesser of what its two ends can do */
    struct fs_pcie_link trained; /* the best that it was seen at, under load */
    enum fs_toggle acs_redirect; /* of the port above it */
    enum fs_toggle ats;
    uint32_t max_read_request;
    char iommu[16];
};

/* Owns its array. All zero is empty. */
struct fs_host_tree {
    struct fs_host_part *parts;
    size_t count, capacity;
};

/* Returns the new part's index. FS_NO_PART past the limits, or when out of memory. */
int fs_host_add(struct fs_host_tree *host, const struct fs_host_part *part);
bool fs_host_copy(struct fs_host_tree *copy,
                  const struct fs_host_tree *host); /* false: out of memory */
void fs_host_clear(struct fs_host_tree *host);

/* The part of this name, or FS_NO_PART. A card's functions are one part, as they share a link. */
int fs_host_find(const struct fs_host_tree *host, enum fs_host_kind kind, const char *name);

/* The parts whose links lie between two parts, those two included. */
struct fs_host_route {
    int parts[2 * FS_MAX_HOST_DEPTH];
    size_t count;
    size_t rising; /* how many of them lie on the first part's side */
    int turn;      /* where the two sides meet; FS_NO_PART between sockets */
    enum fs_distance distance;
};

struct fs_host_route fs_host_route(const struct fs_host_tree *host, int from, int to);

/* What the narrowest PCIe link on the route was built to carry; INFINITY where none is known. */
double fs_host_route_gbps(const struct fs_host_tree *host, const struct fs_host_route *route);

/* Whether a switch on the route sends traffic between its ports up to the processor instead. */
enum fs_toggle fs_host_route_acs(const struct fs_host_tree *host,
                                 const struct fs_host_route *route);

double fs_link_gbps(struct fs_pcie_link link); /* before packets' headers; NAN where unknown */

struct fs_host_text {
    char text[96];
};

struct fs_host_text fs_link_text(struct fs_pcie_link link);             /* "32 GT/s x16" */
struct fs_host_text fs_host_part_text(const struct fs_host_part *part); /* "GPU 0000:1b:00.0" */

#endif
