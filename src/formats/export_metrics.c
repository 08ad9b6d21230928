/* Prometheus text, for node_exporter's textfile collector. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/export.h"
#include "standing/status.h"

/* Prometheus wants base units: bytes and seconds. */
#define BYTES_PER_GIGABIT 1.25e8

enum port_metric {
    TRANSMIT,
    RECEIVE,
    BASELINE,
    LATENCY,
    READINGS,
    FAILED,
    TESTED_AT,
    USABLE,
    STRAGGLER,
    SUSPECT,
    FABRIC_FAULT,
    ACKNOWLEDGED,
    PORT_METRIC_COUNT,
};

static const char *const port_metrics[PORT_METRIC_COUNT][2] = {
    [TRANSMIT] = {"port_transmit_bytes_per_second", "Payload rate at which the port sends."},
    [RECEIVE] = {"port_receive_bytes_per_second", "Payload rate at which the port receives."},
    [BASELINE] = {"port_baseline_bytes_per_second", "Payload rate of comparable ports."},
    [LATENCY] = {"port_latency_seconds", "Round trip of a small write."},
    [READINGS] = {"port_readings", "Readings that the port took part in."},
    [FAILED] = {"port_failed_readings", "Readings in which no rate was measured."},
    [TESTED_AT] = {"port_last_tested_timestamp_seconds", "When the port's last reading ended."},
    [USABLE] = {"port_usable", "0 if the port was down, busy or otherwise set aside."},
    [STRAGGLER] = {"port_straggler", "1 if the port is proven slow, unreachable or corrupting."},
    [SUSPECT] = {"port_suspect", "1 if the port looks bad, but that is not proven."},
    [FABRIC_FAULT] = {"port_fabric_fault", "1 if the port fails or is slow together with others."},
    [ACKNOWLEDGED] = {"port_acknowledged",
                      "1 if every fault that stands on the port is acknowledged."},
};

/* What stands on one part. */
struct marks {
    const struct fs_look
        *shown; /* its worst fault, else its last test, else where it was last listed */
    const struct fs_look *rated;
    bool in_list[FS_NOTES];
    bool faulty, broken, unacknowledged;
};

void fs_prometheus_label(FILE *stream, const char *name, const char *value)
{
    struct fs_safe_text safe = fs_safe(value);
    fprintf(stream, ",%s=\"", name);
    for (const char *at = safe.text; *at; at++) {
        if (*at == '\\' || *at == '"')
            fputc('\\', stream);
        fputc(*at, stream);
    }
    fputc('"', stream);
}

static void put_header(const struct fs_export *export, const char *name, const char *help)
{
    fprintf(export->stream, "# HELP fabsweep_%s %s\n# TYPE fabsweep_%s gauge\n", name, help, name);
}

/* `labels` holds pairs of a name and a value, and ends with NULL. */
static void put_sample(const struct fs_export *export, const struct fs_digest *run,
                       const char *name, const char *const *labels, double value)
{
    FILE *stream = export->stream;
    fprintf(stream, "fabsweep_%s{source=\"%s\"", name, fs_source_names[run->head.run.source]);
    for (; labels && *labels; labels += 2)
        fs_prometheus_label(stream, labels[0], labels[1]);
    fprintf(stream, value >= 1 ? "} %.0f\n" : "} %.6g\n", value);
}

static void put_run_metric(const struct fs_export *export, const char *name, const char *help,
                           double value)
{
    put_header(export, name, help);
    put_sample(export, export->standing->latest, name, NULL, value);
}

static void put_run(const struct fs_export *export)
{
    const struct fs_digest_head *head = &export->standing->latest->head;
    put_run_metric(export, "run_id", "The sweep that was measured last.", (double)head->run.id);
    put_run_metric(export, "run_timestamp_seconds", "When the run's last step ended.",
                   head->run.measured_at);
    put_run_metric(export, "run_finished", "1 if the run's own plan ended.", head->run.finished);
    put_run_metric(export, "run_nodes", "Nodes in the run.", head->run.node_count);
    put_run_metric(export, "run_coverage_ratio", "Share of the possible cells that was measured.",
                   (double)head->cells_measured / (double)FS_MAX(head->cells_possible, 1));
}

