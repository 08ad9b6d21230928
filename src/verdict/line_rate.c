/* A rail or a whole cluster can be slow with no port standing out. */
#include <math.h>

#include "base/array.h"
#include "base/text.h"
#include "model/capacity.h"
#include "verdict/judge.h"

static double rail_payload_gbps(const struct fs_judge *judge, uint32_t index)
{
    float speed = judge->survey->rails[index].speed;
    return fs_has_real_links(judge->run) && speed > 0 ? speed : NAN;
}

static double fastest_like_rail(const struct fs_judge *judge, const struct fs_rail_survey *own)
{
    double fastest = NAN;
    for (uint32_t index = 0; index < judge->run->rail_count; index++) {
        const struct fs_rail_survey *rail = &judge->survey->rails[index];
        if (rail != own && rail->speed == own->speed)
            fastest = fmax(fastest, rail->typical_gbps);
    }
    return fastest;
}

static void report(struct fs_judge *judge, uint32_t index, enum fs_kind kind, double expected,
                   const char *source)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    struct fs_finding *finding = fs_judge_add(judge, FS_FABRIC, kind, FS_NONE, (int)index);
    finding->gbps = rail->typical_gbps;
    finding->baseline_gbps = expected;
    fs_finding_describe(finding, "the usual port reaches %s, %.0f%% of the %s %s",
                        fs_rate_text(finding->gbps).text, 100 * finding->gbps / expected,
                        fs_rate_text(expected).text, source);
    FS_COPY(finding->next_step,
            "Check what all these ports share: PCIe, MTU, traffic class, firmware and switches.");
}

/* Two ports give one pair: it is slow, but nothing says which of them is. */
static void report_lone_pair(struct fs_judge *judge, uint32_t index, double expected)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    for (uint32_t node = 0; node < judge->run->node_count; node++) {
        if (rail->ports[node].cells == 0 || rail->ports[node].concerns)
            continue;
        struct fs_finding *finding =
            fs_judge_add(judge, FS_SUSPECTS, FS_KIND_SLOW, (int)node, (int)index);
        finding->direction = FS_DIRECTION_BOTH;
        finding->gbps = rail->typical_gbps;
        finding->baseline_gbps = expected;
        fs_finding_describe(finding, "%s against %s, and two nodes cannot tell which end is slow",
                            fs_rate_text(finding->gbps).text, fs_rate_text(expected).text);
        FS_COPY(finding->next_step, "Sweep again with at least one more node.");
    }
}

static void judge_rail(struct fs_judge *judge, uint32_t index, double expected)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    double limit = 1 - judge->verdict->threshold / 100;
    /* Switchless rails join different nodes, so one is no measure for another. */
    double like_rail =
        fs_run_rail_is_cable(judge->run, index) ? NAN : fastest_like_rail(judge, rail);
    double reached = rail->typical_gbps;
    bool under_expected = reached < limit * expected;
    if (!under_expected && !(isnan(expected) && reached < fs_judge_limit(judge, index) * like_rail))
        return;
    if (rail->leaves.ports == 2)
        report_lone_pair(judge, index, under_expected ? expected : like_rail);
    else if (!under_expected)
        report(judge, index, FS_KIND_SLOW_RAIL, like_rail, "of another rail");
    else
        report(judge, index, FS_KIND_UNDER_LINE_RATE, expected,
               judge->options.expect_gbps > 0 ? "expected" : "that its link allows");
}

void fs_judge_line_rate(struct fs_judge *judge)
{
    struct fs_verdict *verdict = judge->verdict;
    double total = 0;
    uint32_t count = 0;
    for (uint32_t rail = 0; rail < judge->run->rail_count; rail++) {
        double expected = verdict->line_payload_gbps[rail] = rail_payload_gbps(judge, rail);
        if (judge->options.expect_gbps > 0)
            expected = judge->options.expect_gbps;
        judge_rail(judge, rail, expected);
        if (verdict->typical_gbps[rail] / expected >= 0) {
            total += verdict->typical_gbps[rail] / expected;
            count++;
        }
    }
    verdict->efficiency = count ? total / count : NAN;
}
