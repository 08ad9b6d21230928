/* Symptoms in a port's inventory, and in how its cells ended. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "diagnose/symptom.h"

#define MANY_CORRECTED_AER 100

static const char *fact(const struct fs_subject *subject, const char *name)
{
    return fs_facts_get(&subject->port->facts, name);
}

static bool differs(const struct fs_subject *subject, enum fs_trait trait)
{
    struct fs_trait_text own = fs_trait_of(subject->port, trait);
    return *own.text && subject->norms[trait].example &&
           strcmp(own.text, subject->norms[trait].value.text) != 0;
}

static bool is_outvoted(const struct fs_subject *subject, enum fs_trait trait)
{
    return differs(subject, trait) &&
           2 * subject->norms[trait].holders > subject->norms[trait].known;
}

static void contrast(const struct fs_subject *subject, struct fs_symptoms *symptoms,
                     struct fs_symptom symptom, const char *words, enum fs_trait trait)
{
    fs_symptom_add(symptoms, symptom, "%s %s, other nodes %s", words,
                   fs_trait_of(subject->port, trait).text, subject->norms[trait].value.text);
}

static void examine_cells(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    const struct fs_cell_tally *tally = subject->tally;
    struct fs_symptom corrupt = {FS_CAUSE_CORRUPTION, FS_TROUBLE_CORRUPTING,
                                 .alone = FS_EVIDENCE_ONLY};
    struct fs_symptom stalled = {FS_CAUSE_MTU_BLACK_HOLE, FS_TROUBLE_FAILING,
                                 .alone = FS_EVIDENCE_ONLY};
    struct fs_symptom down = {FS_CAUSE_PORT_DOWN, FS_TROUBLE_FAILING, FS_SUSPECTS,
                              .kind = FS_KIND_DOWN};
    if (tally->corrupt)
        fs_symptom_add(symptoms, corrupt, "wrong data arrived in %u of its %u measurements",
                       tally->corrupt, tally->cells);
    if (tally->stalled_with_several && 2 * tally->stalled >= tally->failed)
        fs_symptom_add(symptoms, stalled,
                       "tiny writes passed and full-size ones (MTU %u) did not, in %u measurements "
                       "with several partners",
                       subject->port->info.mtu, tally->stalled);
    if (fs_subject_is_down(subject))
        fs_symptom_add(symptoms, down, "its link was down %s",
                       subject->port->info.state == FS_PORT_DOWN ? "from the start"
                                                                 : "at the end of the run");
}

static void examine_pcie(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    const struct fs_norm *norm = &subject->norms[FS_TRAIT_PCIE];
    const char *bridge = fact(subject, "pcie_bridge");
    const char *best = fs_pcie_best(subject->port);
    struct fs_trait_text own = fs_trait_of(subject->port, FS_TRAIT_PCIE);
    double gbps = fs_pcie_gbps(subject->port);
    bool below_peers = norm->example && gbps < fs_pcie_gbps(norm->example);
    if (!below_peers && !fs_pcie_holds_back(subject->port))
        return;

    /* A card at its own best is another model, and what all cards share slows no single one. */
    struct fs_symptom symptom = {best ? FS_CAUSE_PCIE_DOWNTRAINED : FS_CAUSE_NONE,
                                 below_peers ? FS_TROUBLE_SLOW : 0, FS_NOTES, FS_KIND_NARROW_PCIE,
                                 .topic = "PCIe link below the peers' or the card's best"};
    if (subject->known->unloaded && best && (below_peers || norm->known == 1))
        symptom.alone = FS_SUSPECTS;
    char place[64] = "", peers[96] = "", card[96] = "";
    if (bridge)
        snprintf(place, sizeof place, " at the bridge %s", bridge);
    if (below_peers)
        snprintf(peers, sizeof peers, ", other nodes %s", norm->value.text);
    if (best)
        snprintf(card, sizeof card, "; the card can do %s", best);
    fs_symptom_add(symptoms, symptom, "PCIe %s (%.0f Gb/s)%s%s%s", own.text, gbps, place, peers,
                   card);
}

