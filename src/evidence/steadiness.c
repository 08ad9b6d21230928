/* Ports whose mean rate hides trouble: deep dips within a window, or a long latency. */
#include <math.h>

#include "base/array.h"
#include "evidence/stages.h"

#define DEEP_DIP 0.5f     /* of the usual slowest slice */
#define LONG_LATENCY 2.0f /* times the usual one; a farther leaf costs less */
#define LATENCY_DEVIATIONS 5.0f
#define FALSE_ALARM_CHANCE 1e-5
#define FEWEST_CELLS 3

/* A yes or no about each edge that has an answer. */
struct symptom {
    float bound;
    bool (*known)(const struct fs_edge *edge);
    bool (*shows)(const struct fs_edge *edge, float bound);
};

struct incidence {
    uint64_t known, shown;
};

static struct incidence incidence_at(const struct fs_rail_work *work, const struct symptom *symptom,
                                     uint32_t node)
{
    struct incidence incidence = {0};
    FS_EACH_PORT_EDGE (edge, &work->matrix, node) {
        if (symptom->known(edge) && fs_is_sound(work->rail, edge->peer)) {
            incidence.known++;
            incidence.shown += symptom->shows(edge, symptom->bound);
        }
    }
    return incidence;
}

static struct incidence incidence_on_rail(const struct fs_rail_work *work,
                                          const struct symptom *symptom)
{
    struct incidence total = {0};
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        if (fs_is_sound(work->rail, node)) {
            struct incidence own = incidence_at(work, symptom, node);
            total.known += own.known;
            total.shown += own.shown;
        }
    }
    return total;
}

/* `total` holds each cell twice, once from either end. */
static bool stands_out(const struct fs_rail_work *work, struct incidence own,
                       struct incidence total)
{
    double rate = fs_frequency((double)total.shown / 2 - (double)own.shown,
                               (double)total.known / 2 - (double)own.known);
    /* The two directions of a pair tend to agree, so the odds are taken as if they were one. */
    double chance = fmin(FALSE_ALARM_CHANCE, pow(0.01 / work->rail->leaves.ports, 2));
    return own.shown >= FEWEST_CELLS && (double)own.shown >= 3 * rate * (double)own.known &&
           fs_beyond_chance(own.shown, own.known, rate, chance);
}

static bool has_floor(const struct fs_edge *edge)
{
    return edge->floor != FS_NO_FLOOR;
}

static bool dips(const struct fs_edge *edge, float bound)
{
    return (float)edge->floor < bound;
}

static void find_unsteady_ports(struct fs_rail_work *work)
{
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        FS_EACH_EDGE (edge, &work->matrix, node, FS_TX)
            if (has_floor(edge))
                work->values[count++] = edge->floor;
    struct symptom symptom = {DEEP_DIP * fs_quantile(work->values, count, 0.75), has_floor, dips};
    struct incidence total = incidence_on_rail(work, &symptom);
    for (uint32_t node = 0; total.shown > 0 && node < work->run->node_count; node++) {
        struct incidence own = incidence_at(work, &symptom, node);
        if (stands_out(work, own, total))
            work->rail->ports[node].dips = (uint32_t)own.shown;
    }
}

static bool has_latency(const struct fs_edge *edge)
{
    return edge->latency_us > 0;
}

static bool is_late(const struct fs_edge *edge, float bound)
{
    return edge->latency_us > bound;
}

static void find_late_ports(struct fs_rail_work *work)
{
    size_t count = fs_gather_latencies(work);
    float usual = work->rail->latency_us;
    for (size_t i = 0; i < count; i++)
        work->values[i] = fabsf(logf(work->values[i] / usual));
    float deviation = fs_quantile(work->values, count, 0.5) / 0.674f;
    struct symptom symptom = {usual * fmaxf(LONG_LATENCY, expf(LATENCY_DEVIATIONS * deviation)),
                              has_latency, is_late};
    struct incidence total = {0};
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        struct fs_port_survey *port = &work->rail->ports[node];
        if (!(port->latency_us > symptom.bound) ||
            ((work->rail->leaves.count > 1 || work->run->mode == FS_MODE_NODES) &&
             fs_latency_tells(&work->rail->leaves, port->latency_us)))
            continue;
        if (total.known == 0)
            total = incidence_on_rail(work, &symptom);
        struct incidence own = incidence_at(work, &symptom, node);
        port->high_latency = 10 * own.shown >= 9 * own.known && stands_out(work, own, total);
    }
}

void fs_survey_steadiness(struct fs_rail_work *work)
{
    find_unsteady_ports(work);
    find_late_ports(work);
}
