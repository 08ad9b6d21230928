/* What a run means. Verdicts are derived and never stored, so a better rule improves old runs. */
#ifndef FS_VERDICT_VERDICT_H
#define FS_VERDICT_VERDICT_H

#include "base/options.h"
#include "model/run.h"
#include "topology/leaf_names.h"
#include "verdict/cables.h"
#include "verdict/kinds.h"
#include "verdict/pattern.h"

enum fs_baseline_rule {
    FS_BASELINE_AUTO, /* the run's own rule, else the robust one */
    FS_BASELINE_ROBUST,
    FS_BASELINE_MEAN,
};

/* Zero or NULL falls back on the run's own setting of that name, then on the default. */
struct fs_verdict_options {
    double threshold; /* percent */
    int baseline;     /* enum fs_baseline_rule */
    double expect_gbps;
    int64_t expect_nodes, expect_rails;
    const char *topology;   /* a path; fs_verdict_load applies it to the nodes' `leaf` */
    struct fs_paths fabric; /* likewise, in place of the run's own cabling */
};

extern const struct fs_option fs_verdict_option_table[];

/* `given` (which may be NULL) with those fallbacks filled in, but for `topology`. */
struct fs_verdict_options fs_verdict_options_resolve(const struct fs_verdict_options *given,
                                                     const struct fs_run *run);

enum fs_finding_list {
    FS_STRAGGLERS,
    FS_SUSPECTS,
    FS_FABRIC,
    FS_SETUP,
    FS_NOTES,
    FS_FINDING_LIST_COUNT,
};

enum fs_direction {
    FS_DIRECTION_NONE,
    FS_DIRECTION_TX,
    FS_DIRECTION_RX,
    FS_DIRECTION_BOTH,
};

enum fs_verdict_status {
    FS_VERDICT_HEALTHY,
    FS_VERDICT_STRAGGLERS,
    FS_VERDICT_ATTENTION,
};

extern const char *const fs_finding_list_names[FS_FINDING_LIST_COUNT];
extern const char *const fs_direction_names[4];
extern const char *const fs_verdict_status_names[3];

#define FS_MAX_EVIDENCE 12

#define FS_MAX_HOST_SUSPECTS 16

/* Parts of the node's tree. A part stands for its link, or with `turn` for what it forwards. */
struct fs_finding_inside {
    struct {
        uint16_t part;
        bool turn;
    } items[FS_MAX_HOST_SUSPECTS];
    size_t count;
    bool ambiguous; /* the fault is in one of them, and nothing tells them apart */
};

struct fs_finding {
    enum fs_finding_list list;
    enum fs_kind kind;
    int node, rail;     /* FS_NONE where it is about no single one */
    int peer;           /* the far end of a path, or FS_NONE */
    uint32_t far_rails; /* a bit for each, in a finding about traffic between rails */
    enum fs_direction direction;
    double gbps, baseline_gbps; /* NAN where unknown */
    double began_at, ended_at;  /* Unix seconds, by the switches' counters; 0 where unknown */
    enum fs_cause cause;        /* FS_CAUSE_NONE unless something observed supports it */
    char recorded_cause[FS_CAUSE_SIZE];
    char summary[FS_DETAIL_SIZE];
    char next_step[FS_DETAIL_SIZE];
    char part[FS_DETAIL_SIZE]; /* as a technician finds it: device, interface, PCI, optic */
    char *evidence[FS_MAX_EVIDENCE];
    size_t evidence_count;
    struct fs_finding_inside inside;
    uint16_t *members; /* the nodes of a group; owned */
    size_t member_count;
    struct fs_leaf_names switches; /* of a finding about a leaf: those that it may be */
    struct fs_finding_cables cables;
};

/* A port against comparable ones. NAN where nothing was measured. */
struct fs_port_score {
    float tx_gbps, rx_gbps, baseline_gbps;
    float latency_us;
    uint32_t cells, failed_cells;
};

struct fs_verdict {
    enum fs_verdict_status status;
    double threshold;  /* percent, as applied */
    double efficiency; /* the usual rate over the expected one; NAN where none is expected */
    struct fs_finding *findings;
    size_t finding_count, finding_capacity;
    uint64_t cells_measured, cells_possible;
    struct fs_pattern_result *pattern; /* NULL for a run of pairs */
    uint32_t topology_nodes;           /* that the topology gives a leaf */
    struct fs_verdict_cables cables;
    size_t switches_asked, switches_read;
    struct fs_port_score *scores;           /* indexed like run->ports */
    int *groups;                            /* by node: its leaf, given or inferred, or FS_NONE */
    double typical_gbps[FS_MAX_RAILS];      /* the usual unconstrained rate; NAN where unknown */
    double line_payload_gbps[FS_MAX_RAILS]; /* what link speed and MTU allow; NAN where unknown */
};

/* Judges the rates and states in `run` alone, with no counters and no causes. */
struct fs_verdict *fs_verdict_judge(const struct fs_run *run,
                                    const struct fs_verdict_options *options,
                                    struct fs_error *error);
void fs_verdict_destroy(struct fs_verdict *verdict);

/* Appends a finding, valid until the next one is added. NULL when out of memory. */
struct fs_finding *fs_verdict_add(struct fs_verdict *verdict, enum fs_finding_list list,
                                  enum fs_kind kind, int node, int rail);

/* Whether the finding's members are ports that the fabric slows or cuts off. */
bool fs_finding_harms_members(const struct fs_finding *finding);

/* Sets the cause and its remedy, unless the finding has another cause already. */
void fs_finding_set_cause(struct fs_finding *finding, enum fs_cause cause);

/* Takes the slug with which the run set a port or node aside. "" is no cause. */
void fs_finding_record_cause(struct fs_finding *finding, const char *slug);
const char *fs_finding_cause(const struct fs_finding *finding); /* its slug, or "" */

/* Drops FS_NO_PART, one that it has already, and what does not fit. */
void fs_finding_add_host_part(struct fs_finding *finding, int part, bool turn);

void fs_finding_clear(struct fs_finding *finding);
void fs_finding_describe(struct fs_finding *finding, const char *format, ...) FS_PRINTF(2, 3);

/* Drops what does not fit. False only when out of memory. */
bool fs_finding_add_evidence(struct fs_finding *finding, const char *format, ...) FS_PRINTF(2, 3);

/* Orders the findings by list, worst first, and derives the status from them. */
void fs_verdict_conclude(struct fs_verdict *verdict, const struct fs_run *run);

enum fs_exit_code fs_verdict_exit_code(const struct fs_verdict *verdict);

/* The whole way from a loaded run: applies --topology, and judges with counters and inventory. */
struct fs_store;
struct fs_verdict *fs_verdict_load(struct fs_store *store, struct fs_run *run,
                                   const struct fs_verdict_options *options,
                                   struct fs_error *error);

#endif
