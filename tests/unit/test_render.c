/* Merging, counters, comparison and the terminal's heatmap. Pictures are tested end to end. */
#include "unit.h"

#include <math.h>
#include <pty.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "render/counters.h"
#include "render/render.h"
#include "render/timeline.h"

#define FULL_RATE 400.0F

/* Step t - 1 pairs each node with node ^ t, so `nodes` is a power of two. */
static struct fs_run *make_run(uint32_t nodes, uint32_t rails, uint32_t steps)
{
    struct fs_error error;
    struct fs_run *run = fs_run_create(nodes, rails, &error);
    assert_non_null(run);
    run->finished = true;
    for (uint32_t node = 0; node < nodes; node++) {
        snprintf(run->nodes[node].name, FS_NAME_SIZE, "n%u", node);
        for (uint32_t rail = 0; rail < rails; rail++)
            fs_run_port(run, node, rail)->info.state = FS_PORT_OK;
    }
    for (uint32_t step = 0; step < steps; step++) {
        struct fs_step_result result = {.step = {.id = step, .nanoseconds = FS_SECOND}};
        assert_true(fs_run_add_step(run, &result, &error));
        for (uint32_t port = 0; port < nodes * rails; port++) {
            struct fs_reading reading = {.bytes = 50,
                                         .nanoseconds = 1,
                                         .src = (uint16_t)(port % nodes),
                                         .dst = (uint16_t)(port % nodes ^ (step + 1)),
                                         .rail = (uint8_t)(port / nodes)};
            assert_true(fs_run_add_cell(run, step, &reading));
        }
    }
    return run;
}

static struct fs_scene *scene_of(const struct fs_run *run)
{
    struct fs_scene *scene = fs_scene_create(run, NULL);
    assert_non_null(scene);
    return scene;
}

static struct fs_grid bandwidth_of(struct fs_run *run, uint32_t max_tiles, bool by_port)
{
    struct fs_scene *scene = scene_of(run);
    struct fs_heatmap map;
    assert_true(fs_heatmap_bandwidth(&map, scene, max_tiles, by_port));
    fs_scene_destroy(scene);
    fs_run_destroy(run);
    return map.grid;
}

static void fail_cell(struct fs_cell *cell)
{
    cell->status = FS_STATUS_UNREACHABLE;
    cell->gbps = NAN;
}

static void nodes_go_by_leaf_then_naturally(void **state)
{
    (void)state;
    static const char *const nodes[][2] = {
        {"g10.lab", "sw10"}, {"g1.lab", ""}, {"g9.lab", "sw10"}, {"g20.lab", "sw9"}};
    struct fs_run *run = make_run(4, 1, 0);
    for (size_t i = 0; i < FS_COUNT(nodes); i++) {
        FS_COPY(run->nodes[i].name, nodes[i][0]);
        FS_COPY(run->nodes[i].leaf, nodes[i][1]);
    }
    struct fs_scene *scene = scene_of(run);
    assert_memory_equal(scene->node_at, ((uint32_t[]){3, 2, 0, 1}), 4 * sizeof(uint32_t));
    char name[FS_NAME_SIZE];
    fs_scene_name(scene, 0, name);
    assert_string_equal(name, "g10");
    fs_scene_destroy(scene);
    fs_run_destroy(run);
}

static void one_slow_direction_survives_merging_and_scatter_does_not(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int round = 0; round < 8; round++) {
        uint32_t bad = fs_random_below(&random, 256);
        bool sending = round % 2;
        struct fs_run *run = make_run(256, 1, 255);
        for (struct fs_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
            if (fs_random_unit(&random) < 0.1)
                cell->gbps = FULL_RATE / 2;
            if ((sending ? cell->src : cell->dst) == bad)
                cell->gbps = fminf(cell->gbps, 0.7F * FULL_RATE);
        }
        struct fs_grid grid = bandwidth_of(run, 16, false);
        assert_int_equal(grid.span, 16);
        for (uint32_t i = 0; i < fs_grid_size(&grid); i++)
            if ((sending ? i / 16 : i % 16) == bad / 16)
                assert_true(grid.tiles[i].value < 0.76 * FULL_RATE);
            else
                assert_true(grid.tiles[i].value > 0.9 * FULL_RATE);
        free(grid.tiles);
    }
}

static void a_port_that_was_given_up_on_marks_its_whole_row(void **state)
{
    (void)state;
    struct fs_run *run = make_run(64, 1, 63);
    size_t kept = 0;
    for (size_t i = 0; i < run->cell_count; i++) {
        struct fs_cell cell = run->cells[i];
        if (cell.src == 20)
            fail_cell(&cell);
        if (cell.src != 20 || cell.step < 3)
            run->cells[kept++] = cell;
    }
    run->cell_count = kept;
    struct fs_grid grid = bandwidth_of(run, 8, false);
    for (uint32_t i = 0; i < fs_grid_size(&grid); i++)
        assert_int_equal(grid.tiles[i].mark, i / 8 == 20 / 8 ? FS_MARK_FAILED : FS_MARK_VALUE);
    free(grid.tiles);
}

