/* The work list as a table for a terminal. */
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "present/work_list.h"

#define MOST_LINES 40
#define WIDEST_COLUMN 44
#define COLUMNS 4

static const char *cell_of(const struct fs_work_item *item, size_t column)
{
    const char *const cells[COLUMNS] = {item->part, item->direction, item->problem, item->action};
    return cells[column];
}

void fs_work_list_print(const struct fs_work_list *list, FILE *stream)
{
    size_t shown = FS_MIN(list->count, MOST_LINES), widths[COLUMNS] = {0};
    for (size_t i = 0; i < shown; i++)
        for (size_t column = 0; column + 1 < COLUMNS; column++)
            widths[column] = FS_CLAMP(strlen(cell_of(&list->items[i], column)), widths[column],
                                      (size_t)WIDEST_COLUMN);
    for (size_t i = 0; i < shown; i++) {
        fprintf(stream, "%3zu%c ", i + 1,
                list->items[i].findings[0]->list == FS_SUSPECTS ? '?' : ' ');
        for (size_t column = 0; column < COLUMNS; column++) {
            const char *text = cell_of(&list->items[i], column);
            size_t width = widths[column];
            fs_print_text(stream, text);
            if (width > 0)
                fprintf(stream, "%*s", (int)(2 + width - FS_MIN(strlen(text), width)), "");
        }
        fputc('\n', stream);
    }
    if (shown < list->count)
        fprintf(stream, "     and %zu more, which --json lists\n", list->count - shown);
    fputs(shown ? "\n" : "", stream);
}
