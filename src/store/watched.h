/* The switches and ports that a run's samples are of. */
#ifndef FS_STORE_WATCHED_H
#define FS_STORE_WATCHED_H

#include "model/fabric.h"
#include "model/samples.h"
#include "text/names.h"

#define FS_PROBLEM_SIZE 256
#define FS_MAX_SWITCHES 4096

struct fs_watched_switch {
    char name[FS_DEVICE_NAME_SIZE];
    char access[16];               /* snmp, gnmi, infiniband or simulation */
    char problem[FS_PROBLEM_SIZE]; /* why its last failed read failed */
    uint32_t reads, failures;
    double interval; /* seconds between reads, as planned */
    double first_read, last_read;
};

struct fs_watched_port {
    uint32_t owner;               /* in fs_watched.switches */
    char name[FS_PLUG_NAME_SIZE]; /* "" stands for the switch itself */
    uint32_t signals;             /* FS_SWITCH_BIT of each that it gave; the others are absent */
    bool unsaved;
};

/* All zero is empty. */
struct fs_watched {
    struct fs_watched_switch *switches;
    size_t switch_count, switch_capacity;
    struct fs_watched_port *ports;
    size_t port_count, port_capacity;
    struct fs_names switch_names, port_keys;
};

/* Each gives a number, adding what is new; -1 when out of memory. */
int fs_watched_add_switch(struct fs_watched *watched, const char *name);
int fs_watched_add_port(struct fs_watched *watched, uint32_t owner, const char *name);

int fs_watched_find_port(const struct fs_watched *watched, const char *owner, const char *name);
void fs_watched_clear(struct fs_watched *watched);

#endif
