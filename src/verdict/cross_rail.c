/* Which rails reach each other, which ports do not follow their rail, and at what rates. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "evidence/shortfall.h"
#include "verdict/pattern_judge.h"

#define ROUTE_ADVICE                                                                       \
    "Add the route on the switches between them, and check each host's policy routes and " \
    "rp_filter. Until then, set NCCL_CROSS_NIC=0."

/* A bit for each other rail. */
struct reach {
    uint32_t passed, failed, failed_twice;
};

static bool crosses(const struct fs_run *run, const struct fs_pattern_edge *edge)
{
    return edge->rail != edge->dst_rail && fs_edge_counts(run, edge);
}

static uint32_t plane_of(const struct fs_edge_survey *survey, uint32_t rail)
{
    uint32_t plane = 1U << rail;
    for (uint32_t other = 0; other < survey->run->rail_count; other++)
        plane |= (uint32_t)fs_rails_connect(survey, rail, other) << other;
    return plane;
}

/* Planes are of one size, and all the rails of one reach each other. */
static bool is_by_design(const struct fs_edge_survey *survey)
{
    for (uint32_t a = 0; a < survey->run->rail_count; a++) {
        uint32_t plane = plane_of(survey, a);
        for (uint32_t b = 0; b < a; b++) {
            uint32_t other = plane_of(survey, b);
            if (fs_rails_tried(survey, a, b) > 0 && !fs_rails_connect(survey, a, b) &&
                (plane & other || __builtin_popcount(plane) != __builtin_popcount(other)))
                return false;
        }
    }
    return true;
}

struct rail_list {
    char text[4 * FS_MAX_RAILS + 8];
};

static struct rail_list list_rails(uint32_t rails)
{
    struct rail_list list = {""};
    int length = snprintf(list.text, sizeof list.text, "rail%s",
                          fs_plural((size_t)__builtin_popcount(rails)));
    for (uint32_t rail = 0, listed = 0; rail < FS_MAX_RAILS; rail++)
        if (rails >> rail & 1)
            length += snprintf(list.text + length, sizeof list.text - (size_t)length, "%s %u",
                               listed++ ? "," : "", rail);
    return list;
}

static void add_error(struct fs_judge *judge, struct fs_finding *finding, uint32_t a, uint32_t b)
{
    const struct fs_run *run = judge->run;
    for (size_t i = 0; i < run->edge_count; i++) {
        const struct fs_pattern_edge *edge = &run->edges[i];
        if (edge->error && crosses(run, edge) &&
            (1U << edge->rail | 1U << edge->dst_rail) == (1U << a | 1U << b)) {
            fs_judge_evidence(judge, finding, "%s rail %u to %s rail %u: %s",
                              run->nodes[edge->src].name, edge->rail, run->nodes[edge->dst].name,
                              edge->dst_rail, run->errors[edge->error]);
            return;
        }
    }
}

static void note_planes(struct fs_judge *judge, const struct fs_edge_survey *survey, uint32_t a,
                        uint32_t b)
{
    struct fs_finding *finding =
        fs_judge_add(judge, FS_NOTES, FS_KIND_SEPARATE_RAILS, FS_NONE, FS_NONE);
    uint32_t rails = judge->run->rail_count;
    bool lone = plane_of(survey, a) == 1U << a;
    if (lone)
        fs_finding_describe(finding,
                            "there is no route between any two of %s, so they are taken "
                            "to be separate by design",
                            list_rails(UINT32_MAX >> (FS_MAX_RAILS - rails)).text);
    else
        fs_finding_describe(finding, "the rails form planes of equal size with no route between "
                                     "them, which is taken to be the design");
    for (uint32_t rail = 0; !lone && rail < rails; rail++)
        if ((uint32_t)__builtin_ctz(plane_of(survey, rail)) == rail)
            fs_judge_evidence(judge, finding, "a plane: %s",
                              list_rails(plane_of(survey, rail)).text);
    add_error(judge, finding, a, b);
    FS_COPY(finding->next_step, "Jobs need NCCL_CROSS_NIC=0 here. If the rails should connect, add "
                                "the routes between them.");
}

static void judge_routes(struct fs_judge *judge, const struct fs_edge_survey *survey)
{
    bool by_design = is_by_design(survey);
    for (uint32_t a = 0; a < judge->run->rail_count; a++) {
        for (uint32_t b = a + 1; b < judge->run->rail_count; b++) {
            uint32_t tried = fs_rails_tried(survey, a, b);
            if (tried == 0 || fs_rails_connect(survey, a, b))
                continue;
            if (by_design) {
                note_planes(judge, survey, a, b);
                return;
            }
            struct fs_finding *finding =
                fs_judge_add(judge, FS_FABRIC, FS_KIND_NO_ROUTE, FS_NONE, (int)a);
            finding->far_rails = 1U << b;
            fs_finding_describe(finding,
                                "no route between rail %u and rail %u: %u of %u edges "
                                "failed, while other rails reach each other",
                                a, b, tried, tried);
            add_error(judge, finding, a, b);
            FS_COPY(finding->next_step, ROUTE_ADVICE);
        }
    }
}

/* A port meets each other rail twice, at different nodes: so a partner's fault is not its own. */
static uint32_t cut_from(const struct reach *reach)
{
    return reach->failed_twice & ~reach->passed;
}

