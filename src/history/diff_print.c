/* A diff in words, from its JSON, so that the two cannot disagree. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "history/diff.h"
#include "text/hostlist.h"

#define MAX_LINES 40

static struct fs_safe_text text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return fs_safe(text ? text : "unset");
}

static double number_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static void print_rest(size_t count, FILE *stream)
{
    if (count > MAX_LINES)
        fprintf(stream, "  and %zu more, which --json lists\n", count - MAX_LINES);
}

static void print_run(const char *title, const json_t *run, FILE *stream)
{
    int source = fs_name_index(fs_source_names, FS_SOURCE_COUNT, text_at(run, "source").text);
    bool finished = json_is_true(json_object_get(run, "finished"));
    fprintf(stream, "%-7s run %.0f, %s (source: %s; %s): %s\n", title, number_at(run, "run"),
            text_at(run, "measured_at").text, fs_source_titles[source],
            finished ? text_at(run, "mode").text : "partial", text_at(run, "status").text);
}

static void print_settings(const json_t *settings, FILE *stream)
{
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const json_t *setting = json_array_get(settings, i);
        fprintf(stream, "%s  %s: %s -> %s\n",
                i ? "" : "\nThe runs were not made alike, which may explain any change:\n",
                text_at(setting, "what").text, text_at(setting, "before").text,
                text_at(setting, "after").text);
    }
}

static void print_finding(const json_t *finding, FILE *stream)
{
    fprintf(stream, "  [%s]", text_at(finding, "list").text);
    if (json_is_string(json_object_get(finding, "node")))
        fprintf(stream, " %s", text_at(finding, "node").text);
    if (!isnan(number_at(finding, "rail")))
        fprintf(stream, " rail %.0f", number_at(finding, "rail"));
    if (json_is_string(json_object_get(finding, "direction")))
        fprintf(stream, " %s", text_at(finding, "direction").text);
    fprintf(stream, ": %s", text_at(finding, "summary").text);
    if (json_is_string(json_object_get(finding, "cause")))
        fprintf(stream, " (%s)", text_at(finding, "cause").text);
    fputc('\n', stream);
}

static void print_findings(const json_t *findings, const char *change, const char *title,
                           FILE *stream)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (strcmp(text_at(finding, "change").text, change) != 0 || count++ >= MAX_LINES)
            continue;
        if (count == 1)
            fprintf(stream, "\n%s:\n", title);
        print_finding(finding, stream);
    }
    print_rest(count, stream);
}

static double size_of_change(const json_t *change)
{
    return fabs(log(number_at(change, "after") / number_at(change, "before")));
}

static int compare_sizes(const void *left, const void *right)
{
    double a = size_of_change(*(const json_t *const *)left);
    double b = size_of_change(*(const json_t *const *)right);
    return (a < b) - (a > b);
}

static void print_figure(const json_t *change, FILE *stream)
{
    enum fs_figure figure = 0;
    while (strcmp(fs_figures[figure].name, text_at(change, "what").text) != 0)
        figure++;
    double before = number_at(change, "before"), after = number_at(change, "after");
    fprintf(stream, "  %s rail %.0f, %s: %s -> %s", text_at(change, "node").text,
            number_at(change, "rail"), fs_figures[figure].title,
            fs_figure_text(figure, before).text, fs_figure_text(figure, after).text);
    if (fs_figure_is_rate(figure) && before > 0)
        fprintf(stream, " (%+.1f%%)", 100 * (after / before - 1));
    fputc('\n', stream);
}

static bool print_figures(const json_t *diff, FILE *stream)
{
    double before = number_at(json_object_get(diff, "before"), "typical_gbps");
    double after = number_at(json_object_get(diff, "after"), "typical_gbps");
    if (isnan(before)) {
        fputs("\nNo port was measured in both runs.\n", stream);
        return true;
    }
    const json_t *figures = json_object_get(diff, "figures");
    size_t count = json_array_size(figures);
    fprintf(stream, "\nThe typical port, of %.0f in both runs: %s -> %s (%+.1f%%). %s\n",
            number_at(diff, "ports_compared"), fs_rate_text(before).text, fs_rate_text(after).text,
            100 * (after / before - 1),
            count ? "These stand out:" : "No port stands out from that.");
    const json_t **order = calloc(count + 1, sizeof(const json_t *));
    if (!order)
        return false;
    for (size_t i = 0; i < count; i++)
        order[i] = json_array_get(figures, i);
    qsort(order, count, sizeof(const json_t *), compare_sizes);
    for (size_t i = 0; i < FS_MIN(count, MAX_LINES); i++)
        print_figure(order[i], stream);
    print_rest(count, stream);
    free(order);
    return true;
}

/* Ports with the same change share a line. */
struct group {
    size_t ports;
    const json_t *first;
    struct fs_names nodes;
};

