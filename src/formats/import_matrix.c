/* Matrices: CSV with a row for each sender, and mpiGraph's, with a row for each receiver. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/import_corner.h"
#include "formats/importer.h"

struct matrix {
    size_t width;                   /* nodes; 0 before the header */
    uint16_t columns[FS_MAX_NODES]; /* the node of each column */
    bool in_header[FS_MAX_NODES], has_row[FS_MAX_NODES];
    size_t rows;
    char **header; /* kept until the row under it shows whether it has a corner */
    size_t header_count;
    char row_title[64];
    char first_line[128]; /* of the file, which may be a title */
    uint8_t rail;
    bool by_receiver;
};

/* 96.2 is no name, though 7 and 10.0.0.7 are. */
static bool is_decimal(const char *text)
{
    const char *mark = strpbrk(text, ".,");
    return mark && fs_looks_numeric(text) && !strpbrk(mark + 1, ".,");
}

/* R's read.csv heads the columns of teak-7 and 10.0.0.1 with teak.7 and X10.0.0.1. */
static bool is_mangled(const char *heading, const char *name)
{
    heading += *heading == 'X' && isdigit((unsigned char)*name);
    while (*name && (*heading == *name || (*heading == '.' && ispunct((unsigned char)*name)))) {
        heading++;
        name++;
    }
    return !*heading && !*name;
}

static bool names_host(const char *heading, const char *name)
{
    size_t length = fs_name_short_length(name);
    return is_mangled(heading, name) ||
           (length == fs_name_short_length(heading) && strncasecmp(heading, name, length) == 0);
}

/* pandas prints the rows' title on a line of its own, under the header. */
static bool is_row_title(const struct fs_row *row)
{
    return row->count == 1 && fs_corner_is_side(row->fields[0]);
}

/* A header is known by naming the row under it. With no corner, it is shorter than that row. */
static bool is_header(const struct fs_row *row, const struct fs_row *next)
{
    size_t first = next->written == row->count + 1 ? 0 : 1;
    const char *value = fs_row_field(next, 1);
    bool is_list = strpbrk(value, "0123456789") && !fs_import_is_number(value) &&
                   (isalpha((unsigned char)*value) || fs_looks_numeric(value));
    if (next->count == 0 || row->count < 2 + first || is_list)
        return false;
    bool names_next = is_row_title(next) && fs_corner_is_side(row->fields[0]);
    for (size_t i = first; i < row->count; i++) {
        if (is_decimal(row->fields[i]))
            return false;
        names_next |= names_host(row->fields[i], next->fields[0]);
    }
    return names_next;
}

/* The shape alone, for a matrix whose labels are wrong, so that the error can say how. */
static bool is_above_numbers(const struct fs_row *row, const struct fs_row *next)
{
    bool fits = row->count >= 3 && next->written == row->count && next->count >= 2 &&
                fs_looks_numeric(next->fields[next->count - 1]) &&
                !fs_looks_numeric(next->fields[0]);
    for (size_t i = 1; fits && i < row->count; i++)
        fits = *row->fields[i] && !fs_looks_numeric(row->fields[i]) &&
               !strpbrk(fs_row_field(next, (int)i), "abcdfghijklmnopqrstuvwxyz");
    return fits;
}

static bool take_columns(struct fs_import *import, struct matrix *matrix, const struct fs_row *row,
                         size_t first, struct fs_error *error)
{
    memset(matrix->in_header, 0, sizeof matrix->in_header);
    memset(matrix->has_row, 0, sizeof matrix->has_row);
    matrix->width = matrix->rows = 0;
    for (size_t i = first; i < row->count; i++) {
        uint16_t node;
        if (strcmp(row->fields[i], "...") == 0)
            return FS_FAIL(error, "pandas left columns out of this print; save it with to_csv()");
        if (!fs_import_node(import, row->fields[i], &node, error))
            return FS_FAIL(error, "column %zu: %s", i + 1, error->text);
        if (matrix->in_header[node])
            return FS_FAIL(error, "node %s has two columns", row->fields[i]);
        matrix->in_header[node] = true;
        matrix->columns[matrix->width++] = node;
    }
    return true;
}

static bool take_direction(struct fs_import *import, struct matrix *matrix, const char *corner,
                           struct fs_error *error)
{
    enum fs_matrix_sender sender = (enum fs_matrix_sender)import->options->sender;
    const char *reason = "from --sender";
    if (sender == FS_SENDER_AUTO) {
        if (!fs_corner_sender(*matrix->row_title ? matrix->row_title : corner, &sender, error))
            return false;
        reason = sender == FS_SENDER_AUTO ? "assumed (see --sender)" : "as its corner says";
    }
    matrix->by_receiver = sender == FS_SENDER_COLUMNS;
    return FS_IMPORT_SAY(import, error, "direction", "each %s sends, %s",
                         matrix->by_receiver ? "column" : "row", reason);
}

