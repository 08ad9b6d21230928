/*
 * --capture: keeps what a probe read, so that it can be read again elsewhere. Each piece is a fact:
 *
 *   capture:folder:PATH  capture:link:PATH  capture:file:PATH    sysfs, past all links
 *   capture:kernel:INTERFACE/NAME                                ethtool's and netlink's replies
 *   capture:module:INTERFACE/OFFSET                              128 bytes of an optic, in hex
 */
#ifndef FS_PROBE_CAPTURE_H
#define FS_PROBE_CAPTURE_H

#include "probe/meters.h"

/* From now on this thread's reads are kept in `facts`; NULL ends that. */
void fs_capture_into(struct fs_facts *facts);

/* These do nothing unless the thread captures. What memory does not hold is left out. */
void fs_capture_path(const char *path);
void fs_capture_module(const char *interface, struct fs_eeprom_place place,
                       const uint8_t bytes[FS_EEPROM_HALF]);
void fs_capture_replies(struct fs_meters *meters);

#endif
