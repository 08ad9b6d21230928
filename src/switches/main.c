/* fabsweep-switches: the one program that reaches the switches, and holds their secrets. */
#include <sys/prctl.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "present/verdict.h"
#include "store/catalog.h"
#include "switches/attach.h"
#include "switches/discover.h"
#include "switches/watch.h"
#include "text/json.h"
#include "text/program.h"
#include "topology/fabric_file.h"
#include "verdict/switches.h"

struct values {
    struct fs_access_options access;
    const char *db, *run, *out, *prometheus, *from;
    struct fs_paths fabric;
    double seconds, interval, sustain;
    bool json, beside_sweep;
};

/* All zero is empty. */
struct stored {
    struct fs_store *store;
    struct fs_run *run;
    struct fs_verdict *verdict;
};

static void close_stored(struct stored *stored)
{
    fs_verdict_destroy(stored->verdict);
    fs_run_destroy(stored->run);
    fs_store_close(stored->store);
}

#define AT(field) offsetof(struct values, field)

static enum fs_exit_code discover(const void *context, const struct fs_arguments *arguments,
                                  struct fs_error *error)
{
    (void)arguments;
    const struct values *values = context;
    struct fs_access access = {0};
    struct fs_discovery found = {0};
    bool done =
        fs_access_open(&access, &values->access, error) && fs_discover(&access, &found, error) &&
        (found.fabric.cable_count > 0 ||
         FS_FAIL(error, "no switch has an LLDP neighbour; turn LLDP on, and let it be read")) &&
        fs_discovery_write(&found, values->out, error);
    if (done)
        fs_say("read %zu of %zu switches, and found %zu cable%s",
               access.target_count - found.unread, access.target_count, found.fabric.cable_count,
               fs_plural(found.fabric.cable_count));
    enum fs_exit_code code = done && found.unread ? FS_EXIT_ATTENTION : fs_exit_for(done);
    fs_discovery_clear(&found);
    fs_access_clear(&access);
    return code;
}

static volatile sig_atomic_t ending;

static void end_watch(int number)
{
    ending = number;
}

/* The first signal ends the watch in good order, and a second at once. */
static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = end_watch, .sa_flags = (int)SA_RESETHAND};
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < FS_COUNT(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
}

/* Without the writer's lock, so that a day's watch keeps no sweep out. */
static struct fs_store *open_beside_sweeps(const char *path, struct fs_error *error)
{
    if (access(path, F_OK) != 0) {
        struct fs_store *made = fs_store_open(path, FS_STORE_CREATE, error);
        if (!made)
            return NULL;
        fs_store_close(made);
    }
    return fs_store_open(path, FS_STORE_ANNOTATE, error);
}

static bool find_cabling(const struct values *values, struct fs_access *access, struct fs_run *run,
                         struct fs_error *error)
{
    struct fs_discovery found = {0};
    bool done =
        fs_discover(access, &found, error) && (!values->out || found.fabric.cable_count == 0 ||
                                               fs_discovery_write(&found, values->out, error));
    if (done && values->fabric.count == 0) {
        run->fabric = found.fabric;
        found.fabric = (struct fs_fabric){0};
    }
    fs_discovery_clear(&found);
    return done;
}

static bool record_watch(const struct values *values, struct fs_access *access,
                         struct stored *loaded, struct fs_error *error)
{
    struct fs_run *run = loaded->run;
    if ((values->fabric.count > 0 && !fs_fabric_read(&values->fabric, &run->fabric, error)) ||
        (values->out && !fs_check_output(values->out, values->db, error)) ||
        (values->prometheus && !fs_check_output(values->prometheus, values->db, error)) ||
        !find_cabling(values, access, run, error))
        return false;
    run->source = FS_SOURCE_SWITCHES;
    run->mode = FS_MODE_WATCH;
    run->started_at = fs_wall_time();
    if (!fs_facts_set(&run->settings, FS_SUSTAIN_SETTING, "%g", values->sustain))
        return FS_NO_MEMORY(error);
    catch_signals();
    if (!fs_store_add_run(loaded->store, run, error))
        return false;
    /* fabsweep-launch waits for this line. */
    fs_say("watching %zu switch%s and %zu cable%s, every %s", access->target_count,
           access->target_count == 1 ? "" : "es", run->fabric.cable_count,
           fs_plural(run->fabric.cable_count), fs_duration_text(values->interval).text);
    struct fs_watch_plan plan = {values->seconds, values->interval, values->prometheus, &ending};
    run->finished = fs_watch_switches(access, &plan, loaded->store, run->id, error);
    return run->finished && fs_store_update_run(loaded->store, run, error);
}

