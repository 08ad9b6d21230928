#include "mpi/worker.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "config.h"
#include "engine/affinity.h"
#include "engine/agent.h"
#include "mpi/identity.h"
#include "plan/window.h"

#define ORPHAN_TIME (3 * FS_SECOND)      /* of silence, before the load stops */
#define OVERTIME (60 * FS_SECOND)        /* past the window, before it stops unasked */
#define TALLY_DELAY (5 * FS_MILLISECOND) /* lets a node's ports share one message */

/* A reply that is due once every agent's lane has done its part. */
struct debt {
    bool owed;
    enum fs_message_type type;
    uint64_t deadline;
};

struct fs_worker {
    struct fs_post *post;
    const struct fs_settings *settings;
    struct fs_transport_options options;
    struct fs_probe_host *probes;
    struct fs_agent_host host;
    struct fs_agent *agents[FS_MAX_PORTS];
    struct fs_port_info listed[FS_MAX_PORTS];
    struct fs_ports_reply ports;
    struct debt setup, traffic;

    struct fs_step_spec step;
    uint64_t loaded_at; /* 0 while no load is on */
    struct fs_tally told;
    bool has_told;
    uint64_t tally_due;
};

struct fs_worker *fs_worker_create(struct fs_post *post, struct fs_wakeup *wakeup,
                                   const struct fs_settings *settings, const char *problem)
{
    struct fs_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return NULL;
    worker->post = post;
    worker->settings = settings;
    worker->options = settings->engine;
    worker->host = (struct fs_agent_host){
        .transport = fs_settings_transport(settings),
        .options = &worker->options,
        .progressed = wakeup,
        .seat_count = fs_settings_seats(settings),
        .passive = settings->watch > 0,
    };

    const char version[FS_VERSION_SIZE] = PACKAGE_VERSION;
    struct fs_hello hello = {0};
    fs_identify(&hello);
    FS_COPY(hello.node.detail, problem);
    struct fs_message *message = fs_message_create(0, FS_MESSAGE_HELLO);
    FS_PUT(message, version);
    FS_PUT(message, hello);
    fs_post_send(post, message);
    return worker;
}

static unsigned seats_in(const struct fs_worker *worker, enum fs_message_type type)
{
    return type >= FS_MESSAGE_PREPARE && type <= FS_MESSAGE_RESULTS ? worker->host.seat_count : 1;
}

static void order_port(struct fs_agent *agent, enum fs_order order)
{
    for (unsigned seat = 0; seat < agent->host->seat_count; seat++)
        fs_agent_order(agent->seats[seat], order);
}

static void order_all(struct fs_worker *worker, enum fs_order order)
{
    for (size_t i = 0; i < worker->ports.count; i++)
        order_port(worker->agents[i], order);
}

void fs_worker_destroy(struct fs_worker *worker)
{
    if (!worker)
        return;
    order_all(worker, FS_ORDER_ABANDON);
    uint64_t deadline = fs_now() + 2 * FS_SECOND;
    bool unused = true;
    for (size_t i = 0; i < worker->ports.count; i++)
        unused &= fs_agent_destroy(worker->agents[i], deadline);
    if (!unused)
        return;
    fs_inside_close(worker->host.inside);
    fs_probe_host_destroy(worker->probes);
    free(worker);
}

static void owe(struct fs_worker *worker, struct debt *debt, enum fs_message_type type)
{
    uint64_t patience = fs_port_patience(worker->settings, type);
    *debt = (struct debt){true, type, fs_post_time(worker->post) + patience};
}

static bool start_agents(struct fs_worker *worker, const struct fs_open_request *request,
                         struct fs_port_list *list, struct fs_error *error)
{
    const struct fs_settings *settings = worker->settings;
    worker->options.one_host = request->one_host;
    worker->probes = fs_probe_host_create(worker->options.sysfs_root, settings->counter_map, error);
    if (!worker->probes || !worker->host.transport->list(&worker->options, list, error))
        return false;

    if (settings->capture)
        fs_probe_host_capture(worker->probes);
    if (worker->options.memory == FS_MEMORY_GPU && !worker->host.passive &&
        !(worker->host.inside = fs_inside_open(worker->options.sysfs_root, list, error)))
        return false;
    size_t threads = 0;
    for (size_t i = 0; i < list->count; i++)
        threads += list->ports[i].info.state == FS_PORT_OK;
    unsigned cores = fs_allowed_cores(worker->options.sysfs_root);
    worker->ports.few_cores = cores < threads && cores < sysconf(_SC_NPROCESSORS_ONLN);
    worker->host.traffic_threads = (unsigned)threads * request->ranks_on_host;
    worker->host.probes = worker->probes;
    worker->host.locks_ports =
        request->first_on_host && !settings->check && !settings->dry_run && !worker->host.passive;
    for (size_t i = 0; i < list->count; i++) {
        worker->listed[i] = list->ports[i].info;
        worker->agents[i] = fs_agent_create(&worker->host, &list->ports[i], error);
        if (!worker->agents[i])
            return false;
        worker->ports.count++;
    }
    return true;
}

