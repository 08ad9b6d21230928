#include "verdict/switches.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "topology/fabric_check.h"
#include "topology/fabric_match.h"
#include "verdict/switch_case.h"

#define LONGEST_SUSTAIN 60
#define LEAST_SHARE_READ 0.9
#define ERROR_SIGNALS (FS_SWITCH_BIT(FS_SWITCH_CRC_ERRORS) | FS_SWITCH_BIT(FS_SWITCH_SYMBOL_ERRORS))

static int port_at(const struct fs_switch_case *known, const struct fs_plug *plug)
{
    return fs_watched_find_port(&known->stories.watched,
                                known->run->fabric.devices[plug->device].name, plug->port);
}

static void group_by_switch(struct fs_switch_case *known)
{
    const struct fs_watched *watched = &known->stories.watched;
    for (size_t port = 0; port < watched->port_count; port++)
        known->first[watched->ports[port].owner + 2]++;
    for (size_t i = 2; i < watched->switch_count + 2; i++)
        known->first[i] += known->first[i - 1];
    for (uint32_t port = 0; port < watched->port_count; port++)
        known->by_switch[known->first[watched->ports[port].owner + 1]++] = port;
}

static void lay_cables(struct fs_switch_case *known)
{
    const struct fs_fabric *fabric = &known->run->fabric;
    for (size_t port = 0; port < known->stories.watched.port_count; port++)
        known->ports[port] =
            (struct fs_switch_port){FS_NONE, FS_NONE, FS_NONE, FS_NONE, .finding = FS_NONE};
    for (uint32_t way = 0; way < 2 * fabric->cable_count; way++) {
        int port = port_at(known, fs_way_from(fabric, way));
        if (port >= 0) {
            known->ports[port].way = (int)way;
            known->ports[port].far = port_at(known, fs_way_to(fabric, way));
        }
    }
    const struct fs_verdict_cables *cables = &known->verdict->cables;
    for (size_t i = 0; i < 2 * cables->count; i++) {
        const struct fs_cable_end *end = &cables->items[i / 2].ends[i % 2];
        int port = fs_watched_find_port(&known->stories.watched, end->name, end->port);
        if (port >= 0 && *end->port)
            known->ports[port].score = (int)(i / 2);
    }
}

static bool lay_ports(struct fs_switch_case *known)
{
    const struct fs_run *run = known->run;
    const struct fs_watched *watched = &known->stories.watched;
    known->ports = calloc(watched->port_count + 1, sizeof *known->ports);
    known->by_switch = calloc(watched->port_count + 1, sizeof *known->by_switch);
    known->first = calloc(watched->switch_count + 2, sizeof *known->first);
    int *hosts = fs_fabric_match(run);
    struct fs_lesser_link *lesser = NULL;
    size_t lesser_count = 0;
    bool done = known->ports && known->by_switch && known->first && hosts &&
                fs_fabric_lesser_links(&run->fabric, &lesser, &lesser_count);
    if (done) {
        group_by_switch(known);
        lay_cables(known);
    }
    for (uint32_t i = 0; done && i < run->node_count * run->rail_count; i++) {
        int port =
            hosts[i] < 0 ? FS_NONE : port_at(known, fs_way_to(&run->fabric, (uint32_t)hosts[i]));
        if (port >= 0)
            known->ports[port].host = (int)i;
    }
    for (size_t i = 0; done && i < 2 * lesser_count; i++) {
        int port = port_at(known, &run->fabric.cables[lesser[i / 2].cable].ends[i % 2]);
        if (port >= 0)
            known->ports[port].is_slow = true;
    }
    free(hosts);
    free(lesser);
    return done;
}

/* A watch has nothing but the switches, so one that it could not read keeps it from `healthy`. */
static void list_unread(struct fs_switch_case *known)
{
    const struct fs_watched *watched = &known->stories.watched;
    for (size_t i = 0; i < watched->switch_count; i++) {
        const struct fs_watched_switch *item = &watched->switches[i];
        if (item->failures == 0 && item->reads > 1)
            continue;
        bool blind =
            item->reads < 2 || item->reads < LEAST_SHARE_READ * (item->reads + item->failures);
        struct fs_finding *finding = fs_switch_finding(
            known, blind && known->run->mode == FS_MODE_WATCH ? FS_SETUP : FS_NOTES,
            FS_KIND_SWITCH_UNREAD, (struct fs_span){0});
        if (!finding)
            return;
        FS_COPY(finding->cables.device, item->name);
        if (item->reads > 1)
            fs_finding_describe(finding, "switch %s missed %u of %u reads: %s", item->name,
                                item->failures, item->reads + item->failures, item->problem);
        else
            fs_finding_describe(finding, "switch %s is unread: %s", item->name,
                                *item->problem ? item->problem
                                               : "there was no time for a second read");
    }
}

