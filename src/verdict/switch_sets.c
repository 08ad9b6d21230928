/* Counters as evidence for what the rates found, and to choose within a set of cables. */
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "verdict/switch_case.h"

#define STANDS_OUT 10
#define FEWEST_PEERS 3
#define EVEN 1.15 /* the most of its peers' bytes over the least */
#define SHORT 0.8 /* of the least */
#define UNUSED 0.02

/* Member 2n of a finding is its nth cable from a to b, and 2n + 1 the way back. */
static bool is_member(const struct fs_finding *finding, size_t member)
{
    return finding->cables.items[member / 2].directions & (member % 2 ? FS_B_TO_A : FS_A_TO_B);
}

static const struct fs_cable_end *ends_of(const struct fs_switch_case *known,
                                          const struct fs_finding *finding, size_t member)
{
    return known->verdict->cables.items[finding->cables.items[member / 2].cable].ends;
}

static struct fs_link link_of(const struct fs_switch_case *known, const struct fs_finding *finding,
                              size_t member)
{
    const struct fs_cable_end *ends = ends_of(known, finding, member);
    int ports[2];
    for (int side = 0; side < 2; side++)
        ports[side] = *ends[side].port ? fs_watched_find_port(&known->stories.watched,
                                                              ends[side].name, ends[side].port)
                                       : FS_NONE;
    return (struct fs_link){ports[member % 2], ports[!(member % 2)]};
}

/* Each says how strongly a link looks like the bad one; NAN where it was not read. */
typedef double witness(const struct fs_switch_case *known, struct fs_link link);

static double by_link_state(const struct fs_switch_case *known, struct fs_link link)
{
    int port = FS_MAX(link.from, link.to);
    if (port == FS_NONE)
        return NAN;
    return known->ports[port].is_slow || fs_story_of(known, port)->down_since > 0 ? INFINITY : 0;
}

static double by_errors(const struct fs_switch_case *known, struct fs_link link)
{
    if (!fs_port_gives(known, link.to, FS_SWITCH_CRC_ERRORS) &&
        !fs_port_gives(known, link.to, FS_SWITCH_RX_ERRORS))
        return NAN;
    return fs_link_is_damaged(known, link) ? fs_count_errors(fs_story_of(known, link.to)->totals)
                                           : 0;
}

static double by_drops(const struct fs_switch_case *known, struct fs_link link)
{
    if (!fs_port_gives(known, link.from, FS_SWITCH_TX_DISCARDS))
        return NAN;
    return fs_drops_matter(fs_link_drops(known, link), fs_link_bytes(known, link))
               ? fs_link_drops(known, link)
               : 0;
}

/* The member whose cable stands out from all the others, or FS_NONE. */
static int loudest(const struct fs_switch_case *known, const struct fs_finding *finding,
                   witness *weigh)
{
    int best = FS_NONE;
    double most = 0, second = 0;
    for (size_t member = 0; member < 2 * finding->cables.count; member++) {
        double weight =
            is_member(finding, member) ? weigh(known, link_of(known, finding, member)) : 0;
        if (isnan(weight))
            return FS_NONE;
        if (best == FS_NONE || (size_t)best / 2 != member / 2)
            second = fmax(second, fmin(most, weight));
        if (weight > most) {
            most = weight;
            best = (int)member;
        }
    }
    return most >= FS_FEWEST_ERRORS && most > STANDS_OUT * second ? best : FS_NONE;
}

/* What a link carried, over the least of its even peers on the switch at `side`. Else NAN. */
static double share_of_peers(const struct fs_switch_case *known, const struct fs_finding *finding,
                             size_t member, int side)
{
    const char *shared = ends_of(known, finding, member)[side].name;
    double least = INFINITY, most = 0;
    size_t peers = 0;
    for (size_t other = member % 2; other < 2 * finding->cables.count; other += 2) {
        if (other == member || strcmp(ends_of(known, finding, other)[side].name, shared) != 0)
            continue;
        double bytes = fs_link_bytes(known, link_of(known, finding, other));
        least = bytes >= least ? least : isnan(bytes) ? 0 : bytes;
        most = fmax(most, bytes);
        peers++;
    }
    return peers >= FEWEST_PEERS && least > 0 && most <= EVEN * least
               ? fs_link_bytes(known, link_of(known, finding, member)) / least
               : NAN;
}

/* Adaptive routing loads a switch's cables evenly, but for one that cannot take its share. */
static int emptiest(const struct fs_switch_case *known, const struct fs_finding *finding,
                    double *share)
{
    int found = FS_NONE;
    for (size_t member = 0; member < 2 * finding->cables.count; member++) {
        if (!is_member(finding, member))
            continue;
        double own = fmin(share_of_peers(known, finding, member, 0),
                          share_of_peers(known, finding, member, 1));
        if (!(own < SHORT && own > UNUSED))
            continue;
        if (found != FS_NONE && (size_t)found / 2 != member / 2)
            return FS_NONE;
        if (found == FS_NONE || own < *share) {
            found = (int)member;
            *share = own;
        }
    }
    return found;
}

