/* Address ranges. IPv4 is held as ::ffff:a.b.c.d, the form that it has in a GID. */
#ifndef FS_RAILS_CIDR_H
#define FS_RAILS_CIDR_H

#include "base/address.h"

struct fs_cidr {
    uint8_t address[16];
    uint32_t bits; /* of all 128, so an IPv4 /24 has 120 */
};

/* "10.1.0.0/16" or "fd00::/64". A bare address stands for itself alone. */
bool fs_cidr_parse(const char *text, struct fs_cidr *cidr);
bool fs_cidr_contains(const struct fs_cidr *cidr, const uint8_t address[16]);

#endif
