#include "render/fabric_sheet.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "render/sheet.h"

#define KEY_HEIGHT 62.0
#define TIER_LABEL_WIDTH 110.0
#define NARROW 760.0
#define WIDE 1300.0
#define TALLEST 12000.0
#define LETTER 6.8 /* a generous width; the pen shortens what is wider still */
#define MOST_LARGE_SQUARES 400
#define MOST_NAMED_TILES \
    4096 /* beyond them, only the blocks that hold a fault name their switches */
#define MOST_WIRES 96
#define MOST_NAMED_LINES 2

static void FS_PRINTF(5, 6) label(struct fs_fabric_sheet *sheet, double x, double y,
                                  struct fs_text_style style, const char *format, ...)
{
    sheet->failed |= !FS_RESERVE(sheet->labels, sheet->label_capacity, sheet->label_count + 1);
    if (sheet->failed)
        return;
    struct fs_fabric_label *item = &sheet->labels[sheet->label_count++];
    *item = (struct fs_fabric_label){.x = x, .y = y, .style = style};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(item->text, sizeof item->text, format, arguments);
    va_end(arguments);
}

static double name_width(const char *name)
{
    return fmin(ceil(LETTER * (double)strlen(name)), 130);
}

static const char *tier_name(uint8_t tier)
{
    static const char *const names[] = {"Unplaced", "Leaves", "Spines", "Cores"};
    return tier < FS_COUNT(names) ? names[tier] : "Upper tier";
}

/* A tier, or without cabling the leaves of one rail. Where names do not fit, faults keep theirs. */
static void place_band(struct fs_fabric_sheet *sheet, struct fs_map_switch *first,
                       struct fs_map_switch *end)
{
    double left = FS_MARGIN + TIER_LABEL_WIDTH, room = sheet->width - FS_MARGIN - left, needed = 0;
    size_t count = 0;
    for (struct fs_map_switch *item = first; item < end; item++) {
        count += item->shown;
        needed += item->shown ? name_width(item->name) + 14 : 0;
    }
    if (count == 0)
        return;
    struct fs_text_style style = {.size = 12, .colour = FS_INK, .bold = true};
    if (first->rail == FS_NONE)
        label(sheet, FS_MARGIN, sheet->height + 10, style, "%s (%zu)", tier_name(first->tier),
              count);
    else
        label(sheet, FS_MARGIN, sheet->height + 10, style, "Rail %d leaves", first->rail);
    sheet->wired &= needed <= room;
    double gap = sheet->wired ? (room - needed) / (double)count : 0;
    double square = count > MOST_LARGE_SQUARES ? 6 : 11;
    for (int named = 1; named >= 0; named--) {
        double x = left + gap / 2, height = named ? FS_NAMED_SWITCH : square, used = 0;
        for (struct fs_map_switch *item = first; item < end; item++) {
            if (!item->shown ||
                named != (needed <= MOST_NAMED_LINES * room || item->flag != FS_FLAG_NONE))
                continue;
            double width = named ? name_width(item->name) + 11 : square;
            if (x + width > left + room) {
                x = left;
                sheet->height += used;
            }
            item->box = (struct fs_box){round(x), sheet->height, width, height};
            x += width + (named ? 3 : 1) + gap;
            used = height + (named ? 3 : 1);
        }
        sheet->height += used;
    }
    sheet->height += sheet->wired && first->tier > 1 ? 78 : 12;
}

static void place_switches(struct fs_fabric_sheet *sheet, struct fs_fabric_map *map)
{
    struct fs_map_switch *first = map->switches, *end = first + map->switch_count;
    for (struct fs_map_switch *item = first; first < end; item++)
        if (item == end || item->tier != first->tier || item->rail != first->rail) {
            place_band(sheet, first, item);
            first = item;
        }
}

/*
 * A switch is a row where cables lead up from it, and a column where they lead down. Rows and
 * columns that cables join form a block: a pod, a rail or a plane, with a heatmap of its own.
 */
struct line {
    uint32_t block; /* a line of the same block; its own number in the one that stands for it */
    uint32_t position;
    bool used;
    enum fs_look worst;
    double named_at; /* where its name was put, or 0 */

    /* Of the block */
    uint32_t counts[2];
    double name_room[2], pitch[2], origin[2];
    enum fs_look block_worst;
    uint32_t first_row; /* a switch */
    bool small;
};

static uint32_t block_of(struct line *lines, uint32_t line)
{
    while (lines[line].block != line)
        line = lines[line].block = lines[lines[line].block].block;
    return line;
}

static uint32_t line_of(const struct fs_fabric_map *map, const struct fs_map_cable *cable,
                        unsigned column)
{
    return 2 * cable->switches[fs_lower_end(map, cable) ^ column] + column;
}

