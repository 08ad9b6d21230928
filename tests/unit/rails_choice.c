#include "rails_cluster.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "rails/choice.h"

#define MOST_PORTS 32

/*
 * A node is a string of ports, each its Gb/s (0 for down) and then any of: c, it carries the
 * default route; n, the user named it; -, it must be left out. A port's PCI address is its
 * position.
 */
static void assert_choice(const char *const *nodes)
{
    struct fs_port ports[MOST_PORTS] = {0};
    struct fs_offered_port offered[MOST_PORTS];
    bool expected[MOST_PORTS] = {false};
    size_t count = 0;
    for (uint32_t node = 0; nodes[node]; node++) {
        char *text = (char *)nodes[node];
        for (unsigned position = 0; *text; position++, count++) {
            struct fs_port *port = &ports[count];
            port->info.link_gbps = (double)strtol(text, &text, 10);
            port->info.state = port->info.link_gbps > 0 ? FS_PORT_OK : FS_PORT_DOWN;
            snprintf(port->info.pci, sizeof port->info.pci, "0000:%02x:00.0", position);
            for (; *text && *text != ' '; text++) {
                expected[count] |= *text == '-';
                if (*text != '-')
                    assert_true(
                        fs_facts_set(&port->facts, *text == 'c' ? "carries" : "named", "yes"));
            }
            offered[count] = (struct fs_offered_port){node, port, NULL};
        }
    }
    assert_true(fs_ports_choose(offered, count));
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(offered[i].left_out != NULL, expected[i]);
        fs_facts_clear(&ports[i].facts);
    }
}

static void a_slower_port_that_carries_the_default_route_is_left_out(void **state)
{
    (void)state;
    assert_choice(NODES("400 100c-", "400 100c-"));
    assert_choice(NODES("400 100c-", "400 100c-", "400 0-", "400 100-", "400 100c-"));
    assert_choice(NODES("400 100c-", "400 100c-", "0 100c-"));
}

static void a_port_that_training_may_use_stays(void **state)
{
    (void)state;
    assert_choice(NODES("100c", "100c"));
    assert_choice(NODES("400 400c", "400 400c", "400 200c"));
    assert_choice(NODES("400 100cn", "400 100cn"));
    assert_choice(NODES("400 200", "400 200"));
}

int run_choice_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slower_port_that_carries_the_default_route_is_left_out),
        cmocka_unit_test(a_port_that_training_may_use_stays),
    };
    return cmocka_run_group_tests_name("choice", tests, NULL, NULL);
}
