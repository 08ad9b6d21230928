/* Findings about single ports. A straggler needs proof; anything less is a suspect. */
#include "base/array.h"
#include "base/text.h"
#include "verdict/judge.h"

#define MOST_CITED 5

struct subject {
    struct fs_judge *judge;
    uint32_t node, rail;
    const struct fs_rail_survey *on_rail;
    const struct fs_port_survey *port;
    const struct fs_port_case *retests; /* NULL unless it is a candidate */
};

static const char *const side_names[FS_SIDES] = {"sending", "receiving"};

#define RECHECK "Test this node again with --nodes, against partners on its own leaf."

/* Why a port is only a suspect, and what would decide it. */
static const struct {
    const char *why, *next_step;
} doubts[FS_DOUBT_COUNT] = {
    [FS_DOUBT_NONE] = {"", RECHECK},
    [FS_DOUBT_PARTNERS] = {", but no partner has shown more, so either end may be slow",
                           "Test it with --nodes, against two nodes that are known to be fast."},
    [FS_DOUBT_CHANCE] = {", in too few readings to be sure", RECHECK},
    [FS_DOUBT_RAIL] = {", and no other pair on its rail has worked since",
                       "Check this rail's switch, and sweep again."},
    [FS_DOUBT_WITNESS] = {", and not retested with the partner with which it did better", RECHECK},
    [FS_DOUBT_PAUSES] = {", which the pauses that it receives account for", RECHECK},
    [FS_DOUBT_CUT_OFF] = {"", RECHECK},
    [FS_DOUBT_UNASKED] = {", but it was only a partner, and did not meet its own neighbours",
                          RECHECK},
    [FS_DOUBT_MAJORITY] =
        {", as most ports are, so they may share what limits them",
         "Judge again with --topology, and check what these ports have in common."},
    [FS_DOUBT_UNMET] = {", like ports that it never met, which may be on its leaf",
                        "Sweep the ports that stop at this rate together, or give --topology."},
    [FS_DOUBT_SWITCH] = {", like enough other ports to fill a switch",
                         "Judge again with --topology, which shows whether they share a switch."},
    [FS_DOUBT_UPLINK] =
        {", which its leaf's uplinks could explain: no leaf-mate has shown more",
         "Test it with --nodes against a node on its own leaf, or give --topology."},
    [FS_DOUBT_ROUTE] = {", which one cable could explain if routes go by destination", RECHECK},
    [FS_DOUBT_PATHS] = {", which its paths could explain", RECHECK},
};

/* `sides` has a bit for each enum fs_side, which is also how enum fs_direction counts. */
static struct fs_finding *add(const struct subject *subject, enum fs_finding_list list,
                              enum fs_kind kind, unsigned sides, const char *next_step)
{
    struct fs_finding *finding =
        fs_judge_add(subject->judge, list, kind, (int)subject->node, (int)subject->rail);
    finding->direction = sides ? (enum fs_direction)sides : FS_DIRECTION_BOTH;
    finding->baseline_gbps = subject->port->full;
    FS_COPY(finding->next_step, next_step);
    return finding;
}

static unsigned sides_with(const struct fs_port_case *retests, enum fs_outcome outcome)
{
    return (retests->one_way[FS_TX].outcome == outcome ? FS_DIRECTION_TX : 0u) |
           (retests->one_way[FS_RX].outcome == outcome ? FS_DIRECTION_RX : 0u);
}

static float lowest_of(const float rates[FS_SIDES], unsigned sides)
{
    return fminf(sides & FS_DIRECTION_TX ? rates[FS_TX] : NAN,
                 sides & FS_DIRECTION_RX ? rates[FS_RX] : NAN);
}

/* The slower of the sides in the mask. */
static const struct fs_trials *worst_of(const struct fs_port_case *retests, unsigned sides)
{
    const struct fs_trials *tx = &retests->one_way[FS_TX];
    const struct fs_trials *rx = &retests->one_way[FS_RX];
    return !(sides & FS_DIRECTION_TX) || (sides & FS_DIRECTION_RX && rx->gbps < tx->gbps) ? rx : tx;
}

static void describe_rate(struct fs_finding *finding, const char *how)
{
    fs_finding_describe(finding, "%s against %s (%.0f%% under)%s", fs_rate_text(finding->gbps).text,
                        fs_rate_text(finding->baseline_gbps).text,
                        fs_percent_under(finding->gbps, finding->baseline_gbps), how);
}

