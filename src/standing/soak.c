/* Whether a soak shows that a node is well. Whatever it cannot show counts against the node. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/host_ports.h"
#include "standing/assess.h"
#include "standing/findings.h"
#include "text/json.h"

#define LONGEST_PAUSE 10 /* seconds between two readings that still count as soaking */

/* One node's part in one run. Its `record` is what the hook wrote on it at the cordon. */
struct soak {
    const struct fs_run *run;
    const struct fs_verdict *verdict;
    const json_t *record;
    bool own[FS_MAX_NODES]; /* its ranks */
    bool *bad;              /* by port: a partner that is proven bad says nothing of this node */
    json_t *faults;         /* NULL once out of memory */
};

FS_PRINTF(2, 3) static void add_fault(struct soak *soak, const char *format, ...)
{
    char text[2 * FS_DETAIL_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    soak->faults = fs_json_append(soak->faults, fs_json_label(text));
}

static struct fs_short_text span_text(double seconds)
{
    struct fs_short_text out = fs_duration_text(seconds);
    if (seconds < 120)
        snprintf(out.text, sizeof out.text, "%.4g s", seconds);
    return out;
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static bool is_set(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* A record that does not say is older than runs from GPU memory. */
static enum fs_memory_kind recorded_memory(const struct soak *soak)
{
    const json_t *port = json_array_get(json_object_get(soak->record, "ports"), 0);
    return strcmp(fs_json_text(port, "memory"), fs_memory_names[FS_MEMORY_GPU]) == 0
               ? FS_MEMORY_GPU
               : FS_MEMORY_HOST;
}

/* False if a host is not in the run. */
static bool mark_hosts(const struct fs_run *run, const json_t *hosts, bool marks[FS_MAX_NODES])
{
    bool known = true;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *name = json_string_value(json_array_get(hosts, i));
        int node = name ? fs_run_find_node(run, name) : -1;
        known &= node >= 0;
        if (node >= 0)
            marks[node] = true;
    }
    return known;
}

static void check_findings(struct soak *soak, const char *whose)
{
    for (size_t i = 0; i < soak->verdict->finding_count; i++) {
        const struct fs_finding *finding = &soak->verdict->findings[i];
        bool named = false;
        for (uint32_t node = 0; !named && node < soak->run->node_count; node++)
            named = soak->own[node] && fs_finding_names_node(finding, node);
        if (named && fs_finding_casts_doubt(finding))
            add_fault(soak, "%s has it under %s: %s", whose, fs_finding_list_names[finding->list],
                      fs_finding_brief(finding).text);
    }
}

struct link_errors {
    const bool *own;
    uint64_t counted[FS_MAX_RAILS][FS_SIGNAL_COUNT];
    uint8_t lost[FS_MAX_RAILS][FS_SIGNAL_COUNT]; /* the state of a delta that was not counted */
    bool any;
};

static bool take_link_error(void *context, const struct fs_counter *counter, struct fs_error *error)
{
    (void)error;
    struct link_errors *errors = context;
    const struct fs_delta *delta = &counter->delta;
    if (!errors->own[counter->node])
        return true;
    if (delta->state == FS_DELTA_COUNTED)
        errors->counted[counter->rail][delta->signal] += delta->value;
    else
        errors->lost[counter->rail][delta->signal] = delta->state;
    errors->any |= delta->value > 0 || delta->state != FS_DELTA_COUNTED;
    return true;
}

static bool count_link_errors(struct fs_store *store, const struct soak *soak,
                              struct link_errors *errors, struct fs_error *error)
{
    *errors = (struct link_errors){.own = soak->own};
    struct fs_counter_filter filter = {.signals = FS_LINK_ERROR_SIGNALS};
    return fs_store_scan_counters(store, soak->run, &filter, take_link_error, errors, error);
}

static void check_link_errors(struct soak *soak, const struct link_errors *errors)
{
    for (uint32_t rail = 0; rail < soak->run->rail_count; rail++) {
        for (size_t signal = 0; signal < FS_SIGNAL_COUNT; signal++) {
            if (errors->counted[rail][signal])
                add_fault(soak, "rail %u %s rose by %" PRIu64, rail, fs_signal_names[signal],
                          errors->counted[rail][signal]);
            if (errors->lost[rail][signal])
                add_fault(soak, "rail %u %s was %s", rail, fs_signal_names[signal],
                          fs_delta_state_names[errors->lost[rail][signal]]);
        }
    }
}

static bool cell_counts(const struct soak *soak, const struct fs_cell *cell)
{
    uint32_t partner = soak->own[cell->src] ? cell->dst : cell->src;
    return soak->own[cell->src] != soak->own[cell->dst] &&
           !soak->bad[partner * soak->run->rail_count + cell->rail];
}

static void mark_bad_partners(struct soak *soak)
{
    uint32_t rails = soak->run->rail_count;
    for (size_t i = 0; i < soak->verdict->finding_count; i++) {
        const struct fs_finding *finding = &soak->verdict->findings[i];
        for (uint32_t rail = 0; finding->list == FS_STRAGGLERS && rail < rails; rail++)
            if (finding->rail == FS_NONE || finding->rail == (int)rail)
                soak->bad[(uint32_t)finding->node * rails + rail] = true;
    }
}

/* The run's length, less long pauses: a resume, or a wait for a partner. */
static double seconds_tested(const struct soak *soak)
{
    const struct fs_run *run = soak->run;
    double total = 0, now = run->started_at;
    bool any = false;
    for (size_t i = 0; i < run->cell_count; i++) {
        if (!cell_counts(soak, &run->cells[i]))
            continue;
        const struct fs_step *step = &run->steps[run->cells[i].step];
        double end =
            step->started_at + (isnan(run->cells[i].gbps) ? 0 : fs_seconds(step->nanoseconds));
        total += FS_CLAMP(step->started_at - now, 0, LONGEST_PAUSE) +
                 fmax(end - fmax(step->started_at, now), 0);
        now = fmax(now, end);
        any = true;
    }
    return any ? round(1000 * (total + FS_CLAMP(run->measured_at - now, 0, LONGEST_PAUSE))) / 1000
               : 0;
}

static bool record_has_guid(const struct soak *soak, const char *guid)
{
    const json_t *ports = json_object_get(soak->record, "ports");
    for (size_t i = 0; *guid && i < json_array_size(ports); i++)
        if (strcmp(fs_json_text(json_array_get(ports, i), "guid"), guid) == 0)
            return true;
    return false;
}

/* The node's port with this index in run->ports, or NULL. */
static const struct fs_port_info *own_port(const struct soak *soak, uint32_t index)
{
    const struct fs_port_info *port = &soak->run->ports[index].info;
    return soak->own[index / soak->run->rail_count] && port->state != FS_PORT_ABSENT ? port : NULL;
}

static uint32_t port_count(const struct soak *soak)
{
    return soak->run->node_count * soak->run->rail_count;
}

/* The same port, on whichever rail it is now, or else a new card in its place. */
static bool succeeds(const struct soak *soak, uint32_t index, const json_t *old)
{
    const struct fs_port_info *port = own_port(soak, index);
    const char *guid = fs_json_text(old, "guid");
    if (!port || (*guid && strcmp(port->guid, guid) == 0))
        return port != NULL;
    if (index % soak->run->rail_count != (uint32_t)number_at(old, "rail") ||
        record_has_guid(soak, port->guid))
        return false;
    for (uint32_t other = 0; *guid && other < port_count(soak); other++)
        if (own_port(soak, other) && strcmp(own_port(soak, other)->guid, guid) == 0)
            return false;
    return true;
}

static void check_recorded_ports(struct soak *soak)
{
    const json_t *ports = json_object_get(soak->record, "ports");
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *old = json_array_get(ports, i);
        bool present = false;
        for (uint32_t index = 0; !present && index < port_count(soak); index++)
            present = succeeds(soak, index, old);
        if (!present)
            add_fault(soak, "rail %.0f (GUID %s) was not in the soak", number_at(old, "rail"),
                      *fs_json_text(old, "guid") ? fs_json_text(old, "guid") : "unknown");
    }
}

static bool had_corrupted(const struct soak *soak)
{
    const json_t *findings = json_object_get(soak->record, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (strcmp(fs_json_text(json_array_get(findings, i), "kind"),
                   fs_kind_name(FS_KIND_CORRUPTING)) == 0)
            return true;
    return false;
}

struct direction {
    size_t readings, failed;
    unsigned first_failure;
    bool verified;
    double best; /* the mean with one partner; NAN without a full, two-way reading */
};

/* One partner at full rate shows that the port is not the limit; a slower one may be far. */
static struct direction sum_up(const struct soak *soak, uint32_t node, uint32_t rail, bool sending)
{
    struct direction direction = {.best = NAN};
    double sums[FS_MAX_NODES] = {0};
    uint32_t counts[FS_MAX_NODES] = {0};
    for (size_t i = 0; i < soak->run->cell_count; i++) {
        const struct fs_cell *cell = &soak->run->cells[i];
        if (cell->rail != rail || (sending ? cell->src : cell->dst) != node ||
            !cell_counts(soak, cell))
            continue;
        direction.readings++;
        direction.verified |= (cell->flags & FS_CELL_VERIFIED) != 0;
        if (cell->status != FS_STATUS_OK && direction.failed++ == 0)
            direction.first_failure = cell->status;
        if (isnan(cell->gbps) || cell->flags & (FS_CELL_ONE_WAY | FS_CELL_PACED))
            continue;
        sums[sending ? cell->dst : cell->src] += cell->gbps;
        counts[sending ? cell->dst : cell->src]++;
    }
    for (uint32_t partner = 0; partner < soak->run->node_count; partner++)
        if (counts[partner] > 0)
            direction.best = fmax(direction.best, sums[partner] / counts[partner]);
    return direction;
}

static void check_direction(struct soak *soak, uint32_t node, uint32_t rail, bool sending,
                            double baseline)
{
    struct direction direction = sum_up(soak, node, rail, sending);
    const char *way = sending ? "tx" : "rx";
    if (direction.failed > 0)
        add_fault(soak, "rail %u %s had %zu of %zu readings end as %s", rail, way, direction.failed,
                  direction.readings, fs_status_names[direction.first_failure]);
    else if (isnan(direction.best))
        add_fault(soak, "rail %u %s was not measured at full, two-way load", rail, way);
    else if (!direction.verified && had_corrupted(soak))
        add_fault(soak, "rail %u %s was not verified, and the node had corrupted data", rail, way);
    else if (baseline > 0 && fs_rate_is_slow(direction.best, baseline, soak->verdict->threshold))
        add_fault(soak, "rail %u %s ran at %s, where healthy ports reach %s", rail, way,
                  fs_rate_brief(direction.best).text, fs_rate_brief(baseline).text);
}

static void check_port(struct soak *soak, struct fs_healthy_rates *healthy, uint32_t index)
{
    const struct fs_port_info *port = own_port(soak, index);
    uint32_t node = index / soak->run->rail_count, rail = index % soak->run->rail_count;
    if (port->state != FS_PORT_OK) {
        add_fault(soak, "rail %u was %s", rail, fs_port_state_names[port->state]);
        return;
    }
    bool blamed = false, had_counters = false;
    double then = 0;
    const json_t *ports = json_object_get(soak->record, "ports");
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *old = json_array_get(ports, i);
        if (!succeeds(soak, index, old))
            continue;
        blamed |= is_set(old, "blamed");
        had_counters |=
            is_set(old, "counters") && strcmp(fs_json_text(old, "guid"), port->guid) == 0;
        then = fmax(then, number_at(old, "baseline_gbps"));
    }
    if (had_counters && !(port->signals & FS_LINK_ERROR_SIGNALS))
        add_fault(soak, "rail %u had link error counters, and this run could not read them", rail);
    /* The higher of what healthy ports do now, and what they did over the same transport then. */
    double now = fs_healthy_rate_like(healthy, node, rail);
    bool same_source =
        strcmp(fs_json_text(soak->record, "source"), fs_source_names[soak->run->source]) == 0 &&
        recorded_memory(soak) == fs_run_memory(soak->run);
    double baseline = now > 0 && !same_source ? now : fmax(now, then);
    if (baseline == 0 && blamed)
        add_fault(soak, "rail %u has no healthy rate to compare with; soak it with more nodes",
                  rail);
    check_direction(soak, node, rail, true, baseline);
    check_direction(soak, node, rail, false, baseline);
}

static bool may_release(struct soak *soak)
{
    const struct fs_run *run = soak->run;
    int blamed_by =
        fs_name_index(fs_source_names, FS_SOURCE_COUNT, fs_json_text(soak->record, "source"));
    double cordoned_at = number_at(soak->record, "cordoned_at");
    if (fs_run_pattern(run) != FS_TRAFFIC_PAIRS)
        add_fault(soak, "only a soak of pairs can clear it, and this run's pattern is %s",
                  fs_run_kind_name(run));
    else if (!fs_source_can_clear(run->source,
                                  blamed_by < 0 ? FS_SOURCE_HARDWARE : (enum fs_source)blamed_by))
        add_fault(soak, "RDMA found it bad, so a %s run cannot clear it",
                  fs_source_names[run->source]);
    else if (!fs_memory_can_clear(fs_run_memory(run), recorded_memory(soak)))
        add_fault(soak, "it was found bad from GPU memory, so soak it with --memory gpu");
    else if (run->started_at <= cordoned_at)
        add_fault(soak, "the soak began before the cordon of %s", fs_time_text(cordoned_at).text);
    else
        return true;
    return false;
}

static bool check_soak(struct soak *soak, struct fs_store *store, struct fs_healthy_rates *healthy,
                       double min_soak, struct fs_error *error)
{
    struct link_errors errors;
    if (!count_link_errors(store, soak, &errors, error))
        return false;
    check_findings(soak, "the verdict");
    for (uint32_t node = 0; node < soak->run->node_count; node++)
        if (soak->own[node] && soak->run->nodes[node].state != FS_NODE_OK)
            add_fault(soak, "it was %s", fs_node_state_names[soak->run->nodes[node].state]);
    double seconds = seconds_tested(soak);
    if (seconds < min_soak)
        add_fault(soak, "it was tested for %s, and --min-soak is %s", span_text(seconds).text,
                  span_text(min_soak).text);
    check_link_errors(soak, &errors);
    check_recorded_ports(soak);
    for (uint32_t index = 0; index < port_count(soak); index++)
        if (own_port(soak, index))
            check_port(soak, healthy, index);
    return true;
}

static json_t *reason_to_release(const struct soak *soak)
{
    bool counted = true;
    for (uint32_t index = 0; index < port_count(soak); index++)
        counted &= !own_port(soak, index) || own_port(soak, index)->signals & FS_LINK_ERROR_SIGNALS;
    return json_sprintf("run %lld: clean on every rail for %s%s", (long long)soak->run->id,
                        span_text(seconds_tested(soak)).text,
                        counted ? "" : ", though not every port has link error counters");
}

static bool add_answer(const struct fs_assessment *assessment, struct fs_healthy_rates *healthy,
                       const json_t *node, double min_soak, json_t *answers, struct fs_error *error)
{
    const struct fs_run *run = assessment->run;
    struct soak soak = {
        .run = run, .verdict = assessment->verdict, .record = json_object_get(node, "record")};
    const json_t *hosts = json_object_get(node, "hosts");
    if (json_array_size(hosts) == 0 || !mark_hosts(run, hosts, soak.own) ||
        !json_is_object(soak.record))
        return FS_FAIL(error,
                       "each node of --release needs a `record`, and `hosts` that are in run %lld",
                       (long long)run->id);
    soak.bad = calloc((size_t)port_count(&soak) + 1, sizeof *soak.bad);
    if (!soak.bad)
        return FS_NO_MEMORY(error);
    soak.faults = json_array();
    mark_bad_partners(&soak);
    bool done =
        !may_release(&soak) || check_soak(&soak, assessment->store, healthy, min_soak, error);
    json_t *answer =
        json_pack("{so so}", "faults", soak.faults, "reason", reason_to_release(&soak));
    free(soak.bad);
    return (json_array_append_new(answers, answer) == 0 || FS_NO_MEMORY(error)) && done;
}

/* `later` has the run, and for each node of the request its hosts in that run. */
static bool add_later_faults(const struct fs_assessment *assessment, const json_t *later,
                             json_t *answers, struct fs_error *error)
{
    struct fs_run *run = fs_store_load_run(
        assessment->store, json_integer_value(json_object_get(later, "run")), error);
    struct fs_verdict *verdict =
        run ? fs_verdict_load(assessment->store, run, assessment->judging, error) : NULL;
    bool done = verdict != NULL;
    for (size_t i = 0; done && i < json_array_size(answers); i++) {
        struct soak soak = {.run = run, .verdict = verdict, .faults = json_array()};
        mark_hosts(run, json_array_get(json_object_get(later, "hosts"), i), soak.own);
        char whose[48];
        snprintf(whose, sizeof whose, "the later run %lld", (long long)run->id);
        check_findings(&soak, whose);
        struct link_errors errors;
        done = count_link_errors(assessment->store, &soak, &errors, error);
        if (errors.any)
            add_fault(&soak, "%s saw link errors", whose);
        if (json_array_extend(json_object_get(json_array_get(answers, i), "faults"), soak.faults) !=
            0)
            done = FS_NO_MEMORY(error);
        json_decref(soak.faults);
    }
    fs_verdict_destroy(verdict);
    fs_run_destroy(run);
    return done;
}

json_t *fs_assess_soaks(const struct fs_assessment *assessment, const json_t *request,
                        struct fs_error *error)
{
    const json_t *nodes = json_object_get(request, "nodes");
    const json_t *later_runs = json_object_get(request, "later_runs");
    struct fs_healthy_rates healthy;
    fs_healthy_rates_start(&healthy, assessment->run, assessment->verdict);
    mark_hosts(assessment->run, json_object_get(request, "held_hosts"), healthy.doubted);
    json_t *answers = json_array();
    bool done = json_is_array(nodes) || FS_FAIL(error, "--release needs a list of `nodes`");
    for (size_t i = 0; done && i < json_array_size(nodes); i++)
        done = add_answer(assessment, &healthy, json_array_get(nodes, i),
                          number_at(request, "min_soak"), answers, error);
    for (size_t i = 0; done && i < json_array_size(later_runs); i++)
        done = add_later_faults(assessment, json_array_get(later_runs, i), answers, error);
    json_t *document = done ? json_pack("{si sO}", "format", 1, "nodes", answers) : NULL;
    if (done && !document)
        fs_error_set(error, "out of memory");
    json_decref(answers);
    return document;
}
