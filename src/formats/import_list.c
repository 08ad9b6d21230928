/* Lists: one reading a row. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/import_header.h"

struct list {
    struct fs_list_header header;
    bool headed;
    bool indexed; /* each row starts with a number that has no heading, as R and pandas print it */
    double largest_message;
    size_t turned; /* rows in which the server sent */
};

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

static bool take_status(struct fs_import *import, const struct fs_list_header *header,
                        const char *word, struct fs_imported_cell *cell, struct fs_error *error)
{
    int status = *word ? fs_import_status(word) : FS_STATUS_OK;
    if (status < 0)
        return FS_FAIL(error, "the status '%.40s' is unknown; use ok or failed", word);
    /* Other tools mark a pair FAIL for missing a threshold. */
    if (status == FS_STATUS_FAILED && cell->gbps > 0 && !header->exported)
        import->tally.rated_despite_status++;
    else if (fs_status_has_rate(cell->status))
        cell->status = (uint8_t)status;
    if (!fs_status_has_rate(cell->status))
        cell->gbps = NAN;
    return true;
}

static bool take_values(struct fs_import *import, const struct fs_list_header *header,
                        const struct fs_row *row, const char *const *fields,
                        struct fs_imported_cell *cell, struct fs_error *error)
{
    const char *rate = fields[FS_COLUMN_GBPS];
    if (!*rate && header->empty_is_failure)
        rate = fs_status_names[FS_STATUS_FAILED];
    return fs_import_rate(import, rate, fs_row_field(row, header->unit), cell, error) &&
           take_status(import, header, fields[FS_COLUMN_STATUS], cell, error) &&
           take_latency(import, fields[FS_COLUMN_LATENCY], header->latency_unit[0], cell->line,
                        &cell->latency_ns, error) &&
           take_latency(import, fields[FS_COLUMN_LATENCY_P99], header->latency_unit[1], cell->line,
                        &cell->latency_p99_ns, error);
}

/* A rail's number decides, and devices then only name the ports. */
static bool take_rail(struct fs_import *import, const struct fs_list_header *header,
                      const struct fs_row *row, const char *rail, struct fs_imported_cell *cell,
                      struct fs_error *error)
{
    const char *src_device = fs_row_field(row, header->devices[FS_END_SRC]);
    const char *dst_device = fs_row_field(row, header->devices[FS_END_DST]);
    if (header->columns[FS_COLUMN_RAIL] < 0 && header->devices[FS_END_SRC] >= 0)
        return fs_import_devices(import, src_device, dst_device, cell, error);
    if (isalpha((unsigned char)*rail))
        return fs_import_devices(import, rail, rail, cell, error);
    if (import->devices.names.count > 0)
        return FS_FAIL(error, "this row names no device, but those above it do");
    return fs_import_name_port(import, cell->src, cell->rail, src_device, error) &&
           fs_import_name_port(import, cell->dst, cell->rail, dst_device, error);
}

/* In an RDMA read, and in iperf's reverse mode, the server sends. */
static bool take_direction(struct list *list, const struct fs_row *row,
                           struct fs_imported_cell *cell, struct fs_error *error)
{
    const char *word = fs_row_field(row, list->header.direction);
    bool reversed = fs_heading_is(word, "reverse|reversed|rev|rx|recv|receive|read|download|down|"
                                        "true|yes|1|servertoclient|s2c") ||
                    strcmp(word, "<-") == 0;
    bool forward = fs_heading_is(word, "|forward|fwd|tx|send|write|upload|up|false|no|0|uni|"
                                       "unidirectional|oneway|normal|clienttoserver|c2s") &&
                   !strchr(word, '<');
    if (!forward && (!reversed || !list->header.by_role))
        return FS_FAIL(error,
                       "with the direction '%.40s', either host may be the sender; say which "
                       "with --src-column, and for both at once add --duplex",
                       word);
    bool reads = fs_heading_mentions(fs_row_field(row, list->header.operation), "read");
    if (list->header.by_role && (reversed || reads)) {
        uint16_t client = cell->src;
        cell->src = cell->dst;
        cell->dst = client;
        list->turned++;
    }
    return true;
}

