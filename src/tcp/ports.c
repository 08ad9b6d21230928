/* Which interfaces a TCP sweep uses. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "engine/interfaces.h"
#include "engine/management.h"
#include "rails/cidr.h"
#include "tcp/link.h"

static const struct fs_interface *find_wanted(const struct fs_interface *interfaces, size_t count,
                                              const char *wanted)
{
    struct fs_cidr cidr;
    bool by_address = fs_cidr_parse(wanted, &cidr);
    for (size_t i = 0; i < count; i++)
        if (by_address ? fs_cidr_contains(&cidr, interfaces[i].address)
                       : strcmp(interfaces[i].name, wanted) == 0)
            return &interfaces[i];
    return NULL;
}

static const struct fs_interface *find_default(const struct fs_interface *interfaces, size_t count,
                                               bool one_host)
{
    char routed[32];
    fs_default_route(routed);
    const struct fs_interface *first = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!one_host && strcmp(interfaces[i].name, routed) == 0)
            return &interfaces[i];
        if (!first && interfaces[i].running && interfaces[i].loopback == one_host)
            first = &interfaces[i];
    }
    return first;
}

static bool add_port(const struct fs_transport_options *options,
                     const struct fs_interface *interface, struct fs_port_list *list,
                     struct fs_error *error)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->ports[i].info.interface, interface->name) == 0)
            return FS_FAIL(error, "--interface selects %s twice", interface->name);
    if (list->count == FS_MAX_RAILS)
        return FS_FAIL(error, "--interface lists more than %d rails", FS_MAX_RAILS);
    struct fs_port *port = &list->ports[list->count++];
    struct fs_port_info *info = &port->info;
    info->state = FS_PORT_OK;
    FS_COPY(info->interface, interface->name);
    FS_COPY(info->link_layer, "Ethernet");
    fs_address_text(interface->address, info->address);
    fs_interface_subnet(interface, info->subnet);
    char mtu[16];
    if (fs_sysfs_line(options->sysfs_root, "class/net", interface->name, "mtu", mtu, sizeof mtu))
        info->mtu = (uint32_t)strtoul(mtu, NULL, 10);
    if (interface->loopback)
        return fs_facts_set(&port->facts, "loopback", "yes") || FS_NO_MEMORY(error);
    fs_sysfs_line(options->sysfs_root, "class/net", interface->name, "address", info->guid,
                  sizeof info->guid);
    if (!interface->running)
        fs_port_set_aside(info, FS_PORT_DOWN, "port-down",
                          "%s is down; check its cable and switch port", interface->name);
    return true;
}

static bool add_wanted(const struct fs_transport_options *options,
                       const struct fs_interface *interfaces, size_t count,
                       struct fs_port_list *list, struct fs_error *error)
{
    for (const char *rest = options->interfaces; *rest; rest += strspn(rest, ", ")) {
        char wanted[64];
        size_t length = strcspn(rest, ", ");
        snprintf(wanted, sizeof wanted, "%.*s", (int)length, rest);
        rest += length;
        const struct fs_interface *interface = find_wanted(interfaces, count, wanted);
        if (interface && !add_port(options, interface, list, error))
            return false;
    }
    return list->count > 0 ||
           FS_FAIL(error,
                   "no interface with an IP address matches --interface %s; see `ip address`",
                   options->interfaces);
}

bool fs_tcp_list(const struct fs_transport_options *options, struct fs_port_list *list,
                 struct fs_error *error)
{
    struct fs_interface *interfaces;
    size_t count;
    if (!fs_interfaces_list(&interfaces, &count, error))
        return false;
    bool listed;
    if (options->interfaces) {
        listed = add_wanted(options, interfaces, count, list, error);
    } else {
        const struct fs_interface *chosen = find_default(interfaces, count, options->one_host);
        listed = chosen
                     ? add_port(options, chosen, list, error)
                     : FS_FAIL(error, "no running interface has an IP address; see `ip address`");
    }
    free(interfaces);
    return listed;
}

struct fs_endpoint *fs_tcp_open(const struct fs_transport_options *options, struct fs_port *port,
                                bool spin)
{
    (void)spin; /* the kernel does the work, on the same cores */
    struct fs_tcp_endpoint *endpoint =
        aligned_alloc(_Alignof(struct fs_tcp_endpoint), sizeof *endpoint);
    if (!endpoint) {
        fs_port_set_aside(&port->info, FS_PORT_UNUSABLE, "local-error", "out of memory");
        return NULL;
    }
    memset(endpoint, 0, sizeof *endpoint);
    endpoint->options = options;
    FS_COPY(endpoint->interface, port->info.interface);
    fs_address_parse(port->info.address, endpoint->address);
    return (struct fs_endpoint *)endpoint;
}

void fs_tcp_close(struct fs_endpoint *endpoint)
{
    free(endpoint);
}
