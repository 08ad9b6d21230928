#include "engine/agent.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "engine/affinity.h"
#include "engine/management.h"
#include "rails/choice.h"

#define LOCK_PATIENCE (2 * FS_SECOND)   /* for a killed sweep to finish dying */
#define SEAT_PATIENCE (120 * FS_SECOND) /* the owner has given the port up by then */
#define QUIET_AFTER_LOAD (50 * FS_MILLISECOND)

/* An abstract socket name holds across users, needs no file, and dies with its process. */
static void lock_port(struct fs_agent *agent)
{
    struct fs_port_info *port = &agent->port.info;
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "fabsweep/%s/%u", fs_port_name(port),
             port->number);
    socklen_t length =
        (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name.sun_path + 1));
    agent->lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    uint64_t deadline = fs_now() + LOCK_PATIENCE;
    while (bind(agent->lock, (struct sockaddr *)&name, length) != 0) {
        if (errno != EADDRINUSE || fs_now() > deadline) {
            fs_port_set_aside(port, FS_PORT_UNUSABLE, "port-locked",
                              "cannot take %s: %s; wait for the other sweep on this host to end",
                              fs_port_name(port), strerror(errno));
            return;
        }
        fs_sleep(50 * FS_MILLISECOND);
    }
}

static void set_aside_for_error(struct fs_agent *agent, const struct fs_error *error)
{
    fs_port_set_aside(&agent->port.info, FS_PORT_UNUSABLE, "local-error", "%s: %s",
                      fs_port_name(&agent->port.info), error->text);
}

static void take_inventory(void *context)
{
    struct fs_agent *agent = context;
    struct fs_error error;
    if (agent->measurement.probe &&
        !fs_probe_inventory(agent->measurement.probe, &agent->port, &error))
        set_aside_for_error(agent, &error);
    if (agent->host->inside && !fs_inside_describe(agent->host->inside, &agent->port))
        set_aside_for_error(agent, &(struct fs_error){"out of memory"});
}

static void read_links(void *context)
{
    const struct fs_agent *agent = context;
    fs_inside_read_links(agent->host->inside, &agent->port, agent->target);
}

/* A port that cannot reach its GPU is set aside: host memory would pass for what it is not. */
static struct fs_endpoint *open_endpoint(const struct fs_agent_host *host, struct fs_port *port,
                                         bool spin)
{
    struct fs_endpoint *endpoint = host->transport->open(host->options, port, spin);
    struct fs_refusal refusal;
    if (!endpoint || !host->inside || host->moves_buffers ||
        fs_inside_place(host->inside, host->transport, endpoint, port,
                        fs_inside_gpu_of(host->inside, port), &refusal))
        return endpoint;
    fs_port_set_aside(&port->info,
                      fs_refusal_is_busy(refusal.cause) ? FS_PORT_BUSY : FS_PORT_UNUSABLE,
                      refusal.cause, "%s", refusal.why.text);
    host->transport->close(endpoint);
    return NULL;
}

/* Only the first seat spins: it is given the port's heaviest sending. */
static void open_seat(void *context)
{
    struct fs_agent *seat = context;
    struct fs_port *port = &seat->seats[0]->port;
    fs_pin_near(seat->host->options->sysfs_root, &port->info);
    seat->endpoint = open_endpoint(seat->host, port, false);
}

/* One at a time, since each may write to the port. */
static void open_seats(struct fs_agent *agent)
{
    for (unsigned i = 1; i < agent->host->seat_count && agent->seats[i - 1]->endpoint; i++) {
        fs_lane_run(&agent->seats[i]->traffic, open_seat);
        if (!fs_lane_wait(&agent->seats[i]->traffic, fs_now() + SEAT_PATIENCE))
            return;
    }
}

