#include "verdict/cables.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/array.h"
#include "base/text.h"
#include "evidence/polarisation.h"
#include "verdict/cable_case.h"

const char *const fs_cable_state_names[FS_CABLE_STATE_COUNT] = {"untested", "sound", "suspect",
                                                                "bad"};
const char *const fs_cable_direction_names[FS_DUPLEX + 1] = {"", "a-to-b", "b-to-a", "both"};

struct writer {
    struct fs_verdict *verdict;
    const struct fs_run *run;
    struct fs_wiring *wiring;
    const struct fs_cable_blame *blame;
    uint32_t *scores; /* by cable: its place in the verdict */
};

struct fs_cable_text fs_cable_text(const struct fs_cable_score *cable,
                                   enum fs_pair_directions directions)
{
    const struct fs_cable_end *from = &cable->ends[directions == FS_B_TO_A];
    const struct fs_cable_end *to = &cable->ends[directions != FS_B_TO_A];
    struct fs_cable_text text;
    snprintf(text.text, sizeof text.text, "%s%s%s %s %s%s%s", from->name,
             *from->port ? " port " : "", from->port, directions == FS_DUPLEX ? "<->" : "->",
             to->name, *to->port ? " port " : "", to->port);
    return text;
}

struct fs_cable_end fs_cable_end_of(const struct fs_fabric *fabric, const struct fs_plug *plug)
{
    struct fs_cable_end end;
    FS_COPY(end.name, fabric->devices[plug->device].name);
    FS_COPY(end.port, plug->port);
    if (!*plug->port && fs_address_is_set(plug->address))
        fs_address_text(plug->address, end.name);
    return end;
}

/* The way from a to b. */
static uint32_t upward_way(const struct fs_wiring *wiring, uint32_t cable)
{
    const struct fs_plug *ends = wiring->fabric->cables[cable].ends;
    uint8_t first = wiring->tiers[ends[0].device], second = wiring->tiers[ends[1].device];
    return 2 * cable + (second > 0 && second < first);
}

static enum fs_cable_state state_of(const struct fs_cable_blame *blame, uint32_t cable)
{
    uint8_t worst = FS_MAX(blame->ways[2 * cable], blame->ways[2 * cable + 1]);
    if (worst != FS_WAY_UNBLAMED)
        return worst == FS_WAY_IN_SET ? FS_CABLE_SUSPECT : FS_CABLE_BAD;
    bool proven = fs_way_is_proven(blame->evidence, 2 * cable) &&
                  fs_way_is_proven(blame->evidence, 2 * cable + 1);
    return proven && !fs_cables_outran_ports(blame->evidence) ? FS_CABLE_SOUND : FS_CABLE_UNTESTED;
}

static void score_cables(struct writer *writer)
{
    const struct fs_fabric *fabric = writer->wiring->fabric;
    struct fs_verdict_cables *cables = &writer->verdict->cables;
    for (uint32_t cable = 0; cable < fabric->cable_count; cable++) {
        if (!fs_cable_joins_switches(fabric, cable) ||
            (fs_cable_is_dead_end(writer->wiring, cable) &&
             writer->blame->ways[2 * cable] == FS_WAY_UNBLAMED))
            continue;
        writer->scores[cable] = (uint32_t)cables->count;
        struct fs_cable_score *score = &cables->items[cables->count++];
        for (uint32_t side = 0; side < 2; side++) {
            uint32_t way = upward_way(writer->wiring, cable) ^ side;
            const struct fs_leg_evidence *leg = &writer->blame->evidence->legs[way];
            score->ends[side] = fs_cable_end_of(fabric, fs_way_from(fabric, way));
            score->gbps[side] = leg->carried ? leg->shown_gbps : NAN;
            score->baseline_gbps = leg->baseline_gbps > 0 ? leg->baseline_gbps : NAN;
        }
        score->state = state_of(writer->blame, cable);
        cables->in_state[score->state]++;
    }
}

static const char *limit_of(const struct writer *writer)
{
    static const char *const distrusts[] = {
        [FS_DISTRUST_LIDS] = "ports have other LIDs than when the fabric's files were saved; save "
                             "them again",
        [FS_DISTRUST_VARIED] = "traces of one flow differed, so routes are not fixed",
        [FS_DISTRUST_RATES] = "the rates contradict the routes, as under adaptive routing or with "
                              "old tables"};
    const struct fs_wiring *wiring = writer->wiring;
    const struct fs_cable_evidence *evidence = writer->blame->evidence;
    const struct fs_verdict_cables *cables = &writer->verdict->cables;
    if (cables->count == 0 && writer->run->fabric.cable_count > 0)
        return "the fabric has none";
    if (cables->count == 0)
        return "no cabling was given (--fabric), and no route across switches was traced";
    if (writer->run->passage_count == 0 && !writer->blame->sweep &&
        writer->run->source == FS_SOURCE_IMPORT)
        return "the import has no step column";
    if (wiring->distrust != FS_ROUTES_TRUSTED)
        return distrusts[wiring->distrust];
    if (wiring->source == FS_ROUTES_UNKNOWN)
        return "routes are unknown: there are no forwarding tables and no traces";
    if (fs_cables_outran_ports(evidence))
        return "no cable could be filled: they are faster than the ports together, or routes are "
               "not fixed";
    if (wiring->contradictions > 0)
        return "some traces do not fit the cabling that was given, and were not used";
    if (wiring->traced.has_aliases)
        return "switches answer from several addresses, so a cable may count more than once; give "
               "--fabric with addresses";
    if (fs_wiring_is_traced(wiring))
        return "only what was traced is known, and cables side by side count as one; give --fabric";
    return cables->in_state[FS_CABLE_UNTESTED] > 0 ? "no flow surely loaded the rest" : NULL;
}

