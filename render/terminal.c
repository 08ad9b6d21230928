/* The bandwidth heatmap in characters. ASCII and 256 colours get through any SSH session. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/array.h"
#include "render/heatmap.h"
#include "render/render.h"
#include "text/names.h"

#define MAX_NAME_COLUMNS 16
#define GAP 2

struct screen {
    FILE *stream;
    const struct fs_scene *scene;
    struct fs_heatmap map;
    bool colour;
    uint32_t width, name_columns, tile_columns;
};

/* Each shade stands for rates from its share of the scale up. */
static const struct {
    double from;
    char glyph;
    uint8_t colour;
} shades[] = {{0.85, '.', 151}, {0.7, '-', 73}, {0.5, '+', 31}, {0.25, '%', 25}, {0, '#', 17}};

static uint32_t terminal_width(FILE *stream)
{
    struct winsize size;
    const char *columns = getenv("COLUMNS");
    long wanted = columns ? strtol(columns, NULL, 10) : 0;
    if (wanted <= 0)
        wanted = ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    return (uint32_t)FS_CLAMP(wanted, 32, 400);
}

static bool wants_colour(FILE *stream)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(refusal && refusal[0]) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

/* Keeps the end of the name, where numbers are. Returns its width, at most MAX_NAME_COLUMNS. */
static uint32_t printable_name(const struct fs_scene *scene, uint32_t node, char name[FS_NAME_SIZE])
{
    fs_scene_name(scene, node, name);
    fs_name_scrub(name);
    size_t start = strlen(name);
    uint32_t columns = 0;
    for (size_t at = start; at-- > 0;) {
        unsigned char byte = (unsigned char)name[at];
        if ((byte & 0xc0) == 0x80)
            continue;
        /* From U+3000 up, nearly everything that names are written in is two columns wide. */
        uint32_t width = byte >= 0xe3 ? 2 : 1;
        if (columns + width > MAX_NAME_COLUMNS)
            break;
        columns += width;
        start = at;
    }
    fs_copy(name, FS_NAME_SIZE, name + start);
    return columns;
}

static void print_cell(const struct screen *screen, char glyph, int colour, bool glyph_in_colour)
{
    if (screen->colour && colour >= 0)
        fprintf(screen->stream, "\033[97;48;5;%dm", colour);
    for (uint32_t i = 0; i < screen->tile_columns; i++)
        fputc(screen->colour && !glyph_in_colour ? ' ' : glyph, screen->stream);
    if (screen->colour && colour >= 0)
        fputs("\033[0m", screen->stream);
}

static void print_tile(const struct screen *screen, const struct fs_tile *tile)
{
    if (tile->mark == FS_MARK_FAILED) {
        print_cell(screen, 'X', 202, true);
    } else if (tile->mark == FS_MARK_DIAGONAL) {
        print_cell(screen, '\\', 246, false);
    } else if (tile->mark != FS_MARK_VALUE) {
        print_cell(screen, ' ', -1, true);
    } else {
        size_t shade = 0;
        while (fs_scale_position(&screen->map.scale, tile->value) < shades[shade].from)
            shade++;
        print_cell(screen, shades[shade].glyph, shades[shade].colour, false);
    }
}

static int pointer(const struct screen *screen, uint32_t rail, uint32_t band, enum fs_side side)
{
    const char *glyphs = side == FS_TX ? " ?>" : " ?^";
    return glyphs[fs_scene_band_flag(screen->scene, band, screen->map.grid.span, rail, side)];
}

static uint32_t panel_columns(const struct screen *screen)
{
    return FS_MAX(screen->map.grid.columns * screen->tile_columns, (uint32_t)strlen("rail 10"));
}

static void print_column_pointers(const struct screen *screen, uint32_t first, uint32_t end)
{
    int pending = (int)screen->name_columns;
    bool any = false;
    for (uint32_t rail = first; rail < end; rail++) {
        pending += GAP;
        for (uint32_t at = 0; at < panel_columns(screen); at++, pending++) {
            uint32_t column = at / screen->tile_columns;
            bool starts = at % screen->tile_columns == 0 && column < screen->map.grid.columns;
            int glyph = starts ? pointer(screen, rail, column, FS_RX) : ' ';
            if (glyph == ' ')
                continue;
            fprintf(screen->stream, "%*s%c", pending, "", glyph);
            pending = -1;
            any = true;
        }
    }
    if (any)
        fputc('\n', screen->stream);
}

