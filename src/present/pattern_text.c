#include <math.h>

#include "base/text.h"
#include "present/pattern.h"

/* As nccl-tests give bus bandwidth: in powers of ten. */
static void print_bytes_rate(FILE *stream, double gbyte)
{
    fprintf(stream, gbyte >= 1 ? "%.4g GB/s" : "%.4g MB/s", gbyte >= 1 ? gbyte : 1000 * gbyte);
}

static void print_ring(const struct fs_ring_result *ring, const struct fs_run *run, FILE *stream)
{
    static const char *const kinds[] = {"the job's", "a shuffled", "the leaves'"};
    const struct fs_ring_order *worst = &ring->worst;
    fprintf(stream, "Slowest edge: %s, ",
            worst->slowest_gbps > 0 ? fs_rate_text(worst->slowest_gbps).text : "failed");
    fs_print_text(stream, run->nodes[worst->src].name);
    fputs(" -> ", stream);
    fs_print_text(stream, run->nodes[worst->dst].name);
    fprintf(stream, " on rail %u in %s order, limited by ", worst->rail, kinds[worst->kind]);
    fs_print_text(stream, worst->part);
    fputs("\nRing all-reduce: at most ", stream);
    print_bytes_rate(stream, ring->best.allreduce_gbyte);
    fprintf(stream, " of bus bandwidth on %u rail%s, in the best of %zu order%s", ring->best.rails,
            fs_plural(ring->best.rails), ring->order_count, fs_plural(ring->order_count));
    if (ring->orders[0].kind == FS_ORDER_OF_JOB) {
        fputs("; in the job's own, ", stream);
        print_bytes_rate(stream, ring->orders[0].allreduce_gbyte);
    }
    fputc('\n', stream);
}

static void print_incasts(const struct fs_pattern_result *result, const struct fs_run *run,
                          FILE *stream)
{
    const struct fs_incast_result *lowest = &result->receivers[0], *slowest = lowest;
    double fairness = NAN, kept = NAN;
    for (const struct fs_incast_result *own = lowest; own < lowest + result->receiver_count;
         own++) {
        fairness = fmin(fairness, own->fairness);
        kept = fmin(kept, own->victim_kept);
        if (own->victim_p99_us > slowest->victim_p99_us || isnan(slowest->victim_p99_us))
            slowest = own;
    }
    fprintf(stream, "Lowest sum: %s from %u senders into ", fs_rate_text(lowest->sum_gbps).text,
            lowest->senders);
    fs_print_text(stream, run->nodes[lowest->node].name);
    fprintf(stream, " rail %u, which takes %s from one\n", lowest->rail,
            fs_rate_text(lowest->due_gbps).text);
    fprintf(stream, "Poorest sender: %.0f%% of an equal share\n", 100 * fairness);
    if (isnan(kept))
        return;
    fprintf(stream, "Victims: at least %.0f%% of their quiet rate", 100 * kept);
    if (slowest->victim_p99_us > 0 && slowest->quiet_p99_us > 0)
        fprintf(stream, "; p99 latency up to %.1f us, from %.1f us", slowest->victim_p99_us,
                slowest->quiet_p99_us);
    fputc('\n', stream);
}

static void print_crossings(const struct fs_pattern_result *result, const struct fs_run *run,
                            FILE *stream)
{
    fprintf(stream, "%-14s", "Mean rate");
    for (uint32_t to = 0; to < run->rail_count; to++)
        fprintf(stream, "   to rail %-2u", to);
    for (uint32_t from = 0; from < run->rail_count; from++) {
        fprintf(stream, "\n  from rail %-2u", from);
        for (uint32_t to = 0; to < run->rail_count; to++) {
            const struct fs_crossing_result *own = &result->crossings[from][to];
            struct fs_short_text rate = fs_rate_text(own->edges ? own->mean_gbps : NAN);
            fprintf(stream, "%12s ",
                    own->edges && own->failures == own->edges ? "no route" : rate.text);
        }
    }
    fputc('\n', stream);
}

void fs_pattern_print(const struct fs_pattern_result *result, const struct fs_run *run,
                      FILE *stream)
{
    if (result->ring.order_count > 0)
        print_ring(&result->ring, run, stream);
    else if (result->receiver_count > 0)
        print_incasts(result, run, stream);
    else if (result->pattern == FS_TRAFFIC_CROSS_RAIL)
        print_crossings(result, run, stream);
}
