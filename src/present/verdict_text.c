/* The verdict for people. Every line may hold a node's name, so all text is escaped. */
#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/text.h"
#include "model/host_ports.h"
#include "present/pattern.h"
#include "present/verdict.h"
#include "present/work_list.h"

#define MOST_LISTED 40 /* but stragglers are listed in full */
#define MOST_MEMBERS 8

static size_t count_in(const struct fs_verdict *verdict, enum fs_finding_list list)
{
    size_t count = 0;
    for (size_t i = 0; i < verdict->finding_count; i++)
        count += verdict->findings[i].list == list;
    return count;
}

static void print_line(FILE *stream, const char *label, const char *text)
{
    if (!*text)
        return;
    fprintf(stream, "      %s", label);
    fs_print_text(stream, text);
    fputc('\n', stream);
}

static void print_subject(const struct fs_finding *finding, const char *rails,
                          const struct fs_run *run, FILE *stream)
{
    if (finding->node != FS_NONE)
        fs_print_text(stream, run->nodes[finding->node].name);
    if (finding->peer != FS_NONE) {
        fputs(" <-> ", stream);
        fs_print_text(stream, run->nodes[finding->peer].name);
    }
    if (*rails)
        fprintf(stream, "%s%s", finding->node == FS_NONE ? "" : " ", rails);
    else if (finding->rail != FS_NONE)
        fprintf(stream, "%srail %d", finding->node == FS_NONE ? "" : " ", finding->rail);
    if (finding->direction == FS_DIRECTION_TX || finding->direction == FS_DIRECTION_RX)
        fprintf(stream, " %s", fs_direction_names[finding->direction]);
    if (finding->node != FS_NONE || finding->rail != FS_NONE)
        fputs(": ", stream);
}

static void print_members(const struct fs_finding *finding, const struct fs_run *run, FILE *stream)
{
    for (size_t i = 0; i < FS_MIN(finding->member_count, MOST_MEMBERS); i++) {
        fputs(i == 0 ? "      nodes: " : ", ", stream);
        fs_print_text(stream, run->nodes[finding->members[i]].name);
    }
    if (finding->member_count > MOST_MEMBERS)
        fprintf(stream, " and %zu more", finding->member_count - MOST_MEMBERS);
    if (finding->member_count > 0)
        fputc('\n', stream);
}

static void print_cables(const struct fs_verdict *verdict, const struct fs_finding_cables *cables,
                         FILE *stream)
{
    size_t listed = cables->ambiguous || *cables->device ? cables->count : 0;
    for (size_t i = 0; i < FS_MIN(listed, MOST_MEMBERS); i++) {
        const struct fs_cable_score *cable = &verdict->cables.items[cables->items[i].cable];
        print_line(stream, "cable: ", fs_cable_text(cable, cables->items[i].directions).text);
    }
    if (listed > MOST_MEMBERS)
        fprintf(stream, "      and %zu more, which --json lists\n", listed - MOST_MEMBERS);
    char far_end[sizeof cables->far_end + 8];
    snprintf(far_end, sizeof far_end, "%s port %s", cables->far_end.name, cables->far_end.port);
    print_line(stream, "cabled to: ", *cables->far_end.name ? far_end : "");
}

static void print_finding(const struct fs_verdict *verdict, const struct fs_finding *finding,
                          const char *rails, const struct fs_run *run, FILE *stream)
{
    fputs("  ", stream);
    print_subject(finding, rails, run, stream);
    fs_print_text(stream, *finding->summary ? finding->summary : fs_kind_name(finding->kind));
    fputc('\n', stream);
    print_members(finding, run, stream);
    print_line(stream, "cause: ", fs_finding_cause(finding));
    print_line(stream,
               "began: ", finding->began_at > 0 ? fs_time_text(finding->began_at).text : "");
    print_line(stream, "part: ", finding->part);
    print_cables(verdict, &finding->cables, stream);
    for (size_t i = 0; i < finding->evidence_count; i++)
        print_line(stream, "- ", finding->evidence[i]);
    print_line(stream, "next: ", finding->next_step);
}

static void print_list(const struct fs_verdict *verdict, const struct fs_run *run,
                       enum fs_finding_list list, FILE *stream)
{
    static const char *const titles[FS_NOTES] = {"Stragglers", "Suspects (not proven)", "Fabric",
                                                 "Set-up"};
    size_t count = count_in(verdict, list);
    size_t shown = list == FS_STRAGGLERS ? count : FS_MIN(count, MOST_LISTED);
    if (count > 0)
        fprintf(stream, "\n%s\n", titles[list]);
    for (size_t i = 0, printed = 0; printed < shown; i++) {
        if (verdict->findings[i].list == list) {
            print_finding(verdict, &verdict->findings[i], "", run, stream);
            printed++;
        }
    }
    if (shown < count)
        fprintf(stream, "  and %zu more, which --json lists\n", count - shown);
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_rates(const struct fs_verdict *verdict, const struct fs_run *run, FILE *stream)
{
    double low = NAN;
    double high = NAN;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        low = fmin(low, verdict->typical_gbps[rail]);
        high = fmax(high, verdict->typical_gbps[rail]);
    }
    if (isnan(low))
        return;
    if (low < 0.95 * high)
        fprintf(stream, "Usual rate: %s to %s each way, by rail", fs_rate_text(low).text,
                fs_rate_text(high).text);
    else
        fprintf(stream, "Usual rate: %s each way", fs_rate_text((low + high) / 2).text);
    if (!isnan(verdict->efficiency))
        fprintf(stream, ", %.0f%% of the expected rate", 100 * verdict->efficiency);
    fputc('\n', stream);
}

