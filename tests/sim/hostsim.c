/*
 * fabsweep-run --self-test with simulated cards, on the tree under $HWLOC_FSROOT and --sysfs-root.
 * $HOSTSIM_PATHS names a file with a line for each path, in which the test has worked out its rate:
 *
 *   DEVICE TARGET GBPS [wrong | refused | hangs | slow=READINGS]
 *
 * With slow=, only that many first readings are of half the rate. $HOSTSIM_SEED seeds the noise.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "mpi/progress.h"
#include "mpi/self_test.h"
#include "verbs/devices.h"

#define MOST_PATHS 4096
#define NOISE 0.04
#define TICK FS_MILLISECOND

struct path {
    char device[64], target[32], quirk[32];
    double gbps;
    long slow_readings;
};

struct fs_endpoint {
    char device[64];
    struct path *path;
};

struct loop {
    struct fs_link base;
    struct path *path;
};

static struct path paths[MOST_PATHS];
static size_t path_count;
static uint64_t random_state;

static bool list(const struct fs_transport_options *options, struct fs_port_list *ports,
                 struct fs_error *error)
{
    for (size_t i = 0; i < path_count; i++) {
        if (i > 0 && strcmp(paths[i].device, paths[i - 1].device) == 0)
            continue;
        struct fs_port *port = fs_verbs_add_port(options, ports, paths[i].device, 1, error);
        if (!port)
            return false;
        if (strcmp(paths[i].quirk, "down") == 0)
            fs_port_set_aside(&port->info, FS_PORT_DOWN, "port-down", "its link is down");
    }
    return true;
}

static struct fs_endpoint *open_port(const struct fs_transport_options *options,
                                     struct fs_port *port, bool spin)
{
    (void)options, (void)spin;
    struct fs_endpoint *endpoint = calloc(1, sizeof *endpoint);
    if (endpoint)
        FS_COPY(endpoint->device, port->info.device);
    return endpoint;
}

static bool place(struct fs_endpoint *endpoint, const struct fs_placement *placement,
                  struct fs_facts *facts, struct fs_refusal *refusal)
{
    (void)facts;
    for (struct path *path = paths; path < paths + path_count; path++) {
        endpoint->path = path;
        if (strcmp(path->device, endpoint->device) == 0 &&
            strcmp(path->target, placement->name) == 0 && strcmp(path->quirk, "refused") != 0)
            return true;
    }
    return FS_REFUSE(refusal, "no-gpudirect", "%s cannot register %s", endpoint->device,
                     placement->name);
}

static struct fs_link *prepare(struct fs_endpoint *endpoint, const struct fs_link_spec *spec,
                               struct fs_offer *offer, struct fs_error *error)
{
    (void)offer, (void)error;
    struct loop *loop = malloc(sizeof *loop);
    if (loop)
        *loop = (struct loop){{.spec = *spec}, endpoint->path};
    return (struct fs_link *)loop;
}

static bool connect_link(struct fs_link *link, const struct fs_offer *peer, uint64_t deadline,
                         struct fs_error *error)
{
    (void)link, (void)peer, (void)deadline, (void)error;
    return true;
}

static void destroy(struct fs_link *link)
{
    free(link);
}

static void arm(struct fs_link *link)
{
    while (strcmp(((struct loop *)link)->path->quirk, "hangs") == 0)
        pause();
}

static bool ping(struct fs_link *link, uint64_t deadline)
{
    (void)link, (void)deadline;
    return false;
}

/* The meter is fed times that lie ahead, so a reading takes no time. */
static void pump(struct fs_link *link, struct fs_meter *meter, const struct fs_wakeup *wakeup,
                 uint64_t until)
{
    struct path *path = ((struct loop *)link)->path;
    if (path->gbps == 0) {
        FS_LINK_BREAK(link, "local protection error (status 4, vendor 0x51)");
    } else if (meter->settled) {
        fs_wakeup_wait(wakeup, until);
    } else {
        double gbps = path->gbps * (1 - NOISE * fs_random_unit(&random_state)) /
                      (path->slow_readings-- > 0 ? 2 : 1);
        while (!meter->settled)
            fs_meter_add(meter, meter->latest.time + TICK, (uint64_t)(gbps / 8 * (double)TICK));
    }
}

static void drain(struct fs_link *link, struct fs_meter *meter, uint64_t deadline)
{
    (void)meter, (void)deadline;
    link->checked_bytes = 4096;
    link->corrupt_bytes = strcmp(((struct loop *)link)->path->quirk, "wrong") == 0;
}

static const struct fs_transport simulated = {.meters_at_sender = true,
                                              .is_simulated = true,
                                              .list = list,
                                              .open = open_port,
                                              .place = place,
                                              .prepare = prepare,
                                              .connect = connect_link,
                                              .destroy = destroy,
                                              .arm = arm,
                                              .ping = ping,
                                              .pump = pump,
                                              .drain = drain};

static bool load_paths(const char *name)
{
    FILE *file = name ? fopen(name, "re") : NULL;
    char line[256], gbps[32];
    for (; file && path_count < MOST_PATHS && fgets(line, sizeof line, file); path_count++) {
        struct path *path = &paths[path_count];
        if (sscanf(line, "%63s %31s %31s %31s", path->device, path->target, gbps, path->quirk) < 3)
            break;
        path->gbps = strtod(gbps, NULL);
        if (strncmp(path->quirk, "slow=", 5) == 0)
            path->slow_readings = strtol(path->quirk + 5, NULL, 10);
    }
    return file && fclose(file) == 0;
}

int main(int argc, char **argv)
{
    static struct fs_settings settings;
    struct fs_arguments arguments;
    struct fs_error error = {"cannot read $HOSTSIM_PATHS"};
    if (!load_paths(getenv("HOSTSIM_PATHS")) ||
        !fs_settings_parse(argc, argv, &settings, &arguments, &error)) {
        fs_complain(error.text);
        return FS_EXIT_USAGE;
    }
    const char *seed = getenv("HOSTSIM_SEED");
    random_state = seed ? strtoull(seed, NULL, 10) : 0;
    fs_progress_configure(&settings);
    _exit((int)fs_self_test(&settings, &simulated));
}
