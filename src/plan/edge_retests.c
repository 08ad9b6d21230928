/* Tries again, with sound partners and little else running, what a pattern leaves in doubt. */
#include "plan/draft.h"
#include "plan/rounds.h"

#define RETESTS_ALONE 3
#define RETESTS_IN_A_CROWD 16 /* suspects collide with each other, until few of them are left */
#define SEARCH_REACH 64

static bool has_doubt(const struct fs_draft *draft, uint32_t port, enum fs_edge_doubt doubt)
{
    return fs_edge_doubt_of(draft->survey, port, FS_TX) == doubt ||
           fs_edge_doubt_of(draft->survey, port, FS_RX) == doubt;
}

/* Two suspects may clear each other, so they meet where no better partner is free. */
static int merit(const struct fs_draft *draft, uint32_t port, uint32_t partner)
{
    const struct fs_run *run = draft->run;
    if (draft->taken[partner] || partner / run->rail_count == port / run->rail_count ||
        !fs_edge_port_works(draft->survey, partner))
        return 0;
    if (has_doubt(draft, partner, FS_DOUBT_LEVEL) ||
        run->ports[partner].info.link_gbps < run->ports[port].info.link_gbps)
        return 1;
    const int *leaves = draft->survey->leaves;
    return (has_doubt(draft, partner, FS_DOUBT_LOADED) ? 2 : 4) + (leaves[partner] == leaves[port]);
}

/* The best of its neighbours on `rail`. Each try starts further off, to meet another. */
static int find_partner(const struct fs_draft *draft, const struct fs_lineup *lineup,
                        uint32_t place, uint32_t rail, uint32_t tries)
{
    uint32_t rails = draft->run->rail_count;
    uint32_t reach = lineup->count < SEARCH_REACH ? lineup->count : SEARCH_REACH;
    int best = FS_NONE, best_merit = 0;
    for (uint32_t turn = 0; turn < reach; turn++) {
        uint32_t near = fs_neighbour(place, (turn + 1 + tries) % reach, lineup->count);
        uint32_t partner = lineup->ports[near] / rails * rails + rail;
        int own = merit(draft, lineup->ports[place], partner);
        if (own > best_merit) {
            best = (int)partner;
            best_merit = own;
        }
    }
    return best;
}

void fs_draft_silent_ports(struct fs_draft *draft, uint32_t rail)
{
    struct fs_lineup lineup;
    fs_draft_line_up(draft, rail, FS_BY_LEAF, &lineup);
    for (uint32_t place = 0; place < lineup.count; place++) {
        uint32_t port = lineup.ports[place];
        if (fs_edge_port_works(draft->survey, port) || draft->done[port][FS_TX])
            continue;
        int partner = find_partner(draft, &lineup, place, rail, 2);
        if (partner == FS_NONE)
            continue;
        struct fs_pair edge = fs_draft_edge(draft, port, (uint32_t)partner, 0);
        fs_draft_add(draft, &edge, 1);
    }
}

/* The next rail that this one reaches at the usual rate, or else itself. */
static uint32_t sound_far_rail(const struct fs_draft *draft, uint32_t rail, enum fs_side side,
                               uint32_t tries)
{
    uint32_t rails = draft->run->rail_count;
    for (uint32_t turn = 0; turn < rails; turn++) {
        uint32_t other = (rail + 1 + tries + turn) % rails;
        if (fs_rails_connect(draft->survey, rail, other) &&
            !fs_crossing_is_slow(draft->survey, side == FS_TX ? rail : other,
                                 side == FS_TX ? other : rail))
            return other;
    }
    return rail;
}

static void retest_side(struct fs_draft *draft, const struct fs_lineup *lineup, uint32_t place,
                        enum fs_side side, uint32_t most)
{
    uint32_t port = lineup->ports[place];
    enum fs_edge_doubt doubt = fs_edge_doubt_of(draft->survey, port, side);
    uint32_t tries = doubt == FS_NO_DOUBT ? most : draft->survey->sides[port][side].retests[doubt];
    if (tries >= most || draft->taken[port] ||
        draft->survey->sides[port][side].lone_retests[doubt] >= RETESTS_ALONE)
        return;
    uint32_t rail = port % draft->run->rail_count;
    bool loaded = doubt == FS_DOUBT_LOADED;
    bool both_ways = loaded && draft->survey->pattern == FS_TRAFFIC_RING;
    uint32_t far_rail = loaded && !both_ways ? sound_far_rail(draft, rail, side, tries) : rail;
    int partner = find_partner(draft, lineup, place, far_rail, tries);
    if (partner == FS_NONE || (loaded && !both_ways && far_rail == rail))
        return;
    uint32_t ends[] = {port, (uint32_t)partner};
    float gbps = both_ways ? fs_edge_due(draft->survey, port, ends[1]) : 0;
    struct fs_pair edges[] = {fs_draft_edge(draft, ends[side], ends[!side], gbps),
                              fs_draft_edge(draft, ends[!side], ends[side], gbps)};
    fs_draft_add(draft, edges, 1 + both_ways);
}

static void retest_crossing(struct fs_draft *draft, const struct fs_lineup *lineup, uint32_t from,
                            uint32_t to)
{
    uint32_t tries = draft->survey->crossings[from][to].retests;
    if (tries >= RETESTS_ALONE || !fs_crossing_is_slow(draft->survey, from, to))
        return;
    for (uint32_t turn = 0; turn < lineup->count; turn++) {
        uint32_t place = (turn + tries) % lineup->count;
        int partner = find_partner(draft, lineup, place, to, tries);
        if (draft->taken[lineup->ports[place]] || partner == FS_NONE)
            continue;
        struct fs_pair edge = fs_draft_edge(draft, lineup->ports[place], (uint32_t)partner, 0);
        fs_draft_add(draft, &edge, 1);
        return;
    }
}

void fs_draft_retests(struct fs_draft *draft, uint32_t rail)
{
    struct fs_lineup lineup;
    fs_draft_line_up(draft, rail, FS_WORKING_ONLY | FS_BY_LEAF, &lineup);
    /* Those with the fewest tries behind them choose first. */
    for (uint32_t tries = 1; tries <= RETESTS_IN_A_CROWD; tries++)
        for (uint32_t place = 0; place < lineup.count; place++)
            for (enum fs_side side = 0; side < FS_SIDES; side++)
                retest_side(draft, &lineup, place, side, tries);
    for (uint32_t to = 0; to < draft->run->rail_count; to++)
        retest_crossing(draft, &lineup, rail, to);
}
