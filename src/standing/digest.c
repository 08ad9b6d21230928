#include "standing/digest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "history/profile.h"
#include "present/verdict.h"
#include "standing/crossed.h"
#include "standing/findings.h"
#include "standing/healthy.h"
#include "text/json.h"

#define LONGEST_BREAK 30 /* seconds between two steps of one sitting */
#define NO_SIGHTING UINT32_MAX

struct maker {
    const struct fs_run *run;
    const struct fs_verdict *verdict;
    struct fs_digest *digest;
    size_t sighting_capacity, claim_capacity, link_capacity, text_capacity;
    uint32_t *of_node, *of_port; /* each one's sighting */
    uint32_t first_cable;        /* the verdict's cables follow in its order */
    bool failed;                 /* out of memory */
};

static fs_text_offset keep_text(struct maker *maker, const char *text)
{
    struct fs_digest *digest = maker->digest;
    size_t at = digest->head.text_size;
    size_t size = strlen(text) + 1;
    if (at > 0 && size == 1)
        return 0;
    if (!FS_RESERVE(digest->text, maker->text_capacity, at + size)) {
        maker->failed = true;
        return 0;
    }
    memcpy(digest->text + at, text, size);
    digest->head.text_size += size;
    return (fs_text_offset)at;
}

static uint32_t add_sighting(struct maker *maker, struct fs_sighting seen)
{
    struct fs_digest *digest = maker->digest;
    if (!FS_RESERVE(digest->sightings, maker->sighting_capacity, digest->head.sighting_count + 1)) {
        maker->failed = true;
        return NO_SIGHTING;
    }
    seen.sitting = digest->head.run.started_at;
    digest->sightings[digest->head.sighting_count] = seen;
    return (uint32_t)digest->head.sighting_count++;
}

static void list_node(struct maker *maker, uint32_t index)
{
    const struct fs_run *run = maker->run;
    const struct fs_node *node = &run->nodes[index];
    struct fs_sighting seen = {.kind = FS_SEEN_NODE,
                               .rail = FS_NONE,
                               .name = keep_text(maker, node->name),
                               .slurm_name = keep_text(maker, node->slurm_name),
                               .leaf = keep_text(maker, node->leaf),
                               .usable = node->state == FS_NODE_OK,
                               .broken = node->state == FS_NODE_UNUSABLE ||
                                         node->state == FS_NODE_UNRESPONSIVE};
    maker->of_node[index] = add_sighting(maker, seen);
    maker->digest->head.listed_nodes += node->state != FS_NODE_EXCLUDED;
    seen.kind = FS_SEEN_PORT;
    seen.leaf = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        const struct fs_port_info *port = &fs_run_port(run, index, rail)->info;
        maker->of_port[index * run->rail_count + rail] = NO_SIGHTING;
        if (port->state == FS_PORT_ABSENT)
            continue;
        seen.rail = (int)rail;
        seen.guid = keep_text(maker, port->guid);
        seen.device = keep_text(maker, port->device);
        seen.interface = keep_text(maker, port->interface);
        seen.pci = keep_text(maker, port->pci);
        seen.number = port->number;
        seen.usable = port->state == FS_PORT_OK;
        seen.broken = !seen.usable && port->state != FS_PORT_BUSY;
        maker->of_port[index * run->rail_count + rail] = add_sighting(maker, seen);
    }
}

static struct fs_sighting *port_seen(const struct maker *maker, uint32_t node, uint32_t rail)
{
    uint32_t index = maker->of_port[node * maker->run->rail_count + rail];
    return index == NO_SIGHTING ? NULL : &maker->digest->sightings[index];
}

/* A node's one leaf is that of all its ports. Several that name no rail place none. */
static void take_leaves(struct maker *maker)
{
    const struct fs_run *run = maker->run;
    int loose[FS_MAX_NODES] = {0};
    for (size_t i = 0; i < run->attachment_count; i++)
        loose[run->attachments[i].node] += run->attachments[i].rail == FS_ANY_RAIL;
    for (size_t i = 0; i < run->attachment_count; i++) {
        const struct fs_attachment *given = &run->attachments[i];
        fs_text_offset leaf = keep_text(maker, given->leaf);
        for (uint32_t rail = 0; rail < run->rail_count; rail++) {
            struct fs_sighting *seen = port_seen(maker, given->node, rail);
            if (seen && (given->rail == (int)rail ||
                         (given->rail == FS_ANY_RAIL && loose[given->node] == 1 && !seen->leaf)))
                seen->leaf = leaf;
        }
    }
}

