#include "model/run.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "config.h"

const char *const fs_source_names[FS_SOURCE_COUNT] = {"rdma-hardware", "soft-roce",  "tcp",
                                                      "import",        "simulation", "switches"};
const char *const fs_source_titles[FS_SOURCE_COUNT] = {
    "RDMA hardware", "Soft-RoCE", "TCP", "import", "simulation", "switch counters"};
const char *const fs_mode_names[FS_MODE_COUNT] = {"full", "quick", "nodes", "watch", "self-test"};
const char *const fs_node_state_names[FS_NODE_STATE_COUNT] = {"ok", "unusable", "unresponsive",
                                                              "excluded"};
const char *const fs_port_state_names[FS_PORT_STATE_COUNT] = {"absent",   "ok",   "down",
                                                              "unusable", "busy", "storm"};

static size_t port_count(const struct fs_run *run)
{
    return (size_t)run->node_count * run->rail_count;
}

struct fs_run *fs_run_create(uint32_t node_count, uint32_t rail_count, struct fs_error *error)
{
    if (node_count > FS_MAX_NODES || rail_count > FS_MAX_RAILS) {
        fs_error_set(error, "%u nodes with %u rails is past the limit of %d nodes and %d rails",
                     node_count, rail_count, FS_MAX_NODES, FS_MAX_RAILS);
        return NULL;
    }
    struct fs_run *run = calloc(1, sizeof *run);
    if (run) {
        run->node_count = node_count;
        run->rail_count = rail_count;
        FS_COPY(run->version, PACKAGE_VERSION);
        run->nodes = calloc(node_count + 1, sizeof *run->nodes);
        run->hosts = calloc(node_count + 1, sizeof *run->hosts);
        run->ports = calloc(port_count(run) + 1, sizeof *run->ports);
    }
    if (!run || !run->nodes || !run->hosts || !run->ports) {
        fs_run_destroy(run);
        fs_error_set(error, "out of memory");
        return NULL;
    }
    return run;
}

void fs_run_destroy(struct fs_run *run)
{
    if (!run)
        return;
    for (size_t i = 0; run->ports && i < port_count(run); i++)
        fs_facts_clear(&run->ports[i].facts);
    for (size_t i = 0; i < FS_COUNT(run->errors); i++)
        free(run->errors[i]);
    for (size_t i = 0; run->hosts && i < run->node_count; i++)
        fs_host_clear(&run->hosts[i]);
    free(run->hosts);
    fs_facts_clear(&run->settings);
    free(run->nodes);
    free(run->ports);
    free(run->attachments);
    free(run->steps);
    free(run->cells);
    free(run->host_cells);
    free(run->edges);
    fs_fabric_clear(&run->fabric);
    free(run->traces);
    free(run->passages);
    free(run->loopbacks);
    free(run->like_nodes.gbps);
    free(run);
}

struct fs_run *fs_run_copy_inventory(const struct fs_run *run)
{
    struct fs_error unused;
    struct fs_run *copy = fs_run_create(run->node_count, run->rail_count, &unused);
    if (!copy)
        return NULL;
    copy->id = run->id;
    copy->source = run->source;
    copy->mode = run->mode;
    copy->finished = run->finished;
    copy->started_at = run->started_at;
    copy->measured_at = run->measured_at;
    FS_COPY(copy->version, run->version);
    memcpy(copy->nodes, run->nodes, run->node_count * sizeof *run->nodes);
    bool copied = fs_facts_merge(&copy->settings, &run->settings);
    for (size_t i = 0; copied && i < port_count(run); i++) {
        copy->ports[i].info = run->ports[i].info;
        copied = fs_facts_merge(&copy->ports[i].facts, &run->ports[i].facts);
    }
    for (size_t i = 0; copied && i < run->attachment_count; i++) {
        const struct fs_attachment *given = &run->attachments[i];
        copied = fs_run_attach(copy, given->node, given->rail, given->leaf);
    }
    if (!copied) {
        fs_run_destroy(copy);
        return NULL;
    }
    return copy;
}

