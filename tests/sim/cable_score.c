#include "tests/sim/cable_score.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "tests/sim/network.h"

#define COUNTED_FACTOR 0.751
#define SLOW_FLOW 0.85
#define FEWEST_VOTES 0.01 /* of all that were cast */

static const char *const row_names[SIM_CABLE_ROWS / 2] = {"destination", "ECMP", "routed afresh",
                                                          "sprayed by load", "sprayed evenly"};

static const char *const count_names[SIM_CABLE_COUNTS] = {
    "fabrics",      "cables",          "tested",       "bad",
    "used",         "apart",           "named_apart",  "named",
    "in_sets",      "passed",          "sound_blamed", "sound_sets_blamed",
    "ports_blamed", "ports_suspected", "voting_named", "voting_blamed"};

enum mark {
    USED = 1,
    NAMED = 2,
    IN_SET = 4,
    PASSED = 8,
    VOTED = 16,
    VOUCHED = 32, /* some route across it meets no fault */
    APART = 64,
};

struct scorer {
    const struct sim_fabric *fabric;
    const struct sim_network *network;
    const struct fs_run *run;
    const struct fs_verdict *verdict;
    uint64_t *counts;
    uint8_t *marks; /* by way */
    FILE *log;
};

static size_t routing_of(const struct sim_shape *shape)
{
    return shape->adaptive ? (size_t)shape->adaptive + 1 : !shape->by_destination;
}

static void complain(const struct scorer *scorer, const char *what, const char *part, double factor)
{
    const struct sim_shape *shape = &scorer->fabric->shape;
    if (scorer->log && what)
        fprintf(scorer->log,
                "seed %lld: %s: %s (%.2f) [%s, %s%s, %ux%u, leaves of %d, pods of %d, %g:1, "
                "parallel %d, uplinks %dx, cabling %d, answers %d, silent %g, dips %.1f, vacant "
                "%.0f]\n",
                (long long)shape->seed, what, part, factor,
                scorer->run->source == FS_SOURCE_IMPORT ? "import"
                                                        : fs_mode_names[scorer->run->mode],
                row_names[routing_of(shape)], shape->coupled ? ", coupled" : "",
                scorer->fabric->nodes, scorer->fabric->rails, (int)shape->leaf_size,
                (int)shape->pod_size, shape->oversubscription, (int)shape->parallel,
                (int)FS_MAX(shape->uplink_ports, 1), shape->cabling, shape->answers,
                shape->silent_percent, shape->dip_percent, shape->vacant_percent);
}

static double factor_of(const struct scorer *scorer, uint32_t way)
{
    return scorer->network->ways[way].speed * scorer->network->ways[way].kept;
}

static void count_cable(const struct scorer *scorer, enum sim_cable_count what, const char *mistake,
                        uint32_t way)
{
    const struct sim_way *own = &scorer->network->ways[way];
    char name[48];
    snprintf(name, sizeof name, "%s:%u%s", scorer->network->switches[own->from].name, own->port,
             own->kept < 1 ? " lossy" : "");
    if (what < SIM_CABLE_COUNTS)
        scorer->counts[what]++;
    complain(scorer, mistake, name, fmin(factor_of(scorer, way), factor_of(scorer, way ^ 1)));
}

static int switch_of(const struct scorer *scorer, const struct fs_cable_end *end)
{
    int found = sim_switch_with_address(scorer->network, end->name);
    return found >= 0 ? found : sim_switch_named(scorer->network, end->name);
}

/* Marks the ways that it stands for: several, if it names no port. Returns whether one is bad. */
static bool mark_cable(const struct scorer *scorer, const struct fs_cable_score *cable,
                       unsigned directions, enum mark mark)
{
    int a = switch_of(scorer, &cable->ends[0]), b = switch_of(scorer, &cable->ends[1]);
    const struct sim_switch *own = &scorer->network->switches[FS_MAX(a, 0)];
    unsigned long port = strtoul(cable->ends[0].port, NULL, 10);
    uint32_t ways[256], count = 0;
    bool bad = false;
    for (uint32_t i = 0; a >= 0 && i < own->down_count + own->up_count; i++)
        if ((b < 0 ? factor_of(scorer, own->ways[i]) == 0
                   : (int)sim_way_to(scorer->network, own->ways[i]) == b) &&
            (!port || port == own->first_port + i) && count < FS_COUNT(ways))
            ways[count++] = own->ways[i];
    for (uint32_t i = 0; i < count; i++)
        bad |= sim_cable_is_bad(scorer->network, ways[i] / 2);
    for (uint32_t i = 0; i < 2 * count; i++)
        if (directions >> i % 2 & 1)
            scorer->marks[ways[i / 2] ^ (i % 2)] |=
                (uint8_t)(mark == NAMED && count > 1 && bad ? IN_SET : mark);
    return bad;
}

