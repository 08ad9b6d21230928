#include "engine/interfaces.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"

#define AUTOMATIC_FLOW_LABEL 70 /* IPV6_AUTOFLOWLABEL, which the C library lacks */

bool fs_address_from_socket(const struct sockaddr *socket_address, uint8_t address[16])
{
    static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};
    if (socket_address->sa_family == AF_INET6) {
        memcpy(address, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, 16);
        return true;
    }
    memcpy(address, ipv4_prefix, sizeof ipv4_prefix);
    memcpy(address + 12, &((const struct sockaddr_in *)socket_address)->sin_addr, 4);
    return socket_address->sa_family == AF_INET;
}

static bool describe(const struct ifaddrs *entry, int family, struct fs_interface *interface)
{
    if (!entry->ifa_addr || !entry->ifa_netmask || entry->ifa_addr->sa_family != family)
        return false;
    FS_COPY(interface->name, entry->ifa_name);
    interface->name[strcspn(interface->name, ":")] = '\0'; /* eth0:1 is an alias of eth0 */
    fs_address_from_socket(entry->ifa_addr, interface->address);
    fs_address_from_socket(entry->ifa_netmask, interface->mask);
    interface->loopback = entry->ifa_flags & IFF_LOOPBACK;
    interface->running = (entry->ifa_flags & IFF_UP) && (entry->ifa_flags & IFF_RUNNING);
    return interface->address[0] != 0xfe || (interface->address[1] & 0xc0) != 0x80;
}

bool fs_interfaces_list(struct fs_interface **list, size_t *count, struct fs_error *error)
{
    static const int families[] = {AF_INET, AF_INET6};
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return FS_FAIL(error, "cannot list the network interfaces: %s", strerror(errno));
    size_t most = 1;
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        most++;
    *count = 0;
    *list = calloc(most, sizeof **list);
    for (size_t i = 0; *list && i < FS_COUNT(families); i++)
        for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
            *count += describe(entry, families[i], &(*list)[*count]);
    freeifaddrs(entries);
    return *list || FS_NO_MEMORY(error);
}

void fs_interface_subnet(const struct fs_interface *interface, char text[64])
{
    uint8_t network[16];
    int bits = fs_address_is_ipv4(interface->address) ? -16 : 0;
    for (size_t i = 0; i < sizeof network; i++) {
        network[i] = interface->address[i] & interface->mask[i];
        bits += __builtin_popcount(interface->mask[i]);
    }
    fs_address_text(network, text);
    size_t length = strlen(text);
    snprintf(text + length, 64 - length, "/%d", bits);
}

socklen_t fs_address_to_socket(const uint8_t address[16], uint16_t port,
                               struct sockaddr_storage *socket_address)
{
    *socket_address = (struct sockaddr_storage){0};
    if (fs_address_is_ipv4(address)) {
        struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&ipv4.sin_addr, address + 12, 4);
        memcpy(socket_address, &ipv4, sizeof ipv4);
        return sizeof ipv4;
    }
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&ipv6.sin6_addr, address, 16);
    memcpy(socket_address, &ipv6, sizeof ipv6);
    return sizeof ipv6;
}

int fs_socket_open(const struct fs_socket_spec *spec)
{
    struct sockaddr_storage local;
    socklen_t length = fs_address_to_socket(spec->address, spec->port, &local);
    int opened = socket(local.ss_family, spec->type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened < 0)
        return -1;
    /* Keeps rails apart that share a subnet. Kernels before 5.7 allow it only to root. */
    if (spec->interface)
        setsockopt(opened, SOL_SOCKET, SO_BINDTODEVICE, spec->interface,
                   (socklen_t)strlen(spec->interface));
    bool ipv4 = local.ss_family == AF_INET;
    int on = 1;
    int off = 0;
    /* A chosen port is used again and again, and must alone decide the route. */
    if (spec->port) {
        setsockopt(opened, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        if (!ipv4)
            setsockopt(opened, IPPROTO_IPV6, AUTOMATIC_FLOW_LABEL, &off, sizeof off);
    }
    if (setsockopt(opened, ipv4 ? IPPROTO_IP : IPPROTO_IPV6, ipv4 ? IP_TOS : IPV6_TCLASS,
                   &spec->traffic_class, sizeof spec->traffic_class) == 0 &&
        bind(opened, (struct sockaddr *)&local, length) == 0)
        return opened;
    int code = errno;
    close(opened);
    errno = code;
    return -1;
}

bool fs_sysfs_line(const char *root, const char *kind, const char *name, const char *file,
                   char *line, int size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/%s/%s", root, kind, name, file);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return false;
    bool found = fgets(line, size, stream) != NULL;
    fclose(stream);
    if (found)
        line[strcspn(line, "\n")] = '\0';
    return found;
}
