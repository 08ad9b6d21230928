/* The page's data on each port: its score, its inventory and its exact readings. */
#include <stdlib.h>

#include "render/pack.h"
#include "render/page.h"

#define READING_BYTES 21
/* A page that is already full of other data still shows its worst ports. */
#define MIN_READINGS 40000
#define MAX_READINGS 250000

/* A list of ports, numbered rail by rail. A negative entry ends a range at minus that number. */
static bool add_owner(json_t *owners, json_int_t port)
{
    json_t *last = json_array_get(owners, json_array_size(owners) - 1);
    json_int_t previous = json_integer_value(last);
    bool follows = last && llabs(previous) + 1 == port;
    if (follows && previous < 0)
        return json_integer_set(last, -port) == 0;
    return json_array_append_new(owners, json_integer(follows ? -port : port)) == 0;
}

/* The inventory holds, for each name, an object from each value to the ports that have it. */
static bool add_fact(json_t *inventory, const char *name, const char *value, size_t port)
{
    if (!value[0])
        return true;
    json_t *key = fs_pack_text(name);
    json_t *text = fs_pack_text(value);
    json_t *parent = key && text ? inventory : NULL;
    for (int depth = 0; parent && depth < 2; depth++) {
        const char *member = json_string_value(depth ? text : key);
        if (!json_object_get(parent, member))
            json_object_set_new(parent, member, depth ? json_array() : json_object());
        parent = json_object_get(parent, member);
    }
    json_decref(key);
    json_decref(text);
    return add_owner(parent, (json_int_t)port);
}

static struct fs_short_text count_text(uint32_t count)
{
    struct fs_short_text out = {""};
    if (count)
        snprintf(out.text, sizeof out.text, "%u", count);
    return out;
}

static bool add_port(json_t *inventory, const struct fs_port *port, size_t index)
{
    const struct fs_port_info *info = &port->info;
    struct fs_short_text number = count_text(info->number);
    struct fs_short_text mtu = count_text(info->mtu);
    struct fs_short_text link = fs_rate_text(info->link_gbps);
    const char *const fields[][2] = {
        {"state", fs_port_state_names[info->state]},
        {"cause", info->cause},
        {"detail", info->detail},
        {"device", info->device},
        {"port", number.text},
        {"interface", info->interface},
        {"pci", info->pci},
        {"guid", info->guid},
        {"link_layer", info->link_layer},
        {"link", info->link_gbps > 0 ? link.text : ""},
        {"mtu", mtu.text},
        {"address", info->address},
        {"subnet", info->subnet},
    };
    for (size_t i = 0; i < FS_COUNT(fields); i++)
        if (!add_fact(inventory, fields[i][0], fields[i][1], index))
            return false;
    for (size_t i = 0; i < port->facts.count; i++)
        if (!add_fact(inventory, port->facts.items[i].name, port->facts.items[i].value, index))
            return false;
    return true;
}

static size_t port_at(const struct fs_scene *scene, size_t index)
{
    uint32_t rails = scene->run->rail_count;
    return scene->node_at[index / rails] * rails + index % rails;
}

static json_t *inventory_json(const struct fs_scene *scene)
{
    const struct fs_run *run = scene->run;
    json_t *inventory = json_object();
    for (uint32_t index = 0; index < run->node_count * run->rail_count; index++) {
        uint32_t node = scene->node_at[index % run->node_count];
        if (!add_port(inventory, fs_run_port(run, node, index / run->node_count), index)) {
            json_decref(inventory);
            return NULL;
        }
    }
    return inventory;
}

json_t *fs_page_ports(const struct fs_scene *scene)
{
    const struct fs_run *run = scene->run;
    struct fs_pack pack = {0};
    for (size_t index = 0; index < (size_t)run->node_count * run->rail_count; index++) {
        size_t port = port_at(scene, index);
        const struct fs_port_score *score = &scene->verdict->scores[port];
        fs_pack_float(&pack, score->tx_gbps);
        fs_pack_float(&pack, score->rx_gbps);
        fs_pack_float(&pack, score->baseline_gbps);
        fs_pack_brief(&pack, score->latency_us);
        fs_pack_integer(&pack, score->cells, 4);
        fs_pack_integer(&pack, score->failed_cells, 4);
        fs_pack_integer(&pack, run->ports[port].info.signals, 4);
        for (enum fs_side side = 0; side < FS_SIDES; side++)
            fs_pack_integer(&pack, scene->flags[port * FS_SIDES + side], 1);
    }
    return json_pack("{so so}", "scores", fs_pack_end(&pack), "inventory", inventory_json(scene));
}

struct choice {
    size_t readings;
    bool exact;
};

static void choose(struct choice *port, size_t *room)
{
    if (port->exact || port->readings > *room)
        return;
    port->exact = true;
    *room -= port->readings;
}

static void choose_ports(const struct fs_scene *scene, struct choice *ports, size_t room)
{
    const struct fs_run *run = scene->run;
    bool all_fit = run->cell_count <= room;
    for (size_t port = 0; port < (size_t)run->node_count * run->rail_count; port++)
        ports[port].exact = all_fit;
    for (size_t i = 0; !all_fit && i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        ports[cell->src * run->rail_count + cell->rail].readings++;
        ports[cell->dst * run->rail_count + cell->rail].readings++;
    }
    for (size_t i = 0; i < scene->verdict->finding_count; i++) {
        const struct fs_finding *finding = &scene->verdict->findings[i];
        for (uint32_t rail = 0; finding->node != FS_NONE && rail < run->rail_count; rail++)
            if (finding->rail == FS_NONE || finding->rail == (int)rail)
                choose(&ports[(uint32_t)finding->node * run->rail_count + rail], &room);
    }
    for (size_t port = 0; port < (size_t)run->node_count * run->rail_count; port++)
        if (run->nodes[port / run->rail_count].target)
            choose(&ports[port], &room);
}

static void pack_reading(struct fs_pack *pack, const struct fs_scene *scene,
                         const struct fs_cell *cell)
{
    fs_pack_integer(pack, scene->position_of[cell->src], 2);
    fs_pack_integer(pack, scene->position_of[cell->dst], 2);
    fs_pack_integer(pack, cell->rail, 1);
    fs_pack_integer(pack, cell->step, 4);
    fs_pack_float(pack, cell->gbps);
    fs_pack_brief(pack, cell->slowest_gbps);
    fs_pack_brief(pack, cell->latency_us);
    fs_pack_brief(pack, cell->latency_p99_us);
    fs_pack_integer(pack, (uint64_t)cell->flags << 4 | cell->status, 1);
    fs_pack_integer(pack, cell->error, 1);
}

json_t *fs_page_readings(const struct fs_scene *scene, size_t max_bytes)
{
    const struct fs_run *run = scene->run;
    size_t port_count = (size_t)run->node_count * run->rail_count;
    struct choice *ports = calloc(port_count + 1, sizeof *ports);
    if (!ports)
        return NULL;
    choose_ports(scene, ports,
                 FS_CLAMP(max_bytes / 4 * 3 / READING_BYTES, MIN_READINGS, MAX_READINGS));
    struct fs_pack exact = {0};
    for (size_t index = 0; index < port_count; index++)
        fs_pack_integer(&exact, ports[port_at(scene, index)].exact, 1);
    struct fs_pack rows = {0};
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        if (ports[cell->src * run->rail_count + cell->rail].exact ||
            ports[cell->dst * run->rail_count + cell->rail].exact)
            pack_reading(&rows, scene, cell);
    }
    free(ports);
    return json_pack("{so so}", "exact", fs_pack_end(&exact), "rows", fs_pack_end(&rows));
}
