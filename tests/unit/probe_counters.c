#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../standin/fake_kernel.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "probe_bench.h"

static bool has_signal(enum fs_signal signal)
{
    return port.info.signals & FS_SIGNAL_BIT(signal);
}

static void mlx5_names_reach_their_signals_once(void **state)
{
    (void)state;
    open_probe(make_card(0), NULL);
    assert_string_equal(sample(), "");
    count(0, "rx_prio3_pause", 40);
    count(0, "rx_pause_ctrl_phy", 40);
    count(0, "tx_prio3_pause_duration", 900);
    count(0, "packet_seq_err", 2);
    count(0, "local_ack_timeout_err", 3);
    count(0, "rx_packets", 1000);
    assert_string_equal(sample(), "pause_rx_frames[3]=40 pause_tx_us[3]=900 retransmits=5");
    assert_string_equal(sample(), "");
    assert_true(has_signal(FS_SIGNAL_CRC_ERRORS));
    assert_true(!has_signal(FS_SIGNAL_ECN_MARKS));
    assert_int_equal(fs_probe_lag(probe), 12 * FS_MILLISECOND);
}

static void mlx5_stalls_module_faults_and_host_discards_are_counted_but_not_gauges(void **state)
{
    (void)state;
    static const char *const names[] = {"outbound_pci_stalled_rd", "outbound_pci_stalled_wr_events",
                                        "rx_prio3_buf_discard", "rx_prio3_cong_discard",
                                        "module_high_temp"};
    struct fs_port_info info = make_card(0);
    for (size_t i = 0; i < FS_COUNT(names); i++)
        count(0, names[i], 0);
    open_probe(info, NULL);
    for (size_t i = 0; i < FS_COUNT(names); i++)
        count(0, names[i], 2);
    assert_string_equal(sample(), "pcie_stalls=2 host_discards[3]=4 module_faults=2");
}

static void every_driver_is_understood(void **state)
{
    (void)state;
    static const struct {
        const char *hardware[4], *ethtool[3], *expected;
    } drivers[] = {
        {{"to_retransmits", "oos_drop_count", "tx_cnp_pkts", "rx_ecn_marked_pkts"},
         {"tx_pfc_ena_frames_pri3", "tx_pfc_frames", "pfc_pri3_rx_duration_us"},
         "pause_tx_frames[3]=5 pause_rx_us[3]=5 ecn_marks=5 cnp_sent=5 retransmits=5 "
         "sequence_errors=5"},
        {{"local_ack_timeout_err", "out_of_sequence", "np_cnp_pkts", "rp_cnp_handled"},
         {"rx_fec_uncorrectable_blocks", "continuous_pause_events", "continuous_roce_pause_events"},
         "pause_storms=5 cnp_sent=5 cnp_handled=5 retransmits=5 sequence_errors=5 "
         "fec_uncorrectable=5"},
        {{"RxECNMrkd", "cnpHandled", "tcpRetransSegs"},
         {"rx_priority_0_xoff.nic", "rx_priority_0_xon.nic", "rx_crc_errors.nic"},
         "pause_rx_frames[0]=5 ecn_marks=5 cnp_handled=5 crc_errors=5"},
        {{"req_rx_pkt_seq_err", "resp_rx_outouf_seq", "resp_tx_pkt_seq_err"},
         {"frames_tx_pripause", "tx_pripause_7_1us_count", "frames_tx_pri_3"},
         "pause_tx_frames=5 pause_tx_us[7]=5 retransmits=5 sequence_errors=5"},
        {{"tx_cnp_pkt"},
         {"mac_rx_pfc_pri2_pkt_num", "mac_rx_pfc_pkt_num", "mac_rx_fcs_err_pkt_num"},
         "pause_rx_frames[2]=5 cnp_sent=5 crc_errors=5"},
        {{"rcvd_seq_err", "completer_retry_err", "out_of_seq_request", "duplicate_request"},
         {NULL},
         "retransmits=5 sequence_errors=5"},
    };
    for (int card = 0; card < (int)FS_COUNT(drivers); card++) {
        struct fs_port_info info = {.number = 1};
        FS_COPY(info.device, text_of("mlx5_%d", card));
        FS_COPY(info.interface, text_of("eth%d", card));
        for (int pass = 0; pass < 2; pass++) {
            for (size_t i = 0; i < 4 && drivers[card].hardware[i]; i++)
                put(port_path(card, text_of("hw_counters/%s", drivers[card].hardware[i])),
                    pass ? "10\n" : "5\n");
            for (size_t i = 0; i < 3 && drivers[card].ethtool[i]; i++)
                count(card, drivers[card].ethtool[i], 5);
            if (pass == 0)
                open_probe(info, NULL);
        }
        assert_string_equal(sample(), drivers[card].expected);
    }
}

