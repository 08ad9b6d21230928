/* Asks the switches how they are cabled. */
#ifndef FS_SWITCHES_DISCOVER_H
#define FS_SWITCHES_DISCOVER_H

#include <jansson.h>

#include "switches/access.h"

/* All zero is empty. */
struct fs_discovery {
    json_t *document;
    struct fs_fabric fabric; /* as --fabric would read the document */
    size_t unread;
};

/* Names the access's targets, and says which were not read. It fails if none was. */
bool fs_discover(struct fs_access *access, struct fs_discovery *discovery, struct fs_error *error);

/* Replaces the file in one step. "-" is standard output. */
bool fs_discovery_write(const struct fs_discovery *discovery, const char *path,
                        struct fs_error *error);
void fs_discovery_clear(struct fs_discovery *discovery);

#endif
