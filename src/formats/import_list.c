/* Lists: one reading a row. */
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/columns.h"
#include "formats/importer.h"

#define RATE_WORDS "bw|bandwidth|rate|throughput|busbw|algbw|speed|value"
#define LATENCY_WORDS "lat|latency|rtt"

struct list {
    int columns[FS_COLUMN_COUNT]; /* -1 for those that the file lacks */
    size_t width;
    double rate_unit, latency_unit[2]; /* of the median and of p99 */
    bool headed, exported;
};

/* A title such as "From A to B" has the words too, but no columns under them. */
static bool is_header(const struct fs_row *row, const struct fs_row *next)
{
    int src = fs_row_find(row, FS_SRC_HEADINGS), dst = fs_row_find(row, FS_DST_HEADINGS);
    return src >= 0 && dst >= 0 &&
           (fs_row_find(row, "src") >= 0 || next->written > (size_t)FS_MAX(src, dst));
}

static bool is_bare_reading(const struct fs_row *row, const struct fs_row *next)
{
    (void)next;
    return row->ordinal == 0 && row->count == 3 && *row->fields[0] &&
           !fs_looks_numeric(row->fields[0]) && !fs_looks_numeric(row->fields[1]) &&
           fs_looks_numeric(row->fields[2]);
}

static bool names_a_rate_unit(const char *heading)
{
    return fs_rate_unit(heading) != 0 && !fs_heading_mentions(heading, "slowest|link");
}

static bool names_a_rate(const char *heading)
{
    return fs_heading_mentions(heading, RATE_WORDS);
}

static bool names_a_tail_latency(const char *heading)
{
    return fs_heading_mentions(heading, LATENCY_WORDS) && strstr(heading, "99");
}

static bool names_a_latency(const char *heading)
{
    return fs_heading_mentions(heading, LATENCY_WORDS) && !strstr(heading, "99");
}

/* Leaves a column that is already known alone. Two candidates would need a guess. */
static bool find_column(const struct fs_row *row, bool (*fits)(const char *), struct list *list,
                        enum fs_column column, struct fs_error *error)
{
    int *found = &list->columns[column];
    if (*found >= 0)
        return true;
    for (size_t i = 0; i < row->count; i++) {
        if (!fits(row->fields[i]))
            continue;
        if (*found >= 0)
            return FS_FAIL(error, "both '%.40s' and '%.40s' could be the column %s; keep one",
                           row->fields[*found], row->fields[i], fs_column_names[column]);
        *found = (int)i;
    }
    return true;
}

static bool find_own_names(const struct fs_row *row, struct list *list, struct fs_error *error)
{
    for (int column = 0; column < FS_COLUMN_COUNT; column++) {
        const char *name = fs_column_names[column];
        int at = list->columns[column] = fs_row_find(row, name);
        struct fs_row rest = {.fields = row->fields + at + 1,
                              .count = row->count - (size_t)(at + 1)};
        if (at >= 0 && fs_row_find(&rest, name) >= 0)
            return FS_FAIL(error, "the header has two columns named %s", name);
    }
    list->exported = list->columns[FS_COLUMN_STEP] >= 0 && list->columns[FS_COLUMN_PHASE] >= 0 &&
                     list->columns[FS_COLUMN_SOURCE] >= 0 && list->columns[FS_COLUMN_SRC] >= 0;
    if (list->columns[FS_COLUMN_SRC] < 0)
        list->columns[FS_COLUMN_SRC] = fs_row_find(row, FS_SRC_HEADINGS);
    if (list->columns[FS_COLUMN_DST] < 0)
        list->columns[FS_COLUMN_DST] = fs_row_find(row, FS_DST_HEADINGS);
    if (list->columns[FS_COLUMN_RAIL] < 0)
        list->columns[FS_COLUMN_RAIL] = fs_row_find(row, "railid|railindex|railnumber");
    return true;
}

static void find_latency_units(struct fs_import *import, const struct fs_row *row,
                               struct list *list)
{
    for (int i = 0; i < 2; i++) {
        int *column = &list->columns[FS_COLUMN_LATENCY + i];
        list->latency_unit[i] = fs_time_unit(fs_row_field(row, *column));
        if (list->latency_unit[i] == 0 && import->options->latency_unit)
            list->latency_unit[i] = fs_time_unit(import->options->latency_unit);
        if (list->latency_unit[i] == 0 && *column >= 0) {
            import->tally.latency_dropped = true;
            *column = -1;
        }
    }
}

static bool take_header(struct fs_import *import, const struct fs_row *row, struct list *list,
                        struct fs_error *error)
{
    bool was_exported = list->exported;
    if (!find_own_names(row, list, error) ||
        !find_column(row, names_a_rate_unit, list, FS_COLUMN_GBPS, error) ||
        !find_column(row, names_a_rate, list, FS_COLUMN_GBPS, error) ||
        !find_column(row, names_a_latency, list, FS_COLUMN_LATENCY, error) ||
        !find_column(row, names_a_tail_latency, list, FS_COLUMN_LATENCY_P99, error))
        return false;
    if (row->ordinal > 0 && list->exported != was_exported)
        return FS_FAIL(error, "fabsweep's export is joined to another list; import each alone");
    if (list->columns[FS_COLUMN_GBPS] < 0)
        return FS_FAIL(error, "the header has no column of rates; call it gbps, or bandwidth");
    list->width = row->count;
    if (row->ordinal == 0 && list->exported) {
        import->tally.format = "export";
        import->nodes.any_case = false;
    }
    find_latency_units(import, row, list);
    return fs_import_unit(import, fs_row_field(row, list->columns[FS_COLUMN_GBPS]),
                          &list->rate_unit, error);
}