static void find_blocks(const struct fs_fabric_map *map, struct line *lines)
{
    for (uint32_t line = 0; line < 2 * map->switch_count; line++)
        lines[line].block = line;
    for (size_t i = 0; i < map->verdict->cables.count; i++) {
        const struct fs_map_cable *cable = &map->cables[i];
        for (unsigned column = 0; cable->shown && column < 2; column++) {
            struct line *line = &lines[line_of(map, cable, column)];
            line->used = true;
            line->worst = FS_MAX(line->worst, cable->look);
        }
        if (!cable->shown)
            continue;
        uint32_t a = block_of(lines, line_of(map, cable, 0));
        uint32_t b = block_of(lines, line_of(map, cable, 1));
        lines[FS_MIN(a, b)].block = FS_MAX(a, b);
    }
    for (uint32_t line = 0; line < 2 * map->switch_count; line++) {
        if (!lines[line].used)
            continue;
        struct line *block = &lines[lines[line].block = block_of(lines, line)];
        if (line % 2 == 0 && block->counts[0] == 0)
            block->first_row = line / 2;
        lines[line].position = block->counts[line % 2]++;
        block->name_room[line % 2] =
            fmax(block->name_room[line % 2], name_width(map->switches[line / 2].name));
        block->block_worst = FS_MAX(block->block_worst, lines[line].worst);
    }
}

struct shelf {
    double x, bottom;
    size_t left_out;
};

static void place_block(struct fs_fabric_sheet *sheet, struct line *block, uint8_t tier,
                        struct shelf *shelf)
{
    uint32_t side = FS_MAX(block->counts[0], block->counts[1]);
    double pitch = block->small ? 5 : sheet->wired ? 30 : side <= 16 ? 15 : 11;
    if (block->small)
        block->name_room[0] = block->name_room[1] = -4;
    double room = sheet->width - 2 * FS_MARGIN - block->name_room[0] - 6;
    block->pitch[1] = fmin(pitch, room / block->counts[1]);
    if (block->pitch[1] >= 2)
        block->pitch[1] = floor(block->pitch[1]);
    block->pitch[0] = fmin(pitch, fmax(floor(2400.0 / block->counts[0]), 1));
    struct fs_box frame = {.width = block->pitch[1] * block->counts[1],
                           .height = block->pitch[0] * block->counts[0]};
    double width = fmax(block->name_room[0] + 6 + frame.width, block->small ? 60 : 150);
    if (shelf->x + width > sheet->width - FS_MARGIN + 1) {
        shelf->x = FS_MARGIN;
        sheet->height = shelf->bottom;
    }
    shelf->left_out += sheet->height > TALLEST;
    sheet->failed |= !FS_RESERVE(sheet->frames, sheet->frame_capacity, sheet->frame_count + 1);
    if (sheet->height > TALLEST || sheet->failed)
        return;
    if (block->small)
        label(sheet, shelf->x, sheet->height + 18,
              (struct fs_text_style){.size = 9.5, .colour = FS_FAINT_INK, .max_width = width + 10},
              "%s…", sheet->map->switches[block->first_row].name);
    else
        label(sheet, shelf->x, sheet->height + 18,
              (struct fs_text_style){.size = 12, .colour = FS_INK, .bold = true}, "%s × %s",
              tier_name(tier), tier ? tier_name((uint8_t)(tier + 1)) : "others");
    frame.x = block->origin[1] = shelf->x + block->name_room[0] + 6;
    frame.y = block->origin[0] = sheet->height + 32 + block->name_room[1];
    sheet->frames[sheet->frame_count++] = frame;
    shelf->x += width + 16;
    shelf->bottom = fmax(shelf->bottom, frame.y + frame.height + (block->small ? 0 : 10));
}

/* Blocks with a fault come first, and leaves before what is above them. */
static void place_blocks(struct fs_fabric_sheet *sheet, struct line *lines)
{
    const struct fs_fabric_map *map = sheet->map;
    struct shelf shelf = {.x = FS_MARGIN, .bottom = sheet->height};
    size_t tiles = 0, blocks = 0;
    for (uint32_t line = 0; line < 2 * map->switch_count; line++) {
        tiles += (size_t)lines[line].counts[0] * lines[line].counts[1];
        blocks += lines[line].counts[0] > 0;
    }
    for (int faulty = 1; faulty >= 0; faulty--) {
        for (uint8_t tier = 0; tier <= FS_MAX_HOPS; tier++)
            for (uint32_t line = 0; line < 2 * map->switch_count; line++) {
                struct line *block = &lines[line];
                if (block->counts[0] == 0 || map->switches[block->first_row].tier != tier ||
                    (block->block_worst >= FS_LOOK_SUSPECT) != faulty)
                    continue;
                block->small = !faulty && blocks > 1 && tiles > MOST_NAMED_TILES;
                place_block(sheet, block, tier, &shelf);
            }
        if (tiles > MOST_NAMED_TILES)
            shelf.x = sheet->width;
    }
    sheet->height = shelf.bottom;
    if (shelf.left_out == 0)
        return;
    label(sheet, FS_MARGIN, sheet->height + 10, fs_note_style,
          "%zu more groups of switches do not fit this picture.", shelf.left_out);
    sheet->height += 20;
}

