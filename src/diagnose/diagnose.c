/* Lays each port's symptoms beside the verdict's findings. */
#include "diagnose/diagnose.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "diagnose/notes.h"
#include "diagnose/symptom.h"

static void tally_end(struct fs_cell_tally *tally, const struct fs_cell *cell, uint16_t partner)
{
    tally->cells++;
    if (cell->status == FS_STATUS_OK || cell->status == FS_STATUS_LOCAL_ERROR)
        return;
    tally->corrupt += cell->status == FS_STATUS_CORRUPT;
    tally->failed += cell->status != FS_STATUS_CORRUPT;
    if (cell->status != FS_STATUS_STALLED)
        return;
    tally->stalled_with_several |= tally->stalled > 0 && tally->stalled_with != partner;
    tally->stalled_with = partner;
    tally->stalled++;
}

static void tally_cells(struct fs_case *known)
{
    const struct fs_run *run = known->run;
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        tally_end(&known->tallies[cell->src * run->rail_count + cell->rail], cell, cell->dst);
        tally_end(&known->tallies[cell->dst * run->rail_count + cell->rail], cell, cell->src);
    }
}

void fs_examine_port(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    symptoms->count = 0;
    fs_examine_optics(subject, symptoms);
    if (subject->port->info.state != FS_PORT_BUSY)
        fs_examine_counters(subject, symptoms);
    fs_examine_setup(subject, symptoms);
}

static unsigned trouble_of(const struct fs_finding *finding, const struct fs_subject *subject)
{
    if (finding->kind == FS_KIND_CORRUPTING)
        return FS_TROUBLE_CORRUPTING;
    const struct fs_cell_tally *tally = subject->tally;
    bool failing = fs_subject_is_down(subject) ||
                   (tally->failed && (isnan(finding->gbps) || 3 * tally->failed >= tally->cells));
    bool slow = !isnan(finding->gbps) || !failing;
    return (failing ? FS_TROUBLE_FAILING : 0U) | (slow ? FS_TROUBLE_SLOW : 0U);
}

enum fs_cause fs_first_cause(const struct fs_symptoms *symptoms, unsigned trouble)
{
    for (size_t i = 0; i < symptoms->count; i++)
        if (symptoms->items[i].explains & trouble)
            return symptoms->items[i].cause;
    return FS_CAUSE_NONE;
}

static bool explain_port(struct fs_finding *finding, const struct fs_subject *subject,
                         const char *prefix, enum fs_cause *cause)
{
    struct fs_symptoms symptoms;
    fs_examine_port(subject, &symptoms);
    unsigned trouble = trouble_of(finding, subject);
    *cause = fs_first_cause(&symptoms, trouble);
    for (size_t i = 0; i < symptoms.count; i++) {
        const struct fs_symptom *symptom = &symptoms.items[i];
        /* Stalls and wrong data that came of another port's fault say nothing of this one. */
        bool beside_the_point =
            symptom->alone == FS_EVIDENCE_ONLY && !(symptom->explains & trouble);
        if (!beside_the_point && !fs_finding_add_evidence(finding, "%s%s", prefix, symptom->text))
            return false;
    }
    return true;
}

/* A whole node has a cause only if most of its ports agree on one. */
static bool explain_node(const struct fs_case *known, struct fs_finding *finding, bool *named)
{
    const struct fs_run *run = known->run;
    bool whole = finding->rail == FS_NONE;
    unsigned votes[FS_CAUSE_NONE + 1] = {0}, ports = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        struct fs_subject subject = fs_subject_at(known, (uint32_t)finding->node, rail);
        enum fs_port_state state = subject.port->info.state;
        if ((!whole && finding->rail != (int)rail) || state == FS_PORT_ABSENT)
            continue;
        if (!whole || run->rail_count == 1)
            fs_describe_part(subject.port, finding->part);
        bool measured =
            finding->list <= FS_SUSPECTS && run->nodes[finding->node].state == FS_NODE_OK;
        if (!measured && (whole || state != FS_PORT_DOWN))
            continue;
        if (state == FS_PORT_DOWN && !whole)
            finding->cause = FS_CAUSE_NONE; /* the verdict's only repeats the state */
        char prefix[24] = "";
        if (whole && run->rail_count > 1)
            snprintf(prefix, sizeof prefix, "rail %u: ", rail);
        enum fs_cause cause;
        if (!explain_port(finding, &subject, prefix, &cause))
            return false;
        named[subject.port - run->ports] = true;
        votes[cause]++;
        ports++;
    }
    for (enum fs_cause cause = 0; ports && cause < FS_CAUSE_NONE; cause++)
        if (2 * votes[cause] >= ports)
            fs_finding_set_cause(finding, cause);
    return true;
}

/* A setting that is harmless alone may still be the reason for a symptom. */
static enum fs_cause root_cause(const struct fs_symptoms *symptoms, enum fs_cause cause)
{
    static const struct {
        enum fs_cause effect, root;
    } chains[] = {
        {FS_CAUSE_SLOW_RECEIVER, FS_CAUSE_PCIE_DOWNTRAINED},
        {FS_CAUSE_BAD_OPTIC, FS_CAUSE_FEC_MISMATCH},
        {FS_CAUSE_LINK_FLAP, FS_CAUSE_FEC_MISMATCH},
        {FS_CAUSE_PACKET_LOSS, FS_CAUSE_FEC_MISMATCH},
        {FS_CAUSE_PACKET_LOSS, FS_CAUSE_LOSSY_PRIORITY},
    };
    for (size_t i = 0; i < FS_COUNT(chains); i++)
        if (chains[i].effect == cause && fs_symptoms_have(symptoms, chains[i].root))
            return chains[i].root;
    return cause;
}

