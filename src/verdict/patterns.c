/* What all patterns have in common: their ports, their failures, and how much was tested. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "diagnose/symptom.h"
#include "model/capacity.h"
#include "verdict/pattern_judge.h"

#define MOST_ALIKE 8          /* findings on one rail, before one speaks for them all */
#define MOST_FAILED_EDGES 512 /* that are looked at one by one */
#define SWEEP_ADVICE \
    "Sweep these nodes without --pattern, which proves a port's fault and its cause."

struct fs_finding *fs_judge_add_at(struct fs_judge *judge, enum fs_finding_list list,
                                   enum fs_kind kind, uint32_t port, enum fs_direction direction)
{
    uint32_t rails = judge->run->rail_count;
    struct fs_finding *finding =
        fs_judge_add(judge, list, kind, (int)(port / rails), (int)(port % rails));
    finding->direction = direction;
    fs_describe_part(&judge->run->ports[port], finding->part);
    return finding;
}

static void judge_side(struct fs_judge *judge, const struct fs_edge_survey *survey, uint32_t port,
                       enum fs_side side)
{
    enum fs_edge_doubt doubt = fs_edge_doubt_of(survey, port, side);
    if (doubt == FS_NO_DOUBT)
        return;
    const struct fs_edge_side *own = &survey->sides[port][side];
    bool ring = survey->pattern == FS_TRAFFIC_RING;
    enum fs_kind loaded_kind = ring ? FS_KIND_SLOW_RING : FS_KIND_SLOW_CROSS_RAIL;
    struct fs_finding *finding =
        fs_judge_add_at(judge, FS_FABRIC, doubt == FS_DOUBT_LEVEL ? FS_KIND_SLOW_EDGE : loaded_kind,
                        port, fs_direction_of_side(side));
    const char *verb = side == FS_TX ? "sends" : "receives";
    finding->gbps = doubt == FS_DOUBT_LEVEL ? own->level : own->loaded_gbps;
    finding->baseline_gbps = doubt == FS_DOUBT_LEVEL ? own->like_level : own->level;
    struct fs_short_text rate = fs_rate_text(finding->gbps);
    struct fs_short_text due = fs_rate_text(finding->baseline_gbps);
    if (doubt == FS_DOUBT_LEVEL)
        fs_finding_describe(finding, "it %s at most %s, where ports like it reach %s", verb,
                            rate.text, due.text);
    else if (ring)
        fs_finding_describe(finding, "it %s at most %s while loaded both ways, and %s one way",
                            verb, rate.text, due.text);
    else
        fs_finding_describe(finding, "it %s at most %s across rails, and %s on its own", verb,
                            rate.text, due.text);
    fs_judge_evidence(judge, finding, "the best of %u edge%s, %u of them retests", own->edges,
                      fs_plural(own->edges), own->retests[doubt]);
    FS_COPY(finding->next_step,
            doubt == FS_DOUBT_LEVEL || ring
                ? SWEEP_ADVICE
                : "Check the port's routes to the other rails, and its leaf's links to them.");
}

static void judge_port(struct fs_judge *judge, const struct fs_edge_survey *survey, uint32_t port)
{
    const struct fs_edge_side *sides = survey->sides[port];
    uint32_t edges = sides[FS_TX].edges + sides[FS_RX].edges;
    judge->verdict->pattern->ports_usable++;
    if (fs_edge_port_works(survey, port)) {
        judge_side(judge, survey, port, FS_TX);
        judge_side(judge, survey, port, FS_RX);
    } else if (edges > 0) {
        struct fs_finding *finding =
            fs_judge_add_at(judge, FS_FABRIC, FS_KIND_FAILED_EDGE, port, FS_DIRECTION_BOTH);
        fs_finding_describe(finding, "no data passed in its %u edge%s, so the pattern left it out",
                            edges, fs_plural(edges));
        FS_COPY(finding->next_step, SWEEP_ADVICE);
    } else if (judge->run->finished) {
        struct fs_finding *finding =
            fs_judge_add_at(judge, FS_SETUP, FS_KIND_NOT_MEASURED, port, FS_DIRECTION_NONE);
        fs_finding_describe(finding,
                            "it was not measured: the run had no partner or no time for it");
        fs_finding_record_cause(finding, fs_kind_name(finding->kind));
    }
}