bool fs_run_attach(struct fs_run *run, uint32_t node, int rail, const char *leaf)
{
    if (!FS_RESERVE(run->attachments, run->attachment_capacity, run->attachment_count + 1))
        return false;
    struct fs_attachment *added = &run->attachments[run->attachment_count++];
    *added = (struct fs_attachment){.node = (uint16_t)node, .rail = (int8_t)rail};
    FS_COPY(added->leaf, leaf);
    if (!*run->nodes[node].leaf)
        FS_COPY(run->nodes[node].leaf, added->leaf);
    return true;
}

void fs_run_detach(struct fs_run *run, uint32_t node)
{
    if (!*run->nodes[node].leaf)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < run->attachment_count; i++)
        if (run->attachments[i].node != node)
            run->attachments[kept++] = run->attachments[i];
    run->attachment_count = kept;
    *run->nodes[node].leaf = '\0';
}

/* A run has few distinct errors. Past 255 of them the text stays only in the store. */
static uint8_t intern_error(struct fs_run *run, const char *text)
{
    for (size_t i = 1; *text && i < FS_COUNT(run->errors); i++) {
        if (!run->errors[i])
            run->errors[i] = strdup(text);
        if (run->errors[i] && strcmp(run->errors[i], text) == 0)
            return (uint8_t)i;
    }
    return 0;
}

static float microseconds(uint32_t nanoseconds)
{
    return nanoseconds ? (float)nanoseconds / 1000 : NAN;
}

static float gbps_of(const struct fs_reading *reading)
{
    bool rated = fs_status_has_rate(reading->status) && reading->nanoseconds > 0;
    return rated ? (float)((double)reading->bytes * 8 / (double)reading->nanoseconds) : NAN;
}

static bool add_passage(struct fs_run *run, uint32_t step, const struct fs_reading *reading)
{
    if (!FS_RESERVE(run->passages, run->passage_capacity, run->passage_count + 1))
        return false;
    uint32_t mtu = fs_run_port(run, reading->src, reading->rail)->info.mtu;
    bool counted = reading->flow_count > 0 && reading->flows->flags & FS_FLOW_COUNTS_RETRANSMITS;
    run->passages[run->passage_count++] = (struct fs_passage){
        .gbps = gbps_of(reading),
        .packets = mtu ? (float)reading->bytes / (float)mtu : 0,
        .retransmits = counted ? (int32_t)FS_MIN(reading->flows->retransmits, INT32_MAX) : -1,
        .step = step,
        .label = reading->flow_label,
        .src = reading->src,
        .dst = reading->dst,
        .rail = reading->rail,
        .status = reading->status,
    };
    return true;
}

bool fs_run_add_loopback(struct fs_run *run, const struct fs_loopback *reading)
{
    if (!FS_RESERVE(run->loopbacks, run->loopback_capacity, run->loopback_count + 1))
        return false;
    run->loopbacks[run->loopback_count++] = *reading;
    return true;
}

static bool add_edge(struct fs_run *run, uint32_t step, const struct fs_reading *reading)
{
    if (!FS_RESERVE(run->edges, run->edge_capacity, run->edge_count + 1))
        return false;
    int64_t retransmits = -1;
    for (size_t i = 0; i < reading->flow_count; i++)
        if (reading->flows[i].flags & FS_FLOW_COUNTS_RETRANSMITS)
            retransmits = FS_MAX(retransmits, 0) + reading->flows[i].retransmits;
    run->edges[run->edge_count++] = (struct fs_pattern_edge){
        .gbps = gbps_of(reading),
        .latency_p99_us = microseconds(reading->latency_p99_ns),
        .retransmits = (int32_t)FS_MIN(retransmits, INT32_MAX),
        .step = step,
        .src = reading->src,
        .dst = reading->dst,
        .rail = reading->rail,
        .dst_rail = reading->rail ^ reading->rail_xor,
        .status = reading->status,
        .flags = reading->flags,
        .error = intern_error(run, reading->error),
    };
    return true;
}

