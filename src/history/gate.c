/* Whether a change made anything worse, from the diff of the runs before and after it. */
#include <stdarg.h>
#include <string.h>

#include "history/diff.h"
#include "history/sides.h"
#include "text/json.h"

FS_PRINTF(2, 3) static json_t *add_sentence(json_t *list, const char *format, ...)
{
    char text[2 * FS_DETAIL_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return fs_json_append(list, fs_json_label(text));
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static bool is_passing(const char *kind)
{
    for (enum fs_kind each = 0; each < FS_KIND_COUNT; each++)
        if (fs_kind_is_passing(each) && strcmp(fs_kind_name(each), kind) == 0)
            return true;
    return false;
}

static void weigh_findings(const json_t *findings, json_t **regressions, json_t **doubts)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        const char *node = fs_json_text(finding, "node");
        const char *kind = fs_json_text(finding, "kind");
        json_t **list = is_passing(kind) ? doubts : regressions;
        if (strcmp(fs_json_text(finding, "change"), "new") == 0)
            *list = add_sentence(*list, "a new finding%s%s: %s", *node ? " on " : "", node, kind);
    }
}

static json_t *add_figures(json_t *regressions, const json_t *figures)
{
    for (size_t i = 0; i < json_array_size(figures); i++) {
        const json_t *change = json_array_get(figures, i);
        bool rose = number_at(change, "after") > number_at(change, "before");
        for (enum fs_figure figure = 0; figure < FS_FIGURE_COUNT; figure++)
            if (strcmp(fs_figures[figure].name, fs_json_text(change, "what")) == 0 &&
                rose != fs_figure_is_rate(figure))
                regressions = add_sentence(regressions, "%s rail %.0f: %s %s",
                                           fs_json_text(change, "node"), number_at(change, "rail"),
                                           fs_figures[figure].title, rose ? "rose" : "fell");
    }
    return regressions;
}

json_t *fs_diff_add_gate(json_t *diff, const struct side sides[SIDES], double min_change)
{
    json_t *regressions = json_array(), *doubts = json_array();
    double before = number_at(json_object_get(diff, "before"), "typical_gbps");
    double after = number_at(json_object_get(diff, "after"), "typical_gbps");
    if (!(before > 0))
        doubts = add_sentence(doubts, "no port has a rate in both runs");
    else if (after <= before * (1 - min_change / 100))
        regressions = add_sentence(regressions, "the typical port is %.1f%% slower",
                                   100 * (1 - after / before));
    weigh_findings(json_object_get(diff, "findings"), &regressions, &doubts);
    regressions = add_figures(regressions, json_object_get(diff, "figures"));
    if (!sides[AFTER].run->finished)
        doubts = add_sentence(doubts, "the later run is partial");
    if (sides[BEFORE].run->source != sides[AFTER].run->source)
        doubts = add_sentence(doubts, "the runs have different sources");
    return fs_json_set(fs_json_set(diff, "regressions", regressions), "doubts", doubts);
}

enum fs_exit_code fs_diff_exit_code(const json_t *diff)
{
    if (json_array_size(json_object_get(diff, "regressions")) > 0)
        return FS_EXIT_STRAGGLERS;
    return json_array_size(json_object_get(diff, "doubts")) > 0 ? FS_EXIT_ATTENTION : FS_EXIT_OK;
}