static void cite_sweep(const struct subject *subject, struct fs_finding *finding)
{
    const struct fs_port_survey *port = subject->port;
    if (port->failed_cells > 0)
        fs_judge_evidence(subject->judge, finding, "%u of its %u cells failed", port->failed_cells,
                          port->cells);
    if (port->concerns & FS_WEAK)
        fs_judge_evidence(subject->judge, finding,
                          "with its best partners it sent %s and received %s; like ports reach %s",
                          fs_rate_text(port->level[FS_TX]).text,
                          fs_rate_text(port->level[FS_RX]).text, fs_rate_text(port->full).text);
    else if (port->concerns & FS_RATE_CONCERNS)
        fs_judge_evidence(subject->judge, finding,
                          "%u of its %u cells with healthy partners were slow; its best was %s",
                          port->slow[FS_TX] + port->slow[FS_RX],
                          port->compared[FS_TX] + port->compared[FS_RX],
                          fs_rate_text(fmaxf(port->best[FS_TX], port->best[FS_RX])).text);
}

static void cite_trials(const struct subject *subject, struct fs_finding *finding,
                        const struct fs_trials *trials, const char *title)
{
    const struct fs_run *run = subject->judge->run;
    char list[768] = "";
    size_t used = 0;
    for (uint32_t i = 0; i < FS_MIN(trials->count, MOST_CITED); i++) {
        const struct fs_edge *trial = &trials->items[i];
        char name[80];
        FS_COPY(name, run->nodes[trial->peer].name);
        used += (size_t)snprintf(
            list + used, sizeof list - used, "%s%s with %s%s", i ? ", " : "",
            fs_status_has_rate(trial->status) ? fs_rate_text(trial->gbps).text
                                              : fs_status_names[trial->status],
            name, fs_is_near(subject->on_rail, subject->node, trial) ? " (same leaf)" : "");
    }
    if (used > 0)
        fs_judge_evidence(subject->judge, finding, "retested, %s: %s", title, list);
}

static void cite(const struct subject *subject, struct fs_finding *finding)
{
    const struct fs_trials *one_way = subject->retests->one_way;
    const struct fs_cell *failed =
        one_way[FS_TX].failed ? one_way[FS_TX].failed : one_way[FS_RX].failed;
    cite_sweep(subject, finding);
    for (unsigned side = 0; side < FS_SIDES; side++)
        cite_trials(subject, finding, &one_way[side], side_names[side]);
    if (failed)
        fs_judge_evidence(subject->judge, finding, "error: %s",
                          fs_run_cell_error(subject->judge->run, failed));
}

static void report_rate(const struct subject *subject, enum fs_finding_list list, enum fs_kind kind,
                        unsigned sides, const struct fs_trials *trials, const char *how)
{
    struct fs_finding *finding =
        add(subject, list, kind, sides,
            list == FS_STRAGGLERS ? FS_BAD_PORT_REMEDY : doubts[trials->doubt].next_step);
    finding->gbps = trials->gbps;
    finding->baseline_gbps = trials->baseline_gbps;
    describe_rate(finding, how);
    cite(subject, finding);
}

static void report_words(const struct subject *subject, enum fs_finding_list list,
                         enum fs_kind kind, unsigned sides, const char *summary,
                         enum fs_doubt doubt)
{
    struct fs_finding *finding =
        add(subject, list, kind, sides,
            doubt == FS_DOUBT_NONE ? FS_BAD_PORT_REMEDY : doubts[doubt].next_step);
    fs_finding_describe(finding, "%s%s", summary, doubts[doubt].why);
    cite(subject, finding);
}

/* Once a port is proven bad one way, the other way is named too if it stops at the same rate. */
static unsigned sides_stopping_with(const struct subject *subject, const struct fs_trials *proven)
{
    float same_rate = fs_same_rate(subject->judge->survey->threshold);
    unsigned sides = 0;
    for (unsigned side = 0; side < FS_SIDES; side++) {
        const struct fs_trials *trials = &subject->retests->one_way[side];
        bool tried = trials->count > 0 || proven->count == 0;
        sides |= (unsigned)(tried && trials->outcome != FS_CLEARED &&
                            trials->doubt != FS_DOUBT_PARTNERS &&
                            trials->gbps >= same_rate * proven->gbps &&
                            same_rate * trials->gbps <= proven->gbps)
                 << side;
    }
    return sides;
}

static bool report_proven(const struct subject *subject)
{
    const struct fs_port_case *retests = subject->retests;
    unsigned dead = sides_with(retests, FS_PROVEN_DEAD);
    unsigned sides = dead ? dead : sides_with(retests, FS_PROVEN_SLOW);
    if (!sides || (!dead && subject->judge->options.baseline == FS_BASELINE_MEAN))
        return false;
    const struct fs_trials *worst = worst_of(retests, sides);
    sides |= sides_stopping_with(subject, worst);
    if (dead)
        report_words(subject, FS_STRAGGLERS, FS_KIND_UNREACHABLE, sides,
                     worst->count
                         ? "no data moved, in the sweep or in retests with healthy partners"
                         : "no data moved with any partner",
                     FS_DOUBT_NONE);
    else
        report_rate(subject, FS_STRAGGLERS, FS_KIND_SLOW, sides, worst,
                    worst->count ? ", confirmed by retests" : " with every partner");
    return true;
}

