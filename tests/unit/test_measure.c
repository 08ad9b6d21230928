/* Which steps a counter's delta is put on, with a probe that lags and a link that only waits. */
#include "unit.h"

#include "base/clock.h"
#include "engine/measure.h"

static struct fs_measurement measurement;
static struct fs_wakeup progressed = {.descriptor = -1};
static uint64_t lag;
static uint64_t samples;
static enum fs_order last_order;
static uint64_t sample_time;
static bool loses_data;

uint64_t fs_probe_lag(const struct fs_probe *probe)
{
    (void)probe;
    return lag;
}

size_t fs_probe_sample(struct fs_probe *probe, struct fs_delta deltas[FS_MAX_DELTAS])
{
    (void)probe;
    fs_sleep(sample_time);
    deltas[0] = (struct fs_delta){.value = ++samples};
    return 1;
}

static void arm(struct fs_link *link)
{
    (void)link;
    measurement.order = FS_ORDER_START;
}

static bool ping(struct fs_link *link, uint64_t deadline)
{
    (void)link;
    (void)deadline;
    return false;
}

static void pump(struct fs_link *link, struct fs_meter *meter, const struct fs_wakeup *wakeup,
                 uint64_t until)
{
    (void)link;
    (void)wakeup;
    (void)until;
    fs_sleep(FS_MILLISECOND);
    fs_meter_add(meter, fs_now(), 1000);
    if (!measurement.step.retest || samples > 0)
        measurement.order = (int)last_order;
}

static void drain(struct fs_link *link, struct fs_meter *meter, uint64_t deadline)
{
    (void)meter;
    (void)deadline;
    link->broken = link->lost_data = loses_data;
}

static void begin(uint64_t probe_lag)
{
    static const struct fs_transport transport = {
        .meters_at_sender = true, .arm = arm, .ping = ping, .pump = pump, .drain = drain};
    measurement = (struct fs_measurement){.transport = &transport,
                                          .ordered.descriptor = -1,
                                          .progressed = &progressed,
                                          .probe = (struct fs_probe *)&lag,
                                          .sampled_at = fs_now(),
                                          .sampled_step = UINT32_MAX};
    lag = probe_lag;
    sample_time = 0;
    loses_data = false;
}

/* Returns the first step of the range that was reported, or -1 for no report. */
static int64_t run_step(uint32_t id, bool retest, enum fs_order order)
{
    struct fs_link link = {.spec.send = true};
    measurement.step = (struct fs_step_spec){retest ? lag : 0, id, retest};
    measurement.link = &link;
    last_order = order;
    samples = 0;
    fs_measure(&measurement);
    return measurement.report.delta_count ? (int64_t)measurement.report.counter_first_step : -1;
}

static void prompt_counters_belong_to_their_step(void **state)
{
    (void)state;
    begin(FS_MICROSECOND);
    for (uint32_t step = 5; step < 8; step++) {
        measurement.sample_cost = 0; /* a busy machine can stretch any read */
        assert_int_equal(run_step(step, false, FS_ORDER_STOP), step);
    }
}

static void counters_that_are_slow_to_read_do_not_stretch_every_step(void **state)
{
    (void)state;
    begin(0);
    sample_time = 300 * FS_MILLISECOND;
    assert_int_equal(run_step(0, false, FS_ORDER_STOP), 0);
    assert_int_equal(run_step(1, false, FS_ORDER_STOP), -1);
}

static void data_lost_in_the_drain_fails_the_cell(void **state)
{
    (void)state;
    begin(0);
    loses_data = true;
    run_step(0, false, FS_ORDER_STOP);
    assert_int_equal(measurement.report.status, FS_STATUS_FAILED);
}

static void lagging_counters_cover_a_range_and_are_never_waited_for(void **state)
{
    (void)state;
    begin(3600 * FS_SECOND);
    assert_int_equal(run_step(5, false, FS_ORDER_STOP), -1);
    assert_int_equal(run_step(6, false, FS_ORDER_STOP), -1);
    assert_int_equal(run_step(7, false, FS_ORDER_STOP_AND_SAMPLE), 5);
    /* Step 7's tail had not shown yet, so even one step's delta is not that step's alone. */
    assert_int_equal(run_step(8, false, FS_ORDER_STOP_AND_SAMPLE), 7);
}

static void a_retest_ties_lagging_counters_to_its_pair(void **state)
{
    (void)state;
    begin(20 * FS_MILLISECOND);
    run_step(0, false, FS_ORDER_STOP_AND_SAMPLE);
    assert_int_equal(run_step(1, true, FS_ORDER_STOP_AND_SAMPLE), 1);
    assert_int_equal(measurement.deltas[0].value, 2);
}

static void an_abandoned_step_says_nothing_of_the_link(void **state)
{
    (void)state;
    begin(0);
    run_step(0, false, FS_ORDER_STOP);
    assert_int_equal(measurement.report.status, FS_STATUS_OK);
    run_step(1, false, FS_ORDER_ABANDON);
    assert_int_equal(measurement.report.status, FS_STATUS_LOCAL_ERROR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prompt_counters_belong_to_their_step),
        cmocka_unit_test(counters_that_are_slow_to_read_do_not_stretch_every_step),
        cmocka_unit_test(data_lost_in_the_drain_fails_the_cell),
        cmocka_unit_test(lagging_counters_cover_a_range_and_are_never_waited_for),
        cmocka_unit_test(a_retest_ties_lagging_counters_to_its_pair),
        cmocka_unit_test(an_abandoned_step_says_nothing_of_the_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
