#include "tests/sim/score.h"

#include "base/array.h"
#include "tests/sim/truth.h"

#define COUNTED_FACTOR 0.81

enum row {
    WHOLE,
    TRUE_FILE,
    PARTIAL_FILE,
    WRONG_FILE,
    LATENCIES,
    RATES_ALONE,
    FULL_RUN,
    QUICK_RUN,
    NODES_RUN,
    SOAK_RUN,
    IMPORTED_RUN,
};

static const char *const row_names[SIM_SCORE_ROWS] = {
    "",     "true file", "partial file", "wrong file", "latencies", "rates alone",
    "full", "quick",     "nodes",        "soak",       "import"};

static const char *const count_names[SIM_COUNTS] = {"fabrics",
                                                    "healthy_ports_blamed",
                                                    "lone_ports_blamed_with_no_sign_of_leaves",
                                                    "slow_ports",
                                                    "slow_ports_named_in_all",
                                                    "slow_ports_counted",
                                                    "slow_ports_named",
                                                    "sick_fabrics",
                                                    "sick_fabrics_passed",
                                                    "healthy_fabrics",
                                                    "healthy_fabrics_alarmed",
                                                    "held_back_fabrics",
                                                    "held_back_fabrics_alarmed"};

struct scorer {
    const struct sim_fabric *fabric;
    const struct fs_run *run;
    const struct fs_verdict *verdict;
    struct sim_truth truth;
    struct sim_score *score;
    FILE *log;
};

static enum row topology_row(const struct sim_shape *shape)
{
    if (!shape->topology)
        return shape->no_latency ? RATES_ALONE : LATENCIES;
    return shape->misplaced_percent > 0  ? WRONG_FILE
           : shape->unlisted_percent > 0 ? PARTIAL_FILE
                                         : TRUE_FILE;
}

static enum row run_row(const struct fs_run *run)
{
    if (run->source == FS_SOURCE_IMPORT)
        return IMPORTED_RUN;
    return fs_facts_number(&run->settings, "soak") > 0 ? SOAK_RUN : FULL_RUN + run->mode;
}

static void count(const struct scorer *scorer, enum sim_count what)
{
    scorer->score->counts[WHOLE][what]++;
    scorer->score->counts[topology_row(&scorer->fabric->shape)][what]++;
    scorer->score->counts[run_row(scorer->run)][what]++;
}

static void complain(const struct scorer *scorer, const char *what, uint32_t node, uint32_t rail)
{
    const struct sim_shape *shape = &scorer->fabric->shape;
    const struct sim_port *port = sim_port(scorer->fabric, node, rail);
    if (!scorer->log)
        return;
    fprintf(
        scorer->log,
        "seed %lld: %s: gpu%u rail %u (%s %.2f) [%s, %s%s, %ux%u, leaves of %d%s%s, %.2g:1, far "
        "limit %.2f, %s%s%s]\n",
        (long long)shape->seed, what, node, rail,
        port->fault == SIM_NO_FAULT ? "healthy" : sim_fault_names[port->fault], port->factor,
        row_names[run_row(scorer->run)], row_names[topology_row(shape)],
        shape->topology && shape->no_latency ? " alone" : "", scorer->fabric->nodes,
        scorer->fabric->rails, (int)shape->leaf_size, shape->pod_size ? " in pods" : "",
        shape->vacant_percent > 0 ? " with gaps" : "", shape->oversubscription, shape->far_limit,
        shape->by_destination ? "by destination"
        : shape->ecmp         ? "ECMP"
                              : "sprayed",
        shape->shuffled ? ", shuffled" : "", scorer->fabric->bad_uplinks ? ", bad uplinks" : "");
}

static bool is_about(const struct fs_finding *finding, uint32_t node, uint32_t rail)
{
    bool named = finding->node == (int)node || finding->peer == (int)node;
    for (size_t i = 0; i < finding->member_count; i++)
        named |= finding->members[i] == node;
    return named && (finding->rail == FS_NONE || finding->rail == (int)rail);
}

static const struct fs_finding *find(const struct scorer *scorer, enum fs_finding_list list,
                                     uint32_t node, uint32_t rail)
{
    for (size_t i = 0; i < scorer->verdict->finding_count; i++) {
        const struct fs_finding *finding = &scorer->verdict->findings[i];
        if (finding->list == list && is_about(finding, node, rail))
            return finding;
    }
    return NULL;
}

/* A full-duplex matrix of coupled directions really is slow in both. */
static enum fs_direction true_direction(const struct scorer *scorer, enum sim_fault_kind fault)
{
    if (fault == SIM_SLOW ||
        (scorer->run->source == FS_SOURCE_IMPORT && scorer->fabric->shape.coupled))
        return FS_DIRECTION_BOTH;
    return fault == SIM_TX ? FS_DIRECTION_TX : FS_DIRECTION_RX;
}

static void score_slow_port(const struct scorer *scorer, uint32_t node, uint32_t rail)
{
    const struct fs_finding *finding = find(scorer, FS_STRAGGLERS, node, rail);
    enum sim_fault_kind fault = sim_port(scorer->fabric, node, rail)->fault;
    bool named = finding && finding->direction == true_direction(scorer, fault);
    count(scorer, SIM_SLOW_PORTS);
    if (named)
        count(scorer, SIM_NAMED_IN_ALL);
    if (!sim_is_decidable(&scorer->truth, node, rail))
        return;
    count(scorer, SIM_DECIDABLE);
    if (named)
        count(scorer, SIM_NAMED);
    else
        complain(scorer, finding ? "wrong direction" : "missed", node, rail);
}