/* Bytes in "65536", "64K" or "8 MiB"; 0 for anything else. */
static double message_size(const char *field)
{
    static const char prefixes[] = "kmg";
    if (!isdigit((unsigned char)*field))
        return 0;
    char *end;
    double size = strtod(field, &end);
    end += *end == ' ';
    const char *prefix = *end ? strchr(prefixes, tolower((unsigned char)*end)) : NULL;
    return prefix ? size * pow(1024, (double)(prefix - prefixes + 1)) : size;
}

/* Small messages are slow on any link, so only the largest size in the file is read. */
static bool is_of_largest_size(struct fs_import *import, struct list *list, const char *field)
{
    double size = message_size(field);
    if (size > list->largest_message && list->largest_message > 0) {
        size_t kept = 0;
        for (size_t i = 0; i < import->cell_count; i++)
            if (!fs_status_has_rate(import->cells[i].status))
                import->cells[kept++] = import->cells[i];
        import->tally.smaller_messages += import->cell_count - kept;
        import->cell_count = kept;
    }
    list->largest_message = FS_MAX(list->largest_message, size);
    bool smaller = size > 0 && size < list->largest_message;
    import->tally.smaller_messages += smaller;
    return !smaller;
}

static bool take_pair(struct fs_import *import, struct list *list, const struct fs_row *row,
                      const char *const *fields, struct fs_imported_cell *cell,
                      struct fs_error *error)
{
    const struct fs_list_header *header = &list->header;
    if (!fs_import_node(import, fields[FS_COLUMN_DST], &cell->dst, error))
        return false;
    if (cell->src == cell->dst)
        return fs_import_add(import, cell, error);
    if (import->steps_given &&
        !fs_import_index(fields[FS_COLUMN_STEP], "step", FS_MAX_IMPORT_STEPS, &cell->step, error))
        return false;
    if (!take_rail(import, header, row, fields[FS_COLUMN_RAIL], cell, error) ||
        !take_direction(list, row, cell, error) ||
        !take_values(import, header, row, fields, cell, error))
        return false;
    const char *size = cell->gbps >= 0 ? fs_row_field(row, header->message_size) : "";
    return !is_of_largest_size(import, list, size) || fs_import_add(import, cell, error);
}

static bool take_reading(struct fs_import *import, struct list *list, const struct fs_row *row,
                         struct fs_error *error)
{
    const struct fs_list_header *header = &list->header;
    const char *fields[FS_COLUMN_COUNT];
    for (int column = 0; column < FS_COLUMN_COUNT; column++)
        fields[column] = fs_row_field(row, header->columns[column]);
    struct fs_imported_cell cell = {.slowest_gbps = NAN, .line = (uint32_t)row->line};
    bool is_state = header->exported && !*fields[FS_COLUMN_DST] && *fields[FS_COLUMN_STATUS];
    if (!*fields[FS_COLUMN_SRC] || (!*fields[FS_COLUMN_DST] && !is_state))
        return FS_FAIL(error, "the row needs both a src and a dst node; remove totals and notes");
    const char *rail_field = fields[FS_COLUMN_RAIL];
    bool may_be_device =
        !header->exported && (import->cell_count == 0 || import->devices.names.count > 0);
    bool has_number = header->columns[FS_COLUMN_RAIL] >= 0 && (!is_state || *rail_field) &&
                      !(may_be_device && isalpha((unsigned char)*rail_field));
    uint32_t rail = 0;
    if (has_number && !fs_import_index(rail_field, "rail", FS_MAX_RAILS, &rail, error))
        return false;
    cell.rail = (uint8_t)rail;
    return fs_import_node(import, fields[FS_COLUMN_SRC], &cell.src, error) &&
           (!header->exported || fs_import_exported_row(import, fields, &cell, error)) &&
           (is_state || take_pair(import, list, row, fields, &cell, error));
}

static bool take_header(struct fs_import *import, struct list *list, const struct fs_row *row,
                        struct fs_error *error)
{
    struct fs_list_header before = list->header, *header = &list->header;
    if (!fs_list_read_header(import, row, header, error))
        return false;
    bool has_steps = !header->exported && header->columns[FS_COLUMN_STEP] >= 0;
    if (row->ordinal > 0 && header->exported != before.exported)
        return FS_FAIL(error, "fabsweep's export is joined to another list; import each alone");
    if (row->ordinal > 0 &&
        (has_steps != import->steps_given || (header->devices[0] < 0) != (before.devices[0] < 0) ||
         (header->devices[0] >= 0 &&
          (header->columns[FS_COLUMN_RAIL] < 0) != (before.columns[FS_COLUMN_RAIL] < 0))))
        return FS_FAIL(error, "this header differs from the first in its step, rail or device "
                              "column; import each list alone");
    import->steps_given = has_steps;
    if (row->ordinal == 0 && header->exported) {
        import->tally.format = "export";
        import->spellings.any_case = false;
    }
    return true;
}

