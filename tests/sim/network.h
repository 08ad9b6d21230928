/*
 * A simulated fabric's switches and cables, one by one, for runs that are to name a cable. Each
 * rail is a network of its own. Like links.c, this shares no code with the product's idea of
 * routes.
 */
#ifndef FS_SIM_NETWORK_H
#define FS_SIM_NETWORK_H

#include "base/text.h"
#include "tests/sim/fabric.h"

/* One direction of a cable. Its other direction is at the index with the lowest bit turned. */
struct sim_way {
    uint32_t from, port; /* a switch, and its port from 1 */
    double speed, kept;  /* factors: 1 when nothing is wrong */
    double bytes;        /* carried so far */
};

struct sim_switch {
    char name[24];
    uint32_t tier, rail;           /* leaves are tier 1 */
    uint32_t first_leaf, end_leaf; /* those under it */
    uint32_t *ways;                /* by port less first_port: those down, and then those up */
    uint32_t first_port, down_count, up_count;
    uint8_t *exits; /* by node, where a subnet manager's tables were loaded */
    double answers, answers_at;
};

struct sim_network {
    struct sim_switch *switches; /* a rail's leaves, its spines, its cores, and the next rail */
    uint32_t switch_count, switches_a_rail;
    struct sim_way *ways; /* the even ones go up */
    uint32_t way_count;
};

/* The ways of one flow. */
struct sim_walk {
    uint32_t ways[SIM_MOST_HOPS];
    uint32_t length;
};

struct sim_network *sim_network_create(const struct sim_fabric *fabric); /* NULL: out of memory */
void sim_network_destroy(struct sim_network *network);

/* The way by which a switch sends a flow on, or -1 at its last leaf. `flow` is any hash's input. */
int sim_next_way(const struct sim_fabric *fabric, uint32_t at, uint32_t dst, uint32_t path,
                 uint64_t flow);

/* What the tables or the hash say. `salt` sets a flow that is routed afresh apart from its label.
 */
struct sim_walk sim_walk(const struct sim_fabric *fabric, const struct sim_stream *stream,
                         uint32_t qp, uint64_t salt);
struct sim_route sim_network_route(const struct sim_fabric *fabric, const struct sim_stream *stream,
                                   uint32_t qp, bool mended);

/* Adds what a stream carried in that time to its ways' bytes. */
void sim_network_count(const struct sim_fabric *fabric, const struct sim_stream *stream,
                       double seconds);

struct fs_store;
bool sim_store_switch_counters(const struct sim_network *network, const struct fs_run *run,
                               struct fs_store *store, struct fs_error *error);

/* Whether some QP's data or acknowledgements meet a dead cable. */
bool sim_network_cuts(const struct sim_fabric *fabric, const struct sim_stream *stream);

/* SWITCH:PORT[:FACTOR[:out|in|both|lossy]],... PORT may be `all`. */
bool sim_spoil_cables(struct sim_fabric *fabric, const char *list, struct fs_error *error);
void sim_spoil_cables_at_random(struct sim_fabric *fabric, uint32_t count);
int sim_switch_named(const struct sim_network *network, const char *name); /* or -1 */

/* In cabling.c: the files that an operator would save, and a subnet manager's tables. */
bool sim_give_cabling(const struct sim_fabric *fabric, struct fs_run *run, const char *save_as,
                      struct fs_error *error);
bool sim_load_tables(struct sim_fabric *fabric, const char *path, struct fs_error *error);

/* In tracing.c. Adds the step's traces, and sets how long it took. False when out of memory. */
bool sim_trace(struct sim_fabric *fabric, const struct fs_step_plan *plan, double now,
               struct fs_step_result *result);
struct fs_short_text sim_way_address(uint32_t way);
struct fs_short_text sim_gateway_address(uint32_t leaf);
int sim_switch_with_address(const struct sim_network *network, const char *text); /* or -1 */

static inline uint32_t sim_leaf_switch(const struct sim_fabric *fabric, uint32_t node,
                                       uint32_t rail)
{
    return rail * fabric->network->switches_a_rail + sim_leaf_of(fabric, node, rail);
}

static inline uint32_t sim_way_to(const struct sim_network *network, uint32_t way)
{
    return network->ways[way ^ 1].from;
}

static inline uint32_t sim_host_port(const struct sim_fabric *fabric, uint32_t node, uint32_t rail)
{
    return sim_port(fabric, node, rail)->slot % fabric->leaf_size + 1;
}

static inline uint32_t sim_lid(const struct sim_fabric *fabric, uint32_t node, uint32_t rail)
{
    return (node * fabric->rails + rail + 1) << fabric->shape.lmc;
}

static inline bool sim_cable_is_bad(const struct sim_network *network, uint32_t cable)
{
    const struct sim_way *ways = &network->ways[2 * (size_t)cable];
    return ways[0].speed * ways[0].kept * ways[1].speed * ways[1].kept < 1;
}

#endif
