/* The document of `fabsweep status --json`. Keys may be added, never changed. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "standing/status.h"
#include "text/json.h"

static json_t *time_or_null(double seconds)
{
    return seconds > 0 ? json_string(fs_time_text(seconds).text) : json_null();
}

static json_t *rail_or_null(int rail)
{
    return rail == FS_NONE ? json_null() : json_integer(rail);
}

static json_t *text_of(const struct fs_look *look, fs_text_offset offset)
{
    return fs_json_label(fs_digest_text(look->run, offset));
}

json_t *fs_ack_json(const struct fs_ack *ack)
{
    return json_pack("{so so so so so so so so}", "part", fs_json_label(ack->part), "rail",
                     rail_or_null(ack->rail), "device", fs_json_label(ack->device), "kind",
                     fs_json_label(ack->kind), "reason", fs_json_label(ack->reason), "by",
                     fs_json_label(ack->author), "made_at", time_or_null(ack->made_at), "until",
                     time_or_null(ack->until));
}

/* The same from night to night, though rails are renumbered and a leaf's nodes take turns. */
static json_t *part_key(const struct fs_look *look)
{
    const struct fs_sighting *seen = look->seen;
    char key[4 * FS_NAME_SIZE];
    if (look->claim->scope == FS_CLAIM_GROUP && seen->leaf)
        snprintf(key, sizeof key, "%s rail %d", fs_digest_text(look->run, seen->leaf), seen->rail);
    else if (seen->kind != FS_SEEN_PORT)
        FS_COPY(key, fs_look_name(look));
    else if (*fs_look_device(look))
        snprintf(key, sizeof key, "%s %s:%u", fs_look_name(look), fs_look_device(look),
                 seen->number);
    else
        snprintf(key, sizeof key, "%s rail %d", fs_look_name(look), seen->rail);
    return fs_json_label(key);
}

static json_t *append_unless_last(json_t *array, json_t *item)
{
    if (!json_equal(json_array_get(array, json_array_size(array) - 1), item))
        return fs_json_append(array, item);
    json_decref(item);
    return array;
}

json_t *fs_fault_json(const struct fs_standing *standing, const struct fs_fault *fault)
{
    const struct fs_claim *claim = fault->claim;
    const struct fs_catalog_entry *run = &fault->run->head.run;
    json_t *parts = json_array(), *members = json_array();
    double read_at = 0;
    for (uint32_t i = 0; claim->scope != FS_CLAIM_RAIL && i < claim->link_count; i++) {
        const struct fs_look *look = fs_fault_look(standing, fault, i);
        if (!look->stands)
            continue;
        parts = append_unless_last(parts, part_key(look));
        members = append_unless_last(members, text_of(look, look->seen->name));
        read_at = fmax(read_at, look->seen->read_at);
    }
    json_t *json = json_loads(fs_digest_text(fault->run, claim->json), 0, NULL);
    if (claim->scope == FS_CLAIM_GROUP)
        json = fs_json_set(json, "members", members);
    else
        json_decref(members);
    json = fs_json_set(json, "parts", parts);
    json = fs_json_set(json, "run", json_integer(run->id));
    json = fs_json_set(json, "source", json_string(fs_source_names[run->source]));
    json = fs_json_set(json, "measured_at", time_or_null(read_at > 0 ? read_at : run->measured_at));
    return fs_json_set(json, "acknowledged", fault->ack ? fs_ack_json(fault->ack) : json_null());
}

static const char *state_of(const struct fs_standing *standing, int part)
{
    static const char *const states[FS_NOTES] = {"straggler", "suspect", "fabric", "setup"};
    const struct fs_tracked *own = &standing->parts[part];
    enum fs_finding_list worst = FS_MIN(own->worst, standing->parts[own->node].worst);
    for (int port = own->next_port; own->node == part && port != FS_NONE;
         port = standing->parts[port].next_port)
        worst = FS_MIN(worst, standing->parts[port].worst);
    if (worst != FS_NOTES)
        return states[worst];
    return own->tested == FS_NONE ? "not-tested" : "ok";
}

static json_t *part_json(const struct fs_standing *standing, int part)
{
    const struct fs_look *look = fs_last_listed(standing, part);
    const struct fs_sighting *seen = look->seen;
    int tested = standing->parts[part].tested;
    const struct fs_look *test = tested == FS_NONE ? NULL : &standing->looks[tested];
    json_t *json;
    if (seen->kind == FS_SEEN_NODE)
        json = json_pack("{so so}", "node", text_of(look, seen->name), "slurm_name",
                         fs_json_label(fs_standing_slurm_name(standing, part)));
    else if (seen->kind == FS_SEEN_CABLE)
        json = json_pack(
            "{so so so so so}", "name", text_of(look, seen->name), "a",
            text_of(look, seen->switches[0]), "a_port", text_of(look, seen->switch_ports[0]), "b",
            text_of(look, seen->switches[1]), "b_port", text_of(look, seen->switch_ports[1]));
    else
        json = json_pack("{so si so so so so}", "node", text_of(look, seen->name), "rail",
                         seen->rail, "device", fs_json_label(fs_look_device(look)), "guid",
                         text_of(look, seen->guid), "tx_gbps",
                         fs_json_measure(test ? test->seen->score.tx_gbps : NAN), "rx_gbps",
                         fs_json_measure(test ? test->seen->score.rx_gbps : NAN));
    json = fs_json_set(json, "state", json_string(state_of(standing, part)));
    json = fs_json_set(json, "tested_at", time_or_null(test ? test->seen->read_at : 0));
    json = fs_json_set(json, "run", test ? json_integer(test->run->head.run.id) : json_null());
    return fs_json_set(json, "source",
                       test ? json_string(fs_source_names[test->run->head.run.source])
                            : json_null());
}

