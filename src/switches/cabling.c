#include "switches/cabling.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/address.h"
#include "base/array.h"
#include "base/index.h"
#include "base/text.h"
#include "topology/fabric_match.h"

#define SEVERAL FS_MAX_DEVICES

struct joiner {
    const struct fs_view *views;
    size_t count;
    struct fs_fabric *fabric;
    struct fs_names known; /* names and chassis; each means the device in `meanings` */
    int *meanings;
    size_t meaning_capacity;
    struct fs_index addresses; /* to a target times FS_MAX_VIEW_PORTS, plus its port */
    struct fs_names plugs;     /* of the claims */
    bool guessing;             /* by address, for ports of which LLDP said nothing at either end */
    struct fs_cable *claims;
    size_t claim_count, claim_capacity;
};

static bool learn(struct joiner *joiner, const char *word, int device)
{
    size_t known = joiner->known.count;
    int number = *word ? fs_names_add(&joiner->known, word) : 0;
    if (number < 0 || !FS_RESERVE(joiner->meanings, joiner->meaning_capacity, known + 1))
        return false;
    if (*word)
        joiner->meanings[number] =
            (size_t)number == known || joiner->meanings[number] == device ? device : SEVERAL;
    return true;
}

static int recall(const struct joiner *joiner, const char *word)
{
    int number = fs_names_find(&joiner->known, word);
    return number < 0 ? -1 : joiner->meanings[number];
}

struct name {
    char text[FS_DEVICE_NAME_SIZE];
};

static struct name short_name(const char *name)
{
    struct name cut;
    fs_copy(cut.text, fs_name_short_length(name) + 1, name);
    return cut;
}

/* Switches as they leave the factory are all called "sonic" or "cumulus". */
static bool add_targets(struct joiner *joiner, struct fs_target *targets, struct fs_error *error)
{
    bool done = true;
    for (size_t i = 0; done && i < joiner->count; i++) {
        const struct fs_view_head *head = &joiner->views[i].head;
        const char *name = *head->name ? head->name : targets[i].address;
        done = learn(joiner, name, (int)i) && learn(joiner, short_name(name).text, (int)i) &&
               learn(joiner, head->chassis, (int)i) && learn(joiner, targets[i].address, (int)i);
    }
    if (!done)
        return FS_NO_MEMORY(error);
    for (size_t i = 0; i < joiner->count; i++) {
        const char *name = joiner->views[i].head.name;
        FS_COPY(targets[i].name, recall(joiner, name) == (int)i ? name : targets[i].address);
        if (fs_fabric_add_device(joiner->fabric, targets[i].name, true, error) < 0)
            return false;
        joiner->fabric->devices[i].unread = *targets[i].problem;
        for (size_t port = 0; port < joiner->views[i].head.port_count; port++) {
            const uint8_t *address = joiner->views[i].ports[port].address;
            if (fs_address_is_set(address) &&
                !fs_index_set(&joiner->addresses, fs_address_key(address),
                              (int)(i * FS_MAX_VIEW_PORTS + port)))
                return FS_NO_MEMORY(error);
        }
    }
    return true;
}

/* An unnumbered port answers a trace from the switch's loopback. */
static struct fs_plug plug_of(const struct joiner *joiner, size_t target, size_t port)
{
    const struct fs_view *view = &joiner->views[target];
    struct fs_plug plug = {.device = (uint32_t)target};
    FS_COPY(plug.port, view->ports[port].name);
    memcpy(plug.address, view->ports[port].address, sizeof plug.address);
    for (size_t i = 0; !fs_address_is_set(plug.address) && i < view->head.port_count; i++)
        if (view->ports[i].skipped && view->ports[i].prefix_length == 32)
            memcpy(plug.address, view->ports[i].address, sizeof plug.address);
    return plug;
}

static bool is_mac(const char *text)
{
    return strlen(text) == 17 && text[2] == ':' && !text[strspn(text, "0123456789abcdefABCDEF:")];
}

