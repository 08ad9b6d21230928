/* Causes of findings that are about no single port: a path, a group, or the whole fabric. */
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "diagnose/rates.h"
#include "diagnose/symptom.h"

/* Loss comes first, since senders that lose packets are usually being marked as well. */
static const unsigned signals[] = {
    FS_SIGNAL_RETRANSMITS, FS_SIGNAL_PAUSE_RX_US, FS_SIGNAL_PAUSE_RX_FRAMES,
    FS_SIGNAL_CNP_HANDLED, FS_SIGNAL_ECN_MARKS,   FS_SIGNAL_XMIT_WAIT,
};

static bool is_lossy(const struct fs_subject *subject)
{
    return strcmp(fs_trait_of(subject->port, FS_TRAIT_LOSSY).text, "yes") == 0;
}

static bool blame_signal(struct fs_finding *finding, const struct fs_subject *subject,
                         unsigned signal)
{
    if (signal != FS_SIGNAL_RETRANSMITS || !is_lossy(subject)) {
        fs_finding_set_cause(finding, signal == FS_SIGNAL_RETRANSMITS ? FS_CAUSE_PACKET_LOSS
                                                                      : FS_CAUSE_CONGESTION);
        return true;
    }
    const struct fs_facts *facts = &subject->port->facts;
    bool said = finding->cause != FS_CAUSE_NONE;
    fs_finding_set_cause(finding, FS_CAUSE_LOSSY_PRIORITY);
    return said ||
           fs_finding_add_evidence(finding, "traffic ran on priority %s; PFC priorities: %s",
                                   fs_facts_get(facts, "traffic_priority"),
                                   fs_facts_get(facts, "pfc_priorities"));
}

static bool explain_end(struct fs_finding *finding, const struct fs_subject *end, uint32_t other,
                        unsigned signal)
{
    double rate = fs_activity_with(end->activity, other, signal);
    double usual = end->known->activities.usual[end->rail][signal];
    double events = end->activity->total[signal];
    if (fs_signal_is_superseded(signal, &end->port->info) || rate < fs_subject_floor(end, signal) ||
        rate < FS_STANDOUT_FACTOR * usual || events < FS_FEWEST_LOSSES)
        return true;
    return fs_finding_add_evidence(finding, "%s on this path: %s",
                                   end->known->run->nodes[end->node].name,
                                   fs_rate_words(signal, rate, usual).text) &&
           blame_signal(finding, end, signal);
}

static bool stalls_only(const struct fs_subject *end)
{
    return end->tally->stalled > 0 && 2 * end->tally->stalled >= end->tally->failed;
}

static bool explain_path(const struct fs_case *known, struct fs_finding *finding)
{
    struct fs_subject a = fs_subject_at(known, (uint32_t)finding->node, (uint32_t)finding->rail);
    struct fs_subject b = fs_subject_at(known, (uint32_t)finding->peer, (uint32_t)finding->rail);

    if (!isnan(finding->gbps)) {
        for (size_t i = 0; i < FS_COUNT(signals); i++)
            if (!explain_end(finding, &a, b.node, signals[i]) ||
                !explain_end(finding, &b, a.node, signals[i]))
                return false;
        return true;
    }
    struct fs_trait_text here = fs_trait_of(a.port, FS_TRAIT_GID);
    struct fs_trait_text there = fs_trait_of(b.port, FS_TRAIT_GID);
    if (*here.text && *there.text && strcmp(here.text, there.text) != 0) {
        fs_finding_set_cause(finding, FS_CAUSE_GID_MISMATCH);
        return fs_finding_add_evidence(finding, "GID %s (%s) at one end, %s (%s) at the other",
                                       a.port->info.address, here.text, b.port->info.address,
                                       there.text);
    }
    if (!stalls_only(&a) || !stalls_only(&b))
        return true;
    fs_finding_set_cause(finding, FS_CAUSE_MTU_BLACK_HOLE);
    return fs_finding_add_evidence(finding,
                                   "tiny writes passed and full-size ones did not (MTU %u and %u)",
                                   a.port->info.mtu, b.port->info.mtu);
}

/* Something that must hold for most of a group's ports: the tally, and one port that shows it. */
struct vote {
    size_t count;
    double sum;
    struct fs_subject example;
};

