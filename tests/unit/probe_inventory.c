#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "probe_bench.h"

static void a_healthy_card_has_few_facts(void **state)
{
    (void)state;
    put(pci_path(0, "numa_node"), "1\n");
    put(net_path(0, "mtu"), "9000\n");
    put(kernel_path(0, "eee"), "0");
    put(port_path(0, "rate"), "100 Gb/sec (4X EDR)\n");
    open_probe(make_card(0), NULL);
    take_inventory();
    const char *all = "";
    for (size_t i = 0; i < port.facts.count; i++)
        all = text_of("%s%s=%s,", all, port.facts.items[i].name, port.facts.items[i].value);
    assert_string_equal(all,
                        "numa_node=1,pcie_link=32 GT/s x16,pcie_path=0000:10:00=504,"
                        "interface_mtu=9000,fec=RS,eee=off,pfc_priorities=3,firmware=28.39.1002,");
    assert_string_equal(port.info.pci, "0000:10:00.0");
    assert_true(port.info.link_gbps == 400);
}

static void a_slow_optic_costs_no_other_fact(void **state)
{
    (void)state;
    struct fs_port_info info = make_card(0);
    plug_module(0, QSFP28, -1, false);
    put(kernel_path(0, "eeprom_hangs"), "");
    open_probe(info, NULL);
    assert_string_equal(port.info.pci, "0000:10:00.0");
    assert_true(port.info.link_gbps == 400);
    assert_string_equal(fact("fec"), "RS");
    assert_string_equal(fact("optic"), "(none)");
    assert_string_equal(fact("counters_late"), "yes");
}

static void infiniband_rates_are_data_rates(void **state)
{
    (void)state;
    static const struct {
        const char *rate, *width;
        double gbps;
    } cases[] = {{"400 Gb/sec (4X NDR)", "4X NDR", 400},   {"40 Gb/sec (4X QDR)", "4X QDR", 32},
                 {"40 Gb/sec (4X FDR10)", "4X FDR10", 40}, {"56 Gb/sec (4X FDR)", "4X FDR", 54.56},
                 {"2.5 Gb/sec (1X SDR)", "1X SDR", 2},     {"nonsense", "(none)", 0}};
    for (size_t i = 0; i < FS_COUNT(cases); i++) {
        put(port_path(0, "rate"), cases[i].rate);
        open_probe(
            (struct fs_port_info){.device = "mlx5_0", .number = 1, .link_layer = "InfiniBand"},
            NULL);
        assert_true(fabs(port.info.link_gbps - cases[i].gbps) < 0.01);
        assert_string_equal(fact("link_width"), cases[i].width);
    }
}

static struct fs_port_info make_vlan_on_bond(void)
{
    struct fs_port_info info = make_card(0);
    make_card(1);
    put_link("sys/class/net/mv0/lower_bond0.7", "sys/class/net/bond0.7");
    put_link("sys/class/net/bond0.7/lower_bond0", "sys/class/net/bond0");
    put_link("sys/class/net/bond0/lower_eth0", "sys/class/net/eth0");
    put_link("sys/class/net/bond0/lower_eth1", "sys/class/net/eth1");
    FS_COPY(info.interface, "mv0");
    return info;
}

static void a_bond_sums_its_members_and_shows_their_bytes(void **state)
{
    (void)state;
    plug_module(1, QSFP28, -1, false);
    open_probe(make_vlan_on_bond(), NULL);
    assert_true(port.info.link_gbps == 800);
    assert_string_equal(fact("members"), "eth0 eth1");
    assert_string_equal(fact("optic_serial.eth1"), "SN1?");
    count(0, "rx_crc_errors_phy", 1);
    count(1, "rx_crc_errors_phy", 2);
    count(0, "packet_seq_err", 4);
    count(0, "tx_bytes_phy", 900);
    count(1, "tx_bytes_phy", 100);
    assert_string_equal(sample(), "retransmits=4 crc_errors=3");
    take_inventory();
    assert_string_equal(fact("member_tx_bytes"), "eth0=900 eth1=100");
}

static void a_standby_or_dead_member_adds_no_speed(void **state)
{
    (void)state;
    struct fs_port_info info = make_vlan_on_bond();
    put("sys/class/net/bond0/bonding/mode", "active-backup 1\n");
    open_probe(info, NULL);
    assert_true(port.info.link_gbps == 400);
    put("sys/class/net/bond0/bonding/mode", "802.3ad 4\n");
    put(net_path(1, "operstate"), "down\n");
    open_probe(info, NULL);
    assert_true(port.info.link_gbps == 400);
    assert_string_equal(fact("members_down"), "eth1");
}

static void a_port_with_no_gid_is_found_through_its_card(void **state)
{
    (void)state;
    struct fs_port_info info = make_card(0);
    put(pci_path(0, "net/eth9/dev_port"), "1\n");
    put(pci_path(0, "net/eth0/dev_port"), "0\n");
    put(port_path(0, "state"), "1: DOWN\n");
    plug_module(0, QSFP28, -1, false);
    *info.interface = '\0';
    open_probe(info, NULL);
    assert_string_equal(fact("optic_serial"), "SN0?");
    assert_string_equal(fact("link_at_start"), "down");
}

