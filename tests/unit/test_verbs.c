/* The verbs transport against a stand-in NIC, for what Soft-RoCE cannot show. */
#include "unit.h"

#include <sys/resource.h>

#include "base/array.h"
#include "base/clock.h"
#include "tests/standin/nic.h"
#include "verbs/link.h"

static struct bench bench;
static const struct fs_port_info *const port = &bench.list.ports[0].info;

static int set_up(void **state)
{
    (void)state;
    bench_init(&bench);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    bench_release(&bench);
    return nic.live_qps;
}

static void roce_qps_carry_the_settings_and_their_own_flow_labels(void **state)
{
    (void)state;
    bench.options.traffic_class = 106;
    bench.options.service_level = 3;
    assert_true(bench_prepare(&bench, 5000));
    bench.offer.bytes[offsetof(struct fs_verbs_offer, mtu)] = IBV_MTU_1024;
    assert_true(bench_connect(&bench));
    assert_int_equal(nic.live_qps, 8);
    assert_true(nic.access & IBV_ACCESS_RELAXED_ORDERING);
    assert_string_equal(port->address, "192.0.2.7");
    for (uint32_t i = 0; i < 8; i++) {
        const struct ibv_qp_attr *path = &nic.ready_to_receive[i];
        assert_int_equal(path->ah_attr.is_global, 1);
        assert_int_equal(path->ah_attr.grh.sgid_index, 5);
        assert_int_equal(path->ah_attr.grh.flow_label, 5000 + i);
        assert_int_equal(path->ah_attr.grh.traffic_class, 106);
        assert_int_equal(path->ah_attr.sl, 3);
        assert_int_equal(path->path_mtu, IBV_MTU_1024);
        assert_int_equal(nic.ready_to_send[i].timeout, 16);
    }
}

static void infiniband_connects_by_lid_without_ipoib(void **state)
{
    (void)state;
    nic.infiniband = true;
    bench.options.relaxed_ordering = false;
    assert_true(bench_connect(&bench));
    assert_int_equal(nic.ready_to_receive[0].ah_attr.is_global, 0);
    assert_int_equal(nic.ready_to_receive[0].ah_attr.dlid, 17);
    assert_false(nic.access & IBV_ACCESS_RELAXED_ORDERING);
    assert_string_equal(port->guid, "0xa000000000000042");
    assert_int_equal(port->lid, 17);
}

static void an_infiniband_virtual_function_gets_a_routing_header(void **state)
{
    (void)state;
    nic.infiniband = nic.needs_grh = true;
    assert_true(bench_connect(&bench));
    assert_int_equal(nic.ready_to_receive[0].ah_attr.is_global, 1);
}

static void ece_is_what_both_cards_have(void **state)
{
    (void)state;
    nic.ece_options = 0x30000006;
    assert_true(bench_prepare(&bench, 1));
    uint32_t theirs = 0x30000003;
    memcpy(bench.offer.bytes + offsetof(struct fs_verbs_offer, ece_options), &theirs,
           sizeof theirs);
    assert_true(bench_connect(&bench));
    for (uint32_t i = 0; i < 8; i++)
        assert_int_equal(nic.ece_in_force[i], 0x30000002);
    assert_string_equal(fs_facts_get(&bench.list.ports[0].facts, "ece"), "0x30000006");
}

static void a_link_goes_without_ece_that_is_off_or_refused(void **state)
{
    for (int refused = 0; refused < 2; refused++) {
        tear_down(state);
        set_up(state);
        nic.ece_options = 0x30000006;
        nic.refuses_ece = bench.options.ece = refused;
        assert_true(bench_connect(&bench));
        assert_int_equal(nic.ece_in_force[0], 0);
    }
}

static void no_two_qps_write_to_one_place_and_all_of_it_is_checked(void **state)
{
    static const int64_t qps_and_size[][2] = {{8, 0}, {3, 0},       {32, 0},
                                              {1, 0}, {4, 1 << 20}, {5, 5000}};
    for (size_t i = 0; i < FS_COUNT(qps_and_size); i++) {
        tear_down(state);
        set_up(state);
        bench.options.qps = qps_and_size[i][0];
        bench.options.size = qps_and_size[i][1];
        assert_true(bench_connect(&bench));
        bench_load(&bench, 1200);
        uint32_t writers = 0;
        for (size_t page = 0; page < NIC_PAGES; page++) {
            assert_true(__builtin_popcount(nic.page_writers[page]) <= 1);
            writers |= nic.page_writers[page];
        }
        assert_int_equal(__builtin_popcount(writers), bench.options.qps);
        assert_true(bench.link->checked_bytes >= 400000 && bench.link->corrupt_bytes == 0);
    }
}

