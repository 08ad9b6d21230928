/* What counts as much for each signal, and how to say it. Rates are per second. */
#ifndef FS_DIAGNOSE_RATES_H
#define FS_DIAGNOSE_RATES_H

#include "model/run.h"

/* A port stands out at this many times the rate of its peers. */
#define FS_STANDOUT_FACTOR 4

/* Fewer retransmits than this are chance, however short the run. */
#define FS_FEWEST_LOSSES 8

/* Pause time is in microseconds a second. From this much on, nothing gets through. */
#define FS_STORM_PAUSE_RATE 0.9e6

/* Below this a rate is normal, for a port that moves `gbps` (NAN or 0 where unknown). */
double fs_rate_floor(unsigned signal, const struct fs_port_info *port, double gbps);

static inline bool fs_signal_is_time(unsigned signal)
{
    return signal == FS_SIGNAL_PAUSE_RX_US || signal == FS_SIGNAL_PAUSE_TX_US;
}

static inline bool fs_signal_is_link_error(unsigned signal)
{
    return signal == FS_SIGNAL_CRC_ERRORS || signal == FS_SIGNAL_SYMBOL_ERRORS ||
           signal == FS_SIGNAL_FEC_UNCORRECTABLE;
}

/* A frame may pause for any length of time, so frames count only where time is not kept. */
bool fs_signal_is_superseded(unsigned signal, const struct fs_port_info *port);

/* 0 for a delta that was not counted. A bond's pause time is the mean of its members'. */
double fs_counter_rate(const struct fs_counter *counter, const struct fs_port *port);

/* Adds one priority's rate to the others'. Priorities are paused together, so times do not add. */
float fs_rate_combine(unsigned signal, float sum, double rate);

struct fs_rate_words {
    char text[120];
};

/* "310 retransmits a second, other ports 0". `usual` may be NAN. */
struct fs_rate_words fs_rate_words(unsigned signal, double rate, double usual);

/* The rate that has `rank` others below it. Reorders `rates`. */
float fs_ranked(float *rates, size_t count, size_t rank);

/* The lower median, so that of two ports the quieter one is the measure. Reorders `rates`. */
float fs_usual_rate(float *rates, size_t count);

#endif