static bool has_room(const struct line *lines, size_t count, uint32_t line, double at)
{
    for (uint32_t other = line % 2; other < count; other += 2)
        if (lines[other].named_at > 0 && lines[other].block == lines[line].block &&
            fabs(lines[other].named_at - at) < 10.5)
            return false;
    return true;
}

/* Names go to lines with a fault first, and then wherever they fit. */
static void name_lines(struct fs_fabric_sheet *sheet, struct line *lines)
{
    const struct fs_fabric_map *map = sheet->map;
    for (int flag = FS_FLAG_STRAGGLER; flag >= FS_FLAG_NONE; flag--)
        for (uint32_t line = 0; line < 2 * map->switch_count; line++) {
            const struct line *block = &lines[lines[line].block];
            unsigned column = line % 2;
            double at = block->origin[column] + (lines[line].position + 0.5) * block->pitch[column];
            if (!lines[line].used || block->small || block->origin[0] == 0 ||
                (int)map->switches[line / 2].flag != flag ||
                (block->pitch[column] < 11 && !has_room(lines, 2 * map->switch_count, line, at)))
                continue;
            lines[line].named_at = at;
            struct fs_text_style style = {.size = block->pitch[column] < 15 ? 9.5 : 11,
                                          .colour = fs_flag_colours[flag],
                                          .bold = flag != FS_FLAG_NONE,
                                          .anchor = !column,
                                          .upright = column,
                                          .max_width = block->name_room[column] + 4};
            label(sheet, column ? at : block->origin[1] - 4, column ? block->origin[0] - 4 : at,
                  style, "%s", map->switches[line / 2].name);
        }
}

/* Cables side by side share a tile, in strips. */
static void place_cables(struct fs_fabric_sheet *sheet, struct fs_fabric_map *map,
                         const struct line *lines)
{
    struct fs_index totals = {0}, placed = {0};
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < map->verdict->cables.count; i++) {
            struct fs_map_cable *cable = &map->cables[i];
            if (!cable->shown)
                continue;
            uint32_t row = line_of(map, cable, 0), column = line_of(map, cable, 1);
            uint64_t key = (uint64_t)row << 32 | column;
            struct fs_index *counts = pass ? &placed : &totals;
            int before = FS_MAX(fs_index_find(counts, key), 0);
            sheet->failed |= !fs_index_set(counts, key, before + 1);
            const struct line *block = &lines[lines[row].block];
            if (pass == 0 || block->origin[0] == 0)
                continue;
            double gap = fmin(block->pitch[0], block->pitch[1]) >= 5;
            double strip = (block->pitch[1] - gap) / fs_index_find(&totals, key);
            cable->box = (struct fs_box){
                block->origin[1] + lines[column].position * block->pitch[1] + before * strip,
                block->origin[0] + lines[row].position * block->pitch[0], strip,
                block->pitch[0] - gap};
        }
    fs_index_clear(&totals);
    fs_index_clear(&placed);
}

bool fs_fabric_sheet_make(struct fs_fabric_sheet *sheet, struct fs_fabric_map *map)
{
    size_t switches = 0, cables = 0;
    for (size_t i = 0; i < map->switch_count; i++)
        switches += map->switches[i].shown;
    for (size_t i = 0; i < map->verdict->cables.count; i++)
        cables += map->cables[i].shown;
    *sheet = (struct fs_fabric_sheet){.map = map,
                                      .width = switches <= 16 ? NARROW : WIDE,
                                      .height = switches ? KEY_HEIGHT : 0,
                                      .wired = cables > 0 && cables <= MOST_WIRES};
    struct line *lines = calloc(2 * map->switch_count + 1, sizeof *lines);
    if (!lines)
        return false;
    place_switches(sheet, map);
    find_blocks(map, lines);
    place_blocks(sheet, lines);
    name_lines(sheet, lines);
    place_cables(sheet, map, lines);
    sheet->height = switches ? ceil(sheet->height) + 8 : 0;
    free(lines);
    return !sheet->failed;
}

void fs_fabric_sheet_clear(struct fs_fabric_sheet *sheet)
{
    free(sheet->labels);
    free(sheet->frames);
    *sheet = (struct fs_fabric_sheet){0};
}
