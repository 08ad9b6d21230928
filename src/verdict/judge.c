#include "verdict/judge.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/array.h"
#include "diagnose/diagnose.h"
#include "topology/fabric_file.h"
#include "topology/leaf_file.h"
#include "verdict/cable_case.h"
#include "verdict/pattern_judge.h"
#include "verdict/self_test.h"
#include "verdict/switches.h"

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
        judge->verdict->groups[node] =
            clearest->ports ? clearest->leaves.places[node].leaf : FS_NONE;
}

static void apply_rules(struct fs_judge *judge)
{
    fs_judge_ports(judge);
    if (judge->options.baseline == FS_BASELINE_MEAN)
        fs_judge_by_mean(judge);
    fs_judge_corruption(judge);
    fs_judge_shared_faults(judge);
    fs_judge_paths(judge);
    fs_judge_leaves(judge);
    fs_judge_line_rate(judge);
    fs_judge_switchless(judge);
    fs_judge_setup(judge);
    fs_judge_coverage(judge);
}

/* What is opened on the way to a verdict. */
struct hearing {
    struct fs_judge judge;
    struct fs_cable_case cables;
    struct fs_survey *survey;
    struct fs_case *known;
    bool *doubted;
    struct fs_port_signs *signs;
};

static bool survey_run(struct hearing *hearing)
{
    struct fs_judge *judge = &hearing->judge;
    const struct fs_run *run = judge->run;
    struct fs_verdict *verdict = judge->verdict = calloc(1, sizeof *verdict);
    if (!verdict || !fs_cable_case_open(&hearing->cables, run, judge->options.threshold))
        return false;
    judge->cables = &hearing->cables;
    verdict->threshold = judge->options.threshold;
    verdict->scores =
        calloc((size_t)run->node_count * run->rail_count + 1, sizeof *verdict->scores);
    verdict->groups = calloc(run->node_count + 1, sizeof *verdict->groups);
    judge->survey = hearing->survey =
        fs_survey_create(hearing->cables.wiring, verdict->threshold, hearing->cables.left_out);
    if (!verdict->scores || !verdict->groups || !judge->survey ||
        !(judge->from_host = fs_host_trials_create(judge->survey)))
        return false;
    set_scores(judge);
    set_groups(judge);
    return true;
}

static bool read_signs(struct hearing *hearing, struct fs_store *store, struct fs_error *error)
{
    const struct fs_run *run = hearing->judge.run;
    uint32_t rails = run->rail_count;
    uint32_t ports = run->node_count * rails;
    hearing->doubted = calloc(ports + 1, sizeof *hearing->doubted);
    hearing->signs = calloc(ports + 1, sizeof *hearing->signs);
    if (!hearing->doubted || !hearing->signs)
        return FS_NO_MEMORY(error);
    for (uint32_t i = 0; i < ports; i++) {
        const struct fs_port_survey *port = &hearing->survey->rails[i % rails].ports[i / rails];
        hearing->doubted[i] = port->concerns || port->ends_path || port->dips ||
                              port->slow_spells || port->high_latency;
    }
    hearing->known = fs_case_open(store, run, hearing->judge.verdict, hearing->doubted, error);
    for (uint32_t i = 0; hearing->known && i < ports; i++)
        if (hearing->doubted[i])
            hearing->signs[i] = fs_read_signs(hearing->known, i / rails, i % rails);
    return hearing->known != NULL;
}

static bool decide(struct hearing *hearing)
{
    struct fs_cases *cases = fs_cases_create(hearing->survey, hearing->signs);
    hearing->judge.cases = cases;
    if (cases)
        apply_rules(&hearing->judge);
    fs_cases_destroy(cases);
    return cases && !hearing->judge.failed;
}

static bool add_cables(struct hearing *hearing)
{
    fs_excuse_by_cables(&hearing->cables, hearing->judge.verdict);
    fs_judge_drop_withdrawn(&hearing->judge);
    return fs_report_cables(&hearing->cables, hearing->judge.verdict);
}

static struct fs_verdict *hear(struct fs_store *store, const struct fs_run *run,
                               const struct fs_verdict_options *options, bool with_causes,
                               struct fs_error *error)
{
    if (run->mode == FS_MODE_SELF_TEST)
        return fs_judge_self_test(run, options, error);
    if (fs_run_pattern(run) != FS_TRAFFIC_PAIRS)
        return fs_judge_pattern(store, run, options, error);
    struct hearing hearing = {
        .judge = {.run = run, .options = fs_verdict_options_resolve(options, run)}};
    bool done = (survey_run(&hearing) || FS_NO_MEMORY(error)) &&
                (!with_causes || read_signs(&hearing, store, error)) &&
                (decide(&hearing) || FS_NO_MEMORY(error)) &&
                (!with_causes || fs_explain_findings(hearing.known, error)) &&
                (add_cables(&hearing) || FS_NO_MEMORY(error)) &&
                (!store || fs_judge_switches(hearing.judge.verdict, store, run, error));
    if (done)
        fs_judge_drop_withdrawn(&hearing.judge);
    fs_cable_case_close(&hearing.cables);
    if (done)
        fs_judge_gpu_paths(&hearing.judge);
    done = done && (!hearing.judge.failed || FS_NO_MEMORY(error));
    free(hearing.judge.from_host);
    fs_case_close(hearing.known);
    fs_survey_destroy(hearing.survey);
    free(hearing.doubted);
    free(hearing.signs);
    if (done) {
        fs_verdict_conclude(hearing.judge.verdict, run);
        return hearing.judge.verdict;
    }
    fs_verdict_destroy(hearing.judge.verdict);
    return NULL;
}

struct fs_verdict *fs_verdict_judge(const struct fs_run *run,
                                    const struct fs_verdict_options *options,
                                    struct fs_error *error)
{
    return hear(NULL, run, options, false, error);
}

struct fs_verdict *fs_verdict_load(struct fs_store *store, struct fs_run *run,
                                   const struct fs_verdict_options *options, struct fs_error *error)
{
    if (run->mode == FS_MODE_WATCH)
        return fs_judge_watch(store, run, error);
    if (options && options->topology && !fs_topology_apply(options->topology, run, error))
        return NULL;
    if (options && !fs_fabric_apply(&options->fabric, run, error))
        return NULL;
    return hear(store, run, options, true, error);
}
