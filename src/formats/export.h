/* A run in other tools' formats. Callers check the stream for write errors. */
#ifndef FS_FORMATS_EXPORT_H
#define FS_FORMATS_EXPORT_H

#include <stdio.h>

#include "standing/standing.h"

struct fs_export {
    struct fs_store *store;
    const struct fs_run *run;           /* its inventory, for readings */
    const struct fs_verdict *verdict;   /* for its cables; NULL if it has none */
    int rail, phase;                    /* of the readings to write; FS_NONE for all */
    const struct fs_standing *standing; /* for metrics and host lists */
    bool keep_suspects;                 /* in host lists */
    bool all_hosts;                     /* the hostfile is not bound to the standing's wanted run */
    bool run_was_named;
    FILE *stream;
};

typedef bool fs_exporter(const struct fs_export *export, struct fs_error *error);

/* These stream the readings from the store. */
fs_exporter fs_export_csv, fs_export_matrix, fs_export_json;

fs_exporter fs_export_cables, fs_export_prometheus, fs_export_hostfile, fs_export_slurm_exclude;

/* Prints hosts in order, as ranges or one a line. The set is fit only for clearing afterwards. */
bool fs_put_hosts(struct fs_names *hosts, bool as_ranges, FILE *stream, struct fs_error *error);

/* Writes ,name="value" with the value escaped. */
void fs_prometheus_label(FILE *stream, const char *name, const char *value);

/* Private to the exporters. */

/* Visits the readings that the export selects, and stops early once a write has failed. */
bool fs_export_scan(const struct fs_export *export, fs_reading_visitor *visit, void *context,
                    struct fs_error *error);

/* Leaves sorted names as they are where no leaf is known. False only when out of memory. */
bool fs_order_by_leaf(const struct fs_standing *standing, const char **names, size_t count);

/* NAN where there is none. */
double fs_reading_gbps(const struct fs_reading *reading);

#endif
