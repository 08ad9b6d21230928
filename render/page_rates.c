/* The distribution of the sweep's rates, and each rail's figures. */
#include <math.h>
#include <stdlib.h>

#include "render/page.h"
#include "text/json.h"

#define HISTOGRAM_BINS 105

/* Leaves by node, from the cabling or the topology, or else as the readings show them. */
static void find_leaves(const struct fs_focus *focus, uint32_t rail, int *leaves)
{
    for (uint32_t node = 0; node < focus->whole_run->node_count; node++) {
        int at = focus->index_of[node];
        if (at != FS_NONE)
            leaves[at] = focus->fabric.switch_count
                             ? focus->fabric.leaf_of[fs_port_index(focus->whole_run, node, rail)]
                             : focus->verdict.groups[at];
    }
}

static bool has_rate(const struct fs_run *run, const struct fs_cell *cell)
{
    return cell->gbps >= 0 && fs_cell_in_sweep(run, cell);
}

/* Of all readings, or with `leaves` of those between two of them. */
static float median_of(const struct fs_run *run, uint32_t rail, const int *leaves, float *rates)
{
    size_t count = 0;
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        if (cell->rail == rail && has_rate(run, cell) &&
            (!leaves || (leaves[cell->src] != leaves[cell->dst] && leaves[cell->src] != FS_NONE &&
                         leaves[cell->dst] != FS_NONE)))
            rates[count++] = cell->gbps;
    }
    return fs_quantile(rates, count, 0.5);
}

static json_t *rails_json(const struct fs_focus *focus)
{
    const struct fs_run *run = &focus->run;
    float *rates = calloc(run->cell_count + 1, sizeof *rates);
    int *leaves = calloc(run->node_count + 1, sizeof *leaves);
    json_t *rails = rates && leaves ? json_array() : NULL;
    for (uint32_t rail = 0; rails && rail < run->rail_count; rail++) {
        find_leaves(focus, rail, leaves);
        /* clang-format off */
        rails = fs_json_append(rails, json_pack("{so so so so}",
            "typical", fs_json_measure(focus->verdict.typical_gbps[rail]),
            "line", fs_json_measure(focus->verdict.line_payload_gbps[rail]),
            "median", fs_json_measure(median_of(run, rail, NULL, rates)),
            "between", fs_json_measure(median_of(run, rail, leaves, rates))));
        /* clang-format on */
    }
    free(rates);
    free(leaves);
    return rails;
}

/* Bins are a hundredth of the bandwidth scale wide, and the last takes all that is faster. */
json_t *fs_page_rates(const struct fs_page *page)
{
    const struct fs_run *run = page->scene->run;
    double width = page->maps->items[0].scale.high / 100;
    uint32_t counts[HISTOGRAM_BINS] = {0};
    for (size_t i = 0; i < run->cell_count; i++)
        if (has_rate(run, &run->cells[i]))
            counts[(size_t)FS_MIN(run->cells[i].gbps / width, HISTOGRAM_BINS - 1)]++;
    json_t *bins = json_array();
    for (size_t i = 0; i < HISTOGRAM_BINS; i++)
        bins = fs_json_append(bins, json_integer(counts[i]));
    return json_pack("{sf so so}", "width", width, "counts", bins, "rails",
                     rails_json(page->focus));
}
