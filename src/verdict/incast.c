/* Tells the faults of PFC and ECN apart, for each port that was written to. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "evidence/incast_signs.h"
#include "verdict/pattern_judge.h"

#define FEWEST_MARKS 10
#define FEWEST_CNPS 1000 /* so that each sender must have been sent some */
#define FEWEST_SEQUENCE_ERRORS 10

/* In order of precedence: each can bring about those after it. */
enum trouble {
    LOSS,
    ECN_OFF,
    CNPS_NOT_SENT,
    CNPS_LOST,
    DEAF_SENDER, /* is reported at that sender */
    ECN_TOO_EAGER,
    SLOW,
    UNFAIR,
    BLOCKED,
    NO_TROUBLE,
};

struct port_record {
    uint32_t incasts, troubled[NO_TROUBLE];
    size_t example[NO_TROUBLE], lowest; /* of the incasts */
    bool queued;
    enum trouble trouble; /* that stands */
    /* As a sender to a receiver that was sending CNPs. */
    uint32_t notified, reacted;
    size_t ignored_in;
    bool starved; /* as a sender, and that is reported */
};

struct court {
    struct fs_judge *judge;
    struct fs_incast *incasts;
    struct fs_incast_signs *signs;
    size_t count;
    struct port_record *ports;
    bool any_marks, any_pauses, marks_known;
    uint32_t receivers, standing[NO_TROUBLE + 1];
};

static bool is_infiniband(const struct fs_run *run, uint32_t port)
{
    return strcmp(run->ports[port].info.link_layer, "InfiniBand") == 0;
}

static bool is_marked(const struct fs_incast_signs *signs)
{
    return fmaxf(signs->marks, signs->cnps_sent) >= FEWEST_MARKS;
}

/* One sender that loses has a bad link of its own. A time-out with no gap at the receiver is delay.
 */
static bool shows_loss(const struct fs_incast_signs *signs)
{
    if (isnan(signs->retransmits))
        return signs->sequence_errors >= FEWEST_SEQUENCE_ERRORS;
    return signs->losing_senders >= 2 && signs->sequence_errors != 0;
}

static bool is_deaf(const struct port_record *sender)
{
    return sender->notified > 0 && sender->reacted == 0;
}

static struct port_record *sender_of(const struct court *court, size_t index, uint32_t place)
{
    return &court->ports[fs_edge_port(court->judge->run, court->incasts[index].senders[place],
                                      FS_TX)];
}

static void take_fabric(struct court *court, size_t index)
{
    const struct fs_incast_signs *signs = &court->signs[index];
    court->any_marks |= is_marked(signs);
    court->any_pauses |= signs->paused_senders > 0;
    court->marks_known |=
        !isnan(signs->marks) && !is_infiniband(court->judge->run, court->incasts[index].port);
    for (uint32_t i = 0; i < court->incasts[index].sender_count; i++) {
        struct port_record *sender = sender_of(court, index, i);
        if (signs->cnps_sent >= FEWEST_CNPS && !isnan(signs->cnps_handled[i])) {
            sender->notified++;
            sender->reacted += signs->cnps_handled[i] > 0;
            sender->ignored_in = index;
        }
    }
}

static enum trouble trouble_with_cnps(const struct court *court, size_t index)
{
    const struct fs_incast_signs *signs = &court->signs[index];
    if (signs->marks >= FEWEST_CNPS && signs->cnps_sent == 0)
        return CNPS_NOT_SENT;
    uint32_t deaf = 0, missed = 0, count = court->incasts[index].sender_count;
    for (uint32_t i = 0; signs->cnps_sent >= FEWEST_CNPS && i < count; i++) {
        deaf += is_deaf(sender_of(court, index, i));
        missed += signs->cnps_handled[i] == 0;
    }
    if (missed == count && deaf < count)
        return CNPS_LOST;
    return deaf > 0 ? DEAF_SENDER : NO_TROUBLE;
}

static enum trouble trouble_in(const struct court *court, size_t index)
{
    const struct fs_incast *incast = &court->incasts[index];
    const struct fs_incast_signs *signs = &court->signs[index];
    bool slow = incast->shows[FS_INCAST_SLOW];
    if (shows_loss(signs))
        return LOSS;
    /* Only a full port must have had a queue: the pauses may have spread from another. */
    if (court->any_marks && signs->marks == 0 && !is_marked(signs) && signs->paused_senders > 0 &&
        !slow && !is_infiniband(court->judge->run, incast->port))
        return ECN_OFF;
    enum trouble trouble = trouble_with_cnps(court, index);
    if (trouble != NO_TROUBLE)
        return trouble;
    if (slow)
        return is_marked(signs) ? ECN_TOO_EAGER : SLOW;
    if (incast->shows[FS_INCAST_UNFAIR])
        return UNFAIR;
    return incast->shows[FS_INCAST_BLOCKED] ? BLOCKED : NO_TROUBLE;
}