static void score_other_fault(const struct scorer *scorer, enum sim_fault_kind fault, uint32_t node,
                              uint32_t rail)
{
    enum fs_finding_list list = FS_SUSPECTS;
    if (fault <= SIM_LAST_STRAGGLER)
        list = FS_STRAGGLERS;
    else if (fault == SIM_BUSY || fault == SIM_DOWN)
        list = FS_SETUP;
    else if (fault == SIM_PATH)
        list = FS_FABRIC;
    bool found = fault == SIM_TRANSIENT ? !find(scorer, FS_SUSPECTS, node, rail)
                                        : find(scorer, list, node, rail) != NULL;
    scorer->score->planted[fault]++;
    scorer->score->found[fault] += found;
    if (!found)
        complain(scorer, sim_fault_names[fault], node, rail);
}

static void score_port(const struct scorer *scorer, uint32_t node, uint32_t rail)
{
    const struct sim_port *port = sim_port(scorer->fabric, node, rail);
    bool faulty = port->fault <= SIM_LAST_STRAGGLER || port->fault == SIM_UNSTEADY ||
                  port->fault == SIM_FLAPPING;
    /* With no partner on its own leaf, such a port really is slow with everyone. */
    faulty |= port->fault == SIM_FAR && !sim_met_a_mate(&scorer->truth, node, rail);
    if (!faulty && find(scorer, FS_STRAGGLERS, node, rail)) {
        bool unseen = sim_is_alone_unseen(&scorer->truth, node, rail);
        count(scorer, unseen ? SIM_BLAMED_UNSEEN : SIM_BLAMED);
        complain(scorer, unseen ? "blamed, with no sign of leaves" : "BLAMED", node, rail);
    }
    if (port->fault > SIM_RX) {
        if (port->fault != SIM_NO_FAULT && run_row(scorer->run) == FULL_RUN)
            score_other_fault(scorer, port->fault, node, rail);
    } else if (port->factor <= COUNTED_FACTOR && sim_was_measured(&scorer->truth, node, rail)) {
        score_slow_port(scorer, node, rail);
    }
}

static void score_status(const struct scorer *scorer)
{
    const struct sim_fabric *fabric = scorer->fabric;
    bool passed = scorer->verdict->status == FS_VERDICT_HEALTHY;
    bool planted = fabric->bad_uplinks, held_back = false, sick = false;
    for (uint32_t port = 0; port < fabric->nodes * fabric->rails && !sick; port++) {
        uint32_t node = port / fabric->rails, rail = port % fabric->rails;
        planted |=
            fabric->ports[port].fault != SIM_NO_FAULT || sim_leaf(fabric, node, rail)->ports < 1;
        held_back |= sim_was_held_back(&scorer->truth, node, rail);
        sick = sim_ran_sick(&scorer->truth, node, rail);
        if (sick)
            count(scorer, SIM_SICK);
        if (sick && passed) {
            count(scorer, SIM_PASSED);
            complain(scorer, "PASSED", node, rail);
        }
    }
    /* An import has no retests to tell collisions from bad paths, so it reports them. */
    if (planted || scorer->run->source == FS_SOURCE_IMPORT)
        return;
    count(scorer, held_back ? SIM_HELD_BACK : SIM_HEALTHY);
    if (passed)
        return;
    count(scorer, held_back ? SIM_HELD_BACK_ALARMED : SIM_ALARMED);
    const struct fs_finding *first = scorer->verdict->findings;
    char what[64];
    snprintf(what, sizeof what, "%s (%s)", held_back ? "held back" : "alarm",
             fs_kind_name(first->kind));
    complain(scorer, what, (uint32_t)FS_MAX(first->node, 0), (uint32_t)FS_MAX(first->rail, 0));
}

bool sim_score_verdict(const struct sim_fabric *fabric, const struct fs_run *run,
                       const struct fs_verdict *verdict, struct sim_score *score, FILE *log)
{
    struct scorer scorer = {
        .fabric = fabric, .run = run, .verdict = verdict, .score = score, .log = log};
    if (!sim_truth_create(&scorer.truth, fabric, run))
        return false;
    count(&scorer, SIM_FABRICS);
    for (uint32_t node = 0; node < fabric->nodes; node++)
        for (uint32_t rail = 0; rail < fabric->rails; rail++)
            score_port(&scorer, node, rail);
    score_status(&scorer);
    sim_truth_clear(&scorer.truth);
    return true;
}

static json_t *row_json(const uint64_t counts[SIM_COUNTS])
{
    json_t *row = json_object();
    for (size_t what = 0; what < SIM_COUNTS; what++)
        json_object_set_new(row, count_names[what], json_integer((json_int_t)counts[what]));
    return row;
}

json_t *sim_score_json(const struct sim_score *score, bool in_parts)
{
    json_t *whole = row_json(score->counts[WHOLE]);
    if (!in_parts)
        return whole;
    json_t *parts = json_object();
    for (size_t row = WHOLE + 1; row < SIM_SCORE_ROWS; row++)
        json_object_set_new(parts, row_names[row], row_json(score->counts[row]));
    json_t *others = json_object();
    for (size_t fault = 0; fault < SIM_NO_FAULT; fault++)
        if (score->planted[fault])
            json_object_set_new(others, sim_fault_names[fault],
                                json_pack("[II]", (json_int_t)score->found[fault],
                                          (json_int_t)score->planted[fault]));
    json_object_set_new(whole, "parts", parts);
    json_object_set_new(whole, "other_faults_found_of_planted", others);
    return whole;
}
