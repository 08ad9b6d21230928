#include "render/panel.h"

#include <math.h>

#include "base/array.h"

#define MAX_VECTOR_TILES 1024
#define MAX_LEAF_TICKS 40

struct panel {
    cairo_t *cairo;
    const struct fs_sheet *sheet;
    const struct fs_scene *scene;
    const struct fs_heatmap *map;
    uint32_t rail;
    struct fs_box plot;
};

void fs_paint_mark(cairo_t *cairo, struct fs_box box, enum fs_mark mark)
{
    double size = fmin(box.width, box.height);
    double x = box.x + box.width / 2;
    double y = box.y + box.height / 2;
    double reach = fmin(size * 0.28, 9);
    fs_pen_fill(cairo, box, fs_mark_colours[mark]);
    if (size < 5)
        return;
    if (mark == FS_MARK_FAILED) {
        fs_pen_line(cairo, x - reach, y - reach, x + reach, y + reach, 1 + reach / 8, FS_PAPER);
        fs_pen_line(cairo, x - reach, y + reach, x + reach, y - reach, 1 + reach / 8, FS_PAPER);
    } else if (mark == FS_MARK_UNAVAILABLE) {
        fs_pen_line(cairo, x - reach, y + reach, x + reach, y - reach, 1, 0x9a90ab);
    } else if (mark == FS_MARK_UNMEASURED) {
        double dot = size < 10 ? 1 : 2;
        fs_pen_fill(cairo, (struct fs_box){floor(x - dot / 2), floor(y - dot / 2), dot, dot},
                    0xa3aab6);
    }
}

void fs_paint_pointer(cairo_t *cairo, double tip_x, double tip_y, enum fs_side side,
                      enum fs_flag flag)
{
    cairo_move_to(cairo, tip_x, tip_y);
    cairo_rel_line_to(cairo, side == FS_TX ? -7 : -4, side == FS_TX ? -4 : 7);
    cairo_rel_line_to(cairo, side == FS_TX ? 0 : 8, side == FS_TX ? 8 : 0);
    cairo_close_path(cairo);
    fs_pen_colour(cairo, flag == FS_FLAG_STRAGGLER ? fs_flag_colours[flag] : FS_PAPER);
    cairo_fill_preserve(cairo);
    fs_pen_colour(cairo, fs_flag_colours[flag]);
    cairo_set_line_width(cairo, 1.2);
    cairo_stroke(cairo);
}

static void paint_tile(const struct panel *panel, cairo_t *cairo, uint32_t row, uint32_t column)
{
    const struct fs_heatmap *map = panel->map;
    const struct fs_tile *tile = fs_grid_tile(&map->grid, panel->rail, row, column);
    double width = panel->sheet->tile_width;
    double height = panel->sheet->tile_height;
    double gap = height >= 12 || (map->grid.by_port && height >= 7) ? 1 : 0;
    struct fs_box box = {column * width, row * height, width - gap, height - gap};
    bool whole_port = map->grid.by_port && !map->sides[FS_TX];
    if (whole_port && column % FS_SIDES == FS_RX)
        return;
    if (map->grid.by_port && column % FS_SIDES == FS_TX)
        box.width += whole_port ? width : map->grid.span > 1 ? gap : 0;
    if (tile->mark != FS_MARK_VALUE) {
        fs_paint_mark(cairo, box, tile->mark);
        return;
    }
    uint32_t colour = fs_tile_colour(&map->scale, tile);
    fs_pen_fill(cairo, box, colour);
    if (box.width >= 36 && height >= 14) {
        struct fs_text_style style = {.size = fmin(width, 2 * height) >= 56 ? 13 : 10,
                                      .colour = fs_colour_is_dark(colour) ? FS_PAPER : FS_INK,
                                      .anchor = 0.5};
        fs_pen_text(cairo, box.x + box.width / 2, box.y + box.height / 2,
                    fs_scale_number(&map->scale, tile->value).text, &style);
    }
}

static void paint_each_tile(const struct panel *panel, cairo_t *cairo)
{
    for (uint32_t row = 0; row < panel->map->grid.rows; row++)
        for (uint32_t column = 0; column < panel->map->grid.columns; column++)
            paint_tile(panel, cairo, row, column);
}