static bool report_unproven_failures(const struct subject *subject)
{
    const struct fs_port_survey *port = subject->port;
    const struct fs_trials *one_way = subject->retests->one_way;
    bool recovered = fs_case_recovered(subject->retests) && !fs_is_bare_matrix(subject->judge->run);
    unsigned sides = (port->failures[FS_TX] ? FS_DIRECTION_TX : 0u) |
                     (port->failures[FS_RX] ? FS_DIRECTION_RX : 0u);
    if (!(port->concerns & FS_FAILING) || (recovered && !port->failed_with_several))
        return false;
    const struct fs_trials *worst = worst_of(subject->retests, FS_DIRECTION_BOTH);
    if (one_way[FS_TX].doubt == FS_DOUBT_CUT_OFF || one_way[FS_RX].doubt == FS_DOUBT_CUT_OFF)
        report_words(subject, FS_SUSPECTS, FS_KIND_CUT_OFF, 0,
                     "it reaches another failing port, but no healthy one", FS_DOUBT_CUT_OFF);
    else if (recovered)
        report_words(subject, FS_SUSPECTS, FS_KIND_FLAPPING, sides,
                     "it failed with several partners, and then worked again", FS_DOUBT_NONE);
    else
        report_words(subject, FS_SUSPECTS, FS_KIND_UNREACHABLE, sides, "its cells failed",
                     worst->doubt);
    return true;
}

static unsigned sides_under_limit(const struct subject *subject, const float rates[FS_SIDES])
{
    float limit = fs_judge_limit(subject->judge, subject->rail) * subject->port->full;
    return (rates[FS_TX] < limit ? FS_DIRECTION_TX : 0u) |
           (rates[FS_RX] < limit ? FS_DIRECTION_RX : 0u);
}

/* It was fine one way, or in an import it did well with some partners. */
static bool report_recovered(const struct subject *subject)
{
    const struct fs_port_survey *port = subject->port;
    const struct fs_trials *duplex = &subject->retests->duplex;
    bool partly = port->concerns & FS_PARTLY_SLOW;
    unsigned sides = sides_under_limit(subject, port->median);
    struct fs_finding *finding = NULL;
    if (duplex->outcome == FS_PROVEN_SLOW) {
        finding =
            add(subject, FS_SUSPECTS, partly ? FS_KIND_PARTLY_SLOW : FS_KIND_LOAD_DEPENDENT, 0,
                partly ? "Check routing and hashing between this port and other leaves."
                       : "Check the host's PCIe and memory bandwidth, NUMA placement and cooling.");
        finding->gbps = duplex->gbps;
        finding->baseline_gbps = duplex->baseline_gbps;
        describe_rate(finding, partly ? " with some partners, and fine with others"
                                      : " in full duplex on all rails, and fine one way");
    } else if (duplex->outcome != FS_CLEARED && port->slow_beyond_chance) {
        finding = add(subject, FS_SUSPECTS, FS_KIND_PARTLY_SLOW, sides, RECHECK);
        finding->gbps = lowest_of(port->median, finding->direction);
        if (sides)
            describe_rate(finding,
                          " as a rule, though it reaches the full rate with some partners");
        else
            fs_finding_describe(finding, "slow with most partners outside its leaf");
    } else if (duplex->count > 0 && sides && port->concerns != FS_SLOW_LATELY && !port->dips &&
               !port->slow_spells && !port->high_latency) {
        finding = add(subject, FS_NOTES, FS_KIND_TRANSIENT, sides, "");
        finding->gbps = lowest_of(port->median, sides);
        describe_rate(finding, " in the sweep, but not when retested");
    } else {
        return false;
    }
    cite(subject, finding);
    cite_trials(subject, finding, duplex, "in full duplex");
    return true;
}

/* Whether a partner that has more against it, or a slower link, accounts for each reading. */
static bool partners_explain(const struct subject *subject, unsigned side)
{
    const struct fs_port_survey *port = subject->port;
    const struct fs_rail_cases *cases = &subject->judge->cases->rails[subject->rail];
    if (subject->retests->one_way[side].doubt != FS_DOUBT_PARTNERS)
        return false;
    for (uint32_t i = 0; i < port->edge_count[side]; i++) {
        const struct fs_edge *edge = &port->edges[side][i];
        const struct fs_port_survey *peer = &subject->on_rail->ports[edge->peer];
        const struct fs_port_case *other = cases->by_node[edge->peer];
        bool slower_link = edge->gbps >= cases->limit * peer->full;
        bool more_against =
            other && other->one_way[!side].outcome != FS_CLEARED &&
            (other->one_way[!side].doubt != FS_DOUBT_PARTNERS ||
             ((peer->concerns & FS_WEAK) == FS_WEAK && (port->concerns & FS_WEAK) != FS_WEAK));
        if (edge->gbps >= 0 && !slower_link && !more_against)
            return false;
    }
    return true;
}