static void a_card_that_is_left_out_is_not_opened(void **state)
{
    (void)state;
    bench.options.hca = "^nic0";
    assert_false(bench_open(&bench));
    assert_int_equal(nic.opened, 0);
}

static void one_dead_qp_among_working_ones_is_a_loss(void **state)
{
    (void)state;
    nic.dead_qps = 1 << 5;
    assert_true(bench_connect(&bench));
    bench_load(&bench, 1000);
    assert_true(bench.meter.latest.bytes > 0 && bench.link->lost_data);
    fs_meter_share(&bench.meter, bench.link->flows, bench.link->flow_count);
    for (uint32_t i = 0; i < 8; i++) {
        assert_int_equal(bench.link->flows[i].label, 1 + i);
        assert_int_equal(bench.link->flows[i].flags, i == 5 ? FS_FLOW_DIED : 0);
        assert_int_equal(bench.link->flows[i].bytes == 0, i == 5);
    }
}

static void dead_qps_that_hold_the_whole_first_window_starve_no_other(void **state)
{
    (void)state;
    nic.dead_qps = 0x1e;
    assert_true(bench_connect(&bench));
    bench_load(&bench, 1000);
    assert_true(nic.writes >= 1000);
    assert_true(bench.meter.flow_bytes[0][7] + bench.meter.flow_bytes[1][7] > 0);
}

static void a_link_that_has_stalled_is_given_no_more_writes(void **state)
{
    (void)state;
    nic.dead_qps = 0xff;
    assert_true(bench_connect(&bench));
    struct fs_wakeup never = {.descriptor = -1};
    fs_verbs_transport.arm(bench.link);
    fs_meter_start(&bench.meter, 0, fs_now());
    fs_verbs_transport.pump(bench.link, &bench.meter, &never, fs_now() + FS_MILLISECOND);
    uint64_t first_window = nic.writes;
    fs_verbs_transport.pump(bench.link, &bench.meter, &never, fs_now() + FS_SECOND);
    assert_true(first_window > 0);
    assert_in_range(nic.writes, first_window, 2 * first_window);
}

static void a_chosen_route_is_one_qp_on_the_lid_that_its_label_picks(void **state)
{
    (void)state;
    nic.infiniband = true;
    assert_true(bench_open(&bench));
    ((struct fs_verbs_endpoint *)bench.endpoint)->lmc = 2;
    struct fs_link_spec spec = {.flow_label = 7, .send = true, .chosen_route = true};
    bench.link = fs_verbs_transport.prepare(bench.endpoint, &spec, &bench.offer, &bench.error);
    assert_true(bench_connect(&bench));
    assert_int_equal(nic.live_qps, 1);
    assert_int_equal(nic.ready_to_receive[0].ah_attr.dlid, 17 + 3);
    assert_int_equal(nic.ready_to_receive[0].ah_attr.src_path_bits, 3);
}

static void librdmacm_without_an_address_says_what_to_use(void **state)
{
    (void)state;
    nic.infiniband = true;
    bench.options.connect = FS_CONNECT_RDMACM;
    assert_false(bench_open(&bench));
    assert_contains(port->detail, "--connect mpi");
}

static void a_device_without_rc_is_unsupported(void **state)
{
    (void)state;
    nic.lacks_rc = true;
    assert_false(bench_open(&bench));
    assert_int_equal(port->state, FS_PORT_UNUSABLE);
    assert_string_equal(port->cause, "no-rc");
}

static void a_low_memlock_limit_gives_both_sizes(void **state)
{
    (void)state;
    struct rlimit limit = {65536, 65536};
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
    nic.refuses_memory = true;
    assert_false(bench_open(&bench));
    assert_string_equal(port->cause, "memlock");
    assert_contains(port->detail, "needs 1.0 MiB");
    assert_contains(port->detail, "is 64 KiB");
}

static void a_pkey_past_the_table_is_refused(void **state)
{
    (void)state;
    bench.options.pkey = 4;
    assert_false(bench_open(&bench));
    assert_string_equal(port->cause, "no-pkey");
}

