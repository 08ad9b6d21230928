/* One JSON document, written an element at a time so that its size does not matter. */
#include <math.h>

#include "base/text.h"
#include "formats/columns.h"
#include "formats/export.h"
#include "history/run_json.h"
#include "text/json.h"
#include "verdict/cable_json.h"

struct array {
    const struct fs_export *export;
    size_t length;
};

static bool put_value(json_t *value, FILE *stream, struct fs_error *error)
{
    char *text = value ? json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(7)) : NULL;
    json_decref(value);
    if (!text)
        return FS_NO_MEMORY(error);
    fputs(text, stream);
    free(text);
    return true;
}

static bool append(struct array *array, json_t *value, struct fs_error *error)
{
    fputs(array->length++ ? ",\n" : "\n", array->export->stream);
    return put_value(value, array->export->stream, error);
}

static json_t *known(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

static json_t *port_json(const struct fs_port *port, uint32_t rail)
{
    const struct fs_port_info *info = &port->info;
    return json_pack("{si ss so so so so so so so so so so so so}", "rail", (int)rail, "state",
                     fs_port_state_names[info->state], "guid", fs_json_label(info->guid), "device",
                     fs_json_label(info->device), "port",
                     info->number ? json_integer(info->number) : json_null(), "interface",
                     fs_json_label(info->interface), "pci", fs_json_label(info->pci), "link_layer",
                     fs_json_label(info->link_layer), "address", fs_json_label(info->address),
                     "link_gbps", known(info->link_gbps), "mtu",
                     info->mtu ? json_integer(info->mtu) : json_null(), "cause",
                     fs_json_label(info->cause), "detail", fs_json_label(info->detail), "facts",
                     fs_facts_json(&port->facts));
}

static json_t *node_json(const struct fs_run *run, uint32_t index)
{
    const struct fs_node *node = &run->nodes[index];
    json_t *ports = json_array();
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        const struct fs_port *port = fs_run_port(run, index, rail);
        if (port->info.state != FS_PORT_ABSENT)
            ports = fs_json_append(ports, port_json(port, rail));
    }
    return json_pack("{so so so ss so so so}", "node", fs_json_label(node->name), "leaf",
                     fs_json_label(node->leaf), "slurm_name", fs_json_label(node->slurm_name),
                     "state", fs_node_state_names[node->state], "cause", fs_json_label(node->cause),
                     "detail", fs_json_label(node->detail), "ports", ports);
}

static json_t *cable_json(const struct fs_cable_score *cable)
{
    json_t *object = fs_json_set(fs_cable_ends_json(cable), "state",
                                 json_string(fs_cable_state_names[cable->state]));
    object = fs_json_set(object, "a_to_b_gbps", known(cable->gbps[0]));
    object = fs_json_set(object, "b_to_a_gbps", known(cable->gbps[1]));
    return fs_json_set(object, "baseline_gbps", known(cable->baseline_gbps));
}

static json_t *flags_json(unsigned flags)
{
    json_t *array = json_array();
    for (unsigned bit = 0; bit < FS_CELL_FLAG_COUNT; bit++)
        if (flags >> bit & 1)
            array = fs_json_append(array, json_string(fs_cell_flag_names[bit]));
    return array;
}

static bool put_reading(void *context, uint32_t id, const struct fs_reading *reading,
                        struct fs_error *error)
{
    struct array *array = context;
    const struct fs_run *run = array->export->run;
    const struct fs_step *step = &run->steps[id];
    double gbps = fs_reading_gbps(reading);
    json_t *cell = json_pack(
        "{so so si so ss so so so ss si sI ss so so}", "src",
        fs_json_label(run->nodes[reading->src].name), "dst",
        fs_json_label(run->nodes[reading->dst].name), "rail", reading->rail, "gbps",
        isnan(gbps) ? json_null() : json_real(gbps), "status", fs_status_names[reading->status],
        "slowest_gbps",
        reading->slowest_bps < 0 ? json_null() : json_real((double)reading->slowest_bps / 1e9),
        "latency_us", known(reading->latency_ns / 1e3), "latency_p99_us",
        known(reading->latency_p99_ns / 1e3), "phase", fs_phase_names[step->phase], "attempt",
        (int)step->attempt, "step", (json_int_t)id, "time", fs_time_text(step->started_at).text,
        "flags", flags_json(reading->flags), "error", fs_json_label(reading->error));
    return append(array, cell, error);
}

bool fs_export_json(const struct fs_export *export, struct fs_error *error)
{
    fputs("{\"format\":1,\n\"run\":", export->stream);
    bool done = put_value(fs_run_json(export->run), export->stream, error);
    fputs(",\n\"nodes\":[", export->stream);
    struct array nodes = {.export = export};
    for (uint32_t i = 0; done && i < export->run->node_count; i++)
        done = append(&nodes, node_json(export->run, i), error);
    fputs("],\n\"cables\":[", export->stream);
    struct array cables = {.export = export};
    for (size_t i = 0; done && export->verdict && i < export->verdict->cables.count; i++)
        done = append(&cables, cable_json(&export->verdict->cables.items[i]), error);
    fputs("],\n\"cells\":[", export->stream);
    struct array cells = {.export = export};
    if (!done || !fs_export_scan(export, put_reading, &cells, error))
        return false;
    fputs("]}\n", export->stream);
    return true;
}