static void take_receiver(struct court *court, size_t index)
{
    const struct fs_incast *incast = &court->incasts[index];
    const struct fs_incast_signs *signs = &court->signs[index];
    struct port_record *port = &court->ports[incast->port];
    struct fs_port_score *score = &court->judge->verdict->scores[incast->port];
    score->rx_gbps = fmaxf(score->rx_gbps, incast->sum_gbps);
    if (port->incasts++ == 0 || incast->sum_gbps < court->incasts[port->lowest].sum_gbps)
        port->lowest = index;
    port->queued |= is_marked(signs) || signs->paused_senders > 0 || shows_loss(signs);
    enum trouble trouble = trouble_in(court, index);
    if (trouble != NO_TROUBLE) {
        port->troubled[trouble]++;
        port->example[trouble] = index;
    }
}

/* Counted loss is a fact. The rest must show in most of a port's incasts, its retest among them. */
static enum trouble standing_trouble(const struct port_record *port)
{
    uint32_t troubled = 0;
    enum trouble commonest = LOSS;
    for (enum trouble trouble = LOSS; trouble < NO_TROUBLE; trouble++) {
        troubled += port->troubled[trouble];
        if (port->troubled[trouble] > port->troubled[commonest])
            commonest = trouble;
    }
    if (port->troubled[LOSS] > 0)
        return LOSS;
    return 2 * troubled > port->incasts ? commonest : NO_TROUBLE;
}

static bool is_lossy_by_design(const struct fs_run *run, uint32_t port)
{
    return run->source == FS_SOURCE_TCP ||
           fs_facts_equal(&run->ports[port].facts, "pfc_priorities", "none");
}

/* What follows from a design that the whole fabric shares is a note. */
static enum fs_finding_list list_for(const struct court *court, enum trouble trouble,
                                     const struct fs_incast *incast)
{
    const struct fs_run *run = court->judge->run;
    bool usual = 2 * court->standing[trouble] > court->receivers;
    if (trouble == LOSS)
        return usual && !incast->shows[FS_INCAST_SLOW] && is_lossy_by_design(run, incast->port)
                   ? FS_NOTES
                   : FS_FABRIC;
    if (trouble < UNFAIR || (court->any_marks && !is_infiniband(run, incast->port)))
        return FS_FABRIC;
    return court->any_pauses || usual ? FS_NOTES : FS_FABRIC;
}

static void add_count(struct fs_judge *judge, struct fs_finding *finding, float count,
                      const char *what)
{
    if (!isnan(count))
        fs_judge_evidence(judge, finding, "%s: %.0f", what, count);
}

static void add_evidence(const struct court *court, struct fs_finding *finding, size_t index)
{
    struct fs_judge *judge = court->judge;
    const struct fs_incast *incast = &court->incasts[index];
    const struct fs_incast_signs *signs = &court->signs[index];
    fs_judge_evidence(
        judge, finding,
        "step %u: into %s, %u senders summed to %s of %s; the poorest had %.0f%% of an equal share",
        incast->step, judge->run->nodes[incast->senders[0]->dst].name, incast->sender_count,
        fs_rate_text(incast->sum_gbps).text, fs_rate_text(incast->due_gbps).text,
        100 * incast->fairness);
    if (!isnan(incast->victim_kept))
        fs_judge_evidence(judge, finding, "the victim from %s kept %.0f%% of its quiet rate",
                          judge->run->nodes[incast->victim->src].name, 100 * incast->victim_kept);
    if (incast->quiet && incast->victim->latency_p99_us > 0 && incast->quiet->latency_p99_us > 0)
        fs_judge_evidence(judge, finding,
                          "the victim's p99 latency: %.1f us, and %.1f us when quiet",
                          incast->victim->latency_p99_us, incast->quiet->latency_p99_us);
    add_count(judge, finding, signs->retransmits, "retransmits at the senders");
    add_count(judge, finding, signs->pauses, "pause frames at the senders");
    add_count(judge, finding, signs->marks, "ECN marks at the receiver");
    add_count(judge, finding, signs->cnps_sent, "CNPs from the receiver");
    add_count(judge, finding, signs->sequence_errors, "sequence errors at the receiver");
    add_count(judge, finding, signs->discards, "discards at the receiver itself");
}