static double end_of(const struct fs_step *step)
{
    return step->started_at + fs_seconds(step->nanoseconds);
}

static double sitting_after(const struct fs_run *run, uint32_t step, double sitting)
{
    double next = run->steps[step + 1].started_at;
    return next - end_of(&run->steps[step]) > LONGEST_BREAK ? next : sitting;
}

/* A resumed run is as new as its last step, while most of its readings may be days older. */
static void take_times(const struct maker *maker)
{
    const struct fs_run *run = maker->run;
    double sitting = run->started_at;
    uint32_t step = 0;
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        for (; step < cell->step; step++)
            sitting = sitting_after(run, step, sitting);
        for (int end = 0; end < 2 && cell->status != FS_STATUS_LOCAL_ERROR; end++) {
            struct fs_sighting *seen = port_seen(maker, end ? cell->dst : cell->src, cell->rail);
            if (!seen)
                continue;
            seen->sitting = sitting;
            seen->read_at = end_of(&run->steps[step]);
            seen->verified |= (cell->flags & FS_CELL_VERIFIED) != 0;
        }
    }
}

static void take_scores(const struct maker *maker, uint32_t index)
{
    const struct fs_run *run = maker->run;
    if (!maker->digest->sightings)
        return;
    struct fs_sighting *node = &maker->digest->sightings[maker->of_node[index]];
    node->verified = true;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        struct fs_sighting *seen = port_seen(maker, index, rail);
        if (!seen)
            continue;
        seen->score = maker->verdict->scores[index * run->rail_count + rail];
        seen->tested = node->usable && !maker->verdict->pattern &&
                       fs_port_was_tested(run, maker->verdict, index * run->rail_count + rail);
        node->tested |= seen->tested;
        node->sitting = fmax(node->sitting, seen->sitting);
        node->read_at = fmax(node->read_at, seen->read_at);
    }
    maker->digest->head.read_nodes += node->read_at > 0;
    maker->digest->head.tested_nodes += node->tested;
}

static void link_to(struct maker *maker, uint32_t sighting)
{
    struct fs_digest *digest = maker->digest;
    if (sighting == NO_SIGHTING)
        return;
    if (FS_RESERVE(digest->links, maker->link_capacity, digest->head.link_count + 1))
        digest->links[digest->head.link_count++] = sighting;
    else
        maker->failed = true;
}

/* Where the node has no such port to show for it, the finding is the node's own. */
static void link_node(struct maker *maker, const struct fs_finding *finding, int node)
{
    if (node == FS_NONE)
        return;
    const struct fs_run *run = maker->run;
    size_t before = maker->digest->head.link_count;
    bool of_whole_node = finding->rail == FS_NONE &&
                         (finding->list == FS_SETUP || run->nodes[node].state != FS_NODE_OK);
    for (uint32_t rail = 0; !of_whole_node && rail < run->rail_count; rail++)
        if (finding->rail == FS_NONE || finding->rail == (int)rail)
            link_to(maker, maker->of_port[(uint32_t)node * run->rail_count + rail]);
    if (maker->digest->head.link_count == before)
        link_to(maker, maker->of_node[node]);
}

static void link_rail(struct maker *maker, int rail)
{
    for (uint32_t i = 0; i < maker->first_cable; i++) {
        struct fs_sighting *seen = &maker->digest->sightings[i];
        if (seen->kind != FS_SEEN_PORT || !seen->tested || (rail != FS_NONE && rail != seen->rail))
            continue;
        seen->held_back = true;
        link_to(maker, i);
    }
}

/* Either end may come first in a file, so the name puts them in order. */
static fs_text_offset keep_cable_name(struct maker *maker, const struct fs_cable_end *ends)
{
    char texts[2][sizeof *ends + 1], name[sizeof texts + 4];
    for (int i = 0; i < 2; i++)
        snprintf(texts[i], sizeof texts[i], "%s%s%s", ends[i].name, *ends[i].port ? ":" : "",
                 ends[i].port);
    bool swapped = fs_natural_compare(texts[0], texts[1]) > 0;
    snprintf(name, sizeof name, "%s - %s", texts[swapped], texts[!swapped]);
    return keep_text(maker, name);
}

