#include "engine/inside.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "model/host_ports.h"
#include "probe/layout.h"
#include "rails/gpu_choice.h"

#define USUAL_TOPOLOGY_FILE "/var/run/nvidia-topologyd/virtualTopology.xml"
#define PAST_THE_CACHE ((size_t)64 << 20) /* or a card would never reach the memory */
#define SOFTWARE_BYTES ((size_t)2 << 20)

struct slot {
    pthread_mutex_t mutex;
    uint8_t *pages; /* of a memory */
    struct fs_gpu *gpu;
    struct fs_refusal refusal; /* its cause is NULL until there has been one */
};

struct fs_inside {
    const char *root;
    hwloc_topology_t topology;
    struct fs_host_tree host;
    pthread_mutex_t links; /* guards each part's `trained` */
    struct slot *slots;    /* by part */
};

static const char *topology_file(void)
{
    const char *named = getenv("NCCL_TOPO_FILE");
    if (named && *named)
        return named;
    return access(USUAL_TOPOLOGY_FILE, F_OK) == 0 ? USUAL_TOPOLOGY_FILE : NULL;
}

/* A card that is on no PCI bus, as software RDMA may be, hangs on the first socket. */
static bool locate_port(struct fs_inside *inside, struct fs_port *port, double *link_gbps)
{
    struct fs_layout layout;
    fs_layout_find(&layout, inside->root, &port->info);
    *link_gbps = fmax(fs_sysfs_number(layout.port, "rate"), 0);
    const char *address = fs_pci_address(layout.card);
    FS_COPY(port->info.pci, address);
    struct fs_host_part card = {.kind = FS_HOST_CARD};
    FS_COPY(card.name, address ? address : port->info.device);
    return fs_port_card(&inside->host, port, FS_NO_PART) != FS_NO_PART ||
           fs_host_add(&inside->host, &card) != FS_NO_PART;
}

static bool assign_gpus(struct fs_inside *inside, struct fs_port_list *list, const char *file)
{
    const struct fs_host_tree *host = &inside->host;
    struct fs_gpu_seeker seekers[FS_MAX_PORTS];
    for (size_t i = 0; i < list->count; i++) {
        struct fs_port *port = &list->ports[i];
        if (!locate_port(inside, port, &seekers[i].link_gbps))
            return false;
        /* A port that is down keeps its place, so that the others do not change GPUs. */
        int direct = fs_port_data_direct(host, port);
        seekers[i].card = direct != FS_NO_PART ? direct : fs_port_card(host, port, FS_NO_PART);
    }
    fs_choose_gpus(host, seekers, list->count);
    bool done = true;
    for (size_t i = 0; done && i < list->count && seekers[i].gpu != FS_NO_PART; i++) {
        struct fs_facts *facts = &list->ports[i].facts;
        struct fs_host_route route = fs_host_route(host, seekers[i].card, seekers[i].gpu);
        done = fs_facts_set(facts, "gpu", "%s", host->parts[seekers[i].gpu].name) &&
               fs_facts_set(facts, "gpu_distance", "%s", fs_distance_names[route.distance]) &&
               fs_facts_set(facts, "gpu_chosen_by", "%s", file ? file : "the PCIe tree");
    }
    return done;
}

static bool make_slots(struct fs_inside *inside)
{
    inside->slots = calloc(inside->host.count + 1, sizeof *inside->slots);
    for (size_t i = 0; inside->slots && i < inside->host.count; i++)
        pthread_mutex_init(&inside->slots[i].mutex, NULL);
    return inside->slots != NULL;
}

struct fs_inside *fs_inside_open(const char *sysfs_root, struct fs_port_list *list,
                                 struct fs_error *error)
{
    struct fs_inside *inside = calloc(1, sizeof *inside);
    if (!inside) {
        fs_error_set(error, "out of memory");
        return NULL;
    }
    const char *file = topology_file();
    inside->root = sysfs_root;
    pthread_mutex_init(&inside->links, NULL);
    if ((inside->topology = fs_hwloc_load(error)) &&
        fs_host_discover(inside->topology, sysfs_root, &inside->host, error) &&
        (!file || fs_host_apply_nccl_file(file, &inside->host, error)) &&
        ((assign_gpus(inside, list, file) && make_slots(inside)) || FS_NO_MEMORY(error)))
        return inside;
    fs_inside_close(inside);
    return NULL;
}

void fs_inside_close(struct fs_inside *inside)
{
    if (!inside)
        return;
    for (size_t i = 0; inside->slots && i < inside->host.count; i++) {
        fs_gpu_close(inside->slots[i].gpu);
        if (inside->slots[i].pages)
            munmap(inside->slots[i].pages, PAST_THE_CACHE);
    }
    if (inside->topology)
        hwloc_topology_destroy(inside->topology);
    fs_host_clear(&inside->host);
    free(inside->slots);
    free(inside);
}

bool fs_inside_copy_tree(struct fs_inside *inside, struct fs_host_tree *copy)
{
    pthread_mutex_lock(&inside->links);
    bool copied = fs_host_copy(copy, &inside->host);
    pthread_mutex_unlock(&inside->links);
    return copied;
}

struct fs_gpu *fs_inside_gpu(struct fs_inside *inside, int part, struct fs_refusal *refusal)
{
    struct slot *slot = &inside->slots[part];
    pthread_mutex_lock(&slot->mutex);
    if (!slot->gpu && !slot->refusal.cause)
        slot->gpu = fs_gpu_open(&inside->host.parts[part], inside->root, &slot->refusal);
    pthread_mutex_unlock(&slot->mutex);
    *refusal = slot->refusal;
    return slot->gpu;
}