static void judge_ports(struct fs_judge *judge, const struct fs_edge_survey *survey)
{
    const struct fs_run *run = judge->run;
    for (uint32_t port = 0; port < run->node_count * run->rail_count; port++) {
        const struct fs_port_info *info = &run->ports[port].info;
        if (fs_run_port_usable(run, port / run->rail_count, port % run->rail_count))
            judge_port(judge, survey, port);
        if (info->state != FS_PORT_STORM)
            continue;
        struct fs_finding *finding =
            fs_judge_add_at(judge, FS_FABRIC, FS_KIND_STORM, port, FS_DIRECTION_RX);
        fs_finding_describe(finding, "taken out of the run: %s", info->detail);
        fs_finding_set_cause(finding, FS_CAUSE_PFC_STORM);
    }
}

void fs_judge_failed_edge(struct fs_judge *judge, const struct fs_pattern_edge *edge)
{
    const struct fs_verdict *verdict = judge->verdict;
    size_t known = 0;
    for (size_t i = 0; i < verdict->finding_count; i++) {
        const struct fs_finding *other = &verdict->findings[i];
        if (other->kind != FS_KIND_FAILED_EDGE || other->peer == FS_NONE)
            continue;
        bool same = (other->node == edge->src && other->peer == edge->dst) ||
                    (other->node == edge->dst && other->peer == edge->src);
        if (++known == MOST_FAILED_EDGES || (same && other->rail == edge->rail))
            return;
    }
    struct fs_finding *finding =
        fs_judge_add(judge, FS_FABRIC, FS_KIND_FAILED_EDGE, edge->src, edge->rail);
    finding->peer = edge->dst;
    fs_finding_describe(finding,
                        "an edge to rail %u ended as %s in step %u, though both ports work",
                        edge->dst_rail, fs_status_names[edge->status], edge->step);
    if (edge->error)
        fs_judge_evidence(judge, finding, "error: %s", judge->run->errors[edge->error]);
    FS_COPY(finding->next_step, SWEEP_ADVICE);
    if (edge->status == FS_STATUS_CORRUPT)
        finding->cause = FS_CAUSE_CORRUPTION;
}

/* Edges that fail between rails have rules of their own. */
static void judge_edges(struct fs_judge *judge, const struct fs_edge_survey *survey)
{
    const struct fs_run *run = judge->run;
    size_t lost = 0;
    const struct fs_pattern_edge *last_lost = NULL;
    for (size_t i = 0; i < run->edge_count; i++) {
        const struct fs_pattern_edge *edge = &run->edges[i];
        if (edge->status == FS_STATUS_OK ||
            !fs_edge_port_works(survey, fs_edge_port(run, edge, FS_TX)) ||
            !fs_edge_port_works(survey, fs_edge_port(run, edge, FS_RX)))
            continue;
        if (edge->status == FS_STATUS_LOCAL_ERROR) {
            lost++;
            last_lost = edge;
        } else if (edge->rail == edge->dst_rail || edge->status == FS_STATUS_CORRUPT) {
            fs_judge_failed_edge(judge, edge);
        }
    }
    if (!last_lost)
        return;
    struct fs_finding *finding =
        fs_judge_add(judge, FS_SETUP, FS_KIND_LOCAL_ERROR, FS_NONE, FS_NONE);
    fs_finding_describe(finding, "%zu edge%s ended with a local error and went unmeasured", lost,
                        fs_plural(lost));
    if (last_lost->error)
        fs_judge_evidence(judge, finding, "error: %s", run->errors[last_lost->error]);
    fs_finding_record_cause(finding, fs_kind_name(finding->kind));
    FS_COPY(finding->next_step, "Check the hosts' load and limits, and run the pattern again.");
}

static double budget_of(const struct fs_judge *judge, uint32_t node, uint32_t rail)
{
    const struct fs_run *run = judge->run;
    if (judge->options.expect_gbps > 0)
        return judge->options.expect_gbps;
    bool shares_pcie =
        fs_run_pattern(run) == FS_TRAFFIC_RING && fs_run_overloads_pcie(run, node, UINT32_MAX);
    return fs_has_real_links(run) && !shares_pcie
               ? fs_port_allowed_gbps(fs_run_port(run, node, rail))
               : NAN;
}

