/* The output of ibnetdiscover, dump_fts and ibroute, with whatever else a terminal left in it. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "topology/fabric_reader.h"

#define MOST_PORTS 254
#define MOST_TABLES 16384

struct dump {
    struct fs_fabric_reader *reader;
    int device; /* whose ports are being listed, or -1 */
    struct fs_forwarding_table *table;
};

static const char *after_word(const char *line, const char *word)
{
    size_t length = strlen(word);
    if (strncmp(line, word, length) != 0 || !isblank((unsigned char)line[length]))
        return NULL;
    return line + length + strspn(line + length, " \t");
}

/* The quoted identity in `Switch 8 "S-0002c9..."`, or NULL if the line starts no node. */
static const char *node_heading(const char *line)
{
    static const char *const kinds[] = {"Switch", "Ca", "Hca", "Rt"};
    for (size_t i = 0; i < FS_COUNT(kinds); i++) {
        const char *at = after_word(line, kinds[i]);
        if (at && isdigit((unsigned char)*at)) {
            at += strspn(at, "0123456789 \t");
            return *at == '"' ? at : NULL;
        }
    }
    return NULL;
}

static bool is_table_heading(const char *line)
{
    return strncmp(line, "Unicast lids [", 14) == 0;
}

bool fs_is_infiniband_dump(const char *head)
{
    for (const char *line = head; line; line = strpbrk(line, "\r\n")) {
        line += strspn(line, " \t\r\n");
        if (node_heading(line) || is_table_heading(line))
            return true;
    }
    return false;
}

static bool take_number(const char **at, int base, uint64_t most, uint64_t *value)
{
    char *end;
    *value = strtoull(*at, &end, base);
    bool valid = isxdigit((unsigned char)**at) && end != *at && *value <= most;
    *at = end;
    return valid;
}

static bool skip(const char **at, const char *text)
{
    *at += strspn(*at, " \t");
    bool found = strncmp(*at, text, strlen(text)) == 0;
    *at += found ? strlen(text) : 0;
    return found;
}

static uint64_t number_after(const char *text, const char *word, int base, uint64_t most)
{
    const char *at = strstr(text, word);
    uint64_t value;
    if (at)
        at += strlen(word);
    return at && take_number(&at, base, most, &value) ? value : 0;
}

/* Takes "S-0002c9..." and gives the device. Its description follows the # of the same line. */
static bool take_device(struct dump *dump, const char **at, uint32_t *device,
                        struct fs_error *error)
{
    const char *start = *at;
    uint64_t guid = 0;
    char kind = 0;
    if (skip(at, "\"") && **at && strchr("SHR", **at))
        kind = *(*at)++;
    if (!kind || !skip(at, "-") || !take_number(at, 16, UINT64_MAX, &guid) || !skip(at, "\"") ||
        guid == 0)
        return FS_FAIL(error, "expected a node such as \"S-0002c90300001234\" at '%.40s'", start);
    char identity[24], name[FS_DEVICE_NAME_SIZE - 24];
    snprintf(identity, sizeof identity, "%c-%016" PRIx64, kind, guid);
    const char *comment = strchr(*at, '#');
    const char *open = comment ? strchr(comment, '"') : NULL;
    const char *close = open ? strrchr(open, '"') : NULL;
    name[0] = '\0';
    if (close > open)
        fs_copy(name, FS_MIN(sizeof name, (size_t)(close - open)), open + 1);
    fs_name_scrub(name);
    const char *trimmed = fs_trim(name);
    int found = fs_reader_device(dump->reader, identity, *trimmed ? trimmed : identity, error);
    if (found < 0)
        return false;
    *device = (uint32_t)found;
    dump->reader->fabric->devices[found].guid = guid;
    dump->reader->fabric->devices[found].is_switch = kind == 'S';
    return true;
}

/* [12], then perhaps [ext 3], then perhaps the port's GUID in brackets. */
static bool take_port(const char **at, struct fs_plug *plug)
{
    uint64_t number, external;
    if (!skip(at, "[") || !take_number(at, 10, MOST_PORTS, &number) || !skip(at, "]"))
        return false;
    snprintf(plug->port, sizeof plug->port, "%" PRIu64, number);
    if (skip(at, "[ext ") && !(take_number(at, 10, UINT16_MAX, &external) && skip(at, "]")))
        return false;
    return !skip(at, "(") || (take_number(at, 16, UINT64_MAX, &plug->guid) && skip(at, ")"));
}

float fs_infiniband_lane_gbps(const char *speed)
{
    static const struct {
        const char *name;
        float lane_gbps;
    } speeds[] = {{"SDR", 2},  {"DDR", 4},  {"QDR", 8},   {"FDR10", 10}, {"FDR", 13.64F},
                  {"EDR", 25}, {"HDR", 50}, {"NDR", 100}, {"XDR", 200}};
    for (size_t i = 0; i < FS_COUNT(speeds); i++)
        if (strncmp(speed, speeds[i].name, strlen(speeds[i].name)) == 0)
            return speeds[i].lane_gbps;
    return 0;
}

