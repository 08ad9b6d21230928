/* The meter and the pace in virtual time, the pattern, and whom a TCP link lets in. */
#include "unit.h"

#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"
#include "engine/affinity.h"
#include "engine/interfaces.h"
#include "engine/pattern.h"
#include "tcp/link.h"

static double gbps_of(struct fs_rate rate)
{
    return (double)rate.bytes * 8 / (double)rate.nanoseconds;
}

/* Completes a lump at a steady rate from *now until `end`, or until the meter has settled. */
static void flow(struct fs_meter *meter, uint64_t *now, uint64_t end, double gbps, uint64_t lump)
{
    bool was_settled = meter->settled;
    meter->grain = lump;
    while (*now < end && meter->settled == was_settled) {
        *now += (uint64_t)((double)lump * 8 / gbps);
        fs_meter_add(meter, *now, lump);
    }
}

static void a_steady_link_settles_in_the_shortest_window(void **state)
{
    (void)state;
    static const double rates[] = {400, 0.4};
    for (size_t i = 0; i < FS_COUNT(rates); i++) {
        struct fs_meter meter;
        uint64_t now = FS_SECOND;
        fs_meter_start(&meter, 0, now);
        flow(&meter, &now, now + 4 * FS_MILLISECOND, rates[i] * 3, 65536);
        flow(&meter, &now, now + FS_SECOND, rates[i], 65536);
        fs_meter_close(&meter, now);
        struct fs_rate rate = fs_meter_rate(&meter);
        assert_true(rate.settled);
        assert_in_range(rate.nanoseconds, 200 * FS_MILLISECOND, 240 * FS_MILLISECOND);
        assert_true(fabs(gbps_of(rate) / rates[i] - 1) < 0.002);
    }
}

static void lumps_that_fall_behind_neither_skew_a_slow_link_nor_keep_it_waiting(void **state)
{
    (void)state;
    const double gbps = 0.005;
    const uint64_t lump = 32768;
    for (uint64_t late_after = 100; late_after < 1000; late_after += 50) {
        struct fs_meter meter;
        uint64_t now = FS_SECOND;
        fs_meter_start(&meter, 0, now);
        flow(&meter, &now, now + late_after * FS_MILLISECOND, gbps, lump);
        if (!meter.settled) {
            now += 26 * FS_MILLISECOND;
            flow(&meter, &now, now + 5 * FS_SECOND, gbps, lump);
        }
        struct fs_rate rate = fs_meter_rate(&meter);
        assert_in_range(rate.nanoseconds, 700 * FS_MILLISECOND, 900 * FS_MILLISECOND);
        assert_true(fabs(gbps_of(rate) / gbps - 1) < 0.04);
    }
}

static void a_pause_shows_in_the_slowest_slice(void **state)
{
    (void)state;
    struct fs_meter meter;
    uint64_t now = FS_SECOND;
    fs_meter_start(&meter, 5 * FS_SECOND, now);
    flow(&meter, &now, 3 * FS_SECOND, 100, 1 << 20);
    now += 400 * FS_MILLISECOND;
    flow(&meter, &now, 9 * FS_SECOND, 100, 1 << 20);
    struct fs_rate rate = fs_meter_rate(&meter);
    assert_true(fabs(gbps_of(rate) - 92) < 0.2);
    assert_true(rate.slowest_bps >= 0 && (double)rate.slowest_bps < 40e9);
}

static void a_link_that_stops_is_not_timed_to_its_last_completion(void **state)
{
    (void)state;
    struct fs_meter meter;
    uint64_t now = FS_SECOND;
    fs_meter_start(&meter, 5 * FS_SECOND, now);
    flow(&meter, &now, meter.warm_at + FS_SECOND, 100, 1 << 20);
    fs_meter_close(&meter, meter.warm_at + 4 * FS_SECOND);
    assert_true(fabs(gbps_of(fs_meter_rate(&meter)) - 25) < 0.2);
    assert_false(fs_meter_rate(&meter).settled);
}

static void a_link_too_slow_for_the_window_is_timed_through_the_drain(void **state)
{
    (void)state;
    struct fs_meter meter;
    uint64_t now = FS_SECOND;
    fs_meter_start(&meter, 0, now);
    fs_meter_close(&meter, now + 200 * FS_MILLISECOND);
    flow(&meter, &now, now + FS_SECOND, 0.0001, 4096);
    assert_true(fabs(gbps_of(fs_meter_rate(&meter)) / 0.0001 - 1) < 0.01);
}

static void the_window_fills_any_link_and_drains_promptly(void **state)
{
    (void)state;
    static const double rates[] = {800, 400, 25, 0.4, 0.005, 0.001};
    for (size_t i = 0; i < FS_COUNT(rates); i++) {
        struct fs_pace pace;
        uint64_t now = 0;
        double bytes_per_second = rates[i] * 1e9 / 8;
        fs_pace_start(&pace, 1, now);
        for (int round = 0; round < 2000; round++) {
            now += fs_nanoseconds(fmax((double)pace.window / bytes_per_second, 20e-6));
            fs_pace_add(&pace, now, pace.window);
        }
        double drain = (double)pace.window / bytes_per_second;
        assert_false(pace.ramping);
        assert_true(drain > 100e-6 && drain < 0.15);
    }
}

