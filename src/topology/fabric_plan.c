#include "topology/fabric_plan.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/array.h"
#include "base/text.h"
#include "text/names.h"

#define NONE (-1)

const char *const fs_miscabling_kind_names[FS_MISCABLING_KIND_COUNT] = {
    "swapped-cables", "miswired-cable", "missing-cable", "unplanned-cable", "wrong-rail"};

bool fs_miscablings_add(struct fs_miscablings *list, struct fs_miscabling item)
{
    if (!FS_RESERVE(list->items, list->capacity, list->count + 1))
        return false;
    list->items[list->count++] = item;
    return true;
}

/* A managed InfiniBand switch describes itself as "MF0;leaf1:MQM9700/U1". */
struct fs_plain_end fs_plain_end(const struct fs_fabric *fabric, uint32_t way)
{
    const struct fs_plug *plug = fs_way_from(fabric, way);
    const struct fs_device *device = &fabric->devices[plug->device];
    struct fs_plain_end end;
    bool managed = strncmp(device->name, "MF0;", 4) == 0;
    FS_COPY(end.device, device->name + (managed ? 4 : 0));
    FS_COPY(end.port, plug->port);
    char *rest = managed             ? strchr(end.device, ':')
                 : device->is_switch ? NULL
                                     : strchr(end.device, ' ');
    if (rest && !managed)
        snprintf(end.port, sizeof end.port, strcmp(plug->port, "1") ? "%s:%s" : "%s", rest + 1,
                 plug->port);
    if (rest)
        *rest = '\0';
    end.device[fs_name_short_length(end.device)] = '\0';
    return end;
}

struct device {
    bool found, read, planned;
    bool shares_port_names; /* the plan and the host use at least one name alike */
};

/* Devices and ends are numbered over both fabrics. */
struct comparison {
    const struct fs_fabric *fabrics[2];
    struct fs_names device_names, end_names;
    struct device *devices;
    int *end_devices;
    int *ends[2];  /* by way: the end that it leaves */
    int *ways[2];  /* by end: the way that leaves it, or NONE */
    bool *told[2]; /* by cable */
    struct fs_miscablings *list;
};

enum {
    FOUND,
    PLANNED,
};

static bool number_ends(struct comparison *work, int which)
{
    const struct fs_fabric *fabric = work->fabrics[which];
    for (uint32_t way = 0; way < 2 * fabric->cable_count; way++) {
        struct fs_plain_end plain = fs_plain_end(fabric, way);
        int device = fs_names_add(&work->device_names, plain.device);
        char key[sizeof plain.port + 16];
        snprintf(key, sizeof key, "%d %s", device, plain.port);
        int end = device < 0 ? NONE : fs_names_add(&work->end_names, key);
        if (end < 0)
            return false;
        work->ends[which][way] = end;
        work->ways[which][end] = (int)way;
        work->end_devices[end] = device;
        const struct fs_device *own = &fabric->devices[fs_way_from(fabric, way)->device];
        work->devices[device].found |= which == FOUND;
        work->devices[device].read |= which == FOUND && own->is_switch && !own->unread;
        work->devices[device].planned |= which == PLANNED;
        work->devices[device].shares_port_names |=
            which == PLANNED && work->ways[FOUND][end] != NONE;
    }
    return true;
}

static const struct device *device_at(const struct comparison *work, int end)
{
    return &work->devices[work->end_devices[end]];
}

/* The other end of the cable in this end, or NONE. */
static int mate(const struct comparison *work, int which, int end)
{
    int way = end == NONE ? NONE : work->ways[which][end];
    return way == NONE ? NONE : work->ends[which][way ^ 1];
}

