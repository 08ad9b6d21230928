/* Causes that come from the inventory, and from how cells ended. */
#include "base/text.h"
#include "diagnose_cluster.h"

static void set_fact(int node, const char *name, const char *value)
{
    assert_true(fs_facts_set(&cluster.run->ports[node].facts, name, "%s", value));
}

static void no_evidence_leaves_the_cause_empty(void **state)
{
    (void)state;
    build_cluster(6);
    put("sys/class/infiniband/mlx5_2/fw_ver", "28.40.1000\n");
    plug_module(ODD, CMIS, -1, true);
    sweep(halve_odd);
    assert_string_equal(expect_only(FS_STRAGGLERS, "")->part,
                        "mlx5_2 port 1, eth2, PCI 0000:12:00.0, optic serial SN2?");
    assert_contains(verdict_text(), "firmware 28.40.1000, other nodes 28.39.1002");
}

static void harmless_differences_are_one_note_each(void **state)
{
    (void)state;
    build_cluster(6);
    for (int node = 0; node < 6; node++) {
        put(kernel_path(node, "denied"), "");
        if (node < 2)
            put(text_of("sys/class/infiniband/mlx5_%d/fw_ver", node), "28.40.1000\n");
    }
    sweep(NULL);
    expect_healthy();
    assert_int_equal(cluster.verdict->finding_count, 2);
    assert_int_equal(expect_kind("differs", "")->member_count, 2);
    assert_contains(expect_kind("optics-unread", "")->summary, "CAP_NET_ADMIN: 6 ports");
}

static void hidden_counters_are_a_note_with_the_remedy(void **state)
{
    (void)state;
    build_cluster(4);
    assert_int_equal(rename(port_path(ODD, "hw_counters"), "elsewhere"), 0);
    sweep(NULL);
    expect_healthy();
    assert_contains(expect_kind("counters-unavailable", "")->next_step, "--sysfs-root");
}

static void pcie_downtrained(void **state)
{
    (void)state;
    build_cluster(6);
    put(pci_path(ODD, "current_link_width"), "8\n");
    sweep(halve_odd);
    assert_contains(expect_only(FS_STRAGGLERS, "pcie-downtrained")->next_step, "reseat");
    assert_contains(verdict_text(), "PCIe 32 GT/s x8 (252 Gb/s), other nodes 32 GT/s x16");
}

static void not_pcie_downtrained_where_every_slot_is_slower(void **state)
{
    (void)state;
    build_cluster(6);
    for (int node = 0; node < 6; node++)
        put(pci_path(node, "max_link_speed"), "64.0 GT/s PCIe\n");
    sweep(halve_odd);
    expect_only(FS_STRAGGLERS, "");
}

static void halve_all(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    slow_down(reading, 0.5);
}

static void pcie_downtrained_everywhere_explains_a_slow_cluster(void **state)
{
    (void)state;
    build_cluster(4);
    for (int node = 0; node < 4; node++)
        put(pci_path(node, "current_link_speed"), "16.0 GT/s PCIe\n");
    sweep(halve_all);
    expect_kind("under-line-rate", "pcie-downtrained");
}

static void link_speed(void **state)
{
    (void)state;
    build_cluster(6);
    put(net_path(ODD, "speed"), "200000\n");
    sweep(halve_odd);
    assert_int_equal(cluster.verdict->findings[0].node, ODD);
    assert_string_equal(fs_finding_cause(cluster.verdict->findings), "link-speed");
    assert_contains(verdict_text(), "link 200 Gb/s, other nodes 400 Gb/s");
}

static void halve_first_three(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    if (reading->src < 3 || reading->dst < 3)
        slow_down(reading, 0.5);
}

static void not_link_speed_for_a_whole_class_of_slower_ports(void **state)
{
    (void)state;
    build_cluster(8);
    for (int node = 0; node < 3; node++)
        put(net_path(node, "speed"), "200000\n");
    sweep(halve_first_three);
    expect_healthy();
    assert_int_equal(expect_kind("slow-link", "")->member_count, 3);
}

