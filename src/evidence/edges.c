#include "evidence/edges.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "topology/leaf_names.h"

#define LIKE_QUANTILE 0.75 /* collisions and faults only ever lower a reading */
#define FEWEST_OF_A_SPEED 3
#define STRICTER_UNDER_LOAD 0.05F /* a port is then compared with itself */
#define FEW_FLOWS 4               /* on a rail, so that they hardly ever collide */

/* What is needed only while the survey is made. */
struct surveyor {
    struct fs_edge_survey *survey;
    struct fs_edge_side (*unretested)[FS_SIDES]; /* likes must not move as suspects are cleared */
    uint32_t (*busy_in)[FS_SIDES];               /* by port: the last step of each side, plus 1 */
    uint32_t flows[FS_MAX_RAILS];                /* in the step at hand */
    float *values;
};

static size_t port_count(const struct fs_run *run)
{
    return (size_t)run->node_count * run->rail_count;
}

bool fs_edge_counts(const struct fs_run *run, const struct fs_pattern_edge *edge)
{
    return edge->status != FS_STATUS_LOCAL_ERROR &&
           fs_run_port_usable(run, edge->src, edge->rail) &&
           fs_run_port_usable(run, edge->dst, edge->dst_rail);
}

float fs_edge_due(const struct fs_edge_survey *survey, uint32_t src, uint32_t dst)
{
    return fminf(survey->sides[src][FS_TX].level, survey->sides[dst][FS_RX].level);
}

static bool is_retest(const struct fs_run *run, const struct fs_pattern_edge *edge)
{
    return run->steps[edge->step].phase == FS_PHASE_RETEST;
}

static void take_level(struct surveyor *surveyor, const struct fs_pattern_edge *edge)
{
    const struct fs_run *run = surveyor->survey->run;
    for (enum fs_side side = 0; side < FS_SIDES && !(edge->flags & FS_CELL_VICTIM); side++) {
        uint32_t port = fs_edge_port(run, edge, side);
        struct fs_edge_side *own = &surveyor->survey->sides[port][side];
        own->level = fmaxf(own->level, edge->gbps);
        if (!is_retest(run, edge))
            surveyor->unretested[port][side].level = own->level;
        bool failed = isnan(edge->gbps);
        own->edges += !failed || fs_edge_counts(run, edge);
        own->failures += failed && fs_edge_counts(run, edge);
    }
}

static bool is_loaded(const struct surveyor *surveyor, const struct fs_pattern_edge *edge,
                      enum fs_side side)
{
    if (surveyor->survey->pattern != FS_TRAFFIC_RING)
        return edge->rail != edge->dst_rail;
    uint32_t port = fs_edge_port(surveyor->survey->run, edge, side);
    return surveyor->busy_in[port][!side] == edge->step + 1;
}

static void take_load(struct surveyor *surveyor, const struct fs_pattern_edge *edge,
                      enum fs_side side)
{
    struct fs_edge_survey *survey = surveyor->survey;
    const struct fs_run *run = survey->run;
    uint32_t port = fs_edge_port(run, edge, side);
    struct fs_edge_side *own = &survey->sides[port][side];
    bool loaded = is_loaded(surveyor, edge, side);
    own->retests[loaded] += is_retest(run, edge);
    own->lone_retests[loaded] += is_retest(run, edge) && surveyor->flows[edge->rail] <= FEW_FLOWS;
    if (!loaded || edge->flags & FS_CELL_VICTIM)
        return;
    own->loaded_gbps = fmaxf(own->loaded_gbps, edge->gbps);
    float due = fs_edge_due(survey, fs_edge_port(run, edge, FS_TX), fs_edge_port(run, edge, FS_RX));
    if (due >= survey->limit * own->level)
        own->kept = fmaxf(own->kept, edge->gbps / due);
    if (!is_retest(run, edge))
        surveyor->unretested[port][side].kept = own->kept;
}

