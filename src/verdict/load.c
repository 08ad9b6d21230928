#include "diagnose/diagnose.h"
#include "topology/fabric_file.h"
#include "topology/leaf_file.h"
#include "verdict/verdict.h"

struct fs_verdict *fs_verdict_load(struct fs_store *store, struct fs_run *run,
                                   const struct fs_verdict_options *options, struct fs_error *error)
{
    if (options && options->topology && !fs_topology_apply(options->topology, run, error))
        return NULL;
    if (options && !fs_fabric_apply(&options->fabric, run, error))
        return NULL;
    struct fs_verdict *verdict = fs_verdict_judge(run, options, error);
    if (!verdict || !fs_diagnose(store, run, verdict, error)) {
        fs_verdict_destroy(verdict);
        return NULL;
    }
    fs_verdict_conclude(verdict, run);
    return verdict;
}
