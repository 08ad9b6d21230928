#include "fake_kernel.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/dcbnl.h>
#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define ETHTOOL_FAMILY 999
#define MOST_STATISTICS 8192

atomic_uint fake_kernel_ioctls, fake_kernel_requests;

static _Thread_local struct {
    int socket;
    bool waiting;
    alignas(struct nlmsghdr) char bytes[1024];
} reply;

static FILE *open_setting(const char *interface, const char *name)
{
    const char *root = getenv("FAKE_KERNEL");
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    char path[1024];
    snprintf(path, sizeof path, "%s/%s/%s/%s", root, rank ? rank : ".", interface, name);
    return fopen(path, "re");
}

/* False if the file is missing; numbers that it lacks are 0. */
static bool read_numbers(const char *interface, const char *name, uint64_t *numbers, size_t count)
{
    char text[128] = "";
    FILE *file = open_setting(interface, name);
    if (!file)
        return false;
    char *at = fgets(text, sizeof text, file) ? text : "";
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtoull(at, &at, 0);
    fclose(file);
    return true;
}

static bool has(const char *interface, const char *name)
{
    return read_numbers(interface, name, NULL, 0);
}

static uint32_t read_statistics(FILE *file, char (*names)[ETH_GSTRING_LEN], uint64_t *values)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint32_t count = 0;
    for (char line[128]; count < MOST_STATISTICS && fgets(line, sizeof line, file);) {
        char *name = line + strspn(line, " ");
        char *rest = strstr(name, ": ");
        if (!rest)
            continue;
        *rest++ = '\0';
        uint32_t at = 0;
        while (at < count && strncmp(names[at], name, ETH_GSTRING_LEN) != 0)
            at++;
        if (at == count)
            memcpy(names[count++], name, strnlen(name, ETH_GSTRING_LEN));
        values[at] += strtoull(rest, &rest, 10);
        values[at] +=
            (uint64_t)(strtod(rest, NULL) * ((double)now.tv_sec + (double)now.tv_nsec / 1e9));
    }
    return count;
}

static int answer_statistics(const char *interface, void *command)
{
    uint64_t delay;
    if (read_numbers(interface, "delay", &delay, 1))
        usleep((useconds_t)delay * 1000);
    FILE *file = open_setting(interface, "statistics");
    if (!file)
        return EOPNOTSUPP;
    char names[MOST_STATISTICS][ETH_GSTRING_LEN] = {0};
    uint64_t values[MOST_STATISTICS] = {0};
    uint32_t count = read_statistics(file, names, values);
    fclose(file);
    struct ethtool_stats *stats = command;
    struct ethtool_gstrings *strings = command;
    if (stats->cmd == ETHTOOL_GSTATS) {
        stats->n_stats = count;
        memcpy(stats->data, values, count * sizeof *values);
    } else {
        strings->len = count;
        memcpy(strings->data, names, count * sizeof *names);
    }
    return 0;
}

static int read_eeprom(const char *interface, uint32_t offset, uint32_t length, void *bytes)
{
    while (has(interface, "eeprom_hangs"))
        usleep(10000);
    if (has(interface, "denied"))
        return EPERM;
    FILE *file = open_setting(interface, "eeprom");
    if (!file)
        return EOPNOTSUPP;
    bool read = fseek(file, offset, SEEK_SET) == 0 && fread(bytes, 1, length, file) == length;
    fclose(file);
    return read ? 0 : EINVAL;
}

static int answer_driver(const char *interface, struct ethtool_drvinfo *info)
{
    FILE *file = open_setting(interface, "firmware");
    if (!file)
        return EOPNOTSUPP;
    info->fw_version[fread(info->fw_version, 1, sizeof info->fw_version - 1, file)] = '\0';
    fclose(file);
    return 0;
}