static bool report_unproven_rate(const struct subject *subject)
{
    const struct fs_port_survey *port = subject->port;
    float limit = fs_judge_limit(subject->judge, subject->rail);
    unsigned weak = 0;
    unsigned declined = 0;
    for (unsigned side = 0; side < FS_SIDES; side++) {
        const struct fs_trials *trials = &subject->retests->one_way[side];
        if (trials->outcome == FS_CLEARED || !(trials->gbps < limit * trials->baseline_gbps) ||
            partners_explain(subject, side))
            continue;
        weak |= (unsigned)(port->level[side] < limit * port->full) << side;
        declined |= (unsigned)(trials->tries >= 2) << side;
    }
    if (!weak && !declined)
        return false;
    const struct fs_trials *worst = worst_of(subject->retests, weak ? weak : declined);
    report_rate(subject, FS_SUSPECTS, weak ? FS_KIND_SLOW : FS_KIND_PARTLY_SLOW,
                weak ? weak : declined, worst, doubts[worst->doubt].why);
    return true;
}

static bool report_candidate(const struct subject *subject, bool storm)
{
    if (report_proven(subject) || report_unproven_failures(subject))
        return true;
    if (storm || subject->judge->options.baseline == FS_BASELINE_MEAN)
        return false;
    return report_unproven_rate(subject) ||
           (subject->port->concerns & FS_RATE_CONCERNS && report_recovered(subject));
}

static void report_symptoms(const struct subject *subject)
{
    const struct fs_port_survey *port = subject->port;
    struct fs_finding *finding = NULL;
    if (port->dips) {
        finding = add(subject, FS_SUSPECTS, FS_KIND_UNSTEADY, 0,
                      "Run --nodes with --soak on this node, and watch its link errors.");
        fs_finding_describe(finding, "its rate fell by more than half within %u of its %u cells",
                            port->dips, port->cells);
    } else if (port->slow_spells) {
        finding = add(subject, FS_SUSPECTS, FS_KIND_UNSTEADY, 0, FS_BAD_PORT_REMEDY);
        fs_finding_describe(finding, "it was slow in %u of its %u cells during the soak",
                            port->slow[FS_TX] + port->slow[FS_RX], port->cells);
    } else if (port->high_latency) {
        finding = add(subject, FS_SUSPECTS, FS_KIND_HIGH_LATENCY, 0,
                      "Check the host's power saving, the link's FEC mode and its cabling.");
        fs_finding_describe(finding, "a small write takes %.4g us against the usual %.4g us",
                            port->latency_us, subject->on_rail->latency_us);
    }
    if (finding)
        finding->gbps = lowest_of(port->median, FS_DIRECTION_BOTH);
}

static void judge_port(const struct subject *subject)
{
    const struct fs_port_info *info =
        &fs_run_port(subject->judge->run, subject->node, subject->rail)->info;
    struct fs_verdict *verdict = subject->judge->verdict;
    bool storm = info->state == FS_PORT_STORM;
    if (!storm && !fs_run_port_usable(subject->judge->run, subject->node, subject->rail))
        return;
    size_t before = verdict->finding_count;
    bool reported = subject->retests && report_candidate(subject, storm);
    if (!storm) {
        if (!reported)
            report_symptoms(subject);
        return;
    }
    if (!reported) {
        struct fs_finding *finding = add(subject, FS_SUSPECTS, FS_KIND_STORM, FS_DIRECTION_RX, "");
        finding->gbps = subject->port->level[FS_RX];
        fs_finding_describe(finding, "taken out of the sweep as the source of a PFC storm");
    }
    if (verdict->finding_count > before) {
        fs_finding_record_cause(&verdict->findings[before], info->cause);
        if (*info->detail)
            fs_judge_evidence(subject->judge, &verdict->findings[before], "%s", info->detail);
    }
}

void fs_judge_ports(struct fs_judge *judge)
{
    for (uint32_t node = 0; node < judge->run->node_count; node++) {
        for (uint32_t rail = 0; rail < judge->run->rail_count; rail++) {
            const struct fs_rail_survey *on_rail = &judge->survey->rails[rail];
            judge_port(&(struct subject){.judge = judge,
                                         .node = node,
                                         .rail = rail,
                                         .on_rail = on_rail,
                                         .port = &on_rail->ports[node],
                                         .retests = judge->cases->rails[rail].by_node[node]});
        }
    }
}
