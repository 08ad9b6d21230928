#include "history/diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "history/run_json.h"
#include "history/sides.h"
#include "history/trend.h"
#include "text/json.h"

#define NOISE_SIGMAS 4
#define ERROR_FACTOR 4

static json_t *change_json(const struct side *side, uint32_t port, const char *what, json_t *before,
                           json_t *after)
{
    uint32_t rails = side->run->rail_count;
    return json_pack("{so si ss so so}", "node", fs_json_label(side->run->nodes[port / rails].name),
                     "rail", (int)(port % rails), "what", what, "before", before, "after", after);
}

/* A port's figure in both runs; NAN for the earlier if the port is new. */
static void both_values(const struct side sides[SIDES], uint32_t port, enum fs_figure figure,
                        float values[SIDES])
{
    int twin = sides[AFTER].twin[port];
    values[BEFORE] = twin < 0 ? NAN : sides[BEFORE].profile.figures[twin][figure];
    values[AFTER] = sides[AFTER].profile.figures[port][figure];
}

/* How the typical port's rate moved, as a logarithm, and how far others stray from that. */
struct shift {
    float before_gbps, typical, noise;
    size_t ports;
};

static bool find_shift(const struct side sides[SIDES], struct shift *shift)
{
    float *changes = calloc(4 * (size_t)sides[AFTER].ports + 1, sizeof *changes);
    if (!changes)
        return false;
    float *earlier = changes + 2 * (size_t)sides[AFTER].ports;
    size_t count = 0;
    for (uint32_t port = 0; port < sides[AFTER].ports; port++) {
        size_t count_before = count;
        for (enum fs_figure figure = 0; fs_figure_is_rate(figure); figure++) {
            float values[SIDES];
            both_values(sides, port, figure, values);
            earlier[count] = values[BEFORE];
            changes[count] = logf(values[AFTER] / values[BEFORE]);
            count += isfinite(changes[count]) != 0;
        }
        shift->ports += count > count_before;
    }
    shift->before_gbps = fs_quantile(earlier, count, 0.5);
    shift->typical = fs_quantile(changes, count, 0.5);
    shift->noise = (float)M_SQRT2 * fs_trend_noise(changes, count);
    free(changes);
    return true;
}

static bool stands_out(const struct side sides[SIDES], enum fs_figure figure,
                       const float values[SIDES], const struct shift *shift, double least)
{
    if (fs_figure_is_rate(figure)) {
        double change = logf(values[AFTER] / values[BEFORE]);
        /* The few ports of a recheck have no peers to be set against. */
        bool recheck =
            sides[BEFORE].run->mode == FS_MODE_NODES || sides[AFTER].run->mode == FS_MODE_NODES;
        return fabs(change) >= least &&
               (recheck ||
                fabs(change - shift->typical) >= fmax(least / 2, NOISE_SIGMAS * shift->noise));
    }
    double floor = fs_figures[figure].negligible /
                   fmin(sides[BEFORE].profile.seconds, sides[AFTER].profile.seconds);
    return fabs(log((values[AFTER] + floor) / (values[BEFORE] + floor))) >= log(ERROR_FACTOR);
}

static json_t *figures_json(const struct side sides[SIDES], const struct shift *shift, double least)
{
    json_t *list = json_array();
    for (uint32_t port = 0; port < sides[AFTER].ports; port++) {
        for (enum fs_figure figure = 0; figure < FS_FIGURE_COUNT; figure++) {
            float values[SIDES];
            both_values(sides, port, figure, values);
            if (stands_out(sides, figure, values, shift, least))
                list =
                    fs_json_append(list, change_json(&sides[AFTER], port, fs_figures[figure].name,
                                                     fs_json_measure(values[BEFORE]),
                                                     fs_json_measure(values[AFTER])));
        }
    }
    return list;
}

/* Readings that move by themselves, such as temperature and light levels, are not listed. */
static const char *const inventory_items[] = {"state",      "guid",      "node",   "link_gbps",
                                              "mtu",        "firmware",  "driver", "board",
                                              "link_width", "fec",       "eee",    "pfc_priorities",
                                              "pcie_link",  "numa_node", "optic",  "optic_serial"};

static const char *item_text(const struct side *side, int port, const char *item, char buffer[32])
{
    const struct fs_port_info *info = port < 0 ? NULL : info_at(side, (uint32_t)port);
    if (strcmp(item, "state") == 0)
        return fs_port_state_names[info ? info->state : FS_PORT_ABSENT];
    if (!info)
        return NULL;
    if (strcmp(item, "guid") == 0)
        return *info->guid ? info->guid : NULL;
    if (strcmp(item, "node") == 0)
        return side->run->nodes[(uint32_t)port / side->run->rail_count].name;
    if (strcmp(item, "mtu") != 0 && strcmp(item, "link_gbps") != 0)
        return fs_facts_get(&side->run->ports[port].facts, item);
    double number = strcmp(item, "mtu") == 0 ? info->mtu : info->link_gbps;
    snprintf(buffer, 32, "%g", number);
    return number > 0 ? buffer : NULL;
}