static bool mention_cables(const struct writer *writer, const struct fs_cable_fault *fault,
                           struct fs_finding_cables *cables)
{
    cables->items = calloc(fault->way_count + 1, sizeof *cables->items);
    for (size_t i = 0; cables->items && i < fault->way_count; i++) {
        uint32_t way = fault->ways[i];
        if (i == 0 || fault->ways[i - 1] / 2 != way / 2)
            cables->items[cables->count++].cable = writer->scores[way / 2];
        cables->items[cables->count - 1].directions |=
            way == upward_way(writer->wiring, way / 2) ? FS_A_TO_B : FS_B_TO_A;
    }
    cables->ambiguous = fault->ambiguous;
    if (fault->device >= 0)
        FS_COPY(cables->device, writer->wiring->fabric->devices[fault->device].name);
    return cables->items != NULL;
}

struct phrase {
    char text[2 * FS_DEVICE_NAME_SIZE];
};

static struct phrase symptom_of(const struct fs_cable_fault *fault)
{
    struct phrase phrase = {"passes no traffic"};
    if (fault->ailment == FS_AILMENT_SLOW)
        snprintf(phrase.text, sizeof phrase.text, "runs at %.0f%% (%s against %s)",
                 100 * fault->gbps / fault->baseline_gbps, fs_rate_text(fault->gbps).text,
                 fs_rate_text(fault->baseline_gbps).text);
    else if (fault->ailment == FS_AILMENT_LOSSY && !isnan(fault->loss))
        snprintf(phrase.text, sizeof phrase.text, "loses %.1f%% of its packets", 100 * fault->loss);
    else if (fault->ailment == FS_AILMENT_LOSSY)
        FS_COPY(phrase.text, "is slow or breaks down");
    return phrase;
}

static struct phrase set_of(const struct writer *writer, const struct fs_finding_cables *cables)
{
    const struct fs_cable_score *scores = writer->verdict->cables.items;
    const struct fs_cable_score *first = &scores[cables->items[0].cable];
    bool one_switch = cables->count > 1;
    for (size_t i = 1; i < cables->count; i++)
        one_switch &= strcmp(scores[cables->items[i].cable].ends[0].name, first->ends[0].name) == 0;
    struct phrase phrase;
    if (one_switch)
        snprintf(phrase.text, sizeof phrase.text, "%zu uplinks of %s", cables->count,
                 first->ends[0].name);
    else
        snprintf(phrase.text, sizeof phrase.text, "%zu cable%s", cables->count,
                 fs_plural(cables->count));
    return phrase;
}

static void describe(const struct writer *writer, const struct fs_cable_fault *fault,
                     struct fs_finding *finding)
{
    const struct fs_finding_cables *cables = &finding->cables;
    if (fault->ambiguous) {
        if (fault->bad_readings == 0)
            fs_finding_describe(finding, "under full load, a flow over %s %s",
                                set_of(writer, cables).text, symptom_of(fault).text);
        else
            fs_finding_describe(finding, "%u of %u flows over %s: each %s", fault->bad_readings,
                                fault->readings, set_of(writer, cables).text,
                                symptom_of(fault).text);
        FS_COPY(finding->next_step, "Nothing here tells these cables apart: read the error "
                                    "counters of their ports, or take them out one at a time.");
    } else if (fault->device >= 0) {
        fs_finding_describe(finding, "switch %s: traffic over %zu of its cables %s", cables->device,
                            cables->count, symptom_of(fault).text);
        FS_COPY(finding->next_step, "Take the switch out of routing, and read its log.");
    } else {
        const struct fs_cable_score *cable = &writer->verdict->cables.items[cables->items->cable];
        fs_finding_describe(finding, "cable %s %s",
                            fs_cable_text(cable, cables->items->directions).text,
                            symptom_of(fault).text);
        FS_COPY(finding->next_step, FS_BAD_CABLE_REMEDY);
    }
}

