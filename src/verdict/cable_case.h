/* The cables are judged before the ports, so that no node answers for what a bad cable explains. */
#ifndef FS_VERDICT_CABLE_CASE_H
#define FS_VERDICT_CABLE_CASE_H

#include "verdict/cable_blame.h"
#include "verdict/verdict.h"

struct fs_cable_case {
    struct fs_wiring *wiring;
    struct fs_cable_blame *blame;
    uint32_t most_uplinks; /* that any leaf has */
    bool *left_out; /* by cell of the sweep: it may have crossed a bad cable. NULL for none */
    struct fs_cell_counts {
        uint32_t kept, left_out;
    } * ports;
};

/* False when out of memory. Close it in any case. */
bool fs_cable_case_open(struct fs_cable_case *cables, const struct fs_run *run, double threshold);
void fs_cable_case_close(struct fs_cable_case *cables);

/* Whether the port's leaf has as many uplinks as any, and each was shown to carry its rate. */
bool fs_uplinks_are_proven(const struct fs_cable_case *cables, size_t port);

/* Marks as withdrawn the findings that collisions, lost packets or those missing cells led to. */
void fs_excuse_by_cables(const struct fs_cable_case *cables, struct fs_verdict *verdict);

/* Adds the findings on cables, and their far ends to those on ports. False when out of memory. */
bool fs_report_cables(const struct fs_cable_case *cables, struct fs_verdict *verdict);

#endif
