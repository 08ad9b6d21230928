/* Turning the cells that a file gave into a run. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/importer.h"

#define MAX_PASSES 1024

/* A one-way test written as a full matrix has nothing but zeros on one side of the diagonal. */
static bool zeros_fill_a_triangle(const struct fs_import *import)
{
    size_t cells[2] = {0}, zeros[2] = {0};
    for (size_t i = 0; i < import->cell_count; i++) {
        const struct fs_imported_cell *cell = &import->cells[i];
        cells[cell->src < cell->dst]++;
        zeros[cell->src < cell->dst] += cell->gbps == 0;
    }
    return (cells[0] > 1 && zeros[0] == cells[0] && zeros[1] < cells[1]) ||
           (cells[1] > 1 && zeros[1] == cells[1] && zeros[0] < cells[0]);
}

static void settle_zeros(struct fs_import *import)
{
    struct fs_import_tally *tally = &import->tally;
    int rule = import->options->zero;
    tally->zeros_failed =
        rule == FS_ZERO_FAILED || (rule == FS_ZERO_AUTO && !zeros_fill_a_triangle(import));
    size_t kept = 0;
    for (size_t i = 0; i < import->cell_count; i++) {
        struct fs_imported_cell cell = import->cells[i];
        if (cell.gbps == 0 && cell.status == FS_STATUS_OK) {
            tally->zeros++;
            if (!tally->zeros_failed) {
                tally->missing++;
                continue;
            }
            cell.status = FS_STATUS_UNREACHABLE;
            cell.gbps = NAN;
        }
        import->cells[kept++] = cell;
    }
    import->cell_count = kept;
}

/* A reading of both directions stands for the second too, unless the file gives that itself. */
static bool mirror_cells(struct fs_import *import, struct fs_error *error)
{
    size_t count = import->cell_count;
    if (2 * count > FS_MAX_IMPORT_CELLS)
        return FS_FAIL(error, "the file is past the limit of %d readings", FS_MAX_IMPORT_CELLS);
    if (!FS_RESERVE(import->cells, import->cell_capacity, 2 * count))
        return FS_NO_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        struct fs_imported_cell cell = import->cells[i];
        cell.src = import->cells[i].dst;
        cell.dst = import->cells[i].src;
        cell.mirrored = true;
        import->cells[import->cell_count++] = cell;
    }
    return true;
}

static int compare_names(const void *left, const void *right, void *nodes)
{
    const struct fs_imported_node *all = nodes;
    return fs_natural_compare(all[*(const uint16_t *)left].node.name,
                              all[*(const uint16_t *)right].node.name);
}

/* One leaf in all of a node's rows is the node's, since nothing says that it is each port's. */
static bool attach_leaves(struct fs_run *run, uint32_t node, const struct fs_imported_node *draft)
{
    const char *first = NULL;
    bool differ = false;
    for (int rail = 0; rail < FS_MAX_RAILS; rail++) {
        const char *leaf = draft->leaves[rail];
        if (*leaf && !first)
            first = leaf;
        differ |= *leaf && strcmp(leaf, first) != 0;
    }
    if (!differ)
        return !first || fs_run_attach(run, node, FS_ANY_RAIL, first);
    for (int rail = 0; rail < (int)run->rail_count; rail++)
        if (*draft->leaves[rail] && !fs_run_attach(run, node, rail, draft->leaves[rail]))
            return false;
    return true;
}

/* Nodes go in the order of their names, so that the order of the rows does not matter. */
static bool build_run(struct fs_import *import, struct fs_error *error)
{
    struct fs_run *draft = import->run;
    struct fs_run *run = fs_run_create((uint32_t)import->draft_count, import->rail_count, error);
    if (!run)
        return false;
    uint16_t order[FS_MAX_NODES], place[FS_MAX_NODES];
    for (uint32_t i = 0; i < run->node_count; i++)
        order[i] = (uint16_t)i;
    qsort_r(order, run->node_count, sizeof *order, compare_names, import->drafts);
    for (uint32_t i = 0; i < run->node_count; i++) {
        place[order[i]] = (uint16_t)i;
        run->nodes[i] = import->drafts[order[i]].node;
        for (uint32_t rail = 0; rail < run->rail_count; rail++)
            fs_run_port(run, i, rail)->info = import->drafts[order[i]].ports[rail];
    }
    for (size_t i = 0; i < import->cell_count; i++) {
        struct fs_imported_cell *cell = &import->cells[i];
        cell->src = place[cell->src];
        cell->dst = place[cell->dst];
        if (!import->steps && !import->steps_given)
            cell->step = cell->src;
        import->steps_a_pass = FS_MAX(import->steps_a_pass, cell->step + 1);
    }
    run->source = draft->source;
    run->mode = draft->mode;
    run->finished = draft->finished;
    run->settings = draft->settings;
    draft->settings = (struct fs_facts){0};
    fs_run_destroy(draft);
    import->run = run;
    for (uint32_t i = 0; i < run->node_count; i++)
        if (!attach_leaves(run, i, &import->drafts[order[i]]))
            return FS_NO_MEMORY(error);
    return true;
}