static bool take_latency(struct fs_import *import, const char *field, double unit, size_t line,
                         uint32_t *nanoseconds, struct fs_error *error)
{
    double value;
    if (!fs_number_read(&import->numbers, field, line, &value, error))
        return FS_FAIL(error, "the latency %s", error->text);
    value = round(value * unit * 1000);
    if (value > UINT32_MAX)
        return FS_FAIL(error, "the latency '%.40s' is over four seconds; check its unit", field);
    *nanoseconds = isnan(value) ? 0 : (uint32_t)value;
    return true;
}

static bool take_values(struct fs_import *import, const struct list *list,
                        const char *const *fields, struct fs_imported_cell *cell,
                        struct fs_error *error)
{
    int status = *fields[FS_COLUMN_STATUS] ? fs_import_status(fields[FS_COLUMN_STATUS]) : 0;
    if (status < 0)
        return FS_FAIL(error, "the status '%.40s' is unknown; use ok or failed",
                       fields[FS_COLUMN_STATUS]);
    cell->status = (uint8_t)status;
    if (!fs_import_rate(import, fields[FS_COLUMN_GBPS], list->rate_unit, cell, error))
        return false;
    if (!fs_status_has_rate(cell->status))
        cell->gbps = NAN;
    return take_latency(import, fields[FS_COLUMN_LATENCY], list->latency_unit[0], cell->line,
                        &cell->latency_ns, error) &&
           take_latency(import, fields[FS_COLUMN_LATENCY_P99], list->latency_unit[1], cell->line,
                        &cell->latency_p99_ns, error);
}

static bool take_reading(struct fs_import *import, const struct list *list,
                         const char *const *fields, size_t line, struct fs_error *error)
{
    struct fs_imported_cell cell = {.slowest_gbps = NAN, .line = (uint32_t)line};
    bool is_state = list->exported && !*fields[FS_COLUMN_DST] && *fields[FS_COLUMN_STATUS];
    if (!*fields[FS_COLUMN_SRC] || (!*fields[FS_COLUMN_DST] && !is_state))
        return FS_FAIL(error, "the row needs both a src and a dst node; remove totals and notes");
    uint32_t rail = 0;
    bool has_rail = list->columns[FS_COLUMN_RAIL] >= 0 && (!is_state || *fields[FS_COLUMN_RAIL]);
    if (has_rail && !fs_import_index(fields[FS_COLUMN_RAIL], "rail", FS_MAX_RAILS, &rail, error))
        return false;
    cell.rail = (uint8_t)rail;
    if (!fs_import_node(import, fields[FS_COLUMN_SRC], &cell.src, error) ||
        (list->exported && !fs_import_exported_row(import, fields, &cell, error)))
        return false;
    return is_state || (fs_import_node(import, fields[FS_COLUMN_DST], &cell.dst, error) &&
                        (cell.src == cell.dst || take_values(import, list, fields, &cell, error)) &&
                        fs_import_add(import, &cell, error));
}

/* Joined files do. The nodes "client" and "server" in a row of readings are no header. */
static bool repeats_header(const struct list *list, const struct fs_row *row)
{
    if (fs_looks_numeric(fs_row_field(row, list->columns[FS_COLUMN_GBPS])) || !is_header(row, row))
        return false;
    for (size_t i = 0; i < row->count; i++)
        if (names_a_rate_unit(row->fields[i]) || names_a_rate(row->fields[i]))
            return true;
    return false;
}

static bool take_row(struct fs_import *import, void *context, const struct fs_row *row,
                     struct fs_error *error)
{
    struct list *list = context;
    if (list->headed && (row->ordinal == 0 || repeats_header(list, row)))
        return take_header(import, row, list, error);
    if (!list->headed && row->ordinal == 0 && !fs_import_unit(import, "", &list->rate_unit, error))
        return false;
    if (row->count > list->width)
        return FS_FAIL(error,
                       "the row has %zu fields where %zu were expected; quote names and numbers "
                       "that hold the separator",
                       row->count, list->width);
    if (row->written <= (size_t)list->columns[FS_COLUMN_GBPS])
        return FS_FAIL(error, "the row ends before its rate");
    const char *fields[FS_COLUMN_COUNT];
    for (int column = 0; column < FS_COLUMN_COUNT; column++)
        fields[column] = fs_row_field(row, list->columns[column]);
    return take_reading(import, list, fields, row->line, error);
}

static bool read_list(struct fs_import *import, bool headed, bool *found, struct fs_error *error)
{
    if (!fs_table_seek(import->table, headed ? is_header : is_bare_reading, found, error))
        return false;
    if (!*found)
        return true;
    struct list list = {.headed = headed, .width = 3};
    memset(list.columns, -1, sizeof list.columns);
    if (!headed) {
        list.columns[FS_COLUMN_SRC] = 0;
        list.columns[FS_COLUMN_DST] = 1;
        list.columns[FS_COLUMN_GBPS] = 2;
    }
    import->tally.format = "list";
    return fs_import_rows(import, take_row, &list, error);
}

bool fs_import_list(struct fs_import *import, bool *found, struct fs_error *error)
{
    return read_list(import, true, found, error);
}

bool fs_import_bare_list(struct fs_import *import, bool *found, struct fs_error *error)
{
    return read_list(import, false, found, error);
}
