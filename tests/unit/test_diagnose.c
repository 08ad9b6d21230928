/* Causes, from the counter files to the verdict. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnose_cluster.h"
#include "plan/planner.h"
#include "present/verdict.h"

#define FULL_RATE_BYTES UINT64_C(49000000000)

#define must(call)                      \
    do {                                \
        if (!(call))                    \
            fail_msg("%s", error.text); \
    } while (0)

struct cluster cluster;
static struct fs_error error;

void build_cluster(uint32_t nodes)
{
    cluster.run = fs_run_create(nodes, 1, &error);
    assert_non_null(cluster.run);
    cluster.steps_a_sample = 1;
    for (uint32_t node = 0; node < nodes; node++) {
        FS_COPY(cluster.run->nodes[node].name, text_of("gpu%u", node));
        cluster.run->ports[node].info = make_card((int)node);
        assert_true(fs_facts_set(&cluster.run->ports[node].facts, "gid_type", "RoCE v2"));
    }
}

int destroy_cluster(void **state)
{
    for (size_t i = 0; i < MOST_CARDS; i++)
        fs_probe_close(cluster.probes[i]);
    fs_verdict_destroy(cluster.verdict);
    fs_run_destroy(cluster.run);
    cluster = (struct cluster){0};
    return leave_scratch(state);
}

static void take_inventories(void)
{
    for (uint32_t node = 0; node < cluster.run->node_count; node++)
        must(fs_probe_inventory(cluster.probes[node], &cluster.run->ports[node], &error));
}

void open_probes(void)
{
    struct fs_probe_host *host = fs_probe_host_create("sys", NULL, &error);
    must(host);
    for (uint32_t node = 0; node < cluster.run->node_count; node++)
        must(cluster.probes[node] = fs_probe_open(host, &cluster.run->ports[node].info, &error));
    fs_probe_host_destroy(host);
    take_inventories();
}

void sample_probes(struct fs_step_result *result, uint32_t first_step)
{
    for (uint32_t node = 0; node < cluster.run->node_count; node++) {
        struct fs_delta deltas[FS_MAX_DELTAS];
        size_t found = fs_probe_sample(cluster.probes[node], deltas);
        for (size_t i = 0; i < found; i++) {
            struct fs_counter counter = {
                deltas[i],      (result->step.id - first_step + 1) * FS_SECOND,
                first_step,     result->step.id,
                (uint16_t)node, 0};
            assert_true(fs_step_result_add_counter(result, &counter));
        }
    }
}

static void measure(struct fs_step_result *result, const struct fs_pair *pair, traffic_model *model)
{
    for (unsigned way = FS_A_TO_B; way <= FS_B_TO_A; way++) {
        if (!(pair->directions & way))
            continue;
        struct fs_reading reading = {.bytes = FULL_RATE_BYTES,
                                     .nanoseconds = FS_SECOND,
                                     .slowest_bps = -1,
                                     .src = way == FS_A_TO_B ? pair->a : pair->b,
                                     .dst = way == FS_A_TO_B ? pair->b : pair->a,
                                     .flags = pair->directions == FS_DUPLEX ? 0 : FS_CELL_ONE_WAY};
        if (model)
            model(&reading, &result->step);
        assert_true(fs_step_result_add_reading(result, &reading));
    }
}

static void run_steps(struct fs_store *store, traffic_model *model)
{
    struct fs_run *run = cluster.run;
    struct fs_verdict_options defaults = {0};
    struct fs_plan_options options = {.step_seconds = 1, .retest_seconds = 1, .verdict = &defaults};
    struct fs_planner *planner = fs_planner_create(run, &options, &error);
    must(planner);
    struct fs_step_plan plan = {0};
    uint32_t unsampled = 0;
    while (fs_planner_next(planner, (double)run->step_count, &plan, &error) == FS_PLAN_STEP) {
        struct fs_step_result result = {.step = plan.step};
        result.step.nanoseconds = FS_SECOND;
        for (size_t i = 0; i < plan.pair_count; i++)
            measure(&result, &plan.pairs[i], model);
        if (plan.step.phase != FS_PHASE_SWEEP ||
            plan.step.id + 1 - unsampled == cluster.steps_a_sample) {
            sample_probes(&result, unsampled);
            unsampled = plan.step.id + 1;
        }
        must(fs_run_add_step(run, &result, &error) &&
             fs_store_add_step(store, run->id, &result, &error));
        fs_step_result_clear(&result);
    }
    free(plan.pairs);
    fs_planner_destroy(planner);
}

void sweep(traffic_model *model)
{
    open_probes();
    struct fs_store *store = fs_store_open("sweep.db", FS_STORE_CREATE, &error);
    must(store && fs_store_begin(store, &error) && fs_store_add_run(store, cluster.run, &error));
    run_steps(store, model);
    take_inventories();
    cluster.run->finished = true;
    must(fs_store_end(store, true, &error));
    must(cluster.verdict =
             fs_verdict_load(store, cluster.run, &(struct fs_verdict_options){0}, &error));
    fs_store_close(store);
}

void slow_down(struct fs_reading *reading, double share)
{
    reading->bytes = (uint64_t)((double)reading->bytes * share);
}

void break_off(struct fs_reading *reading, enum fs_status status)
{
    reading->status = (uint8_t)status;
    reading->bytes = reading->nanoseconds = 0;
}

void halve_odd(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    if (involves_odd(reading))
        slow_down(reading, 0.5);
}

void cut_off_odd(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    if (involves_odd(reading)) {
        break_off(reading, FS_STATUS_UNREACHABLE);
        count(reading->src, "local_ack_timeout_err", 56);
    }
}

const char *verdict_text(void)
{
    static char text[16384];
    FILE *stream = fmemopen(text, sizeof text, "w");
    assert_non_null(stream);
    fs_verdict_print(cluster.verdict, cluster.run, stream);
    fclose(stream);
    return text;
}

const struct fs_finding *expect_only(enum fs_finding_list list, const char *cause)
{
    const struct fs_verdict *verdict = cluster.verdict;
    const struct fs_finding *first = verdict->findings;
    if (verdict->finding_count == 0 || first->list != list || first->node != ODD ||
        strcmp(fs_finding_cause(first), cause) != 0 ||
        (verdict->finding_count > 1 && first[1].list != FS_NOTES))
        fail_msg("expected only \"%s\" in %s:\n%s", cause, fs_finding_list_names[list],
                 verdict_text());
    return first;
}

const struct fs_finding *expect_kind(const char *kind, const char *cause)
{
    const struct fs_finding *finding = cluster.verdict->findings;
    const struct fs_finding *end = finding + cluster.verdict->finding_count;
    while (finding < end && (strcmp(fs_kind_name(finding->kind), kind) != 0 ||
                             strcmp(fs_finding_cause(finding), cause) != 0))
        finding++;
    if (finding == end)
        fail_msg("expected %s with the cause \"%s\":\n%s", kind, cause, verdict_text());
    return finding;
}

void expect_healthy(void)
{
    if (cluster.verdict->status != FS_VERDICT_HEALTHY)
        fail_msg("expected a healthy verdict:\n%s", verdict_text());
}

int main(void)
{
    return run_setup_cause_tests() + run_counter_cause_tests() + run_live_tests() +
           run_scale_tests();
}
