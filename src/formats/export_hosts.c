/* The hosts to run a job on, or to keep it off. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/export.h"
#include "text/hostlist.h"
#include "text/names.h"

/* Ranks that share a host count as one, which is as bad as its worst. */
struct hosts {
    struct fs_names names;
    bool bad[FS_MAX_NODES];
    bool untested[FS_MAX_NODES]; /* so not known to be good */
};

/* Against its node, or its members. */
static bool counts_against(const struct fs_export *export, const struct fs_finding *finding)
{
    /* A slow group's ports are sound, so it weighs no more than a suspect. */
    if (finding->list == FS_SUSPECTS || finding->kind == FS_KIND_SLOW_GROUP)
        return !export->keep_suspects;
    return finding->list == FS_STRAGGLERS || finding->kind == FS_KIND_MISSING_PORT ||
           (finding->member_count > 0 && fs_finding_harms_members(finding));
}

static bool is_untested(const struct fs_export *export, uint32_t node)
{
    const struct fs_run *run = export->run;
    bool has_port = false;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        has_port |= fs_run_port(run, node, rail)->info.state != FS_PORT_ABSENT;
        if (fs_run_port_usable(run, node, rail) &&
            export->verdict->scores[node * run->rail_count + rail].cells == 0)
            return true;
    }
    return !has_port || run->nodes[node].state == FS_NODE_EXCLUDED;
}

/* A busy port is not a bad one. */
static bool cannot_work(const struct fs_run *run, uint32_t node)
{
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        enum fs_port_state state = fs_run_port(run, node, rail)->info.state;
        if (state == FS_PORT_DOWN || state == FS_PORT_UNUSABLE || state == FS_PORT_STORM)
            return true;
    }
    return run->nodes[node].state == FS_NODE_UNUSABLE ||
           run->nodes[node].state == FS_NODE_UNRESPONSIVE;
}

static bool gather(const struct fs_export *export, struct hosts *hosts, struct fs_error *error)
{
    const struct fs_run *run = export->run;
    uint16_t host_of[FS_MAX_NODES];
    for (uint32_t i = 0; i < run->node_count; i++) {
        char name[FS_NAME_SIZE];
        fs_copy(name, fs_name_host_length(run->nodes[i].name) + 1, run->nodes[i].name);
        int host = fs_names_add(&hosts->names, name);
        if (host < 0)
            return FS_NO_MEMORY(error);
        host_of[i] = (uint16_t)host;
        hosts->bad[host] |= cannot_work(run, i);
        hosts->untested[host] |= is_untested(export, i);
    }
    for (size_t i = 0; i < export->verdict->finding_count; i++) {
        const struct fs_finding *finding = &export->verdict->findings[i];
        if (!counts_against(export, finding))
            continue;
        if (finding->node != FS_NONE)
            hosts->bad[host_of[finding->node]] = true;
        for (size_t at = 0; at < finding->member_count; at++)
            hosts->bad[host_of[finding->members[at]]] = true;
    }
    return true;
}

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

static int compare_names(const void *left, const void *right)
{
    return fs_natural_compare(*(const char *const *)left, *(const char *const *)right);
}

static bool put_hosts(const struct fs_export *export, bool bad, struct fs_error *error)
{
    struct hosts hosts = {0};
    const char *chosen[FS_MAX_NODES];
    size_t count = 0;
    bool done = gather(export, &hosts, error);
    for (size_t i = 0; done && i < hosts.names.count; i++) {
        if (bad ? hosts.bad[i] : !hosts.bad[i] && !hosts.untested[i]) {
            chosen[count++] = hosts.names.names[i];
            done = check_plain(hosts.names.names[i], error);
        }
    }
    qsort(chosen, count, sizeof *chosen, compare_names);
    if (done && bad && count > 0) {
        fs_hostlist_print(chosen, count, export->stream);
        fputc('\n', export->stream);
    }
    for (size_t i = 0; done && !bad && i < count; i++)
        fprintf(export->stream, "%s\n", chosen[i]);
    fs_names_clear(&hosts.names);
    return done;
}

bool fs_export_hostfile(const struct fs_export *export, struct fs_error *error)
{
    return put_hosts(export, false, error);
}

bool fs_export_slurm_exclude(const struct fs_export *export, struct fs_error *error)
{
    return put_hosts(export, true, error);
}