static void release_set(const struct fs_switch_case *known, const struct fs_finding *finding)
{
    struct fs_verdict_cables *cables = &known->verdict->cables;
    for (size_t i = 0; i < finding->cables.count; i++) {
        struct fs_cable_score *score = &cables->items[finding->cables.items[i].cable];
        if (score->state == FS_CABLE_SUSPECT) {
            cables->in_state[score->state]--;
            cables->in_state[score->state = FS_CABLE_UNTESTED]++;
        }
    }
}

/* The two directions of one cable were two sets. Returns the finding that stays. */
static struct fs_finding *join_findings(struct fs_switch_case *known, struct fs_finding *later,
                                        int earlier, struct fs_link link)
{
    struct fs_finding *kept = &known->verdict->findings[earlier];
    kept->cables.items->directions |= later->cables.items->directions;
    later->kind = FS_KIND_WITHDRAWN;
    later->cables.count = 0;
    if (link.from != FS_NONE)
        known->ports[link.from].finding = earlier;
    if (link.to != FS_NONE)
        known->ports[link.to].finding = earlier;
    fs_explain_link(known, kept, link);
    return kept;
}

static void narrow(struct fs_switch_case *known, struct fs_finding *finding)
{
    static const struct {
        witness *weigh;
        const char *words;
    } witnesses[] = {{by_link_state, "is down, narrow or slow by its ports' own word"},
                     {by_errors, "damages frames"},
                     {by_drops, "drops frames"}};
    char reason[96] = "";
    int member = FS_NONE;
    for (size_t i = 0; member == FS_NONE && i < FS_COUNT(witnesses); i++) {
        member = loudest(known, finding, witnesses[i].weigh);
        FS_COPY(reason, witnesses[i].words);
    }
    double share = 0;
    if (member == FS_NONE && (member = emptiest(known, finding, &share)) != FS_NONE)
        snprintf(reason, sizeof reason, "carried %.0f%% of what its peers did", 100 * share);
    if (member == FS_NONE)
        return;
    struct fs_link link = link_of(known, finding, (size_t)member);
    size_t count = finding->cables.count;
    FS_SWITCH_EVIDENCE(known, finding, "%s", finding->summary);
    release_set(known, finding);
    int earlier = known->ports[FS_MAX(link.from, link.to)].finding;
    bool both = known->ports[FS_MAX(link.from, link.to)].is_slow ||
                (is_member(finding, (size_t)member ^ 1) &&
                 fs_link_is_damaged(known, (struct fs_link){link.to, link.from}));
    if (link.from != FS_NONE)
        fs_finding_take_cable(known, finding, link.from, true, both);
    else
        fs_finding_take_cable(known, finding, link.to, both, true);
    if (known->failed)
        return;
    FS_COPY(finding->next_step, FS_BAD_CABLE_REMEDY);
    if (earlier != FS_NONE)
        finding = join_findings(known, finding, earlier, link);
    const struct fs_cable_mention *chosen = finding->cables.items;
    fs_finding_describe(
        finding, "cable %s %s, alone of the %zu that the rates left in doubt",
        fs_cable_text(&known->verdict->cables.items[chosen->cable], chosen->directions).text,
        reason, count);
}

static void explain_cables(struct fs_switch_case *known, struct fs_finding *finding)
{
    if (finding->cables.ambiguous)
        narrow(known, finding);
    int number = (int)(finding - known->verdict->findings);
    for (size_t member = 0; finding->cables.count == 1 && member < 2; member++) {
        struct fs_link link = link_of(known, finding, member);
        if (link.from != FS_NONE)
            known->ports[link.from].finding = number;
        if (is_member(finding, member))
            fs_explain_link(known, finding, link);
    }
}

/* A host cannot see damage on its own outgoing fibre. Only the switch can. */
static void explain_host(struct fs_switch_case *known, int port)
{
    int host = known->ports[port].host, rails = (int)known->run->rail_count;
    for (size_t i = 0; i < known->verdict->finding_count; i++) {
        struct fs_finding *finding = &known->verdict->findings[i];
        if (finding->list > FS_SUSPECTS || finding->node != host / rails ||
            (finding->rail != host % rails && rails > 1))
            continue;
        known->ports[port].finding = (int)i;
        if (finding->direction != FS_DIRECTION_RX)
            fs_explain_link(known, finding, (struct fs_link){FS_NONE, port});
        if (finding->direction != FS_DIRECTION_TX)
            fs_explain_link(known, finding, (struct fs_link){port, FS_NONE});
    }
}

void fs_explain_by_counters(struct fs_switch_case *known)
{
    for (size_t i = 0; i < known->verdict->finding_count; i++)
        if (known->verdict->findings[i].cables.count > 0)
            explain_cables(known, &known->verdict->findings[i]);
    for (int port = 0; port < (int)known->stories.watched.port_count; port++)
        if (known->ports[port].host != FS_NONE)
            explain_host(known, port);
}
