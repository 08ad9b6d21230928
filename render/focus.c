#include "render/focus.h"

#include <stdlib.h>
#include <string.h>

#include "text/node_choice.h"

static bool choose_nodes(struct fs_focus *focus, const char *nodes, struct fs_error *error)
{
    const struct fs_run *whole = focus->whole_run;
    struct fs_node_choice choice;
    bool done = fs_node_choice_parse(&choice, nodes, error);
    bool *found = calloc(choice.names.count + 1, sizeof *found);
    done = done && (found || FS_NO_MEMORY(error));
    for (uint32_t node = 0; done && node < whole->node_count; node++) {
        const struct fs_node *item = &whole->nodes[node];
        int name = nodes ? fs_node_choice_find(&choice, item->name, item->slurm_name) : 0;
        focus->index_of[node] = name < 0 ? FS_NONE : (int)focus->run.node_count++;
        if (name >= 0)
            found[name] = true;
    }
    for (size_t i = 0; done && i < choice.names.count; i++)
        done = found[i] || FS_FAIL(error, "--nodes: run %lld has no node %s", (long long)whole->id,
                                   choice.names.names[i]);
    free(found);
    fs_node_choice_clear(&choice);
    return done;
}

/* The chosen nodes' entries of an array that has `size` bytes for each node. */
static void *pick(const struct fs_focus *focus, const void *items, size_t size)
{
    char *picked = calloc(focus->run.node_count * size + 1, 1);
    for (size_t node = 0; picked && items && node < focus->whole_run->node_count; node++)
        if (focus->index_of[node] != FS_NONE)
            memcpy(picked + (size_t)focus->index_of[node] * size, (const char *)items + node * size,
                   size);
    return picked;
}

static bool pick_cells(struct fs_focus *focus)
{
    const struct fs_run *whole = focus->whole_run;
    size_t count = 0, capacity = 0;
    for (size_t i = 0; i < whole->cell_count; i++) {
        struct fs_cell cell = whole->cells[i];
        if (focus->index_of[cell.src] == FS_NONE || focus->index_of[cell.dst] == FS_NONE)
            continue;
        if (!FS_RESERVE(focus->own_cells, capacity, count + 1))
            return false;
        cell.src = (uint16_t)focus->index_of[cell.src];
        cell.dst = (uint16_t)focus->index_of[cell.dst];
        focus->own_cells[count++] = cell;
    }
    focus->run.cells = focus->own_cells;
    focus->run.cell_count = count;
    return true;
}

static bool is_chosen(const struct fs_focus *focus, int node)
{
    return node != FS_NONE && focus->index_of[node] != FS_NONE;
}

static bool concerns(const struct fs_focus *focus, const struct fs_finding *finding)
{
    if (!fs_focus_is_narrow(focus))
        return true;
    if (finding->node != FS_NONE)
        return is_chosen(focus, finding->node) || is_chosen(focus, finding->peer);
    for (size_t i = 0; i < finding->member_count; i++)
        if (is_chosen(focus, finding->members[i]))
            return true;
    for (size_t i = 0; i < finding->cables.count; i++)
        if (focus->fabric.cables[finding->cables.items[i].cable].shown)
            return true;
    int blamed = fs_fabric_map_blamed(&focus->fabric, finding);
    return finding->member_count + finding->cables.count == 0 &&
           (blamed == FS_NONE || focus->fabric.switches[blamed].shown);
}

static void pick_findings(struct fs_focus *focus)
{
    const struct fs_verdict *whole = focus->whole_verdict;
    focus->verdict.finding_count = 0;
    for (size_t i = 0; i < whole->finding_count; i++) {
        if (!concerns(focus, &whole->findings[i]))
            continue;
        struct fs_finding *copy = &focus->verdict.findings[focus->verdict.finding_count++];
        *copy = whole->findings[i];
        copy->node = copy->node == FS_NONE ? FS_NONE : focus->index_of[copy->node];
        copy->peer = FS_NONE;
        copy->member_count = 0;
    }
    if (fs_focus_is_narrow(focus))
        fs_verdict_conclude(&focus->verdict, &focus->run);

    struct fs_work_list *work = &focus->work;
    size_t items = 0, notes = 0;
    for (size_t i = 0; i < work->count; i++)
        if (concerns(focus, work->items[i].findings[0]))
            work->items[items++] = work->items[i];
    for (size_t i = 0; i < work->note_count; i++)
        if (concerns(focus, work->notes[i].findings[0]))
            work->notes[notes++] = work->notes[i];
    work->count = items;
    work->note_count = notes;
}

bool fs_focus_init(struct fs_focus *focus, const struct fs_run *run,
                   const struct fs_verdict *verdict, const char *nodes, struct fs_error *error)
{
    *focus = (struct fs_focus){.whole_run = run, .whole_verdict = verdict};
    focus->index_of = calloc(run->node_count + 1, sizeof *focus->index_of);
    if (!focus->index_of)
        return FS_NO_MEMORY(error);
    if (!choose_nodes(focus, nodes, error))
        return false;
    uint32_t chosen = focus->run.node_count;
    focus->run = *run;
    focus->run.node_count = chosen;
    focus->run.nodes = pick(focus, run->nodes, sizeof *run->nodes);
    focus->run.ports = pick(focus, run->ports, run->rail_count * sizeof *run->ports);
    focus->verdict = *verdict;
    focus->verdict.scores = pick(focus, verdict->scores, run->rail_count * sizeof *verdict->scores);
    focus->verdict.groups = pick(focus, verdict->groups, sizeof *verdict->groups);
    focus->verdict.findings = calloc(verdict->finding_count + 1, sizeof *verdict->findings);
    if (!focus->run.nodes || !focus->run.ports || !focus->verdict.scores ||
        !focus->verdict.groups || !focus->verdict.findings ||
        (fs_focus_is_narrow(focus) && !pick_cells(focus)) ||
        !fs_work_list_make(&focus->work, verdict, run) ||
        !fs_fabric_map_make(&focus->fabric, run, verdict, focus->index_of))
        return FS_NO_MEMORY(error);
    pick_findings(focus);
    return true;
}

void fs_focus_clear(struct fs_focus *focus)
{
    fs_fabric_map_clear(&focus->fabric);
    fs_work_list_clear(&focus->work);
    free(focus->verdict.findings);
    free(focus->verdict.groups);
    free(focus->verdict.scores);
    free(focus->run.ports);
    free(focus->run.nodes);
    free(focus->own_cells);
    free(focus->index_of);
    *focus = (struct fs_focus){0};
}