static void a_down_port_is_listed_as_down(void **state)
{
    (void)state;
    nic.port_down = true;
    assert_false(bench_open(&bench));
    assert_int_equal(port->state, FS_PORT_DOWN);
}

static void writes_are_chained_and_every_byte_is_metered(void **state)
{
    (void)state;
    bench.options.size = 64;
    assert_true(bench_connect(&bench));
    bench_load(&bench, 100000);
    assert_false(bench.link->broken);
    assert_false(nic.overflowed);
    assert_true(nic.posts * 8 < nic.writes && nic.signalled * 8 < nic.writes);
    assert_int_equal(bench.meter.latest.bytes + sizeof(uint64_t), nic.bytes);
    assert_int_equal(bench.link->checked_bytes, 512 * 1024);
    assert_int_equal(bench.link->corrupt_bytes, 0);
}

static void any_size_and_depth_stays_in_bounds_and_verifies(void **state)
{
    static const int64_t sizes[] = {0, 8, 1001, 4096, 300000, 1 << 20};
    static const int64_t depths[] = {1, 2, 7, 128};
    for (size_t i = 0; i < (size_t)6 * 4 * 2; i++) {
        tear_down(state);
        bench_init(&bench);
        bench.options.size = sizes[i % 6];
        bench.options.depth = depths[i / 6 % 4];
        bench.options.qps = 1 + (int64_t)(i * 7 % FS_MAX_QPS);
        bench.options.verify = i < 24 ? FS_VERIFY_SAMPLE : FS_VERIFY_FULL;
        assert_true(bench_connect(&bench));
        bench_load(&bench, 300);
        assert_false(bench.link->broken || nic.overflowed);
        assert_true(bench.link->checked_bytes > 0);
        assert_int_equal(bench.link->corrupt_bytes, 0);
        if (bench.options.verify == FS_VERIFY_FULL)
            assert_int_equal(bench.link->checked_bytes, bench.meter.latest.bytes);
    }
}

static void full_verification_catches_one_bit_in_an_early_write(void **state)
{
    (void)state;
    bench.options.verify = FS_VERIFY_FULL;
    nic.corrupt_write = 20;
    assert_true(bench_connect(&bench));
    bench_load(&bench, 3000);
    assert_int_equal(bench.link->corrupt_bytes, 1);
}

static void writes_that_never_landed_do_not_pass(void **state)
{
    (void)state;
    nic.moves_data = false;
    assert_true(bench_connect(&bench));
    bench_load(&bench, 300);
    assert_true(bench.link->corrupt_bytes > bench.link->checked_bytes / 2);
}

static void the_first_real_error_is_reported_and_the_qps_halt(void **state)
{
    (void)state;
    nic.failing_write = 2;
    assert_true(bench_connect(&bench));
    bench_load(&bench, 1000);
    assert_true(bench.link->broken && bench.link->answered && nic.halted);
    assert_contains(bench.link->failure.text, "status 12");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(roce_qps_carry_the_settings_and_their_own_flow_labels),
        TEST(infiniband_connects_by_lid_without_ipoib),
        TEST(an_infiniband_virtual_function_gets_a_routing_header),
        TEST(a_card_that_is_left_out_is_not_opened),
        TEST(ece_is_what_both_cards_have),
        TEST(a_link_goes_without_ece_that_is_off_or_refused),
        TEST(no_two_qps_write_to_one_place_and_all_of_it_is_checked),
        TEST(one_dead_qp_among_working_ones_is_a_loss),
        TEST(dead_qps_that_hold_the_whole_first_window_starve_no_other),
        TEST(a_link_that_has_stalled_is_given_no_more_writes),
        TEST(a_chosen_route_is_one_qp_on_the_lid_that_its_label_picks),
        TEST(librdmacm_without_an_address_says_what_to_use),
        TEST(a_device_without_rc_is_unsupported),
        TEST(a_low_memlock_limit_gives_both_sizes),
        TEST(a_pkey_past_the_table_is_refused),
        TEST(a_down_port_is_listed_as_down),
        TEST(writes_are_chained_and_every_byte_is_metered),
        TEST(any_size_and_depth_stays_in_bounds_and_verifies),
        TEST(full_verification_catches_one_bit_in_an_early_write),
        TEST(writes_that_never_landed_do_not_pass),
        TEST(the_first_real_error_is_reported_and_the_qps_halt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
