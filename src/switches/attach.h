/* Copies a watch's samples into a sweep. */
#ifndef FS_SWITCHES_ATTACH_H
#define FS_SWITCHES_ATTACH_H

#include "store/store.h"

/* It joins the samples that the run has, as after a resume. All is kept, or nothing. */
bool fs_attach_samples(struct fs_store *from, int64_t watch_id, struct fs_store *to, int64_t run_id,
                       struct fs_error *error);

#endif
