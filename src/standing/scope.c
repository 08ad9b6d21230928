/* Which parts and faults bear on the chosen nodes, and what follows for them. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "standing/status.h"

static int find_chosen(const struct fs_scope *scope, const struct fs_standing *standing, int part)
{
    return fs_node_choice_find(&scope->nodes, fs_look_name(fs_last_listed(standing, part)),
                               fs_standing_slurm_name(standing, part));
}

const char *fs_standing_leaf(const struct fs_standing *standing, int part)
{
    for (int at = standing->parts[part].first_sighting; at != FS_NONE;
         at = standing->looks[at].next)
        if (standing->looks[at].seen->leaf)
            return fs_digest_text(standing->looks[at].run, standing->looks[at].seen->leaf);
    return NULL;
}

bool fs_scope_place(struct fs_scope *scope, const struct fs_standing *standing)
{
    const char *on_rail[FS_MAX_RAILS] = {NULL};
    for (int part = 0; scope->nodes.names.count > 0 && part < (int)standing->part_count; part++) {
        const struct fs_sighting *seen = fs_last_listed(standing, part)->seen;
        if (seen->kind != FS_SEEN_PORT)
            continue;
        const char *leaf = fs_standing_leaf(standing, part);
        bool chosen = find_chosen(scope, standing, part) >= 0;
        scope->leaves_unknown |= chosen && !leaf;
        if (!leaf)
            continue;
        if (fs_names_add(&scope->leaves, leaf) < 0 ||
            (chosen && fs_names_add(&scope->own_leaves, leaf) < 0))
            return false;
        if (!chosen)
            continue;
        scope->crosses_uplinks |= on_rail[seen->rail] && strcmp(on_rail[seen->rail], leaf) != 0;
        on_rail[seen->rail] = leaf;
    }
    return true;
}

void fs_scope_clear(struct fs_scope *scope)
{
    fs_node_choice_clear(&scope->nodes);
    fs_names_clear(&scope->own_leaves);
    fs_names_clear(&scope->leaves);
}

bool fs_scope_has_switch(const struct fs_scope *scope, const char *name)
{
    return scope->nodes.names.count == 0 || scope->leaves_unknown ||
           fs_names_find(&scope->own_leaves, name) >= 0 ||
           (scope->crosses_uplinks && fs_names_find(&scope->leaves, name) < 0);
}

bool fs_scope_has_part(const struct fs_scope *scope, const struct fs_standing *standing, int part)
{
    const struct fs_look *look = fs_last_listed(standing, part);
    if (standing->parts[part].retired)
        return false;
    if (look->seen->kind == FS_SEEN_CABLE)
        return fs_scope_has_switch(scope, fs_digest_text(look->run, look->seen->switches[0])) &&
               fs_scope_has_switch(scope, fs_digest_text(look->run, look->seen->switches[1]));
    if (scope->left_out && fs_names_find(scope->left_out, fs_look_name(look)) >= 0)
        return false;
    return scope->nodes.names.count == 0 || find_chosen(scope, standing, part) >= 0;
}

bool fs_scope_has_fault(const struct fs_scope *scope, const struct fs_standing *standing,
                        const struct fs_fault *fault)
{
    for (uint32_t i = 0; i < fault->claim->link_count; i++) {
        const struct fs_look *look = fs_fault_look(standing, fault, i);
        if (look->stands && fs_scope_has_part(scope, standing, look->part))
            return true;
    }
    return fault->claim->link_count == 0 && scope->nodes.names.count == 0;
}

static bool all_were_tested(const struct fs_standing *standing, const struct fs_scope *scope)
{
    size_t wanted = scope->nodes.names.count;
    bool *tested = calloc(wanted + 1, sizeof *tested);
    size_t count = 0;
    for (int part = 0; tested && part < (int)standing->part_count; part++) {
        if (fs_last_listed(standing, part)->seen->kind != FS_SEEN_NODE ||
            standing->parts[part].tested == FS_NONE)
            continue;
        int number = wanted ? find_chosen(scope, standing, part) : 0;
        if (number >= 0 && !tested[number])
            count += tested[number] = true;
    }
    free(tested);
    return count >= FS_MAX(wanted, 1);
}

enum fs_verdict_status fs_status_of(const struct fs_standing *standing,
                                    const struct fs_scope *scope)
{
    for (size_t i = 0; i < standing->fault_count; i++) {
        const struct fs_fault *fault = &standing->faults[i];
        if ((!fault->ack || scope->ignores_acks) && fs_scope_has_fault(scope, standing, fault))
            return fault->claim->list == FS_STRAGGLERS ? FS_VERDICT_STRAGGLERS
                                                       : FS_VERDICT_ATTENTION;
    }
    return all_were_tested(standing, scope) ? FS_VERDICT_HEALTHY : FS_VERDICT_ATTENTION;
}

struct aged_host {
    char name[FS_NAME_SIZE];
    double tested_at;
};

static int compare_ages(const void *left, const void *right)
{
    const struct aged_host *a = left, *b = right;
    if (a->tested_at != b->tested_at)
        return a->tested_at < b->tested_at ? -1 : 1;
    return fs_natural_compare(a->name, b->name);
}

bool fs_stalest_hosts(const struct fs_standing *standing, const struct fs_scope *scope, size_t most,
                      struct fs_names *hosts)
{
    size_t chosen = scope->nodes.names.count;
    struct aged_host *aged = calloc(chosen + standing->names.count + 1, sizeof *aged);
    if (!aged)
        return false;
    /* Chosen nodes keep the spelling that they were given in, and are oldest if never seen. */
    for (size_t i = 0; i < chosen; i++)
        FS_COPY(aged[i].name, scope->nodes.names.names[i]);
    size_t count = chosen;
    for (int part = 0; part < (int)standing->part_count; part++) {
        if (fs_last_listed(standing, part)->seen->kind != FS_SEEN_NODE ||
            !fs_scope_has_part(scope, standing, part))
            continue;
        struct aged_host *host =
            &aged[chosen ? (size_t)find_chosen(scope, standing, part) : count++];
        if (!chosen)
            fs_standing_host_name(standing, part, true, host->name);
        int tested = standing->parts[part].tested;
        if (tested != FS_NONE)
            host->tested_at = FS_MAX(host->tested_at, standing->looks[tested].seen->read_at);
    }
    qsort(aged, count, sizeof *aged, compare_ages);
    bool done = true;
    for (size_t i = 0; done && i < count && hosts->count < most; i++)
        done = fs_names_add(hosts, aged[i].name) >= 0;
    free(aged);
    return done;
}
