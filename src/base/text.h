/* Small text helpers shared by every program. */
#ifndef FS_BASE_TEXT_H
#define FS_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

/* Copies into a char array, cutting between UTF-8 characters if it must. NULL copies as "". */
#define FS_COPY(array, text) fs_copy((array), sizeof(array), (text))
void fs_copy(char *target, size_t size, const char *text);

/* The length of the well-formed UTF-8 character that starts `text`, or 0 if there is none. */
size_t fs_utf8_length(const char *text);

/* Writes users' text for a terminal: control characters and malformed bytes become \xNN. */
void fs_print_text(FILE *stream, const char *text);

/* Orders gpu2 before gpu10. Returns 0 only for equal strings. */
int fs_natural_compare(const char *left, const char *right);

/* The position of `name` among `count` names (some may be NULL), or -1. */
int fs_name_index(const char *const *names, size_t count, const char *name);

/* Returned by value, so that a call can stand among printf arguments: fs_rate_text(x).text. */
struct fs_short_text {
    char text[40];
};

struct fs_short_text fs_rate_text(double gbps);         /* "389.5 Gb/s", "4.87 Mb/s", "-" for NAN */
struct fs_short_text fs_duration_text(double seconds);  /* "0.2 s", "4 min 05 s", "2 h 10 min" */
struct fs_short_text fs_size_text(double bytes);        /* "512 KiB" */
struct fs_short_text fs_time_text(double unix_seconds); /* "2026-01-31T03:00:00Z" */

static inline const char *fs_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Flushes, and reports any write to `stream` that has failed so far. */
bool fs_flush(FILE *stream, const char *name, struct fs_error *error);

#endif