static bool speaks_of_latency(const char *text)
{
    return fs_rate_unit(text) == 0 && !fs_heading_mentions(text, "bw|bandwidth") &&
           (fs_heading_mentions(text, "latency|latencies|rtt|usec|microseconds") ||
            fs_heading_is(text, "lat|us|ns|ms|latus"));
}

static bool take_corner(struct fs_import *import, struct matrix *matrix, const char *corner,
                        struct fs_error *error)
{
    const char *label = speaks_of_latency(corner) ? corner : matrix->first_line;
    if (fs_rate_unit(corner) == 0 && speaks_of_latency(label))
        return FS_FAIL(error, "'%.60s' heads a matrix of latencies only; import needs rates",
                       label);
    uint32_t rail = 0;
    const char *number = fs_corner_rail(corner);
    if (number) {
        char digits[16];
        snprintf(digits, sizeof digits, "%.*s", (int)strspn(number, "0123456789"), number);
        if (!fs_import_index(digits, "rail", FS_MAX_RAILS, &rail, error))
            return false;
    }
    matrix->rail = (uint8_t)rail;
    for (int i = 0; i < FS_SOURCE_COUNT; i++)
        if (strstr(corner, fs_source_names[i]) &&
            !fs_facts_set(&import->run->settings, "import-source", "%s", fs_source_names[i]))
            return FS_NO_MEMORY(error);
    return FS_IMPORT_SAY(import, error, "rate", "each cell of the matrix") &&
           fs_import_unit(import, corner, error) && fs_import_check_duplex(import, corner, error) &&
           take_direction(import, matrix, corner, error);
}

static void drop_header(struct matrix *matrix)
{
    while (matrix->header_count > 0)
        free(matrix->header[--matrix->header_count]);
    free(matrix->header);
    matrix->header = NULL;
}

static bool keep_header(struct matrix *matrix, const struct fs_row *row, struct fs_error *error)
{
    *matrix->row_title = '\0';
    matrix->header = calloc(row->count, sizeof *matrix->header);
    for (size_t i = 0; matrix->header && i < row->count; i++)
        if (!(matrix->header[matrix->header_count++] = strdup(row->fields[i])))
            return FS_NO_MEMORY(error);
    return matrix->header || FS_NO_MEMORY(error);
}

static bool take_header(struct fs_import *import, struct matrix *matrix, const struct fs_row *next,
                        struct fs_error *error)
{
    struct fs_row header = {.fields = matrix->header, .count = matrix->header_count};
    bool has_corner =
        next->written != header.count + 1 ||
        (next->count <= header.count && !names_host(header.fields[0], next->fields[0]));
    bool done = take_corner(import, matrix, has_corner ? header.fields[0] : "", error) &&
                take_columns(import, matrix, &header, has_corner, error);
    drop_header(matrix);
    return done;
}

static bool find_row(struct fs_import *import, const struct matrix *matrix, const char *name,
                     uint16_t *node, struct fs_error *error)
{
    int known = fs_import_find_node(import, name);
    if (known >= 0 && matrix->in_header[known])
        return fs_import_node(import, name, node, error);
    for (size_t i = 0; known < 0 && i < matrix->width; i++) {
        *node = matrix->columns[i];
        if (!matrix->has_row[*node] && is_mangled(import->drafts[*node].node.name, name))
            return fs_import_rename(import, *node, name, error);
    }
    return FS_FAIL(error,
                   "the row '%.60s' is not among the columns; a matrix must be square, with a "
                   "host's name before each row",
                   name);
}

/* The row's values start at the field `first`. */
static bool take_values(struct fs_import *import, struct matrix *matrix, const struct fs_row *row,
                        size_t first, struct fs_error *error)
{
    const char *name = row->fields[0];
    uint16_t node;
    if (!find_row(import, matrix, name, &node, error))
        return false;
    if (matrix->has_row[node])
        return FS_FAIL(error, "node %s has two rows", name);
    if (row->count > first + matrix->width || row->written < first + matrix->width)
        return FS_FAIL(error, "the row has %zu values, but the header names %zu nodes",
                       row->written > first ? row->written - first : 0, matrix->width);
    matrix->has_row[node] = true;
    matrix->rows++;
    for (size_t i = 0; i < matrix->width; i++) {
        struct fs_imported_cell cell = {.slowest_gbps = NAN,
                                        .line = (uint32_t)row->line,
                                        .src = matrix->by_receiver ? matrix->columns[i] : node,
                                        .dst = matrix->by_receiver ? node : matrix->columns[i],
                                        .rail = matrix->rail};
        const char *field = fs_row_field(row, (int)(first + i));
        if (cell.src != cell.dst && !fs_import_rate(import, field, "", &cell, error))
            return FS_FAIL(error, "column %s: %s", import->drafts[matrix->columns[i]].node.name,
                           error->text);
        if (!fs_import_add(import, &cell, error))
            return false;
    }
    return true;
}

