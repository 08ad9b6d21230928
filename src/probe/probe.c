/*
 * A sick card can hold a counter read for minutes, and no system call here takes a time-out. So
 * each job runs on a thread of its own, which the caller stops waiting for at a deadline.
 */
#include "probe/probe.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "probe/capture.h"
#include "probe/inventory.h"

#define SAMPLE_DEADLINE FS_SECOND
#define INVENTORY_DEADLINE (8 * FS_SECOND)
#define BNXT_STATISTICS_PERIOD FS_SECOND
#define JOB_STACK_BYTES ((size_t)512 * 1024)

/* Shared, because a job that is stuck may outlive the host. */
struct shared_map {
    struct fs_counter_map map;
    atomic_uint users;
};

struct fs_probe_host {
    char root[FS_PATH_SIZE];
    struct shared_map *shared;
    bool captures, skips_modules;
};

struct fs_probe {
    struct fs_probe_host host;
    struct fs_port_info port;

    pthread_mutex_t lock;
    pthread_cond_t finished;
    void (*job)(struct fs_probe *probe); /* set while one runs */
    bool abandoned;                      /* closed meanwhile: the job cleans up */

    /* The running job's own; the caller's once it has finished. */
    struct fs_meters meters;
    struct fs_inventory inventory;
    struct fs_delta deltas[FS_MAX_DELTAS];
    size_t delta_count;
    uint64_t found_lag;
    bool meters_opened, out_of_memory;

    /* The caller's own. */
    struct fs_port known; /* what the jobs that ended in time have found */
    uint64_t lag, signals;
    uint64_t bytes_seen[FS_QUANTITY_COUNT];
    bool found; /* the layout, which no later job writes */
    bool missed_sample, missed_traffic, ever_late;
};

static void release(struct shared_map *shared)
{
    if (shared && atomic_fetch_sub(&shared->users, 1) == 1) {
        fs_counter_map_clear(&shared->map);
        free(shared);
    }
}

struct fs_probe_host *fs_probe_host_create(const char *sysfs_root, const char *counter_map,
                                           struct fs_error *error)
{
    struct fs_probe_host *host = calloc(1, sizeof *host);
    if (host)
        host->shared = calloc(1, sizeof *host->shared);
    if (!host || !host->shared) {
        free(host);
        fs_error_set(error, "out of memory");
        return NULL;
    }
    atomic_init(&host->shared->users, 1);
    bool found = fs_sysfs_resolve(sysfs_root ? sysfs_root : "/sys", ".", host->root) ||
                 !sysfs_root || FS_FAIL(error, "the sysfs root %s is not a folder", sysfs_root);
    if (!found || !fs_counter_map_load(&host->shared->map, counter_map, error)) {
        fs_probe_host_destroy(host);
        return NULL;
    }
    return host;
}

void fs_probe_host_skip_modules(struct fs_probe_host *host)
{
    host->skips_modules = true;
}

void fs_probe_host_capture(struct fs_probe_host *host)
{
    host->captures = true;
}

void fs_probe_host_destroy(struct fs_probe_host *host)
{
    if (host)
        release(host->shared);
    free(host);
}

static void destroy(struct fs_probe *probe)
{
    fs_meters_close(&probe->meters);
    fs_facts_clear(&probe->inventory.facts);
    fs_facts_clear(&probe->known.facts);
    release(probe->host.shared);
    pthread_cond_destroy(&probe->finished);
    pthread_mutex_destroy(&probe->lock);
    free(probe);
}

static void *work(void *argument)
{
    struct fs_probe *probe = argument;
    fs_capture_into(probe->host.captures ? &probe->inventory.facts : NULL);
    probe->job(probe);
    pthread_mutex_lock(&probe->lock);
    probe->job = NULL;
    bool abandoned = probe->abandoned;
    pthread_cond_signal(&probe->finished);
    pthread_mutex_unlock(&probe->lock);
    if (abandoned)
        destroy(probe);
    return NULL;
}

static bool start_thread(struct fs_probe *probe)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, JOB_STACK_BYTES);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, work, probe) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

/* False if the job is late, and at once if an earlier one is still stuck. */
static bool run_job(struct fs_probe *probe, void (*job)(struct fs_probe *), uint64_t patience)
{
    uint64_t deadline = fs_now() + patience;
    pthread_mutex_lock(&probe->lock);
    bool done = !probe->job;
    if (done) {
        probe->job = job;
        if (!start_thread(probe)) {
            job(probe);
            probe->job = NULL;
        }
        while (probe->job && fs_wait_until(&probe->finished, &probe->lock, deadline))
            ;
        done = !probe->job;
    }
    pthread_mutex_unlock(&probe->lock);
    if (done) {
        probe->lag = probe->found_lag;
        probe->signals = probe->meters.signals;
    }
    probe->ever_late = probe->ever_late || !done;
    return done;
}

/* Keeps what the job found at once, since the next may never return. False: out of memory. */
static bool look(struct fs_probe *probe, void (*job)(struct fs_probe *))
{
    if (!run_job(probe, job, INVENTORY_DEADLINE))
        return true;
    probe->found = true;
    FS_COPY(probe->known.info.pci, probe->inventory.pci);
    probe->known.info.link_gbps = probe->inventory.link_gbps;
    return !probe->out_of_memory && fs_facts_merge(&probe->known.facts, &probe->inventory.facts);
}

static void basics_job(struct fs_probe *probe)
{
    probe->out_of_memory = !fs_inventory_basics(&probe->inventory, &probe->meters.layout);
}