static bool add_suspect(const struct fs_subject *subject, const struct fs_symptoms *symptoms,
                        const struct fs_symptom *worst)
{
    const struct fs_case *known = subject->known;
    bool never_ran = known->unloaded || subject->port->info.state == FS_PORT_DOWN;
    struct fs_finding *finding =
        fs_verdict_add(known->verdict, never_ran ? FS_SETUP : FS_SUSPECTS, worst->kind,
                       (int)subject->node, (int)subject->rail);
    if (!finding)
        return false;
    finding->direction = worst->direction;
    if (known->verdict->scores) {
        const struct fs_port_score *score =
            &known->verdict->scores[subject->port - known->run->ports];
        finding->gbps = worst->direction == FS_DIRECTION_TX ? score->tx_gbps
                        : worst->direction == FS_DIRECTION_RX
                            ? score->rx_gbps
                            : fminf(score->tx_gbps, score->rx_gbps);
        finding->baseline_gbps = score->baseline_gbps;
    }
    FS_COPY(finding->summary, worst->text);
    FS_COPY(finding->next_step, "Look in the node's kernel log, and reseat the card.");
    fs_describe_part(subject->port, finding->part);
    fs_finding_set_cause(finding, root_cause(symptoms, worst->cause));
    for (size_t i = 0; i < symptoms->count; i++)
        if ((symptoms->items[i].alone != FS_EVIDENCE_ONLY ||
             symptoms->items[i].cause == FS_CAUSE_NONE) &&
            !fs_finding_add_evidence(finding, "%s", symptoms->items[i].text))
            return false;
    return true;
}

static bool point_out(const struct fs_subject *subject, struct fs_notes *notes)
{
    struct fs_symptoms symptoms;
    fs_examine_port(subject, &symptoms);
    for (size_t i = 0; i < symptoms.count; i++)
        if (symptoms.items[i].alone == FS_SUSPECTS)
            return add_suspect(subject, &symptoms, &symptoms.items[i]);
    for (size_t i = 0; i < symptoms.count; i++)
        if (symptoms.items[i].alone == FS_NOTES &&
            !fs_notes_add(notes, subject, &symptoms.items[i]))
            return false;
    return true;
}

static bool is_in_use(const struct fs_run *run, uint32_t rail)
{
    for (uint32_t node = 0; node < run->node_count; node++) {
        enum fs_port_state state = fs_run_port(run, node, rail)->info.state;
        if (state != FS_PORT_ABSENT && state != FS_PORT_DOWN)
            return true;
    }
    return false;
}

/* The verdict may have put a leaf's ports together in one finding, so as to blame no node. */
static void name_members(const struct fs_case *known, const struct fs_finding *finding, bool *named)
{
    for (size_t i = 0; finding->rail != FS_NONE && i < finding->member_count; i++) {
        struct fs_subject subject =
            fs_subject_at(known, finding->members[i], (uint32_t)finding->rail);
        if (finding->list != FS_NOTES && fs_subject_is_down(&subject))
            named[subject.port - known->run->ports] = true;
    }
}

static bool diagnose(const struct fs_case *known, bool *named)
{
    const struct fs_run *run = known->run;
    struct fs_verdict *verdict = known->verdict;
    for (size_t i = 0; i < verdict->finding_count; i++) {
        struct fs_finding *finding = &verdict->findings[i];
        bool one_node = finding->node != FS_NONE && finding->peer == FS_NONE;
        if (!(one_node ? explain_node(known, finding, named) : fs_explain_fabric(known, finding)))
            return false;
        name_members(known, finding, named);
    }
    struct fs_notes notes = {.verdict = verdict};
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        bool in_use = is_in_use(run, rail);
        for (uint32_t node = 0; in_use && node < run->node_count; node++) {
            struct fs_subject subject = fs_subject_at(known, node, rail);
            if (run->nodes[node].state == FS_NODE_EXCLUDED ||
                subject.port->info.state == FS_PORT_ABSENT)
                continue;
            if ((!named[subject.port - run->ports] && !point_out(&subject, &notes)) ||
                !fs_notes_add_blind_spots(&notes, &subject))
                return false;
        }
    }
    return true;
}

struct fs_case *fs_case_open(struct fs_store *store, const struct fs_run *run,
                             struct fs_verdict *verdict, const bool *doubted,
                             struct fs_error *error)
{
    struct fs_case *known = calloc(1, sizeof *known);
    if (known) {
        known->run = run;
        known->verdict = verdict;
        known->tallies =
            calloc((size_t)run->node_count * run->rail_count + 1, sizeof *known->tallies);
    }
    if (((known && known->tallies && fs_find_norms(known)) || FS_NO_MEMORY(error)) &&
        fs_activities_load(&known->activities, store, run, doubted, error)) {
        tally_cells(known);
        return known;
    }
    fs_case_close(known);
    return NULL;
}

void fs_case_close(struct fs_case *known)
{
    if (!known)
        return;
    fs_activities_clear(&known->activities);
    free(known->tallies);
    free(known);
}

bool fs_explain_findings(const struct fs_case *known, struct fs_error *error)
{
    bool *named =
        calloc((size_t)known->run->node_count * known->run->rail_count + 1, sizeof *named);
    bool done = named && diagnose(known, named);
    free(named);
    return done || FS_NO_MEMORY(error);
}

bool fs_examine_run(struct fs_store *store, const struct fs_run *run, struct fs_verdict *verdict,
                    bool unloaded, struct fs_error *error)
{
    struct fs_case *known = fs_case_open(store, run, verdict, NULL, error);
    if (known)
        known->unloaded = unloaded;
    bool done = known && fs_explain_findings(known, error);
    fs_case_close(known);
    return done;
}
