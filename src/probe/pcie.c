/* The card's PCIe link, the bridges above it, and their error counts. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/capacity.h"
#include "probe/inventory.h"

#define EMULATED_TRANSFERS 2.5 /* what a virtual machine's bridges claim, whatever they carry */

struct link {
    double transfers, width; /* GT/s and lanes; NAN where unknown */
};

static struct link current_link(const char *folder)
{
    return (struct link){fs_sysfs_number(folder, "current_link_speed"),
                         fs_sysfs_number(folder, "current_link_width")};
}

static struct link best_link(const char *folder)
{
    return (struct link){fs_sysfs_number(folder, "max_link_speed"),
                         fs_sysfs_number(folder, "max_link_width")};
}

/* A virtual function or a virtual machine shows 0 or 255 lanes. */
static double capacity(struct link link)
{
    return link.width >= 1 && link.width <= 32 ? link.transfers * link.width : NAN;
}

static bool set_link(struct fs_inventory *inventory, const char *name, struct link link)
{
    return fs_facts_set(&inventory->facts, name, "%g GT/s x%g", link.transfers, link.width);
}

static bool climb(char path[FS_PATH_SIZE])
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    return slash && fs_pci_address(path);
}

static bool look_at_links(struct fs_inventory *inventory, const char *card)
{
    struct link own = current_link(card);
    struct link able = best_link(card);
    if (!(capacity(own) > 0))
        return true;
    /* What one look wrote, the next must correct. */
    bool below_ability =
        capacity(able) > capacity(own) || fs_facts_get(&inventory->facts, "pcie_link_max");
    if (!set_link(inventory, "pcie_link", own) ||
        (below_ability && capacity(able) > 0 && !set_link(inventory, "pcie_link_max", able)))
        return false;

    char path[FS_PATH_SIZE];
    FS_COPY(path, card);
    for (struct link narrowest = own; climb(path);) {
        struct link link = current_link(path);
        if (!(capacity(link) > 0 && capacity(link) < capacity(narrowest)))
            continue;
        narrowest = link;
        if (!fs_inventory_set(inventory, "pcie_bridge", fs_pci_address(path)) ||
            !set_link(inventory, "pcie_bridge_link", link))
            return false;
    }
    return true;
}

/* Each link from the card up, as it was built. A card's functions share one, so one name. */
static bool look_at_path(struct fs_inventory *inventory, const char *card)
{
    struct fs_words links = {0};
    char path[FS_PATH_SIZE];
    FS_COPY(path, card);
    for (bool more = fs_pci_address(path) && capacity(current_link(card)) > 0; more;
         more = climb(path)) {
        const char *name = fs_pci_address(path);
        struct link link = capacity(best_link(path)) > 0 ? best_link(path) : current_link(path);
        if (capacity(link) > 0 && link.transfers > EMULATED_TRANSFERS)
            fs_words_add(&links, "%.*s=%.0f", (int)strcspn(name, strcmp(path, card) ? "" : "."),
                         name, fs_pcie_link_gbps(link.transfers, link.width));
    }
    return fs_inventory_set(inventory, "pcie_path", links.text);
}

/* The last field of the last line is the total. */
static void add_aer_total(double *sum, const char *folder, const char *name)
{
    char text[2048];
    const char *line = FS_SYSFS_TEXT(folder, name, text) ? strstr(text, "TOTAL_ERR_") : NULL;
    const char *field = line ? strrchr(line, ' ') : NULL;
    if (field)
        *sum = (isnan(*sum) ? 0 : *sum) + (double)strtoull(field, NULL, 10);
}

static void add_aer(struct fs_aer_counts *counts, const char *folder)
{
    add_aer_total(&counts->correctable, folder, "aer_dev_correctable");
    add_aer_total(&counts->uncorrectable, folder, "aer_dev_nonfatal");
    add_aer_total(&counts->uncorrectable, folder, "aer_dev_fatal");
}

static bool set_count(struct fs_inventory *inventory, const char *name, double count, double least)
{
    return !(count >= least) || fs_facts_set(&inventory->facts, name, "%.0f", count);
}

/* Errors on a link may be booked at either of its ends. */
static bool look_at_errors(struct fs_inventory *inventory, const char *card)
{
    struct fs_aer_counts now = {NAN, NAN};
    char path[FS_PATH_SIZE];
    FS_COPY(path, card);
    add_aer(&now, path);
    if (climb(path))
        add_aer(&now, path);
    if (!inventory->looks)
        inventory->first_aer = now;
    const struct fs_aer_counts *first = &inventory->first_aer;
    return set_count(inventory, "aer_correctable", now.correctable, 0) &&
           set_count(inventory, "aer_uncorrectable", now.uncorrectable, 0) &&
           set_count(inventory, "aer_new_correctable", now.correctable - first->correctable, 1) &&
           set_count(inventory, "aer_new_uncorrectable", now.uncorrectable - first->uncorrectable,
                     1);
}

bool fs_inventory_pcie(struct fs_inventory *inventory, const char *card)
{
    if (!set_count(inventory, "numa_node", fs_sysfs_number(card, "numa_node"), 0))
        return false;
    char function[FS_PATH_SIZE];
    bool is_virtual = fs_sysfs_resolve(card, "physfn", function);
    const char *physical = is_virtual ? function : card;
    return fs_inventory_set(inventory, "virtual_function", is_virtual ? "yes" : "") &&
           look_at_links(inventory, physical) && look_at_path(inventory, physical) &&
           look_at_errors(inventory, physical);
}