static int answer_ioctl(const char *interface, void *command)
{
    struct ethtool_eeprom *eeprom = command;
    uint64_t number = 0;
    switch (*(uint32_t *)command) {
    case ETHTOOL_GSTATS:
    case ETHTOOL_GSTRINGS:
        return answer_statistics(interface, command);
    case ETHTOOL_GFECPARAM:
        if (!read_numbers(interface, "fec", &number, 1))
            return EOPNOTSUPP;
        ((struct ethtool_fecparam *)command)->active_fec = (uint32_t)number;
        return 0;
    case ETHTOOL_GEEE:
        if (!read_numbers(interface, "eee", &number, 1))
            return EOPNOTSUPP;
        ((struct ethtool_eee *)command)->eee_active = (uint32_t)number;
        return 0;
    case ETHTOOL_GPAUSEPARAM:
        if (!read_numbers(interface, "pause", &number, 1))
            return EOPNOTSUPP;
        ((struct ethtool_pauseparam *)command)->rx_pause = (uint32_t)number;
        return 0;
    case ETHTOOL_GDRVINFO:
        return answer_driver(interface, command);
    case ETHTOOL_GMODULEINFO:
        ((struct ethtool_modinfo *)command)->eeprom_len = ETH_MODULE_SFF_8636_MAX_LEN;
        return read_eeprom(interface, 0, 1, &number);
    case ETHTOOL_GMODULEEEPROM:
        return read_eeprom(interface, eeprom->offset, eeprom->len, eeprom->data);
    default:
        return EOPNOTSUPP;
    }
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    struct ifreq *call = va_arg(arguments, void *);
    va_end(arguments);
    if (request != SIOCETHTOOL || !getenv("FAKE_KERNEL"))
        return (int)syscall(SYS_ioctl, fd, request, call);
    fake_kernel_ioctls++;
    errno = answer_ioctl(call->ifr_name, call->ifr_data);
    return errno ? -1 : 0;
}

static int keep_attribute(const struct nlattr *attribute, void *table)
{
    ((const struct nlattr **)table)[mnl_attr_get_type(attribute) % 16] = attribute;
    return MNL_CB_OK;
}

static int answer_fec(const char *interface, struct nlmsghdr *answer)
{
    uint64_t totals[3];
    if (!read_numbers(interface, "fec_totals", totals, 3))
        return EOPNOTSUPP;
    struct nlattr *nest = mnl_attr_nest_start(answer, ETHTOOL_A_FEC_STATS);
    uint64_t with_lanes[] = {totals[0], 1, 2};
    mnl_attr_put(answer, ETHTOOL_A_FEC_STAT_CORRECTED, sizeof with_lanes, with_lanes);
    mnl_attr_put_u64(answer, ETHTOOL_A_FEC_STAT_UNCORR, totals[1]);
    mnl_attr_put(answer, ETHTOOL_A_FEC_STAT_CORR_BITS, totals[2] ? 8 : 0, &totals[2]);
    mnl_attr_nest_end(answer, nest);
    return 0;
}

static int answer_eeprom(const char *interface, const struct nlattr **given,
                         struct nlmsghdr *answer)
{
    uint32_t offset = mnl_attr_get_u32(given[ETHTOOL_A_MODULE_EEPROM_OFFSET]);
    uint32_t length = mnl_attr_get_u32(given[ETHTOOL_A_MODULE_EEPROM_LENGTH]);
    uint32_t page = mnl_attr_get_u8(given[ETHTOOL_A_MODULE_EEPROM_PAGE]);
    bool diagnostics = mnl_attr_get_u8(given[ETHTOOL_A_MODULE_EEPROM_I2C_ADDRESS]) == 0x51;
    if (has(interface, "no_paging"))
        return EOPNOTSUPP;
    if (offset % 128 + length > 128 || offset >= 256 || (page > 0 && offset < 128))
        return EINVAL;
    uint8_t bytes[128];
    int failure = read_eeprom(interface, offset + (diagnostics ? 256 : 128 * page), length, bytes);
    if (!failure)
        mnl_attr_put(answer, ETHTOOL_A_MODULE_EEPROM_DATA, length, bytes);
    return failure;
}

