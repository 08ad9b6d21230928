/* The few drawing calls that pictures are made of. Colours are 0xRRGGBB. */
#ifndef FS_RENDER_PEN_H
#define FS_RENDER_PEN_H

#include <cairo.h>
#include <stdbool.h>
#include <stdint.h>

struct fs_box {
    double x, y, width, height;
};

struct fs_text_style {
    double size;
    uint32_t colour;
    bool bold;
    double anchor;    /* 0 starts the text at the point, 0.5 centres it and 1 ends it there */
    bool upright;     /* reads from bottom to top */
    double max_width; /* longer text loses its middle; 0 for no limit */
};

void fs_pen_colour(cairo_t *cairo, uint32_t colour);
void fs_pen_fill(cairo_t *cairo, struct fs_box box, uint32_t colour);
void fs_pen_line(cairo_t *cairo, double x, double y, double to_x, double to_y, double width,
                 uint32_t colour);

/* Text may hold any bytes. What no installed font can show is spelt as \uXXXX. */
double fs_pen_measure(cairo_t *cairo, const char *text, const struct fs_text_style *style);

/* The point is at the middle of the line's height. Returns the width. */
double fs_pen_text(cairo_t *cairo, double x, double y, const char *text,
                   const struct fs_text_style *style);

#endif
