/* What format 2 adds comes back as it went in. */
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/random.h"
#include "store/flows.h"
#include "store/samples.h"

static struct fs_error error;
static struct fs_store *store;
static struct fs_run *run;

static int set_up(void **state)
{
    (void)state;
    store = fs_store_open("store.db", FS_STORE_CREATE, &error);
    run = fs_run_create(3, 2, &error);
    return !store || !run;
}

static int tear_down(void **state)
{
    (void)state;
    fs_run_destroy(run);
    fs_store_close(store);
    return unlink("store.db");
}

/* Each bit of the seed decides whether one field is other than usual. */
static struct fs_reading make_reading(uint64_t seed, struct fs_flow flows[FS_MAX_FLOWS])
{
    uint64_t bits = fs_mix(seed);
    struct fs_reading reading = {.dst = 1,
                                 .flow_label = bits & 1 ? 5000 : 0,
                                 .flow_count = (uint8_t)(seed % (FS_MAX_FLOWS + 1)),
                                 .flows = flows};
    for (uint32_t i = 0; i < reading.flow_count; i++) {
        uint64_t any = fs_mix(bits + i);
        uint32_t usual = reading.flow_label ? reading.flow_label + i : 0;
        flows[i] = (struct fs_flow){.bytes = any % 5 ? any >> seed % 64 >> any % 16 : 0,
                                    .label = bits & 2 ? (uint32_t)any : usual,
                                    .src_port = bits & 4 ? (uint16_t)any : 0,
                                    .dst_port = bits & 8 ? (uint16_t)(any >> 8) : 0,
                                    .src_path = bits & 16 ? (uint8_t)any : 0,
                                    .dst_path = bits & 32 ? (uint8_t)(any >> 8) : 0,
                                    .retransmits = bits & 64 ? (uint32_t)(any >> 3) : 0,
                                    .flags = bits & 128 ? any & 3 : 0};
    }
    return reading;
}

static bool check_flows(void *seen, uint32_t step, const struct fs_reading *got,
                        struct fs_error *unused)
{
    (void)unused;
    struct fs_flow flows[FS_MAX_FLOWS];
    struct fs_reading put = make_reading(2 * step + got->rail, flows);
    assert_int_equal(got->flow_count, put.flow_count);
    uint64_t largest = 0;
    for (size_t i = 0; i < put.flow_count; i++)
        largest = FS_MAX(largest, flows[i].bytes);
    for (size_t i = 0; i < put.flow_count; i++) {
        const struct fs_flow *a = &flows[i];
        const struct fs_flow *b = &got->flows[i];
        assert_true(FS_MAX(a->bytes, b->bytes) - FS_MIN(a->bytes, b->bytes) <= largest / 2048);
        assert_true(!a->bytes == !b->bytes && a->label == b->label && a->flags == b->flags);
        assert_true(a->src_port == b->src_port && a->dst_port == b->dst_port);
        assert_true(a->src_path == b->src_path && a->dst_path == b->dst_path);
        assert_int_equal(a->retransmits, b->retransmits);
    }
    ++*(size_t *)seen;
    return true;
}

static void flows_come_back_with_their_identity(void **state)
{
    (void)state;
    assert_true(fs_store_add_run(store, run, &error) && fs_store_begin(store, &error));
    for (uint32_t step = 0; step < 1000; step++) {
        struct fs_step_result result = {.step = {.id = step}};
        for (uint8_t rail = 0; rail < 2; rail++) {
            struct fs_flow flows[FS_MAX_FLOWS];
            struct fs_reading reading = make_reading(2 * step + rail, flows);
            reading.rail = rail;
            assert_true(fs_step_result_add_reading(&result, &reading));
        }
        assert_true(fs_store_add_step(store, run->id, &result, &error) &&
                    fs_run_add_step(run, &result, &error));
        fs_step_result_clear(&result);
    }
    size_t seen = 0;
    assert_true(fs_store_end(store, true, &error) &&
                fs_store_scan_flows(store, run, 10, UINT32_MAX, check_flows, &seen, &error));
    assert_int_equal(seen, 2 * 990);
}

