#include "formats/import_header.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"

#define NAME_WORDS "|host|hostname|node|nodename|name"
#define ADDRESS_WORDS "ip|addr|address|ipaddress"
#define DEVICE_WORDS "device|dev|hca|ibdev|ibdevice|rdmadevice|nic"
#define INTERFACE_WORDS "interface|iface|netdev"

#define BANDWIDTH_WORDS "bw|bandwidth|throughput|goodput|bitrate|busbw|tput"
#define WEAK_RATE_WORDS "rate|speed|value|algbw"
#define EXTREME_WORDS "peak|max|maximum|min|minimum|best|worst|link|algbw|speed"
#define LIMIT_WORDS                                                                             \
    "expected|expect|exp|target|threshold|thresh|limit|nominal|theoretical|baseline|reference|" \
    "ref|spec|rated|line|capacity|cap|goal|required|offered|requested|configured|negotiated|"   \
    "sla|ideal|floor|ceiling|previous|prev"
#define OTHER_QUANTITY_WORDS                                                                   \
    "size|buffer|window|unit|units|slowest|stddev|stdev|std|sd|variance|delta|diff|deviation|" \
    "error|err|loss|drop|retransmit|retrans|msg|message|packet|pps|mpps|percent|pct|ratio|"    \
    "efficiency|util|utilization|utilisation|pass|success|fail|failure|sample|"                \
    "status|" FS_LATENCY_WORDS

/* Words for the two ends that belong together. */
static const char *const families[][2] = {
    {"src", "dst|dest"},  {"source", "destination|dest|target"},
    {"from", "to"},       {"sender", "receiver"},
    {"client", "server"}, {"tx", "rx"}};
#define OWN_FAMILY 0
#define ROLE_FAMILY 4

/* Whether the heading is one of `sides` joined to one of `things`, in either order. */
static bool is_compound(const char *heading, const char *sides, const char *things)
{
    char head[48];
    if (strpbrk(heading, "0123456789"))
        return false; /* at once, since every field of a matrix's first rows comes here */
    size_t length = strlen(heading);
    for (size_t cut = 0; length < sizeof head && cut <= length; cut++) {
        memcpy(head, heading, cut);
        head[cut] = '\0';
        if ((fs_heading_is(head, sides) && fs_heading_is(heading + cut, things)) ||
            (fs_heading_is(heading + cut, sides) && fs_heading_is(head, things)))
            return true;
    }
    return false;
}

static int find_compound(const struct fs_row *row, const char *sides, const char *things)
{
    for (size_t i = 0; i < row->count; i++)
        if (is_compound(row->fields[i], sides, things))
            return (int)i;
    return -1;
}

bool fs_heading_names_side(const char *heading, enum fs_pair_end side)
{
    for (size_t i = 0; i < FS_COUNT(families); i++)
        if (is_compound(heading, families[i][side], NAME_WORDS))
            return true;
    return false;
}

static int find_host(const struct fs_row *row, size_t family, enum fs_pair_end side)
{
    /* "tx" alone heads a rate. */
    bool needs_noun = family == FS_COUNT(families) - 1;
    const char *names = &NAME_WORDS[needs_noun];
    int name = find_compound(row, families[family][side], names);
    int address = find_compound(row, families[family][side], ADDRESS_WORDS);
    /* A name at one end and an address at the other would make two nodes of each host. */
    bool other_is_named = find_compound(row, families[family][!side], names) >= 0;
    return name >= 0 && (other_is_named || address < 0) ? name : address;
}

/* Of any family, but not the column `taken`. */
static int find_any_host(const struct fs_row *row, enum fs_pair_end side, int taken)
{
    for (size_t family = 0; family < FS_COUNT(families); family++) {
        int column = find_host(row, family, side);
        if (column >= 0 && column != taken)
            return column;
    }
    return -1;
}

static bool is_column_number(const char *text)
{
    return *text && strlen(text) < 6 && !text[strspn(text, "0123456789")];
}

/* The column that an option gives by its heading or its number; -1 if there is none. */
static int find_given(const struct fs_row *row, const char *option)
{
    if (is_column_number(option)) {
        long number = strtol(option, NULL, 10);
        return number <= (long)row->written ? (int)number - 1 : -1;
    }
    for (size_t i = 0; i < row->count; i++)
        if (strcmp(row->fields[i], option) == 0)
            return (int)i;
    return *option ? fs_row_find(row, option) : -1;
}