static bool report_fault(const struct writer *writer, const struct fs_cable_fault *fault)
{
    static const enum fs_kind kinds[] = {FS_KIND_DEAD_CABLE, FS_KIND_LOSSY_CABLE,
                                         FS_KIND_SLOW_CABLE};
    const struct fs_run *run = writer->run;
    const struct fs_cable_evidence *evidence = writer->blame->evidence;
    if (fault->way_count == 0)
        return true;
    struct fs_finding *finding =
        fs_verdict_add(writer->verdict, FS_FABRIC, kinds[fault->ailment], FS_NONE, FS_NONE);
    if (!finding || !mention_cables(writer, fault, &finding->cables))
        return false;
    finding->gbps = fault->gbps;
    finding->baseline_gbps = fault->baseline_gbps;
    describe(writer, fault, finding);
    if (fault->example < 0)
        return fs_finding_add_evidence(
            finding, "%u readings of the sweep, against those under like load elsewhere",
            fault->readings);
    const struct fs_bad_reading *example = &evidence->bad[fault->example];
    bool alone = !fault->ambiguous && fault->device < 0;
    return fs_finding_add_evidence(
               finding, "%u %s across %s bad, such as %s -> %s on rail %u", fault->bad_readings,
               evidence->chosen ? "one-way retests" : "readings", alone ? "it were" : "them were",
               run->nodes[example->src / run->rail_count].name,
               run->nodes[example->dst / run->rail_count].name, example->src % run->rail_count) &&
           fs_finding_add_evidence(finding, "%s on other routes",
                                   alone ? "their ports and all their other cables ran well"
                                         : "their ports ran well");
}

static bool report_polarisation(const struct writer *writer)
{
    struct fs_polarised *found;
    size_t count;
    bool done = fs_find_polarised(writer->wiring, &found, &count);
    for (size_t i = 0; done && i < count; i++) {
        struct fs_finding *finding =
            fs_verdict_add(writer->verdict, FS_FABRIC, FS_KIND_HASH_POLARISATION, FS_NONE, FS_NONE);
        done = finding != NULL;
        if (!done)
            break;
        FS_COPY(finding->cables.device, writer->wiring->fabric->devices[found[i].device].name);
        fs_finding_describe(
            finding, "switch %s spread %u traced flows over, in effect, %.1f of its %u uplinks",
            finding->cables.device, found[i].flows, found[i].used, found[i].uplinks);
        FS_COPY(finding->next_step, "Check that its uplinks are all in the ECMP group, that it "
                                    "hashes the source port, and that each tier has its own seed.");
    }
    free(found);
    return done;
}

static bool report_collisions(const struct writer *writer)
{
    const struct fs_cable_evidence *evidence = writer->blame->sweep;
    if (!evidence || evidence->collisions == 0)
        return true;
    struct fs_finding *finding =
        fs_verdict_add(writer->verdict, FS_NOTES, FS_KIND_COLLISIONS, FS_NONE, FS_NONE);
    if (finding)
        fs_finding_describe(finding,
                            "%zu of %zu readings between leaves were slow because their "
                            "routes shared a cable that was full",
                            evidence->collisions, evidence->far_readings);
    return finding != NULL;
}

static void name_far_ends(const struct writer *writer)
{
    const struct fs_run *run = writer->run;
    for (size_t i = 0; i < writer->verdict->finding_count; i++) {
        struct fs_finding *finding = &writer->verdict->findings[i];
        int rail = run->rail_count == 1 ? 0 : finding->rail;
        if (finding->node == FS_NONE || rail == FS_NONE || finding->peer != FS_NONE)
            continue;
        size_t port = fs_port_index(run, (uint32_t)finding->node, (uint32_t)rail);
        int way = writer->wiring->host_ways[port];
        if (way >= 0 && writer->wiring->leaves[port] >= 0)
            finding->cables.far_end =
                fs_cable_end_of(&run->fabric, fs_way_to(&run->fabric, (uint32_t)way));
        /* What the port heard at the time is newer than any file. */
        const struct fs_facts *facts = &run->ports[port].facts;
        if (fs_facts_get(facts, FS_FACT_SWITCH) && fs_facts_get(facts, FS_FACT_SWITCH_PORT)) {
            FS_COPY(finding->cables.far_end.name, fs_facts_get(facts, FS_FACT_SWITCH));
            FS_COPY(finding->cables.far_end.port, fs_facts_get(facts, FS_FACT_SWITCH_PORT));
        }
    }
}

bool fs_report_cables(const struct fs_cable_case *cables, struct fs_verdict *verdict)
{
    size_t count = cables->wiring->fabric->cable_count + 1;
    struct writer writer = {verdict, cables->wiring->run, cables->wiring, cables->blame,
                            calloc(count, sizeof(uint32_t))};
    verdict->cables.items = calloc(count, sizeof *verdict->cables.items);
    bool done = writer.scores && verdict->cables.items;
    if (done) {
        score_cables(&writer);
        verdict->cables.limit = limit_of(&writer);
        verdict->cables.routes_hold = fs_cables_routes_hold(cables->blame->evidence);
        name_far_ends(&writer);
    }
    for (size_t i = 0; done && i < cables->blame->fault_count; i++)
        done = report_fault(&writer, &cables->blame->faults[i]);
    done = done && report_polarisation(&writer) && report_collisions(&writer);
    free(writer.scores);
    return done;
}
