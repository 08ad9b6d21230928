#include "mpi/announce.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "model/capacity.h"
#include "mpi/left_out.h"
#include "mpi/progress.h"
#include "plan/window.h"
#include "rails/hca_filter.h"
#include "rails/rails.h"
#include "text/json.h"

#define MOST_LINES 8 /* of one kind, so that a large cluster does not scroll the rest away */
#define BYTES_PER_CELL 80

static const char *fact_or_dash(const struct fs_facts *facts, const char *name)
{
    const char *value = fs_facts_get(facts, name);
    return value ? value : "-";
}

static void announce_gpu(const struct fs_facts *facts)
{
    const char *distance = fact_or_dash(facts, "gpu_distance");
    const char *direct = fs_facts_get(facts, "data_direct");
    bool far = fs_name_index(fs_distance_names, FS_DISTANCE_COUNT, distance) > FS_DISTANCE_PXB;
    fs_say("    GPU %s (%s by %s%s), through %s and %s%s%s", fact_or_dash(facts, "gpu"), distance,
           fact_or_dash(facts, "gpu_chosen_by"), far ? ", so NCCL may use host memory" : "",
           fact_or_dash(facts, "gpu_runtime"), fact_or_dash(facts, "gpu_registration"),
           direct ? ", Data Direct " : "", direct ? direct : "");
}

static void announce_rail(const struct fs_run *run, uint32_t rail)
{
    uint32_t usable = 0;
    uint32_t example = 0;
    for (uint32_t node = run->node_count; node-- > 0;) {
        if (fs_run_port_usable(run, node, rail)) {
            usable++;
            example = node;
        }
    }
    const struct fs_port *port = fs_run_port(run, example, rail);
    const struct fs_port_info *info = &port->info;
    const char *node = run->nodes[example].name;
    if (usable == 0)
        fs_say("  rail %u: no usable port", rail);
    else if (run->source == FS_SOURCE_TCP)
        fs_say("  rail %u: %u ports; on %s %s, %s, MTU %u", rail, usable, node, info->interface,
               info->address, info->mtu);
    else
        fs_say("  rail %u: %u ports; on %s %s:%u, GID %s (%s, %s), MTU %u, connected by %s", rail,
               usable, node, info->device, info->number, fact_or_dash(&port->facts, "gid_index"),
               fact_or_dash(&port->facts, "gid_type"), info->address, info->mtu,
               fact_or_dash(&port->facts, "connect"));
    if (usable > 0 && fs_facts_get(&port->facts, "gpu"))
        announce_gpu(&port->facts);
}

static void announce_left_out(const struct fs_run *run)
{
    size_t count = 0;
    for (uint32_t node = 0; node < run->node_count; node++) {
        const struct fs_node *left = &run->nodes[node];
        if (left->state != FS_NODE_OK && left->detail[0] && count++ < MOST_LINES)
            fs_say("  left out: %s: %s", left->name, left->detail);
        for (uint32_t rail = 0; left->state == FS_NODE_OK && rail < run->rail_count; rail++) {
            const struct fs_port_info *port = &fs_run_port(run, node, rail)->info;
            if (port->state > FS_PORT_OK && count++ < MOST_LINES)
                fs_say("  left out: %s rail %u: %s", left->name, rail, port->detail);
        }
    }
    if (count > MOST_LINES)
        fs_say("  and %zu more; the verdict lists them all", count - MOST_LINES);
}

void fs_announce_origins(const struct fs_settings *settings, const struct fs_run *run)
{
    for (size_t i = 0; i < settings->origins.count; i++)
        fs_say("  --%s %s", settings->origins.items[i].name, settings->origins.items[i].value);
    if (settings->origins.count == 0 && run->source != FS_SOURCE_TCP)
        fs_say("  no NCCL_IB_ setting in the environment or nccl.conf, so NCCL's defaults apply");
    const char *left_out = fs_facts_get(&run->settings, "ports-left-out");
    if (left_out)
        fs_say("  left out: %s", left_out);
}

void fs_announce_choices(const struct fs_muster *muster, const struct fs_run *run)
{
    const struct fs_settings *settings = muster->crew->settings;
    const struct fs_transport_options *engine = &settings->engine;
    const char *chosen = settings->pattern == FS_TRAFFIC_PAIRS ? "adaptive" : "the pattern's own";
    fs_say("%s: %u nodes, %u rail%s (matched by %s), window %s", fs_source_titles[run->source],
           run->node_count, run->rail_count, run->rail_count == 1 ? "" : "s",
           fact_or_dash(&run->settings, "rails-matched-by"),
           settings->duration > 0 ? fs_duration_text(settings->duration).text : chosen);
    if (settings->pattern != FS_TRAFFIC_PAIRS)
        fs_say("  pattern %s%s", fs_traffic_pattern_names[settings->pattern],
               settings->pattern == FS_TRAFFIC_INCAST
                   ? ": it can pause other traffic on these switches"
                   : "");
    if (run->source == FS_SOURCE_TCP)
        fs_say("  %d streams a pair, traffic class %d", (int)engine->qps,
               (int)engine->traffic_class);
    else
        fs_say("  %d QPs, depth %d, size %s, traffic class %d, service level %d, P_Key %#x, "
               "relaxed ordering %s, ECE %s",
               (int)engine->qps, (int)engine->depth,
               engine->size ? fs_size_text((double)engine->size).text : "by rate",
               (int)engine->traffic_class, (int)engine->service_level, (unsigned)engine->pkey,
               engine->relaxed_ordering ? "on" : "off", engine->ece ? "where supported" : "off");
    fs_announce_origins(settings, run);
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        announce_rail(run, rail);
    announce_left_out(run);
    uint32_t turns[FS_MAX_RAILS];
    uint32_t turn_count = fs_run_rail_turns(run, FS_MAX_RAILS, turns);
    if (turn_count > 1 && settings->pattern != FS_TRAFFIC_RING)
        fs_say(
            "  some ports would overload a PCIe link that they share, so the rails take %u turns",
            turn_count);
}

