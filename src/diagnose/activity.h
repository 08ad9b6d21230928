/* What each port's counters did while it was paired, read from the store at a bounded cost. */
#ifndef FS_DIAGNOSE_ACTIVITY_H
#define FS_DIAGNOSE_ACTIVITY_H

#include "store/store.h"
#include "verdict/verdict.h"

/* One port in one step. */
struct fs_observation {
    uint32_t step;
    uint16_t partner;
    bool moved;  /* data got through, in at least one direction */
    bool shared; /* a counter covered other steps too, so it says nothing of this partner */
    float rates[FS_SIGNAL_COUNT];
};

/* Retransmits and sequence errors together, as one more signal. */
#define FS_LOSS FS_SIGNAL_COUNT

struct fs_activity {
    struct fs_observation *observations; /* by partner */
    size_t count, capacity;
    uint32_t partners;
    float sustained[FS_LOSS + 1]; /* reached with three partners in four */
    float mean[FS_SIGNAL_COUNT];
    float total[FS_SIGNAL_COUNT];
    uint32_t intervals[FS_SIGNAL_COUNT];  /* in which it moved */
    uint32_t counted_to[FS_SIGNAL_COUNT]; /* the step after the last such interval */
};

struct fs_activities {
    struct fs_activity *ports; /* indexed like run->ports */
    size_t count;
    float usual[FS_MAX_RAILS][FS_SIGNAL_COUNT]; /* the median port's sustained rate */
};

/* Samples steps for every port, then reads all steps of the ports that look worst. */
bool fs_activities_load(struct fs_activities *activities, struct fs_store *store,
                        const struct fs_run *run, const bool *doubted, struct fs_error *error);
void fs_activities_clear(struct fs_activities *activities);

/* The mean rate in the steps that were spent with `partner` alone; 0 if there were none. */
double fs_activity_with(const struct fs_activity *activity, unsigned partner, unsigned signal);

/* The observations from `first` on that have the same partner: their mean rate, or NAN. */
double fs_activity_next_partner(const struct fs_activity *activity, size_t *first, unsigned signal);

#endif