/* NULL with errno set. With one NUMA node nothing need be bound, which a container may forbid. */
static uint8_t *take_pages(hwloc_topology_t topology, int numa)
{
    void *pages =
        mmap(NULL, PAST_THE_CACHE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, PAST_THE_CACHE, MADV_HUGEPAGE);
    hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(topology, (unsigned)numa);
    if (hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE) == 1 ||
        hwloc_set_area_membind(topology, pages, PAST_THE_CACHE, node->nodeset, HWLOC_MEMBIND_BIND,
                               HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT) == 0)
        return pages;
    int code = errno;
    munmap(pages, PAST_THE_CACHE);
    errno = code;
    return NULL;
}

/* The pages are shared by all ports, so only one at a time may use them. */
static bool find_pages(struct fs_inside *inside, int part, bool for_software,
                       struct fs_placement *placement, struct fs_refusal *refusal)
{
    struct slot *slot = &inside->slots[part];
    if (!slot->pages &&
        !(slot->pages = take_pages(inside->topology, inside->host.parts[part].numa)))
        return FS_REFUSE(refusal, "local-error",
                         "cannot take memory of %s: %s; check the job's cpuset, and that the "
                         "container allows mbind",
                         placement->name, strerror(errno));
    placement->bytes = slot->pages;
    placement->size = for_software ? SOFTWARE_BYTES : PAST_THE_CACHE;
    return true;
}

bool fs_inside_place(struct fs_inside *inside, const struct fs_transport *transport,
                     struct fs_endpoint *endpoint, struct fs_port *port, int target,
                     struct fs_refusal *refusal)
{
    const struct fs_host_tree *host = &inside->host;
    if (target == FS_NO_PART)
        return FS_REFUSE(refusal, "no-gpu", FS_NO_GPU);
    struct fs_placement placement = {.name = host->parts[target].name,
                                     .data_direct = fs_port_card(host, port, target) ==
                                                    fs_port_data_direct(host, port)};
    bool found = host->parts[target].kind == FS_HOST_GPU
                     ? (placement.gpu = fs_inside_gpu(inside, target, refusal)) != NULL
                     : find_pages(inside, target, fs_facts_get(&port->facts, "software_rdma"),
                                  &placement, refusal);
    struct fs_facts facts = {0};
    bool placed = found && transport->place(endpoint, &placement, &facts, refusal);
    if (target == fs_inside_gpu_of(inside, port) && !fs_facts_merge(&port->facts, &facts))
        placed = FS_REFUSE(refusal, "local-error", "out of memory");
    fs_facts_clear(&facts);
    return placed;
}

int fs_inside_gpu_of(const struct fs_inside *inside, const struct fs_port *port)
{
    return fs_port_gpu(&inside->host, port);
}

void fs_inside_read_links(struct fs_inside *inside, const struct fs_port *port, int target)
{
    struct fs_host_tree *host = &inside->host;
    struct fs_host_route route = fs_host_route(host, fs_port_card(host, port, target), target);
    pthread_mutex_lock(&inside->links);
    for (size_t i = 0; i < route.count; i++)
        fs_host_read_link(inside->root, &host->parts[route.parts[i]]);
    pthread_mutex_unlock(&inside->links);
}

static bool set_text(struct fs_facts *facts, const char *name, const char *text)
{
    return !*text || fs_facts_set(facts, name, "%s", text);
}

/* A GPU with a switch of its own, as AMD's have, meets the board one link further up. */
static bool describe_link(struct fs_inside *inside, const struct fs_host_route *route,
                          struct fs_facts *facts)
{
    pthread_mutex_lock(&inside->links);
    struct fs_host_part narrowest = {0};
    for (size_t i = route->rising; i < route->count; i++) {
        const struct fs_host_part *part = &inside->host.parts[route->parts[i]];
        if (part->trained.lanes && !(fs_link_gbps(part->trained) > fs_link_gbps(narrowest.trained)))
            narrowest = *part;
    }
    pthread_mutex_unlock(&inside->links);
    return set_text(facts, "gpu_link", fs_link_text(narrowest.trained).text) &&
           set_text(facts, "gpu_link_max", fs_link_text(narrowest.built).text) &&
           set_text(facts, "gpu_link_at", narrowest.name);
}

/* Without the call that tells, a function that is there cannot be matched to its port. */
static bool note_unused_data_direct(const struct fs_host_tree *host, struct fs_facts *facts)
{
    const char *lack = fs_facts_get(facts, "data_direct_lack");
    for (size_t i = 0; lack && i < host->count; i++)
        if (host->parts[i].model == FS_MODEL_DATA_DIRECT)
            return fs_facts_set(facts, "data_direct", "not used: %s", lack);
    return true;
}

bool fs_inside_describe(struct fs_inside *inside, struct fs_port *port)
{
    const struct fs_host_tree *host = &inside->host;
    int gpu = fs_port_gpu(host, port);
    if (gpu == FS_NO_PART)
        return true;
    const struct fs_host_part *card = &host->parts[fs_port_card(host, port, gpu)];
    struct fs_host_route route = fs_host_route(host, (int)(card - host->parts), gpu);
    struct fs_facts *facts = &port->facts;
    return set_text(facts, "acs_redirect", fs_toggle_names[fs_host_route_acs(host, &route)]) &&
           set_text(facts, "ats", fs_toggle_names[card->ats]) &&
           set_text(facts, "iommu", card->iommu) &&
           (!card->max_read_request ||
            fs_facts_set(facts, "max_read_request", "%u", card->max_read_request)) &&
           describe_link(inside, &route, facts) && note_unused_data_direct(host, facts);
}
