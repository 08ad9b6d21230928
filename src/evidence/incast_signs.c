#include "evidence/incast_signs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FEWEST_RETRANSMITS 3

struct port_counts {
    uint64_t vague; /* signals with a delta that is unknown, or spans an incast and more */
    float counts[FS_SIGNAL_COUNT];
};

struct reader {
    const struct fs_run *run;
    bool has_counters;
    struct port_counts *ports;
};

static bool take_vague(void *context, const struct fs_counter *counter, struct fs_error *error)
{
    (void)error;
    struct reader *reader = context;
    if (reader->run->steps[counter->last_step].phase != FS_PHASE_BASELINE &&
        (counter->first_step != counter->last_step || counter->delta.state != FS_DELTA_COUNTED))
        reader->ports[counter->node * reader->run->rail_count + counter->rail].vague |=
            FS_SIGNAL_BIT(counter->delta.signal);
    return true;
}

static bool take_count(void *context, const struct fs_counter *counter, struct fs_error *error)
{
    (void)error;
    struct reader *reader = context;
    reader->ports[counter->node * reader->run->rail_count + counter->rail]
        .counts[counter->delta.signal] += (float)counter->delta.value;
    return true;
}

static float count_of(const struct reader *reader, uint32_t port, enum fs_signal signal)
{
    uint64_t known = reader->run->ports[port].info.signals & ~reader->ports[port].vague;
    return reader->has_counters && known & FS_SIGNAL_BIT(signal)
               ? reader->ports[port].counts[signal]
               : NAN;
}

static void add_known(float *total, float count)
{
    if (!isnan(count))
        *total = fmaxf(*total, 0) + count;
}

static struct fs_incast_signs signs_of(const struct reader *reader, const struct fs_incast *incast)
{
    struct fs_incast_signs signs = {.marks = count_of(reader, incast->port, FS_SIGNAL_ECN_MARKS),
                                    .cnps_sent = count_of(reader, incast->port, FS_SIGNAL_CNP_SENT),
                                    .sequence_errors =
                                        count_of(reader, incast->port, FS_SIGNAL_SEQUENCE_ERRORS),
                                    .discards = count_of(reader, incast->port, FS_SIGNAL_DISCARDS),
                                    .pauses = NAN,
                                    .retransmits = NAN};
    for (uint32_t i = 0; i < incast->sender_count; i++) {
        const struct fs_pattern_edge *edge = incast->senders[i];
        uint32_t port = fs_edge_port(reader->run, edge, FS_TX);
        float frames = count_of(reader, port, FS_SIGNAL_PAUSE_RX_FRAMES);
        float again = edge->retransmits >= 0 ? (float)edge->retransmits
                                             : count_of(reader, port, FS_SIGNAL_RETRANSMITS);
        add_known(&signs.pauses, frames);
        add_known(&signs.retransmits, again);
        signs.paused_senders += frames > 0 || count_of(reader, port, FS_SIGNAL_PAUSE_RX_US) > 0 ||
                                count_of(reader, port, FS_SIGNAL_XMIT_WAIT) > 0;
        signs.losing_senders += again >= FEWEST_RETRANSMITS;
        signs.cnps_handled[i] = count_of(reader, port, FS_SIGNAL_CNP_HANDLED);
    }
    return signs;
}

bool fs_incast_signs_read(struct fs_store *store, const struct fs_run *run,
                          const struct fs_incast *incasts, size_t count,
                          struct fs_incast_signs *signs, struct fs_error *error)
{
    size_t ports = (size_t)run->node_count * run->rail_count;
    struct reader reader = {run, store != NULL, calloc(ports + 1, sizeof *reader.ports)};
    if (!reader.ports)
        return FS_NO_MEMORY(error);
    struct fs_counter_filter filter = {0};
    bool done = !store || fs_store_scan_counters(store, run, &filter, take_vague, &reader, error);
    for (size_t i = 0; done && i < count; i++) {
        if (store && incasts[i].step + 1 != filter.end_step) {
            for (size_t port = 0; port < ports; port++)
                memset(reader.ports[port].counts, 0, sizeof reader.ports[port].counts);
            filter.first_step = incasts[i].step;
            filter.end_step = incasts[i].step + 1;
            done = fs_store_scan_counters(store, run, &filter, take_count, &reader, error);
        }
        signs[i] = signs_of(&reader, &incasts[i]);
    }
    free(reader.ports);
    return done;
}