static void by_port_a_slow_node_does_not_taint_its_partners(void **state)
{
    (void)state;
    struct fs_run *run = make_run(4096, 1, 4);
    assert_true(fs_too_sparse(run, run->cell_count));
    for (size_t i = 0; i < run->cell_count; i++)
        if (run->cells[i].dst == 3000)
            run->cells[i].gbps = 100;
    struct fs_grid grid = bandwidth_of(run, 256, true);
    for (uint32_t i = 0; i < fs_grid_size(&grid); i++)
        assert_true(grid.tiles[i].value == (i == 2 * 3000 + FS_RX ? 100 : FULL_RATE));
    free(grid.tiles);
}

/* Node 3 has no pause counters; the others have those of received pauses. */
static struct fs_heatmap pfc_after(struct fs_counter counter)
{
    struct fs_run *run = make_run(4, 1, 3);
    for (uint32_t node = 0; node < 3; node++)
        run->ports[node].info.signals = FS_SIGNAL_BIT(FS_SIGNAL_PAUSE_RX_FRAMES);
    struct fs_scene *scene = scene_of(run);
    struct fs_counter_maps *counters = fs_counter_maps_create(scene);
    struct fs_heatmaps maps = {0};
    assert_true(fs_counter_maps_add(counters, &counter));
    assert_true(fs_counter_maps_finish(counters, &maps));
    assert_int_equal(maps.count, 1);
    fs_counter_maps_destroy(counters);
    fs_scene_destroy(scene);
    fs_run_destroy(run);
    return maps.items[0];
}

static const struct fs_counter pauses = {
    .delta = {900, FS_SIGNAL_PAUSE_RX_FRAMES, 3, FS_DELTA_COUNTED},
    .nanoseconds = FS_SECOND,
    .first_step = 1,
    .last_step = 1,
    .node = 0};

static void a_counter_of_one_step_lands_on_its_pair(void **state)
{
    (void)state;
    struct fs_grid grid = pfc_after(pauses).grid;
    assert_false(grid.by_port);
    for (uint32_t i = 0; i < 16; i++) {
        enum fs_mark off_diagonal = i / 4 == 3 ? FS_MARK_UNAVAILABLE : FS_MARK_VALUE;
        assert_int_equal(grid.tiles[i].mark, i / 4 == i % 4 ? FS_MARK_DIAGONAL : off_diagonal);
        assert_true(grid.tiles[i].value == (i == 2 ? 900 : 0));
    }
    free(grid.tiles);
}

static void a_counter_of_several_steps_stays_with_its_port(void **state)
{
    (void)state;
    struct fs_counter ranged = pauses;
    ranged.first_step = 0;
    struct fs_grid grid = pfc_after(ranged).grid;
    assert_true(grid.by_port);
    assert_true(fs_grid_tile(&grid, 0, 0, FS_TX)->value == 300);
    assert_int_equal(fs_grid_tile(&grid, 0, 0, FS_RX)->mark, FS_MARK_UNAVAILABLE);
    assert_int_equal(fs_grid_tile(&grid, 0, 1, FS_TX)->mark, FS_MARK_VALUE);
    assert_int_equal(fs_grid_tile(&grid, 0, 3, FS_TX)->mark, FS_MARK_UNAVAILABLE);
    free(grid.tiles);
}

static void a_saturated_counter_is_not_zero(void **state)
{
    (void)state;
    struct fs_counter saturated = pauses;
    saturated.delta.state = FS_DELTA_SATURATED;
    struct fs_grid grid = pfc_after(saturated).grid;
    assert_int_equal(fs_grid_tile(&grid, 0, 0, 2)->mark, FS_MARK_UNAVAILABLE);
    assert_int_equal(fs_grid_tile(&grid, 0, 0, 1)->mark, FS_MARK_VALUE);
    free(grid.tiles);
}

static void a_full_timeline_keeps_totals_and_favours_flagged_ports(void **state)
{
    (void)state;
    struct fs_run *run = make_run(128, 1, 127);
    struct fs_scene *scene = scene_of(run);
    scene->flags[fs_port_side(run, 5, 0, FS_RX)] = FS_FLAG_STRAGGLER;
    struct fs_timeline timeline;
    assert_true(fs_timeline_init(&timeline, scene, 1000));
    for (size_t i = 0; i < run->cell_count; i++) {
        struct fs_counter counter = pauses;
        counter.node = run->cells[i].src;
        counter.first_step = counter.last_step = run->cells[i].step;
        assert_true(fs_timeline_add(&timeline, &counter));
    }
    uint64_t totals[128] = {0};
    size_t flagged_rows = 0;
    for (size_t i = 0; i < timeline.count; i++) {
        totals[timeline.rows[i].node] += timeline.rows[i].delta.value;
        flagged_rows += timeline.rows[i].node == 5;
    }
    assert_in_range(timeline.count, 500, 1000);
    assert_int_equal(flagged_rows, 127);
    for (size_t node = 0; node < 128; node++)
        assert_int_equal(totals[node], 127 * pauses.delta.value);
    fs_timeline_clear(&timeline);
    fs_scene_destroy(scene);
    fs_run_destroy(run);
}