static void the_second_look_records_what_changed(void **state)
{
    (void)state;
    put(pci_path(0, "aer_dev_correctable"), "Receiver Error 2\nTOTAL_ERR_COR 2\n");
    put(pci_path(0, "../aer_dev_nonfatal"), "TLP 0\nTOTAL_ERR_NONFATAL 0\n");
    open_probe(make_card(0), NULL);
    put(pci_path(0, "aer_dev_correctable"), "RxErr 9\nTOTAL_ERR_COR 9\n");
    put(pci_path(0, "../aer_dev_nonfatal"), "TLP 1\nTOTAL_ERR_NONFATAL 1\n");
    count(0, "tx_prio0_bytes", 9000000);
    count(0, "tx_prio3_bytes", 1000);
    put(port_path(0, "state"), "1: DOWN\n");
    put(net_path(0, "speed"), "-1\n");
    take_inventory();
    assert_string_equal(fact("aer_correctable"), "9");
    assert_string_equal(fact("aer_new_correctable"), "7");
    assert_string_equal(fact("aer_new_uncorrectable"), "1");
    assert_string_equal(fact("traffic_priority"), "0");
    assert_string_equal(fact("link_at_end"), "down");
    assert_true(port.info.link_gbps == 400);
    put(port_path(0, "state"), "4: ACTIVE\n");
    take_inventory();
    assert_string_equal(fact("link_at_end"), "up");
}

static void a_narrow_bridge_is_named_and_made_up_links_are_not(void **state)
{
    (void)state;
    struct fs_port_info info = make_card(0);
    put(pci_path(0, "../current_link_speed"), "8 GT/s\n");
    put(pci_path(0, "../current_link_width"), "4\n");
    open_probe(info, NULL);
    assert_string_equal(fact("pcie_bridge"), "0000:00:00.0");
    assert_string_equal(fact("pcie_bridge_link"), "8 GT/s x4");
    put(pci_path(0, "current_link_speed"), "Unknown\n");
    open_probe(info, NULL);
    assert_string_equal(fact("pcie_link"), "(none)");
}

static void modules_of_each_kind_are_decoded(void **state)
{
    (void)state;
    static const char *const lanes[] = {[SFP] = "-9.5",
                                        [QSFP28] = "-1.0 -9.5 -1.0 -1.0",
                                        [CMIS] = "-1.0 -9.5 -1.0 -1.0 -40.0 -40.0 -40.0 -40.0"};
    struct fs_port_info info = make_card(0);
    for (int paged = 1; paged >= 0; paged--) {
        for (enum module_kind kind = SFP; kind <= (paged ? CMIS : QSFP28); kind++) {
            plug_module(0, kind, -9.5, true);
            open_probe(info, NULL);
            assert_string_equal(fact("optic"), "ACME");
            assert_string_equal(fact("optic_serial"), "SN0?");
            assert_string_equal(fact("optic_celsius"), "51.5");
            assert_string_equal(fact("optic_rx_dbm"), lanes[kind]);
            assert_string_equal(fact("optic_rx_limits"), "-10.0 -7.0 5.0 6.0");
            assert_string_equal(fact("optic_tx_limits"), "-6.0 -3.0 4.0 7.0");
            assert_string_equal(fact("optic_celsius_limits"), "-5.0 0.0 70.0 75.0");
        }
        put(kernel_path(0, "no_paging"), "");
    }
    plug_module(0, QSFP28, -1, false);
    open_probe(info, NULL);
    assert_string_equal(fact("optic_rx_limits"), "(none)");
}

static void loopback_is_read_from_the_real_kernel(void **state)
{
    (void)state;
    struct fs_error error;
    assert_int_equal(unsetenv("FAKE_KERNEL"), 0);
    struct fs_probe_host *host = fs_probe_host_create(NULL, NULL, &error);
    assert_non_null(host);
    port.info = (struct fs_port_info){.interface = "lo"};
    probe = fs_probe_open(host, &port.info, &error);
    fs_probe_host_destroy(host);
    take_inventory();
    uint64_t bytes;
    assert_true(fs_probe_traffic(probe, &bytes));
    assert_string_equal(sample(), "");
    assert_string_equal(fact("link_at_start"), "(none)");
    assert_true(fs_facts_number(&port.facts, "interface_mtu") > 0);
}

int run_inventory_tests(void)
{
    const struct CMUnitTest tests[] = {
        probe_test(a_healthy_card_has_few_facts),
        probe_test(a_slow_optic_costs_no_other_fact),
        probe_test(infiniband_rates_are_data_rates),
        probe_test(a_bond_sums_its_members_and_shows_their_bytes),
        probe_test(a_standby_or_dead_member_adds_no_speed),
        probe_test(a_port_with_no_gid_is_found_through_its_card),
        probe_test(the_second_look_records_what_changed),
        probe_test(a_narrow_bridge_is_named_and_made_up_links_are_not),
        probe_test(modules_of_each_kind_are_decoded),
        probe_test(loopback_is_read_from_the_real_kernel),
    };
    return cmocka_run_group_tests_name("inventory", tests, NULL, NULL);
}
