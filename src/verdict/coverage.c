/* How much was measured. Too little data is never healthy. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "verdict/judge.h"

struct census {
    uint64_t paced;
    /* Cells that ended with a local error and have no other reading. */
    uint32_t *local_errors; /* indexed like run->ports */
    uint64_t lost;          /* those between usable ports */
    const struct fs_cell *last_lost;
};

static bool is_first_reading(const struct fs_run *run, const struct fs_cell *cell, uint8_t *seen)
{
    size_t bit = ((size_t)cell->src * run->node_count + cell->dst) * run->rail_count + cell->rail;
    if (run->steps[cell->step].phase != FS_PHASE_SWEEP || seen[bit / 8] >> bit % 8 & 1)
        return false;
    seen[bit / 8] |= (uint8_t)(1u << bit % 8);
    return true;
}

static void count_lost_cells(const struct fs_run *run, uint8_t *seen, struct census *census)
{
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        if (cell->status != FS_STATUS_LOCAL_ERROR || !is_first_reading(run, cell, seen))
            continue;
        census->local_errors[cell->src * run->rail_count + cell->rail]++;
        census->local_errors[cell->dst * run->rail_count + cell->rail]++;
        if (fs_run_port_usable(run, cell->src, cell->rail) &&
            fs_run_port_usable(run, cell->dst, cell->rail)) {
            census->lost++;
            census->last_lost = cell;
        }
    }
}

static bool take_census(struct fs_judge *judge, struct census *census)
{
    const struct fs_run *run = judge->run;
    size_t nodes = run->node_count;
    uint8_t *seen = calloc(nodes * nodes * run->rail_count / 8 + 1, 1);
    if (!seen)
        return false;
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        if (cell->status == FS_STATUS_LOCAL_ERROR || !is_first_reading(run, cell, seen))
            continue;
        judge->verdict->cells_measured++;
        census->paced += (cell->flags & FS_CELL_PACED) != 0;
    }
    count_lost_cells(run, seen, census);
    free(seen);
    return true;
}

static uint64_t count_possible_cells(const struct fs_run *run)
{
    uint64_t cells = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        uint64_t ports = 0;
        for (uint32_t node = 0; node < run->node_count; node++)
            ports += run->nodes[node].state != FS_NODE_EXCLUDED &&
                     fs_run_port(run, node, rail)->info.state != FS_PORT_ABSENT;
        cells += ports ? ports * (ports - 1) : 0;
    }
    return cells;
}

static void judge_port(struct fs_judge *judge, uint32_t node, uint32_t rail, struct census *census)
{
    const struct fs_run *run = judge->run;
    uint32_t local_errors = census->local_errors[node * run->rail_count + rail];
    const struct fs_rail_survey *on_rail = &judge->survey->rails[rail];
    uint32_t cells = on_rail->ports[node].cells;
    bool wanted = run->mode != FS_MODE_NODES || run->nodes[node].target;
    struct fs_finding *finding = NULL;
    if (local_errors > cells) {
        census->lost -= FS_MIN(census->lost, local_errors); /* this finding speaks for them */
        finding = fs_judge_add(judge, FS_SETUP, FS_KIND_LOCAL_ERROR, (int)node, (int)rail);
        fs_finding_describe(finding, "in %u of its %u cells an end lacked a resource of its own",
                            local_errors, local_errors + cells);
        FS_COPY(finding->next_step,
                "Read the error in `fabsweep export`; check the host's limits.");
    } else if (cells == 0 && wanted && run->finished) {
        finding = fs_judge_add(judge, FS_SETUP, FS_KIND_NOT_MEASURED, (int)node, (int)rail);
        fs_finding_describe(finding, "it was not measured: %s",
                            run->source == FS_SOURCE_IMPORT
                                ? "the file names it, but has no reading for it"
                                : "the run had no partner or no time for it");
    }
    if (finding)
        fs_finding_record_cause(finding, fs_kind_name(finding->kind));
}