/* Returns the usual port's share of its budget. */
static double judge_budget(struct fs_judge *judge, const struct fs_edge_survey *survey,
                           uint32_t rail)
{
    const struct fs_run *run = judge->run;
    float likes[FS_MAX_NODES], shares[FS_MAX_NODES];
    size_t count = 0, budgeted = 0;
    for (uint32_t node = 0; node < run->node_count; node++) {
        if (!fs_edge_port_works(survey, node * run->rail_count + rail))
            continue;
        float like = likes[count++] =
            survey->sides[node * run->rail_count + rail][FS_TX].like_level;
        shares[budgeted] = (float)(like / budget_of(judge, node, rail));
        budgeted += shares[budgeted] > 0;
    }
    double usual = judge->verdict->typical_gbps[rail] = fs_quantile(likes, count, 0.5);
    double share = fs_quantile(shares, budgeted, 0.5);
    if (share < survey->limit) {
        struct fs_finding *finding =
            fs_judge_add(judge, FS_FABRIC, FS_KIND_UNDER_LINE_RATE, FS_NONE, (int)rail);
        finding->gbps = usual;
        finding->baseline_gbps = usual / share;
        fs_finding_describe(finding,
                            "between neighbours the usual port reaches %s, %.0f%% of the %s %s",
                            fs_rate_text(usual).text, 100 * share, fs_rate_text(usual / share).text,
                            judge->options.expect_gbps > 0 ? "expected" : "that its link allows");
        FS_COPY(finding->next_step, "Sweep these nodes without --pattern, which tells slow ports "
                                    "from uplinks that neighbours share.");
    }
    return share;
}

static void judge_budgets(struct fs_judge *judge, const struct fs_edge_survey *survey)
{
    double total = 0;
    uint32_t count = 0;
    for (uint32_t rail = 0; rail < judge->run->rail_count; rail++) {
        double share = judge_budget(judge, survey, rail);
        total += fmax(share, 0);
        count += share > 0;
    }
    judge->verdict->efficiency = count ? total / count : NAN;
}

static void judge_coverage(struct fs_judge *judge)
{
    const struct fs_pattern_result *result = judge->verdict->pattern;
    if (!judge->run->finished)
        fs_finding_describe(fs_judge_add(judge, FS_NOTES, FS_KIND_PARTIAL, FS_NONE, FS_NONE),
                            "the run is partial: finish it with --resume");
    else if (result->ports_tested == 0)
        fs_finding_describe(fs_judge_add(judge, FS_FABRIC, FS_KIND_NO_DATA, FS_NONE, FS_NONE),
                            "the pattern loaded no port, so nothing can be called healthy");
    else if (result->ports_tested < result->ports_usable)
        fs_finding_describe(fs_judge_add(judge, FS_NOTES, FS_KIND_NOT_TESTED, FS_NONE, FS_NONE),
                            "the pattern did not test %u of the %u ports",
                            result->ports_usable - result->ports_tested, result->ports_usable);
}

static bool are_alike(const struct fs_finding *a, const struct fs_finding *b)
{
    return a->kind == b->kind && a->list == b->list && a->cause == b->cause && a->rail == b->rail &&
           a->direction == b->direction && a->node != FS_NONE && b->node != FS_NONE;
}

static void merge_into(struct fs_judge *judge, struct fs_finding *first, size_t count)
{
    const struct fs_finding *end = judge->verdict->findings + judge->verdict->finding_count;
    bool listed[FS_MAX_NODES] = {false};
    for (struct fs_finding *other = first; other < end; other++) {
        if (!are_alike(first, other))
            continue;
        if (!listed[other->node])
            fs_judge_member(judge, first, (uint32_t)other->node);
        listed[other->node] = true;
        if (other != first)
            other->kind = FS_KIND_WITHDRAWN;
    }
    fs_finding_describe(first, "%zu alike; at %s, %s", count, judge->run->nodes[first->node].name,
                        first->summary);
    first->node = first->peer = FS_NONE;
    *first->part = '\0';
}

/* A setting that is wrong on a whole switch or rail is one finding. */
static void merge_alike(struct fs_judge *judge)
{
    struct fs_verdict *verdict = judge->verdict;
    for (size_t i = 0; i < verdict->finding_count; i++) {
        struct fs_finding *first = &verdict->findings[i];
        size_t count = 0;
        for (size_t k = i; first->kind != FS_KIND_WITHDRAWN && k < verdict->finding_count; k++)
            count += are_alike(first, &verdict->findings[k]);
        if (first->list != FS_SETUP && count > (first->list == FS_NOTES ? 1 : MOST_ALIKE))
            merge_into(judge, first, count);
    }
    fs_judge_drop_withdrawn(judge);
}

