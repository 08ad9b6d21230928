#include "mpi/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "mpi/nccl.h"
#include "rails/cidr.h"
#include "rails/hca_filter.h"
#include "store/catalog.h"
#include "tcp/tcp.h"
#include "verbs/transport.h"

#define AT(field) offsetof(struct fs_settings, field)
#define DAY 86400

static const struct fs_option sweep_options[] = {
    {"db", FS_OPTION_TEXT, AT(db), "FILE", .help = "the database to add this run to",
     .fallback = "sweep.db"},
    {"label", FS_OPTION_TEXT, AT(label), "TEXT", .help = FS_LABEL_HELP},
    {"transport", FS_OPTION_CHOICE, AT(transport), "rdma|tcp",
     .help = "what to measure; never falls back", .fallback = "rdma", .shapes_results = true},
    {"duration", FS_OPTION_SECONDS, AT(duration), "SECONDS",
     .help =
         "a fixed window for each step and retest; without it a step ends once its readings have "
         "settled, after 0.2 to 5 s, and a retest takes 5 s",
     0.01, 3600, .shapes_results = true},
    {"pattern", FS_OPTION_CHOICE, AT(pattern), "pairs|ring|incast|cross-rail",
     .help = "who writes to whom; an incast can pause other people's traffic", .fallback = "pairs",
     .shapes_results = true},
    {"senders", FS_OPTION_INTEGER, AT(senders), "N",
     .help = "the ports that write to one in an incast", 2, FS_MAX_PEERS, "4",
     .shapes_results = true},
    {"quick", FS_OPTION_FLAG, AT(quick), NULL,
     .help = "find slow ports with a few pairings; most paths are not tested",
     .shapes_results = true},
    {"cables", FS_OPTION_FLAG, AT(cables), NULL,
     .help = "load every port and every cable between switches, instead of every pair"},
    {"no-trace", FS_OPTION_FLAG, AT(no_trace), NULL,
     .help = "send no probes to learn the routes of an Ethernet fabric"},
    {"nodes", FS_OPTION_TEXT, AT(nodes), "LIST",
     .help = "test only these nodes, against a few partners", .shapes_results = true},
    {"partners", FS_OPTION_TEXT, AT(partners), "LIST", .help = "the partners for --nodes",
     .shapes_results = true},
    {"exclude", FS_OPTION_TEXT, AT(exclude), "LIST",
     .help = "leave these nodes out, as in gpu[03-05],gpu9"},
    {"soak", FS_OPTION_SECONDS, AT(soak), "TIME", .help = "repeat the sweep until this time is up",
     0.01, 30 * DAY, .shapes_results = true},
    {"max-time", FS_OPTION_SECONDS, AT(max_time), "TIME",
     .help = "bound the run, and spread the pairs that there is time for evenly", 0.1, 30 * DAY},
    {"rails-at-once", FS_OPTION_INTEGER, AT(rails_at_once), "N",
     .help = "load at most N rails of a node at a time", 1, FS_MAX_RAILS, .shapes_results = true},
    {"max-pairs", FS_OPTION_INTEGER, AT(max_pairs), "N",
     .help = "load at most N pairs of nodes at a time, to spare shared uplinks", 1, FS_MAX_NODES,
     .shapes_results = true},
    {"allow-busy", FS_OPTION_FLAG, AT(allow_busy), NULL,
     .help = "also measure ports that carry other traffic", .shapes_results = true},
    {0},
};

