#include "probe/ethtool.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/text.h"

/*
 * The kernel writes as many entries as the driver has at that moment, whatever room there is. So
 * replies go to a mapping that costs only the pages used and ends in a guard: EFAULT at worst.
 */
#define VALUE_ROOM ((size_t)1 << 20)
#define NAME_ROOM (VALUE_ROOM / sizeof(uint64_t) * ETH_GSTRING_LEN)
#define GUARD_BYTES ((size_t)1 << 16)

static void *map_room(size_t size)
{
    void *room = mmap(NULL, size + GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    if (mprotect(room, size, PROT_READ | PROT_WRITE) == 0)
        return room;
    munmap(room, size + GUARD_BYTES);
    return NULL;
}

static void unmap_room(void *room, size_t size)
{
    if (room)
        munmap(room, size + GUARD_BYTES);
}

int fs_ethtool_call(int socket, const char *interface, void *command)
{
    struct ifreq request = {.ifr_data = command};
    if (strlen(interface) >= sizeof request.ifr_name)
        return ENODEV;
    FS_COPY(request.ifr_name, interface);
    return ioctl(socket, SIOCETHTOOL, &request) < 0 ? errno : 0;
}

bool fs_ethtool_read_values(struct fs_ethtool_list *list, int socket, const char *interface)
{
    if (!list->values)
        list->values = map_room(VALUE_ROOM);
    if (!list->values)
        return false;
    *list->values = (struct ethtool_stats){.cmd = ETHTOOL_GSTATS};
    return fs_ethtool_call(socket, interface, list->values) == 0;
}

static bool keep_names(struct fs_ethtool_list *list, const struct ethtool_gstrings *reply,
                       bool *changed)
{
    size_t size = (size_t)reply->len * ETH_GSTRING_LEN;
    if (list->names && reply->len == list->count && memcmp(list->names, reply->data, size) == 0)
        return true;
    char *names = realloc(list->names, size + 1);
    if (!names)
        return false;
    list->names = memcpy(names, reply->data, size);
    list->count = reply->len;
    return *changed = true;
}

bool fs_ethtool_read_names(struct fs_ethtool_list *list, int socket, const char *interface,
                           bool *changed)
{
    *changed = false;
    struct ethtool_gstrings *reply = map_room(NAME_ROOM);
    if (!reply)
        return false;
    *reply = (struct ethtool_gstrings){.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS};
    bool read = fs_ethtool_call(socket, interface, reply) == 0 && keep_names(list, reply, changed);
    unmap_room(reply, NAME_ROOM);
    return read;
}

int fs_ethtool_find(const struct fs_ethtool_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strncmp(list->names + i * ETH_GSTRING_LEN, name, ETH_GSTRING_LEN) == 0)
            return (int)i;
    return -1;
}

void fs_ethtool_list_clear(struct fs_ethtool_list *list)
{
    unmap_room(list->values, VALUE_ROOM);
    free(list->names);
    *list = (struct fs_ethtool_list){0};
}