/* Plans list these too, and a discovery leaves them out. */
static bool is_service_port(const char *port)
{
    static const char *const patterns[] = {"eth0", "mgmt*", "management*", "con*", "ps*", "power*"};
    for (size_t i = 0; i < FS_COUNT(patterns); i++)
        if (fnmatch(patterns[i], port, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* A neighbour that gives no name, or has other names for its ports, may well be the right one. */
static bool cannot_tell(const struct comparison *work, int near, int far)
{
    int there = mate(work, FOUND, near);
    uint8_t address[16];
    return there != NONE && !device_at(work, there)->read &&
           (fs_address_parse(work->device_names.names[work->end_devices[there]], address) ||
            (work->end_devices[there] == work->end_devices[far] &&
             !device_at(work, far)->shares_port_names));
}

static void mention(struct comparison *work, struct fs_miscabling *item, int which, int end)
{
    int way = work->ways[which][end];
    if (way == NONE ||
        (which == FOUND && item->found_count && item->found[0] / 2 == (uint32_t)way / 2))
        return;
    work->told[which][way / 2] = true;
    if (which == FOUND)
        item->found[item->found_count++] = (uint32_t)way;
    else
        item->planned[item->planned_count++] = (uint32_t)way;
}

static bool check_cable(struct comparison *work, uint32_t way)
{
    way ^= !device_at(work, work->ends[PLANNED][way])->read;
    int near = work->ends[PLANNED][way], far = work->ends[PLANNED][way ^ 1];
    int there = mate(work, FOUND, near);
    if (there == far || !device_at(work, near)->read || cannot_tell(work, near, far) ||
        (there == NONE && is_service_port(fs_way_from(work->fabrics[PLANNED], way)->port))) {
        *(there == far ? &work->list->as_planned : &work->list->unchecked) += 1;
        if (there != NONE)
            work->told[FOUND][work->ways[FOUND][near] / 2] = true;
        return true;
    }
    struct fs_miscabling item = {.kind = FS_CABLE_MISWIRED};
    mention(work, &item, PLANNED, near);
    mention(work, &item, FOUND, near);
    int other = mate(work, PLANNED, there);
    if (other != NONE && other == mate(work, FOUND, far)) {
        item.kind = FS_CABLES_SWAPPED;
        mention(work, &item, PLANNED, other);
        mention(work, &item, FOUND, other);
    } else {
        mention(work, &item, FOUND, far);
    }
    if (item.found_count == 0)
        item.kind = FS_CABLE_MISSING;
    return fs_miscablings_add(work->list, item);
}

static bool compare(struct comparison *work, struct fs_error *error)
{
    bool shared = false, done = true;
    for (size_t i = 0; i < work->device_names.count; i++)
        shared |= work->devices[i].read && work->devices[i].planned;
    if (!shared)
        return FS_FAIL(
            error, "the plan names none of the switches: it has '%s', and the fabric '%s'",
            work->fabrics[PLANNED]->devices[0].name, work->fabrics[FOUND]->devices[0].name);
    for (uint32_t cable = 0; done && cable < work->fabrics[PLANNED]->cable_count; cable++)
        done = work->told[PLANNED][cable] || check_cable(work, 2 * cable);
    for (uint32_t way = 0; done && way < 2 * work->fabrics[FOUND]->cable_count; way += 2)
        if (!work->told[FOUND][way / 2] && device_at(work, work->ends[FOUND][way])->planned &&
            device_at(work, work->ends[FOUND][way + 1])->planned)
            done = fs_miscablings_add(
                work->list, (struct fs_miscabling){FS_CABLE_UNPLANNED, {way}, .found_count = 1});
    return done || FS_NO_MEMORY(error);
}

bool fs_fabric_compare(const struct fs_fabric *found, const struct fs_fabric *plan,
                       struct fs_miscablings *list, struct fs_error *error)
{
    size_t most = 2 * (found->cable_count + plan->cable_count) + 1;
    struct comparison work = {.fabrics = {found, plan},
                              .device_names.any_case = true,
                              .end_names.any_case = true,
                              .devices = calloc(most, sizeof(struct device)),
                              .end_devices = calloc(most, sizeof(int)),
                              .list = list};
    bool ready = work.devices && work.end_devices;
    for (int which = 0; which < 2; which++) {
        work.ends[which] = calloc(most, sizeof(int));
        work.ways[which] = malloc(most * sizeof(int));
        work.told[which] = calloc(most, sizeof(bool));
        ready = ready && work.ends[which] && work.ways[which] && work.told[which];
        for (size_t end = 0; ready && end < most; end++)
            work.ways[which][end] = NONE;
        ready = ready && number_ends(&work, which);
    }
    bool done = ready ? compare(&work, error) : FS_NO_MEMORY(error);
    for (int which = 0; which < 2; which++) {
        free(work.ends[which]);
        free(work.ways[which]);
        free(work.told[which]);
    }
    free(work.devices);
    free(work.end_devices);
    fs_names_clear(&work.device_names);
    fs_names_clear(&work.end_names);
    return done;
}
