/* Private to import: what the readers of each format fill in. */
#ifndef FS_FORMATS_IMPORTER_H
#define FS_FORMATS_IMPORTER_H

#include "formats/import.h"
#include "text/names.h"
#include "text/quantity.h"
#include "text/table.h"

#define FS_SRC_HEADINGS "src|source|from|sender|client|srcnode|srchost|sourcenode|sourcehost"
#define FS_DST_HEADINGS \
    "dst|dest|destination|to|receiver|server|target|dstnode|dsthost|destnode|destinationnode"

#define FS_MAX_IMPORT_STEPS (1 << 22)

struct fs_imported_cell {
    double gbps; /* NAN for a cell that failed */
    float slowest_gbps;
    uint32_t latency_ns, latency_p99_ns;
    uint32_t line, step;
    uint16_t src, dst;
    uint8_t rail, status, flags;
    uint8_t error; /* its number in `errors` plus one */
};

struct fs_imported_node {
    struct fs_node node;
    struct fs_port_info ports[FS_MAX_RAILS];
    char leaves[FS_MAX_RAILS][FS_LEAF_SIZE]; /* as an export gives them */
};

struct fs_import {
    const struct fs_import_options *options;
    struct fs_textfile *file;
    struct fs_table *table;
    struct fs_number_reader numbers;
    struct fs_import_tally tally;
    double now;

    struct fs_run *run;              /* has no nodes until the file is read */
    struct fs_imported_node *drafts; /* numbered like `nodes` */
    size_t draft_capacity;
    struct fs_names nodes, errors;
    uint32_t rail_count;
    struct fs_imported_cell *cells;
    size_t cell_count, cell_capacity;
    struct fs_step *steps; /* only fabsweep's own export has them; by the file's step number */
    size_t step_count, step_capacity;
};

/* Each sets *found if the file is of its kind, and then reads it all. */
bool fs_import_list(struct fs_import *import, bool *found, struct fs_error *error);
bool fs_import_bare_list(struct fs_import *import, bool *found, struct fs_error *error);
bool fs_import_matrix(struct fs_import *import, bool *found, struct fs_error *error);
bool fs_import_mpigraph(struct fs_import *import, bool *found, struct fs_error *error);

/* Hands each remaining row to `take`, and puts the line before its errors. */
typedef bool fs_import_row(struct fs_import *import, void *context, const struct fs_row *row,
                           struct fs_error *error);
bool fs_import_rows(struct fs_import *import, fs_import_row *take, void *context,
                    struct fs_error *error);

/* The rest of a row of fabsweep's own export; `fields` is indexed by enum fs_column. */
bool fs_import_exported_row(struct fs_import *import, const char *const *fields,
                            struct fs_imported_cell *cell, struct fs_error *error);

bool fs_import_node(struct fs_import *import, const char *field, uint16_t *node,
                    struct fs_error *error);

/* Gb/s in one of the file's unit, from the heading and --unit, which must agree. */
bool fs_import_unit(const struct fs_import *import, const char *heading, double *unit,
                    struct fs_error *error);

/* A whole number below `bound`. */
bool fs_import_index(const char *field, const char *what, uint32_t bound, uint32_t *value,
                     struct fs_error *error);

/* Reads a rate, or the word for a failure, into cell->gbps and cell->status. */
bool fs_import_rate(struct fs_import *import, const char *field, double unit,
                    struct fs_imported_cell *cell, struct fs_error *error);

/* An enum fs_status for the word, or -1. */
int fs_import_status(const char *word);

struct fs_port_info *fs_import_port(struct fs_import *import, uint16_t node, uint8_t rail);
bool fs_import_add(struct fs_import *import, const struct fs_imported_cell *cell,
                   struct fs_error *error);

/* Settles zeros and duplicates, orders nodes by name and cells by step, and completes the run. */
bool fs_import_settle(struct fs_import *import, struct fs_error *error);

#endif
