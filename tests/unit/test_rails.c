/* Choosing ports and GIDs. Rails are in fabric_rails.c and fabric_rail_map.c. */
#include "rails_cluster.h"

#include "base/array.h"
#include "base/text.h"
#include "rails/cidr.h"
#include "rails/gid.h"
#include "rails/hca_filter.h"

static bool within(const char *range, const char *address)
{
    struct fs_cidr outer, inner;
    assert_true(fs_cidr_parse(range, &outer));
    assert_true(fs_cidr_parse(address, &inner));
    return fs_cidr_contains(&outer, inner.address);
}

static void ranges_hold_their_addresses(void **state)
{
    (void)state;
    assert_true(within("10.1.2.3/23", "10.1.3.255"));
    assert_false(within("10.1.2.3/23", "10.1.4.0"));
    assert_true(within("0.0.0.0/0", "::ffff:192.0.2.1"));
    assert_false(within("0.0.0.0/0", "fd00::1"));
    assert_true(within("fd00::/7", "fc00::1"));
    assert_false(within("10.0.0.1", "10.0.0.0"));
    const char *bad[] = {"", "eth0", "10.0.0.0/", "10.0.0.0/33", "::/129", "10.0.0.0/-1", "::/8x"};
    for (size_t i = 0; i < FS_COUNT(bad); i++)
        assert_false(fs_cidr_parse(bad[i], &(struct fs_cidr){0}));
}

static void names_are_prefixes_unless_exact(void **state)
{
    (void)state;
    assert_true(fs_hca_filter_selects(NULL, "mlx5_1", 1));
    assert_true(fs_hca_filter_selects("mlx5_1", "mlx5_11", 1));
    assert_false(fs_hca_filter_selects("=mlx5_1", "mlx5_11", 1));
    assert_true(fs_hca_filter_selects("^=mlx5_0,mlx5_1", "mlx5_11", 1));
    assert_false(fs_hca_filter_selects("^mlx5_0,mlx5_1", "mlx5_11", 1));
    assert_false(fs_hca_filter_selects("mlx5_0:2,mlx5_1", "mlx5_0", 1));
    assert_true(fs_hca_filter_selects("mlx5_0::3:1", "mlx5_0", 2));

    assert_true(fs_hca_filter_overreaches("mlx5_0,mlx5_1:1", "mlx5_1", "mlx5_11"));
    assert_false(fs_hca_filter_overreaches("=mlx5_1", "mlx5_1", "mlx5_11"));
    assert_false(fs_hca_filter_overreaches("mlx5", "mlx5_1", "mlx5_11"));
    assert_false(fs_hca_filter_overreaches("mlx5_1,mlx5_11", "mlx5_1", "mlx5_11"));
}

static void malformed_filters_are_refused(void **state)
{
    (void)state;
    struct fs_error error;
    assert_true(fs_hca_filter_check("^=mlx5_0:1:0:0,mlx5_1,", &error));
    const char *bad[] = {"=^mlx5_0", "mlx5_0,^mlx5_1", "mlx5_0:x", ":1", "^", "a:1:2:3:4"};
    for (size_t i = 0; i < FS_COUNT(bad); i++)
        assert_false(fs_hca_filter_check(bad[i], &error));
}

static struct fs_gid gid(uint32_t index, const char *address, const char *type)
{
    struct fs_gid made = {.index = index};
    struct fs_cidr parsed;
    assert_true(fs_cidr_parse(address, &parsed));
    memcpy(made.bytes, parsed.address, sizeof made.bytes);
    FS_COPY(made.type, type);
    return made;
}

static int64_t chosen(const struct fs_gid *table, size_t count, struct fs_gid_preference preference)
{
    const struct fs_gid *found = fs_gid_choose(table, count, &preference, &last_error);
    return found ? (int64_t)found->index : -1;
}

static void gids_are_chosen_by_type_and_family(void **state)
{
    (void)state;
    struct fs_gid host[] = {gid(0, "fe80::1", "RoCE v1"),  gid(1, "fe80::1", "RoCE v2"),
                            gid(2, "10.0.0.1", "RoCE v1"), gid(3, "10.0.0.1", "RoCE v2"),
                            gid(5, "fd00::1", "RoCE v2"),  gid(7, "10.9.0.1", "RoCE v2")};
    assert_int_equal(chosen(host, 6, (struct fs_gid_preference){-1, false, NULL, 2}), 3);
    assert_int_equal(chosen(host, 6, (struct fs_gid_preference){-1, false, NULL, 1}), 2);
    assert_int_equal(chosen(host, 6, (struct fs_gid_preference){-1, true, NULL, 2}), 5);
    assert_int_equal(chosen(host, 6, (struct fs_gid_preference){-1, false, "10.9.0.0/16", 2}), 7);
    assert_int_equal(chosen(host, 6, (struct fs_gid_preference){1, false, NULL, 2}), 1);
    assert_int_equal(chosen(host, 2, (struct fs_gid_preference){-1, false, NULL, 2}), -1);
    assert_contains(last_error.text, "holds 0: fe80::1 RoCE v1, 1: fe80::1 RoCE v2");

    struct fs_gid infiniband[] = {gid(0, "fe80::2", "InfiniBand")};
    assert_int_equal(chosen(infiniband, 1, (struct fs_gid_preference){3, false, NULL, 2}), 0);
}

static void a_pod_skips_the_slots_that_it_cannot_see(void **state)
{
    (void)state;
    struct fs_gid pod[] = {gid(3, "::", ""), gid(6, "10.0.0.9", "RoCE v1"),
                           gid(7, "10.0.0.9", "RoCE v2")};
    assert_int_equal(chosen(pod, 3, (struct fs_gid_preference){-1, false, NULL, 2}), 7);
    assert_int_equal(chosen(pod, 3, (struct fs_gid_preference){3, false, NULL, 2}), -1);
    assert_contains(last_error.text, "no GID at index 3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_hold_their_addresses),
        cmocka_unit_test(names_are_prefixes_unless_exact),
        cmocka_unit_test(malformed_filters_are_refused),
        cmocka_unit_test(gids_are_chosen_by_type_and_family),
        cmocka_unit_test(a_pod_skips_the_slots_that_it_cannot_see),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) + run_rail_tests() + run_rail_map_tests() +
           run_choice_tests();
}