static int answer_dcb(const char *interface, struct nlmsghdr *answer)
{
    uint64_t numbers[3];
    if (!read_numbers(interface, "pfc", numbers, 3))
        return EOPNOTSUPP;
    struct ieee_pfc pfc = {
        .pfc_en = (uint8_t)numbers[0], .requests[3] = numbers[1], .indications[3] = numbers[2]};
    struct nlattr *nest = mnl_attr_nest_start(answer, DCB_ATTR_IEEE);
    mnl_attr_put_u32(answer, DCB_ATTR_IEEE_ETS, 0);
    mnl_attr_put(answer, DCB_ATTR_IEEE_PFC, sizeof pfc, &pfc);
    mnl_attr_nest_end(answer, nest);
    return 0;
}

static int answer_request(const struct nlmsghdr *request, struct nlmsghdr *answer)
{
    const struct nlattr *given[16] = {0}, *header[16] = {0};
    mnl_attr_parse(request, GENL_HDRLEN, keep_attribute, given);
    mnl_nlmsg_put_extra_header(answer, GENL_HDRLEN);
    if (request->nlmsg_type == RTM_GETDCB)
        return answer_dcb(mnl_attr_get_str(given[DCB_ATTR_IFNAME]), answer);
    if (request->nlmsg_type == GENL_ID_CTRL) {
        mnl_attr_put_u16(answer, CTRL_ATTR_FAMILY_ID, ETHTOOL_FAMILY);
        return 0;
    }
    mnl_attr_parse_nested(given[ETHTOOL_A_FEC_HEADER], keep_attribute, header);
    const char *interface = mnl_attr_get_str(header[ETHTOOL_A_HEADER_DEV_NAME]);
    const struct genlmsghdr *generic = mnl_nlmsg_get_payload(request);
    if (generic->cmd == ETHTOOL_MSG_MODULE_EEPROM_GET)
        return answer_eeprom(interface, given, answer);
    bool wanted = mnl_attr_get_u32(header[ETHTOOL_A_HEADER_FLAGS]) & ETHTOOL_FLAG_STATS;
    return wanted ? answer_fec(interface, answer) : 0;
}

static bool is_ours(const struct sockaddr *address, const struct nlmsghdr *request, size_t length)
{
    return address && address->sa_family == AF_NETLINK && getenv("FAKE_KERNEL") &&
           (request->nlmsg_type == RTM_GETDCB || request->nlmsg_type == ETHTOOL_FAMILY ||
            (request->nlmsg_type == GENL_ID_CTRL && memmem(request, length, "ethtool", 8)));
}

ssize_t sendto(int fd, const void *buf, size_t n, int flags, __CONST_SOCKADDR_ARG addr,
               socklen_t addr_len)
{
    const struct nlmsghdr *request = buf;
    if (!is_ours(addr.__sockaddr__, request, n))
        return syscall(SYS_sendto, fd, buf, n, flags, addr.__sockaddr__, addr_len);
    fake_kernel_requests++;
    struct nlmsghdr *answer = mnl_nlmsg_put_header(reply.bytes);
    answer->nlmsg_type = request->nlmsg_type;
    int failure = answer_request(request, answer);
    if (failure) {
        mnl_nlmsg_put_header(reply.bytes)->nlmsg_type = NLMSG_ERROR;
        struct nlmsgerr *refusal = mnl_nlmsg_put_extra_header(answer, sizeof *refusal);
        refusal->error = -failure;
    }
    answer->nlmsg_seq = request->nlmsg_seq;
    reply.socket = fd;
    reply.waiting = true;
    return (ssize_t)n;
}

ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    if (!reply.waiting || reply.socket != fd)
        return syscall(SYS_recvmsg, fd, message, flags);
    reply.waiting = false;
    const struct nlmsghdr *answer = (void *)reply.bytes;
    memcpy(message->msg_iov->iov_base, answer, answer->nlmsg_len);
    return answer->nlmsg_len;
}
