/* Apart, because only the kernel's header has these fields and it clashes with the C library's. */
#include <linux/tcp.h>
#include <netinet/in.h>

#include "base/array.h"
#include "tcp/link.h"

void fs_tcp_count_retransmits(int socket, struct fs_flow *flow)
{
    struct tcp_info info = {0};
    socklen_t length = sizeof info;
    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length) != 0)
        return;
    /* A segment that arrived twice was late, not lost. */
    flow->retransmits =
        info.tcpi_total_retrans - FS_MIN(info.tcpi_dsack_dups, info.tcpi_total_retrans);
    flow->flags |= FS_FLOW_COUNTS_RETRANSMITS;
}