static void examine_aer(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    double lost = fs_facts_number(&subject->port->facts, "aer_new_uncorrectable");
    double corrected = fs_facts_number(&subject->port->facts, "aer_new_correctable");
    struct fs_symptom symptom = {FS_CAUSE_NONE, 0, FS_NOTES, FS_KIND_PCIE_ERRORS,
                                 .topic = "PCIe errors"};
    if (corrected >= MANY_CORRECTED_AER)
        fs_symptom_add(symptoms, symptom, "%.0f corrected PCIe errors during the run", corrected);
    symptom.alone = FS_SUSPECTS;
    if (lost >= 1)
        fs_symptom_add(symptoms, symptom, "uncorrectable PCIe errors during the run: %.0f", lost);
}

/* A whole class of slower ports, or a card of another model, is there by design. */
static void examine_speed(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    const struct fs_norm *norm = &subject->norms[FS_TRAIT_LINK_RATE];
    enum fs_source source = subject->known->run->source;
    struct fs_symptom symptom = {FS_CAUSE_LINK_SPEED, FS_TROUBLE_SLOW, FS_SUSPECTS,
                                 FS_KIND_SLOW_LINK, .topic = "link slower than the peers'"};
    const char *idle = fact(subject, "members_down");
    struct fs_symptom member = {FS_CAUSE_NONE, 0, FS_NOTES, FS_KIND_MEMBER_DOWN,
                                .topic = "a member of the bond is down"};
    if (idle)
        fs_symptom_add(symptoms, member, "the bond's member %s is down", idle);
    if (source == FS_SOURCE_SOFT_ROCE || !differs(subject, FS_TRAIT_LINK_RATE) ||
        subject->port->info.link_gbps > norm->example->info.link_gbps)
        return;
    bool rare = norm->holders >= 2 && norm->known - norm->holders <= FS_MAX(1, norm->known / 10);
    if (!rare || differs(subject, FS_TRAIT_BOARD) || source == FS_SOURCE_TCP)
        symptom.alone = FS_NOTES;
    contrast(subject, symptoms, symptom, "link", FS_TRAIT_LINK_RATE);
    symptom.alone = FS_EVIDENCE_ONLY;
    if (differs(subject, FS_TRAIT_LINK_WIDTH))
        contrast(subject, symptoms, symptom, "width", FS_TRAIT_LINK_WIDTH);
}

/* The right mode depends on the speed and the cable, so another one is a cause only with errors. */
static void examine_fec(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    if (!differs(subject, FS_TRAIT_FEC) || differs(subject, FS_TRAIT_LINK_RATE))
        return;
    bool errors = fs_symptoms_have(symptoms, FS_CAUSE_BAD_OPTIC) ||
                  fs_symptoms_have(symptoms, FS_CAUSE_PACKET_LOSS) ||
                  fs_symptoms_have(symptoms, FS_CAUSE_LINK_FLAP);
    struct fs_symptom symptom = {FS_CAUSE_NONE, FS_TROUBLE_SLOW | FS_TROUBLE_FAILING, FS_NOTES,
                                 FS_KIND_DIFFERS, .topic = "FEC mode differs from the peers'"};
    for (size_t i = 0; i < symptoms->count; i++)
        if (symptoms->items[i].cause == FS_CAUSE_BAD_OPTIC &&
            symptoms->items[i].kind == FS_KIND_OPTIC)
            errors = false; /* light past an alarm accounts for them */
    if (errors && is_outvoted(subject, FS_TRAIT_FEC))
        symptom.cause = FS_CAUSE_FEC_MISMATCH;
    contrast(subject, symptoms, symptom, "FEC", FS_TRAIT_FEC);
}

static void examine_gid(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    if (!differs(subject, FS_TRAIT_GID))
        return;
    bool unloaded = subject->known->unloaded;
    struct fs_symptom symptom = {FS_CAUSE_GID_MISMATCH, FS_TROUBLE_FAILING,
                                 unloaded ? FS_SUSPECTS : FS_NOTES, FS_KIND_DIFFERS,
                                 .topic = "GID type differs from the peers'"};
    if (!subject->tally->failed && !unloaded)
        symptom.cause = FS_CAUSE_NONE;
    contrast(subject, symptoms, symptom, "GID", FS_TRAIT_GID);
}