struct poll {
    size_t ports;
    struct vote down, stalled, narrow, signals[FS_COUNT(signals)];
};

static void cast(struct vote *vote, const struct fs_subject *subject, bool in_favour, double value)
{
    if (in_favour)
        *vote = (struct vote){vote->count + 1, vote->sum + value, *subject};
}

static void poll_port(struct poll *poll, const struct fs_subject *subject)
{
    if (!subject->tally->cells)
        return;
    poll->ports++;
    cast(&poll->down, subject, fs_subject_is_down(subject), 0);
    cast(&poll->stalled, subject, stalls_only(subject), 0);
    cast(&poll->narrow, subject, fs_pcie_holds_back(subject->port), 0);
    for (size_t i = 0; i < FS_COUNT(signals); i++) {
        const struct fs_activity *activity = subject->activity;
        unsigned signal = signals[i];
        cast(&poll->signals[i], subject,
             !fs_signal_is_superseded(signal, &subject->port->info) &&
                 activity->intervals[signal] >= 2 && activity->total[signal] >= FS_FEWEST_LOSSES &&
                 activity->mean[signal] >= fs_subject_floor(subject, signal),
             activity->mean[signal]);
    }
}

static bool explain_slow_group(struct fs_finding *finding, const struct poll *poll)
{
    if (2 * poll->narrow.count > poll->ports) {
        const struct fs_port *port = poll->narrow.example.port;
        fs_finding_set_cause(finding, FS_CAUSE_PCIE_DOWNTRAINED);
        FS_COPY(finding->next_step, "So many cards are unlikely to be loose: check the slots' "
                                    "generation and width, and the BIOS settings for them.");
        if (!fs_finding_add_evidence(finding, "%zu of %zu cards have PCIe such as %s (%.0f Gb/s)",
                                     poll->narrow.count, poll->ports,
                                     fs_trait_of(port, FS_TRAIT_PCIE).text, fs_pcie_gbps(port)))
            return false;
    }
    for (size_t i = 0; i < FS_COUNT(signals); i++) {
        const struct vote *vote = &poll->signals[i];
        if (2 * vote->count > poll->ports &&
            !(fs_finding_add_evidence(
                  finding, "%zu of %zu ports, on average: %s", vote->count, poll->ports,
                  fs_rate_words(signals[i], vote->sum / (double)vote->count, NAN).text) &&
              blame_signal(finding, &vote->example, signals[i])))
            return false;
    }
    return true;
}

static bool explain_group(const struct fs_case *known, struct fs_finding *finding)
{
    const struct fs_run *run = known->run;
    struct poll poll = {0};
    size_t nodes = finding->member_count ? finding->member_count : run->node_count;
    for (size_t i = 0; i < nodes; i++)
        for (uint32_t rail = 0; rail < run->rail_count; rail++) {
            struct fs_subject subject = fs_subject_at(
                known, finding->member_count ? finding->members[i] : (uint32_t)i, rail);
            if (finding->rail == FS_NONE || finding->rail == (int)rail)
                poll_port(&poll, &subject);
        }
    if (!isnan(finding->gbps))
        return explain_slow_group(finding, &poll);
    if (finding->list != FS_FABRIC)
        return true;
    if (2 * poll.down.count > poll.ports) {
        finding->cause = FS_CAUSE_PORT_DOWN;
        return fs_finding_add_evidence(finding, "%zu of %zu links were down at the end of the run",
                                       poll.down.count, poll.ports);
    }
    if (2 * poll.stalled.count <= poll.ports)
        return true;
    fs_finding_set_cause(finding, FS_CAUSE_MTU_BLACK_HOLE);
    return fs_finding_add_evidence(
        finding, "on %zu of %zu ports tiny writes passed and full-size ones did not",
        poll.stalled.count, poll.ports);
}

bool fs_explain_fabric(const struct fs_case *known, struct fs_finding *finding)
{
    if (finding->cause != FS_CAUSE_NONE)
        return true;
    if (finding->peer == FS_NONE)
        return explain_group(known, finding);
    return finding->node == FS_NONE || finding->rail == FS_NONE || explain_path(known, finding);
}