static bool take_given(const struct fs_row *row, const char *flag, const char *option, int *column,
                       struct fs_error *error)
{
    if (!option || (*column = find_given(row, option)) >= 0)
        return true;
    char names[400] = "";
    for (size_t i = 0, length = 0; i < row->count && length < sizeof names; i++)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s'%.40s'",
                                   i ? ", " : "", row->fields[i]);
    return FS_FAIL(error, "--%s %.60s is none of the columns %s", flag, option, names);
}

static bool has_number(const struct fs_row *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (fs_import_is_number(row->fields[i]))
            return true;
    return false;
}

/* A title such as "From A to B" has the words too, but no columns under them. */
bool fs_list_is_header(const struct fs_row *row, const struct fs_row *next, const void *options)
{
    const struct fs_import_options *given = options;
    int src = find_any_host(row, FS_END_SRC, -1), dst = find_any_host(row, FS_END_DST, -1);
    if ((src < 0 || dst < 0) && given->src_column && given->dst_column && !has_number(row) &&
        (has_number(next) || row->written == next->written) && row->count > 2) {
        src = find_given(row, given->src_column);
        dst = find_given(row, given->dst_column);
        if (is_column_number(given->src_column) && row->written != next->written)
            return false;
    }
    return src >= 0 && dst >= 0 && src != dst &&
           (fs_row_find(row, "src") >= 0 || next->written > (size_t)FS_MAX(src, dst));
}

static bool is_host(const char *field)
{
    return *field && !fs_import_is_number(field);
}

/* As mlx5_0, ib0 and rocep12s0 do. */
static bool looks_like_device(const char *field)
{
    size_t length = strlen(field);
    return length > 0 && isalpha((unsigned char)*field) &&
           isdigit((unsigned char)field[length - 1]) && !strchr(field, ' ');
}

static bool is_result(const char *field)
{
    return fs_import_is_number(field) || fs_import_status(field) > 0 ||
           fs_heading_is(field, "nan|na|null") ||
           (isdigit((unsigned char)*field) && fs_rate_unit(field) != 0);
}

static bool has_device(const struct fs_row *row)
{
    return looks_like_device(fs_row_field(row, 2)) &&
           (row->count == 3 || (row->count == 4 && is_result(row->fields[3])));
}

/* Only the first row may be one, since a bad row above it would pass for a title. */
bool fs_list_is_bare_row(const struct fs_row *row, const struct fs_row *next, const void *options)
{
    const struct fs_import_options *given = options;
    if (row->ordinal > 0 || row->count < 3)
        return false;
    if (given->src_column && given->dst_column && is_column_number(given->src_column))
        return has_number(row) || has_device(row);
    if (!is_host(row->fields[0]) || !is_host(row->fields[1]))
        return false;
    /* Three names may head a matrix, whose next row has a number where a list has a host. */
    if (has_device(row))
        return row->count == 4 || (has_device(next) && is_host(next->fields[1]));
    return is_result(row->fields[2]) &&
           (row->count == 3 || (row->count == 4 && fs_rate_unit(row->fields[3]) != 0));
}

static bool find_hosts(const struct fs_row *row, const struct fs_import_options *options,
                       struct fs_list_header *header, struct fs_error *error)
{
    int *src = &header->columns[FS_COLUMN_SRC], *dst = &header->columns[FS_COLUMN_DST];
    bool given = options->src_column || options->dst_column;
    int chosen = -1;
    for (size_t family = 0; family < FS_COUNT(families) && chosen != OWN_FAMILY; family++) {
        int from = find_host(row, family, FS_END_SRC), to = find_host(row, family, FS_END_DST);
        if (from < 0 || to < 0)
            continue;
        if (chosen >= 0 && !(options->src_column && options->dst_column))
            return FS_FAIL(error,
                           "the pair may be '%.40s' and '%.40s', or '%.40s' and '%.40s'; give "
                           "--src-column and --dst-column",
                           row->fields[*src], row->fields[*dst], row->fields[from],
                           row->fields[to]);
        chosen = (int)family;
        *src = from;
        *dst = to;
    }
    if (chosen < 0) {
        *src = find_any_host(row, FS_END_SRC, -1);
        *dst = find_any_host(row, FS_END_DST, *src);
    }
    header->by_role = chosen == ROLE_FAMILY && !given;
    return true;
}

