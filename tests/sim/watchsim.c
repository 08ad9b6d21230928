/*
 * Stores a watch of a simulated leaf-spine fabric under a training job, through the real tracker.
 * A fault jams one link, and the jam spreads to every link that feeds it.
 */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/options.h"
#include "base/random.h"
#include "base/text.h"
#include "store/samples.h"
#include "switches/tracker.h"

#define LEAVES 4
#define SPINES 2
#define HOSTS_A_LEAF 4
#define SWITCHES (LEAVES + SPINES)
#define WAYS (2 * LEAVES * (HOSTS_A_LEAF + SPINES))
#define INTERVAL 15
#define START 1.8e9
#define LINK_BYTES (400e9 / 8 * INTERVAL)
#define STORM_PAUSES (12000.0 * INTERVAL)

enum fault {
    NO_FAULT,
    HOST_STORM,
    STUCK_SWITCH,
    FADING,
    INCAST,
    DEADLOCK,
    DROPS,
    FLAPS
};

struct options {
    const char *db;
    int fault;
    int64_t seed, unread;
    double seconds, from, until;
};

#define AT(field) offsetof(struct options, field)
static const struct fs_option table[] = {
    {"db", FS_OPTION_TEXT, AT(db), "FILE", "the database", .fallback = "watch.db"},
    {"fault", FS_OPTION_CHOICE, AT(fault), "none|host|switch|fading|incast|deadlock|drops|flaps",
     .help = "at node5, spine1, or the cable from leaf1 to spine1"},
    {"seed", FS_OPTION_INTEGER, AT(seed), "N", "of the bursts", .max = 1e9, .fallback = "1"},
    {"unread", FS_OPTION_INTEGER, AT(unread), "N", "a silent leaf", .max = LEAVES - 1,
     .fallback = "-1"},
    {"for", FS_OPTION_SECONDS, AT(seconds), "TIME", "the watch", .max = 1e7, .fallback = "1h"},
    {"from", FS_OPTION_SECONDS, AT(from), "TIME", "the fault's start", .max = 1e7,
     .fallback = "20m"},
    {"until", FS_OPTION_SECONDS, AT(until), "TIME", "its end", .max = 1e7, .fallback = "40m"},
    {0},
};

/* Even ways go up. A leaf's cables are its hosts' and then its uplinks. */
#define WAY_UP(leaf, port) (2 * ((leaf) * (HOSTS_A_LEAF + SPINES) + (port)))
#define BAD_HOST WAY_UP(1, 1)
#define BAD_UPLINK WAY_UP(1, HOSTS_A_LEAF + 1)

struct way {
    double bytes, pauses, marks, drops, errors; /* since the start */
    double dbm;
    bool jammed, down;
};

struct world {
    struct options options;
    struct fs_fabric *fabric;
    struct way ways[WAYS];
    uint64_t random;
};

static bool build(struct fs_fabric *fabric, struct fs_error *error)
{
    bool done = true;
    for (int i = 0; done && i < SWITCHES + LEAVES * HOSTS_A_LEAF; i++) {
        char name[24];
        snprintf(name, sizeof name, "%s%d",
                 i < LEAVES     ? "leaf"
                 : i < SWITCHES ? "spine"
                                : "node",
                 i - (i < LEAVES     ? 0
                      : i < SWITCHES ? LEAVES
                                     : SWITCHES));
        done = fs_fabric_add_device(fabric, name, i < SWITCHES, error) >= 0;
    }
    for (uint32_t i = 0; done && i < WAYS / 2; i++) {
        uint32_t leaf = i / (HOSTS_A_LEAF + SPINES), port = i % (HOSTS_A_LEAF + SPINES);
        bool uplink = port >= HOSTS_A_LEAF;
        struct fs_cable cable = {0};
        cable.ends[!uplink].device = leaf;
        cable.ends[uplink].device =
            uplink ? LEAVES + port - HOSTS_A_LEAF : SWITCHES + leaf * HOSTS_A_LEAF + port;
        snprintf(cable.ends[!uplink].port, FS_PLUG_NAME_SIZE, "swp%u", port + 1);
        snprintf(cable.ends[uplink].port, FS_PLUG_NAME_SIZE, uplink ? "swp%u" : "eth1", leaf + 1);
        done = fs_fabric_add_cable(fabric, &cable, error);
    }
    return done;
}

