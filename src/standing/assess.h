/* What fabsweep-cordon decides by: whether a run may be acted on, and what it shows of each host.
 */
#ifndef FS_STANDING_ASSESS_H
#define FS_STANDING_ASSESS_H

#include <jansson.h>

#include "standing/healthy.h"
#include "store/catalog.h"

#define FS_LINK_ERROR_SIGNALS                                                       \
    (FS_SIGNAL_BIT(FS_SIGNAL_CRC_ERRORS) | FS_SIGNAL_BIT(FS_SIGNAL_SYMBOL_ERRORS) | \
     FS_SIGNAL_BIT(FS_SIGNAL_FEC_UNCORRECTABLE) | FS_SIGNAL_BIT(FS_SIGNAL_LINK_FLAPS))

struct fs_assessment {
    struct fs_store *store;
    const struct fs_run *run;
    const struct fs_verdict *verdict;
    const struct fs_verdict_options *judging;
    unsigned accepted; /* a bit for each enum fs_source that may be acted on */
};

/* The document of `fabsweep assess`. */
json_t *fs_assess(const struct fs_assessment *assessment, struct fs_error *error);

/* For each node of the request, what keeps the run from releasing it. docs/cordon.md has both. */
json_t *fs_assess_soaks(const struct fs_assessment *assessment, const json_t *request,
                        struct fs_error *error);

#endif
