/* The other parts that a port's readings may have crossed, and whether each is ruled out. */
#include <string.h>

#include "base/array.h"
#include "topology/leaf_names.h"
#include "verdict/rule.h"

#define FALSE_BLAME_CHANCE 1e-3 /* that any healthy port of the rail shows such readings */
#define OWN_LEAF_CHANCE 0.01    /* at which a faulty uplink of its own is too far-fetched */
#define LOOKALIKES_TO_MEET 3
#define LARGEST_LEAF 32u
#define SIGN_ACCOUNTS_FOR 0.7f /* of a rate: what a fault seen on the port must allow at least */

static const struct fs_run *run_of(const struct fs_charge *charge)
{
    return charge->cases->survey->run;
}

static const struct fs_port_signs *signs_of(const struct fs_charge *charge)
{
    static const struct fs_port_signs none = {.ceiling_gbps = {NAN, NAN}};
    size_t index = (size_t)charge->item->node * run_of(charge)->rail_count + charge->item->rail;
    return charge->cases->signs ? &charge->cases->signs[index] : &none;
}

/* Marks the partners of one side's readings that reached `gbps`. */
static void mark_partners(const struct fs_charge *charge, unsigned side, float gbps)
{
    const struct fs_trials *trials = &charge->item->one_way[side];
    for (uint32_t i = 0; i < charge->port->edge_count[side]; i++)
        charge->marks[charge->port->edges[side][i].peer] |=
            fs_rate_or_zero(&charge->port->edges[side][i]) >= gbps;
    for (uint32_t i = 0; i < trials->count; i++)
        charge->marks[trials->items[i].peer] |= fs_rate_or_zero(&trials->items[i]) >= gbps;
}

static void clear_marks(const struct fs_charge *charge)
{
    memset(charge->marks, 0, run_of(charge)->node_count * sizeof *charge->marks);
}

/* Of the partners that could have shown more. Leaves those that it met in `marks`. */
static double share_unmet(const struct fs_charge *charge)
{
    uint32_t fit = 0;
    uint32_t unmet = 0;
    clear_marks(charge);
    mark_partners(charge, charge->side, 0);
    for (uint32_t node = 0; node < run_of(charge)->node_count; node++) {
        if (node == charge->item->node || !fs_charge_vouched(charge, node))
            continue;
        fit++;
        unmet += !charge->marks[node];
    }
    return unmet ? (double)unmet / fit : 0;
}

bool fs_met_everyone(const struct fs_charge *charge)
{
    return share_unmet(charge) == 0;
}

/* Whether one of its partners must have been a leaf-mate, though nothing says which. */
static bool met_a_mate(const struct fs_charge *charge)
{
    const struct fs_leaves *leaves = &charge->rail->leaves;
    if (fs_met_everyone(charge))
        return true;
    if (!leaves->complete || leaves->places[charge->item->node].leaf != FS_NONE ||
        fs_latency_tells(leaves, charge->port->latency_us))
        return false;
    uint32_t with_room = 0;
    for (uint32_t leaf = 0; leaf < leaves->count; leaf++) {
        bool met = leaves->sizes[leaf] == leaves->largest;
        with_room += !met;
        for (uint32_t node = 0; !met && node < run_of(charge)->node_count; node++)
            met = charge->marks[node] && leaves->places[node].leaf == (int)leaf &&
                  fs_charge_vouched(charge, node);
        if (!met)
            return false;
    }
    return with_room > 0;
}

static float ceiling_of(const struct fs_charge *charge, uint32_t node)
{
    return fmaxf(fs_shown_gbps(charge->cases, charge->item->rail, node, FS_TX),
                 fs_shown_gbps(charge->cases, charge->item->rail, node, FS_RX));
}

/* Other ports that get no further than this one in either direction. */
struct lookalikes {
    uint32_t count, met, on_its_leaf;
    uint32_t no_faster; /* with those of any kind or rate that cannot show more */
    double excess;      /* over what the ports that are slow at nearby rates would leave here */
    int unmet;
};

static bool is_within(float a, float b, float factor)
{
    return a <= b * factor && b <= a * factor;
}

