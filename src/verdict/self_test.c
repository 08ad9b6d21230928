/* A self-test's verdict: wrong data, what could not be tested, and the words for its parts. */
#include "verdict/self_test.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

struct fs_host_text fs_loop_text(const struct fs_loops *loops, const struct fs_loop *path)
{
    struct fs_host_text out;
    snprintf(out.text, sizeof out.text, "%s to %s (%s)",
             fs_run_port(loops->run, 0, path->rail)->info.device,
             fs_host_part_text(&loops->host->parts[path->target]).text,
             fs_distance_names[path->route.distance]);
    return out;
}

void fs_name_piece(const struct fs_loops *loops, struct fs_finding *finding, uint32_t piece)
{
    static const char *const links[FS_HOST_KIND_COUNT] = {
        "the link between sockets at ", "", "the uplink of ", "the link of ", "the link of "};
    const struct fs_host_part *part = &loops->host->parts[piece / 2];
    const char *device = "";
    for (const struct fs_loop *path = loops->paths; path < loops->paths + loops->count; path++)
        if (!*device && fs_link_piece(path->card) == piece)
            device = fs_run_port(loops->run, 0, path->rail)->info.device;
    size_t used = strlen(finding->part);
    snprintf(finding->part + used, sizeof finding->part - used, "%s%s%s%s%s%s", used ? ", or " : "",
             piece % 2 ? "peer-to-peer forwarding in " : links[part->kind],
             fs_host_part_text(part).text, *device ? " (" : "", device, *device ? ")" : "");
    fs_finding_add_host_part(finding, (int)piece / 2, piece % 2);
    finding->inside.ambiguous = finding->inside.count > 1;
}

static bool is_busy_gpu(const struct fs_loopback *refusal)
{
    return refusal && strcmp(refusal->cause, FS_CAUSE_GPU_BUSY) == 0;
}

const char *fs_self_test_objection(const struct fs_loops *loops)
{
    bool in_use = false;
    for (uint32_t rail = 0; rail < loops->run->rail_count; rail++)
        in_use |= fs_run_port(loops->run, 0, rail)->info.state == FS_PORT_BUSY;
    for (size_t i = 0; i < loops->count; i++)
        in_use |= is_busy_gpu(loops->paths[i].refusal);
    if (in_use)
        return "a job is using this node";
    return fs_has_real_links(loops->run) ? NULL : "software RDMA measures the processor";
}

/* The pieces that every path with wrong data crossed, and none without. */
static void name_corrupting_pieces(const struct fs_loops *loops, const struct fs_loop *example,
                                   struct fs_finding *finding)
{
    for (size_t i = 0; i < example->piece_count; i++) {
        bool fits = true;
        for (const struct fs_loop *path = loops->paths; path < loops->paths + loops->count; path++)
            fits &= !(path->gbps > 0) ||
                    (path->corrupt > 0) == fs_loop_crosses(path, example->pieces[i]);
        if (fits)
            fs_name_piece(loops, finding, example->pieces[i]);
    }
}

static void report_wrong_data(struct fs_judge *judge, const struct fs_loops *loops)
{
    const struct fs_loop *example = NULL;
    uint32_t on_host = 0, all = 0;
    for (const struct fs_loop *path = loops->paths; path < loops->paths + loops->count; path++) {
        example = example || !path->corrupt ? example : path;
        on_host += path->to_gpu ? 0 : path->corrupt;
        all += path->corrupt;
    }
    if (!example)
        return;
    struct fs_finding *finding = fs_judge_add(judge, on_host >= 2 ? FS_STRAGGLERS : FS_SUSPECTS,
                                              FS_KIND_CORRUPTING, 0, FS_NONE);
    finding->direction = FS_DIRECTION_BOTH;
    fs_finding_describe(finding, "data arrived changed in %u reading%s in loopback%s", all,
                        fs_plural(all), on_host ? "" : "; seen only in GPU memory");
    fs_finding_set_cause(finding, FS_CAUSE_CORRUPTION);
    if (!on_host)
        FS_COPY(finding->next_step, FS_GPU_CORRUPTION_STEP);
    name_corrupting_pieces(loops, example, finding);
    for (const struct fs_loop *path = example; path < loops->paths + loops->count; path++)
        if (path->corrupt)
            fs_judge_evidence(judge, finding, "%s: %s", fs_loop_text(loops, path).text,
                              path->failure->error);
}

