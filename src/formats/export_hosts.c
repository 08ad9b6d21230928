/* The hosts to run a job on, or to keep it off. Ranks that share a host count as one. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/export.h"
#include "text/hostlist.h"

/* These lists go to mpirun, ssh and shells, none of which could be given a quoted name. */
static bool check_plain(const char *name, struct fs_error *error)
{
    bool plain = *name != '-' && fs_name_check(name, FS_NAME_SIZE, error);
    for (const unsigned char *at = (const unsigned char *)name; plain && *at; at++)
        plain = isalnum(*at) || *at >= 0x80 || strchr("._-:", *at);
    return plain || FS_FAIL(error,
                            "the node '%s' has no valid host name, and a scheduler or shell would "
                            "misread it; use --format csv or json",
                            name);
}

/* With a standing, in the order of its leaves. */
static bool put_hosts(struct fs_names *hosts, bool as_ranges, const struct fs_standing *standing,
                      FILE *stream, struct fs_error *error)
{
    for (size_t i = 0; i < hosts->count; i++)
        if (!check_plain(hosts->names[i], error))
            return false;
    const char **names = (const char **)hosts->names;
    fs_hostlist_sort(names, hosts->count);
    if (standing && !fs_order_by_leaf(standing, names, hosts->count))
        return FS_NO_MEMORY(error);
    if (as_ranges && hosts->count > 0) {
        fs_hostlist_print(names, hosts->count, stream);
        fputc('\n', stream);
    }
    for (size_t i = 0; !as_ranges && i < hosts->count; i++)
        fprintf(stream, "%s\n", names[i]);
    return true;
}

bool fs_put_hosts(struct fs_names *hosts, bool as_ranges, FILE *stream, struct fs_error *error)
{
    return put_hosts(hosts, as_ranges, NULL, stream, error);
}

static bool add_host(struct fs_names *hosts, const struct fs_standing *standing, int part,
                     bool for_slurm)
{
    char name[FS_NAME_SIZE];
    fs_standing_host_name(standing, part, for_slurm, name);
    return fs_names_add(hosts, name) >= 0;
}

static bool add_unfit(const struct fs_export *export, bool for_slurm, struct fs_names *hosts)
{
    const struct fs_standing *standing = export->standing;
    enum fs_fitness least = export->keep_suspects ? FS_UNFIT : FS_DOUBTFUL;
    /* A run that was asked for by name vouches for no host that it found bad. */
    const struct fs_digest *named = export->run_was_named ? standing->wanted : NULL;
    for (size_t i = 0; i < standing->look_count; i++) {
        const struct fs_look *look = &standing->looks[i];
        if (look->claim && (look->stands || look->run == named) &&
            look->seen->kind != FS_SEEN_CABLE && fs_look_fitness(look) >= least &&
            !add_host(hosts, standing, look->part, for_slurm))
            return false;
    }
    return true;
}

/* A busy port does not count against its host, but one that could be read and was not does. */
static bool is_unknown(const struct fs_export *export, const struct fs_look *look)
{
    const struct fs_sighting *seen = look->seen;
    if (export->all_hosts)
        return seen->kind == FS_SEEN_NODE && export->standing->parts[look->part].tested == FS_NONE;
    if (seen->kind == FS_SEEN_NODE)
        return !seen->usable || export->standing->parts[look->part].next_port == FS_NONE;
    return seen->usable && seen->score.cells == 0;
}

static bool is_candidate(const struct fs_export *export, const struct fs_look *look)
{
    return !look->claim && look->seen->kind != FS_SEEN_CABLE &&
           (export->all_hosts || look->run == export->standing->wanted) &&
           !export->standing->parts[look->part].retired;
}

bool fs_export_hostfile(const struct fs_export *export, struct fs_error *error)
{
    const struct fs_standing *standing = export->standing;
    struct fs_names left_out = {.any_case = true}, hosts = {.any_case = true};
    bool done = add_unfit(export, false, &left_out);
    for (size_t i = 0; done && i < standing->look_count; i++)
        if (is_candidate(export, &standing->looks[i]) && is_unknown(export, &standing->looks[i]))
            done = add_host(&left_out, standing, standing->looks[i].part, false);
    for (size_t i = 0; done && i < standing->look_count; i++) {
        const struct fs_look *look = &standing->looks[i];
        if (look->seen->kind != FS_SEEN_NODE || !is_candidate(export, look))
            continue;
        char name[FS_NAME_SIZE];
        fs_standing_host_name(standing, look->part, false, name);
        done = fs_names_find(&left_out, name) >= 0 || fs_names_add(&hosts, name) >= 0;
    }
    done = done ? put_hosts(&hosts, false, standing, export->stream, error) : FS_NO_MEMORY(error);
    fs_names_clear(&left_out);
    fs_names_clear(&hosts);
    return done;
}

bool fs_export_slurm_exclude(const struct fs_export *export, struct fs_error *error)
{
    struct fs_names hosts = {.any_case = true};
    bool done = add_unfit(export, true, &hosts) ? fs_put_hosts(&hosts, true, export->stream, error)
                                                : FS_NO_MEMORY(error);
    fs_names_clear(&hosts);
    return done;
}
