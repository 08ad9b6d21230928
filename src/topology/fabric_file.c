#include "topology/fabric_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/random.h"
#include "base/text.h"
#include "topology/fabric_match.h"
#include "topology/fabric_reader.h"

#define MAX_FILE_SIZE (UINT64_C(8) << 30) /* dump_fts takes 80 bytes a switch and LID */

int fs_reader_device(struct fs_fabric_reader *reader, const char *identity, const char *name,
                     struct fs_error *error)
{
    int known = fs_names_find(&reader->devices, identity);
    if (known >= 0)
        return known;
    if (fs_names_add(&reader->devices, identity) < 0) {
        fs_error_set(error, "out of memory");
        return -1;
    }
    return fs_fabric_add_device(reader->fabric, name, false, error);
}

static uint64_t plug_key(const struct fs_plug *plug)
{
    uint64_t key = fs_mix(plug->device + UINT64_C(1));
    for (const char *at = plug->port; *at; at++)
        key = fs_mix(key + (unsigned char)*at);
    return key;
}

static void fill_in(struct fs_plug *known, const struct fs_plug *again)
{
    if (!fs_address_is_set(known->address))
        memcpy(known->address, again->address, sizeof known->address);
    known->guid = known->guid ? known->guid : again->guid;
    known->lid = known->lid ? known->lid : again->lid;
    known->lmc = known->lmc ? known->lmc : again->lmc;
}

bool fs_reader_cable(struct fs_fabric_reader *reader, const struct fs_cable *cable,
                     struct fs_error *error)
{
    struct fs_fabric *fabric = reader->fabric;
    if (plug_key(&cable->ends[0]) == plug_key(&cable->ends[1]))
        return FS_FAIL(error, "both ends of the cable are the same port");
    for (int side = 0; side < 2; side++) {
        const struct fs_plug *near = &cable->ends[side], *far = &cable->ends[!side];
        int way = fs_index_find(&reader->plugs, plug_key(near));
        if (way < 0)
            continue;
        struct fs_plug *ends = fabric->cables[way / 2].ends;
        const struct fs_plug *other = &ends[!(way % 2)];
        if (plug_key(other) != plug_key(far))
            return FS_FAIL(error, "port %s of %s has a cable to %s port %s, and one to %s port %s",
                           near->port, fabric->devices[near->device].name,
                           fabric->devices[other->device].name, other->port,
                           fabric->devices[far->device].name, far->port);
        fill_in(&ends[way % 2], near);
        fill_in(&ends[!(way % 2)], far);
        return true;
    }
    int way = (int)(2 * fabric->cable_count);
    return fs_fabric_add_cable(fabric, cable, error) &&
           ((fs_index_set(&reader->plugs, plug_key(&cable->ends[0]), way) &&
             fs_index_set(&reader->plugs, plug_key(&cable->ends[1]), way + 1)) ||
            FS_NO_MEMORY(error));
}

static bool read_file(struct fs_fabric_reader *reader, const char *path, struct fs_error *error)
{
    struct fs_textfile *file = fs_textfile_open(path, MAX_FILE_SIZE, error);
    if (!file)
        return false;
    const char *head = fs_textfile_head(file);
    bool done = fs_is_json(head)              ? fs_read_fabric_json(reader, file, error)
                : fs_is_infiniband_dump(head) ? fs_read_infiniband_dump(reader, file, error)
                : fs_is_dot(head)             ? fs_read_dot(reader, file, error)
                                              : fs_read_cable_table(reader, file, error);
    fs_textfile_close(file);
    return done;
}

bool fs_reader_finish(struct fs_fabric_reader *reader, bool done, struct fs_error *error)
{
    done = done && fs_finish_infiniband(reader, error) &&
           fs_finish_cable_tables(reader->fabric, error);
    for (size_t i = 0; i < reader->table_count; i++)
        free(reader->tables[i].exits);
    free(reader->tables);
    free(reader->lid_owners);
    fs_names_clear(&reader->devices);
    fs_index_clear(&reader->plugs);
    fs_index_clear(&reader->described);
    return done;
}

bool fs_fabric_read(const struct fs_paths *paths, struct fs_fabric *fabric, struct fs_error *error)
{
    struct fs_fabric_reader reader = {.fabric = fabric, .devices.any_case = true};
    bool done = true;
    for (size_t i = 0; done && i < paths->count; i++)
        done = read_file(&reader, paths->items[i], error);
    if (done && fabric->cable_count == 0)
        done = FS_FAIL(error, "%s lists no cable%s", paths->items[0],
                       reader.table_count ? "; forwarding tables need the output of ibnetdiscover "
                                            "beside them, as a second --fabric"
                                          : "");
    return fs_reader_finish(&reader, done, error);
}

static bool attach(struct fs_run *run, uint32_t node, uint32_t rail, const struct fs_device *leaf)
{
    char name[FS_LEAF_SIZE];
    FS_COPY(name, leaf->name);
    if (strlen(leaf->name) >= sizeof name && leaf->guid)
        snprintf(name, sizeof name, "0x%016" PRIx64, leaf->guid);
    return fs_run_attach(run, node, (int)rail, name);
}

bool fs_fabric_apply(const struct fs_paths *paths, struct fs_run *run, struct fs_error *error)
{
    if (paths->count == 0)
        return true;
    fs_fabric_clear(&run->fabric);
    if (!fs_fabric_read(paths, &run->fabric, error))
        return false;
    int *ways =
        fs_facts_set(&run->settings, "fabric", "%s", paths->items[0]) ? fs_fabric_match(run) : NULL;
    if (!ways)
        return FS_NO_MEMORY(error);
    fs_fabric_settle_roles(&run->fabric, ways, (size_t)run->node_count * run->rail_count);
    bool done = true, matched = false;
    for (uint32_t node = 0; done && node < run->node_count; node++) {
        bool detached = false;
        for (uint32_t rail = 0; done && rail < run->rail_count; rail++) {
            int way = ways[(size_t)node * run->rail_count + rail];
            if (way < 0)
                continue;
            if (!detached)
                fs_run_detach(run, node);
            matched = detached = true;
            uint32_t leaf = fs_way_to(&run->fabric, (uint32_t)way)->device;
            done = attach(run, node, rail, &run->fabric.devices[leaf]) || FS_NO_MEMORY(error);
        }
    }
    free(ways);
    /* Hosts that run no LLDP are missing from a discovery, whose switches still count. */
    if (!done || matched || run->node_count == 0 || run->fabric.discovered)
        return done;
    const struct fs_plug *ends = run->fabric.cables[0].ends;
    const struct fs_plug *example = &ends[run->fabric.devices[ends[0].device].is_switch];
    return FS_FAIL(error,
                   "%s has none of the run's ports, by GUID, address or name: it has ends like "
                   "'%s' port %s, and the run has '%s' port '%s'",
                   paths->items[0], run->fabric.devices[example->device].name, example->port,
                   run->nodes[0].name, fs_port_name(&run->ports[0].info));
}
