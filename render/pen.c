#include "render/pen.h"

#include <fontconfig/fontconfig.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"

#define FAMILY "sans-serif"
#define MAX_CHARACTERS 512
#define ELLIPSIS "…"

void fs_pen_colour(cairo_t *cairo, uint32_t colour)
{
    cairo_set_source_rgb(cairo, (colour >> 16) / 255.0, (colour >> 8 & 0xff) / 255.0,
                         (colour & 0xff) / 255.0);
}

void fs_pen_fill(cairo_t *cairo, struct fs_box box, uint32_t colour)
{
    fs_pen_colour(cairo, colour);
    cairo_rectangle(cairo, box.x, box.y, box.width, box.height);
    cairo_fill(cairo);
}

void fs_pen_line(cairo_t *cairo, double x, double y, double to_x, double to_y, double width,
                 uint32_t colour)
{
    fs_pen_colour(cairo, colour);
    cairo_set_line_width(cairo, width);
    cairo_move_to(cairo, x, y);
    cairo_line_to(cairo, to_x, to_y);
    cairo_stroke(cairo);
}

/* cairo sets a string in one font, so a font is chosen here for each character. */
struct character {
    char text[12];
    const char *family;
    double width;
};

struct line {
    struct character characters[MAX_CHARACTERS];
    size_t count;
    double width;
};

/* The installed fonts, best match first. Kept for the life of the process, as cairo keeps its. */
static const FcFontSet *installed_fonts(void)
{
    static FcFontSet *fonts;
    FcPattern *pattern = fonts ? NULL : FcNameParse((const FcChar8 *)FAMILY);
    if (pattern) {
        FcResult result;
        FcConfigSubstitute(NULL, pattern, FcMatchPattern);
        FcDefaultSubstitute(pattern);
        fonts = FcFontSort(NULL, pattern, FcTrue, NULL, &result);
        FcPatternDestroy(pattern);
    }
    return fonts;
}

static const char *family_for(FcChar32 code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool noncharacter = (code & 0xfffe) == 0xfffe || (code >= 0xfdd0 && code <= 0xfdef);
    if (control || noncharacter)
        return NULL;
    if (code < 0x7f)
        return FAMILY;
    const FcFontSet *fonts = installed_fonts();
    for (int i = 0; fonts && i < fonts->nfont; i++) {
        FcCharSet *covered;
        FcChar8 *family;
        if (FcPatternGetCharSet(fonts->fonts[i], FC_CHARSET, 0, &covered) == FcResultMatch &&
            FcCharSetHasChar(covered, code) &&
            FcPatternGetString(fonts->fonts[i], FC_FAMILY, 0, &family) == FcResultMatch)
            return i == 0 ? FAMILY : (const char *)family;
    }
    return NULL;
}

static void use_font(cairo_t *cairo, const char *family, const struct fs_text_style *style)
{
    cairo_select_font_face(cairo, family, CAIRO_FONT_SLANT_NORMAL,
                           style->bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(cairo, style->size);
}

/* Reads the first character of `text` and returns its length in bytes. */
static size_t read_character(cairo_t *cairo, const char *text, const struct fs_text_style *style,
                             struct character *character)
{
    FcChar32 code;
    int length = FcUtf8ToUcs4((const FcChar8 *)text, &code, (int)strnlen(text, FC_UTF8_MAX_LEN));
    *character = (struct character){.family = length > 0 ? family_for(code) : NULL};
    if (character->family) {
        FcUcs4ToUtf8(code, (FcChar8 *)character->text);
    } else {
        character->family = FAMILY;
        snprintf(character->text, sizeof character->text, length > 0 ? "\\u%04x" : "\\x%02x",
                 length > 0 ? code : (unsigned char)*text);
    }
    cairo_text_extents_t extents;
    use_font(cairo, character->family, style);
    cairo_text_extents(cairo, character->text, &extents);
    character->width = extents.x_advance;
    return (size_t)FS_MAX(length, 1);
}

/* Names tend to differ at their start or at their end, so the middle goes. */
static void shorten(cairo_t *cairo, struct line *line, const struct fs_text_style *style)
{
    struct character *characters = line->characters;
    struct character ellipsis;
    read_character(cairo, ELLIPSIS, style, &ellipsis);
    size_t head = line->count / 2;
    size_t tail = head;
    line->width += ellipsis.width;
    while (line->width > style->max_width && tail - head < line->count)
        line->width -= characters[head >= line->count - tail ? --head : tail++].width;
    memmove(&characters[head + 1], &characters[tail], (line->count - tail) * sizeof *characters);
    characters[head] = ellipsis;
    line->count -= tail - head - 1;
}

static void set_line(cairo_t *cairo, const char *text, const struct fs_text_style *style,
                     struct line *line)
{
    line->width = 0;
    for (line->count = 0; *text && line->count < MAX_CHARACTERS; line->count++) {
        text += read_character(cairo, text, style, &line->characters[line->count]);
        line->width += line->characters[line->count].width;
    }
    if (style->max_width > 0 && line->width > style->max_width + 0.5)
        shorten(cairo, line, style);
}

double fs_pen_measure(cairo_t *cairo, const char *text, const struct fs_text_style *style)
{
    struct line line;
    set_line(cairo, text, style, &line);
    return line.width;
}

double fs_pen_text(cairo_t *cairo, double x, double y, const char *text,
                   const struct fs_text_style *style)
{
    struct line line;
    set_line(cairo, text, style, &line);
    cairo_save(cairo);
    cairo_translate(cairo, round(x), round(y));
    if (style->upright)
        cairo_transform(cairo, &(cairo_matrix_t){.yx = -1, .xy = 1});
    fs_pen_colour(cairo, style->colour);
    cairo_move_to(cairo, round(-style->anchor * line.width), round(0.36 * style->size));
    for (size_t i = 0; i < line.count;) {
        char run[sizeof line.characters[0].text * MAX_CHARACTERS];
        const char *family = line.characters[i].family;
        for (char *end = run; i < line.count && line.characters[i].family == family; i++)
            end = stpcpy(end, line.characters[i].text);
        use_font(cairo, family, style);
        cairo_show_text(cairo, run);
    }
    cairo_new_path(cairo);
    cairo_restore(cairo);
    return line.width;
}
