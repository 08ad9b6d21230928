#include "tests/sim/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "tests/sim/network.h"
#include "tests/sim/scenario.h"
#include "text/hostlist.h"

#define AT(field) offsetof(struct sim_options, field)
#define FLAG(flag, field, text)                             \
    {                                                       \
        .name = (flag), .offset = AT(field), .help = (text) \
    }
#define VALUE(flag, kind, field, value, low, high, usual, text)                               \
    {                                                                                         \
        .name = (flag), .type = FS_OPTION_##kind, .offset = AT(field), .value_name = (value), \
        .help = (text), .min = (low), .max = (high), .fallback = (usual)                      \
    }

/* clang-format off */
static const struct fs_option fabric_options[] = {
    VALUE("nodes", INTEGER, shape.nodes, "N", 2, FS_MAX_NODES, "16", "named gpu0, gpu1, ..."),
    VALUE("rails", INTEGER, shape.rails, "N", 1, FS_MAX_RAILS, "1", "ports on each node"),
    VALUE("seed", INTEGER, shape.seed, "N", 0, 1e15, "1", "the same seed gives the same run"),
    VALUE("leaf-size", INTEGER, shape.leaf_size, "N", 0, FS_MAX_NODES, "0",
          "nodes on a leaf; 0 for one switch"),
    VALUE("pod-size", INTEGER, shape.pod_size, "N", 0, FS_MAX_NODES, "0",
          "leaves under one set of spines; 0 for two tiers"),
    VALUE("vacant", NUMBER, shape.vacant_percent, "PERCENT", 0, 90, "0",
          "the leaves' ports that are not in the run"),
    FLAG("rail-leaves", shape.rail_leaves, "give a node other leaf-mates on each rail"),
    FLAG("shuffle", shape.shuffled, "hang the nodes on the leaves in random order"),
    FLAG("name-leaves", shape.topology, "record each node's leaf, as a topology file would"),
    VALUE("unlisted", NUMBER, shape.unlisted_percent, "PERCENT", 0, 100, "0",
          "nodes that the topology leaves out"),
    VALUE("misplaced", NUMBER, shape.misplaced_percent, "PERCENT", 0, 100, "0",
          "nodes that it puts on a random leaf"),
    VALUE("core-oversubscription", NUMBER, shape.core_oversubscription, "RATIO", 0.25, 64, "1",
          "a pod's uplinks over its links to the core"),
    VALUE("oversubscription", NUMBER, shape.oversubscription, "RATIO", 0.25, 64, "1",
          "a leaf's ports over its uplinks"),
    VALUE("far-limit", NUMBER, shape.far_limit, "SHARE", 0.01, 2, "2",
          "the most that one pair gets between leaves"),
    FLAG("ecmp", shape.ecmp, "hash each QP to one uplink by its flow label"),
    FLAG("by-destination", shape.by_destination, "route as InfiniBand does, by the receiver"),
    FLAG("lockstep", shape.lockstep, "hold a pair's QPs to the slowest of them"),
    VALUE("qps", INTEGER, shape.qps, "N", 1, FS_MAX_FLOWS, "8", "QPs of a pair"),
    VALUE("link-gbps", NUMBER, shape.link_gbps, "GBPS", 1e-4, 1e4, "400", "the link speed"),
    VALUE("efficiency", NUMBER, shape.efficiency, "SHARE", 0.01, 1, "0.99",
          "of the payload rate that the link allows"),
    VALUE("half-speed", NUMBER, shape.half_speed_percent, "PERCENT", 0, 100, "0",
          "nodes with links of half the speed"),
    VALUE("noise", NUMBER, shape.noise_percent, "PERCENT", 0, 100, "1", "the spread of a reading"),
    VALUE("dips", NUMBER, shape.dip_percent, "PERCENT", 0, 100, "0", "readings that dip by 20-30%"),
    VALUE("one-way-gain", NUMBER, shape.one_way_gain, "FACTOR", 1, 10, "1",
          "how much faster one direction is alone"),
    FLAG("coupled", shape.coupled, "in full duplex the slower direction holds down the other"),
    FLAG("no-latency", shape.no_latency, "record no latencies"),
    FLAG("no-counters", no_counters, "record no PFC, loss or FEC counters"),
    VALUE("fault", TEXT, faults, "KIND:NODE[:RAIL[:FACTOR]],...", 0, 0, NULL,
          "NODE and RAIL (by default) may be 'all'; FACTOR is the share of the rate left (0.5)"),
    VALUE("bad-percent", NUMBER, bad_percent, "PERCENT", 0, 50, "0", "ports slowed at random"),
    {0},
};

