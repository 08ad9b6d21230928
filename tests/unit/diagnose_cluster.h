/*
 * A one-rail cluster of scratch cards. The real planner pairs them, real probes read their counters
 * into a real store, and the real verdict is diagnosed. Only the rates are made up.
 */
#ifndef FS_TESTS_DIAGNOSE_CLUSTER_H
#define FS_TESTS_DIAGNOSE_CLUSTER_H

#include "diagnose/diagnose.h"
#include "probe_card.h"

#define MOST_CARDS 8
#define ODD 2 /* the node that tests put their faults on */

struct cluster {
    struct fs_run *run;
    struct fs_verdict *verdict;
    uint32_t steps_a_sample; /* more than 1 for counters that lag */
    struct fs_probe *probes[MOST_CARDS];
};

extern struct cluster cluster;

/* One direction of a pair for one second: it may change the reading and add to counters. */
typedef void traffic_model(struct fs_reading *reading, const struct fs_step *step);

void build_cluster(uint32_t nodes);
void open_probes(void);
void sample_probes(struct fs_step_result *result, uint32_t first_step);
void sweep(traffic_model *model); /* NULL for a healthy fabric */

void slow_down(struct fs_reading *reading, double share);
void break_off(struct fs_reading *reading, enum fs_status status);
void halve_odd(struct fs_reading *reading, const struct fs_step *step);
void cut_off_odd(struct fs_reading *reading, const struct fs_step *step);

static inline bool involves_odd(const struct fs_reading *reading)
{
    return reading->src == ODD || reading->dst == ODD;
}

/* The verdict as people read it. */
const char *verdict_text(void);

/* Asserts that ODD has this finding, and that nobody else has any above a note. */
const struct fs_finding *expect_only(enum fs_finding_list list, const char *cause);
const struct fs_finding *expect_kind(const char *kind, const char *cause);
void expect_healthy(void);

int destroy_cluster(void **state);
#define cluster_test(name) cmocka_unit_test_setup_teardown(name, enter_scratch, destroy_cluster)

int run_setup_cause_tests(void);
int run_counter_cause_tests(void);
int run_live_tests(void);
int run_scale_tests(void);

#endif
