#include "formats/export.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/cli.h"
#include "render/folder.h"

struct values {
    struct fs_selection selection;
    struct fs_verdict_options verdict;
    int format, phase;
    int64_t rail;
    bool keep_suspects, all_hosts;
    const char *out;
};

/* In the order of the choices of --format. */
static const struct format {
    fs_exporter *write;
    bool judges;
} formats[] = {{fs_export_csv, false},     {fs_export_matrix, false},
               {fs_export_json, false},    {fs_export_prometheus, true},
               {fs_export_hostfile, true}, {fs_export_slurm_exclude, true},
               {fs_export_cables, false}};

static const struct fs_option options[] = {
    {"format", FS_OPTION_CHOICE, offsetof(struct values, format),
     "csv|matrix|json|prometheus|hostfile|slurm-exclude|cables", "what to write",
     .fallback = "csv"},
    {"out", FS_OPTION_TEXT, offsetof(struct values, out), "FILE",
     .help = "replace this file in one step, instead of writing to standard output"},
    {"rail", FS_OPTION_INTEGER, offsetof(struct values, rail), "N",
     "csv, matrix and json: only this rail", .min = 0, .max = FS_MAX_RAILS - 1, .fallback = "-1"},
    {"phase", FS_OPTION_CHOICE, offsetof(struct values, phase), "all|sweep|retest|confirm",
     .help = "csv, matrix and json: only these readings (default: all; for a matrix, sweep)"},
    {"keep-suspects", FS_OPTION_FLAG, offsetof(struct values, keep_suspects),
     .help = "hostfile and slurm-exclude: count a suspect that still answers as good"},
    {"all-hosts", FS_OPTION_FLAG, offsetof(struct values, all_hosts),
     .help = "hostfile: take every host that any run has tested, not only this run's"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_selection_option_table, offsetof(struct values, selection)},
    {"Output", options, 0},
    {"Judging, for cables, prometheus, hostfile and slurm-exclude", fs_verdict_option_table,
     offsetof(struct values, verdict)},
    {0},
};

struct job {
    const struct format *format;
    struct fs_export export;
};

static bool write_export(FILE *stream, const void *context, struct fs_error *error)
{
    const struct job *job = context;
    struct fs_export export = job->export;
    export.stream = stream;
    return job->format->write(&export, error);
}

static bool put_export(const struct values *values, struct fs_export export, struct fs_error *error)
{
    struct job job = {.format = &formats[values->format], .export = export};
    if (!values->out || strcmp(values->out, "-") == 0)
        return write_export(stdout, &job, error);
    return fs_check_output(values->out, values->selection.db, error) &&
           fs_replace_file(values->out, write_export, &job, error);
}

static void warn_if_partial(int64_t run_id, bool finished)
{
    if (!finished)
        fprintf(stderr, "fabsweep: run %lld is partial, so some pairs were never tested\n",
                (long long)run_id);
}

/* A verdict takes every cell into memory, so it is made only where there are cables to list. */
static bool lists_cables(const struct values *values, const struct fs_run *run)
{
    bool cabled = values->verdict.fabric.count > 0 || fs_facts_get(&run->settings, "fabric");
    for (size_t i = 0; i < run->step_count; i++)
        cabled |= run->steps[i].phase == FS_PHASE_CABLES;
    fs_exporter *write = formats[values->format].write;
    return write == fs_export_cables || (write == fs_export_json && cabled);
}

static bool export_readings(const struct values *values, struct fs_error *error)
{
    struct fs_loaded loaded;
    struct fs_selection selection = values->selection;
    selection.of_pairs = true;
    bool done = fs_load(&selection, NULL, &loaded, error);
    if (done && lists_cables(values, loaded.run)) {
        fs_loaded_clear(&loaded);
        done = fs_load(&selection, &values->verdict, &loaded, error);
    }
    const struct fs_run *run = loaded.run;
    if (done && values->rail >= run->rail_count)
        done = FS_FAIL(error, "run %lld has no rail %lld: it has %u, counted from 0",
                       (long long)run->id, (long long)values->rail, run->rail_count);
    if (done) {
        warn_if_partial(run->id, run->finished);
        if (fs_run_pattern(run) != FS_TRAFFIC_PAIRS)
            fprintf(
                stderr,
                "fabsweep: run %lld has no pairs; the view pattern_edges holds its %s readings\n",
                (long long)run->id, fs_run_kind_name(run));
        done = put_export(values,
                          (struct fs_export){.store = loaded.store,
                                             .run = run,
                                             .verdict = loaded.verdict,
                                             .rail = (int)values->rail,
                                             .phase = values->phase - 1},
                          error);
    }
    fs_loaded_clear(&loaded);
    return done;
}

