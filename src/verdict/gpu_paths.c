/* A reading from host memory vouches for the port and all beyond it. That leaves its GPU's path. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "evidence/host_memory.h"
#include "model/host_ports.h"
#include "verdict/judge.h"

static const struct fs_host_trial *trials_of(const struct fs_judge *judge, uint32_t node,
                                             uint32_t rail)
{
    return judge->from_host[(size_t)node * judge->run->rail_count + rail];
}

bool fs_is_corrupt_only_on_gpu(const struct fs_judge *judge, uint32_t node, uint32_t rail)
{
    const struct fs_host_trial *trials = trials_of(judge, node, rail);
    return fs_run_memory(judge->run) == FS_MEMORY_GPU &&
           trials[FS_TX].corrupt + trials[FS_RX].corrupt < 2;
}

/* It was fine from host memory in each of these directions, and slow from the GPU after that. */
static bool only_gpu_is_slow(const struct fs_judge *judge, uint32_t node, uint32_t rail,
                             unsigned sides)
{
    const struct fs_host_trial *trials = trials_of(judge, node, rail);
    bool slow_again = false;
    for (unsigned side = 0; side < FS_SIDES; side++) {
        if (!(sides >> side & 1) || trials[side].tries == 0)
            continue;
        if (!trials[side].fine || (trials[side].again && !trials[side].slow_again))
            return false;
        slow_again |= trials[side].slow_again;
    }
    return slow_again;
}

/* The evidence that decides goes first, where a full list cannot drop it. */
static void cite_host_memory(struct fs_judge *judge, struct fs_finding *finding, uint32_t node,
                             uint32_t rail)
{
    const struct fs_host_trial *trials = trials_of(judge, node, rail);
    char rates[FS_SIDES][64];
    for (unsigned side = 0; side < FS_SIDES; side++)
        FS_COPY(rates[side], trials[side].best    ? fs_rate_text(trials[side].best->gbps).text
                             : trials[side].tries ? "nothing"
                                                  : "not tried");
    if (trials[FS_TX].tries + trials[FS_RX].tries == 0)
        return;
    if (finding->evidence_count == FS_MAX_EVIDENCE)
        free(finding->evidence[--finding->evidence_count]);
    fs_judge_evidence(judge, finding, "from host memory, %s rail %u sending: %s; receiving: %s",
                      judge->run->nodes[node].name, rail, rates[FS_TX], rates[FS_RX]);
    if (judge->failed)
        return;
    char *added = finding->evidence[finding->evidence_count - 1];
    memmove(finding->evidence + 1, finding->evidence, (finding->evidence_count - 1) * sizeof added);
    finding->evidence[0] = added;
}

static void set_gpu_cause(struct fs_finding *finding)
{
    finding->cause = FS_CAUSE_NONE;
    fs_finding_set_cause(finding, FS_CAUSE_GPU_PATH);
}

static void name_gpu(const struct fs_run *run, struct fs_finding *finding, uint32_t rail)
{
    const struct fs_port *port = fs_run_port(run, (uint32_t)finding->node, rail);
    const char *gpu = fs_facts_get(&port->facts, "gpu");
    size_t used = strlen(finding->part);
    if (!gpu)
        return;
    snprintf(finding->part + used, sizeof finding->part - used, "%sGPU %s (from %s)",
             used ? ", " : "", gpu, port->info.device);
    fs_finding_add_host_part(finding, fs_port_gpu(&run->hosts[finding->node], port), false);
}

static bool covers(const struct fs_run *run, const struct fs_finding *finding, uint32_t node,
                   uint32_t rail)
{
    return (finding->rail == FS_NONE || finding->rail == (int)rail) &&
           fs_run_port_usable(run, node, rail);
}

static void explain_node(struct fs_judge *judge, struct fs_finding *finding)
{
    const struct fs_run *run = judge->run;
    uint32_t node = (uint32_t)finding->node, ports = 0, of_gpu = 0;
    bool corrupting = finding->kind == FS_KIND_CORRUPTING;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        if (!covers(run, finding, node, rail))
            continue;
        if (ports++ == 0)
            cite_host_memory(judge, finding, node, rail);
        of_gpu += corrupting ? fs_is_corrupt_only_on_gpu(judge, node, rail)
                             : only_gpu_is_slow(judge, node, rail, finding->direction);
    }
    if (ports == 0 || of_gpu < ports)
        return;
    *finding->part = '\0';
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        if (covers(run, finding, node, rail))
            name_gpu(run, finding, rail);
    fs_finding_describe(finding, "%s; %s", finding->summary,
                        corrupting ? "seen only in GPU memory" : "fine from host memory");
    if (corrupting)
        FS_COPY(finding->next_step, FS_GPU_CORRUPTION_STEP);
    else
        set_gpu_cause(finding);
}

static void explain_crowd(struct fs_judge *judge, struct fs_finding *finding)
{
    uint32_t rail = (uint32_t)finding->rail;
    size_t of_gpu = 0;
    for (size_t i = 0; i < finding->member_count; i++)
        of_gpu += only_gpu_is_slow(judge, finding->members[i], rail, FS_DIRECTION_BOTH);
    if (2 * of_gpu <= finding->member_count)
        return;
    cite_host_memory(judge, finding, finding->members[0], rail);
    fs_finding_describe(finding,
                        "%zu ports are slow or fail from GPU memory, and %zu of them were fine "
                        "from host memory",
                        finding->member_count, of_gpu);
    set_gpu_cause(finding);
}

static void explain_rail(struct fs_judge *judge, struct fs_finding *finding)
{
    float gbps = fs_rail_host_gbps(judge->run, (uint32_t)finding->rail);
    if (isnan(gbps))
        return;
    fs_judge_evidence(judge, finding, "from host memory a pair reached %s",
                      fs_rate_text(gbps).text);
    if (gbps >= (1 - judge->options.threshold / 100) * finding->baseline_gbps &&
        finding->gbps < fs_same_rate(judge->options.threshold) * gbps)
        set_gpu_cause(finding);
}

void fs_judge_gpu_paths(struct fs_judge *judge)
{
    for (size_t i = 0;
         fs_run_memory(judge->run) == FS_MEMORY_GPU && i < judge->verdict->finding_count; i++) {
        struct fs_finding *finding = &judge->verdict->findings[i];
        enum fs_kind kind = finding->kind;
        if (finding->list <= FS_SUSPECTS && (kind == FS_KIND_SLOW || kind == FS_KIND_UNREACHABLE ||
                                             kind == FS_KIND_CUT_OFF || kind == FS_KIND_CORRUPTING))
            explain_node(judge, finding);
        else if (kind == FS_KIND_RAIL_DOWN || kind == FS_KIND_LEAF_FAULT)
            explain_crowd(judge, finding);
        else if (kind == FS_KIND_UNDER_LINE_RATE || kind == FS_KIND_SLOW_RAIL)
            explain_rail(judge, finding);
    }
}
