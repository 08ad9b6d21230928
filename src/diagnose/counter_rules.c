/* Symptoms in a port's counters. Each must last, and must set the port apart from its peers. */
#include <math.h>

#include "base/array.h"
#include "diagnose/rates.h"
#include "diagnose/symptom.h"

#define FEWEST_ERRORS 10
#define FEWEST_BURSTS 3
#define MARGINAL_FEC_FACTOR 10 /* over the floor: a raw error rate near what FEC can correct */
#define SLOW_OR_FAILING (FS_TROUBLE_SLOW | FS_TROUBLE_FAILING)

static double usual(const struct fs_subject *subject, unsigned signal)
{
    return subject->known->activities.usual[subject->rail][signal];
}

static bool stands_out(const struct fs_subject *subject, unsigned signal, double rate)
{
    return rate >= fs_subject_floor(subject, signal) &&
           rate >= FS_STANDOUT_FACTOR * usual(subject, signal);
}

static bool is_sustained(const struct fs_subject *subject, unsigned signal)
{
    const struct fs_activity *activity = subject->activity;
    bool lasted = activity->intervals[signal] >= 2 ||
                  (fs_signal_is_time(signal) && activity->total[signal] >= 1e6);
    return lasted && stands_out(subject, signal, activity->sustained[signal]);
}

static void report(const struct fs_subject *subject, struct fs_symptoms *symptoms,
                   struct fs_symptom symptom, unsigned signal)
{
    fs_symptom_add(
        symptoms, symptom, "%s",
        fs_rate_words(signal, subject->activity->mean[signal], usual(subject, signal)).text);
}

static unsigned pause_signal(const struct fs_subject *subject, unsigned time, unsigned frames)
{
    bool timed =
        fs_signal_is_superseded(frames, &subject->port->info) || subject->activity->intervals[time];
    return timed ? time : frames;
}

static void examine_pauses_sent(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    const struct fs_activity *activity = subject->activity;
    unsigned signal = pause_signal(subject, FS_SIGNAL_PAUSE_TX_US, FS_SIGNAL_PAUSE_TX_FRAMES);
    struct fs_symptom storm = {FS_CAUSE_PFC_STORM, SLOW_OR_FAILING, FS_SUSPECTS, FS_KIND_PAUSING,
                               .direction = FS_DIRECTION_RX};
    struct fs_symptom slow = storm;
    slow.cause = FS_CAUSE_SLOW_RECEIVER;
    bool taken_out = subject->port->info.state == FS_PORT_STORM;
    if (taken_out)
        fs_symptom_add(symptoms, storm, "it was taken out of the sweep as the source of a storm");
    if (is_sustained(subject, signal)) {
        bool constant =
            fs_signal_is_time(signal) && activity->sustained[signal] >= FS_STORM_PAUSE_RATE;
        report(subject, symptoms, constant || taken_out ? storm : slow, signal);
    }
    if (activity->intervals[FS_SIGNAL_PAUSE_STORMS] >= 2)
        fs_symptom_add(symptoms, storm, "the card reported %.0f pause storm events",
                       activity->total[FS_SIGNAL_PAUSE_STORMS]);
}

static void examine_link(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    const struct fs_activity *activity = subject->activity;
    struct fs_symptom symptom = {
        FS_CAUSE_BAD_OPTIC,  SLOW_OR_FAILING,         FS_SUSPECTS,
        FS_KIND_LINK_ERRORS, "much error correction", .direction = FS_DIRECTION_RX};
    double flaps = fmax(activity->total[FS_SIGNAL_LINK_FLAPS],
                        fs_facts_number(&subject->port->facts, "link_flaps"));
    /* A link that falls or trains counts errors as it does, whatever made it fall. */
    for (unsigned signal = 0; signal < FS_SIGNAL_COUNT; signal++)
        if (fs_signal_is_link_error(signal) &&
            activity->intervals[signal] >= FEWEST_BURSTS + 2 * flaps &&
            activity->total[signal] >= FEWEST_ERRORS &&
            stands_out(subject, signal, activity->mean[signal]))
            report(subject, symptoms, symptom, signal);

    unsigned corrected = activity->intervals[FS_SIGNAL_FEC_CORRECTED_BITS]
                             ? FS_SIGNAL_FEC_CORRECTED_BITS
                             : FS_SIGNAL_FEC_CORRECTED_BLOCKS;
    if (is_sustained(subject, corrected)) {
        if (activity->sustained[corrected] <
            MARGINAL_FEC_FACTOR * fs_subject_floor(subject, corrected)) {
            symptom.cause = FS_CAUSE_NONE;
            symptom.alone = FS_NOTES;
        }
        report(subject, symptoms, symptom, corrected);
    }

    struct fs_symptom flap = {FS_CAUSE_LINK_FLAP, FS_TROUBLE_FAILING, FS_NOTES, FS_KIND_FLAPPING,
                              .topic = "link lost once"};
    if (flaps >= 2) {
        flap.explains = SLOW_OR_FAILING;
        flap.alone = FS_SUSPECTS;
        fs_symptom_add(symptoms, flap, "the link went down %.0f times during the run", flaps);
    } else if (flaps >= 1 && !fs_subject_is_down(subject)) {
        fs_symptom_add(symptoms, flap, "the link went down once during the run");
    }
}

