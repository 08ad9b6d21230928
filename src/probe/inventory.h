/* The slow look at a port: its link, its card and its module, as facts (docs/counters.md). */
#ifndef FS_PROBE_INVENTORY_H
#define FS_PROBE_INVENTORY_H

#include "probe/meters.h"

struct fs_aer_counts {
    double correctable, uncorrectable; /* NAN where the card reports none */
};

/* Kept between looks, so that a later one can say what changed. All zero before the first. */
struct fs_inventory {
    struct fs_facts facts;
    char pci[32];
    double link_gbps;
    unsigned looks;
    bool knows_role;
    struct fs_aer_counts first_aer;
};

/* One look is these three, from the quickest. Each returns false only when out of memory. */
bool fs_inventory_basics(struct fs_inventory *inventory, const struct fs_layout *layout);
bool fs_inventory_settings(struct fs_inventory *inventory, struct fs_meters *meters);
bool fs_inventory_modules(struct fs_inventory *inventory, struct fs_meters *meters);

/* Their parts. */
bool fs_inventory_role(struct fs_inventory *inventory, const struct fs_layout *layout);
bool fs_inventory_neighbours(struct fs_inventory *inventory, const struct fs_layout *layout);
bool fs_inventory_pcie(struct fs_inventory *inventory, const char *card);
bool fs_inventory_module(struct fs_inventory *inventory, struct fs_meters *meters, size_t member);

/* Words joined by spaces; what does not fit is cut. All zero is empty. */
struct fs_words {
    char text[512];
};

void fs_words_add(struct fs_words *words, const char *format, ...) FS_PRINTF(2, 3);

/* Sets nothing for empty text. */
bool fs_inventory_set(struct fs_inventory *inventory, const char *name, const char *text);

#endif
