/* --check: the inventory, and what would spoil a sweep, with no load. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "diagnose/foresight.h"
#include "diagnose/symptom.h"
#include "present/verdict.h"
#include "text/json.h"

/* With no steps, only what the verdict says of the set-up means anything. */
static void keep_setup_findings(struct fs_verdict *verdict)
{
    size_t kept = 0;
    for (size_t i = 0; i < verdict->finding_count; i++) {
        struct fs_finding finding = verdict->findings[i];
        if ((finding.list == FS_SETUP && finding.kind != FS_KIND_NOT_MEASURED) ||
            finding.kind == FS_KIND_UNRESPONSIVE) {
            finding.list = FS_SETUP;
            verdict->findings[kept++] = finding;
        } else {
            fs_finding_clear(&finding);
        }
    }
    verdict->finding_count = kept;
}

static size_t count_problems(const struct fs_verdict *verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < verdict->finding_count; i++)
        count += verdict->findings[i].list == FS_SETUP;
    return count;
}

static json_t *port_json(const struct fs_node *node, const struct fs_port *port, json_t *rail)
{
    const struct fs_port_info *info = &port->info;
    json_t *facts = json_object();
    for (size_t i = 0; i < port->facts.count; i++)
        facts = fs_json_set(facts, port->facts.items[i].name,
                            fs_json_label(port->facts.items[i].value));
    json_t *signals = json_array();
    for (unsigned signal = 0; signal < FS_SIGNAL_COUNT; signal++)
        if (info->signals & FS_SIGNAL_BIT(signal))
            signals = fs_json_append(signals, json_string(fs_signal_names[signal]));
    /* clang-format off */
    return json_pack("{so so ss so so so so so so so so so so so so}",
        "node", fs_json_label(node->name),
        "rail", rail,
        "state", fs_port_state_names[info->state],
        "guid", fs_json_label(info->guid),
        "device", fs_json_label(info->device),
        "port", *info->device ? json_integer(info->number) : json_null(),
        "interface", fs_json_label(info->interface),
        "pci", fs_json_label(info->pci),
        "link_layer", fs_json_label(info->link_layer),
        "address", fs_json_label(info->address),
        "subnet", fs_json_label(info->subnet),
        "link_gbps", fs_json_measure(info->link_gbps > 0 ? info->link_gbps : NAN),
        "mtu", info->mtu ? json_integer(info->mtu) : json_null(),
        "signals", signals,
        "facts", facts);
    /* clang-format on */
}

static json_t *check_json(const struct fs_verdict *verdict, const struct fs_check *check)
{
    const struct fs_run *run = check->run;
    json_t *unswept = json_array();
    for (size_t i = 0; i < check->unswept_count; i++)
        unswept = fs_json_append(unswept, port_json(&run->nodes[check->unswept[i].node],
                                                    check->unswept[i].port, json_null()));
    json_t *ports = json_array();
    for (uint32_t node = 0; node < run->node_count; node++)
        for (uint32_t rail = 0; rail < run->rail_count; rail++)
            if (fs_run_port(run, node, rail)->info.state != FS_PORT_ABSENT)
                ports =
                    fs_json_append(ports, port_json(&run->nodes[node], fs_run_port(run, node, rail),
                                                    json_integer(rail)));
    json_t *findings = fs_verdict_json(verdict, run);
    json_t *document = json_pack(
        "{si ss ss sO sO so so}", "format", 1, "status",
        count_problems(verdict) ? "attention" : "healthy", "source", fs_source_names[run->source],
        "setup", json_object_get(findings, "setup"), "notes", json_object_get(findings, "notes"),
        "ports", ports, "not_swept", unswept);
    json_decref(findings);
    return document;
}

/* The columns after the node's name: a fact where one is named, else what cell_text makes. */
enum {
    RAIL,
    STATE,
    DEVICE,
    INTERFACE,
    ADDRESS,
    LINK,
    MTU,
    PCI
};
static const struct {
    const char *title, *fact;
} columns[] = {
    [RAIL] = {"RAIL", NULL},       [STATE] = {"STATE", NULL},
    [DEVICE] = {"DEVICE", NULL},   [INTERFACE] = {"INTERFACE", NULL},
    [ADDRESS] = {"ADDRESS", NULL}, [LINK] = {"LINK", NULL},
    [MTU] = {"MTU", NULL},         [PCI] = {"PCI", NULL},
    {"PCIE", "pcie_link"},         {"NUMA", "numa_node"},
    {"GID", "gid_type"},           {"FEC", "fec"},
    {"PFC", "pfc_priorities"},     {"FIRMWARE", "firmware"},
    {"CELSIUS", "optic_celsius"},  {"RX DBM", "optic_rx_dbm"},
};

