#include "render/scene.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "present/work_list.h"

struct sorting {
    const struct fs_run *run;
    const uint32_t *leader; /* by node: the position by name of its inferred group's first node */
};

static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    const struct fs_node *nodes = sorting->run->nodes;
    if (!nodes[a].leaf[0] != !nodes[b].leaf[0])
        return nodes[a].leaf[0] ? -1 : 1;
    int order = fs_natural_compare(nodes[a].leaf, nodes[b].leaf);
    if (order == 0 && sorting->leader[a] != sorting->leader[b])
        return sorting->leader[a] < sorting->leader[b] ? -1 : 1;
    return order ? order : fs_natural_compare(nodes[a].name, nodes[b].name);
}

static int inferred_group(const struct fs_scene *scene, uint32_t node)
{
    bool inferred = scene->verdict && scene->verdict->groups && !scene->run->nodes[node].leaf[0];
    return inferred ? scene->verdict->groups[node] : FS_NONE;
}

/* A node in no group, such as one too slow to place, stays behind its neighbour by name. */
static void find_leaders(const struct fs_scene *scene, uint32_t *leader)
{
    uint32_t current = 0;
    for (uint32_t at = 0; at < scene->run->node_count; at++) {
        int group = inferred_group(scene, scene->node_at[at]);
        if (group != FS_NONE)
            for (current = 0; inferred_group(scene, scene->node_at[current]) != group;)
                current++;
        leader[scene->node_at[at]] = current;
    }
}

static bool order_nodes(struct fs_scene *scene)
{
    const struct fs_run *run = scene->run;
    uint32_t *leader = calloc(run->node_count + 1, sizeof *leader);
    if (!leader)
        return false;
    struct sorting sorting = {run, leader};
    for (uint32_t node = 0; node < run->node_count; node++)
        scene->node_at[node] = node;
    qsort_r(scene->node_at, run->node_count, sizeof *scene->node_at, compare_nodes, &sorting);
    find_leaders(scene, leader);
    qsort_r(scene->node_at, run->node_count, sizeof *scene->node_at, compare_nodes, &sorting);
    for (uint32_t at = 0; at < run->node_count; at++) {
        uint32_t node = scene->node_at[at];
        uint32_t previous = scene->node_at[at ? at - 1 : 0];
        scene->position_of[node] = at;
        scene->starts_leaf[at] = leader[node] != leader[previous] ||
                                 strcmp(run->nodes[node].leaf, run->nodes[previous].leaf) != 0;
    }
    free(leader);
    return true;
}

enum fs_flag fs_finding_flag(const struct fs_finding *finding, uint32_t rail, enum fs_side side)
{
    if (finding->node == FS_NONE || finding->list == FS_FABRIC || finding->list == FS_NOTES ||
        (finding->rail != FS_NONE && finding->rail != (int)rail) ||
        finding->direction == (side == FS_TX ? FS_DIRECTION_RX : FS_DIRECTION_TX))
        return FS_FLAG_NONE;
    return finding->list == FS_STRAGGLERS ? FS_FLAG_STRAGGLER : FS_FLAG_SUSPECT;
}

static void flag_ports(struct fs_scene *scene, const struct fs_finding *finding)
{
    for (uint32_t rail = 0; finding->node != FS_NONE && rail < scene->run->rail_count; rail++)
        for (enum fs_side side = 0; side < FS_SIDES; side++) {
            uint8_t *flag =
                &scene->flags[fs_port_side(scene->run, (uint32_t)finding->node, rail, side)];
            *flag = FS_MAX(*flag, (uint8_t)fs_finding_flag(finding, rail, side));
        }
}

static size_t shared_domain_length(const struct fs_run *run)
{
    const char *domain = run->node_count ? strchr(run->nodes[0].name, '.') : NULL;
    if (!domain || !domain[strspn(domain, ".:0123456789")])
        return 0;
    for (uint32_t node = 0; node < run->node_count; node++) {
        const char *own = strchr(run->nodes[node].name, '.');
        if (!own || own == run->nodes[node].name || strcmp(own, domain) != 0)
            return 0;
    }
    return strlen(domain);
}

