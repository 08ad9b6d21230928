/* Opens this node's ports and GPUs for a self-test, and describes them as a run of one node. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "model/host_ports.h"
#include "mpi/identity.h"
#include "mpi/loopback.h"
#include "mpi/progress.h"
#include "rails/choice.h"
#include "store/loopbacks.h"

#define LISTEN_TIME (100 * FS_MILLISECOND)

static void find_parts(void *context)
{
    struct fs_lone_node *node = context;
    struct fs_error *error = &node->why_not_found;
    struct fs_probe_host *probes =
        fs_probe_host_create(node->options.sysfs_root, node->settings->counter_map, error);
    if (!probes || !node->host.transport->list(&node->options, &node->list, error) ||
        !(node->host.inside = fs_inside_open(node->options.sysfs_root, &node->list, error)))
        return;
    fs_probe_host_skip_modules(probes);
    node->host.probes = probes;
    *error->text = '\0';
}

static void open_gpu(void *context)
{
    struct fs_gpu_opener *opener = context;
    struct fs_refusal kept_for_later;
    fs_inside_gpu(opener->inside, opener->part, &kept_for_later);
}

static bool start_gpus(struct fs_lone_node *node, const struct fs_host_tree *tree,
                       struct fs_error *error)
{
    node->openers = calloc(tree->count + 1, sizeof *node->openers);
    if (!node->openers)
        return FS_NO_MEMORY(error);
    bool any = false;
    for (size_t i = 0; node->options.memory == FS_MEMORY_GPU && i < tree->count; i++) {
        struct fs_gpu_opener *opener = &node->openers[i];
        if (tree->parts[i].kind != FS_HOST_GPU)
            continue;
        *opener = (struct fs_gpu_opener){.inside = node->host.inside, .part = (int)i};
        if (!fs_lane_start(&opener->lane, opener, &node->progressed, error))
            return false;
        fs_lane_run(&opener->lane, open_gpu);
        any = true;
    }
    if (node->settings->needs_gpus && !any)
        return FS_FAIL(error, FS_NO_GPU);
    node->options.memory = any ? FS_MEMORY_GPU : FS_MEMORY_HOST;
    return true;
}

/* By PCI address, so that like nodes number their rails alike. */
static int by_place(const void *left, const void *right)
{
    const struct fs_port_info *a = &((const struct fs_port *)left)->info;
    const struct fs_port_info *b = &((const struct fs_port *)right)->info;
    int order = strcmp(a->pci, b->pci);
    if (order == 0)
        order = fs_natural_compare(a->device, b->device);
    return order ? order : (int)a->number - (int)b->number;
}

/* Leaves each port in node->list as it is once open. */
static bool open_ports(struct fs_lone_node *node, struct fs_agent **agents, uint64_t deadline,
                       struct fs_error *error)
{
    struct fs_port *ports = node->list.ports;
    size_t count = node->list.count;
    qsort(ports, count, sizeof *ports, by_place);
    for (size_t i = 0; i < count; i++)
        if (!(agents[i] = fs_agent_create(&node->host, &ports[i], error)))
            return false;
    for (size_t i = 0; i < count; i++) {
        agents[i]->stuck = !fs_lane_wait(&agents[i]->traffic, deadline);
        if (!agents[i]->stuck && !node->settings->allow_busy)
            fs_agent_listen(agents[i], LISTEN_TIME);
    }
    for (size_t i = 0; i < count; i++) {
        struct fs_agent *agent = agents[i];
        agent->stuck = agent->stuck || !fs_lane_wait(&agent->traffic, deadline + 2 * LISTEN_TIME);
        if (agent->stuck) {
            fs_port_set_hung(&ports[i].info);
            continue;
        }
        ports[i].info = agent->port.info;
        if (!fs_facts_merge(&ports[i].facts, &agent->port.facts))
            return FS_NO_MEMORY(error);
        double gbps = agent->foreign_bps / 1e9;
        bool software = fs_facts_get(&ports[i].facts, "software_rdma");
        if (ports[i].info.state == FS_PORT_OK &&
            gbps >= fs_busy_gbps(software ? NAN : ports[i].info.link_gbps))
            fs_port_set_busy(&ports[i].info, gbps);
    }
    return true;
}

/* With no other node to tell which ports are cabled, a card's one working port speaks for it. */
static bool is_spare(const struct fs_port_list *list, const struct fs_host_tree *tree,
                     const struct fs_port *port)
{
    if (port->info.state != FS_PORT_DOWN || fs_facts_get(&port->facts, "named"))
        return false;
    for (const struct fs_port *other = list->ports; other < list->ports + list->count; other++)
        if (other->info.state == FS_PORT_OK &&
            fs_port_card(tree, other, FS_NO_PART) == fs_port_card(tree, port, FS_NO_PART))
            return true;
    return false;
}