static struct fs_trait_text cell_text(const struct fs_run *run, size_t index, size_t column)
{
    const struct fs_port *port = &run->ports[index];
    const struct fs_port_info *info = &port->info;
    const char *const plain[PCI + 1] = {[STATE] = fs_port_state_names[info->state],
                                        [INTERFACE] = info->interface,
                                        [ADDRESS] = info->address,
                                        [PCI] = info->pci};
    struct fs_trait_text out = {""};
    if (column == LINK || column == MTU)
        return fs_trait_of(port, column == LINK ? FS_TRAIT_LINK_RATE : FS_TRAIT_MTU);
    if (column == RAIL)
        snprintf(out.text, sizeof out.text, "%zu", index % run->rail_count);
    else if (column == DEVICE && *info->device)
        snprintf(out.text, sizeof out.text, "%s:%u", info->device, info->number);
    else
        FS_COPY(out.text,
                column <= PCI ? plain[column] : fs_facts_get(&port->facts, columns[column].fact));
    return out;
}

static void print_cell(FILE *stream, size_t *gap, const char *text, size_t width)
{
    fprintf(stream, "%*s", (int)*gap, "");
    fs_print_text(stream, *text ? text : "-");
    *gap = 2 + width - FS_MAX(strlen(text), 1);
}

/* A column that is empty for every port is left out. */
static void print_inventory(const struct fs_run *run, FILE *stream)
{
    size_t ports = (size_t)run->node_count * run->rail_count;
    size_t name_width = strlen("NODE");
    size_t widths[FS_COUNT(columns)] = {0};
    for (size_t port = 0; port < ports; port++) {
        name_width = FS_MAX(name_width, strlen(run->nodes[port / run->rail_count].name));
        for (size_t i = 0; i < FS_COUNT(columns); i++) {
            size_t length = strlen(cell_text(run, port, i).text);
            if (length > 0)
                widths[i] = FS_MAX(widths[i], FS_MAX(length, strlen(columns[i].title)));
        }
    }
    for (size_t row = 0; ports > 0 && row <= ports; row++) {
        if (row > 0 && run->ports[row - 1].info.state == FS_PORT_ABSENT)
            continue;
        size_t gap = 0;
        print_cell(stream, &gap, row ? run->nodes[(row - 1) / run->rail_count].name : "NODE",
                   name_width);
        for (size_t i = 0; i < FS_COUNT(columns); i++)
            if (widths[i])
                print_cell(stream, &gap, row ? cell_text(run, row - 1, i).text : columns[i].title,
                           widths[i]);
        fputc('\n', stream);
    }
}

static bool print_check(const struct fs_verdict *verdict, const struct fs_run *run, FILE *stream,
                        struct fs_error *error)
{
    print_inventory(run, stream);
    if (!fs_verdict_print_findings(verdict, run, stream))
        return FS_NO_MEMORY(error);
    size_t problems = count_problems(verdict);
    fprintf(stream, "\nChecked %u node%s (%s) with no load: ", run->node_count,
            run->node_count == 1 ? "" : "s", fs_source_titles[run->source]);
    if (problems)
        fprintf(stream, "%zu set-up problem%s\n", problems, problems == 1 ? "" : "s");
    else
        fputs("no set-up problem\n", stream);
    return fs_flush(stream, "the result", error);
}

bool fs_check_print(struct fs_check *check, const struct fs_verdict_options *options, bool json,
                    FILE *stream, struct fs_error *error)
{
    const struct fs_run *run = check->run;
    struct fs_verdict *verdict = fs_verdict_judge(run, options, error);
    if (!verdict)
        return false;
    keep_setup_findings(verdict);
    bool printed = fs_examine_run(NULL, run, verdict, true, error) &&
                   (fs_foresee(run, verdict) || FS_NO_MEMORY(error));
    if (printed) {
        fs_verdict_conclude(verdict, run);
        check->problems = count_problems(verdict);
        printed = json ? fs_json_print(check_json(verdict, check), stream, error)
                       : print_check(verdict, run, stream, error);
    }
    fs_verdict_destroy(verdict);
    return printed;
}
