/* Opens a port and registers its buffers, once for the whole run. */
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/text.h"
#include "engine/interfaces.h"
#include "verbs/link.h"

/* Small enough to stay in cache: eight duplex 400G rails would exceed a host's DRAM bandwidth. */
#define BUFFER_SIZE ((size_t)512 * 1024)
#define PAGE_BYTES ((size_t)4096)
#define FULL_MEMBER 0x8000

_Static_assert(sizeof(struct fs_verbs_control) <= PAGE_BYTES, "the notes must fit their page");

static struct ibv_context *open_by_name(const char *name)
{
    struct ibv_context *context = NULL;
    struct ibv_device **devices = ibv_get_device_list(NULL);
    errno = ENODEV;
    for (size_t i = 0; devices && devices[i] && !context; i++)
        if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
            context = ibv_open_device(devices[i]);
    int code = errno;
    if (devices)
        ibv_free_device_list(devices);
    errno = code;
    return context;
}

static struct fs_short_text memlock_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return (struct fs_short_text){"unlimited"};
    return fs_size_text((double)limit.rlim_cur);
}

static bool read_addresses(struct fs_verbs_endpoint *endpoint, struct fs_port *port)
{
    struct fs_port_info *info = &port->info;
    struct ibv_port_attr attributes;
    endpoint->port = (uint8_t)info->number;
    endpoint->gid_index = (uint8_t)fs_facts_number(&port->facts, "gid_index");
    endpoint->context = open_by_name(info->device);
    if (!endpoint->context || !(endpoint->pd = ibv_alloc_pd(endpoint->context)) ||
        ibv_query_port(endpoint->context, endpoint->port, &attributes) != 0 ||
        ibv_query_gid(endpoint->context, endpoint->port, endpoint->gid_index, &endpoint->gid) !=
            0) {
        fs_port_set_aside(info, FS_PORT_UNUSABLE, "no-port", "cannot open %s: %s; see dmesg",
                          info->device, strerror(errno));
        return false;
    }
    endpoint->lid = attributes.lid;
    endpoint->lmc = attributes.lmc;
    endpoint->mtu = attributes.active_mtu;
    endpoint->needs_grh = attributes.link_layer == IBV_LINK_LAYER_ETHERNET ||
                          (attributes.flags & IBV_QPF_GRH_REQUIRED);

    /* NCCL's variable holds an index; no table is long enough to mistake a full key for one. */
    int64_t pkey = endpoint->options->pkey;
    int64_t index = pkey < FULL_MEMBER ? pkey
                                       : ibv_get_pkey_index(endpoint->context, endpoint->port,
                                                            htobe16((uint16_t)pkey));
    if (index < 0 || (index > 0 && index >= attributes.pkey_tbl_len)) {
        fs_port_set_aside(info, FS_PORT_UNUSABLE, "no-pkey",
                          "%s port %u has no P_Key for --pkey 0x%llx; check its partitions",
                          info->device, info->number, (unsigned long long)pkey);
        return false;
    }
    endpoint->pkey_index = (uint16_t)index;
    return true;
}

/* Exchanging QP details is what NCCL does, and needs no IPoIB. Only iWARP cannot do it. */
static bool choose_connect_mode(struct fs_verbs_endpoint *endpoint, struct fs_port *port)
{
    bool iwarp = endpoint->context->device->transport_type == IBV_TRANSPORT_IWARP;
    int mode = endpoint->options->connect;
    endpoint->use_cm = mode == FS_CONNECT_RDMACM || (mode == FS_CONNECT_AUTO && iwarp);
    const char *address = fs_facts_get(&port->facts, "ip_address");
    if (!endpoint->use_cm || (address && fs_address_parse(address, endpoint->ip_address)))
        return true;
    fs_port_set_aside(&port->info, FS_PORT_UNUSABLE, "no-address",
                      "%s port %u has no IP address, which librdmacm needs; use --connect mpi",
                      port->info.device, port->info.number);
    return false;
}

