#include "topology/traced.h"

#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/array.h"
#include "base/text.h"
#include "topology/fabric_match.h"

/* A port, a leaf of the given cabling, or an address. Those of one switch are joined. */
struct alias {
    int parent;
    int device;
    int predecessor; /* of an address: one hop that was seen before it */
    const uint8_t *address;
};

struct builder {
    const struct fs_run *run;
    struct fs_fabric *fabric;
    size_t port_count;
    struct alias *aliases;
    size_t alias_count, alias_capacity;
    struct fs_index by_address;
    bool answer_by_arrival; /* each address is then one end of one cable */
    bool failed;
};

static int add_alias(struct builder *builder, const uint8_t *address)
{
    if (!FS_RESERVE(builder->aliases, builder->alias_capacity, builder->alias_count + 1)) {
        builder->failed = true;
        return -1;
    }
    int added = (int)builder->alias_count++;
    builder->aliases[added] = (struct alias){added, -1, -1, address};
    return added;
}

static int root(struct builder *builder, int alias)
{
    struct alias *aliases = builder->aliases;
    while (aliases[alias].parent != alias)
        alias = aliases[alias].parent = aliases[aliases[alias].parent].parent;
    return alias;
}

static void join(struct builder *builder, int one, int other)
{
    if (one >= 0 && other >= 0)
        builder->aliases[root(builder, one)].parent = root(builder, other);
}

/* -1 for a silent hop. */
static int answer_at(struct builder *builder, const struct fs_trace *trace, int hop)
{
    if (!fs_address_is_set(trace->hops[hop]))
        return -1;
    uint64_t key = fs_address_key(trace->hops[hop]);
    int alias = fs_index_find(&builder->by_address, key);
    if (alias < 0 && (alias = add_alias(builder, trace->hops[hop])) >= 0)
        builder->failed |= !fs_index_set(&builder->by_address, key, alias);
    return alias;
}

static int port_of(const struct builder *builder, const struct fs_trace *trace, uint16_t node)
{
    return (int)(node * builder->run->rail_count + trace->rail);
}

/* The first and last hops are the two ports' leaves, whether or not they answered. */
static int switch_at(struct builder *builder, const struct fs_trace *trace, int hop)
{
    if (hop == 0 || hop == trace->hop_count - 1)
        return port_of(builder, trace, hop == 0 ? trace->src : trace->dst);
    return answer_at(builder, trace, hop);
}

static void join_leaves(struct builder *builder, const int *leaves)
{
    const struct fs_run *run = builder->run;
    for (size_t port = 0; port < builder->port_count; port++)
        if (leaves[port] >= 0)
            join(builder, (int)port, (int)builder->port_count + leaves[port]);
    for (size_t i = 0; i < run->trace_count; i++) {
        const struct fs_trace *trace = &run->traces[i];
        int src = port_of(builder, trace, trace->src), dst = port_of(builder, trace, trace->dst);
        for (int hop = 0; hop < trace->hop_count; hop++) {
            int answer = answer_at(builder, trace, hop);
            join(builder, answer, hop == 0 ? src : hop == trace->hop_count - 1 ? dst : -1);
        }
        if (trace->hop_count == 1)
            join(builder, src, dst);
    }
}

/* Such a last hop gives one sender different addresses for different routes. */
static bool last_hops_answer_by_arrival(struct builder *builder)
{
    long votes = 0;
    for (size_t i = 1; i < builder->run->trace_count; i++) {
        const struct fs_trace *one = &builder->run->traces[i - 1], *other = one + 1;
        int last = one->hop_count - 1;
        if (last < 2 || one->src != other->src || one->dst != other->dst ||
            one->rail != other->rail || one->hop_count != other->hop_count)
            continue;
        int ends[] = {answer_at(builder, one, last), answer_at(builder, other, last)};
        int seconds[] = {answer_at(builder, one, 1), answer_at(builder, other, 1)};
        if (ends[0] >= 0 && ends[1] >= 0 && seconds[0] >= 0 && seconds[1] >= 0 &&
            seconds[0] != seconds[1])
            votes += ends[0] != ends[1] ? 1 : -1;
    }
    return votes > 0;
}

/* Then whatever came before one address is one switch. */
static void join_predecessors(struct builder *builder)
{
    for (size_t i = 0; i < builder->run->trace_count; i++) {
        const struct fs_trace *trace = &builder->run->traces[i];
        for (int hop = 1; hop < trace->hop_count; hop++) {
            int answer = answer_at(builder, trace, hop);
            int before = switch_at(builder, trace, hop - 1);
            if (answer < 0 || before < 0)
                continue;
            join(builder, builder->aliases[answer].predecessor, before);
            builder->aliases[answer].predecessor = before;
        }
    }
}

/* Routers with one address give the same one to both ends of a pair. */
static bool have_one_address(struct builder *builder)
{
    for (size_t i = 0; i < builder->run->trace_count; i++) {
        const struct fs_trace *trace = &builder->run->traces[i];
        int answer = trace->hop_count > 2 ? answer_at(builder, trace, 1) : -1;
        if (answer >= 0)
            builder->aliases[answer].predecessor = root(builder, switch_at(builder, trace, 0));
    }
    for (size_t i = 0; i < builder->run->trace_count; i++) {
        const struct fs_trace *trace = &builder->run->traces[i];
        int answer = trace->hop_count > 2 ? answer_at(builder, trace, 1) : -1;
        if (answer >= 0 && builder->aliases[answer].predecessor ==
                               root(builder, port_of(builder, trace, trace->dst)))
            return true;
    }
    return false;
}