static void a_sample_costs_one_ioctl_and_one_request(void **state)
{
    (void)state;
    put(kernel_path(0, "fec_totals"), "100 1 5000");
    open_probe(make_card(0), NULL);
    put(kernel_path(0, "fec_totals"), "170 3 9000");
    count(0, "rx_corrected_bits_phy", 4000);
    assert_string_equal(sample(),
                        "fec_corrected_bits=4000 fec_corrected_blocks=70 fec_uncorrectable=2");
    fake_kernel_ioctls = fake_kernel_requests = 0;
    for (int i = 0; i < 20; i++)
        sample();
    assert_in_range(fake_kernel_ioctls, 20, 24); /* the names are checked now and then */
    assert_int_equal(fake_kernel_requests, 20);
}

static void an_unknown_driver_still_has_pfc_frames_and_flaps(void **state)
{
    (void)state;
    put(kernel_path(0, "pfc"), "8 10 20");
    put(net_path(0, "carrier_down_count"), "1\n");
    open_probe((struct fs_port_info){.interface = "eth0"}, NULL);
    put(kernel_path(0, "pfc"), "8 11 25");
    count(0, "carrier_down_count", 2);
    assert_string_equal(sample(), "pause_rx_frames[3]=5 pause_tx_frames[3]=1 link_flaps=2");
    assert_string_equal(fact("counters"), "(none)");
}

static void names_are_matched_again_when_the_list_changes(void **state)
{
    (void)state;
    const char *statistics = "kernel/eth0/statistics";
    put(statistics, "rx_crc_errors_phy: 10\nrx_prio3_pause: 500\nrx_pause_ctrl_phy: 1\n");
    open_probe((struct fs_port_info){.interface = "eth0"}, NULL);
    put(statistics, "rx0_bytes: 99999\nrx_crc_errors_phy: 12\nrx_prio3_pause: 501\n"
                    "rx_pause_ctrl_phy: 2\n");
    assert_string_equal(sample(), "pause_rx_frames[3]=1 crc_errors=2");
    put(statistics, "rx0_bytes: 99999\nrx_crc_errors_phy: 12\nrx_prio4_pause: 7\n"
                    "rx_pause_ctrl_phy: 2\n");
    assert_string_equal(sample(), "");
    count(0, "rx_prio4_pause", 3);
    assert_string_equal(sample(), "pause_rx_frames[4]=3");
    put(statistics, "rx_pause_ctrl_phy: 800\n");
    assert_string_equal(sample(), "");
    count(0, "rx_pause_ctrl_phy", 9);
    assert_string_equal(sample(), "pause_rx_frames=9");
}

static void wrap_reset_and_unreadable_stay_distinct(void **state)
{
    (void)state;
    const char *path = "sys/class/infiniband/mlx5_0/ports/1/hw_counters/out_of_sequence";
    struct fs_port_info info = make_card(0);
    put(path, "4294967290\n");
    open_probe(info, NULL);
    put(path, "4\n");
    assert_string_equal(sample(), "sequence_errors=10");
    put(path, "1\n");
    assert_string_equal(sample(), "sequence_errors=reset");
    put(path, "3\n");
    assert_string_equal(sample(), "sequence_errors=2");
    put(path, "18446744073709551615\n");
    assert_string_equal(sample(), "sequence_errors=unreadable");
    count(0, "rp_cnp_handled", 1);
    assert_string_equal(sample(), "cnp_handled=1");
    put(path, "900\n");
    assert_string_equal(sample(), "sequence_errors=unreadable");
    assert_string_equal(sample(), "");
    take_inventory();
    assert_string_equal(fact("counters_reset"), "out_of_sequence");
    assert_string_equal(fact("counters_unreadable"), "out_of_sequence");
}

