/* Private to the self-test: this node's open ports and GPUs, and one reading between two of them.
 */
#ifndef FS_MPI_LOOPBACK_H
#define FS_MPI_LOOPBACK_H

#include "engine/agent.h"
#include "mpi/settings.h"

/* A GPU opens on a thread of its own, since eight in a row would take most of the time. */
struct fs_gpu_opener {
    struct fs_lane lane;
    struct fs_inside *inside;
    int part;
};

/* No call waits past the deadline that it is given, whatever a driver does. */
struct fs_lone_node {
    const struct fs_settings *settings;
    struct fs_transport_options options;
    struct fs_wakeup progressed;
    struct fs_agent_host host;
    struct fs_lane finder;
    struct fs_port_list list;
    struct fs_error why_not_found; /* "" once the ports and the tree are known */
    struct fs_gpu_opener *openers; /* by part */
    struct fs_agent *agents[FS_MAX_RAILS];
    struct fs_run *run;
};

/* Makes node->run, with the ports to test as its rails. */
bool fs_lone_node_open(struct fs_lone_node *node, const struct fs_transport *transport,
                       uint64_t deadline, struct fs_error *error);

/* Brings node->run up to date with what was seen under load. False only when out of memory. */
bool fs_lone_node_refresh(struct fs_lone_node *node);

/* Waits for a GPU that is still opening until `open_by`. False if the deadline came first. */
bool fs_measure_loopback(struct fs_lone_node *node, uint64_t open_by, uint64_t deadline,
                         struct fs_loopback *reading);

#endif