static void the_pattern_shows_each_flipped_bit_and_any_other_seed(void **state)
{
    (void)state;
    uint8_t buffer[256];
    uint64_t random = 5;
    for (int trial = 0; trial < 2000; trial++) {
        uint64_t seed = fs_random(&random);
        size_t first = fs_random_below(&random, 128);
        size_t end = 129 + fs_random_below(&random, 128);
        size_t flipped = fs_random_below(&random, sizeof buffer);
        fs_pattern_fill(seed, buffer, sizeof buffer);
        assert_true(fs_pattern_check(seed + 1, buffer, 0, sizeof buffer) > 0);
        buffer[flipped] ^= (uint8_t)(1 << trial % 8);
        assert_int_equal(fs_pattern_check(seed, buffer, first, end),
                         flipped >= first && flipped < end);
    }
}

static void a_cpu_quota_bounds_the_cores(void **state)
{
    (void)state;
    assert_true(mkdir("quota", 0700) == 0 && mkdir("quota/fs", 0700) == 0 &&
                mkdir("quota/fs/cgroup", 0700) == 0);
    unsigned unlimited = fs_allowed_cores("quota");
    static const char *const limits[] = {"max 100000", "150000 100000"};
    for (size_t i = 0; i < FS_COUNT(limits); i++) {
        FILE *file = fopen("quota/fs/cgroup/cpu.max", "w");
        assert_true(file && fputs(limits[i], file) >= 0 && fclose(file) == 0);
        assert_int_equal(fs_allowed_cores("quota"), i == 0 ? unlimited : 1);
    }
    assert_true(unlink("quota/fs/cgroup/cpu.max") == 0 && rmdir("quota/fs/cgroup") == 0 &&
                rmdir("quota/fs") == 0 && rmdir("quota") == 0);
}

static int call_as_stranger(const struct fs_link *listening, const char *words)
{
    struct sockaddr_storage address;
    socklen_t length = sizeof address;
    getsockname(((const struct fs_tcp_link *)listening)->listener, (struct sockaddr *)&address,
                &length);
    int stranger = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(stranger, (struct sockaddr *)&address, length), 0);
    assert_int_equal(send(stranger, words, strlen(words), 0), strlen(words));
    return stranger;
}

static void a_tcp_link_admits_only_its_peer(void **state)
{
    (void)state;
    const struct fs_transport *tcp = &fs_tcp_transport;
    struct fs_transport_options options = {.qps = 1, .one_host = true};
    struct fs_port port = {.info.address = "127.0.0.1"};
    struct fs_error error;
    struct fs_offer offers[2];
    struct fs_endpoint *endpoint = tcp->open(&options, &port, false);
    struct fs_link *listening = tcp->prepare(endpoint, &(struct fs_link_spec){0}, offers, &error);
    struct fs_link *calling =
        tcp->prepare(endpoint, &(struct fs_link_spec){.initiator = true}, offers + 1, &error);
    assert_true(listening && calling);
    int strangers[] = {call_as_stranger(listening, ""),
                       call_as_stranger(listening, "0123456789abcdef\1")};

    uint64_t deadline = fs_now() + 20 * FS_SECOND;
    assert_true(tcp->connect(calling, &offers[0], deadline, &error));
    assert_true(tcp->connect(listening, &offers[1], deadline, &error));
    for (size_t i = 0; i < FS_COUNT(strangers); i++) {
        char byte;
        struct pollfd closed = {.fd = strangers[i], .events = POLLIN};
        assert_true(fs_poll_until(&closed, 1, deadline) && recv(strangers[i], &byte, 1, 0) <= 0);
        close(strangers[i]);
    }
    assert_false(tcp->ping(listening, 0));
    tcp->answer(calling, &(struct fs_wakeup){.descriptor = -1}, fs_now() + 50 * FS_MILLISECOND);
    assert_true(tcp->ping(listening, deadline));
    tcp->destroy(calling);
    tcp->destroy(listening);
    tcp->close(endpoint);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_link_settles_in_the_shortest_window),
        cmocka_unit_test(lumps_that_fall_behind_neither_skew_a_slow_link_nor_keep_it_waiting),
        cmocka_unit_test(a_pause_shows_in_the_slowest_slice),
        cmocka_unit_test(a_link_that_stops_is_not_timed_to_its_last_completion),
        cmocka_unit_test(a_link_too_slow_for_the_window_is_timed_through_the_drain),
        cmocka_unit_test(the_window_fills_any_link_and_drains_promptly),
        cmocka_unit_test(the_pattern_shows_each_flipped_bit_and_any_other_seed),
        cmocka_unit_test(a_cpu_quota_bounds_the_cores),
        cmocka_unit_test(a_tcp_link_admits_only_its_peer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