static void open_port(void *context)
{
    static const char *const pinned[] = {"unknown", "yes", "no"};
    struct fs_agent *agent = context;
    const struct fs_agent_host *host = agent->host;
    struct fs_port *port = &agent->port;
    struct fs_error error = {"out of memory"};

    enum fs_pinning pinning = fs_pin_near(host->options->sysfs_root, &port->info);
    if (fs_facts_set(&port->facts, "numa_pinned", "%s", pinned[pinning]))
        agent->measurement.probe = fs_probe_open(host->probes, &port->info, &error);
    if (!agent->measurement.probe)
        set_aside_for_error(agent, &error);
    agent->measurement.sampled_at = fs_now();
    take_inventory(agent);
    if (agent->measurement.probe && !fs_management_describe(agent->measurement.probe, port))
        set_aside_for_error(agent, &(struct fs_error){"out of memory"});
    if (fs_port_ruled_out(port))
        return;

    bool loopback = fs_facts_equal(&port->facts, "loopback", "yes");
    if (port->info.state == FS_PORT_OK && host->locks_ports && !loopback)
        lock_port(agent);
    /* Asked after pinning: spinners that share a core would each read half the rate. */
    bool spin = fs_allowed_cores(host->options->sysfs_root) > host->traffic_threads;
    if (port->info.state == FS_PORT_OK && !host->passive)
        agent->endpoint = open_endpoint(host, port, spin);
    if (agent->endpoint && host->inside) {
        agent->target = fs_inside_gpu_of(host->inside, port);
        agent->measurement.under_load = read_links;
        agent->measurement.context = agent;
    }
    open_seats(agent);
}

static void destroy_link(const struct fs_agent *agent, struct fs_link **link)
{
    if (*link)
        agent->host->transport->destroy(*link);
    *link = NULL;
}

static bool stop_seat(struct fs_agent *seat, uint64_t deadline)
{
    fs_agent_order(seat, FS_ORDER_ABANDON);
    return fs_lane_stop(&seat->traffic, deadline) && fs_lane_stop(&seat->setup, deadline);
}

static void free_seat(struct fs_agent *agent)
{
    destroy_link(agent, &agent->next);
    destroy_link(agent, &agent->current);
    destroy_link(agent, &agent->retired);
    if (agent->endpoint)
        agent->host->transport->close(agent->endpoint);
    if (agent->lock >= 0)
        close(agent->lock);
    fs_probe_close(agent->measurement.probe);
    fs_wakeup_close(&agent->measurement.ordered);
    fs_facts_clear(&agent->port.facts);
    free(agent);
}

static struct fs_agent *create_seat(const struct fs_agent_host *host, struct fs_agent *first,
                                    struct fs_error *error)
{
    struct fs_agent *agent = calloc(1, sizeof *agent);
    if (!agent) {
        fs_error_set(error, "out of memory");
        return NULL;
    }
    agent->host = host;
    agent->lock = -1;
    agent->seats[0] = first ? first : agent;
    agent->measurement.transport = host->transport;
    agent->measurement.timeout = fs_nanoseconds(host->options->pair_timeout);
    agent->measurement.progressed = host->progressed;
    agent->measurement.sampled_step = UINT32_MAX;
    if (!fs_wakeup_open(&agent->measurement.ordered, error) ||
        !fs_lane_start(&agent->traffic, agent, host->progressed, error) ||
        !fs_lane_start(&agent->setup, agent, host->progressed, error)) {
        stop_seat(agent, fs_now());
        free_seat(agent);
        return NULL;
    }
    return agent;
}

struct fs_agent *fs_agent_create(const struct fs_agent_host *host, struct fs_port *port,
                                 struct fs_error *error)
{
    struct fs_agent *agent = create_seat(host, NULL, error);
    for (unsigned i = 1; agent && i < host->seat_count; i++) {
        agent->seats[i] = create_seat(host, agent, error);
        if (!agent->seats[i]) {
            fs_agent_destroy(agent, fs_now());
            return NULL;
        }
    }
    if (!agent)
        return NULL;
    agent->port = *port;
    port->facts = (struct fs_facts){0};
    fs_lane_run(&agent->traffic, open_port);
    return agent;
}

bool fs_agent_destroy(struct fs_agent *agent, uint64_t deadline)
{
    size_t count = 0;
    for (; agent && count < FS_MAX_PEERS && agent->seats[count]; count++)
        if (!stop_seat(agent->seats[count], deadline))
            return false;
    while (count > 0)
        free_seat(agent->seats[--count]);
    return true;
}

static void fail_setup(struct fs_agent *agent, enum fs_status status, const struct fs_error *error)
{
    agent->setup_report.status = (uint8_t)status;
    FS_COPY(agent->setup_report.error, error->text);
}

