/* A NIC that stands in for libibverbs: one port whose links loop back and complete at once. */
#ifndef FS_TESTS_NIC_H
#define FS_TESTS_NIC_H

#include <infiniband/verbs.h>

#include "verbs/transport.h"

#define NIC_PAGE 4096
#define NIC_PAGES 4096

struct nic {
    /* How it behaves. */
    bool infiniband, needs_grh, port_down, lacks_rc, refuses_memory;
    bool moves_data, refuses_ece;
    uint32_t ece_options;   /* 0 for a card without ECE */
    uint64_t corrupt_write; /* the number of one write that has a bit flipped, or 0 */
    uint64_t failing_write; /* the number of the write from which retries run out, or 0 */

    uint32_t dead_qps; /* a mask of QPs whose writes vanish */

    /* What it saw. */
    int opened;
    uint64_t writes, posts, signalled, bytes;
    uint32_t ece_in_force[FS_MAX_QPS];
    uint32_t page_writers[NIC_PAGES]; /* the QPs whose writes began in each page, as a mask */
    unsigned access;
    int live_qps;
    bool overflowed, halted;
    struct ibv_qp_attr ready_to_receive[FS_MAX_QPS], ready_to_send[FS_MAX_QPS];
};

extern struct nic nic;

/* A port and its link to itself, with the options' defaults. */
struct bench {
    struct fs_transport_options options;
    struct fs_port_list list;
    struct fs_endpoint *endpoint;
    struct fs_link *link;
    struct fs_offer offer;
    struct fs_meter meter;
    struct fs_error error;
};

/* Also resets the NIC. */
void bench_init(struct bench *bench);
bool bench_open(struct bench *bench);
bool bench_prepare(struct bench *bench, uint32_t flow_label);
bool bench_connect(struct bench *bench);

/* Pings, loads the link until the NIC has seen this many writes, and drains. */
void bench_load(struct bench *bench, uint64_t writes);
void bench_release(struct bench *bench);

#endif
