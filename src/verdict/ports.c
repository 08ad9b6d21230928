/* Findings about single ports. A straggler needs proof; anything less is a suspect. */
#include <math.h>

#include "base/array.h"
#include "base/text.h"
#include "verdict/judge.h"

struct subject {
    struct fs_judge *judge;
    uint32_t node, rail;
    const struct fs_rail_survey *on_rail;
    const struct fs_port_survey *port;
    const struct fs_port_case *retests; /* NULL unless it is a candidate */
};

static const char *const side_names[FS_SIDES] = {"sending", "receiving"};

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
    for (uint32_t i = 0; i < FS_MIN(trials->count, FS_MOST_TRIALS); i++) {
        const struct fs_cell *cell = trials->items[i].cell;
        char name[80];
        FS_COPY(name, run->nodes[trials->items[i].partner].name);
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s with %s", i ? ", " : "",
                                 fs_status_has_rate(cell->status) ? fs_rate_text(cell->gbps).text
                                                                  : fs_status_names[cell->status],
                                 name);
    }
    if (used > 0)
        fs_judge_evidence(subject->judge, finding, "retested, %s: %s", title, list);
}

static void cite_first_error(const struct subject *subject, struct fs_finding *finding)
{
    for (unsigned side = 0; side < FS_SIDES; side++) {
        const struct fs_trials *trials = &subject->retests->one_way[side];
        for (uint32_t i = 0; i < trials->count; i++) {
            const char *text = fs_run_cell_error(subject->judge->run, trials->items[i].cell);
            if (*text) {
                fs_judge_evidence(subject->judge, finding, "error: %s", text);
                return;
            }
        }
    }
}

static void cite(const struct subject *subject, struct fs_finding *finding)
{
    cite_sweep(subject, finding);
    if (!subject->retests)
        return;
    for (unsigned side = 0; side < FS_SIDES; side++)
        cite_trials(subject, finding, &subject->retests->one_way[side], side_names[side]);
    cite_first_error(subject, finding);
}

#define CHECK_LINK "Check this port's cable or optic, its card and its switch port."
#define RECHECK "Test this node again with --nodes, against partners on its own leaf."

static void report_unreachable(const struct subject *subject, enum fs_finding_list list,
                               unsigned sides, const char *summary)
{
    struct fs_finding *finding = add(subject, list, FS_KIND_UNREACHABLE, sides, CHECK_LINK);
    fs_finding_describe(finding, "%s", summary);
    cite(subject, finding);
}

static void report_level(const struct subject *subject, enum fs_finding_list list,
                         enum fs_kind kind, unsigned sides, const char *how)
{
    const struct fs_port_survey *port = subject->port;
    struct fs_finding *finding = add(subject, list, kind, sides,
                                     list == FS_STRAGGLERS ? CHECK_LINK
                                     : list == FS_SUSPECTS ? RECHECK
                                                           : "");
    finding->gbps = lowest_of(port->concerns & FS_WEAK ? port->level : port->median, sides);
    describe_rate(finding, how);
    cite(subject, finding);
}

/* Once a port is proven slow one way, the other way is named too if it stops at the same rate. */
static unsigned sides_stopping_at(const struct fs_port_case *retests, float gbps)
{
    unsigned sides = 0;
    for (unsigned side = 0; side < FS_SIDES; side++) {
        const struct fs_trials *trials = &retests->one_way[side];
        uint32_t alike = 0;
        for (uint32_t i = 0; trials->good == 0 && i < trials->count; i++)
            alike += fs_is_same_rate(trials->items[i].cell->gbps, gbps);
        sides |= (unsigned)(alike >= 2 && trials->outcome != FS_CLEARED) << side;
    }
    return sides;
}

static bool report_proven(const struct subject *subject)
{
    const struct fs_port_case *retests = subject->retests;
    unsigned slow = sides_with(retests, FS_PROVEN_SLOW);
    if (fs_case_has(retests, FS_PROVEN_DEAD)) {
        report_unreachable(subject, FS_STRAGGLERS, sides_with(retests, FS_PROVEN_DEAD),
                           "no data moved, in the sweep or in retests with healthy partners");
        return true;
    }
    if (!slow || subject->judge->survey->options.baseline == FS_BASELINE_MEAN)
        return false;
    float rates[FS_SIDES] = {retests->one_way[FS_TX].gbps, retests->one_way[FS_RX].gbps};
    float gbps = lowest_of(rates, slow);
    struct fs_finding *finding = add(subject, FS_STRAGGLERS, FS_KIND_SLOW,
                                     slow | sides_stopping_at(retests, gbps), CHECK_LINK);
    finding->gbps = gbps;
    finding->baseline_gbps = retests->one_way[FS_TX].baseline_gbps;
    describe_rate(finding, ", confirmed by retests");
    cite(subject, finding);
    return true;
}

static unsigned sides_under_limit(const struct subject *subject, const float rates[FS_SIDES])
{
    float limit = subject->on_rail->limit * subject->port->full;
    return (rates[FS_TX] < limit ? FS_DIRECTION_TX : 0u) |
           (rates[FS_RX] < limit ? FS_DIRECTION_RX : 0u);
}

