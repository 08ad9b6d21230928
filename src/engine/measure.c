#include "engine/measure.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "engine/victim.h"
#include "plan/window.h"

#define FEWEST_PINGS 12
#define SLOW_PINGS_TIME (25 * FS_MILLISECOND) /* the most to spend on reaching that many */
#define PING_PATIENCE (250 * FS_MILLISECOND)  /* every other pair is waiting meanwhile */
#define WINDOW_GRACE (1500 * FS_MILLISECOND)  /* for warm-up, before a fixed window is given up */
#define LONGEST_LAG (2 * FS_SECOND)           /* that a retest outlasts */
#define STEPS_PER_LAG 10 /* a delta may be put on a span at least this many times the lag */

static void announce(struct fs_measurement *measurement, enum fs_progress progress)
{
    measurement->progress = (int)progress;
    fs_wakeup_raise(measurement->progressed);
}

static enum fs_order read_order(struct fs_measurement *measurement)
{
    fs_wakeup_lower(&measurement->ordered);
    return (enum fs_order)measurement->order;
}

static bool has_reading(const struct fs_measurement *measurement)
{
    const struct fs_link *link = measurement->link;
    return link &&
           (measurement->transport->meters_at_sender ? link->spec.send : link->spec.receive);
}

static void report_latency(struct fs_port_report *report, float *times, size_t count)
{
    if (count > 0) {
        report->latency_ns = (uint32_t)fs_quantile(times, count, 0.5);
        report->latency_p99_ns = (uint32_t)fs_quantile(times, count, 0.99);
    }
}

/* False if a ping went unanswered. */
static bool time_pings(struct fs_measurement *measurement)
{
    const struct fs_transport *transport = measurement->transport;
    /* The first one warms the path up and is not timed. */
    if (!transport->ping(measurement->link, fs_now() + PING_PATIENCE))
        return false;
    uint64_t budget = FS_CLAMP(measurement->step.window / 200, FS_MILLISECOND, PING_PATIENCE / 5);
    float times[FS_MOST_PINGS];
    size_t count = 0;
    bool answered = true;
    uint64_t started = fs_now();
    for (uint64_t now = started; count < FS_MOST_PINGS;) {
        if (now - started > (count < FEWEST_PINGS ? FS_MAX(SLOW_PINGS_TIME, budget) : budget))
            break;
        answered = transport->ping(measurement->link, now + PING_PATIENCE);
        if (!answered)
            break;
        uint64_t sent = now;
        now = fs_now();
        times[count++] = (float)FS_MIN(now - sent, FS_SECOND);
    }
    report_latency(&measurement->report, times, count);
    return answered;
}

/* The worker abandons the step if the coordinator falls silent, so this ends. */
static void await_order(struct fs_measurement *measurement, enum fs_order order)
{
    struct fs_link *link = measurement->link;
    while (read_order(measurement) < order) {
        uint64_t until = fs_now() + FS_SECOND;
        if (link && !link->broken && measurement->transport->answer)
            measurement->transport->answer(link, &measurement->ordered, until);
        else
            fs_wakeup_wait(&measurement->ordered, until);
    }
}

static void take_sample(struct fs_measurement *measurement, uint32_t first_step)
{
    struct fs_port_report *report = &measurement->report;
    uint64_t asked_at = fs_now();
    report->delta_count = (uint32_t)fs_probe_sample(measurement->probe, measurement->deltas);
    uint64_t now = fs_now();
    report->counter_nanoseconds = now - measurement->sampled_at;
    report->counter_first_step = first_step;
    measurement->sample_cost = now - asked_at;
    measurement->sampled_at = now;
    measurement->sampled_step = measurement->step.id;
    measurement->unsampled_steps = 0;
}

/*
 * Keeps the load on until told to stop. In a retest, counters that lag are sampled afresh once they
 * have caught up with its start; true says that this was done, so what follows is this pair's
 * alone.
 */
static bool hold_load(struct fs_measurement *measurement, struct fs_meter *meter)
{
    struct fs_link *link = measurement->link;
    uint64_t lag = measurement->probe ? fs_probe_lag(measurement->probe) : 0;
    uint64_t window = measurement->step.window;
    bool resample = measurement->step.retest && lag * STEPS_PER_LAG > window && lag <= LONGEST_LAG;
    uint64_t warm_up = meter->warm_at - meter->started;
    struct fs_victim victim;
    fs_victim_start(&victim, meter, measurement->may_ping);
    if (resample)
        meter->warm_at = UINT64_MAX / 2; /* the read stalls the load, so it precedes the window */
    uint64_t resample_at = resample ? meter->started + lag : UINT64_MAX;
    uint64_t give_up_at =
        window ? meter->started + (resample ? lag : 0) + window + WINDOW_GRACE : UINT64_MAX;

    while (!link->broken && read_order(measurement) < FS_ORDER_STOP) {
        uint64_t now = fs_now();
        if (now >= resample_at) {
            take_sample(measurement, measurement->step.id);
            resample_at = UINT64_MAX;
            meter->warm_at = fs_now() + warm_up;
        }
        if (measurement->progress == FS_PROGRESS_MEASURING && (meter->settled || now > give_up_at))
            announce(measurement, FS_PROGRESS_SETTLED);
        uint64_t until = FS_MIN(now + 250 * FS_MILLISECOND, resample_at);
        if (link->spec.victim)
            until = fs_victim_tick(&victim, measurement->transport, link);
        measurement->transport->pump(link, meter, &measurement->ordered, until);
    }
    if (link->spec.victim)
        measurement->report.latency_ns = measurement->report.latency_p99_ns = 0;
    report_latency(&measurement->report, victim.ping_times, victim.ping_count);
    return resample && resample_at == UINT64_MAX;
}

