/* A run in other tools' formats. Callers check the stream for write errors. */
#ifndef FS_FORMATS_EXPORT_H
#define FS_FORMATS_EXPORT_H

#include <stdio.h>

#include <jansson.h>

#include "store/store.h"
#include "verdict/verdict.h"

struct fs_export {
    struct fs_store *store;
    const struct fs_run *run;         /* needs cells only for the sake of the verdict */
    const struct fs_verdict *verdict; /* for metrics and host lists */
    int rail, phase;                  /* of the readings to write; FS_NONE for all */
    bool keep_suspects;               /* in host lists */
    FILE *stream;
};

typedef bool fs_exporter(const struct fs_export *export, struct fs_error *error);

/* These stream the readings from the store. */
fs_exporter fs_export_csv, fs_export_matrix, fs_export_json;

fs_exporter fs_export_prometheus, fs_export_hostfile, fs_export_slurm_exclude;

/* A run's header, as in `fabsweep runs --json`. NULL when out of memory. */
json_t *fs_run_json(const struct fs_run *run);

/* Private to the exporters. */

/* Visits the readings that the export selects, and stops early once a write has failed. */
bool fs_export_scan(const struct fs_export *export, fs_reading_visitor *visit, void *context,
                    struct fs_error *error);

/* NAN where there is none. */
double fs_reading_gbps(const struct fs_reading *reading);

#endif