static void examine_priority(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    const char *lossless = fact(subject, "pfc_priorities");
    struct fs_symptom symptom = {FS_CAUSE_NONE, FS_TROUBLE_SLOW | FS_TROUBLE_FAILING, FS_NOTES,
                                 FS_KIND_NO_PFC, .topic = "traffic on a priority without PFC"};
    if (strcmp(fs_trait_of(subject->port, FS_TRAIT_LOSSY).text, "yes") == 0) {
        /* Where every port is lossy, that is not why this one loses more than the others. */
        if (differs(subject, FS_TRAIT_LOSSY) && fs_symptoms_have(symptoms, FS_CAUSE_PACKET_LOSS))
            symptom.cause = FS_CAUSE_LOSSY_PRIORITY;
        fs_symptom_add(symptoms, symptom, "its traffic ran on priority %s; PFC priorities: %s",
                       fact(subject, "traffic_priority"), lossless);
    }
    if (!subject->known->unloaded || !lossless || !*subject->port->info.device ||
        strcmp(lossless, "none") == 0)
        return;
    double class = fmax(fs_facts_number(&subject->known->run->settings, "traffic-class"), 0);
    int priority = (int)fmin(class, 255) / 32;
    if (!strchr(lossless, '0' + priority))
        fs_symptom_add(
            symptoms, symptom,
            "traffic class %.0f means priority %d by the default map; PFC priorities: %s", class,
            priority, lossless);
}

static void examine_differences(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    static const struct {
        const char *words, *topic;
    } traits[FS_TRAIT_FEC] = {
        [FS_TRAIT_BOARD] = {"card", "card model differs from the peers'"},
        [FS_TRAIT_FIRMWARE] = {"firmware", "firmware differs from the peers'"},
        [FS_TRAIT_MTU] = {"MTU", "MTU differs from the peers'"},
        [FS_TRAIT_INTERFACE_MTU] = {"interface MTU", "interface MTU differs from the peers'"},
        [FS_TRAIT_EEE] = {"EEE", "Energy-Efficient Ethernet differs from the peers'"},
        [FS_TRAIT_PFC] = {"PFC priorities", "PFC priorities differ from the peers'"},
        [FS_TRAIT_LINK_PAUSE] = {"link-level pause", "link-level pause differs from the peers'"},
        [FS_TRAIT_NUMA] = {"NUMA node", "NUMA node differs from the peers'"},
        [FS_TRAIT_ACS] = {"ACS redirect on the way to the GPU", "ACS differs from the peers'"},
        [FS_TRAIT_IOMMU] = {"IOMMU", "IOMMU mode differs from the peers'"},
        [FS_TRAIT_ATS] = {"ATS", "ATS differs from the peers'"},
        [FS_TRAIT_MAX_READ_REQUEST] = {"MaxReadReq", "MaxReadReq differs from the peers'"},
        [FS_TRAIT_GPU_LINK] = {"the GPU's link under load", "GPU's link differs from the peers'"},
        [FS_TRAIT_GPU_DISTANCE] = {"distance to the GPU", "GPU's distance differs from the peers'"},
        [FS_TRAIT_GPU_REGISTRATION] = {"GPU memory registered by",
                                       "GPU memory is registered unlike the peers'"},
        [FS_TRAIT_DATA_DIRECT] = {"Data Direct", "Data Direct differs from the peers'"},
    };
    for (enum fs_trait trait = 0; trait < FS_TRAIT_FEC; trait++) {
        bool follows_another = (trait == FS_TRAIT_FIRMWARE && differs(subject, FS_TRAIT_BOARD)) ||
                               (trait == FS_TRAIT_INTERFACE_MTU && differs(subject, FS_TRAIT_MTU));
        struct fs_symptom symptom = {FS_CAUSE_NONE, 0, FS_NOTES, FS_KIND_DIFFERS,
                                     .topic = traits[trait].topic};
        if (differs(subject, trait) && !follows_another)
            contrast(subject, symptoms, symptom, traits[trait].words, trait);
    }
}

void fs_examine_setup(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    examine_cells(subject, symptoms);
    examine_pcie(subject, symptoms);
    examine_aer(subject, symptoms);
    examine_speed(subject, symptoms);
    examine_fec(subject, symptoms);
    examine_gid(subject, symptoms);
    examine_priority(subject, symptoms);
    examine_differences(subject, symptoms);
}
