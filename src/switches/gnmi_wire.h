/* gNMI's messages in gRPC's frames. It does no I/O. */
#ifndef FS_SWITCHES_GNMI_WIRE_H
#define FS_SWITCHES_GNMI_WIRE_H

#include "switches/gnmi_leaves.h"

enum fs_gnmi_encoding {
    FS_GNMI_JSON = 0,
    FS_GNMI_PROTO = 2,
    FS_GNMI_JSON_IETF = 4,
};

#define FS_GNMI_REQUEST_SIZE 2048

/* Asks for samples of [TARGET:]/PATH. Returns the frame's length, or 0 for a path that is wrong. */
size_t fs_gnmi_request(const char *path, enum fs_gnmi_encoding encoding,
                       uint8_t frame[FS_GNMI_REQUEST_SIZE]);

/* Set `leaves` and zero the rest. The caller frees `pending`. */
struct fs_gnmi_reply {
    struct fs_gnmi_leaves *leaves;
    uint8_t *pending;
    size_t size, capacity;
    bool synced; /* every value has come once; what follows is ignored */
};

bool fs_gnmi_feed(struct fs_gnmi_reply *reply, const void *bytes, size_t size,
                  struct fs_error *error);

#endif