/*
 * Both ends of a pair count its loss. It follows this port if it shows with partners that are
 * quiet with others, or that were never tried with another.
 */
static unsigned count_witnesses(const struct fs_subject *subject, double floor)
{
    const struct fs_activity *activity = subject->activity;
    unsigned witnesses = 0;
    for (size_t at = 0; at < activity->count;) {
        const struct fs_activity *partner =
            fs_subject_at(subject->known, activity->observations[at].partner, subject->rail)
                .activity;
        witnesses += fs_activity_next_partner(activity, &at, FS_LOSS) >= floor &&
                     (partner->partners < 2 || FS_STANDOUT_FACTOR * partner->sustained[FS_LOSS] <=
                                                   activity->sustained[FS_LOSS]);
    }
    return witnesses;
}

static void examine_loss(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    enum {
        SENT = FS_SIGNAL_RETRANSMITS,
        RECEIVED = FS_SIGNAL_SEQUENCE_ERRORS
    };
    const struct fs_activity *activity = subject->activity;
    struct fs_symptom symptom = {FS_CAUSE_PACKET_LOSS, SLOW_OR_FAILING, FS_SUSPECTS,
                                 .kind = FS_KIND_LOSSY};
    double floor = fs_subject_floor(subject, SENT);
    if (activity->sustained[FS_LOSS] >= floor &&
        activity->total[SENT] + activity->total[RECEIVED] >= FS_FEWEST_LOSSES &&
        FS_MAX(activity->intervals[SENT], activity->intervals[RECEIVED]) >= 2 &&
        count_witnesses(subject, floor) >= FS_MAX(2, activity->partners / 4)) {
        bool sent = activity->sustained[SENT] >= floor;
        bool received = activity->sustained[RECEIVED] >= floor;
        symptom.direction = sent == received ? FS_DIRECTION_BOTH
                            : sent           ? FS_DIRECTION_TX
                                             : FS_DIRECTION_RX;
        for (unsigned signal = SENT; signal <= RECEIVED; signal++)
            if (activity->mean[signal] > 0 && (sent == received || sent == (signal == SENT)))
                report(subject, symptoms, symptom, signal);
    }
    if (is_sustained(subject, FS_SIGNAL_DISCARDS)) {
        /* A port also discards frames that were never meant for it. */
        if (!fs_symptoms_have(symptoms, FS_CAUSE_PACKET_LOSS))
            symptom.alone = FS_NOTES;
        symptom.topic = "packets discarded";
        report(subject, symptoms, symptom, FS_SIGNAL_DISCARDS);
    }
}

/* A port that is held back is a victim: this explains a finding and never makes one. */
static void examine_back_pressure(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    const unsigned signals[] = {
        pause_signal(subject, FS_SIGNAL_PAUSE_RX_US, FS_SIGNAL_PAUSE_RX_FRAMES),
        FS_SIGNAL_CNP_HANDLED, FS_SIGNAL_ECN_MARKS, FS_SIGNAL_XMIT_WAIT};
    struct fs_symptom symptom = {FS_CAUSE_CONGESTION, FS_TROUBLE_SLOW, .alone = FS_EVIDENCE_ONLY};
    for (size_t i = 0; i < FS_COUNT(signals); i++)
        if (is_sustained(subject, signals[i]))
            report(subject, symptoms, symptom, signals[i]);
}

/* Whether a healthy card at line rate counts stalls is not known, so they are only evidence. */
static void examine_card(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    struct fs_symptom stalls = {FS_CAUSE_NONE, FS_TROUBLE_SLOW, .alone = FS_EVIDENCE_ONLY};
    struct fs_symptom module = {FS_CAUSE_NONE, SLOW_OR_FAILING, FS_NOTES, FS_KIND_OPTIC,
                                .topic = "the card reported a fault of its module"};
    double faults = subject->activity->total[FS_SIGNAL_MODULE_FAULTS];
    if (is_sustained(subject, FS_SIGNAL_PCIE_STALLS))
        report(subject, symptoms, stalls, FS_SIGNAL_PCIE_STALLS);
    if (is_sustained(subject, FS_SIGNAL_HOST_DISCARDS))
        report(subject, symptoms, stalls, FS_SIGNAL_HOST_DISCARDS);
    if (faults > 0)
        fs_symptom_add(symptoms, module,
                       "its module was unplugged, hot, shorted or stuck %.0f time%s", faults,
                       fs_plural((size_t)faults));
}

void fs_examine_counters(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    examine_pauses_sent(subject, symptoms);
    examine_link(subject, symptoms);
    examine_loss(subject, symptoms);
    examine_back_pressure(subject, symptoms);
    examine_card(subject, symptoms);
    struct fs_symptom pcie = {FS_CAUSE_NONE, 0, FS_NOTES, FS_KIND_PCIE_ERRORS,
                              .topic = "PCIe errors"};
    if (is_sustained(subject, FS_SIGNAL_PCIE_ERRORS))
        report(subject, symptoms, pcie, FS_SIGNAL_PCIE_ERRORS);
}