static void list_cables(struct maker *maker)
{
    const struct fs_run *run = maker->run;
    bool *crossed = fs_cables_crossed(run, maker->verdict);
    maker->failed |= !crossed;
    /* Cables are searched last. Where only the sweep crossed them, they are as old as its start. */
    double sitting = run->started_at;
    for (uint32_t step = 0; run->passage_count > 0 && step < run->passages[0].step; step++)
        sitting = sitting_after(run, step, sitting);
    for (size_t i = 0; !maker->failed && i < maker->verdict->cables.count; i++) {
        const struct fs_cable_score *cable = &maker->verdict->cables.items[i];
        struct fs_sighting seen = {.kind = FS_SEEN_CABLE,
                                   .rail = FS_NONE,
                                   .name = keep_cable_name(maker, cable->ends),
                                   .usable = true,
                                   .crossed = crossed[i],
                                   .tested = cable->state == FS_CABLE_SOUND ||
                                             cable->state == FS_CABLE_BAD,
                                   .straggler = cable->state == FS_CABLE_BAD,
                                   .read_at = crossed[i] ? maker->digest->head.run.measured_at : 0};
        for (int end = 0; end < 2; end++) {
            seen.switches[end] = keep_text(maker, cable->ends[end].name);
            seen.switch_ports[end] = keep_text(maker, cable->ends[end].port);
        }
        uint32_t at = add_sighting(maker, seen);
        if (at != NO_SIGHTING)
            maker->digest->sightings[at].sitting = sitting;
    }
    free(crossed);
}

/* A finding that names only a switch is about its uplinks. */
static bool link_cables(struct maker *maker, const struct fs_finding_cables *named)
{
    const struct fs_verdict_cables *all = &maker->verdict->cables;
    size_t before = maker->digest->head.link_count;
    for (size_t i = 0; i < named->count; i++)
        link_to(maker, maker->first_cable + named->items[i].cable);
    for (uint32_t i = 0; named->count == 0 && *named->device && i < all->count; i++)
        if (strcmp(all->items[i].ends[0].name, named->device) == 0)
            link_to(maker, maker->first_cable + i);
    return maker->digest->head.link_count > before;
}

static enum fs_claim_scope link_finding(struct maker *maker, const struct fs_finding *finding)
{
    /* A pattern's findings are the fabric's, whichever port they name. */
    if (maker->verdict->pattern && finding->list == FS_FABRIC)
        return FS_CLAIM_RUN;
    if (finding->list == FS_FABRIC && link_cables(maker, &finding->cables))
        return FS_CLAIM_CABLE;
    link_node(maker, finding, finding->node);
    for (size_t i = 0; i < finding->member_count; i++)
        if (finding->members[i] != finding->node)
            link_node(maker, finding, finding->members[i]);
    if (finding->list == FS_FABRIC && finding->peer != FS_NONE) {
        link_node(maker, finding, finding->peer);
        return FS_CLAIM_PATH;
    }
    if (finding->member_count > 0 && finding->list == FS_FABRIC)
        return FS_CLAIM_GROUP;
    if (finding->node != FS_NONE || finding->member_count > 0)
        return FS_CLAIM_OWN;
    if (finding->list != FS_FABRIC || fs_kind_is_passing(finding->kind))
        return FS_CLAIM_RUN;
    link_rail(maker, finding->rail);
    return FS_CLAIM_RAIL;
}

static enum fs_fitness fitness_under(const struct fs_finding *finding)
{
    /* A slow group's ports are sound, so it weighs no more than a suspect. */
    if (finding->list == FS_SUSPECTS || finding->kind == FS_KIND_SLOW_GROUP)
        return FS_DOUBTFUL;
    bool unfit = finding->list == FS_STRAGGLERS || finding->kind == FS_KIND_MISSING_PORT ||
                 (finding->member_count > 0 && fs_finding_harms_members(finding));
    return unfit ? FS_UNFIT : FS_FIT;
}

