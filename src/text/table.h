/*
 * Rows of a user's CSV file, as spreadsheets and people save it: separated by commas, semicolons,
 * tabs, bars or blanks, under a title, with empty rows and # comments, or as Markdown.
 */
#ifndef FS_TEXT_TABLE_H
#define FS_TEXT_TABLE_H

#include "text/textfile.h"

/* Fields are trimmed, and empty ones at the end are dropped. Valid until the next row is read. */
struct fs_row {
    char **fields;
    size_t count;   /* 0 at the end of the file */
    size_t written; /* fields, the empty ones at the end included */
    size_t line;
    size_t ordinal; /* counts rows from 0: from the top of the file in a test, else as returned */
};

struct fs_table;

/* Borrows a file of which no line has been read. The separator starts as blanks. */
struct fs_table *fs_table_create(struct fs_textfile *file, struct fs_error *error);
void fs_table_destroy(struct fs_table *table);

/* Whether `row` starts the table. `next` is the row after it, which may be empty. */
typedef bool fs_row_test(const struct fs_row *row, const struct fs_row *next);

#define FS_MAX_TITLE_ROWS 100

/*
 * Finds the first row near the top that passes `test` under some separator. If there is one, it
 * sets *found, keeps that separator and makes that row the next. If not, it may be called again.
 */
bool fs_table_seek(struct fs_table *table, fs_row_test *test, bool *found, struct fs_error *error);

struct fs_table_search {
    bool (*test)(const struct fs_row *row, const struct fs_row *next, const void *context);
    const void *context;
    bool in_comment; /* tests only the comment above the first row, where numpy puts a header */
};

/* fs_table_seek, for a test that needs more than the rows. */
bool fs_table_search(struct fs_table *table, const struct fs_table_search *wanted, bool *found,
                     struct fs_error *error);

/* If so, an empty field leaves no trace, and those after it move left. */
bool fs_table_splits_at_blanks(const struct fs_table *table);

bool fs_table_next(struct fs_table *table, struct fs_row *row, struct fs_error *error);

/* "" past the row's end, and for a column of -1. */
static inline const char *fs_row_field(const struct fs_row *row, int column)
{
    return column >= 0 && (size_t)column < row->count ? row->fields[column] : "";
}

/* fs_name_check, which also refuses a comment that a spreadsheet has quoted or moved inwards. */
bool fs_name_field_check(const char *name, size_t size, struct fs_error *error);

/* Whether a heading is one of "a|b|c", whatever its case, blanks and punctuation. "|a" fits "". */
bool fs_heading_is(const char *heading, const char *choices);

/* The first column with such a heading, or -1. */
int fs_row_find(const struct fs_row *row, const char *choices);

#endif