static struct lookalikes find_lookalikes(const struct fs_charge *charge)
{
    const struct fs_port_case *item = charge->item;
    const struct fs_rail_cases *own = &charge->cases->rails[item->rail];
    struct lookalikes found = {.unmet = FS_NONE};
    if (ceiling_of(charge, item->node) * own->limit > charge->gbps)
        return found;
    clear_marks(charge);
    for (unsigned side = 0; side < FS_SIDES; side++)
        mark_partners(charge, side, charge->gbps * own->limit);
    uint32_t nearby = 0;
    /* Each starts after itself, so that they do not all ask for one partner. */
    for (uint32_t turn = 1; turn < run_of(charge)->node_count; turn++) {
        uint32_t node = (item->node + turn) % run_of(charge)->node_count;
        const struct fs_port_survey *other = &charge->rail->ports[node];
        float ceiling = ceiling_of(charge, node);
        if (!fs_run_port_usable(run_of(charge), node, item->rail) ||
            (ceiling == 0 && !(other->concerns & FS_FAILING)))
            continue;
        found.no_faster += ceiling * sqrtf(own->limit) <= charge->gbps;
        if (!own->by_node[node] || ceiling >= own->limit * other->full)
            continue;
        if (!is_within(ceiling, charge->gbps, charge->tolerance)) {
            nearby += is_within(ceiling, charge->gbps, powf(charge->tolerance, 3));
            continue;
        }
        bool mate = fs_share_leaf(&charge->rail->leaves, item->node, node);
        found.count++;
        found.on_its_leaf += mate;
        found.met += charge->marks[node];
        if (!charge->marks[node] && (found.unmet == FS_NONE || mate))
            found.unmet = (int)node;
    }
    found.excess = found.count - nearby / 2.0 - 2 * sqrt(nearby);
    return found;
}

/* Ports that stop at one rate may share what sets it: their leaf's uplinks, or its switch. */
static enum fs_doubt doubt_from_lookalikes(struct fs_charge *charge)
{
    const struct fs_leaves *leaves = &charge->rail->leaves;
    struct lookalikes found = find_lookalikes(charge);
    /* The ports that have shown more may be all on one leaf, and the others on its own. */
    bool one_fast_leaf = !leaves->evident && leaves->ports - found.no_faster - 1 <= LARGEST_LEAF;
    if (2 * (found.no_faster + 1) > leaves->ports &&
        (one_fast_leaf || 2 * found.count >= found.no_faster) && !leaves->one_distance)
        return FS_DOUBT_MAJORITY;
    bool placed = leaves->places[charge->item->node].leaf != FS_NONE;
    bool fit_in = leaves->complete && leaves->ports <= leaves->count * leaves->largest;
    bool fill_a_leaf = leaves->evident && !placed && !fit_in &&
                       found.excess + 1 >= fmax(3, 0.6 * (leaves->mates + 1));
    /* Where latencies show how large leaves are, a few ports cannot be a whole one. */
    bool may_be_mates =
        placed ? found.on_its_leaf > 0
               : fill_a_leaf ||
                     (found.excess >= 1 && !fs_latency_tells(leaves, charge->port->latency_us));
    /* A leaf of their own would have shown in the latencies of a full sweep. */
    may_be_mates &= !leaves->one_distance || run_of(charge)->mode != FS_MODE_FULL;
    if (may_be_mates && found.met < FS_MIN(found.count, LOOKALIKES_TO_MEET)) {
        charge->wanted = found.unmet;
        return FS_DOUBT_UNMET;
    }
    /* Latencies would have shown a leaf-mate among those that it met. */
    bool strangers =
        found.met >= LOOKALIKES_TO_MEET && fs_latency_tells(leaves, charge->port->latency_us);
    return fill_a_leaf && !strangers ? FS_DOUBT_SWITCH : FS_DOUBT_NONE;
}

