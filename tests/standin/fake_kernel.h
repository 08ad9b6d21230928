/*
 * Answers ethtool ioctls and netlink requests in place of the kernel: linked into the unit tests,
 * and preloaded into real ranks. An interface is a folder $FAKE_KERNEL/[RANK/]NAME with any of:
 *
 *   statistics   lines of "name: value [growth a second]"; a repeated name adds to the first
 *   fec          the active_fec mask          fec_totals  corrected, uncorrectable, bits
 *   pfc          pfc_en, then the frames sent and received on priority 3
 *   eee          1 if active                  delay       milliseconds that a statistics read takes
 *   pause        1 if link-level pause is on  firmware    the version that the driver gives
 *   eeprom       the module's flat image      denied      reading it needs a privilege
 *   no_paging    reading it by netlink is not supported          eeprom_hangs  until this is
 * removed
 */
#ifndef FS_TESTS_FAKE_KERNEL_H
#define FS_TESTS_FAKE_KERNEL_H

#include <stdatomic.h>

extern atomic_uint fake_kernel_ioctls, fake_kernel_requests;

#endif
