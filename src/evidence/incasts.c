#include "evidence/incasts.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

#define FAIR_SHARE 0.5F
#define VICTIM_PASS_MARK 0.8F

struct part {
    size_t receives_in, sends_in;        /* its last incast in each role, plus 1 */
    const struct fs_pattern_edge *quiet; /* the victim that it sent alone */
};

struct gatherer {
    const struct fs_edge_survey *survey;
    struct part *parts; /* by port */
    struct fs_incast *incasts;
    size_t count, capacity;
};

static struct fs_incast *incast_at(const struct gatherer *gatherer, size_t place, uint32_t step)
{
    bool known = gatherer->incasts && place > 0 && gatherer->incasts[place - 1].step == step;
    return known ? &gatherer->incasts[place - 1] : NULL;
}

static bool take_sender(struct gatherer *gatherer, const struct fs_pattern_edge *edge)
{
    const struct fs_run *run = gatherer->survey->run;
    uint32_t port = fs_edge_port(run, edge, FS_RX);
    struct fs_incast *incast = incast_at(gatherer, gatherer->parts[port].receives_in, edge->step);
    if (!incast) {
        if (!FS_RESERVE(gatherer->incasts, gatherer->capacity, gatherer->count + 1))
            return false;
        incast = &gatherer->incasts[gatherer->count++];
        *incast = (struct fs_incast){
            .step = edge->step, .port = port, .whole = true, .fairness = NAN, .victim_kept = NAN};
        gatherer->parts[port].receives_in = gatherer->count;
    }
    gatherer->parts[fs_edge_port(run, edge, FS_TX)].sends_in = gatherer->parts[port].receives_in;
    if (incast->sender_count < FS_MAX_PEERS)
        incast->senders[incast->sender_count++] = edge;
    incast->whole &= !isnan(edge->gbps) && fs_edge_port_works(gatherer->survey, port) &&
                     run->ports[fs_edge_port(run, edge, FS_TX)].info.state != FS_PORT_BUSY;
    return true;
}

static void take_victim(struct gatherer *gatherer, const struct fs_pattern_edge *edge)
{
    struct part *sender = &gatherer->parts[fs_edge_port(gatherer->survey->run, edge, FS_TX)];
    struct fs_incast *incast = incast_at(gatherer, sender->sends_in, edge->step);
    if (gatherer->survey->run->steps[edge->step].phase == FS_PHASE_BASELINE)
        sender->quiet = edge;
    if (!incast || !fs_edge_counts(gatherer->survey->run, edge))
        return;
    incast->victim = edge;
    incast->quiet = sender->quiet && sender->quiet->dst == edge->dst ? sender->quiet : NULL;
}

static float tx_level(const struct fs_edge_survey *survey, const struct fs_pattern_edge *edge)
{
    return survey->sides[fs_edge_port(survey->run, edge, FS_TX)][FS_TX].level;
}

/* Beside a receiver that is faster than its senders, less of the sender's link is left over. */
static void weigh_victim(const struct fs_edge_survey *survey, struct fs_incast *incast)
{
    float left = tx_level(survey, incast->victim);
    for (uint32_t i = 0; i < incast->sender_count; i++)
        if (incast->senders[i]->src == incast->victim->src)
            left -= incast->senders[i]->gbps;
    if (left >= incast->quiet->gbps)
        incast->victim_kept = incast->victim->gbps / incast->quiet->gbps;
}

static void weigh(const struct fs_edge_survey *survey, struct fs_incast *incast)
{
    float offered = 0;
    for (uint32_t i = 0; i < incast->sender_count; i++) {
        incast->sum_gbps += incast->senders[i]->gbps;
        offered += tx_level(survey, incast->senders[i]);
    }
    incast->due_gbps = fminf(offered, survey->sides[incast->port][FS_RX].level);
    float equal = incast->sum_gbps / (float)incast->sender_count;
    for (uint32_t i = 0; i < incast->sender_count; i++) {
        const struct fs_pattern_edge *sender = incast->senders[i];
        float share = sender->gbps / fminf(equal, tx_level(survey, sender));
        if (!incast->poorest || share < incast->fairness) {
            incast->poorest = sender;
            incast->fairness = share;
        }
    }
    if (incast->quiet)
        weigh_victim(survey, incast);
    float leeway = survey->pass_mark / FS_PATTERN_PASS_MARK;
    incast->shows[FS_INCAST_SLOW] = incast->sum_gbps < survey->pass_mark * incast->due_gbps;
    incast->shows[FS_INCAST_UNFAIR] = incast->fairness < leeway * FAIR_SHARE;
    incast->shows[FS_INCAST_BLOCKED] = incast->victim_kept < leeway * VICTIM_PASS_MARK;
}

bool fs_incasts_gather(const struct fs_edge_survey *survey, struct fs_incast **incasts,
                       size_t *count)
{
    const struct fs_run *run = survey->run;
    struct gatherer gatherer = {
        .survey = survey,
        .parts = calloc((size_t)run->node_count * run->rail_count + 1, sizeof *gatherer.parts)};
    bool done = gatherer.parts != NULL;
    for (size_t first = 0, end = 0; done && first < run->edge_count; first = end) {
        uint32_t step = run->edges[first].step;
        for (; done && end < run->edge_count && run->edges[end].step == step; end++)
            if (run->steps[step].phase != FS_PHASE_BASELINE &&
                !(run->edges[end].flags & FS_CELL_VICTIM))
                done = take_sender(&gatherer, &run->edges[end]);
        for (size_t i = first; done && i < end; i++)
            if (run->edges[i].flags & FS_CELL_VICTIM)
                take_victim(&gatherer, &run->edges[i]);
    }
    *count = 0;
    for (size_t i = 0; done && i < gatherer.count; i++) {
        struct fs_incast *incast = &gatherer.incasts[i];
        if (incast->sender_count < 2 || !incast->whole)
            continue;
        weigh(survey, incast);
        gatherer.incasts[(*count)++] = *incast;
    }
    free(gatherer.parts);
    *incasts = gatherer.incasts;
    return done;
}
