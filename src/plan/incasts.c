/* Groups of neighbours take turns to write to one of their number. */
#include "evidence/incasts.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "plan/draft.h"

#define USUAL_SENDERS 4
/* Of what its sender's share of the incast leaves of the link: half the link beside four. */
#define VICTIM_SHARE (2.0F / 3)
/* Together the senders then overfill any queue, and yet drain well within a QP's time-out. */
#define OFFERED_SHARE 0.5F

struct group {
    const uint32_t *ports;
    uint32_t size, senders;
};

typedef void group_visitor(struct fs_draft *draft, const struct group *group, const bool *wanted);

uint32_t fs_incast_senders(const struct fs_run *run, const struct fs_plan_options *options,
                           uint32_t ports)
{
    double given = fs_facts_number(&run->settings, "senders");
    uint32_t senders = given >= 2 ? (uint32_t)fmin(given, FS_MAX_PEERS) : USUAL_SENDERS;
    if (options->max_pairs)
        senders = FS_MIN(senders, options->max_pairs);
    return ports ? FS_MIN(senders, ports - 1) : 0;
}

/* Ports that are left over join the groups, so that every port gets its turn. */
static void visit_groups(struct fs_draft *draft, uint32_t rail, group_visitor *visit,
                         const bool *wanted)
{
    struct fs_lineup lineup;
    fs_draft_line_up(draft, rail, FS_WORKING_ONLY | FS_BY_LEAF, &lineup);
    uint32_t senders = fs_incast_senders(draft->run, draft->options, lineup.count);
    uint32_t groups = senders < 2 ? 0 : lineup.count / (senders + 1);
    for (uint32_t i = 0; i < groups; i++) {
        uint32_t first = i * lineup.count / groups, end = (i + 1) * lineup.count / groups;
        visit(draft, &(struct group){lineup.ports + first, end - first, senders}, wanted);
    }
}

static uint32_t member(const struct group *group, uint32_t place)
{
    return group->ports[place % group->size];
}

static bool has_room_for_victim(const struct fs_draft *draft, const struct group *group)
{
    return draft->options->max_pairs == 0 || draft->options->max_pairs > group->senders;
}

/* It leaves by one sender's link for the next sender, whose receiving side is idle. */
static struct fs_pair victim_from(const struct fs_draft *draft, const struct group *group,
                                  uint32_t place)
{
    uint32_t src = member(group, place), dst = member(group, place + 1);
    float share = VICTIM_SHARE * (1 - 1 / (float)group->senders);
    struct fs_pair victim =
        fs_draft_edge(draft, src, dst, share * fs_edge_due(draft->survey, src, dst));
    victim.victim = victim.gbps > 0;
    return victim;
}

static void add_victims(struct fs_draft *draft, const struct group *group, const bool *wanted)
{
    (void)wanted;
    for (uint32_t place = 0; place < group->size && has_room_for_victim(draft, group); place++) {
        struct fs_pair victim = victim_from(draft, group, place);
        if (victim.victim && !draft->done[member(group, place)][FS_TX])
            fs_draft_add(draft, &victim, 1);
    }
}

/* To the first member that has not had its turn, or the first that is `wanted`. */
static void add_incast(struct fs_draft *draft, const struct group *group, const bool *wanted)
{
    uint32_t place = 0;
    while (place < group->size &&
           (wanted ? !wanted[member(group, place)] : draft->done[member(group, place)][FS_RX]))
        place++;
    if (place == group->size)
        return;
    uint32_t receiver = member(group, place);
    struct fs_pair edges[FS_MAX_PEERS + 1];
    for (uint32_t i = 0; i < group->senders; i++) {
        uint32_t sender = member(group, place + 1 + i);
        edges[i] = fs_draft_edge(draft, sender, receiver,
                                 OFFERED_SHARE * fs_edge_due(draft->survey, sender, receiver));
    }
    edges[group->senders] = victim_from(draft, group, place + 1);
    bool with_victim = edges[group->senders].victim && has_room_for_victim(draft, group);
    fs_draft_add(draft, edges, group->senders + with_victim);
}

void fs_draft_victims(struct fs_draft *draft, uint32_t rail)
{
    visit_groups(draft, rail, add_victims, NULL);
}

void fs_draft_incasts(struct fs_draft *draft, uint32_t rail)
{
    visit_groups(draft, rail, add_incast, NULL);
}

/* A symptom that half of a rail's receivers share needs no second look. */
static void want_the_odd_ones(const struct fs_draft *draft, const struct fs_incast *incasts,
                              size_t count, bool *wanted)
{
    const struct fs_run *run = draft->run;
    uint32_t totals[FS_MAX_RAILS] = {0};
    uint32_t showing[FS_MAX_RAILS][FS_INCAST_SYMPTOM_COUNT] = {0};
    for (size_t i = 0; i < count && run->steps[incasts[i].step].phase == FS_PHASE_SWEEP; i++) {
        totals[incasts[i].port % run->rail_count]++;
        for (int symptom = 0; symptom < FS_INCAST_SYMPTOM_COUNT; symptom++)
            showing[incasts[i].port % run->rail_count][symptom] += incasts[i].shows[symptom];
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t rail = incasts[i].port % run->rail_count;
        for (int symptom = 0; symptom < FS_INCAST_SYMPTOM_COUNT; symptom++)
            wanted[incasts[i].port] |=
                incasts[i].shows[symptom] && 2 * showing[rail][symptom] < totals[rail];
        wanted[incasts[i].port] &= run->steps[incasts[i].step].phase == FS_PHASE_SWEEP;
    }
}

void fs_draft_incast_retests(struct fs_draft *draft)
{
    const struct fs_run *run = draft->run;
    struct fs_incast *incasts = NULL;
    size_t count = 0;
    bool *wanted = calloc((size_t)run->node_count * run->rail_count + 1, sizeof *wanted);
    if (wanted && fs_incasts_gather(draft->survey, &incasts, &count)) {
        want_the_odd_ones(draft, incasts, count, wanted);
        for (uint32_t rail = 0; rail < run->rail_count; rail++)
            if (draft->rails >> rail & 1)
                visit_groups(draft, rail, add_incast, wanted);
    } else {
        draft->failed = true;
    }
    free(incasts);
    free(wanted);
}