static void not_link_speed_for_a_bond_member_that_is_unused_everywhere(void **state)
{
    (void)state;
    build_cluster(4);
    for (int node = 0; node < 4; node++)
        set_fact(node, "members_down", "eth9");
    sweep(NULL);
    expect_healthy();
    assert_int_equal(expect_kind("member-down", "")->member_count, 4);
}

static void bad_optic_by_default_limits(void **state)
{
    (void)state;
    build_cluster(4);
    plug_module(ODD, QSFP28, -12.5, false);
    sweep(NULL);
    expect_only(FS_SUSPECTS, "bad-optic");
    assert_contains(verdict_text(), "lane 2: receive power -12.5 dBm, under the default alarm");
}

static void bad_optic_by_the_modules_limits(void **state)
{
    (void)state;
    build_cluster(6);
    plug_module(ODD, CMIS, -10.5, true);
    sweep(halve_odd);
    assert_contains(expect_only(FS_STRAGGLERS, "bad-optic")->part, "optic serial SN2");
}

static void not_bad_optic_within_its_limits_or_with_unused_lanes(void **state)
{
    (void)state;
    build_cluster(4);
    plug_module(0, CMIS, 4.5, true);
    plug_module(1, QSFP28, -40, false);
    plug_module(ODD, QSFP28, -9, false);
    sweep(NULL);
    expect_healthy();
    assert_int_equal(expect_kind("optic", "")->member_count, 1);
}

static void odd_counts_crc_errors(struct fs_reading *reading, const struct fs_step *step)
{
    halve_odd(reading, step);
    if (reading->dst == ODD)
        count(ODD, "rx_crc_errors_phy", 900);
}

static void fec_mismatch(void **state)
{
    (void)state;
    build_cluster(6);
    put(kernel_path(ODD, "fec"), "4");
    sweep(odd_counts_crc_errors);
    expect_only(FS_STRAGGLERS, "fec-mismatch");
    assert_contains(verdict_text(), "FEC off, other nodes RS");
}

static void not_fec_mismatch_without_errors(void **state)
{
    (void)state;
    build_cluster(6);
    put(kernel_path(ODD, "fec"), "4");
    sweep(halve_odd);
    expect_only(FS_STRAGGLERS, "");
}

static void not_fec_mismatch_in_the_peers_mode(void **state)
{
    (void)state;
    build_cluster(6);
    sweep(odd_counts_crc_errors);
    expect_only(FS_STRAGGLERS, "bad-optic");
}

static void big_writes_to_odd_vanish(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    if (reading->dst == ODD) {
        break_off(reading, FS_STATUS_STALLED);
        count(reading->src, "local_ack_timeout_err", 56);
    }
}

static void mtu_black_hole(void **state)
{
    (void)state;
    build_cluster(4);
    sweep(big_writes_to_odd_vanish);
    expect_only(FS_STRAGGLERS, "mtu-black-hole");
    assert_contains(verdict_text(), "MTU 4096");
}

static void not_mtu_black_hole_nor_loss_nor_gid_when_nothing_passes(void **state)
{
    (void)state;
    build_cluster(4);
    sweep(cut_off_odd);
    assert_true(!(expect_only(FS_STRAGGLERS, "")->gbps >= 0));
}

static void gid_mismatch(void **state)
{
    (void)state;
    build_cluster(4);
    set_fact(ODD, "gid_type", "RoCE v1");
    FS_COPY(cluster.run->ports[ODD].info.address, "fe80::1");
    sweep(cut_off_odd);
    expect_only(FS_STRAGGLERS, "gid-mismatch");
    assert_contains(verdict_text(), "GID RoCE v1 link-local, other nodes RoCE v2 IPv4");
}

static void not_gid_mismatch_for_different_indices(void **state)
{
    (void)state;
    build_cluster(4);
    for (int node = 0; node < 4; node++)
        set_fact(node, "gid_index", node == ODD ? "7" : "3");
    sweep(NULL);
    assert_int_equal(cluster.verdict->finding_count, 0);
}

static void odd_corrupts(struct fs_reading *reading, const struct fs_step *step)
{
    (void)step;
    if (reading->src == ODD)
        reading->status = FS_STATUS_CORRUPT;
}

