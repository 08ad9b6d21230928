/* Telling the formats apart, and what their readers share. */
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/importer.h"
#include "text/kinds.h"

#define MAX_FILE_SIZE (UINT64_C(32) << 30)
#define FIELD(name) offsetof(struct fs_import_options, name)

const struct fs_option fs_import_option_table[] = {
    {"unit", FS_OPTION_TEXT, FIELD(unit), "UNIT",
     .help = "the unit of the rates, where the header has none: " FS_RATE_UNITS},
    {"latency-unit", FS_OPTION_TEXT, FIELD(latency_unit), "ns|us|ms|s",
     .help = "the unit of the latencies, where the header has none"},
    {"src-column", FS_OPTION_TEXT, FIELD(src_column), "COLUMN",
     .help = "a list's column of senders, by its heading or its number from 1"},
    {"dst-column", FS_OPTION_TEXT, FIELD(dst_column), "COLUMN",
     .help = "a list's column of receivers"},
    {"rate-column", FS_OPTION_TEXT, FIELD(rate_column), "COLUMN",
     .help = "a list's column of measured rates"},
    {"device-column", FS_OPTION_TEXT, FIELD(device_column), "COLUMN",
     .help = "a list's column of devices, each of which is a rail; none for no such column"},
    {"sender", FS_OPTION_CHOICE, FIELD(sender), "auto|rows|columns",
     "which side of a matrix sends; auto is rows, unless its corner says otherwise",
     .fallback = "auto"},
    {"duplex", FS_OPTION_CHOICE, FIELD(duplex), "auto|no|each|sum",
     "whether a rate is that of one direction, of each, or the sum of both", .fallback = "auto"},
    {"hostfile", FS_OPTION_TEXT, FIELD(hostfile), "FILE",
     .help = "the hostfile that SuperBench ran with, which names the hosts that it numbers"},
    {"test", FS_OPTION_TEXT, FIELD(test), "NAME",
     .help = "which test to read from nccl-tests logs (default: sendrecv, if they have it)"},
    {"decimal", FS_OPTION_CHOICE, FIELD(decimal), "auto|point|comma",
     "the decimal mark; auto refuses a file that leaves it in doubt", .fallback = "auto"},
    {"zero", FS_OPTION_CHOICE, FIELD(zero), "auto|failed|missing",
     "what a rate of 0 means; auto is failed, unless zeros fill one half of a matrix",
     .fallback = "auto"},
    {"repeats", FS_OPTION_FLAG, FIELD(repeats),
     .help = "keep differing readings of one pair as passes of a soak, instead of refusing them"},
    {"time", FS_OPTION_TEXT, FIELD(time), "TIME",
     .help = "when the data was measured, as in 2026-01-31T03:00:00Z (default: now)"},
    {0},
};

bool fs_import_rows(struct fs_import *import, fs_import_row *take, void *context,
                    struct fs_error *error)
{
    struct fs_row row;
    while (fs_table_next(import->table, &row, error)) {
        if (row.count == 0)
            return true;
        if (!take(import, context, &row, error))
            return fs_textfile_blame(import->file, row.line, error);
    }
    return false;
}

bool fs_import_add(struct fs_import *import, const struct fs_imported_cell *cell,
                   struct fs_error *error)
{
    fs_import_port(import, cell->src, cell->rail);
    fs_import_port(import, cell->dst, cell->rail);
    if (cell->src == cell->dst) {
        import->tally.diagonal++;
    } else if (isnan(cell->gbps) && fs_status_has_rate(cell->status)) {
        import->tally.missing++;
    } else {
        if (import->cell_count == FS_MAX_IMPORT_CELLS)
            return FS_FAIL(error, "the file is past the limit of %d readings", FS_MAX_IMPORT_CELLS);
        if (!FS_RESERVE(import->cells, import->cell_capacity, import->cell_count + 1))
            return FS_NO_MEMORY(error);
        import->cells[import->cell_count++] = *cell;
    }
    return true;
}

static bool check_options(struct fs_import *import, struct fs_error *error)
{
    const struct fs_import_options *options = import->options;
    if (options->unit && fs_rate_unit(options->unit) <= 0)
        return FS_FAIL(error, "--unit takes " FS_RATE_UNITS " (b for bits, B for bytes), not '%s'",
                       options->unit);
    if (options->latency_unit && fs_time_unit(options->latency_unit) == 0)
        return FS_FAIL(error, "--latency-unit takes ns, us, ms or s, not '%s'",
                       options->latency_unit);
    import->numbers.mark = (enum fs_decimal_mark)options->decimal;
    double now = import->now = fs_wall_time();
    if (options->time && !fs_time_parse(options->time, &import->now, error))
        return FS_FAIL(error, "--time: %s", error->text);
    return import->now <= now || FS_FAIL(error, "--time %s lies in the future", options->time);
}