static struct fs_port_info make_infiniband(void)
{
    put(port_path(0, "link_layer"), "InfiniBand\n");
    put(port_path(0, "counters/symbol_error"), "65530\n");
    put(port_path(0, "counters/port_xmit_wait"), "0\n");
    put(port_path(0, "counters/port_xmit_data"), "0\n");
    return (struct fs_port_info){.device = "mlx5_0", .number = 1};
}

static void saturation_is_said_once(void **state)
{
    (void)state;
    struct fs_port_info info = make_infiniband();
    put(port_path(0, "counters/link_downed"), "255\n");
    open_probe(info, NULL);
    assert_true(!has_signal(FS_SIGNAL_LINK_FLAPS));
    assert_string_equal(fact("counters_saturated"), "link_downed");
    count(0, "symbol_error", 5);
    assert_string_equal(sample(), "symbol_errors=saturated");
    assert_string_equal(sample(), "");
    take_inventory();
    assert_string_equal(fact("counters_saturated"), "symbol_error link_downed");
}

static void one_odd_file_spoils_only_itself(void **state)
{
    (void)state;
    struct fs_port_info info = make_infiniband();
    put(port_path(0, "counters/port_rcv_errors"), "N/A (no PMA)\n");
    put(port_path(0, "counters/port_xmit_discards"), "");
    assert_int_equal(mkdir(port_path(0, "counters/link_downed"), 0700), 0);
    open_probe(info, NULL);
    count(0, "port_xmit_wait", 77);
    assert_string_equal(sample(), "xmit_wait=77");
    assert_true(!has_signal(FS_SIGNAL_CRC_ERRORS));
    assert_string_equal(fact("counters_unreadable"),
                        "port_xmit_discards port_rcv_errors link_downed");
}

static void a_container_without_counters_has_none_rather_than_zeros(void **state)
{
    (void)state;
    put(port_path(0, "state"), "4: ACTIVE\n");
    open_probe((struct fs_port_info){.device = "mlx5_0", .number = 1}, NULL);
    uint64_t bytes;
    assert_int_equal(port.info.signals, 0);
    assert_string_equal(fact("counters"), "unavailable");
    assert_true(!fs_probe_traffic(probe, &bytes));
}

static uint64_t traffic(void)
{
    uint64_t bytes;
    assert_true(fs_probe_traffic(probe, &bytes));
    return bytes;
}

static void traffic_sees_rdma_and_ethernet_and_leaves_the_sample_alone(void **state)
{
    (void)state;
    put(net_path(1, "statistics/rx_bytes"), "50\n");
    put(port_path(1, "counters/port_xmit_data"), "0\n");
    open_probe(make_card(1), NULL);
    count(1, "rx_crc_errors_phy", 1);
    count(1, "port_xmit_data", 1000);
    assert_int_equal(traffic(), 4000);
    count(1, "statistics/rx_bytes", 700);
    assert_string_equal(sample(), "crc_errors=1");
    assert_int_equal(traffic(), 700);
    count(1, "port_xmit_data", 1000);
    count(1, "tx_bytes_phy", 4100);
    assert_int_equal(traffic(), 4100);
    assert_int_equal(traffic(), 0);
}

static void bnxt_lags_by_a_second_whatever_its_name(void **state)
{
    (void)state;
    put("sys/bus/pci/drivers/bnxt_en/bind", "");
    put_link(pci_path(0, "driver"), "sys/bus/pci/drivers/bnxt_en");
    open_probe(make_card(0), NULL);
    assert_in_range(fs_probe_lag(probe), FS_SECOND, FS_SECOND + 100 * FS_MILLISECOND);
}