static void take_crossing(struct fs_edge_survey *survey, const struct fs_pattern_edge *edge)
{
    const struct fs_run *run = survey->run;
    if (edge->rail == edge->dst_rail || !fs_edge_counts(run, edge))
        return;
    struct fs_rail_crossing *crossing = &survey->crossings[edge->rail][edge->dst_rail];
    crossing->edges++;
    crossing->failures += isnan(edge->gbps) != 0;
    crossing->retests += is_retest(run, edge);
    float due = fs_edge_due(survey, fs_edge_port(run, edge, FS_TX), fs_edge_port(run, edge, FS_RX));
    crossing->kept = fmaxf(crossing->kept, edge->gbps / due);
}

static void take_loads(struct surveyor *surveyor)
{
    const struct fs_run *run = surveyor->survey->run;
    const struct fs_pattern_edge *edges = run->edges;
    for (size_t i = 0, marked = 0; i < run->edge_count; i++) {
        if (marked == i)
            memset(surveyor->flows, 0, sizeof surveyor->flows);
        for (; marked < run->edge_count && edges[marked].step == edges[i].step; marked++) {
            surveyor->flows[edges[marked].rail]++;
            for (enum fs_side side = 0; side < FS_SIDES; side++)
                surveyor->busy_in[fs_edge_port(run, &edges[marked], side)][side] =
                    edges[i].step + 1;
        }
        take_load(surveyor, &edges[i], FS_TX);
        take_load(surveyor, &edges[i], FS_RX);
        take_crossing(surveyor->survey, &edges[i]);
    }
}

/* Of the rail's ports that have this link speed; NAN takes them all. */
static float like_level(const struct surveyor *surveyor, uint32_t rail, double link_gbps)
{
    const struct fs_run *run = surveyor->survey->run;
    size_t count = 0;
    for (size_t port = rail; port < port_count(run); port += run->rail_count)
        for (enum fs_side side = 0; side < FS_SIDES; side++)
            if (surveyor->unretested[port][side].level > 0 &&
                (isnan(link_gbps) || run->ports[port].info.link_gbps == link_gbps))
                surveyor->values[count++] = surveyor->unretested[port][side].level;
    bool enough = isnan(link_gbps) || count >= (size_t)FS_SIDES * FEWEST_OF_A_SPEED;
    return enough ? fs_quantile(surveyor->values, count, LIKE_QUANTILE) : NAN;
}

static float like_kept(const struct surveyor *surveyor, uint32_t rail, enum fs_side side)
{
    const struct fs_run *run = surveyor->survey->run;
    size_t count = 0;
    for (size_t port = rail; port < port_count(run); port += run->rail_count)
        if (surveyor->unretested[port][side].kept > 0)
            surveyor->values[count++] = surveyor->unretested[port][side].kept;
    return fminf(fs_quantile(surveyor->values, count, 0.5), 1);
}

static void set_likes(const struct surveyor *surveyor, uint32_t rail)
{
    const struct fs_run *run = surveyor->survey->run;
    float any_speed = like_level(surveyor, rail, NAN);
    float kept[FS_SIDES] = {like_kept(surveyor, rail, FS_TX), like_kept(surveyor, rail, FS_RX)};
    double speed = NAN;
    float level = NAN;
    for (size_t port = rail; port < port_count(run); port += run->rail_count) {
        if (run->ports[port].info.link_gbps != speed) {
            speed = run->ports[port].info.link_gbps;
            level = like_level(surveyor, rail, speed);
        }
        for (enum fs_side side = 0; side < FS_SIDES; side++) {
            surveyor->survey->sides[port][side].like_level = isnan(level) ? any_speed : level;
            surveyor->survey->sides[port][side].like_kept = kept[side];
        }
    }
}

static bool set_leaves(struct fs_edge_survey *survey, uint32_t rail)
{
    const struct fs_run *run = survey->run;
    int labels[FS_MAX_NODES];
    bool in_pieces;
    if (!fs_label_by_file(run, rail, labels, &in_pieces))
        return false;
    for (uint32_t node = 0; node < run->node_count; node++)
        survey->leaves[node * run->rail_count + rail] = in_pieces ? FS_NONE : labels[node];
    return true;
}

