#include "verdict/cable_blame.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define MOST_WITNESSES 6
#define BY_CHANCE 0.003         /* that dips alone convict some way of the fabric */
#define WITNESSES_OF_ONE_PORT 5 /* a port that comes and goes could be behind fewer */
#define NO_PORT UINT32_MAX

struct fs_cable_fault *fs_cable_fault_add(struct fs_cable_rules *rules)
{
    struct fs_cable_blame *blame = rules->blame;
    rules->failed |= !FS_RESERVE(blame->faults, blame->fault_capacity, blame->fault_count + 1);
    if (rules->failed)
        return NULL;
    blame->faults[blame->fault_count] = (struct fs_cable_fault){.device = -1, .example = -1};
    return &blame->faults[blame->fault_count++];
}

void fs_cable_fault_add_way(struct fs_cable_rules *rules, struct fs_cable_fault *fault,
                            uint32_t way, enum fs_way_blame how)
{
    size_t at = fault->way_count;
    while (at > 0 && fault->ways[at - 1] > way)
        at--;
    if (at > 0 && fault->ways[at - 1] == way)
        return;
    rules->failed |= !FS_RESERVE(fault->ways, fault->way_capacity, fault->way_count + 1);
    if (rules->failed || !fault->ways)
        return;
    memmove(fault->ways + at + 1, fault->ways + at, (fault->way_count++ - at) * sizeof way);
    fault->ways[at] = way;
    rules->blame->ways[way] = (uint8_t)FS_MAX(rules->blame->ways[way], how);
}

void fs_cable_fault_take(struct fs_cable_rules *rules, struct fs_cable_fault *fault,
                         const uint32_t *readings, size_t count)
{
    const struct fs_cable_evidence *evidence = rules->blame->evidence;
    double counts[FS_AILMENT_COUNT] = {0}, gbps = 0, expected = 0, loss = 0;
    for (size_t i = 0; i < count; i++) {
        const struct fs_bad_reading *bad = &evidence->bad[readings[i]];
        rules->taken[readings[i]] = true;
        counts[bad->ailment]++;
        if (i == 0 || bad->gbps < evidence->bad[fault->example].gbps)
            fault->example = (int)readings[i];
        expected += bad->expected_gbps;
        gbps += bad->ailment == FS_AILMENT_DEAD ? 0 : bad->gbps;
        loss += bad->ailment == FS_AILMENT_LOSSY ? bad->loss : 0;
    }
    double rated = counts[FS_AILMENT_LOSSY] + counts[FS_AILMENT_SLOW];
    /* A cable that kills some flows and lets others through is losing packets. */
    fault->ailment = rated == 0                                    ? FS_AILMENT_DEAD
                     : 2 * counts[FS_AILMENT_SLOW] > (double)count ? FS_AILMENT_SLOW
                                                                   : FS_AILMENT_LOSSY;
    fault->bad_readings = (uint32_t)count;
    fault->readings = FS_MAX(fault->readings, fault->bad_readings);
    fault->gbps = (float)(rated > 0 ? gbps / rated : NAN);
    fault->baseline_gbps = (float)(expected / (double)count);
    fault->loss = (float)(loss > 0 ? loss / counts[FS_AILMENT_LOSSY] : NAN);
}

/* The bad readings that one way alone explains, or both ways of one cable. */
struct witnesses {
    uint32_t count, last_step; /* a step counts once */
    uint32_t ports[2];         /* that all of them share, or NO_PORT */
    bool controlled;
};

static void add_witness(struct witnesses *witnesses, const struct fs_bad_reading *bad)
{
    const uint32_t ports[] = {bad->src, bad->dst};
    for (int side = 0; side < 2; side++) {
        uint32_t *shared = &witnesses->ports[side];
        if (witnesses->count == 0)
            *shared = ports[side];
        else if (*shared != ports[0] && *shared != ports[1])
            *shared = NO_PORT;
    }
    witnesses->count += bad->step != witnesses->last_step;
    witnesses->last_step = bad->step;
    witnesses->controlled |= bad->controlled;
}

static double witnesses_needed(const struct fs_cable_evidence *evidence)
{
    double dips = ((double)evidence->unexplained + 0.01) / ((double)evidence->far_readings + 1);
    double needed = log(BY_CHANCE / evidence->wiring->way_count) / log(dips);
    /* Where no crowd could fill a cable, nothing has shown that flows keep to their routes. */
    return fs_cables_outran_ports(evidence) ? MOST_WITNESSES
                                            : FS_CLAMP(needed, FS_WITNESSES, MOST_WITNESSES);
}

