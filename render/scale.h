/* From values to colours. Palettes change steadily in lightness, so they need no colour vision. */
#ifndef FS_RENDER_SCALE_H
#define FS_RENDER_SCALE_H

#include "base/text.h"
#include "render/grid.h"

enum fs_quantity {
    FS_QUANTITY_GBPS,
    FS_QUANTITY_MICROSECONDS,
    FS_QUANTITY_PERCENT_OF_TIME,
    FS_QUANTITY_PER_SECOND,
    FS_QUANTITY_PERCENT_CHANGE,
};

#define FS_MAX_TICKS 12

struct fs_scale {
    enum fs_quantity quantity;
    bool logarithmic;
    double low, high;
    const char *unit;
    double factor; /* from values to that unit */
    double ticks[FS_MAX_TICKS];
    size_t tick_count;
};

/* Spans the grid's values, but never so tightly that noise shows. `reference` may be NAN. */
bool fs_scale_fit(struct fs_scale *scale, enum fs_quantity quantity, const struct fs_grid *grid,
                  double reference);

double fs_scale_position(const struct fs_scale *scale, double value);    /* from 0 to 1 */
uint32_t fs_scale_colour(const struct fs_scale *scale, double position); /* 0xRRGGBB */
uint32_t fs_tile_colour(const struct fs_scale *scale, const struct fs_tile *tile);
bool fs_colour_is_dark(uint32_t colour);

/* In the scale's unit, which is left out: "389", "4.87", "12k". */
struct fs_short_text fs_scale_number(const struct fs_scale *scale, double value);

extern const uint32_t fs_mark_colours[FS_MARK_COUNT];
extern const char *const fs_mark_names[FS_MARK_COUNT];

#endif