static uint32_t count_strangers(const struct fs_charge *charge)
{
    const struct fs_leaves *leaves = &charge->rail->leaves;
    if (!fs_latency_tells(leaves, charge->port->latency_us))
        return 0;
    clear_marks(charge);
    for (unsigned side = 0; side < FS_SIDES; side++)
        mark_partners(charge, side, 0);
    uint32_t count = 0;
    for (uint32_t node = 0; node < run_of(charge)->node_count; node++)
        count += charge->marks[node];
    return count;
}

static bool found_mate_in_retests(const struct fs_charge *charge)
{
    for (const struct fs_trials *trials = charge->item->one_way;
         trials < charge->item->one_way + FS_SIDES; trials++)
        for (uint32_t i = 0; i < trials->count; i++)
            if (fs_is_near(charge->rail, charge->item->node, &trials->items[i]))
                return true;
    return false;
}

/* Whether only rates place it: they drew its leaf, or have had to correct the file. */
static bool is_placed_by_rates(const struct fs_charge *charge)
{
    const struct fs_leaves *leaves = &charge->rail->leaves;
    return leaves->by_rates && (leaves->places[charge->item->node].source <= FS_LEAF_BY_RATE ||
                                leaves->contradicted > 0 || leaves->in_pieces);
}

/* A leaf-mate vouches for their uplinks. A port of no known leaf may have an uplink of its own. */
static bool uplinks_are_vouched_for(const struct fs_charge *charge)
{
    const struct fs_rail_survey *rail = charge->rail;
    uint32_t node = charge->item->node;
    /*
     * Paths that hold sound ports down show that there are leaves, even if they cannot be drawn.
     * Only a full sweep then shows a port to be slower than such paths.
     */
    bool under_paths =
        run_of(charge)->mode == FS_MODE_FULL && charge->gbps < rail->usual * rail->far_full;
    if (!rail->leaves.evident && !rail->leaves.one_distance && !under_paths &&
        rail->usual < charge->cases->rails[charge->item->rail].limit)
        return false;
    /* That mate has shown no more, or this reading would have been near. */
    if (rail->leaves.places[node].leaf == FS_NONE && found_mate_in_retests(charge))
        return false;
    if (is_placed_by_rates(charge) && fs_leaves_are_crumbs(&rail->leaves))
        return false;
    if (!rail->leaves.evident || rail->leaves.places[node].source <= FS_LEAF_BY_RATE)
        return fs_chance_of_own_leaf(&rail->leaves, count_strangers(charge)) < OWN_LEAF_CHANCE;
    struct fs_band up_to_rate = {0,
                                 fs_spectrum_bin(charge->gbps * charge->tolerance, rail->top_gbps)};
    for (uint32_t other = 0; other < run_of(charge)->node_count; other++) {
        struct fs_band_counts counts =
            fs_spectrum_count(&rail->ports[other].paths[charge->side], up_to_rate);
        charge->marks[other] =
            other != node && counts.over > counts.inside && fs_charge_vouched(charge, other);
        if (charge->marks[other] && fs_share_leaf(&rail->leaves, node, other))
            return true;
    }
    return rail->leaves.in_pieces &&
           fs_each_leaf_holds_one(run_of(charge), charge->item->rail, node, charge->marks);
}

/* InfiniBand routes by destination, so what a port receives from other leaves can take one cable.
 */
static bool route_could_explain(const struct fs_charge *charge)
{
    const struct fs_run *run = run_of(charge);
    bool may_be_fixed = charge->rail->by_destination || run->source == FS_SOURCE_IMPORT;
    /* A connection fails if either direction is cut. */
    return may_be_fixed && (charge->side == FS_RX || charge->gbps == 0) && !met_a_mate(charge) &&
           (charge->rail->leaves.evident || fs_paths_give_rate(charge));
}

/* Behind a dead cable some routes between leaves fail and others work, on a port that is sound. */
static bool fails_by_route(const struct fs_charge *charge)
{
    const struct fs_edge *edges = charge->port->edges[charge->side];
    bool failed = false;
    for (uint32_t i = 0; charge->gbps == 0 && i < charge->port->edge_count[charge->side]; i++) {
        if (failed && fs_status_has_rate(edges[i].status))
            return charge->rail->leaves.evident;
        failed |= !fs_status_has_rate(edges[i].status) && fs_charge_vouched(charge, edges[i].peer);
    }
    return false;
}