static void judge_reach(struct fs_judge *judge, const struct fs_edge_survey *survey,
                        struct reach *reaches)
{
    const struct fs_run *run = judge->run;
    for (size_t i = 0; i < run->edge_count * FS_SIDES; i++) {
        const struct fs_pattern_edge *edge = &run->edges[i / FS_SIDES];
        struct reach *reach = &reaches[fs_edge_port(run, edge, i % FS_SIDES)];
        uint32_t far = 1U << (i % FS_SIDES == FS_TX ? edge->dst_rail : edge->rail);
        if (!crosses(run, edge))
            continue;
        bool failed = isnan(edge->gbps);
        reach->failed_twice |= failed && fs_rails_connect(survey, edge->rail, edge->dst_rail)
                                   ? reach->failed & far
                                   : 0;
        *(failed ? &reach->failed : &reach->passed) |= far;
    }
    for (uint32_t port = 0; port < run->node_count * run->rail_count; port++) {
        judge->verdict->pattern->ports_tested += (reaches[port].passed | reaches[port].failed) != 0;
        if (!cut_from(&reaches[port]))
            continue;
        struct fs_finding *finding =
            fs_judge_add_at(judge, FS_FABRIC, FS_KIND_NO_ROUTE, port, FS_DIRECTION_BOTH);
        finding->far_rails = cut_from(&reaches[port]);
        fs_finding_describe(finding,
                            "no route between this port and %s, which others of its rail reach",
                            list_rails(finding->far_rails).text);
        FS_COPY(finding->next_step,
                "Compare the host's routes, policy rules and rp_filter with its "
                "peers', then its leaf's routes.");
    }
    for (size_t i = 0; i < run->edge_count; i++) {
        const struct fs_pattern_edge *edge = &run->edges[i];
        if (crosses(run, edge) && isnan(edge->gbps) &&
            fs_rails_connect(survey, edge->rail, edge->dst_rail) &&
            !(cut_from(&reaches[fs_edge_port(run, edge, FS_TX)]) >> edge->dst_rail & 1) &&
            !(cut_from(&reaches[fs_edge_port(run, edge, FS_RX)]) >> edge->rail & 1))
            fs_judge_failed_edge(judge, edge);
    }
}

static void tally_rates(struct fs_judge *judge, const struct fs_edge_survey *survey,
                        struct fs_share_tally *shares)
{
    const struct fs_run *run = judge->run;
    for (size_t i = 0; i < run->edge_count; i++) {
        const struct fs_pattern_edge *edge = &run->edges[i];
        if (!crosses(run, edge) || run->steps[edge->step].phase != FS_PHASE_SWEEP)
            continue;
        struct fs_crossing_result *result =
            &judge->verdict->pattern->crossings[edge->rail][edge->dst_rail];
        if (result->edges++ == 0)
            result->mean_gbps = result->best_gbps = NAN;
        result->failures += isnan(edge->gbps) != 0;
        if (isnan(edge->gbps))
            continue;
        float before = fmaxf(result->mean_gbps, 0);
        result->mean_gbps =
            before + (edge->gbps - before) / (float)(result->edges - result->failures);
        result->best_gbps = fmaxf(result->best_gbps, edge->gbps);
        uint32_t src = fs_edge_port(run, edge, FS_TX), dst = fs_edge_port(run, edge, FS_RX);
        if (fs_edge_doubt_of(survey, src, FS_TX) == FS_NO_DOUBT &&
            fs_edge_doubt_of(survey, dst, FS_RX) == FS_NO_DOUBT)
            fs_share_tally_add(&shares[edge->rail * run->rail_count + edge->dst_rail],
                               edge->gbps / fs_edge_due(survey, src, dst));
    }
}

static void judge_rates(struct fs_judge *judge, const struct fs_edge_survey *survey)
{
    uint32_t rails = judge->run->rail_count;
    struct fs_share_tally shares[FS_MAX_RAILS * FS_MAX_RAILS] = {0};
    tally_rates(judge, survey, shares);
    for (uint32_t i = 0; i < rails * rails; i++) {
        uint32_t from = i / rails, to = i % rails;
        bool capped = fs_crossing_is_slow(survey, from, to);
        double share = capped ? survey->crossings[from][to].kept : fs_share_tally_mean(&shares[i]);
        double like =
            capped ? survey->like_crossing
                   : fs_shortfall(shares, (size_t)rails * rails, &shares[i], survey->pass_mark);
        if (isnan(like))
            continue;
        struct fs_finding *finding =
            fs_judge_add(judge, FS_FABRIC, FS_KIND_SLOW_CROSS_RAIL, FS_NONE, (int)from);
        finding->far_rails = 1U << to;
        finding->direction = FS_DIRECTION_TX;
        finding->gbps = share * judge->verdict->typical_gbps[from];
        finding->baseline_gbps = like * judge->verdict->typical_gbps[from];
        fs_finding_describe(finding,
                            "the %s edge to rail %u keeps %.0f%% of its ports' rate, "
                            "against %.0f%% between other rails",
                            capped ? "best" : "mean", to, 100 * share, 100 * like);
        FS_COPY(finding->next_step, "Check the links between these two rails' switches, and that "
                                    "they keep the traffic class.");
    }
    if (survey->like_crossing < survey->pass_mark)
        fs_finding_describe(fs_judge_add(judge, FS_NOTES, FS_KIND_OVERSUBSCRIBED, FS_NONE, FS_NONE),
                            "between rails, the best edges keep about %.0f%% of their ports' rate",
                            100 * survey->like_crossing);
}

void fs_judge_crossings(struct fs_judge *judge, const struct fs_edge_survey *survey)
{
    struct reach *reaches =
        calloc((size_t)judge->run->node_count * judge->run->rail_count + 1, sizeof *reaches);
    judge->failed |= !reaches;
    if (reaches)
        judge_reach(judge, survey, reaches);
    free(reaches);
    judge_routes(judge, survey);
    judge_rates(judge, survey);
}
