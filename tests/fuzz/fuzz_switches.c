/* A switch's reply, by gNMI or as SNMP's cells, on its way to cabling and samples. */
#include "fuzz.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "switches/cabling.h"
#include "switches/gnmi_wire.h"
#include "switches/netrc.h"
#include "switches/snmp_tables.h"
#include "switches/tracker.h"
#include "topology/fabric_json.h"

static struct fs_switch_map map;
static struct fs_error error;

static bool read_gnmi(const uint8_t *data, size_t size, struct fs_view *view)
{
    struct fs_gnmi_leaves leaves = {.map = &map, .view = view};
    struct fs_gnmi_reply reply = {.leaves = &leaves};
    bool done = fs_gnmi_feed(&reply, data, size / 2, &error) &&
                fs_gnmi_feed(&reply, data + size / 2, size - size / 2, &error);
    free(reply.pending);
    return fs_gnmi_finish(&leaves, done, &error);
}

/* A line is a column's number, a type, an index and a value, with blanks between. */
static bool read_snmp(char *text, struct fs_view *view)
{
    size_t count;
    struct fs_snmp_column *columns =
        fs_snmp_columns(&map, FS_SUBJECT_COUNTERS | FS_SUBJECT_OPTICS | FS_SUBJECT_CABLING, &count);
    struct fs_snmp_tables tables = {.map = &map, .view = view};
    bool done = columns != NULL;
    for (char *line; done && (line = strsep(&text, "\n"));) {
        size_t column = strtoul(line, &line, 10) % count;
        struct fs_snmp_cell cell = {.type = (enum fs_cell_type)(strtoul(line, &line, 10) % 4)};
        line += *line == ' ';
        FS_COPY(cell.index, strsep(&line, " "));
        FS_COPY(cell.bytes, line);
        cell.length = strlen(cell.bytes);
        cell.count = strtoull(cell.bytes, NULL, 10);
        cell.level = (double)(int64_t)cell.count;
        done = fs_snmp_take(&tables, &columns[column], &cell, &error);
    }
    free(columns);
    return fs_snmp_finish(&tables, done, &error);
}

static void use(struct fs_view views[2])
{
    struct fs_target targets[2] = {{.address = "10.0.0.1"}, {.address = "10.0.0.2"}};
    struct fs_fabric fabric = {0}, again = {0};
    REQUIRE(fs_join_cabling(targets, views, 2, &fabric, &error));
    json_t *document = fs_fabric_json(&fabric);
    REQUIRE(document && fs_fabric_from_json(document, &again, &error));
    json_decref(document);
    fs_fabric_clear(&fabric);
    fs_fabric_clear(&again);

    struct fs_watched watched = {0};
    struct fs_samples samples = {0};
    struct fs_tracker tracker = {0};
    REQUIRE(fs_watched_add_switch(&watched, "a") == 0);
    for (int i = 0; i < 3; i++)
        REQUIRE(fs_tracker_take(&tracker, &views[i % 2], &watched, &samples));
    fs_tracker_clear(&tracker);
    fs_watched_clear(&watched);
    free(samples.items);
}

static void read_files(const uint8_t *data, size_t size)
{
    struct fs_login login;
    fs_netrc_find(as_file(data, size), "a", &login, &error);
    struct fs_switch_map own = {0};
    fs_switch_map_load(&own, as_file(data, size), &error);
    const char *last = own.rows[own.count - 1].pattern;
    struct fs_captures captures;
    fs_row_matches(&own.rows[own.count - 1], last, &captures);
    uint8_t frame[FS_GNMI_REQUEST_SIZE];
    fs_gnmi_request(last, FS_GNMI_JSON, frame);
    fs_switch_map_clear(&own);
}

/* The first byte chooses. The second view reads a little less, so that the two differ. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    REQUIRE(map.count > 0 || fs_switch_map_load(&map, NULL, &error));
    if (size > 0 && *data == '#')
        read_files(data, size);
    if (size == 0 || *data == '#')
        return 0;
    struct fs_view views[2] = {{.head.clock = 1}, {.head.clock = 2}};
    bool done = true;
    for (size_t i = 0; i < 2; i++) {
        size_t length = size - i * size / 8;
        char *text = strndup((const char *)data, length);
        done &= *data == 0 ? read_gnmi(data, length, &views[i]) : read_snmp(text, &views[i]);
        fs_view_settle(&views[i], &map);
        free(text);
    }
    if (done)
        use(views);
    fs_view_clear(&views[0]);
    fs_view_clear(&views[1]);
    return 0;
}
