/* The ethtool ioctl. */
#ifndef FS_PROBE_ETHTOOL_H
#define FS_PROBE_ETHTOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Sends one ETHTOOL_* command; returns 0 or an errno. */
int fs_ethtool_call(int socket, const char *interface, void *command);

/* One interface's `ethtool -S`. All zero is empty. */
struct fs_ethtool_list {
    struct ethtool_stats *values;
    char *names; /* `count` of them, ETH_GSTRING_LEN bytes apart */
    size_t count;
};

/* Fetches the values, which match the names only if `values->n_stats` is `count`. */
bool fs_ethtool_read_values(struct fs_ethtool_list *list, int socket, const char *interface);

/* Fetches the names, and says whether they differ from the last ones. */
bool fs_ethtool_read_names(struct fs_ethtool_list *list, int socket, const char *interface,
                           bool *changed);

int fs_ethtool_find(const struct fs_ethtool_list *list, const char *name); /* or -1 */
void fs_ethtool_list_clear(struct fs_ethtool_list *list);

#endif
