#include "topology/leaf_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"

/* Another rail's leaf is left out, and one for this very rail replaces those for any. */
static void offer(struct fs_leaf_names *own, bool *exact, const struct fs_attachment *attachment,
                  uint32_t rail)
{
    if (attachment->rail != (int)rail && (attachment->rail != FS_ANY_RAIL || *exact))
        return;
    if (attachment->rail == (int)rail && !*exact)
        own->count = 0;
    *exact = attachment->rail == (int)rail;
    if (own->count < FS_COUNT(own->names))
        own->names[own->count++] = attachment->leaf;
}

/* The number after the last "rail" or "r" that starts a word, as in su2-rail3 or leaf1r3; or -1. */
static long rail_in_name(const char *name)
{
    long number = -1;
    for (const char *at = name; *at; at++) {
        bool spelt = strncasecmp(at, "rail", 4) == 0;
        if (!spelt &&
            (tolower((unsigned char)*at) != 'r' || (at > name && isalpha((unsigned char)at[-1]))))
            continue;
        const char *digits = spelt ? at + 4 + strspn(at + 4, "-_") : at + 1;
        if (isdigit((unsigned char)*digits))
            number = strtol(digits, NULL, 10);
    }
    return number;
}

/* A node's leaves say which is which if they are numbered as its rails are, from 0 or from 1. */
static void choose_by_number(struct fs_leaf_names *own, uint32_t rail, uint32_t rail_count)
{
    uint64_t numbers = 0;
    for (size_t i = 0; i < own->count; i++) {
        long number = rail_in_name(own->names[i]);
        numbers |= number >= 0 && number <= FS_MAX_RAILS ? UINT64_C(1) << number : 0;
    }
    long first = numbers & 1 ? 0 : 1;
    if (own->count != rail_count || numbers >> first != (UINT64_C(1) << rail_count) - 1)
        return;
    for (size_t i = 0; i < own->count; i++)
        if (rail_in_name(own->names[i]) == first + (long)rail)
            *own = (struct fs_leaf_names){{own->names[i]}, 1};
}

static struct fs_leaf_names names_of_node(const struct fs_run *run, uint32_t rail, uint32_t node)
{
    struct fs_leaf_names own = {0};
    bool exact = false;
    for (size_t i = 0; i < run->attachment_count; i++)
        if (run->attachments[i].node == node)
            offer(&own, &exact, &run->attachments[i], rail);
    choose_by_number(&own, rail, run->rail_count);
    return own;
}

static bool holds(const struct fs_leaf_names *set, const char *name)
{
    for (size_t i = 0; i < set->count; i++)
        if (strcmp(set->names[i], name) == 0)
            return true;
    return false;
}

/* Leaf-mates on one rail need not be on the others, so the names that all of them have remain. */
struct fs_leaf_names fs_leaf_names_of(const struct fs_run *run, uint32_t rail,
                                      const uint16_t *nodes, size_t node_count)
{
    struct fs_leaf_names common = {0};
    bool first = true;
    for (size_t i = 0; i < node_count; i++) {
        struct fs_leaf_names own = names_of_node(run, rail, nodes[i]);
        if (own.count == 0)
            continue;
        size_t kept = 0;
        for (size_t k = 0; k < own.count; k++)
            if (first || holds(&common, own.names[k]))
                own.names[kept++] = own.names[k];
        own.count = kept;
        common = own;
        first = false;
    }
    return common;
}

bool fs_each_leaf_holds_one(const struct fs_run *run, uint32_t rail, uint32_t node,
                            const bool *marked)
{
    struct fs_leaf_names own = names_of_node(run, rail, node);
    for (size_t i = 0; i < own.count; i++) {
        size_t at = 0;
        while (at < run->attachment_count &&
               !(marked[run->attachments[at].node] &&
                 strcmp(run->attachments[at].leaf, own.names[i]) == 0))
            at++;
        if (at == run->attachment_count)
            return false;
    }
    return own.count > 0;
}

static bool are_same(const struct fs_leaf_names *a, const struct fs_leaf_names *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (a->count != b->count || !holds(b, a->names[i]))
            return false;
    return true;
}

static bool overlap(const struct fs_leaf_names *a, const struct fs_leaf_names *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (holds(b, a->names[i]))
            return true;
    return false;
}

bool fs_label_by_file(const struct fs_run *run, uint32_t rail, int *labels, bool *in_pieces)
{
    struct entry {
        struct fs_leaf_names own;
        bool exact;
        uint32_t first; /* in entry N: the first node of leaf N */
    } *entries = calloc(run->node_count + 1, sizeof *entries);
    if (!entries)
        return false;
    for (const struct fs_attachment *at = run->attachments;
         run->attachment_count && at < run->attachments + run->attachment_count; at++)
        offer(&entries[at->node].own, &entries[at->node].exact, at, rail);
    uint32_t leaves = 0;
    *in_pieces = false;
    for (uint32_t node = 0; node < run->node_count; node++) {
        struct fs_leaf_names *own = &entries[node].own;
        choose_by_number(own, rail, run->rail_count);
        uint32_t leaf = leaves;
        while (leaf > 0 && !are_same(own, &entries[entries[leaf - 1].first].own))
            leaf--;
        if (own->count > 0 && leaf == 0) {
            for (uint32_t other = 0; !*in_pieces && other < leaves; other++)
                *in_pieces = overlap(own, &entries[entries[other].first].own);
            entries[leaves++].first = node;
            leaf = leaves;
        }
        labels[node] = own->count > 0 ? (int)entries[leaf - 1].first : FS_NONE;
    }
    free(entries);
    return true;
}
