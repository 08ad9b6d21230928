/* Telling the formats apart, and reading the values that they share. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/columns.h"
#include "formats/importer.h"

#define MAX_FILE_SIZE (UINT64_C(32) << 30)
#define MAX_CELLS 150000000
#define MAX_GBPS 1e5
#define FIELD(name) offsetof(struct fs_import_options, name)

const struct fs_option fs_import_option_table[] = {
    {"unit", FS_OPTION_TEXT, FIELD(unit), "UNIT",
     .help = "the unit of the rates, where the header has none: " FS_RATE_UNITS},
    {"latency-unit", FS_OPTION_TEXT, FIELD(latency_unit), "ns|us|ms|s",
     .help = "the unit of the latencies, where the header has none"},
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

bool fs_import_node(struct fs_import *import, const char *field, uint16_t *node,
                    struct fs_error *error)
{
    const char *name = fs_unguarded(field);
    int number = fs_names_find(&import->nodes, name);
    if (number < 0) {
        if (!fs_name_check(name, FS_NAME_SIZE, error))
            return false;
        if (import->nodes.count == FS_MAX_NODES)
            return FS_FAIL(error, "node %s is past the limit of %d nodes", name, FS_MAX_NODES);
        if (!FS_RESERVE(import->drafts, import->draft_capacity, import->nodes.count + 1))
            return FS_NO_MEMORY(error);
        number = fs_names_add(&import->nodes, name);
        if (number < 0)
            return FS_NO_MEMORY(error);
        import->drafts[number] = (struct fs_imported_node){0};
        FS_COPY(import->drafts[number].node.name, name);
    }
    *node = (uint16_t)number;
    return true;
}

bool fs_import_unit(const struct fs_import *import, const char *heading, double *unit,
                    struct fs_error *error)
{
    const char *option = import->options->unit;
    double stated = fs_rate_unit(heading);
    *unit = option ? fs_rate_unit(option) : stated;
    if (stated > 0 && stated != *unit)
        return FS_FAIL(error, "the file says '%.60s', but --unit says %s; correct one of them",
                       heading, option);
    if (*unit == FS_UNIT_UNCLEAR)
        return FS_FAIL(error, "'%.60s' may be bits or bytes; give --unit " FS_RATE_UNITS, heading);
    return *unit > 0 ||
           FS_FAIL(error, "no header names the unit of the rates; give --unit " FS_RATE_UNITS);
}

bool fs_import_index(const char *field, const char *what, uint32_t bound, uint32_t *value,
                     struct fs_error *error)
{
    char *end;
    unsigned long long number = strtoull(field, &end, 10);
    bool valid = *field >= '0' && *field <= '9' && number < bound;
    /* A data frame with one gap in a column writes all of it as 1.0, 2.0. */
    if ((*end == '.' || *end == ',') && (number == 0 || strlen(end) != 4))
        end += 1 + strspn(end + 1, "0");
    if (!valid || *end)
        return FS_FAIL(error, "the %s must be a whole number from 0 to %u, not '%.40s'", what,
                       bound - 1, field);
    *value = (uint32_t)number;
    return true;
}

int fs_import_status(const char *word)
{
    int status = fs_name_index(fs_status_names, FS_STATUS_COUNT, word);
    for (int i = 0; status < 0 && i < FS_STATUS_COUNT; i++)
        if (fs_heading_is(word, fs_status_names[i]))
            status = i;
    if (status < 0 && fs_heading_is(word, "pass|passed|success"))
        return FS_STATUS_OK;
    if (status < 0 && fs_heading_is(word, "fail|error|timeout"))
        return FS_STATUS_FAILED;
    return status;
}

bool fs_import_rate(struct fs_import *import, const char *field, double unit,
                    struct fs_imported_cell *cell, struct fs_error *error)
{
    if (!fs_number_read(&import->numbers, field, cell->line, &cell->gbps, error)) {
        int status = fs_import_status(field);
        if (status < 0 || fs_status_has_rate((unsigned)status))
            return FS_FAIL(error, "the rate %s", error->text);
        cell->status = (uint8_t)status;
        cell->gbps = NAN;
    }
    cell->gbps *= unit;
    if (cell->gbps > MAX_GBPS)
        return FS_FAIL(error,
                       "the rate '%.40s' is %.3g Gb/s, which no link reaches; check the unit",
                       field, cell->gbps);
    return true;
}

struct fs_port_info *fs_import_port(struct fs_import *import, uint16_t node, uint8_t rail)
{
    struct fs_port_info *port = &import->drafts[node].ports[rail];
    if (port->state == FS_PORT_ABSENT)
        port->state = FS_PORT_OK;
    import->rail_count = FS_MAX(import->rail_count, rail + 1U);
    return port;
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
        if (import->cell_count == MAX_CELLS)
            return FS_FAIL(error, "the file is past the limit of %d readings", MAX_CELLS);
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

static bool read_any_format(struct fs_import *import, struct fs_error *error)
{
    static bool (*const readers[])(struct fs_import *, bool *, struct fs_error *) = {
        fs_import_mpigraph, fs_import_list, fs_import_bare_list, fs_import_matrix};
    for (size_t i = 0; i < FS_COUNT(readers); i++) {
        bool found = false;
        if (!readers[i](import, &found, error))
            return false;
        size_t line;
        if (found)
            return fs_number_reader_finish(&import->numbers, &line, error) ||
                   fs_textfile_blame(import->file, line, error);
    }
    struct fs_row row;
    if (!fs_table_next(import->table, &row, error))
        return false;
    if (row.count == 0)
        return FS_FAIL(error, "%s is empty", fs_textfile_name(import->file));
    fs_error_set(error, "expected a header like src,dst,gbps, a matrix with node names above its "
                        "columns and in its first column, or mpiGraph's output");
    return fs_textfile_blame(import->file, row.line, error);
}

static bool read_file(struct fs_import *import, const char *path, struct fs_error *error)
{
    import->file = fs_textfile_open(path, MAX_FILE_SIZE, error);
    import->table = import->file ? fs_table_create(import->file, error) : NULL;
    import->run = import->table ? fs_run_create(0, 0, error) : NULL;
    if (!import->run)
        return false;
    import->run->source = FS_SOURCE_IMPORT;
    import->run->finished = true;
    import->nodes.any_case = true;
    if (!read_any_format(import, error) || !fs_import_settle(import, error))
        return false;
    char name[FS_NAME_SIZE];
    FS_COPY(name, basename(fs_textfile_name(import->file)));
    fs_name_scrub(name);
    struct fs_facts *settings = &import->run->settings;
    return (fs_facts_set(settings, "import-file", "%s", name) &&
            fs_facts_set(settings, "import-format", "%s", import->tally.format)) ||
           FS_NO_MEMORY(error);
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
    if (check_options(import, error) && read_file(import, path, error))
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
    fs_names_clear(&import->nodes);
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
