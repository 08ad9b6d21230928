/* Orders hosts so that a ring through them enters each leaf once. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/export.h"

struct host {
    const char *name, *label;
    int leaves[FS_MAX_RAILS]; /* by rail: a leaf's number plus 1, or 0 */
};

static bool place(const struct fs_standing *standing, struct fs_names *leaves, struct host *host)
{
    int node = fs_standing_find(standing, host->name);
    const char *label = node == FS_NONE ? NULL : fs_standing_leaf(standing, node);
    host->label = label ? label : "";
    for (int port = node == FS_NONE ? FS_NONE : standing->parts[node].next_port; port != FS_NONE;
         port = standing->parts[port].next_port) {
        const char *leaf = fs_standing_leaf(standing, port);
        int number = fs_names_add(leaves, leaf ? leaf : host->label);
        if (number < 0)
            return false;
        host->leaves[fs_last_listed(standing, port)->seen->rail] = number + 1;
    }
    return true;
}

/* Leaves with neighbouring names tend to share their spines. Hosts with no known leaf come last. */
static int by_label(const void *left, const void *right)
{
    const struct host *a = left, *b = right;
    if (!*a->label != !*b->label)
        return *a->label ? -1 : 1;
    int order = fs_natural_compare(a->label, b->label);
    return order ? order : fs_natural_compare(a->name, b->name);
}

static int crossings(const struct host *a, const struct host *b)
{
    int count = 0;
    for (size_t rail = 0; rail < FS_MAX_RAILS; rail++)
        count += a->leaves[rail] && b->leaves[rail] && a->leaves[rail] != b->leaves[rail];
    return count;
}

/* Where rails are cabled differently no order suits them all, so the nearest host comes next. */
static void chain(struct host *hosts, size_t count)
{
    for (size_t at = 1; at < count; at++) {
        size_t nearest = at;
        int fewest = crossings(&hosts[at - 1], &hosts[at]);
        for (size_t other = at + 1; fewest > 0 && other < count; other++) {
            int own = crossings(&hosts[at - 1], &hosts[other]);
            if (own < fewest) {
                fewest = own;
                nearest = other;
            }
        }
        struct host next = hosts[nearest];
        memmove(&hosts[at + 1], &hosts[at], (nearest - at) * sizeof *hosts);
        hosts[at] = next;
    }
}

bool fs_order_by_leaf(const struct fs_standing *standing, const char **names, size_t count)
{
    struct host *hosts = calloc(count + 1, sizeof *hosts);
    struct fs_names leaves = {0};
    bool done = hosts != NULL;
    size_t placed = 0;
    for (size_t i = 0; done && i < count; i++) {
        hosts[i].name = names[i];
        done = place(standing, &leaves, &hosts[i]);
        placed += *hosts[i].label != '\0';
    }
    if (done && placed > 0) {
        qsort(hosts, count, sizeof *hosts, by_label);
        chain(hosts, placed);
        for (size_t i = 0; i < count; i++)
            names[i] = hosts[i].name;
    }
    fs_names_clear(&leaves);
    free(hosts);
    return done;
}
