/* Named text values: a run's settings, or what is known about a port. */
#ifndef FS_MODEL_FACTS_H
#define FS_MODEL_FACTS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct fs_fact {
    char *name;
    char *value;
};

/* All zero is an empty set. Facts keep the order in which they were first set. */
struct fs_facts {
    struct fs_fact *items;
    size_t count, capacity;
};

/* Adds or replaces. False only when out of memory. */
bool fs_facts_set(struct fs_facts *facts, const char *name, const char *format, ...)
    FS_PRINTF(3, 4);
bool fs_facts_merge(struct fs_facts *facts, const struct fs_facts *from);

const char *fs_facts_get(const struct fs_facts *facts, const char *name); /* or NULL */
double fs_facts_number(const struct fs_facts *facts, const char *name);   /* or NAN */
bool fs_facts_equal(const struct fs_facts *facts, const char *name, const char *value);
void fs_facts_clear(struct fs_facts *facts);

#endif