static void print_rails(const struct screen *screen, uint32_t first, uint32_t end)
{
    const struct fs_grid *grid = &screen->map.grid;
    FILE *stream = screen->stream;
    int spare = (int)(panel_columns(screen) - grid->columns * screen->tile_columns);
    int pending = (int)screen->name_columns;
    for (uint32_t rail = first; rail < end; rail++) {
        fprintf(stream, "%*s", pending + GAP, "");
        pending = (int)panel_columns(screen) - fprintf(stream, "rail %u", rail);
    }
    fputc('\n', stream);
    for (uint32_t row = 0; row < grid->rows; row++) {
        char name[FS_NAME_SIZE];
        uint32_t columns =
            printable_name(screen->scene, screen->scene->node_at[row * grid->span], name);
        fprintf(stream, "%*s%s", (int)(screen->name_columns - columns), "", name);
        for (uint32_t rail = first; rail < end; rail++) {
            fprintf(stream, "%*c", GAP + (rail > first ? spare : 0),
                    pointer(screen, rail, row, FS_TX));
            for (uint32_t column = 0; column < grid->columns; column++)
                print_tile(screen, fs_grid_tile(grid, rail, row, column));
        }
        fputc('\n', stream);
    }
    print_column_pointers(screen, first, end);
}

/* Prints a tile, if there is one, and its meaning, on a new line where this one is full. */
static void print_entry(const struct screen *screen, const struct fs_tile *tile, const char *text,
                        uint32_t *used)
{
    uint32_t width = (uint32_t)strlen(text) + (tile ? screen->tile_columns + 1 : 0);
    bool wraps = *used > 0 && *used + GAP + width > screen->width;
    fputs(wraps ? "\n" : *used ? "  " : "", screen->stream);
    *used = wraps || *used == 0 ? width : *used + GAP + width;
    if (tile)
        print_tile(screen, tile);
    fprintf(screen->stream, "%s%s", tile ? " " : "", text);
}

static void print_key(const struct screen *screen)
{
    const struct fs_run *run = screen->scene->run;
    const struct fs_scale *scale = &screen->map.scale;
    uint32_t used = 0;
    char text[80];
    for (size_t i = 0; i < FS_COUNT(shades); i++) {
        bool last = i + 1 == FS_COUNT(shades);
        snprintf(text, sizeof text, "%s%s%s%s", last ? "<" : ">=",
                 fs_scale_number(scale, shades[i - last].from * scale->high).text,
                 i == 0 ? " " : "", i == 0 ? scale->unit : "");
        struct fs_tile tile = {(float)((shades[i].from + 0.01) * scale->high), FS_MARK_VALUE};
        print_entry(screen, &tile, text, &used);
    }
    print_entry(screen, &(struct fs_tile){.mark = FS_MARK_FAILED}, "failed", &used);
    print_entry(screen, NULL, "blank: not measured", &used);
    if (memchr(screen->scene->flags, FS_FLAG_STRAGGLER, fs_port_side_count(run)))
        print_entry(screen, NULL, "> ^ straggler", &used);
    if (memchr(screen->scene->flags, FS_FLAG_SUSPECT, fs_port_side_count(run)))
        print_entry(screen, NULL, "? suspect", &used);
    print_entry(screen, NULL, "rows send, columns receive", &used);
    snprintf(text, sizeof text, "%u nodes a row", screen->map.grid.span);
    if (screen->map.grid.span > 1)
        print_entry(screen, NULL, text, &used);
    snprintf(text, sizeof text, "source: %s", fs_source_titles[run->source]);
    print_entry(screen, NULL, text, &used);
    if (!run->finished)
        print_entry(screen, NULL, "partial run", &used);
    fputc('\n', screen->stream);
}

static bool print_screen(struct screen *screen)
{
    const struct fs_run *run = screen->scene->run;
    for (uint32_t node = 0; node < run->node_count; node++) {
        char name[FS_NAME_SIZE];
        uint32_t columns = printable_name(screen->scene, node, name);
        screen->name_columns = FS_MAX(screen->name_columns, columns);
    }
    uint32_t room = screen->width - screen->name_columns;
    uint32_t max_tiles = FS_MIN(run->rail_count <= 2 ? 32 : 16, room - GAP);
    if (!fs_heatmap_bandwidth(&screen->map, screen->scene, max_tiles, false))
        return false;
    screen->tile_columns = run->rail_count * (2 * screen->map.grid.columns + GAP) <= room ? 2 : 1;
    uint32_t across = FS_MAX(room / (panel_columns(screen) + GAP), 1);
    for (uint32_t first = 0; first < run->rail_count; first += across)
        print_rails(screen, first, FS_MIN(first + across, run->rail_count));
    print_key(screen);
    return true;
}

bool fs_render_terminal(const struct fs_run *run, const struct fs_verdict *verdict, FILE *stream,
                        struct fs_error *error)
{
    if (run->cell_count == 0)
        return true;
    struct fs_scene *scene = fs_scene_create(run, verdict);
    struct screen screen = {.stream = stream,
                            .scene = scene,
                            .colour = wants_colour(stream),
                            .width = terminal_width(stream)};
    bool done = scene && print_screen(&screen);
    free(screen.map.grid.tiles);
    fs_scene_destroy(scene);
    return done ? fs_flush(stream, "the heatmap", error) : FS_NO_MEMORY(error);
}
