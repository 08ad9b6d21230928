#include "diagnose/rates.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

#define NOTABLE_LOSS 1e-6 /* of the packets sent */
#define NOTABLE_BER 1e-5  /* RS(544,514) corrects up to about 2.4e-4 */

static const struct {
    const char *words;
    double floor;
} signals[FS_SIGNAL_COUNT] = {
    [FS_SIGNAL_PAUSE_RX_FRAMES] = {"pause frames received", 1000},
    [FS_SIGNAL_PAUSE_TX_FRAMES] = {"pause frames sent", 1000},
    [FS_SIGNAL_PAUSE_RX_US] = {"was paused", 0.05e6},
    [FS_SIGNAL_PAUSE_TX_US] = {"paused the switch", 0.05e6},
    [FS_SIGNAL_PAUSE_STORMS] = {"pause storm events", 0.01},
    [FS_SIGNAL_XMIT_WAIT] = {"port_xmit_wait ticks", 1e6},
    [FS_SIGNAL_ECN_MARKS] = {"ECN marks received", 1000},
    [FS_SIGNAL_CNP_SENT] = {"CNPs sent", 1000},
    [FS_SIGNAL_CNP_HANDLED] = {"CNPs received", 1000},
    [FS_SIGNAL_DISCARDS] = {"discards", 10},
    [FS_SIGNAL_RETRANSMITS] = {"retransmits", 0.3},
    [FS_SIGNAL_SEQUENCE_ERRORS] = {"sequence errors", 0.3},
    [FS_SIGNAL_CRC_ERRORS] = {"CRC errors", 0.1},
    [FS_SIGNAL_SYMBOL_ERRORS] = {"symbol errors", 0.1},
    [FS_SIGNAL_FEC_CORRECTED_BITS] = {"bits corrected by FEC", 1e5},
    [FS_SIGNAL_FEC_CORRECTED_BLOCKS] = {"blocks corrected by FEC", 1e5},
    [FS_SIGNAL_FEC_UNCORRECTABLE] = {"uncorrectable FEC blocks", 0.1},
    [FS_SIGNAL_LINK_FLAPS] = {"link flaps", 1e-4},
    [FS_SIGNAL_PCIE_ERRORS] = {"PCIe signal errors", 1},
    [FS_SIGNAL_PCIE_STALLS] = {"PCIe stall events", 0.3},
    [FS_SIGNAL_HOST_DISCARDS] = {"packets dropped for want of host buffers", 10},
    [FS_SIGNAL_MODULE_FAULTS] = {"module faults", 1e-4},
};

double fs_rate_floor(unsigned signal, const struct fs_port_info *port, double gbps)
{
    double floor = signals[signal].floor;
    if (signal == FS_SIGNAL_RETRANSMITS || signal == FS_SIGNAL_SEQUENCE_ERRORS)
        return fmax(floor, NOTABLE_LOSS * gbps * 1e9 / 8 / (port->mtu ? port->mtu : 4096));
    if (signal == FS_SIGNAL_FEC_CORRECTED_BITS || signal == FS_SIGNAL_FEC_CORRECTED_BLOCKS)
        return fmax(floor, NOTABLE_BER * port->link_gbps * 1e9);
    return floor;
}

bool fs_signal_is_superseded(unsigned signal, const struct fs_port_info *port)
{
    return (signal == FS_SIGNAL_PAUSE_RX_FRAMES &&
            port->signals & FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_RX_US)) ||
           (signal == FS_SIGNAL_PAUSE_TX_FRAMES &&
            port->signals & FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_TX_US));
}

double fs_counter_rate(const struct fs_counter *counter, const struct fs_port *port)
{
    if (counter->delta.state != FS_DELTA_COUNTED || counter->nanoseconds == 0)
        return 0;
    double rate = (double)counter->delta.value / fs_seconds(counter->nanoseconds);
    if (!fs_signal_is_time(counter->delta.signal))
        return rate;
    unsigned members = 1;
    for (const char *at = fs_facts_get(&port->facts, "members"); at && *at; at++)
        members += *at == ' ';
    return fmin(rate / members, 1e6);
}

float fs_rate_combine(unsigned signal, float sum, double rate)
{
    return (float)(fs_signal_is_time(signal) ? fmax(sum, rate) : sum + rate);
}

static struct fs_short_text amount(unsigned signal, double rate)
{
    struct fs_short_text out;
    if (fs_signal_is_time(signal))
        snprintf(out.text, sizeof out.text, "%.0f%%", rate / 1e4);
    else
        snprintf(out.text, sizeof out.text, rate >= 10 && rate < 1e7 ? "%.0f" : "%.2g", rate);
    return out;
}

struct fs_rate_words fs_rate_words(unsigned signal, double rate, double usual)
{
    struct fs_rate_words out;
    if (fs_signal_is_time(signal))
        snprintf(out.text, sizeof out.text, "%s %s of the time", signals[signal].words,
                 amount(signal, rate).text);
    else
        snprintf(out.text, sizeof out.text, "%s %s a second", amount(signal, rate).text,
                 signals[signal].words);
    size_t length = strlen(out.text);
    if (!isnan(usual))
        snprintf(out.text + length, sizeof out.text - length, ", other ports %s",
                 amount(signal, usual).text);
    return out;
}

float fs_ranked(float *rates, size_t count, size_t rank)
{
    return fs_quantile(rates, count, count > 1 ? (double)rank / (double)(count - 1) : 0);
}

float fs_usual_rate(float *rates, size_t count)
{
    return count < 2 ? 0 : fs_ranked(rates, count, (count - 1) / 2);
}