static bool register_buffers(struct fs_verbs_endpoint *endpoint, struct fs_port_info *info)
{
    size_t qps = (size_t)endpoint->options->qps;
    size_t message = endpoint->options->size ? (size_t)endpoint->options->size : FS_LARGEST_MESSAGE;
    size_t region = FS_MAX(BUFFER_SIZE / qps, message);
    struct fs_verbs_buffers *own = &endpoint->own;
    own->size = qps * ((region + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES);
    size_t size = 2 * own->size + PAGE_BYTES;
    own->sink = aligned_alloc(PAGE_BYTES, size);
    if (own->sink) {
        memset(own->sink, 0, size);
        own->source = own->sink + own->size;
        own->page = own->source + own->size;
        own->address = (uintptr_t)own->sink;
        endpoint->control = (struct fs_verbs_control *)own->page;
        own->mr = ibv_reg_mr_iova2(endpoint->pd, own->sink, size, own->address,
                                   fs_verbs_access(endpoint->options));
    }
    if (own->mr)
        return true;
    int code = errno;
    struct fs_short_text limit = memlock_limit();
    if ((code == ENOMEM || code == EPERM) && strcmp(limit.text, "unlimited") != 0)
        fs_port_set_aside(info, FS_PORT_UNUSABLE, "memlock",
                          "%s needs %s of locked memory, as each port does, and the rank's limit "
                          "is %s; raise `ulimit -l` for the daemon that starts the ranks",
                          info->device, fs_size_text((double)size).text, limit.text);
    else
        fs_port_set_aside(info, FS_PORT_UNUSABLE, "local-error",
                          "cannot register memory with %s: %s; see dmesg", info->device,
                          strerror(code));
    return false;
}

/* A device can look right and still have no RC, as EFA does: only making a link tells. */
static bool try_link(struct fs_verbs_endpoint *endpoint, struct fs_port *port)
{
    struct fs_port_info *info = &port->info;
    struct fs_link_spec spec = {.send = true, .receive = true};
    struct fs_offer offer;
    struct fs_error error;
    struct fs_link *link = fs_verbs_prepare((struct fs_endpoint *)endpoint, &spec, &offer, &error);
    if (link) {
        uint32_t ece = ((struct fs_verbs_link *)link)->own.ece_options;
        fs_verbs_destroy(link);
        return !ece || fs_facts_set(&port->facts, "ece", "%#x", ece);
    }
    if (errno == EOPNOTSUPP)
        fs_port_set_aside(info, FS_PORT_UNUSABLE, "no-rc",
                          "%s is unsupported: it has no reliable connections; leave it out with "
                          "--hca, or use --transport tcp",
                          info->device);
    else
        fs_port_set_aside(info, FS_PORT_UNUSABLE, "local-error",
                          "%s: %s; try a lower --depth or --qps, and check `ulimit -l` (now %s)",
                          info->device, error.text, memlock_limit().text);
    return false;
}

static bool record_choices(const struct fs_verbs_endpoint *endpoint, struct fs_facts *facts)
{
    const struct fs_transport_options *options = endpoint->options;
    return fs_facts_set(facts, "memlock_limit", "%s", memlock_limit().text) &&
           fs_facts_set(facts, "connect", "%s", endpoint->use_cm ? "rdmacm" : "mpi") &&
           fs_facts_set(facts, "traffic_class", "%d", (int)options->traffic_class) &&
           fs_facts_set(facts, "service_level", "%d", (int)options->service_level) &&
           fs_facts_set(facts, "pkey_index", "%u", endpoint->pkey_index);
}

struct fs_endpoint *fs_verbs_open(const struct fs_transport_options *options, struct fs_port *port,
                                  bool spin)
{
    struct fs_verbs_endpoint *endpoint = calloc(1, sizeof *endpoint);
    if (endpoint) {
        endpoint->options = options;
        /* Software RDMA needs the very cores that spinning would take. */
        endpoint->spin = spin && !fs_facts_equal(&port->facts, "software_rdma", "yes");
        if (read_addresses(endpoint, port) && choose_connect_mode(endpoint, port) &&
            register_buffers(endpoint, &port->info) && try_link(endpoint, port) &&
            record_choices(endpoint, &port->facts))
            return (struct fs_endpoint *)endpoint;
    }
    if (port->info.state == FS_PORT_OK)
        fs_port_set_aside(&port->info, FS_PORT_UNUSABLE, "local-error", "out of memory");
    fs_verbs_close((struct fs_endpoint *)endpoint);
    return NULL;
}

void fs_verbs_close(struct fs_endpoint *base)
{
    struct fs_verbs_endpoint *endpoint = (struct fs_verbs_endpoint *)base;
    if (!endpoint)
        return;
    if (endpoint->flusher)
        fs_verbs_destroy(&endpoint->flusher->base);
    fs_verbs_unplace(endpoint);
    if (endpoint->own.mr)
        ibv_dereg_mr(endpoint->own.mr);
    if (endpoint->pd)
        ibv_dealloc_pd(endpoint->pd);
    if (endpoint->context)
        ibv_close_device(endpoint->context);
    free(endpoint->own.sink);
    free(endpoint);
}
