#include "diagnose/foresight.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool pinged(const struct fs_run *run, uint32_t node, uint32_t rail, const char *outcome)
{
    return fs_facts_equal(&fs_run_port(run, node, rail)->facts, "ping", outcome);
}

static struct fs_finding *add(struct fs_verdict *verdict, enum fs_kind kind, int node, int rail,
                              const char *next_step)
{
    struct fs_finding *finding = fs_verdict_add(verdict, FS_SETUP, kind, node, rail);
    if (finding)
        FS_COPY(finding->next_step, next_step);
    return finding;
}

static bool foresee_rail(const struct fs_run *run, uint32_t rail, struct fs_verdict *verdict)
{
    uint32_t answered = 0, unanswered = 0, example = 0;
    for (uint32_t node = run->node_count; node-- > 0;) {
        answered += pinged(run, node, rail, "answered");
        if (pinged(run, node, rail, "unanswered")) {
            unanswered++;
            example = node;
        }
    }
    for (uint32_t node = 0; answered > 0 && node < run->node_count; node++) {
        bool failed = pinged(run, node, rail, "failed");
        if (!failed && !pinged(run, node, rail, "unanswered"))
            continue;
        struct fs_finding *finding = add(verdict, FS_KIND_UNREACHABLE, (int)node, (int)rail,
                                         "Check its cable, switch port, address and partition.");
        if (!finding)
            return false;
        fs_finding_describe(finding, "%s got no answer to a ping%s",
                            fs_port_name(&fs_run_port(run, node, rail)->info),
                            failed ? ", from a port that answers others" : "");
    }
    if (answered > 0 || unanswered == 0)
        return true;
    struct fs_finding *finding =
        add(verdict, FS_KIND_RAIL_DOWN, FS_NONE, (int)rail,
            "Check the rail's switches, routes and partitions, or leave it out with --hca.");
    if (finding)
        fs_finding_describe(finding,
                            "it reaches nobody: none of %u ports, such as %s of %s, got an "
                            "answer to a ping",
                            unanswered, fs_port_name(&fs_run_port(run, example, rail)->info),
                            run->nodes[example].name);
    return finding != NULL;
}

static int by_subnet(const void *left, const void *right)
{
    return strcmp((*(const struct fs_port *const *)left)->info.subnet,
                  (*(const struct fs_port *const *)right)->info.subnet);
}

/* A port needs an entry for each port of its rail that it reaches without a router. */
static void count_neighbours(const struct fs_run *run, uint32_t rail, const struct fs_port **ports,
                             uint32_t *neighbours)
{
    size_t count = 0;
    for (uint32_t node = 0; node < run->node_count; node++) {
        const struct fs_port *port = fs_run_port(run, node, rail);
        if (*port->info.subnet && strcmp(port->info.link_layer, "Ethernet") == 0)
            ports[count++] = port;
    }
    qsort(ports, count, sizeof(void *), by_subnet);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && by_subnet(&ports[start], &ports[end]) == 0)
            end++;
        for (size_t i = start; i < end; i++)
            neighbours[(size_t)(ports[i] - run->ports) / run->rail_count] +=
                (uint32_t)(end - start - 1);
    }
}

static double neighbour_limit(const struct fs_run *run, uint32_t node)
{
    double limit = NAN;
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        limit =
            fmin(limit, fs_facts_number(&fs_run_port(run, node, rail)->facts, "neighbour_limit"));
    return limit;
}

static bool foresee_neighbours(const struct fs_run *run, struct fs_verdict *verdict)
{
    const struct fs_port *ports[FS_MAX_NODES];
    uint32_t neighbours[FS_MAX_NODES] = {0}, short_nodes = 0, example = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        count_neighbours(run, rail, ports, neighbours);
    for (uint32_t node = run->node_count; node-- > 0;) {
        if (neighbours[node] > neighbour_limit(run, node)) {
            short_nodes++;
            example = node;
        }
    }
    if (short_nodes == 0)
        return true;
    struct fs_finding *finding = add(
        verdict, FS_KIND_NEIGHBOUR_TABLE, FS_NONE, FS_NONE,
        "Raise net.ipv4.neigh.default.gc_thresh1 to gc_thresh3 (or net.ipv6's) past that count.");
    if (finding)
        fs_finding_describe(finding,
                            "the neighbour table is too small on %u node%s, so connections "
                            "may fail: %s has %u neighbours on its rails, and room for %.0f",
                            short_nodes, fs_plural(short_nodes), run->nodes[example].name,
                            neighbours[example], neighbour_limit(run, example));
    return finding != NULL;
}

bool fs_foresee(const struct fs_run *run, struct fs_verdict *verdict)
{
    bool done = true;
    for (uint32_t rail = 0; done && rail < run->rail_count; rail++)
        done = foresee_rail(run, rail, verdict);
    return done && foresee_neighbours(run, verdict);
}