static void move_buffers(void *context)
{
    struct fs_agent *agent = context;
    const struct fs_agent_host *host = agent->host;
    if (fs_inside_place(host->inside, host->transport, agent->endpoint, &agent->port, agent->target,
                        &agent->refusal))
        agent->refusal.cause = NULL;
}

static void prepare_link(void *context)
{
    struct fs_agent *agent = context;
    /* Every rank has finished that link's step by now, so its peer needs it no more. */
    destroy_link(agent, &agent->retired);
    agent->setup_report = (struct fs_setup_report){0};
    if (!agent->spec.send && !agent->spec.receive)
        return;
    struct fs_error error = {"the port is not open"};
    if (agent->endpoint)
        agent->next = agent->host->transport->prepare(agent->endpoint, &agent->spec,
                                                      &agent->setup_report.offer, &error);
    if (!agent->next)
        fail_setup(agent, FS_STATUS_LOCAL_ERROR, &error);
}

static void connect_link(void *context)
{
    struct fs_agent *agent = context;
    struct fs_error error;
    uint64_t deadline = fs_now() + agent->measurement.timeout;
    if (agent->next &&
        !agent->host->transport->connect(agent->next, &agent->peer, deadline, &error))
        fail_setup(agent, FS_STATUS_CONNECT_FAILED, &error);
}

static void measure(void *context)
{
    fs_measure(&((struct fs_agent *)context)->measurement);
}

/* Counters that lag must first let go of our own traffic, and then have time to show anyone's. */
static void listen_for_traffic(void *context)
{
    struct fs_agent *agent = context;
    struct fs_probe *probe = agent->measurement.probe;
    agent->foreign_bps = -1;
    if (!probe || fs_facts_equal(&agent->port.facts, "loopback", "yes"))
        return;
    uint64_t lag = fs_probe_lag(probe);
    uint64_t bytes;
    if (agent->has_stepped)
        fs_sleep(lag + QUIET_AFTER_LOAD);
    fs_probe_traffic(probe, &bytes);
    uint64_t started = fs_now();
    fs_sleep(FS_MAX(agent->listen_time, lag + lag / 2));
    if (fs_probe_traffic(probe, &bytes))
        agent->foreign_bps = (double)bytes * 8 / fs_seconds(fs_now() - started);
}

static void trace_routes(void *context)
{
    struct fs_agent *agent = context;
    fs_trace_routes(agent->host->transport, agent->host->options, &agent->port.info,
                    &agent->trace_request, agent->traces);
}

void fs_agent_prepare(struct fs_agent *agent, const struct fs_link_spec *spec)
{
    agent->spec = *spec;
    fs_lane_run(&agent->setup, prepare_link);
}

void fs_agent_move(struct fs_agent *agent, int target)
{
    agent->target = target;
    fs_lane_run(&agent->setup, move_buffers);
}

void fs_agent_connect(struct fs_agent *agent, const struct fs_offer *peer)
{
    agent->peer = *peer;
    fs_lane_run(&agent->setup, connect_link);
}

void fs_agent_begin_step(struct fs_agent *agent, const struct fs_step_spec *step, bool paired)
{
    agent->has_stepped = true;
    agent->retired = agent->current;
    agent->current = agent->next;
    agent->next = NULL;
    struct fs_measurement *measurement = &agent->measurement;
    measurement->step = *step;
    measurement->link = paired ? agent->current : NULL;
    measurement->order = FS_ORDER_PING;
    bool has_work = measurement->probe || measurement->link;
    measurement->progress = has_work ? FS_PROGRESS_PINGING : FS_PROGRESS_BYSTANDER;
    if (has_work)
        fs_lane_run(&agent->traffic, measure);
}

void fs_agent_order(struct fs_agent *agent, enum fs_order order)
{
    if ((int)order <= agent->measurement.order)
        return;
    agent->measurement.order = (int)order;
    fs_wakeup_raise(&agent->measurement.ordered);
}

void fs_agent_listen(struct fs_agent *agent, uint64_t duration)
{
    agent->listen_time = duration;
    fs_lane_run(&agent->traffic, listen_for_traffic);
}

void fs_agent_trace(struct fs_agent *agent, const struct fs_trace_request *request)
{
    agent->trace_request = *request;
    fs_lane_run(&agent->traffic, trace_routes);
}

void fs_agent_take_inventory(struct fs_agent *agent)
{
    fs_lane_run(&agent->traffic, take_inventory);
}
