/* SuperBench's ib-traffic: rounds of perftest, with a value for each pair and local rank. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/importer.h"
#include "text/kinds.h"

#define COMMAND "command prefix:"

struct pair {
    uint32_t round;
    uint16_t server, client; /* lines of the hostfile */
};

struct traffic {
    struct fs_names hosts;
    enum {
        BEFORE,
        IN_CONFIG,
        BETWEEN,
        IN_RESULTS
    } part;
    struct pair *pairs;
    size_t pair_count, pair_capacity, pairs_read;
    uint32_t rounds, rounds_read;
    size_t rails;
    bool has_command, server_sends;
};

static bool opens_with(const char *line, const char *start)
{
    return strncasecmp(line, start, strlen(start)) == 0;
}

static bool read_hosts(struct fs_textfile *file, struct fs_names *hosts, struct fs_error *error)
{
    for (char *line; fs_textfile_next(file, &line, error);) {
        if (!line)
            return true;
        line = fs_trim(line);
        line[strcspn(line, " \t#")] = '\0';
        if (!*line)
            continue;
        if (fs_names_find(hosts, line) >= 0)
            fs_error_set(error, "host %.60s is listed twice", line);
        else if (hosts->count == FS_MAX_NODES)
            fs_error_set(error, "the limit is %d hosts", FS_MAX_NODES);
        else if (fs_name_check(line, FS_NAME_SIZE, error) &&
                 (fs_names_add(hosts, line) >= 0 || FS_NO_MEMORY(error)))
            continue;
        return fs_textfile_blame(file, fs_textfile_line(file), error);
    }
    return false;
}

static bool read_hostfile(const struct fs_import *import, struct fs_names *hosts,
                          struct fs_error *error)
{
    if (!import->options->hostfile)
        return FS_FAIL(error,
                       "%s is SuperBench's ib-traffic, which has no host names; give the hostfile "
                       "that it ran with as --hostfile",
                       fs_textfile_name(import->file));
    struct fs_textfile *file =
        fs_textfile_open(import->options->hostfile, FS_MAX_CONFIG_SIZE, error);
    bool done = file && read_hosts(file, hosts, error);
    fs_textfile_close(file);
    return done &&
           (hosts->count > 0 || FS_FAIL(error, "%s names no host", import->options->hostfile));
}

/* -b, alone or among other flags that take no value. */
static bool is_bidirectional_flag(const char *word)
{
    return strcmp(word, "--bidirectional") == 0 ||
           (word[0] == '-' && !word[1 + strspn(word + 1, "abeFNRz")] && strchr(word, 'b'));
}

static bool take_command(struct fs_import *import, struct traffic *traffic, char *command,
                         struct fs_error *error)
{
    if (traffic->has_command)
        return FS_FAIL(error, "the file holds a second run; import each alone");
    traffic->has_command = true;
    bool bits = false;
    char *rest;
    for (char *word = strtok_r(command, " \t,;\"'", &rest); word;
         word = strtok_r(NULL, " \t,;\"'", &rest)) {
        const char *program = basename(word);
        if (opens_with(program, "ib_") && strcasestr(program, "_lat"))
            return FS_FAIL(error,
                           "SuperBench ran %.40s, which gives latencies only; import needs rates",
                           program);
        if (opens_with(program, "ib_read_") || opens_with(word, "--reversed"))
            traffic->server_sends = !traffic->server_sends;
        if (is_bidirectional_flag(word))
            fs_import_set_duplex(import, FS_DUPLEX_SUM);
        bits |= opens_with(word, "--report_gbit");
    }
    return fs_import_unit(import, bits ? "--report_gbits: Gb/s" : "perftest: MiB/s", error);
}

static bool take_host_number(const struct traffic *traffic, char *text, uint16_t *host,
                             struct fs_error *error)
{
    uint32_t number;
    if (!fs_import_index(fs_trim(text), "host", (uint32_t)traffic->hosts.count, &number, error))
        return FS_FAIL(error, "%s; is this the hostfile of the run?", error->text);
    *host = (uint16_t)number;
    return true;
}

static bool take_config(struct traffic *traffic, char *line, struct fs_error *error)
{
    if (traffic->rounds == FS_MAX_IMPORT_STEPS)
        return FS_FAIL(error, "the limit is %d rounds", FS_MAX_IMPORT_STEPS);
    /* A spreadsheet pads every row to the width of the widest. */
    for (size_t length = strlen(line); length > 0 && line[length - 1] == ',';)
        line[--length] = '\0';
    if (!*line)
        return true;
    char *rest;
    for (char *text = strtok_r(line, ";", &rest); text; text = strtok_r(NULL, ";", &rest)) {
        char *comma = strchr(text, ',');
        if (!comma)
            return FS_FAIL(error, "expected pairs like 0,1;2,3; and not '%.40s'", text);
        *comma = '\0';
        struct pair pair = {.round = traffic->rounds};
        if (!take_host_number(traffic, text, &pair.server, error) ||
            !take_host_number(traffic, comma + 1, &pair.client, error))
            return false;
        if (!FS_RESERVE(traffic->pairs, traffic->pair_capacity, traffic->pair_count + 1))
            return FS_NO_MEMORY(error);
        traffic->pairs[traffic->pair_count++] = pair;
    }
    traffic->rounds++;
    return true;
}

