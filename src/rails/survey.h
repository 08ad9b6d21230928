/*
 * Private to src/rails: the cluster's ports, arranged for matching rails.
 *
 * Nodes with the same ports at the same PCI addresses share a layout. Layouts, not nodes, are
 * lined up in columns, so that one node's down port or wrong address is outvoted by its twins.
 * A column that is in use on enough nodes becomes a rail.
 */
#ifndef FS_RAILS_SURVEY_H
#define FS_RAILS_SURVEY_H

#include <string.h>

#include "rails/rails.h"

#define FS_MAX_NODE_PORTS 128
#define FS_MAX_COLUMNS 256
#define FS_MAX_NETS 256

/* A "net" is a subnet that most nodes have a port in. Nets are numbered by address. */
struct fs_rail_member {
    struct fs_rail_candidate *candidate;
    int net;     /* or FS_NONE */
    bool shared; /* another node has a port in its subnet, net or not */
    int column;  /* or FS_NONE */
};

struct fs_host {
    struct fs_rail_member *members; /* in PCI order */
    size_t width;
};

/* One position in a layout. */
struct fs_slot {
    const struct fs_port_info *port; /* an example */
    size_t used;                     /* the nodes on which it is in use */
    int net, column;                 /* or FS_NONE */
};

struct fs_rail_layout {
    struct fs_host *hosts;
    struct fs_slot *slots;
    size_t host_count, width;
    size_t used; /* the sum over its slots */
    bool placed;
};

struct fs_column {
    const struct fs_port_info *port; /* an example */
    size_t used;
    int net, rail;
};

struct fs_rail_census {
    struct fs_rail_member *members;
    struct fs_host *hosts;
    struct fs_slot *slots;
    struct fs_rail_layout *layouts; /* the most common first */
    size_t member_count, host_count, layout_count;
    const struct fs_port_info *nets[FS_MAX_NETS]; /* a port in each */
    struct fs_column columns[FS_MAX_COLUMNS];
    int net_count, column_count;
};

/* Finds the nets and the layouts. */
struct fs_rail_census *fs_rail_survey_create(struct fs_rail_candidate *candidates, size_t count,
                                             struct fs_error *error);
void fs_rail_survey_destroy(struct fs_rail_census *survey);

/* Gives a column to every slot for which that is no guess. */
void fs_survey_align(struct fs_rail_census *survey);

/* By link layer, PCI address and port number; by interface where there is no PCI address. */
int fs_port_position_compare(const struct fs_port_info *left, const struct fs_port_info *right);

/* Up, and not merely a port that nobody gave an address. */
static inline bool fs_port_in_use(const struct fs_port_info *port)
{
    return port->state != FS_PORT_DOWN &&
           (port->state != FS_PORT_UNUSABLE || port->address[0] || port->subnet[0] ||
            strcmp(port->cause, FS_CAUSE_NO_PROVIDER) == 0);
}

#endif