static bool make_run(struct fs_lone_node *node, struct fs_agent **agents,
                     const struct fs_host_tree *tree, struct fs_error *error)
{
    struct fs_port_list *list = &node->list;
    struct fs_offered_port offered[FS_MAX_PORTS];
    for (size_t i = 0; i < list->count; i++)
        offered[i] = (struct fs_offered_port){.port = &list->ports[i]};
    if (!fs_ports_choose(offered, list->count))
        return FS_NO_MEMORY(error);
    uint32_t rails = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!offered[i].left_out && is_spare(list, tree, &list->ports[i]))
            offered[i].left_out = "down, beside a working port of its card";
        if (offered[i].left_out)
            fs_say("left out: %s (%s)", list->ports[i].info.device, offered[i].left_out);
        rails += !offered[i].left_out;
    }
    struct fs_run *run = node->run = fs_run_create(1, rails, error);
    if (!run)
        return false;
    struct fs_hello hello = {0};
    fs_identify(&hello);
    *run->nodes = hello.node;
    run->mode = FS_MODE_SELF_TEST;
    run->started_at = run->measured_at = fs_wall_time();
    for (size_t i = 0, rail = 0; i < list->count; i++) {
        if (offered[i].left_out)
            continue;
        if (fs_facts_get(&list->ports[i].facts, "software_rdma"))
            run->source = FS_SOURCE_SOFT_ROCE;
        node->agents[rail] = agents[i];
        run->ports[rail++] = list->ports[i];
    }
    if (node->host.transport->is_simulated)
        run->source = FS_SOURCE_SIMULATION;
    return fs_host_copy(run->hosts, tree) || FS_NO_MEMORY(error);
}

/* Of all that decides a path's rate by design. Addresses and serial numbers do not. */
static uint64_t hash_shape(const struct fs_lone_node *node)
{
    const struct fs_run *run = node->run;
    const struct fs_transport_options *options = &node->options;
    const double settings[] = {run->source,
                               (double)options->size,
                               (double)options->qps,
                               (double)options->depth,
                               options->relaxed_ordering,
                               options->verify == FS_VERIFY_FULL};
    uint64_t hash = fs_mix_bytes(0, settings, sizeof settings);
    for (size_t i = 0; i < run->hosts->count; i++) {
        const struct fs_host_part *part = &run->hosts->parts[i];
        const double marks[] = {part->kind,  part->parent,      part->numa,
                                part->model, part->built.lanes, part->built.gigatransfers};
        hash = fs_mix_bytes(hash, marks, sizeof marks);
    }
    for (const struct fs_port *port = run->ports; port < run->ports + run->rail_count; port++) {
        const double marks[] = {fs_port_card(run->hosts, port, FS_NO_PART), port->info.link_gbps,
                                port->info.mtu};
        hash = fs_mix_bytes(hash, marks, sizeof marks);
    }
    return hash;
}

static bool record_settings(const struct fs_lone_node *node)
{
    struct fs_facts *settings = &node->run->settings;
    return fs_settings_record(node->settings, settings) &&
           fs_facts_set(settings, "memory", "%s", fs_memory_names[node->options.memory]) &&
           fs_facts_set(settings, FS_SHAPE_SETTING, "%016llx",
                        (unsigned long long)hash_shape(node));
}

bool fs_lone_node_open(struct fs_lone_node *node, const struct fs_transport *transport,
                       uint64_t deadline, struct fs_error *error)
{
    node->options = node->settings->engine;
    node->host = (struct fs_agent_host){.transport = transport,
                                        .options = &node->options,
                                        .progressed = &node->progressed,
                                        .traffic_threads = 1,
                                        .seat_count = 1,
                                        .locks_ports = !transport->is_simulated,
                                        .moves_buffers = true};
    if (!fs_wakeup_open(&node->progressed, error) ||
        !fs_lane_start(&node->finder, node, &node->progressed, error))
        return false;
    fs_lane_run(&node->finder, find_parts);
    if (!fs_lane_wait(&node->finder, deadline))
        return FS_FAIL(error, "listing this node's cards did not end in time; see dmesg");
    if (*node->why_not_found.text)
        return FS_FAIL(error, "%s", node->why_not_found.text);

    struct fs_host_tree tree = {0};
    struct fs_agent *agents[FS_MAX_PORTS] = {0};
    bool done = (fs_inside_copy_tree(node->host.inside, &tree) || FS_NO_MEMORY(error)) &&
                start_gpus(node, &tree, error) && open_ports(node, agents, deadline, error) &&
                make_run(node, agents, &tree, error) &&
                (record_settings(node) || FS_NO_MEMORY(error));
    fs_host_clear(&tree);
    return done;
}

bool fs_lone_node_refresh(struct fs_lone_node *node)
{
    struct fs_run *run = node->run;
    bool done = fs_inside_copy_tree(node->host.inside, run->hosts);
    for (uint32_t rail = 0; done && rail < run->rail_count; rail++)
        done = node->agents[rail]->stuck ||
               (fs_inside_describe(node->host.inside, &node->agents[rail]->port) &&
                fs_facts_merge(&run->ports[rail].facts, &node->agents[rail]->port.facts));
    return done;
}