/* Naming the usual receiver as the sender turns the pair round, devices and all. */
static bool apply_host_options(const struct fs_row *row, const struct fs_import_options *options,
                               struct fs_list_header *header, struct fs_error *error)
{
    int *src = &header->columns[FS_COLUMN_SRC], *dst = &header->columns[FS_COLUMN_DST];
    int from = -1, to = -1;
    if (!take_given(row, "src-column", options->src_column, &from, error) ||
        !take_given(row, "dst-column", options->dst_column, &to, error))
        return false;
    if ((from >= 0 && from == *dst) || (to >= 0 && to == *src) ||
        (from >= 0 && is_compound(fs_row_field(row, from), "server|dst", ADDRESS_WORDS))) {
        int host = *src, device = header->devices[FS_END_SRC];
        *src = *dst;
        *dst = host;
        header->devices[FS_END_SRC] = header->devices[FS_END_DST];
        header->devices[FS_END_DST] = device;
    }
    *src = from >= 0 ? from : *src;
    *dst = to >= 0 ? to : *dst;
    return *src != *dst || FS_FAIL(error, "--src-column and --dst-column name the same column");
}

static bool apply_device_option(const struct fs_row *row, const char *option,
                                struct fs_list_header *header, struct fs_error *error)
{
    int column = -1;
    if (!option)
        return true;
    if (strcmp(option, "none") != 0 && !take_given(row, "device-column", option, &column, error))
        return false;
    header->devices[FS_END_SRC] = header->devices[FS_END_DST] = column;
    return true;
}

static void find_devices(const struct fs_row *row, struct fs_list_header *header)
{
    static const char *const things[] = {DEVICE_WORDS, INTERFACE_WORDS};
    int *devices = header->devices;
    for (size_t i = 0; i < FS_COUNT(things) && devices[0] < 0 && devices[1] < 0; i++) {
        for (int side = FS_END_SRC; side <= FS_END_DST; side++) {
            for (size_t family = 0; family < FS_COUNT(families) && devices[side] < 0; family++)
                devices[side] = find_compound(row, families[family][side], things[i]);
            if (devices[side] < 0)
                devices[side] = find_compound(row, things[i], "|name");
        }
    }
    for (int side = FS_END_SRC; side <= FS_END_DST; side++)
        if (devices[side] < 0)
            devices[side] = devices[!side];
}

enum rate_fit {
    NO_RATE,
    LAST_RESORT, /* a peak or a vague word, read only where nothing is better */
    MEASURED,
};

static enum rate_fit rate_fit(const char *heading)
{
    bool has_unit = fs_rate_unit(heading) != 0;
    bool named = fs_heading_mentions(heading, BANDWIDTH_WORDS);
    bool is_amount =
        fs_heading_mentions(heading, "kbytes|mbytes|gbytes|tbytes|kbyte|mbyte|gbyte") &&
        !fs_heading_mentions(heading, "s|sec|second|" WEAK_RATE_WORDS);
    if (fs_heading_mentions(heading, LIMIT_WORDS) ||
        fs_heading_mentions(heading, OTHER_QUANTITY_WORDS) || strchr(heading, '%') ||
        (!named && (is_amount || fs_heading_mentions(heading, "link|port|linkspeed"))))
        return NO_RATE;
    if (!has_unit && !named)
        return fs_heading_mentions(heading, WEAK_RATE_WORDS) ? LAST_RESORT : NO_RATE;
    return fs_heading_mentions(heading, EXTREME_WORDS) ? LAST_RESORT : MEASURED;
}

static bool refuse_without_rate(const struct fs_row *row, struct fs_error *error)
{
    for (size_t i = 0; i < row->count; i++)
        if (fs_rate_unit(row->fields[i]) != 0 ||
            fs_heading_mentions(row->fields[i], BANDWIDTH_WORDS "|" WEAK_RATE_WORDS))
            return FS_FAIL(error,
                           "the header has no column of measured rates: '%.40s' reads as a size, "
                           "a limit or an expectation. If it is measured, give --rate-column",
                           row->fields[i]);
    for (size_t i = 0; i < row->count; i++)
        if (fs_heading_mentions(row->fields[i], FS_LATENCY_WORDS "|usec|us"))
            return FS_FAIL(error, "this list has latencies only, in '%.40s'; import needs rates",
                           row->fields[i]);
    return FS_FAIL(error, "the header has no column of rates; call it gbps, or give --rate-column");
}

