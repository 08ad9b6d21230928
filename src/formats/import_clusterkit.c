/* ClusterKit's bandwidth.json and bandwidth.txt. Its test runs in both directions by default. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/importer.h"
#include "text/json.h"
#include "text/kinds.h"

#define DIGITS "0123456789"
#define MAX_JSON_SIZE (512U << 20)
#define LATENCIES_ONLY "this is ClusterKit's table of latencies only; import its bandwidth file"

static bool add_value(struct fs_import *import, uint16_t src, uint16_t dst, double value,
                      uint32_t line, struct fs_error *error)
{
    struct fs_imported_cell cell = {.slowest_gbps = NAN, .line = line, .src = src, .dst = dst};
    return fs_import_scale(import, value, &cell, error) && fs_import_add(import, &cell, error);
}

static bool add_host(struct fs_import *import, const char *name, uint16_t *node,
                     struct fs_error *error)
{
    size_t before = import->draft_count;
    return fs_import_node(import, name, node, error) &&
           (import->draft_count > before ||
            FS_FAIL(error, "host %s has two ranks; run ClusterKit with one rank a host", name));
}

struct json_source {
    struct fs_textfile *file;
    struct fs_error *error;
    size_t size;
    bool failed;
};

static size_t feed(void *buffer, size_t size, void *context)
{
    struct json_source *source = context;
    size_t length;
    source->failed = !fs_textfile_read(source->file, buffer, size, &length, source->error) ||
                     ((source->size += length) > MAX_JSON_SIZE &&
                      !FS_FAIL(source->error, "%s is larger than the limit of 512 MiB for JSON",
                               fs_textfile_name(source->file)));
    return source->failed ? (size_t)-1 : length;
}

static const char *text_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    return json_is_string(value) ? json_string_value(value) : "";
}

static bool take_ranks(struct fs_import *import, json_t *nodes, uint16_t *node_of,
                       struct fs_error *error)
{
    bool taken[FS_MAX_NODES] = {false};
    uint32_t count = (uint32_t)FS_MIN(json_object_size(nodes), FS_MAX_NODES);
    const char *name;
    json_t *value;
    json_object_foreach(nodes, name, value)
    {
        char text[32] = "";
        if (json_is_integer(value))
            snprintf(text, sizeof text, "%lld", (long long)json_integer_value(value));
        uint32_t rank;
        uint16_t node;
        if (!add_host(import, name, &node, error))
            return false;
        if (!fs_import_index(json_is_string(value) ? json_string_value(value) : text, "rank", count,
                             &rank, error))
            return FS_FAIL(error, "host %s: %s; run ClusterKit with one rank a host", name,
                           error->text);
        if (taken[rank])
            return FS_FAIL(error, "two hosts have rank %u", rank);
        taken[rank] = true;
        node_of[rank] = node;
    }
    return true;
}

/* Links[i][j - i] is the pair (i, j). The last row, which has only the diagonal, may be missing. */
static bool take_links(struct fs_import *import, const json_t *links, const uint16_t *node_of,
                       struct fs_error *error)
{
    size_t count = import->draft_count, rows = json_array_size(links);
    if (rows > count || rows + 1 < count)
        return FS_FAIL(error, "Links has %zu rows for %zu hosts", rows, count);
    bool square = json_array_size(json_array_get(links, 1)) == count;
    for (size_t i = 0; i < rows; i++) {
        const json_t *row = json_array_get(links, i);
        size_t first = square ? 0 : i;
        if (json_array_size(row) != count - first)
            return FS_FAIL(error, "Links[%zu] has %zu values where %zu were expected", i,
                           json_array_size(row), count - first);
        for (size_t j = first; j < count; j++) {
            const json_t *value = json_array_get(row, j - first);
            if (!json_is_null(value) && (!json_is_number(value) || json_number_value(value) < 0))
                return FS_FAIL(error, "Links[%zu][%zu] is no rate", i, j - first);
            if (!add_value(import, node_of[i], node_of[j],
                           json_is_null(value) ? NAN : json_number_value(value), 1, error))
                return false;
        }
    }
    return true;
}

