/* Rates, with their units and directions, and the other values that formats share. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/importer.h"

#define MAX_GBPS 1e5
#define FASTEST_PORT_GBPS 900

bool fs_import_unit(struct fs_import *import, const char *heading, struct fs_error *error)
{
    const char *option = import->options->unit;
    double stated = fs_rate_unit(heading);
    import->unit = option ? fs_rate_unit(option) : stated;
    import->unit_is_stated = stated > 0;
    FS_COPY(import->unit_heading, heading);
    if (stated > 0 && stated != import->unit)
        return FS_FAIL(error, "the file says '%.60s', but --unit says %s; correct one of them",
                       heading, option);
    return FS_IMPORT_SAY(import, error, "unit", "%s, %s", fs_rate_unit_name(import->unit),
                         stated > 0 ? "as the file says" : "from --unit");
}

static bool refuse_unclear_unit(const char *text, const char *remedy, struct fs_error *error)
{
    return FS_FAIL(error, "'%.60s' may be bits or bytes; %s " FS_RATE_UNITS, text, remedy);
}

bool fs_import_require_unit(const struct fs_import *import, struct fs_error *error)
{
    if (import->unit == FS_UNIT_UNCLEAR)
        return refuse_unclear_unit(import->unit_heading, "give --unit", error);
    return import->unit > 0 ||
           FS_FAIL(error, "nothing names the unit of the rates; give --unit " FS_RATE_UNITS);
}

void fs_import_set_duplex(struct fs_import *import, enum fs_duplex_rule rule)
{
    enum fs_duplex_rule given = (enum fs_duplex_rule)import->options->duplex;
    import->duplex = given == FS_DUPLEX_AUTO ? rule : given;
}

bool fs_import_check_duplex(const struct fs_import *import, const char *heading,
                            struct fs_error *error)
{
    return import->options->duplex != FS_DUPLEX_AUTO ||
           !fs_heading_mentions(heading, "bi|bidi|bidir|bidirectional|bibw|duplex") ||
           FS_FAIL(error,
                   "'%.60s' may be the sum of both directions, or the rate of each; give "
                   "--duplex sum or --duplex each",
                   heading);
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
    if (status < 0 && fs_heading_is(word, "pass|passed|success|successful|succeeded|good|healthy|"
                                          "done|complete|completed|warn|warning|slow|low|degraded|"
                                          "skip|skipped"))
        return FS_STATUS_OK;
    if (status < 0 && fs_heading_is(word, "fail|failure|error|err|timeout|timedout|bad"))
        return FS_STATUS_FAILED;
    return status;
}

bool fs_import_is_number(const char *text)
{
    size_t points = 0;
    for (const char *at = text; *at; at++)
        points += *at == '.';
    return points != 3 && fs_looks_numeric(text);
}

static bool scale(const struct fs_import *import, double value, double unit,
                  struct fs_imported_cell *cell, struct fs_error *error)
{
    cell->gbps = value * unit / (import->duplex == FS_DUPLEX_SUM ? 2 : 1);
    return !(cell->gbps > MAX_GBPS) ||
           FS_FAIL(error, "the rate %g is %.3g Gb/s, which no link reaches; check the unit", value,
                   cell->gbps);
}

bool fs_import_scale(const struct fs_import *import, double value, struct fs_imported_cell *cell,
                     struct fs_error *error)
{
    return (!(value > 0) || fs_import_require_unit(import, error)) &&
           scale(import, value, fabs(import->unit), cell, error);
}

/* A row's own unit overrides --unit, which is for what has none, but may not contradict a heading.
 */
static bool scale_by_row(struct fs_import *import, double value, const char *row_unit,
                         struct fs_imported_cell *cell, struct fs_error *error)
{
    double unit = fs_rate_unit(row_unit);
    if (unit == 0 && (!import->unit_is_stated || fs_time_unit(row_unit) > 0))
        return FS_FAIL(error, "'%.40s' is no unit of a rate; keep only the rows of rates",
                       row_unit);
    if (unit == FS_UNIT_UNCLEAR && !import->unit_is_stated)
        return refuse_unclear_unit(row_unit, "write", error);
    if (unit <= 0)
        return fs_import_scale(import, value, cell, error);
    if (import->unit_is_stated && unit != import->unit)
        return FS_FAIL(error,
                       "the heading says '%s', but the row says '%.40s'; correct one of them",
                       import->unit_heading, row_unit);
    import->rows_have_units |= unit != import->unit;
    return scale(import, value, unit, cell, error);
}

/* The unit in "389.5 Gb/s", or NULL. */
static const char *unit_after_number(const char *field)
{
    size_t length = strspn(field, "0123456789., ");
    return length > 0 && field[length] && fs_rate_unit(field + length) != 0 ? field + length : NULL;
}

bool fs_import_rate(struct fs_import *import, const char *field, const char *row_unit,
                    struct fs_imported_cell *cell, struct fs_error *error)
{
    char number[64];
    const char *own_unit = unit_after_number(field);
    if (own_unit) {
        fs_copy(number, FS_MIN(sizeof number, (size_t)(own_unit - field) + 1), field);
        field = fs_trim(number);
        row_unit = own_unit;
    }
    double value;
    if (fs_number_read(&import->numbers, field, cell->line, &value, error))
        return *row_unit && value > 0 ? scale_by_row(import, value, row_unit, cell, error)
                                      : fs_import_scale(import, value, cell, error);
    int status = fs_import_status(field);
    if (status < 0 || fs_status_has_rate((unsigned)status))
        return FS_FAIL(error, "the rate %s", error->text);
    cell->status = (uint8_t)status;
    cell->gbps = NAN;
    return true;
}

/* 389.512 Gb/s can only have a decimal point, but 48.442 MB/s may well be 48,442. */
bool fs_import_check_numbers(const struct fs_import *import, size_t *line, struct fs_error *error)
{
    bool plausible = false;
    for (size_t i = 0; !import->steps && i < import->cell_count; i++)
        plausible |= import->cells[i].gbps > 0 && import->cells[i].gbps * 1000 <= FASTEST_PORT_GBPS;
    return fs_number_reader_finish(&import->numbers, plausible, line, error);
}
