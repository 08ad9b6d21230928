#include "text/table.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* Gathers lines into one row. */
struct splitter {
    struct csv_parser parser;
    char *text; /* the fields, one after another */
    size_t length, text_capacity;
    char **fields;
    size_t count, field_capacity;
    bool complete, out_of_memory;
};

struct fs_table {
    struct fs_textfile *file;
    struct splitter splitter;
    unsigned char separator;
    size_t first_line, rows;
    size_t margin; /* empty columns at the left */
};

static void keep_field(void *field, size_t length, void *context)
{
    struct splitter *splitter = context;
    if (length == 0 && csv_get_delim(&splitter->parser) == ' ')
        return;
    if (!FS_RESERVE(splitter->text, splitter->text_capacity, splitter->length + length + 1) ||
        !FS_RESERVE(splitter->fields, splitter->field_capacity, splitter->count + 1)) {
        splitter->out_of_memory = true;
        return;
    }
    if (length > 0)
        memcpy(splitter->text + splitter->length, field, length);
    splitter->length += length;
    splitter->text[splitter->length++] = '\0';
    splitter->count++;
}

static void end_row(int ending, void *context)
{
    (void)ending;
    ((struct splitter *)context)->complete = true;
}

static void begin_row(struct splitter *splitter, unsigned char separator)
{
    csv_fini(&splitter->parser, NULL, NULL, NULL);
    csv_set_delim(&splitter->parser, separator);
    splitter->length = splitter->count = 0;
    splitter->complete = false;
}

static void init_splitter(struct splitter *splitter)
{
    *splitter = (struct splitter){0};
    csv_init(&splitter->parser, CSV_REPALL_NL);
    csv_set_blk_size(&splitter->parser, 16384);
}

static void clear_splitter(struct splitter *splitter)
{
    csv_free(&splitter->parser);
    free(splitter->text);
    free(splitter->fields);
}

static void feed(struct splitter *splitter, const char *text, size_t length)
{
    if (csv_parse(&splitter->parser, text, length, keep_field, end_row, splitter) != length)
        splitter->out_of_memory = true;
}

static void feed_line(struct splitter *splitter, const char *line, size_t length)
{
    const char *tab;
    while (csv_get_delim(&splitter->parser) == ' ' && (tab = memchr(line, '\t', length))) {
        feed(splitter, line, (size_t)(tab - line));
        feed(splitter, " ", 1);
        length -= (size_t)(tab + 1 - line);
        line = tab + 1;
    }
    feed(splitter, line, length);
    feed(splitter, "\n", 1);
}

static void finish_row(struct splitter *splitter, struct fs_row *row)
{
    row->fields = splitter->fields;
    row->written = splitter->count;
    row->count = 0;
    char *field = splitter->text;
    for (size_t i = 0; splitter->complete && i < splitter->count; i++) {
        size_t size = strlen(field) + 1;
        row->fields[i] = fs_trim(field);
        if (*row->fields[i])
            row->count = i + 1;
        field += size;
    }
}

static bool is_comment(const char *line)
{
    return line[strspn(line, " ")] == '#';
}

/* Splits the next line at *at that has any field, and moves past it. */
static void peek_row(struct splitter *splitter, unsigned char separator, const char **at,
                     struct fs_row *row)
{
    for (row->count = row->written = 0; **at && row->count == 0; row->line++) {
        size_t length = strcspn(*at, "\n");
        begin_row(splitter, separator);
        if (!is_comment(*at))
            feed_line(splitter, *at, length);
        finish_row(splitter, row);
        *at += length + ((*at)[length] == '\n');
    }
}

static size_t margin_of(const struct fs_row *row)
{
    size_t margin = 0;
    while (margin < row->count && !*row->fields[margin])
        margin++;
    return row->count ? margin : SIZE_MAX;
}

static struct fs_row without_margin(struct fs_row row, size_t margin)
{
    if (row.count > 0) {
        margin = FS_MIN(margin, margin_of(&row));
        row.fields += margin;
        row.count -= margin;
        row.written -= margin;
    }
    return row;
}

