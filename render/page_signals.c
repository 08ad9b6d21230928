/* What was read from the switches: totals, and over time the series that matter most. */
#include <math.h>
#include <stdlib.h>

#include "render/pack.h"
#include "render/page.h"
#include "store/samples.h"
#include "text/json.h"

#define MOST_SERIES 80000
#define MOST_DRAWN 2000
#define BINS 120
#define TELLING_DECIBELS 2

struct series {
    uint32_t port;
    uint8_t signal;
    int8_t number;
    uint8_t rank;          /* lower matters more */
    bool spoilt;           /* a sample had no exact value */
    float low, high, last; /* of a level; a counter has its sum in `high` */
    uint32_t next_bin;     /* the first that a level's last value has not yet reached */
};

struct gathering {
    const struct fs_watched *watched;
    struct series *items;
    size_t count, capacity, drawn;
    struct fs_index index;
    bool *shown, *suspect; /* by port */
    double start, end;
    float *bins;
};

static uint64_t key_of(uint32_t port, uint8_t signal, int8_t number)
{
    return (uint64_t)port << 16 | (uint64_t)signal << 8 | (uint8_t)number;
}

static bool add_up(void *context, const struct fs_sample *sample, struct fs_error *error)
{
    struct gathering *all = context;
    if (!all->shown[sample->port])
        return true;
    uint64_t key = key_of(sample->port, sample->signal, sample->number);
    int at = fs_index_find(&all->index, key);
    if (at < 0) {
        at = (int)all->count;
        if (!FS_RESERVE(all->items, all->capacity, all->count + 1) ||
            !fs_index_set(&all->index, key, at))
            return FS_NO_MEMORY(error);
        all->items[all->count++] = (struct series){sample->port, sample->signal, sample->number,
                                                   .low = NAN,   .high = NAN,    .last = NAN};
    }
    struct series *series = &all->items[at];
    float value = sample->state <= FS_SAMPLE_WRAPPED ? (float)sample->value : NAN;
    series->spoilt |= sample->state != FS_SAMPLE_READ;
    if (fs_switch_signal_is_level(sample->signal)) {
        series->low = fminf(series->low, value);
        series->high = fmaxf(series->high, value);
    } else {
        series->high = fmaxf(series->high, 0) + fmaxf(value, 0);
    }
    all->start = fmin(all->start, sample->at - sample->seconds);
    all->end = fmax(all->end, sample->at);
    return true;
}

/* Damage first, then congestion, then load, then what never changed; the ends of faults lead. */
static uint8_t rank_of(const struct gathering *all, const struct series *series)
{
    bool level = fs_switch_signal_is_level(series->signal);
    bool moved = series->spoilt || series->high > (level ? series->low : 0);
    bool light = series->signal == FS_SWITCH_RX_DBM || series->signal == FS_SWITCH_TX_DBM;
    bool damage = light ? series->high - series->low >= TELLING_DECIBELS
                        : series->signal >= (level ? FS_SWITCH_LINK_UP : FS_SWITCH_RX_ERRORS);
    bool congestion = !level && series->signal > FS_SWITCH_TX_BYTES;
    int rank = !moved ? 3 : damage ? 0 : congestion ? 1 : 2;
    return (uint8_t)(all->suspect[series->port] ? rank : 4 + rank);
}

static int compare_series(const void *left, const void *right)
{
    const struct series *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank - b->rank;
    float first = fmaxf(a->high, -INFINITY), second = fmaxf(b->high, -INFINITY);
    return (first < second) - (first > second);
}

static double bin_at(const struct gathering *all, double time)
{
    return FS_CLAMP(BINS * (time - all->start) / (all->end - all->start), 0, BINS);
}

static void hold_level(struct series *series, float *bins, uint32_t end)
{
    for (; series->next_bin < end; series->next_bin++)
        bins[series->next_bin] = series->last;
}

/* A bin shows a level's worst, and a counter's mean rate. */
static bool draw(void *context, const struct fs_sample *sample, struct fs_error *error)
{
    (void)error;
    struct gathering *all = context;
    int at = fs_index_find(&all->index, key_of(sample->port, sample->signal, sample->number));
    if (at < 0)
        return true;
    float *bins = &all->bins[(size_t)at * BINS];
    float value = sample->state <= FS_SAMPLE_WRAPPED ? (float)sample->value : NAN;
    double from = bin_at(all, sample->at - sample->seconds), to = bin_at(all, sample->at);
    uint32_t last = FS_MIN((uint32_t)to, BINS - 1);
    if (fs_switch_signal_is_level(sample->signal)) {
        bool low_is_bad = sample->signal == FS_SWITCH_RX_DBM ||
                          sample->signal == FS_SWITCH_TX_DBM || sample->signal >= FS_SWITCH_LINK_UP;
        hold_level(&all->items[at], bins, last + 1);
        bins[last] = (low_is_bad ? fminf : fmaxf)(bins[last], value);
        all->items[at].last = value;
        return true;
    }
    for (uint32_t bin = FS_MIN((uint32_t)from, last); bin <= last; bin++) {
        double share = to > from ? (fmin(to, bin + 1) - fmax(from, bin)) / (to - from) : 1;
        if (share > 0)
            bins[bin] += (float)(value * share * BINS / (all->end - all->start));
    }
    return true;
}

static void mark_end(struct gathering *all, const char *name, const char *port)
{
    int at = *name ? fs_watched_find_port(all->watched, name, port) : FS_NONE;
    if (at >= 0)
        all->suspect[at] = true;
}