static bool print_verdict(const struct values *values, struct stored *loaded,
                          struct fs_error *error)
{
    struct fs_run *run = fs_store_load_run(loaded->store, loaded->run->id, error);
    fs_run_destroy(loaded->run);
    loaded->run = run;
    loaded->verdict = run ? fs_verdict_load(loaded->store, run, NULL, error) : NULL;
    if (!loaded->verdict)
        return false;
    if (values->json)
        return fs_json_print(fs_verdict_json(loaded->verdict, run), stdout, error);
    fs_verdict_print(loaded->verdict, run, stdout);
    return true;
}

static enum fs_exit_code watch(const void *context, const struct fs_arguments *arguments,
                               struct fs_error *error)
{
    (void)arguments;
    const struct values *values = context;
    if (values->beside_sweep)
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    struct fs_access access = {.hurried = values->beside_sweep};
    struct stored loaded = {0};
    bool done = fs_access_open(&access, &values->access, error) &&
                (values->seconds > 0 || FS_FAIL(error, "watch needs --for TIME")) &&
                (loaded.run = fs_run_create(0, 0, error)) &&
                (loaded.store = open_beside_sweeps(values->db, error)) &&
                record_watch(values, &access, &loaded, error) &&
                print_verdict(values, &loaded, error);
    enum fs_exit_code code = done ? fs_verdict_exit_code(loaded.verdict) : FS_EXIT_USAGE;
    close_stored(&loaded);
    fs_access_clear(&access);
    return code;
}

static struct fs_run *newest_watch(struct fs_store *store, struct fs_error *error)
{
    struct fs_run *run = fs_store_load_header(store, FS_NEWEST_RUN, error);
    if (!run || run->mode == FS_MODE_WATCH)
        return run;
    fs_run_destroy(run);
    fs_error_set(error, "--from takes a database that holds only watches");
    return NULL;
}

static enum fs_exit_code attach(const void *context, const struct fs_arguments *arguments,
                                struct fs_error *error)
{
    (void)arguments;
    const struct values *values = context;
    struct stored from = {0}, to = {0};
    int64_t run_id;
    bool done = (values->from || FS_FAIL(error, "attach needs --from FILE")) &&
                (from.store = fs_store_open(values->from, FS_STORE_READ, error)) &&
                (from.run = newest_watch(from.store, error)) &&
                (to.store = fs_store_open(values->db, FS_STORE_ANNOTATE, error)) &&
                fs_store_find_run(to.store, values->run, &run_id, error) &&
                (to.run = fs_store_load_header(to.store, run_id, error)) &&
                (to.run->mode != FS_MODE_WATCH || FS_FAIL(error, "--run must be a sweep")) &&
                fs_attach_samples(from.store, from.run->id, to.store, to.run->id, error);
    close_stored(&from);
    close_stored(&to);
    return fs_exit_for(done);
}

static const struct fs_option discover_options[] = {
    {"out", FS_OPTION_TEXT, AT(out), "FILE", "where the cabling goes", .fallback = "-"},
    {0},
};