/* The line of the first row that passes, or 0. */
static size_t search(const char *head, unsigned char separator, fs_row_test *test,
                     struct splitter pair[2], size_t *margin)
{
    struct fs_row row = {0};
    peek_row(&pair[0], separator, &head, &row);
    while (row.count > 0 && row.ordinal <= FS_MAX_TITLE_ROWS) {
        struct fs_row next = {.line = row.line, .ordinal = row.ordinal + 1};
        peek_row(&pair[next.ordinal % 2], separator, &head, &next);
        *margin = FS_MIN(margin_of(&row), margin_of(&next));
        struct fs_row shifted[2] = {without_margin(row, *margin), without_margin(next, *margin)};
        if (test(&shifted[0], &shifted[1]))
            return row.line;
        row = next;
    }
    return 0;
}

bool fs_table_seek(struct fs_table *table, fs_row_test *test, bool *found, struct fs_error *error)
{
    struct splitter pair[2];
    init_splitter(&pair[0]);
    init_splitter(&pair[1]);
    *found = false;
    /* Blanks come last and only if nothing else fits: they would split a title into words. */
    for (const char *separator = "\t;,| "; *separator && !(*found && *separator == ' ');
         separator++) {
        size_t margin = 0;
        size_t line =
            search(fs_textfile_head(table->file), (unsigned char)*separator, test, pair, &margin);
        if (line > 0 && (!*found || line < table->first_line)) {
            *found = true;
            table->first_line = line;
            table->margin = margin;
            table->separator = (unsigned char)*separator;
        }
    }
    bool out_of_memory = pair[0].out_of_memory || pair[1].out_of_memory;
    clear_splitter(&pair[0]);
    clear_splitter(&pair[1]);
    return !out_of_memory || FS_NO_MEMORY(error);
}

/* A quoted field may hold line breaks, so a row may take several lines. */
static bool read_row(struct fs_table *table, char *line, struct fs_row *row, struct fs_error *error)
{
    row->line = fs_textfile_line(table->file);
    begin_row(&table->splitter, table->separator);
    for (size_t size = 0; line && size <= FS_MAX_LINE;) {
        size_t length = strlen(line);
        size += length + 1;
        feed_line(&table->splitter, line, length);
        if (table->splitter.out_of_memory)
            return FS_NO_MEMORY(error);
        if (table->splitter.complete) {
            finish_row(&table->splitter, row);
            *row = without_margin(*row, table->margin);
            return true;
        }
        if (!fs_textfile_next(table->file, &line, error))
            return false;
    }
    fs_error_set(error, "a quote opens here and is never closed");
    return fs_textfile_blame(table->file, row->line, error);
}

bool fs_table_next(struct fs_table *table, struct fs_row *row, struct fs_error *error)
{
    *row = (struct fs_row){.ordinal = table->rows++};
    while (row->count == 0) {
        char *line;
        if (!fs_textfile_next(table->file, &line, error))
            return false;
        if (!line)
            break;
        if (fs_textfile_line(table->file) >= table->first_line && !is_comment(line) &&
            !read_row(table, line, row, error))
            return false;
    }
    return true;
}

struct fs_table *fs_table_create(struct fs_textfile *file, struct fs_error *error)
{
    struct fs_table *table = calloc(1, sizeof *table);
    if (!table) {
        fs_error_set(error, "out of memory");
        return NULL;
    }
    table->file = file;
    table->separator = ' ';
    init_splitter(&table->splitter);
    return table;
}

void fs_table_destroy(struct fs_table *table)
{
    if (!table)
        return;
    clear_splitter(&table->splitter);
    free(table);
}

/* The next letter or digit of a heading, in lower case; 0 at its end. */
static int next_letter(const char **at, char end)
{
    for (; **at && **at != end; ++*at) {
        unsigned char byte = (unsigned char)**at;
        if (isalnum(byte) || (byte >= 0x80 && byte != 0xc2 && byte != 0xa0)) {
            ++*at;
            return tolower(byte);
        }
    }
    return 0;
}

bool fs_heading_is(const char *heading, const char *choices)
{
    for (const char *choice = choices; choice; choice = strchr(choice, '|')) {
        choice += *choice == '|';
        const char *at = heading;
        for (int letter; (letter = next_letter(&at, '\0')) == next_letter(&choice, '|');)
            if (letter == 0)
                return true;
    }
    return false;
}

int fs_row_find(const struct fs_row *row, const char *choices)
{
    for (size_t i = 0; i < row->count; i++)
        if (fs_heading_is(row->fields[i], choices))
            return (int)i;
    return -1;
}
