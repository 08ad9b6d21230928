/* Private to import: what the readers of each format fill in. */
#ifndef FS_FORMATS_IMPORTER_H
#define FS_FORMATS_IMPORTER_H

#include "formats/import.h"
#include "text/names.h"
#include "text/quantity.h"
#include "text/table.h"

#define FS_LATENCY_WORDS "lat|latency|latencies|rtt"
#define FS_MAX_IMPORT_CELLS 150000000
#define FS_MAX_IMPORT_STEPS (1 << 22)

struct fs_imported_cell {
    double gbps; /* NAN for a cell that failed */
    float slowest_gbps;
    uint32_t latency_ns, latency_p99_ns;
    uint32_t line; /* in a folder, the number of its file in `files` */
    uint32_t step;
    uint16_t src, dst;
    uint8_t rail, status, flags;
    uint8_t error; /* its number in `errors` plus one */
    bool mirrored; /* the file gave it for the other direction */
};

struct fs_imported_node {
    struct fs_node node; /* under the shortest of its names */
    char longest_name[FS_NAME_SIZE];
    struct fs_port_info ports[FS_MAX_RAILS];
    char leaves[FS_MAX_RAILS][FS_LEAF_SIZE]; /* as an export gives them */
};

/* The devices that a list names, each of which stands for a rail until the list ends. */
struct fs_imported_devices {
    struct fs_names names;
    uint8_t joined[FS_MAX_RAILS]; /* the first of those that it was paired with */
};

struct fs_import {
    const struct fs_import_options *options;
    const char *path;
    struct fs_textfile *file; /* NULL for a folder */
    struct fs_names files;
    struct fs_table *table;
    struct fs_number_reader numbers;
    struct fs_import_tally tally;
    double now;

    double unit;           /* Gb/s in one of the file's numbers; not above 0 while unknown */
    char unit_heading[64]; /* what was asked for it */
    bool unit_is_stated;   /* by that heading */
    bool rows_have_units;
    enum fs_duplex_rule duplex;

    struct fs_run *run; /* has no nodes until the file is read */
    struct fs_imported_node *drafts;
    size_t draft_count, draft_capacity;
    struct fs_names spellings; /* of the nodes' names */
    uint16_t *node_of_spelling;
    size_t spelling_capacity;
    struct fs_names errors;
    struct fs_imported_devices devices;
    uint32_t rail_count;
    struct fs_imported_cell *cells;
    size_t cell_count, cell_capacity;
    struct fs_step *steps; /* only fabsweep's own export has them; by the file's step number */
    size_t step_count, step_capacity;
    bool steps_given;      /* another file says which readings ran together */
    uint32_t steps_a_pass; /* a repeated reading's step is so much higher */
};

/* Each sets *found if the file is of its kind, and then reads it all. */
bool fs_import_list(struct fs_import *import, bool *found, struct fs_error *error);
bool fs_import_matrix(struct fs_import *import, bool *found, struct fs_error *error);
bool fs_import_mpigraph(struct fs_import *import, bool *found, struct fs_error *error);
bool fs_import_clusterkit(struct fs_import *import, bool *found, struct fs_error *error);
bool fs_import_superbench(struct fs_import *import, bool *found, struct fs_error *error);
bool fs_import_nccl_log(struct fs_import *import, bool *found, struct fs_error *error);
bool fs_import_nccl_folder(struct fs_import *import, struct fs_error *error);

/* Sets a line of the tally's `how`. */
#define FS_IMPORT_SAY(import, error, topic, ...) \
    (fs_facts_set(&(import)->tally.how, topic, __VA_ARGS__) || FS_NO_MEMORY(error))

/* Puts the line that was read last before the error's text. Always false. */
static inline bool fs_import_blame(const struct fs_import *import, struct fs_error *error)
{
    return fs_textfile_blame(import->file, fs_textfile_line(import->file), error);
}

/* Hands each remaining row to `take`, and puts the line before its errors. */
typedef bool fs_import_row(struct fs_import *import, void *context, const struct fs_row *row,
                           struct fs_error *error);
bool fs_import_rows(struct fs_import *import, fs_import_row *take, void *context,
                    struct fs_error *error);

/* The rest of a row of fabsweep's own export; `fields` is indexed by enum fs_column. */
bool fs_import_exported_row(struct fs_import *import, const char *const *fields,
                            struct fs_imported_cell *cell, struct fs_error *error);

/* Finds or adds the node. gpu1 and gpu1.example.org are one. */
bool fs_import_node(struct fs_import *import, const char *field, uint16_t *node,
                    struct fs_error *error);
int fs_import_find_node(struct fs_import *import, const char *field); /* or -1 */

/* Gives a node its true name, where the file first had a mangled one. */
bool fs_import_rename(struct fs_import *import, uint16_t node, const char *name,
                      struct fs_error *error);

/* Sets cell->rail from the two ends' devices. fs_import_number_rails must follow the last. */
bool fs_import_devices(struct fs_import *import, const char *src_device, const char *dst_device,
                       struct fs_imported_cell *cell, struct fs_error *error);
bool fs_import_number_rails(struct fs_import *import, struct fs_error *error);
bool fs_import_name_port(struct fs_import *import, uint16_t node, uint8_t rail, const char *device,
                         struct fs_error *error);

/* Takes the unit from the heading and --unit, which must agree. Rows may yet bring their own. */
bool fs_import_unit(struct fs_import *import, const char *heading, struct fs_error *error);
bool fs_import_require_unit(const struct fs_import *import, struct fs_error *error);

/* --duplex, if given, overrides the reader's own rule. */
void fs_import_set_duplex(struct fs_import *import, enum fs_duplex_rule rule);

/* Refuses a heading that speaks of both directions, unless --duplex says how. */
bool fs_import_check_duplex(const struct fs_import *import, const char *heading,
                            struct fs_error *error);

/* A whole number below `bound`. */
bool fs_import_index(const char *field, const char *what, uint32_t bound, uint32_t *value,
                     struct fs_error *error);

/* Reads a rate, or the word for a failure, into the cell. `row_unit` may be "". */
bool fs_import_rate(struct fs_import *import, const char *field, const char *row_unit,
                    struct fs_imported_cell *cell, struct fs_error *error);

/* Sets cell->gbps from a number in the file's unit. */
bool fs_import_scale(const struct fs_import *import, double value, struct fs_imported_cell *cell,
                     struct fs_error *error);

/* After the last rate: fails, and sets *line, if any number may have been misread. */
bool fs_import_check_numbers(const struct fs_import *import, size_t *line, struct fs_error *error);

/* A number, but not 10.0.0.7. */
bool fs_import_is_number(const char *text);

/* An enum fs_status for the word, or -1. */
int fs_import_status(const char *word);

struct fs_port_info *fs_import_port(struct fs_import *import, uint16_t node, uint8_t rail);
bool fs_import_add(struct fs_import *import, const struct fs_imported_cell *cell,
                   struct fs_error *error);

/* Settles zeros and duplicates, orders nodes by name and cells by step, and completes the run. */
bool fs_import_settle(struct fs_import *import, struct fs_error *error);

#endif
