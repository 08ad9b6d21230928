#include "tests/standin/nic.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#undef ibv_query_port
#undef ibv_reg_mr_iova2

#define QUEUE_SIZE 8192
#define RECEIVE_SLOTS 16

struct queue_pair {
    struct ibv_qp qp;
    uint32_t capacity, outstanding, unsignalled;
};

struct completion {
    struct ibv_wc wc;
    struct queue_pair *frees;
    uint32_t slots;
};

struct nic nic;

static struct ibv_device device = {.name = "nic0"};
static struct ibv_device *devices[] = {&device, NULL};
static struct ibv_context context;
static struct ibv_pd pd = {.context = &context};
static struct ibv_cq cq = {.context = &context};
static struct ibv_mr mr;
static struct queue_pair qps[FS_MAX_QPS];
static struct completion completions[QUEUE_SIZE];
static size_t completed, polled;
static struct {
    uint64_t id, address;
} receives[RECEIVE_SLOTS];
static size_t receives_posted, receives_used;
static uint64_t write_limit;
static uint32_t requested_ece; /* as on mlx5, it lasts for one transition */
static struct fs_wakeup wakeup = {.descriptor = -1};

static void *pointer(uint64_t address)
{
    return (uint8_t *)mr.addr + (address - (uintptr_t)mr.addr);
}

static void complete(uint64_t id, enum ibv_wc_status status, struct queue_pair *qp)
{
    completions[completed++ % QUEUE_SIZE] =
        (struct completion){{.wr_id = id, .status = status}, qp, qp ? qp->unsignalled : 0};
    if (qp)
        qp->unsignalled = 0;
}

static void execute(const struct ibv_send_wr *request)
{
    const struct ibv_sge *piece = request->sg_list;
    if (request->opcode == IBV_WR_SEND) {
        size_t slot = receives_used++ % RECEIVE_SLOTS;
        nic.overflowed |= receives_used > receives_posted;
        memcpy(pointer(receives[slot].address), pointer(piece->addr), piece->length);
        complete(receives[slot].id, IBV_WC_SUCCESS, NULL);
        return;
    }
    nic.bytes += piece->length;
    if (++nic.writes == write_limit)
        wakeup.raised = true;
    if (!nic.moves_data)
        return;
    uint8_t *target = pointer(request->wr.rdma.remote_addr);
    memcpy(target, pointer(piece->addr), piece->length);
    if (nic.writes == nic.corrupt_write)
        target[piece->length / 2] ^= 4;
}

static int post_send(struct ibv_qp *base, struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
    (void)refused;
    struct queue_pair *qp = (struct queue_pair *)base;
    for (nic.posts++; request; request = request->next) {
        nic.overflowed |= ++qp->outstanding > qp->capacity;
        qp->unsignalled++;
        execute(request);
        if (nic.moves_data && request->sg_list->length >= NIC_PAGE)
            nic.page_writers[(request->wr.rdma.remote_addr - (uintptr_t)mr.addr) / NIC_PAGE %
                             NIC_PAGES] |= 1U << base->qp_num;
        if (nic.failing_write && nic.writes >= nic.failing_write) {
            /* With several QPs on one queue, a flush can come before the error that caused it. */
            bool cause = nic.writes == nic.failing_write + 1;
            complete(request->wr_id, cause ? IBV_WC_RETRY_EXC_ERR : IBV_WC_WR_FLUSH_ERR, qp);
        } else if ((request->send_flags & IBV_SEND_SIGNALED) &&
                   !(nic.dead_qps >> base->qp_num & 1)) {
            nic.signalled++;
            complete(request->wr_id, IBV_WC_SUCCESS, qp);
        }
    }
    return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **refused)
{
    (void)qp;
    (void)refused;
    size_t slot = receives_posted++ % RECEIVE_SLOTS;
    receives[slot].id = request->wr_id;
    receives[slot].address = request->sg_list->addr;
    return 0;
}