static void put_findings(const struct fs_export *export)
{
    const struct fs_standing *standing = export->standing;
    const struct fs_digest *latest = standing->latest;
    enum fs_verdict_status status = fs_status_of(standing, &(struct fs_scope){0});
    double counts[FS_FINDING_LIST_COUNT];
    double acknowledged = 0;
    for (enum fs_finding_list list = 0; list < FS_FINDING_LIST_COUNT; list++) {
        counts[list] = latest->head.passing[list];
        if (list != FS_NOTES && counts[list] > 0 && status == FS_VERDICT_HEALTHY)
            status = FS_VERDICT_ATTENTION;
    }
    for (size_t i = 0; i < standing->fault_count; i++)
        *(standing->faults[i].ack ? &acknowledged : &counts[standing->faults[i].claim->list]) += 1;
    put_header(export, "verdict", "1 for the status of what stands, and 0 for the others.");
    for (size_t i = 0; i < FS_COUNT(fs_verdict_status_names); i++)
        put_sample(export, latest, "verdict",
                   (const char *[]){"status", fs_verdict_status_names[i], NULL}, status == i);
    put_header(export, "findings", "Findings in each list that stand and are not acknowledged.");
    for (size_t list = 0; list < FS_FINDING_LIST_COUNT; list++)
        put_sample(export, latest, "findings",
                   (const char *[]){"list", fs_finding_list_names[list], NULL}, counts[list]);
    put_run_metric(export, "findings_acknowledged", "Findings that stand and are acknowledged.",
                   acknowledged);
}

static void mark(struct marks *marks, const struct fs_look *look)
{
    marks->in_list[look->claim->list] |= look->claim->list != FS_FABRIC ||
                                         look->claim->fitness != FS_FIT ||
                                         look->claim->scope == FS_CLAIM_CABLE;
    marks->faulty = true;
    marks->unacknowledged |= !look->ack;
}

static void gather(const struct fs_standing *standing, struct marks *all)
{
    for (int part = 0; part < (int)standing->part_count; part++) {
        int tested = standing->parts[part].tested;
        all[part].rated = all[part].shown =
            tested == FS_NONE ? fs_last_listed(standing, part) : &standing->looks[tested];
    }
    for (size_t i = standing->fault_count; i-- > 0;) {
        const struct fs_fault *fault = &standing->faults[i];
        for (uint32_t at = 0; fault->claim->scope != FS_CLAIM_RAIL && at < fault->claim->link_count;
             at++) {
            const struct fs_look *look = fs_fault_look(standing, fault, at);
            if (!look->stands)
                continue;
            /* The fault's labels, so that a run of another source starts no new series. */
            all[look->part].shown = look;
            all[look->part].broken |= look->seen->broken;
            mark(&all[look->part], look);
            for (int port = standing->parts[look->part].next_port;
                 look->seen->kind == FS_SEEN_NODE && port != FS_NONE;
                 port = standing->parts[port].next_port)
                mark(&all[port], look);
        }
    }
}

static double port_value(const struct fs_look *listed, const struct marks *marks,
                         enum port_metric metric)
{
    const struct fs_sighting *rated = marks->rated->seen;
    const double values[PORT_METRIC_COUNT] = {
        [TRANSMIT] = rated->score.tx_gbps * BYTES_PER_GIGABIT,
        [RECEIVE] = rated->score.rx_gbps * BYTES_PER_GIGABIT,
        [BASELINE] = rated->score.baseline_gbps * BYTES_PER_GIGABIT,
        [LATENCY] = rated->score.latency_us / 1e6,
        [READINGS] = rated->score.cells,
        [FAILED] = rated->score.failed_cells,
        [TESTED_AT] = rated->read_at > 0 ? rated->read_at : NAN,
        [USABLE] = listed->seen->usable && !marks->broken,
        [STRAGGLER] = marks->in_list[FS_STRAGGLERS],
        [SUSPECT] = marks->in_list[FS_SUSPECTS],
        [FABRIC_FAULT] = marks->in_list[FS_FABRIC],
        [ACKNOWLEDGED] = marks->faulty && !marks->unacknowledged,
    };
    return values[metric];
}

