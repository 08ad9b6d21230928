/* Where the switches and cables go in the fabric's picture, which the page shows too. */
#ifndef FS_RENDER_FABRIC_SHEET_H
#define FS_RENDER_FABRIC_SHEET_H

#include "render/fabric_map.h"

#define FS_NAMED_SWITCH 20.0 /* the height of a box that holds its name */

struct fs_fabric_label {
    double x, y;
    struct fs_text_style style;
    char text[200];
};

/* All zero is empty. */
struct fs_fabric_sheet {
    const struct fs_fabric_map *map;
    double width, height;
    bool wired; /* few enough cables to draw each as a line between its switches */
    struct fs_fabric_label *labels;
    size_t label_count, label_capacity;
    struct fs_box *frames; /* of the heatmaps */
    size_t frame_count, frame_capacity;
    bool failed;
};

/* Sets the box of each switch and cable that is shown. False when out of memory. */
bool fs_fabric_sheet_make(struct fs_fabric_sheet *sheet, struct fs_fabric_map *map);
void fs_fabric_sheet_clear(struct fs_fabric_sheet *sheet);

#endif
