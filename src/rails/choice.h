/* Leaves out the ports that training does not use, unless the user has named them. */
#ifndef FS_RAILS_CHOICE_H
#define FS_RAILS_CHOICE_H

#include "model/run.h"

struct fs_offered_port {
    uint32_t node;
    const struct fs_port *port;
    const char *left_out; /* set here: why, or NULL for a port to sweep */
};

/* Why the port's own facts rule it out, or NULL. Such a port need not be opened. */
const char *fs_port_ruled_out(const struct fs_port *port);

/* Weighs the lesser signs too, over all nodes. Ports come grouped by node. False: out of memory. */
bool fs_ports_choose(struct fs_offered_port *ports, size_t count);

#endif
