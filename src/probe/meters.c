#include "probe/meters.h"

#include <limits.h>
#include <linux/ethtool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

#define NO_VALUE UINT64_MAX /* also how ionic shows a counter that it cannot decode */
#define NAME_LIFETIME (2 * FS_SECOND)

static bool is_file(enum fs_origin origin)
{
    return origin <= FS_ORIGIN_NET;
}

static bool is_signal(const struct fs_meter *meter)
{
    return meter->rule->quantity < FS_SIGNAL_COUNT;
}

static int open_file(const struct fs_layout *layout, const struct fs_meter *meter)
{
    const struct fs_counter_rule *rule = meter->rule;
    if (rule->origin == FS_ORIGIN_NET)
        return fs_sysfs_open(layout->members[meter->member].folder, rule->name);
    char name[FS_PATH_SIZE];
    snprintf(name, sizeof name, "%s/%s", fs_origin_names[rule->origin], rule->name);
    return fs_sysfs_open(layout->port, name);
}

static uint64_t read_file(const struct fs_layout *layout, struct fs_meter *meter)
{
    uint64_t value;
    if (fs_sysfs_counter(meter->slot, &value))
        return value;
    /* A driver that was reloaded has made the file anew. */
    int reopened = open_file(layout, meter);
    if (reopened < 0)
        return NO_VALUE;
    close(meter->slot);
    meter->slot = reopened;
    return fs_sysfs_counter(meter->slot, &value) ? value : NO_VALUE;
}

static uint64_t value_of(struct fs_meters *meters, struct fs_meter *meter)
{
    const struct fs_replies *replies = &meters->replies[meter->member];
    switch (meter->rule->origin) {
    case FS_ORIGIN_ETHTOOL:
        return replies->ethtool_valid ? replies->ethtool.values->data[meter->slot] : NO_VALUE;
    case FS_ORIGIN_FEC:
        return replies->fec[meter->slot];
    case FS_ORIGIN_DCB:
        return replies->dcb[meter->slot];
    default:
        return read_file(&meters->layout, meter);
    }
}

static int find_dcb_slot(const char *name)
{
    for (int slot = 0; slot < 2 * FS_PRIORITIES; slot++) {
        char own[32];
        snprintf(own, sizeof own, "%s_%d", slot < FS_PRIORITIES ? "requests" : "indications",
                 slot % FS_PRIORITIES);
        if (strcmp(own, name) == 0)
            return slot;
    }
    return -1;
}

static int find_slot(const struct fs_meters *meters, const struct fs_meter *meter)
{
    const struct fs_replies *replies = &meters->replies[meter->member];
    const char *name = meter->rule->name;
    int slot;
    switch (meter->rule->origin) {
    case FS_ORIGIN_ETHTOOL:
        return fs_ethtool_find(&replies->ethtool, name);
    case FS_ORIGIN_FEC:
        slot = fs_name_index(fs_fec_statistic_names, FS_FEC_STATISTICS, name);
        return slot >= 0 && replies->fec[slot] != NO_VALUE ? slot : -1;
    case FS_ORIGIN_DCB:
        slot = find_dcb_slot(name);
        return slot >= 0 && replies->dcb[slot] != NO_VALUE ? slot : -1;
    default:
        return open_file(&meters->layout, meter);
    }
}

/* A drop is a wrap only from near the top to near the bottom; anything else is a reset. */
static enum fs_delta_state measure(const struct fs_meter *meter, uint64_t value, uint64_t *change)
{
    const struct fs_counter_rule *rule = meter->rule;
    unsigned bits = rule->saturates ? rule->saturates : rule->wraps;
    uint64_t top = bits ? (UINT64_C(1) << bits) - 1 : NO_VALUE;
    *change = 0;
    if (value == NO_VALUE)
        return FS_DELTA_UNREADABLE;
    if (value == top)
        return FS_DELTA_SATURATED;
    if (!meter->primed)
        return FS_DELTA_COUNTED;
    uint64_t distance = value - meter->last;
    if (value < meter->last) {
        distance &= top;
        if (!rule->wraps || meter->last > top || distance > top / 64)
            return FS_DELTA_RESET;
    }
    *change = distance * rule->scale;
    return FS_DELTA_COUNTED;
}

