/* What the switches would have counted over a whole simulated sweep. */
#include <math.h>
#include <stdlib.h>

#include "store/samples.h"
#include "tests/sim/network.h"

/* The share of frames whose loss takes all of a flow's rate, under go-back-N. */
#define RUINOUS_LOSS 0.01
#define INTERVALS 4 /* over which the totals are spread evenly */
#define FRAME_BYTES 4096

static bool add_port(const struct sim_network *network, uint32_t way, const struct fs_run *run,
                     struct fs_watched *watched, struct fs_samples *samples)
{
    const struct sim_way *out = &network->ways[way], *in = &network->ways[way ^ 1];
    char name[16];
    snprintf(name, sizeof name, "%u", out->port);
    int port = fs_watched_add_port(watched, out->from, name);
    const struct {
        uint8_t signal;
        double count;
    } counts[] = {{FS_SWITCH_RX_BYTES, in->bytes},
                  {FS_SWITCH_TX_BYTES, out->bytes},
                  {FS_SWITCH_TX_DISCARDS, 0},
                  {FS_SWITCH_CRC_ERRORS, in->bytes / FRAME_BYTES * RUINOUS_LOSS * (1 - in->kept)}};
    for (size_t i = 0; port >= 0 && i < sizeof counts / sizeof *counts; i++) {
        watched->ports[port].signals |= FS_SWITCH_BIT(counts[i].signal);
        double seconds = (run->measured_at - run->started_at) / INTERVALS;
        for (int read = 1; read <= INTERVALS && counts[i].count >= INTERVALS; read++)
            if (!fs_samples_add(samples,
                                (struct fs_sample){.at = run->started_at + read * seconds,
                                                   .value = floor(counts[i].count / INTERVALS),
                                                   .seconds = (float)seconds,
                                                   .port = (uint32_t)port,
                                                   .signal = counts[i].signal,
                                                   .number = FS_NO_NUMBER}))
                return false;
    }
    return port >= 0;
}

bool sim_store_switch_counters(const struct sim_network *network, const struct fs_run *run,
                               struct fs_store *store, struct fs_error *error)
{
    struct fs_watched watched = {0};
    struct fs_samples samples = {0};
    bool done = true;
    for (uint32_t i = 0; done && i < network->switch_count; i++) {
        done = fs_watched_add_switch(&watched, network->switches[i].name) == (int)i;
        if (done) {
            FS_COPY(watched.switches[i].access, "simulation");
            watched.switches[i].reads = INTERVALS + 1;
        }
    }
    for (uint32_t way = 0; done && way < network->way_count; way++)
        done = add_port(network, way, run, &watched, &samples);
    done = done ? fs_store_add_samples(store, run->id, &watched, &samples, error)
                : FS_NO_MEMORY(error);
    fs_watched_clear(&watched);
    free(samples.items);
    return done;
}
