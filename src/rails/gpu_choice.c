#include "rails/gpu_choice.h"

#include <math.h>
#include <string.h>

#include "base/array.h"

#define BETWEEN_SOCKETS_GBPS 176 /* so that a wider link far away does not win over a near one */

struct chooser {
    const struct fs_host_tree *host;
    const struct fs_gpu_seeker *ports;
    size_t count;
};

struct merit {
    double gbps;
    enum fs_distance distance;
};

static const struct merit no_merit = {-1, FS_DISTANCE_SYS};

static struct merit merit_of(const struct chooser *chooser, size_t port, size_t gpu)
{
    const struct fs_gpu_seeker *seeker = &chooser->ports[port];
    if (seeker->card == FS_NO_PART || chooser->host->parts[gpu].kind != FS_HOST_GPU)
        return no_merit;
    struct fs_host_route route = fs_host_route(chooser->host, seeker->card, (int)gpu);
    double gbps = fmin(fs_host_route_gbps(chooser->host, &route),
                       seeker->link_gbps > 0 ? seeker->link_gbps : INFINITY);
    return (struct merit){
        route.distance > FS_DISTANCE_PHB ? fmin(gbps, BETWEEN_SOCKETS_GBPS) : gbps, route.distance};
}

static bool beats(struct merit a, struct merit b)
{
    return a.gbps != b.gbps ? a.gbps > b.gbps : a.distance < b.distance;
}

/* The GPU's place among the host's, by PCI address, as nvidia-smi numbers them. */
static size_t number_of(const struct fs_host_tree *host, size_t gpu)
{
    size_t number = 0;
    for (size_t i = 0; i < host->count; i++)
        number += host->parts[i].kind == FS_HOST_GPU &&
                  strcmp(host->parts[i].name, host->parts[gpu].name) < 0;
    return number;
}

/* The ports that serve a GPU best: how many, and the place of `port` among them if it is one. */
struct tie {
    size_t count, place;
    bool includes_port;
};

static struct tie ports_of(const struct chooser *chooser, size_t gpu, size_t port)
{
    struct tie tie = {.includes_port = true};
    struct merit own = merit_of(chooser, port, gpu);
    for (size_t other = 0; other < chooser->count; other++) {
        struct merit merit = merit_of(chooser, other, gpu);
        tie.includes_port &= !beats(merit, own);
        if (beats(own, merit))
            continue;
        int card = chooser->ports[other].card, own_card = chooser->ports[port].card;
        tie.count++;
        tie.place += card != own_card ? card < own_card : other < port;
    }
    return tie;
}

static size_t mirror_bits(size_t value, size_t power_of_two)
{
    size_t mirrored = 0;
    for (size_t bit = 1; bit < power_of_two; bit *= 2)
        mirrored = 2 * mirrored + ((value & bit) != 0);
    return mirrored;
}

/*
 * How many of its ports the GPU takes before it comes to this one. NCCL starts each of the GPUs
 * that tie at another port, with the number's bits mirrored where the ports are a power of two.
 */
static size_t turns_before(const struct chooser *chooser, size_t gpu, size_t gpus, size_t port)
{
    struct tie tie = ports_of(chooser, gpu, port);
    size_t count = FS_MAX(tie.count, 1);
    size_t first = number_of(chooser->host, gpu) % gpus;
    if ((count & (count - 1)) == 0)
        first = mirror_bits(first, count);
    return (tie.place + count - first % count) % count + (tie.includes_port ? 0 : chooser->count);
}

static int choose(const struct chooser *chooser, size_t port)
{
    struct merit best = no_merit;
    size_t gpus = 0;
    for (size_t gpu = 0; gpu < chooser->host->count; gpu++) {
        struct merit merit = merit_of(chooser, port, gpu);
        if (merit.gbps < 0 || beats(best, merit))
            continue;
        gpus = beats(merit, best) ? 1 : gpus + 1;
        best = merit;
    }
    int chosen = FS_NO_PART;
    size_t soonest = SIZE_MAX;
    for (size_t gpu = 0; gpus > 0 && gpu < chooser->host->count; gpu++) {
        size_t turns = beats(best, merit_of(chooser, port, gpu))
                           ? SIZE_MAX
                           : turns_before(chooser, gpu, gpus, port);
        if (turns < soonest) {
            soonest = turns;
            chosen = (int)gpu;
        }
    }
    return chosen;
}

void fs_choose_gpus(const struct fs_host_tree *host, struct fs_gpu_seeker *ports, size_t count)
{
    struct chooser chooser = {host, ports, count};
    for (size_t port = 0; port < count; port++)
        ports[port].gpu = choose(&chooser, port);
}