static bool report_unproven_failures(const struct subject *subject)
{
    const struct fs_port_survey *port = subject->port;
    const struct fs_port_case *retests = subject->retests;
    unsigned sides = (port->failures[FS_TX] ? FS_DIRECTION_TX : 0u) |
                     (port->failures[FS_RX] ? FS_DIRECTION_RX : 0u);
    if (!(port->concerns & FS_FAILING) ||
        (fs_case_recovered(retests) && !port->failed_with_several))
        return false;
    if (fs_case_has(retests, FS_CUT_OFF)) {
        struct fs_finding *finding = add(subject, FS_SUSPECTS, FS_KIND_CUT_OFF, 0, RECHECK);
        fs_finding_describe(finding, "it reaches another failing port, but no healthy one");
        cite(subject, finding);
    } else if (fs_case_recovered(retests)) {
        struct fs_finding *finding = add(subject, FS_SUSPECTS, FS_KIND_FLAPPING, sides, CHECK_LINK);
        fs_finding_describe(finding, "it failed with several partners, and then worked again");
        cite(subject, finding);
    } else if (fs_is_bare_matrix(subject->judge->run) && port->never_worked &&
               subject->judge->cases->rails[subject->rail].healthy_ports >= 2) {
        report_unreachable(subject, FS_STRAGGLERS, sides, "no data moved with any partner");
    } else {
        report_unreachable(subject, FS_SUSPECTS, sides,
                           "its cells failed, but no retest proved that the fault is its own");
    }
    return true;
}

static bool report_recovered(const struct subject *subject)
{
    const struct fs_trials *duplex = &subject->retests->duplex;
    unsigned concerns = subject->port->concerns;
    if (duplex->outcome == FS_CLEARED) {
        unsigned sides = sides_under_limit(subject, subject->port->median);
        if (!sides || concerns == FS_SLOW_LATELY || subject->port->dips ||
            subject->port->slow_spells || subject->port->high_latency)
            return false;
        report_level(subject, FS_NOTES, FS_KIND_TRANSIENT, sides,
                     " in the sweep, but not when retested");
        return true;
    }
    if (duplex->outcome != FS_PROVEN_SLOW)
        return false;
    bool partly = concerns & FS_PARTLY_SLOW;
    struct fs_finding *finding =
        add(subject, FS_SUSPECTS, partly ? FS_KIND_PARTLY_SLOW : FS_KIND_LOAD_DEPENDENT, 0,
            partly ? "Check routing and hashing between this port and other leaves."
                   : "Check the host's PCIe and memory bandwidth, NUMA placement and cooling.");
    finding->gbps = duplex->gbps;
    finding->baseline_gbps = duplex->baseline_gbps;
    describe_rate(finding, partly ? " with some partners, and fine with others"
                                  : " in full duplex on all rails, and fine one way");
    cite(subject, finding);
    cite_trials(subject, finding, duplex, "in full duplex");
    return true;
}

static const char *why_unproven(const struct subject *subject)
{
    const struct fs_port_case *retests = subject->retests;
    if (subject->judge->cases->rails[subject->rail].healthy_ports < 2)
        return ", with too few healthy partners to tell which end is slow";
    if (fs_case_has(retests, FS_DISTANT) ||
        (subject->port->lacks_near_partner && fs_is_bare_matrix(subject->judge->run)))
        return ", which the distance to its partners may explain";
    if (fs_is_bare_matrix(subject->judge->run))
        return ", in too few cells to be sure";
    if (fs_case_recovered(retests))
        return ", fine one way and not tried again in full duplex";
    return fs_case_has(retests, FS_UNDECIDED) ? ", and its retests disagree"
                                              : ", and not fully retested";
}

static bool report_unproven_rate(const struct subject *subject, bool by_matrix)
{
    const struct fs_port_survey *port = subject->port;
    unsigned proven = by_matrix ? port->proven_by_matrix : 0;
    unsigned weak = sides_under_limit(subject, port->level);
    /* A direction that only met weak partners was held down by them. */
    for (unsigned side = 0; side < FS_SIDES; side++)
        if (port->compared[side] == 0 && subject->on_rail->measured_ports > 2)
            weak &= ~(1u << side);
    if (proven) {
        proven |= fs_is_same_rate(port->level[FS_TX], port->level[FS_RX]) ? weak : 0;
        report_level(subject, FS_STRAGGLERS, FS_KIND_SLOW, proven, " with every partner");
    } else if (weak) {
        report_level(subject, FS_SUSPECTS, FS_KIND_SLOW, weak, why_unproven(subject));
    } else if (port->slow_beyond_chance || fs_case_has(subject->retests, FS_UNDECIDED)) {
        unsigned sides = sides_under_limit(subject, port->median);
        report_level(subject, FS_SUSPECTS, FS_KIND_PARTLY_SLOW, sides ? sides : FS_DIRECTION_BOTH,
                     " as a rule, though it reaches the full rate with some partners");
    } else {
        return false;
    }
    return true;
}

static bool report_candidate(const struct subject *subject, bool storm)
{
    const struct fs_judge *judge = subject->judge;
    if (report_proven(subject) || report_unproven_failures(subject))
        return true;
    if (!(subject->port->concerns & FS_RATE_CONCERNS) ||
        judge->survey->options.baseline == FS_BASELINE_MEAN)
        return false;
    if (fs_case_recovered(subject->retests) && subject->retests->duplex.outcome != FS_OPEN)
        return report_recovered(subject);
    /* A storm's source cannot be retested, but its pauses are a second witness. */
    if (storm && !(judge->run->finished && subject->port->proven_by_matrix))
        return false;
    return report_unproven_rate(subject, storm || fs_is_bare_matrix(judge->run));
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
        finding = add(subject, FS_SUSPECTS, FS_KIND_UNSTEADY, 0, CHECK_LINK);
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
