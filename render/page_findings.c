/* The verdict in plain HTML, which needs no script. */
#include <math.h>
#include <string.h>

#include "render/page.h"

#define OPEN_FINDINGS 4
#define MAX_FINDINGS 500
#define MAX_MEMBERS 64

static const struct {
    const char *title, *meaning;
} lists[FS_FINDING_LIST_COUNT] = {
    [FS_STRAGGLERS] = {"Stragglers", "proven slow, unreachable or corrupting"},
    [FS_SUSPECTS] = {"Suspects", "look bad, but are not proven"},
    [FS_FABRIC] = {"Fabric", "no single node's fault"},
    [FS_SETUP] = {"Set-up", "a setting or a state to put right"},
    [FS_NOTES] = {"Notes", "do not change the verdict"},
};

static void write_element(FILE *stream, const char *opening, const char *text, const char *closing)
{
    if (!text[0])
        return;
    fputs(opening, stream);
    fs_page_escape(stream, text);
    fputs(closing, stream);
}

static void write_heading(FILE *stream, const struct fs_run *run, const struct fs_finding *finding)
{
    static const char *const directions[] = {"", "sending (tx)", "receiving (rx)",
                                             "both directions"};
    fputs("<h3>", stream);
    if (finding->node != FS_NONE)
        write_element(stream, "<span class=\"name\">", run->nodes[finding->node].name, "</span> ");
    if (finding->peer != FS_NONE)
        write_element(stream, "<span>to ", run->nodes[finding->peer].name, "</span> ");
    if (finding->rail != FS_NONE)
        fprintf(stream, "<span>rail %d</span> ", finding->rail);
    else if (finding->node != FS_NONE)
        fputs("<span>whole node</span> ", stream);
    if (finding->rail != FS_NONE || finding->direction != FS_DIRECTION_BOTH)
        write_element(stream, "<span class=\"direction\">", directions[finding->direction],
                      "</span> ");
    if (strcmp(fs_kind_name(finding->kind), fs_finding_cause(finding)) != 0)
        write_element(stream, "<span class=\"chip\">", fs_kind_name(finding->kind), "</span> ");
    write_element(stream, "<span class=\"chip cause\">", fs_finding_cause(finding), "</span>");
    fputs("</h3>\n", stream);
}

static void write_rate(FILE *stream, const struct fs_finding *finding)
{
    if (isnan(finding->gbps))
        return;
    fprintf(stream, "<p class=\"rate\"><b>%s</b>", fs_rate_text(finding->gbps).text);
    if (finding->baseline_gbps > 0) {
        double percent = 100 * finding->gbps / finding->baseline_gbps;
        fprintf(stream, " <span class=\"meter\"><i style=\"width:%.0f%%\"></i></span> %.0f%% of %s",
                fmin(percent, 100), percent, fs_rate_text(finding->baseline_gbps).text);
    }
    fputs("</p>\n", stream);
}

static void write_members(FILE *stream, const struct fs_run *run, const struct fs_finding *finding)
{
    if (finding->member_count == 0)
        return;
    fputs("<dt>Nodes</dt><dd>", stream);
    for (size_t i = 0; i < FS_MIN(finding->member_count, MAX_MEMBERS); i++)
        write_element(stream, i ? ", " : "", run->nodes[finding->members[i]].name, "");
    if (finding->member_count > MAX_MEMBERS)
        fprintf(stream, " and %zu more", finding->member_count - MAX_MEMBERS);
    fputs("</dd>", stream);
}

static void write_finding(FILE *stream, const struct fs_scene *scene,
                          const struct fs_finding *finding)
{
    fprintf(stream, "<article class=\"finding %s\"", fs_finding_list_names[finding->list]);
    if (finding->node != FS_NONE)
        fprintf(stream, " data-node=\"%u\" data-rail=\"%d\"", scene->position_of[finding->node],
                finding->rail);
    fputs(">\n", stream);
    if (finding->list != FS_NOTES) {
        write_heading(stream, scene->run, finding);
        write_rate(stream, finding);
    } else if (finding->node != FS_NONE) {
        write_element(stream, "<b>", fs_finding_place(scene->run, finding).text, ":</b> ");
    } else if (finding->rail != FS_NONE) {
        fprintf(stream, "<b>rail %d:</b> ", finding->rail);
    }
    write_element(stream, "<p class=\"summary\">", finding->summary, "</p>\n");
    fputs("<dl>", stream);
    write_element(stream, "<dt>Next step</dt><dd class=\"next\">", finding->next_step, "</dd>");
    write_element(stream, "<dt>Part</dt><dd>", finding->part, "</dd>");
    write_members(stream, scene->run, finding);
    for (size_t i = 0; i < finding->evidence_count; i++)
        write_element(stream, i ? "<dd>" : "<dt>Evidence</dt><dd>", finding->evidence[i], "</dd>");
    fputs("</dl></article>\n", stream);
}

static void write_list(FILE *stream, const struct fs_scene *scene, enum fs_finding_list list)
{
    const struct fs_verdict *verdict = scene->verdict;
    size_t total = 0;
    for (size_t i = 0; i < verdict->finding_count; i++)
        total += verdict->findings[i].list == list;
    if (total == 0)
        return;
    fprintf(stream, "<h2>%s <small>%s</small></h2>\n", lists[list].title, lists[list].meaning);
    size_t written = 0;
    for (size_t i = 0; i < verdict->finding_count && written < MAX_FINDINGS; i++) {
        if (verdict->findings[i].list != list)
            continue;
        if (written++ == OPEN_FINDINGS)
            fprintf(stream, "<details><summary>%zu more</summary>\n", total - OPEN_FINDINGS);
        write_finding(stream, scene, &verdict->findings[i]);
    }
    if (total > written)
        fprintf(stream, "<p><code>fabsweep verdict</code> lists the other %zu.</p>\n",
                total - written);
    if (total > OPEN_FINDINGS)
        fputs("</details>\n", stream);
}

void fs_page_findings(FILE *stream, const struct fs_scene *scene)
{
    for (enum fs_finding_list list = 0; list < FS_FINDING_LIST_COUNT; list++)
        write_list(stream, scene, list);
}