static bool check_square(const struct matrix *matrix, struct fs_error *error)
{
    if (matrix->header)
        return FS_FAIL(error, "the matrix ends after its header; is the file cut short?");
    return matrix->rows == matrix->width ||
           FS_FAIL(error, "the matrix ends after %zu of its %zu rows; is the file cut short?",
                   matrix->rows, matrix->width);
}

static bool take_csv_row(struct fs_import *import, void *context, const struct fs_row *row,
                         struct fs_error *error)
{
    struct matrix *matrix = context;
    if (matrix->header && is_row_title(row)) {
        FS_COPY(matrix->row_title, row->fields[0]);
        return true;
    }
    if (matrix->header)
        return take_header(import, matrix, row, error) &&
               take_values(import, matrix, row, 1, error);
    if (row->ordinal == 0 || (matrix->rows == matrix->width && fs_corner_rail(row->fields[0])))
        return keep_header(matrix, row, error);
    return take_values(import, matrix, row, 1, error);
}

static bool read_matrix(struct fs_import *import, fs_import_row *take, struct matrix *matrix,
                        struct fs_error *error)
{
    bool done = fs_import_rows(import, take, matrix, error) &&
                (check_square(matrix, error) || fs_import_blame(import, error));
    drop_header(matrix);
    return done;
}

bool fs_import_matrix(struct fs_import *import, bool *found, struct fs_error *error)
{
    if (!fs_table_seek(import->table, is_header, found, error) ||
        (!*found && !fs_table_seek(import->table, is_above_numbers, found, error)))
        return false;
    import->tally.format = "matrix";
    struct matrix matrix = {0};
    const char *head = fs_textfile_head(import->file);
    fs_copy(matrix.first_line, FS_MIN(sizeof matrix.first_line, strcspn(head, "\n") + 1), head);
    return !*found || read_matrix(import, take_csv_row, &matrix, error);
}

/* mpiGraph's Send block times how fast MPI buffers a message, so only Recv is read. */
static bool take_mpigraph_row(struct fs_import *import, void *context, const struct fs_row *row,
                              struct fs_error *error)
{
    struct matrix *matrix = context;
    if (strcasecmp(row->fields[0], "Recv") == 0 && row->count >= 3 &&
        !fs_heading_is(row->fields[1], "max|avg|min")) {
        if (matrix->width > 0)
            return FS_FAIL(error, "the file holds a second mpiGraph run; import each alone");
        /* It prints megabytes of 1024 * 1024 bytes. */
        return fs_import_unit(import, "mpiGraph: MiB/s", error) &&
               take_columns(import, matrix, row, 1, error);
    }
    if (matrix->width == 0 || strcasecmp(fs_row_field(row, 1), "from") != 0)
        return true;
    return take_values(import, matrix, row, 2, error);
}

/* node7:3 becomes node7 where it is that host's only rank. */
static bool drop_lone_ranks(struct fs_import *import, struct fs_error *error)
{
    struct fs_names hosts = {.any_case = true};
    uint16_t host_of[FS_MAX_NODES], ranks[FS_MAX_NODES] = {0};
    for (size_t i = 0; i < import->draft_count; i++) {
        char host[FS_NAME_SIZE];
        const char *name = import->drafts[i].node.name;
        fs_copy(host, fs_name_host_length(name) + 1, name);
        int number = fs_names_add(&hosts, host);
        if (number < 0) {
            fs_names_clear(&hosts);
            return FS_NO_MEMORY(error);
        }
        host_of[i] = (uint16_t)number;
        ranks[number]++;
    }
    for (size_t i = 0; i < import->draft_count; i++)
        if (ranks[host_of[i]] == 1)
            FS_COPY(import->drafts[i].node.name, hosts.names[host_of[i]]);
    fs_names_clear(&hosts);
    return true;
}

static bool is_mpigraph(const char *head)
{
    const char *block = strcasestr(head, "Recv\t");
    return strcasestr(head, "START mpiGraph") || strcasestr(head, "END mpiGraph") ||
           (block && strcasestr(block, " from\t"));
}

bool fs_import_mpigraph(struct fs_import *import, bool *found, struct fs_error *error)
{
    *found = is_mpigraph(fs_textfile_head(import->file));
    if (!*found)
        return true;
    import->tally.format = "mpigraph";
    if (import->numbers.mark == FS_DECIMAL_AUTO)
        import->numbers.mark = FS_DECIMAL_POINT;
    struct matrix matrix = {.by_receiver = true};
    if (!FS_IMPORT_SAY(import, error, "rate", "the Recv block") ||
        !FS_IMPORT_SAY(import, error, "direction", "each column sends") ||
        !read_matrix(import, take_mpigraph_row, &matrix, error))
        return false;
    if (matrix.width > 0)
        return drop_lone_ranks(import, error);
    fs_error_set(error, "mpiGraph's output ends without its Recv block; did the job finish?");
    return fs_import_blame(import, error);
}
