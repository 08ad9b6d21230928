/* Writes network cards into a scratch sysfs tree, and their replies for fake_kernel.c. */
#ifndef FS_TESTS_PROBE_CARD_H
#define FS_TESTS_PROBE_CARD_H

#include "probe/probe.h"
#include "unit.h"

/* cmocka fixtures: the test runs in an empty folder, with the roots `sys` and `kernel`. */
int enter_scratch(void **state);
int leave_scratch(void **state);
#define scratch_test(name) cmocka_unit_test_setup_teardown(name, enter_scratch, leave_scratch)

/* Formats into one of a few rotating buffers. */
const char *text_of(const char *format, ...) FS_PRINTF(1, 2);

void put(const char *path, const char *text); /* makes the folders on the way */
void put_link(const char *path, const char *target);

/* Card N is mlx5_N and ethN: a healthy 400 Gb/s RoCE port with PFC on priority 3. */
struct fs_port_info make_card(int card);
const char *pci_path(int card, const char *name);
const char *port_path(int card, const char *name);
const char *net_path(int card, const char *name);
const char *kernel_path(int card, const char *name);

/* Adds to the card's file of that name in sysfs if there is one, else to its ethtool statistics. */
void count(int card, const char *name, uint64_t amount);

/* A module with four lit lanes at -1 dBm, but the second at `rx_dbm`, and limits if asked. */
enum module_kind {
    SFP,
    QSFP28,
    CMIS
};
void plug_module(int card, enum module_kind kind, double rx_dbm, bool with_limits);

#endif
