#include "standing/assess.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "model/host_ports.h"
#include "present/verdict.h"
#include "standing/findings.h"
#include "standing/standing.h"
#include "text/json.h"

struct assessor {
    const struct fs_assessment *given;
    struct fs_catalog_entry *catalog;
    size_t own;          /* the run's place in the catalog; those before it were measured later */
    int64_t *cleared_by; /* by finding */
};

/* Why the run proves nothing, however fresh it is. An export and import lifts no guard. */
static json_t *objection_to(const struct fs_catalog_entry *run, unsigned accepted)
{
    static const char *const reasons[FS_SOURCE_COUNT] = {
        [FS_SOURCE_TCP] = "measured TCP, not RDMA; give --accept tcp to act on it",
        [FS_SOURCE_IMPORT] = "was imported; give --accept imported to act on it",
        [FS_SOURCE_SIMULATION] = "is simulated, and is never acted on"};
    const char *reason = !(accepted >> run->origin & 1)   ? reasons[run->origin]
                         : !(accepted >> run->source & 1) ? reasons[run->source]
                         : !run->finished ? "is unfinished; finish it with fabsweep-run --resume"
                                          : NULL;
    return reason ? json_sprintf("run %lld %s", (long long)run->id, reason) : json_null();
}

/* A straggler is cleared once it has ended on each of its ports, and no blame stands on them. */
static bool find_cleared(struct assessor *assessor, struct fs_error *error)
{
    const struct fs_assessment *given = assessor->given;
    if (assessor->own == 0 || given->verdict->status != FS_VERDICT_STRAGGLERS)
        return true;
    struct fs_standing standing;
    struct fs_standing_request request = {.judging = given->judging,
                                          .wanted_run = given->run->id,
                                          .ignored_sources = ~given->accepted};
    bool done = fs_standing_load(&standing, given->store, &request, error);
    for (size_t i = 0; done && i < standing.look_count; i++) {
        const struct fs_look *look = &standing.looks[i];
        if (look->run != standing.wanted || !look->claim || look->claim->list != FS_STRAGGLERS)
            continue;
        /* Stragglers come first among both findings and claims. */
        size_t finding = (size_t)(look->claim - look->run->claims);
        bool first = i == 0 || standing.looks[i - 1].claim != look->claim;
        bool cleared = look->ended_by && standing.parts[look->part].worst > FS_SUSPECTS;
        if (finding < given->verdict->finding_count && (first || assessor->cleared_by[finding]))
            assessor->cleared_by[finding] = cleared ? look->ended_by : 0;
    }
    fs_standing_clear(&standing);
    return done;
}

static json_t *host_json(const struct fs_node *node)
{
    return json_pack("{so so so so}", "name", fs_json_label(node->name), "kubernetes_name",
                     fs_json_label(node->kubernetes_name), "slurm_name",
                     fs_json_label(node->slurm_name), "addresses", fs_json_label(node->addresses));
}

static bool is_blamed(const struct assessor *assessor, uint32_t node, uint32_t rail)
{
    const struct fs_verdict *verdict = assessor->given->verdict;
    for (size_t i = 0; i < verdict->finding_count && verdict->findings[i].list == FS_STRAGGLERS;
         i++)
        if (!assessor->cleared_by[i] && verdict->findings[i].node == (int)node &&
            (verdict->findings[i].rail == FS_NONE || verdict->findings[i].rail == (int)rail))
            return true;
    return false;
}

/* What a soak must later show to be well. */
static json_t *ports_json(const struct assessor *assessor, struct fs_healthy_rates *healthy,
                          uint32_t node)
{
    const struct fs_run *run = assessor->given->run;
    json_t *ports = json_array();
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        const struct fs_port_info *port = &fs_run_port(run, node, rail)->info;
        if (port->state == FS_PORT_ABSENT)
            continue;
        bool blamed = is_blamed(assessor, node, rail);
        double due = blamed ? fs_healthy_rate_due(healthy, node, rail)
                            : fs_healthy_rate_like(healthy, node, rail);
        ports = fs_json_append(ports,
                               json_pack("{si ss so sb so sb}", "rail", (int)rail, "memory",
                                         fs_memory_names[fs_run_memory(run)], "guid",
                                         fs_json_label(port->guid), "blamed", blamed,
                                         "baseline_gbps", fs_json_measure(due > 0 ? due : NAN),
                                         "counters", (port->signals & FS_LINK_ERROR_SIGNALS) != 0));
    }
    return ports;
}

/* Times are in milliseconds, since JSON's reals are printed with too few digits for them. */
static json_t *milliseconds(double seconds)
{
    return json_integer((json_int_t)ceil(seconds * 1000));
}

