#include "switches/view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/random.h"
#include "base/text.h"
#include "text/textfile.h"

#define DARK_DBM (-40)

void fs_take_text(char *target, size_t size, const char *text)
{
    struct fs_safe_text safe;
    FS_COPY(safe.text, text);
    char *trimmed = fs_trim(safe.text);
    fs_name_scrub(trimmed);
    fs_copy(target, size, trimmed);
}

static int add_key(struct fs_names *keys, const char *key, struct fs_error *error)
{
    int number = fs_names_add(keys, key);
    if (number >= 0 && number < FS_MAX_VIEW_PORTS)
        return number;
    fs_error_set(error, "its reply does not end: it has over %d interfaces or neighbours",
                 FS_MAX_VIEW_PORTS);
    return -1;
}

int fs_view_port(struct fs_view *view, const char *key, struct fs_error *error)
{
    if (!FS_RESERVE(view->ports, view->port_capacity, view->head.port_count + 1)) {
        fs_error_set(error, "out of memory");
        return -1;
    }
    int number = add_key(&view->port_keys, key, error);
    if (number == (int)view->head.port_count)
        view->ports[view->head.port_count++] = (struct fs_seen_port){0};
    return number;
}

struct fs_neighbour *fs_view_neighbour(struct fs_view *view, const char *key,
                                       struct fs_error *error)
{
    if (!FS_RESERVE(view->neighbours, view->neighbour_capacity, view->head.neighbour_count + 1)) {
        fs_error_set(error, "out of memory");
        return NULL;
    }
    int number = add_key(&view->neighbour_keys, key, error);
    if (number == (int)view->head.neighbour_count)
        view->neighbours[view->head.neighbour_count++] = (struct fs_neighbour){0};
    return number < 0 ? NULL : &view->neighbours[number];
}

/* An empty cage reads as the largest integer, or as absolute zero. */
static bool is_plausible(unsigned signal, double level)
{
    if (signal == FS_SWITCH_RX_DBM || signal == FS_SWITCH_TX_DBM)
        return level <= 30;
    if (signal == FS_SWITCH_CELSIUS)
        return level > -60 && level < 200;
    return level >= 0 && level < 1e15 && (signal != FS_SWITCH_LINK_GBPS || level > 0);
}

bool fs_view_add_value(struct fs_view *view, struct fs_value value, struct fs_error *error)
{
    if (fs_switch_signal_is_level(value.signal)) {
        if (!is_plausible(value.signal, value.level))
            return true;
        if (value.signal != FS_SWITCH_CELSIUS)
            value.level = fmax(value.level, DARK_DBM);
    }
    if (view->head.value_count == FS_MAX_VIEW_VALUES)
        return FS_FAIL(error, "its reply does not end: it has over %d values", FS_MAX_VIEW_VALUES);
    if (!FS_RESERVE(view->values, view->value_capacity, view->head.value_count + 1))
        return FS_NO_MEMORY(error);
    value.order = (uint32_t)view->head.value_count;
    view->values[view->head.value_count++] = value;
    return true;
}

struct fs_value fs_row_value(const struct fs_map_row *row, const struct fs_captures *captures,
                             const char *origin, uint64_t count, double level)
{
    uint64_t hash = 0;
    for (; *origin; origin++)
        hash = hash * 257 + (unsigned char)*origin;
    struct fs_value value = {.origin = (uint32_t)fs_mix(hash),
                             .signal = (uint8_t)row->meaning,
                             .tier = row->tier,
                             .number = captures->number};
    if (row->meaning == FS_SWITCH_LINK_UP)
        value.level = level == 1;
    else if (fs_switch_signal_is_level(row->meaning))
        value.level = level * row->scale;
    else
        value.count = row->scale == 1 ? count : (uint64_t)fmin((double)count * row->scale, 0x1p63);
    return value;
}