bool fs_is_inside_switch(const char *description)
{
    return strstr(description, "Aggregation Node") != NULL;
}

/* As in 4xHDR. What is not known stays 0. */
static void read_speed(const char *text, struct fs_cable *cable)
{
    for (const char *at = text; (at = strchr(at, ' '));) {
        uint64_t lanes;
        at++;
        if (!take_number(&at, 10, 16, &lanes) || *at != 'x')
            continue;
        cable->lanes = (uint8_t)lanes;
        cable->gbps = fs_infiniband_lane_gbps(at + 1) * (float)lanes;
        return;
    }
}

static bool take_cable(struct dump *dump, const char *line, struct fs_error *error)
{
    struct fs_cable cable = {.ends[0].device = (uint32_t)dump->device};
    const char *at = line;
    if (!take_port(&at, &cable.ends[0]))
        return FS_FAIL(error, "expected a port's number from 0 to %d in brackets", MOST_PORTS);
    if (!take_device(dump, &at, &cable.ends[1].device, error))
        return false;
    if (!take_port(&at, &cable.ends[1]))
        return FS_FAIL(error, "the far end's port is missing; is the file cut off?");
    if (skip(&at, "#") || (at = strchr(at, '#'))) {
        char own[48];
        fs_copy(own, FS_MIN(sizeof own, strcspn(at, "\"") + 1), at);
        cable.ends[0].lid = (uint16_t)number_after(own, "lid ", 10, FS_MAX_LID);
        cable.ends[0].lmc = (uint8_t)number_after(own, "lmc ", 10, 7);
        const char *far = strrchr(at, '"');
        cable.ends[1].lid = (uint16_t)number_after(far ? far : "", "lid ", 10, FS_MAX_LID);
        read_speed(far ? far : at, &cable);
    }
    const struct fs_device *devices = dump->reader->fabric->devices;
    for (int side = 0; side < 2; side++)
        if (fs_is_inside_switch(devices[cable.ends[side].device].name))
            return true;
    return fs_reader_cable(dump->reader, &cable, error);
}

static bool start_table(struct dump *dump, const char *line, struct fs_error *error)
{
    struct fs_fabric_reader *reader = dump->reader;
    uint64_t guid = number_after(line, " guid ", 16, UINT64_MAX);
    if (guid == 0)
        return FS_FAIL(error, "the table's heading gives no switch GUID");
    if (reader->table_count == MOST_TABLES)
        return FS_FAIL(error, "there are more than %d forwarding tables", MOST_TABLES);
    if (!reader->lid_owners)
        reader->lid_owners = calloc(FS_MAX_LID + 1, sizeof *reader->lid_owners);
    if (!reader->lid_owners ||
        !FS_RESERVE(reader->tables, reader->table_capacity, reader->table_count + 1))
        return FS_NO_MEMORY(error);
    dump->table = &reader->tables[reader->table_count++];
    *dump->table = (struct fs_forwarding_table){.guid = guid};
    return true;
}

static bool take_entry(struct dump *dump, const char *line, struct fs_error *error)
{
    struct fs_forwarding_table *table = dump->table;
    const char *at = line;
    uint64_t lid, port;
    if (!take_number(&at, 16, FS_MAX_LID, &lid) || !skip(&at, "") ||
        !take_number(&at, 10, FS_NO_EXIT, &port))
        return FS_FAIL(error, "expected a LID and a port, as in 0x0001 005");
    if (!FS_RESERVE(table->exits, table->capacity, lid + 1))
        return FS_NO_MEMORY(error);
    while (table->exit_count <= lid)
        table->exits[table->exit_count++] = FS_NO_EXIT;
    table->exits[lid] = (uint8_t)port;
    uint64_t owner = number_after(at, "portguid ", 16, UINT64_MAX);
    uint64_t *known = &dump->reader->lid_owners[lid];
    if (owner && *known && owner != *known)
        return FS_FAIL(error,
                       "LID %" PRIu64 " belongs to another port than in an earlier table; save "
                       "all the tables again, together",
                       lid);
    *known = owner ? owner : *known;
    return true;
}

static bool refuse_open_table(const struct dump *dump, struct fs_error *error)
{
    return FS_FAIL(error,
                   "the table of switch 0x%016" PRIx64 " is cut off before its 'lids dumped' "
                   "line; save it again",
                   dump->table->guid);
}

