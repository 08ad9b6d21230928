/* Reads sysfs attributes. A folder of "" stands for one that does not exist. */
#ifndef FS_PROBE_SYSFS_H
#define FS_PROBE_SYSFS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FS_PATH_SIZE 1024

int fs_sysfs_open(const char *folder, const char *name); /* or -1 */
bool fs_sysfs_exists(const char *folder, const char *name);

/* The text without its closing white space; false and "" if there is none. */
#define FS_SYSFS_TEXT(folder, name, array) fs_sysfs_text((folder), (name), (array), sizeof(array))
bool fs_sysfs_text(const char *folder, const char *name, char *text, size_t size);

/* The number that the text starts with, or NAN. */
double fs_sysfs_number(const char *folder, const char *name);

/* Rereads an open counter. False unless it holds one decimal number and nothing else. */
bool fs_sysfs_counter(int descriptor, uint64_t *value);

/* Where the entry really is, past symbolic links; false and "" if it is missing. */
bool fs_sysfs_resolve(const char *folder, const char *name, char path[FS_PATH_SIZE]);

#endif
