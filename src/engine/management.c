#include "engine/management.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/interfaces.h"
#include "probe/sysfs.h"

/* The kernel lists the routes to one destination in order of preference. */
static bool find_route(const char *table, bool ipv6, char interface[32])
{
    FILE *routes = fopen(table, "re");
    if (!routes)
        return false;
    char line[256], mask[16];
    bool found = false;
    while (!found && fgets(line, sizeof line, routes)) {
        int fields =
            ipv6 ? sscanf(line, "%*s %15s %*s %*s %*s %*s %*s %*s %*s %31s", mask, interface)
                 : sscanf(line, "%31s %*s %*s %*s %*s %*s %*s %15s", interface, mask);
        found = fields == 2 && !mask[strspn(mask, "0")] && strcmp(interface, "lo") != 0;
    }
    fclose(routes);
    return found;
}

void fs_default_route(char interface[32])
{
    if (!find_route("/proc/net/route", false, interface) &&
        !find_route("/proc/net/ipv6_route", true, interface))
        interface[0] = '\0';
}

/* Open MPI's lists hold names and subnets. */
static bool is_listed(const char *list, const struct fs_interface *interface)
{
    while (*list) {
        char word[64];
        size_t length = strcspn(list, ",");
        snprintf(word, sizeof word, "%.*s", (int)length, list);
        struct fs_cidr subnet;
        if (fs_cidr_parse(word, &subnet) ? fs_cidr_contains(&subnet, interface->address)
                                         : strcmp(word, interface->name) == 0)
            return true;
        list += length + (list[length] == ',');
    }
    return false;
}

static bool carries_mpi(const struct fs_probe *probe)
{
    const char *list = getenv("OMPI_MCA_btl_tcp_if_include");
    struct fs_interface *interfaces;
    size_t count;
    struct fs_error unused;
    if (!list || !fs_interfaces_list(&interfaces, &count, &unused))
        return false;
    bool carries = false;
    for (size_t i = 0; i < count; i++)
        carries |= is_listed(list, &interfaces[i]) && fs_probe_carries(probe, interfaces[i].name);
    free(interfaces);
    return carries;
}

static const char *carried(const struct fs_probe *probe)
{
    char routed[32];
    fs_default_route(routed);
    if (fs_probe_carries(probe, routed))
        return "the default route";
    return carries_mpi(probe) ? "MPI" : NULL;
}

/* One table serves all interfaces, and only the host's own network namespace shows its size. */
static double neighbour_limit(const struct fs_port_info *port)
{
    return fs_sysfs_number(strchr(port->address, ':') ? "/proc/sys/net/ipv6" : "/proc/sys/net/ipv4",
                           "neigh/default/gc_thresh3");
}

bool fs_management_describe(const struct fs_probe *probe, struct fs_port *port)
{
    const char *what = *port->info.device ? carried(probe) : NULL;
    double limit =
        strcmp(port->info.link_layer, "Ethernet") == 0 ? neighbour_limit(&port->info) : 0;
    return (!what || fs_facts_set(&port->facts, "carries", "%s", what)) &&
           (!(limit > 0) || fs_facts_set(&port->facts, "neighbour_limit", "%.0f", limit));
}
