/* LLDP-MIB and IP-MIB: each port's neighbour and address. */
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/text.h"
#include "switches/snmp_tables.h"

struct fs_local_port {
    char id[FS_LLDP_ID_SIZE], description[FS_LLDP_ID_SIZE];
    uint32_t port;
};

struct fs_local_address {
    char port[24];
    uint8_t address[16], prefix_length;
};

/* An identifier is text, or else bytes, as a MAC address is. */
static void take_id(char id[FS_LLDP_ID_SIZE], const struct fs_snmp_cell *cell)
{
    size_t printable = 0;
    while (cell->bytes[printable] >= ' ' && cell->bytes[printable] <= '~')
        printable++;
    if (printable == cell->length) {
        fs_take_text(id, FS_LLDP_ID_SIZE, cell->bytes);
        return;
    }
    for (size_t i = 0; i < cell->length && 3 * i + 3 < FS_LLDP_ID_SIZE; i++)
        id += snprintf(id, 4, i ? ":%02x" : "%02x", (unsigned char)cell->bytes[i]);
}

static bool take_local(struct fs_snmp_tables *tables, enum fs_column_role role,
                       const struct fs_snmp_cell *cell, struct fs_error *error)
{
    int row = FS_TABLE_ROW(tables->local_keys, tables->locals, tables->local_capacity, cell->index,
                           error);
    if (row >= 0 && role == FS_COLUMN_LOCAL_PORT_ID)
        take_id(tables->locals[row].id, cell);
    else if (row >= 0)
        FS_TAKE_TEXT(tables->locals[row].description, cell->bytes);
    return row >= 0;
}

/* The index is a time, the local port and a serial number. Until the join, `port` is a local. */
static bool take_remote(struct fs_snmp_tables *tables, enum fs_column_role role,
                        const struct fs_snmp_cell *cell, struct fs_error *error)
{
    const char *key = strchr(cell->index, '.');
    if (!key)
        return true;
    key++;
    char number[FS_CAPTURE_SIZE];
    fs_copy(number, strcspn(key, ".") + 1, key);
    int local =
        FS_TABLE_ROW(tables->local_keys, tables->locals, tables->local_capacity, number, error);
    struct fs_neighbour *neighbour = local < 0 ? NULL : fs_view_neighbour(tables->view, key, error);
    if (!neighbour)
        return false;
    neighbour->port = (uint32_t)local;
    if (role == FS_COLUMN_REMOTE_NAME)
        FS_TAKE_TEXT(neighbour->name, cell->bytes);
    else if (role == FS_COLUMN_REMOTE_PORT_DESCRIPTION)
        FS_TAKE_TEXT(neighbour->description, cell->bytes);
    else
        take_id(role == FS_COLUMN_REMOTE_CHASSIS ? neighbour->chassis : neighbour->port_id, cell);
    return true;
}

static bool parse_ipv6_index(const char *index, uint8_t address[16])
{
    for (int i = 0; i < 16; i++) {
        char *end;
        unsigned long byte = strtoul(index, &end, 10);
        if (end == index || byte > UINT8_MAX || *end != (i == 15 ? '\0' : '.'))
            return false;
        address[i] = (uint8_t)byte;
        index = end + 1;
    }
    return true;
}

static bool take_address(struct fs_snmp_tables *tables, enum fs_column_role role,
                         const struct fs_snmp_cell *cell, struct fs_error *error)
{
    uint8_t address[16];
    bool usable = role == FS_COLUMN_IPV6_PORT
                      ? parse_ipv6_index(cell->index, address) && address[0] && address[0] != 0xfe
                      : fs_address_parse(cell->index, address) && address[12] != 127;
    if (!usable)
        return true;
    int row = FS_TABLE_ROW(tables->address_keys, tables->addresses, tables->address_capacity,
                           cell->index, error);
    if (row < 0)
        return false;
    struct fs_local_address *item = &tables->addresses[row];
    memcpy(item->address, address, sizeof address);
    if (role != FS_COLUMN_IPV4_MASK) {
        snprintf(item->port, sizeof item->port, "%llu", (unsigned long long)cell->count);
        return true;
    }
    uint32_t mask;
    memcpy(&mask, cell->bytes, sizeof mask);
    item->prefix_length = (uint8_t)__builtin_popcount(mask);
    return true;
}

bool fs_snmp_take_cabling(struct fs_snmp_tables *tables, enum fs_column_role role,
                          const struct fs_snmp_cell *cell, struct fs_error *error)
{
    if (role == FS_COLUMN_SYSTEM_NAME)
        FS_TAKE_TEXT(tables->view->head.name, cell->bytes);
    else if (role == FS_COLUMN_LOCAL_CHASSIS)
        take_id(tables->view->head.chassis, cell);
    else if (role <= FS_COLUMN_LOCAL_PORT_DESCRIPTION)
        return take_local(tables, role, cell, error);
    else if (role <= FS_COLUMN_REMOTE_NAME)
        return take_remote(tables, role, cell, error);
    else
        return take_address(tables, role, cell, error);
    return true;
}

static int port_named(const struct fs_view *view, const char *name)
{
    for (size_t i = 0; *name && i < view->head.port_count; i++)
        if (strcmp(view->ports[i].name, name) == 0 || strcmp(view->ports[i].long_name, name) == 0)
            return (int)i;
    return -1;
}

/* LLDP's own number for a port need not be its ifIndex, so ports are joined by name. */
static bool join_local(struct fs_view *view, struct fs_local_port *local, struct fs_error *error)
{
    int port = port_named(view, local->id);
    if (port < 0)
        port = port_named(view, local->description);
    if (port < 0 && *local->id)
        port = fs_names_find(&view->port_keys, local->id);
    if (port < 0) {
        char key[FS_LLDP_ID_SIZE + 8];
        snprintf(key, sizeof key, "lldp %s", local->id);
        port = fs_view_port(view, key, error);
        if (port < 0)
            return false;
        FS_COPY(view->ports[port].name, local->id);
    }
    local->port = (uint32_t)port;
    FS_COPY(view->ports[port].lldp_id, local->id);
    return true;
}

static void join_address(struct fs_view *view, const struct fs_local_address *item)
{
    int number = *item->port ? fs_names_find(&view->port_keys, item->port) : -1;
    if (number < 0)
        return;
    struct fs_seen_port *port = &view->ports[number];
    if (!fs_address_is_ipv4(port->address)) {
        memcpy(port->address, item->address, sizeof item->address);
        port->prefix_length = item->prefix_length;
    }
}

bool fs_snmp_join_cabling(struct fs_snmp_tables *tables, struct fs_error *error)
{
    struct fs_view *view = tables->view;
    for (size_t i = 0; i < tables->local_keys.count; i++)
        if (!join_local(view, &tables->locals[i], error))
            return false;
    for (size_t i = 0; i < view->head.neighbour_count; i++)
        view->neighbours[i].port = tables->locals[view->neighbours[i].port].port;
    for (size_t i = 0; i < tables->address_keys.count; i++)
        join_address(view, &tables->addresses[i]);
    return true;
}
