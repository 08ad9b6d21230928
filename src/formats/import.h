/* Other tools' measurements, and fabsweep's own export, as a run that is labelled import. */
#ifndef FS_FORMATS_IMPORT_H
#define FS_FORMATS_IMPORT_H

#include "base/options.h"
#include "store/store.h"

enum fs_zero_rule {
    FS_ZERO_AUTO,
    FS_ZERO_FAILED,
    FS_ZERO_MISSING,
};

enum fs_matrix_sender {
    FS_SENDER_AUTO,
    FS_SENDER_ROWS,
    FS_SENDER_COLUMNS,
};

/* What one number stands for. */
enum fs_duplex_rule {
    FS_DUPLEX_AUTO,
    FS_DUPLEX_NO,   /* one direction */
    FS_DUPLEX_EACH, /* each of the two */
    FS_DUPLEX_SUM,  /* the two together */
};

struct fs_import_options {
    const char *unit, *latency_unit, *time;
    const char *src_column, *dst_column, *rate_column, *device_column;
    const char *hostfile, *test;
    int decimal; /* enum fs_decimal_mark */
    int zero;    /* enum fs_zero_rule */
    int sender;  /* enum fs_matrix_sender */
    int duplex;  /* enum fs_duplex_rule */
    bool repeats;
};

extern const struct fs_option fs_import_option_table[];

/* What became of the file's values. */
struct fs_import_tally {
    const char *format;
    struct fs_facts how; /* for people: what was taken as the rate, its unit and its direction */
    size_t readings, failed, missing, diagonal, duplicates;
    size_t rated_despite_status, smaller_messages;
    size_t zeros; /* counted among the failed or the missing, as zeros_failed says */
    bool zeros_failed;
    bool latency_dropped; /* for want of a unit */
};

struct fs_import;

/* Reads and checks the whole file or folder, so that no database need be opened for a bad one. */
struct fs_import *fs_import_read(const char *path, const struct fs_import_options *options,
                                 struct fs_error *error);
void fs_import_destroy(struct fs_import *import);

/* The run's inventory, with no steps or cells. It may be changed before it is stored. */
struct fs_run *fs_import_run(const struct fs_import *import);
const struct fs_import_tally *fs_import_tally(const struct fs_import *import);

/* One transaction. */
bool fs_import_store(const struct fs_import *import, struct fs_store *store,
                     struct fs_error *error);

#endif
