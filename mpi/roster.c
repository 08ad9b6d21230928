#include "mpi/roster.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/capacity.h"
#include "mpi/left_out.h"
#include "rails/rails.h"
#include "text/hostlist.h"
#include "topology/fabric_file.h"
#include "topology/leaf_file.h"

#define NO_PARTNER "none of its ports has a partner on another node; compare them with --check"

static struct fs_member *member_of(const struct fs_muster *muster, size_t recruit)
{
    return &muster->crew->members[muster->recruits[recruit].rank];
}

enum fs_source fs_roster_source(const struct fs_muster *muster)
{
    if (muster->crew->settings->transport == FS_TRANSPORT_TCP)
        return FS_SOURCE_TCP;
    for (size_t i = 0; i < muster->count; i++) {
        for (uint32_t k = 0; k < member_of(muster, i)->port_count; k++) {
            const struct fs_port *port = &muster->recruits[i].ports[k];
            if (port->info.state == FS_PORT_OK && fs_facts_get(&port->facts, "software_rdma"))
                return FS_SOURCE_SOFT_ROCE;
        }
    }
    return FS_SOURCE_HARDWARE;
}

static bool match_rails(struct fs_muster *muster, struct fs_rail_match *match,
                        struct fs_error *error)
{
    size_t count = 0;
    for (size_t i = 0; i < muster->count; i++)
        count += member_of(muster, i)->port_count;
    struct fs_rail_candidate *candidates = calloc(count + 1, sizeof *candidates);
    if (!candidates)
        return FS_NO_MEMORY(error);
    struct fs_rail_candidate *next = candidates;
    for (size_t i = 0; i < muster->count; i++) {
        struct fs_recruit *recruit = &muster->recruits[i];
        for (uint32_t k = 0; k < member_of(muster, i)->port_count; k++)
            if (!fs_why_left_out(&recruit->ports[k]))
                *next++ = (struct fs_rail_candidate){
                    (uint32_t)i, recruit->hello.node.name,      &recruit->ports[k].info, FS_NO_RAIL,
                    false,       recruit->hello.node.slurm_name};
    }
    bool matched = fs_rails_match(candidates, (size_t)(next - candidates),
                                  muster->crew->settings->rail_map, match, error);
    next = candidates;
    for (size_t i = 0; matched && i < muster->count; i++) {
        for (uint32_t k = 0; matched && k < member_of(muster, i)->port_count; k++) {
            struct fs_port *port = &muster->recruits[i].ports[k];
            if (fs_why_left_out(port))
                continue;
            member_of(muster, i)->rails[k] = next->rail;
            matched = !(next++)->switchless || fs_facts_set(&port->facts, "switchless", "yes") ||
                      FS_NO_MEMORY(error);
        }
    }
    free(candidates);
    return matched;
}

/* A node alone has no peers to match with, and --check should still show all that it has. */
static void number_rails_alone(const struct fs_muster *muster, struct fs_rail_match *match)
{
    struct fs_member *member = member_of(muster, 0);
    *match = (struct fs_rail_match){0, "listing"};
    for (uint32_t k = 0; k < member->port_count && match->rail_count < FS_MAX_RAILS; k++)
        if (!fs_why_left_out(&muster->recruits->ports[k]))
            member->rails[k] = (int)match->rail_count++;
}

/* Why a node has no port on any rail: the reason of the first port that could have had one. */
static void set_node_aside(const struct fs_recruit *recruit, uint32_t count, struct fs_node *node)
{
    const struct fs_port *port = recruit->ports;
    while (port < recruit->ports + count - 1 && fs_why_left_out(port))
        port++;
    node->state = FS_NODE_UNUSABLE;
    FS_COPY(node->cause, port->info.cause[0] ? port->info.cause : "no-port");
    if (fs_why_left_out(port))
        snprintf(node->detail, sizeof node->detail,
                 "all its ports are left out, such as %s (%s); name those to sweep with --hca",
                 port->info.device, fs_why_left_out(port));
    else
        FS_COPY(node->detail, port->info.detail[0] ? port->info.detail : NO_PARTNER);
}

static bool enter_recruit(struct fs_muster *muster, uint32_t index, struct fs_run *run)
{
    const struct fs_recruit *recruit = &muster->recruits[index];
    struct fs_member *member = member_of(muster, index);
    struct fs_node *node = &run->nodes[index];
    *node = recruit->hello.node;
    node->rank = recruit->rank;
    member->node = (int)index;
    bool on_a_rail = false;
    for (uint32_t k = 0; k < member->port_count; k++) {
        if (member->rails[k] == FS_NO_RAIL)
            continue;
        on_a_rail = true;
        struct fs_port *port = fs_run_port(run, index, (uint32_t)member->rails[k]);
        port->info = recruit->ports[k].info;
        if (!fs_facts_merge(&port->facts, &recruit->ports[k].facts))
            return false;
    }
    if (node->state == FS_NODE_OK && member->port_count > 0 && !on_a_rail)
        set_node_aside(recruit, member->port_count, node);
    return fs_host_copy(&run->hosts[index], &recruit->tree);
}