static enum fs_status judge_link(const struct fs_link *link, const struct fs_meter *meter,
                                 bool broke_under_load)
{
    if (link->failed_locally)
        return FS_STATUS_LOCAL_ERROR;
    if (meter->latest.bytes == 0)
        return link->answered ? FS_STATUS_STALLED : FS_STATUS_UNREACHABLE;
    /* The other QPs can fill the link while one is dead, and then only the drain tells. */
    return broke_under_load || link->lost_data ? FS_STATUS_FAILED : FS_STATUS_OK;
}

static bool measure_rate(struct fs_measurement *measurement)
{
    struct fs_link *link = measurement->link;
    struct fs_port_report *report = &measurement->report;
    struct fs_meter meter;
    fs_meter_start(&meter, measurement->step.window, fs_now());
    if (measurement->step.retest && link->spec.offered_rate > 0)
        meter.warm_at = meter.started + fs_window_settling(meter.window);
    bool resampled = hold_load(measurement, &meter);
    bool broke_under_load = link->broken;
    fs_meter_close(&meter, fs_now());
    if (measurement->under_load && !broke_under_load && !link->spec.host_memory)
        measurement->under_load(measurement->context);
    if (broke_under_load)
        announce(measurement, FS_PROGRESS_BYSTANDER);

    bool abandoned = measurement->order == FS_ORDER_ABANDON;
    measurement->transport->drain(link, &meter, fs_now() + (abandoned ? 0 : measurement->timeout));
    report->checked_bytes = link->checked_bytes;
    report->corrupt_bytes = link->corrupt_bytes;
    report->rate = fs_meter_rate(&meter);
    report->flow_count = link->flow_count;
    memcpy(measurement->flows, link->flows, sizeof link->flows);
    fs_meter_share(&meter, measurement->flows, link->flow_count);
    report->status = (uint8_t)judge_link(link, &meter, broke_under_load);
    if (report->status != FS_STATUS_OK)
        FS_COPY(report->error, *link->failure.text ? link->failure.text : "no data arrived");
    return resampled;
}

/* Counters are never waited for: those that lag or are slow to read are put on a range of steps
 * instead. */
static void sample_counters(struct fs_measurement *measurement, uint64_t started, bool resampled)
{
    uint32_t step = measurement->step.id;
    uint64_t now = fs_now();
    uint64_t cost = measurement->step.retest ? 0 : measurement->sample_cost;
    uint64_t least_span = FS_MAX(fs_probe_lag(measurement->probe), cost) * STEPS_PER_LAG;
    if (resampled || (measurement->unsampled_steps == 0 && now - started >= least_span))
        take_sample(measurement, step);
    else if (now - measurement->sampled_at >= least_span ||
             measurement->order == FS_ORDER_STOP_AND_SAMPLE)
        take_sample(measurement, FS_MIN(measurement->sampled_step, step));
    else
        measurement->unsampled_steps++;
}

void fs_measure(struct fs_measurement *measurement)
{
    uint64_t started = fs_now();
    measurement->report = (struct fs_port_report){0};
    measurement->sampled_step = FS_MIN(measurement->sampled_step, measurement->step.id);
    if (measurement->link) {
        measurement->transport->arm(measurement->link);
        measurement->may_ping = time_pings(measurement);
    }
    announce(measurement, has_reading(measurement) ? FS_PROGRESS_MEASURING : FS_PROGRESS_BYSTANDER);
    await_order(measurement, FS_ORDER_START);
    bool resampled = measurement->link && measure_rate(measurement);
    measurement->link = NULL;
    await_order(measurement, FS_ORDER_STOP);

    measurement->report.delta_count = 0;
    if (measurement->probe)
        sample_counters(measurement, started, resampled);
    if (measurement->order == FS_ORDER_ABANDON) {
        measurement->report.status = FS_STATUS_LOCAL_ERROR;
        FS_COPY(measurement->report.error, "stopped early: the coordinator fell silent");
    }
}
