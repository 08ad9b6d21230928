#include "rails_cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *match_by_map(const char *text, const char *const *nodes)
{
    char path[] = "rail-map-XXXXXX";
    int file = mkstemp(path);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
    const char *method = match_cluster(nodes, path);
    unlink(path);
    return method;
}

static void the_most_exact_row_wins(void **state)
{
    (void)state;
    const char *map = "*,mlx5_0,1\n*,mlx5_1:1,0\ngpu[1,3-9],mlx5_2,0\nGPU2,eth0,2\n";
    const char *const *nodes = NODES("1>1 2>0 3>-", "1>1 2>- 3>0", "1>2 2.2>-");
    assert_string_equal(match_by_map(map, nodes), "map");
    assert_non_null(match_by_map("*,mlx5_0,0\nfirst,mlx5_1,1\n", NODES("1>0 2>1", "1>0 2>-")));
}

static void a_spreadsheet_reads_like_a_clean_map(void **state)
{
    (void)state;
    const char *map = "\xef\xbb\xbfRails of hall 2\r\n\r\nNode;Device;Rail\r\n\"*\"; mlx5_1 ;0\r\n";
    assert_non_null(match_by_map(map, NODES("1>- 2>0", "1>- 2!>0")));
}

static void a_port_in_the_wrong_mode_is_set_aside(void **state)
{
    (void)state;
    assert_non_null(match_by_map("* mlx5_0 0\n", NODES("i1>0", "i1>0", "1>0?")));
}

static void assert_refused(const char *map, const char *message)
{
    assert_null(match_by_map(map, NODES("1>0 2>1", "1>0 2>1")));
    assert_contains(last_error.text, message);
}

static void a_bad_map_names_its_line(void **state)
{
    (void)state;
    assert_refused("*,mlx5_0,0\n*,mlx5_1,32\n", "line 2: \"32\" is not a rail");
    assert_refused("*,mlx5_0,0\n*,mlx5_1:0,1\n", "line 2: \"mlx5_1:0\" is not");
    assert_refused("*,mlx5_0,0\n*,mlx5_1\n", "line 2: expected");
    assert_refused("*,mlx5_0,0\n*,mlx5_0,1\n", "line 2: line 1 already puts");
    assert_refused("*,mlx5_0,0\n*,mlx5_1,0\n", "two ports on rail 0");
    assert_refused("gpu,mlx5_0,0\n", "names no port");
    assert_refused("hello\n", "no row of");
}

int run_rail_map_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_most_exact_row_wins),
        cmocka_unit_test(a_spreadsheet_reads_like_a_clean_map),
        cmocka_unit_test(a_port_in_the_wrong_mode_is_set_aside),
        cmocka_unit_test(a_bad_map_names_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
