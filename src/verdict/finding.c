/* The list of findings, its order, and the status that follows from it. */
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "verdict/verdict.h"

const char *const fs_finding_list_names[FS_FINDING_LIST_COUNT] = {"stragglers", "suspects",
                                                                  "fabric", "setup", "notes"};
const char *const fs_direction_names[4] = {"", "tx", "rx", "both"};
const char *const fs_verdict_status_names[3] = {"healthy", "stragglers", "attention"};

struct fs_finding *fs_verdict_add(struct fs_verdict *verdict, enum fs_finding_list list,
                                  enum fs_kind kind, int node, int rail)
{
    if (!FS_RESERVE(verdict->findings, verdict->finding_capacity, verdict->finding_count + 1))
        return NULL;
    struct fs_finding *finding = &verdict->findings[verdict->finding_count++];
    *finding = (struct fs_finding){.list = list,
                                   .kind = kind,
                                   .cause = FS_CAUSE_NONE,
                                   .node = node,
                                   .rail = rail,
                                   .peer = FS_NONE,
                                   .gbps = NAN,
                                   .baseline_gbps = NAN};
    return finding;
}

void fs_finding_describe(struct fs_finding *finding, const char *format, ...)
{
    char text[2 * FS_DETAIL_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    FS_COPY(finding->summary, text);
}

bool fs_finding_add_evidence(struct fs_finding *finding, const char *format, ...)
{
    if (finding->evidence_count == FS_MAX_EVIDENCE)
        return true;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&finding->evidence[finding->evidence_count], format, arguments);
    va_end(arguments);
    finding->evidence_count += length >= 0;
    return length >= 0;
}

bool fs_finding_harms_members(const struct fs_finding *finding)
{
    /* The members of uplink-limited could not be judged, which is not to be found bad. */
    return finding->list == FS_FABRIC && finding->kind != FS_KIND_UPLINK_LIMITED;
}

void fs_finding_set_cause(struct fs_finding *finding, enum fs_cause cause)
{
    if (cause == FS_CAUSE_NONE || (finding->cause != FS_CAUSE_NONE && finding->cause != cause))
        return;
    finding->cause = cause;
    FS_COPY(finding->next_step, fs_cause_remedy(cause));
}

void fs_finding_record_cause(struct fs_finding *finding, const char *slug)
{
    FS_COPY(finding->recorded_cause, slug);
    finding->cause = *slug ? FS_CAUSE_RECORDED : FS_CAUSE_NONE;
    for (enum fs_cause known = 0; known < FS_CAUSE_NONE; known++)
        if (strcmp(fs_cause_name(known), slug) == 0)
            finding->cause = known;
}

const char *fs_finding_cause(const struct fs_finding *finding)
{
    return finding->cause == FS_CAUSE_RECORDED ? finding->recorded_cause
                                               : fs_cause_name(finding->cause);
}

void fs_finding_add_host_part(struct fs_finding *finding, int part, bool turn)
{
    struct fs_finding_inside *inside = &finding->inside;
    for (size_t i = 0; i < inside->count; i++)
        if (inside->items[i].part == part && inside->items[i].turn == turn)
            return;
    if (part == FS_NO_PART || inside->count == FS_MAX_HOST_SUSPECTS)
        return;
    inside->items[inside->count].part = (uint16_t)part;
    inside->items[inside->count++].turn = turn;
}

void fs_finding_clear(struct fs_finding *finding)
{
    for (size_t i = 0; i < finding->evidence_count; i++)
        free(finding->evidence[i]);
    free(finding->members);
    free(finding->cables.items);
    *finding = (struct fs_finding){0};
}

void fs_verdict_destroy(struct fs_verdict *verdict)
{
    if (!verdict)
        return;
    for (size_t i = 0; i < verdict->finding_count; i++)
        fs_finding_clear(&verdict->findings[i]);
    free(verdict->findings);
    free(verdict->pattern);
    free(verdict->scores);
    free(verdict->groups);
    free(verdict->cables.items);
    free(verdict);
}

/* Lower is worse. A finding with no rate to show, such as a dead link, comes first. */
static double remaining_share(const struct fs_finding *finding)
{
    double share = finding->gbps / finding->baseline_gbps;
    return isnan(share) || finding->kind == FS_KIND_CORRUPTING ? -1 : share;
}

static int compare_nodes(const struct fs_run *run, int left, int right)
{
    if (left == FS_NONE || right == FS_NONE)
        return left - right;
    return fs_natural_compare(run->nodes[left].name, run->nodes[right].name);
}

static int compare_findings(const void *left, const void *right, void *run)
{
    const struct fs_finding *a = left;
    const struct fs_finding *b = right;
    if (a->list != b->list)
        return a->list < b->list ? -1 : 1;
    if (remaining_share(a) != remaining_share(b))
        return remaining_share(a) < remaining_share(b) ? -1 : 1;
    int order = compare_nodes(run, a->node, b->node);
    if (order == 0)
        order = a->rail - b->rail;
    if (order == 0)
        order = compare_nodes(run, a->peer, b->peer);
    return order ? order : (int)a->kind - (int)b->kind;
}

void fs_verdict_conclude(struct fs_verdict *verdict, const struct fs_run *run)
{
    enum fs_finding_list worst = FS_NOTES;
    if (verdict->finding_count > 0) {
        qsort_r(verdict->findings, verdict->finding_count, sizeof *verdict->findings,
                compare_findings, (void *)run);
        worst = verdict->findings[0].list;
    }
    if (worst == FS_STRAGGLERS)
        verdict->status = FS_VERDICT_STRAGGLERS;
    else if (worst != FS_NOTES || !run->finished)
        verdict->status = FS_VERDICT_ATTENTION;
    else
        verdict->status = FS_VERDICT_HEALTHY;
}

enum fs_exit_code fs_verdict_exit_code(const struct fs_verdict *verdict)
{
    if (verdict->status == FS_VERDICT_HEALTHY)
        return FS_EXIT_OK;
    return verdict->status == FS_VERDICT_STRAGGLERS ? FS_EXIT_STRAGGLERS : FS_EXIT_ATTENTION;
}