static void take_finding(struct maker *maker, struct fs_healthy_rates *healthy,
                         const struct fs_finding *finding, const json_t *json)
{
    struct fs_digest *digest = maker->digest;
    struct fs_claim claim = {.list = finding->list,
                             .direction = finding->direction,
                             .fitness = fitness_under(finding),
                             .rail = finding->rail,
                             .corrupting = finding->kind == FS_KIND_CORRUPTING ||
                                           finding->kind == FS_KIND_CORRUPT_PATH,
                             .kind = finding->kind,
                             .share = fmax(finding->gbps / finding->baseline_gbps, 0),
                             .first_link = (uint32_t)digest->head.link_count};
    claim.scope = link_finding(maker, finding);
    if (claim.scope == FS_CLAIM_CABLE)
        claim.ambiguous = finding->cables.ambiguous || finding->cables.count == 0;
    if (claim.scope == FS_CLAIM_CABLE && !claim.ambiguous && finding->cables.count == 1)
        claim.direction = (enum fs_direction)finding->cables.items->directions; /* tx: a to b */
    claim.link_count = (uint32_t)digest->head.link_count - claim.first_link;
    bool passing = fs_kind_is_passing(finding->kind) && claim.scope != FS_CLAIM_RUN;
    for (uint32_t i = 0; claim.scope != FS_CLAIM_RAIL && i < claim.link_count; i++) {
        struct fs_sighting *seen = &digest->sightings[digest->links[claim.first_link + i]];
        seen->tested &= !passing;
        seen->doubted |= fs_finding_casts_doubt(finding);
        seen->straggler |= finding->list == FS_STRAGGLERS;
        if (finding->list <= FS_SUSPECTS && finding->node != FS_NONE && seen->kind == FS_SEEN_PORT)
            seen->healthy_gbps =
                (float)fs_healthy_rate_due(healthy, (uint32_t)finding->node, (uint32_t)seen->rail);
    }
    if (passing || finding->list == FS_NOTES) {
        digest->head.passing[finding->list]++;
        digest->head.link_count = claim.first_link;
        return;
    }
    char *text = json_dumps(json, JSON_COMPACT);
    if (text && FS_RESERVE(digest->claims, maker->claim_capacity, digest->head.claim_count + 1)) {
        claim.json = keep_text(maker, text);
        digest->claims[digest->head.claim_count++] = claim;
    } else {
        maker->failed = true;
    }
    free(text);
}

static void take_verdict(struct maker *maker)
{
    const struct fs_verdict *verdict = maker->verdict;
    struct fs_digest_head *head = &maker->digest->head;
    head->judged = true;
    head->status = verdict->status;
    head->threshold = verdict->threshold;
    head->cells_measured = verdict->cells_measured;
    head->cells_possible = verdict->cells_possible;
    take_leaves(maker);
    take_times(maker);
    for (uint32_t node = 0; node < maker->run->node_count; node++)
        take_scores(maker, node);
    list_cables(maker);

    struct fs_healthy_rates healthy;
    fs_healthy_rates_start(&healthy, maker->run, verdict);
    json_t *json = fs_verdict_json(verdict, maker->run);
    maker->failed |= !json;
    size_t taken[FS_FINDING_LIST_COUNT] = {0};
    for (size_t i = 0; !maker->failed && i < verdict->finding_count; i++) {
        const struct fs_finding *finding = &verdict->findings[i];
        const json_t *list = json_object_get(json, fs_finding_list_names[finding->list]);
        take_finding(maker, &healthy, finding, json_array_get(list, taken[finding->list]++));
    }
    json_decref(json);
}

struct fs_digest *fs_digest_make(const struct fs_catalog_entry *entry, const struct fs_run *run,
                                 const struct fs_verdict *verdict)
{
    struct maker maker = {
        .run = run,
        .verdict = verdict,
        .digest = calloc(1, sizeof *maker.digest),
        .of_node = calloc(run->node_count + 1, sizeof *maker.of_node),
        .of_port = calloc((size_t)run->node_count * run->rail_count + 1, sizeof *maker.of_port)};
    maker.failed = !maker.digest || !maker.of_node || !maker.of_port;
    if (!maker.failed) {
        maker.digest->head.run = *entry;
        maker.digest->head.may_show_corruption =
            entry->origin != FS_SOURCE_IMPORT && !fs_facts_equal(&run->settings, "verify", "off");
        keep_text(&maker, "");
        for (uint32_t node = 0; node < run->node_count; node++)
            list_node(&maker, node);
        maker.first_cable = (uint32_t)maker.digest->head.sighting_count;
    }
    if (!maker.failed && verdict)
        take_verdict(&maker);
    free(maker.of_node);
    free(maker.of_port);
    if (!maker.failed)
        return maker.digest;
    fs_digest_destroy(maker.digest);
    return NULL;
}

void fs_digest_destroy(struct fs_digest *digest)
{
    if (!digest)
        return;
    free(digest->sightings);
    free(digest->claims);
    free(digest->links);
    free(digest->text);
    free(digest);
}