/* Whether traffic goes from one way into the other. Once it goes down, it never goes up again. */
static bool feeds(const struct world *world, uint32_t way, uint32_t next)
{
    uint32_t middle = fs_way_to(world->fabric, way)->device;
    return middle < SWITCHES && middle == fs_way_from(world->fabric, next)->device &&
           next != (way ^ 1) && (way % 2 == 0 || next % 2 == 1);
}

static void jam(struct world *world, uint32_t way)
{
    if (world->ways[way].jammed)
        return;
    world->ways[way].jammed = true;
    for (uint32_t feeder = 0; feeder < WAYS; feeder++)
        if (feeds(world, feeder, way))
            jam(world, feeder);
}

static void jam_feeders(struct world *world, uint32_t way)
{
    jam(world, way);
    world->ways[way].jammed = false;
}

static void strike(struct world *world, double since)
{
    struct way *uplink = &world->ways[BAD_UPLINK];
    switch (world->options.fault) {
    case HOST_STORM:
        jam(world, BAD_HOST + 1);
        break;
    case STUCK_SWITCH:
        for (uint32_t leaf = 0; leaf < LEAVES; leaf++)
            jam(world, WAY_UP(leaf, HOSTS_A_LEAF + 1));
        break;
    case FADING:
        uplink->dbm -= fmin(since / 100, 6);
        if (since < 500)
            break;
        uplink->errors += 90000;
        uplink->drops += 400000;
        world->ways[WAY_UP(2, HOSTS_A_LEAF + 1) + 1].errors += 30000; /* cut through, twice */
        world->ways[WAY_UP(2, 0) + 1].errors += 8000;
        jam_feeders(world, BAD_UPLINK);
        break;
    case INCAST:
        world->ways[BAD_HOST + 1].bytes += 0.9 * LINK_BYTES;
        jam_feeders(world, BAD_HOST + 1);
        break;
    case DEADLOCK:
        for (uint32_t i = 0; i < 4; i++)
            world->ways[WAY_UP(i / 2, HOSTS_A_LEAF + i % 2) + (i / 2 != i % 2)].jammed = true;
        break;
    case DROPS:
        uplink->drops += 2e6;
        break;
    case FLAPS:
        uplink[0].down = uplink[1].down = fmod(since, 300) < 30;
        break;
    default:
        break;
    }
}

/* Bursts have a long tail: most are nothing, and a few pause or drop for most of an interval. */
static double burst(struct world *world, double chance, double most)
{
    return fs_random_unit(&world->random) < chance
               ? floor(pow(most, fs_random_unit(&world->random)))
               : 0;
}

static void pass_interval(struct world *world, double now)
{
    for (struct way *way = world->ways; way < world->ways + WAYS; way++) {
        way->jammed = way->down = false;
        way->dbm = -1 + 0.5 * fs_random_unit(&world->random) - burst(world, 0.002, 8);
    }
    if (now > world->options.from && now <= world->options.until)
        strike(world, now - world->options.from);
    bool checkpoint = fmod(now, 1800) < 120;
    for (struct way *way = world->ways; way < world->ways + WAYS; way++) {
        double load = way->jammed  ? 0.003
                      : checkpoint ? 0.005
                                   : 0.25 + 0.4 * fs_random_unit(&world->random);
        way->bytes += floor(load * LINK_BYTES);
        way->pauses +=
            way->jammed ? STORM_PAUSES : burst(world, checkpoint ? 0.05 : 0.7, 4 * STORM_PAUSES);
        way->marks += burst(world, 0.5, 1e6);
        way->drops += burst(world, 0.1, 1e6);
        way->errors += burst(world, 0.001, 30);
    }
}

static bool look_at_port(const struct world *world, uint32_t way, struct fs_view *view,
                         struct fs_error *error)
{
    const struct way *out = &world->ways[way], *in = &world->ways[way ^ 1];
    const char *name = fs_way_from(world->fabric, way)->port;
    int port = fs_view_port(view, name, error);
    if (port < 0)
        return false;
    FS_COPY(view->ports[port].name, name);
    const struct {
        uint8_t signal;
        int8_t number;
        double value;
    } values[] = {{FS_SWITCH_RX_BYTES, -1, in->bytes},
                  {FS_SWITCH_TX_BYTES, -1, out->bytes},
                  {FS_SWITCH_PAUSE_RX_FRAMES, 3, out->pauses},
                  {FS_SWITCH_PAUSE_TX_FRAMES, 3, in->pauses},
                  {FS_SWITCH_ECN_MARKS, 3, out->marks},
                  {FS_SWITCH_TX_DISCARDS, -1, out->drops},
                  {FS_SWITCH_CRC_ERRORS, -1, in->errors},
                  {FS_SWITCH_LINK_UP, -1, !out->down},
                  {FS_SWITCH_LINK_GBPS, -1, 400},
                  {FS_SWITCH_RX_DBM, 1, in->dbm},
                  {FS_SWITCH_TX_DBM, 1, 1}};
    bool done = true;
    for (size_t i = 0; done && i < FS_COUNT(values); i++) {
        struct fs_value value = {.level = values[i].value,
                                 .port = (uint32_t)port,
                                 .signal = values[i].signal,
                                 .number = values[i].number};
        if (!fs_switch_signal_is_level(value.signal))
            value.count = (uint64_t)values[i].value;
        done = !(view->head.subjects & fs_signal_subject(value.signal)) ||
               fs_view_add_value(view, value, error);
    }
    return done;
}

