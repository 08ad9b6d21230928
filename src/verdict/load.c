#include "verdict/verdict.h"

struct fs_verdict *fs_verdict_load(struct fs_store *store, struct fs_run *run,
                                   const struct fs_verdict_options *options, struct fs_error *error)
{
    (void)store;
    return fs_verdict_judge(run, options, error);
}
