/* The options of fabsweep-run. Every rank parses them, so NCCL's variables may differ by host. */
#ifndef FS_MPI_SETTINGS_H
#define FS_MPI_SETTINGS_H

#include "engine/transport.h"
#include "verdict/verdict.h"

enum fs_transport_kind {
    FS_TRANSPORT_RDMA,
    FS_TRANSPORT_TCP,
};

struct fs_settings {
    const char *db, *label;
    bool cables, no_trace;
    int transport;   /* enum fs_transport_kind */
    double duration; /* 0 for adaptive windows */
    int pattern;     /* enum fs_traffic_pattern */
    int64_t senders;
    bool quick;
    const char *nodes, *partners, *exclude;
    double soak, max_time;
    int64_t rails_at_once, max_pairs;
    const char *rail_map, *counter_map;
    bool allow_busy;

    bool self_test;  /* `db` is then NULL unless it was given */
    bool needs_gpus; /* else a self-test takes them where there are any */

    bool resume;
    int64_t run;
    const char *lost;
    double node_timeout, start_timeout;
    bool supervised;

    bool check, strict, capture, dry_run, json;
    double watch;

    int address_family, relaxed_ordering, ece; /* as parsed; see `engine` */
    struct fs_facts origins; /* by option: the value and source of each that NCCL has too, if set */
    struct fs_transport_options engine;
    struct fs_verdict_options verdict;
};

extern const struct fs_command fs_run_command;

bool fs_settings_parse(int argc, char *const *argv, struct fs_settings *settings,
                       struct fs_arguments *arguments, struct fs_error *error);

const struct fs_transport *fs_settings_transport(const struct fs_settings *settings);

/* The most peers that a port meets in one step. */
unsigned fs_settings_seats(const struct fs_settings *settings);

/* Stores them under their option names. False only when out of memory. */
bool fs_settings_record(const struct fs_settings *settings, struct fs_facts *facts);

/* Fails if one that shapes results differs from what a run has stored. */
bool fs_settings_match(const struct fs_settings *settings, const struct fs_run *run,
                       struct fs_error *error);

#endif