/* The later run lost its first card everywhere, and numbers its nodes the other way round. */
static void a_comparison_follows_names_and_guids(void **state)
{
    (void)state;
    struct fs_run *before = make_run(4, 2, 3);
    struct fs_run *after = make_run(4, 1, 3);
    for (uint32_t node = 0; node < 4; node++) {
        FS_COPY(after->nodes[node].name, before->nodes[3 - node].name);
        FS_COPY(fs_run_port(before, node, 0)->info.guid, "lost");
        FS_COPY(fs_run_port(before, node, 1)->info.guid, "kept");
        FS_COPY(fs_run_port(after, node, 0)->info.guid, "kept");
    }
    for (struct fs_cell *cell = before->cells; cell < before->cells + before->cell_count; cell++)
        if (cell->rail == 0 || cell->src == 1)
            cell->gbps = cell->rail == 0 ? 1 : 320;
        else if (cell->src == 2)
            fail_cell(cell);
    struct fs_scene *scene = scene_of(after);
    struct fs_heatmap map;
    assert_true(fs_heatmap_change(&map, before, scene));
    static const float by_sender[] = {0, 25, 100, 0};
    for (uint32_t i = 0; i < 16; i++)
        if (i / 4 != i % 4) {
            assert_int_equal(map.grid.tiles[i].mark, FS_MARK_VALUE);
            assert_float_equal(map.grid.tiles[i].value, by_sender[i / 4], 0.01);
        }
    free(map.grid.tiles);
    fs_scene_destroy(scene);
    fs_run_destroy(after);
    fs_run_destroy(before);
}

static void a_pipe_gets_plain_lines_that_fit(void **state)
{
    (void)state;
    struct fs_run *run = make_run(64, 8, 63);
    FS_COPY(run->nodes[0].name, "\033[2Jn0");
    for (size_t i = 0; i < run->cell_count; i++)
        if (run->cells[i].src == 9 && run->cells[i].rail == 7)
            run->cells[i].gbps = 40;
    for (int width = 40; width <= 200; width += 20) {
        char *text;
        size_t size;
        struct fs_error error;
        char columns[16];
        snprintf(columns, sizeof columns, "%d", width);
        setenv("COLUMNS", columns, 1);
        FILE *stream = open_memstream(&text, &size);
        assert_true(fs_render_terminal(run, NULL, stream, &error));
        fclose(stream);
        assert_null(strchr(text, '\033'));
        assert_contains(text, " ################\n");
        for (const char *line = text; *line; line += strcspn(line, "\n") + 1)
            assert_in_range(strcspn(line, "\n"), 1, width);
        free(text);
    }
    fs_run_destroy(run);
}

static bool terminal_gets_colour(void)
{
    int near;
    int far;
    char text[4096] = "";
    struct fs_error error;
    struct fs_run *run = make_run(2, 1, 1);
    assert_int_equal(openpty(&near, &far, NULL, NULL, NULL), 0);
    FILE *stream = fdopen(far, "w");
    assert_true(fs_render_terminal(run, NULL, stream, &error));
    fclose(stream);
    ssize_t got;
    for (size_t used = 0; (got = read(near, text + used, sizeof text - 1 - used)) > 0;)
        used += (size_t)got;
    close(near);
    fs_run_destroy(run);
    assert_contains(text, "rail 0");
    return strchr(text, '\033') != NULL;
}

static void a_terminal_gets_colour_unless_refused(void **state)
{
    (void)state;
    setenv("TERM", "xterm", 1);
    unsetenv("NO_COLOR");
    assert_true(terminal_gets_colour());
    setenv("NO_COLOR", "1", 1);
    assert_false(terminal_gets_colour());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_go_by_leaf_then_naturally),
        cmocka_unit_test(one_slow_direction_survives_merging_and_scatter_does_not),
        cmocka_unit_test(a_port_that_was_given_up_on_marks_its_whole_row),
        cmocka_unit_test(by_port_a_slow_node_does_not_taint_its_partners),
        cmocka_unit_test(a_counter_of_one_step_lands_on_its_pair),
        cmocka_unit_test(a_counter_of_several_steps_stays_with_its_port),
        cmocka_unit_test(a_saturated_counter_is_not_zero),
        cmocka_unit_test(a_full_timeline_keeps_totals_and_favours_flagged_ports),
        cmocka_unit_test(a_comparison_follows_names_and_guids),
        cmocka_unit_test(a_pipe_gets_plain_lines_that_fit),
        cmocka_unit_test(a_terminal_gets_colour_unless_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
