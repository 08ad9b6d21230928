/* Private to the verdict: the rules that turn a survey and its retests into findings. */
#ifndef FS_VERDICT_JUDGE_H
#define FS_VERDICT_JUDGE_H

#include "evidence/host_memory.h"
#include "verdict/cable_case.h"
#include "verdict/cases.h"
#include "verdict/verdict.h"

/* A rule that runs out of memory sets `failed` and carries on with a finding that nobody reads. */
struct fs_judge {
    const struct fs_run *run;
    struct fs_verdict_options options;
    const struct fs_survey *survey;
    const struct fs_cases *cases;
    const struct fs_cable_case *cables;
    fs_host_trials *from_host; /* indexed like run->ports */
    struct fs_verdict *verdict;
    bool failed;
    struct fs_finding discarded;
};

/* Never NULL, and valid until the next one is added. */
struct fs_finding *fs_judge_add(struct fs_judge *judge, enum fs_finding_list list,
                                enum fs_kind kind, int node, int rail);
void fs_judge_evidence(struct fs_judge *judge, struct fs_finding *finding, const char *format, ...)
    FS_PRINTF(3, 4);
void fs_judge_member(struct fs_judge *judge, struct fs_finding *finding, uint32_t node);

/* Removes the findings of FS_KIND_WITHDRAWN. */
void fs_judge_drop_withdrawn(struct fs_judge *judge);

/* Sets the finding's `switches` from its members, and says "leaf NAME" or as much as is known. */
struct fs_leaf_text {
    char text[180];
};
struct fs_leaf_text fs_judge_name_leaf(struct fs_judge *judge, struct fs_finding *finding);

/* The share under which a rate on this rail keeps the run from being healthy. */
static inline float fs_judge_limit(const struct fs_judge *judge, uint32_t rail)
{
    return fs_healthy_limit(judge->survey->threshold, judge->cases->rails[rail].noise);
}

void fs_judge_ports(struct fs_judge *judge);
void fs_judge_by_mean(struct fs_judge *judge);
void fs_judge_corruption(struct fs_judge *judge);
void fs_judge_shared_faults(struct fs_judge *judge); /* merges the findings about ports */
void fs_judge_paths(struct fs_judge *judge);
void fs_judge_leaves(struct fs_judge *judge);
void fs_judge_line_rate(struct fs_judge *judge);
void fs_judge_switchless(struct fs_judge *judge); /* rewords the findings so far */
void fs_judge_setup(struct fs_judge *judge);
void fs_judge_coverage(struct fs_judge *judge);
void fs_judge_gpu_paths(struct fs_judge *judge); /* last, as it overrules the causes of ports */

/* No GPU has yet confirmed how we flush, and a missed flush reads as wrong data. */
bool fs_is_corrupt_only_on_gpu(const struct fs_judge *judge, uint32_t node, uint32_t rail);
#define FS_GPU_CORRUPTION_STEP \
    "Look for ECC errors and Xids on this GPU, and check its data with nccl-tests -c 1."

static inline double fs_percent_under(double gbps, double baseline_gbps)
{
    return 100 * (1 - gbps / baseline_gbps);
}

#endif