static void note_saturated(struct fs_switch_case *known)
{
    struct fs_finding *note = NULL;
    size_t count = 0;
    for (int port = 0; port < (int)known->stories.watched.port_count; port++) {
        if (!(fs_story_of(known, port)->saturated & ERROR_SIGNALS))
            continue;
        if (!note && !(note = fs_switch_finding(known, FS_NOTES, FS_KIND_COUNTERS_SATURATED,
                                                (struct fs_span){0})))
            return;
        FS_SWITCH_EVIDENCE(known, note, "%s", fs_near_end(known, port).text);
        count++;
        fs_finding_describe(note,
                            "%zu switch port%s an error counter at its top, where new errors "
                            "do not show",
                            count, count == 1 ? " has" : "s have");
        FS_COPY(note->next_step,
                "Those links have had many errors. Clear them with perfquery -R, and read again.");
    }
}

/* A sweep can be over in less than a minute. */
static double sustain_of(const struct fs_run *run)
{
    double given = fs_facts_number(&run->settings, FS_SUSTAIN_SETTING);
    return given > 0 ? given
                     : FS_CLAMP((run->measured_at - run->started_at) / 3, 1, LONGEST_SUSTAIN);
}

static void apply_rules(struct fs_switch_case *known)
{
    fs_explain_by_counters(known);
    fs_find_damage(known);
    if (known->run->mode == FS_MODE_WATCH) {
        fs_follow_pauses(known);
        fs_find_drops(known);
    }
    list_unread(known);
    note_saturated(known);
    const struct fs_watched *watched = &known->stories.watched;
    known->verdict->switches_asked = watched->switch_count;
    for (size_t i = 0; i < watched->switch_count; i++)
        known->verdict->switches_read += watched->switches[i].reads > 1;
}

bool fs_judge_switches(struct fs_verdict *verdict, struct fs_store *store, const struct fs_run *run,
                       struct fs_error *error)
{
    struct fs_switch_case known = {
        .verdict = verdict, .run = run, .stories.sustain = sustain_of(run)};
    bool done = fs_store_load_watched(store, run->id, &known.stories.watched, error);
    if (done && known.stories.watched.switch_count > 0) {
        done = fs_stories_read(&known.stories, store, run->id, error) &&
               (lay_ports(&known) || FS_NO_MEMORY(error));
        if (done)
            apply_rules(&known);
    }
    fs_stories_clear(&known.stories);
    free(known.ports);
    free(known.by_switch);
    free(known.first);
    return done && (!known.failed || FS_NO_MEMORY(error));
}

/* The end that has hosts comes first. */
static bool list_cables(struct fs_verdict_cables *cables, const struct fs_fabric *fabric)
{
    bool *is_leaf = calloc(fabric->device_count + 1, sizeof *is_leaf);
    cables->items = is_leaf ? calloc(fabric->cable_count + 1, sizeof *cables->items) : NULL;
    for (uint32_t way = 0; cables->items && way < 2 * fabric->cable_count; way++)
        is_leaf[fs_way_from(fabric, way)->device] |= !fs_cable_joins_switches(fabric, way / 2);
    for (size_t i = 0; cables->items && i < fabric->cable_count; i++) {
        if (!fs_cable_joins_switches(fabric, i))
            continue;
        const struct fs_plug *ends = fabric->cables[i].ends;
        struct fs_cable_score *score = &cables->items[cables->count++];
        *score = (struct fs_cable_score){.gbps = {NAN, NAN}, .baseline_gbps = NAN};
        for (int side = 0; side < 2; side++) {
            const struct fs_plug *plug =
                &ends[side ^ (is_leaf[ends[1].device] && !is_leaf[ends[0].device])];
            FS_COPY(score->ends[side].name, fabric->devices[plug->device].name);
            FS_COPY(score->ends[side].port, plug->port);
        }
    }
    free(is_leaf);
    cables->in_state[FS_CABLE_UNTESTED] = cables->count;
    cables->limit = "a watch loads no cable";
    return cables->items != NULL;
}

struct fs_verdict *fs_judge_watch(struct fs_store *store, const struct fs_run *run,
                                  struct fs_error *error)
{
    struct fs_verdict *verdict = calloc(1, sizeof *verdict);
    bool done = (verdict && (verdict->scores = calloc(1, sizeof *verdict->scores)) &&
                 (verdict->groups = calloc(1, sizeof *verdict->groups)) &&
                 list_cables(&verdict->cables, &run->fabric)) ||
                FS_NO_MEMORY(error);
    if (!done || !fs_judge_switches(verdict, store, run, error)) {
        fs_verdict_destroy(verdict);
        return NULL;
    }
    verdict->threshold = fs_verdict_options_resolve(NULL, run).threshold;
    verdict->efficiency = NAN;
    fs_verdict_conclude(verdict, run);
    return verdict;
}