static void mark_ports(struct gathering *all, const struct fs_focus *focus)
{
    const struct fs_watched *watched = all->watched;
    bool shown[FS_MAX_SWITCHES] = {false};
    for (size_t i = 0; i < focus->fabric.switch_count; i++) {
        int owner = fs_names_find(&watched->switch_names, focus->fabric.switches[i].name);
        if (owner >= 0 && owner < FS_MAX_SWITCHES)
            shown[owner] |= focus->fabric.switches[i].shown;
    }
    for (size_t port = 0; port < watched->port_count; port++)
        all->shown[port] =
            !fs_focus_is_narrow(focus) || shown[watched->ports[port].owner % FS_MAX_SWITCHES];
    for (size_t i = 0; i < focus->verdict.finding_count; i++) {
        const struct fs_finding_cables *cables = &focus->verdict.findings[i].cables;
        mark_end(all, cables->far_end.name, cables->far_end.port);
        mark_end(all, cables->device, "");
        for (size_t j = 0; j < 2 * cables->count; j++) {
            const struct fs_cable_end *end =
                &focus->verdict.cables.items[cables->items[j / 2].cable].ends[j % 2];
            mark_end(all, end->name, end->port);
        }
    }
}

/* Leaves in the index only the series to be drawn. */
static bool choose_series(struct gathering *all)
{
    for (size_t i = 0; i < all->count; i++)
        all->items[i].rank = rank_of(all, &all->items[i]);
    if (all->count > 0)
        qsort(all->items, all->count, sizeof *all->items, compare_series);
    fs_index_clear(&all->index);
    for (; all->drawn < FS_MIN(all->count, MOST_DRAWN) && all->end > all->start; all->drawn++) {
        const struct series *series = &all->items[all->drawn];
        if (!fs_index_set(&all->index, key_of(series->port, series->signal, series->number),
                          (int)all->drawn))
            return false;
    }
    all->bins = calloc(all->drawn * BINS + 1, sizeof *all->bins);
    return all->bins != NULL;
}

static json_t *switches_json(const struct gathering *all)
{
    json_t *switches = json_array(), *ports = json_array();
    for (size_t i = 0; i < all->watched->switch_count; i++) {
        const struct fs_watched_switch *item = &all->watched->switches[i];
        switches = fs_json_append(
            switches, json_pack("{so so sI sI sf sf}", "name", fs_pack_text(item->name), "problem",
                                fs_pack_text(item->problem), "reads", (json_int_t)item->reads,
                                "failures", (json_int_t)item->failures, "first",
                                fmax(item->first_read, 0), "last", fmax(item->last_read, 0)));
    }
    for (size_t i = 0; i < all->watched->port_count; i++) {
        const struct fs_watched_port *port = &all->watched->ports[i];
        ports = fs_json_append(ports, json_pack("[ioi]", (int)port->owner, fs_pack_text(port->name),
                                                all->shown[i] ? (int)port->signals : 0));
    }
    return json_pack("{so so}", "switches", switches, "ports", ports);
}

static json_t *signals_json(struct gathering *all)
{
    struct fs_pack rows = {0}, bins = {0};
    for (size_t i = 0; i < FS_MIN(all->count, MOST_SERIES); i++) {
        struct series *series = &all->items[i];
        fs_pack_integer(&rows, series->port, 3);
        fs_pack_integer(&rows, series->signal, 1);
        fs_pack_integer(&rows, (uint8_t)(series->number + 1), 1);
        fs_pack_integer(&rows, (uint64_t)series->rank << 1 | series->spoilt, 1);
        fs_pack_float(&rows, series->low);
        fs_pack_float(&rows, series->high);
        if (i < all->drawn && fs_switch_signal_is_level(series->signal))
            hold_level(series, &all->bins[i * BINS], BINS);
    }
    for (size_t i = 0; i < all->drawn * BINS; i++)
        fs_pack_float(&bins, all->bins[i]);
    json_t *kinds = json_array();
    for (unsigned signal = 0; signal < FS_SWITCH_SIGNAL_COUNT; signal++)
        kinds = fs_json_append(kinds, json_pack("{ss sb}", "name", fs_switch_signal_names[signal],
                                                "level", fs_switch_signal_is_level(signal)));
    return json_pack("{so so sf sf si sb so so}", "kinds", kinds, "watched", switches_json(all),
                     "start", all->drawn ? all->start : 0, "end", all->drawn ? all->end : 0,
                     "length", BINS, "cut", all->count > MOST_SERIES, "rows", fs_pack_end(&rows),
                     "bins", fs_pack_end(&bins));
}

json_t *fs_page_signals(struct fs_store *store, const struct fs_focus *focus,
                        struct fs_error *error)
{
    struct fs_watched watched = {0};
    struct gathering all = {.watched = &watched, .start = INFINITY, .end = -INFINITY};
    int64_t id = focus->run.id;
    bool done = fs_store_load_watched(store, id, &watched, error);
    all.shown = calloc(watched.port_count + 1, sizeof *all.shown);
    all.suspect = calloc(watched.port_count + 1, sizeof *all.suspect);
    done = done && ((all.shown && all.suspect) || FS_NO_MEMORY(error));
    if (done && watched.port_count > 0) {
        mark_ports(&all, focus);
        done = fs_store_scan_samples(store, id, &watched, 0, add_up, &all, error) &&
               (choose_series(&all) || FS_NO_MEMORY(error)) &&
               fs_store_scan_samples(store, id, &watched, 0, draw, &all, error);
    }
    json_t *json = done ? signals_json(&all) : NULL;
    if (done && !json)
        (void)FS_NO_MEMORY(error);
    fs_index_clear(&all.index);
    free(all.items);
    free(all.shown);
    free(all.suspect);
    free(all.bins);
    fs_watched_clear(&watched);
    return json;
}