static void open_ports(struct fs_worker *worker, struct fs_message *message)
{
    struct fs_open_request request;
    FS_TAKE(message, request);
    struct fs_error error = {"out of memory"};
    struct fs_port_list *list = calloc(1, sizeof *list);
    if (!list || !start_agents(worker, &request, list, &error))
        FS_COPY(worker->ports.problem, error.text);
    for (size_t i = 0; list && i < list->count; i++)
        fs_facts_clear(&list->ports[i].facts);
    free(list);
}

/* Hands one agent its part of a request. The message is read on even for an agent that is stuck. */
static void delegate(struct fs_worker *worker, size_t index, unsigned seat,
                     struct fs_message *request, uint64_t argument)
{
    struct fs_agent *agent = worker->agents[index]->seats[seat];
    bool in_mask = argument >> index & 1;
    struct fs_link_spec spec;
    struct fs_offer offer;
    struct fs_trace_request trace;
    if (request->type == FS_MESSAGE_TRACE)
        FS_TAKE(request, trace);
    if (request->type == FS_MESSAGE_PREPARE)
        FS_TAKE(request, spec);
    if (request->type == FS_MESSAGE_CONNECT && in_mask)
        FS_TAKE(request, offer);
    if (worker->agents[index]->stuck)
        return;
    if (request->type == FS_MESSAGE_PREPARE)
        fs_agent_prepare(agent, &spec);
    else if (request->type == FS_MESSAGE_CONNECT && in_mask)
        fs_agent_connect(agent, &offer);
    else if (request->type == FS_MESSAGE_PING)
        fs_agent_begin_step(agent, &worker->step, in_mask);
    else if (request->type == FS_MESSAGE_LISTEN)
        fs_agent_listen(agent, argument);
    else if (request->type == FS_MESSAGE_TRACE)
        fs_agent_trace(agent, &trace);
    else if (request->type == FS_MESSAGE_INVENTORY)
        fs_agent_take_inventory(agent);
}

void fs_worker_handle(struct fs_worker *worker, struct fs_message *request)
{
    enum fs_message_type type = request->type;
    bool sample = false;
    if (type == FS_MESSAGE_START) {
        worker->loaded_at = fs_now();
        worker->has_told = false;
        order_all(worker, FS_ORDER_START);
        return;
    }
    if (type == FS_MESSAGE_OPEN)
        open_ports(worker, request);
    if (type == FS_MESSAGE_PING)
        FS_TAKE(request, worker->step);
    if (type == FS_MESSAGE_STOP) {
        FS_TAKE(request, sample);
        worker->loaded_at = 0;
        order_all(worker, sample ? FS_ORDER_STOP_AND_SAMPLE : FS_ORDER_STOP);
    }
    for (unsigned seat = 0; seat < seats_in(worker, type); seat++) {
        uint64_t argument = 0;
        if (type == FS_MESSAGE_PING || type == FS_MESSAGE_CONNECT || type == FS_MESSAGE_LISTEN)
            FS_TAKE(request, argument);
        for (size_t i = 0; i < worker->ports.count; i++)
            delegate(worker, i, seat, request, argument);
    }
    bool of_setup = type == FS_MESSAGE_PREPARE || type == FS_MESSAGE_CONNECT;
    owe(worker, of_setup ? &worker->setup : &worker->traffic, fs_reply_to(type));
}

static bool seat_has_done(const struct fs_agent *agent, enum fs_message_type reply)
{
    if (reply == FS_MESSAGE_PINGED)
        return agent->measurement.progress != FS_PROGRESS_PINGING;
    if (reply == FS_MESSAGE_OFFERS || reply == FS_MESSAGE_CONNECTED)
        return !agent->setup.busy;
    return !agent->traffic.busy;
}

static bool has_done(const struct fs_agent *agent, enum fs_message_type reply)
{
    for (unsigned seat = 0; seat < agent->host->seat_count; seat++)
        if (!seat_has_done(agent->seats[seat], reply))
            return false;
    return true;
}

