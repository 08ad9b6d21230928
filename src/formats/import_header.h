/* Private to import: which column of a list holds what. */
#ifndef FS_FORMATS_IMPORT_HEADER_H
#define FS_FORMATS_IMPORT_HEADER_H

#include "formats/columns.h"
#include "formats/importer.h"

enum fs_pair_end {
    FS_END_SRC,
    FS_END_DST,
};

/* A column that the list lacks is -1. */
struct fs_list_header {
    int columns[FS_COLUMN_COUNT];
    int devices[2]; /* by side; one column may serve both */
    int unit, message_size;
    int direction, operation; /* each may say that a row's data went the other way */
    size_t width;
    size_t required;        /* the fields up to the last that is more than a remark */
    double latency_unit[2]; /* of the median and of p99 */
    bool exported;
    bool by_role;          /* the hosts are a client and a server, either of which may send */
    bool empty_is_failure; /* as in the output of Oracle's ib_write_bw.sh */
};

/* "client", "src_host" and the like. */
bool fs_heading_names_side(const char *heading, enum fs_pair_end side);

/* Tests for fs_table_search, whose context is the import's options. */
bool fs_list_is_header(const struct fs_row *row, const struct fs_row *next, const void *options);
bool fs_list_is_bare_row(const struct fs_row *row, const struct fs_row *next, const void *options);

/* Whether a later row is a header again, as in joined files. */
bool fs_list_repeats_header(const struct fs_import *import, const struct fs_list_header *header,
                            const struct fs_row *row);

/* Each also sets the import's unit, and says what it chose. */
bool fs_list_read_header(struct fs_import *import, const struct fs_row *row,
                         struct fs_list_header *header, struct fs_error *error);
bool fs_list_assume_header(struct fs_import *import, const struct fs_row *first_row,
                           struct fs_list_header *header, struct fs_error *error);

#endif
