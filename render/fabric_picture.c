#include "render/fabric_picture.h"

#include <math.h>

#include "render/sheet.h"

#define HEADING_HEIGHT 96.0
#define SWITCH_FILL 0xdde3eb
#define SMALLEST_FAULT 7.0

static const uint32_t look_colours[FS_LOOK_COUNT] = {0xd3ead9, 0x7f93b5, 0xf2c14e, 0xc5221a,
                                                     0x6a1b9a, 0x1c2330, 0xe8710a};

/* Each look has a sign too, so that it needs no colour vision. */
static void paint_look(cairo_t *cairo, struct fs_box box, enum fs_look look)
{
    fs_pen_fill(cairo, box, look_colours[look]);
    double reach = fmin(fmin(box.width, box.height), 20) / 3.6, width = fmax(1, reach / 2.5);
    double x = box.x + box.width / 2, y = box.y + box.height / 2;
    if (reach < 1.5)
        return;
    if (look == FS_LOOK_UNTESTED)
        fs_pen_fill(cairo, (struct fs_box){x - 1, y - 1, 2, 2}, FS_PAPER);
    if (look == FS_LOOK_SUSPECT)
        fs_pen_line(cairo, x, y - reach, x, y + reach, width, FS_INK);
    if (look == FS_LOOK_SLOW)
        fs_pen_line(cairo, x - reach, y, x + reach, y, width, FS_PAPER);
    if (look == FS_LOOK_LOSSY || look == FS_LOOK_DEAD)
        fs_pen_line(cairo, x - reach, y + reach, x + reach, y - reach, width, FS_PAPER);
    if (look == FS_LOOK_DEAD)
        fs_pen_line(cairo, x - reach, y - reach, x + reach, y + reach, width, FS_PAPER);
}

static void paint_switch(cairo_t *cairo, struct fs_box box, enum fs_flag flag, const char *name)
{
    static const uint32_t fills[] = {SWITCH_FILL, 0xffe7b3, 0xc5221a};
    fs_pen_fill(cairo, box, flag ? fs_flag_colours[flag] : FS_RULE);
    fs_pen_fill(cairo, (struct fs_box){box.x + 1, box.y + 1, box.width - 2, box.height - 2},
                fills[flag]);
    struct fs_text_style style = {.size = 11,
                                  .colour = flag == FS_FLAG_STRAGGLER ? FS_PAPER : FS_INK,
                                  .bold = flag != FS_FLAG_NONE,
                                  .anchor = 0.5,
                                  .max_width = box.width - 2};
    if (box.height == FS_NAMED_SWITCH)
        fs_pen_text(cairo, box.x + box.width / 2, box.y + box.height / 2, name, &style);
}

static void paint_key(cairo_t *cairo, const struct fs_fabric_map *map)
{
    static const char *const flag_names[] = {"no finding", "has a bad cable or uplinks",
                                             "at fault"};
    size_t looks[FS_LOOK_COUNT] = {0}, flags[FS_COUNT(flag_names)] = {0}, cables = 0;
    for (size_t i = 0; i < map->switch_count; i++)
        flags[map->switches[i].flag] += map->switches[i].shown;
    for (size_t i = 0; i < map->verdict->cables.count; i++) {
        looks[map->cables[i].look] += map->cables[i].shown;
        cables += map->cables[i].shown;
    }
    char text[64];
    double x = FS_MARGIN + 66;
    fs_pen_text(cairo, FS_MARGIN, 14, "Switches", &fs_note_style);
    for (size_t flag = FS_COUNT(flags); flag-- > 0;) {
        if (flags[flag] == 0)
            continue;
        paint_switch(cairo, (struct fs_box){x, 7, 14, 14}, (enum fs_flag)flag, "");
        snprintf(text, sizeof text, "%s: %zu", flag_names[flag], flags[flag]);
        x += 34 + round(fs_pen_text(cairo, x + 19, 14, text, &fs_note_style));
    }
    x = FS_MARGIN + 66;
    fs_pen_text(cairo, FS_MARGIN, 36, cables ? "Cables" : "No cable between switches is known.",
                &fs_note_style);
    for (size_t look = FS_LOOK_COUNT; look-- > 0;) {
        if (looks[look] == 0)
            continue;
        paint_look(cairo, (struct fs_box){x, 29, 14, 14}, (enum fs_look)look);
        snprintf(text, sizeof text, "%s: %zu", fs_look_names[look], looks[look]);
        x += 34 + round(fs_pen_text(cairo, x + 19, 36, text, &fs_note_style));
    }
}