static bool find_rate(const struct fs_row *row, const char *option, int *column,
                      struct fs_error *error)
{
    if (option || *column >= 0)
        return take_given(row, "rate-column", option, column, error);
    for (enum rate_fit fit = MEASURED; fit > NO_RATE && *column < 0; fit--) {
        for (size_t i = 0; i < row->count; i++) {
            if (rate_fit(row->fields[i]) != fit)
                continue;
            if (*column >= 0)
                return FS_FAIL(error,
                               "both '%.40s' and '%.40s' could be the rate; choose with "
                               "--rate-column",
                               row->fields[*column], row->fields[i]);
            *column = (int)i;
        }
    }
    return *column >= 0 || refuse_without_rate(row, error);
}

/* Of several, such as the least and the mean, the first that is no extreme. */
static int find_latency(const struct fs_row *row, bool tail)
{
    for (size_t i = 0; i < row->count; i++) {
        const char *heading = row->fields[i];
        if (fs_heading_mentions(heading, FS_LATENCY_WORDS) && !strstr(heading, "99") == !tail &&
            !fs_heading_mentions(heading, LIMIT_WORDS "|" EXTREME_WORDS "|unit|std|stddev|stdev"))
            return (int)i;
    }
    return -1;
}

static void find_latencies(struct fs_import *import, const struct fs_row *row,
                           struct fs_list_header *header)
{
    for (int i = 0; i < 2; i++) {
        int *column = &header->columns[FS_COLUMN_LATENCY + i];
        if (*column < 0)
            *column = find_latency(row, i == 1);
        header->latency_unit[i] = fs_time_unit(fs_row_field(row, *column));
        if (header->latency_unit[i] == 0 && import->options->latency_unit)
            header->latency_unit[i] = fs_time_unit(import->options->latency_unit);
        if (header->latency_unit[i] == 0 && *column >= 0) {
            import->tally.latency_dropped = true;
            *column = -1;
        }
    }
}

static bool find_own_names(const struct fs_row *row, struct fs_list_header *header,
                           struct fs_error *error)
{
    int *columns = header->columns;
    for (int column = 0; column < FS_COLUMN_COUNT; column++) {
        const char *name = fs_column_names[column];
        int at = columns[column] = fs_row_find(row, name);
        struct fs_row rest = {.fields = row->fields + at + 1,
                              .count = row->count - (size_t)(at + 1)};
        if (at >= 0 && fs_row_find(&rest, name) >= 0)
            return FS_FAIL(error, "the header has two columns named %s", name);
    }
    header->exported = columns[FS_COLUMN_STEP] >= 0 && columns[FS_COLUMN_PHASE] >= 0 &&
                       columns[FS_COLUMN_SOURCE] >= 0 && columns[FS_COLUMN_SRC] >= 0;
    if (columns[FS_COLUMN_RAIL] < 0)
        columns[FS_COLUMN_RAIL] = fs_row_find(row, "railid|railindex|railnumber");
    return true;
}

static void find_other_columns(const struct fs_row *row, const struct fs_import_options *options,
                               struct fs_list_header *header)
{
    header->unit = find_compound(row, "unit|units", "|rate|" BANDWIDTH_WORDS);
    header->message_size = fs_row_find(row, "size|sizebytes|msgsize|msgsizebytes|messagesize|"
                                            "messagesizebytes|msgbytes|messagebytes");
    for (size_t i = 0; i < row->count; i++)
        if (strcasecmp(row->fields[i], "#bytes") == 0)
            header->message_size = (int)i;
    if (!options->src_column && !options->dst_column) {
        header->direction = fs_row_find(row, "direction|dir|reverse|reversed");
        header->operation = fs_row_find(row, "test|tool|benchmark|verb|op|operation|testtype");
    }
    header->width = header->required = row->count;
    while (header->required > 0 &&
           fs_heading_is(row->fields[header->required - 1],
                         "note|notes|comment|comments|remark|remarks|error|status|message"))
        header->required--;
}

static void clear_header(struct fs_list_header *header)
{
    *header = (struct fs_list_header){
        .devices = {-1, -1}, .unit = -1, .message_size = -1, .direction = -1, .operation = -1};
    memset(header->columns, -1, sizeof header->columns);
}

