/* Causes that come from counters. */
#include "diagnose_cluster.h"

/* The data's sender retransmits, and its receiver sees a gap. */
static void lose(const struct fs_reading *reading, uint64_t packets)
{
    count(reading->src, "packet_seq_err", packets);
    count(reading->dst, "out_of_sequence", packets);
}

static void odd_cannot_drain(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    if (reading->dst != ODD)
        return;
    slow_down(reading, 0.5);
    count(ODD, "tx_prio3_pause_duration", 500000);
    count(reading->src, "rx_prio3_pause_duration", 500000);
}

static void slow_receiver(void **state)
{
    (void)state;
    build_cluster(6);
    sweep(odd_cannot_drain);
    assert_int_equal(expect_only(FS_STRAGGLERS, "slow-receiver")->direction, FS_DIRECTION_RX);
    assert_contains(verdict_text(), "% of the time, other ports 0%");
}

static void all_pause_a_little_and_odd_once_a_lot(struct fs_reading *reading,
                                                  const struct fs_step *step)
{
    halve_odd(reading, step);
    count(reading->dst, "tx_prio3_pause", 50000);
    count(reading->dst, "tx_prio3_pause_duration",
          reading->dst == ODD && step->id == 1 ? 950000 : 8000);
}

static void not_slow_receiver_nor_storm_for_some_pauses_and_one_spike(void **state)
{
    (void)state;
    build_cluster(6);
    sweep(all_pause_a_little_and_odd_once_a_lot);
    expect_only(FS_STRAGGLERS, "");
}

static void odd_storms(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    if (reading->dst != ODD)
        return;
    break_off(reading, FS_STATUS_STALLED);
    count(ODD, "tx_prio3_pause_duration", 990000);
    count(ODD, "tx_pause_storm_warning_events", 1);
}

static void pfc_storm(void **state)
{
    (void)state;
    build_cluster(6);
    sweep(odd_storms);
    expect_only(FS_STRAGGLERS, "pfc-storm");
}

static void odd_is_paused(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    if (reading->src != ODD)
        return;
    slow_down(reading, 0.5);
    count(ODD, "rx_prio3_pause_duration", 500000);
}

static void congestion_makes_a_paused_port_a_victim_and_no_straggler(void **state)
{
    (void)state;
    build_cluster(6);
    sweep(odd_is_paused);
    expect_only(FS_SUSPECTS, "congestion");
}

static bool on_the_path(const struct fs_reading *reading)
{
    return involves_odd(reading) && reading->src + reading->dst == ODD + 5;
}

static void one_path_is_marked(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    if (!on_the_path(reading))
        return;
    slow_down(reading, 0.5);
    count(reading->src, "rp_cnp_handled", 80000);
}

static void congestion_on_a_path(void **state)
{
    (void)state;
    build_cluster(8);
    sweep(one_path_is_marked);
    expect_kind("slow-path", "congestion");
}

static void one_path_is_slow_and_all_are_marked(struct fs_reading *reading,
                                                const struct fs_step *step)
{
    (void)step;
    if (on_the_path(reading))
        slow_down(reading, 0.5);
    count(reading->src, "rp_cnp_handled", 80000);
}

static void not_congestion_where_fast_paths_are_marked_as_much(void **state)
{
    (void)state;
    build_cluster(8);
    sweep(one_path_is_slow_and_all_are_marked);
    expect_kind("slow-path", "");
}

static void odd_loses_what_it_sends(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    if (reading->src == ODD)
        lose(reading, 5000);
}

static void packet_loss_at_full_speed_is_only_a_suspect(void **state)
{
    (void)state;
    build_cluster(4);
    sweep(odd_loses_what_it_sends);
    assert_int_equal(expect_only(FS_SUSPECTS, "packet-loss")->direction, FS_DIRECTION_TX);
    assert_contains(verdict_text(), "5000 retransmits a second, other ports 0");
}

static void a_suspects_loss_is_traced_to_its_fec_mode(void **state)
{
    (void)state;
    build_cluster(4);
    put(kernel_path(ODD, "fec"), "4");
    sweep(odd_loses_what_it_sends);
    expect_only(FS_SUSPECTS, "fec-mismatch");
}

static void odd_trickles(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    slow_down(reading, reading->dst == ODD ? 0.6e-5 : 1.2e-5);
    if (reading->dst == ODD)
        lose(reading, 3);
}

static void packet_loss_of_a_few_packets_on_a_slow_link(void **state)
{
    (void)state;
    build_cluster(4);
    cluster.run->source = FS_SOURCE_SOFT_ROCE;
    sweep(odd_trickles);
    expect_only(FS_STRAGGLERS, "packet-loss");
}

static void odd_is_slow_and_lossy(struct fs_reading *reading, const struct fs_step *step)
{
    halve_odd(reading, step);
    odd_loses_what_it_sends(reading, step);
    count(reading->src, "tx_prio3_bytes", 1000000);
}

static void packet_loss_through_counters_that_lag(void **state)
{
    (void)state;
    build_cluster(8);
    cluster.steps_a_sample = 3;
    sweep(odd_is_slow_and_lossy);
    expect_only(FS_STRAGGLERS, "packet-loss");
}

