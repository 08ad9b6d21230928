/* ENTITY-SENSOR-MIB and ENTITY-MIB: which port a sensor is on, and what it measures. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "switches/snmp_tables.h"
#include "text/quantity.h"

#define IF_INDEX "1.3.6.1.2.1.2.2.1.1."
#define DEEPEST 6
#define SONIC_FIRST_ENTITY 1000000000UL

enum {
    WATTS = 6,
    CELSIUS = 8,
    DBM = 14,
    UNITS = 9, /* the scale that multiplies by 1 */
};

struct fs_entity {
    int32_t type, scale, precision, value;
    uint32_t parent, if_index; /* 0 for none */
    bool has_value, broken, receives, sends;
    bool shared; /* by several ports, as a module with a breakout cable is */
};

bool fs_snmp_take_entity(struct fs_snmp_tables *tables, enum fs_column_role role,
                         const struct fs_snmp_cell *cell, struct fs_error *error)
{
    char key[FS_CAPTURE_SIZE];
    fs_copy(key, strcspn(cell->index, ".") + 1, cell->index);
    int row =
        FS_TABLE_ROW(tables->entity_keys, tables->entities, tables->entity_capacity, key, error);
    if (row < 0)
        return false;
    struct fs_entity *entity = &tables->entities[row];
    int32_t *const numbers[] = {&entity->type, &entity->scale, &entity->precision, &entity->value};
    if (role <= FS_COLUMN_SENSOR_VALUE) {
        *numbers[role - FS_COLUMN_SENSOR_TYPE] = (int32_t)cell->count;
        entity->has_value |= role == FS_COLUMN_SENSOR_VALUE && cell->type != FS_CELL_BYTES;
    } else if (role == FS_COLUMN_SENSOR_STATUS) {
        entity->broken = cell->count != 1;
    } else if (role == FS_COLUMN_ENTITY_DESCRIPTION) {
        entity->receives = fs_heading_mentions(cell->bytes, "rx|receive|received|input");
        entity->sends = fs_heading_mentions(cell->bytes, "tx|transmit|output");
    } else if (role == FS_COLUMN_ENTITY_PARENT) {
        entity->parent = (uint32_t)cell->count;
    } else if (strncmp(cell->bytes, IF_INDEX, strlen(IF_INDEX)) == 0) {
        entity->shared = entity->if_index != 0;
        entity->if_index = (uint32_t)strtoul(cell->bytes + strlen(IF_INDEX), NULL, 10);
    }
    return true;
}

static int find_number(const struct fs_names *keys, unsigned long number)
{
    char key[24];
    snprintf(key, sizeof key, "%lu", number);
    return fs_names_find(keys, key);
}

/* SONiC maps no entity to a port, and numbers them 10^9 + 100 ifIndex + sensor instead. */
static int port_of(const struct fs_snmp_tables *tables, int row)
{
    unsigned long number = strtoul(tables->entity_keys.names[row], NULL, 10);
    bool has_aliases = false;
    for (int depth = 0; row >= 0 && depth < DEEPEST && !has_aliases; depth++) {
        const struct fs_entity *entity = &tables->entities[row];
        if (entity->if_index && !entity->shared)
            return find_number(&tables->view->port_keys, entity->if_index);
        has_aliases = entity->shared;
        row = find_number(&tables->entity_keys, entity->parent);
    }
    return !has_aliases && number / SONIC_FIRST_ENTITY == 1
               ? find_number(&tables->view->port_keys, number % SONIC_FIRST_ENTITY / 100)
               : -1;
}

/* -1 for a sensor of anything else. */
static int sensor_signal(const struct fs_entity *entity)
{
    if (entity->type == CELSIUS)
        return FS_SWITCH_CELSIUS;
    if ((entity->type != WATTS && entity->type != DBM) || entity->receives == entity->sends)
        return -1;
    return entity->receives ? FS_SWITCH_RX_DBM : FS_SWITCH_TX_DBM;
}

static double sensor_level(const struct fs_entity *entity)
{
    double level =
        entity->value * pow(10, 3.0 * ((double)entity->scale - UNITS) - entity->precision);
    return entity->type == WATTS ? 10 * log10(level * 1000) : level;
}

bool fs_snmp_join_optics(struct fs_snmp_tables *tables, struct fs_error *error)
{
    struct fs_view *view = tables->view;
    int8_t(*lanes)[2] = calloc(view->head.port_count + 1, sizeof *lanes);
    bool done = lanes || FS_NO_MEMORY(error);
    for (size_t row = 0; done && row < tables->entity_keys.count; row++) {
        const struct fs_entity *entity = &tables->entities[row];
        int signal = entity->has_value ? sensor_signal(entity) : -1;
        int port = signal < 0 ? -1 : port_of(tables, (int)row);
        if (port < 0 || lanes[port][entity->sends] == INT8_MAX)
            continue;
        struct fs_value value = {.level = sensor_level(entity),
                                 .port = (uint32_t)port,
                                 .origin = (uint32_t)row,
                                 .signal = (uint8_t)signal,
                                 .number = FS_NO_NUMBER};
        if (signal != FS_SWITCH_CELSIUS)
            value.number = ++lanes[port][entity->sends];
        done = entity->broken || fs_view_add_value(view, value, error);
    }
    for (size_t i = 0; done && i < tables->modules.count; i++) {
        struct fs_value value = tables->modules.values[i];
        int row = fs_names_find(&tables->entity_keys, tables->modules.keys.names[value.port]);
        int port = row < 0 ? -1 : port_of(tables, row);
        value.port = (uint32_t)port;
        done = port < 0 || fs_view_add_value(view, value, error);
    }
    free(lanes);
    return done;
}
