#include "text/table.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "text/names.h"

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
    size_t width;  /* of the first row, with the margin */
    bool header_is_comment;
};

/* Split at blanks, "Rate (Gb/s)" and perftest's "BW average[Gb/sec]" are each one heading. */
static bool continues_heading(const struct splitter *splitter, const char *word, size_t length)
{
    static const char stem[] = "BW";
    if (splitter->count == 0)
        return false;
    if (*word == '(' || (*word == '[' && length > 1 && isalpha((unsigned char)word[1])))
        return true;
    return memchr(word, '[', length) && splitter->length >= sizeof stem &&
           strcasecmp(splitter->text + splitter->length - sizeof stem, stem) == 0;
}

static void keep_field(void *field, size_t length, void *context)
{
    struct splitter *splitter = context;
    if (csv_get_delim(&splitter->parser) == ' ') {
        if (length == 0)
            return;
        if (continues_heading(splitter, field, length)) {
            splitter->text[splitter->length - 1] = ' ';
            splitter->count--;
        }
    }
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

/* Markdown's **bold** and `code`. */
static char *without_emphasis(char *field)
{
    size_t length = strlen(field);
    for (; length > 2 && strchr("*`", *field) && field[length - 1] == *field; length -= 2) {
        field[length - 1] = '\0';
        field++;
    }
    return field;
}

static bool is_dashes(const char *field)
{
    return field[strspn(field, "-:")] == '\0' && strstr(field, "--");
}

static void finish_row(struct splitter *splitter, struct fs_row *row)
{
    row->fields = splitter->fields;
    row->written = splitter->count;
    row->count = 0;
    bool bars = csv_get_delim(&splitter->parser) == '|';
    char *field = splitter->text;
    for (size_t i = 0; splitter->complete && i < splitter->count; i++) {
        size_t size = strlen(field) + 1;
        row->fields[i] = bars ? without_emphasis(fs_trim(field)) : fs_trim(field);
        if (*row->fields[i])
            row->count = i + 1;
        field += size;
    }
    /* The rule under a header, if a spreadsheet has since quoted it or added a column. */
    for (size_t i = 0; i + 1 < FS_MIN(row->count, 3U); i++)
        if (is_dashes(row->fields[i]) && is_dashes(row->fields[i + 1]) &&
            (i == 0 || !*row->fields[0]))
            row->count = 0;
    /* A bar that closes a frame opens no field. */
    if (bars && row->count > 0 && row->count < row->written && !*row->fields[0])
        row->written--;
}

static bool is_comment(const char *line)
{
    return line[strspn(line, " ")] == '#';
}

/* A line drawn under a header or round a table, or a Markdown fence. */
static bool is_rule(const char *line)
{
    line += strspn(line, " \t");
    size_t length = strspn(line, "-=+|:,; \t");
    if (line[length] && line[length] != '\n')
        return strncmp(line, "```", 3) == 0;
    return memchr(line, '-', length) || memchr(line, '=', length);
}

/*
 * Whether the # at `mark` opens a comment. It does not in "Leaf #2", "Test #", "#N/A" or perftest's
 * "#bytes". Before the last of `width` fields, what has separators after it is the rest of the row.
 */
static bool opens_comment(const char *mark, const char *end, unsigned char separator, size_t field,
                          size_t width)
{
    static const char *const words[] = {"bytes", "iterations", "N/A"};
    const char *text = mark + 1;
    for (size_t i = 0; i < FS_COUNT(words); i++)
        if (strncasecmp(text, words[i], strlen(words[i])) == 0)
            return false;
    bool after_blank = isblank((unsigned char)mark[-1]), before_blank = *text == ' ';
    if (isdigit((unsigned char)*text) || (!after_blank && !before_blank))
        return false;
    if (separator == ' ' || !memchr(text, separator, (size_t)(end - text)))
        return true;
    return width > 0 ? field >= width : before_blank && text[strspn(text, " ")] != (char)separator;
}

/* The length of a row's first line, less its comment. `width` is 0 while it is unknown. */
static size_t length_before_comment(const char *line, size_t length, unsigned char separator,
                                    size_t width)
{
    if (!memchr(line, '#', length))
        return length;
    bool quoted = false;
    for (size_t at = 0, fields = 1; at < length; at++) {
        quoted ^= line[at] == '"';
        fields += !quoted && line[at] == (char)separator;
        if (at > 0 && !quoted && line[at] == '#' &&
            opens_comment(line + at, line + length, separator, fields, width))
            return at;
    }
    return length;
}

static void split_line(struct splitter *splitter, unsigned char separator, const char *line,
                       struct fs_row *row)
{
    begin_row(splitter, separator);
    if (!is_comment(line) && !is_rule(line))
        feed_line(splitter, line, length_before_comment(line, strcspn(line, "\n"), separator, 0));
    finish_row(splitter, row);
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

/* Splits the next line at *at that has any field, and moves past it. */
static void peek_row(struct splitter *splitter, unsigned char separator, const char **at,
                     struct fs_row *row)
{
    for (row->count = row->written = 0; **at && row->count == 0; row->line++) {
        split_line(splitter, separator, *at, row);
        *at = next_line(*at);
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

static bool passes(const struct fs_table_search *wanted, struct fs_row row, struct fs_row next,
                   size_t *margin)
{
    *margin = FS_MIN(margin_of(&row), margin_of(&next));
    row = without_margin(row, *margin);
    next = without_margin(next, *margin);
    return wanted->test(&row, &next, wanted->context);
}

/* The line of the first row that passes, or 0. */
static size_t search_rows(const char *head, unsigned char separator,
                          const struct fs_table_search *wanted, struct splitter pair[2],
                          size_t *margin)
{
    struct fs_row row = {0};
    peek_row(&pair[0], separator, &head, &row);
    while (row.count > 0 && row.ordinal <= FS_MAX_TITLE_ROWS) {
        struct fs_row next = {.line = row.line, .ordinal = row.ordinal + 1};
        peek_row(&pair[next.ordinal % 2], separator, &head, &next);
        if (passes(wanted, row, next, margin))
            return row.line;
        row = next;
    }
    return 0;
}

/* The line of the last comment before the first row, if it passes and is as wide; or 0. */
static size_t search_comment(const char *head, unsigned char separator,
                             const struct fs_table_search *wanted, struct splitter pair[2],
                             size_t *margin)
{
    struct fs_row row = {0}, next = {.ordinal = 1};
    for (size_t line = 1; *head && next.count == 0; line++, head = next_line(head)) {
        if (is_comment(head) && !is_rule(head + strspn(head, " #"))) {
            split_line(&pair[0], separator, head + strspn(head, " #"), &row);
            row.line = line;
        }
        split_line(&pair[1], separator, head, &next);
    }
    bool fits = row.count > 0 && row.written == next.written;
    return fits && passes(wanted, row, next, margin) ? row.line : 0;
}

static bool passes_plain_test(const struct fs_row *row, const struct fs_row *next,
                              const void *context)
{
    fs_row_test *const *test = context;
    return (*test)(row, next);
}

bool fs_table_seek(struct fs_table *table, fs_row_test *test, bool *found, struct fs_error *error)
{
    struct fs_table_search wanted = {.test = passes_plain_test, .context = &test};
    return fs_table_search(table, &wanted, found, error);
}

bool fs_table_search(struct fs_table *table, const struct fs_table_search *wanted, bool *found,
                     struct fs_error *error)
{
    struct splitter pair[2];
    init_splitter(&pair[0]);
    init_splitter(&pair[1]);
    *found = false;
    /* Blanks come last and only if nothing else fits: they would split a title into words. */
    for (const char *separator = "\t;,| "; *separator && !(*found && *separator == ' ');
         separator++) {
        size_t margin = 0;
        size_t line = (wanted->in_comment ? search_comment : search_rows)(
            fs_textfile_head(table->file), (unsigned char)*separator, wanted, pair, &margin);
        if (line > 0 && (!*found || line < table->first_line)) {
            *found = true;
            table->first_line = line;
            table->margin = margin;
            table->header_is_comment = wanted->in_comment;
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
        if (size == 0)
            length = length_before_comment(line, length, table->separator, table->width);
        size += length + 1;
        feed_line(&table->splitter, line, length);
        if (table->splitter.out_of_memory)
            return FS_NO_MEMORY(error);
        if (table->splitter.complete) {
            finish_row(&table->splitter, row);
            if (table->width == 0)
                table->width = row->count;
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
        size_t number = fs_textfile_line(table->file);
        if (number == table->first_line && table->header_is_comment)
            line += strspn(line, " #");
        if (number >= table->first_line && !is_comment(line) && !is_rule(line) &&
            !read_row(table, line, row, error))
            return false;
    }
    return true;
}

bool fs_table_splits_at_blanks(const struct fs_table *table)
{
    return table->separator == ' ';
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

bool fs_name_field_check(const char *name, size_t size, struct fs_error *error)
{
    if (!fs_name_check(name, size, error))
        return false;
    return !(strstr(name, " # ") || strstr(name, "\u00a0#\u00a0")) ||
           FS_FAIL(error, "'%s' may be a name with a comment; remove the comment or the #", name);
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
    for (const char *choice = choices;; choice++) {
        const char *at = heading;
        for (int letter; (letter = next_letter(&at, '\0')) == next_letter(&choice, '|');)
            if (letter == 0)
                return true;
        if (!(choice = strchr(choice, '|')))
            return false;
    }
}

int fs_row_find(const struct fs_row *row, const char *choices)
{
    for (size_t i = 0; i < row->count; i++)
        if (fs_heading_is(row->fields[i], choices))
            return (int)i;
    return -1;
}
