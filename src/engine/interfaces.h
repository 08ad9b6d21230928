/* This host's IP addresses. IPv4 is held as ::ffff:a.b.c.d, as in a GID. */
#ifndef FS_ENGINE_INTERFACES_H
#define FS_ENGINE_INTERFACES_H

#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"
#include "rails/cidr.h"

struct fs_interface {
    char name[32];
    uint8_t address[16], mask[16];
    bool loopback, running;
};

/* One entry for each address but link-local IPv6 ones, IPv4 first. The caller frees *list. */
bool fs_interfaces_list(struct fs_interface **list, size_t *count, struct fs_error *error);

void fs_interface_subnet(const struct fs_interface *interface, char text[64]); /* "10.1.0.0/24" */

/* Returns the length of the socket address. */
socklen_t fs_address_to_socket(const uint8_t address[16], uint16_t port,
                               struct sockaddr_storage *socket_address);

/* False if it is no IP address. */
bool fs_address_from_socket(const struct sockaddr *socket_address, uint8_t address[16]);

struct fs_socket_spec {
    int type;
    const uint8_t *address;
    uint16_t port;         /* 0 for any */
    const char *interface; /* or NULL */
    int traffic_class;
};

/* A bound socket that does not block, or -1 with errno set. */
int fs_socket_open(const struct fs_socket_spec *spec);

/* The first line of <root>/<kind>/<name>/<file>; false if there is none. */
bool fs_sysfs_line(const char *root, const char *kind, const char *name, const char *file,
                   char *line, int size);

#endif