static void print_cable_coverage(const struct fs_verdict_cables *cables, FILE *stream)
{
    fputs("Cables between switches: ", stream);
    if (cables->count == 0)
        fputs("none seen", stream);
    else
        fprintf(stream, "%zu of %zu shown to carry their rate", cables->in_state[FS_CABLE_SOUND],
                cables->count);
    if (cables->in_state[FS_CABLE_BAD] > 0)
        fprintf(stream, ", %zu bad", cables->in_state[FS_CABLE_BAD]);
    fprintf(stream, "%s%s\n", cables->limit ? "; " : "", cables->limit ? cables->limit : "");
}

static void print_sweep(const struct fs_verdict *verdict, const struct fs_run *run, FILE *stream)
{
    fprintf(stream, "Run %" PRId64 " (%s%s, %s%s): %u node%s, %u rail%s, ", run->id,
            fs_source_titles[run->source],
            fs_run_memory(run) == FS_MEMORY_GPU ? ", GPU memory" : "", fs_run_kind_name(run),
            run->finished ? "" : ", partial", run->node_count, plural(run->node_count),
            run->rail_count, plural(run->rail_count));
    if (verdict->pattern)
        fprintf(stream, "%u of %u ports tested\n", verdict->pattern->ports_tested,
                verdict->pattern->ports_usable);
    else
        fprintf(stream, "%" PRIu64 " of %" PRIu64 " %s measured\n", verdict->cells_measured,
                verdict->cells_possible, run->mode == FS_MODE_SELF_TEST ? "paths" : "cells");
    print_rates(verdict, run, stream);
    if (verdict->pattern)
        fs_pattern_print(verdict->pattern, run, stream);
    else if (run->mode != FS_MODE_SELF_TEST)
        print_cable_coverage(&verdict->cables, stream);
}

static void print_run(const struct fs_verdict *verdict, const struct fs_run *run, FILE *stream)
{
    if (run->mode == FS_MODE_WATCH)
        fprintf(stream, "Run %" PRId64 " (%s, watch%s): %s from %s\n", run->id,
                fs_source_titles[run->source], run->finished ? "" : ", partial",
                fs_duration_text(run->measured_at - run->started_at).text,
                fs_time_text(run->started_at).text);
    else
        print_sweep(verdict, run, stream);
    if (verdict->switches_asked > 0)
        fprintf(stream, "Switches read: %zu of %zu\n", verdict->switches_read,
                verdict->switches_asked);
}

static void print_status(const struct fs_verdict *verdict, FILE *stream)
{
    size_t stragglers = count_in(verdict, FS_STRAGGLERS);
    if (verdict->status == FS_VERDICT_STRAGGLERS)
        fprintf(stream, "Verdict: %zu straggler%s\n", stragglers, plural(stragglers));
    else if (verdict->status == FS_VERDICT_ATTENTION)
        fputs("Verdict: attention (no straggler, but not clean)\n", stream);
    else if (fs_verdict_judged_speed(verdict))
        fputs("Verdict: healthy\n", stream);
    else
        fputs("Verdict: data intact; speed was not judged\n", stream);
}

static void print_lists(const struct fs_work_list *work, const struct fs_verdict *verdict,
                        const struct fs_run *run, FILE *stream)
{
    for (enum fs_finding_list list = 0; list < FS_NOTES; list++)
        print_list(verdict, run, list, stream);
    fputs(work->note_count ? "\nNotes\n" : "", stream);
    for (size_t i = 0; i < FS_MIN(work->note_count, MOST_LISTED); i++)
        print_finding(verdict, work->notes[i].findings[0], work->notes[i].rails, run, stream);
    if (work->note_count > MOST_LISTED)
        fprintf(stream, "  and %zu more, which --json lists\n", work->note_count - MOST_LISTED);
}

bool fs_verdict_print(const struct fs_verdict *verdict, const struct fs_run *run, FILE *stream)
{
    struct fs_work_list work;
    bool done = fs_work_list_make(&work, verdict, run);
    if (done) {
        print_status(verdict, stream);
        fs_work_list_print(&work, stream);
        print_run(verdict, run, stream);
        print_lists(&work, verdict, run, stream);
    }
    fs_work_list_clear(&work);
    return done;
}

bool fs_verdict_print_findings(const struct fs_verdict *verdict, const struct fs_run *run,
                               FILE *stream)
{
    struct fs_work_list work;
    bool done = fs_work_list_make(&work, verdict, run);
    if (done)
        print_lists(&work, verdict, run, stream);
    fs_work_list_clear(&work);
    return done;
}
