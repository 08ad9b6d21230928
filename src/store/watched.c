#include "store/watched.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"

int fs_watched_add_switch(struct fs_watched *watched, const char *name)
{
    if (!FS_RESERVE(watched->switches, watched->switch_capacity, watched->switch_count + 1))
        return -1;
    watched->switch_names.any_case = true;
    int number = fs_names_add(&watched->switch_names, name);
    if (number == (int)watched->switch_count) {
        watched->switches[watched->switch_count++] = (struct fs_watched_switch){0};
        FS_COPY(watched->switches[number].name, name);
    }
    return number;
}

struct port_key {
    char text[FS_PLUG_NAME_SIZE + 16];
};

static struct port_key port_key(uint32_t owner, const char *name)
{
    struct port_key key;
    snprintf(key.text, sizeof key.text, "%u %s", owner, name);
    return key;
}

int fs_watched_add_port(struct fs_watched *watched, uint32_t owner, const char *name)
{
    if (!FS_RESERVE(watched->ports, watched->port_capacity, watched->port_count + 1))
        return -1;
    int number = fs_names_add(&watched->port_keys, port_key(owner, name).text);
    if (number == (int)watched->port_count) {
        watched->ports[watched->port_count++] =
            (struct fs_watched_port){.owner = owner, .unsaved = true};
        FS_COPY(watched->ports[number].name, name);
    }
    return number;
}

int fs_watched_find_port(const struct fs_watched *watched, const char *owner, const char *name)
{
    int number = fs_names_find(&watched->switch_names, owner);
    return number < 0 ? -1
                      : fs_names_find(&watched->port_keys, port_key((uint32_t)number, name).text);
}

void fs_watched_clear(struct fs_watched *watched)
{
    free(watched->switches);
    free(watched->ports);
    fs_names_clear(&watched->switch_names);
    fs_names_clear(&watched->port_keys);
    *watched = (struct fs_watched){0};
}
