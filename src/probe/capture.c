#include "probe/capture.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/ethtool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"

#define FILE_BYTES 4096

static _Thread_local struct fs_facts *kept;

void fs_capture_into(struct fs_facts *facts)
{
    kept = facts;
}

/* False if it was kept before. */
static bool keep(const char *kind, const char *name, const char *value)
{
    char key[PATH_MAX + 32];
    snprintf(key, sizeof key, "capture:%s:%s", kind, name);
    return !fs_facts_get(kept, key) && fs_facts_set(kept, key, "%s", value);
}

/* An unreadable file is kept empty. A VPD has serial numbers, so only its mark is kept. */
static void keep_file(const char *path)
{
    char text[FILE_BYTES];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, sizeof text - 1);
    if (descriptor >= 0)
        close(descriptor);
    text[FS_MAX(length, 0)] = '\0';
    if (length > 0 && strcmp(basename(path), "vpd") == 0)
        keep("file", path,
             memmem(text, (size_t)length, FS_NVSWITCH_MARK, strlen(FS_NVSWITCH_MARK))
                 ? FS_NVSWITCH_MARK
                 : "-");
    else
        keep("file", path, text);
}

/* The links that are found by listing, and all counters: those that we cannot name matter most. */
static void keep_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    bool counters = strstr(basename(folder), "counters") != NULL;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        if (*entry->d_name != '.' && (counters || strstr(entry->d_name, "lower_") == entry->d_name))
            fs_capture_path(path);
    }
    closedir(listing);
}

void fs_capture_path(const char *path)
{
    char real[PATH_MAX] = "", next[PATH_MAX];
    if (!kept || *path != '/')
        return;
    for (size_t length; *path; path += length) {
        length = 1 + strcspn(path + 1, "/");
        snprintf(next, sizeof next, "%s%.*s", real, (int)length, path);
        struct stat status;
        if (lstat(next, &status) != 0 || !realpath(next, real))
            return;
        if (S_ISLNK(status.st_mode))
            keep("link", next, real);
        if (stat(real, &status) != 0 || !S_ISDIR(status.st_mode))
            keep_file(real);
        else if (keep("folder", real, ""))
            keep_entries(real);
    }
}

void fs_capture_module(const char *interface, struct fs_eeprom_place place,
                       const uint8_t bytes[FS_EEPROM_HALF])
{
    if (!kept)
        return;
    char name[64], hex[2 * FS_EEPROM_HALF + 1];
    snprintf(name, sizeof name, "%s/%u", interface, fs_eeprom_half(place) * FS_EEPROM_HALF);
    for (size_t i = 0; i < FS_EEPROM_HALF; i++)
        snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
    keep("module", name, hex);
}

static void keep_reply(const char *interface, const char *name, const char *text)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s", interface, name);
    keep("kernel", path, text);
}

static void keep_numbers(const char *interface, const char *name, const uint64_t *numbers,
                         size_t count)
{
    char text[128] = "";
    for (size_t i = 0, used = 0; i < count; i++)
        used += (size_t)snprintf(text + used, sizeof text - used, "%" PRIu64 " ", numbers[i]);
    keep_reply(interface, name, text);
}

static void keep_statistics(const char *interface, const struct fs_ethtool_list *list)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    for (size_t i = 0; stream && i < list->count; i++)
        fprintf(stream, "%.*s: %llu\n", ETH_GSTRING_LEN, list->names + i * ETH_GSTRING_LEN,
                list->values->data[i]);
    if (stream && fclose(stream) == 0)
        keep_reply(interface, "statistics", text);
    free(text);
}

static void keep_settings(int socket, const char *interface)
{
    struct ethtool_fecparam fec = {.cmd = ETHTOOL_GFECPARAM};
    struct ethtool_eee eee = {.cmd = ETHTOOL_GEEE};
    struct ethtool_pauseparam pause = {.cmd = ETHTOOL_GPAUSEPARAM};
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    if (fs_ethtool_call(socket, interface, &fec) == 0)
        keep_numbers(interface, "fec", &(uint64_t){fec.active_fec}, 1);
    if (fs_ethtool_call(socket, interface, &eee) == 0)
        keep_numbers(interface, "eee", &(uint64_t){eee.eee_active}, 1);
    if (fs_ethtool_call(socket, interface, &pause) == 0)
        keep_numbers(interface, "pause", &(uint64_t){pause.rx_pause || pause.tx_pause}, 1);
    if (fs_ethtool_call(socket, interface, &driver) == 0) {
        driver.fw_version[sizeof driver.fw_version - 1] = '\0';
        keep_reply(interface, "firmware", driver.fw_version);
    }
}

void fs_capture_replies(struct fs_meters *meters)
{
    for (size_t i = 0; kept && i < meters->layout.member_count; i++) {
        const char *interface = meters->layout.members[i].name;
        uint64_t fec[FS_FEC_STATISTICS];
        struct ieee_pfc pfc;
        keep_settings(meters->socket, interface);
        if (meters->replies[i].ethtool_valid)
            keep_statistics(interface, &meters->replies[i].ethtool);
        if (fs_netlink_fec(&meters->netlink, interface, fec) == 0)
            keep_numbers(interface, "fec_totals", fec, FS_FEC_STATISTICS);
        if (fs_netlink_pfc(&meters->netlink, interface, &pfc) == 0)
            keep_numbers(interface, "pfc", &(uint64_t){pfc.pfc_en}, 1);
    }
}