static const struct fs_option cable_options[] = {
    FLAG("cabled", shape.cabled, "build every switch and cable; with --fabrics, draw bad cables"),
    VALUE("parallel", INTEGER, shape.parallel, "N", 1, 64, "1", "cables from a leaf to one spine"),
    VALUE("uplink-ports", INTEGER, shape.uplink_ports, "N", 1, 8, "1",
          "how many times as fast as a port a cable between switches is"),
    VALUE("lmc", INTEGER, shape.lmc, "N", 0, 2, "0", "a port has 2^N LIDs"),
    VALUE("adaptive", CHOICE, shape.adaptive, "no|afresh|by-load|evenly", 0, 0, NULL,
          "route each flow at random, or spray its packets"),
    VALUE("cabling", CHOICE, shape.cabling, "none|cables|routes", 0, 0, "routes",
          "what the run is told; routes are forwarding tables or addresses"),
    VALUE("answers", CHOICE, shape.answers, "arrival|towards|loopback", 0, 0, NULL,
          "the address that a switch answers a trace from"),
    VALUE("silent", NUMBER, shape.silent_percent, "PERCENT", 0, 100, "0", "switches that never do"),
    FLAG("polarised", shape.polarised, "give all switches one hash"),
    VALUE("tables", TEXT, tables, "FILE", 0, 0, NULL, "route by this output of dump_fts"),
    VALUE("save-cabling", TEXT, save_cabling, "FILE", 0, 0, NULL, "keep what the run is told"),
    VALUE("bad-cables", TEXT, bad_cables, "SWITCH:PORT[:FACTOR[:HOW]],...", 0, 0, NULL,
          "PORT may be 'all'; FACTOR is 0.25; HOW is out, in, both (the default) or lossy"),
    VALUE("bad-cable-percent", NUMBER, bad_cable_percent, "PERCENT", 0, 50, "0",
          "cables spoiled at random"),
    FLAG("cables", timing.cables, "a few pairings, then every cable"),
    FLAG("switch-counters", timing.switch_counters, "store what the switches counted; needs --db"),
    FLAG("no-trace", no_trace, "trace no routes"),
    {0},
};

static const struct fs_option run_options[] = {
    VALUE("pattern", CHOICE, timing.patterns.pattern, "pairs|ring|incast|cross-rail", 0, 0, NULL,
          "who writes to whom"),
    VALUE("senders", INTEGER, timing.patterns.senders, "N", 2, FS_MAX_PEERS, "4", "of an incast"),
    VALUE("qos", TEXT, timing.patterns.qos, "SETTING[:NODE],...", 0, 0, NULL,
          "no-pfc, no-headroom, ecn-off, ecn-eager, ecn-late, deep-buffer, no-cnps, cnps-lost, "
          "ignores-cnps or timid"),
    VALUE("crossings", TEXT, timing.patterns.crossings, "RAIL:RAIL:FACTOR[:NODE],...", 0, 0, NULL,
          "what is left between two rails, each of which may be 'all'"),
    VALUE("db", TEXT, db, "FILE", 0, 0, NULL, "add the run to this database"),
    VALUE("age", SECONDS, age, "TIME", 0, 1e9, "0", "how long ago the run started"),
    VALUE("duration", SECONDS, timing.duration, "TIME", 0.01, 3600, "0",
          "a fixed window; 0 for adaptive ones"),
    VALUE("overhead", SECONDS, timing.overhead, "TIME", 0, 60, "30ms", "the time between steps"),
    VALUE("pair-timeout", SECONDS, timing.timeout, "TIME", 0, 600, "2", "what a failing pair costs"),
    FLAG("paced", timing.paced, "hold the rates down, as --verify full does"),
    FLAG("quick", quick, "a few pairings, then retests"),
    VALUE("targets", TEXT, targets, "LIST", 0, 0, NULL, "test only these nodes"),
    VALUE("partners", TEXT, partners, "LIST", 0, 0, NULL, "and only against these"),
    VALUE("rails-at-once", INTEGER, rails_at_once, "N", 0, FS_MAX_RAILS, "0", "0 for all"),
    VALUE("max-pairs", INTEGER, max_pairs, "N", 0, FS_MAX_NODES, "0", "0 for all"),
    VALUE("soak", SECONDS, soak, "TIME", 0, 1e7, "0", "repeat for this long"),
    VALUE("max-time", SECONDS, max_time, "TIME", 0, 1e7, "0", "end within this time"),
    VALUE("stop-after", INTEGER, timing.stop_after, "STEPS", 0, 1e9, "0", "interrupt the run"),
    VALUE("abandon-every", INTEGER, timing.abandon_every, "STEPS", 0, 1e9, "0",
          "end every nth step with local errors, as when rank 0 falls silent"),
    VALUE("as-import", NUMBER, import_percent, "PERCENT", 0, 100, "0",
          "judge this share of the sweep's pairs as a bare matrix"),
    FLAG("resume", resume, "finish the newest run of --db, given the same flags"),
    FLAG("dry-run", dry_run, "print the planner's estimate"),
    FLAG("print", print, "print the verdict instead of the score"),
    FLAG("explain", explain, "list the verdict's mistakes on standard error"),
    VALUE("fabrics", INTEGER, fabrics, "N", 0, 1e7, "0",
          "score this many fabrics of up to --nodes nodes, drawn from --seed onwards"),
    {0},
};
/* clang-format on */