static uint64_t key_of(const struct fs_imported_cell *cell)
{
    return (uint64_t)cell->step << 40 | (uint64_t)cell->rail << 32 | (uint64_t)cell->src << 16 |
           cell->dst;
}

static int compare_cells(const void *left, const void *right)
{
    const struct fs_imported_cell *a = left, *b = right;
    if (key_of(a) != key_of(b))
        return key_of(a) < key_of(b) ? -1 : 1;
    if (a->mirrored != b->mirrored)
        return a->mirrored - b->mirrored;
    return (a->line > b->line) - (a->line < b->line);
}

static void sort_cells(struct fs_import *import)
{
    for (size_t i = 1; i < import->cell_count; i++) {
        if (compare_cells(&import->cells[i - 1], &import->cells[i]) > 0) {
            qsort(import->cells, import->cell_count, sizeof *import->cells, compare_cells);
            return;
        }
    }
}

static bool refuse_duplicate(const struct fs_import *import, const struct fs_imported_cell *first,
                             const struct fs_imported_cell *cell, const char *remedy,
                             struct fs_error *error)
{
    const char *src = import->run->nodes[cell->src].name, *dst = import->run->nodes[cell->dst].name;
    if (!import->file)
        return FS_FAIL(error, "%s and %s both have a reading of %s and %s; %s",
                       import->files.names[first->line], import->files.names[cell->line], src, dst,
                       remedy);
    fs_error_set(error, "%s to %s on rail %u already has a reading on line %u; %s", src, dst,
                 cell->rail, first->line, remedy);
    return fs_textfile_blame(import->file, cell->line, error);
}

/* Differing readings of a pair may be of other message sizes or cards, so they need consent. */
static bool settle_duplicates(struct fs_import *import, struct fs_error *error)
{
    bool repeats = import->options->repeats && !import->steps;
    struct fs_imported_cell first = {0};
    uint32_t pass = 0;
    size_t kept = 0;
    for (size_t i = 0; i < import->cell_count; i++) {
        struct fs_imported_cell cell = import->cells[i];
        if (i == 0 || key_of(&cell) != key_of(&first)) {
            first = cell;
            pass = 0;
        } else if (cell.mirrored && !first.mirrored) {
            continue;
        } else if (repeats) {
            if (++pass == MAX_PASSES)
                return refuse_duplicate(import, &first, &cell, "the limit is 1024 a pair", error);
            cell.step += pass * import->steps_a_pass;
        } else if (cell.status == first.status && (cell.gbps == first.gbps || isnan(cell.gbps))) {
            import->tally.duplicates += !cell.mirrored;
            continue;
        } else {
            return refuse_duplicate(import, &first, &cell,
                                    import->steps ? "import each run alone"
                                    : !import->file
                                        ? "remove one, or give --repeats to keep both"
                                        : "remove one, add a rail or device column, or give "
                                          "--repeats to keep both",
                                    error);
        }
        import->tally.failed += !fs_status_has_rate(cell.status);
        import->cells[kept++] = cell;
    }
    import->tally.readings = import->cell_count = kept;
    return true;
}

static bool describe(struct fs_import *import, struct fs_error *error)
{
    size_t merged = 0;
    const struct fs_imported_node *example = NULL;
    for (size_t i = 0; i < import->draft_count; i++) {
        if (strlen(import->drafts[i].node.name) < strlen(import->drafts[i].longest_name) &&
            !strchr(import->drafts[i].longest_name, ':') && merged++ == 0)
            example = &import->drafts[i];
    }
    static const char *const both[] = {
        [FS_DUPLEX_EACH] = "both; a value counts for each direction",
        [FS_DUPLEX_SUM] = "both; a value is taken as their sum, and halved (see --duplex)"};
    return (!both[import->duplex] ||
            FS_IMPORT_SAY(import, error, "direction", "%s", both[import->duplex])) &&
           (!import->rows_have_units || FS_IMPORT_SAY(import, error, "unit", "each row's own")) &&
           (!example ? FS_IMPORT_SAY(import, error, "hosts", "%zu", import->draft_count)
                     : FS_IMPORT_SAY(import, error, "hosts",
                                     "%zu, %zu of them under two names, such as %s and %s",
                                     import->draft_count, merged, example->node.name,
                                     example->longest_name));
}

bool fs_import_settle(struct fs_import *import, struct fs_error *error)
{
    if (!import->steps)
        settle_zeros(import);
    if (import->cell_count == 0) {
        fs_error_set(error, "the file ends with no reading between two nodes");
        return import->file && fs_import_blame(import, error);
    }
    if ((import->duplex != FS_DUPLEX_NO && !mirror_cells(import, error)) ||
        !describe(import, error) || !build_run(import, error))
        return false;
    sort_cells(import);
    if (!settle_duplicates(import, error))
        return false;
    sort_cells(import);
    double started_at = import->steps ? import->steps[import->cells[0].step].started_at : 0;
    import->run->started_at = started_at > 0 ? started_at : import->now;
    return true;
}