static void corruption(void **state)
{
    (void)state;
    build_cluster(6);
    put(pci_path(ODD, "current_link_width"), "8\n");
    sweep(odd_corrupts);
    assert_contains(expect_only(FS_STRAGGLERS, "corruption")->next_step, "--verify full");
}

static void node_0_corrupts_and_odd_is_slow(struct fs_reading *reading, const struct fs_step *step)
{
    halve_odd(reading, step);
    if (reading->src == 0)
        reading->status = FS_STATUS_CORRUPT;
}

static void not_corruption_for_the_partner_of_a_corrupting_port(void **state)
{
    (void)state;
    build_cluster(8);
    sweep(node_0_corrupts_and_odd_is_slow);
    assert_int_equal(expect_kind("slow", "")->node, ODD);
    assert_int_equal(expect_kind("corrupting", "corruption")->node, 0);
}

static void odd_goes_down(struct fs_reading *reading, const struct fs_step *step)
{
    if (step->id == 0)
        return;
    if (step->id == 1 && reading->src == ODD) {
        put(port_path(ODD, "state"), "1: DOWN\n");
        count(ODD, "link_down_events_phy", 1);
    }
    cut_off_odd(reading, step);
}

static void port_down_in_mid_run(void **state)
{
    (void)state;
    build_cluster(6);
    sweep(odd_goes_down);
    expect_only(FS_STRAGGLERS, "port-down");
}

static void port_down_from_the_start(void **state)
{
    (void)state;
    build_cluster(4);
    put(port_path(ODD, "state"), "1: DOWN\n");
    cluster.run->ports[ODD].info.state = FS_PORT_DOWN;
    plug_module(ODD, SFP, -40, true);
    sweep(NULL);
    expect_only(FS_SETUP, "port-down");
    assert_contains(verdict_text(), "no light");
}

static void odd_books_aer_errors(struct fs_reading *reading, const struct fs_step *step)
{
    (void)reading, (void)step;
    put(pci_path(ODD, "aer_dev_nonfatal"), "TOTAL_ERR_NONFATAL 4\n");
}

static void only_new_uncorrectable_pcie_errors_make_a_suspect(void **state)
{
    (void)state;
    build_cluster(4);
    put(pci_path(0, "aer_dev_nonfatal"), "TOTAL_ERR_NONFATAL 9\n");
    put(pci_path(ODD, "aer_dev_nonfatal"), "TOTAL_ERR_NONFATAL 1\n");
    sweep(odd_books_aer_errors);
    assert_contains(expect_only(FS_SUSPECTS, "")->summary, "during the run: 3");
}

int run_setup_cause_tests(void)
{
    const struct CMUnitTest tests[] = {
        cluster_test(no_evidence_leaves_the_cause_empty),
        cluster_test(harmless_differences_are_one_note_each),
        cluster_test(hidden_counters_are_a_note_with_the_remedy),
        cluster_test(pcie_downtrained),
        cluster_test(not_pcie_downtrained_where_every_slot_is_slower),
        cluster_test(pcie_downtrained_everywhere_explains_a_slow_cluster),
        cluster_test(link_speed),
        cluster_test(not_link_speed_for_a_whole_class_of_slower_ports),
        cluster_test(not_link_speed_for_a_bond_member_that_is_unused_everywhere),
        cluster_test(bad_optic_by_default_limits),
        cluster_test(bad_optic_by_the_modules_limits),
        cluster_test(not_bad_optic_within_its_limits_or_with_unused_lanes),
        cluster_test(fec_mismatch),
        cluster_test(not_fec_mismatch_without_errors),
        cluster_test(not_fec_mismatch_in_the_peers_mode),
        cluster_test(mtu_black_hole),
        cluster_test(not_mtu_black_hole_nor_loss_nor_gid_when_nothing_passes),
        cluster_test(gid_mismatch),
        cluster_test(not_gid_mismatch_for_different_indices),
        cluster_test(corruption),
        cluster_test(not_corruption_for_the_partner_of_a_corrupting_port),
        cluster_test(port_down_in_mid_run),
        cluster_test(port_down_from_the_start),
        cluster_test(only_new_uncorrectable_pcie_errors_make_a_suspect),
    };
    return cmocka_run_group_tests_name("set-up causes", tests, NULL, NULL);
}
