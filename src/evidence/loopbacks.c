#include "evidence/loopbacks.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "model/host_ports.h"

#define FEWEST_FOR_SECOND_BEST 4
#define PCIE_PAYLOAD_SHARE 0.8
/* A wrong setting roughly halves a GPU's rate, while sound ones are said to be within a tenth. */
#define LEAST_SHARE_OF_HOST_MEMORY (2.0F / 3)

float fs_loopback_gbps(const struct fs_loopback *reading)
{
    return fs_status_has_rate(reading->status) && reading->nanoseconds > 0
               ? (float)((double)reading->bytes * 8 / (double)reading->nanoseconds)
               : 0;
}

bool fs_loop_crosses(const struct fs_loop *path, uint32_t piece)
{
    for (size_t i = 0; i < path->piece_count; i++)
        if (path->pieces[i] == piece)
            return true;
    return false;
}

bool fs_loop_rate_is_fine(const struct fs_loops *loops, const struct fs_loop *path, float gbps)
{
    return gbps > 0 && !(gbps < (1 - loops->threshold / 100) * path->baseline_gbps);
}

static void add_path(struct fs_loops *loops, uint32_t rail, int target)
{
    int card = fs_port_card(loops->host, fs_run_port(loops->run, 0, rail), target);
    if (card == FS_NO_PART)
        return;
    struct fs_loop *path = &loops->paths[loops->count++];
    *path = (struct fs_loop){.rail = rail,
                             .card = card,
                             .target = target,
                             .route = fs_host_route(loops->host, card, target),
                             .to_gpu = loops->host->parts[target].kind == FS_HOST_GPU,
                             .gbps = NAN,
                             .baseline_gbps = NAN};
    for (; path->piece_count < path->route.count; path->piece_count++)
        path->pieces[path->piece_count] = fs_link_piece(path->route.parts[path->piece_count]);
    if (path->to_gpu && path->route.turn != FS_NO_PART)
        path->pieces[path->piece_count++] = fs_turn_piece(path->route.turn);
    path->near = path->route.distance <= (path->to_gpu ? FS_DISTANCE_PXB : FS_DISTANCE_PHB);
}

static void list_paths(struct fs_loops *loops)
{
    const struct fs_run *run = loops->run;
    bool with_gpus = fs_run_memory(run) == FS_MEMORY_GPU;
    for (size_t target = 0; target < loops->host->count; target++) {
        enum fs_host_kind kind = loops->host->parts[target].kind;
        for (uint32_t rail = 0; rail < run->rail_count; rail++)
            if ((kind == FS_HOST_MEMORY || (kind == FS_HOST_GPU && with_gpus)) &&
                fs_run_port_usable(run, 0, rail))
                add_path(loops, rail, (int)target);
    }
}

/* A GPU that has a nearer card does not rely on this one, which may be there for storage. */
static void rank_path(const struct fs_loops *loops, struct fs_loop *path)
{
    bool nearest = true;
    for (const struct fs_loop *other = loops->paths; other < loops->paths + loops->count; other++)
        nearest &= other->target != path->target || other->route.distance >= path->route.distance;
    bool chosen = path->target == fs_port_gpu(loops->host, fs_run_port(loops->run, 0, path->rail));
    path->needed = !path->to_gpu || path->near || (nearest && chosen);
    path->judged = path->needed || nearest;
}

static void take_readings(struct fs_loops *loops, struct fs_loop *path)
{
    for (size_t i = 0; i < loops->run->loopback_count; i++) {
        const struct fs_loopback *reading = &loops->run->loopbacks[i];
        if (reading->rail != path->rail || reading->target != path->target)
            continue;
        if (reading->status == FS_STATUS_LOCAL_ERROR) {
            path->refusal = reading;
            continue;
        }
        if (path->readings++ == 1)
            path->second = i;
        path->latest = i;
        path->corrupt += reading->status == FS_STATUS_CORRUPT;
        path->failure = reading->status == FS_STATUS_OK ? path->failure : reading;
        path->gbps = fmaxf(path->gbps, fs_loopback_gbps(reading));
    }
    for (size_t i = 0; i < path->piece_count; i++)
        loops->shown_gbps[path->pieces[i]] = fmaxf(loops->shown_gbps[path->pieces[i]], path->gbps);
}

/* Links count as they were built, so one that trained low excuses nothing. */
static bool are_alike(const struct fs_loops *loops, const struct fs_loop *a,
                      const struct fs_loop *b)
{
    const struct fs_host_part *parts = loops->host->parts;
    return a->to_gpu == b->to_gpu && a->route.distance == b->route.distance &&
           a->route.count == b->route.count && parts[a->card].model == parts[b->card].model &&
           parts[a->target].model == parts[b->target].model &&
           fs_run_port(loops->run, 0, a->rail)->info.link_gbps ==
               fs_run_port(loops->run, 0, b->rail)->info.link_gbps &&
           fs_host_route_gbps(loops->host, &a->route) == fs_host_route_gbps(loops->host, &b->route);
}

