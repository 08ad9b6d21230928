/*
 * What ranks say to each other. Workers talk only to rank 0, so their sockets and memory do not
 * grow with the cluster. Structs travel as they lie in memory, which the greeting's version vouches
 * for.
 */
#ifndef FS_MPI_MESSAGE_H
#define FS_MPI_MESSAGE_H

#include "model/run.h"

/*
 * Each request is followed by its reply, which starts with a uint64_t mask of stuck ports. "Ports"
 * are the worker's own, in the order that it listed them. From PREPARE to RESULTS, a mask and what
 * goes by port come once for each seat.
 */
enum fs_message_type {
    FS_MESSAGE_HELLO, /* version, struct fs_hello; this and the next two never change number */
    FS_MESSAGE_QUIT,  /* bool: whether a rank was lost */
    FS_MESSAGE_HEARTBEAT,
    FS_MESSAGE_INTERRUPTED,
    FS_MESSAGE_DROPPED,
    FS_MESSAGE_OPEN, /* struct fs_open_request */
    FS_MESSAGE_INVENTORY,
    FS_MESSAGE_PORTS,     /* struct fs_ports_reply; by port its info and facts; any host parts */
    FS_MESSAGE_LISTEN,    /* uint64_t nanoseconds */
    FS_MESSAGE_TRAFFIC,   /* by port a double: foreign bits a second */
    FS_MESSAGE_PREPARE,   /* by port a struct fs_link_spec */
    FS_MESSAGE_OFFERS,    /* by port a struct fs_setup_report */
    FS_MESSAGE_CONNECT,   /* uint64_t mask of ports; for each a struct fs_offer */
    FS_MESSAGE_CONNECTED, /* by port a struct fs_setup_report */
    FS_MESSAGE_PING,      /* struct fs_step_spec, uint64_t mask of paired ports */
    FS_MESSAGE_PINGED,
    FS_MESSAGE_START,
    FS_MESSAGE_SETTLED, /* struct fs_tally, whenever it has changed */
    FS_MESSAGE_STOP,    /* bool: whether lagging counters are due */
    FS_MESSAGE_RESULTS, /* by port a struct fs_port_report, its deltas and its flows */
    FS_MESSAGE_TRACE,   /* by port a struct fs_trace_request */
    FS_MESSAGE_TRACES,  /* by port FS_LABELS_PER_TRACE of struct fs_trace */
};

#define FS_VERSION_SIZE 32

struct fs_hello {
    char host[FS_NAME_SIZE]; /* the machine, whose ranks share its cores and ports */
    struct fs_node node;
};

struct fs_open_request {
    uint32_t ranks_on_host;
    bool first_on_host, one_host;
};

struct fs_ports_reply {
    uint32_t count;
    bool few_cores; /* mpirun has bound the rank to fewer cores than it has ports */
    char problem[FS_DETAIL_SIZE];
};

struct fs_tally {
    uint32_t settled, total;
};

struct fs_message {
    struct fs_message *next;
    int rank; /* to or from */
    enum fs_message_type type;
    uint8_t *bytes;
    size_t size, capacity, read_at;
    bool spoiled; /* a put ran out of memory, or a take ran past the end */
};

struct fs_message_queue {
    struct fs_message *first, *last;
};

/* Every function takes NULL for a message that could not be made. */
struct fs_message *fs_message_create(int rank, enum fs_message_type type);
void fs_message_destroy(struct fs_message *message);

#define FS_PUT(message, value) fs_message_put((message), &(value), sizeof(value))
#define FS_TAKE(message, value) fs_message_take((message), &(value), sizeof(value))
void fs_message_put(struct fs_message *message, const void *value, size_t size);
bool fs_message_take(struct fs_message *message, void *value, size_t size); /* else zeroes it */

void fs_message_put_port(struct fs_message *message, const struct fs_port *port);
bool fs_message_take_port(struct fs_message *message, struct fs_port *port);

enum fs_message_type fs_reply_to(enum fs_message_type request);

/* How long a port may take over its part of a reply, and what becomes of one that takes longer. */
struct fs_settings;
uint64_t fs_port_patience(const struct fs_settings *settings, enum fs_message_type reply);
void fs_port_set_hung(struct fs_port_info *port);

/* The other traffic that makes a port of this capacity (or NAN) busy, and what becomes of it. */
double fs_busy_gbps(double capacity_gbps);
void fs_port_set_busy(struct fs_port_info *port, double gbps);

void fs_queue_push(struct fs_message_queue *queue, struct fs_message *message);
struct fs_message *fs_queue_pop(struct fs_message_queue *queue); /* or NULL */

#endif