/* Where all of a switch's ports give one MAC address, only the description tells them apart. */
static int far_port(const struct fs_view *view, const struct fs_neighbour *neighbour)
{
    for (int pass = 0; pass < 2; pass++) {
        const char *word = pass ? neighbour->description : neighbour->port_id;
        int found = -1, count = 0;
        for (size_t i = 0; *word && i < view->head.port_count; i++) {
            const struct fs_seen_port *port = &view->ports[i];
            if (strcasecmp(port->lldp_id, word) == 0 || strcmp(port->name, word) == 0 ||
                strcmp(port->long_name, word) == 0) {
                found = (int)i;
                count++;
            }
        }
        if (count == 1)
            return found;
    }
    return -1;
}

static int add_stranger(struct joiner *joiner, const char *name, struct fs_error *error)
{
    int device = fs_fabric_add_device(joiner->fabric, name, false, error);
    if (device >= 0 && !learn(joiner, name, device)) {
        fs_error_set(error, "out of memory");
        return -1;
    }
    return device;
}

/* The only other address on a /31 or a /30. */
static bool peer_address(const struct fs_seen_port *port, uint8_t address[16])
{
    if (port->prefix_length != 31 && port->prefix_length != 30)
        return false;
    memcpy(address, port->address, 16);
    address[15] ^= port->prefix_length == 31 ? 1 : 3;
    return true;
}

/* These two leave the plug's port empty where they cannot tell. */
static bool plug_by_lldp(struct joiner *joiner, const struct fs_seen_port *near,
                         const struct fs_neighbour *neighbour, struct fs_plug *plug,
                         struct fs_error *error)
{
    const char *name = *neighbour->name ? neighbour->name : neighbour->chassis;
    int device = recall(joiner, neighbour->chassis);
    if (device < 0 || device == SEVERAL)
        device = recall(joiner, name);
    if (device < 0 && recall(joiner, short_name(name).text) < (int)joiner->count)
        device = recall(joiner, short_name(name).text);
    if (device == SEVERAL || !*name)
        return true;
    if (device < 0 && (device = add_stranger(joiner, name, error)) < 0)
        return false;
    if (device < (int)joiner->count && joiner->views[device].head.port_count > 0) {
        int port = far_port(&joiner->views[device], neighbour);
        if (port >= 0 && !joiner->views[device].ports[port].skipped)
            *plug = plug_of(joiner, (size_t)device, (size_t)port);
        return true;
    }
    plug->device = (uint32_t)device;
    bool described = is_mac(neighbour->port_id) && *neighbour->description &&
                     !strchr(neighbour->description, ' ');
    FS_COPY(plug->port, described ? neighbour->description : neighbour->port_id);
    if (!*neighbour->name || device < (int)joiner->count)
        peer_address(near, plug->address);
    return true;
}

static bool plug_by_address(struct joiner *joiner, const struct fs_seen_port *near,
                            struct fs_plug *plug, struct fs_error *error)
{
    if (!peer_address(near, plug->address))
        return true;
    int known = fs_index_find(&joiner->addresses, fs_address_key(plug->address));
    if (known >= 0) {
        *plug =
            plug_of(joiner, (size_t)known / FS_MAX_VIEW_PORTS, (size_t)known % FS_MAX_VIEW_PORTS);
        return true;
    }
    char name[64];
    fs_address_text(plug->address, name);
    int device = recall(joiner, name);
    if (device == SEVERAL || (device >= 0 && device < (int)joiner->count))
        return true;
    if (device < 0)
        device = add_stranger(joiner, name, error);
    plug->device = (uint32_t)device;
    FS_COPY(plug->port, "nic");
    return device >= 0;
}

/* A card's firmware may speak LLDP beside the host's daemon, but gives no name. */
static const struct fs_neighbour *neighbour_of(const struct fs_view *view, size_t port,
                                               bool *several)
{
    const struct fs_neighbour *best = NULL;
    *several = false;
    for (size_t i = 0; i < view->head.neighbour_count; i++) {
        const struct fs_neighbour *other = &view->neighbours[i];
        if (other->port != port || (best && *best->name && !*other->name))
            continue;
        *several = best && !*best->name == !*other->name &&
                   (*several || strcmp(best->name, other->name) != 0 ||
                    strcmp(best->port_id, other->port_id) != 0);
        best = other;
    }
    return best;
}

static double level_of(const struct fs_view *view, size_t port, enum fs_switch_signal signal)
{
    for (size_t i = 0; i < view->head.value_count; i++)
        if (view->values[i].port == port && view->values[i].signal == signal)
            return view->values[i].level;
    return -1;
}