/* A stuck agent's data still belongs to its thread, so blanks stand in for it. */
static void put_part(const struct fs_worker *worker, size_t index, unsigned seat,
                     struct fs_message *reply)
{
    static const struct fs_agent blank = {.foreign_bps = -1};
    bool stuck = worker->agents[index]->stuck;
    const struct fs_agent *agent = stuck ? &blank : worker->agents[index]->seats[seat];
    const struct fs_measurement *measurement = &agent->measurement;
    if (reply->type == FS_MESSAGE_PORTS) {
        struct fs_port listed = {.info = worker->listed[index]};
        if (stuck)
            fs_port_set_hung(&listed.info);
        fs_message_put_port(reply, stuck ? &listed : &agent->port);
    } else if (reply->type == FS_MESSAGE_TRAFFIC) {
        FS_PUT(reply, agent->foreign_bps);
    } else if (reply->type == FS_MESSAGE_RESULTS) {
        FS_PUT(reply, measurement->report);
        fs_message_put(reply, measurement->deltas,
                       measurement->report.delta_count * sizeof *measurement->deltas);
        fs_message_put(reply, measurement->flows,
                       measurement->report.flow_count * sizeof *measurement->flows);
    } else if (reply->type == FS_MESSAGE_TRACES) {
        FS_PUT(reply, agent->traces);
    } else if (reply->type != FS_MESSAGE_PINGED) {
        FS_PUT(reply, agent->setup_report);
    }
}

static void put_tree(const struct fs_worker *worker, struct fs_message *reply)
{
    struct fs_host_tree tree = {0};
    if (worker->host.inside && fs_inside_copy_tree(worker->host.inside, &tree))
        fs_message_put(reply, tree.parts, tree.count * sizeof *tree.parts);
    fs_host_clear(&tree);
}

/* One port that hangs in its driver is left behind, so that it does not take the node with it. */
static void pay(struct fs_worker *worker, struct debt *debt)
{
    bool overdue = fs_post_time(worker->post) > debt->deadline;
    uint64_t stuck = 0;
    for (size_t i = 0; debt->owed && i < worker->ports.count; i++) {
        struct fs_agent *agent = worker->agents[i];
        if (!agent->stuck && !has_done(agent, debt->type)) {
            if (!overdue)
                return;
            agent->stuck = true;
            order_port(agent, FS_ORDER_ABANDON);
        }
        stuck |= (uint64_t)agent->stuck << i;
    }
    if (!debt->owed)
        return;
    debt->owed = false;
    struct fs_message *reply = fs_message_create(0, debt->type);
    FS_PUT(reply, stuck);
    if (debt->type == FS_MESSAGE_PORTS)
        FS_PUT(reply, worker->ports);
    for (unsigned seat = 0; seat < seats_in(worker, debt->type); seat++)
        for (size_t i = 0; reply && i < worker->ports.count; i++)
            put_part(worker, i, seat, reply);
    if (debt->type == FS_MESSAGE_PORTS)
        put_tree(worker, reply);
    fs_post_send(worker->post, reply);
}

static void tell_tally(struct fs_worker *worker, uint64_t now)
{
    struct fs_tally tally = {0};
    for (size_t i = 0; i < worker->ports.count; i++) {
        const struct fs_agent *agent = worker->agents[i];
        for (unsigned seat = 0; !agent->stuck && seat < worker->host.seat_count; seat++) {
            int progress = agent->seats[seat]->measurement.progress;
            tally.total += progress != FS_PROGRESS_BYSTANDER;
            tally.settled += progress == FS_PROGRESS_SETTLED;
        }
    }
    if (worker->has_told && memcmp(&tally, &worker->told, sizeof tally) == 0) {
        worker->tally_due = 0;
        return;
    }
    if (worker->tally_due == 0)
        worker->tally_due = now + TALLY_DELAY;
    if (worker->has_told && tally.settled < tally.total && now < worker->tally_due)
        return;
    worker->told = tally;
    worker->has_told = true;
    struct fs_message *message = fs_message_create(0, FS_MESSAGE_SETTLED);
    FS_PUT(message, tally);
    fs_post_send(worker->post, message);
}

void fs_worker_poll(struct fs_worker *worker)
{
    pay(worker, &worker->setup);
    pay(worker, &worker->traffic);
    if (worker->loaded_at == 0)
        return;
    uint64_t now = fs_now();
    tell_tally(worker, now);
    if (fs_post_silence(worker->post, 0) > ORPHAN_TIME ||
        now > worker->loaded_at + worker->step.window + OVERTIME)
        order_all(worker, FS_ORDER_ABANDON);
}

uint64_t fs_worker_quiet_until(const struct fs_worker *worker)
{
    if (worker->loaded_at == 0)
        return 0;
    return worker->loaded_at + (worker->step.window ? worker->step.window : FS_WINDOW_SHORTEST);
}