/* A GPU that no card may use is one finding, and so is one reason that holds for every GPU. */
static void report_refusal(struct fs_judge *judge, const struct fs_loops *loops,
                           const struct fs_loop *path)
{
    struct fs_verdict *verdict = judge->verdict;
    struct fs_finding *finding = NULL;
    for (size_t i = 0; i < verdict->finding_count; i++)
        if (verdict->findings[i].list == FS_SETUP && verdict->findings[i].rail == FS_NONE &&
            strcmp(fs_finding_cause(&verdict->findings[i]), path->refusal->cause) == 0)
            finding = &verdict->findings[i];
    if (!finding) {
        finding =
            fs_judge_add(judge, FS_SETUP,
                         is_busy_gpu(path->refusal) ? FS_KIND_BUSY : FS_KIND_UNUSABLE, 0, FS_NONE);
        fs_finding_record_cause(finding, path->refusal->cause);
        fs_finding_describe(finding, "%s", path->refusal->error);
    }
    size_t before = finding->inside.count;
    fs_finding_add_host_part(finding, path->target, false);
    if (finding->inside.count > before)
        fs_judge_evidence(judge, finding, "not tested: %s", fs_loop_text(loops, path).text);
}

static void report_gaps(struct fs_judge *judge, const struct fs_loops *loops)
{
    size_t missed = 0, far_missed = 0, uncompared = 0, worked = 0;
    for (const struct fs_loop *path = loops->paths; path < loops->paths + loops->count; path++) {
        if (path->readings == 0 && path->refusal && (path->needed || is_busy_gpu(path->refusal)))
            report_refusal(judge, loops, path);
        else if (path->readings == 0 && path->needed)
            missed++;
        else if (!(path->gbps > 0) && !path->needed)
            far_missed++;
        worked += path->gbps > 0;
        uncompared += path->needed && path->gbps > 0 && path->basis == FS_BASIS_NONE;
    }
    if (missed > 0)
        fs_finding_describe(fs_judge_add(judge, FS_SETUP, FS_KIND_NOT_MEASURED, 0, FS_NONE),
                            "%zu path%s that training may use went untested in the time; raise "
                            "--max-time, and keep the GPUs in persistence mode",
                            missed, fs_plural(missed));
    if (far_missed > 0)
        fs_finding_describe(
            fs_judge_add(judge, FS_NOTES, FS_KIND_NOT_TESTED, 0, FS_NONE),
            "%zu path%s between a card and a far GPU, which NCCL avoids, gave no rate", far_missed,
            fs_plural(far_missed));
    if (uncompared > 0)
        fs_finding_describe(fs_judge_add(judge, FS_NOTES, FS_KIND_NOT_TESTED, 0, FS_NONE),
                            "%zu working path%s had nothing to be compared with; give --db or "
                            "--expect-gbps",
                            uncompared, fs_plural(uncompared));
    if (worked == 0 && judge->verdict->finding_count == 0)
        fs_finding_describe(fs_judge_add(judge, FS_SETUP, FS_KIND_NO_DATA, 0, FS_NONE),
                            "no path could be tested");
}

static void set_scores(struct fs_verdict *verdict, const struct fs_loops *loops)
{
    verdict->efficiency = NAN;
    verdict->groups[0] = FS_NONE;
    verdict->cells_possible = loops->count;
    for (uint32_t rail = 0; rail < FS_MAX_RAILS; rail++) {
        verdict->typical_gbps[rail] = verdict->line_payload_gbps[rail] = NAN;
        verdict->scores[rail] = (struct fs_port_score){NAN, NAN, NAN, NAN, 0, 0};
    }
    for (const struct fs_loop *path = loops->paths; path < loops->paths + loops->count; path++) {
        struct fs_port_score *score = &verdict->scores[path->rail];
        verdict->cells_measured += path->readings > 0;
        score->cells += path->readings > 0;
        score->failed_cells += path->gbps == 0;
        if (path->needed && path->gbps > 0 && !(path->gbps < score->tx_gbps)) {
            score->tx_gbps = score->rx_gbps = path->gbps;
            score->baseline_gbps = path->baseline_gbps;
            verdict->typical_gbps[path->rail] = path->gbps;
        }
    }
}

struct fs_verdict *fs_judge_self_test(const struct fs_run *run,
                                      const struct fs_verdict_options *options,
                                      struct fs_error *error)
{
    struct fs_judge judge = {.run = run,
                             .options = fs_verdict_options_resolve(options, run),
                             .verdict = calloc(1, sizeof *judge.verdict)};
    struct fs_verdict *verdict = judge.verdict;
    struct fs_loops *loops =
        fs_loops_create(run, judge.options.threshold, judge.options.expect_gbps);
    judge.failed = !verdict || !loops ||
                   !(verdict->scores = calloc(FS_MAX_RAILS, sizeof *verdict->scores)) ||
                   !(verdict->groups = calloc(1, sizeof *verdict->groups));
    if (!judge.failed) {
        verdict->threshold = judge.options.threshold;
        set_scores(verdict, loops);
        fs_judge_setup(&judge);
        fs_judge_slow_loops(&judge, loops);
        report_wrong_data(&judge, loops);
        report_gaps(&judge, loops);
    }
    fs_loops_destroy(loops);
    if (judge.failed) {
        fs_verdict_destroy(verdict);
        fs_error_set(error, "out of memory");
        return NULL;
    }
    fs_verdict_conclude(verdict, run);
    return verdict;
}