/* Without --run, a hostfile is of the sweep stored last that is no recheck of a few nodes. */
static bool choose_run(struct fs_store *store, const char *name, int64_t *run_id,
                       struct fs_error *error)
{
    if (name) {
        struct fs_run *header = fs_store_find_run(store, name, run_id, error)
                                    ? fs_store_load_header(store, *run_id, error)
                                    : NULL;
        bool found = header != NULL;
        fs_run_destroy(header);
        return found;
    }
    struct fs_catalog_entry *runs;
    size_t count;
    if (!fs_store_catalog(store, &runs, &count, error))
        return false;
    int64_t last[3] = {0}; /* of sweeps, of other patterns, and of rechecks */
    for (size_t i = 0; i < count; i++) {
        size_t sort = fs_mode_is_recheck(runs[i].mode) ? 2 : runs[i].pattern != FS_TRAFFIC_PAIRS;
        last[sort] = FS_MAX(last[sort], runs[i].id);
    }
    free(runs);
    *run_id = last[0] ? last[0] : last[1] ? last[1] : last[2];
    return true;
}

static bool export_standing(const struct values *values, struct fs_error *error)
{
    const char *name = values->selection.run;
    bool hostfile = formats[values->format].write == fs_export_hostfile;
    struct fs_store *store = fs_store_open(values->selection.db, FS_STORE_READ, error);
    struct fs_standing standing = {0};
    struct fs_standing_request request = {.judging = &values->verdict};
    bool done = store != NULL;
    if (done && (name || (hostfile && !values->all_hosts)))
        done = choose_run(store, name, &request.wanted_run, error);
    request.only_run = hostfile ? 0 : request.wanted_run;
    done = done && fs_standing_load(&standing, store, &request, error);
    if (done && standing.wanted)
        warn_if_partial(request.wanted_run, standing.wanted->head.run.finished);
    done = done && put_export(values,
                              (struct fs_export){.standing = &standing,
                                                 .keep_suspects = values->keep_suspects,
                                                 .all_hosts = values->all_hosts,
                                                 .run_was_named = name != NULL},
                              error);
    fs_standing_clear(&standing);
    fs_store_close(store);
    return done;
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    (void)arguments;
    const struct values *values = context;
    const struct format *format = &formats[values->format];
    if ((format->judges || format->write == fs_export_cables) &&
        (values->rail >= 0 || values->phase > 0))
        return fs_exit_for(FS_FAIL(error, "--rail and --phase go only with csv, matrix and json"));
    if (values->all_hosts && (format->write != fs_export_hostfile || values->selection.run))
        return fs_exit_for(
            FS_FAIL(error, "--all-hosts goes only with hostfile, and without --run"));
    return fs_exit_for(format->judges ? export_standing(values, error)
                                      : export_readings(values, error));
}

const struct fs_subcommand fs_export_subcommand = {
    .name = "export",
    .brief = "write a run as CSV, JSON, Prometheus metrics or a list of hosts",
    .command = {.usage = "fabsweep export [OPTIONS]",
                .summary = "Writes a run's readings; or, from what stands across runs, metrics, "
                           "the hosts that are fit to use,\nor those to avoid.",
                .groups = groups,
                .examples =
                    "  fabsweep export --db sweep.db --format csv > sweep.csv\n"
                    "  fabsweep export --format prometheus --out "
                    "/var/lib/prometheus/node-exporter/fabsweep.prom\n"
                    "  sbatch --exclude=\"$(fabsweep export --format slurm-exclude)\" train.sh\n"},
    .values_size = sizeof(struct values),
    .run = run,
};
