/* Private to the diagnosis: what is known about a run, and what is wrong with one port. */
#ifndef FS_DIAGNOSE_SYMPTOM_H
#define FS_DIAGNOSE_SYMPTOM_H

#include "base/text.h"
#include "diagnose/activity.h"

/* The ways in which a port can be bad. */
enum fs_trouble {
    FS_TROUBLE_SLOW = 1,
    FS_TROUBLE_FAILING = 2,
    FS_TROUBLE_CORRUPTING = 4,
};

#define FS_EVIDENCE_ONLY FS_FINDING_LIST_COUNT

struct fs_symptom {
    enum fs_cause cause;
    unsigned explains; /* fs_trouble bits */
    /* What it amounts to on a port that no finding names: a suspect, a note, or evidence only. */
    enum fs_finding_list alone;
    enum fs_kind kind;
    const char *topic; /* the heading of its note */
    enum fs_direction direction;
    char text[240];
};

struct fs_symptoms {
    struct fs_symptom items[32];
    size_t count;
};

void fs_symptom_add(struct fs_symptoms *symptoms, struct fs_symptom symptom, const char *format,
                    ...) FS_PRINTF(3, 4);
bool fs_symptoms_have(const struct fs_symptoms *symptoms, enum fs_cause cause);

/* Settings that ports of one rail normally share. */
enum fs_trait {
    FS_TRAIT_BOARD,
    FS_TRAIT_FIRMWARE,
    FS_TRAIT_MTU,
    FS_TRAIT_INTERFACE_MTU,
    FS_TRAIT_EEE,
    FS_TRAIT_PFC,
    FS_TRAIT_LINK_PAUSE,
    FS_TRAIT_NUMA,
    FS_TRAIT_ACS,
    FS_TRAIT_IOMMU,
    FS_TRAIT_ATS,
    FS_TRAIT_MAX_READ_REQUEST,
    FS_TRAIT_GPU_LINK,
    FS_TRAIT_GPU_DISTANCE,
    FS_TRAIT_GPU_REGISTRATION,
    FS_TRAIT_DATA_DIRECT,
    FS_TRAIT_FEC, /* from here on, each has a rule of its own */
    FS_TRAIT_GID,
    FS_TRAIT_LINK_RATE,
    FS_TRAIT_LINK_WIDTH,
    FS_TRAIT_PCIE,
    FS_TRAIT_LOSSY,
    FS_TRAIT_COUNT,
};

struct fs_trait_text {
    char text[64]; /* "" where unknown */
};

struct fs_trait_text fs_trait_of(const struct fs_port *port, enum fs_trait trait);

/* The commonest value on a rail. */
struct fs_norm {
    struct fs_trait_text value;
    const struct fs_port *example; /* NULL where no port has the trait */
    uint32_t holders, known;
};

/* How one port's cells ended. */
struct fs_cell_tally {
    uint32_t cells, failed, stalled, corrupt;
    uint16_t stalled_with;
    bool stalled_with_several;
};

struct fs_case {
    const struct fs_run *run;
    struct fs_verdict *verdict;
    bool unloaded; /* --check: no rate can clear a port, so its set-up alone is judged */
    struct fs_activities activities;
    struct fs_cell_tally *tallies; /* indexed like run->ports */
    struct fs_norm norms[FS_MAX_RAILS][FS_TRAIT_COUNT];
};

bool fs_find_norms(struct fs_case *known); /* false when out of memory */

/* One port under examination. */
struct fs_subject {
    const struct fs_case *known;
    uint32_t node, rail;
    const struct fs_port *port;
    const struct fs_activity *activity;
    const struct fs_cell_tally *tally;
    const struct fs_norm *norms; /* of its rail */
};

struct fs_subject fs_subject_at(const struct fs_case *known, uint32_t node, uint32_t rail);
bool fs_subject_is_down(const struct fs_subject *subject);
double fs_subject_floor(const struct fs_subject *subject, unsigned signal);

void fs_examine_port(const struct fs_subject *subject, struct fs_symptoms *symptoms);
enum fs_cause fs_first_cause(const struct fs_symptoms *symptoms, unsigned trouble);

/* Its parts, called in this order, since later rules build on earlier symptoms. */
void fs_examine_optics(const struct fs_subject *subject, struct fs_symptoms *symptoms);
void fs_examine_counters(const struct fs_subject *subject, struct fs_symptoms *symptoms);
void fs_examine_setup(const struct fs_subject *subject, struct fs_symptoms *symptoms);

/* What the card's PCIe link could be, if it or a bridge above it runs at less; else NULL. */
const char *fs_pcie_best(const struct fs_port *port);

/* The slowest PCIe link on the way to the card, in Gb/s each way; NAN where unknown. */
double fs_pcie_gbps(const struct fs_port *port);

/* Whether that link is below the card's best, and too slow for the port's rate. */
bool fs_pcie_holds_back(const struct fs_port *port);

/* Gives a cause to a finding about a path, a group or the whole fabric. False: out of memory. */
bool fs_explain_fabric(const struct fs_case *known, struct fs_finding *finding);

/* Names the port as a technician finds it. */
void fs_describe_part(const struct fs_port *port, char part[FS_DETAIL_SIZE]);

/* Opens the case, explains the findings and closes it, for a run that is `unloaded` or not. */
bool fs_examine_run(struct fs_store *store, const struct fs_run *run, struct fs_verdict *verdict,
                    bool unloaded, struct fs_error *error);

#endif