/* What one run could not read is unknown, not changed. */
static json_t *add_items(json_t *list, const struct side sides[SIDES], int before, int after)
{
    for (size_t i = 0; i < FS_COUNT(inventory_items); i++) {
        char buffers[SIDES][32];
        const char *was = item_text(&sides[BEFORE], before, inventory_items[i], buffers[BEFORE]);
        const char *is = item_text(&sides[AFTER], after, inventory_items[i], buffers[AFTER]);
        if (was && is && strcmp(was, is) != 0)
            list = fs_json_append(
                list, change_json(&sides[after >= 0], (uint32_t)(after >= 0 ? after : before),
                                  inventory_items[i], fs_json_label(was), fs_json_label(is)));
    }
    return list;
}

static json_t *inventory_json(const struct side sides[SIDES])
{
    json_t *list = json_array();
    for (int i = AFTER; i >= BEFORE; i--) {
        for (uint32_t port = 0; port < sides[i].ports; port++) {
            int twin = sides[i].twin[port];
            bool lone = twin < 0 && info_at(&sides[i], port)->state != FS_PORT_ABSENT &&
                        sides[i].same_node[port / sides[i].run->rail_count] >= 0;
            if (i == AFTER && (twin >= 0 || lone))
                list = add_items(list, sides, twin, (int)port);
            else if (lone)
                list = add_items(list, sides, (int)port, -1);
        }
    }
    return list;
}

static json_t *lone_nodes_json(const struct side *side)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < side->run->node_count; i++)
        if (side->same_node[i] < 0)
            list = fs_json_append(list, fs_json_label(side->run->nodes[i].name));
    return list;
}

static json_t *settings_json(const struct fs_run *before, const struct fs_run *after)
{
    json_t *list = json_array();
    size_t at = 0;
    for (const char *name; (name = fs_next_mismatch(before, after, &at));)
        list = fs_json_append(list,
                              json_pack("{ss so so}", "what", name, "before",
                                        fs_json_label(fs_comparison_setting(before, name)), "after",
                                        fs_json_label(fs_comparison_setting(after, name))));
    return list;
}

static json_t *side_json(const struct side *side, double typical_gbps)
{
    json_t *run = fs_json_set(fs_run_json(side->run), "status",
                              json_string(fs_verdict_status_names[side->verdict->status]));
    return fs_json_set(run, "typical_gbps", fs_json_measure(typical_gbps));
}

static json_t *diff_json(struct side sides[SIDES], double min_change)
{
    struct shift shift = {0};
    if (!fs_diff_match(sides) || !find_shift(sides, &shift))
        return NULL;
    json_t *diff = json_pack("{si so so sI so so so so so so}", "format", 1, "before",
                             side_json(&sides[BEFORE], shift.before_gbps), "after",
                             side_json(&sides[AFTER], shift.before_gbps * expf(shift.typical)),
                             "ports_compared", (json_int_t)shift.ports, "settings",
                             settings_json(sides[BEFORE].run, sides[AFTER].run), "findings",
                             fs_diff_findings(sides), "figures",
                             figures_json(sides, &shift, log(1 + min_change / 100)), "inventory",
                             inventory_json(sides), "nodes_added", lone_nodes_json(&sides[AFTER]),
                             "nodes_removed", lone_nodes_json(&sides[BEFORE]));
    return fs_diff_add_gate(diff, sides, min_change);
}

json_t *fs_diff(struct fs_store *store, struct fs_diff_side before, struct fs_diff_side after,
                double min_change, struct fs_error *error)
{
    struct side sides[SIDES] = {{.run = before.run, .verdict = before.verdict},
                                {.run = after.run, .verdict = after.verdict}};
    bool done = true;
    for (int i = 0; done && i < SIDES; i++) {
        sides[i].ports = sides[i].run->node_count * sides[i].run->rail_count;
        done = fs_profile_make(&sides[i].profile, store, sides[i].run, sides[i].verdict, error);
    }
    json_t *diff = done ? diff_json(sides, min_change) : NULL;
    if (done && !diff)
        fs_error_set(error, "out of memory");
    for (int i = 0; i < SIDES; i++) {
        free(sides[i].profile.figures);
        free(sides[i].twin);
        free(sides[i].same_node);
    }
    return diff;
}
