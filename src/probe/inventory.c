#include "probe/inventory.h"

#include <inttypes.h>
#include <linux/ethtool.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

/* Less than this between two looks is chatter, and says nothing of the sweep's priority. */
#define MIN_PRIORITY_BYTES 1000000

void fs_words_add(struct fs_words *words, const char *format, ...)
{
    size_t length = strlen(words->text);
    if (length > 0 && length + 1 < sizeof words->text)
        words->text[length++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words->text + length, sizeof words->text - length, format, arguments);
    va_end(arguments);
}

bool fs_inventory_set(struct fs_inventory *inventory, const char *name, const char *text)
{
    return !*text || fs_facts_set(&inventory->facts, name, "%s", text);
}

static bool copy_attribute(struct fs_inventory *inventory, const char *name, const char *folder,
                           const char *attribute)
{
    char text[128];
    FS_SYSFS_TEXT(folder, attribute, text);
    for (char *at = text; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    return fs_inventory_set(inventory, name, text);
}

static bool is_down(const char *interface)
{
    char state[32];
    return FS_SYSFS_TEXT(interface, "operstate", state) &&
           (strstr(state, "down") || strcmp(state, "notpresent") == 0);
}

/* sysfs gives the signalling rate, as in "40 Gb/sec (4X QDR)"; older codes spend part of it. */
static double data_rate(const char *rate)
{
    double gbps = strtod(rate, NULL);
    if (strstr(rate, "FDR)"))
        return gbps * 13.64 / 14;
    bool eight_in_ten = strstr(rate, "SDR") || strstr(rate, "DDR") || strstr(rate, "QDR");
    return eight_in_ten ? gbps * 0.8 : gbps;
}

static double ethernet_rate(const struct fs_layout *layout)
{
    double gbps = 0;
    for (size_t i = 0; i < layout->member_count; i++) {
        double megabits = fs_sysfs_number(layout->members[i].folder, "speed");
        if (megabits > 0 && megabits < UINT32_MAX && !is_down(layout->members[i].folder))
            gbps = layout->one_active ? fmax(gbps, megabits / 1000) : gbps + megabits / 1000;
    }
    return gbps;
}

static bool look_at_link(struct fs_inventory *inventory, const struct fs_layout *layout)
{
    char state[32];
    bool down = is_down(layout->interface) ||
                (FS_SYSFS_TEXT(layout->port, "state", state) && !strstr(state, "ACTIVE"));
    if (down)
        return fs_inventory_set(inventory, inventory->looks ? "link_at_end" : "link_at_start",
                                "down");

    char rate[64];
    FS_SYSFS_TEXT(layout->port, "rate", rate);
    double gbps = layout->infiniband ? data_rate(rate) : ethernet_rate(layout);
    /* RoCE drivers derive `rate` from the Ethernet speed with loss, so it is a last resort. */
    if (gbps == 0 && !layout->members[0].folder[0])
        gbps = strtod(rate, NULL);
    if (gbps > 0 && isfinite(gbps))
        inventory->link_gbps = gbps;

    char width[32] = "";
    if (layout->infiniband)
        sscanf(rate, "%*[^(](%31[A-Z0-9 ]", width);
    return fs_inventory_set(inventory, "link_width", width) &&
           (!fs_facts_get(&inventory->facts, "link_at_end") ||
            fs_inventory_set(inventory, "link_at_end", "up"));
}

static bool look_at_members(struct fs_inventory *inventory, const struct fs_meters *meters)
{
    const struct fs_layout *layout = &meters->layout;
    struct fs_words names = {0}, down = {0}, bytes = {0};
    for (size_t i = 0; i < layout->member_count; i++) {
        const struct fs_member *member = &layout->members[i];
        if (strcmp(member->folder, layout->interface) != 0)
            fs_words_add(&names, "%s", member->name);
        if (layout->member_count < 2)
            continue;
        if (is_down(member->folder))
            fs_words_add(&down, "%s", member->name);
        /* An RDMA driver's netdev statistics leave out RDMA, so they serve only as the whole. */
        uint64_t sent;
        if (inventory->looks && (fs_meters_total(meters, FS_WIRE_TX_BYTES, (int)i, FS_ANY, &sent) ||
                                 ((!layout->rdma || !fs_sysfs_exists(layout->device, "device")) &&
                                  fs_meters_total(meters, FS_NET_TX_BYTES, (int)i, FS_ANY, &sent))))
            fs_words_add(&bytes, "%s=%" PRIu64, member->name, sent);
    }
    return fs_inventory_set(inventory, "members", names.text) &&
           fs_inventory_set(inventory, "members_down", down.text) &&
           fs_inventory_set(inventory, "member_tx_bytes", bytes.text);
}

static const char *fec_mode(int socket, const char *interface)
{
    struct ethtool_fecparam fec = {.cmd = ETHTOOL_GFECPARAM};
    if (fs_ethtool_call(socket, interface, &fec) != 0)
        return NULL;
    return fec.active_fec & ETHTOOL_FEC_RS      ? "RS"
           : fec.active_fec & ETHTOOL_FEC_LLRS  ? "LLRS"
           : fec.active_fec & ETHTOOL_FEC_BASER ? "BaseR"
           : fec.active_fec & ETHTOOL_FEC_OFF   ? "off"
                                                : NULL;
}

static const char *eee_mode(int socket, const char *interface)
{
    struct ethtool_eee eee = {.cmd = ETHTOOL_GEEE};
    if (fs_ethtool_call(socket, interface, &eee) != 0)
        return NULL;
    return eee.eee_active ? "on" : "off";
}

static const char *link_pause(int socket, const char *interface)
{
    struct ethtool_pauseparam pause = {.cmd = ETHTOOL_GPAUSEPARAM};
    if (fs_ethtool_call(socket, interface, &pause) != 0)
        return NULL;
    return pause.rx_pause || pause.tx_pause ? "on" : "off";
}

/* The members of a bond normally agree; where they do not, the fact lists each value. */
static bool set_mode(struct fs_inventory *inventory, const struct fs_meters *meters,
                     const char *name, const char *(*ask)(int socket, const char *interface))
{
    const char *seen[FS_MAX_MEMBERS];
    struct fs_words modes = {0};
    for (size_t i = 0; i < meters->layout.member_count; i++) {
        const struct fs_member *member = &meters->layout.members[i];
        seen[i] = is_down(member->folder) ? NULL : ask(meters->socket, member->name);
        if (seen[i] && fs_name_index(seen, i, seen[i]) < 0)
            fs_words_add(&modes, "%s", seen[i]);
    }
    return fs_inventory_set(inventory, name, modes.text);
}

/* A priority is lossless only if it is so on every member. */
static bool look_at_pfc(struct fs_inventory *inventory, struct fs_meters *meters)
{
    unsigned enabled = 0xff;
    bool known = false;
    for (size_t i = 0; i < meters->layout.member_count; i++) {
        struct ieee_pfc pfc;
        if (fs_netlink_pfc(&meters->netlink, meters->layout.members[i].name, &pfc) == 0) {
            enabled &= pfc.pfc_en;
            known = true;
        }
    }
    struct fs_words priorities = {0};
    for (unsigned priority = 0; priority < FS_PRIORITIES; priority++)
        if (enabled >> priority & 1)
            fs_words_add(&priorities, "%u", priority);
    return !known ||
           fs_inventory_set(inventory, "pfc_priorities", enabled ? priorities.text : "none");
}

static bool look_at_card(struct fs_inventory *inventory, const struct fs_meters *meters)
{
    const struct fs_layout *layout = &meters->layout;
    struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
    if (layout->member_count > 0)
        fs_ethtool_call(meters->socket, layout->members[0].name, &info);
    info.fw_version[sizeof info.fw_version - 1] = '\0';
    return fs_inventory_set(inventory, "driver", layout->driver) &&
           fs_inventory_set(inventory, "firmware", info.fw_version) &&
           copy_attribute(inventory, "firmware", layout->device, "fw_ver") &&
           copy_attribute(inventory, "board", layout->device, "board_id");
}

static bool list_counters(struct fs_inventory *inventory, const struct fs_meters *meters,
                          const char *name, enum fs_delta_state state)
{
    struct fs_words names = {0};
    for (size_t i = 0; i < meters->count; i++)
        if (meters->items[i].states_seen >> state & 1)
            fs_words_add(&names, "%s", meters->items[i].rule->name);
    return fs_inventory_set(inventory, name, names.text);
}

static bool look_at_counters(struct fs_inventory *inventory, const struct fs_meters *meters)
{
    const struct fs_layout *layout = &meters->layout;
    bool hidden = layout->rdma && !fs_sysfs_exists(layout->port, "counters") &&
                  !fs_sysfs_exists(layout->port, "hw_counters");
    return fs_inventory_set(inventory, "counters", hidden ? "unavailable" : "") &&
           list_counters(inventory, meters, "counters_unreadable", FS_DELTA_UNREADABLE) &&
           list_counters(inventory, meters, "counters_saturated", FS_DELTA_SATURATED) &&
           list_counters(inventory, meters, "counters_reset", FS_DELTA_RESET);
}

static bool look_at_traffic(struct fs_inventory *inventory, const struct fs_meters *meters)
{
    uint64_t all, part, flaps;
    fs_meters_total(meters, FS_PRIORITY_TX_BYTES, FS_ANY, FS_ANY, &all);
    for (int priority = 0; all >= MIN_PRIORITY_BYTES && priority < FS_PRIORITIES; priority++)
        if (fs_meters_total(meters, FS_PRIORITY_TX_BYTES, FS_ANY, priority, &part) &&
            part > all / 2 && !fs_facts_set(&inventory->facts, "traffic_priority", "%d", priority))
            return false;
    fs_meters_total(meters, FS_SIGNAL_LINK_FLAPS, FS_ANY, FS_ANY, &flaps);
    return !flaps || fs_facts_set(&inventory->facts, "link_flaps", "%" PRIu64, flaps);
}

bool fs_inventory_basics(struct fs_inventory *inventory, const struct fs_layout *layout)
{
    return fs_inventory_pcie(inventory, layout->card) && look_at_link(inventory, layout) &&
           fs_inventory_role(inventory, layout);
}

bool fs_inventory_settings(struct fs_inventory *inventory, struct fs_meters *meters)
{
    fs_meters_read_bytes(meters);
    bool taken = look_at_members(inventory, meters) &&
                 copy_attribute(inventory, "interface_mtu", meters->layout.interface, "mtu") &&
                 set_mode(inventory, meters, "fec", fec_mode) &&
                 set_mode(inventory, meters, "eee", eee_mode) &&
                 set_mode(inventory, meters, "link_pause", link_pause) &&
                 look_at_pfc(inventory, meters) && look_at_card(inventory, meters) &&
                 look_at_counters(inventory, meters) &&
                 (inventory->looks ? look_at_traffic(inventory, meters)
                                   : fs_inventory_neighbours(inventory, &meters->layout));
    inventory->looks++;
    return taken;
}

bool fs_inventory_modules(struct fs_inventory *inventory, struct fs_meters *meters)
{
    const struct fs_layout *layout = &meters->layout;
    bool taken = true;
    for (size_t i = 0; taken && i < layout->member_count; i++)
        taken = !layout->members[i].physical || fs_inventory_module(inventory, meters, i);
    return taken;
}
