/* Finds ports that keep their switch paused, while the sweep runs. */
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "diagnose/diagnose.h"
#include "diagnose/rates.h"

#define FEWEST_INTERVALS 3
#define FEWEST_SECONDS 2.0
#define LONGEST_PAUSE_BITS (65535.0 * 512) /* what one frame can ask for */
#define STARVED_SHARE 0.05                 /* of the link's rate */

struct streak {
    uint32_t intervals, next_step;
    double seconds;
    /* What arrived at the port, as of the step before `received_to`. */
    double received_gbps;
    uint32_t received_to;
};

struct fs_storm_guard {
    struct streak *streaks; /* indexed like run->ports */
};

struct fs_storm_guard *fs_storm_guard_create(const struct fs_run *run)
{
    struct fs_storm_guard *guard = malloc(sizeof *guard);
    if (!guard)
        return NULL;
    guard->streaks = calloc((size_t)run->node_count * run->rail_count + 1, sizeof *guard->streaks);
    if (guard->streaks)
        return guard;
    free(guard);
    return NULL;
}

void fs_storm_guard_destroy(struct fs_storm_guard *guard)
{
    if (guard)
        free(guard->streaks);
    free(guard);
}

/* Without pause times, it takes enough frames to cover the whole time, and next to no data. */
static bool shows_storm(const struct fs_counter *counter, const struct fs_port *port,
                        const struct streak *streak)
{
    double gbps = port->info.link_gbps;
    switch (counter->delta.signal) {
    case FS_SIGNAL_PAUSE_TX_US:
        return fs_counter_rate(counter, port) >= FS_STORM_PAUSE_RATE;
    case FS_SIGNAL_PAUSE_STORMS:
        return fs_counter_rate(counter, port) > 0;
    case FS_SIGNAL_PAUSE_TX_FRAMES:
        return !fs_signal_is_superseded(FS_SIGNAL_PAUSE_TX_FRAMES, &port->info) && gbps > 0 &&
               fs_counter_rate(counter, port) >= gbps * 1e9 / LONGEST_PAUSE_BITS &&
               streak->received_to > counter->first_step &&
               streak->received_gbps < STARVED_SHARE * gbps;
    default:
        return false;
    }
}

size_t fs_storm_guard_update(struct fs_storm_guard *guard, struct fs_run *run,
                             const struct fs_step_result *result)
{
    for (size_t i = 0; i < result->reading_count; i++) {
        const struct fs_reading *reading = &result->readings[i];
        struct streak *streak =
            &guard->streaks[reading->dst * run->rail_count + (reading->rail ^ reading->rail_xor)];
        if (streak->received_to <= result->step.id)
            streak->received_gbps = 0;
        streak->received_gbps += (double)reading->bytes * 8 / fmax((double)reading->nanoseconds, 1);
        streak->received_to = result->step.id + 1;
    }
    size_t found = 0;
    for (size_t i = 0; i < result->counter_count; i++) {
        const struct fs_counter *counter = &result->counters[i];
        struct fs_port *port = fs_run_port(run, counter->node, counter->rail);
        struct streak *streak = &guard->streaks[port - run->ports];
        if (port->info.state != FS_PORT_OK || streak->next_step > counter->last_step ||
            !shows_storm(counter, port, streak))
            continue;
        /* One step may lie between, since a port sits some out. */
        if (counter->first_step > streak->next_step + 1) {
            streak->intervals = 0;
            streak->seconds = 0;
        }
        streak->intervals++;
        streak->seconds += fs_seconds(counter->nanoseconds);
        streak->next_step = counter->last_step + 1;
        if (streak->intervals < FEWEST_INTERVALS || streak->seconds < FEWEST_SECONDS)
            continue;
        fs_port_set_aside(
            &port->info, FS_PORT_STORM, "pfc-storm",
            "a PFC storm lasted %.1f s (%s): reset the card or reboot the node", streak->seconds,
            fs_rate_words(counter->delta.signal, fs_counter_rate(counter, port), NAN).text);
        found++;
    }
    return found;
}