static void a_stuck_driver_costs_one_deadline_and_misplaces_nothing(void **state)
{
    (void)state;
    put(kernel_path(0, "statistics"), "rx_crc_errors_phy: 0\n");
    open_probe((struct fs_port_info){.interface = "eth0"}, NULL);
    put(kernel_path(0, "delay"), "2000");
    assert_string_equal(sample(), "crc_errors=unreadable");
    put(kernel_path(0, "delay"), "0");
    count(0, "rx_crc_errors_phy", 50);
    const char *next = "";
    for (int tries = 0; !*next && tries < 500; tries++, fs_sleep(20 * FS_MILLISECOND))
        next = sample();
    assert_string_equal(next, "crc_errors=unreadable");
    count(0, "rx_crc_errors_phy", 1);
    assert_string_equal(sample(), "crc_errors=1");
    take_inventory();
    assert_string_equal(fact("counters_late"), "yes");
}

static void a_users_map_adds_replaces_and_ignores(void **state)
{
    (void)state;
    put("map.csv", "\xef\xbb\xbfSource;Name;Signal\r\n# ours\r\n\r\n"
                   "Ethtool;\"xoff_q{p}\";PAUSE_TX_US;scale=2\r\n"
                   "hw_counters\tpacket_seq_err\tsequence_errors\r\n"
                   "ethtool, rx_crc_errors_phy, ignore");
    struct fs_port_info info = make_card(0);
    count(0, "xoff_q5", 0);
    open_probe(info, "map.csv");
    count(0, "xoff_q5", 21);
    count(0, "packet_seq_err", 1);
    count(0, "rx_crc_errors_phy", 1);
    assert_string_equal(sample(), "pause_tx_us[5]=42 sequence_errors=1");
}

static void a_bad_map_names_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"ethtool a", "expected SOURCE NAME SIGNAL"},
        {"sysfs a discards", "unknown source \"sysfs\""},
        {"ethtool a drops", "unknown signal \"drops\""},
        {"ethtool a discards wraps=64", "from 8 to 63"},
        {"ethtool a discards fast", "unknown option"},
        {"net ../a discards", "stays in its folder"},
    };
    struct fs_error error;
    for (size_t i = 0; i < FS_COUNT(cases); i++) {
        put("map", text_of("# first\n%s\n", cases[i][0]));
        assert_null(fs_probe_host_create("sys", "map", &error));
        assert_contains(error.text, "map, line 2: ");
        assert_contains(error.text, cases[i][1]);
    }
    assert_null(fs_probe_host_create("sys", "missing", &error));
    assert_contains(error.text, "missing");
    assert_null(fs_probe_host_create("map", NULL, &error));
    assert_contains(error.text, "not a folder");
}

int run_counter_tests(void)
{
    const struct CMUnitTest tests[] = {
        probe_test(mlx5_names_reach_their_signals_once),
        probe_test(mlx5_stalls_module_faults_and_host_discards_are_counted_but_not_gauges),
        probe_test(every_driver_is_understood),
        probe_test(a_sample_costs_one_ioctl_and_one_request),
        probe_test(an_unknown_driver_still_has_pfc_frames_and_flaps),
        probe_test(names_are_matched_again_when_the_list_changes),
        probe_test(wrap_reset_and_unreadable_stay_distinct),
        probe_test(saturation_is_said_once),
        probe_test(one_odd_file_spoils_only_itself),
        probe_test(a_container_without_counters_has_none_rather_than_zeros),
        probe_test(traffic_sees_rdma_and_ethernet_and_leaves_the_sample_alone),
        probe_test(bnxt_lags_by_a_second_whatever_its_name),
        probe_test(a_stuck_driver_costs_one_deadline_and_misplaces_nothing),
        probe_test(a_users_map_adds_replaces_and_ignores),
        probe_test(a_bad_map_names_its_line),
    };
    return cmocka_run_group_tests_name("counters", tests, NULL, NULL);
}
