/*
 * Clusters written as text, a node a string: "18=1>0 40=2>1 5e!>-" has three ports.
 * A port is [i]BUS[.PORT][=SUBNET][!]>RAIL[?]: i for InfiniBand, bus 0 for no PCI address, ! for
 * down. RAIL is what it must get, - for none, and ? says that it must be set aside.
 * A node's devices are mlx5_0, mlx5_1, ... as written, and nodes are gpu0, gpu1, ...
 */
#ifndef FS_TESTS_FABRIC_CLUSTER_H
#define FS_TESTS_FABRIC_CLUSTER_H

#include "unit.h"

#include "rails/rails.h"

extern struct fs_error last_error;

#define NODES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Checks every port's rail, in both node orders (cables are numbered as they come). Returns the
 * method, or NULL on an error. */
const char *match_cluster(const char *const *nodes, const char *map_path);

void random_faults_never_cross_rails(void **state);
int run_rail_tests(void);
int run_rail_map_tests(void);
int run_choice_tests(void);

#endif