/* A switch goes by the name that the file gave it, else by its lowest address. */
static void name_switches(struct builder *builder)
{
    const struct fs_fabric *given = &builder->run->fabric;
    for (size_t i = builder->port_count + given->device_count; i < builder->alias_count; i++) {
        const uint8_t *address = builder->aliases[i].address;
        const uint8_t **lowest = &builder->aliases[root(builder, (int)i)].address;
        if (!*lowest || memcmp(address, *lowest, 16) < 0)
            *lowest = address;
    }
    for (size_t i = 0; i < builder->alias_count && !builder->failed; i++) {
        struct alias *top = &builder->aliases[root(builder, (int)i)];
        size_t device = i - builder->port_count;
        if (top->device >= 0 || !top->address || i < builder->port_count)
            continue;
        char address[64];
        fs_address_text(top->address, address);
        struct fs_error unused;
        top->device = fs_fabric_add_device(
            builder->fabric, device < given->device_count ? given->devices[device].name : address,
            true, &unused);
        builder->failed |= top->device < 0;
    }
}

static int device_of(struct builder *builder, int alias)
{
    return alias < 0 ? -1 : builder->aliases[root(builder, alias)].device;
}

static void add_cables(struct builder *builder, const struct fs_trace *trace,
                       struct fs_index *cables)
{
    for (int hop = 1; hop < trace->hop_count && !builder->failed; hop++) {
        int from = device_of(builder, switch_at(builder, trace, hop - 1));
        int to = device_of(builder, switch_at(builder, trace, hop));
        if (from < 0 || to < 0 || from == to)
            continue;
        uint64_t key = (uint64_t)FS_MIN(from, to) << 32 | (uint64_t)FS_MAX(from, to);
        int known = fs_index_find(cables, key);
        if (known < 0) {
            struct fs_cable cable = {
                .ends = {{.device = (uint32_t)from}, {.device = (uint32_t)to}}};
            struct fs_error unused;
            known = (int)builder->fabric->cable_count;
            builder->failed = !fs_fabric_add_cable(builder->fabric, &cable, &unused) ||
                              !fs_index_set(cables, key, known);
        }
        if (!builder->failed && builder->answer_by_arrival && fs_address_is_set(trace->hops[hop])) {
            struct fs_plug *ends = builder->fabric->cables[known].ends;
            memcpy(ends[ends[1].device == (uint32_t)to].address, trace->hops[hop], 16);
        }
    }
}

int fs_trace_dead_end(const struct fs_trace *trace)
{
    int hop = trace->hop_count;
    while (hop > 1 && !fs_address_is_set(trace->hops[hop - 1]))
        hop--;
    return hop + 1 < trace->hop_count ? hop : 0;
}

/* A dead cable answers no trace, so it would not be in the graph at all. */
static void add_dead_end(struct builder *builder, const struct fs_trace *trace,
                         struct fs_index *dead_ends)
{
    int hop = fs_trace_dead_end(trace);
    int from = hop ? device_of(builder, switch_at(builder, trace, hop - 1)) : -1;
    if (from < 0 || builder->failed || fs_index_find(dead_ends, (uint64_t)from) >= 0)
        return;
    struct fs_error unused;
    int to = fs_fabric_add_device(builder->fabric, FS_DEAD_END, true, &unused);
    struct fs_cable cable = {.ends = {{.device = (uint32_t)from}, {.device = (uint32_t)to}}};
    builder->failed =
        to < 0 || !fs_index_set(dead_ends, (uint64_t)from, 2 * (int)builder->fabric->cable_count) ||
        !fs_fabric_add_cable(builder->fabric, &cable, &unused);
}

bool fs_traced_build(struct fs_traced *traced, const struct fs_run *run, int *leaves,
                     struct fs_index *switches)
{
    struct builder builder = {.run = run,
                              .fabric = &traced->fabric,
                              .port_count = (size_t)run->node_count * run->rail_count};
    for (size_t i = 0; i < builder.port_count + run->fabric.device_count; i++)
        add_alias(&builder, NULL);
    if (!builder.failed && builder.aliases)
        join_leaves(&builder, leaves);
    if (!builder.failed && builder.aliases) {
        builder.answer_by_arrival = last_hops_answer_by_arrival(&builder);
        if (builder.answer_by_arrival)
            join_predecessors(&builder);
        else
            traced->has_aliases = !have_one_address(&builder);
        name_switches(&builder);
        struct fs_index cables = {0};
        for (size_t i = 0; i < run->trace_count; i++) {
            add_cables(&builder, &run->traces[i], &cables);
            add_dead_end(&builder, &run->traces[i], &traced->dead_ends);
        }
        fs_index_clear(&cables);
        for (size_t port = 0; port < builder.port_count; port++)
            leaves[port] = device_of(&builder, (int)port);
    }
    for (size_t i = 0; i < builder.by_address.slot_count && !builder.failed; i++) {
        const struct fs_index_slot *slot = &builder.by_address.slots[i];
        if (slot->value_plus_one)
            builder.failed =
                !fs_index_set(switches, slot->key, device_of(&builder, slot->value_plus_one - 1));
    }
    free(builder.aliases);
    fs_index_clear(&builder.by_address);
    return !builder.failed;
}