struct fs_scene *fs_scene_create(const struct fs_run *run, const struct fs_verdict *verdict)
{
    struct fs_scene *scene = calloc(1, sizeof *scene);
    if (!scene)
        return NULL;
    scene->run = run;
    scene->verdict = verdict;
    scene->node_at = calloc(run->node_count + 1, sizeof *scene->node_at);
    scene->position_of = calloc(run->node_count + 1, sizeof *scene->position_of);
    scene->starts_leaf = calloc(run->node_count + 1, sizeof *scene->starts_leaf);
    scene->flags = calloc(fs_port_side_count(run) + 1, sizeof *scene->flags);
    if (!scene->node_at || !scene->position_of || !scene->starts_leaf || !scene->flags ||
        !order_nodes(scene)) {
        fs_scene_destroy(scene);
        return NULL;
    }
    for (size_t i = 0; verdict && i < verdict->finding_count; i++)
        flag_ports(scene, &verdict->findings[i]);
    scene->domain_length = shared_domain_length(run);
    for (size_t i = 0; i < run->cell_count; i++)
        scene->sweep_cells += fs_cell_in_sweep(run, &run->cells[i]);
    return scene;
}

void fs_scene_destroy(struct fs_scene *scene)
{
    if (!scene)
        return;
    free(scene->node_at);
    free(scene->position_of);
    free(scene->starts_leaf);
    free(scene->flags);
    free(scene);
}

void fs_scene_name(const struct fs_scene *scene, uint32_t node, char name[FS_NAME_SIZE])
{
    const char *whole = scene->run->nodes[node].name;
    fs_copy(name, strlen(whole) - scene->domain_length + 1, whole);
}

enum fs_flag fs_scene_band_flag(const struct fs_scene *scene, uint32_t band, uint32_t span,
                                uint32_t rail, enum fs_side side)
{
    uint8_t worst = FS_FLAG_NONE;
    for (uint32_t at = band * span; at < FS_MIN((band + 1) * span, scene->run->node_count); at++)
        worst =
            FS_MAX(worst, scene->flags[fs_port_side(scene->run, scene->node_at[at], rail, side)]);
    return worst;
}

struct fs_sentence fs_run_caption(const struct fs_run *run)
{
    struct fs_sentence out;
    if (run->mode == FS_MODE_WATCH) {
        snprintf(out.text, sizeof out.text, "Run %lld · source: %s · watched for %s · %s",
                 (long long)run->id, fs_source_titles[run->source],
                 fs_duration_text(run->measured_at - run->started_at).text,
                 fs_time_text(run->started_at).text);
        return out;
    }
    snprintf(out.text, sizeof out.text, "Run %lld · source: %s · %u node%s × %u rail%s · %s",
             (long long)run->id, fs_source_titles[run->source], run->node_count,
             run->node_count == 1 ? "" : "s", run->rail_count, run->rail_count == 1 ? "" : "s",
             fs_time_text(run->started_at).text);
    return out;
}

const char *fs_run_caveat(const struct fs_run *run)
{
    if (!run->finished)
        return "Partial run: it did not finish";
    if (run->mode == FS_MODE_QUICK)
        return "Quick run: most paths were not tested";
    return run->mode == FS_MODE_NODES ? "Only chosen nodes were tested" : "";
}

struct fs_sentence fs_finding_place(const struct fs_run *run, const struct fs_finding *finding)
{
    struct fs_sentence out = {""};
    if (finding->node == FS_NONE)
        return out;
    char rail[24] = "";
    if (finding->rail != FS_NONE)
        snprintf(rail, sizeof rail, " rail %d", finding->rail);
    bool one_way = finding->direction == FS_DIRECTION_TX || finding->direction == FS_DIRECTION_RX;
    snprintf(out.text, sizeof out.text, "%s%s%s%s", run->nodes[finding->node].name, rail,
             one_way ? " " : "", one_way ? fs_direction_names[finding->direction] : "");
    return out;
}

struct fs_sentence fs_verdict_headline(const struct fs_verdict *verdict)
{
    static const char *const nouns[FS_NOTES] = {"straggler", "suspect", "fabric finding",
                                                "set-up problem"};
    size_t counts[FS_FINDING_LIST_COUNT] = {0};
    for (size_t i = 0; i < verdict->finding_count; i++)
        counts[verdict->findings[i].list]++;
    struct fs_sentence out;
    FS_COPY(out.text, verdict->status != FS_VERDICT_HEALTHY ? "Needs attention"
                      : fs_verdict_judged_speed(verdict)    ? "Healthy"
                                                            : "Data intact; speed not judged");
    size_t used = 0;
    for (size_t list = 0; list < FS_NOTES; list++)
        if (counts[list])
            used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%zu %s%s",
                                     used ? ", " : "", counts[list], nouns[list],
                                     counts[list] == 1 ? "" : "s");
    return out;
}
