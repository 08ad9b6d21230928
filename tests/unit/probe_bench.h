/* The one probe that a test of the readers looks at. */
#ifndef FS_TESTS_PROBE_BENCH_H
#define FS_TESTS_PROBE_BENCH_H

#include "probe_card.h"

extern struct fs_probe *probe;
extern struct fs_port port;

/* Closes the last probe, opens one under `sys`, and takes its inventory. */
void open_probe(struct fs_port_info info, const char *counter_map);
void take_inventory(void);

/* A sample, as "signal[priority]=value signal=state ...", ordered by signal. */
const char *sample(void);
const char *fact(const char *name); /* "(none)" if it is not set */

int close_probe(void **state);
#define probe_test(name) cmocka_unit_test_setup_teardown(name, enter_scratch, close_probe)

int run_counter_tests(void);
int run_inventory_tests(void);

#endif
