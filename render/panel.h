/* Paints one rail of a heatmap: its tiles, names and flags. */
#ifndef FS_RENDER_PANEL_H
#define FS_RENDER_PANEL_H

#include "render/sheet.h"

void fs_panel_paint(cairo_t *cairo, const struct fs_sheet *sheet, const struct fs_scene *scene,
                    const struct fs_heatmap *map, uint32_t rail);

/* For the key, too. Marks have shapes as well as colours, where there is room. */
void fs_paint_mark(cairo_t *cairo, struct fs_box box, enum fs_mark mark);
void fs_paint_pointer(cairo_t *cairo, double tip_x, double tip_y, enum fs_side side,
                      enum fs_flag flag);

#endif