static bool convince(const struct fs_cable_evidence *evidence, const struct witnesses *witnesses,
                     size_t way)
{
    if (witnesses->count < witnesses_needed(evidence) || !witnesses->controlled)
        return false;
    for (int side = 0; side < 2; side++) {
        uint32_t port = witnesses->ports[side];
        if (port == NO_PORT)
            continue;
        /* In a sweep, a slow port keeps a cable that serves only it from showing more. */
        double needed = evidence->chosen                   ? WITNESSES_OF_ONE_PORT
                        : fs_port_ran_well(evidence, port) ? 0
                                                           : evidence->legs[way].readings / 5.0;
        if (witnesses->count < needed || 2 * evidence->ends[port].unexplained >= witnesses->count)
            return false;
    }
    return true;
}

static bool is_of_one_cable(const struct fs_bad_reading *bad)
{
    return bad->suspect_count == 1 ||
           (bad->suspect_count == 2 && bad->suspects[0] / 2 == bad->suspects[1] / 2);
}

static void mark_lone_ways(struct fs_cable_rules *rules)
{
    struct fs_cable_blame *blame = rules->blame;
    const struct fs_cable_evidence *evidence = blame->evidence;
    struct witnesses(*cables)[3] = calloc(blame->wiring->way_count / 2 + 1, sizeof *cables);
    rules->failed |= !cables;
    for (size_t i = 0; cables && i < evidence->bad_count; i++) {
        const struct fs_bad_reading *bad = &evidence->bad[i];
        if (bad->suspect_count == 1)
            add_witness(&cables[bad->suspects[0] / 2][bad->suspects[0] % 2], bad);
        else if (is_of_one_cable(bad))
            add_witness(&cables[bad->suspects[0] / 2][2], bad);
    }
    for (size_t cable = 0; cables && cable < blame->wiring->way_count / 2; cable++) {
        const struct witnesses *own = cables[cable];
        bool both =
            own[0].count == 0 && own[1].count == 0 && convince(evidence, &own[2], 2 * cable);
        for (size_t side = 0; side < 2; side++)
            if (both || convince(evidence, &own[side], 2 * cable + side))
                blame->ways[2 * cable + side] = FS_WAY_ALONE;
    }
    free(cables);
    for (size_t i = 0; i < evidence->bad_count; i++)
        for (size_t k = 0; k < FS_MIN(evidence->bad[i].suspect_count, FS_MOST_SUSPECTS); k++)
            blame->explained[i] |= blame->ways[evidence->bad[i].suspects[k]] == FS_WAY_ALONE;
}

static int compare_by_suspect(const void *left, const void *right, void *bad)
{
    uint32_t a = ((const struct fs_bad_reading *)bad)[*(const uint32_t *)left].suspects[0];
    uint32_t b = ((const struct fs_bad_reading *)bad)[*(const uint32_t *)right].suspects[0];
    if (a == b)
        return *(const uint32_t *)left < *(const uint32_t *)right ? -1 : 1;
    return a < b ? -1 : 1;
}

static void blame_lone_cables(struct fs_cable_rules *rules, uint32_t *list)
{
    const struct fs_cable_blame *blame = rules->blame;
    const struct fs_cable_evidence *evidence = blame->evidence;
    size_t count = 0;
    for (uint32_t i = 0; i < evidence->bad_count; i++)
        if (blame->explained[i] && !rules->taken[i] && is_of_one_cable(&evidence->bad[i]))
            list[count++] = i;
    qsort_r(list, count, sizeof *list, compare_by_suspect, evidence->bad);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t cable = evidence->bad[list[first]].suspects[0] / 2;
        while (end < count && evidence->bad[list[end]].suspects[0] / 2 == cable)
            end++;
        struct fs_cable_fault *fault = fs_cable_fault_add(rules);
        if (!fault)
            return;
        fs_cable_fault_take(rules, fault, list + first, end - first);
        float shown = INFINITY, baseline = 0;
        for (uint32_t way = 2 * cable; way < 2 * cable + 2; way++) {
            if (blame->ways[way] != FS_WAY_ALONE)
                continue;
            fs_cable_fault_add_way(rules, fault, way, FS_WAY_ALONE);
            /* One that slows each flow can still be filled, so its flows' rate says more. */
            if (!fs_way_carried_its_rate(evidence, way))
                shown = fminf(shown, evidence->legs[way].shown_gbps);
            baseline = evidence->legs[way].baseline_gbps;
        }
        if (fault->ailment == FS_AILMENT_SLOW && shown < INFINITY) {
            fault->gbps = shown;
            fault->baseline_gbps = baseline;
        }
    }
    for (size_t i = 0; i < evidence->bad_count; i++)
        rules->taken[i] |= blame->explained[i];
}

