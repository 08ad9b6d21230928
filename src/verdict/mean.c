/* --baseline mean: a row or column whose mean is under the rail's mean by the threshold. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "verdict/judge.h"

struct sum {
    double total;
    uint64_t count;
};

static double mean_of(struct sum sum)
{
    return sum.count ? sum.total / (double)sum.count : NAN;
}

static void add_to(struct sum *sum, float gbps)
{
    sum->total += gbps;
    sum->count++;
}

static void judge_port(struct fs_judge *judge, uint32_t node, uint32_t rail,
                       const struct sum sides[FS_SIDES], double rail_mean)
{
    double limit = rail_mean * (1 - judge->verdict->threshold / 100);
    double tx = mean_of(sides[FS_TX]);
    double rx = mean_of(sides[FS_RX]);
    unsigned slow = (tx <= limit ? FS_DIRECTION_TX : 0u) | (rx <= limit ? FS_DIRECTION_RX : 0u);
    if (!slow || !fs_run_port_usable(judge->run, node, rail))
        return;
    struct fs_finding *finding =
        fs_judge_add(judge, judge->run->finished ? FS_STRAGGLERS : FS_SUSPECTS, FS_KIND_SLOW,
                     (int)node, (int)rail);
    finding->direction = (enum fs_direction)slow;
    finding->gbps = fmin(tx, rx);
    finding->baseline_gbps = rail_mean;
    fs_finding_describe(finding, "a mean of %s against the rail's %s (%.0f%% under)",
                        fs_rate_text(finding->gbps).text, fs_rate_text(rail_mean).text,
                        fs_percent_under(finding->gbps, rail_mean));
    fs_judge_evidence(judge, finding, "by the plain mean, which cannot tell a port from its paths");
}

void fs_judge_by_mean(struct fs_judge *judge)
{
    const struct fs_run *run = judge->run;
    struct sum rails[FS_MAX_RAILS] = {0};
    struct sum(*ports)[FS_SIDES] =
        calloc((size_t)run->node_count * run->rail_count + 1, sizeof *ports);
    if (!ports) {
        judge->failed = true;
        return;
    }
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        float gbps = fs_cell_free_gbps(cell);
        if (isnan(gbps) || run->steps[cell->step].phase != FS_PHASE_SWEEP ||
            !fs_cell_is_evidence(run, cell))
            continue;
        add_to(&rails[cell->rail], gbps);
        add_to(&ports[cell->src * run->rail_count + cell->rail][FS_TX], gbps);
        add_to(&ports[cell->dst * run->rail_count + cell->rail][FS_RX], gbps);
    }
    for (uint32_t node = 0; node < run->node_count; node++)
        for (uint32_t rail = 0; rail < run->rail_count; rail++)
            judge_port(judge, node, rail, ports[node * run->rail_count + rail],
                       mean_of(rails[rail]));
    free(ports);
}