/* Many tiles go in as one image, which keeps an SVG small. */
static void paint_tiles(const struct panel *panel)
{
    cairo_t *cairo = panel->cairo;
    cairo_save(cairo);
    cairo_translate(cairo, panel->plot.x, panel->plot.y);
    if (panel->map->grid.rows * panel->map->grid.columns <= MAX_VECTOR_TILES ||
        cairo_surface_get_type(cairo_get_target(cairo)) == CAIRO_SURFACE_TYPE_IMAGE) {
        paint_each_tile(panel, cairo);
    } else {
        cairo_surface_t *image = cairo_image_surface_create(
            CAIRO_FORMAT_ARGB32, (int)panel->plot.width, (int)panel->plot.height);
        cairo_t *inner = cairo_create(image);
        paint_each_tile(panel, inner);
        cairo_destroy(inner);
        cairo_set_source_surface(cairo, image, 0, 0);
        cairo_paint(cairo);
        cairo_surface_destroy(image);
    }
    cairo_restore(cairo);
}

static void outline(cairo_t *cairo, struct fs_box box, double width, uint32_t colour)
{
    fs_pen_colour(cairo, colour);
    cairo_set_line_width(cairo, width);
    cairo_rectangle(cairo, box.x - width / 2, box.y - width / 2, box.width + width,
                    box.height + width);
    cairo_stroke(cairo);
}

/* Ticks outside the plot, as a line across it could cover a thin row. */
static void paint_leaves(const struct panel *panel)
{
    const struct fs_scene *scene = panel->scene;
    const struct fs_box *plot = &panel->plot;
    uint32_t leaves = 0;
    for (uint32_t at = 0; at < scene->run->node_count; at++)
        leaves += scene->starts_leaf[at];
    for (uint32_t at = 0; leaves <= MAX_LEAF_TICKS && at < scene->run->node_count; at++) {
        if (!scene->starts_leaf[at])
            continue;
        double offset = round(at * panel->sheet->tile_height / panel->map->grid.span) - 0.5;
        fs_pen_line(panel->cairo, plot->x + offset, plot->y - 5, plot->x + offset, plot->y, 1,
                    FS_FAINT_INK);
        fs_pen_line(panel->cairo, plot->x + plot->width, plot->y + offset,
                    plot->x + plot->width + 5, plot->y + offset, 1, FS_FAINT_INK);
    }
}

static void paint_name(const struct panel *panel, uint32_t band, enum fs_side side, uint32_t node,
                       enum fs_flag flag)
{
    const struct fs_box *plot = &panel->plot;
    struct fs_text_style style = fs_label_style(panel->sheet, flag);
    double middle = (band + 0.5) * panel->sheet->tile_height;
    double below = plot->y + plot->height + FS_POINTER_ROOM;
    char name[FS_NAME_SIZE];
    fs_scene_name(panel->scene, node, name);
    if (side == FS_TX) {
        fs_pen_text(panel->cairo, plot->x - FS_POINTER_ROOM, plot->y + middle, name, &style);
        return;
    }
    style.upright = panel->sheet->upright_labels;
    style.anchor = style.upright ? 1 : 0.5;
    fs_pen_text(panel->cairo, plot->x + middle, below + (style.upright ? 0 : 6), name, &style);
}

/* Names a row or column, unless that would run into an earlier name. */
static void offer_name(const struct panel *panel, enum fs_side side, uint32_t node,
                       enum fs_flag flag, bool taken[FS_MAX_TILES])
{
    uint32_t band = panel->scene->position_of[node] / panel->map->grid.span;
    uint32_t reach = (uint32_t)ceil((FS_LABEL_PITCH - 1) / panel->sheet->tile_height) - 1;
    if (taken[band])
        return;
    paint_name(panel, band, side, node, flag);
    for (uint32_t near = band - FS_MIN(band, reach); near <= band + reach && near < FS_MAX_TILES;)
        taken[near++] = true;
}

/* Every flagged band gets a pointer. Names go to the worst first, then wherever they fit. */
static void paint_axis(const struct panel *panel, enum fs_side side)
{
    const struct fs_scene *scene = panel->scene;
    const struct fs_grid *grid = &panel->map->grid;
    const struct fs_box *plot = &panel->plot;
    double pitch = panel->sheet->tile_height;
    bool taken[FS_MAX_TILES] = {false};
    for (size_t i = 0; scene->verdict && i < scene->verdict->finding_count; i++) {
        const struct fs_finding *finding = &scene->verdict->findings[i];
        enum fs_flag flag = fs_finding_flag(finding, panel->rail, side);
        if (flag != FS_FLAG_NONE)
            offer_name(panel, side, (uint32_t)finding->node, flag, taken);
    }
    uint32_t stride = 1;
    while (pitch < FS_LABEL_PITCH - 1 && stride * pitch < 2 * FS_LABEL_PITCH)
        stride *= 2;
    for (uint32_t band = 0; band < grid->rows; band++) {
        enum fs_flag flag = fs_scene_band_flag(scene, band, grid->span, panel->rail, side);
        double middle = (band + 0.5) * pitch;
        if (flag != FS_FLAG_NONE && side == FS_TX)
            fs_paint_pointer(panel->cairo, plot->x - 3, plot->y + middle, side, flag);
        else if (flag != FS_FLAG_NONE)
            fs_paint_pointer(panel->cairo, plot->x + middle, plot->y + plot->height + 3, side,
                             flag);
        else if (band % stride == 0)
            offer_name(panel, side, scene->node_at[band * grid->span], flag, taken);
    }
}

