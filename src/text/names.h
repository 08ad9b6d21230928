/* Names from users' files: which are allowed, and a set that numbers them. */
#ifndef FS_TEXT_NAMES_H
#define FS_TEXT_NAMES_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* A name is UTF-8, is not empty, has no control characters and fits `size` bytes with its NUL. */
bool fs_name_check(const char *name, size_t size, struct fs_error *error);

/* Puts '?' for each byte that fs_name_check would refuse, so that text is safe on a terminal. */
void fs_name_scrub(char *text);

struct fs_safe_text {
    char text[512];
};

/* A scrubbed copy, by value, so that a call can stand among printf arguments. */
struct fs_safe_text fs_safe(const char *text);

/* The length of "host" in "host:3"; the whole length where there is no such rank. */
size_t fs_name_host_length(const char *name);

/* The length of "gpu1" in "gpu1.example.org"; the whole length of a short name or an address. */
size_t fs_name_short_length(const char *name);

/* Owns its names, numbered in the order they came. All zero is empty. */
struct fs_names {
    bool any_case; /* ASCII letters match in either case, as in host names; set it first */
    char **names;
    size_t count, capacity;
    uint32_t *slots; /* a name's number plus one */
    size_t slot_count;
};

int fs_names_find(const struct fs_names *names, const char *name); /* or -1 */
int fs_names_add(struct fs_names *names, const char *name); /* its number; -1: out of memory */
void fs_names_clear(struct fs_names *names);

#endif
