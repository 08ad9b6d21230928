/* Seeded clusters of two kinds of machine, with faults: ports on one rail must belong together. */
#include "rails_cluster.h"

#include <stdio.h>

#include "base/random.h"
#include "base/text.h"

#define MOST_NODES 12
#define MOST_PORTS 9
#define SEEDS 3000

enum addressing {
    PER_RAIL,
    ONE_PREFIX,
    PER_PORT,
    PER_LEAF,
    ADDRESSING_COUNT
};
enum fault {
    MISSING_CARD,
    DOWN_PORT,
    SPARE_DOWN_PORT,
    NO_FAULT
};

struct cluster {
    enum addressing addressing;
    struct fs_port_info ports[MOST_NODES * MOST_PORTS];
    struct fs_rail_candidate candidates[MOST_NODES * MOST_PORTS];
    int true_rails[MOST_NODES * MOST_PORTS];
    bool intact[MOST_NODES];
    size_t count;
};

static int below(uint64_t *seed, int limit)
{
    return (int)fs_random_below(seed, (uint32_t)limit);
}

static void add_port(struct cluster *cluster, int node, int bus, int rail, bool down)
{
    struct fs_port_info *port = &cluster->ports[cluster->count];
    *port = (struct fs_port_info){.state = down ? FS_PORT_DOWN : FS_PORT_OK, .number = 1};
    FS_COPY(port->link_layer, cluster->addressing == ONE_PREFIX ? "InfiniBand" : "Ethernet");
    snprintf(port->pci, sizeof port->pci, "0000:%02x:00.0", (unsigned)bus);
    int place[ADDRESSING_COUNT] = {[PER_PORT] = node, [PER_LEAF] = node / 4};
    if (!down)
        snprintf(port->subnet, sizeof port->subnet, "10.%d.%d.0/24",
                 cluster->addressing == ONE_PREFIX ? 0 : rail, place[cluster->addressing]);
    cluster->true_rails[cluster->count] = rail;
    cluster->candidates[cluster->count++] =
        (struct fs_rail_candidate){(uint32_t)node, "", port, 0, false, NULL};
}

/*
 * The first two nodes, one of each kind, are intact. Only one node of a kind lacks a card: were it
 * the rule, nothing would tell that card from another node's spare.
 */
static void generate(struct cluster *cluster, uint64_t seed)
{
    cluster->count = 0;
    cluster->addressing = (enum addressing)below(&seed, ADDRESSING_COUNT);
    int nodes = 3 + below(&seed, MOST_NODES - 2), rails = 2 + below(&seed, MOST_PORTS - 2);
    bool lacks_card[2] = {false};
    for (int node = 0; node < nodes; node++) {
        int kind = node < 2 ? node : below(&seed, 2), victim = below(&seed, rails);
        int fault = node < 2 ? NO_FAULT : below(&seed, 2 * NO_FAULT);
        if (fault == MISSING_CARD && lacks_card[kind])
            fault = DOWN_PORT;
        lacks_card[kind] |= fault == MISSING_CARD;
        cluster->intact[node] = fault >= NO_FAULT;
        for (int rail = 0; rail < rails; rail++)
            if (fault != MISSING_CARD || rail != victim)
                add_port(cluster, node, 16 * rail + 1 + kind, rail,
                         fault == DOWN_PORT && rail == victim);
        if (fault == SPARE_DOWN_PORT)
            add_port(cluster, node, 16 * victim + 8, FS_NO_RAIL, true);
    }
}

void random_faults_never_cross_rails(void **state)
{
    (void)state;
    static struct cluster cluster;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        generate(&cluster, seed);
        struct fs_rail_match match;
        assert_true(fs_rails_match(cluster.candidates, cluster.count, NULL, &match, &last_error));
        /* Node 0 is intact and comes first, so its ports tell how the rails were numbered. */
        for (size_t i = 0; i < cluster.count; i++) {
            const struct fs_rail_candidate *found = &cluster.candidates[i];
            bool swept = found->port->state == FS_PORT_OK && found->rail != FS_NO_RAIL;
            if (swept ? found->rail != cluster.candidates[cluster.true_rails[i]].rail
                      : cluster.intact[found->node])
                fail_msg("seed %u: node %u, %s is on rail %d, not %d (%s)", seed, found->node,
                         found->port->pci, found->rail, cluster.true_rails[i], found->port->cause);
        }
    }
}