/* What history and diff follow: each port's best under the pattern's load. */
static void set_scores(struct fs_judge *judge, const struct fs_edge_survey *survey)
{
    const struct fs_run *run = judge->run;
    struct fs_verdict *verdict = judge->verdict;
    for (uint32_t rail = 0; rail < FS_MAX_RAILS; rail++)
        verdict->typical_gbps[rail] = verdict->line_payload_gbps[rail] = NAN;
    for (uint32_t port = 0; port < run->node_count * run->rail_count; port++) {
        const struct fs_edge_side *tx = &survey->sides[port][FS_TX];
        const struct fs_edge_side *rx = &survey->sides[port][FS_RX];
        verdict->scores[port] = (struct fs_port_score){
            .tx_gbps = survey->pattern == FS_TRAFFIC_INCAST ? tx->level : tx->loaded_gbps,
            .rx_gbps = rx->loaded_gbps,
            .baseline_gbps = tx->edges + rx->edges ? tx->like_level : NAN,
            .latency_us = NAN,
            .cells = tx->edges + rx->edges,
            .failed_cells = tx->failures + rx->failures};
    }
    for (uint32_t node = 0; node < run->node_count; node++) {
        verdict->groups[node] = survey->leaves[(size_t)node * run->rail_count];
        verdict->topology_nodes += *run->nodes[node].leaf != '\0';
    }
}

static bool apply_rules(struct fs_judge *judge, const struct fs_edge_survey *survey,
                        struct fs_store *store, struct fs_error *error)
{
    set_scores(judge, survey);
    judge_ports(judge, survey);
    judge_edges(judge, survey);
    judge_budgets(judge, survey);
    if (survey->pattern == FS_TRAFFIC_RING)
        fs_judge_ring(judge, survey);
    else if (survey->pattern == FS_TRAFFIC_CROSS_RAIL)
        fs_judge_crossings(judge, survey);
    else if (!fs_judge_incasts(judge, survey, store, error))
        return false;
    merge_alike(judge);
    fs_judge_setup(judge);
    judge_coverage(judge);
    return !judge->failed || FS_NO_MEMORY(error);
}

static struct fs_verdict *create_verdict(const struct fs_run *run, double threshold)
{
    size_t ports = (size_t)run->node_count * run->rail_count;
    struct fs_verdict *verdict = calloc(1, sizeof *verdict);
    if (!verdict)
        return NULL;
    verdict->threshold = threshold;
    verdict->scores = calloc(ports + 1, sizeof *verdict->scores);
    verdict->groups = calloc(run->node_count + 1, sizeof *verdict->groups);
    verdict->pattern =
        calloc(1, sizeof *verdict->pattern + ports * sizeof *verdict->pattern->receivers);
    if (!verdict->scores || !verdict->groups || !verdict->pattern) {
        fs_verdict_destroy(verdict);
        return NULL;
    }
    verdict->pattern->pattern = fs_run_pattern(run);
    return verdict;
}

struct fs_verdict *fs_judge_pattern(struct fs_store *store, const struct fs_run *run,
                                    const struct fs_verdict_options *options,
                                    struct fs_error *error)
{
    struct fs_judge judge = {.run = run, .options = fs_verdict_options_resolve(options, run)};
    struct fs_edge_survey *survey = fs_edge_survey_create(run, judge.options.threshold);
    judge.verdict = create_verdict(run, judge.options.threshold);
    bool done =
        survey && judge.verdict ? apply_rules(&judge, survey, store, error) : FS_NO_MEMORY(error);
    fs_edge_survey_destroy(survey);
    if (!done) {
        fs_verdict_destroy(judge.verdict);
        return NULL;
    }
    fs_verdict_conclude(judge.verdict, run);
    return judge.verdict;
}

double fs_pattern_headline_gbps(const struct fs_pattern_result *result)
{
    if (result->pattern == FS_TRAFFIC_RING)
        return result->ring.order_count ? result->ring.worst.slowest_gbps : NAN;
    if (result->pattern == FS_TRAFFIC_INCAST)
        return result->receiver_count ? result->receivers[0].sum_gbps : NAN;
    double lowest = NAN;
    for (size_t from = 0; from < FS_MAX_RAILS; from++)
        for (size_t to = 0; to < FS_MAX_RAILS; to++)
            if (result->crossings[from][to].edges > 0)
                lowest = fmin(lowest, result->crossings[from][to].mean_gbps);
    return lowest;
}
