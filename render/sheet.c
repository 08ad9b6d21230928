#include "render/sheet.h"

#include <math.h>
#include <string.h>

#include "base/array.h"

#define MIN_WIDTH 760.0
#define MAX_LABEL_WIDTH 150.0
#define MAX_TILE 72.0
#define PANEL_HEADING 26.0
#define PANEL_GAP 22.0

const uint32_t fs_flag_colours[3] = {FS_FAINT_INK, 0x9a5b00, 0xc5221a};
const struct fs_text_style fs_note_style = {.size = 12, .colour = FS_FAINT_INK};

struct fs_text_style fs_label_style(const struct fs_sheet *sheet, enum fs_flag flag)
{
    return (struct fs_text_style){.size = 11,
                                  .colour = fs_flag_colours[flag],
                                  .bold = flag != FS_FLAG_NONE,
                                  .anchor = 1,
                                  .max_width = sheet->label_width};
}

static void measure_labels(struct fs_sheet *sheet, cairo_t *cairo, const struct fs_scene *scene)
{
    struct fs_text_style style = fs_label_style(sheet, FS_FLAG_STRAGGLER);
    double widest = 16;
    for (uint32_t node = 0; node < scene->run->node_count && widest < MAX_LABEL_WIDTH; node++) {
        char name[FS_NAME_SIZE];
        fs_scene_name(scene, node, name);
        widest = fmax(widest, fs_pen_measure(cairo, name, &style));
    }
    sheet->label_width = ceil(fmin(widest, MAX_LABEL_WIDTH));
}

/* Tiles are whole pixels, so that no row is ever thinner than its neighbours. */
static void measure_tiles(struct fs_sheet *sheet, const struct fs_grid *grid)
{
    double side = grid->rails == 1 ? 900 : grid->rails == 2 ? 768 : grid->rails <= 12 ? 448 : 320;
    if (grid->rows <= 64 && grid->rails == 2 && !grid->by_port)
        side = 512;
    if (grid->rows > 112 && grid->rails > 2)
        side = 512;
    double rows = FS_MAX(grid->rows, 1);
    double largest = grid->rows <= 2 ? 1.5 * MAX_TILE : MAX_TILE;
    sheet->tile_width = sheet->tile_height = FS_CLAMP(floor(side / rows), 2, largest);
    if (grid->by_port) {
        sheet->tile_height = fmin(sheet->tile_height, 28);
        sheet->tile_width = FS_CLAMP(round(side / grid->columns), 3, grid->span > 1 ? 40 : 112);
    }
}

static void wrap_note(struct fs_sheet *sheet, cairo_t *cairo, const char *text)
{
    while (*text && sheet->note_lines < FS_MAX_NOTE_LINES) {
        char *line = sheet->note[sheet->note_lines++].text;
        fs_copy(line, sizeof sheet->note[0].text, text);
        char *space;
        while (fs_pen_measure(cairo, line, &fs_note_style) > sheet->width - 2 * FS_MARGIN &&
               (space = strrchr(line, ' ')))
            *space = '\0';
        text += strlen(line);
        text += strspn(text, " ");
    }
}

static uint32_t panels_across(uint32_t rails)
{
    if (rails <= 3)
        return FS_MAX(rails, 1);
    return rails == 4 ? 2 : rails <= 6 ? 3 : rails <= 16 ? 4 : 8;
}

void fs_sheet_measure(struct fs_sheet *sheet, cairo_t *cairo, const struct fs_scene *scene,
                      const struct fs_heatmap *map)
{
    const struct fs_grid *grid = &map->grid;
    *sheet = (struct fs_sheet){.panels_across = panels_across(grid->rails)};
    measure_labels(sheet, cairo, scene);
    measure_tiles(sheet, grid);
    sheet->upright_labels = !grid->by_port && sheet->label_width + 6 > sheet->tile_width;
    sheet->panel_width =
        sheet->label_width + FS_POINTER_ROOM + grid->columns * sheet->tile_width + PANEL_GAP;
    sheet->panel_height = PANEL_HEADING + grid->rows * sheet->tile_height + FS_POINTER_ROOM +
                          (sheet->upright_labels ? sheet->label_width : FS_LABEL_PITCH) + 12;
    sheet->width =
        fmax(MIN_WIDTH, 2 * FS_MARGIN + sheet->panels_across * sheet->panel_width - PANEL_GAP);
    wrap_note(sheet, cairo, map->note.text);

    uint32_t panels_down = (grid->rails + sheet->panels_across - 1) / sheet->panels_across;
    sheet->note_y = FS_MARGIN + 38 + (scene->verdict ? FS_LINE_HEIGHT + 4 : 0) + FS_LINE_HEIGHT;
    sheet->panels_y = sheet->note_y + (double)sheet->note_lines * FS_LINE_HEIGHT;
    sheet->key_y = sheet->panels_y + panels_down * sheet->panel_height + 6;
    sheet->height = sheet->key_y + 34 + FS_MARGIN;
}

struct fs_box fs_sheet_plot(const struct fs_sheet *sheet, const struct fs_grid *grid, uint32_t rail)
{
    uint32_t across = rail % sheet->panels_across;
    uint32_t down = rail / sheet->panels_across;
    return (struct fs_box){FS_MARGIN + across * sheet->panel_width + sheet->label_width +
                               FS_POINTER_ROOM,
                           sheet->panels_y + down * sheet->panel_height + PANEL_HEADING,
                           grid->columns * sheet->tile_width, grid->rows * sheet->tile_height};
}
