/* Walks an agent's columns, many in each request. Only snmp_walk.c includes Net-SNMP. */
#ifndef FS_SWITCHES_SNMP_WALK_H
#define FS_SWITCHES_SNMP_WALK_H

#include "switches/snmp_tables.h"

struct fs_snmp_session;

void fs_snmp_prepare(void);

/* Succeeds once the agent has answered. */
struct fs_snmp_session *fs_snmp_open(const char *address, uint64_t deadline,
                                     struct fs_error *error);
void fs_snmp_close(struct fs_snmp_session *session);

/* Gives every cell under the columns' OIDs to the tables. */
bool fs_snmp_walk(struct fs_snmp_session *session, const struct fs_snmp_column *columns,
                  size_t count, struct fs_snmp_tables *tables, struct fs_error *error);

#endif