static json_t *hosts_json(const struct assessor *assessor)
{
    const struct fs_run *run = assessor->given->run;
    int last_step[FS_MAX_NODES] = {0}; /* plus one */
    for (size_t i = 0; i < run->cell_count; i++)
        last_step[run->cells[i].src] = last_step[run->cells[i].dst] = (int)run->cells[i].step + 1;
    struct fs_healthy_rates healthy;
    fs_healthy_rates_start(&healthy, run, assessor->given->verdict);
    json_t *hosts = json_array();
    for (uint32_t node = 0; node < run->node_count; node++) {
        const struct fs_step *step = last_step[node] ? &run->steps[last_step[node] - 1] : NULL;
        json_t *host = fs_json_set(
            host_json(&run->nodes[node]), "measured_ms",
            step ? milliseconds(step->started_at + fs_seconds(step->nanoseconds)) : json_null());
        hosts =
            fs_json_append(hosts, fs_json_set(host, "ports", ports_json(assessor, &healthy, node)));
    }
    return hosts;
}

static json_t *stragglers_json(const struct assessor *assessor)
{
    const struct fs_verdict *verdict = assessor->given->verdict;
    json_t *list = json_array();
    for (size_t i = 0; i < verdict->finding_count && verdict->findings[i].list == FS_STRAGGLERS;
         i++)
        list = fs_json_append(
            list,
            json_pack("{so so}", "brief",
                      fs_json_label(fs_finding_brief(&verdict->findings[i]).text), "cleared_by",
                      assessor->cleared_by[i] ? json_integer(assessor->cleared_by[i])
                                              : json_null()));
    return list;
}

/* Doubt needs less proof than blame, so unfinished and unaccepted runs are listed too. */
static bool add_later_runs(const struct assessor *assessor, json_t *document,
                           struct fs_error *error)
{
    json_t *list = json_array();
    for (size_t i = assessor->own; i-- > 0;) {
        if (assessor->catalog[i].origin == FS_SOURCE_SIMULATION)
            continue;
        struct fs_run *run =
            fs_store_load_roster(assessor->given->store, assessor->catalog[i].id, error);
        if (!run) {
            json_decref(list);
            return false;
        }
        json_t *hosts = json_array();
        for (uint32_t node = 0; node < run->node_count; node++)
            hosts = fs_json_append(hosts, host_json(&run->nodes[node]));
        list =
            fs_json_append(list, json_pack("{sI so}", "run", (json_int_t)run->id, "hosts", hosts));
        fs_run_destroy(run);
    }
    return json_object_set_new(document, "later_runs", list) == 0 || FS_NO_MEMORY(error);
}

static json_t *assess(struct assessor *assessor, struct fs_error *error)
{
    const struct fs_assessment *given = assessor->given;
    const struct fs_run *run = given->run;
    struct fs_catalog_entry *own = &assessor->catalog[assessor->own];
    own->finished = run->finished; /* as it was when it was judged */
    json_t *objection = objection_to(own, given->accepted);
    bool sound = json_is_null(objection);
    if (sound && !find_cleared(assessor, error))
        return NULL;
    json_t *document = json_pack(
        "{si so so so so so so}", "format", 1, "verdict", fs_verdict_json(given->verdict, run),
        "objection", objection, "measured_ms", milliseconds(own->measured_at), "soak_ms",
        milliseconds(fmax(fs_facts_number(&run->settings, "soak"), 0)), "hosts",
        hosts_json(assessor), "stragglers", stragglers_json(assessor));
    if (!sound)
        assessor->own = 0;
    if (add_later_runs(assessor, document, error))
        return document;
    json_decref(document);
    return NULL;
}

json_t *fs_assess(const struct fs_assessment *assessment, struct fs_error *error)
{
    struct assessor assessor = {.given = assessment};
    size_t count;
    if (!fs_store_catalog(assessment->store, &assessor.catalog, &count, error))
        return NULL;
    while (assessor.own < count && assessor.catalog[assessor.own].id != assessment->run->id)
        assessor.own++;
    assessor.cleared_by =
        calloc(assessment->verdict->finding_count + 1, sizeof *assessor.cleared_by);
    json_t *document = NULL;
    if (assessor.own == count)
        fs_error_set(error, "run %lld has just been removed from %s",
                     (long long)assessment->run->id, fs_store_path(assessment->store));
    else if (!assessor.cleared_by)
        fs_error_set(error, "out of memory");
    else
        document = assess(&assessor, error);
    free(assessor.cleared_by);
    free(assessor.catalog);
    return document;
}
