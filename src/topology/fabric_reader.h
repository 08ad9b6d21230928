/* Private to the readers of --fabric: what is gathered over all the files. */
#ifndef FS_TOPOLOGY_FABRIC_READER_H
#define FS_TOPOLOGY_FABRIC_READER_H

#include "base/index.h"
#include "model/fabric.h"
#include "text/names.h"
#include "text/textfile.h"

struct fs_forwarding_table {
    uint64_t guid;
    uint8_t *exits;
    size_t exit_count, capacity;
};

struct fs_fabric_reader {
    struct fs_fabric *fabric;
    struct fs_names devices; /* by identity, numbered as in the fabric */
    struct fs_index plugs;   /* a device and port, to the way that leaves by it */

    struct fs_index described; /* devices that had a section of their own */
    struct fs_forwarding_table *tables;
    size_t table_count, table_capacity;
    uint64_t *lid_owners; /* by LID: the port GUID that the tables give it, or 0 */
};

/* The device with this identity, added if it is new; -1 on failure. */
int fs_reader_device(struct fs_fabric_reader *reader, const char *identity, const char *name,
                     struct fs_error *error);

/* A cable may be listed again, from either end, but a port has only one. */
bool fs_reader_cable(struct fs_fabric_reader *reader, const struct fs_cable *cable,
                     struct fs_error *error);

/* Completes the fabric if `done`, and frees what was gathered in any case. */
bool fs_reader_finish(struct fs_fabric_reader *reader, bool done, struct fs_error *error);

bool fs_is_dot(const char *head);
bool fs_read_dot(struct fs_fabric_reader *reader, struct fs_textfile *file, struct fs_error *error);

bool fs_is_json(const char *head);
bool fs_read_fabric_json(struct fs_fabric_reader *reader, struct fs_textfile *file,
                         struct fs_error *error);

float fs_infiniband_lane_gbps(const char *speed); /* of "HDR"; 0 where unknown */

/* SHARP's engine inside a switch is listed like a card, and is no host. */
bool fs_is_inside_switch(const char *description);

bool fs_is_infiniband_dump(const char *head);
bool fs_read_infiniband_dump(struct fs_fabric_reader *reader, struct fs_textfile *file,
                             struct fs_error *error);
bool fs_finish_infiniband(struct fs_fabric_reader *reader, struct fs_error *error);

bool fs_read_cable_table(struct fs_fabric_reader *reader, struct fs_textfile *file,
                         struct fs_error *error);
bool fs_finish_cable_tables(struct fs_fabric *fabric, struct fs_error *error);

#endif