static bool check_width(const struct fs_import *import, const struct fs_list_header *header,
                        const struct fs_row *row, struct fs_error *error)
{
    if (row->count > header->width)
        return FS_FAIL(error,
                       "the row has %zu fields where %zu were expected; quote names and numbers "
                       "that hold the separator",
                       row->count, header->width);
    if (row->written + header->empty_is_failure <= (size_t)header->columns[FS_COLUMN_GBPS])
        return FS_FAIL(error, "the row ends before its rate");
    if (fs_table_splits_at_blanks(import->table) && row->count < header->required)
        return FS_FAIL(error,
                       "the row has %zu fields under %zu headings, and blanks do not show which "
                       "is missing; separate the fields with commas",
                       row->count, header->width);
    return true;
}

static bool take_row(struct fs_import *import, void *context, const struct fs_row *row,
                     struct fs_error *error)
{
    struct list *list = context;
    const struct fs_list_header *header = &list->header;
    if (list->headed && (row->ordinal == 0 || fs_list_repeats_header(import, header, row)))
        return take_header(import, list, row, error);
    if (row->ordinal == 0 && !fs_list_assume_header(import, row, &list->header, error))
        return false;
    if (list->headed && row->ordinal == 1)
        list->indexed =
            row->count == header->width + 1 && fs_import_is_number(row->fields[0]) &&
            !fs_import_is_number(fs_row_field(row, header->columns[FS_COLUMN_SRC] + 1)) &&
            !fs_import_is_number(fs_row_field(row, header->columns[FS_COLUMN_DST] + 1));
    struct fs_row own = *row;
    own.fields += list->indexed;
    own.count -= list->indexed;
    own.written -= list->indexed;
    return check_width(import, header, &own, error) && take_reading(import, list, &own, error);
}

/* If the sizes are not a sweep that every pair made, leaving some out would hide hosts. */
static bool check_sizes(struct fs_import *import, const struct list *list, struct fs_error *error)
{
    if (import->tally.smaller_messages == 0)
        return true;
    bool read[FS_MAX_NODES] = {false};
    for (size_t i = 0; i < import->cell_count; i++)
        read[import->cells[i].src] = read[import->cells[i].dst] = true;
    for (size_t i = 0; i < import->draft_count; i++)
        if (!read[i])
            return FS_FAIL(
                error,
                "%s: %s has no reading at the largest size, %.0f, and rates at different "
                "sizes do not compare; keep one size, or remove that column",
                fs_textfile_name(import->file), import->drafts[i].node.name, list->largest_message);
    return FS_IMPORT_SAY(import, error, "size", "%.0f, the largest", list->largest_message);
}

static bool find_list(struct fs_import *import, bool *headed, bool *found, struct fs_error *error)
{
    const struct fs_table_search searches[] = {
        {fs_list_is_header, import->options, false},
        {fs_list_is_header, import->options, true},
        {fs_list_is_bare_row, import->options, false},
    };
    for (size_t i = 0; !*found && i < FS_COUNT(searches); i++) {
        *headed = searches[i].test == fs_list_is_header;
        if (!fs_table_search(import->table, &searches[i], found, error))
            return false;
    }
    return true;
}

bool fs_import_list(struct fs_import *import, bool *found, struct fs_error *error)
{
    struct list list = {0};
    if (!find_list(import, &list.headed, found, error))
        return false;
    if (!*found)
        return true;
    import->tally.format = "list";
    return fs_import_rows(import, take_row, &list, error) && check_sizes(import, &list, error) &&
           fs_import_number_rails(import, error) &&
           (!import->steps_given ||
            FS_IMPORT_SAY(import, error, "steps", "the readings of one step ran together")) &&
           (list.turned == 0 ||
            FS_IMPORT_SAY(import, error, "direction",
                          "the client sends, but the server in %zu reversed or read tests",
                          list.turned));
}