static enum fs_cause cause_of_loss(const struct fs_run *run, const struct fs_incast_signs *signs)
{
    if (run->source == FS_SOURCE_TCP || (signs->paused_senders == 0 && isnan(signs->pauses)))
        return FS_CAUSE_PACKET_LOSS;
    return signs->paused_senders > 0 ? FS_CAUSE_PFC_HEADROOM : FS_CAUSE_LOSSY_PRIORITY;
}

static const struct {
    enum fs_kind kind;
    const char *summary, *next_step;
} wordings[NO_TROUBLE] = {
    [LOSS] = {FS_KIND_INCAST_LOSS, "packets are lost when several write to this port", ""},
    [ECN_OFF] = {FS_KIND_ECN_OFF,
                 "its senders were paused and it saw no ECN mark, while other receivers do",
                 "Turn ECN on for this traffic class on its switch port, with thresholds under the "
                 "one at which PFC pauses."},
    [CNPS_NOT_SENT] = {FS_KIND_CNPS_NOT_HANDLED, "it receives ECN marks, and sends no CNP for them",
                       "Turn on the card's notification point for this priority."},
    [CNPS_LOST] = {FS_KIND_CNPS_NOT_HANDLED,
                   "its CNPs reach none of its senders, which do handle other receivers'",
                   "Check the card's DSCP and priority for CNPs, and their queue on its switch."},
    [DEAF_SENDER] = {FS_KIND_CNPS_NOT_HANDLED, "it was sent CNPs, and handled none",
                     "Turn on DCQCN's reaction point on the card, and check that the switches "
                     "forward the CNPs' class."},
    [ECN_TOO_EAGER] =
        {FS_KIND_ECN_TOO_EAGER,
         "its senders back off so far that its link is not filled, with marks and no loss",
         "Raise the ECN thresholds of its switch port, or compare the senders' DCQCN "
         "settings with the maker's defaults."},
    [SLOW] = {FS_KIND_INCAST_SLOW, "several senders together get less through than one does alone",
              "Read the drop, pause and ECN counters of its switch port."},
    [UNFAIR] = {FS_KIND_UNFAIR_SHARE,
                "it gets under half of an equal share of a port that others write to",
                "Compare its DCQCN settings and firmware with the others', and its path."},
    [BLOCKED] = {FS_KIND_HEAD_OF_LINE,
                 "an incast to this port holds back a flow that only shares a sender's link",
                 "Pauses act before ECN does. Lower the ECN thresholds of its switch port, or give "
                 "the class more buffer."},
};

static void report(const struct court *court, uint32_t port, enum trouble trouble, size_t index)
{
    const struct fs_incast *incast = &court->incasts[index];
    struct fs_finding *finding = fs_judge_add_at(
        court->judge, list_for(court, trouble, incast), wordings[trouble].kind, port,
        trouble == DEAF_SENDER || trouble == UNFAIR ? FS_DIRECTION_TX : FS_DIRECTION_RX);
    FS_COPY(finding->summary, wordings[trouble].summary);
    finding->gbps = incast->sum_gbps;
    finding->baseline_gbps = incast->due_gbps;
    if (trouble == LOSS)
        fs_finding_set_cause(finding, cause_of_loss(court->judge->run, &court->signs[index]));
    else
        FS_COPY(finding->next_step, wordings[trouble].next_step);
    if (finding->list == FS_NOTES)
        FS_COPY(finding->next_step, trouble == LOSS
                                        ? "None, if this class is meant to be lossy."
                                        : "None, if the fabric is meant to run without ECN.");
    add_evidence(court, finding, index);
}

static void report_starved(const struct court *court, size_t index)
{
    uint32_t sender = fs_edge_port(court->judge->run, court->incasts[index].poorest, FS_TX);
    if (!court->ports[sender].starved)
        report(court, sender, UNFAIR, index);
    court->ports[sender].starved = true;
}

static void add_result(const struct court *court, size_t index)
{
    const struct fs_incast *incast = &court->incasts[index];
    const struct fs_incast_signs *signs = &court->signs[index];
    struct fs_pattern_result *result = court->judge->verdict->pattern;
    uint32_t rails = court->judge->run->rail_count;
    result->ports_tested++;
    result->receivers[result->receiver_count++] = (struct fs_incast_result){
        .node = (uint16_t)(incast->port / rails),
        .rail = (uint8_t)(incast->port % rails),
        .senders = (uint8_t)incast->sender_count,
        .sum_gbps = incast->sum_gbps,
        .due_gbps = incast->due_gbps,
        .fairness = incast->fairness,
        .victim_kept = incast->victim_kept,
        .victim_p99_us = incast->victim ? incast->victim->latency_p99_us : NAN,
        .quiet_p99_us = incast->quiet ? incast->quiet->latency_p99_us : NAN,
        .marks = signs->marks,
        .pauses = signs->pauses,
        .losses = isnan(signs->retransmits) ? signs->sequence_errors : signs->retransmits};
}