static bool take_line(struct dump *dump, const char *line, struct fs_error *error)
{
    if (dump->table && strncmp(line, "0x", 2) == 0)
        return take_entry(dump, line, error);
    const char *heading = node_heading(line);
    if (dump->table && (heading || is_table_heading(line)))
        return refuse_open_table(dump, error);
    if (strstr(line, "lids dumped") && isdigit((unsigned char)*line))
        dump->table = NULL;
    if (is_table_heading(line)) {
        dump->device = -1;
        return start_table(dump, line, error);
    }
    if (heading) {
        uint32_t device;
        if (!take_device(dump, &heading, &device, error))
            return false;
        dump->device = (int)device;
        return fs_index_set(&dump->reader->described, device, 0) || FS_NO_MEMORY(error);
    }
    /* A shell's prompt may start with a bracket too. */
    bool is_cable = dump->device >= 0 && line[0] == '[' && isdigit((unsigned char)line[1]) &&
                    line[1 + strspn(line + 1, "0123456789")] != ':';
    return !is_cable || take_cable(dump, line, error);
}

bool fs_read_infiniband_dump(struct fs_fabric_reader *reader, struct fs_textfile *file,
                             struct fs_error *error)
{
    struct dump dump = {.reader = reader, .device = -1};
    for (char *line; fs_textfile_next(file, &line, error);) {
        if (!(line ? take_line(&dump, fs_trim(line), error)
                   : !dump.table || refuse_open_table(&dump, error)))
            return fs_textfile_blame(file, fs_textfile_line(file), error);
        if (!line)
            return true;
    }
    return false;
}

/* ibnetdiscover gives every node that it mentions a section. */
static bool check_whole(const struct fs_fabric_reader *reader, struct fs_error *error)
{
    for (size_t i = 0; i < reader->fabric->device_count; i++) {
        const struct fs_device *device = &reader->fabric->devices[i];
        if (device->guid && fs_index_find(&reader->described, i) < 0)
            return FS_FAIL(error,
                           "the output of ibnetdiscover is cut off: a cable leads to '%s', which "
                           "it never describes; save all of it again",
                           device->name);
    }
    return true;
}

static bool check_lids(const struct fs_fabric_reader *reader, struct fs_error *error)
{
    const struct fs_fabric *fabric = reader->fabric;
    for (uint32_t way = 0; reader->lid_owners && way < 2 * fabric->cable_count; way++) {
        const struct fs_plug *plug = fs_way_from(fabric, way);
        uint64_t owner = reader->lid_owners[plug->lid];
        if (plug->guid && plug->lid && owner && owner != plug->guid)
            return FS_FAIL(error,
                           "the forwarding tables and the cabling are from different days: LID %u "
                           "is '%s' in one and port 0x%016" PRIx64 " in the other; save both again",
                           plug->lid, fabric->devices[plug->device].name, owner);
    }
    return true;
}

static bool give_tables(struct fs_fabric_reader *reader, struct fs_error *error)
{
    for (size_t i = 0; i < reader->table_count; i++) {
        const struct fs_forwarding_table *table = &reader->tables[i];
        char identity[24];
        snprintf(identity, sizeof identity, "S-%016" PRIx64, table->guid);
        int found = fs_names_find(&reader->devices, identity);
        if (found < 0)
            return FS_FAIL(error,
                           "there is a forwarding table for switch 0x%016" PRIx64 ", which is not "
                           "in the cabling; are they from different days? Save both again",
                           table->guid);
        struct fs_device *device = &reader->fabric->devices[found];
        if (device->exits && (device->exit_count != table->exit_count ||
                              memcmp(device->exits, table->exits, table->exit_count) != 0))
            return FS_FAIL(error, "switch '%s' has two forwarding tables that differ; give one",
                           device->name);
        if (!fs_device_set_exits(device, table->exits, table->exit_count))
            return FS_NO_MEMORY(error);
    }
    return true;
}

/* Unmanaged switches all carry their maker's description. */
static bool tell_namesakes_apart(struct fs_fabric *fabric, struct fs_error *error)
{
    struct fs_names seen = {0}, shared = {0};
    bool done = true;
    for (size_t i = 0; done && i < fabric->device_count; i++) {
        const char *name = fabric->devices[i].name;
        if (fabric->devices[i].is_switch)
            done = fs_names_add(fs_names_find(&seen, name) < 0 ? &seen : &shared, name) >= 0;
    }
    for (size_t i = 0; done && i < fabric->device_count; i++) {
        struct fs_device *device = &fabric->devices[i];
        size_t length = strlen(device->name);
        if (device->is_switch && fs_names_find(&shared, device->name) >= 0)
            snprintf(device->name + length, sizeof device->name - length, " (0x%016" PRIx64 ")",
                     device->guid);
    }
    fs_names_clear(&seen);
    fs_names_clear(&shared);
    return done || FS_NO_MEMORY(error);
}

bool fs_finish_infiniband(struct fs_fabric_reader *reader, struct fs_error *error)
{
    return check_whole(reader, error) && check_lids(reader, error) && give_tables(reader, error) &&
           tell_namesakes_apart(reader->fabric, error);
}
