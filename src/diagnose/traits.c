/* The settings of a port as comparable text, and what is normal for each on a rail. */
#include <arpa/inet.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "diagnose/symptom.h"
#include "model/capacity.h"

#define PCIE_PAYLOAD_SHARE 0.9

static const char *const fact_names[FS_TRAIT_COUNT] = {
    [FS_TRAIT_BOARD] = "board",
    [FS_TRAIT_FIRMWARE] = "firmware",
    [FS_TRAIT_INTERFACE_MTU] = "interface_mtu",
    [FS_TRAIT_EEE] = "eee",
    [FS_TRAIT_PFC] = "pfc_priorities",
    [FS_TRAIT_LINK_PAUSE] = "link_pause",
    [FS_TRAIT_NUMA] = "numa_node",
    [FS_TRAIT_ACS] = "acs_redirect",
    [FS_TRAIT_IOMMU] = "iommu",
    [FS_TRAIT_ATS] = "ats",
    [FS_TRAIT_MAX_READ_REQUEST] = "max_read_request",
    [FS_TRAIT_GPU_LINK] = "gpu_link",
    [FS_TRAIT_GPU_DISTANCE] = "gpu_distance",
    [FS_TRAIT_GPU_REGISTRATION] = "gpu_registration",
    [FS_TRAIT_DATA_DIRECT] = "data_direct",
    [FS_TRAIT_FEC] = "fec",
    [FS_TRAIT_LINK_WIDTH] = "link_width",
};

/* A bridge's link is recorded only where it is the narrower one. */
static const char *pcie_link(const struct fs_port *port)
{
    const char *bridge = fs_facts_get(&port->facts, "pcie_bridge_link");
    return bridge ? bridge : fs_facts_get(&port->facts, "pcie_link");
}

double fs_pcie_gbps(const struct fs_port *port)
{
    const char *link = pcie_link(port);
    const char *lanes = link ? strchr(link, 'x') : NULL;
    if (!lanes)
        return NAN;
    return fs_pcie_link_gbps(strtod(link, NULL), strtod(lanes + 1, NULL));
}

const char *fs_pcie_best(const struct fs_port *port)
{
    const char *best = fs_facts_get(&port->facts, "pcie_link_max");
    const char *link = pcie_link(port);
    if (!best)
        best = fs_facts_get(&port->facts, "pcie_link");
    return best && link && strcmp(best, link) != 0 ? best : NULL;
}

bool fs_pcie_holds_back(const struct fs_port *port)
{
    return fs_pcie_best(port) && PCIE_PAYLOAD_SHARE * fs_pcie_gbps(port) < port->info.link_gbps;
}

static const char *address_family(const char *address)
{
    struct in6_addr bytes;
    if (inet_pton(AF_INET, address, &bytes) == 1)
        return " IPv4";
    if (inet_pton(AF_INET6, address, &bytes) != 1)
        return "";
    if (IN6_IS_ADDR_V4MAPPED(&bytes))
        return " IPv4";
    return IN6_IS_ADDR_LINKLOCAL(&bytes) ? " link-local" : " IPv6";
}

/* Plain Ethernet is lossy by design, and link-level pause covers every priority. */
static const char *lossy(const struct fs_port *port)
{
    const char *used = fs_facts_get(&port->facts, "traffic_priority");
    const char *lossless = fs_facts_get(&port->facts, "pfc_priorities");
    if (!used || !lossless || !*port->info.device)
        return "";
    return strstr(lossless, used) || fs_facts_equal(&port->facts, "link_pause", "on") ? "no"
                                                                                      : "yes";
}

struct fs_trait_text fs_trait_of(const struct fs_port *port, enum fs_trait trait)
{
    struct fs_trait_text out = {""};
    const char *gid_type = trait == FS_TRAIT_GID ? fs_facts_get(&port->facts, "gid_type") : NULL;
    if (fact_names[trait])
        FS_COPY(out.text, fs_facts_get(&port->facts, fact_names[trait]));
    else if (trait == FS_TRAIT_MTU && port->info.mtu)
        snprintf(out.text, sizeof out.text, "%u", port->info.mtu);
    else if (gid_type)
        snprintf(out.text, sizeof out.text, "%s%s", gid_type,
                 strstr(gid_type, "RoCE") ? address_family(port->info.address) : "");
    else if (trait == FS_TRAIT_LINK_RATE && port->info.link_gbps > 0)
        snprintf(out.text, sizeof out.text, "%.4g Gb/s", port->info.link_gbps);
    else if (trait == FS_TRAIT_PCIE)
        FS_COPY(out.text, pcie_link(port));
    else if (trait == FS_TRAIT_LOSSY)
        FS_COPY(out.text, lossy(port));
    return out;
}

static int by_value(const void *left, const void *right)
{
    const struct fs_norm *a = left;
    const struct fs_norm *b = right;
    int order = fs_natural_compare(a->value.text, b->value.text);
    return order ? order : (a->example > b->example) - (a->example < b->example);
}

/* A tie goes to the value that sorts last, which for a speed is the higher one. */
static struct fs_norm find_norm(const struct fs_run *run, uint32_t rail, enum fs_trait trait,
                                struct fs_norm *votes)
{
    uint32_t count = 0;
    for (uint32_t node = 0; node < run->node_count; node++) {
        const struct fs_port *port = fs_run_port(run, node, rail);
        votes[count] = (struct fs_norm){.value = fs_trait_of(port, trait), .example = port};
        count += *votes[count].value.text && port->info.state != FS_PORT_DOWN;
    }
    qsort(votes, count, sizeof *votes, by_value);
    struct fs_norm best = {0};
    for (uint32_t i = 0; i < count; i++) {
        bool same = i > 0 && strcmp(votes[i].value.text, votes[i - 1].value.text) == 0;
        votes[i].holders = same ? votes[i - 1].holders + 1 : 1;
        if (votes[i].holders >= best.holders)
            best = votes[i];
    }
    best.known = count;
    return best;
}

bool fs_find_norms(struct fs_case *known)
{
    const struct fs_run *run = known->run;
    struct fs_norm *votes = calloc(run->node_count + 1, sizeof *votes);
    if (!votes)
        return false;
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        for (enum fs_trait trait = 0; trait < FS_TRAIT_COUNT; trait++)
            known->norms[rail][trait] = find_norm(run, rail, trait, votes);
    free(votes);
    return true;
}
