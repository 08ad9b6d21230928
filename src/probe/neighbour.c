/* The switch port at the other end of the cable, where lldpd runs and lets us ask. */
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "model/run.h"
#include "probe/inventory.h"
#include "text/names.h"

#define PATIENCE FS_SECOND
#define MOST_BYTES 32768

/* ssh gives a user no sbin on the PATH. */
static pid_t start_lldpcli(const char *interface, int output)
{
    char *const words[] = {"lldpcli",   "-f",    "json0",           "show",
                           "neighbors", "ports", (char *)interface, NULL};
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return -1;
    pid_t process;
    bool failed =
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ||
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ||
        (posix_spawnp(&process, words[0], &actions, NULL, words, environ) &&
         posix_spawn(&process, "/usr/sbin/lldpcli", &actions, NULL, words, environ));
    posix_spawn_file_actions_destroy(&actions);
    return failed ? -1 : process;
}

static json_t *ask_lldpd(const char *interface)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    pid_t process = start_lldpcli(interface, ends[1]);
    close(ends[1]);
    char text[MOST_BYTES];
    size_t size = 0;
    uint64_t deadline = fs_now() + PATIENCE;
    struct pollfd output = {.fd = ends[0], .events = POLLIN};
    for (ssize_t length; poll(&output, 1, (int)(fs_time_left(deadline) / FS_MILLISECOND)) > 0 &&
                         (length = read(ends[0], text + size, sizeof text - size)) > 0;)
        size += (size_t)length;
    close(ends[0]);
    if (process > 0) {
        kill(process, SIGKILL);
        while (waitpid(process, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    return json_loadb(text, size, 0, NULL);
}

/* In lldpd's json0, everything is a list. */
static const json_t *first(const json_t *object, const char *key)
{
    return json_array_get(json_object_get(object, key), 0);
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool set_fact(struct fs_inventory *inventory, const char *name, const char *member,
                     const char *text)
{
    char full[64];
    snprintf(full, sizeof full, "%s%s%s", name, *member ? "." : "", member);
    return fs_inventory_set(inventory, full, fs_safe(text).text);
}

/* With two neighbours that have names, as behind a bridge, nothing says which is the switch. */
static bool take_neighbour(struct fs_inventory *inventory, const json_t *reply, const char *member)
{
    const json_t *all = json_object_get(first(reply, "lldp"), "interface"), *port = NULL;
    const char *name = "";
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *neighbour = json_array_get(all, i);
        const char *own = text_of(first(first(neighbour, "chassis"), "name"), "value");
        if (*own && port)
            return true;
        if (*own) {
            name = own;
            port = first(neighbour, "port");
        }
    }
    const json_t *id = first(port, "id");
    const char *description = text_of(first(port, "descr"), "value");
    bool described = strcmp(text_of(id, "type"), "mac") == 0 && *description;
    return set_fact(inventory, FS_FACT_SWITCH, member, name) &&
           set_fact(inventory, FS_FACT_SWITCH_PORT, member,
                    described ? description : text_of(id, "value"));
}

bool fs_inventory_neighbours(struct fs_inventory *inventory, const struct fs_layout *layout)
{
    bool taken = true;
    for (size_t i = 0; taken && !layout->infiniband && i < layout->member_count; i++) {
        const char *name = layout->members[i].name;
        json_t *reply = if_nametoindex(name) && strcmp(name, "lo") != 0 ? ask_lldpd(name) : NULL;
        taken = take_neighbour(inventory, reply, layout->member_count > 1 ? name : "");
        json_decref(reply);
    }
    return taken;
}
