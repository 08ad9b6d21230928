#include "mpi/busy.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

#define LISTEN_TIME (500 * FS_MILLISECOND)
/*
 * Some firmware refreshes its byte counters late, so the end of our own load shows up after it,
 * once in each kind of counter. Other traffic goes on. These readings are long enough to span a
 * refresh.
 */
#define CONFIRMATIONS 2
#define CONFIRM_TIME (2 * FS_SECOND)
#define RECENT_CELLS 4096

struct listener {
    struct fs_crew *crew;
    double usual_gbps;      /* NAN before anything is measured */
    uint8_t *busy_readings; /* in a row; indexed like run->ports */
    unsigned readings;
    bool any_doubtful;
};

static double usual_rate(const struct fs_run *run)
{
    float rates[RECENT_CELLS];
    size_t count = 0;
    for (size_t i = run->cell_count; i > 0 && count < RECENT_CELLS; i--)
        if (run->cells[i - 1].gbps > 0)
            rates[count++] = run->cells[i - 1].gbps;
    return fs_quantile(rates, count, 0.75);
}

static double busy_rate(const struct listener *listener, const struct fs_port_info *port)
{
    bool link_is_real = listener->crew->run->source != FS_SOURCE_SOFT_ROCE && port->link_gbps > 0;
    double capacity = fmin(link_is_real ? port->link_gbps : NAN, listener->usual_gbps);
    return fs_busy_gbps(capacity);
}

static void take_traffic(void *context, struct fs_message *message)
{
    struct listener *listener = context;
    struct fs_crew *crew = listener->crew;
    for (uint32_t i = 0; i < crew->members[message->rank].port_count; i++) {
        double bits_per_second;
        FS_TAKE(message, bits_per_second);
        double gbps = bits_per_second / 1e9;
        struct fs_port *port = fs_crew_port(crew, message->rank, i);
        if (!port || port->info.state != FS_PORT_OK || gbps < busy_rate(listener, &port->info))
            continue;
        uint8_t *busy_readings = &listener->busy_readings[port - crew->run->ports];
        if (*busy_readings < listener->readings)
            continue;
        listener->any_doubtful = ++*busy_readings <= CONFIRMATIONS;
        if (listener->any_doubtful)
            continue;
        fs_port_set_busy(&port->info, gbps);
        crew->inventory_changed = true;
    }
}

void fs_set_busy_ports_aside(struct fs_crew *crew)
{
    if (crew->settings->allow_busy)
        return;
    const struct fs_run *run = crew->run;
    struct listener listener = {.crew = crew,
                                .usual_gbps = usual_rate(run),
                                .busy_readings =
                                    calloc((size_t)run->node_count * run->rail_count + 1, 1)};
    crew->out_of_memory |= !listener.busy_readings;
    for (bool again = listener.busy_readings != NULL; again; listener.readings++) {
        uint64_t duration = listener.readings ? CONFIRM_TIME : LISTEN_TIME;
        listener.any_doubtful = false;
        fs_crew_send_all(crew, FS_MESSAGE_LISTEN, &duration, sizeof duration);
        fs_crew_gather(crew, FS_MESSAGE_TRAFFIC, take_traffic, &listener);
        again = listener.any_doubtful;
    }
    free(listener.busy_readings);
}