static void read_verdict(const struct scorer *scorer)
{
    const struct fs_verdict *verdict = scorer->verdict;
    for (size_t i = 0; i < verdict->cables.count; i++)
        if (verdict->cables.items[i].state == FS_CABLE_SOUND)
            mark_cable(scorer, &verdict->cables.items[i], FS_DUPLEX, PASSED);
    for (const struct fs_finding *finding = verdict->findings;
         finding < verdict->findings + verdict->finding_count; finding++) {
        const struct fs_finding_cables *cables = &finding->cables;
        bool bad = false;
        for (size_t i = 0; i < cables->count; i++)
            bad |= mark_cable(scorer, &verdict->cables.items[cables->items[i].cable],
                              cables->items[i].directions, cables->ambiguous ? IN_SET : NAMED);
        if (cables->ambiguous && !bad) {
            scorer->counts[SIM_SOUND_SETS_BLAMED]++;
            complain(scorer, "SET BLAMED", finding->summary, 1);
        }
        if (finding->list <= FS_SUSPECTS && finding->node != FS_NONE &&
            sim_port(scorer->fabric, (uint32_t)finding->node, (uint32_t)FS_MAX(finding->rail, 0))
                    ->fault == SIM_NO_FAULT) {
            bool blamed = finding->list == FS_STRAGGLERS;
            scorer->counts[blamed ? SIM_SOUND_PORTS_BLAMED : SIM_SOUND_PORTS_SUSPECTED]++;
            complain(scorer, blamed ? "PORT BLAMED" : "port suspected", finding->summary, 1);
        }
    }
}

static void mark_walk(const struct scorer *scorer, const struct sim_stream *stream,
                      const struct sim_walk *walk)
{
    uint32_t bad = 0, unvouched = 0;
    for (uint32_t hop = 0; hop < walk->length; hop++) {
        bad += factor_of(scorer, walk->ways[hop]) < 1;
        unvouched += !(scorer->marks[walk->ways[hop]] & VOUCHED);
    }
    bool sound_ports = sim_port(scorer->fabric, stream->src, stream->rail)->fault == SIM_NO_FAULT &&
                       sim_port(scorer->fabric, stream->dst, stream->rail)->fault == SIM_NO_FAULT;
    unsigned marks = !sound_ports ? 0 : bad == 0 ? VOUCHED : unvouched == 1 ? APART : 0;
    for (uint32_t hop = 0; hop < walk->length; hop++)
        scorer->marks[walk->ways[hop]] |= (uint8_t)(USED | marks);
}

/* Destination routing leaves some cables unused. A hash reaches all whose leaves have a port. */
static void mark_used(const struct scorer *scorer)
{
    const struct sim_fabric *fabric = scorer->fabric;
    uint32_t labels = scorer->run->source == FS_SOURCE_IMPORT ? 1 : 1U << fabric->shape.lmc;
    bool hashed = !fabric->shape.by_destination || fabric->shape.adaptive;
    uint32_t senders = FS_MIN(fabric->nodes, 256);
    for (uint32_t i = 0; i < senders * fabric->nodes * fabric->rails; i++) {
        struct sim_stream stream = {.src = (uint16_t)(i % senders * fabric->nodes / senders),
                                    .dst = (uint16_t)(i / senders % fabric->nodes),
                                    .rail = (uint8_t)(i / senders / fabric->nodes),
                                    .chosen = true};
        for (; stream.flow_label < (hashed ? 4 : labels); stream.flow_label++) {
            struct sim_walk walk = sim_walk(fabric, &stream, 0, hashed);
            mark_walk(scorer, &stream, &walk);
        }
    }
}

/* The routes of the slow readings that the rule had: those on chosen routes, else the sweep's. */
static size_t list_slow_walks(const struct scorer *scorer, struct sim_walk *walks)
{
    const struct fs_run *run = scorer->run;
    size_t count = 0;
    for (size_t i = 0; i < (run->passage_count ? run->passage_count : run->cell_count); i++) {
        struct fs_passage flow = run->passage_count
                                     ? run->passages[i]
                                     : (struct fs_passage){.gbps = run->cells[i].gbps,
                                                           .src = run->cells[i].src,
                                                           .dst = run->cells[i].dst,
                                                           .rail = run->cells[i].rail};
        struct sim_stream stream = {.src = flow.src,
                                    .dst = flow.dst,
                                    .rail = flow.rail,
                                    .flow_label = flow.label,
                                    .chosen = flow.label != 0};
        if (!(flow.gbps >= SLOW_FLOW * sim_port(scorer->fabric, flow.src, flow.rail)->gbps))
            walks[count++] = sim_walk(scorer->fabric, &stream, 0, 0);
    }
    return count;
}

/* Each slow flow shares a vote among its ways. The winner is named and its voters leave. */
static void vote(const struct scorer *scorer, struct sim_walk *walks, double *votes)
{
    size_t count = list_slow_walks(scorer, walks);
    for (double fewest = fmax(FEWEST_VOTES * (double)count, 1);;) {
        memset(votes, 0, scorer->network->way_count * sizeof *votes);
        uint32_t winner = 0;
        for (size_t i = 0; i < count; i++)
            for (uint32_t hop = 0; hop < walks[i].length; hop++)
                if ((votes[walks[i].ways[hop]] += 1.0 / walks[i].length) > votes[winner])
                    winner = walks[i].ways[hop];
        if (votes[winner] < fewest)
            return;
        scorer->marks[winner] |= VOTED;
        for (size_t i = 0; i < count; i++)
            for (uint32_t hop = 0; hop < walks[i].length; hop++)
                if (walks[i].ways[hop] == winner)
                    walks[i].length = 0;
    }
}

