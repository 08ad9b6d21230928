#include "switches/access.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "config.h"
#include "switches/workers.h"
#include "text/hostlist.h"
#include "text/textfile.h"

#define AT(field) offsetof(struct fs_access_options, field)

const struct fs_option fs_access_option_table[] = {
    {"snmp", FS_OPTION_TEXT, AT(snmp), "LIST",
     .help = "read these switches by SNMP, as snmp.conf says: leaf[1-8],spine[1-4], or @FILE"},
    {"gnmi", FS_OPTION_TEXT, AT(gnmi), "LIST",
     .help = "read these by gNMI over TLS; each is HOST or HOST:PORT (default port: 9339)"},
    {"infiniband", FS_OPTION_FLAG, AT(infiniband), .help = "read this machine's InfiniBand subnet"},
    {"switch-map", FS_OPTION_TEXT, AT(map), "FILE", .help = "more OIDs and gNMI paths",
     .environment = "FABSWEEP_SWITCH_MAP"},
    {"netrc", FS_OPTION_TEXT, AT(netrc), "FILE",
     .help = "gNMI: logins and passwords (default: ~/.netrc)", .environment = "NETRC"},
    {"ca", FS_OPTION_TEXT, AT(ca), "FILE",
     .help = "gNMI: trust these certificates, in place of the system's",
     .environment = "FABSWEEP_GNMI_CA"},
    {"cert", FS_OPTION_TEXT, AT(cert), "FILE", .help = "gNMI: a client certificate",
     .environment = "FABSWEEP_GNMI_CERT"},
    {"key", FS_OPTION_TEXT, AT(key), "FILE", .help = "gNMI: its key, if that is apart",
     .environment = "FABSWEEP_GNMI_KEY"},
    {"insecure", FS_OPTION_FLAG, AT(insecure), .help = "gNMI: do not check certificates"},
    {"subnet-port", FS_OPTION_TEXT, AT(hca), "CARD[:PORT]",
     .help = "InfiniBand: ask through this port (default: the first active one)",
     .environment = "FABSWEEP_SUBNET_PORT"},
    {"timeout", FS_OPTION_SECONDS, AT(timeout), "TIME",
     "the most that one read of a switch may take", .min = 0.5, .max = 3600, .fallback = "30s"},
    {"parallel", FS_OPTION_INTEGER, AT(parallel), "N",
     "switches read at once (default: 128 by SNMP, 32 by gNMI, 4 on InfiniBand)", .min = 1,
     .max = FS_MAX_WORKERS},
    {0},
};

#ifndef HAVE_SNMP
const struct fs_way_in fs_snmp = {.name = "snmp"};
#endif
#ifndef HAVE_GNMI
const struct fs_way_in fs_gnmi = {.name = "gnmi"};
#endif
#ifndef HAVE_INFINIBAND
const struct fs_way_in fs_infiniband = {.name = "infiniband"};
#endif

static bool choose_way(struct fs_access *access, struct fs_error *error)
{
    const struct fs_access_options *options = access->options;
    if (!!options->snmp + !!options->gnmi + options->infiniband != 1)
        return FS_FAIL(error, "give one of --snmp LIST, --gnmi LIST and --infiniband");
    access->way = options->snmp ? &fs_snmp : options->gnmi ? &fs_gnmi : &fs_infiniband;
    return access->way->read ||
           FS_FAIL(error, "this build has no --%s; install %s, and build fabsweep again",
                   access->way->name,
                   options->snmp ? "libsnmp-dev"
                   : options->gnmi
                       ? "libcurl4-openssl-dev, libprotobuf-c-dev and protobuf-c-compiler"
                       : "libibnetdisc-dev, libibmad-dev and libibumad-dev");
}

/* An IPv6 address stands in brackets, which in a host list would be a range. */
static bool expand(struct fs_hostlist *list, char *text, struct fs_error *error)
{
    char *rest;
    for (char *word = strtok_r(text, " \t\n", &rest); word; word = strtok_r(NULL, " \t\n", &rest)) {
        for (char *at = word, *open = NULL; *at; at++) {
            if (*at == '[')
                open = at;
            if (*at == ']' && open && memchr(open, ':', (size_t)(at - open))) {
                *open = '<';
                *at = '>';
            }
        }
        if (!fs_hostlist_expand(list, word, error))
            return false;
    }
    return true;
}

