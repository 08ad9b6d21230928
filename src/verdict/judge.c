#include "verdict/judge.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/array.h"

struct fs_finding *fs_judge_add(struct fs_judge *judge, enum fs_finding_list list,
                                enum fs_kind kind, int node, int rail)
{
    struct fs_finding *finding = fs_verdict_add(judge->verdict, list, kind, node, rail);
    judge->failed |= !finding;
    return finding ? finding : &judge->discarded;
}

void fs_judge_evidence(struct fs_judge *judge, struct fs_finding *finding, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    judge->failed = judge->failed || !fs_finding_add_evidence(finding, "%s", text);
}

void fs_judge_member(struct fs_judge *judge, struct fs_finding *finding, uint32_t node)
{
    uint16_t *members = NULL;
    if (!judge->failed)
        members = reallocarray(finding->members, finding->member_count + 1, sizeof *members);
    judge->failed = !members;
    if (members) {
        finding->members = members;
        members[finding->member_count++] = (uint16_t)node;
    }
}

void fs_judge_drop_withdrawn(struct fs_judge *judge)
{
    struct fs_verdict *verdict = judge->verdict;
    size_t kept = 0;
    for (size_t i = 0; i < verdict->finding_count; i++) {
        if (verdict->findings[i].kind != FS_KIND_WITHDRAWN)
            verdict->findings[kept++] = verdict->findings[i];
        else
            fs_finding_clear(&verdict->findings[i]);
    }
    verdict->finding_count = kept;
}

struct fs_group_name fs_group_name(const struct fs_run *run, uint32_t member)
{
    struct fs_group_name name = {"one inferred leaf"};
    if (*run->nodes[member].leaf)
        snprintf(name.text, sizeof name.text, "leaf %s", run->nodes[member].leaf);
    return name;
}

static void set_scores(struct fs_judge *judge)
{
    const struct fs_run *run = judge->run;
    for (uint32_t rail = 0; rail < FS_MAX_RAILS; rail++)
        judge->verdict->typical_gbps[rail] = judge->verdict->line_payload_gbps[rail] = NAN;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        judge->verdict->typical_gbps[rail] = judge->survey->rails[rail].typical_gbps;
        for (uint32_t node = 0; node < run->node_count; node++) {
            const struct fs_port_survey *port = &judge->survey->rails[rail].ports[node];
            judge->verdict->scores[(size_t)node * run->rail_count + rail] = (struct fs_port_score){
                .tx_gbps = port->level[FS_TX],
                .rx_gbps = port->level[FS_RX],
                .baseline_gbps = port->cells ? port->full : NAN,
                .latency_us = port->latency_us,
                .cells = port->cells,
                .failed_cells = port->failed_cells,
            };
        }
    }
}

/* A node's group comes from the rail that places the most nodes, so a dead port has one too. */
static void set_groups(struct fs_judge *judge)
{
    const struct fs_run *run = judge->run;
    const struct fs_rail_survey *clearest = fs_survey_clearest_rail(judge->survey);
    for (uint32_t node = 0; node < run->node_count; node++)
        judge->verdict->groups[node] = clearest->ports ? clearest->ports[node].group : FS_NONE;
}

static void apply_rules(struct fs_judge *judge)
{
    judge->verdict->threshold = judge->survey->options.threshold;
    set_scores(judge);
    set_groups(judge);
    fs_judge_ports(judge);
    if (judge->survey->options.baseline == FS_BASELINE_MEAN)
        fs_judge_by_mean(judge);
    fs_judge_corruption(judge);
    fs_judge_screen(judge);
    fs_judge_shared_faults(judge);
    fs_judge_fabric(judge);
    fs_judge_line_rate(judge);
    fs_judge_setup(judge);
    fs_judge_coverage(judge);
    fs_verdict_conclude(judge->verdict, judge->run);
}

struct fs_verdict *fs_verdict_judge(const struct fs_run *run,
                                    const struct fs_verdict_options *options,
                                    struct fs_error *error)
{
    struct fs_survey *survey = fs_survey_create(run, options);
    struct fs_cases *cases = survey ? fs_cases_create(survey) : NULL;
    struct fs_verdict *verdict = calloc(1, sizeof *verdict);
    if (verdict) {
        size_t ports = (size_t)run->node_count * run->rail_count;
        verdict->scores = calloc(ports + 1, sizeof *verdict->scores);
        verdict->groups = calloc(run->node_count + 1, sizeof *verdict->groups);
    }
    struct fs_judge judge = {.run = run, .survey = survey, .cases = cases, .verdict = verdict};
    judge.failed = !cases || !verdict || !verdict->scores || !verdict->groups;
    if (!judge.failed)
        apply_rules(&judge);
    fs_cases_destroy(cases);
    fs_survey_destroy(survey);
    if (!judge.failed)
        return verdict;
    fs_verdict_destroy(verdict);
    fs_error_set(error, "out of memory while judging run %lld", (long long)run->id);
    return NULL;
}
