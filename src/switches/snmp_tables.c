#include "switches/snmp_tables.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define MOST_TABLE_ROWS 65536
#define ETHERNET_TYPE 6
#define GIGABIT_ETHERNET_TYPE 117
#define EVERY_READ (FS_SUBJECT_COUNTERS | FS_SUBJECT_CABLING)
#define LLDP "1.0.8802.1.1.2.1."
#define MIB_2 "1.3.6.1.2.1."

static const struct {
    const char *oid;
    unsigned subjects;
} standard[FS_COLUMN_ROLE_COUNT] = {
    [FS_COLUMN_UPTIME] = {MIB_2 "1.3", FS_SUBJECT_COUNTERS},
    [FS_COLUMN_PORT_NAME] = {MIB_2 "31.1.1.1.1", EVERY_READ},
    [FS_COLUMN_PORT_LONG_NAME] = {MIB_2 "2.2.1.2", FS_SUBJECT_CABLING},
    [FS_COLUMN_PORT_TYPE] = {MIB_2 "2.2.1.3", EVERY_READ},
    [FS_COLUMN_PORT_CLEARED] = {MIB_2 "31.1.1.1.19", FS_SUBJECT_COUNTERS},
    [FS_COLUMN_SYSTEM_NAME] = {MIB_2 "1.5", FS_SUBJECT_CABLING},
    [FS_COLUMN_LOCAL_CHASSIS] = {LLDP "3.2", FS_SUBJECT_CABLING},
    [FS_COLUMN_LOCAL_PORT_ID] = {LLDP "3.7.1.3", FS_SUBJECT_CABLING},
    [FS_COLUMN_LOCAL_PORT_DESCRIPTION] = {LLDP "3.7.1.4", FS_SUBJECT_CABLING},
    [FS_COLUMN_REMOTE_CHASSIS] = {LLDP "4.1.1.5", FS_SUBJECT_CABLING},
    [FS_COLUMN_REMOTE_PORT_ID] = {LLDP "4.1.1.7", FS_SUBJECT_CABLING},
    [FS_COLUMN_REMOTE_PORT_DESCRIPTION] = {LLDP "4.1.1.8", FS_SUBJECT_CABLING},
    [FS_COLUMN_REMOTE_NAME] = {LLDP "4.1.1.9", FS_SUBJECT_CABLING},
    [FS_COLUMN_IPV4_PORT] = {MIB_2 "4.20.1.2", FS_SUBJECT_CABLING},
    [FS_COLUMN_IPV4_MASK] = {MIB_2 "4.20.1.3", FS_SUBJECT_CABLING},
    [FS_COLUMN_IPV6_PORT] = {MIB_2 "4.34.1.3.2.16", FS_SUBJECT_CABLING},
    [FS_COLUMN_SENSOR_TYPE] = {MIB_2 "99.1.1.1.1", FS_SUBJECT_OPTICS},
    [FS_COLUMN_SENSOR_SCALE] = {MIB_2 "99.1.1.1.2", FS_SUBJECT_OPTICS},
    [FS_COLUMN_SENSOR_PRECISION] = {MIB_2 "99.1.1.1.3", FS_SUBJECT_OPTICS},
    [FS_COLUMN_SENSOR_VALUE] = {MIB_2 "99.1.1.1.4", FS_SUBJECT_OPTICS},
    [FS_COLUMN_SENSOR_STATUS] = {MIB_2 "99.1.1.1.5", FS_SUBJECT_OPTICS},
    [FS_COLUMN_ENTITY_DESCRIPTION] = {MIB_2 "47.1.1.1.1.2", FS_SUBJECT_OPTICS},
    [FS_COLUMN_ENTITY_PARENT] = {MIB_2 "47.1.1.1.1.4", FS_SUBJECT_OPTICS},
    [FS_COLUMN_ENTITY_PORT] = {MIB_2 "47.1.3.2.1.2", FS_SUBJECT_OPTICS},
};

struct fs_snmp_column *fs_snmp_columns(const struct fs_switch_map *map, enum fs_subject subject,
                                       size_t *count)
{
    struct fs_snmp_column *columns = calloc(FS_COLUMN_ROLE_COUNT + map->count, sizeof *columns);
    *count = 0;
    for (enum fs_column_role role = 0; columns && role < FS_COLUMN_ROLE_COUNT; role++) {
        if (standard[role].subjects & subject) {
            columns[*count].role = role;
            FS_COPY(columns[*count].oid, standard[role].oid);
            *count += 1;
        }
    }
    for (size_t i = 0, first = *count; columns && i < map->count; i++) {
        const struct fs_map_row *row = &map->rows[i];
        if (row->kind != FS_ROW_SNMP || !(row->subjects & subject))
            continue;
        fs_copy(columns[*count].oid, strcspn(row->pattern, "{"), row->pattern);
        size_t same = first;
        while (strcmp(columns[same].oid, columns[*count].oid) != 0)
            same++;
        *count += same == *count;
    }
    return columns;
}

