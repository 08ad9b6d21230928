#include "render/picture.h"

#include <cairo-svg.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "present/work_list.h"
#include "render/panel.h"

/* Narrower pictures are drawn at twice the size, for sharp text on today's screens. */
#define DOUBLED_WIDTH 1400
#define DOUBLED_HEIGHT 4000

static void paint_verdict(cairo_t *cairo, double width, const struct fs_scene *scene, double y)
{
    const struct fs_verdict *verdict = scene->verdict;
    static const uint32_t colours[] = {0x1b6e3c, 0xc5221a, 0x9a5b00};
    struct fs_text_style style = {.size = 13, .colour = colours[verdict->status], .bold = true};
    if (verdict->status == FS_VERDICT_HEALTHY && !fs_verdict_judged_speed(verdict))
        style.colour = FS_FAINT_INK;
    struct fs_sentence headline = fs_verdict_headline(verdict);
    const char *opening = strchr(headline.text, ',') ? "  ·  stragglers: " : ": ";
    double x = FS_MARGIN + fs_pen_text(cairo, FS_MARGIN, y, headline.text, &style);
    style = (struct fs_text_style){.size = 13, .colour = FS_INK, .max_width = 320};
    for (size_t i = 0; i < verdict->finding_count && verdict->findings[i].list == FS_STRAGGLERS;
         i++) {
        struct fs_sentence place = fs_finding_place(scene->run, &verdict->findings[i]);
        x += fs_pen_text(cairo, x, y, i ? ", " : opening, &style);
        if (x + fs_pen_measure(cairo, place.text, &style) > width - 2 * FS_MARGIN) {
            fs_pen_text(cairo, x, y, "…", &style);
            return;
        }
        x += fs_pen_text(cairo, x, y, place.text, &style);
    }
}

void fs_paint_heading(cairo_t *cairo, double width, const char *title, const struct fs_scene *scene)
{
    const struct fs_run *run = scene->run;
    struct fs_text_style style = {.size = 20, .colour = FS_INK, .bold = true};
    double y = FS_MARGIN + 10;
    double x = FS_MARGIN + 16 + fs_pen_text(cairo, FS_MARGIN, y, title, &style);
    const char *caveat = fs_run_caveat(run);
    if (caveat[0]) {
        style = (struct fs_text_style){.size = 12, .colour = 0x6b3f00, .bold = true};
        double length = fs_pen_measure(cairo, caveat, &style);
        fs_pen_fill(cairo, (struct fs_box){round(x), y - 11, round(length) + 16, 22}, 0xffe7b3);
        fs_pen_text(cairo, x + 8, y, caveat, &style);
    }
    style = (struct fs_text_style){.size = 13, .colour = FS_INK};
    fs_pen_text(cairo, FS_MARGIN, y + 26, fs_run_caption(run).text, &style);
    if (scene->verdict)
        paint_verdict(cairo, width, scene, y + 28 + FS_LINE_HEIGHT);
}

/* Returns the right edge. */
static double paint_bar(cairo_t *cairo, const struct fs_scale *scale, double x, double y)
{
    enum {
        STRIPES = 100
    };
    double stripe = FS_BAR_WIDTH / STRIPES;
    /* Each stripe runs to the end under the next, so that a scaled SVG shows no seams. */
    for (int i = 0; i < STRIPES; i++)
        fs_pen_fill(cairo, (struct fs_box){x + i * stripe, y, fmin(2, STRIPES - i) * stripe, 13},
                    fs_scale_colour(scale, i / (STRIPES - 1.0)));
    struct fs_text_style style = {.size = 11, .colour = FS_FAINT_INK, .anchor = 0.5};
    for (size_t i = 0; i < scale->tick_count; i++) {
        double at = x + round(fs_scale_position(scale, scale->ticks[i]) * (FS_BAR_WIDTH - 1)) + 0.5;
        fs_pen_line(cairo, at, y + 13, at, y + 17, 1, FS_FAINT_INK);
        fs_pen_text(cairo, at, y + 26, fs_scale_number(scale, scale->ticks[i]).text, &style);
    }
    style = (struct fs_text_style){.size = 12, .colour = FS_INK, .bold = true};
    x += FS_BAR_WIDTH + 8;
    return x + fs_pen_text(cairo, x, y + 6, scale->unit, &style);
}