/* Only an import that says so has readings of one step that ran together. */
static bool sweep_tells(const struct fs_wiring *wiring)
{
    const struct fs_run *run = wiring->run;
    if (wiring->way_count == 0 || wiring->traced.has_aliases)
        return false;
    return run->source != FS_SOURCE_IMPORT ||
           fs_facts_equal(&run->settings, "import-steps", "given") ||
           fs_facts_get(&run->settings, "import-source");
}

/* An export has no labels, and without its label a flow's route is lost. */
static bool has_chosen_flows(const struct fs_run *run)
{
    return run->passage_count > 0 && run->passages->label != 0;
}

static bool gather_evidence(struct fs_cable_blame *blame, double threshold, bool with_sweep)
{
    struct fs_wiring *wiring = blame->wiring;
    with_sweep = with_sweep && sweep_tells(wiring);
    enum fs_cable_readings readings =
        with_sweep && !has_chosen_flows(wiring->run) ? FS_SWEPT_CELLS : FS_CHOSEN_FLOWS;
    bool belied = false;
    blame->evidence = fs_cable_evidence_create(wiring, threshold, readings);
    if (!blame->evidence ||
        (fs_wiring_knows_routes(wiring) && !fs_rates_belie_routes(blame->evidence, &belied)))
        return false;
    if (belied) {
        wiring->distrust = FS_DISTRUST_RATES;
        fs_cable_evidence_destroy(blame->evidence);
        if (!(blame->evidence = fs_cable_evidence_create(wiring, threshold, readings)))
            return false;
    }
    /* The sweep's own flows are not traced, and add nothing to those that are. */
    if (!with_sweep ||
        (wiring->source == FS_ROUTES_TRACED && fs_cables_routes_hold(blame->evidence)))
        return true;
    blame->sweep = readings == FS_SWEPT_CELLS
                       ? blame->evidence
                       : fs_cable_evidence_create(wiring, threshold, FS_SWEPT_CELLS);
    return blame->sweep != NULL;
}

struct fs_cable_blame *fs_cable_blame_create(struct fs_wiring *wiring, double threshold,
                                             bool with_sweep)
{
    struct fs_cable_blame *blame = calloc(1, sizeof *blame);
    if (blame)
        blame->wiring = wiring;
    if (!blame || !gather_evidence(blame, threshold, with_sweep)) {
        fs_cable_blame_destroy(blame);
        return NULL;
    }
    size_t count = blame->evidence->bad_count + 1;
    blame->ways = calloc(wiring->way_count + 1, sizeof *blame->ways);
    blame->explained = calloc(count, sizeof *blame->explained);
    struct fs_cable_rules rules = {.blame = blame, .taken = calloc(count, sizeof(bool))};
    uint32_t *list = calloc(count, sizeof *list);
    rules.failed = !blame->ways || !blame->explained || !rules.taken || !list;
    if (!rules.failed && count > 1) {
        mark_lone_ways(&rules);
        fs_blame_switches(&rules, list);
        blame_lone_cables(&rules, list);
        fs_blame_cable_sets(&rules);
    }
    if (!rules.failed && blame->sweep && !fs_cables_routes_hold(blame->evidence))
        fs_blame_weak_bundles(&rules);
    free(rules.taken);
    free(list);
    if (!rules.failed)
        return blame;
    fs_cable_blame_destroy(blame);
    return NULL;
}

void fs_cable_blame_destroy(struct fs_cable_blame *blame)
{
    if (!blame)
        return;
    for (size_t i = 0; i < blame->fault_count; i++)
        free(blame->faults[i].ways);
    if (blame->sweep != blame->evidence)
        fs_cable_evidence_destroy(blame->sweep);
    fs_cable_evidence_destroy(blame->evidence);
    free(blame->faults);
    free(blame->ways);
    free(blame->explained);
    free(blame);
}