static void print_group(const char *change, const struct group *group, FILE *stream)
{
    fprintf(stream, "  %s, on ", change);
    if (group->ports > 1)
        fprintf(stream, "%zu ports of ", group->ports);
    fs_hostlist_print((const char *const *)group->nodes.names, group->nodes.count, stream);
    if (group->ports == 1)
        fprintf(stream, " rail %.0f", number_at(group->first, "rail"));
    fputc('\n', stream);
}

static bool print_inventory(const json_t *inventory, FILE *stream)
{
    struct fs_names changes = {0};
    struct group groups[MAX_LINES] = {0};
    bool done = true;
    for (size_t i = 0; done && i < json_array_size(inventory); i++) {
        const json_t *item = json_array_get(inventory, i);
        char change[3 * sizeof(struct fs_safe_text) + 8];
        snprintf(change, sizeof change, "%s: %s -> %s", text_at(item, "what").text,
                 text_at(item, "before").text, text_at(item, "after").text);
        int number = fs_names_add(&changes, change);
        done = number >= 0;
        if (!done || number >= MAX_LINES)
            continue;
        groups[number].first = groups[number].ports++ ? groups[number].first : item;
        done = fs_names_add(&groups[number].nodes, text_at(item, "node").text) >= 0;
    }
    fputs(changes.count ? "\nHardware:\n" : "", stream);
    for (size_t i = 0; i < FS_MIN(changes.count, MAX_LINES); i++) {
        print_group(changes.names[i], &groups[i], stream);
        fs_names_clear(&groups[i].nodes);
    }
    print_rest(changes.count, stream);
    fs_names_clear(&changes);
    return done;
}

static bool print_nodes(const json_t *nodes, const char *title, FILE *stream)
{
    struct fs_names names = {0};
    bool done = true;
    for (size_t i = 0; done && i < json_array_size(nodes); i++)
        done = fs_names_add(&names, fs_safe(json_string_value(json_array_get(nodes, i))).text) >= 0;
    if (names.count > 0) {
        fprintf(stream, "\n%s: ", title);
        fs_hostlist_print((const char *const *)names.names, names.count, stream);
        fputc('\n', stream);
    }
    fs_names_clear(&names);
    return done;
}

static void print_sentences(const json_t *sentences, const char *title, FILE *stream)
{
    for (size_t i = 0; i < FS_MIN(json_array_size(sentences), MAX_LINES); i++) {
        if (i == 0)
            fprintf(stream, "\n%s:\n", title);
        fprintf(stream, "  %s\n", fs_safe(json_string_value(json_array_get(sentences, i))).text);
    }
    print_rest(json_array_size(sentences), stream);
}

bool fs_diff_print(const json_t *diff, FILE *stream)
{
    print_run("Before:", json_object_get(diff, "before"), stream);
    print_run("After:", json_object_get(diff, "after"), stream);
    print_settings(json_object_get(diff, "settings"), stream);
    const json_t *findings = json_object_get(diff, "findings");
    print_findings(findings, "resolved", "Resolved", stream);
    print_findings(findings, "new", "New", stream);
    print_findings(findings, "remaining", "Still there", stream);
    print_findings(findings, "not-retested", "Not tested again", stream);
    bool done = print_figures(diff, stream) &&
                print_inventory(json_object_get(diff, "inventory"), stream) &&
                print_nodes(json_object_get(diff, "nodes_added"), "Only after", stream) &&
                print_nodes(json_object_get(diff, "nodes_removed"), "Only before", stream);
    print_sentences(json_object_get(diff, "regressions"), "Regressions", stream);
    print_sentences(json_object_get(diff, "doubts"), "Not shown", stream);
    return done;
}
