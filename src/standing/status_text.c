/* A status in words, from its JSON, so that the two cannot disagree. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "standing/status.h"
#include "text/hostlist.h"
#include "text/json.h"

#define MOST_COUNTER_LINES 40

static struct fs_safe_text text_at(const json_t *object, const char *key)
{
    return fs_safe(fs_json_text(object, key));
}

static long long count_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *title_of(const char *source)
{
    int index = fs_name_index(fs_source_names, FS_SOURCE_COUNT, source);
    return index < 0 ? "" : fs_source_titles[index];
}

static bool print_hosts(const json_t *hosts, FILE *stream)
{
    struct fs_names names = {0};
    bool done = true;
    for (size_t i = 0; done && i < json_array_size(hosts); i++)
        done = fs_names_add(&names, fs_safe(json_string_value(json_array_get(hosts, i))).text) >= 0;
    fs_hostlist_sort((const char **)names.names, names.count);
    fs_hostlist_print((const char *const *)names.names, names.count, stream);
    fs_names_clear(&names);
    return done;
}

/* "gpu3 rail 1 tx: sends slowly (bad-optic)" */
static bool print_finding(const json_t *finding, FILE *stream)
{
    bool done = true;
    const json_t *parts = json_object_get(finding, "parts");
    const json_t *members = json_object_get(finding, "members");
    if (*fs_json_text(finding, "switch")) {
        fputs(text_at(finding, "switch").text, stream);
    } else if (json_array_size(json_object_get(finding, "cables")) > 0) {
        fputs(fs_safe(json_string_value(json_array_get(parts, 0))).text, stream);
        if (json_array_size(parts) > 1)
            fprintf(stream, " and %zu more", json_array_size(parts) - 1);
    } else if (*fs_json_text(finding, "node")) {
        fputs(text_at(finding, "node").text, stream);
    } else if (json_array_size(members) > 0) {
        done = print_hosts(members, stream);
    } else {
        fputs("all nodes", stream);
    }
    if (*fs_json_text(finding, "peer"))
        fprintf(stream, " to %s", text_at(finding, "peer").text);
    if (json_is_integer(json_object_get(finding, "rail")))
        fprintf(stream, " rail %lld", count_at(finding, "rail"));
    if (*fs_json_text(finding, "direction") && json_is_integer(json_object_get(finding, "rail")))
        fprintf(stream, " %s", text_at(finding, "direction").text);
    fprintf(stream, ", %s: %s", text_at(finding, "kind").text, text_at(finding, "summary").text);
    if (*fs_json_text(finding, "cause"))
        fprintf(stream, " (%s)", text_at(finding, "cause").text);
    fputc('\n', stream);
    return done;
}

static bool print_faults(const json_t *faults, const char *title, FILE *stream)
{
    bool done = true;
    for (size_t i = 0; done && i < json_array_size(faults); i++) {
        const json_t *fault = json_array_get(faults, i);
        const json_t *ack = json_object_get(fault, "acknowledged");
        if (i == 0)
            fprintf(stream, "\n%s:\n", title);
        fputs("  ", stream);
        done = print_finding(fault, stream);
        fprintf(stream, "    last seen %s, in run %lld (%s)\n", text_at(fault, "measured_at").text,
                count_at(fault, "run"), title_of(fs_json_text(fault, "source")));
        if (json_is_object(ack))
            fprintf(stream, "    acknowledged until %s by %s: %s\n", text_at(ack, "until").text,
                    text_at(ack, "by").text, text_at(ack, "reason").text);
        else if (*fs_json_text(fault, "next_step"))
            fprintf(stream, "    next: %s\n", text_at(fault, "next_step").text);
    }
    return done;
}

static struct fs_short_text rate_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return fs_rate_text(json_is_number(value) ? json_number_value(value) : NAN);
}

static void print_test(const json_t *part, FILE *stream)
{
    if (*fs_json_text(part, "tested_at"))
        fprintf(stream, "  %s, run %lld", text_at(part, "tested_at").text, count_at(part, "run"));
    fputc('\n', stream);
}

static void print_parts(const json_t *status, FILE *stream)
{
    const json_t *ports = json_object_get(status, "ports");
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        if (i == 0)
            fprintf(stream, "\n  %-16s  %4s  %-10s  %-10s  %11s  %11s  last tested\n", "node",
                    "rail", "device", "state", "tx", "rx");
        fprintf(stream, "  %-16s  %4lld  %-10s  %-10s  %11s  %11s", text_at(port, "node").text,
                count_at(port, "rail"), text_at(port, "device").text, text_at(port, "state").text,
                rate_at(port, "tx_gbps").text, rate_at(port, "rx_gbps").text);
        print_test(port, stream);
    }
    const json_t *cables = json_object_get(status, "cables");
    for (size_t i = 0; i < json_array_size(cables); i++) {
        const json_t *cable = json_array_get(cables, i);
        fprintf(stream, "%s  cable %-40s  %-10s", i ? "" : "\n", text_at(cable, "name").text,
                text_at(cable, "state").text);
        print_test(cable, stream);
    }
}

