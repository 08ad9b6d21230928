#include "rails_cluster.h"

#include <stdio.h>

#define BY_SUBNET(...) assert_string_equal(match_cluster(NODES(__VA_ARGS__), NULL), "subnet")
#define BY_CABLE(...) assert_string_equal(match_cluster(NODES(__VA_ARGS__), NULL), "cable")
#define BY_ORDER(...) assert_string_equal(match_cluster(NODES(__VA_ARGS__), NULL), "pci-order")

static void a_subnet_per_rail_beats_names_and_places(void **state)
{
    (void)state;
    BY_SUBNET("18=10>1 40=9>0", "18=10>1 40=9>0");
    BY_SUBNET("18=1>0 40=2>1", "18=1>0 40=2>1", "18=2>1 40=1>0", "9a=2>1 c0=1>0");
    BY_SUBNET("18=1>0 40=2>1", "18=2>1 40=1>0");
    BY_SUBNET("0=1>0 0=2>1", "0=2>1 0=1>0", "0=1>0 0=2>1");
    BY_SUBNET("0=1>0", "0=1>0", "0=1>0");
}

static void one_subnet_goes_by_pci_order(void **state)
{
    (void)state;
    BY_ORDER("a0=1>1 9f=1>0", "18=1>0 40=1>1");
    BY_ORDER("0=1>0 0=1>1", "0=1>0 0=1>1");
    BY_ORDER("i3>0 i4>1 i5>2", "i4>0 i5>1 i6>2");
    BY_ORDER("18=2>2 19=1>0 40=2>3 41=1>1", "28=1>0 29=1>1 50=2>2 51=2>3");
    BY_ORDER("i18>0 i20!>- i21!>- i40>1 i41!>- i5e>2", "i19>0 i29>1 i30!>- i60>2");
}

static void routed_fabrics_go_by_pci_order(void **state)
{
    (void)state;
    BY_ORDER("18=4>0 40=3>1", "18=1>0 40=2>1");
    BY_ORDER("18=2>0 40=1>1", "18=2>0 40=1>1", "18=2>0 40=1>1", "18=3>0 40=4>1", "19=3>0 41=4>1");
    BY_ORDER("18=1>0 40=1>1", "18=1>0 40=1>1", "18=2>0 40=2>1");
    BY_ORDER("18=1>0", "18=1>0", "18=1>0", "18=2>0", "18=2>0");
    BY_ORDER("5=9>0 18=1>1 40=2>2", "5=9>0 18=3>1 40=4>2", "5=9>0 18=5>1 40=6>2");
}

static void a_missing_card_shifts_nothing(void **state)
{
    (void)state;
    BY_SUBNET("18=1>0 40=2>1 5e=3>2", "18=1>0 40=2>1 5e=3>2", "17=2>1 50=3>2");
    BY_SUBNET("18=1>0 40=2>1", "41=2>1 5e=3>2", "19=1>0 5f=3>2");
    BY_ORDER("i18>0 i40>1 i5e>2", "i40>1 i5e>2", "i40>1 i5e>2", "i18>0 i5e>2");
    BY_ORDER("i1>0 i2>1 i3>2 i4>3", "i1>0 i2>1 i3>2 i4>3", "i2>1 i3>2 i4>3 i9>-",
             "i1>0 i2>1 i3>2 i4>3 i9!>-");
    BY_ORDER("i1>0 i3>1 i5>2 i7>3", "i1>0 i3>1 i5>2 i7>3", "i1>0 i5>2 i6>- i7>3");
    BY_ORDER("i18>0 i40>1", "i18>0 i40>1", "i19>0 i41>1", "i41>1");
}

static void each_direct_cable_is_a_rail(void **state)
{
    (void)state;
    BY_CABLE("4=1>0 5=3>1", "4=2>2 5=1>0", "4=3>1 5=2>2");
    BY_CABLE("4=1>0 5=4>1", "4=1>0 5=2>2", "4=3>3 5=2>2", "4=3>3 5=4>1");
    BY_CABLE("4=1>0 5=3>1 6!>- 9=9>3", "4=2>2 5=1>0 6!>- 9=9>3", "4=3>1 5=2>2 6!>- 9=9>3");
    /* A cable that is out, and a wrong address at one end */
    BY_CABLE("4!>0 5=3>1", "4=2>2 5!>3", "4=3>1 5=2>2");
    BY_CABLE("4=7>0? 5=3>1", "4=2>2 5=1>3?", "4=3>1 5=2>2");
    /* Switches: routed leaves of two nodes, and three nodes with two ports down */
    BY_ORDER("4=1>0 5=2>1", "4=1>0 5=2>1", "4=3>0 5=4>1", "4=3>0 5=4>1");
    BY_SUBNET("4!>0 5=2>1", "4=1>0 5!>1", "4=1>0 5=2>1");
}