static void warn_of_prefix(const char *filter, const struct fs_recruit *recruit, uint32_t count)
{
    for (uint32_t i = 0; filter && i < count * count; i++) {
        const char *named = recruit->ports[i / count].info.device;
        const char *other = recruit->ports[i % count].info.device;
        if (fs_hca_filter_overreaches(filter, named, other)) {
            fs_say("warning: %s in --hca is a prefix and also selects %s; start the list with = "
                   "for whole names",
                   named, other);
            return;
        }
    }
}

void fs_announce_warnings(const struct fs_muster *muster)
{
    const struct fs_crew *crew = muster->crew;
    const char *bound = NULL;
    const char *shared = NULL;
    const char *other_class = NULL;
    size_t unmatched = 0;
    for (size_t i = 0; i < muster->count; i++) {
        const struct fs_recruit *recruit = &muster->recruits[i];
        const struct fs_member *member = &crew->members[recruit->rank];
        const char *name = recruit->hello.node.name;
        for (uint32_t k = 0; k < member->port_count; k++) {
            const struct fs_port *port = &recruit->ports[k];
            if (recruit->few_cores || fs_facts_equal(&port->facts, "numa_pinned", "no"))
                bound = name;
            if (fabs(fs_facts_number(&port->facts, "traffic_class") -
                     (double)crew->settings->engine.traffic_class) > 0)
                other_class = name;
            if (recruit->place.ranks_on_host > 1 && !fs_facts_get(&port->facts, "loopback"))
                shared = recruit->hello.host;
            if (member->rails[k] == FS_NO_RAIL && port->info.state != FS_PORT_DOWN &&
                !fs_why_left_out(port) && unmatched++ < MOST_LINES)
                fs_say("note: %s of %s is on no rail and is not swept%s%s",
                       fs_port_name(&port->info), name, port->info.detail[0] ? ": " : "",
                       port->info.detail);
        }
        if (recruit->rank == 0)
            warn_of_prefix(crew->settings->engine.hca, recruit, member->port_count);
    }
    if (bound)
        fs_say("warning: the binding or CPU limit of %s keeps its threads from a core next to each "
               "port, so "
               "rates may read low; give mpirun --bind-to none, and a pod whole cores",
               bound);
    if (other_class)
        fs_say("warning: %s has another traffic class than rank 0; compare their nccl.conf",
               other_class);
    if (shared)
        fs_say("warning: several ranks share the ports of %s, so rates will read low; give mpirun "
               "--map-by ppr:1:node",
               shared);
}

bool fs_announce_estimate(const struct fs_settings *settings, const struct fs_plan_options *options,
                          const struct fs_planner *planner, struct fs_error *error)
{
    struct fs_plan_estimate estimate = fs_planner_estimate(planner);
    double steps = (double)estimate.steps;
    double seconds = steps * options->step_seconds;
    double longest = settings->duration > 0 ? seconds : steps * options->retest_seconds;
    if (settings->max_time > 0 || settings->soak > 0)
        longest =
            fmax(fmin(longest, settings->max_time > 0 ? settings->max_time : INFINITY), seconds);
    double retests = estimate.most_retest_steps * options->retest_seconds;
    double bytes = (double)estimate.cells * BYTES_PER_CELL;
    if (!settings->json) {
        printf("%llu steps, %llu cells, about %s of database\n", (unsigned long long)estimate.steps,
               (unsigned long long)estimate.cells, fs_size_text(bytes).text);
        printf("about %s on steady links, at most %s; retests add up to %s\n",
               fs_duration_text(seconds).text, fs_duration_text(longest).text,
               fs_duration_text(retests).text);
        return true;
    }
    json_t *json =
        json_pack("{sIsIsfsfsfsI}", "steps", (json_int_t)estimate.steps, "cells",
                  (json_int_t)estimate.cells, "seconds", seconds, "longest_seconds", longest,
                  "retest_seconds", retests, "database_bytes", (json_int_t)bytes);
    return fs_json_print(json, stdout, error);
}