static int plug_number(struct fs_names *plugs, const struct fs_plug *plug)
{
    char key[FS_PLUG_NAME_SIZE + 16];
    snprintf(key, sizeof key, "%u %s", plug->device, plug->port);
    return fs_names_add(plugs, key);
}

/* LLDP remembers a neighbour for minutes after the link is gone. */
static bool claim_cable(struct joiner *joiner, size_t target, size_t port, struct fs_error *error)
{
    const struct fs_view *view = &joiner->views[target];
    const struct fs_seen_port *near = &view->ports[port];
    if (near->skipped || !*near->name || level_of(view, port, FS_SWITCH_LINK_UP) == 0)
        return true;
    struct fs_cable cable = {
        .ends[0] = plug_of(joiner, target, port),
        .gbps = (float)FS_CLAMP(level_of(view, port, FS_SWITCH_LINK_GBPS), 0, 1e6)};
    bool several;
    const struct fs_neighbour *neighbour = neighbour_of(view, port, &several);
    const char *name = joiner->fabric->devices[target].name;
    size_t claimed = joiner->plugs.count;
    if (joiner->guessing == !!neighbour ||
        (joiner->guessing && (size_t)plug_number(&joiner->plugs, &cable.ends[0]) < claimed))
        return true;
    if (several) {
        fs_say("%s port %s has several LLDP neighbours, so it is left out", name, near->name);
        return true;
    }
    if (!(neighbour ? plug_by_lldp(joiner, near, neighbour, &cable.ends[1], error)
                    : plug_by_address(joiner, near, &cable.ends[1], error)))
        return false;
    if (!*cable.ends[1].port)
        return true;
    if (plug_number(&joiner->plugs, &cable.ends[0]) < 0 ||
        plug_number(&joiner->plugs, &cable.ends[1]) < 0 ||
        !FS_RESERVE(joiner->claims, joiner->claim_capacity, joiner->claim_count + 1))
        return FS_NO_MEMORY(error);
    joiner->claims[joiner->claim_count++] = cable;
    return true;
}

struct mate {
    int plus_one; /* the plug at the cable's other end */
    bool disputed, listed;
};

static bool add_agreed(struct joiner *joiner, struct mate *mates, struct fs_error *error)
{
    struct fs_names *plugs = &joiner->plugs;
    for (size_t i = 0; i < 2 * joiner->claim_count; i++) {
        int near = plug_number(plugs, &joiner->claims[i / 2].ends[i % 2]);
        int far = plug_number(plugs, &joiner->claims[i / 2].ends[!(i % 2)]);
        mates[near].disputed |=
            near == far || (mates[near].plus_one && mates[near].plus_one != far + 1);
        mates[near].plus_one = far + 1;
    }
    for (size_t i = 0; i < joiner->claim_count; i++) {
        const struct fs_plug *ends = joiner->claims[i].ends;
        struct mate *near = &mates[plug_number(plugs, &ends[0])];
        struct mate *far = &mates[plug_number(plugs, &ends[1])];
        if (near->disputed || far->disputed)
            fs_say("switches disagree on the cable at %s port %s, so it is left out",
                   joiner->fabric->devices[ends[0].device].name, ends[0].port);
        else if (!near->listed && !fs_fabric_add_cable(joiner->fabric, &joiner->claims[i], error))
            return false;
        near->listed = far->listed = true;
    }
    return true;
}

bool fs_join_cabling(struct fs_target *targets, const struct fs_view *views, size_t count,
                     struct fs_fabric *fabric, struct fs_error *error)
{
    struct joiner joiner = {
        .views = views, .count = count, .fabric = fabric, .known.any_case = true};
    bool done = add_targets(&joiner, targets, error);
    for (size_t i = 0; i < 2 * count; i++) {
        joiner.guessing = i >= count;
        for (size_t port = 0; done && port < views[i % count].head.port_count; port++)
            done = claim_cable(&joiner, i % count, port, error);
    }
    struct mate *mates = calloc(joiner.plugs.count + 1, sizeof *mates);
    done = done && (mates ? add_agreed(&joiner, mates, error) : FS_NO_MEMORY(error));
    free(mates);
    fs_names_clear(&joiner.plugs);
    fs_names_clear(&joiner.known);
    fs_index_clear(&joiner.addresses);
    free(joiner.meanings);
    free(joiner.claims);
    return done;
}
