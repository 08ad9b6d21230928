/*
 * Stands in for libibverbs in real ranks, by LD_PRELOAD, so that several nodes' cards reach each
 * other. $CLUSTER_VERBS is a folder that the ranks share. Its file `ports` has a line a port:
 *
 *   NODE DEVICE ib|eth up|down TX_GBPS RX_GBPS NETWORK ADDRESS|- INTERFACE|- UPLINK UPLINK_GBPS
 *
 * Ports reach those on their own network. A node's busy ports share their PCIe uplink evenly.
 * A write completes when a wire of that rate would have carried it, and its bytes are copied
 * before the next SEND. A few cores cannot keep up with many 400G ports, so a sending thread's
 * clock waits for the completions that it has not yet taken: rates are exact on a busy machine.
 */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <net/if.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#undef ibv_query_port
#undef ibv_reg_mr_iova2

#define MOST_PORTS 4096
#define MOST_OWN_PORTS 64
#define LIVE_QUEUES 4 /* on one port */
#define QPS_PER_QUEUE 64
#define LETTERS 64
#define RECEIVES 16
#define PAGE 4096U
#define SECOND 1000000000LL
#define LONGEST_LAG (2 * SECOND)

struct port {
    char node[64], device[32], link[4], state[8], network[32], address[20], interface[16],
        uplink[16];
    double tx_gbps, rx_gbps, uplink_gbps;
};

struct mailbox {
    atomic_uint written;
    struct {
        uint32_t length;
        uint8_t bytes[508];
    } letters[LETTERS];
};

/* What other ranks see of a port. */
struct public_port {
    atomic_bool sending, receiving;
    uint64_t memory, memory_size;
    struct mailbox mailboxes[LIVE_QUEUES];
};

struct card {
    struct ibv_device device;
    int port;
    unsigned queues_made;
};

struct completion {
    struct ibv_wc wc;
    int64_t due;
};

/* A write whose bytes are still to be copied, filed under its first remote page. */
struct owed_write {
    uint64_t source;
    uint32_t length;
};

/* A completion queue, and the link that all its QPs belong to. */
struct queue {
    struct ibv_cq cq;
    unsigned slot, qp_count, letters_read;
    int port, peer; /* the peer is -1 where it cannot be reached */
    struct mailbox *peer_mailbox;
    uint8_t *peer_memory;
    struct owed_write *owed;
    int64_t give_up_after, wire_free_at;
    bool loaded, failed;
    struct ibv_sge receives[RECEIVES];
    uint64_t receive_ids[RECEIVES];
    size_t receives_posted, completed, polled;
    struct completion completions[];
};

static struct port *ports;
static struct public_port *public_ports;
static int port_count;
static struct card cards[MOST_OWN_PORTS];
static struct ibv_device *devices[MOST_OWN_PORTS + 1];
static int card_count;
static _Thread_local const struct queue *sending_queue;