static bool refuse_unknown_format(struct fs_import *import, const struct fs_file_kind *kind,
                                  struct fs_error *error)
{
    static const char *const remedies[] = {
        [FS_FILE_OF_CABLING] = "give it with --fabric, beside a file of rates",
        [FS_FILE_OF_LEAVES] = "give it with --topology, beside a file of rates",
        [FS_FILE_OF_RATES] = "gather each pair's result in a list like src,dst,gbps",
        [FS_FILE_OF_OTHER] = "import needs rates between named hosts"};
    const char *name = fs_textfile_name(import->file);
    if (kind)
        return FS_FAIL(error, "%s is %s; %s", name, kind->title, remedies[kind->subject]);
    struct fs_row row;
    if (!fs_table_next(import->table, &row, error))
        return false;
    if (row.count == 0)
        return FS_FAIL(error, "%s is empty", name);
    if (!row.fields[0][strspn(row.fields[0], "0123456789.,;|+-eENnAaV[] ")])
        fs_error_set(error, "these are numbers with no host names; put node names above a "
                            "matrix's columns and before its rows, or make a src,dst,gbps list");
    else
        fs_error_set(error,
                     "expected a header like src,dst,gbps, a matrix with node names above its "
                     "columns and in its first column, or the output of ClusterKit, SuperBench, "
                     "nccl-tests or mpiGraph. For a list with other headings, give --src-column "
                     "and --dst-column");
    return fs_textfile_blame(import->file, row.line, error);
}

static bool read_file(struct fs_import *import, struct fs_error *error)
{
    static bool (*const readers[])(struct fs_import *, bool *, struct fs_error *) = {
        fs_import_mpigraph, fs_import_clusterkit, fs_import_superbench,
        fs_import_nccl_log, fs_import_list,       fs_import_matrix};
    import->file = fs_textfile_open(import->path, MAX_FILE_SIZE, error);
    import->table = import->file ? fs_table_create(import->file, error) : NULL;
    if (!import->table)
        return false;
    const struct fs_file_kind *kind = fs_file_kind_of(fs_textfile_head(import->file));
    for (size_t i = 0; i < FS_COUNT(readers); i++) {
        bool found = false;
        if (!readers[i](import, &found, error))
            return false;
        size_t line;
        if (found)
            return fs_import_check_numbers(import, &line, error) ||
                   fs_textfile_blame(import->file, line, error);
    }
    return refuse_unknown_format(import, kind, error);
}

/* An option that had no effect would leave its user believing in a reading that was not made. */
static bool check_options_were_used(const struct fs_import *import, struct fs_error *error)
{
    const struct fs_import_options *options = import->options;
    const struct {
        bool given;
        const char *name, *formats;
    } uses[] = {
        {options->src_column, "src-column", "list|export"},
        {options->dst_column, "dst-column", "list|export"},
        {options->rate_column, "rate-column", "list|export"},
        {options->device_column, "device-column", "list"},
        {options->sender != FS_SENDER_AUTO, "sender", "matrix"},
        {options->duplex != FS_DUPLEX_AUTO, "duplex", "list|matrix|clusterkit|superbench"},
        {options->hostfile, "hostfile", "superbench"},
        {options->test, "test", "nccl-tests"},
    };
    for (size_t i = 0; i < FS_COUNT(uses); i++)
        if (uses[i].given && !fs_heading_is(import->tally.format, uses[i].formats))
            return FS_FAIL(error, "--%s does not apply to %s, whose format is %s", uses[i].name,
                           import->path, import->tally.format);
    return true;
}

static bool record_origin(struct fs_import *import, struct fs_error *error)
{
    char path[PATH_MAX], name[FS_NAME_SIZE];
    FS_COPY(path, import->file ? fs_textfile_name(import->file) : import->path);
    FS_COPY(name, basename(path));
    fs_name_scrub(name);
    struct fs_facts *settings = &import->run->settings;
    return (fs_facts_set(settings, "import-file", "%s", name) &&
            fs_facts_set(settings, "import-format", "%s", import->tally.format) &&
            (!import->steps_given || fs_facts_set(settings, "import-steps", "given"))) ||
           FS_NO_MEMORY(error);
}

static bool read_input(struct fs_import *import, struct fs_error *error)
{
    import->run = fs_run_create(0, 0, error);
    if (!import->run)
        return false;
    import->run->source = FS_SOURCE_IMPORT;
    import->run->finished = true;
    import->spellings.any_case = import->devices.names.any_case = true;
    fs_import_set_duplex(import, FS_DUPLEX_NO);
    struct stat status;
    bool is_folder = strcmp(import->path, "-") != 0 && stat(import->path, &status) == 0 &&
                     S_ISDIR(status.st_mode);
    return (is_folder ? fs_import_nccl_folder(import, error) : read_file(import, error)) &&
           check_options_were_used(import, error) && fs_import_settle(import, error) &&
           record_origin(import, error);
}

struct fs_import *fs_import_read(const char *path, const struct fs_import_options *options,
                                 struct fs_error *error)
{
    struct fs_import *import = calloc(1, sizeof *import);
    if (!import) {
        fs_error_set(error, "out of memory");
        return NULL;
    }
    import->options = options;
    import->path = path;
    if (check_options(import, error) && read_input(import, error))
        return import;
    fs_import_destroy(import);
    return NULL;
}

void fs_import_destroy(struct fs_import *import)
{
    if (!import)
        return;
    fs_table_destroy(import->table);
    fs_textfile_close(import->file);
    fs_run_destroy(import->run);
    fs_facts_clear(&import->tally.how);
    fs_names_clear(&import->files);
    fs_names_clear(&import->spellings);
    fs_names_clear(&import->devices.names);
    free(import->node_of_spelling);
    fs_names_clear(&import->errors);
    free(import->drafts);
    free(import->cells);
    free(import->steps);
    free(import);
}

struct fs_run *fs_import_run(const struct fs_import *import)
{
    return import->run;
}

const struct fs_import_tally *fs_import_tally(const struct fs_import *import)
{
    return &import->tally;
}