static int by_sum(const void *left, const void *right)
{
    const struct fs_incast_result *a = left, *b = right;
    if (a->sum_gbps != b->sum_gbps)
        return a->sum_gbps < b->sum_gbps ? -1 : 1;
    return a->node != b->node ? a->node - b->node : a->rail - b->rail;
}

static void add_notes(const struct court *court, uint32_t unqueued, uint32_t passing)
{
    struct fs_judge *judge = court->judge;
    if (unqueued > 0)
        fs_finding_describe(fs_judge_add(judge, FS_NOTES, FS_KIND_NO_QUEUE, FS_NONE, FS_NONE),
                            "at %u of %u receivers no mark, pause or loss says that a queue grew, "
                            "so nothing was shown of their PFC and ECN",
                            unqueued, court->receivers);
    if (court->marks_known && court->any_pauses && !court->any_marks)
        fs_finding_describe(fs_judge_add(judge, FS_NOTES, FS_KIND_NO_ECN, FS_NONE, FS_NONE),
                            "senders were paused and no receiver saw an ECN mark: the fabric runs "
                            "on PFC alone, as some do by design");
    if (court->any_marks && !court->any_pauses && court->standing[LOSS] == 0)
        fs_finding_describe(fs_judge_add(judge, FS_NOTES, FS_KIND_NOT_TESTED, FS_NONE, FS_NONE),
                            "no sender was seen to be paused, so PFC itself was not put to the "
                            "test; more --senders press harder");
    if (passing > 0)
        fs_finding_describe(fs_judge_add(judge, FS_NOTES, FS_KIND_TRANSIENT, FS_NONE, FS_NONE),
                            "%u receiver%s fell short in some incasts, and not in most", passing,
                            fs_plural(passing));
}

static void hear(struct court *court)
{
    uint32_t ports = court->judge->run->node_count * court->judge->run->rail_count;
    for (size_t i = 0; i < court->count; i++)
        take_fabric(court, i);
    for (size_t i = 0; i < court->count; i++)
        take_receiver(court, i);
    uint32_t unqueued = 0, passing = 0;
    for (struct port_record *port = court->ports; port < court->ports + ports; port++) {
        static const uint32_t untroubled[NO_TROUBLE];
        port->trouble = standing_trouble(port);
        if (port->incasts == 0)
            continue;
        court->receivers++;
        court->standing[port->trouble]++;
        unqueued += !port->queued;
        passing += port->trouble == NO_TROUBLE &&
                   memcmp(port->troubled, untroubled, sizeof untroubled) != 0;
        add_result(court, port->lowest);
    }
    for (uint32_t i = 0; i < ports; i++) {
        const struct port_record *port = &court->ports[i];
        if (port->trouble == UNFAIR)
            report_starved(court, port->example[UNFAIR]);
        else if (port->trouble != NO_TROUBLE && port->trouble != DEAF_SENDER)
            report(court, i, port->trouble, port->example[port->trouble]);
        if (is_deaf(port))
            report(court, i, DEAF_SENDER, port->ignored_in);
    }
    add_notes(court, unqueued, passing);
    struct fs_pattern_result *result = court->judge->verdict->pattern;
    qsort(result->receivers, result->receiver_count, sizeof *result->receivers, by_sum);
}

bool fs_judge_incasts(struct fs_judge *judge, const struct fs_edge_survey *survey,
                      struct fs_store *store, struct fs_error *error)
{
    const struct fs_run *run = judge->run;
    struct court court = {
        .judge = judge,
        .ports = calloc((size_t)run->node_count * run->rail_count + 1, sizeof *court.ports)};
    if (court.ports && fs_incasts_gather(survey, &court.incasts, &court.count))
        court.signs = calloc(court.count + 1, sizeof *court.signs);
    bool done = court.signs ? fs_incast_signs_read(store, run, court.incasts, court.count,
                                                   court.signs, error)
                            : FS_NO_MEMORY(error);
    if (done && court.signs)
        hear(&court);
    free(court.ports);
    free(court.incasts);
    free(court.signs);
    return done;
}