static void score_cable(const struct scorer *scorer, uint32_t up)
{
    const uint8_t *marks = &scorer->marks[up];
    unsigned either = marks[0] | marks[1];
    if (!sim_cable_is_bad(scorer->network, up / 2)) {
        if (either & NAMED)
            count_cable(scorer, SIM_SOUND_CABLES_BLAMED, "CABLE BLAMED", up);
        scorer->counts[SIM_VOTING_BLAMED] += (either & VOTED) != 0;
        return;
    }
    const struct sim_shape *shape = &scorer->fabric->shape;
    /* Only a table tells which of two cables side by side a flow takes. */
    bool used = false, right = true,
         apart = !shape->adaptive && shape->silent_percent == 0 &&
                 (shape->by_destination
                      ? shape->cabling == SIM_CABLES_AND_ROUTES
                      : shape->parallel == 1 && scorer->run->source != FS_SOURCE_IMPORT);
    /* One direction that passes nothing, or a matrix of coupled ones, shows as both. */
    bool blurred = scorer->run->source == FS_SOURCE_IMPORT && scorer->fabric->shape.coupled;
    for (uint32_t side = 0; side < 2; side++) {
        bool slow = factor_of(scorer, up + side) <= COUNTED_FACTOR;
        used |= slow && marks[side] & USED;
        apart &= !slow || marks[side] & APART || !(marks[side] & USED);
        right &= slow ? marks[side] & NAMED || !(marks[side] & USED) || (blurred && either & NAMED)
                      : !(marks[side] & NAMED) || blurred;
    }
    scorer->counts[SIM_BAD_CABLES]++;
    scorer->counts[SIM_BAD_CABLES_USED] += used;
    scorer->counts[SIM_BAD_CABLES_APART] += used && apart;
    scorer->counts[SIM_NAMED_APART] += used && apart && right;
    scorer->counts[SIM_VOTING_NAMED] += used && either & VOTED;
    if (either & PASSED && !(either & (NAMED | IN_SET)))
        count_cable(scorer, SIM_BAD_CABLES_PASSED, "PASSED", up);
    if (used && right)
        scorer->counts[SIM_CABLES_NAMED]++;
    else if (used && either & IN_SET)
        count_cable(scorer, SIM_CABLES_IN_SETS, apart ? "only in a set" : NULL, up);
    else if (used)
        count_cable(scorer, SIM_CABLE_COUNTS,
                    either & NAMED ? "wrong direction"
                    : apart        ? "MISSED"
                                   : "missed",
                    up);
}

bool sim_score_cables(const struct sim_fabric *fabric, const struct fs_run *run,
                      const struct fs_verdict *verdict, struct sim_cable_score *score, FILE *log)
{
    const struct sim_network *network = fabric->network;
    size_t row = 2 * routing_of(&fabric->shape) + (run->source == FS_SOURCE_IMPORT);
    struct scorer scorer = {
        fabric, network, run, verdict, score->counts[row], calloc(network->way_count, 1), log};
    struct sim_walk *walks =
        calloc((run->passage_count ? run->passage_count : run->cell_count) + 1, sizeof *walks);
    double *votes = calloc(network->way_count, sizeof *votes);
    bool ready = scorer.marks && walks && votes;
    if (ready) {
        scorer.counts[SIM_CABLED_FABRICS]++;
        scorer.counts[SIM_CABLES] += network->way_count / 2;
        scorer.counts[SIM_CABLES_TESTED] +=
            verdict->cables.in_state[FS_CABLE_SOUND] + verdict->cables.in_state[FS_CABLE_BAD];
        read_verdict(&scorer);
        mark_used(&scorer);
        mark_used(&scorer); /* now that every way is vouched for that can be */
        vote(&scorer, walks, votes);
        for (uint32_t way = 0; way < network->way_count; way += 2)
            score_cable(&scorer, way);
    }
    free(scorer.marks);
    free(walks);
    free(votes);
    return ready;
}

json_t *sim_cable_score_json(const struct sim_cable_score *score)
{
    json_t *rows = json_object();
    for (size_t row = 0; row < SIM_CABLE_ROWS; row++) {
        if (!score->counts[row][SIM_CABLED_FABRICS])
            continue;
        json_t *counts = json_object();
        for (size_t what = 0; what < SIM_CABLE_COUNTS; what++)
            json_object_set_new(counts, count_names[what],
                                json_integer((json_int_t)score->counts[row][what]));
        char name[48];
        snprintf(name, sizeof name, "%s%s", row_names[row / 2], row % 2 ? ", imported" : "");
        json_object_set_new(rows, name, counts);
    }
    return rows;
}
