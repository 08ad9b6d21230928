#include "rails_cluster.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

struct fs_error last_error;

struct written_port {
    struct fs_port_info info;
    char node_name[32];
    int rail;
    bool set_aside;
};

static bool skip_mark(char **text, char mark)
{
    bool found = **text == mark;
    *text += found;
    return found;
}

static char *parse_port(char *text, unsigned position, struct written_port *port)
{
    struct fs_port_info *info = &port->info;
    FS_COPY(info->link_layer, skip_mark(&text, 'i') ? "InfiniBand" : "Ethernet");
    unsigned long bus = strtoul(text, &text, 16);
    if (bus)
        snprintf(info->pci, sizeof info->pci, "0000:%02lx:00.0", bus);
    snprintf(info->device, sizeof info->device, "mlx5_%u", position);
    snprintf(info->interface, sizeof info->interface, "eth%u", position);
    info->number = skip_mark(&text, '.') ? (uint32_t)strtoul(text, &text, 10) : 1;
    if (skip_mark(&text, '=')) {
        unsigned long subnet = strtoul(text, &text, 10);
        snprintf(info->subnet, sizeof info->subnet, "10.%lu.%lu.0/24", subnet / 256, subnet % 256);
    }
    info->state = skip_mark(&text, '!') ? FS_PORT_DOWN : FS_PORT_OK;
    assert_true(skip_mark(&text, '>'));
    port->rail = skip_mark(&text, '-') ? FS_NO_RAIL : (int)strtol(text, &text, 10);
    port->set_aside = skip_mark(&text, '?');
    skip_mark(&text, ' ');
    return text;
}

static const char *match_in_order(const char *const *nodes, const char *map_path, bool reversed)
{
    size_t node_count = 0, room = 1, count = 0;
    for (; nodes[node_count]; node_count++)
        room += strlen(nodes[node_count]) / 3;
    struct written_port *ports = calloc(room, sizeof *ports);
    struct fs_rail_candidate *candidates = calloc(room, sizeof *candidates);
    assert_true(ports && candidates);
    for (uint32_t node = 0; node < node_count; node++) {
        size_t written = reversed ? node_count - 1 - node : node;
        char *text = (char *)nodes[written];
        for (unsigned position = 0; *text; position++, count++) {
            struct written_port *port = &ports[count];
            text = parse_port(text, position, port);
            snprintf(port->node_name, sizeof port->node_name, "gpu%zu", written);
            candidates[count] = (struct fs_rail_candidate){
                node, port->node_name, &port->info, 99, false, written == 0 ? "first" : NULL};
        }
    }
    struct fs_rail_match match = {0};
    if (fs_rails_match(candidates, count, map_path, &match, &last_error))
        for (size_t i = 0; i < count; i++)
            if ((candidates[i].rail != ports[i].rail && !(reversed && candidates[i].switchless)) ||
                ports[i].rail >= (int)match.rail_count ||
                (ports[i].info.state == FS_PORT_UNUSABLE) != ports[i].set_aside)
                fail_msg("%s %s got rail %d of %u, cause \"%s\"", ports[i].node_name,
                         ports[i].info.device, candidates[i].rail, match.rail_count,
                         ports[i].info.cause);
    free(candidates);
    free(ports);
    return match.method;
}

const char *match_cluster(const char *const *nodes, const char *map_path)
{
    match_in_order(nodes, map_path, true);
    return match_in_order(nodes, map_path, false);
}