static void a_guess_is_set_aside(void **state)
{
    (void)state;
    BY_ORDER("i18=1>0 i40=1>1 i5e=1>2", "i18=1>0 i40=1>1 i5e=1>2", "i17=1>0? i50=1>1?");
    BY_ORDER("18=1>0 40=2>1", "18=3>0 40=4>1", "33=5>0?");
    BY_ORDER("18=1>0 40=1>1", "18=1>0 40=1>1", "33=1>0");
}

static void a_down_port_keeps_its_rail(void **state)
{
    (void)state;
    BY_SUBNET("18=1>0 40=2>1", "18=1>0 40=2>1", "18!>0 40=2>1", "19=1>0 41!>1");
    BY_SUBNET("0!>0 0=2>1", "0=1>0 0!>1", "0=1>0 0=2>1");
    BY_ORDER("18=1>0 40=2>1", "18=1>0 40!>1");
    BY_ORDER("i18>0 i40>1 i5e>2", "i18>0 i40>1 i5e>2", "i19>0 i41!>1 i5f>2");
}

static void spare_ports_get_no_rail(void **state)
{
    (void)state;
    BY_SUBNET("5!>- 18=1>0 40=2>1", "5!>- 18=1>0 40=2>1", "5!>- 40=2>1");
    BY_SUBNET("5=7>- 18=1>0", "18=1>0");
    BY_SUBNET("5=7>- 18=1>0", "5!>- 18=1>0", "5!>- 18=1>0");
    BY_ORDER("i5>- i18>0 i40>1", "i18>0 i40>1", "i19>0 i41>1");
    BY_ORDER("i18.1>0 i18.2!>- i40.1>1 i40.2!>-", "i18.1>0 i18.2!>- i40.1>1 i40.2!>-");
    assert_non_null(match_cluster(NODES("18=1>-"), NULL));
    assert_non_null(match_cluster(NODES(""), NULL));
}

static void link_layers_never_mix(void **state)
{
    (void)state;
    BY_ORDER("5=1>2 i18.2>1 i18.1>0", "i19.1>0 i19.2>1 60=1>2");
    BY_ORDER("i18>0 i40>1", "i18>0 i40>1", "18=1>- i40>1");
    BY_ORDER("i18>0", "i18>0", "18=1>1", "18=1>1");
}

static void a_wrong_address_is_a_setup_problem(void **state)
{
    (void)state;
    BY_SUBNET("18=1>0 40=2>1", "18=1>0 40=2>1", "18=1>0 40=7>1?");
    BY_SUBNET("18=1>0 40=2>1", "18=1>0 40=2>1", "18=2>0? 40=2>1");
    BY_SUBNET("18=1>0 40=2>1", "18=1>0 40=2>1", "19=7>0? 41=2>1");
    BY_SUBNET("18=1>0", "18=1>0", "18=7>0?");
}

static void the_largest_cluster_may_differ_on_every_node(void **state)
{
    (void)state;
    static char text[FS_MAX_NODES][160];
    static const char *nodes[FS_MAX_NODES + 1];
    for (int node = 0; node < FS_MAX_NODES; node++) {
        for (int rail = 0, length = 0; rail < 8; rail++)
            length += sprintf(text[node] + length, "%x=%d>%d ", 1 + rail * 8 + (node >> rail) % 7,
                              node * 8 + rail, rail);
        nodes[node] = text[node];
    }
    assert_string_equal(match_cluster(nodes, NULL), "pci-order");
}

int run_rail_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_subnet_per_rail_beats_names_and_places),
        cmocka_unit_test(one_subnet_goes_by_pci_order),
        cmocka_unit_test(routed_fabrics_go_by_pci_order),
        cmocka_unit_test(a_missing_card_shifts_nothing),
        cmocka_unit_test(each_direct_cable_is_a_rail),
        cmocka_unit_test(a_guess_is_set_aside),
        cmocka_unit_test(a_down_port_keeps_its_rail),
        cmocka_unit_test(spare_ports_get_no_rail),
        cmocka_unit_test(link_layers_never_mix),
        cmocka_unit_test(a_wrong_address_is_a_setup_problem),
        cmocka_unit_test(the_largest_cluster_may_differ_on_every_node),
        cmocka_unit_test(random_faults_never_cross_rails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
