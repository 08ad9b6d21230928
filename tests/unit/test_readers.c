/* Host lists, and how often history cries wolf. */
#include "unit.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/random.h"
#include "history/history.h"
#include "store/prune.h"
#include "text/hostlist.h"

static void host_lists_expand_and_fold(void **state)
{
    (void)state;
    static const struct {
        const char *text, *last, *folded;
        size_t count;
    } cases[] = {
        {"gpu[001-128,200],login1", "login1", "gpu[001-128,200],login1", 130},
        {"n[8-11] n[098-101]", "n101", "n[8-11,098-101]", 8},
        {"r[1-2]n[01-02]-ib", "r2n02-ib", "r1n01-ib,r1n02-ib,r2n01-ib,r2n02-ib", 4},
        {" a,,b\n", "b", "a,b", 2},
    };
    for (size_t i = 0; i < FS_COUNT(cases); i++) {
        struct fs_hostlist list = {0};
        struct fs_error error;
        assert_true(fs_hostlist_expand(&list, cases[i].text, &error));
        assert_int_equal(list.count, cases[i].count);
        assert_string_equal(list.names[list.count - 1], cases[i].last);
        char folded[64] = "";
        FILE *stream = fmemopen(folded, sizeof folded, "w");
        fs_hostlist_print((const char *const *)list.names, list.count, stream);
        fclose(stream);
        assert_string_equal(folded, cases[i].folded);
        fs_hostlist_clear(&list);
    }
}

static void a_bad_host_list_adds_nothing(void **state)
{
    (void)state;
    static const char *const bad[] = {"a,n[1-", "n]",     "n[]",      "n[1,]",  "n[3-1]",
                                      "n[a-c]", "n[[1]]", "n[1-2-3]", "a\x01z", "n[1-999][1-999]"};
    for (size_t i = 0; i < FS_COUNT(bad); i++) {
        struct fs_hostlist list = {0};
        struct fs_error error;
        assert_false(fs_hostlist_expand(&list, bad[i], &error));
        assert_contains(error.text, "host list '");
        assert_int_equal(list.count, 0);
        fs_hostlist_clear(&list);
    }
}

static double normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(1 - fs_random_unit(seed)));
    return radius * cos(2 * M_PI * fs_random_unit(seed));
}

enum {
    PORTS = 2000,
    FAILING = 20,
};

/* The first ports lose 10% of their rate and gain 30 times the errors, over the last four runs. */
static void fill(struct fs_history *history, double noise, uint64_t seed)
{
    size_t runs = history->run_count;
    for (size_t run = 0; run < runs; run++)
        history->runs[run] = (struct fs_history_run){.finished = true, .seconds = 100};
    for (size_t port = 0; port < PORTS; port++) {
        struct fs_track *track = &history->tracks[port];
        *track = (struct fs_track){.current = true,
                                   .values = calloc(FS_FIGURE_COUNT * runs, sizeof(float))};
        assert_non_null(track->values);
        double errors = pow(10, 1 + 5 * fs_random_unit(&seed));
        for (size_t run = 0; run < runs; run++) {
            double wear = port < FAILING ? fmax(0, (double)run + 5 - (double)runs) / 4 : 0;
            fs_track_series(history, track, FS_FIGURE_TX)[run] =
                (float)(390 * (1 - 0.1 * wear) * (1 + noise * normal(&seed)));
            fs_track_series(history, track, FS_FIGURE_FEC_BITS)[run] =
                (float)(errors * pow(30, wear) * exp(30 * noise * normal(&seed)));
            fs_track_series(history, track, FS_FIGURE_CRC)[run] =
                (float)fs_random_below(&seed, 4) / 100;
        }
    }
}

/* Sets how many failing ports were flagged for both faults, and returns how many sound ones were.
 */
static size_t judge(size_t runs, double noise, size_t *found)
{
    struct fs_history history = {.runs = calloc(runs, sizeof *history.runs),
                                 .run_count = runs,
                                 .tracks = calloc(PORTS, sizeof *history.tracks),
                                 .track_count = PORTS,
                                 .fabric.values = calloc(FS_FIGURE_COUNT * runs, sizeof(float))};
    assert_true(history.runs && history.tracks && history.fabric.values);
    fill(&history, noise, runs);
    assert_true(fs_history_judge(&history, 5));
    size_t alarms = history.fabric.worsens != 0;
    *found = 0;
    for (size_t port = 0; port < PORTS; port++) {
        unsigned worsens = history.tracks[port].worsens;
        *found += port < FAILING && worsens == (1U << FS_FIGURE_TX | 1U << FS_FIGURE_FEC_BITS);
        alarms += port >= FAILING && worsens;
    }
    fs_history_clear(&history);
    return alarms;
}

static void wear_is_flagged_and_noise_is_not(void **state)
{
    (void)state;
    static const size_t lengths[] = {3, 5, 10, 20};
    static const double noises[] = {0.005, 0.02, 0.08};
    size_t found;
    for (size_t i = 0; i < FS_COUNT(lengths); i++)
        for (size_t k = 0; k < FS_COUNT(noises); k++)
            assert_int_equal(judge(lengths[i], noises[k], &found), 0);
    judge(20, 0.005, &found);
    assert_int_equal(found, FAILING);
}

static bool unexpected_reading(void *context, uint32_t step, const struct fs_reading *reading,
                               struct fs_error *error)
{
    (void)context;
    (void)reading;
    return FS_FAIL(error, "a reading in step %u", step);
}

static void a_run_that_is_pruned_under_a_reader_is_an_error(void **state)
{
    (void)state;
    struct fs_error error;
    struct fs_store *store = fs_store_open("pruned.db", FS_STORE_CREATE, &error);
    struct fs_run *run = fs_run_create(2, 1, &error);
    assert_true(store && run && fs_store_add_run(store, run, &error));
    assert_true(fs_store_scan_readings(store, run, unexpected_reading, NULL, &error));
    assert_true(fs_store_remove_run(store, run->id, &error));
    assert_false(fs_store_scan_readings(store, run, unexpected_reading, NULL, &error));
    assert_contains(error.text, "was removed");
    fs_run_destroy(run);
    fs_store_close(store);
    remove("pruned.db");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_lists_expand_and_fold),
        cmocka_unit_test(a_bad_host_list_adds_nothing),
        cmocka_unit_test(wear_is_flagged_and_noise_is_not),
        cmocka_unit_test(a_run_that_is_pruned_under_a_reader_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
