#include "probe/netlink.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>
#include <stdalign.h>
#include <string.h>

const char *const fs_fec_statistic_names[FS_FEC_STATISTICS] = {
    "corrected_blocks", "uncorrectable_blocks", "corrected_bits"};

/* Holds a request, and then its reply. */
struct message {
    alignas(struct nlmsghdr) char bytes[16384];
};

static struct nlmsghdr *begin(struct message *message, uint16_t type)
{
    memset(message->bytes, 0, 256); /* libmnl leaves the padding of attributes as it finds it */
    struct nlmsghdr *request = mnl_nlmsg_put_header(message->bytes);
    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST;
    return request;
}

static struct nlmsghdr *begin_generic(struct message *message, uint16_t family, uint8_t command)
{
    struct nlmsghdr *request = begin(message, family);
    struct genlmsghdr *header = mnl_nlmsg_put_extra_header(request, sizeof *header);
    *header = (struct genlmsghdr){.cmd = command, .version = 1};
    return request;
}

/* The kernel queues its answer before the send returns, so there is never anything to wait for. */
static int exchange(struct fs_netlink *netlink, int bus, struct nlmsghdr *message)
{
    struct mnl_socket **socket = bus == NETLINK_ROUTE ? &netlink->route : &netlink->generic;
    if (!*socket)
        *socket = mnl_socket_open2(bus, SOCK_CLOEXEC | SOCK_NONBLOCK);
    message->nlmsg_seq = ++netlink->sequence;
    if (!*socket || mnl_socket_sendto(*socket, message, message->nlmsg_len) < 0)
        return errno;
    do {
        ssize_t length = mnl_socket_recvfrom(*socket, message, sizeof(struct message));
        if (length < 0)
            return errno;
        if (!mnl_nlmsg_ok(message, (int)length))
            return EBADMSG;
    } while (message->nlmsg_seq != netlink->sequence);
    if (message->nlmsg_type != NLMSG_ERROR)
        return 0;
    const struct nlmsgerr *refusal = mnl_nlmsg_get_payload(message);
    return refusal->error < 0 ? -refusal->error : EBADMSG;
}

static const struct nlattr *find_among(const char *start, const char *end, uint16_t type)
{
    const struct nlattr *attribute = (const void *)start;
    for (; mnl_attr_ok(attribute, (int)(end - (const char *)attribute));
         attribute = mnl_attr_next(attribute))
        if (mnl_attr_get_type(attribute) == type)
            return attribute;
    return NULL;
}

static const struct nlattr *find(const struct nlmsghdr *reply, uint16_t type)
{
    _Static_assert(sizeof(struct dcbmsg) == GENL_HDRLEN, "both kinds of reply start alike");
    return find_among(mnl_nlmsg_get_payload_offset(reply, GENL_HDRLEN),
                      mnl_nlmsg_get_payload_tail(reply), type);
}

static const struct nlattr *find_nested(const struct nlattr *nest, uint16_t type)
{
    if (!nest)
        return NULL;
    const char *start = mnl_attr_get_payload(nest);
    return find_among(start, start + mnl_attr_get_payload_len(nest), type);
}

static int copy_payload(const struct nlattr *attribute, void *target, size_t size)
{
    if (!attribute || mnl_attr_get_payload_len(attribute) < size)
        return ENODATA;
    memcpy(target, mnl_attr_get_payload(attribute), size);
    return 0;
}

