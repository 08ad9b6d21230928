/* In a rail-optimised fabric, every host has the same card on a given leaf. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "topology/fabric_plan.h"

#define FEWEST_ALIKE 3
#define USUAL_SHARE 0.75

struct host_port {
    struct fs_plain_end end;
    uint32_t way, leaf;
    size_t place, count; /* among its host's ports, by name */
};

static int by_host(const void *left, const void *right)
{
    const struct host_port *a = left, *b = right;
    int order = strcmp(a->end.device, b->end.device);
    return order ? order : fs_natural_compare(a->end.port, b->end.port);
}

static int by_leaf(const void *left, const void *right)
{
    const struct host_port *a = *(const struct host_port *const *)left;
    const struct host_port *b = *(const struct host_port *const *)right;
    return a->leaf != b->leaf ? (a->leaf < b->leaf ? -1 : 1) : strcmp(a->end.port, b->end.port);
}

static void place_ports(struct host_port *ports, size_t count)
{
    qsort(ports, count, sizeof *ports, by_host);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(ports[end].end.device, ports[first].end.device) == 0)
            end++;
        for (size_t i = first; i < end; i++) {
            ports[i].place = i - first;
            ports[i].count = end - first;
        }
    }
}

/* Hosts of another kind name their cards otherwise, so name and place must both be wrong. */
static bool strays(const struct host_port *port, const struct host_port *usual)
{
    bool has_usual = false;
    for (const struct host_port *own = port - port->place; own < port - port->place + port->count;
         own++)
        has_usual |= own != port && strcmp(own->end.port, usual->end.port) == 0;
    return has_usual && port->place != usual->place;
}

static bool check_leaf(const struct host_port *const *ports, size_t count,
                       struct fs_miscablings *list)
{
    /* They are sorted by name, so a majority covers the middle. */
    const struct host_port *usual = ports[count / 2];
    size_t alike = 0;
    for (size_t i = 0; i < count; i++)
        alike += strcmp(ports[i]->end.port, usual->end.port) == 0;
    bool done = true;
    for (size_t i = 0;
         done && alike >= FEWEST_ALIKE && (double)alike >= USUAL_SHARE * (double)count && i < count;
         i++)
        if (strays(ports[i], usual))
            done = fs_miscablings_add(list, (struct fs_miscabling){FS_CABLE_ON_WRONG_RAIL,
                                                                   {ports[i]->way},
                                                                   .found_count = 1,
                                                                   .example = usual->way});
    return done;
}

bool fs_fabric_wrong_rails(const struct fs_fabric *fabric, struct fs_miscablings *list)
{
    struct host_port *ports = calloc(fabric->cable_count + 1, sizeof *ports);
    const struct host_port **sorted = calloc(fabric->cable_count + 1, sizeof(struct host_port *));
    bool done = ports && sorted;
    size_t count = 0;
    for (uint32_t way = 0; done && way < 2 * fabric->cable_count; way++) {
        uint32_t leaf = fs_way_to(fabric, way)->device;
        if (!fabric->devices[fs_way_from(fabric, way)->device].is_switch &&
            fabric->devices[leaf].is_switch) {
            sorted[count] = &ports[count];
            ports[count++] =
                (struct host_port){.end = fs_plain_end(fabric, way), .way = way, .leaf = leaf};
        }
    }
    if (done) {
        place_ports(ports, count);
        qsort(sorted, count, sizeof(struct host_port *), by_leaf);
    }
    for (size_t first = 0, end = 0; done && first < count; first = end) {
        while (end < count && sorted[end]->leaf == sorted[first]->leaf)
            end++;
        done = check_leaf(sorted + first, end - first, list);
    }
    free(ports);
    free(sorted);
    return done;
}