static void find_job(struct fs_probe *probe)
{
    fs_layout_find(&probe->meters.layout, probe->host.root, &probe->port);
    FS_COPY(probe->inventory.pci, fs_pci_address(probe->meters.layout.card));
}

static void open_job(struct fs_probe *probe)
{
    const struct fs_layout *layout = &probe->meters.layout;
    if (probe->meters_opened)
        return;
    probe->meters_opened = true;
    probe->out_of_memory = !fs_meters_open(&probe->meters, &probe->host.shared->map);
    double lifespan_ms = fs_sysfs_number(layout->port, "hw_counters/lifespan");
    if (lifespan_ms > 0)
        probe->found_lag = (uint64_t)FS_MIN(lifespan_ms, 10000) * FS_MILLISECOND;
    if (strstr(layout->driver, "bnxt") || strstr(probe->port.device, "bnxt"))
        probe->found_lag += BNXT_STATISTICS_PERIOD;
}

struct fs_probe *fs_probe_open(const struct fs_probe_host *host, const struct fs_port_info *port,
                               struct fs_error *error)
{
    struct fs_probe *probe = calloc(1, sizeof *probe);
    if (probe) {
        probe->host = *host;
        probe->port = *port;
        probe->meters.socket = -1;
        atomic_fetch_add(&host->shared->users, 1);
        pthread_mutex_init(&probe->lock, NULL);
        pthread_cond_init(&probe->finished, NULL);
    }
    if (!probe || !look(probe, find_job) || !look(probe, basics_job) || !look(probe, open_job)) {
        fs_probe_close(probe);
        fs_error_set(error, "out of memory");
        return NULL;
    }
    return probe;
}

void fs_probe_close(struct fs_probe *probe)
{
    if (!probe)
        return;
    pthread_mutex_lock(&probe->lock);
    bool stuck = probe->abandoned = probe->job != NULL;
    pthread_mutex_unlock(&probe->lock);
    if (!stuck)
        destroy(probe);
}

static void settings_job(struct fs_probe *probe)
{
    open_job(probe); /* in case a late job had kept it from starting */
    probe->out_of_memory |= !fs_inventory_settings(&probe->inventory, &probe->meters);
    fs_capture_replies(&probe->meters);
}

static void modules_job(struct fs_probe *probe)
{
    probe->out_of_memory = !fs_inventory_modules(&probe->inventory, &probe->meters);
}

bool fs_probe_inventory(struct fs_probe *probe, struct fs_port *port, struct fs_error *error)
{
    if (!look(probe, basics_job) || !look(probe, settings_job) ||
        (!probe->host.skips_modules && !look(probe, modules_job)) ||
        !fs_facts_merge(&port->facts, &probe->known.facts))
        return FS_NO_MEMORY(error);
    if (*probe->known.info.pci)
        FS_COPY(port->info.pci, probe->known.info.pci);
    if (probe->known.info.link_gbps > 0)
        port->info.link_gbps = probe->known.info.link_gbps;
    port->info.signals = probe->signals;
    return !probe->ever_late || fs_facts_set(&port->facts, "counters_late", "yes") ||
           FS_NO_MEMORY(error);
}

bool fs_probe_carries(const struct fs_probe *probe, const char *interface)
{
    return probe->found && fs_layout_carries(&probe->meters.layout, probe->host.root, interface);
}

static void sample_job(struct fs_probe *probe)
{
    probe->delta_count = fs_meters_sample(&probe->meters, probe->deltas);
}

size_t fs_probe_sample(struct fs_probe *probe, struct fs_delta deltas[FS_MAX_DELTAS])
{
    bool missed_before = probe->missed_sample;
    probe->missed_sample = !run_job(probe, sample_job, SAMPLE_DEADLINE);
    if (probe->missed_sample && missed_before)
        return 0;
    if (!probe->missed_sample && !missed_before) {
        memcpy(deltas, probe->deltas, probe->delta_count * sizeof *deltas);
        return probe->delta_count;
    }
    /* A gap starts or ends here. What was counted during it belongs to no one step. */
    size_t count = 0;
    for (unsigned signal = 0; signal < FS_SIGNAL_COUNT; signal++)
        if (probe->signals & FS_SIGNAL_BIT(signal))
            deltas[count++] = (struct fs_delta){.signal = (uint8_t)signal,
                                                .priority = FS_NO_PRIORITY,
                                                .state = FS_DELTA_UNREADABLE};
    return count;
}

uint64_t fs_probe_lag(const struct fs_probe *probe)
{
    return probe->lag;
}

static void traffic_job(struct fs_probe *probe)
{
    fs_meters_read_bytes(&probe->meters);
}

/* Drivers differ in which of these counts include which others, so the largest stands for all. */
bool fs_probe_traffic(struct fs_probe *probe, uint64_t *bytes)
{
    bool missed_before = probe->missed_traffic;
    probe->missed_traffic = !run_job(probe, traffic_job, SAMPLE_DEADLINE);
    if (probe->missed_traffic)
        return false;
    bool known = false;
    uint64_t most = 0;
    for (unsigned quantity = FS_WIRE_RX_BYTES; quantity <= FS_NET_TX_BYTES; quantity++) {
        uint64_t total;
        known = fs_meters_total(&probe->meters, quantity, FS_ANY, FS_ANY, &total) || known;
        most = FS_MAX(most, total - probe->bytes_seen[quantity]);
        probe->bytes_seen[quantity] = total;
    }
    if (!known || missed_before)
        return false;
    *bytes = most;
    return true;
}