/* Lists the marks on one line, and under them the flags that the picture uses. */
static void paint_key(cairo_t *cairo, const struct fs_sheet *sheet,
                      const struct fs_picture *picture)
{
    const struct fs_heatmap *map = picture->map;
    double y = sheet->key_y;
    double left = FS_MARGIN;
    if (map->scale.tick_count > 0)
        left = round(paint_bar(cairo, &map->scale, left, y)) + 24;
    struct fs_text_style style = {.size = 11, .colour = FS_FAINT_INK};
    bool used[FS_MARK_COUNT] = {false};
    for (size_t i = 0; i < fs_grid_size(&map->grid); i++)
        used[map->grid.tiles[i].mark] = true;
    double x = left;
    for (enum fs_mark mark = FS_MARK_FAILED; mark < FS_MARK_PADDING; mark++) {
        if (!used[mark])
            continue;
        fs_pen_fill(cairo, (struct fs_box){x, y - 1, 15, 15}, FS_RULE);
        fs_paint_mark(cairo, (struct fs_box){x + 1, y, 13, 13}, mark);
        x += 34 + round(fs_pen_text(cairo, x + 20, y + 6, fs_mark_names[mark], &style));
    }
    static const char *const flag_names[] = {"", "suspect or set aside", "straggler"};
    y += x > left ? 26 : 6;
    x = left;
    for (enum fs_flag flag = FS_FLAG_STRAGGLER; flag > FS_FLAG_NONE; flag--) {
        if (!memchr(picture->scene->flags, (int)flag, fs_port_side_count(picture->scene->run)))
            continue;
        if (map->grid.by_port) {
            fs_pen_fill(cairo, (struct fs_box){x + 1, y - 6, 13, 13}, fs_flag_colours[flag]);
            fs_pen_fill(
                cairo,
                (struct fs_box){x + 1 + flag, y - 6 + flag, 13 - 2.0 * flag, 13 - 2.0 * flag},
                FS_PAPER);
        } else {
            fs_paint_pointer(cairo, x + 12, y, FS_TX, flag);
        }
        x += 34 + round(fs_pen_text(cairo, x + 20, y, flag_names[flag], &style));
    }
}

/* Unhinted widths are the same on every surface and at every scale. */
static cairo_t *start_drawing(cairo_surface_t *surface)
{
    cairo_t *cairo = cairo_create(surface);
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_SLIGHT);
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_set_font_options(cairo, options);
    cairo_font_options_destroy(options);
    return cairo;
}

static void measure(struct fs_sheet *sheet, const struct fs_picture *picture)
{
    cairo_surface_t *scratch = cairo_image_surface_create(CAIRO_FORMAT_RGB24, 1, 1);
    cairo_t *cairo = start_drawing(scratch);
    fs_sheet_measure(sheet, cairo, picture->scene, picture->map);
    cairo_destroy(cairo);
    cairo_surface_destroy(scratch);
}

struct heatmap_drawing {
    const struct fs_picture *picture;
    struct fs_sheet sheet;
};

static void paint_heatmap(cairo_t *cairo, const void *context)
{
    const struct heatmap_drawing *drawing = context;
    const struct fs_picture *picture = drawing->picture;
    const struct fs_sheet *sheet = &drawing->sheet;
    fs_paint_heading(cairo, sheet->width, picture->map->title, picture->scene);
    for (size_t i = 0; i < sheet->note_lines; i++)
        fs_pen_text(cairo, FS_MARGIN, sheet->note_y + (double)i * FS_LINE_HEIGHT,
                    sheet->note[i].text, &fs_note_style);
    for (uint32_t rail = 0; rail < picture->map->grid.rails; rail++)
        fs_panel_paint(cairo, sheet, picture->scene, picture->map, rail);
    paint_key(cairo, sheet, picture);
}

static cairo_status_t paint(cairo_surface_t *surface, const struct fs_drawing *drawing)
{
    cairo_t *cairo = start_drawing(surface);
    fs_pen_fill(cairo, (struct fs_box){0, 0, drawing->width, drawing->height}, FS_PAPER);
    drawing->paint(cairo, drawing->context);
    cairo_status_t status = cairo_status(cairo);
    cairo_destroy(cairo);
    return status;
}

static cairo_status_t write_bytes(void *stream, const unsigned char *bytes, unsigned length)
{
    return fwrite(bytes, 1, length, stream) == length ? CAIRO_STATUS_SUCCESS
                                                      : CAIRO_STATUS_WRITE_ERROR;
}

bool fs_drawing_write(FILE *stream, const struct fs_drawing *drawing, struct fs_error *error)
{
    cairo_surface_t *surface;
    if (drawing->format == FS_PICTURE_SVG) {
        surface = cairo_svg_surface_create_for_stream(write_bytes, stream, drawing->width,
                                                      drawing->height);
        cairo_svg_surface_set_document_unit(surface, CAIRO_SVG_UNIT_PX);
    } else {
        int zoom = drawing->width < DOUBLED_WIDTH && drawing->height < DOUBLED_HEIGHT ? 2 : 1;
        surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, zoom * (int)drawing->width,
                                             zoom * (int)drawing->height);
        cairo_surface_set_device_scale(surface, zoom, zoom);
    }
    cairo_status_t status = paint(surface, drawing);
    if (status == CAIRO_STATUS_SUCCESS && drawing->format == FS_PICTURE_PNG)
        status = cairo_surface_write_to_png_stream(surface, write_bytes, stream);
    cairo_surface_finish(surface);
    if (status == CAIRO_STATUS_SUCCESS)
        status = cairo_surface_status(surface);
    cairo_surface_destroy(surface);
    return status == CAIRO_STATUS_SUCCESS || FS_FAIL(error, "cannot draw the %s picture: %s",
                                                     drawing->name, cairo_status_to_string(status));
}

bool fs_picture_write(FILE *stream, const void *context, struct fs_error *error)
{
    struct heatmap_drawing heatmap = {.picture = context};
    measure(&heatmap.sheet, heatmap.picture);
    struct fs_drawing drawing = {.name = heatmap.picture->map->name,
                                 .width = heatmap.sheet.width,
                                 .height = heatmap.sheet.height,
                                 .format = heatmap.picture->format,
                                 .paint = paint_heatmap,
                                 .context = &heatmap};
    return fs_drawing_write(stream, &drawing, error);
}
