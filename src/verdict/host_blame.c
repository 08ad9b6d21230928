#include "verdict/host_blame.h"

#include <stdlib.h>

#include "base/array.h"
#include "evidence/survey.h"

#define LEAST_USE_OF_A_LIMIT 0.5 /* of a link's raw rate, in loopback */

/* One try at explaining every slow path. */
struct cover {
    const struct fs_loops *loops;
    const struct fs_host_fault *barred; /* pieces that it must do without, or NULL */
    struct fs_host_blame *blame;
};

static uint32_t piece_count(const struct fs_loops *loops)
{
    return 2 * (uint32_t)loops->host->count;
}

static bool lists(const struct fs_host_fault *fault, uint32_t piece)
{
    for (size_t i = 0; fault && i < fault->piece_count; i++)
        if (fault->pieces[i] == piece)
            return true;
    return false;
}

static void add_piece(struct fs_host_fault *fault, uint32_t piece)
{
    if (!lists(fault, piece) && fault->piece_count < FS_COUNT(fault->pieces))
        fault->pieces[fault->piece_count++] = piece;
}

static bool explains(const struct fs_loops *loops, uint32_t piece, const struct fs_loop *path)
{
    return path->judged && path->slow && fs_loop_crosses(path, piece) &&
           fs_same_rate(loops->threshold) * loops->shown_gbps[piece] <= path->gbps;
}

/* A link that carried more than its reading allows was read while it dozed. */
bool fs_link_holds_back(const struct fs_loops *loops, int part)
{
    const struct fs_host_part *own = &loops->host->parts[part];
    double trained = fs_link_gbps(own->trained), shown = loops->shown_gbps[fs_link_piece(part)];
    return trained < fs_link_gbps(own->built) && shown <= trained &&
           shown >= LEAST_USE_OF_A_LIMIT * trained;
}

/* Virtual machines want ACS on, so it counts only if no path that has it is fine. */
static bool acs_holds_back(const struct fs_loops *loops, uint32_t piece)
{
    bool on_slow_path = false;
    for (const struct fs_loop *path = loops->paths; path < loops->paths + loops->count; path++) {
        if (!path->to_gpu || path->readings == 0 ||
            fs_host_route_acs(loops->host, &path->route) != FS_TOGGLE_ON)
            continue;
        if (!path->slow)
            return false;
        on_slow_path |= explains(loops, piece, path);
    }
    return on_slow_path;
}

static bool is_seen(const struct fs_loops *loops, uint32_t piece)
{
    return piece % 2 ? acs_holds_back(loops, piece) : fs_link_holds_back(loops, (int)piece / 2);
}

/* Of the paths that belong to this fault, or with FS_NONE to none yet. */
static size_t count_explained(const struct cover *cover, uint32_t piece, int fault)
{
    size_t count = 0;
    for (size_t i = 0; !lists(cover->barred, piece) && i < cover->loops->count; i++)
        count += cover->blame->fault_of[i] == fault &&
                 explains(cover->loops, piece, &cover->loops->paths[i]);
    return count;
}

static bool add_fault(struct cover *cover)
{
    const struct fs_loops *loops = cover->loops;
    struct fs_host_fault fault = {0};
    size_t most = 0;
    for (uint32_t piece = 0; piece < piece_count(loops); piece++) {
        size_t count = count_explained(cover, piece, FS_NONE);
        bool seen = count > 0 && is_seen(loops, piece);
        if (seen != fault.seen ? seen : count > most) {
            fault = (struct fs_host_fault){{piece}, 1, seen};
            most = count;
        }
    }
    if (most == 0)
        return false;
    int index = (int)cover->blame->count;
    for (size_t i = 0; i < loops->count; i++)
        if (cover->blame->fault_of[i] == FS_NONE &&
            explains(loops, fault.pieces[0], &loops->paths[i]))
            cover->blame->fault_of[i] = index;
    for (uint32_t piece = 0; piece < piece_count(loops); piece++)
        if (count_explained(cover, piece, index) == most && (!fault.seen || is_seen(loops, piece)))
            add_piece(&fault, piece);
    cover->blame->faults[cover->blame->count++] = fault;
    return true;
}

static bool cover_all(const struct fs_loops *loops, const struct fs_host_fault *barred,
                      struct fs_host_blame *blame)
{
    *blame = (struct fs_host_blame){.faults = calloc(loops->count + 1, sizeof *blame->faults),
                                    .fault_of = calloc(loops->count + 1, sizeof(int))};
    if (!blame->faults || !blame->fault_of)
        return false;
    for (size_t i = 0; i < loops->count; i++)
        blame->fault_of[i] = FS_NONE;
    while (add_fault(&(struct cover){loops, barred, blame}))
        continue;
    return true;
}

/* Two slow cards on one switch, say, read just like its uplink and its forwarding together. */
static bool add_rivals(const struct fs_loops *loops, struct fs_host_blame *blame,
                       const struct fs_host_fault *barred)
{
    struct fs_host_blame rival;
    bool done = cover_all(loops, barred, &rival);
    /* With no sign of ACS, a switch's forwarding is no likelier than the links below it. */
    bool as_good = done && (rival.count <= blame->count || barred->pieces[0] % 2);
    for (size_t i = 0; as_good && i < loops->count; i++)
        as_good = blame->fault_of[i] == FS_NONE || rival.fault_of[i] != FS_NONE;
    for (size_t i = 0; as_good && i < loops->count; i++) {
        if (blame->fault_of[i] == FS_NONE || blame->faults[blame->fault_of[i]].seen)
            continue;
        const struct fs_host_fault *other = &rival.faults[rival.fault_of[i]];
        for (size_t k = 0; k < other->piece_count; k++)
            add_piece(&blame->faults[blame->fault_of[i]], other->pieces[k]);
    }
    fs_host_blame_clear(&rival);
    return done;
}

/* A fault may take a share from a path that was slower than its limit to begin with. */
static void take_in_echoes(const struct fs_loops *loops, struct fs_host_blame *blame)
{
    for (size_t i = 0; i < loops->count; i++) {
        const struct fs_loop *path = &loops->paths[i];
        for (size_t k = 0; path->judged && path->slow && k < blame->count; k++)
            for (size_t p = 0; blame->fault_of[i] == FS_NONE && p < path->piece_count; p++)
                if (lists(&blame->faults[k], path->pieces[p]))
                    blame->fault_of[i] = (int)k;
    }
}

bool fs_host_blame(const struct fs_loops *loops, struct fs_host_blame *blame)
{
    bool done = cover_all(loops, NULL, blame);
    for (size_t i = 0; done && i < blame->count; i++)
        done = blame->faults[i].seen || add_rivals(loops, blame, &blame->faults[i]);
    if (done)
        take_in_echoes(loops, blame);
    return done;
}

void fs_host_blame_clear(struct fs_host_blame *blame)
{
    free(blame->faults);
    free(blame->fault_of);
    *blame = (struct fs_host_blame){0};
}