static int real_clock(clockid_t clock, struct timespec *time)
{
    static int (*_Atomic real)(clockid_t, struct timespec *);
    if (!real)
        real = (int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime");
    return real(clock, time);
}

static int64_t real_now(void)
{
    struct timespec now;
    real_clock(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static size_t place(const struct queue *queue, size_t number)
{
    return number % (size_t)queue->cq.cqe;
}

static void *checked(void *result)
{
    if (result && result != MAP_FAILED)
        return result;
    perror("cluster_verbs");
    abort();
}

static void *map_file(const char *kind, int number, void *at, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%d", getenv("CLUSTER_VERBS"), kind, number);
    if (at)
        unlink(path); /* a port's later region must not alias its first */
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void *mapped =
        ftruncate(file, (off_t)size) != 0
            ? NULL
            : mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0), file, 0);
    close(file);
    return checked(mapped);
}

static void load_ports(void)
{
    char path[PATH_MAX], node[64] = "", numbers[3][16];
    const char *named = getenv("FABSWEEP_NODE_NAME");
    gethostname(node, sizeof node - 1);
    snprintf(path, sizeof path, "%s/ports", getenv("CLUSTER_VERBS"));
    FILE *file = checked(fopen(path, "re"));
    ports = checked(calloc(MOST_PORTS, sizeof *ports));
    for (struct port *port = ports;
         port_count < MOST_PORTS &&
         fscanf(file, "%63s %31s %3s %7s %15s %15s %31s %19s %15s %15s %15s", port->node,
                port->device, port->link, port->state, numbers[0], numbers[1], port->network,
                port->address, port->interface, port->uplink, numbers[2]) == 11;
         port++, port_count++) {
        port->tx_gbps = strtod(numbers[0], NULL);
        port->rx_gbps = strtod(numbers[1], NULL);
        port->uplink_gbps = strtod(numbers[2], NULL);
        if (strcmp(port->node, named ? named : node) != 0 || card_count == MOST_OWN_PORTS)
            continue;
        struct card *card = &cards[card_count];
        card->port = port_count;
        snprintf(card->device.name, sizeof card->device.name, "%s", port->device);
        devices[card_count++] = &card->device;
    }
    fclose(file);
    public_ports = map_file("state", 0, NULL, (size_t)port_count * sizeof *public_ports);
}

static int port_of(const struct ibv_context *context)
{
    return ((const struct card *)context->device)->port;
}

static bool is_infiniband(int port)
{
    return strcmp(ports[port].link, "ib") == 0;
}

static bool is_up(int port)
{
    return strcmp(ports[port].state, "up") == 0;
}

static bool find_gid(int port, union ibv_gid *gid)
{
    if (is_infiniband(port)) {
        *gid = (union ibv_gid){{0xfe, 0x80, [8] = 2, [14] = (uint8_t)(port >> 8), (uint8_t)port}};
        return true;
    }
    *gid = (union ibv_gid){{[10] = 0xff, 0xff}};
    return inet_pton(AF_INET, ports[port].address, gid->raw + 12) == 1;
}

static int find_peer(int own, const struct ibv_ah_attr *address)
{
    union ibv_gid gid;
    for (int port = 0; port < port_count; port++)
        if ((is_infiniband(own)
                 ? port + 1 == address->dlid
                 : find_gid(port, &gid) && !memcmp(gid.raw, address->grh.dgid.raw, 16)) &&
            is_up(port) && strcmp(ports[port].network, ports[own].network) == 0)
            return port;
    return -1;
}

static bool share_node(int port, int other)
{
    return other >= 0 && other < port_count && strcmp(ports[port].node, ports[other].node) == 0;
}

static double uplink_share(int port, bool sending)
{
    if (ports[port].uplink[0] == '-')
        return ports[port].uplink_gbps;
    int first = port, busy = 1;
    while (share_node(port, first - 1))
        first--;
    for (int other = first; share_node(port, other); other++)
        busy += other != port && strcmp(ports[other].uplink, ports[port].uplink) == 0 &&
                (sending ? public_ports[other].sending : public_ports[other].receiving);
    return ports[port].uplink_gbps / busy;
}

static double gbps_of(const struct queue *queue)
{
    double sent = uplink_share(queue->port, true), taken = uplink_share(queue->peer, false);
    return MIN(MIN(ports[queue->port].tx_gbps, sent), MIN(ports[queue->peer].rx_gbps, taken));
}

static void set_loaded(struct queue *queue, bool loaded)
{
    if (queue->loaded == loaded)
        return;
    queue->loaded = loaded;
    public_ports[queue->port].sending = loaded;
    public_ports[queue->peer].receiving = loaded;
    if (queue->wire_free_at == 0)
        queue->wire_free_at = real_now();
    sending_queue = loaded ? queue : NULL;
}

static void complete(struct queue *queue, uint64_t id, enum ibv_wc_status status, int64_t due)
{
    queue->completions[place(queue, queue->completed++)] =
        (struct completion){{.wr_id = id, .status = status}, due};
}

static const void *local(uint64_t address)
{
    return (const void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void copy_owed(struct queue *queue)
{
    for (size_t page = 0; page < public_ports[queue->peer].memory_size / PAGE; page++) {
        struct owed_write *owed = &queue->owed[page];
        if (owed->length)
            memcpy(queue->peer_memory + page * PAGE, local(owed->source), owed->length);
        owed->length = 0;
    }
}

static void send_letter(struct queue *queue, const struct ibv_sge *piece)
{
    copy_owed(queue);
    if (queue->polled == queue->completed)
        set_loaded(queue, false); /* a load ends with a note */
    struct mailbox *mailbox = queue->peer_mailbox;
    mailbox->letters[mailbox->written % LETTERS].length = piece->length;
    memcpy(mailbox->letters[mailbox->written % LETTERS].bytes, local(piece->addr), piece->length);
    mailbox->written++;
}

static bool write_remotely(struct queue *queue, const struct ibv_send_wr *request, double gbps)
{
    const struct ibv_sge *piece = request->sg_list;
    const struct public_port *peer = &public_ports[queue->peer];
    uint64_t offset = request->wr.rdma.remote_addr - peer->memory;
    if (offset > peer->memory_size || offset + piece->length > peer->memory_size)
        return false;
    if (piece->length < PAGE || offset % PAGE) {
        memcpy(queue->peer_memory + offset, local(piece->addr), piece->length);
    } else {
        struct owed_write *owed = &queue->owed[offset / PAGE];
        *owed = (struct owed_write){piece->addr, MAX(owed->length, piece->length)};
    }
    if (piece->length > sizeof(uint64_t)) { /* no ping */
        set_loaded(queue, true);
        queue->wire_free_at += (int64_t)(piece->length * 8.0 / gbps + 0.5);
    }
    return true;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
    (void)refused;
    struct queue *queue = (struct queue *)qp->send_cq;
    double gbps = queue->peer < 0 ? 0 : gbps_of(queue);
    for (; request; request = request->next) {
        if (gbps == 0) {
            complete(queue, request->wr_id,
                     queue->failed ? IBV_WC_WR_FLUSH_ERR : IBV_WC_RETRY_EXC_ERR,
                     queue->failed ? 0 : real_now() + queue->give_up_after);
            queue->failed = true;
            continue;
        }
        if (request->opcode == IBV_WR_SEND)
            send_letter(queue, request->sg_list);
        if (request->opcode != IBV_WR_SEND && !write_remotely(queue, request, gbps))
            complete(queue, request->wr_id, IBV_WC_REM_ACCESS_ERR, queue->wire_free_at);
        else if (request->send_flags & IBV_SEND_SIGNALED)
            complete(queue, request->wr_id, IBV_WC_SUCCESS, queue->wire_free_at);
    }
    return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **refused)
{
    (void)refused;
    struct queue *queue = (struct queue *)qp->recv_cq;
    queue->receives[queue->receives_posted % RECEIVES] = *request->sg_list;
    queue->receive_ids[queue->receives_posted++ % RECEIVES] = request->wr_id;
    return 0;
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *taken)
{
    struct queue *queue = (struct queue *)cq;
    const struct mailbox *mailbox = &public_ports[queue->port].mailboxes[queue->slot];
    int count = 0;
    while (count < most && queue->letters_read < MIN(mailbox->written, queue->receives_posted)) {
        unsigned letter = queue->letters_read++;
        memcpy((void *)local(queue->receives[letter % RECEIVES].addr),
               mailbox->letters[letter % LETTERS].bytes, mailbox->letters[letter % LETTERS].length);
        taken[count++] = (struct ibv_wc){.wr_id = queue->receive_ids[letter % RECEIVES]};
    }
    for (int64_t now = real_now(); count < most && queue->polled < queue->completed &&
                                   queue->completions[place(queue, queue->polled)].due <= now;)
        taken[count++] = queue->completions[place(queue, queue->polled++)].wc;
    return count;
}

/* Events come by a timer, whether or not anything has completed; rarely where ports are many. */
static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    (void)solicited_only;
    const struct queue *queue = (const struct queue *)cq;
    long interval = SECOND / (queue->loaded ? 100 : 250) * MIN(1 + port_count / 64, 10);
    struct itimerspec tick = {.it_value.tv_nsec = interval};
    return timerfd_settime(cq->channel->fd, 0, &tick, NULL);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

int clock_gettime(clockid_t clock, struct timespec *time)
{
    const struct queue *queue = sending_queue;
    if (!queue || clock != CLOCK_MONOTONIC)
        return real_clock(clock, time);
    int64_t now = real_now();
    int64_t next = queue->polled < queue->completed
                       ? queue->completions[place(queue, queue->polled)].due
                       : queue->wire_free_at;
    now = MAX(MIN(now, next), now - LONGEST_LAG);
    *time = (struct timespec){now / SECOND, now % SECOND};
    return 0;
}

struct ibv_device **ibv_get_device_list(int *count)
{
    if (!ports)
        load_ports();
    if (count)
        *count = card_count;
    return devices;
}

void ibv_free_device_list(struct ibv_device **list)
{
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct ibv_context *context = checked(calloc(1, sizeof *context));
    context->device = device;
    context->ops = (struct ibv_context_ops){.post_send = post_send,
                                            .post_recv = post_recv,
                                            .poll_cq = poll_cq,
                                            .req_notify_cq = req_notify_cq};
    return context;
}

int ibv_close_device(struct ibv_context *context)
{
    free(context);
    return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attributes)
{
    *attributes = (struct ibv_device_attr){.phys_port_cnt = 1,
                                           .node_guid = htobe64((uint64_t)port_of(context) + 1),
                                           .vendor_id = 0x2c9};
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t number,
                   struct _compat_ibv_port_attr *compat)
{
    int port = port_of(context);
    *(struct ibv_port_attr *)compat = (struct ibv_port_attr){
        .state = is_up(port) ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
        .active_mtu = IBV_MTU_4096,
        .gid_tbl_len = 1,
        .pkey_tbl_len = 1,
        .lid = is_infiniband(port) ? (uint16_t)(port + 1) : 0,
        .link_layer = is_infiniband(port) ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET};
    return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t number, int index, union ibv_gid *gid)
{
    return find_gid(port_of(context), gid) ? 0 : ENODATA;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t number, uint32_t index, // NOLINT
                      struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
    int port = port_of(context);
    *entry = (struct ibv_gid_entry){.gid_type = is_infiniband(port) ? IBV_GID_TYPE_IB
                                                                    : IBV_GID_TYPE_ROCE_V2,
                                    .ndev_ifindex = if_nametoindex(ports[port].interface)};
    return find_gid(port, &entry->gid) ? 0 : ENODATA;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *pd = checked(calloc(1, sizeof *pd));
    pd->context = context;
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    free(pd);
    return 0;
}

/* The port's one region, of whole pages, becomes a file that its peers map too. */
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *start, size_t length, uint64_t iova,
                                unsigned access)
{
    int port = port_of(pd->context);
    map_file("memory", port, start, length);
    public_ports[port].memory = iova;
    public_ports[port].memory_size = length;
    struct ibv_mr *mr = checked(calloc(1, sizeof *mr));
    *mr = (struct ibv_mr){.addr = start, .length = length};
    return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    checked(mmap(mr->addr, mr->length, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
    free(mr);
    return 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    struct ibv_comp_channel *channel = checked(calloc(1, sizeof *channel));
    channel->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    close(channel->fd);
    free(channel);
    return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    uint64_t ticks;
    *cq = NULL;
    return read(channel->fd, &ticks, sizeof ticks) > 0 ? 0 : -1;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned count)
{
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *cq_context,
                             struct ibv_comp_channel *channel, int vector)
{
    struct queue *queue =
        checked(malloc(sizeof *queue + (size_t)entries * sizeof(struct completion)));
    *queue = (struct queue){.cq = {.context = context, .channel = channel, .cqe = entries},
                            .slot = ((struct card *)context->device)->queues_made++ % LIVE_QUEUES,
                            .port = port_of(context),
                            .peer = -1};
    public_ports[queue->port].mailboxes[queue->slot].written = 0;
    return &queue->cq;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    struct queue *queue = (struct queue *)cq;
    if (queue->peer_memory)
        munmap(queue->peer_memory, public_ports[queue->peer].memory_size);
    free(queue->owed);
    free(queue);
    return 0;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attributes)
{
    struct queue *queue = (struct queue *)attributes->send_cq;
    struct ibv_qp *qp = checked(calloc(1, sizeof *qp));
    qp->context = pd->context;
    qp->send_cq = qp->recv_cq = &queue->cq;
    qp->qp_num = (queue->slot + 1) * QPS_PER_QUEUE + queue->qp_count++;
    return qp;
}

static void connect_queue(struct queue *queue, const struct ibv_qp_attr *attributes)
{
    queue->peer = find_peer(queue->port, &attributes->ah_attr);
    if (queue->peer < 0)
        return;
    struct public_port *peer = &public_ports[queue->peer];
    queue->peer_mailbox = &peer->mailboxes[attributes->dest_qp_num / QPS_PER_QUEUE - 1];
    queue->peer_memory = map_file("memory", queue->peer, NULL, peer->memory_size);
    queue->owed = checked(calloc(peer->memory_size / PAGE, sizeof *queue->owed));
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attributes, int mask)
{
    struct queue *queue = (struct queue *)qp->send_cq;
    if (attributes->qp_state == IBV_QPS_RTR && queue->peer < 0)
        connect_queue(queue, attributes);
    if (attributes->qp_state == IBV_QPS_RTS)
        queue->give_up_after = (4096LL << attributes->timeout) * (attributes->retry_cnt + 1);
    if (attributes->qp_state == IBV_QPS_ERR)
        set_loaded(queue, false);
    return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    free(qp);
    return 0;
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
    return EOPNOTSUPP;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,misc-unused-parameters) */
