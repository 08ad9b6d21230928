/* What is judged while fabsweep-run runs: storms, --watch and --check. */
#include "base/clock.h"
#include "base/text.h"
#include "diagnose_cluster.h"
#include "present/verdict.h"

static char output[16384];

static FILE *open_output(void)
{
    FILE *stream = fmemopen(output, sizeof output, "w");
    assert_non_null(stream);
    return stream;
}

typedef void interval_model(uint32_t interval);

/* The step in which a storm is declared, or -1. Every port receives `gbps`. */
static int guard(interval_model *model, uint64_t gbps)
{
    open_probes();
    struct fs_storm_guard *storms = fs_storm_guard_create(cluster.run);
    assert_non_null(storms);
    int declared = -1;
    for (uint32_t step = 0; step < 12; step++) {
        struct fs_step_result result = {.step.id = step};
        struct fs_reading reading = {
            .bytes = gbps * FS_SECOND / 8, .nanoseconds = FS_SECOND, .dst = ODD};
        assert_true(fs_step_result_add_reading(&result, &reading));
        model(step);
        sample_probes(&result, step);
        if (fs_storm_guard_update(storms, cluster.run, &result) > 0) {
            assert_int_equal(declared, -1);
            declared = (int)step;
        }
        fs_step_result_clear(&result);
    }
    fs_storm_guard_destroy(storms);
    return declared;
}

static void odd_pauses_for_good(uint32_t interval)
{
    count(ODD, "tx_prio3_pause_duration", interval >= 4 ? 980000 : 0);
    count(0, "rx_prio3_pause_duration", 980000);
}

static void a_sustained_storm_takes_out_its_source_and_not_its_victim(void **state)
{
    (void)state;
    build_cluster(4);
    assert_int_equal(guard(odd_pauses_for_good, 0), 6);
    assert_int_equal(cluster.run->ports[ODD].info.state, FS_PORT_STORM);
    assert_contains(cluster.run->ports[ODD].info.detail, "98% of the time");
    assert_int_equal(cluster.run->ports[0].info.state, FS_PORT_OK);
}

static void odd_is_slow_with_spikes(uint32_t interval)
{
    count(ODD, "tx_prio3_pause", 900000);
    count(ODD, "tx_prio3_pause_duration", interval % 4 < 2 ? 990000 : 600000);
}

static void spikes_and_a_slow_receiver_are_no_storm(void **state)
{
    (void)state;
    build_cluster(4);
    assert_int_equal(guard(odd_is_slow_with_spikes, 0), -1);
}

static void odd_sends_many_frames(uint32_t interval)
{
    (void)interval;
    count(ODD, "tx_priority_3_xoff.nic", 30000);
}

static void frames_alone_are_a_storm_if_nothing_arrives(void **state)
{
    (void)state;
    build_cluster(4);
    put(kernel_path(ODD, "statistics"), "tx_priority_3_xoff.nic: 0\n");
    assert_int_equal(guard(odd_sends_many_frames, 1), 2);
}

static void frames_alone_are_no_storm_while_data_arrives(void **state)
{
    (void)state;
    build_cluster(4);
    put(kernel_path(ODD, "statistics"), "tx_priority_3_xoff.nic: 0\n");
    assert_int_equal(guard(odd_sends_many_frames, 200), -1);
}

static void watch(interval_model *model)
{
    struct fs_error error;
    open_probes();
    struct fs_watch *watched = fs_watch_create(cluster.run);
    assert_non_null(watched);
    for (uint32_t step = 0; step < 10; step++) {
        struct fs_step_result result = {.step = {.id = step, .nanoseconds = FS_SECOND}};
        model(step);
        if ((step + 1) % cluster.steps_a_sample == 0)
            sample_probes(&result, step + 1 - cluster.steps_a_sample);
        assert_true(fs_watch_add(watched, &result));
        fs_step_result_clear(&result);
    }
    FILE *stream = open_output();
    assert_true(fs_watch_print(watched, false, stream, &error));
    fclose(stream);
    fs_watch_destroy(watched);
}