static const struct fs_option traffic_options[] = {
    {"memory", FS_OPTION_CHOICE, AT(engine.memory), "host|gpu",
     .help = "write between host buffers, or between GPUs as NCCL does; never falls back",
     .fallback = "host", .shapes_results = true},
    {"size", FS_OPTION_BYTES, AT(engine.size), "BYTES",
     .help = "the size of a write; without it the size follows the measured rate", 8, 64 << 20,
     .shapes_results = true},
    {"qps", FS_OPTION_INTEGER, AT(engine.qps), "N",
     .help = "QPs, or TCP streams, for each pair; a ring takes NCCL's number, which is 1 unless "
             "NCCL_IB_QPS_PER_CONNECTION is set",
     1, FS_MAX_QPS, "8", .shapes_results = true},
    {"depth", FS_OPTION_INTEGER, AT(engine.depth), "N",
     .help = "the most writes in flight on one QP", 1, 4096, "128", .shapes_results = true},
    {"verify", FS_OPTION_CHOICE, AT(engine.verify), "off|sample|full",
     .help = "check the buffer after each window, or every byte at the cost of speed",
     .fallback = "sample", .shapes_results = true},
    {"connect", FS_OPTION_CHOICE, AT(engine.connect), "auto|rdmacm|mpi",
     .help = "connect with librdmacm, or exchange QP details over MPI", .fallback = "auto"},
    {"traffic-class", FS_OPTION_INTEGER, AT(engine.traffic_class), "N",
     .help = "the whole ToS byte, so DSCP times 4", -1, 255, "0", "NCCL_IB_TC", true},
    {"service-level", FS_OPTION_INTEGER, AT(engine.service_level), "N", .help = "the service level",
     -1, 15, "0", "NCCL_IB_SL", true},
    {"pkey", FS_OPTION_INTEGER, AT(engine.pkey), "N",
     .help = "the P_Key's index, or from 0x8000 up the key itself", 0, 0xffff, "0", "NCCL_IB_PKEY",
     true},
    {"relaxed-ordering", FS_OPTION_CHOICE, AT(relaxed_ordering), "off|on",
     .help = "PCIe relaxed ordering", .fallback = "on",
     .environment = "NCCL_IB_PCI_RELAXED_ORDERING", .shapes_results = true},
    {"ece", FS_OPTION_CHOICE, AT(ece), "off|on",
     .help = "negotiate ECE where the cards can, for adaptive routing and congestion control",
     .fallback = "on", .environment = "NCCL_IB_ECE_ENABLE"},
    {0},
};

static const struct fs_option port_options[] = {
    {"hca", FS_OPTION_TEXT, AT(engine.hca), "LIST",
     .help = "the RDMA ports, as in =mlx5_0,mlx5_3:1", .environment = "NCCL_IB_HCA"},
    {"gid-index", FS_OPTION_INTEGER, AT(engine.gid.index), "N",
     .help = "the RoCE GID; without it each port chooses its own", -1, 255, "-1",
     "NCCL_IB_GID_INDEX"},
    {"address-family", FS_OPTION_CHOICE, AT(address_family), "AF_INET|AF_INET6",
     .help = "the family of the GID to choose", .fallback = "AF_INET",
     .environment = "NCCL_IB_ADDR_FAMILY"},
    {"address-range", FS_OPTION_TEXT, AT(engine.gid.address_range), "CIDR",
     .help = "the subnet of the GID to choose", .environment = "NCCL_IB_ADDR_RANGE"},
    {"roce-version", FS_OPTION_INTEGER, AT(engine.gid.roce_version), "N",
     .help = "the RoCE version of the GID to choose", 1, 2, "2", "NCCL_IB_ROCE_VERSION_NUM"},
    {"interface", FS_OPTION_TEXT, AT(engine.interfaces), "LIST",
     .help = "TCP: interfaces or subnets, one for each rail; without it the default route's, or "
             "loopback "
             "on a single host",
     .shapes_results = true},
    {"rail-map", FS_OPTION_TEXT, AT(rail_map), "FILE",
     .help = "rows of node,device[:port],rail, where neither subnets nor PCI order tell the rails"},
    {"sysfs-root", FS_OPTION_TEXT, AT(engine.sysfs_root), "DIR",
     .help = "where the host's sysfs is mounted", .fallback = "/sys"},
    {"counter-map", FS_OPTION_TEXT, AT(counter_map), "FILE",
     .help = "further counter names, on every node"},
    {0},
};

#define HCA_OPTION (&port_options[0])

static const struct fs_option lone_options[] = {
    {"self-test", FS_OPTION_FLAG, AT(self_test), NULL,
     .help = "write from each card to each NUMA node and GPU of this node, with no mpirun or peer; "
             "exits as `fabsweep verdict` does, within --max-time (10 s)"},
    {0},
};