static bool take_document(struct fs_import *import, const json_t *root, struct fs_error *error)
{
    json_t *nodes = json_object_get(root, "Nodes");
    const json_t *links = json_object_get(root, "Links");
    const char *unit = text_at(root, "Units"), *device = text_at(root, "HCA_Tag");
    if (fs_rate_unit(unit) == 0 &&
        (fs_time_unit(unit) > 0 || strcasestr(text_at(root, "Testname"), "latency")))
        return FS_FAIL(error, LATENCIES_ONLY);
    if (!json_is_object(nodes) || !json_is_array(links))
        return FS_FAIL(error, "this JSON is not ClusterKit's bandwidth file, which has host names "
                              "under Nodes and rates under Links");
    /* A one-way test does not say which way it ran, so its value stands for the pair. */
    bool one_way = fs_heading_is(text_at(root, "Bidirectional"), "false|no|0");
    fs_import_set_duplex(import, one_way ? FS_DUPLEX_EACH : FS_DUPLEX_SUM);
    uint16_t node_of[FS_MAX_NODES] = {0};
    if (!FS_IMPORT_SAY(import, error, "rate", "Links") || !fs_import_unit(import, unit, error) ||
        !take_ranks(import, nodes, node_of, error) || !take_links(import, links, node_of, error))
        return false;
    for (size_t i = 0; !fs_heading_is(device, "|unknown|none") && i < import->draft_count; i++)
        if (!fs_import_name_port(import, (uint16_t)i, 0, device, error))
            return false;
    return true;
}

static bool read_json(struct fs_import *import, struct fs_error *error)
{
    const char *name = fs_textfile_name(import->file), *head = fs_textfile_head(import->file);
    const struct fs_file_kind *kind = fs_file_kind_of(head);
    if (kind)
        return FS_FAIL(error, "%s is %s; import needs rates between named hosts", name,
                       kind->title);
    if (strstr(head, "\"format\"") && strstr(head, "\"settings\""))
        return FS_FAIL(error, "%s is fabsweep's JSON export; import reads that of --format csv",
                       name);
    struct json_source source = {import->file, error, 0, false};
    json_error_t fault;
    json_t *root = json_load_callback(feed, &source, JSON_REJECT_DUPLICATES, &fault);
    if (!root && !source.failed) {
        fs_error_set(error, "this is not valid JSON: %s", fault.text);
        return fs_textfile_blame(import->file, (size_t)FS_MAX(fault.line, 1), error);
    }
    bool done = !source.failed &&
                (take_document(import, root, error) || FS_FAIL(error, "%s: %s", name, error->text));
    json_decref(root);
    return done;
}

/* The unit comes after the table, so its values wait here. */
struct text_table {
    size_t size, rows;
    size_t lines[FS_MAX_NODES];
    uint16_t node_of[FS_MAX_NODES];
    double *values;
    char unit[32];
    double maximum; /* as the summary gives it, or 0 */
};

static bool take_rank_line(struct text_table *table, const char *line, struct fs_error *error)
{
    if (table->values)
        return FS_FAIL(error, "the file holds a second table; import ClusterKit's bandwidth.txt");
    for (line += strlen("Rank:"); *(line += strspn(line, " \t")); line += strcspn(line, " \t"))
        table->size++;
    if (table->size < 2 || table->size > FS_MAX_NODES)
        return FS_FAIL(error, "expected from 2 to %d ranks, between blanks", FS_MAX_NODES);
    table->values = calloc(table->size * table->size, sizeof *table->values);
    return table->values || FS_NO_MEMORY(error);
}

/* Wide values run together, and each then ends with its one decimal. */
static bool take_text_value(const char **at, double *value)
{
    size_t whole = strspn(*at, DIGITS), length = strspn(*at, DIGITS ".");
    if (whole == 0 || whole > 15 || (*at)[whole] != '.' ||
        !isdigit((unsigned char)(*at)[whole + 1]))
        return false;
    if (memchr(*at + whole + 1, '.', length - whole - 1))
        length = whole + 2;
    char text[32];
    snprintf(text, sizeof text, "%.*s", (int)length, *at);
    *value = strtod(text, NULL);
    *at += length;
    return true;
}

static bool take_text_row(struct fs_import *import, struct text_table *table, char *line,
                          struct fs_error *error)
{
    char *open = strchr(line, '('), *close = open ? strstr(open, "):") : NULL;
    if (!close)
        return FS_FAIL(error, "expected a row like '0 (HOST): 0.0 96118.0'; this has no host name");
    if (table->rows == table->size || strtoul(line, NULL, 10) != table->rows)
        return FS_FAIL(error, "the rows do not count from 0 to %zu", table->size - 1);
    *close = '\0';
    if (!add_host(import, fs_trim(open + 1), &table->node_of[table->rows], error))
        return false;
    table->lines[table->rows] = fs_textfile_line(import->file);
    double *values = &table->values[table->rows++ * table->size];
    size_t count = 0;
    for (const char *at = close + 2; *(at += strspn(at, " \t")); count++) {
        double value;
        if (!take_text_value(&at, &value))
            return FS_FAIL(error, "'%.20s' is not a number with a decimal point", at);
        if (count < table->size)
            values[count] = value;
    }
    return count == table->size ||
           FS_FAIL(error, "the row has %zu values for %zu ranks", count, table->size);
}