static bool print_coverage(const json_t *coverage, FILE *stream)
{
    fprintf(stream, "\nTested: %lld of %lld nodes, %lld of %lld ports",
            count_at(coverage, "nodes_tested"), count_at(coverage, "nodes"),
            count_at(coverage, "ports_tested"), count_at(coverage, "ports"));
    if (count_at(coverage, "cables_known") > 0)
        fprintf(stream, ", %lld of %lld switch cables", count_at(coverage, "cables_tested"),
                count_at(coverage, "cables_known"));
    if (*fs_json_text(coverage, "oldest_test"))
        fprintf(stream, "; the node tested longest ago, at %s",
                text_at(coverage, "oldest_test").text);
    fputs(".\n", stream);
    const json_t *untested = json_object_get(coverage, "never_tested");
    if (json_array_size(untested) == 0)
        return true;
    fputs("Never tested by a finished run: ", stream);
    bool done = print_hosts(untested, stream);
    fputc('\n', stream);
    return done;
}

static bool print_timeline(const json_t *status, FILE *stream)
{
    const json_t *window = json_object_get(status, "window");
    const json_t *timeline = json_object_get(status, "timeline");
    fprintf(stream, "\nFrom %s to %s (marked |), with the tests before and after:\n",
            text_at(window, "from").text, text_at(window, "to").text);
    size_t counters = 0;
    bool done = true;
    for (size_t i = 0; done && i < json_array_size(timeline); i++) {
        const json_t *event = json_array_get(timeline, i);
        const json_t *finding = json_object_get(event, "finding");
        if (strcmp(fs_json_text(event, "what"), "counter") == 0 && ++counters > MOST_COUNTER_LINES)
            continue;
        fprintf(stream, "  %s %c run %-4lld %-8s ", text_at(event, "from").text,
                strcmp(fs_json_text(event, "when"), "within") == 0 ? '|' : ' ',
                count_at(event, "run"), text_at(event, "what").text);
        if (finding)
            done = print_finding(finding, stream);
        else
            fprintf(stream, "%s\n", text_at(event, "summary").text);
    }
    if (counters > MOST_COUNTER_LINES)
        fprintf(stream, "  and %zu more counters, which --json lists\n",
                counters - MOST_COUNTER_LINES);
    if (count_at(window, "runs") == 0)
        fputs("Nothing was measured or watched on these nodes within that time.\n", stream);
    return done;
}

bool fs_status_print(const json_t *status, FILE *stream)
{
    static const char *const titles[FS_NOTES] = {"Stragglers", "Suspects", "Fabric", "Set-up"};
    const json_t *sources = json_object_get(status, "sources");
    size_t faults = 0, acknowledged = 0;
    for (enum fs_finding_list list = 0; list < FS_NOTES; list++) {
        const json_t *items = json_object_get(status, fs_finding_list_names[list]);
        for (size_t i = 0; i < json_array_size(items); i++, faults++)
            acknowledged +=
                json_is_object(json_object_get(json_array_get(items, i), "acknowledged"));
    }
    bool windowed = json_object_get(status, "window") != NULL;
    fprintf(stream, "Status: %s. %zu fault%s %s", text_at(status, "status").text, faults,
            fs_plural(faults),
            windowed      ? "stood at the window's end"
            : faults == 1 ? "stands"
                          : "stand");
    if (acknowledged > 0)
        fprintf(stream, " (%zu acknowledged)", acknowledged);
    size_t runs = (size_t)count_at(status, "runs");
    fprintf(stream, ", after %zu run%s", runs, fs_plural(runs));
    for (size_t i = 0; i < json_array_size(sources); i++)
        fprintf(stream, "%s%s",
                i ? ", " : " (source: ", title_of(json_string_value(json_array_get(sources, i))));
    if (runs > 0)
        fprintf(stream, ") up to %s", text_at(status, "measured_at").text);
    fputs(".\n", stream);
    for (enum fs_finding_list list = 0; list < FS_NOTES; list++)
        if (!print_faults(json_object_get(status, fs_finding_list_names[list]), titles[list],
                          stream))
            return false;
    print_parts(status, stream);
    return print_coverage(json_object_get(status, "coverage"), stream) &&
           (!windowed || print_timeline(status, stream));
}