/* NULL on a kernel without ethtool netlink. */
static struct nlmsghdr *begin_ethtool(struct fs_netlink *netlink, struct message *message,
                                      uint8_t command, const char *interface, uint32_t flags)
{
    if (!netlink->ethtool_family) {
        struct nlmsghdr *query = begin_generic(message, GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
        mnl_attr_put_strz(query, CTRL_ATTR_FAMILY_NAME, ETHTOOL_GENL_NAME);
        if (exchange(netlink, NETLINK_GENERIC, query) != 0 ||
            copy_payload(find(query, CTRL_ATTR_FAMILY_ID), &netlink->ethtool_family,
                         sizeof netlink->ethtool_family) != 0)
            return NULL;
    }
    _Static_assert((int)ETHTOOL_A_FEC_HEADER == (int)ETHTOOL_A_MODULE_EEPROM_HEADER, "one header");
    struct nlmsghdr *request = begin_generic(message, netlink->ethtool_family, command);
    struct nlattr *header = mnl_attr_nest_start(request, ETHTOOL_A_FEC_HEADER);
    mnl_attr_put_strz(request, ETHTOOL_A_HEADER_DEV_NAME, interface);
    mnl_attr_put_u32(request, ETHTOOL_A_HEADER_FLAGS, flags);
    mnl_attr_nest_end(request, header);
    return request;
}

int fs_netlink_fec(struct fs_netlink *netlink, const char *interface,
                   uint64_t totals[FS_FEC_STATISTICS])
{
    static const uint16_t types[FS_FEC_STATISTICS] = {
        ETHTOOL_A_FEC_STAT_CORRECTED, ETHTOOL_A_FEC_STAT_UNCORR, ETHTOOL_A_FEC_STAT_CORR_BITS};
    struct message message;
    struct nlmsghdr *request = begin_ethtool(netlink, &message, ETHTOOL_MSG_FEC_GET, interface,
                                             ETHTOOL_FLAG_STATS | ETHTOOL_FLAG_COMPACT_BITSETS);
    int failure = request ? exchange(netlink, NETLINK_GENERIC, request) : EOPNOTSUPP;
    const struct nlattr *statistics = failure ? NULL : find(request, ETHTOOL_A_FEC_STATS);
    for (size_t i = 0; i < FS_FEC_STATISTICS; i++)
        if (copy_payload(find_nested(statistics, types[i]), &totals[i], sizeof totals[i]) != 0)
            totals[i] = UINT64_MAX;
    return failure;
}

int fs_netlink_pfc(struct fs_netlink *netlink, const char *interface, struct ieee_pfc *pfc)
{
    struct message message;
    struct nlmsghdr *request = begin(&message, RTM_GETDCB);
    struct dcbmsg *header = mnl_nlmsg_put_extra_header(request, sizeof *header);
    header->cmd = DCB_CMD_IEEE_GET;
    mnl_attr_put_strz(request, DCB_ATTR_IFNAME, interface);
    int failure = exchange(netlink, NETLINK_ROUTE, request);
    if (failure)
        return failure;
    return copy_payload(find_nested(find(request, DCB_ATTR_IEEE), DCB_ATTR_IEEE_PFC), pfc,
                        sizeof *pfc);
}

int fs_netlink_eeprom(struct fs_netlink *netlink, const char *interface,
                      struct fs_eeprom_place place, uint8_t bytes[FS_EEPROM_HALF])
{
    struct message message;
    struct nlmsghdr *request =
        begin_ethtool(netlink, &message, ETHTOOL_MSG_MODULE_EEPROM_GET, interface, 0);
    if (!request)
        return EOPNOTSUPP;
    mnl_attr_put_u32(request, ETHTOOL_A_MODULE_EEPROM_OFFSET, place.upper ? FS_EEPROM_HALF : 0);
    mnl_attr_put_u32(request, ETHTOOL_A_MODULE_EEPROM_LENGTH, FS_EEPROM_HALF);
    mnl_attr_put_u8(request, ETHTOOL_A_MODULE_EEPROM_PAGE, place.page);
    mnl_attr_put_u8(request, ETHTOOL_A_MODULE_EEPROM_I2C_ADDRESS, place.address);
    int failure = exchange(netlink, NETLINK_GENERIC, request);
    if (failure)
        return failure;
    return copy_payload(find(request, ETHTOOL_A_MODULE_EEPROM_DATA), bytes, FS_EEPROM_HALF);
}

void fs_netlink_close(struct fs_netlink *netlink)
{
    if (netlink->generic)
        mnl_socket_close(netlink->generic);
    if (netlink->route)
        mnl_socket_close(netlink->route);
    *netlink = (struct fs_netlink){0};
}
