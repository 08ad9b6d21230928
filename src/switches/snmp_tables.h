/* Makes a view of an agent's tables. It does no I/O. */
#ifndef FS_SWITCHES_SNMP_TABLES_H
#define FS_SWITCHES_SNMP_TABLES_H

#include "switches/view.h"

enum fs_cell_type {
    FS_CELL_OTHER,
    FS_CELL_NUMBER,
    FS_CELL_NARROW_COUNTER,
    FS_CELL_BYTES, /* an OID comes as dotted text */
};

struct fs_snmp_cell {
    char index[FS_CAPTURE_SIZE]; /* what follows the column's OID, dotted */
    enum fs_cell_type type;
    uint64_t count;
    double level;
    char bytes[FS_DEVICE_NAME_SIZE]; /* a NUL follows them */
    size_t length;
};

/* The standard MIBs' columns that say what the rows of the map are about. */
enum fs_column_role {
    FS_COLUMN_OF_MAP,
    FS_COLUMN_UPTIME,
    FS_COLUMN_PORT_NAME,
    FS_COLUMN_PORT_LONG_NAME,
    FS_COLUMN_PORT_TYPE,
    FS_COLUMN_PORT_CLEARED,

    FS_COLUMN_SYSTEM_NAME,
    FS_COLUMN_LOCAL_CHASSIS,
    FS_COLUMN_LOCAL_PORT_ID,
    FS_COLUMN_LOCAL_PORT_DESCRIPTION,
    FS_COLUMN_REMOTE_CHASSIS,
    FS_COLUMN_REMOTE_PORT_ID,
    FS_COLUMN_REMOTE_PORT_DESCRIPTION,
    FS_COLUMN_REMOTE_NAME,
    FS_COLUMN_IPV4_PORT,
    FS_COLUMN_IPV4_MASK,
    FS_COLUMN_IPV6_PORT,

    FS_COLUMN_SENSOR_TYPE,
    FS_COLUMN_SENSOR_SCALE,
    FS_COLUMN_SENSOR_PRECISION,
    FS_COLUMN_SENSOR_VALUE,
    FS_COLUMN_SENSOR_STATUS,
    FS_COLUMN_ENTITY_DESCRIPTION,
    FS_COLUMN_ENTITY_PARENT,
    FS_COLUMN_ENTITY_PORT,
    FS_COLUMN_ROLE_COUNT,
};

struct fs_snmp_column {
    enum fs_column_role role;
    char oid[sizeof((struct fs_map_row){0}).pattern];
};

/* Set `map` and `view`, and zero the rest. */
struct fs_snmp_tables {
    const struct fs_switch_map *map;
    struct fs_view *view;

    struct fs_names local_keys, address_keys, entity_keys;
    struct fs_local_port *locals;
    struct fs_local_address *addresses;
    struct fs_entity *entities;
    size_t local_capacity, address_capacity, entity_capacity;
    struct fs_modules modules;
};

/* The columns for one subject, which the caller frees. NULL when out of memory. */
struct fs_snmp_column *fs_snmp_columns(const struct fs_switch_map *map, enum fs_subject subject,
                                       size_t *count);

bool fs_snmp_take(struct fs_snmp_tables *tables, const struct fs_snmp_column *column,
                  const struct fs_snmp_cell *cell, struct fs_error *error);

/* Joins the tables if `done`, and frees them in any case. */
bool fs_snmp_finish(struct fs_snmp_tables *tables, bool done, struct fs_error *error);

/* Private to snmp_tables.c, snmp_cabling.c and snmp_optics.c. */

/* The number of `key` in a table of zeroed items, which grows as need be; -1 past the limit. */
#define FS_TABLE_ROW(keys, items, capacity, key, error) \
    fs_table_row(&(keys), &(items), &(capacity), sizeof *(items), (key), (error))
int fs_table_row(struct fs_names *keys, void *items_address, size_t *capacity, size_t item_size,
                 const char *key, struct fs_error *error);

bool fs_snmp_take_cabling(struct fs_snmp_tables *tables, enum fs_column_role role,
                          const struct fs_snmp_cell *cell, struct fs_error *error);
bool fs_snmp_join_cabling(struct fs_snmp_tables *tables, struct fs_error *error);
bool fs_snmp_take_entity(struct fs_snmp_tables *tables, enum fs_column_role role,
                         const struct fs_snmp_cell *cell, struct fs_error *error);
bool fs_snmp_join_optics(struct fs_snmp_tables *tables, struct fs_error *error);

#endif