static void paint_cable(cairo_t *cairo, const struct fs_fabric_sheet *sheet,
                        const struct fs_map_cable *cable)
{
    bool faulty = cable->look >= FS_LOOK_SUSPECT;
    if (sheet->wired) {
        unsigned lower = fs_lower_end(sheet->map, cable);
        struct fs_box from = sheet->map->switches[cable->switches[lower]].box;
        struct fs_box to = sheet->map->switches[cable->switches[!lower]].box;
        fs_pen_line(cairo, from.x + from.width / 2, from.y, to.x + to.width / 2, to.y + to.height,
                    faulty ? 2.5 : 1,
                    cable->look == FS_LOOK_SOUND ? 0xa5cdb0 : look_colours[cable->look]);
    }
    struct fs_box box = cable->box;
    if (box.width == 0)
        return;
    double wider = faulty ? fmax(SMALLEST_FAULT - box.width, 0) : 0;
    double taller = faulty ? fmax(SMALLEST_FAULT - box.height, 0) : 0;
    paint_look(cairo,
               (struct fs_box){box.x - wider / 2, box.y - taller / 2, box.width + wider,
                               box.height + taller},
               cable->look);
}

static void paint(cairo_t *cairo, const void *context)
{
    const struct fs_fabric_picture *picture = context;
    const struct fs_fabric_sheet *sheet = picture->sheet;
    const struct fs_fabric_map *map = sheet->map;
    if (picture->scene) {
        fs_paint_heading(cairo, sheet->width, "Fabric", picture->scene);
        cairo_translate(cairo, 0, HEADING_HEIGHT);
    }
    paint_key(cairo, map);
    for (size_t i = 0; i < sheet->frame_count; i++) {
        struct fs_box box = sheet->frames[i];
        fs_pen_fill(cairo, (struct fs_box){box.x - 2, box.y - 2, box.width + 3, box.height + 3},
                    FS_RULE);
        fs_pen_fill(cairo, (struct fs_box){box.x - 1, box.y - 1, box.width + 1, box.height + 1},
                    FS_PAPER);
    }
    for (enum fs_look look = 0; look < FS_LOOK_COUNT; look++)
        for (size_t i = 0; i < map->verdict->cables.count; i++)
            if (map->cables[i].shown && map->cables[i].look == look)
                paint_cable(cairo, sheet, &map->cables[i]);
    for (size_t i = 0; i < map->switch_count; i++)
        if (map->switches[i].shown)
            paint_switch(cairo, map->switches[i].box, map->switches[i].flag, map->switches[i].name);
    for (size_t i = 0; i < sheet->label_count; i++) {
        const struct fs_fabric_label *label = &sheet->labels[i];
        fs_pen_text(cairo, label->x, label->y, label->text, &label->style);
    }
}

bool fs_fabric_picture_write(FILE *stream, const void *context, struct fs_error *error)
{
    const struct fs_fabric_picture *picture = context;
    struct fs_drawing drawing = {.name = "fabric",
                                 .width = picture->sheet->width,
                                 .height =
                                     picture->sheet->height + (picture->scene ? HEADING_HEIGHT : 0),
                                 .format = picture->format,
                                 .paint = paint,
                                 .context = picture};
    return fs_drawing_write(stream, &drawing, error);
}
