#include "standing/healthy.h"

#include <math.h>

#include "base/array.h"

#define SAMPLE_CELLS 5000

void fs_healthy_rates_start(struct fs_healthy_rates *rates, const struct fs_run *run,
                            const struct fs_verdict *verdict)
{
    *rates = (struct fs_healthy_rates){.run = run, .verdict = verdict};
    for (size_t i = 0; i < verdict->finding_count; i++)
        if (verdict->findings[i].list != FS_NOTES && verdict->findings[i].node != FS_NONE)
            rates->doubted[verdict->findings[i].node] = true;
}

static bool is_peer(const struct fs_healthy_rates *rates, uint32_t node, uint32_t rail,
                    double link_gbps)
{
    const struct fs_port_info *port = &fs_run_port(rates->run, node, rail)->info;
    return !rates->doubted[node] && port->state == FS_PORT_OK && port->link_gbps == link_gbps;
}

/* The upper quartile of the first steps, whose pairs share the fewest uplinks. */
static double sample(const struct fs_healthy_rates *rates, uint32_t rail, double link_gbps)
{
    const struct fs_run *run = rates->run;
    float values[SAMPLE_CELLS];
    size_t count = 0;
    for (size_t i = 0; i < run->cell_count && count < SAMPLE_CELLS; i++) {
        const struct fs_cell *cell = &run->cells[i];
        if (cell->rail == rail && cell->gbps > 0 &&
            !(cell->flags & (FS_CELL_ONE_WAY | FS_CELL_PACED)) &&
            run->steps[cell->step].phase == FS_PHASE_SWEEP &&
            is_peer(rates, cell->src, rail, link_gbps) &&
            is_peer(rates, cell->dst, rail, link_gbps))
            values[count++] = cell->gbps;
    }
    return count ? fs_quantile(values, count, 0.75) : 0;
}

double fs_healthy_rate_like(struct fs_healthy_rates *rates, uint32_t node, uint32_t rail)
{
    double link_gbps = fs_run_port(rates->run, node, rail)->info.link_gbps;
    for (size_t i = 0; i < rates->known_count; i++)
        if (rates->known[i].rail == rail && rates->known[i].link_gbps == link_gbps)
            return rates->known[i].gbps;
    size_t at = FS_MIN(rates->known_count, FS_COUNT(rates->known) - 1);
    rates->known_count = at + 1;
    rates->known[at].rail = rail;
    rates->known[at].link_gbps = link_gbps;
    return rates->known[at].gbps = sample(rates, rail, link_gbps);
}

double fs_healthy_rate_due(struct fs_healthy_rates *rates, uint32_t node, uint32_t rail)
{
    double like = fs_healthy_rate_like(rates, node, rail);
    if (like > 0)
        return like;
    double stated = NAN;
    for (size_t i = 0; i < rates->verdict->finding_count; i++) {
        const struct fs_finding *finding = &rates->verdict->findings[i];
        if (finding->list <= FS_SUSPECTS && finding->node == (int)node &&
            (finding->rail == FS_NONE || finding->rail == (int)rail))
            stated = fmin(stated, finding->baseline_gbps);
    }
    /* A finding's baseline comes from one-way retests, which can beat any port in full duplex. */
    double fastest = 0;
    for (uint32_t other = 0; other < rates->run->node_count; other++)
        if (!rates->doubted[other])
            fastest = fmax(fastest, fs_healthy_rate_like(rates, other, rail));
    return fastest > 0 ? fmin(stated, fastest) : fmax(stated, 0);
}
