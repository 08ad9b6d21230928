#include "formats/export.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/cli.h"
#include "render/folder.h"

struct values {
    struct fs_selection selection;
    struct fs_verdict_options verdict;
    int format, phase;
    int64_t rail;
    bool keep_suspects;
    const char *out;
};

/* In the order of the choices of --format. */
static const struct format {
    fs_exporter *write;
    bool judges;
} formats[] = {{fs_export_csv, false},     {fs_export_matrix, false},
               {fs_export_json, false},    {fs_export_prometheus, true},
               {fs_export_hostfile, true}, {fs_export_slurm_exclude, true}};

static const struct fs_option options[] = {
    {"format", FS_OPTION_CHOICE, offsetof(struct values, format),
     "csv|matrix|json|prometheus|hostfile|slurm-exclude", "what to write", .fallback = "csv"},
    {"out", FS_OPTION_TEXT, offsetof(struct values, out), "FILE",
     .help = "replace this file in one step, instead of writing to standard output"},
    {"rail", FS_OPTION_INTEGER, offsetof(struct values, rail), "N",
     "csv, matrix and json: only this rail", .min = 0, .max = FS_MAX_RAILS - 1, .fallback = "-1"},
    {"phase", FS_OPTION_CHOICE, offsetof(struct values, phase), "all|sweep|retest|confirm",
     .help = "csv, matrix and json: only these readings (default: all; for a matrix, sweep)"},
    {"keep-suspects", FS_OPTION_FLAG, offsetof(struct values, keep_suspects),
     .help = "hostfile and slurm-exclude: count a suspect that still answers as good"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_selection_option_table, offsetof(struct values, selection)},
    {"Output", options, 0},
    {"Judging, for prometheus, hostfile and slurm-exclude", fs_verdict_option_table,
     offsetof(struct values, verdict)},
    {0},
};

struct job {
    const struct format *format;
    struct fs_export export;
    const struct stat *replaced; /* or NULL */
};

static bool write_export(FILE *stream, const void *context, struct fs_error *error)
{
    const struct job *job = context;
    /* A file system without modes refuses this, and loses nothing by it. */
    if (job->replaced)
        (void)fchmod(fileno(stream), job->replaced->st_mode & 0777);
    struct fs_export export = job->export;
    export.stream = stream;
    return job->format->write(&export, error);
}

static bool write_in_place(const char *path, const struct job *job, struct fs_error *error)
{
    FILE *stream = fopen(path, "ae");
    if (!stream)
        return FS_FAIL(error, "cannot write %s: %s", path, strerror(errno));
    bool done = write_export(stream, job, error) && fs_flush(stream, path, error);
    fclose(stream);
    return done;
}

/* A device or a pipe cannot be replaced, and a link is followed to its file. */
static bool write_file(const char *path, struct job job, struct fs_error *error)
{
    struct stat status;
    char resolved[PATH_MAX];
    if (stat(path, &status) == 0) {
        if (!S_ISREG(status.st_mode) || strcmp(path, "/dev/stdout") == 0)
            return write_in_place(path, &job, error);
        job.replaced = &status;
        path = realpath(path, resolved) ? resolved : path;
    }
    struct fs_staging staging = {0};
    bool done = fs_staging_add(&staging, path, write_export, &job, error);
    return fs_staging_end(&staging, done, error);
}

static bool export_run(const struct values *values, const struct fs_loaded *loaded,
                       struct fs_error *error)
{
    const struct fs_run *run = loaded->run;
    if (values->rail >= run->rail_count)
        return FS_FAIL(error, "run %lld has no rail %lld: it has %u, counted from 0",
                       (long long)run->id, (long long)values->rail, run->rail_count);
    if (!run->finished)
        fprintf(stderr, "fabsweep: run %lld is partial, so some pairs were never tested\n",
                (long long)run->id);
    struct job job = {.format = &formats[values->format],
                      .export = {.store = loaded->store,
                                 .run = run,
                                 .verdict = loaded->verdict,
                                 .rail = (int)values->rail,
                                 .phase = values->phase - 1,
                                 .keep_suspects = values->keep_suspects}};
    if (!values->out || strcmp(values->out, "-") == 0)
        return write_export(stdout, &job, error);
    return fs_check_output(values->out, values->selection.db, error) &&
           write_file(values->out, job, error);
}

/* A recheck knows nothing of the other nodes, so it must not clear them from lists and alerts. */
static bool pass_over_rechecks(struct fs_selection *selection, struct fs_error *error)
{
    struct fs_store *store = fs_store_open(selection->db, FS_STORE_READ, error);
    int64_t *ids = NULL;
    size_t count = 0;
    bool done = store && fs_store_list_runs(store, &ids, &count, error);
    for (size_t i = count; done && selection->run == FS_NEWEST_RUN && i-- > 0;) {
        struct fs_run *header = fs_store_load_header(store, ids[i], error);
        done = header != NULL;
        if (done && header->mode != FS_MODE_NODES)
            selection->run = ids[i];
        fs_run_destroy(header);
    }
    if (done && selection->run != FS_NEWEST_RUN && selection->run != ids[count - 1])
        fprintf(stderr,
                "fabsweep: using run %lld, because later ones tested only some nodes; --run "
                "takes another\n",
                (long long)selection->run);
    free(ids);
    fs_store_close(store);
    return done;
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    (void)arguments;
    const struct values *values = context;
    bool judges = formats[values->format].judges;
    if (judges && (values->rail >= 0 || values->phase > 0))
        return fs_exit_for(FS_FAIL(error, "--rail and --phase go only with csv, matrix and json"));
    struct fs_selection selection = values->selection;
    if (judges && selection.run == FS_NEWEST_RUN && !pass_over_rechecks(&selection, error))
        return fs_exit_for(false);
    struct fs_loaded loaded;
    bool done = fs_load(&selection, judges ? &values->verdict : NULL, &loaded, error) &&
                export_run(values, &loaded, error);
    fs_loaded_clear(&loaded);
    return fs_exit_for(done);
}

const struct fs_subcommand fs_export_subcommand = {
    .name = "export",
    .brief = "write a run as CSV, JSON, Prometheus metrics or a list of hosts",
    .command = {.usage = "fabsweep export [OPTIONS]",
                .summary = "Writes a run's readings, its metrics, the hosts that are fit to use, "
                           "or those to avoid.",
                .groups = groups,
                .examples =
                    "  fabsweep export --db sweep.db --format csv > sweep.csv\n"
                    "  fabsweep export --format prometheus --out "
                    "/var/lib/prometheus/node-exporter/fabsweep.prom\n"
                    "  sbatch --exclude=\"$(fabsweep export --format slurm-exclude)\" train.sh\n"},
    .values_size = sizeof(struct values),
    .run = run,
};
