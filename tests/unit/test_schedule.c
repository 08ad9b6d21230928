#include <stdlib.h>

#include "evidence/chance.h"
#include "plan/schedule.h"
#include "unit.h"

static void check_schedule(uint32_t nodes)
{
    struct fs_schedule *schedule = fs_schedule_create(nodes);
    bool *met = calloc((size_t)nodes * nodes, sizeof *met);
    uint32_t *last_round = calloc(nodes, sizeof *last_round);
    struct fs_pair *pairs = calloc(nodes / 2, sizeof *pairs);
    assert_true(schedule && met && last_round && pairs);
    uint32_t rounds = fs_schedule_rounds(schedule);
    size_t total = 0;
    size_t faults = 0;
    for (uint32_t round = 0; round < rounds; round++) {
        size_t count = fs_schedule_pairs(schedule, round, pairs);
        uint32_t offset = fs_schedule_offset(schedule, round);
        for (const struct fs_pair *pair = pairs; pair < pairs + count; pair++) {
            faults += pair->a == pair->b || met[pair->a * nodes + pair->b];
            faults += last_round[pair->a] > round || last_round[pair->b] > round;
            faults += offset && pair->b != (pair->a + offset) % nodes;
            met[pair->a * nodes + pair->b] = met[pair->b * nodes + pair->a] = true;
            last_round[pair->a] = last_round[pair->b] = round + 1;
        }
        total += count;
    }
    assert_int_equal(faults, 0);
    assert_int_equal(total, (size_t)nodes * (nodes - 1) / 2);
    assert_in_range(rounds, nodes - 1, (102 * nodes + 500) / 100);
    fs_schedule_destroy(schedule);
    free(met);
    free(last_round);
    free(pairs);
}

static void every_pair_once_and_no_node_twice_in_a_round(void **state)
{
    (void)state;
    for (uint32_t nodes = 2; nodes <= 300; nodes++)
        check_schedule(nodes);
    check_schedule(1155); /* rich in odd factors, so most of its cycles leave an edge over */
}

static void chance_follows_the_binomial_tail(void **state)
{
    (void)state;
    /* Nine or more heads in ten tosses: 11 in 1,024. */
    assert_true(fs_beyond_chance(9, 10, 0.5, 0.0110));
    assert_false(fs_beyond_chance(9, 10, 0.5, 0.0107));
    assert_false(fs_beyond_chance(1, 10, 0.5, 0.9));
    assert_false(fs_beyond_chance(0, 0, 0.5, 0.9));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_once_and_no_node_twice_in_a_round),
        cmocka_unit_test(chance_follows_the_binomial_tail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
