/* When a finding is cleared, when a later one takes its place, and so what stands. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "standing/findings.h"
#include "standing/parts.h"

#define FEWEST_PEERS 4 /* nodes in a run that can vouch for a port by its peers alone */
#define ENOUGH_PEERS 8

static bool is_later(const struct fs_look *a, const struct fs_look *b)
{
    if (a->seen->sitting != b->seen->sitting)
        return a->seen->sitting > b->seen->sitting;
    return a->run->head.run.id > b->run->head.run.id;
}

/*
 * Whether `later` tested at least the largest power of two of nodes that `earlier` had, or
 * `enough`. That is over half, and what is as wide as a run is as wide as all that the run is as
 * wide as.
 */
static bool is_as_wide(const struct fs_digest *later, const struct fs_digest *earlier,
                       uint32_t enough)
{
    uint32_t needed = FEWEST_PEERS;
    while (2 * needed <= FS_MIN(earlier->head.listed_nodes, enough))
        needed *= 2;
    return !fs_mode_is_recheck(later->head.run.mode) && later->head.tested_nodes >= needed;
}

/* Another tool's file may be of any age, whatever date it was imported with. */
static bool may_overrule(const struct fs_look *later, const struct fs_digest *earlier)
{
    const struct fs_catalog_entry *run = &later->run->head.run;
    enum fs_source blamed_by = earlier->head.run.source;
    /* A sweep and a self-test each cross parts that the other does not. */
    return (run->mode == FS_MODE_SELF_TEST) == (earlier->head.run.mode == FS_MODE_SELF_TEST) &&
           fs_source_can_clear(run->source, blamed_by) &&
           fs_memory_can_clear(run->memory, earlier->head.run.memory) &&
           (run->origin != FS_SOURCE_IMPORT || blamed_by == FS_SOURCE_IMPORT);
}

/* A run of two nodes blames neither, however slow they are. */
static bool shows_healthy_rate(const struct fs_look *test, const struct fs_look *finding)
{
    const struct fs_digest_head *head = &test->run->head;
    if (head->run.origin != finding->run->head.run.origin ||
        head->run.memory != finding->run->head.run.memory)
        return head->read_nodes > 2;
    double slower = fminf(test->seen->score.tx_gbps, test->seen->score.rx_gbps);
    return !fs_rate_is_slow(slower, finding->seen->healthy_gbps, head->threshold);
}

/* How many nodes of the fault have readings in `run`; with NULL, how many it has. */
static uint32_t count_nodes(const struct fs_standing *standing, const struct fs_fault *fault,
                            const struct fs_digest *run)
{
    uint32_t count = 0;
    int previous = FS_NONE;
    for (uint32_t i = 0; i < fault->claim->link_count; i++) {
        int node = standing->parts[fs_fault_look(standing, fault, i)->part].node;
        if (node == previous)
            continue;
        previous = node;
        int at = standing->parts[node].first_sighting;
        while (run && at != FS_NONE && standing->looks[at].run != run)
            at = standing->looks[at].next;
        count += !run || (at != FS_NONE && standing->looks[at].seen->read_at > 0);
    }
    return count;
}

/* A run inside a group never crosses what the group shares. */
static bool crossed_same_paths(const struct fs_standing *standing, const struct fs_fault *fault,
                               const struct fs_digest *run)
{
    if (is_as_wide(run, fault->run, FS_MAX_NODES))
        return true;
    uint32_t all = count_nodes(standing, fault, NULL);
    uint32_t present = count_nodes(standing, fault, run);
    if (fault->claim->scope == FS_CLAIM_PATH)
        return present == all && run->head.run.mode != FS_MODE_QUICK;
    if (2 * all > fault->run->head.listed_nodes)
        return is_as_wide(run, fault->run, ENOUGH_PEERS);
    return run->head.read_nodes > present;
}

