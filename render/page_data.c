/* What the page's scripts draw. page/data.js describes and reads every key. */
#include <math.h>

#include "base/clock.h"
#include "present/pattern.h"
#include "render/pack.h"
#include "render/page.h"

#define PALETTE_SIZE 256
#define COUNTER_TEXT_BYTES 31
#define MIN_COUNTER_ROWS 10000

/* Returns the array, or NULL if either is NULL. Takes both references. */
static json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *names_json(const char *const *names, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        array = append(array, fs_pack_text(names[i] ? names[i] : ""));
    return array;
}

static json_t *scale_json(const struct fs_scale *scale)
{
    struct fs_pack palette = {0};
    for (size_t i = 0; i < PALETTE_SIZE; i++)
        fs_pack_integer(&palette, fs_scale_colour(scale, (double)i / (PALETTE_SIZE - 1)), 3);
    json_t *ticks = json_array();
    for (size_t i = 0; i < scale->tick_count; i++)
        ticks = append(ticks, json_real(scale->ticks[i]));
    return json_pack("{sf sf sb ss sf so so}", "low", scale->low, "high", scale->high,
                     "logarithmic", scale->logarithmic, "unit", scale->unit, "factor",
                     scale->factor, "ticks", ticks, "palette", fs_pack_end(&palette));
}

static json_t *map_json(const struct fs_heatmap *map)
{
    const struct fs_grid *grid = &map->grid;
    struct fs_pack tiles = {0};
    for (size_t i = 0; i < fs_grid_size(grid); i++)
        if (grid->tiles[i].mark == FS_MARK_VALUE)
            fs_pack_brief(&tiles, grid->tiles[i].value);
        else
            fs_pack_integer(&tiles, grid->tiles[i].mark, 2);
    return json_pack("{ss ss ss ss so sb si si si so so}", "name", map->name, "title", map->title,
                     "note", map->note.text, "absence", map->absence, "sides",
                     names_json(map->sides, FS_SIDES), "byPort", grid->by_port, "span",
                     (int)grid->span, "rows", (int)grid->rows, "columns", (int)grid->columns,
                     "scale", scale_json(&map->scale), "tiles", fs_pack_end(&tiles));
}

static json_t *maps_json(const struct fs_heatmaps *maps)
{
    json_t *array = json_array();
    for (size_t i = 0; i < maps->count; i++)
        array = append(array, map_json(&maps->items[i]));
    return array;
}

static json_t *marks_json(void)
{
    json_t *array = json_array();
    for (size_t mark = 0; mark < FS_MARK_COUNT; mark++)
        array = append(array, json_pack("{ss si}", "name", fs_mark_names[mark], "colour",
                                        (int)fs_mark_colours[mark]));
    return array;
}

static json_t *nodes_json(const struct fs_scene *scene)
{
    json_t *array = json_array();
    for (uint32_t at = 0; at < scene->run->node_count; at++) {
        const struct fs_node *node = &scene->run->nodes[scene->node_at[at]];
        char label[FS_NAME_SIZE];
        fs_scene_name(scene, scene->node_at[at], label);
        array =
            append(array, json_pack("{so so so ss so}", "name", fs_pack_text(node->name), "label",
                                    fs_pack_text(label), "leaf", fs_pack_text(node->leaf), "state",
                                    fs_node_state_names[node->state], "detail",
                                    fs_pack_text(node->detail)));
    }
    return array;
}

static json_t *steps_json(const struct fs_run *run)
{
    struct fs_pack pack = {0};
    for (size_t i = 0; i < run->step_count; i++) {
        const struct fs_step *step = &run->steps[i];
        fs_pack_integer(&pack, (uint64_t)fmin(fmax(step->started_at * 1e3, 0), 1e14), 6);
        fs_pack_brief(&pack, fs_seconds(step->nanoseconds));
        fs_pack_integer(&pack, step->phase, 1);
    }
    return fs_pack_end(&pack);
}

static json_t *counters_json(const struct fs_timeline *timeline)
{
    struct fs_pack pack = {0};
    for (size_t i = 0; i < timeline->count; i++) {
        const struct fs_counter *row = &timeline->rows[i];
        fs_pack_integer(&pack, timeline->scene->position_of[row->node], 2);
        fs_pack_integer(&pack, row->rail, 1);
        fs_pack_integer(&pack, row->delta.signal, 1);
        fs_pack_integer(&pack, (uint64_t)(row->delta.priority + 1) << 4 | row->delta.state, 1);
        fs_pack_integer(&pack, row->first_step, 4);
        fs_pack_integer(&pack, row->last_step, 4);
        fs_pack_integer(&pack, row->delta.value, 8);
        fs_pack_brief(&pack, fs_seconds(row->nanoseconds));
    }
    return json_pack("{s[ii] so}", "spans", (int)timeline->spans[0], (int)timeline->spans[1],
                     "rows", fs_pack_end(&pack));
}

static json_t *words_json(const struct fs_run *run)
{
    return json_pack("{so so so so}", "phases", names_json(fs_phase_names, FS_PHASE_COUNT),
                     "statuses", names_json(fs_status_names, FS_STATUS_COUNT), "signals",
                     names_json(fs_signal_names, FS_SIGNAL_COUNT), "errors",
                     names_json((const char *const *)run->errors, FS_COUNT(run->errors)));
}

static size_t room_left(const json_t *data, size_t max_bytes)
{
    size_t used = json_dumpb(data, NULL, 0, JSON_COMPACT);
    return max_bytes - FS_MIN(used, max_bytes);
}

/* Readings get up to two thirds of the room that the rest leaves, and counters what remains. */
static bool add_details(json_t *data, const struct fs_page *page, size_t max_bytes)
{
    json_t *readings = fs_page_readings(page->scene, room_left(data, max_bytes) / 3 * 2);
    if (json_object_set_new(data, "readings", readings) != 0)
        return false;
    size_t rows = room_left(data, max_bytes) / COUNTER_TEXT_BYTES;
    fs_timeline_shrink(page->timeline, FS_MAX(rows, MIN_COUNTER_ROWS));
    return json_object_set_new(data, "counters", counters_json(page->timeline)) == 0;
}

json_t *fs_page_data(const struct fs_page *page, size_t max_bytes)
{
    const struct fs_scene *scene = page->scene;
    const struct fs_pattern_result *pattern = scene->verdict->pattern;
    /* clang-format off */
    json_t *data = json_pack("{si sb sb so so so so so so so so so so so sO}",
        "rails", (int)scene->run->rail_count,
        "judgedSpeed", fs_verdict_judged_speed(scene->verdict),
        "paired", page->focus->whole_run->cell_count > 0,
        "pattern", pattern ? fs_pattern_json(pattern, page->focus->whole_run) : json_null(),
        "hosts", fs_page_hosts(page),
        "words", words_json(scene->run),
        "marks", marks_json(),
        "nodes", nodes_json(scene),
        "ports", fs_page_ports(scene),
        "maps", maps_json(page->maps),
        "steps", steps_json(scene->run),
        "histogram", page->maps->count ? fs_page_rates(page) : json_null(),
        "faults", fs_page_faults(page),
        "fabric", fs_page_fabric(page),
        "signals", page->signals);
    /* clang-format on */
    if (data && add_details(data, page, max_bytes))
        return data;
    json_decref(data);
    return NULL;
}