static bool read_list(struct fs_hostlist *list, const char *given, struct fs_error *error)
{
    if (*given != '@') {
        char *copy = strdup(given);
        bool done = copy ? expand(list, copy, error) : FS_NO_MEMORY(error);
        free(copy);
        return done;
    }
    struct fs_textfile *file = fs_textfile_open(given + 1, FS_MAX_CONFIG_SIZE, error);
    bool done = file != NULL;
    for (char *line; done && (done = fs_textfile_next(file, &line, error)) && line;) {
        line[strcspn(line, "#")] = '\0';
        done = expand(list, fs_trim(line), error) ||
               fs_textfile_blame(file, fs_textfile_line(file), error);
    }
    fs_textfile_close(file);
    return done;
}

static bool add_target(struct fs_access *access, struct fs_names *seen, char *address,
                       struct fs_error *error)
{
    for (char *at = address; (at = strpbrk(at, "<>")); at++)
        *at = *at == '<' ? '[' : ']';
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]%";
    /* Not echoed, since what stands before an @ is a secret. */
    if (address[strspn(address, allowed)] || strlen(address) >= FS_DEVICE_NAME_SIZE)
        return FS_FAIL(error,
                       "switch %zu of the list is not HOST or HOST:PORT; credentials belong in "
                       "snmp.conf or .netrc",
                       access->target_count + 1);
    int number = fs_names_add(seen, address);
    if (number == (int)access->target_count) {
        FS_COPY(access->targets[number].address, address);
        access->target_count++;
    }
    return number >= 0 || FS_NO_MEMORY(error);
}

static bool list_targets(struct fs_access *access, const char *given, struct fs_error *error)
{
    struct fs_hostlist list = {0};
    struct fs_names seen = {.any_case = true};
    bool done = read_list(&list, given, error);
    if (done && (list.count == 0 || list.count > FS_MAX_SWITCHES))
        done = FS_FAIL(error, "--%s takes from 1 to %d switches, and was given %zu",
                       access->way->name, FS_MAX_SWITCHES, list.count);
    if (done && !(access->targets = calloc(list.count, sizeof *access->targets)))
        done = FS_NO_MEMORY(error);
    for (size_t i = 0; done && i < list.count; i++)
        done = add_target(access, &seen, list.names[i], error);
    fs_names_clear(&seen);
    fs_hostlist_clear(&list);
    return done;
}

static bool check_files(const struct fs_access_options *options, struct fs_error *error)
{
    const char *const paths[] = {options->netrc, options->ca, options->cert, options->key};
    for (size_t i = 0; options->gnmi && i < FS_COUNT(paths); i++)
        if (paths[i] && access(paths[i], R_OK) != 0)
            return FS_FAIL(error, "cannot read %s: %s", paths[i], strerror(errno));
    return true;
}

bool fs_access_open(struct fs_access *access, const struct fs_access_options *options,
                    struct fs_error *error)
{
    access->options = options;
    const char *list = options->snmp ? options->snmp : options->gnmi;
    if (!choose_way(access, error) || !check_files(options, error) ||
        !fs_switch_map_load(&access->map, options->map, error) ||
        (list && !list_targets(access, list, error)))
        return false;
    access->parallel = (size_t)(options->parallel ? options->parallel : access->way->parallel);
    if (access->way->prepare)
        access->way->prepare();
    return true;
}

void fs_access_clear(struct fs_access *access)
{
    fs_switch_map_clear(&access->map);
    free(access->targets);
}

bool fs_access_read(const void *context, FILE *result, struct fs_error *error)
{
    const struct fs_request *request = context;
    struct fs_view view = {.head.subjects = request->subjects};
    uint64_t started = fs_now();
    bool done = request->access->way->read(request, &view, error);
    if (done) {
        /* Optics come last and only at times, so a reader marks the end of the counters. */
        view.head.clock = started + ((view.head.clock ? view.head.clock : fs_now()) - started) / 2;
        view.head.at = fs_wall_time() - fs_seconds(fs_now() - view.head.clock);
        fs_view_settle(&view, &request->access->map);
        fs_view_write(&view, result);
    }
    fs_view_clear(&view);
    return done;
}