static bool clears(const struct fs_standing *standing, const struct fs_fault *fault,
                   const struct fs_look *finding, const struct fs_look *test)
{
    const struct fs_claim *claim = fault->claim;
    const struct fs_sighting *seen = test->seen;
    if (!test->run->head.run.finished || !is_later(test, finding) ||
        !may_overrule(test, fault->run))
        return false;
    if (test->run->head.run.mode == FS_MODE_SELF_TEST)
        return test->run->head.status == FS_VERDICT_HEALTHY;
    /* What found a set could not test its cables singly, and may never be able to. */
    if (claim->ambiguous)
        return seen->crossed && !seen->doubted;
    if (!seen->tested || claim->scope == FS_CLAIM_CABLE)
        return seen->tested && !seen->straggler;
    if (claim->scope == FS_CLAIM_RAIL)
        return fs_sighting_is_rated(seen) && is_as_wide(test->run, fault->run, ENOUGH_PEERS);
    if (seen->doubted)
        return false;
    if (seen->kind == FS_SEEN_NODE)
        return !finding->seen->usable ||
               test->run->head.run.rail_count >= fault->run->head.run.rail_count;
    if (claim->list == FS_SETUP)
        return true;
    if (claim->corrupting ? !seen->verified : !fs_sighting_is_rated(seen))
        return false;
    if (claim->scope != FS_CLAIM_OWN)
        return crossed_same_paths(standing, fault, test->run);
    return claim->corrupting || shows_healthy_rate(test, finding) ||
           (!seen->held_back && is_as_wide(test->run, fault->run, ENOUGH_PEERS));
}

/* What an unfinished run could not prove counts only where nothing better is known. */
static bool counts(const struct fs_standing *standing, const struct fs_look *finding)
{
    bool proven = finding->claim->list == FS_STRAGGLERS || finding->claim->list == FS_SETUP ||
                  (finding->seen->broken && finding->seen->kind == FS_SEEN_PORT);
    return finding->run->head.run.finished || proven ||
           standing->parts[finding->part].tested == FS_NONE;
}

static bool replaces(const struct fs_standing *standing, const struct fs_look *finding,
                     const struct fs_look *later)
{
    const struct fs_claim *was = finding->claim;
    const struct fs_claim *is = later->claim;
    if (!is_later(later, finding) || !may_overrule(later, finding->run) ||
        !counts(standing, later) || was->scope == FS_CLAIM_RAIL || is->scope == FS_CLAIM_RAIL ||
        (was->corrupting && !is->corrupting && !later->seen->verified) ||
        (is->ambiguous && !was->ambiguous))
        return false;
    return is->list == FS_STRAGGLERS || was->list == FS_SETUP ||
           finding->seen->kind != FS_SEEN_PORT ||
           (is->list == was->list && is->scope == was->scope);
}

/* Must imply `clears` or `replaces` for every finding that `earlier` might hold. */
static bool is_decisive(const struct fs_look *test, const struct fs_digest *earlier,
                        const struct fs_sighting *was)
{
    const struct fs_sighting *seen = test->seen;
    const struct fs_catalog_entry *run = &test->run->head.run;
    if (!run->finished || seen->sitting <= earlier->head.run.measured_at ||
        !may_overrule(test, earlier))
        return false;
    if (run->mode == FS_MODE_SELF_TEST)
        return test->run->head.status == FS_VERDICT_HEALTHY;
    if (seen->kind == FS_SEEN_CABLE)
        return was->tested ? seen->tested : seen->crossed;
    if (!seen->tested || !is_as_wide(test->run, earlier, FS_MAX_NODES))
        return false;
    if (seen->kind == FS_SEEN_NODE)
        return run->rail_count >= earlier->head.run.rail_count;
    bool has_measure = !seen->held_back || (earlier->head.judged && !was->doubted);
    return (seen->verified || !earlier->head.may_show_corruption) &&
           (seen->straggler || (!seen->doubted && fs_sighting_is_rated(seen) && has_measure));
}

bool fs_is_overtaken(const struct fs_standing *standing, const struct fs_digest *run,
                     const int *parts)
{
    for (size_t i = 0; i < run->head.sighting_count; i++) {
        const struct fs_sighting *seen = &run->sightings[i];
        if (parts[i] == FS_NONE)
            return false;
        bool settled = seen->kind == FS_SEEN_CABLE ? !seen->crossed && !seen->doubted
                                                   : !seen->usable && !seen->broken;
        for (int at = standing->parts[parts[i]].first_sighting; !settled && at != FS_NONE;
             at = standing->looks[at].next) {
            const struct fs_look *test = &standing->looks[at];
            bool still_broken =
                seen->broken && test->seen->broken && test->run->head.run.finished &&
                test->seen->sitting > run->head.run.measured_at && may_overrule(test, run);
            settled = still_broken || is_decisive(test, run, seen);
        }
        if (!settled)
            return false;
    }
    return true;
}

static void decide(struct fs_standing *standing, const struct fs_fault *fault, struct fs_look *look)
{
    const struct fs_tracked *part = &standing->parts[look->part];
    for (int at = part->first_sighting; !look->ended_by && at != FS_NONE;
         at = standing->looks[at].next)
        if (clears(standing, fault, look, &standing->looks[at]))
            look->ended_by = standing->looks[at].run->head.run.id;
    for (int at = part->first_finding; !look->ended_by && at != FS_NONE;
         at = standing->looks[at].next)
        if (replaces(standing, look, &standing->looks[at]))
            look->ended_by = standing->looks[at].run->head.run.id;
    look->stands = !look->ended_by && counts(standing, look) && !fs_is_retired(standing, look);
}

