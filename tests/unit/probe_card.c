#include "probe_card.h"

#include <ftw.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"

static char scratch[512];

const char *text_of(const char *format, ...)
{
    static char buffers[16][1024];
    static size_t next;
    char *text = buffers[next++ % FS_COUNT(buffers)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof *buffers, format, arguments);
    va_end(arguments);
    return text;
}

int enter_scratch(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    FS_COPY(scratch, text_of("%s/probe-XXXXXX", parent ? parent : "/tmp"));
    return !mkdtemp(scratch) || chdir(scratch) || mkdir("sys", 0700) ||
           setenv("FAKE_KERNEL", text_of("%s/kernel", scratch), 1);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int leave_scratch(void **state)
{
    (void)state;
    return chdir("/") || nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void make_folders(const char *path)
{
    char folder[1024];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        fs_copy(folder, (size_t)(slash - path) + 1, path);
        mkdir(folder, 0700);
    }
}

static void write_file(const char *path, const char *mode, const void *bytes, size_t size)
{
    if (access(path, F_OK) != 0)
        make_folders(path);
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void put(const char *path, const char *text)
{
    /* Truncating to nothing would make ext4 flush the file. */
    size_t length = strlen(text);
    write_file(path, access(path, F_OK) == 0 ? "r+" : "w", text, length);
    assert_int_equal(truncate(path, (off_t)length), 0);
}

void put_link(const char *path, const char *target)
{
    make_folders(path);
    assert_int_equal(symlink(text_of("%s/%s", scratch, target), path), 0);
}

const char *pci_path(int card, const char *name)
{
    return text_of("sys/devices/pci0000:00/0000:00:%02x.0/0000:%02x:00.0/%s", card, 0x10 + card,
                   name);
}

const char *port_path(int card, const char *name)
{
    return text_of("sys/class/infiniband/mlx5_%d/ports/1/%s", card, name);
}

const char *net_path(int card, const char *name)
{
    return text_of("sys/class/net/eth%d/%s", card, name);
}

const char *kernel_path(int card, const char *name)
{
    return text_of("kernel/eth%d/%s", card, name);
}

struct fs_port_info make_card(int card)
{
    static const char *const counters[] = {"packet_seq_err", "local_ack_timeout_err",
                                           "out_of_sequence", "rp_cnp_handled"};
    put(pci_path(card, "current_link_speed"), "32.0 GT/s PCIe\n");
    put(pci_path(card, "max_link_speed"), "32.0 GT/s PCIe\n");
    put(pci_path(card, "current_link_width"), "16\n");
    put(pci_path(card, "max_link_width"), "16\n");
    put(text_of("sys/class/infiniband/mlx5_%d/fw_ver", card), "28.39.1002\n");
    put_link(text_of("sys/class/infiniband/mlx5_%d/device", card), pci_path(card, ""));
    put(port_path(card, "state"), "4: ACTIVE\n");
    put(port_path(card, "hw_counters/lifespan"), "12\n");
    for (size_t i = 0; i < FS_COUNT(counters); i++)
        put(port_path(card, text_of("hw_counters/%s", counters[i])), "0\n");
    put_link(net_path(card, "device"), pci_path(card, ""));
    put(net_path(card, "speed"), "400000\n");
    put(kernel_path(card, "fec"), "8");
    put(kernel_path(card, "pfc"), "8");
    put(kernel_path(card, "statistics"),
        "rx_packets: 7\nrx_prio3_pause: 0\ntx_prio3_pause: 0\nrx_prio3_pause_duration: 0\n"
        "tx_prio3_pause_duration: 0\nrx_pause_ctrl_phy: 0\ntx_pause_storm_warning_events: 0\n"
        "rx_crc_errors_phy: 0\nrx_discards_phy: 0\nrx_corrected_bits_phy: 0\n"
        "link_down_events_phy: 0\nrx_bytes_phy: 0\ntx_bytes_phy: 0\ntx_prio0_bytes: 0\n"
        "tx_prio3_bytes: 0\n");

    struct fs_port_info port = {
        .state = FS_PORT_OK, .number = 1, .link_layer = "Ethernet", .mtu = 4096};
    FS_COPY(port.device, text_of("mlx5_%d", card));
    FS_COPY(port.interface, text_of("eth%d", card));
    FS_COPY(port.address, text_of("::ffff:10.0.0.%d", card + 1));
    return port;
}

void count(int card, const char *name, uint64_t amount)
{
    const char *paths[] = {port_path(card, text_of("hw_counters/%s", name)),
                           port_path(card, text_of("counters/%s", name)), net_path(card, name)};
    for (size_t i = 0; i < FS_COUNT(paths); i++) {
        char old[32];
        FILE *file = fopen(paths[i], "r");
        if (!file)
            continue;
        assert_non_null(fgets(old, sizeof old, file));
        fclose(file);
        put(paths[i], text_of("%llu\n", strtoull(old, NULL, 10) + amount));
        return;
    }
    const char *line = text_of("%s: %" PRIu64 "\n", name, amount);
    write_file(kernel_path(card, "statistics"), "a", line, strlen(line));
}

static void put_words(uint8_t *at, const double *values, size_t words, bool power)
{
    for (size_t i = 0; i < words; i++) {
        long word = lround(power ? 10000 * pow(10, values[i] / 10) : 256 * values[i]);
        at[2 * i] = (uint8_t)(word >> 8);
        at[2 * i + 1] = (uint8_t)word;
    }
}

#define PAGED(page, byte) (128 * (page) + (byte))

void plug_module(int card, enum module_kind kind, double rx_dbm, bool with_limits)
{
    static const struct {
        uint8_t identifier;
        size_t vendor, serial, celsius, rx, tx, celsius_limits, rx_limits, tx_limits;
    } layouts[] = {
        [SFP] = {0x03, 20, 68, 256 + 96, 256 + 104, 256 + 102, 256, 256 + 32, 256 + 24},
        [QSFP28] = {0x11, 148, 196, 22, 34, 50, PAGED(3, 128), PAGED(3, 176), PAGED(3, 192)},
        [CMIS] = {0x19, 129, 166, 14, PAGED(0x11, 186), PAGED(0x11, 154), PAGED(2, 128),
                  PAGED(2, 192), PAGED(2, 176)},
    };
    uint8_t image[PAGED(0x11, 256)] = {layouts[kind].identifier, [92] = 0x60, [PAGED(1, 160)] = 7};
    memcpy(image + layouts[kind].vendor, "ACME            ", 17);
    memcpy(image + layouts[kind].serial, text_of("SN%d\x1b            ", card), 16);
    size_t lanes = kind == SFP ? 1 : 4;
    put_words(image + layouts[kind].celsius, (double[]){51.5}, 1, false);
    put_words(image + layouts[kind].rx, (double[]){kind == SFP ? rx_dbm : -1, rx_dbm, -1, -1},
              lanes, true);
    put_words(image + layouts[kind].tx, (double[]){0, 0, 0, 0}, lanes, true);
    if (with_limits) {
        put_words(image + layouts[kind].celsius_limits, (double[]){75, -5, 70, 0}, 4, false);
        put_words(image + layouts[kind].rx_limits, (double[]){6, -10, 5, -7}, 4, true);
        put_words(image + layouts[kind].tx_limits, (double[]){7, -6, 4, -3}, 4, true);
    }
    write_file(kernel_path(card, "eeprom"), "w", image, sizeof image);
}