/* A port with no mate is near to whoever has uplinks to spare, as far as its own rates can tell. */
static bool may_be_misplaced_by_rate(const struct fs_charge *charge)
{
    const struct fs_leaves *leaves = &charge->rail->leaves;
    int leaf = leaves->places[charge->item->node].leaf;
    return fs_chance_of_no_mate(leaves) >= OWN_LEAF_CHANCE &&
           (charge->swept.far > 0 || 2 * leaves->sizes[leaf] >= leaves->placed);
}

/* A file can be wrong too, which shows only if the port met its true leaf-mates. */
static bool is_surely_near(const struct fs_charge *charge)
{
    const struct fs_leaves *leaves = &charge->rail->leaves;
    if (charge->swept.near + charge->retested.near == 0)
        return false;
    if (charge->near_by_latency)
        return true;
    if ((charge->swept.far > 0 && fs_paths_stop_at_rate(charge)) ||
        (is_placed_by_rates(charge) && fs_leaves_are_crumbs(leaves)))
        return false;
    if (leaves->places[charge->item->node].source == FS_LEAF_BY_RATE) {
        if (may_be_misplaced_by_rate(charge))
            return false;
    } else if (leaves->contradicted == 0 &&
               pow(share_unmet(charge), fmax(1, leaves->mates)) < OWN_LEAF_CHANCE) {
        return true;
    }
    return fs_lookalikes_by_chance(charge, true) < FALSE_BLAME_CHANCE;
}

/* One reading inside a leaf may have dipped, so a leaf-mate is worth meeting twice. */
static int mate_to_meet_again(const struct fs_charge *charge)
{
    const struct fs_trials *trials = &charge->item->one_way[charge->side];
    for (const struct fs_edge *trial = trials->items; trial < trials->items + trials->count;
         trial++)
        if (charge->retested.near == 1 && fs_is_near(charge->rail, charge->item->node, trial) &&
            fs_charge_vouched(charge, trial->peer) && fs_times_met(trials, trial->peer) == 1)
            return trial->peer;
    return FS_NONE;
}

enum fs_doubt fs_other_explanation(struct fs_charge *charge)
{
    const struct fs_run *run = run_of(charge);
    const struct fs_port_signs *signs = signs_of(charge);
    float lost = 1 - fs_shown_gbps(charge->cases, charge->item->rail, charge->item->node, FS_TX) /
                         charge->port->full;
    bool owns_up = signs->ceiling_gbps[charge->side] <
                       charge->cases->rails[charge->item->rail].limit * charge->port->full &&
                   charge->gbps >= SIGN_ACCOUNTS_FOR * signs->ceiling_gbps[charge->side];
    if (!owns_up && charge->gbps > 0 && signs->paused >= lost / 2 &&
        lost > 1 - charge->cases->rails[charge->item->rail].limit)
        return FS_DOUBT_PAUSES;
    if (!is_surely_near(charge)) {
        charge->swept = (struct fs_exhibits){0, charge->swept.near + charge->swept.far};
        charge->retested = (struct fs_exhibits){0, charge->retested.near + charge->retested.far};
        enum fs_doubt shared = doubt_from_lookalikes(charge);
        if (shared != FS_DOUBT_NONE || owns_up)
            return shared;
        if (run->mode == FS_MODE_NODES && !run->nodes[charge->item->node].target)
            return FS_DOUBT_UNASKED;
        if (!uplinks_are_vouched_for(charge))
            return FS_DOUBT_UPLINK;
        if (route_could_explain(charge))
            return FS_DOUBT_ROUTE;
        if (fs_has_worse_paths(charge) || fails_by_route(charge))
            return FS_DOUBT_PATHS;
    }
    if (owns_up || fs_lookalikes_by_chance(charge, false) < FALSE_BLAME_CHANCE)
        return FS_DOUBT_NONE;
    charge->wanted = mate_to_meet_again(charge);
    return FS_DOUBT_PATHS;
}
