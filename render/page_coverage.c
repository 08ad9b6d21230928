/* What the run tested and what it did not, beside the work list. */
#include <inttypes.h>
#include <stdarg.h>

#include "base/text.h"
#include "model/host_ports.h"
#include "render/page.h"

struct census {
    size_t ports, ports_read, verified;
    bool counters;
};

static struct census take_census(const struct fs_run *run, const struct fs_verdict *verdict)
{
    struct census census = {0};
    for (size_t port = 0; port < (size_t)run->node_count * run->rail_count; port++) {
        census.ports += run->ports[port].info.state != FS_PORT_ABSENT;
        census.ports_read += verdict->scores[port].cells > 0;
        census.counters |= run->ports[port].info.signals != 0;
    }
    for (size_t i = 0; i < run->cell_count; i++)
        census.verified += (run->cells[i].flags & FS_CELL_VERIFIED) != 0;
    return census;
}

static void FS_PRINTF(3, 4) say(FILE *stream, bool applies, const char *format, ...)
{
    if (!applies)
        return;
    va_list arguments;
    va_start(arguments, format);
    fputs("<li>", stream);
    vfprintf(stream, format, arguments);
    fputs("</li>\n", stream);
    va_end(arguments);
}

static size_t cables_tested(const struct fs_verdict_cables *cables)
{
    return cables->in_state[FS_CABLE_SOUND] + cables->in_state[FS_CABLE_BAD];
}

static void write_tested(FILE *stream, const struct fs_run *run, const struct fs_verdict *verdict,
                         const struct census *census)
{
    const struct fs_verdict_cables *cables = &verdict->cables;
    say(stream, census->ports > 0, "%zu of %zu ports", census->ports_read, census->ports);
    say(stream, verdict->cells_measured > 0 && !verdict->pattern,
        "%" PRIu64 " of %" PRIu64 " paths %s", verdict->cells_measured, verdict->cells_possible,
        run->mode == FS_MODE_SELF_TEST ? "inside the host" : "between ports");
    say(stream, verdict->cells_measured > 0 && fs_verdict_judged_speed(verdict),
        "Speed: slow is %g%% under like ports", verdict->threshold);
    say(stream, verdict->pattern, "The fabric under the %s pattern", fs_run_kind_name(run));
    say(stream, census->verified > 0, "Data integrity, in %zu readings", census->verified);
    say(stream, cables_tested(cables) > 0, "%zu of %zu cables between switches",
        cables_tested(cables), cables->count);
    say(stream, fs_run_memory(run) == FS_MEMORY_GPU, "The path to GPU memory");
    say(stream, census->counters, "The hosts' counters");
    say(stream, verdict->switches_read > 0, "The counters of %zu of %zu switches",
        verdict->switches_read, verdict->switches_asked);
}

static void write_untested(FILE *stream, const struct fs_run *run, const struct fs_verdict *verdict,
                           const struct census *census)
{
    const struct fs_verdict_cables *cables = &verdict->cables;
    size_t ports = census->ports - FS_MIN(census->ports_read, census->ports);
    size_t rest = cables->count - cables_tested(cables);
    say(stream, run->mode == FS_MODE_WATCH, "Hosts and rates: a watch sends no traffic");
    say(stream, !fs_verdict_judged_speed(verdict), "Speed: --verify full held the rates down");
    say(stream, verdict->pattern, "Every pair, and single cables");
    say(stream, ports > 0, "%zu port%s", ports, fs_plural(ports));
    say(stream, verdict->cells_measured < verdict->cells_possible && !verdict->pattern,
        "%" PRIu64 " paths", verdict->cells_possible - verdict->cells_measured);
    if (run->mode == FS_MODE_SELF_TEST) {
        say(stream, true, "Cables, switches and other nodes");
        return;
    }
    say(stream, run->cell_count > 0 && census->verified == 0, "Data integrity");
    const char *colon = cables->limit ? ": " : "", *limit = cables->limit ? cables->limit : "";
    say(stream, cables->count == 0 && !verdict->pattern, "Cables between switches%s%s", colon,
        limit);
    say(stream, rest > 0, "%zu cable%s%s%s", rest, fs_plural(rest), colon, limit);
    say(stream, cables->count > 0 && rest == 0 && cables->limit, "Other cables: %s", limit);
    say(stream, census->ports > 0 && !census->counters, "The hosts' counters");
    say(stream, verdict->switches_read == 0, "The switches' counters");
    say(stream, verdict->switches_read > 0 && verdict->switches_read < verdict->switches_asked,
        "Switches that did not answer: %zu", verdict->switches_asked - verdict->switches_read);
    say(stream, census->ports > 0 && fs_run_memory(run) != FS_MEMORY_GPU, "The path to GPU memory");
}

void fs_page_coverage(FILE *stream, const struct fs_focus *focus)
{
    struct census census = take_census(focus->whole_run, focus->whole_verdict);
    fprintf(stream, "<h2>Tested%s</h2>\n<ul id=\"tested\">\n",
            fs_focus_is_narrow(focus) ? " <small>in the whole run</small>" : "");
    write_tested(stream, focus->whole_run, focus->whole_verdict, &census);
    fputs("</ul>\n<h2>Not tested</h2>\n<ul id=\"untested\">\n", stream);
    write_untested(stream, focus->whole_run, focus->whole_verdict, &census);
    fputs("</ul>\n", stream);
}
