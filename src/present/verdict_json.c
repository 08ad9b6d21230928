/* The verdict as schema/verdict.schema.json describes it. Keys may be added, never changed. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/host_ports.h"
#include "present/pattern.h"
#include "present/verdict.h"
#include "text/json.h"
#include "verdict/cable_json.h"

#define FORMAT 1

/* Null for "". JSON cannot hold malformed UTF-8, so such bytes become question marks. */
static json_t *text_or_null(const char *text)
{
    if (!*text)
        return json_null();
    char *clean = strdup(text);
    for (char *at = clean; at && *at; at += fs_utf8_length(at))
        if (fs_utf8_length(at) == 0)
            *at = '?';
    json_t *string = clean ? json_string(clean) : NULL;
    free(clean);
    return string;
}

/* Rounded to the digits that a measurement can have, whatever its magnitude. */
static json_t *number_or_null(double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.5g", value);
    return isfinite(value) ? json_real(strtod(text, NULL)) : json_null();
}

static json_t *node_name(const struct fs_run *run, int node)
{
    return text_or_null(node == FS_NONE ? "" : run->nodes[node].name);
}

/* Takes over both arguments; a failure on the way makes the result NULL. */
static json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *with_host_parts(json_t *object, const struct fs_finding *finding,
                               const struct fs_run *run)
{
    const struct fs_finding_inside *inside = &finding->inside;
    if (inside->count == 0)
        return object;
    json_t *list = json_array();
    for (size_t i = 0; i < inside->count; i++) {
        const struct fs_host_part *part = &run->hosts[finding->node].parts[inside->items[i].part];
        list =
            append(list, json_pack("{ss so sb}", "kind", fs_host_kind_names[part->kind], "name",
                                   text_or_null(part->name), "forwarding", inside->items[i].turn));
    }
    return fs_json_set(fs_json_set(object, "ambiguous", json_boolean(inside->ambiguous)),
                       "host_parts", list);
}

static json_t *finding_json(const struct fs_finding *finding, const struct fs_run *run)
{
    json_t *evidence = json_array();
    for (size_t i = 0; i < finding->evidence_count; i++)
        evidence = append(evidence, text_or_null(finding->evidence[i]));
    json_t *members = json_array();
    for (size_t i = 0; i < finding->member_count; i++)
        members = append(members, node_name(run, finding->members[i]));

    json_t *leaves = finding->switches.count ? json_array() : NULL;
    for (size_t i = 0; i < finding->switches.count; i++)
        leaves = append(leaves, text_or_null(finding->switches.names[i]));

    json_t *far_rails = finding->far_rails ? json_array() : NULL;
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        if (finding->far_rails >> rail & 1)
            far_rails = append(far_rails, json_integer(rail));

    const char *guid = "";
    if (finding->node != FS_NONE && finding->rail != FS_NONE)
        guid = fs_run_port(run, (uint32_t)finding->node, (uint32_t)finding->rail)->info.guid;
    enum fs_direction direction = finding->direction;
    if (direction == FS_DIRECTION_NONE && finding->list <= FS_SUSPECTS)
        direction = FS_DIRECTION_BOTH;

    /* clang-format off */
    json_t *object = json_pack("{so so so so so so so so so so so so so so so* so*}",
        "node", node_name(run, finding->node),
        "rail", finding->rail == FS_NONE ? json_null() : json_integer(finding->rail),
        "direction", text_or_null(fs_direction_names[direction]),
        "gbps", number_or_null(finding->gbps),
        "baseline_gbps", number_or_null(finding->baseline_gbps),
        "cause", text_or_null(fs_finding_cause(finding)),
        "evidence", evidence,
        "kind", text_or_null(fs_kind_name(finding->kind)),
        "summary", text_or_null(finding->summary),
        "next_step", text_or_null(finding->next_step),
        "part", text_or_null(finding->part),
        "guid", text_or_null(guid),
        "peer", node_name(run, finding->peer),
        "members", members,
        "far_rails", far_rails,
        "leaves", leaves);
    /* clang-format on */
    return with_host_parts(object, finding, run);
}

json_t *fs_finding_json(const struct fs_verdict *verdict, const struct fs_finding *finding,
                        const struct fs_run *run)
{
    json_t *object = fs_json_with_cables(finding_json(finding, run), verdict, &finding->cables);
    if (finding->began_at > 0)
        object = fs_json_set(fs_json_set(object, "began_at", json_real(finding->began_at)),
                             "ended_at", json_real(finding->ended_at));
    return object;
}

static json_t *list_json(const struct fs_verdict *verdict, const struct fs_run *run,
                         enum fs_finding_list list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < verdict->finding_count; i++)
        if (verdict->findings[i].list == list)
            array = append(array, fs_finding_json(verdict, &verdict->findings[i], run));
    return array;
}

json_t *fs_verdict_json(const struct fs_verdict *verdict, const struct fs_run *run)
{
    const size_t *in_state = verdict->cables.in_state;
    /* clang-format off */
    json_t *coverage = json_pack("{sb sI sI sI sI sI sI sI sI ss?}",
        "finished", run->finished,
        "nodes", (json_int_t)run->node_count,
        "rails", (json_int_t)run->rail_count,
        "cells_measured", (json_int_t)verdict->cells_measured,
        "cells_possible", (json_int_t)verdict->cells_possible,
        "topology_nodes", (json_int_t)verdict->topology_nodes,
        "cables_known", (json_int_t)verdict->cables.count,
        "cables_tested", (json_int_t)in_state[FS_CABLE_SOUND] + (json_int_t)in_state[FS_CABLE_BAD],
        "cables_sound", (json_int_t)in_state[FS_CABLE_SOUND],
        "cables_limit", verdict->cables.limit);
    if (verdict->switches_asked > 0)
        coverage = fs_json_set(
            fs_json_set(coverage, "switches_asked", json_integer((json_int_t)verdict->switches_asked)),
            "switches_read", json_integer((json_int_t)verdict->switches_read));
    json_t *json = json_pack("{si sI ss so so so so so so ss ss ss sf sf so so}",
        "format", FORMAT,
        "run", (json_int_t)run->id,
        "status", fs_verdict_status_names[verdict->status],
        "stragglers", list_json(verdict, run, FS_STRAGGLERS),
        "suspects", list_json(verdict, run, FS_SUSPECTS),
        "fabric", list_json(verdict, run, FS_FABRIC),
        "setup", list_json(verdict, run, FS_SETUP),
        "notes", list_json(verdict, run, FS_NOTES),
        "coverage", coverage,
        "source", fs_source_names[run->source],
        "mode", fs_mode_names[run->mode],
        "memory", fs_memory_names[fs_run_memory(run)],
        "started_at", run->started_at,
        "measured_at", run->measured_at,
        "threshold", number_or_null(verdict->threshold),
        "efficiency", number_or_null(verdict->efficiency));
    /* clang-format on */
    return verdict->pattern ? fs_json_set(json, "pattern", fs_pattern_json(verdict->pattern, run))
                            : json;
}
