#include "text/hostlist.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "model/run.h"
#include "text/names.h"

#define DIGITS "0123456789"
#define SEPARATORS ", \t\r\n"
#define MAX_DIGITS 18

struct range {
    unsigned long long first, last;
    int width;
};

struct expansion {
    struct fs_hostlist *list;
    const char *end; /* of the pattern in hand */
    char name[FS_NAME_SIZE + MAX_DIGITS + 1];
};

static bool take_number(const char **at, unsigned long long *number, struct fs_error *error)
{
    size_t digits = strspn(*at, DIGITS);
    if (digits == 0 || digits > MAX_DIGITS)
        return FS_FAIL(error, "brackets hold numbers and ranges, as in gpu[001-128,200]");
    *number = strtoull(*at, NULL, 10);
    *at += digits;
    return true;
}

/* Reads "7" or "001-128", and stops at the comma or bracket after it. */
static bool take_range(const char **at, struct range *range, struct fs_error *error)
{
    *at += strspn(*at, " ");
    range->width = (int)strspn(*at, DIGITS);
    if (!take_number(at, &range->first, error))
        return false;
    range->last = range->first;
    if (**at == '-') {
        ++*at;
        if (!take_number(at, &range->last, error))
            return false;
    }
    *at += strspn(*at, " ");
    if (**at != ',' && **at != ']')
        return FS_FAIL(error, "a range ends with neither a comma nor ]");
    if (range->last < range->first)
        return FS_FAIL(error, "the range %llu-%llu runs backwards", range->first, range->last);
    return true;
}

static bool append(struct fs_hostlist *list, const char *name, struct fs_error *error)
{
    if (list->count >= FS_MAX_HOSTLIST)
        return FS_FAIL(error, "it stands for more than %d names", FS_MAX_HOSTLIST);
    if (!fs_name_check(name, FS_NAME_SIZE, error))
        return false;
    if (!FS_RESERVE(list->names, list->capacity, list->count + 1))
        return FS_NO_MEMORY(error);
    list->names[list->count] = strdup(name);
    if (!list->names[list->count])
        return FS_NO_MEMORY(error);
    list->count++;
    return true;
}

/* Each level adds a digit to a name of bounded length, which bounds the recursion. */
static bool expand(struct expansion *state, const char *at, size_t length, struct fs_error *error)
{
    for (; at < state->end && *at != '[' && length < FS_NAME_SIZE; at++) {
        if (*at == ']')
            return FS_FAIL(error, "a ] has no [");
        state->name[length++] = *at;
    }
    state->name[length] = '\0';
    if (at == state->end || length >= FS_NAME_SIZE)
        return append(state->list, state->name, error);

    const char *close = memchr(at, ']', (size_t)(state->end - at));
    if (!close)
        return FS_FAIL(error, "a [ has no ]");
    while (at < close) {
        at++;
        struct range range;
        if (!take_range(&at, &range, error))
            return false;
        for (unsigned long long number = range.first; number <= range.last; number++) {
            int digits =
                snprintf(state->name + length, MAX_DIGITS + 1, "%0*llu", range.width, number);
            if (!expand(state, close + 1, length + (size_t)digits, error))
                return false;
        }
    }
    return true;
}

static const char *pattern_end(const char *at)
{
    for (bool in_brackets = false; *at && (in_brackets || !strchr(SEPARATORS, *at)); at++)
        in_brackets = *at == '[' || (in_brackets && *at != ']');
    return at;
}

static void truncate_list(struct fs_hostlist *list, size_t count)
{
    while (list->count > count)
        free(list->names[--list->count]);
}

bool fs_hostlist_expand(struct fs_hostlist *list, const char *text, struct fs_error *error)
{
    size_t before = list->count;
    struct expansion state = {.list = list};
    for (const char *at = text; *(at += strspn(at, SEPARATORS)); at = state.end) {
        state.end = pattern_end(at);
        if (!expand(&state, at, 0, error)) {
            truncate_list(list, before);
            return FS_FAIL(error, "host list '%.*s': %s", (int)FS_MIN(state.end - at, 80), at,
                           error->text);
        }
    }
    return true;
}

void fs_hostlist_clear(struct fs_hostlist *list)
{
    truncate_list(list, 0);
    free(list->names);
    *list = (struct fs_hostlist){0};
}

/* The length of what precedes a name's closing number; the whole length if it has none. */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name);
    size_t stem = length;
    while (stem > 0 && strchr(DIGITS, name[stem - 1]))
        stem--;
    return length - stem > MAX_DIGITS ? length : stem;
}

static bool shares_stem(const char *first, const char *other, size_t stem)
{
    return first[stem] && stem_length(other) == stem && other[stem] &&
           strncmp(first, other, stem) == 0;
}

/* Whether a range that starts at the digits `first` gives `digits` after `distance` steps. */
static bool continues(const char *first, size_t distance, const char *digits)
{
    char expected[32];
    snprintf(expected, sizeof expected, "%0*llu", (int)strlen(first),
             strtoull(first, NULL, 10) + distance);
    return strcmp(expected, digits) == 0;
}

static void print_ranges(const char *const *names, size_t count, size_t stem, FILE *stream)
{
    fprintf(stream, "%.*s", (int)stem, names[0]);
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        while (end < count && continues(names[first] + stem, end - first, names[end] + stem))
            end++;
        fprintf(stream, "%c%s", first ? ',' : '[', names[first] + stem);
        if (end - first > 1)
            fprintf(stream, "-%s", names[end - 1] + stem);
    }
    fputc(']', stream);
}

static int compare_names(const void *left, const void *right)
{
    return fs_natural_compare(*(const char *const *)left, *(const char *const *)right);
}

void fs_hostlist_sort(const char **names, size_t count)
{
    if (count > 0)
        qsort((void *)names, count, sizeof *names, compare_names);
}

void fs_hostlist_print(const char *const *names, size_t count, FILE *stream)
{
    for (size_t first = 0, end; first < count; first = end) {
        size_t stem = stem_length(names[first]);
        end = first + 1;
        while (end < count && shares_stem(names[first], names[end], stem))
            end++;
        if (first > 0)
            fputc(',', stream);
        if (end - first == 1)
            fputs(names[first], stream);
        else
            print_ranges(names + first, end - first, stem, stream);
    }
}
