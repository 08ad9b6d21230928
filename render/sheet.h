/* Where everything in a picture goes. Measuring comes first; painting only follows it. */
#ifndef FS_RENDER_SHEET_H
#define FS_RENDER_SHEET_H

#include "render/heatmap.h"
#include "render/pen.h"

#define FS_MARGIN 24.0
#define FS_LINE_HEIGHT 18.0
#define FS_LABEL_PITCH 13.0
#define FS_POINTER_ROOM 13.0 /* between a plot and its labels */
#define FS_MAX_NOTE_LINES 5
#define FS_BAR_WIDTH 300.0

#define FS_INK 0x1c2330
#define FS_FAINT_INK 0x566072
#define FS_RULE 0xc9ced6
#define FS_PAPER 0xffffff

extern const uint32_t fs_flag_colours[3];
extern const struct fs_text_style fs_note_style;

struct fs_sheet {
    double width, height;
    struct fs_sentence note[FS_MAX_NOTE_LINES];
    size_t note_lines;
    double note_y, key_y, panels_y;
    double label_width;
    bool upright_labels; /* of columns */
    uint32_t panels_across;
    double tile_width, tile_height;
    double panel_width, panel_height;
};

void fs_sheet_measure(struct fs_sheet *sheet, cairo_t *cairo, const struct fs_scene *scene,
                      const struct fs_heatmap *map);

/* The tiles of one rail. */
struct fs_box fs_sheet_plot(const struct fs_sheet *sheet, const struct fs_grid *grid,
                            uint32_t rail);

struct fs_text_style fs_label_style(const struct fs_sheet *sheet, enum fs_flag flag);

#endif
