/* Files that are often given in another's place, so that a refusal can say what it got. */
#ifndef FS_TEXT_KINDS_H
#define FS_TEXT_KINDS_H

#include <stdbool.h>

enum fs_file_subject {
    FS_FILE_OF_CABLING,
    FS_FILE_OF_LEAVES,
    FS_FILE_OF_RATES,
    FS_FILE_OF_OTHER,
};

struct fs_file_kind {
    const char *marker;
    bool opens_line;
    enum fs_file_subject subject;
    const char *title; /* follows "FILE is " */
};

/* NULL for a text of no known kind. */
const struct fs_file_kind *fs_file_kind_of(const char *head);

/* The first line, if any, that opens with `marker` in either case, past any blanks. */
const char *fs_find_line(const char *text, const char *marker);

#endif