bool fs_run_add_trace(struct fs_run *run, const struct fs_trace *trace)
{
    if (!FS_RESERVE(run->traces, run->trace_capacity, run->trace_count + 1))
        return false;
    run->traces[run->trace_count++] = *trace;
    return true;
}

bool fs_run_add_cell(struct fs_run *run, uint32_t step, const struct fs_reading *reading)
{
    if (step < run->step_count && run->steps[step].phase == FS_PHASE_CABLES)
        return add_passage(run, step, reading);
    if (step < run->step_count && run->steps[step].pattern != FS_TRAFFIC_PAIRS)
        return add_edge(run, step, reading);
    bool apart = step < run->step_count && run->steps[step].phase == FS_PHASE_HOST_MEMORY;
    if (apart ? !FS_RESERVE(run->host_cells, run->host_cell_capacity, run->host_cell_count + 1)
              : !FS_RESERVE(run->cells, run->cell_capacity, run->cell_count + 1))
        return false;
    float gbps = gbps_of(reading);
    struct fs_cell *cell =
        apart ? &run->host_cells[run->host_cell_count++] : &run->cells[run->cell_count++];
    *cell = (struct fs_cell){
        .gbps = gbps,
        .slowest_gbps = !isnan(gbps) && reading->slowest_bps >= 0
                            ? (float)((double)reading->slowest_bps / 1e9)
                            : NAN,
        .latency_us = microseconds(reading->latency_ns),
        .latency_p99_us = microseconds(reading->latency_p99_ns),
        .step = step,
        .src = reading->src,
        .dst = reading->dst,
        .rail = reading->rail,
        .status = reading->status,
        .flags = reading->flags,
        .error = intern_error(run, reading->error),
    };
    return true;
}

bool fs_run_add_step(struct fs_run *run, const struct fs_step_result *result,
                     struct fs_error *error)
{
    const struct fs_step *step = &result->step;
    if (step->id != run->step_count)
        return FS_FAIL(error, "step %u came where step %zu was due", step->id, run->step_count);
    if (!FS_RESERVE(run->steps, run->step_capacity, run->step_count + 1))
        return FS_NO_MEMORY(error);
    run->steps[run->step_count++] = *step;
    run->measured_at = step->started_at + fs_seconds(step->nanoseconds);
    for (size_t i = 0; i < result->reading_count; i++)
        if (!fs_run_add_cell(run, step->id, &result->readings[i]))
            return FS_NO_MEMORY(error);
    for (size_t i = 0; i < result->trace_count; i++)
        if (!fs_run_add_trace(run, &result->traces[i]))
            return FS_NO_MEMORY(error);
    return true;
}

enum fs_traffic_pattern fs_run_pattern(const struct fs_run *run)
{
    for (enum fs_traffic_pattern pattern = 0; pattern < FS_TRAFFIC_PATTERN_COUNT; pattern++)
        if (fs_facts_equal(&run->settings, "pattern", fs_traffic_pattern_names[pattern]))
            return pattern;
    return FS_TRAFFIC_PAIRS;
}

const char *fs_run_kind_name(const struct fs_run *run)
{
    enum fs_traffic_pattern pattern = fs_run_pattern(run);
    return pattern == FS_TRAFFIC_PAIRS ? fs_mode_names[run->mode]
                                       : fs_traffic_pattern_names[pattern];
}

int fs_run_find_node(const struct fs_run *run, const char *name)
{
    for (uint32_t node = 0; node < run->node_count; node++)
        if (strcmp(run->nodes[node].name, name) == 0)
            return (int)node;
    return -1;
}

const char *fs_run_cell_error(const struct fs_run *run, const struct fs_cell *cell)
{
    return cell->error ? run->errors[cell->error] : "";
}

void fs_port_set_aside(struct fs_port_info *port, enum fs_port_state state, const char *cause,
                       const char *format, ...)
{
    port->state = state;
    FS_COPY(port->cause, cause);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(port->detail, sizeof port->detail, format, arguments);
    va_end(arguments);
}