/* One fault can slow half of the paths, so the middle will not do; one stray reading must not. */
static void compare_with_like_paths(const struct fs_loops *loops, struct fs_loop *path,
                                    float *rates)
{
    size_t count = 0, slow = 0;
    float best = 0, second = 0;
    for (const struct fs_loop *other = loops->paths; other < loops->paths + loops->count; other++) {
        if (other->readings == 0 || !are_alike(loops, path, other))
            continue;
        rates[count++] = other->gbps;
        second = fmaxf(second, fminf(best, other->gbps));
        best = fmaxf(best, other->gbps);
    }
    if (count < 2 || best == 0)
        return;
    path->baseline_gbps = count >= FEWEST_FOR_SECOND_BEST && second > 0 ? second : best;
    for (size_t i = 0; i < count; i++)
        slow += !fs_loop_rate_is_fine(loops, path, rates[i]);
    path->basis = 2 * slow > count ? FS_BASIS_FEW_PATHS : FS_BASIS_LIKE_PATHS;
}

/* A wrong setting is often on every switch, and then no path stands out. */
static void compare_with_host_memory(const struct fs_loops *loops, struct fs_loop *path)
{
    float gbps = 0;
    for (const struct fs_loop *other = loops->paths; other < loops->paths + loops->count; other++)
        if (other->rail == path->rail && !other->to_gpu)
            gbps = fmaxf(gbps, other->gbps);
    gbps = fminf(gbps, (float)(PCIE_PAYLOAD_SHARE * fs_host_route_gbps(loops->host, &path->route)));
    bool as_built = path->basis == FS_BASIS_LIKE_NODES &&
                    fs_host_route_acs(loops->host, &path->route) != FS_TOGGLE_ON;
    if (!as_built && path->gbps < LEAST_SHARE_OF_HOST_MEMORY * gbps) {
        path->baseline_gbps = gbps;
        path->basis = FS_BASIS_OWN_MEMORY;
    }
}

static void compare(const struct fs_loops *loops, struct fs_loop *path, float expected,
                    float *scratch)
{
    const float *like = loops->run->like_nodes.gbps;
    float elsewhere = like ? like[path->rail * loops->host->count + (size_t)path->target] : 0;
    if (elsewhere > 0) {
        path->baseline_gbps = elsewhere;
        path->basis = FS_BASIS_LIKE_NODES;
    } else {
        compare_with_like_paths(loops, path, scratch);
    }
    bool fine = fs_loop_rate_is_fine(loops, path, path->gbps);
    if (fine && path->near && expected > 0 && !(path->baseline_gbps >= expected)) {
        path->baseline_gbps = expected;
        path->basis = FS_BASIS_EXPECTED;
    } else if (fine && path->near && path->to_gpu) {
        compare_with_host_memory(loops, path);
    }
    path->slow = !fs_loop_rate_is_fine(loops, path, path->gbps) &&
                 (path->needed || path->basis != FS_BASIS_NONE);
}

struct fs_loops *fs_loops_create(const struct fs_run *run, double threshold, double expect_gbps)
{
    size_t most = run->rail_count * run->hosts->count + 1;
    struct fs_loops *loops = calloc(1, sizeof *loops);
    if (!loops)
        return NULL;
    *loops = (struct fs_loops){.run = run,
                               .host = run->hosts,
                               .threshold = threshold,
                               .paths = calloc(most, sizeof *loops->paths),
                               .shown_gbps = calloc(2 * run->hosts->count + 1, sizeof(float))};
    float *scratch = calloc(most, sizeof *scratch);
    if (!loops->paths || !loops->shown_gbps || !scratch) {
        free(scratch);
        fs_loops_destroy(loops);
        return NULL;
    }
    list_paths(loops);
    for (size_t i = 0; i < loops->count; i++) {
        rank_path(loops, &loops->paths[i]);
        take_readings(loops, &loops->paths[i]);
    }
    for (size_t i = 0; i < loops->count; i++)
        if (loops->paths[i].readings > 0)
            compare(loops, &loops->paths[i], (float)expect_gbps, scratch);
    free(scratch);
    return loops;
}

void fs_loops_destroy(struct fs_loops *loops)
{
    if (!loops)
        return;
    free(loops->paths);
    free(loops->shown_gbps);
    free(loops);
}
