/* Private to the verbs transport: what sysfs knows of this host's devices, and libibverbs does not.
 */
#ifndef FS_VERBS_DEVICES_H
#define FS_VERBS_DEVICES_H

#include <infiniband/verbs.h>

#include "engine/transport.h"

/* Appends a port that is fine so far. NULL when the list is full. */
struct fs_port *fs_verbs_add_port(const struct fs_transport_options *options,
                                  struct fs_port_list *list, const char *device, uint32_t number,
                                  struct fs_error *error);

/* Whether the device is a virtual function, and then the device of its physical one. */
bool fs_verbs_find_physical(const char *root, const char *device, char physical[64]);

/* Adds the ports of devices that are not among `driven` (which may be NULL), set aside. */
bool fs_verbs_list_undriven(const struct fs_transport_options *options, struct ibv_device **driven,
                            struct fs_port_list *list, struct fs_error *error);

/* Whether the user has asked for this very device, so that nothing leaves it out. */
bool fs_verbs_is_named(const struct fs_transport_options *options, const char *device);

#endif
