#include <string.h>

#include "base/array.h"
#include "tests/sim/scenario.h"

#define COUNTED_FACTOR 0.81

struct scorer {
    const struct sim_fabric *fabric;
    const struct fs_run *run;
    const struct fs_verdict *verdict;
    struct sim_score *score;
    FILE *log;
};

static void describe_fabric(const struct scorer *scorer)
{
    const struct sim_shape *shape = &scorer->fabric->shape;
    fprintf(scorer->log,
            " [%s %ux%u, leaves of %d, %.2g:1, far limit %.2f, noise %.1f%%%s%s%s%s]\n",
            fs_source_names[scorer->run->source], scorer->fabric->nodes, scorer->fabric->rails,
            (int)shape->leaf_size, shape->oversubscription, shape->far_limit, shape->noise_percent,
            shape->ecmp ? (shape->qps > 2 ? ", ECMP" : ", ECMP with few QPs") : "",
            shape->shuffled ? ", shuffled" : "", shape->topology ? ", topology" : "",
            shape->no_latency ? ", no latency" : "");
}

static void complain(const struct scorer *scorer, const char *what, uint32_t node, uint32_t rail)
{
    const struct sim_port *port = sim_port(scorer->fabric, node, rail);
    if (!scorer->log)
        return;
    fprintf(scorer->log, "seed %lld: %s: gpu%u rail %u (%s %.2f)",
            (long long)scorer->fabric->shape.seed, what, node, rail,
            port->fault == SIM_NO_FAULT ? "healthy" : sim_fault_names[port->fault], port->factor);
    describe_fabric(scorer);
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

static bool is_free_path(const struct sim_fabric *fabric, uint32_t a, uint32_t b, uint32_t rail)
{
    const struct sim_leaf *first = sim_leaf(fabric, a, rail);
    const struct sim_leaf *second = sim_leaf(fabric, b, rail);
    if (first->ports < 1 || second->ports < 1)
        return false;
    return first == second ||
           (sim_port(fabric, a, rail)->fault != SIM_FAR && fabric->shape.oversubscription <= 1 &&
            fabric->shape.far_limit >= 1 && first->uplinks == 1 && second->uplinks == 1);
}

static bool was_measured(const struct fs_run *run, uint32_t a, uint32_t b, uint32_t rail)
{
    for (size_t i = 0; run->source == FS_SOURCE_IMPORT && i < run->cell_count; i++)
        if (run->cells[i].src == a && run->cells[i].dst == b && run->cells[i].rail == rail)
            return true;
    return run->source != FS_SOURCE_IMPORT;
}

static uint32_t count_free_partners(const struct scorer *scorer, uint32_t node, uint32_t rail)
{
    const struct sim_fabric *fabric = scorer->fabric;
    uint32_t partners = 0;
    for (uint32_t peer = 0; peer < fabric->nodes && partners < 3; peer++) {
        const struct sim_port *port = sim_port(fabric, peer, rail);
        partners += port->fault == SIM_NO_FAULT &&
                    port->link_gbps >= sim_port(fabric, node, rail)->link_gbps &&
                    is_free_path(fabric, node, peer, rail) &&
                    was_measured(scorer->run, node, peer, rail);
    }
    return partners;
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
    scorer->score->slow++;
    if (count_free_partners(scorer, node, rail) < 3)
        return;
    const struct fs_finding *finding = find(scorer, FS_STRAGGLERS, node, rail);
    enum sim_fault_kind fault = sim_port(scorer->fabric, node, rail)->fault;
    bool named = finding && finding->direction == true_direction(scorer, fault);
    scorer->score->eligible++;
    scorer->score->named += named;
    if (!named)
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
    else if (fault >= SIM_PATH)
        list = FS_FABRIC;
    bool found = fault == SIM_TRANSIENT ? !find(scorer, FS_SUSPECTS, node, rail)
                                        : find(scorer, list, node, rail) != NULL;
    scorer->score->planted[fault]++;
    scorer->score->found[fault] += found;
    if (!found)
        complain(scorer, sim_fault_names[fault], node, rail);
}

static bool is_first_healthy_on_leaf(const struct sim_fabric *fabric, uint32_t node, uint32_t rail)
{
    for (uint32_t other = 0; other < node; other++)
        if (fabric->leaf_of[other] == fabric->leaf_of[node] &&
            sim_port(fabric, other, rail)->fault == SIM_NO_FAULT)
            return false;
    return true;
}

/* Returns whether anything was planted on the port or on its leaf. */
static bool score_port(const struct scorer *scorer, uint32_t node, uint32_t rail)
{
    const struct sim_port *port = sim_port(scorer->fabric, node, rail);
    const struct sim_leaf *leaf = sim_leaf(scorer->fabric, node, rail);
    bool bad_leaf = leaf->ports < 1 || leaf->uplinks < 1;
    bool faulty = port->fault <= SIM_LAST_STRAGGLER || port->fault == SIM_UNSTEADY ||
                  port->fault == SIM_FLAPPING;
    /* With no partner on its own leaf, such a port is slow with everyone. */
    faulty |= port->fault == SIM_FAR && count_free_partners(scorer, node, rail) == 0;
    if (!faulty && find(scorer, FS_STRAGGLERS, node, rail)) {
        scorer->score->healthy_blamed++;
        complain(scorer, "BLAMED", node, rail);
    }
    if (port->fault <= SIM_RX) {
        if (port->factor <= COUNTED_FACTOR)
            score_slow_port(scorer, node, rail);
    } else if (scorer->run->source == FS_SOURCE_IMPORT) {
        return true;
    } else if (port->fault != SIM_NO_FAULT) {
        score_other_fault(scorer, port->fault, node, rail);
    } else if (bad_leaf && is_first_healthy_on_leaf(scorer->fabric, node, rail)) {
        score_other_fault(scorer, leaf->ports < 1 ? SIM_SWITCH : SIM_UPLINKS, node, rail);
    }
    return port->fault != SIM_NO_FAULT || bad_leaf;
}

/* A port with no equal on its leaf may never show its full rate, and is then rightly a suspect. */
static bool has_equal_on_leaf(const struct sim_fabric *fabric, uint32_t node)
{
    for (uint32_t other = 0; other < fabric->nodes; other++)
        if (other != node && fabric->leaf_of[other] == fabric->leaf_of[node] &&
            sim_port(fabric, other, 0)->link_gbps >= sim_port(fabric, node, 0)->link_gbps)
            return true;
    return false;
}

static bool raises_alarm(const struct scorer *scorer)
{
    for (size_t i = 0; i < scorer->verdict->finding_count; i++) {
        const struct fs_finding *finding = &scorer->verdict->findings[i];
        if (finding->list != FS_NOTES &&
            (finding->list != FS_SUSPECTS ||
             has_equal_on_leaf(scorer->fabric, (uint32_t)finding->node)))
            return true;
    }
    return false;
}

void sim_score_verdict(const struct sim_fabric *fabric, const struct fs_run *run,
                       const struct fs_verdict *verdict, struct sim_score *score, FILE *log)
{
    struct scorer scorer = {fabric, run, verdict, score, log};
    bool planted = false;
    for (uint32_t node = 0; node < fabric->nodes; node++)
        for (uint32_t rail = 0; rail < fabric->rails; rail++)
            planted |= score_port(&scorer, node, rail);
    score->fabrics++;
    planted |= run->source == FS_SOURCE_IMPORT;
    score->healthy_fabrics += !planted;
    if (planted || !raises_alarm(&scorer))
        return;
    score->alarmed++;
    if (!log)
        return;
    fprintf(log, "seed %lld: alarm: %s", (long long)fabric->shape.seed,
            fs_kind_name(verdict->findings[0].kind));
    describe_fabric(&scorer);
}

json_t *sim_score_json(const struct sim_score *score)
{
    json_t *others = json_object();
    for (size_t fault = 0; fault < SIM_NO_FAULT; fault++)
        if (score->planted[fault])
            json_object_set_new(others, sim_fault_names[fault],
                                json_pack("[II]", (json_int_t)score->found[fault],
                                          (json_int_t)score->planted[fault]));
    /* clang-format off */
    return json_pack("{sI sI sI sI sI sI sI so}",
        "fabrics", (json_int_t)score->fabrics,
        "healthy_ports_blamed", (json_int_t)score->healthy_blamed,
        "slow_ports", (json_int_t)score->slow,
        "slow_ports_counted", (json_int_t)score->eligible,
        "slow_ports_named", (json_int_t)score->named,
        "healthy_fabrics", (json_int_t)score->healthy_fabrics,
        "healthy_fabrics_alarmed", (json_int_t)score->alarmed,
        "other_faults_found_of_planted", others);
    /* clang-format on */
}