static const struct fs_digest *last_whole_run(const struct fs_standing *standing)
{
    for (size_t i = 0; i < standing->run_count; i++)
        if (standing->runs[i]->head.run.finished && fs_is_whole_sweep(&standing->runs[i]->head.run))
            return standing->runs[i];
    return standing->latest;
}

static bool repeats_kept_fault(const struct fs_standing *standing, size_t kept,
                               const struct fs_fault *fault)
{
    for (size_t i = 0; i < kept; i++) {
        const struct fs_fault *other = &standing->faults[i];
        if (other->claim->scope == FS_CLAIM_RAIL && other->claim->rail == fault->claim->rail &&
            other->run != fault->run && other->claim->kind == fault->claim->kind)
            return true;
    }
    return false;
}

/* Faults are taken by list, so a port's straggler is known before its suspects are. */
static bool fault_stands(struct fs_standing *standing, size_t kept, struct fs_fault *fault)
{
    const struct fs_claim *claim = fault->claim;
    uint32_t left = 0;
    bool all_acknowledged = true;
    for (uint32_t i = 0; i < claim->link_count; i++) {
        struct fs_look *look = &standing->looks[fault->first_look + (int)i];
        struct fs_tracked *part = &standing->parts[look->part];
        decide(standing, fault, look);
        look->stands &= claim->list != FS_SUSPECTS || part->worst != FS_STRAGGLERS;
        left += look->stands;
        if (!look->stands || claim->scope == FS_CLAIM_RAIL)
            continue;
        part->worst = FS_MIN(part->worst, claim->list);
        fault->ack = look->ack = fs_ack_covering(standing, look);
        all_acknowledged &= look->ack != NULL;
    }
    if (claim->scope < FS_CLAIM_RAIL) {
        fault->ack = all_acknowledged ? fault->ack : NULL;
        return left > 0;
    }
    fault->ack = fs_ack_covering(standing, &(struct fs_look){.run = fault->run, .claim = claim});
    if (claim->link_count == 0)
        return fault->run->head.run.pattern != FS_TRAFFIC_PAIRS ||
               fault->run == last_whole_run(standing);
    return 2 * left > claim->link_count && !repeats_kept_fault(standing, kept, fault);
}

static int compare_lists_then_times(const void *left, const void *right)
{
    const struct fs_fault *a = left, *b = right;
    if (a->claim->list != b->claim->list)
        return a->claim->list < b->claim->list ? -1 : 1;
    if (a->run == b->run)
        return (a->claim > b->claim) - (a->claim < b->claim);
    return a->first_look - b->first_look;
}

void fs_standing_resolve(struct fs_standing *standing)
{
    if (standing->fault_count > 0)
        qsort(standing->faults, standing->fault_count, sizeof *standing->faults,
              compare_lists_then_times);
    size_t kept = 0;
    for (size_t i = 0; i < standing->fault_count; i++) {
        struct fs_fault fault = standing->faults[i];
        if (fault_stands(standing, kept, &fault))
            standing->faults[kept++] = fault;
    }
    standing->fault_count = kept;
    for (size_t i = 0; i < standing->part_count; i++)
        standing->parts[i].retired = fs_is_retired(standing, fs_last_listed(standing, (int)i));
}

static bool is_listed(const int64_t *ids, int64_t id)
{
    while (*ids && *ids != id)
        ids++;
    return *ids != 0;
}

int64_t *fs_standing_evidence(const struct fs_standing *standing)
{
    int64_t *ids = calloc(standing->run_count + 1, sizeof *ids);
    size_t count = 0;
    for (size_t i = 0; ids && i < standing->fault_count; i++)
        if (!is_listed(ids, standing->faults[i].run->head.run.id))
            ids[count++] = standing->faults[i].run->head.run.id;
    /* A run that is kept for one fault holds others too, whose clearing must be kept with it. */
    for (size_t next = 0; next < count; next++) {
        for (size_t i = 0; i < standing->look_count; i++) {
            const struct fs_look *look = &standing->looks[i];
            if (look->ended_by && look->run->head.run.id == ids[next] &&
                !is_listed(ids, look->ended_by))
                ids[count++] = look->ended_by;
        }
    }
    return ids;
}