bool fs_modules_add(struct fs_modules *modules, const char *key, struct fs_value value,
                    struct fs_error *error)
{
    if (modules->count == FS_MAX_VIEW_VALUES)
        return FS_FAIL(error, "its reply does not end: it has over %d values", FS_MAX_VIEW_VALUES);
    int number = add_key(&modules->keys, key, error);
    if (number < 0)
        return false;
    if (!FS_RESERVE(modules->values, modules->capacity, modules->count + 1))
        return FS_NO_MEMORY(error);
    value.port = (uint32_t)number;
    modules->values[modules->count++] = value;
    return true;
}

void fs_modules_clear(struct fs_modules *modules)
{
    fs_names_clear(&modules->keys);
    free(modules->values);
}

static int compare_values(const void *left, const void *right)
{
    const struct fs_value *a = left, *b = right;
    const int64_t differences[] = {
        (int64_t)a->port - b->port, a->signal - b->signal,          a->tier - b->tier,
        a->number - b->number,      (int64_t)a->origin - b->origin, (int64_t)b->order - a->order};
    for (size_t i = 0; i < FS_COUNT(differences); i++)
        if (differences[i])
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

static void merge(struct fs_value *into, const struct fs_value *value)
{
    if (into->origin == value->origin)
        return;
    into->origin = value->origin;
    into->is_narrow |= value->is_narrow;
    into->is_saturated |= value->is_saturated;
    if (fs_switch_signal_is_level(value->signal))
        into->level = fmax(into->level, value->level);
    else
        into->count += value->count;
}

void fs_view_settle(struct fs_view *view, const struct fs_switch_map *map)
{
    for (size_t i = 0; i < view->head.port_count; i++)
        view->ports[i].skipped |= fs_map_skips_port(map, view->ports[i].name);
    if (view->head.value_count == 0)
        return;
    qsort(view->values, view->head.value_count, sizeof *view->values, compare_values);
    size_t kept = 0;
    for (size_t i = 0; i < view->head.value_count; i++) {
        const struct fs_value *value = &view->values[i];
        struct fs_value *last = kept ? &view->values[kept - 1] : NULL;
        bool same_signal = last && last->port == value->port && last->signal == value->signal;
        if (view->ports[value->port].skipped || (same_signal && last->tier != value->tier))
            continue;
        if (same_signal && last->number == value->number)
            merge(last, value);
        else
            view->values[kept++] = *value;
    }
    view->head.value_count = kept;
}

static void write_items(const void *items, size_t size, size_t count, FILE *stream)
{
    if (count > 0)
        fwrite(items, size, count, stream);
}

void fs_view_write(const struct fs_view *view, FILE *stream)
{
    write_items(&view->head, sizeof view->head, 1, stream);
    write_items(view->ports, sizeof *view->ports, view->head.port_count, stream);
    write_items(view->neighbours, sizeof *view->neighbours, view->head.neighbour_count, stream);
    write_items(view->values, sizeof *view->values, view->head.value_count, stream);
}

static void *take_items(const char **bytes, size_t size)
{
    void *items = malloc(size + 1);
    if (items)
        memcpy(items, *bytes, size);
    *bytes += size;
    return items;
}

bool fs_view_read(struct fs_view *view, const char *bytes, size_t size)
{
    struct fs_view_head head;
    if (size < sizeof head)
        return false;
    memcpy(&head, bytes, sizeof head);
    size_t ports = head.port_count * sizeof *view->ports;
    size_t neighbours = head.neighbour_count * sizeof *view->neighbours;
    size_t values = head.value_count * sizeof *view->values;
    if (size != sizeof head + ports + neighbours + values)
        return false;
    bytes += sizeof head;
    view->head = head;
    view->ports = take_items(&bytes, ports);
    view->neighbours = take_items(&bytes, neighbours);
    view->values = take_items(&bytes, values);
    return view->ports && view->neighbours && view->values;
}

void fs_view_clear(struct fs_view *view)
{
    free(view->ports);
    free(view->neighbours);
    free(view->values);
    fs_names_clear(&view->port_keys);
    fs_names_clear(&view->neighbour_keys);
    *view = (struct fs_view){0};
}
