/* The three ways into a switch. */
#ifndef FS_SWITCHES_ACCESS_H
#define FS_SWITCHES_ACCESS_H

#include "base/options.h"
#include "switches/say.h"
#include "switches/view.h"

struct fs_access_options {
    const char *snmp, *gnmi;
    bool infiniband;
    const char *map, *netrc, *ca, *cert, *key, *hca;
    bool insecure;
    double timeout;
    int64_t parallel;
};

extern const struct fs_option fs_access_option_table[];

struct fs_target {
    char address[FS_DEVICE_NAME_SIZE]; /* as the user gave it */
    char name[FS_DEVICE_NAME_SIZE];    /* as in the fabric */
    uint64_t guid;                     /* this and the LID are InfiniBand's */
    uint16_t lid;
    char problem[FS_PROBLEM_SIZE]; /* why discovery could not read it */
};

struct fs_access;

struct fs_request {
    const struct fs_access *access;
    const struct fs_target *target;
    unsigned subjects;
    uint64_t deadline;
};

/* Runs in a worker. The error need not name the switch, and must hold no secret. */
typedef bool fs_switch_reader(const struct fs_request *request, struct fs_view *view,
                              struct fs_error *error);

struct fs_way_in {
    const char *name;
    int64_t parallel;      /* the default */
    void (*prepare)(void); /* once, before any worker; may be NULL */
    fs_switch_reader *read;

    /* For a way that finds the switches itself; it runs in a worker. Else NULL. */
    bool (*explore)(const struct fs_access *access, struct fs_fabric *fabric,
                    struct fs_error *error);
};

extern const struct fs_way_in fs_snmp, fs_gnmi, fs_infiniband;

struct fs_access {
    const struct fs_access_options *options;
    const struct fs_way_in *way;
    struct fs_switch_map map;
    struct fs_target *targets;
    size_t target_count, parallel;
    bool hurried; /* a sweep waits for the discovery, which must then neither linger nor fail */
};

/* Fills all but `hurried`, which the caller sets, and asks nothing of any switch. Clear it in any
 * case. */
bool fs_access_open(struct fs_access *access, const struct fs_access_options *options,
                    struct fs_error *error);
void fs_access_clear(struct fs_access *access);

/* The fs_work that answers a struct fs_request with a view. */
bool fs_access_read(const void *request, FILE *result, struct fs_error *error);

#endif
