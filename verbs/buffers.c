#include "verbs/buffers.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "verbs/link.h"

#define PAGE_BYTES ((size_t)4096)
#define DEDICATED_ALLOCATION ((size_t)2 << 20) /* a smaller one shares its pages with others */

unsigned fs_verbs_access(const struct fs_transport_options *options)
{
    return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
           (options->relaxed_ordering ? IBV_ACCESS_RELAXED_ORDERING : 0);
}

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static uint64_t deadline_of(const struct fs_verbs_endpoint *endpoint)
{
    return fs_now() + fs_nanoseconds(endpoint->options->pair_timeout);
}

static void close_flusher(struct fs_verbs_endpoint *endpoint)
{
    if (endpoint->flusher)
        fs_verbs_destroy(&endpoint->flusher->base);
    endpoint->flusher = NULL;
}

static bool open_flusher(struct fs_verbs_endpoint *endpoint, struct fs_error *error)
{
    if (endpoint->flusher)
        return true;
    struct fs_link_spec spec = {.initiator = true, .chosen_route = true, .host_memory = true};
    struct fs_offer offer;
    struct fs_link *link = fs_verbs_prepare((struct fs_endpoint *)endpoint, &spec, &offer, error);
    endpoint->flusher = (struct fs_verbs_link *)link;
    if (link && fs_verbs_connect(link, &offer, deadline_of(endpoint), error))
        return true;
    close_flusher(endpoint);
    return false;
}

/*
 * A write that the card has acknowledged may still be on its way to the GPU. A read by the same
 * card cannot overtake it. This is how NCCL flushes, and the only way that works with Data Direct.
 */
static bool flush(struct fs_verbs_endpoint *endpoint, uint64_t address, struct fs_error *error)
{
    if (!open_flusher(endpoint, error))
        return false;
    struct ibv_sge piece = {(uintptr_t)&endpoint->control->flushed, 1, endpoint->own.mr->lkey};
    struct ibv_send_wr request = {.sg_list = &piece,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_RDMA_READ,
                                  .send_flags = IBV_SEND_SIGNALED,
                                  .wr.rdma = {address, endpoint->placed.mr->rkey}};
    struct ibv_send_wr *refused;
    struct ibv_wc completion = {.status = IBV_WC_GENERAL_ERR};
    if (ibv_post_send(endpoint->flusher->qps[0], &request, &refused) == 0) {
        completion.status = IBV_WC_RESP_TIMEOUT_ERR;
        for (uint64_t deadline = deadline_of(endpoint);
             ibv_poll_cq(endpoint->flusher->cq, 1, &completion) == 0 && fs_now() < deadline;)
            sched_yield();
    }
    if (completion.status == IBV_WC_SUCCESS)
        return true;
    close_flusher(endpoint);
    return FS_FAIL(error, "cannot flush: %s", ibv_wc_status_str(completion.status));
}

static bool place_on_gpu(struct fs_verbs_endpoint *endpoint, const struct fs_placement *placement,
                         struct fs_facts *facts, struct fs_refusal *refusal)
{
    struct fs_verbs_buffers *placed = &endpoint->placed;
    const char *name = fs_gpu_name(placement->gpu);
    const struct fs_verbs_buffers *own = &endpoint->own;
    *placed = (struct fs_verbs_buffers){
        .sink = own->sink, .source = own->source, .page = own->page, .size = own->size};
    size_t length = round_up((size_t)(own->page - own->sink) + PAGE_BYTES, FS_GPU_PAGE);
    if (!fs_gpu_allocate(placement->gpu, round_up(length + FS_GPU_PAGE, DEDICATED_ALLOCATION),
                         &placed->allocation, &refusal->why))
        return FS_REFUSE(refusal, "gpu-driver", "cannot allocate on GPU %s: %s", name,
                         refusal->why.text);
    placed->gpu = placement->gpu;
    placed->address = round_up(placed->allocation, FS_GPU_PAGE);
    if (!fs_verbs_register_gpu(endpoint, placed, length, placement->data_direct, facts, refusal))
        return false;
    return endpoint->options->verify == FS_VERIFY_OFF || open_flusher(endpoint, &refusal->why) ||
           FS_REFUSE(refusal, "local-error",
                     "cannot connect a QP to itself, to flush writes to GPU %s: %s; --verify off "
                     "does without",
                     name, refusal->why.text);
}

static bool place_on_host(struct fs_verbs_endpoint *endpoint, const struct fs_placement *placement,
                          struct fs_refusal *refusal)
{
    size_t unit = endpoint->own.size;
    size_t size = (placement->size - PAGE_BYTES) / 2 / unit * unit;
    if (size == 0)
        return FS_REFUSE(refusal, "local-error", "--size is too large for this buffer");
    uint8_t *sink = placement->bytes;
    endpoint->placed = (struct fs_verbs_buffers){
        .sink = sink,
        .source = sink + size,
        .page = sink + 2 * size,
        .size = size,
        .address = (uintptr_t)sink,
        .mr = ibv_reg_mr_iova2(endpoint->pd, sink, 2 * size + PAGE_BYTES, (uintptr_t)sink,
                               fs_verbs_access(endpoint->options))};
    return endpoint->placed.mr ||
           FS_REFUSE(refusal, errno == ENOMEM || errno == EPERM ? "memlock" : "local-error",
                     "cannot register %zu MiB of %s with %s: %s; check `ulimit -l`",
                     placement->size >> 20, placement->name,
                     ibv_get_device_name(endpoint->context->device), strerror(errno));
}

bool fs_verbs_place(struct fs_endpoint *base, const struct fs_placement *placement,
                    struct fs_facts *facts, struct fs_refusal *refusal)
{
    struct fs_verbs_endpoint *endpoint = (struct fs_verbs_endpoint *)base;
    fs_verbs_unplace(endpoint);
    if (placement->gpu ? place_on_gpu(endpoint, placement, facts, refusal)
                       : place_on_host(endpoint, placement, refusal))
        return true;
    fs_verbs_unplace(endpoint);
    return false;
}

void fs_verbs_unplace(struct fs_verbs_endpoint *endpoint)
{
    struct fs_verbs_buffers *placed = &endpoint->placed;
    if (placed->mr)
        ibv_dereg_mr(placed->mr);
    if (placed->gpu)
        fs_gpu_free(placed->gpu, placed->allocation);
    *placed = (struct fs_verbs_buffers){0};
}

/* A copy that fails says nothing of the link, and must not pass for wrong data. */
static void fail_locally(struct fs_verbs_link *link, const struct fs_error *error)
{
    link->base.failed_locally |= !link->base.broken;
    FS_LINK_BREAK(&link->base, "GPU %s: %s", fs_gpu_name(link->buffers->gpu), error->text);
}

void fs_verbs_publish(struct fs_verbs_link *link, const uint8_t *start, size_t length)
{
    const struct fs_verbs_buffers *buffers = link->buffers;
    struct fs_error error;
    if (buffers->gpu &&
        !fs_gpu_write(buffers->gpu, fs_verbs_address(buffers, start), start, length, &error))
        fail_locally(link, &error);
}

bool fs_verbs_fetch(struct fs_verbs_link *link, uint8_t *start, size_t length)
{
    const struct fs_verbs_buffers *buffers = link->buffers;
    uint64_t address = fs_verbs_address(buffers, start);
    struct fs_error error;
    if (!buffers->gpu || (flush(link->endpoint, address, &error) &&
                          fs_gpu_read(buffers->gpu, start, address, length, &error)))
        return true;
    fail_locally(link, &error);
    return false;
}
