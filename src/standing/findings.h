/* What a run's findings mean beyond that run. */
#ifndef FS_STANDING_FINDINGS_H
#define FS_STANDING_FINDINGS_H

#include "verdict/verdict.h"

/* Whether it speaks against the nodes that it names. Most notes, such as newer firmware, do not. */
bool fs_finding_casts_doubt(const struct fs_finding *finding);
bool fs_finding_names_node(const struct fs_finding *finding, uint32_t node);

struct fs_brief {
    char text[160];
};

/* "rail 1 tx slow, 190 against 380 Gb/s (bad-optic)", in the verdict's units. */
struct fs_brief fs_finding_brief(const struct fs_finding *finding);

/* "190 Gb/s": the verdict's unit, without idle zeros. */
struct fs_brief fs_rate_brief(double gbps);

static inline bool fs_source_is_rdma(enum fs_source source)
{
    return source == FS_SOURCE_HARDWARE || source == FS_SOURCE_SOFT_ROCE;
}

/* A port that is well over TCP, or in someone's import, can still be bad at RDMA. */
static inline bool fs_source_can_clear(enum fs_source source, enum fs_source blamed_by)
{
    return fs_source_is_rdma(source) || !fs_source_is_rdma(blamed_by);
}

/* Host memory never crosses the path to a GPU. */
static inline bool fs_memory_can_clear(enum fs_memory_kind memory, enum fs_memory_kind blamed_by)
{
    return memory == FS_MEMORY_GPU || blamed_by == FS_MEMORY_HOST;
}

static inline bool fs_rate_is_slow(double gbps, double healthy_gbps, double threshold)
{
    return gbps <= healthy_gbps * (1 - threshold / 100);
}

#endif