static int poll_cq(struct ibv_cq *queue, int most, struct ibv_wc *taken)
{
    (void)queue;
    int count = 0;
    for (; count < most && polled < completed; count++) {
        const struct completion *completion = &completions[polled++ % QUEUE_SIZE];
        taken[count] = completion->wc;
        if (completion->frees)
            completion->frees->outstanding -= completion->slots;
    }
    return count;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct ibv_device **ibv_get_device_list(int *count)
{
    if (count)
        *count = 1;
    return devices;
}

void ibv_free_device_list(struct ibv_device **list)
{
}

struct ibv_context *ibv_open_device(struct ibv_device *opened)
{
    nic.opened++;
    context = (struct ibv_context){
        .device = opened,
        .ops = {.post_send = post_send, .post_recv = post_recv, .poll_cq = poll_cq}};
    return &context;
}

int ibv_close_device(struct ibv_context *closed)
{
    return 0;
}

int ibv_query_device(struct ibv_context *opened, struct ibv_device_attr *attributes)
{
    *attributes = (struct ibv_device_attr){.phys_port_cnt = 1, .node_guid = 1, .vendor_id = 0x2c9};
    return 0;
}

int ibv_query_port(struct ibv_context *opened, uint8_t port, struct _compat_ibv_port_attr *compat)
{
    *(struct ibv_port_attr *)compat = (struct ibv_port_attr){
        .state = nic.port_down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
        .active_mtu = IBV_MTU_4096,
        .gid_tbl_len = 8,
        .pkey_tbl_len = 4,
        .flags = nic.needs_grh ? IBV_QPF_GRH_REQUIRED : 0,
        .lid = nic.infiniband ? 17 : 0,
        .link_layer = nic.infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET};
    return 0;
}

int ibv_query_gid(struct ibv_context *opened, uint8_t port, int index, union ibv_gid *gid)
{
    static const union ibv_gid link_local = {{0xfe, 0x80, [8] = 0xa0, [15] = 0x42}};
    static const union ibv_gid ipv4 = {{[10] = 0xff, 0xff, 192, 0, 2, 7}};
    *gid = nic.infiniband ? link_local : ipv4;
    return 0;
}

/* RoCE has a pod's table: slots 4 and 5 only, the others unreadable. */
int _ibv_query_gid_ex(struct ibv_context *opened, uint32_t port, uint32_t index, // NOLINT
                      struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
    if (nic.infiniband ? index != 0 : index != 4 && index != 5)
        return index % 2 ? ENODATA : EINVAL;
    *entry = (struct ibv_gid_entry){.gid_type = index == 0   ? IBV_GID_TYPE_IB
                                                : index == 4 ? IBV_GID_TYPE_ROCE_V1
                                                             : IBV_GID_TYPE_ROCE_V2};
    return ibv_query_gid(opened, (uint8_t)port, (int)index, &entry->gid);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *opened)
{
    return &pd;
}

int ibv_dealloc_pd(struct ibv_pd *domain)
{
    return 0;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *domain, void *start, size_t length, uint64_t iova,
                                unsigned access)
{
    nic.access = access;
    mr = (struct ibv_mr){.addr = start, .length = length};
    errno = ENOMEM;
    return nic.refuses_memory ? NULL : &mr;
}

int ibv_dereg_mr(struct ibv_mr *region)
{
    return 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *opened, int entries, void *cq_context,
                             struct ibv_comp_channel *channel, int vector)
{
    completed = polled = receives_posted = receives_used = 0;
    return &cq;
}

int ibv_destroy_cq(struct ibv_cq *queue)
{
    return 0;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *domain, struct ibv_qp_init_attr *attributes)
{
    errno = EOPNOTSUPP;
    if (nic.lacks_rc)
        return NULL;
    struct queue_pair *qp = &qps[nic.live_qps];
    *qp = (struct queue_pair){.qp = {.context = &context, .qp_num = (uint32_t)nic.live_qps++},
                              .capacity = attributes->cap.max_send_wr};
    return &qp->qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attributes, int mask)
{
    if (attributes->qp_state == IBV_QPS_RTR)
        nic.ece_in_force[qp->qp_num] = requested_ece & nic.ece_options;
    requested_ece = 0;
    if (attributes->qp_state == IBV_QPS_RTR)
        nic.ready_to_receive[qp->qp_num] = *attributes;
    if (attributes->qp_state == IBV_QPS_RTS)
        nic.ready_to_send[qp->qp_num] = *attributes;
    nic.halted |= attributes->qp_state == IBV_QPS_ERR;
    return 0;
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
    *ece = (struct ibv_ece){.vendor_id = 0x15b3, .options = nic.ece_options};
    return nic.ece_options ? 0 : EOPNOTSUPP;
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
    requested_ece = nic.refuses_ece ? 0 : ece->options;
    return nic.refuses_ece ? EOPNOTSUPP : 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    nic.live_qps--;
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,misc-unused-parameters) */

void bench_init(struct bench *bench)
{
    nic = (struct nic){.moves_data = true};
    *bench = (struct bench){.options = {.qps = 8,
                                        .depth = 128,
                                        .verify = FS_VERIFY_SAMPLE,
                                        .pair_timeout = 5,
                                        .gid = {.index = -1, .roce_version = 2},
                                        .relaxed_ordering = true,
                                        .ece = true,
                                        .sysfs_root = "/nonexistent"}};
}

bool bench_open(struct bench *bench)
{
    if (fs_verbs_transport.list(&bench->options, &bench->list, &bench->error) &&
        bench->list.ports[0].info.state == FS_PORT_OK)
        bench->endpoint = fs_verbs_transport.open(&bench->options, &bench->list.ports[0], true);
    return bench->endpoint != NULL;
}

bool bench_prepare(struct bench *bench, uint32_t flow_label)
{
    struct fs_link_spec spec = {7, 7, flow_label, .initiator = true, .send = true, .receive = true};
    if (bench_open(bench))
        bench->link =
            fs_verbs_transport.prepare(bench->endpoint, &spec, &bench->offer, &bench->error);
    return bench->link != NULL;
}

bool bench_connect(struct bench *bench)
{
    return (bench->link || bench_prepare(bench, 1)) &&
           fs_verbs_transport.connect(bench->link, &bench->offer, fs_now(), &bench->error);
}

void bench_load(struct bench *bench, uint64_t writes)
{
    uint64_t deadline = fs_now() + 120 * FS_SECOND;
    write_limit = writes;
    wakeup.raised = false;
    fs_verbs_transport.arm(bench->link);
    fs_verbs_transport.ping(bench->link, deadline);
    fs_meter_start(&bench->meter, 0, fs_now());
    while (!wakeup.raised && !bench->link->broken && fs_now() < deadline)
        fs_verbs_transport.pump(bench->link, &bench->meter, &wakeup, deadline);
    fs_verbs_transport.drain(bench->link, &bench->meter, nic.dead_qps ? fs_now() : deadline);
}

void bench_release(struct bench *bench)
{
    if (bench->link)
        fs_verbs_transport.destroy(bench->link);
    fs_verbs_transport.close(bench->endpoint);
    fs_facts_clear(&bench->list.ports[0].facts);
}
