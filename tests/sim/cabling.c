/* A simulated network as ibnetdiscover, dump_fts or an operator's table would describe it. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/sim/network.h"
#include "topology/fabric_file.h"

#define SWITCH_GUIDS 0x20000000U
#define CARD_GUIDS 0x10000000U

static uint32_t card_guid(const struct sim_fabric *fabric, uint32_t node, uint32_t rail)
{
    return CARD_GUIDS + 2 * (node * fabric->rails + rail);
}

static void print_switch(const struct sim_fabric *fabric, uint32_t at, FILE *file)
{
    const struct sim_network *network = fabric->network;
    const struct sim_switch *own = &network->switches[at];
    uint32_t count = own->down_count + own->up_count;
    fprintf(file, "\nswitchguid=0x%x\nSwitch\t%u \"S-%016x\"\t\t# \"%s\" base port 0 lid 0 lmc 0\n",
            SWITCH_GUIDS + at, own->first_port + count - 1, SWITCH_GUIDS + at, own->name);
    for (uint32_t node = 0; own->tier == 1 && node < fabric->nodes; node++)
        if (sim_leaf_switch(fabric, node, own->rail) == at)
            fprintf(file, "[%u]\t\"H-%016x\"[1](%x)\t\t# \"gpu%u sim_%u\" lid %u 4xHDR\n",
                    sim_host_port(fabric, node, own->rail), card_guid(fabric, node, own->rail),
                    card_guid(fabric, node, own->rail) + 1, node, own->rail,
                    sim_lid(fabric, node, own->rail));
    for (uint32_t i = 0; i < count; i++) {
        const struct sim_way *back = &network->ways[own->ways[i] ^ 1];
        fprintf(file, "[%u]\t\"S-%016x\"[%u]\t\t# \"%s\" lid 0 4xHDR\n", own->first_port + i,
                SWITCH_GUIDS + back->from, back->port, network->switches[back->from].name);
    }
}

static void print_card(const struct sim_fabric *fabric, uint32_t node, uint32_t rail, FILE *file)
{
    uint32_t guid = card_guid(fabric, node, rail), leaf = sim_leaf_switch(fabric, node, rail);
    fprintf(file,
            "\ncaguid=0x%x\nCa\t1 \"H-%016x\"\t\t# \"gpu%u sim_%u\"\n"
            "[1](%x)\t\"S-%016x\"[%u]\t\t# lid %u lmc %d \"%s\" lid 0 4xHDR\n",
            guid, guid, node, rail, guid + 1, SWITCH_GUIDS + leaf,
            sim_host_port(fabric, node, rail), sim_lid(fabric, node, rail), (int)fabric->shape.lmc,
            fabric->network->switches[leaf].name);
}

static void print_table(const struct sim_fabric *fabric, uint32_t at, FILE *file)
{
    const struct sim_switch *own = &fabric->network->switches[at];
    uint32_t paths = 1U << fabric->shape.lmc;
    fprintf(file, "Unicast lids [0x0-0xbfff] of switch Lid 0 guid 0x%016x (%s):\n",
            SWITCH_GUIDS + at, own->name);
    for (uint32_t i = 0; i < fabric->nodes * paths; i++) {
        int way = sim_next_way(fabric, at, i / paths, i % paths, 0);
        fprintf(file, "0x%04x %03u\n", sim_lid(fabric, i / paths, own->rail) + i % paths,
                way < 0 ? sim_host_port(fabric, i / paths, own->rail)
                        : fabric->network->ways[way].port);
    }
    fprintf(file, "%u valid lids dumped\n", fabric->nodes * paths);
}

static void print_infiniband(const struct sim_fabric *fabric, FILE *file)
{
    for (uint32_t at = 0; at < fabric->network->switch_count; at++)
        print_switch(fabric, at, file);
    for (uint32_t i = 0; i < fabric->nodes * fabric->rails; i++)
        print_card(fabric, i / fabric->rails, i % fabric->rails, file);
    for (uint32_t at = 0;
         fabric->shape.cabling == SIM_CABLES_AND_ROUTES && at < fabric->network->switch_count; at++)
        print_table(fabric, at, file);
}

static void print_ethernet(const struct sim_fabric *fabric, FILE *file)
{
    const struct sim_network *network = fabric->network;
    bool addresses = fabric->shape.cabling == SIM_CABLES_AND_ROUTES;
    fputs("a,a_port,b,b_port,a_address,b_address\n", file);
    for (uint32_t i = 0; i < fabric->nodes * fabric->rails; i++) {
        uint32_t node = i / fabric->rails, rail = i % fabric->rails;
        uint32_t leaf = sim_leaf_switch(fabric, node, rail);
        fprintf(file, "gpu%u,sim_%u,%s,%u,,%s\n", node, rail, network->switches[leaf].name,
                sim_host_port(fabric, node, rail), addresses ? sim_gateway_address(leaf).text : "");
    }
    for (uint32_t way = 0; way < network->way_count; way += 2) {
        const struct sim_way *up = &network->ways[way], *down = up + 1;
        fprintf(file, "%s,%u,%s,%u,%s,%s\n", network->switches[up->from].name, up->port,
                network->switches[down->from].name, down->port,
                addresses ? sim_way_address(way).text : "",
                addresses ? sim_way_address(way + 1).text : "");
    }
}

bool sim_give_cabling(const struct sim_fabric *fabric, struct fs_run *run, const char *save_as,
                      struct fs_error *error)
{
    if (!fabric->network || fabric->shape.cabling == SIM_NO_CABLING)
        return true;
    FILE *file = save_as ? fopen(save_as, "w") : fdopen(memfd_create("cabling", 0), "w");
    if (!file)
        return FS_FAIL(error, "cannot write the cabling");
    (fabric->shape.by_destination ? print_infiniband : print_ethernet)(fabric, file);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    struct fs_paths paths = {1, {path}};
    bool done = fs_flush(file, "the cabling", error) && fs_fabric_apply(&paths, run, error);
    fclose(file);
    return done;
}

/* Goes by the names in dump_fts's comments, where the product goes by GUIDs and LIDs. */
bool sim_load_tables(struct sim_fabric *fabric, const char *path, struct fs_error *error)
{
    FILE *file = fabric->network ? fopen(path, "r") : NULL;
    if (!file)
        return FS_FAIL(error, "--tables needs --cabled, and a file that can be read");
    struct sim_switch *switches = fabric->network->switches;
    int at = -1;
    for (char line[256], name[24]; fgets(line, sizeof line, file);) {
        const char *host = strstr(line, "'gpu");
        if (sscanf(line, "Unicast%*[^(](%23[^)]", name) == 1) {
            at = sim_switch_named(fabric->network, name);
            if (at >= 0 && !switches[at].exits)
                switches[at].exits = calloc(FS_MAX_NODES, 1);
        } else if (at >= 0 && switches[at].exits && host) {
            switches[at].exits[strtoul(host + 4, NULL, 10) % FS_MAX_NODES] =
                (uint8_t)strtoul(line + strcspn(line, " "), NULL, 10);
        }
    }
    fclose(file);
    for (uint32_t i = 0; i < fabric->network->switch_count; i++)
        if (!fabric->network->switches[i].exits)
            return FS_FAIL(error, "%s has no table for %s", path,
                           fabric->network->switches[i].name);
    return true;
}