static void all_lose_some_and_one_pair_many(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    lose(reading, on_the_path(reading) ? 90000 : 40 + 10U * reading->src);
}

static void not_packet_loss_when_it_follows_no_port(void **state)
{
    (void)state;
    build_cluster(6);
    sweep(all_lose_some_and_one_pair_many);
    expect_healthy();
}

static void all_but_two_lose(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    if (reading->src != ODD && reading->src != 0)
        lose(reading, 5000);
}

static void not_packet_loss_for_a_port_whose_partners_are_mostly_lossy(void **state)
{
    (void)state;
    build_cluster(6);
    sweep(all_but_two_lose);
    for (size_t i = 0; i < cluster.verdict->finding_count; i++)
        assert_int_not_equal(cluster.verdict->findings[i].node, ODD);
}

static void lossy_priority(void **state)
{
    (void)state;
    build_cluster(6);
    put(kernel_path(ODD, "pfc"), "0");
    sweep(odd_is_slow_and_lossy);
    expect_only(FS_STRAGGLERS, "lossy-priority");
    assert_contains(verdict_text(), "ran on priority 3; PFC priorities: none");
}

static void not_lossy_priority_for_one_port_of_a_lossy_fabric(void **state)
{
    (void)state;
    build_cluster(6);
    for (int node = 0; node < 6; node++)
        put(kernel_path(node, "pfc"), "0");
    sweep(odd_is_slow_and_lossy);
    expect_only(FS_STRAGGLERS, "packet-loss");
}

static void all_collapse_on_priority_0(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    slow_down(reading, 0.02);
    lose(reading, 20000);
    count(reading->src, "tx_prio0_bytes", reading->bytes);
}

static void lossy_priority_explains_a_collapse_with_no_discards(void **state)
{
    (void)state;
    build_cluster(4);
    sweep(all_collapse_on_priority_0);
    expect_kind("under-line-rate", "lossy-priority");
    assert_contains(verdict_text(), "20000 retransmits a second");
    assert_contains(verdict_text(), "ran on priority 0; PFC priorities: 3");
}

static void odd_needs_much_fec(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    count(reading->dst, "rx_corrected_bits_phy", reading->dst == ODD ? 60000000 : 20000);
}

static void bad_optic_by_a_raw_error_rate_near_the_fec_limit(void **state)
{
    (void)state;
    build_cluster(4);
    sweep(odd_needs_much_fec);
    expect_only(FS_SUSPECTS, "bad-optic");
}

static void routine_fec_and_one_crc_burst(struct fs_reading *reading, const struct fs_step *step)
{
    count(reading->dst, "rx_corrected_bits_phy", reading->dst == ODD ? 900000 : 200);
    if (reading->dst == ODD && step->id == 2)
        count(ODD, "rx_crc_errors_phy", 70000);
}

static void not_bad_optic_for_routine_corrections_or_one_burst(void **state)
{
    (void)state;
    build_cluster(6);
    sweep(routine_fec_and_one_crc_burst);
    expect_healthy();
    assert_int_equal(cluster.verdict->finding_count, 0);
}

static void odd_flaps_twice_and_0_once(struct fs_reading *reading, const struct fs_step *step)
{
    if ((reading->src == ODD && step->id < 2) || (reading->src == 0 && step->id == 0))
        count(reading->src, "link_down_events_phy", 1);
}

static void link_flap_but_not_for_a_single_one(void **state)
{
    (void)state;
    build_cluster(4);
    put(pci_path(ODD, "current_link_width"), "8\n"); /* which makes no link flap */
    sweep(odd_flaps_twice_and_0_once);
    expect_only(FS_SUSPECTS, "link-flap");
    assert_int_equal(expect_kind("flapping", "")->list, FS_NOTES);
}

int run_counter_cause_tests(void)
{
    const struct CMUnitTest tests[] = {
        cluster_test(slow_receiver),
        cluster_test(not_slow_receiver_nor_storm_for_some_pauses_and_one_spike),
        cluster_test(pfc_storm),
        cluster_test(congestion_makes_a_paused_port_a_victim_and_no_straggler),
        cluster_test(congestion_on_a_path),
        cluster_test(not_congestion_where_fast_paths_are_marked_as_much),
        cluster_test(packet_loss_at_full_speed_is_only_a_suspect),
        cluster_test(packet_loss_of_a_few_packets_on_a_slow_link),
        cluster_test(packet_loss_through_counters_that_lag),
        cluster_test(not_packet_loss_when_it_follows_no_port),
        cluster_test(not_packet_loss_for_a_port_whose_partners_are_mostly_lossy),
        cluster_test(a_suspects_loss_is_traced_to_its_fec_mode),
        cluster_test(lossy_priority),
        cluster_test(not_lossy_priority_for_one_port_of_a_lossy_fabric),
        cluster_test(lossy_priority_explains_a_collapse_with_no_discards),
        cluster_test(bad_optic_by_a_raw_error_rate_near_the_fec_limit),
        cluster_test(not_bad_optic_for_routine_corrections_or_one_burst),
        cluster_test(link_flap_but_not_for_a_single_one),
    };
    return cmocka_run_group_tests_name("counter causes", tests, NULL, NULL);
}