static bool take_pair(struct fs_import *import, struct traffic *traffic, struct pair pair,
                      char *values, struct fs_error *error)
{
    uint16_t server, client;
    if (!fs_import_node(import, traffic->hosts.names[pair.server], &server, error) ||
        !fs_import_node(import, traffic->hosts.names[pair.client], &client, error))
        return false;
    size_t rail = 0;
    char *rest;
    for (char *text = strtok_r(values, " \t", &rest); text; text = strtok_r(NULL, " \t", &rest)) {
        if (rail == FS_MAX_RAILS)
            return FS_FAIL(error, "a pair has more than %d values", FS_MAX_RAILS);
        struct fs_imported_cell cell = {.slowest_gbps = NAN,
                                        .line = (uint32_t)fs_textfile_line(import->file),
                                        .step = pair.round,
                                        .src = traffic->server_sends ? server : client,
                                        .dst = traffic->server_sends ? client : server,
                                        .rail = (uint8_t)rail++};
        bool failed = strtod(text, NULL) == -1;
        if (!fs_import_rate(import, failed ? fs_status_names[FS_STATUS_FAILED] : text, "", &cell,
                            error) ||
            !fs_import_add(import, &cell, error))
            return false;
    }
    if (traffic->rails == 0)
        traffic->rails = rail;
    return (rail > 0 && rail == traffic->rails) ||
           FS_FAIL(error, "a pair has %zu values where the first has %zu", rail, traffic->rails);
}

static bool is_in_round(const struct traffic *traffic)
{
    return traffic->pairs_read < traffic->pair_count &&
           traffic->pairs[traffic->pairs_read].round == traffic->rounds_read;
}

/* A comma ends each pair, so a last value that was cut short shows. */
static bool take_results(struct fs_import *import, struct traffic *traffic, char *line,
                         struct fs_error *error)
{
    for (char *comma; is_in_round(traffic) && (comma = strchr(line, ',')); line = comma + 1) {
        *comma = '\0';
        if (!take_pair(import, traffic, traffic->pairs[traffic->pairs_read++], line, error))
            return false;
    }
    bool complete = !is_in_round(traffic) && !line[strspn(line, ", \t")];
    traffic->rounds_read++;
    return complete || FS_FAIL(error,
                               "expected the results of round %u's pairs under config:, each "
                               "ended by a comma",
                               traffic->rounds_read);
}

static bool take_line(struct fs_import *import, struct traffic *traffic, char *line,
                      struct fs_error *error)
{
    bool numbers = isdigit((unsigned char)line[*line == '-']);
    if (opens_with(line, COMMAND))
        return take_command(import, traffic, line + strlen(COMMAND), error);
    if (opens_with(line, "config:") && traffic->part != BEFORE)
        return FS_FAIL(error, "the file holds a second run; import each alone");
    if (opens_with(line, "config:"))
        traffic->part = IN_CONFIG;
    else if (opens_with(line, "config end"))
        traffic->part = BETWEEN;
    else if (opens_with(line, "results") && traffic->part != BEFORE)
        traffic->part = IN_RESULTS;
    else if (traffic->part == IN_CONFIG && *line && *line != '#')
        return take_config(traffic, line, error);
    else if (traffic->part == IN_RESULTS && numbers)
        return take_results(import, traffic, line, error);
    return true;
}

static bool read_traffic(struct fs_import *import, struct traffic *traffic, struct fs_error *error)
{
    import->steps_given = true;
    import->numbers.mark = FS_DECIMAL_POINT;
    if (!FS_IMPORT_SAY(import, error, "rate",
                       "perftest's average, with a rail for each local rank") ||
        !fs_import_unit(import, "", error))
        return false;
    char *line;
    do {
        if (!fs_textfile_next(import->file, &line, error))
            return false;
        if (line && !take_line(import, traffic, fs_trim(line), error))
            return fs_import_blame(import, error);
    } while (line);
    if (traffic->rounds_read < traffic->rounds) {
        fs_error_set(error, "the results end after %u of %u rounds; is the file cut short?",
                     traffic->rounds_read, traffic->rounds);
        return fs_import_blame(import, error);
    }
    return FS_IMPORT_SAY(import, error, "direction", "%s of each pair sends%s",
                         traffic->server_sends ? "the first host (the server)"
                                               : "the second host (the client)",
                         traffic->has_command ? "" : ", assumed: the file lacks its command") &&
           FS_IMPORT_SAY(import, error, "steps", "the pairs of one round ran together");
}

bool fs_import_superbench(struct fs_import *import, bool *found, struct fs_error *error)
{
    const char *head = fs_textfile_head(import->file);
    *found = fs_find_line(head, COMMAND) ||
             (fs_find_line(head, "config:") &&
              (fs_find_line(head, "results:") || fs_find_line(head, "config end")));
    if (!*found)
        return true;
    import->tally.format = "superbench";
    struct traffic traffic = {.hosts.any_case = true};
    bool done =
        read_hostfile(import, &traffic.hosts, error) && read_traffic(import, &traffic, error);
    fs_names_clear(&traffic.hosts);
    free(traffic.pairs);
    return done;
}