static void usual_flows_are_small_and_a_cut_blob_is_refused(void **state)
{
    (void)state;
    struct fs_flow flows[FS_MAX_FLOWS];
    struct fs_reading reading = {.flow_label = 9, .flow_count = 8, .flows = flows};
    for (uint32_t i = 0; i < 8; i++)
        flows[i] = (struct fs_flow){.bytes = 625000000, .label = 9 + i};
    uint8_t packed[FS_PACKED_FLOWS_SIZE];
    assert_int_equal(fs_flows_pack(&reading, packed), 14);
    flows[3].flags = FS_FLOW_DIED;
    size_t length = fs_flows_pack(&reading, packed);
    for (size_t cut = 1; cut <= length + 1; cut++)
        assert_int_equal(fs_flows_unpack(packed, cut, &reading, flows), cut == 14 || cut == length);
}

static void lids_attachments_and_patterns_come_back(void **state)
{
    (void)state;
    fs_run_port(run, 1, 1)->info = (struct fs_port_info){.state = FS_PORT_OK, .lid = 48, .lmc = 2};
    strcpy(run->nodes[2].leaf, "labelled");
    assert_true(fs_run_attach(run, 0, 0, "stale") && fs_store_add_run(store, run, &error));
    fs_run_detach(run, 0);
    assert_true(fs_run_attach(run, 1, 1, "a") && fs_run_attach(run, 1, FS_ANY_RAIL, "b") &&
                fs_store_update_run(store, run, &error));
    struct fs_step_result result = {.step = {.pattern = FS_TRAFFIC_RING}};
    assert_true(fs_step_result_add_reading(&result, &(struct fs_reading){.dst = 1}) &&
                fs_store_add_step(store, run->id, &result, &error));
    fs_step_result_clear(&result);

    struct fs_run *loaded = fs_store_load_run(store, run->id, &error);
    assert_non_null(loaded);
    const struct fs_port_info *port = &fs_run_port(loaded, 1, 1)->info;
    assert_true(port->lid == 48 && port->lmc == 2);
    assert_true(loaded->steps[0].pattern == FS_TRAFFIC_RING && loaded->cell_count == 0);
    const struct fs_attachment expected[] = {
        {1, 1, "a"}, {1, FS_ANY_RAIL, "b"}, {2, FS_ANY_RAIL, "labelled"}};
    assert_int_equal(loaded->attachment_count, FS_COUNT(expected));
    for (size_t i = 0; i < FS_COUNT(expected); i++) {
        const struct fs_attachment *got = &loaded->attachments[i];
        assert_true(got->node == expected[i].node && got->rail == expected[i].rail);
        assert_string_equal(got->leaf, expected[i].leaf);
    }
    fs_run_destroy(loaded);
}

static struct fs_sample nth_sample(size_t n)
{
    size_t read = n / 7;
    return (struct fs_sample){.at = 100.5 + (double)read,
                              .value = (double)n - 0.25,
                              .seconds = 2,
                              .signal = FS_SWITCH_RX_DBM,
                              .number = (int8_t)(n % 7 - 1)};
}

static bool check_sample(void *seen, const struct fs_sample *got, struct fs_error *unused)
{
    (void)unused;
    struct fs_sample put = nth_sample((*(size_t *)seen)++);
    assert_true(got->at == put.at && got->value == put.value && got->seconds == put.seconds);
    assert_true(got->signal == put.signal && got->number == put.number);
    return true;
}

/* Enough of them that a scan lets go of its lock twice, in the middle of a read. */
static void a_switch_has_counters(void **state)
{
    (void)state;
    struct fs_watched put = {0}, got = {0};
    struct fs_samples samples = {0};
    assert_int_equal(fs_watched_add_switch(&put, "leaf'1"), 0);
    assert_int_equal(fs_watched_add_port(&put, 0, "Eth1/6"), 0);
    while (samples.count < 40000)
        assert_true(fs_samples_add(&samples, nth_sample(samples.count)));
    size_t seen = 0;
    assert_true(fs_store_add_run(store, run, &error) &&
                fs_store_add_samples(store, run->id, &put, &samples, &error) &&
                fs_store_load_watched(store, run->id, &got, &error) &&
                fs_store_scan_samples(store, run->id, &got, 0, check_sample, &seen, &error));
    assert_int_equal(seen, samples.count);
    assert_int_equal(fs_watched_find_port(&got, "LEAF'1", "Eth1/6"), 0);
    fs_watched_clear(&put);
    fs_watched_clear(&got);
    free(samples.items);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(flows_come_back_with_their_identity),
        TEST(usual_flows_are_small_and_a_cut_blob_is_refused),
        TEST(lids_attachments_and_patterns_come_back),
        TEST(a_switch_has_counters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