static const struct fs_option idle_options[] = {
    {"check", FS_OPTION_FLAG, AT(check), NULL,
     .help = "print the inventory and set-up problems, and ping each rail; exits 0 even with "
             "problems, and 2 if it could not look"},
    {"strict", FS_OPTION_FLAG, AT(strict), NULL,
     .help = "make --check exit 3 if it finds a problem"},
    {"capture", FS_OPTION_FLAG, AT(capture), NULL,
     .help = "add all that was read to the facts of --check --json, for fabsweep-launch --prove"},
    {"watch", FS_OPTION_SECONDS, AT(watch), "SECONDS",
     .help = "rank ports by their counters while another job runs", 1, DAY},
    {"dry-run", FS_OPTION_FLAG, AT(dry_run), NULL,
     .help = "print the steps, time and size to expect"},
    {"json", FS_OPTION_FLAG, AT(json), NULL,
     .help = "print the result as JSON, and all else on stderr"},
    {0},
};

static const struct fs_option failure_options[] = {
    {"resume", FS_OPTION_FLAG, AT(resume), NULL,
     .help = "finish an interrupted run; give the same settings again"},
    {"run", FS_OPTION_INTEGER, AT(run), "ID", .help = "the run to resume, if not the newest", 1,
     1e15},
    {"lost", FS_OPTION_TEXT, AT(lost), "LIST",
     .help = "record these hosts as never having started; HOST=NAME adds Slurm's name"},
    {"pair-timeout", FS_OPTION_SECONDS, AT(engine.pair_timeout), "SECONDS",
     .help = "give a pair up after this long with no progress", 0.5, 600, "5"},
    {"node-timeout", FS_OPTION_SECONDS, AT(node_timeout), "SECONDS",
     .help = "drop a node after this long with no answer", 2, 3600, "20"},
    {"start-timeout", FS_OPTION_SECONDS, AT(start_timeout), "SECONDS",
     .help = "give up if MPI has not started by then", 1, DAY, "300"},
    {"supervised", FS_OPTION_FLAG, AT(supervised), NULL,
     .help = "print the status lines that fabsweep-launch reads"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Sweep", sweep_options, 0},      {"Traffic", traffic_options, 0},
    {"Ports", port_options, 0},       {"Verdict", fs_verdict_option_table, AT(verdict)},
    {"One node", lone_options, 0},    {"Without traffic", idle_options, 0},
    {"Failures", failure_options, 0}, {0},
};

const struct fs_command fs_run_command = {
    .usage = "mpirun --map-by node --bind-to none fabsweep-run [OPTIONS]",
    .summary = "Measures every pair of nodes in both directions, retests what looks slow, and "
               "stores it all.",
    .groups = groups,
    .examples = "  fabsweep-launch --hostfile hosts -- --db sweep.db\n"
                "  mpirun --map-by node --bind-to none -np 64 fabsweep-run --db sweep.db --quick\n"
                "  mpirun --map-by node --bind-to none -np 4 fabsweep-run --nodes gpu17 --soak 2m\n"
                "  fabsweep-run --check\n"
                "  fabsweep-run --self-test\n",
};

static const char *find_conflict(const struct fs_settings *settings)
{
    if (settings->check + settings->dry_run + (settings->watch > 0) + settings->resume > 1)
        return "give only one of --check, --watch, --dry-run and --resume";
    if (settings->quick && settings->nodes)
        return "give only one of --quick and --nodes";
    if (settings->cables && settings->nodes)
        return "give only one of --cables and --nodes";
    if (settings->pattern != FS_TRAFFIC_PAIRS &&
        (settings->quick || settings->nodes || settings->cables))
        return "--quick, --nodes and --cables choose pairs, so they do not go with this --pattern; "
               "choose its nodes with the host list or --exclude";
    if (settings->pattern != FS_TRAFFIC_PAIRS && (settings->check || settings->watch > 0))
        return "--check and --watch send no load, so leave out --pattern";
    if (settings->pattern != FS_TRAFFIC_PAIRS && settings->engine.verify == FS_VERIFY_FULL)
        return "--verify full holds rates down, so it would not load the fabric as this --pattern "
               "must";
    if (settings->partners && !settings->nodes)
        return "--partners needs --nodes";
    if ((settings->strict || settings->capture) && !settings->check)
        return "--strict and --capture need --check";
    if (settings->run && !settings->resume)
        return "--run needs --resume";
    if (settings->engine.memory == FS_MEMORY_GPU && settings->transport == FS_TRANSPORT_TCP)
        return "--memory gpu needs RDMA, so leave out --transport tcp";
    if (settings->engine.interfaces && settings->transport != FS_TRANSPORT_TCP)
        return "--interface needs --transport tcp; choose RDMA ports with --hca";
    return NULL;
}

/* For each option that NCCL has a variable for, and that is not at its default. */
static bool note_origins(int argc, char *const *argv, const struct fs_facts *files,
                         struct fs_settings *settings)
{
    bool noted = true;
    for (const struct fs_option_group *group = groups; group->options; group++) {
        for (const struct fs_option *option = group->options; noted && option->name; option++) {
            const char *value = option->environment ? getenv(option->environment) : NULL;
            const char *file = value ? fs_facts_get(files, option->environment) : NULL;
            char buffer[64];
            const char *text =
                fs_option_text(option, (const char *)settings + group->offset, buffer);
            if (option->environment && fs_option_is_given(option, argc, argv))
                noted = fs_facts_set(&settings->origins, option->name, "%s, from the command line",
                                     text);
            else if (value && *value)
                noted = fs_facts_set(&settings->origins, option->name, "%s, from %s in %s", text,
                                     option->environment, file ? file : "the environment");
        }
    }
    return noted;
}

static bool parse_with_nccl(int argc, char *const *argv, struct fs_settings *settings,
                            struct fs_arguments *arguments, struct fs_error *error)
{
    struct fs_facts files = {0};
    bool loaded = fs_nccl_load(&files);
    bool parsed = fs_options_parse(&fs_run_command, argc, argv, settings, arguments, error);
    for (size_t i = 0; !parsed && i < files.count; i++)
        if (strstr(error->text, files.items[i].name) == error->text)
            fs_error_set(error, "%s: %s", files.items[i].value, error->text);
    parsed =
        parsed && ((loaded && note_origins(argc, argv, &files, settings)) || FS_NO_MEMORY(error));
    fs_facts_clear(&files);
    return parsed;
}

/* A self-test has no use for what shapes a sweep, and other defaults for the rest. */
static bool adapt_to_self_test(int argc, char *const *argv, struct fs_settings *settings,
                               struct fs_error *error)
{
    static const char *const refused[] = {"quick",     "cables", "nodes",      "partners",
                                          "exclude",   "soak",   "pattern",    "rails-at-once",
                                          "max-pairs", "check",  "dry-run",    "watch",
                                          "resume",    "lost",   "supervised", "rail-map"};
    static const char *const own[] = {"memory", "max-time", "pair-timeout", "qps", "connect"};
    static const char *const defaults[FS_COUNT(own)] = {"gpu", "10", "0.5", "2", "mpi"};
    for (const struct fs_option_group *group = groups; group->options; group++) {
        for (const struct fs_option *option = group->options; option->name; option++) {
            bool given = fs_option_is_given(option, argc, argv);
            int at = fs_name_index(own, FS_COUNT(own), option->name);
            if (given && fs_name_index(refused, FS_COUNT(refused), option->name) >= 0)
                return FS_FAIL(error, "--self-test tests this node alone, so leave out --%s",
                               option->name);
            if (given && strcmp(option->name, "memory") == 0)
                settings->needs_gpus = settings->engine.memory == FS_MEMORY_GPU;
            if (!given && strcmp(option->name, "db") == 0)
                settings->db = NULL;
            if (!given && at >= 0 && !fs_option_set(option, defaults[at], settings, error))
                return false;
        }
    }
    return (settings->transport == FS_TRANSPORT_RDMA &&
            settings->engine.connect != FS_CONNECT_RDMACM) ||
           FS_FAIL(error, "--self-test connects a card's QPs to themselves, so leave out "
                          "--transport and --connect");
}

static const struct fs_option *option_named(const struct fs_option *table, const char *name)
{
    while (strcmp(table->name, name) != 0)
        table++;
    return table;
}

static bool fit_pattern(int argc, char *const *argv, struct fs_settings *settings,
                        struct fs_error *error)
{
    if (settings->pattern != FS_TRAFFIC_INCAST &&
        fs_option_is_given(option_named(sweep_options, "senders"), argc, argv))
        return FS_FAIL(error, "--senders needs --pattern incast");
    const struct fs_option *qps = option_named(traffic_options, "qps");
    if (settings->pattern != FS_TRAFFIC_RING || fs_option_is_given(qps, argc, argv))
        return true;
    /* More QPs would spread the collisions that a job suffers. */
    const char *nccl = getenv("NCCL_IB_QPS_PER_CONNECTION");
    return fs_option_set(qps, nccl && *nccl ? nccl : "1", settings, error) ||
           FS_FAIL(error, "NCCL_IB_QPS_PER_CONNECTION: %s", error->text);
}

bool fs_settings_parse(int argc, char *const *argv, struct fs_settings *settings,
                       struct fs_arguments *arguments, struct fs_error *error)
{
    if (!parse_with_nccl(argc, argv, settings, arguments, error) ||
        !fit_pattern(argc, argv, settings, error) ||
        (settings->self_test && !adapt_to_self_test(argc, argv, settings, error)))
        return false;
    struct fs_transport_options *engine = &settings->engine;
    engine->gid.ipv6 = settings->address_family != 0;
    engine->relaxed_ordering = settings->relaxed_ordering != 0;
    engine->ece = settings->ece != 0;
    engine->names_all = settings->rail_map || (engine->hca && engine->hca[0] != '^' &&
                                               fs_option_is_given(HCA_OPTION, argc, argv));
    /* NCCL writes -1 for "unset". */
    engine->traffic_class = FS_MAX(engine->traffic_class, 0);
    engine->service_level = FS_MAX(engine->service_level, 0);

    const char *conflict = find_conflict(settings);
    if (conflict)
        return FS_FAIL(error, "%s", conflict);
    if (settings->label && !fs_label_check(settings->label, error))
        return false;
    struct fs_cidr range;
    if (engine->gid.address_range && !fs_cidr_parse(engine->gid.address_range, &range))
        return FS_FAIL(error, "--address-range takes a subnet such as 10.1.0.0/16, not '%s'",
                       engine->gid.address_range);
    return !engine->hca || fs_hca_filter_check(engine->hca, error);
}

const struct fs_transport *fs_settings_transport(const struct fs_settings *settings)
{
    return settings->transport == FS_TRANSPORT_TCP ? &fs_tcp_transport : &fs_verbs_transport;
}

unsigned fs_settings_seats(const struct fs_settings *settings)
{
    if (settings->pattern == FS_TRAFFIC_INCAST)
        return (unsigned)settings->senders;
    return settings->pattern == FS_TRAFFIC_PAIRS ? 1 : 2;
}

bool fs_settings_record(const struct fs_settings *settings, struct fs_facts *facts)
{
    for (const struct fs_option_group *group = groups; group->options; group++) {
        if (group->options == lone_options || group->options == idle_options ||
            group->options == failure_options)
            continue;
        for (const struct fs_option *option = group->options; option->name; option++) {
            char buffer[64];
            const char *text =
                fs_option_text(option, (const char *)settings + group->offset, buffer);
            bool unset = !text || (group->offset == AT(verdict) && strcmp(text, "0") == 0);
            if (!unset && !fs_facts_set(facts, option->name, "%s", text))
                return false;
        }
    }
    return true;
}

bool fs_settings_match(const struct fs_settings *settings, const struct fs_run *run,
                       struct fs_error *error)
{
    for (const struct fs_option_group *group = groups; group->options; group++) {
        for (const struct fs_option *option = group->options; option->name; option++) {
            char buffer[64];
            const char *now =
                fs_option_text(option, (const char *)settings + group->offset, buffer);
            const char *then = fs_facts_get(&run->settings, option->name);
            then = then ? then : option->fallback; /* the run may be older than the option */
            if (option->shapes_results && strcmp(now ? now : "", then ? then : "") != 0)
                return FS_FAIL(error,
                               "cannot resume run %lld with different settings: --%s was %s and is "
                               "now %s; give the same options, or start a new run",
                               (long long)run->id, option->name, then ? then : "unset",
                               now ? now : "unset");
        }
    }
    return true;
}
