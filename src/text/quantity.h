/* Units and numbers as users' files spell them. Nothing here guesses. */
#ifndef FS_TEXT_QUANTITY_H
#define FS_TEXT_QUANTITY_H

#include <stddef.h>

#include "base/error.h"

#define FS_RATE_UNITS "Gb/s, Mb/s, GB/s, MB/s, GiB/s or MiB/s"
#define FS_UNIT_UNCLEAR (-1.0)

/* Gb/s in one of the unit that a heading names; 0 for none; FS_UNIT_UNCLEAR for "gb/s". */
double fs_rate_unit(const char *heading);

const char *fs_rate_unit_name(double unit); /* "MB/s" for 0.008 */

/* Microseconds in one of the unit that a heading names; 0 for none. */
double fs_time_unit(const char *heading);

/* Whether a heading has one of the lower-case words "a|b|c" among its own. */
bool fs_heading_mentions(const char *heading, const char *words);

enum fs_decimal_mark {
    FS_DECIMAL_AUTO,
    FS_DECIMAL_POINT,
    FS_DECIMAL_COMMA,
};

/* Reads one file's numbers, and learns its decimal mark from them. All zero is a new reader. */
struct fs_number_reader {
    enum fs_decimal_mark mark;
    struct fs_number_sample {
        size_t line; /* 0 until there is one */
        char text[32];
    } certain[2], doubtful[2]; /* for a point and a comma; 1,234 is doubtful, 1,23 is not */
};

/* Sets NAN for a field that is empty or says NaN, NA or the like. Refuses what is negative. */
bool fs_number_read(struct fs_number_reader *reader, const char *text, size_t line, double *value,
                    struct fs_error *error);

/*
 * After the last number: fails, and sets *line, if any may have been misread. 1.234 has a decimal
 * point unless the file has decimal commas, or the caller finds a thousandfold value `plausible`.
 */
bool fs_number_reader_finish(const struct fs_number_reader *reader, bool plausible, size_t *line,
                             struct fs_error *error);

bool fs_looks_numeric(const char *text);

/* An ISO 8601 date, with or without a time, as Unix seconds. It is UTC unless it has an offset. */
bool fs_time_parse(const char *text, double *seconds, struct fs_error *error);

#endif