bool fs_roster_select(const struct fs_run *run, const char *option, const char *list,
                      bool *selected, struct fs_error *error)
{
    struct fs_hostlist names = {0};
    bool done =
        fs_hostlist_expand(&names, list, error) || FS_FAIL(error, "--%s: %s", option, error->text);
    for (size_t i = 0; done && i < names.count; i++) {
        bool found = false;
        for (uint32_t node = 0; node < run->node_count; node++)
            if (fs_name_means(names.names[i], &run->nodes[node]))
                found = selected[node] = true;
        done = found || FS_FAIL(error,
                                "--%s names %s, which is not in this job; its nodes are "
                                "named like %s",
                                option, names.names[i], run->nodes[0].name);
    }
    fs_hostlist_clear(&names);
    return done;
}

static bool apply_settings(const struct fs_settings *settings, struct fs_run *run,
                           struct fs_error *error)
{
    run->mode = settings->nodes                       ? FS_MODE_NODES
                : settings->quick || settings->cables ? FS_MODE_QUICK
                                                      : FS_MODE_FULL;
    bool targets[FS_MAX_NODES] = {false};
    if (settings->nodes && !fs_roster_select(run, "nodes", settings->nodes, targets, error))
        return false;
    for (uint32_t node = 0; node < run->node_count; node++)
        run->nodes[node].target = targets[node];
    /* A few pairings could miss a cable, and every pair of so few nodes is as quick. */
    if (run->mode == FS_MODE_QUICK && run->rail_count > 0 && fs_run_rail_is_cable(run, 0))
        run->mode = FS_MODE_FULL;
    if (settings->verdict.topology && !fs_topology_apply(settings->verdict.topology, run, error))
        return false;
    if (!fs_fabric_apply(&settings->verdict.fabric, run, error))
        return false;
    return fs_settings_record(settings, &run->settings) || FS_NO_MEMORY(error);
}

static struct fs_run *assemble(struct fs_muster *muster, const struct fs_rail_match *match,
                               const struct fs_hostlist *lost, struct fs_error *error)
{
    struct fs_run *run =
        fs_run_create((uint32_t)(muster->count + lost->count), match->rail_count, error);
    if (!run)
        return NULL;
    run->source = fs_roster_source(muster);
    run->started_at = run->measured_at = fs_wall_time();
    bool done = fs_facts_set(&run->settings, "rails-matched-by", "%s", match->method) &&
                fs_record_left_out(muster, &run->settings);
    for (uint32_t i = 0; done && i < muster->count; i++)
        done = enter_recruit(muster, i, run);
    run->node_count = (uint32_t)muster->count;
    for (size_t i = 0; i < lost->count; i++) {
        char *slurm_name = strchr(lost->names[i], '=');
        if (slurm_name)
            *slurm_name++ = '\0';
        if (fs_run_find_node(run, lost->names[i]) >= 0)
            continue;
        struct fs_node *node = &run->nodes[run->node_count++];
        node->state = FS_NODE_UNRESPONSIVE;
        FS_COPY(node->name, lost->names[i]);
        FS_COPY(node->slurm_name, slurm_name);
        FS_COPY(node->detail, "never started");
    }
    if ((done || FS_NO_MEMORY(error)) && apply_settings(muster->crew->settings, run, error))
        return run;
    fs_run_destroy(run);
    return NULL;
}

struct fs_run *fs_roster_create_run(struct fs_muster *muster, struct fs_error *error)
{
    const char *lost_list = muster->crew->settings->lost;
    struct fs_rail_match match;
    if (muster->count == 1)
        number_rails_alone(muster, &match);
    else if (!match_rails(muster, &match, error))
        return NULL;
    struct fs_hostlist lost = {0};
    struct fs_run *run = NULL;
    if (lost_list && !fs_hostlist_expand(&lost, lost_list, error))
        fs_error_set(error, "--lost: %s", error->text);
    else
        run = assemble(muster, &match, &lost, error);
    fs_hostlist_clear(&lost);
    return run;
}

static const char *why_unusable(const struct fs_run *run, uint32_t node)
{
    if (run->nodes[node].state != FS_NODE_OK)
        return run->nodes[node].state == FS_NODE_EXCLUDED ? "left out by --exclude"
                                                          : run->nodes[node].detail;
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        if (fs_run_port(run, node, rail)->info.detail[0])
            return fs_run_port(run, node, rail)->info.detail;
    return NULL;
}

bool fs_roster_check_pairable(const struct fs_run *run, struct fs_error *error)
{
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        uint32_t usable = 0;
        for (uint32_t node = 0; node < run->node_count; node++)
            usable += fs_run_port_usable(run, node, rail);
        if (usable >= 2)
            return true;
    }
    /* A node that merely lacks a partner is the symptom, so another's reason comes first. */
    int blamed = FS_NONE;
    for (uint32_t node = 0; node < run->node_count; node++) {
        const char *reason = why_unusable(run, node);
        if (reason && (blamed == FS_NONE || strcmp(run->nodes[blamed].detail, NO_PARTNER) == 0))
            blamed = (int)node;
    }
    if (blamed == FS_NONE)
        return FS_FAIL(error,
                       "fewer than two usable nodes share a rail; compare them with --check");
    return FS_FAIL(error, "fewer than two usable nodes; %s: %s", run->nodes[blamed].name,
                   why_unusable(run, (uint32_t)blamed));
}
