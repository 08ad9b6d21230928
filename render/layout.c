#include "render/layout.h"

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

struct fs_text_style fs_label_style(const struct fs_layout *layout, enum fs_flag flag)
{
    return (struct fs_text_style){.size = 11,
                                  .colour = fs_flag_colours[flag],
                                  .bold = flag != FS_FLAG_NONE,
                                  .anchor = 1,
                                  .max_width = layout->label_width};
}

static void measure_labels(struct fs_layout *layout, cairo_t *cairo, const struct fs_scene *scene)
{
    struct fs_text_style style = fs_label_style(layout, FS_FLAG_STRAGGLER);
    double widest = 16;
    for (uint32_t node = 0; node < scene->run->node_count && widest < MAX_LABEL_WIDTH; node++) {
        char name[FS_NAME_SIZE];
        fs_scene_name(scene, node, name);
        widest = fmax(widest, fs_pen_measure(cairo, name, &style));
    }
    layout->label_width = ceil(fmin(widest, MAX_LABEL_WIDTH));
}

/* Tiles are whole pixels, so that no row is ever thinner than its neighbours. */
static void measure_tiles(struct fs_layout *layout, const struct fs_grid *grid)
{
    double side = grid->rails == 1 ? 900 : grid->rails == 2 ? 768 : grid->rails <= 12 ? 448 : 320;
    if (grid->rows <= 64 && grid->rails == 2 && !grid->by_port)
        side = 512;
    if (grid->rows > 112 && grid->rails > 2)
        side = 512;
    double rows = FS_MAX(grid->rows, 1);
    double largest = grid->rows <= 2 ? 1.5 * MAX_TILE : MAX_TILE;
    layout->tile_width = layout->tile_height = FS_CLAMP(floor(side / rows), 2, largest);
    if (grid->by_port) {
        layout->tile_height = fmin(layout->tile_height, 28);
        layout->tile_width = FS_CLAMP(round(side / grid->columns), 3, grid->span > 1 ? 40 : 112);
    }
}

static void wrap_note(struct fs_layout *layout, cairo_t *cairo, const char *text)
{
    while (*text && layout->note_lines < FS_MAX_NOTE_LINES) {
        char *line = layout->note[layout->note_lines++].text;
        fs_copy(line, sizeof layout->note[0].text, text);
        char *space;
        while (fs_pen_measure(cairo, line, &fs_note_style) > layout->width - 2 * FS_MARGIN &&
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

void fs_layout_measure(struct fs_layout *layout, cairo_t *cairo, const struct fs_scene *scene,
                       const struct fs_heatmap *map)
{
    const struct fs_grid *grid = &map->grid;
    *layout = (struct fs_layout){.panels_across = panels_across(grid->rails)};
    measure_labels(layout, cairo, scene);
    measure_tiles(layout, grid);
    layout->upright_labels = !grid->by_port && layout->label_width + 6 > layout->tile_width;
    layout->panel_width =
        layout->label_width + FS_POINTER_ROOM + grid->columns * layout->tile_width + PANEL_GAP;
    layout->panel_height = PANEL_HEADING + grid->rows * layout->tile_height + FS_POINTER_ROOM +
                           (layout->upright_labels ? layout->label_width : FS_LABEL_PITCH) + 12;
    layout->width =
        fmax(MIN_WIDTH, 2 * FS_MARGIN + layout->panels_across * layout->panel_width - PANEL_GAP);
    wrap_note(layout, cairo, map->note.text);

    uint32_t panels_down = (grid->rails + layout->panels_across - 1) / layout->panels_across;
    layout->note_y = FS_MARGIN + 38 + (scene->verdict ? FS_LINE_HEIGHT + 4 : 0) + FS_LINE_HEIGHT;
    layout->panels_y = layout->note_y + (double)layout->note_lines * FS_LINE_HEIGHT;
    layout->key_y = layout->panels_y + panels_down * layout->panel_height + 6;
    layout->height = layout->key_y + 34 + FS_MARGIN;
}

struct fs_box fs_layout_plot(const struct fs_layout *layout, const struct fs_grid *grid,
                             uint32_t rail)
{
    uint32_t across = rail % layout->panels_across;
    uint32_t down = rail / layout->panels_across;
    return (struct fs_box){FS_MARGIN + across * layout->panel_width + layout->label_width +
                               FS_POINTER_ROOM,
                           layout->panels_y + down * layout->panel_height + PANEL_HEADING,
                           grid->columns * layout->tile_width, grid->rows * layout->tile_height};
}