static const struct fs_option watch_options[] = {
    {"for", FS_OPTION_SECONDS, AT(seconds), "TIME", "how long to watch; a signal ends it sooner",
     .min = 0.001, .max = 366 * 86400},
    {"interval", FS_OPTION_SECONDS, AT(interval), "TIME", "between two reads of a switch",
     .min = 0.1, .max = 3600, .fallback = "15s"},
    {"sustain", FS_OPTION_SECONDS, AT(sustain), "TIME", "how long a symptom must last to count",
     .min = 1, .max = 86400, .fallback = "60s"},
    {"fabric", FS_OPTION_PATHS, AT(fabric), "FILE...",
     .help = "follow pauses through this cabling, in place of what is discovered"},
    {"out", FS_OPTION_TEXT, AT(out), "FILE", .help = "also write the discovered cabling here"},
    {"prometheus", FS_OPTION_TEXT, AT(prometheus), "FILE",
     .help = "keep the latest values in this file, for node_exporter's textfile collector"},
    {"db", FS_OPTION_TEXT, AT(db), "FILE", "the database", .fallback = "sweep.db"},
    {"beside-sweep", FS_OPTION_FLAG, AT(beside_sweep),
     .help = "wait for no slow switch, go on if none answers, and end with the parent process"},
    {"json", FS_OPTION_FLAG, AT(json), .help = "print the verdict as JSON"},
    {0},
};

static const struct fs_option attach_options[] = {
    {"from", FS_OPTION_TEXT, AT(from), "FILE", .help = "the database that `watch` wrote"},
    {"db", FS_OPTION_TEXT, AT(db), "FILE", "the sweep's database", .fallback = "sweep.db"},
    {"run", FS_OPTION_TEXT, AT(run), "ID", .help = "its number or label (default: the newest)"},
    {0},
};

static const struct fs_subcommand discover_subcommand = {
    .name = "discover",
    .brief = "write the cabling as a file that --fabric reads",
    .command = {.usage =
                    "fabsweep-switches discover --snmp LIST | --gnmi LIST | --infiniband [OPTIONS]",
                .summary = "Asks the switches how they are cabled. Exits 0, 3 if some were not "
                           "read, and 2 on an error.",
                .groups = (const struct fs_option_group[]){{"Switches", fs_access_option_table,
                                                            AT(access)},
                                                           {"Output", discover_options, 0},
                                                           {0}},
                .examples =
                    "  fabsweep-switches discover --snmp 'leaf[1-8],spine[1-4]' --out fabric.json\n"
                    "  fabsweep-switches discover --infiniband --out fabric.json\n"},
    .values_size = sizeof(struct values),
    .run = discover,
};

static const struct fs_subcommand watch_subcommand = {
    .name = "watch",
    .brief = "sample pauses, queues, optics and drops, and say what lasted",
    .command =
        {.usage = "fabsweep-switches watch --snmp LIST | --gnmi LIST | --infiniband --for TIME "
                  "[OPTIONS]",
         .summary = "Stores the switches' counters as a run, and prints its verdict. Exits "
                    "0, 3 with findings, and 2\non an error.",
         .groups =
             (const struct fs_option_group[]){{"Switches", fs_access_option_table, AT(access)},
                                              {"Watching", watch_options, 0},
                                              {0}},
         .examples =
             "  fabsweep-switches watch --gnmi @switches.txt --ca ca.pem --for 8h --db sweep.db\n"},
    .values_size = sizeof(struct values),
    .run = watch,
};

static const struct fs_subcommand attach_subcommand = {
    .name = "attach",
    .brief = "add a watch's samples to a sweep, as fabsweep-launch does",
    .command = {.usage = "fabsweep-switches attach --from FILE [OPTIONS]",
                .summary = "Copies the newest watch's samples into a sweep that ran meanwhile.",
                .groups = (const struct fs_option_group[]){{"Databases", attach_options, 0}, {0}},
                .examples = "  fabsweep-switches attach --from watch.db --db sweep.db\n"},
    .values_size = sizeof(struct values),
    .run = attach,
};

int main(int argc, char **argv)
{
    static const struct fs_subcommand *const subcommands[] = {
        &discover_subcommand, &watch_subcommand, &attach_subcommand};
    static const struct fs_program program = {
        .name = "fabsweep-switches",
        .summary = "Reads the switches. It never sets anything, and never clears a counter.",
        .examples = "  fabsweep-switches discover --snmp 'leaf[1-8],spine[1-4]' --out fabric.json\n"
                    "  fabsweep-switches watch --infiniband --for 1h --db sweep.db\n",
        .subcommands = subcommands,
        .subcommand_count = FS_COUNT(subcommands)};
    return (int)fs_program_run(&program, argc, argv);
}
