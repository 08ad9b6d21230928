/* What the paths between ports gave, apart from the ports at their ends. */
#include "base/array.h"
#include "evidence/stages.h"

#define FEWEST_SOUND_SHARE 0.25

static size_t gather(struct fs_rail_work *work, bool sound_only)
{
    const struct fs_rail_survey *rail = work->rail;
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        FS_EACH_EDGE (edge, &work->matrix, node, FS_TX)
            if (fs_is_far_edge(rail, node, edge) &&
                (!sound_only || (fs_is_sound(rail, node) && fs_is_sound(rail, edge->peer))))
                work->values[count++] = edge->gbps / rail->far_full;
    return count;
}

static void find_medians(struct fs_rail_work *work, uint32_t node)
{
    struct fs_port_survey *ports = work->rail->ports;
    for (unsigned side = 0; side < FS_SIDES; side++) {
        size_t count = 0;
        FS_EACH_EDGE (edge, &work->matrix, node, side)
            if (fs_edge_is_fair(work->rail, edge, side) &&
                ports[edge->peer].speed >= ports[node].speed)
                work->values[count++] = edge->gbps;
        ports[node].median[side] =
            count ? fs_quantile(work->values, count, 0.5) : ports[node].level[side];
    }
}

void fs_survey_usual_rates(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    size_t all = gather(work, false);
    rail->bulk = fs_quantile(work->values, all, 0.5);
    size_t sound = gather(work, true);
    rail->usual = fs_quantile(work->values, sound, 0.5);
    double sum = 0;
    for (size_t i = 0; i < sound; i++)
        sum += work->values[i];
    rail->far_mean = sound ? (float)(sum / (double)sound) : NAN;
    /* If paths hold sound ports down, that one distance is not the way through a single switch. */
    rail->leaves.one_distance &= !(rail->usual < work->limit);
    /* Many slow ports leave few sound pairs too, but those pairs are then fast. */
    rail->crowded = (double)sound < FEWEST_SOUND_SHARE * (double)all &&
                    !(rail->usual > rail->bulk / work->limit && rail->leaves.one_distance);
    for (uint32_t node = 0; node < work->run->node_count; node++)
        find_medians(work, node);
}

static float rate_or_zero(const struct fs_edge *edge)
{
    return fs_status_has_rate(edge->status) ? edge->gbps : 0;
}

bool fs_shows_path(const struct fs_survey *survey, uint32_t index, uint32_t node, unsigned side,
                   const struct fs_edge *edge)
{
    const struct fs_rail_survey *rail = &survey->rails[index];
    const struct fs_port_survey *peer = &rail->ports[edge->peer];
    float same_rate = fs_same_rate(survey->threshold);
    if (isnan(rate_or_zero(edge)) || fs_is_near(rail, node, edge))
        return false;
    if (!fs_status_has_rate(edge->status))
        return !(peer->concerns & FS_FAILING) && fs_run_port_usable(survey->run, edge->peer, index);
    float as_fast = peer->concerns >> !side & 1 ? fs_same_rate(survey->threshold / 3) : same_rate;
    return peer->level[!side] >= as_fast * rail->ports[node].level[side] ||
           edge->gbps < same_rate * peer->level[!side];
}

bool fs_is_near_dip(const struct fs_survey *survey, uint32_t index, uint32_t node, unsigned side,
                    const struct fs_edge *edge)
{
    const struct fs_rail_survey *rail = &survey->rails[index];
    float shown = fminf(rail->ports[node].level[side], rail->ports[edge->peer].level[!side]);
    return edge->gbps < fs_slow_limit(survey->threshold, 0) * shown && fs_is_near(rail, node, edge);
}

void fs_survey_spectra(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        for (unsigned side = 0; side < FS_SIDES; side++) {
            uint32_t counts[FS_SPECTRUM_BINS] = {0};
            FS_EACH_EDGE (edge, &work->matrix, node, side)
                if (fs_shows_path(work->survey, work->index, node, side, edge))
                    counts[fs_spectrum_bin(edge->gbps, rail->top_gbps)]++;
            rail->ports[node].paths[side] = fs_spectrum_of(counts);
        }
        FS_EACH_EDGE (edge, &work->matrix, node, FS_TX) {
            if (!fs_is_near(rail, node, edge))
                continue;
            rail->near_cells++;
            rail->near_dips += fs_is_near_dip(work->survey, work->index, node, FS_TX, edge);
        }
    }
}
