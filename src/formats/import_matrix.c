/* Matrices: CSV with a row for each sender, and mpiGraph's, with a row for each receiver. */
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "formats/columns.h"
#include "formats/importer.h"

struct matrix {
    size_t width;                   /* nodes; 0 before the header */
    uint16_t columns[FS_MAX_NODES]; /* the node of each column */
    bool in_header[FS_MAX_NODES], has_row[FS_MAX_NODES];
    size_t rows;
    double unit;
    uint8_t rail;
    bool by_receiver;
};

/* 96.2 is no name, though 7 and 10.0.0.7 are. */
static bool is_decimal(const char *text)
{
    const char *mark = strpbrk(text, ".,");
    return mark && fs_looks_numeric(text) && !strpbrk(mark + 1, ".,");
}

/* A header is known by naming the row under it. */
static bool is_header(const struct fs_row *row, const struct fs_row *next)
{
    if (next->count == 0 || row->count < 3)
        return false;
    bool names_next = false;
    for (size_t i = 1; i < row->count; i++) {
        if (is_decimal(row->fields[i]))
            return false;
        names_next |= strcasecmp(row->fields[i], next->fields[0]) == 0;
    }
    return names_next;
}

/* The shape alone, for a matrix whose labels are wrong, so that the error can say how. */
static bool is_above_numbers(const struct fs_row *row, const struct fs_row *next)
{
    bool fits = row->count >= 3 && next->written == row->count && next->count >= 2 &&
                fs_looks_numeric(next->fields[next->count - 1]);
    for (size_t i = 1; fits && i < row->count; i++)
        fits = *row->fields[i] && !fs_looks_numeric(row->fields[i]) &&
               !strpbrk(fs_row_field(next, (int)i), "abcdfghijklmnopqrstuvwxyz");
    return fits;
}

static bool take_columns(struct fs_import *import, struct matrix *matrix, const struct fs_row *row,
                         struct fs_error *error)
{
    memset(matrix->in_header, 0, sizeof matrix->in_header);
    memset(matrix->has_row, 0, sizeof matrix->has_row);
    matrix->width = matrix->rows = 0;
    for (size_t i = 1; i < row->count; i++) {
        uint16_t node;
        if (!fs_import_node(import, row->fields[i], &node, error))
            return FS_FAIL(error, "column %zu: %s", i + 1, error->text);
        if (matrix->in_header[node])
            return FS_FAIL(error, "node %s has two columns", row->fields[i]);
        matrix->in_header[node] = true;
        matrix->columns[matrix->width++] = node;
    }
    return true;
}

/* The number after "rail" in a corner such as "gbps rail 3", or NULL. */
static const char *rail_in(const char *corner)
{
    const char *word = strcasestr(corner, "rail");
    const char *number = word ? word + 4 + strspn(word + 4, " =:_#-") : NULL;
    return number && isdigit((unsigned char)*number) ? number : NULL;
}

/* A corner such as "dst\src" names the rows first. */
static bool rows_are_receivers(const char *corner)
{
    while (*corner) {
        char word[32];
        size_t length = 0;
        while (isalpha((unsigned char)corner[length]))
            length++;
        snprintf(word, sizeof word, "%.*s", (int)length, corner);
        if (fs_heading_is(word, FS_SRC_HEADINGS "|tx|senders"))
            return false;
        if (fs_heading_is(word, FS_DST_HEADINGS "|rx|receivers"))
            return true;
        corner += length ? length : 1;
    }
    return false;
}

static bool take_header(struct fs_import *import, struct matrix *matrix, const struct fs_row *row,
                        struct fs_error *error)
{
    const char *corner = row->fields[0];
    uint32_t rail = 0;
    if (rail_in(corner)) {
        char digits[16];
        snprintf(digits, sizeof digits, "%.*s", (int)strspn(rail_in(corner), "0123456789"),
                 rail_in(corner));
        if (!fs_import_index(digits, "rail", FS_MAX_RAILS, &rail, error))
            return false;
    }
    matrix->rail = (uint8_t)rail;
    matrix->by_receiver = rows_are_receivers(corner);
    for (int i = 0; i < FS_SOURCE_COUNT; i++)
        if (strstr(corner, fs_source_names[i]) &&
            !fs_facts_set(&import->run->settings, "import-source", "%s", fs_source_names[i]))
            return FS_NO_MEMORY(error);
    return fs_import_unit(import, corner, &matrix->unit, error) &&
           take_columns(import, matrix, row, error);
}

