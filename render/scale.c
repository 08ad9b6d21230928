#include "render/scale.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

const uint32_t fs_mark_colours[FS_MARK_COUNT] = {
    [FS_MARK_FAILED] = 0xe8491d,   [FS_MARK_UNMEASURED] = 0xffffff,
    [FS_MARK_DIAGONAL] = 0xb4b9c2, [FS_MARK_UNAVAILABLE] = 0xe4dfea,
    [FS_MARK_PADDING] = 0xffffff,
};

const char *const fs_mark_names[FS_MARK_COUNT] = {
    [FS_MARK_VALUE] = "",
    [FS_MARK_FAILED] = "failed",
    [FS_MARK_UNMEASURED] = "not measured",
    [FS_MARK_DIAGONAL] = "same node",
    [FS_MARK_UNAVAILABLE] = "counter unavailable",
    [FS_MARK_PADDING] = "",
};

struct stop {
    double position;
    uint32_t colour;
};

/* From harmless to worst. It starts almost flat, and has turned plainly by the usual threshold. */
static const struct stop severity[] = {
    {0, 0xd9eec4},    {0.07, 0xd2ebc2}, {0.19, 0x7cc7b4}, {0.35, 0x3f9fb8},
    {0.55, 0x2a6aa9}, {0.78, 0x263a85}, {1, 0x11163f},
};

static const struct stop change[] = {
    {0, 0x5f2c05},    {0.25, 0xd9902f}, {0.47, 0xeeebe0}, {0.5, 0xeeeee8},
    {0.53, 0xe6ebec}, {0.75, 0x5b9fd0}, {1, 0x123c7c},
};

static void add_linear_ticks(struct fs_scale *scale)
{
    double rough = (scale->high - scale->low) / 6;
    double step = pow(10, floor(log10(rough)));
    step *= rough > 5 * step ? 10 : rough > 2 * step ? 5 : rough > step ? 2 : 1;
    /* A bar for 400G links ends at 400, not just short of it. */
    if (ceil(scale->high / step) * step < 1.03 * scale->high)
        scale->high = ceil(scale->high / step) * step;
    double first = ceil(scale->low / step);
    for (size_t i = 0; i < FS_MAX_TICKS && (first + (double)i) * step <= scale->high; i++)
        scale->ticks[scale->tick_count++] = (first + (double)i) * step + 0.0;
}

static void add_logarithmic_ticks(struct fs_scale *scale)
{
    static const double multiples[] = {1, 2, 5};
    size_t used = scale->high / scale->low > 300 ? 1 : FS_COUNT(multiples);
    for (int power = (int)floor(log10(scale->low)); pow(10, power) <= scale->high; power++)
        for (size_t i = 0; i < used && scale->tick_count < FS_MAX_TICKS; i++) {
            double tick = multiples[i] * pow(10, power);
            if (tick >= scale->low && tick <= scale->high)
                scale->ticks[scale->tick_count++] = tick;
        }
}

static void fit_range(struct fs_scale *scale, float *values, size_t count, double reference)
{
    double highest = fs_quantile(values, count, 1);
    switch (scale->quantity) {
    case FS_QUANTITY_GBPS:
        scale->high = fmax(fs_quantile(values, count, 0.995), reference);
        scale->factor = scale->high < 1 ? 1000 : 1;
        scale->unit = scale->high < 1 ? "Mb/s" : "Gb/s";
        break;
    case FS_QUANTITY_MICROSECONDS:
        scale->logarithmic = true;
        scale->low = count ? fmax(fs_quantile(values, count, 0.01), 0.001) : 1;
        scale->high = fmax(highest, 20 * scale->low);
        scale->unit = "µs";
        break;
    case FS_QUANTITY_PERCENT_OF_TIME:
        scale->high = fmin(fmax(highest, 20), 100);
        scale->unit = "% of the time";
        break;
    case FS_QUANTITY_PER_SECOND:
        scale->high = fmax(highest, 10 * fs_quantile(values, count, 0.5));
        scale->unit = "per second";
        break;
    case FS_QUANTITY_PERCENT_CHANGE:
        scale->low = -60;
        scale->high = 60;
        scale->unit = "% change";
        break;
    }
    if (!(scale->high > scale->low))
        scale->high = scale->low + 1;
}

bool fs_scale_fit(struct fs_scale *scale, enum fs_quantity quantity, const struct fs_grid *grid,
                  double reference)
{
    float *values = calloc(fs_grid_size(grid) + 1, sizeof *values);
    if (!values)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < fs_grid_size(grid); i++)
        if (grid->tiles[i].mark == FS_MARK_VALUE)
            values[count++] = grid->tiles[i].value;
    *scale = (struct fs_scale){.quantity = quantity, .factor = 1};
    fit_range(scale, values, count, reference);
    free(values);
    if (count > 0)
        (scale->logarithmic ? add_logarithmic_ticks : add_linear_ticks)(scale);
    return true;
}

double fs_scale_position(const struct fs_scale *scale, double value)
{
    double position = scale->logarithmic ? log(value / scale->low) / log(scale->high / scale->low)
                                         : (value - scale->low) / (scale->high - scale->low);
    return fmin(fmax(position, 0), 1);
}

uint32_t fs_scale_colour(const struct fs_scale *scale, double position)
{
    const struct stop *stop = scale->quantity == FS_QUANTITY_PERCENT_CHANGE ? change : severity;
    if (scale->quantity == FS_QUANTITY_GBPS)
        position = 1 - position;
    while (stop[1].position < position)
        stop++;
    double share = (position - stop[0].position) / (stop[1].position - stop[0].position);
    uint32_t colour = 0;
    for (unsigned shift = 0; shift < 24; shift += 8) {
        double from = stop[0].colour >> shift & 0xff;
        double to = stop[1].colour >> shift & 0xff;
        colour |= (uint32_t)(from + (to - from) * share + 0.5) << shift;
    }
    return colour;
}

uint32_t fs_tile_colour(const struct fs_scale *scale, const struct fs_tile *tile)
{
    if (tile->mark != FS_MARK_VALUE)
        return fs_mark_colours[tile->mark];
    return fs_scale_colour(scale, fs_scale_position(scale, tile->value));
}

bool fs_colour_is_dark(uint32_t colour)
{
    return 3 * (colour >> 16) + 6 * (colour >> 8 & 0xff) + (colour & 0xff) < 1300;
}

struct fs_short_text fs_scale_number(const struct fs_scale *scale, double value)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T"};
    struct fs_short_text out;
    size_t prefix = 0;
    value *= scale->factor;
    if (scale->quantity == FS_QUANTITY_PERCENT_CHANGE) {
        snprintf(out.text, sizeof out.text, fabs(value) < 0.5 ? "0" : "%+.0f", value);
        return out;
    }
    while (value >= 999.5 && prefix + 1 < FS_COUNT(prefixes)) {
        value /= 1000;
        prefix++;
    }
    snprintf(out.text, sizeof out.text, "%.3g%s", value, prefixes[prefix]);
    return out;
}
