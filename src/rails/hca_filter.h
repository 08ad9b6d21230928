/* --hca, in the syntax of NCCL_IB_HCA: [^][=]name[:port[:rail[:plane]]],... */
#ifndef FS_RAILS_HCA_FILTER_H
#define FS_RAILS_HCA_FILTER_H

#include <stdint.h>

#include "base/error.h"

bool fs_hca_filter_check(const char *filter, struct fs_error *error);

/* A NULL filter selects every port. */
bool fs_hca_filter_selects(const char *filter, const char *device, uint32_t port);

/* Whether the filter selects by listing, and holds the device's whole name. */
bool fs_hca_filter_names(const char *filter, const char *device);

/* Whether an entry that is all of `named`'s name also matches `other`, as mlx5_1 does mlx5_10. */
bool fs_hca_filter_overreaches(const char *filter, const char *named, const char *other);

#endif
