#include "rails/gid.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

#include "rails/cidr.h"

static const struct fs_cidr ipv6_link_local = {.address = {0xfe, 0x80}, .bits = 10};

static bool is_empty(const struct fs_gid *gid)
{
    static const uint8_t zero[16];
    return !gid->type[0] || memcmp(gid->bytes, zero, sizeof zero) == 0;
}

/*
 * Unlike NCCL, this never falls back on index 0: a port on another family or RoCE version than
 * its peers would look unreachable, when it only lacks an address.
 */
static bool is_preferred(const struct fs_gid *gid, const struct fs_gid_preference *preference,
                         const struct fs_cidr *range)
{
    if (strcmp(gid->type, "InfiniBand") == 0)
        return true;
    if (preference->index >= 0)
        return gid->index == preference->index;
    if (strcmp(gid->type, "iWARP") == 0)
        return true;
    if (strcmp(gid->type, preference->roce_version == 1 ? "RoCE v1" : "RoCE v2") != 0)
        return false;
    if (range)
        return fs_cidr_contains(range, gid->bytes);
    return fs_address_is_ipv4(gid->bytes) != preference->ipv6 &&
           !fs_cidr_contains(&ipv6_link_local, gid->bytes);
}

static void explain(const struct fs_gid *table, size_t count,
                    const struct fs_gid_preference *preference, struct fs_error *error)
{
    if (preference->index >= 0)
        fs_error_set(error,
                     "no GID at index %" PRId64 " (indices differ between hosts and pods: leave "
                     "out --gid-index and NCCL_IB_GID_INDEX)",
                     preference->index);
    else if (preference->address_range)
        fs_error_set(error, "no RoCE v%" PRId64 " GID within %s (check --address-range)",
                     preference->roce_version, preference->address_range);
    else
        fs_error_set(error,
                     "no RoCE v%" PRId64 " GID with an %s address (give the interface one, or set "
                     "--address-family, --roce-version or --gid-index)",
                     preference->roce_version, preference->ipv6 ? "IPv6" : "IPv4");

    size_t listed = 0;
    for (const struct fs_gid *gid = table; gid < table + count; gid++) {
        if (is_empty(gid))
            continue;
        char address[INET6_ADDRSTRLEN] = "";
        inet_ntop(AF_INET6, gid->bytes, address, sizeof address);
        fs_error_set(error, "%s%s %" PRIu32 ": %s %s", error->text,
                     listed++ ? "," : "; the table holds", gid->index, address, gid->type);
    }
    if (!listed)
        fs_error_set(error, "%s; the table is empty", error->text);
}

const struct fs_gid *fs_gid_choose(const struct fs_gid *table, size_t count,
                                   const struct fs_gid_preference *preference,
                                   struct fs_error *error)
{
    struct fs_cidr range;
    if (preference->address_range && !fs_cidr_parse(preference->address_range, &range)) {
        fs_error_set(error, "--address-range: \"%s\" is not a subnet such as 10.1.0.0/16",
                     preference->address_range);
        return NULL;
    }
    const struct fs_gid *chosen = NULL;
    for (size_t i = 0; i < count; i++)
        if (!is_empty(&table[i]) && (!chosen || table[i].index < chosen->index) &&
            is_preferred(&table[i], preference, preference->address_range ? &range : NULL))
            chosen = &table[i];
    if (!chosen)
        explain(table, count, preference, error);
    return chosen;
}
