/*
 * A preload library that corrupts one port's data. FLIP_DEVICE names an RDMA device that sends one
 * wrong bit; FLIP_RECEIVED makes TCP receive one. FLIP_HOST and FLIP_RANK say where.
 */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int (*real_post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
static uint8_t *region;

static bool is_set_to(const char *variable, const char *value)
{
    const char *wanted = getenv(variable);
    return wanted && value && strcmp(wanted, value) == 0;
}

static bool is_here(void)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    return is_set_to("FLIP_HOST", host) || is_set_to("FLIP_RANK", getenv("OMPI_COMM_WORLD_RANK"));
}

/* Spoils the first word of the source once for each new pattern. */
static int post_flipped(struct ibv_qp *qp, struct ibv_send_wr *request,
                        struct ibv_send_wr **refused)
{
    static uint64_t spoiled;
    static uint8_t *first;
    if (request->opcode == IBV_WR_RDMA_WRITE) {
        if (!first)
            first = region + (request->sg_list->addr - (uintptr_t)region);
        if (memcmp(first, &spoiled, sizeof spoiled) != 0) {
            *first ^= 1;
            memcpy(&spoiled, first, sizeof spoiled);
        }
    }
    return real_post_send(qp, request, refused);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned access)
{
    __typeof__(ibv_reg_mr_iova2) *real = dlsym(RTLD_NEXT, "ibv_reg_mr_iova2");
    if (is_here() && is_set_to("FLIP_DEVICE", pd->context->device->name)) {
        region = addr;
        real_post_send = pd->context->ops.post_send;
        pd->context->ops.post_send = post_flipped;
    }
    return real(pd, addr, length, iova, access);
}

/* Only bulk data is read in pieces this large; MPI uses readv. */
ssize_t recv(int fd, void *buf, size_t n, int flags)
{
    ssize_t length = recvfrom(fd, buf, n, flags, NULL, NULL);
    if (length > 1000 && getenv("FLIP_RECEIVED") && is_here())
        ((uint8_t *)buf)[length - 1] ^= 1;
    return length;
}