static bool is_shown(const struct fs_standing *standing, int part, enum fs_sighting_kind kind)
{
    return fs_last_listed(standing, part)->seen->kind == kind && !standing->parts[part].retired;
}

static void put_port_metric(const struct fs_export *export, const struct marks *all,
                            enum port_metric metric)
{
    const struct fs_standing *standing = export->standing;
    put_header(export, port_metrics[metric][0], port_metrics[metric][1]);
    for (int part = 0; part < (int)standing->part_count; part++) {
        double value = port_value(fs_last_listed(standing, part), &all[part], metric);
        if (!is_shown(standing, part, FS_SEEN_PORT) || !isfinite(value))
            continue;
        const struct fs_look *look = metric <= TESTED_AT ? all[part].rated : all[part].shown;
        char rail[16];
        snprintf(rail, sizeof rail, "%d", look->seen->rail);
        const char *labels[] = {
            "node",   fs_look_name(look),   "rail", rail,
            "device", fs_look_device(look), "guid", fs_digest_text(look->run, look->seen->guid),
            NULL};
        put_sample(export, look->run, port_metrics[metric][0], labels, value);
    }
}

enum part_metric {
    NODE_USABLE,
    NODE_ACKNOWLEDGED,
    CABLE_FAULT,
    CABLE_ACKNOWLEDGED,
    CABLE_TESTED_AT,
    PART_METRIC_COUNT
};

static const char *const part_metrics[PART_METRIC_COUNT][2] = {
    [NODE_USABLE] = {"node_usable", "0 if the node did not answer or could not take part."},
    [NODE_ACKNOWLEDGED] = {"node_acknowledged", "1 if a fault of the whole node is acknowledged."},
    [CABLE_FAULT] = {"cable_fault",
                     "1 if the cable is at fault, or is one of several that may be."},
    [CABLE_ACKNOWLEDGED] = {"cable_acknowledged", "1 if the cable's fault is acknowledged."},
    [CABLE_TESTED_AT] = {"cable_last_tested_timestamp_seconds", "When the cable was last tested."},
};

static void put_part_metric(const struct fs_export *export, const struct marks *all,
                            enum part_metric metric)
{
    const struct fs_standing *standing = export->standing;
    enum fs_sighting_kind kind = metric < CABLE_FAULT ? FS_SEEN_NODE : FS_SEEN_CABLE;
    put_header(export, part_metrics[metric][0], part_metrics[metric][1]);
    for (int part = 0; part < (int)standing->part_count; part++) {
        const struct marks *marks = &all[part];
        const struct fs_digest *run = marks->shown->run;
        const struct fs_sighting *seen = marks->shown->seen;
        bool acknowledged = marks->faulty && !marks->unacknowledged;
        const double values[PART_METRIC_COUNT] = {
            !marks->broken, acknowledged, marks->faulty, acknowledged,
            marks->rated->seen->tested ? marks->rated->seen->read_at : NAN};
        if (!is_shown(standing, part, kind) || !isfinite(values[metric]) ||
            (!seen->usable && !seen->broken))
            continue;
        const char *node[] = {"node", fs_look_name(marks->shown), NULL};
        const char *cable[] = {"a",      fs_digest_text(run, seen->switches[0]),
                               "a_port", fs_digest_text(run, seen->switch_ports[0]),
                               "b",      fs_digest_text(run, seen->switches[1]),
                               "b_port", fs_digest_text(run, seen->switch_ports[1]),
                               NULL};
        put_sample(export, run, part_metrics[metric][0], kind == FS_SEEN_NODE ? node : cable,
                   values[metric]);
    }
}

bool fs_export_prometheus(const struct fs_export *export, struct fs_error *error)
{
    struct marks *all = calloc(export->standing->part_count + 1, sizeof *all);
    if (!all)
        return FS_NO_MEMORY(error);
    gather(export->standing, all);
    put_run(export);
    put_findings(export);
    for (enum part_metric metric = 0; metric < PART_METRIC_COUNT; metric++)
        put_part_metric(export, all, metric);
    for (enum port_metric metric = 0; metric < PORT_METRIC_COUNT; metric++)
        put_port_metric(export, all, metric);
    free(all);
    return true;
}