/* The row's values start at the field `first`. */
static bool take_values(struct fs_import *import, struct matrix *matrix, const struct fs_row *row,
                        size_t first, struct fs_error *error)
{
    const char *name = fs_unguarded(row->fields[0]);
    int node = fs_names_find(&import->nodes, name);
    if (node < 0 || !matrix->in_header[node])
        return FS_FAIL(error, "the row '%.60s' is not among the columns; a matrix must be square",
                       name);
    if (matrix->has_row[node])
        return FS_FAIL(error, "node %s has two rows", name);
    if (row->count > first + matrix->width || row->written < first + matrix->width)
        return FS_FAIL(error, "the row has %zu values, but the header names %zu nodes",
                       row->written > first ? row->written - first : 0, matrix->width);
    matrix->has_row[node] = true;
    matrix->rows++;
    for (size_t i = 0; i < matrix->width; i++) {
        struct fs_imported_cell cell = {
            .slowest_gbps = NAN,
            .line = (uint32_t)row->line,
            .src = matrix->by_receiver ? matrix->columns[i] : (uint16_t)node,
            .dst = matrix->by_receiver ? (uint16_t)node : matrix->columns[i],
            .rail = matrix->rail};
        const char *field = fs_row_field(row, (int)(first + i));
        if (cell.src != cell.dst && !fs_import_rate(import, field, matrix->unit, &cell, error))
            return FS_FAIL(error, "column %s: %s", import->nodes.names[matrix->columns[i]],
                           error->text);
        if (!fs_import_add(import, &cell, error))
            return false;
    }
    return true;
}

static bool check_square(const struct matrix *matrix, struct fs_error *error)
{
    return matrix->rows == matrix->width ||
           FS_FAIL(error, "the matrix ends after %zu of its %zu rows; is the file cut short?",
                   matrix->rows, matrix->width);
}

static bool take_csv_row(struct fs_import *import, void *context, const struct fs_row *row,
                         struct fs_error *error)
{
    struct matrix *matrix = context;
    if (row->ordinal == 0 || (matrix->rows == matrix->width && rail_in(row->fields[0])))
        return take_header(import, matrix, row, error);
    return take_values(import, matrix, row, 1, error);
}

static bool read_matrix(struct fs_import *import, fs_import_row *take, struct matrix *matrix,
                        struct fs_error *error)
{
    return fs_import_rows(import, take, matrix, error) &&
           (check_square(matrix, error) ||
            fs_textfile_blame(import->file, fs_textfile_line(import->file), error));
}

bool fs_import_matrix(struct fs_import *import, bool *found, struct fs_error *error)
{
    if (!fs_table_seek(import->table, is_header, found, error) ||
        (!*found && !fs_table_seek(import->table, is_above_numbers, found, error)))
        return false;
    import->tally.format = "matrix";
    struct matrix matrix = {0};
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
        return fs_import_unit(import, "mpiGraph: MiB/s", &matrix->unit, error) &&
               take_columns(import, matrix, row, error);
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
    for (size_t i = 0; i < import->nodes.count; i++) {
        char host[FS_NAME_SIZE];
        fs_copy(host, fs_name_host_length(import->nodes.names[i]) + 1, import->nodes.names[i]);
        int number = fs_names_add(&hosts, host);
        if (number < 0) {
            fs_names_clear(&hosts);
            return FS_NO_MEMORY(error);
        }
        host_of[i] = (uint16_t)number;
        ranks[number]++;
    }
    for (size_t i = 0; i < import->nodes.count; i++)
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
    struct matrix matrix = {.by_receiver = true};
    if (!read_matrix(import, take_mpigraph_row, &matrix, error))
        return false;
    if (matrix.width > 0)
        return drop_lone_ranks(import, error);
    fs_error_set(error, "mpiGraph's output ends without its Recv block; did the job finish?");
    return fs_textfile_blame(import->file, fs_textfile_line(import->file), error);
}