static void paint_port_flags(const struct panel *panel)
{
    const struct fs_scene *scene = panel->scene;
    const struct fs_sheet *sheet = panel->sheet;
    uint32_t span = panel->map->grid.span;
    for (uint32_t at = 0; at < scene->run->node_count; at++) {
        enum fs_flag flag = fs_scene_port_flag(scene, scene->node_at[at], panel->rail);
        uint32_t row = at / span;
        struct fs_box box = {panel->plot.x + (at % span) * FS_SIDES * sheet->tile_width,
                             panel->plot.y + row * sheet->tile_height,
                             FS_SIDES * sheet->tile_width - 1, sheet->tile_height - 1};
        if (flag != FS_FLAG_NONE)
            outline(panel->cairo, box, flag == FS_FLAG_STRAGGLER ? 2 : 1, fs_flag_colours[flag]);
    }
}

/* Rows are named by their first node, and columns count on from it. */
static void paint_port_axes(const struct panel *panel)
{
    const struct fs_grid *grid = &panel->map->grid;
    const struct fs_sheet *sheet = panel->sheet;
    uint32_t stride = (uint32_t)ceil(FS_LABEL_PITCH / sheet->tile_height);
    for (uint32_t row = 0; row < grid->rows; row += stride) {
        uint32_t node = panel->scene->node_at[row * grid->span];
        paint_name(panel, row, FS_TX, node,
                   grid->span > 1 ? FS_FLAG_NONE
                                  : fs_scene_port_flag(panel->scene, node, panel->rail));
    }
    struct fs_text_style style = {.size = 11, .colour = FS_FAINT_INK, .anchor = 0.5};
    double y = panel->plot.y + panel->plot.height + 12;
    for (enum fs_side side = 0; grid->span == 1 && side < FS_SIDES; side++)
        if (panel->map->sides[side])
            fs_pen_text(panel->cairo, panel->plot.x + (side + 0.5) * sheet->tile_width, y,
                        panel->map->sides[side], &style);
    for (uint32_t at = 0; grid->span > 1 && at < grid->span; at += FS_MAX(grid->span / 8, 1)) {
        char offset[16];
        snprintf(offset, sizeof offset, "+%u", at);
        fs_pen_text(panel->cairo, panel->plot.x + (FS_SIDES * at + 1) * sheet->tile_width, y,
                    offset, &style);
    }
}

static void paint_absence(const struct panel *panel)
{
    const struct fs_box *plot = &panel->plot;
    struct fs_text_style style = {.size = plot->width < 300 ? 11 : 14,
                                  .colour = FS_FAINT_INK,
                                  .anchor = 0.5,
                                  .max_width = plot->width};
    fs_pen_fill(panel->cairo, *plot, fs_mark_colours[FS_MARK_UNAVAILABLE]);
    fs_pen_text(panel->cairo, plot->x + plot->width / 2, plot->y + plot->height / 2,
                panel->map->absence, &style);
}

void fs_panel_paint(cairo_t *cairo, const struct fs_sheet *sheet, const struct fs_scene *scene,
                    const struct fs_heatmap *map, uint32_t rail)
{
    struct panel panel = {cairo, sheet, scene, map, rail, fs_sheet_plot(sheet, &map->grid, rail)};
    char heading[24];
    snprintf(heading, sizeof heading, "Rail %u", rail);
    fs_pen_text(cairo, panel.plot.x, panel.plot.y - 14, heading,
                &(struct fs_text_style){.size = 13, .colour = FS_INK, .bold = true});
    if (fs_heatmap_rail_is_blank(map, rail))
        paint_absence(&panel);
    else
        paint_tiles(&panel);
    outline(cairo, panel.plot, 1, FS_RULE);
    if (map->grid.by_port) {
        paint_port_flags(&panel);
        paint_port_axes(&panel);
    } else {
        paint_leaves(&panel);
        paint_axis(&panel, FS_TX);
        paint_axis(&panel, FS_RX);
    }
}