/* As in "Maximum bandwidth: 96425.6 MB/s between a and b". */
static bool take_summary(struct text_table *table, const char *line, struct fs_error *error)
{
    const char *colon = strchr(line, ':');
    if (!colon || !fs_heading_mentions(line, "minimum|maximum|average"))
        return true;
    if (memmem(line, (size_t)(colon - line), "atency", strlen("atency")))
        return FS_FAIL(error, LATENCIES_ONLY);
    char *unit;
    double value = strtod(colon + 1, &unit);
    unit += strspn(unit, " \t");
    snprintf(table->unit, sizeof table->unit, "%.*s", (int)strcspn(unit, " \t"), unit);
    if (strncasecmp(line, "Maximum", strlen("Maximum")) == 0)
        table->maximum = value;
    return true;
}

static bool read_text_table(struct fs_import *import, struct text_table *table,
                            struct fs_error *error)
{
    for (char *line; fs_textfile_next(import->file, &line, error);) {
        if (!line)
            return table->rows == table->size ||
                   FS_FAIL(error, "%s ends after %zu of its %zu rows; is it cut short?",
                           fs_textfile_name(import->file), table->rows, table->size);
        line = fs_trim(line);
        bool done = true;
        if (strncasecmp(line, "Rank:", strlen("Rank:")) == 0)
            done = take_rank_line(table, line, error);
        else if (table->values && isdigit((unsigned char)*line))
            done = take_text_row(import, table, line, error);
        else if (table->values)
            done = take_summary(table, line, error);
        if (!done)
            return fs_import_blame(import, error);
    }
    return false;
}

/* The text does not say whether its test ran both ways, but if so it is symmetric. */
static bool check_text_table(const struct fs_import *import, const struct text_table *table,
                             struct fs_error *error)
{
    double maximum = 0;
    for (size_t i = 0; i < table->size; i++) {
        for (size_t j = 0; j < table->size; j++) {
            double value = table->values[i * table->size + j];
            double mirror = table->values[j * table->size + i];
            maximum = FS_MAX(maximum, value);
            if (value > 0 && mirror > 0 && fabs(value - mirror) > 0.01 * value &&
                import->options->duplex == FS_DUPLEX_AUTO)
                return FS_FAIL(error,
                               "the table is not symmetric, so a value may be one direction's "
                               "rate or the sum of both; give --duplex no or --duplex sum");
        }
    }
    return table->maximum == 0 || maximum > table->maximum / 100 ||
           FS_FAIL(error,
                   "the table holds ratios, not rates; import ClusterKit's own bandwidth.txt");
}

static bool take_text_table(struct fs_import *import, const struct text_table *table,
                            struct fs_error *error)
{
    fs_import_set_duplex(import, FS_DUPLEX_SUM);
    if (!check_text_table(import, table, error) ||
        !FS_IMPORT_SAY(import, error, "rate", "each cell of the table") ||
        !fs_import_unit(import, table->unit, error))
        return false;
    for (size_t i = 0; i < table->size; i++)
        for (size_t j = 0; j < table->size; j++)
            if (!add_value(import, table->node_of[i], table->node_of[j],
                           table->values[i * table->size + j], (uint32_t)table->lines[i], error))
                return false;
    return true;
}

static bool read_text(struct fs_import *import, struct fs_error *error)
{
    struct text_table table = {0};
    bool done = read_text_table(import, &table, error) &&
                (take_text_table(import, &table, error) ||
                 FS_FAIL(error, "%s: %s", fs_textfile_name(import->file), error->text));
    free(table.values);
    return done;
}

static bool is_json(const char *head)
{
    head += strspn(head, " \t\n");
    if (*head == '[')
        head += 1 + strspn(head + 1, " \t\n");
    return *head == '{';
}

bool fs_import_clusterkit(struct fs_import *import, bool *found, struct fs_error *error)
{
    const char *head = fs_textfile_head(import->file);
    bool json = is_json(head);
    const char *ranks = fs_find_line(head, "Rank:");
    *found = json || (ranks && strchr(ranks, '('));
    if (!*found)
        return true;
    import->tally.format = "clusterkit";
    return (json ? read_json(import, error) : read_text(import, error)) &&
           FS_IMPORT_SAY(import, error, "direction", "each row sends");
}