static void set_like_crossing(struct fs_edge_survey *survey)
{
    float shares[FS_MAX_RAILS * FS_MAX_RAILS];
    size_t count = 0;
    for (uint32_t from = 0; from < FS_MAX_RAILS; from++)
        for (uint32_t to = 0; to < FS_MAX_RAILS; to++)
            if (survey->crossings[from][to].kept > 0)
                shares[count++] = survey->crossings[from][to].kept;
    survey->like_crossing = fs_quantile(shares, count, LIKE_QUANTILE);
}

static bool take_edges(struct surveyor *surveyor)
{
    static const struct fs_edge_side unknown = {.level = NAN, .loaded_gbps = NAN, .kept = NAN};
    struct fs_edge_survey *survey = surveyor->survey;
    const struct fs_run *run = survey->run;
    for (size_t port = 0; port < port_count(run); port++)
        survey->sides[port][FS_TX] = survey->sides[port][FS_RX] = unknown;
    for (size_t i = 0; i < run->edge_count; i++)
        take_level(surveyor, &run->edges[i]);
    take_loads(surveyor);
    set_like_crossing(survey);
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        set_likes(surveyor, rail);
        if (!set_leaves(survey, rail))
            return false;
    }
    return true;
}

struct fs_edge_survey *fs_edge_survey_create(const struct fs_run *run, double threshold)
{
    size_t ports = port_count(run) + 1;
    struct fs_edge_survey *survey = calloc(1, sizeof *survey);
    if (!survey)
        return NULL;
    survey->run = run;
    survey->pattern = fs_run_pattern(run);
    survey->limit = (float)(1 - threshold / 100);
    survey->pass_mark = fminf(FS_PATTERN_PASS_MARK, survey->limit + STRICTER_UNDER_LOAD);
    survey->sides = calloc(ports, sizeof *survey->sides);
    survey->leaves = calloc(ports, sizeof *survey->leaves);
    struct surveyor surveyor = {.survey = survey,
                                .unretested = calloc(ports, sizeof *surveyor.unretested),
                                .busy_in = calloc(ports, sizeof *surveyor.busy_in),
                                .values = calloc(ports * FS_SIDES, sizeof *surveyor.values)};
    bool done = survey->sides && survey->leaves && surveyor.unretested && surveyor.busy_in &&
                surveyor.values && take_edges(&surveyor);
    free(surveyor.unretested);
    free(surveyor.busy_in);
    free(surveyor.values);
    if (done)
        return survey;
    fs_edge_survey_destroy(survey);
    return NULL;
}

void fs_edge_survey_destroy(struct fs_edge_survey *survey)
{
    if (!survey)
        return;
    free(survey->sides);
    free(survey->leaves);
    free(survey);
}

bool fs_edge_port_works(const struct fs_edge_survey *survey, uint32_t port)
{
    const struct fs_run *run = survey->run;
    return fs_run_port_usable(run, port / run->rail_count, port % run->rail_count) &&
           (survey->sides[port][FS_TX].level > 0 || survey->sides[port][FS_RX].level > 0);
}

enum fs_edge_doubt fs_edge_doubt_of(const struct fs_edge_survey *survey, uint32_t port,
                                    enum fs_side side)
{
    const struct fs_edge_side *own = &survey->sides[port][side];
    if (!fs_edge_port_works(survey, port))
        return FS_NO_DOUBT;
    if (own->level < survey->limit * own->like_level)
        return FS_DOUBT_LEVEL;
    return own->kept < survey->pass_mark * own->like_kept ? FS_DOUBT_LOADED : FS_NO_DOUBT;
}

uint32_t fs_rails_tried(const struct fs_edge_survey *survey, uint32_t a, uint32_t b)
{
    return survey->crossings[a][b].edges + survey->crossings[b][a].edges;
}

bool fs_rails_connect(const struct fs_edge_survey *survey, uint32_t a, uint32_t b)
{
    return fs_rails_tried(survey, a, b) >
           survey->crossings[a][b].failures + survey->crossings[b][a].failures;
}

bool fs_crossing_is_slow(const struct fs_edge_survey *survey, uint32_t from, uint32_t to)
{
    float kept = survey->crossings[from][to].kept;
    return kept > 0 && kept < survey->pass_mark * survey->like_crossing;
}