static void take_value(struct fs_meter *meter, uint64_t value)
{
    enum fs_delta_state state = measure(meter, value, &meter->change);
    /* The reading that ends a gap has nothing to compare with, so it belongs to the gap. */
    bool ends_gap = meter->state == FS_DELTA_UNREADABLE && state == FS_DELTA_COUNTED;
    meter->state_is_news =
        ends_gap || state == FS_DELTA_RESET || (state != FS_DELTA_COUNTED && state != meter->state);
    meter->state = (uint8_t)state;
    meter->states_seen |= 1U << state;
    meter->total += meter->change;
    meter->primed = value != NO_VALUE;
    meter->last = value;
}

static void choose_tiers(struct fs_meters *meters)
{
    unsigned lowest[FS_QUANTITY_COUNT];
    for (size_t i = 0; i < FS_QUANTITY_COUNT; i++)
        lowest[i] = UINT_MAX;
    for (const struct fs_meter *meter = meters->items; meter < meters->items + meters->count;
         meter++)
        if (meter->slot >= 0 && !meter->dead)
            lowest[meter->rule->quantity] =
                FS_MIN(lowest[meter->rule->quantity], meter->rule->tier);
    for (struct fs_meter *meter = meters->items; meter < meters->items + meters->count; meter++) {
        meter->chosen =
            meter->slot >= 0 && !meter->dead && meter->rule->tier == lowest[meter->rule->quantity];
        meter->primed = meter->primed && meter->chosen;
        if (meter->chosen && is_signal(meter))
            meters->signals |= FS_SIGNAL_BIT(meter->rule->quantity);
    }
}

static bool reads_ethtool(const struct fs_meter *meter, size_t member)
{
    return meter->rule->origin == FS_ORIGIN_ETHTOOL && meter->member == member;
}

/* The list changes with PFC and queue settings, and may keep its length when it does. */
static bool names_are_doubtful(const struct fs_meters *meters, size_t member)
{
    const struct fs_replies *replies = &meters->replies[member];
    const struct ethtool_stats *values = replies->ethtool.values;
    if (values->n_stats != replies->ethtool.count ||
        fs_now() - replies->names_read_at > NAME_LIFETIME)
        return true;
    for (const struct fs_meter *meter = meters->items; meter < meters->items + meters->count;
         meter++)
        if (reads_ethtool(meter, member) && meter->primed &&
            values->data[meter->slot] < meter->last)
            return true;
    return false;
}

static bool fetch_ethtool(struct fs_meters *meters, size_t member)
{
    struct fs_replies *replies = &meters->replies[member];
    struct fs_ethtool_list *list = &replies->ethtool;
    const char *interface = meters->layout.members[member].name;
    if (!fs_ethtool_read_values(list, meters->socket, interface))
        return false;
    if (!names_are_doubtful(meters, member))
        return true;
    bool changed;
    if (!fs_ethtool_read_names(list, meters->socket, interface, &changed))
        return false;
    replies->names_read_at = fs_now();
    if (changed) {
        for (size_t i = 0; i < meters->count; i++)
            if (reads_ethtool(&meters->items[i], member))
                meters->items[i].slot = find_slot(meters, &meters->items[i]);
        choose_tiers(meters);
    }
    return list->values->n_stats == list->count;
}

static void fetch_dcb(struct fs_meters *meters, size_t member)
{
    struct ieee_pfc pfc;
    uint64_t *values = meters->replies[member].dcb;
    bool read = fs_netlink_pfc(&meters->netlink, meters->layout.members[member].name, &pfc) == 0;
    for (size_t i = 0; i < FS_PRIORITIES; i++) {
        values[i] = read ? pfc.requests[i] : NO_VALUE;
        values[FS_PRIORITIES + i] = read ? pfc.indications[i] : NO_VALUE;
    }
}

static bool in_use(const struct fs_meters *meters, size_t member, enum fs_origin origin,
                   bool signals)
{
    for (const struct fs_meter *meter = meters->items; meter < meters->items + meters->count;
         meter++)
        if (meter->chosen && meter->member == member && meter->rule->origin == origin &&
            is_signal(meter) == signals)
            return true;
    return false;
}

static void read_all(struct fs_meters *meters, bool signals)
{
    for (size_t member = 0; member < meters->layout.member_count; member++) {
        struct fs_replies *replies = &meters->replies[member];
        if (in_use(meters, member, FS_ORIGIN_ETHTOOL, signals))
            replies->ethtool_valid = fetch_ethtool(meters, member);
        if (in_use(meters, member, FS_ORIGIN_FEC, signals))
            fs_netlink_fec(&meters->netlink, meters->layout.members[member].name, replies->fec);
        if (in_use(meters, member, FS_ORIGIN_DCB, signals))
            fetch_dcb(meters, member);
    }
    for (struct fs_meter *meter = meters->items; meter < meters->items + meters->count; meter++)
        if (meter->chosen && is_signal(meter) == signals)
            take_value(meter, value_of(meters, meter));
}

