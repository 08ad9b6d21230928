/* Options, text, quantiles and the store. */
#include "unit.h"

#include <math.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/options.h"
#include "base/random.h"
#include "base/text.h"
#include "store/writer.h"

static struct fs_error error;

struct values {
    int64_t size;
    double time;
    int colour;
    bool flag;
};

static const struct fs_option options[] = {
    {"size", FS_OPTION_BYTES, offsetof(struct values, size), "N", "", 1, 1 << 20, .fallback = "-1",
     .environment = "TEST_SIZE"},
    {"time", FS_OPTION_SECONDS, offsetof(struct values, time), "T", "", 1, .max = 3600},
    {"colour", FS_OPTION_CHOICE, offsetof(struct values, colour), "red|green", .help = ""},
    {"flag", FS_OPTION_FLAG, offsetof(struct values, flag), .help = ""},
    {0},
};

static bool parse(struct values *values, char *first, char *second)
{
    static const struct fs_option_group groups[] = {{"Options", options, 0}, {0}};
    static const struct fs_command command = {.usage = "test", .groups = groups};
    char *words[] = {"test", first, second};
    struct fs_arguments arguments;
    *values = (struct values){0};
    return fs_options_parse(&command, second ? 3 : 2, words, values, &arguments, &error);
}

static void options_take_units_and_refuse_the_rest(void **state)
{
    (void)state;
    struct values values;
    assert_true(parse(&values, "--size=64K", "--time=1.5m"));
    assert_true(values.size == 65536 && values.time == 90);
    assert_true(parse(&values, "--colour", "GREEN"));
    assert_true(values.colour == 1 && values.size == -1);
    char *wrong[] = {"--size=0",    "--size=1.5", "--size=2M", "--size=nan", "--time=5x",
                     "--colour=re", "--flag=1",   "--siz=1",   "--time",     "stray"};
    for (size_t i = 0; i < FS_COUNT(wrong); i++)
        assert_false(parse(&values, wrong[i], NULL));
}

static void a_flag_overrides_even_a_bad_variable(void **state)
{
    (void)state;
    struct values values;
    setenv("TEST_SIZE", "lots", 1);
    assert_false(parse(&values, "--flag", NULL));
    assert_contains(error.text, "TEST_SIZE");
    assert_true(parse(&values, "--size", "9"));
    setenv("TEST_SIZE", "0x10", 1);
    assert_true(parse(&values, "--flag", NULL) && values.size == 16);
    unsetenv("TEST_SIZE");
}

static void text_sorts_naturally_and_is_cut_between_characters(void **state)
{
    (void)state;
    const char *ordered[] = {"gpu", "gpu02", "gpu2", "gpu2a", "gpu10", "gpu10-2", "gpu10-11", "h1"};
    for (size_t i = 0; i < FS_COUNT(ordered); i++)
        for (size_t k = 0; k < FS_COUNT(ordered); k++)
            assert_int_equal(fs_natural_compare(ordered[i], ordered[k]) < 0, i < k);
    char cut[6];
    FS_COPY(cut, "\xe8\x8a\x82\xe7\x82\xb9");
    assert_string_equal(cut, "\xe8\x8a\x82");
}

static void a_quantile_has_its_rank_among_any_values(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t count = 1; count < 200; count++) {
        float values[200];
        for (size_t i = 0; i < count; i++)
            values[i] = (float)fs_random_below(&seed, 20);
        double quantile = fs_random_unit(&seed);
        float found = fs_quantile(values, count, quantile);
        size_t below = 0;
        size_t up_to = 0;
        for (size_t i = 0; i < count; i++) {
            below += values[i] < found;
            up_to += values[i] <= found;
        }
        assert_in_range(lround(quantile * (double)(count - 1)), below, up_to - 1);
    }
}

static struct fs_store *store_with_run(const char *path, struct fs_run **run)
{
    unlink(path);
    struct fs_store *store = fs_store_open(path, FS_STORE_CREATE, &error);
    *run = fs_run_create(2, 1, &error);
    assert_true(store && *run);
    FS_COPY((*run)->nodes[0].name, "a'; DROP TABLE cells; --");
    FS_COPY((*run)->nodes[1].name, "b");
    assert_true(fs_store_add_run(store, *run, &error));
    return store;
}

static void steps_come_back_with_failures_kept_apart_from_zero(void **state)
{
    (void)state;
    struct fs_run *run;
    struct fs_store *store = store_with_run("core.db", &run);
    struct fs_writer *writer = fs_writer_start(store, run->id, &error);
    for (uint32_t step = 0; step < 1500; step++) {
        struct fs_step_result result = {.step = {.id = step}};
        struct fs_reading failed = {.src = 1, .status = FS_STATUS_FAILED, .error = "cut"};
        struct fs_reading good = {.dst = 1, .bytes = step, .nanoseconds = 8, .slowest_bps = -1};
        assert_true(fs_step_result_add_reading(&result, &failed) &&
                    fs_step_result_add_reading(&result, &good) &&
                    fs_writer_add_step(writer, &result, &error));
    }
    assert_true(fs_writer_finish(writer, &error));
    struct fs_run *loaded = fs_store_load_run(store, FS_NEWEST_RUN, &error);
    assert_non_null(loaded);
    assert_string_equal(loaded->nodes[0].name, run->nodes[0].name);
    assert_int_equal(loaded->cell_count, 3000);
    for (size_t i = 0; i < 3000; i += 2) {
        assert_true(loaded->cells[i].gbps == (float)i / 2 && isnan(loaded->cells[i].slowest_gbps));
        assert_true(isnan(loaded->cells[i + 1].gbps));
        assert_string_equal(fs_run_cell_error(loaded, &loaded->cells[i + 1]), "cut");
    }
    fs_run_destroy(loaded);
    fs_run_destroy(run);
    fs_store_close(store);
    unlink("core.db");
}

static void execute(const char *path, const char *sql)
{
    sqlite3 *db;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static void a_writer_whose_run_was_taken_over_adds_nothing(void **state)
{
    (void)state;
    struct fs_run *run;
    struct fs_store *store = store_with_run("fenced.db", &run);
    execute("fenced.db", "UPDATE runs SET writer = writer / 2 + 1");
    struct fs_step_result result = {0};
    assert_false(fs_store_add_step(store, run->id, &result, &error));
    assert_contains(error.text, "was resumed");
    assert_true(fs_store_claim_run(store, run->id, &error));
    assert_true(fs_store_add_step(store, run->id, &result, &error));

    execute("fenced.db", "INSERT INTO cells (run, step, rail, src, dst, status, flags) "
                         "VALUES (1, 0, 0, 0, 9, 0, 0)");
    assert_null(fs_store_load_run(store, run->id, &error));
    assert_contains(error.text, "damaged");
    fs_run_destroy(run);
    fs_store_close(store);
    unlink("fenced.db");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_take_units_and_refuse_the_rest),
        cmocka_unit_test(a_flag_overrides_even_a_bad_variable),
        cmocka_unit_test(text_sorts_naturally_and_is_cut_between_characters),
        cmocka_unit_test(a_quantile_has_its_rank_among_any_values),
        cmocka_unit_test(steps_come_back_with_failures_kept_apart_from_zero),
        cmocka_unit_test(a_writer_whose_run_was_taken_over_adds_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