struct census {
    json_int_t known[3], tested[3]; /* by enum fs_sighting_kind */
    double oldest_test;
    json_t *lists[3];
    json_t *untested;
};

static void count_part(const struct fs_standing *standing, int part, struct census *census)
{
    const struct fs_look *look = fs_last_listed(standing, part);
    int tested = standing->parts[part].tested;
    census->known[look->seen->kind]++;
    census->tested[look->seen->kind] += tested != FS_NONE;
    if (look->seen->kind == FS_SEEN_NODE && tested == FS_NONE)
        census->untested = fs_json_append(census->untested, text_of(look, look->seen->name));
    else if (look->seen->kind == FS_SEEN_NODE)
        census->oldest_test = fmin(census->oldest_test, standing->looks[tested].seen->read_at);
}

static int compare_parts(const void *left, const void *right, void *standing)
{
    const struct fs_look *a = fs_last_listed(standing, *(const int *)left);
    const struct fs_look *b = fs_last_listed(standing, *(const int *)right);
    int order = fs_natural_compare(fs_look_name(a), fs_look_name(b));
    return order ? order : a->seen->rail - b->seen->rail;
}

static bool take_census(const struct fs_standing *standing, const struct fs_scope *scope,
                        bool lists, struct census *census)
{
    int *order = calloc(standing->part_count + 1, sizeof *order);
    bool *known = calloc(scope->nodes.names.count + 1, sizeof *known);
    bool done = order && known;
    size_t count = 0;
    for (int part = 0; done && part < (int)standing->part_count; part++) {
        if (!fs_scope_has_part(scope, standing, part))
            continue;
        order[count++] = part;
        count_part(standing, part, census);
        int number =
            fs_node_choice_find(&scope->nodes, fs_look_name(fs_last_listed(standing, part)),
                                fs_standing_slurm_name(standing, part));
        known[number < 0 ? scope->nodes.names.count : (size_t)number] = true;
    }
    for (size_t i = 0; done && i < scope->nodes.names.count; i++) {
        census->known[FS_SEEN_NODE] += !known[i];
        if (!known[i])
            census->untested =
                fs_json_append(census->untested, fs_json_label(scope->nodes.names.names[i]));
    }
    if (done && lists)
        qsort_r(order, count, sizeof *order, compare_parts, (void *)standing);
    for (size_t i = 0; lists && i < count; i++) {
        json_t **list = &census->lists[fs_last_listed(standing, order[i])->seen->kind];
        *list = fs_json_append(*list, part_json(standing, order[i]));
    }
    free(order);
    free(known);
    return done;
}

static json_t *sources_json(const struct fs_standing *standing)
{
    unsigned seen = 0;
    for (size_t i = 0; i < standing->run_count; i++)
        seen |= 1U << standing->runs[i]->head.run.source;
    json_t *sources = json_array();
    for (unsigned source = 0; source < FS_SOURCE_COUNT; source++)
        if (seen >> source & 1)
            sources = fs_json_append(sources, json_string(fs_source_names[source]));
    return sources;
}

json_t *fs_status_json(const struct fs_standing *standing, const struct fs_scope *scope, bool parts)
{
    json_t *json = json_pack(
        "{si ss sI so so}", "format", 1, "status",
        fs_verdict_status_names[fs_status_of(standing, scope)], "runs",
        (json_int_t)standing->catalog_count, "sources", sources_json(standing), "measured_at",
        time_or_null(standing->catalog_count ? standing->catalog[0].measured_at : 0));
    for (enum fs_finding_list list = 0; list < FS_NOTES; list++) {
        json_t *faults = json_array();
        for (size_t i = 0; i < standing->fault_count; i++)
            if (standing->faults[i].claim->list == list &&
                fs_scope_has_fault(scope, standing, &standing->faults[i]))
                faults = fs_json_append(faults, fs_fault_json(standing, &standing->faults[i]));
        json = fs_json_set(json, fs_finding_list_names[list], faults);
    }
    struct census census = {.oldest_test = NAN,
                            .lists = {json_array(), json_array(), json_array()},
                            .untested = json_array()};
    if (!take_census(standing, scope, parts, &census))
        json = fs_json_set(json, "coverage", NULL);
    json = fs_json_set(
        json, "coverage",
        json_pack("{sI sI sI sI sI sI so so}", "nodes", census.known[FS_SEEN_NODE], "nodes_tested",
                  census.tested[FS_SEEN_NODE], "ports", census.known[FS_SEEN_PORT], "ports_tested",
                  census.tested[FS_SEEN_PORT], "cables_known", census.known[FS_SEEN_CABLE],
                  "cables_tested", census.tested[FS_SEEN_CABLE], "oldest_test",
                  time_or_null(census.oldest_test), "never_tested", census.untested));
    json = fs_json_set(json, "nodes", census.lists[FS_SEEN_NODE]);
    json = fs_json_set(json, "ports", census.lists[FS_SEEN_PORT]);
    return fs_json_set(json, "cables", census.lists[FS_SEEN_CABLE]);
}
