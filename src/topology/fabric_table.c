/* The cable table: a,a_port,b,b_port[,a_address,b_address]. */
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/array.h"
#include "base/text.h"
#include "text/table.h"
#include "topology/fabric_reader.h"

enum {
    DEVICE,
    PORT,
    ADDRESS,
    FIELDS,
};

static const char *const headings[2][FIELDS] = {
    {"a|devicea|adevice|sidea", "aport|porta|ainterface|interfacea|terminationa",
     "aaddress|addressa|aip|ipa"},
    {"b|deviceb|bdevice|sideb", "bport|portb|binterface|interfaceb|terminationb",
     "baddress|addressb|bip|ipb"},
};

static bool is_header(const struct fs_row *row, const struct fs_row *next)
{
    (void)next;
    for (int side = 0; side < 2; side++)
        if (fs_row_find(row, headings[side][DEVICE]) < 0 ||
            fs_row_find(row, headings[side][PORT]) < 0)
            return false;
    return true;
}

static bool read_plug(struct fs_fabric_reader *reader, const struct fs_row *row,
                      const int columns[FIELDS], struct fs_plug *plug, struct fs_error *error)
{
    const char *name = fs_row_field(row, columns[DEVICE]);
    const char *port = fs_row_field(row, columns[PORT]);
    if (!*name || !*port)
        return FS_FAIL(error, "a cable needs a device and a port at each end");
    if (!fs_name_field_check(name, FS_DEVICE_NAME_SIZE, error) ||
        !fs_name_field_check(port, sizeof plug->port, error))
        return false;
    char address[80];
    FS_COPY(address, fs_row_field(row, columns[ADDRESS]));
    address[strcspn(address, "/")] = '\0';
    if (*address && !fs_address_parse(address, plug->address))
        return FS_FAIL(error, "'%s' is no IP address", address);
    int device = fs_reader_device(reader, name, name, error);
    plug->device = (uint32_t)device;
    FS_COPY(plug->port, port);
    return device >= 0;
}

static size_t count_items(const char *list)
{
    size_t count = *list != '\0';
    while ((list = strchr(list, ',')) && list++)
        count++;
    return count;
}

/*
 * NetBox joins a cable's several ends by commas, and lists circuits with no device. Ends are paired
 * in order. Where they are not as many, as with a breakout, the row does not say which port is
 * which.
 */
static bool read_netbox_row(struct fs_fabric_reader *reader, const struct fs_row *row,
                            int columns[2][FIELDS], struct fs_error *error)
{
    size_t count = count_items(fs_row_field(row, columns[0][PORT]));
    char *lists[2][2];
    for (int i = 0; i < 4; i++) {
        size_t items = count_items(fs_row_field(row, columns[i / 2][i % 2]));
        if (items == 0 || (items != count && (i % 2 == PORT || items > 1)))
            return true;
        lists[i / 2][i % 2] = row->fields[columns[i / 2][i % 2]];
    }
    char *fields[2][2] = {{0}};
    for (size_t item = 0; item < count; item++) {
        struct fs_cable cable = {0};
        for (int side = 0; side < 2; side++) {
            for (int field = 0; field < 2; field++)
                if (lists[side][field])
                    fields[side][field] = fs_trim(strsep(&lists[side][field], ","));
            if (!read_plug(reader, &(struct fs_row){.fields = fields[side], .count = 2},
                           (const int[]){0, 1, -1}, &cable.ends[side], error))
                return false;
        }
        if (!fs_reader_cable(reader, &cable, error))
            return false;
    }
    return true;
}

static bool read_rows(struct fs_fabric_reader *reader, struct fs_textfile *file,
                      struct fs_table *table, struct fs_error *error)
{
    bool found;
    if (!fs_table_seek(table, is_header, &found, error))
        return false;
    if (!found)
        return FS_FAIL(error,
                       "%s is not the output of ibnetdiscover (run it without -p or -l), dump_fts "
                       "or ibroute, nor a table under the header a,a_port,b,b_port",
                       fs_textfile_name(file));
    int columns[2][FIELDS] = {{0}};
    bool netbox = false;
    struct fs_row row;
    while (fs_table_next(table, &row, error)) {
        if (row.count == 0)
            return true;
        struct fs_cable cable = {0};
        if (is_header(&row, &row)) {
            for (int i = 0; i < 2 * FIELDS; i++)
                columns[i % 2][i / 2] = fs_row_find(&row, headings[i % 2][i / 2]);
            netbox = fs_row_find(&row, "terminationa") >= 0 && columns[0][ADDRESS] < 0;
        } else if (netbox) {
            if (!read_netbox_row(reader, &row, columns, error))
                return fs_textfile_blame(file, row.line, error);
        } else if (!read_plug(reader, &row, columns[0], &cable.ends[0], error) ||
                   !read_plug(reader, &row, columns[1], &cable.ends[1], error) ||
                   !fs_reader_cable(reader, &cable, error)) {
            return fs_textfile_blame(file, row.line, error);
        }
    }
    return false;
}

bool fs_read_cable_table(struct fs_fabric_reader *reader, struct fs_textfile *file,
                         struct fs_error *error)
{
    struct fs_table *table = fs_table_create(file, error);
    bool done = table && read_rows(reader, file, table, error);
    fs_table_destroy(table);
    return done;
}

/* As Linux names a card or its interface. Switches have swp1, Ethernet1, Eth1/1 or a number. */
static bool is_host_port(const char *port)
{
    static const char *const prefixes[] = {"eth",   "en",    "ib",  "mlx",  "rxe", "roce", "bnxt",
                                           "ionic", "irdma", "hfi", "rdma", "nic", "rail", "bond"};
    for (size_t i = 0; i < FS_COUNT(prefixes); i++)
        if (strncmp(port, prefixes[i], strlen(prefixes[i])) == 0)
            return !strchr(port, '/') && strncmp(port, "ethernet", 8) != 0;
    return false;
}

/* The table does not say which devices are hosts. A run's own ports settle it later. */
bool fs_finish_cable_tables(struct fs_fabric *fabric, struct fs_error *error)
{
    uint32_t *cables = calloc(fabric->device_count + 1, sizeof *cables);
    if (!cables)
        return FS_NO_MEMORY(error);
    for (uint32_t way = 0; way < 2 * fabric->cable_count; way++)
        cables[fs_way_from(fabric, way)->device]++;
    for (uint32_t way = 0; way < 2 * fabric->cable_count; way++) {
        const struct fs_plug *plug = fs_way_from(fabric, way);
        struct fs_device *device = &fabric->devices[plug->device];
        bool far_end_is_lone = cables[fs_way_to(fabric, way)->device] == 1;
        if (!device->guid &&
            (cables[plug->device] > 1 ? far_end_is_lone || !is_host_port(plug->port)
                                      : far_end_is_lone && !is_host_port(plug->port)))
            device->is_switch = true;
    }
    free(cables);
    return true;
}
