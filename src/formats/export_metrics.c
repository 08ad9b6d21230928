/* Prometheus text, for node_exporter's textfile collector. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/export.h"
#include "text/names.h"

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
};

struct port_values {
    double values[PORT_METRIC_COUNT]; /* NAN leaves the sample out */
};

static void put_header(const struct fs_export *export, const char *name, const char *help)
{
    fprintf(export->stream, "# HELP fabsweep_%s %s\n# TYPE fabsweep_%s gauge\n", name, help, name);
}

/* `labels` holds pairs of a name and a value, and ends with NULL. */
static void put_sample(const struct fs_export *export, const char *name, const char *const *labels,
                       double value)
{
    FILE *stream = export->stream;
    fprintf(stream, "fabsweep_%s{source=\"%s\"", name, fs_source_names[export->run->source]);
    for (; labels && *labels; labels += 2) {
        struct fs_safe_text safe = fs_safe(labels[1]);
        fprintf(stream, ",%s=\"", labels[0]);
        for (const char *at = safe.text; *at; at++) {
            if (*at == '\\' || *at == '"')
                fputc('\\', stream);
            fputc(*at, stream);
        }
        fputc('"', stream);
    }
    fprintf(stream, value >= 1 ? "} %.0f\n" : "} %.6g\n", value);
}

static void put_run_metric(const struct fs_export *export, const char *name, const char *help,
                           double value)
{
    put_header(export, name, help);
    put_sample(export, name, NULL, value);
}

static void put_run(const struct fs_export *export)
{
    const struct fs_run *run = export->run;
    const struct fs_verdict *verdict = export->verdict;
    put_run_metric(export, "run_id", "The run that these metrics describe.", (double)run->id);
    put_run_metric(export, "run_timestamp_seconds", "When the run's last step ended.",
                   run->measured_at);
    put_run_metric(export, "run_finished", "1 if the run's own plan ended.", run->finished);
    put_run_metric(export, "run_nodes", "Nodes in the run.", run->node_count);
    put_run_metric(export, "run_coverage_ratio", "Share of the possible cells that was measured.",
                   (double)verdict->cells_measured / (double)FS_MAX(verdict->cells_possible, 1));
    put_header(export, "verdict", "1 for the run's status, and 0 for the others.");
    for (size_t i = 0; i < FS_COUNT(fs_verdict_status_names); i++)
        put_sample(export, "verdict", (const char *[]){"status", fs_verdict_status_names[i], NULL},
                   verdict->status == i);
    put_header(export, "findings", "Entries in each list of the verdict.");
    for (size_t list = 0; list < FS_FINDING_LIST_COUNT; list++) {
        double count = 0;
        for (size_t i = 0; i < verdict->finding_count; i++)
            count += verdict->findings[i].list == list;
        put_sample(export, "findings", (const char *[]){"list", fs_finding_list_names[list], NULL},
                   count);
    }
    put_header(export, "node_usable", "0 if the node did not answer or could not take part.");
    for (uint32_t i = 0; i < run->node_count; i++)
        if (run->nodes[i].state != FS_NODE_EXCLUDED)
            put_sample(export, "node_usable", (const char *[]){"node", run->nodes[i].name, NULL},
                       run->nodes[i].state == FS_NODE_OK);
}

static void gather_ports(const struct fs_run *run, const struct fs_verdict *verdict,
                         struct port_values *ports)
{
    for (uint32_t i = 0; i < run->node_count * run->rail_count; i++) {
        const struct fs_port_score *score = &verdict->scores[i];
        ports[i] = (struct port_values){{
            [TRANSMIT] = score->tx_gbps * BYTES_PER_GIGABIT,
            [RECEIVE] = score->rx_gbps * BYTES_PER_GIGABIT,
            [BASELINE] = score->baseline_gbps * BYTES_PER_GIGABIT,
            [LATENCY] = score->latency_us / 1e6,
            [READINGS] = score->cells,
            [FAILED] = score->failed_cells,
            [TESTED_AT] = NAN,
            [USABLE] = run->ports[i].info.state == FS_PORT_OK,
        }};
    }
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        const struct fs_step *step = &run->steps[cell->step];
        double ended = step->started_at + fs_seconds(step->nanoseconds);
        ports[cell->src * run->rail_count + cell->rail].values[TESTED_AT] = ended;
        ports[cell->dst * run->rail_count + cell->rail].values[TESTED_AT] = ended;
    }
    for (size_t i = 0; i < verdict->finding_count; i++) {
        const struct fs_finding *finding = &verdict->findings[i];
        bool harms = finding->rail != FS_NONE && fs_finding_harms_members(finding);
        for (size_t at = 0; harms && at < finding->member_count; at++)
            ports[finding->members[at] * run->rail_count + (uint32_t)finding->rail]
                .values[FABRIC_FAULT] = 1;
        if (finding->node == FS_NONE || finding->list > FS_SUSPECTS)
            continue;
        struct port_values *node = &ports[(uint32_t)finding->node * run->rail_count];
        for (int rail = 0; rail < (int)run->rail_count; rail++)
            if (finding->rail == FS_NONE || finding->rail == rail)
                node[rail].values[finding->list == FS_STRAGGLERS ? STRAGGLER : SUSPECT] = 1;
    }
}

static void put_port_metric(const struct fs_export *export, const struct port_values *ports,
                            enum port_metric metric)
{
    const struct fs_run *run = export->run;
    put_header(export, port_metrics[metric][0], port_metrics[metric][1]);
    for (uint32_t i = 0; i < run->node_count * run->rail_count; i++) {
        const struct fs_port_info *port = &run->ports[i].info;
        if (port->state == FS_PORT_ABSENT || !isfinite(ports[i].values[metric]))
            continue;
        char rail[16];
        snprintf(rail, sizeof rail, "%u", i % run->rail_count);
        const char *labels[] = {"node",   run->nodes[i / run->rail_count].name,
                                "rail",   rail,
                                "device", fs_port_name(port),
                                "guid",   port->guid,
                                NULL};
        put_sample(export, port_metrics[metric][0], labels, ports[i].values[metric]);
    }
}

bool fs_export_prometheus(const struct fs_export *export, struct fs_error *error)
{
    const struct fs_run *run = export->run;
    struct port_values *ports =
        calloc((size_t)run->node_count * run->rail_count + 1, sizeof *ports);
    if (!ports)
        return FS_NO_MEMORY(error);
    gather_ports(run, export->verdict, ports);
    put_run(export);
    for (enum port_metric metric = 0; metric < PORT_METRIC_COUNT; metric++)
        put_port_metric(export, ports, metric);
    free(ports);
    return true;
}
