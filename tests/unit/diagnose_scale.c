/* A run too large to read whole, whose counters lag and are stored out of step between ports. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/symptom.h"
#include "diagnose_cluster.h"

#define NODES 2048
#define STEPS 96
#define PAUSING 700
#define LOSSY 1500

static void add_counter(struct fs_step_result *result, uint32_t node, enum fs_signal signal,
                        uint32_t steps, uint64_t a_step)
{
    struct fs_counter counter = {.delta = {a_step * steps, (uint8_t)signal, FS_NO_PRIORITY, 0},
                                 .nanoseconds = steps * FS_SECOND,
                                 .first_step = result->step.id + 1 - steps,
                                 .last_step = result->step.id,
                                 .node = (uint16_t)node};
    assert_true(fs_step_result_add_counter(result, &counter));
}

static void add_step(struct fs_store *store, uint32_t step)
{
    struct fs_error error;
    struct fs_step_result result = {.step = {.id = step, .nanoseconds = FS_SECOND}};
    uint32_t mask = step + 1;
    for (uint32_t node = 0; node < NODES; node++) {
        struct fs_reading reading = {.src = (uint16_t)node, .dst = (uint16_t)(node ^ mask)};
        assert_true(fs_run_add_cell(cluster.run, step, &reading));
    }
    add_counter(&result, LOSSY, FS_SIGNAL_RETRANSMITS, 1, 500);
    add_counter(&result, LOSSY ^ mask, FS_SIGNAL_SEQUENCE_ERRORS, 1, 500);
    if (step % 6 == 5)
        add_counter(&result, PAUSING, FS_SIGNAL_PAUSE_TX_US, 6, 400000);
    assert_true(fs_run_add_step(cluster.run, &result, &error));
    assert_true(fs_store_add_step(store, cluster.run->id, &result, &error));
    fs_step_result_clear(&result);
}

static void a_sample_of_steps_finds_ports_that_no_finding_names(void **state)
{
    (void)state;
    struct fs_error error;
    cluster.run = fs_run_create(NODES, 1, &error);
    cluster.verdict = calloc(1, sizeof *cluster.verdict);
    struct fs_store *store = fs_store_open("sweep.db", FS_STORE_CREATE, &error);
    assert_true(cluster.run && cluster.verdict && store);
    for (uint32_t node = 0; node < NODES; node++) {
        FS_COPY(cluster.run->nodes[node].name, text_of("gpu%u", node));
        cluster.run->ports[node].info.state = FS_PORT_OK;
        cluster.run->ports[node].info.signals = FS_SIGNAL_BIT(FS_SIGNAL_COUNT) - 1;
    }
    assert_true(fs_store_begin(store, &error) && fs_store_add_run(store, cluster.run, &error));
    for (uint32_t step = 0; step < STEPS; step++)
        add_step(store, step);
    assert_true(fs_store_end(store, true, &error));
    assert_true(fs_examine_run(store, cluster.run, cluster.verdict, false, &error));
    fs_store_close(store);
    assert_int_equal(expect_kind("pausing", "slow-receiver")->node, PAUSING);
    assert_int_equal(expect_kind("lossy", "packet-loss")->node, LOSSY);
    assert_int_equal(cluster.verdict->finding_count, 2);
}

int run_scale_tests(void)
{
    const struct CMUnitTest tests[] = {
        cluster_test(a_sample_of_steps_finds_ports_that_no_finding_names),
    };
    return cmocka_run_group_tests_name("large runs", tests, NULL, NULL);
}