static void judge_lost_cells(struct fs_judge *judge, const struct census *census)
{
    if (census->lost == 0 || judge->run->mode != FS_MODE_FULL || !judge->run->finished)
        return;
    struct fs_finding *finding =
        fs_judge_add(judge, FS_SETUP, FS_KIND_LOCAL_ERROR, FS_NONE, FS_NONE);
    fs_finding_describe(finding, "%" PRIu64 " cells ended with a local error and were not measured",
                        census->lost);
    const char *text = fs_run_cell_error(judge->run, census->last_lost);
    if (*text)
        fs_judge_evidence(judge, finding, "error: %s", text);
    fs_finding_record_cause(finding, fs_kind_name(finding->kind));
    FS_COPY(finding->next_step, "Check the hosts' load and limits, rank 0's first; sweep again.");
}

static void note(struct fs_judge *judge, enum fs_kind kind, const char *summary)
{
    fs_finding_describe(fs_judge_add(judge, FS_NOTES, kind, FS_NONE, FS_NONE), "%s", summary);
}

static void note_limits(struct fs_judge *judge, const struct census *census)
{
    const struct fs_run *run = judge->run;
    const struct fs_verdict *verdict = judge->verdict;
    if (!run->finished)
        note(judge, FS_KIND_PARTIAL, "the run is partial: finish it with --resume");
    if (verdict->cells_measured < verdict->cells_possible) {
        bool most = 2 * verdict->cells_measured < verdict->cells_possible;
        fs_finding_describe(
            fs_judge_add(judge, FS_NOTES, FS_KIND_NOT_TESTED, FS_NONE, FS_NONE),
            "%s paths were not tested: %" PRIu64 " of %" PRIu64 " cells are missing",
            most ? "most" : "some", verdict->cells_possible - verdict->cells_measured,
            verdict->cells_possible);
    }
    if (census->paced > 0)
        note(judge, FS_KIND_PACED, "--verify full held the rates down, so speed was not judged");
    if (run->node_count == 2)
        note(judge, FS_KIND_TWO_NODES, "two nodes cannot be compared with others, or told apart");
}

static void judge_noise(struct fs_judge *judge, uint32_t index)
{
    const struct fs_rail_cases *own = &judge->cases->rails[index];
    double applied = 100 * (1 - (double)own->limit);
    bool excused = fs_judge_limit(judge, index) <= own->limit * 1.001f;
    if (applied <= judge->verdict->threshold + 1 || judge->survey->rails[index].leaves.ports <= 2)
        return;
    struct fs_finding *finding =
        fs_judge_add(judge, excused ? FS_NOTES : FS_FABRIC, FS_KIND_NOISY, FS_NONE, (int)index);
    fs_finding_describe(finding, "readings vary by about %.0f%%, so %s %.0f%% under, not %.4g%%",
                        100 * own->noise,
                        excused ? "slow means" : "a slow port could hide among them: proof takes",
                        applied, judge->verdict->threshold);
    if (!excused)
        FS_COPY(finding->next_step,
                "Stop other work on these nodes, or sweep with a longer --duration.");
}

void fs_judge_coverage(struct fs_judge *judge)
{
    const struct fs_run *run = judge->run;
    struct census census = {
        .local_errors = calloc((size_t)run->node_count * run->rail_count + 1, sizeof(uint32_t))};
    if (!census.local_errors || !take_census(judge, &census)) {
        judge->failed = true;
        free(census.local_errors);
        return;
    }
    judge->verdict->cells_possible = count_possible_cells(run);
    bool judged = census.paced > 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        judged |= judge->survey->rails[rail].typical_gbps > 0;
        judge_noise(judge, rail);
        for (uint32_t node = 0; node < run->node_count; node++)
            if (fs_run_port_usable(run, node, rail))
                judge_port(judge, node, rail, &census);
    }
    if (!judged && run->finished)
        fs_finding_describe(fs_judge_add(judge, FS_FABRIC, FS_KIND_NO_DATA, FS_NONE, FS_NONE),
                            "no cell has a rate, so nothing can be called healthy");
    judge_lost_cells(judge, &census);
    note_limits(judge, &census);
    free(census.local_errors);
}
