#include <math.h>

#include "base/array.h"
#include "present/pattern.h"
#include "text/json.h"

static json_t *order_json(const struct fs_ring_order *order, const struct fs_run *run)
{
    static const char *const kinds[] = {"job", "shuffled", "by-leaf"};
    /* clang-format off */
    return json_pack("{ss so so so so si ss so si so}",
        "order", kinds[order->kind],
        "slowest_gbps", fs_json_measure(order->slowest_gbps),
        "mean_gbps", fs_json_measure(order->mean_gbps),
        "src", fs_json_label(run->nodes[order->src].name),
        "dst", fs_json_label(run->nodes[order->dst].name),
        "rail", order->rail,
        "limit", fs_ring_limit_names[order->limit],
        "part", fs_json_label(order->part),
        "rails", (int)order->rails,
        "allreduce_ceiling_gbyte", fs_json_measure(order->allreduce_gbyte));
    /* clang-format on */
}

static json_t *add_ring(json_t *json, const struct fs_ring_result *ring, const struct fs_run *run)
{
    bool any = ring->order_count > 0;
    json_t *orders = json_array();
    for (size_t i = 0; i < FS_MIN(ring->order_count, FS_RING_ORDERS); i++)
        orders = fs_json_append(orders, order_json(&ring->orders[i], run));
    json = fs_json_set(json, "slowest_edge", any ? order_json(&ring->worst, run) : json_null());
    json = fs_json_set(json, "allreduce_ceiling_gbyte",
                       fs_json_measure(any ? ring->best.allreduce_gbyte : NAN));
    return fs_json_set(json, "orders", orders);
}

static json_t *receivers_json(const struct fs_pattern_result *result, const struct fs_run *run)
{
    json_t *receivers = json_array();
    for (size_t i = 0; i < result->receiver_count; i++) {
        const struct fs_incast_result *own = &result->receivers[i];
        /* clang-format off */
        receivers = fs_json_append(receivers, json_pack("{so si si so so so so so so so so so}",
            "node", fs_json_label(run->nodes[own->node].name),
            "rail", own->rail,
            "senders", own->senders,
            "sum_gbps", fs_json_measure(own->sum_gbps),
            "baseline_gbps", fs_json_measure(own->due_gbps),
            "fairness", fs_json_measure(own->fairness),
            "victim_kept", fs_json_measure(own->victim_kept),
            "victim_p99_us", fs_json_measure(own->victim_p99_us),
            "victim_quiet_p99_us", fs_json_measure(own->quiet_p99_us),
            "ecn_marks", fs_json_measure(own->marks),
            "pause_frames", fs_json_measure(own->pauses),
            "losses", fs_json_measure(own->losses)));
        /* clang-format on */
    }
    return receivers;
}

static json_t *crossings_json(const struct fs_pattern_result *result, const struct fs_run *run)
{
    json_t *crossings = json_array();
    for (uint32_t from = 0; from < run->rail_count; from++) {
        for (uint32_t to = 0; to < run->rail_count; to++) {
            const struct fs_crossing_result *own = &result->crossings[from][to];
            if (own->edges == 0)
                continue;
            /* clang-format off */
            crossings = fs_json_append(crossings, json_pack("{si si si si so so}",
                "src_rail", (int)from,
                "dst_rail", (int)to,
                "edges", (int)own->edges,
                "failed", (int)own->failures,
                "mean_gbps", fs_json_measure(own->mean_gbps),
                "best_gbps", fs_json_measure(own->best_gbps)));
            /* clang-format on */
        }
    }
    return crossings;
}

json_t *fs_pattern_json(const struct fs_pattern_result *result, const struct fs_run *run)
{
    static const char *const headlines[FS_TRAFFIC_PATTERN_COUNT] = {
        [FS_TRAFFIC_RING] = "slowest_gbps",
        [FS_TRAFFIC_INCAST] = "lowest_sum_gbps",
        [FS_TRAFFIC_CROSS_RAIL] = "lowest_mean_gbps"};
    json_t *json = json_pack("{ss so si si}", "name", fs_traffic_pattern_names[result->pattern],
                             headlines[result->pattern],
                             fs_json_measure(fs_pattern_headline_gbps(result)), "ports_tested",
                             (int)result->ports_tested, "ports_usable", (int)result->ports_usable);
    if (result->pattern == FS_TRAFFIC_RING)
        return add_ring(json, &result->ring, run);
    if (result->pattern == FS_TRAFFIC_INCAST)
        return fs_json_set(json, "receivers", receivers_json(result, run));
    return fs_json_set(json, "crossings", crossings_json(result, run));
}