static bool read_switch(const struct world *world, struct fs_tracker *tracker, double now,
                        struct fs_watched *watched, struct fs_samples *samples,
                        struct fs_error *error)
{
    if (tracker->owner == world->options.unread)
        return fs_tracker_miss(tracker, START + now, "it is silent", watched, samples) ||
               FS_NO_MEMORY(error);
    bool optics = watched->switches[tracker->owner].reads % 4 == 0;
    struct fs_view view = {
        .head = {.at = START + now + tracker->owner,
                 .clock = (uint64_t)((now + 1) * 1e9),
                 .subjects = FS_SUBJECT_COUNTERS | (optics ? FS_SUBJECT_OPTICS : 0)}};
    bool done = true;
    for (uint32_t way = 0; done && way < WAYS; way++)
        done = fs_way_from(world->fabric, way)->device != tracker->owner ||
               look_at_port(world, way, &view, error);
    done = done && (fs_tracker_take(tracker, &view, watched, samples) || FS_NO_MEMORY(error));
    fs_view_clear(&view);
    return done;
}

static bool watch(struct world *world, struct fs_store *store, int64_t run_id,
                  struct fs_error *error)
{
    struct fs_watched watched = {0};
    struct fs_samples samples = {0};
    struct fs_tracker trackers[SWITCHES] = {0};
    bool done = true;
    for (uint32_t i = 0; done && i < SWITCHES; i++) {
        done = fs_watched_add_switch(&watched, world->fabric->devices[i].name) >= 0 ||
               FS_NO_MEMORY(error);
        trackers[i].owner = i;
        if (done) {
            FS_COPY(watched.switches[i].access, "simulation");
            watched.switches[i].interval = INTERVAL;
        }
    }
    for (int now = 0; done && now <= world->options.seconds; now += INTERVAL) {
        pass_interval(world, now);
        for (int i = 0; done && i < SWITCHES; i++)
            done = read_switch(world, &trackers[i], now, &watched, &samples, error);
    }
    done = done && fs_store_add_samples(store, run_id, &watched, &samples, error);
    for (int i = 0; i < SWITCHES; i++)
        fs_tracker_clear(&trackers[i]);
    fs_watched_clear(&watched);
    free(samples.items);
    return done;
}

int main(int argc, char **argv)
{
    static const struct fs_option_group groups[] = {{"Options", table, 0}, {0}};
    static const struct fs_command command = {"watchsim [OPTIONS]", "Stores a simulated watch.",
                                              groups, "  watchsim --fault fading --db watch.db\n",
                                              0};
    static struct world world;
    struct fs_arguments arguments = {0};
    struct fs_error error;
    struct fs_store *store = NULL;
    struct fs_run *run = fs_run_create(0, 0, &error);
    bool done = run && fs_options_parse(&command, argc, argv, &world.options, &arguments, &error);
    if (done && arguments.help) {
        fs_options_help(&command, stdout);
    } else if (done) {
        run->source = FS_SOURCE_SIMULATION;
        run->mode = FS_MODE_WATCH;
        run->started_at = START;
        run->finished = true;
        world.fabric = &run->fabric;
        world.random = (uint64_t)world.options.seed;
        done = build(&run->fabric, &error) &&
               (store = fs_store_open(world.options.db, FS_STORE_CREATE, &error)) &&
               fs_store_add_run(store, run, &error) && watch(&world, store, run->id, &error);
    }
    fs_store_close(store);
    fs_run_destroy(run);
    if (!done)
        fprintf(stderr, "watchsim: %s\n", error.text);
    return done ? FS_EXIT_OK : FS_EXIT_USAGE;
}
