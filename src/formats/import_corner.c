#include "formats/import_corner.h"

#include <ctype.h>
#include <string.h>

#include "formats/import_header.h"

enum meaning {
    OTHER,
    SENDING,
    RECEIVING,
};

static enum meaning meaning_of(const char *word)
{
    if (fs_heading_names_side(word, FS_END_SRC) ||
        fs_heading_is(word, "senders|sources|clients|send|sends|sent|sending|transmit"))
        return SENDING;
    if (fs_heading_names_side(word, FS_END_DST) ||
        fs_heading_is(word,
                      "receivers|destinations|servers|recv|receive|receives|received|receiving"))
        return RECEIVING;
    return OTHER;
}

bool fs_corner_is_side(const char *text)
{
    return meaning_of(text) != OTHER;
}

/*
 * The first word for a side titles the rows: "dst\src", "sent to". With no word for the other side
 * after it, "rate to" and "dst ->" may point at the columns as well.
 */
bool fs_corner_sender(const char *corner, enum fs_matrix_sender *sender, struct fs_error *error)
{
    enum meaning first = OTHER;
    bool paired = false, loose = false, rows_named = false, columns_first = false;
    for (const char *at = corner; *at;) {
        char word[32];
        size_t length = 0;
        while (isalpha((unsigned char)at[length]))
            length++;
        snprintf(word, sizeof word, "%.*s", (int)length, at);
        enum meaning meaning = meaning_of(word);
        if (first == OTHER)
            loose = fs_heading_is(word, "to") || (fs_heading_is(word, "from") && at != corner);
        paired |= first != OTHER && meaning != OTHER && meaning != first;
        first = first == OTHER ? meaning : first;
        rows_named |= fs_heading_is(word, "row|rows");
        columns_first |= !rows_named && fs_heading_is(word, "col|cols|column|columns");
        at += length ? length : 1;
    }
    *sender = first == OTHER     ? FS_SENDER_AUTO
              : first == SENDING ? FS_SENDER_ROWS
                                 : FS_SENDER_COLUMNS;
    bool points_right = strchr(corner, '>') || strstr(corner, "\xe2\x86\x92");
    bool points_down = strstr(corner, "\xe2\x86\x93") != NULL;
    const char *right = strstr(corner, "\xe2\x86\x92");
    columns_first |= points_down && right && right < strstr(corner, "\xe2\x86\x93");
    return first == OTHER || (!columns_first && (paired || (!loose && !points_right))) ||
           FS_FAIL(error,
                   "the corner '%.60s' may mean that the rows send or that the columns do; give "
                   "--sender rows or --sender columns",
                   corner);
}

const char *fs_corner_rail(const char *corner)
{
    const char *word = strcasestr(corner, "rail");
    const char *number = word ? word + 4 + strspn(word + 4, " =:_#-") : NULL;
    return number && isdigit((unsigned char)*number) ? number : NULL;
}