const struct fs_command sim_command = {
    .usage = "fabsim [OPTIONS]",
    .summary =
        "Sweeps a simulated fabric in virtual time, and prints as JSON how long that took and\n"
        "how well the verdict matches the planted faults. Kinds of fault: slow, tx, rx,\n"
        "downtrained, dead, stalled, corrupt, late, dies, transient, load, unsteady, flapping,\n"
        "latency, far, busy, down, hung, path, uplinks, switch, cable, cable-up, cable-down,\n"
        "lossy, thin.",
    .groups = (const struct fs_option_group[]){{"Fabric", fabric_options, 0},
                                               {"Cables", cable_options, 0},
                                               {"Run", run_options, 0},
                                               {"Verdict", fs_verdict_option_table, AT(verdict)},
                                               {0}},
    .examples = "  fabsim --db sim.db --nodes 64 --rails 2 --leaf-size 16 --oversubscription 2 \\\n"
                "         --ecmp --fault tx:17:1:0.3,rx:40:0,dead:5:1\n"
                "  fabsim --fabrics 1000 --nodes 256 --seed 1\n",
};

static bool plant_one(struct sim_fabric *fabric, const char *text, struct fs_error *error)
{
    char name[16] = "";
    char fields[3][16] = {"", "all", "0.5"};
    sscanf(text, "%15[^:]:%15[^:]:%15[^:]:%15s", name, fields[0], fields[1], fields[2]);
    char *ends[3];
    int kind = fs_name_index(sim_fault_names, SIM_NO_FAULT, name);
    unsigned long node = strtoul(fields[0], &ends[0], 10);
    unsigned long rail = strtoul(fields[1], &ends[1], 10);
    double factor = strtod(fields[2], &ends[2]);
    bool every_rail = strcmp(fields[1], "all") == 0;
    bool every_node = strcmp(fields[0], "all") == 0;
    if (kind < 0 || !*fields[0] || (!every_node && *ends[0]) || node >= fabric->nodes || *ends[2] ||
        !(factor >= 0 && factor <= 1) || (!every_rail && (*ends[1] || rail >= fabric->rails)))
        return FS_FAIL(error, "--fault takes KIND:NODE[:RAIL[:FACTOR]] in this fabric, not '%s'",
                       text);
    for (unsigned long end = every_node ? fabric->nodes : node + 1; node < end; node++)
        sim_plant(fabric, (enum sim_fault_kind)kind, (uint32_t)node,
                  every_rail ? SIM_EVERY_RAIL : (int)rail, factor);
    return true;
}

bool sim_plant_faults(struct sim_fabric *fabric, const struct sim_options *options,
                      struct fs_error *error)
{
    sim_plant_slow_ports(fabric, options->bad_percent);
    for (const char *at = options->faults; at && *at; at += *at == ',') {
        char one[64];
        size_t length = strcspn(at, ",");
        fs_copy(one, FS_MIN(length + 1, sizeof one), at);
        if (!plant_one(fabric, one, error))
            return false;
        at += length;
    }
    if (fabric->network)
        sim_spoil_cables_at_random(fabric, (uint32_t)lround(fabric->network->way_count *
                                                            options->bad_cable_percent / 200));
    return sim_spoil_cables(fabric, options->bad_cables, error) &&
           (!options->tables || sim_load_tables(fabric, options->tables, error));
}

bool sim_mark_nodes(const struct fs_run *run, const char *list, bool *marks, struct fs_error *error)
{
    struct fs_hostlist names = {0};
    bool done = fs_hostlist_expand(&names, list, error);
    for (size_t i = 0; done && i < names.count; i++) {
        int node = fs_run_find_node(run, names.names[i]);
        done = node >= 0 || FS_FAIL(error, "there is no node %s", names.names[i]);
        if (done)
            marks[node] = true;
    }
    fs_hostlist_clear(&names);
    return done;
}