int fs_table_row(struct fs_names *keys, void *items_address, size_t *capacity, size_t item_size,
                 const char *key, struct fs_error *error)
{
    size_t known = keys->count;
    bool has_room =
        known < MOST_TABLE_ROWS &&
        (known < *capacity || fs_array_grow(items_address, capacity, known + 1, item_size));
    int number = has_room ? fs_names_add(keys, key) : -1;
    if (number < 0)
        fs_error_set(error, "a walk does not end: one table has over %d rows", MOST_TABLE_ROWS);
    if (number == (int)known) {
        char *items;
        memcpy(&items, items_address, sizeof items);
        memset(items + known * item_size, 0, item_size);
    }
    return number;
}

static bool take_value(struct fs_snmp_tables *tables, const struct fs_map_row *row,
                       const char *name, const struct fs_snmp_cell *cell, struct fs_error *error)
{
    struct fs_captures captures;
    if (!fs_row_matches(row, name, &captures))
        return true;
    struct fs_value value = fs_row_value(row, &captures, name, cell->count, cell->level);
    value.is_narrow = cell->type == FS_CELL_NARROW_COUNTER && row->scale == 1;
    if (*captures.module)
        return fs_modules_add(&tables->modules, captures.module, value, error);
    int port = fs_view_port(tables->view, captures.port, error);
    value.port = (uint32_t)port;
    return port >= 0 && fs_view_add_value(tables->view, value, error);
}

static bool take_mapped(struct fs_snmp_tables *tables, const struct fs_snmp_column *column,
                        const struct fs_snmp_cell *cell, struct fs_error *error)
{
    char name[sizeof column->oid + sizeof cell->index];
    size_t length = strlen(column->oid);
    stpcpy(stpcpy(stpcpy(name, column->oid), "."), cell->index);
    bool done = true;
    for (size_t i = 0; done && i < tables->map->count; i++) {
        const struct fs_map_row *row = &tables->map->rows[i];
        if (row->kind == FS_ROW_SNMP && row->subjects && strncmp(row->pattern, name, length) == 0)
            done = take_value(tables, row, name, cell, error);
    }
    return done;
}

static bool take_port(struct fs_view *view, enum fs_column_role role,
                      const struct fs_snmp_cell *cell, struct fs_error *error)
{
    int number = fs_view_port(view, cell->index, error);
    if (number < 0)
        return false;
    struct fs_seen_port *port = &view->ports[number];
    if (role == FS_COLUMN_PORT_NAME)
        FS_TAKE_TEXT(port->name, cell->bytes);
    else if (role == FS_COLUMN_PORT_LONG_NAME)
        FS_TAKE_TEXT(port->long_name, cell->bytes);
    else if (role == FS_COLUMN_PORT_TYPE)
        port->skipped = cell->count != ETHERNET_TYPE && cell->count != GIGABIT_ETHERNET_TYPE;
    else
        port->cleared_at = cell->count;
    return true;
}

bool fs_snmp_take(struct fs_snmp_tables *tables, const struct fs_snmp_column *column,
                  const struct fs_snmp_cell *cell, struct fs_error *error)
{
    if (cell->type == FS_CELL_OTHER)
        return true;
    if (column->role == FS_COLUMN_OF_MAP)
        return cell->type == FS_CELL_BYTES || take_mapped(tables, column, cell, error);
    if (column->role == FS_COLUMN_UPTIME) {
        tables->view->head.uptime = cell->level / 100;
        return true;
    }
    if (column->role <= FS_COLUMN_PORT_CLEARED)
        return take_port(tables->view, column->role, cell, error);
    return column->role <= FS_COLUMN_IPV6_PORT
               ? fs_snmp_take_cabling(tables, column->role, cell, error)
               : fs_snmp_take_entity(tables, column->role, cell, error);
}

static bool check_names(struct fs_view *view, struct fs_error *error)
{
    bool named = false;
    for (size_t i = 0; i < view->head.port_count; i++) {
        named |= *view->ports[i].name != '\0';
        view->ports[i].skipped |= !*view->ports[i].name && *view->port_keys.names[i];
    }
    return named || FS_FAIL(error, "it shows no interfaces; let its SNMP view include IF-MIB");
}

bool fs_snmp_finish(struct fs_snmp_tables *tables, bool done, struct fs_error *error)
{
    done = done && fs_snmp_join_cabling(tables, error) && fs_snmp_join_optics(tables, error) &&
           check_names(tables->view, error);
    fs_names_clear(&tables->local_keys);
    fs_names_clear(&tables->address_keys);
    fs_names_clear(&tables->entity_keys);
    free(tables->locals);
    free(tables->addresses);
    free(tables->entities);
    fs_modules_clear(&tables->modules);
    return done;
}