static bool add_meter(struct fs_meters *meters, const struct fs_counter_rule *rule, size_t member)
{
    const struct fs_layout *layout = &meters->layout;
    if (rule->quantity == FS_QUANTITY_IGNORED || (rule->infiniband && !layout->infiniband) ||
        (rule->iwarp && !layout->iwarp) || (rule->physical && !layout->members[member].physical))
        return true;
    if (!FS_RESERVE(meters->items, meters->capacity, meters->count + 1))
        return false;
    struct fs_meter meter = {.rule = rule, .member = member};
    meter.slot = find_slot(meters, &meter);
    if (meter.slot >= 0) {
        take_value(&meter, value_of(meters, &meter));
        meter.dead = meter.state != FS_DELTA_COUNTED;
    }
    if (meter.slot >= 0 || rule->origin == FS_ORIGIN_ETHTOOL)
        meters->items[meters->count++] = meter;
    return true;
}

bool fs_meters_open(struct fs_meters *meters, const struct fs_counter_map *map)
{
    const struct fs_layout *layout = &meters->layout;
    meters->socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    for (size_t member = 0; member < layout->member_count; member++) {
        struct fs_replies *replies = &meters->replies[member];
        replies->ethtool_valid = fetch_ethtool(meters, member);
        fs_netlink_fec(&meters->netlink, layout->members[member].name, replies->fec);
        fetch_dcb(meters, member);
    }
    for (size_t i = 0; i < map->count; i++) {
        size_t copies = map->rules[i].origin >= FS_ORIGIN_NET ? layout->member_count : 1;
        for (size_t member = 0; member < copies; member++)
            if (!add_meter(meters, &map->rules[i], member))
                return false;
    }
    choose_tiers(meters);
    return true;
}

void fs_meters_close(struct fs_meters *meters)
{
    for (size_t i = 0; i < meters->count; i++)
        if (is_file(meters->items[i].rule->origin))
            close(meters->items[i].slot);
    for (size_t member = 0; member < FS_MAX_MEMBERS; member++)
        fs_ethtool_list_clear(&meters->replies[member].ethtool);
    if (meters->socket >= 0)
        close(meters->socket);
    fs_netlink_close(&meters->netlink);
    free(meters->items);
}

size_t fs_meters_sample(struct fs_meters *meters, struct fs_delta deltas[FS_MAX_DELTAS])
{
    read_all(meters, true);
    size_t count = 0;
    for (const struct fs_meter *meter = meters->items; meter < meters->items + meters->count;
         meter++) {
        const struct fs_counter_rule *rule = meter->rule;
        if (!meter->chosen || !is_signal(meter) || (!meter->change && !meter->state_is_news))
            continue;
        struct fs_delta *delta = deltas;
        while (delta < deltas + count &&
               (delta->signal != rule->quantity || delta->priority != rule->priority))
            delta++;
        if (delta == deltas + FS_MAX_DELTAS)
            continue;
        if (delta == deltas + count) {
            *delta = (struct fs_delta){
                .signal = (uint8_t)rule->quantity,
                .priority = (int8_t)rule->priority,
                .state = meter->state == FS_DELTA_COUNTED ? FS_DELTA_UNREADABLE : meter->state};
            count++;
        }
        /* One odd counter does not hide what the signal's other counters saw. */
        delta->value += meter->change;
        if (delta->value)
            delta->state = FS_DELTA_COUNTED;
    }
    return count;
}

void fs_meters_read_bytes(struct fs_meters *meters)
{
    read_all(meters, false);
}

bool fs_meters_total(const struct fs_meters *meters, unsigned quantity, int member, int priority,
                     uint64_t *total)
{
    bool readable = false;
    *total = 0;
    for (const struct fs_meter *meter = meters->items; meter < meters->items + meters->count;
         meter++) {
        if (meter->rule->quantity != quantity ||
            (member != FS_ANY && meter->member != (size_t)member) ||
            (priority != FS_ANY && meter->rule->priority != priority))
            continue;
        *total += meter->total;
        readable = readable || (meter->chosen && meter->state == FS_DELTA_COUNTED);
    }
    return readable;
}