static void odd_loses_to_node_1(uint32_t interval)
{
    count(ODD, "packet_seq_err", 3);
    count(1, "out_of_sequence", 400);
    count(1, "local_ack_timeout_err", interval % 2);
    count(0, "rx_crc_errors_phy", interval == 5 ? 1000000 : 0);
}

static void watch_ranks_the_sender_first_and_ignores_a_spike(void **state)
{
    (void)state;
    build_cluster(4);
    watch(odd_loses_to_node_1);
    assert_contains(output, "1. gpu2 rail 0 (mlx5_2 port 1, eth2");
    assert_contains(output, "3 retransmits a second, other ports 0");
    assert_contains(output, "2. gpu1");
    assert_null(strstr(output, "gpu0"));
}

static void watch_ranks_a_pause_source_before_its_victim_when_counters_lag(void **state)
{
    (void)state;
    build_cluster(4);
    cluster.steps_a_sample = 10;
    watch(odd_pauses_for_good);
    assert_contains(output, "1. gpu2");
    assert_contains(output, "2. gpu0 rail 0 (mlx5_0 port 1, eth0, PCI 0000:10:00.0): affected");
}

static void check(void)
{
    struct fs_error error;
    open_probes();
    FILE *stream = open_output();
    assert_true(fs_check_print(&(struct fs_check){.run = cluster.run},
                               &(struct fs_verdict_options){0}, false, stream, &error));
    fclose(stream);
}

static void check_lists_every_set_up_problem(void **state)
{
    (void)state;
    build_cluster(8);
    struct fs_port *ports = cluster.run->ports;
    fs_port_set_aside(&ports[0].info, FS_PORT_UNUSABLE, "memlock", "64 KiB allowed, 8 MiB needed");
    fs_port_set_aside(&ports[1].info, FS_PORT_UNUSABLE, "no-rc", "unsupported");
    put(pci_path(ODD, "current_link_width"), "4\n");
    ports[3].info.state = FS_PORT_DOWN;
    ports[4].info.state = FS_PORT_ABSENT;
    assert_true(fs_facts_set(&ports[5].facts, "gid_type", "RoCE v1"));
    FS_COPY(cluster.run->nodes[6].name, "gpu\x1b[2J");
    check();
    assert_contains(output, "cause: memlock");
    assert_contains(output, "cause: no-rc");
    assert_contains(output, "cause: pcie-downtrained");
    assert_contains(output, "cause: port-down");
    assert_contains(output, "gpu4 rail 0: it has no port");
    assert_contains(output, "cause: gid-mismatch");
    assert_contains(output, "6 set-up problems");
    assert_null(strchr(output, '\x1b'));
}

static void check_of_one_sound_node_shows_its_inventory(void **state)
{
    (void)state;
    build_cluster(1);
    check();
    assert_contains(output, "gpu0  0     ok     mlx5_0:1  eth0");
    assert_contains(output, "32 GT/s x16");
    assert_contains(output, "traffic class 0 means priority 0");
    assert_contains(output, "no set-up problem");
}

int run_live_tests(void)
{
    const struct CMUnitTest tests[] = {
        cluster_test(a_sustained_storm_takes_out_its_source_and_not_its_victim),
        cluster_test(spikes_and_a_slow_receiver_are_no_storm),
        cluster_test(frames_alone_are_a_storm_if_nothing_arrives),
        cluster_test(frames_alone_are_no_storm_while_data_arrives),
        cluster_test(watch_ranks_the_sender_first_and_ignores_a_spike),
        cluster_test(watch_ranks_a_pause_source_before_its_victim_when_counters_lag),
        cluster_test(check_lists_every_set_up_problem),
        cluster_test(check_of_one_sound_node_shows_its_inventory),
    };
    return cmocka_run_group_tests_name("storms, watch and check", tests, NULL, NULL);
}
