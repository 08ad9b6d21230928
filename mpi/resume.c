#include "mpi/resume.h"

#include <string.h>

#include "base/text.h"
#include "mpi/progress.h"
#include "mpi/roster.h"

static bool same_port(const struct fs_port_info *stored, const struct fs_port_info *found)
{
    if (stored->guid[0] && found->guid[0])
        return strcmp(stored->guid, found->guid) == 0;
    return strcmp(stored->device, found->device) == 0 && stored->number == found->number &&
           (stored->device[0] || strcmp(stored->interface, found->interface) == 0);
}

static void rejoin_port(const struct fs_recruit *recruit, struct fs_member *member, uint32_t rail,
                        struct fs_port_info *stored)
{
    for (uint32_t k = 0; k < member->port_count; k++) {
        const struct fs_port_info *found = &recruit->ports[k].info;
        if (!same_port(stored, found))
            continue;
        member->rails[k] = (int)rail;
        /* Once set aside, it stays so: its earlier cells, or its very rail, are in doubt. */
        if (stored->state == FS_PORT_OK || stored->state == FS_PORT_DOWN)
            *stored = *found;
        return;
    }
    if (stored->state == FS_PORT_OK)
        fs_port_set_aside(stored, FS_PORT_UNUSABLE, "no-port",
                          "%s was gone when the run resumed; check the card and --hca",
                          fs_port_name(stored));
}

static void rejoin(const struct fs_recruit *recruit, struct fs_member *member, struct fs_run *run)
{
    uint32_t index = (uint32_t)member->node;
    struct fs_node *node = &run->nodes[index];
    bool had_ports = false;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        struct fs_port_info *stored = &fs_run_port(run, index, rail)->info;
        had_ports |= stored->state != FS_PORT_ABSENT;
        if (stored->state != FS_PORT_ABSENT && member->working)
            rejoin_port(recruit, member, rail, stored);
    }
    /* A node that had no ports when the rails were matched cannot join them now. */
    if (!had_ports) {
        member->working = false;
        return;
    }
    node->state = recruit->hello.node.state;
    FS_COPY(node->cause, recruit->hello.node.cause);
    FS_COPY(node->detail, recruit->hello.node.detail);
}

static bool check_resumable(const struct fs_run *run, const struct fs_muster *muster,
                            struct fs_error *error)
{
    if (run->finished)
        return FS_FAIL(error, "run %lld is finished, so there is nothing to resume",
                       (long long)run->id);
    if (!fs_settings_match(muster->crew->settings, run, error))
        return false;
    if (run->source != fs_roster_source(muster))
        return FS_FAIL(error, "run %lld was measured on %s, and this job is not; start a new run",
                       (long long)run->id, fs_source_titles[run->source]);
    return true;
}

struct fs_run *fs_resume_run(struct fs_store *store, struct fs_muster *muster,
                             struct fs_error *error)
{
    struct fs_run *run = fs_store_load_run(store, muster->crew->settings->run, error);
    if (!run || !check_resumable(run, muster, error)) {
        fs_run_destroy(run);
        return NULL;
    }
    for (uint32_t i = 0; i < run->node_count; i++) {
        if (run->nodes[i].state == FS_NODE_OK) {
            run->nodes[i].state = FS_NODE_UNRESPONSIVE;
            snprintf(run->nodes[i].detail, FS_DETAIL_SIZE,
                     "was gone when the run resumed at step %zu", run->step_count);
        }
    }
    for (size_t i = 0; i < muster->count; i++) {
        const struct fs_recruit *recruit = &muster->recruits[i];
        struct fs_member *member = &muster->crew->members[recruit->rank];
        int node = fs_run_find_node(run, recruit->hello.node.name);
        if (node >= 0) {
            member->node = node;
            rejoin(recruit, member, run);
        } else {
            member->working = false;
            fs_say("warning: %s was not in run %lld and is left out", recruit->hello.node.name,
                   (long long)run->id);
        }
    }
    return run;
}
