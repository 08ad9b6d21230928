/* A node,switch table, which may say the rail or the device that each row means. */
#include "text/table.h"
#include "topology/leaf_file_map.h"

#define NODE_HEADINGS "node|nodes|nodename|host|hosts|hostname|server"
#define LEAF_HEADINGS "switch|switchname|leaf|leafname|leafswitch|tor|torswitch"
#define DEVICE_HEADINGS "device|dev|hca|nic|ibdev|rdmadevice|interface"
#define RAIL_HEADINGS "rail|railid|railindex|railnumber"

/* Split at blanks, a title such as "Node to switch map" has one field under it. */
static bool is_header(const struct fs_row *row, const struct fs_row *next)
{
    return next->count != 1 && fs_row_find(row, NODE_HEADINGS) >= 0 &&
           fs_row_find(row, LEAF_HEADINGS) >= 0;
}

static bool is_bare_pair(const struct fs_row *row, const struct fs_row *next)
{
    return row->count == 2 && (next->count == 2 || row->ordinal == 0);
}

static bool read_rows(struct fs_leaf_map *map, struct fs_textfile *file, struct fs_table *table,
                      struct fs_error *error)
{
    bool headed, found = true;
    if (!fs_table_seek(table, is_header, &headed, error) ||
        (!headed && !fs_table_seek(table, is_bare_pair, &found, error)))
        return false;
    if (!found)
        return FS_FAIL(
            error,
            "%s is neither Slurm's topology.conf or topology.yaml nor a table with the columns "
            "node,switch",
            fs_textfile_name(file));
    int node = 0, leaf = 1, port = -1;
    size_t width = 2;
    struct fs_row row;
    while (fs_table_next(table, &row, error)) {
        if (row.count == 0)
            return true;
        if (is_header(&row, &row)) {
            node = fs_row_find(&row, NODE_HEADINGS);
            leaf = fs_row_find(&row, LEAF_HEADINGS);
            /* A device means the same in every run, which a rail's number does not. */
            port = fs_row_find(&row, DEVICE_HEADINGS);
            if (port < 0)
                port = fs_row_find(&row, RAIL_HEADINGS);
            width = row.count;
            continue;
        }
        const char *hosts = fs_row_field(&row, node);
        if (!headed && row.ordinal == 0 &&
            fs_row_find(&row, DEVICE_HEADINGS "|" RAIL_HEADINGS) >= 0)
            fs_error_set(error, "the table names ports, and has no column of switches");
        else if (row.count > width)
            fs_error_set(error,
                         "the row has %zu fields where %zu were expected; quote a host "
                         "list that holds commas",
                         row.count, width);
        else if (!*hosts || !*fs_row_field(&row, leaf))
            fs_error_set(error, "the row needs both a node and a switch");
        else if (fs_leaf_map_add_port(map, hosts, fs_row_field(&row, port),
                                      fs_row_field(&row, leaf), error))
            continue;
        return fs_textfile_blame(file, row.line, error);
    }
    return false;
}

bool fs_leaf_file_read_table(struct fs_leaf_map *map, struct fs_textfile *file,
                             struct fs_error *error)
{
    struct fs_table *table = fs_table_create(file, error);
    bool done = table && read_rows(map, file, table, error);
    fs_table_destroy(table);
    return done;
}