bool fs_list_repeats_header(const struct fs_import *import, const struct fs_list_header *header,
                            const struct fs_row *row)
{
    const char *rate = fs_row_field(row, header->columns[FS_COLUMN_GBPS]);
    if (isdigit((unsigned char)*rate) || has_number(row))
        return false;
    /* The nodes "client" and "server" in a row of readings are no header. */
    bool has_rate = import->options->rate_column && *rate && !is_result(rate) &&
                    fs_heading_is(rate, import->unit_heading);
    for (size_t i = 0; !has_rate && i < row->count; i++)
        has_rate = rate_fit(row->fields[i]) != NO_RATE;
    return has_rate && fs_list_is_header(row, row, import->options);
}

static bool take_unit(struct fs_import *import, const char *heading, struct fs_error *error)
{
    bool is_perftest_mib = fs_heading_is(heading, "bwaveragembsec|bwpeakmbsec") &&
                           strstr(heading, "MB/") && !import->options->unit;
    if (!is_perftest_mib)
        return fs_import_unit(import, heading, error);
    return fs_import_unit(import, "MiB/s", error) &&
           FS_IMPORT_SAY(import, error, "unit", "MiB/s, which perftest calls MB/sec");
}

bool fs_list_read_header(struct fs_import *import, const struct fs_row *row,
                         struct fs_list_header *header, struct fs_error *error)
{
    const struct fs_import_options *options = import->options;
    clear_header(header);
    int *columns = header->columns;
    if (!find_own_names(row, header, error) || !find_hosts(row, options, header, error))
        return false;
    find_other_columns(row, options, header);
    if (!header->exported)
        find_devices(row, header);
    if (!apply_host_options(row, options, header, error) ||
        !apply_device_option(row, options->device_column, header, error) ||
        !find_rate(row, options->rate_column, &columns[FS_COLUMN_GBPS], error))
        return false;
    find_latencies(import, row, header);
    const char *rate = fs_row_field(row, columns[FS_COLUMN_GBPS]);
    return FS_IMPORT_SAY(import, error, "rate", "column '%s'", rate) &&
           take_unit(import, rate, error) && fs_import_check_duplex(import, rate, error) &&
           FS_IMPORT_SAY(import, error, "direction", "'%s' sends to '%s'",
                         fs_row_field(row, columns[FS_COLUMN_SRC]),
                         fs_row_field(row, columns[FS_COLUMN_DST]));
}

bool fs_list_assume_header(struct fs_import *import, const struct fs_row *first_row,
                           struct fs_list_header *header, struct fs_error *error)
{
    const struct fs_import_options *options = import->options;
    clear_header(header);
    int *columns = header->columns;
    bool is_oracle = header->empty_is_failure = has_device(first_row);
    header->width = is_oracle ? 4 : first_row->count;
    columns[FS_COLUMN_SRC] = is_oracle ? 1 : 0;
    columns[FS_COLUMN_DST] = is_oracle ? 0 : 1;
    columns[FS_COLUMN_GBPS] = is_oracle ? 3 : 2;
    if (is_oracle)
        header->devices[FS_END_SRC] = header->devices[FS_END_DST] = 2;
    else if (header->width == 4 && !is_result(first_row->fields[3]) &&
             fs_rate_unit(first_row->fields[3]) != 0)
        header->unit = 3;
    else if (header->width > 3 && !options->rate_column)
        return FS_FAIL(error, "the list has %zu columns and no header; give --rate-column",
                       header->width);
    header->required = is_oracle || header->unit >= 0 ? 3 : header->width;
    return apply_host_options(first_row, options, header, error) &&
           apply_device_option(first_row, options->device_column, header, error) &&
           take_given(first_row, "rate-column", options->rate_column, &columns[FS_COLUMN_GBPS],
                      error) &&
           FS_IMPORT_SAY(import, error, "rate", "column %d", columns[FS_COLUMN_GBPS] + 1) &&
           fs_import_unit(import, "", error) &&
           FS_IMPORT_SAY(import, error, "direction", "column %d sends to column %d%s",
                         columns[FS_COLUMN_SRC] + 1, columns[FS_COLUMN_DST] + 1,
                         options->src_column || options->dst_column ? ""
                         : is_oracle ? ", taken as SERVER CLIENT DEVICE RATE (see --src-column)"
                                     : ", assumed (see --src-column)");
}
