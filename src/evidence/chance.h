/* Tests against chance. */
#ifndef FS_EVIDENCE_CHANCE_H
#define FS_EVIDENCE_CHANCE_H

#include <stdbool.h>
#include <stdint.h>

/* Whether `count` or more of `trials`, each with chance `rate`, is less likely than `chance`. */
bool fs_beyond_chance(uint64_t count, uint64_t trials, double rate, double chance);

/* How often something happens that was seen `count` times in `trials`: never quite 0 or 1. */
static inline double fs_frequency(double count, double trials)
{
    return ((count > 0 ? count : 0) + 0.5) / ((trials > 0 ? trials : 0) + 1);
}

#endif
