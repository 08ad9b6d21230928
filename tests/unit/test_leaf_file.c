/* Which leaves a topology file gives a run's nodes and ports. */
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "topology/leaf_file.h"

/* n2's cards are enumerated the other way round. */
static struct fs_run *two_nodes_with_two_rails(void)
{
    struct fs_error error;
    struct fs_run *run = fs_run_create(2, 2, &error);
    assert_non_null(run);
    for (uint32_t node = 0; node < 2; node++) {
        snprintf(run->nodes[node].name, FS_NAME_SIZE, "n%u", node + 1);
        for (uint32_t rail = 0; rail < 2; rail++) {
            struct fs_port_info *port = &fs_run_port(run, node, rail)->info;
            snprintf(port->device, sizeof port->device, "mlx5_%u", rail ^ node);
            snprintf(port->interface, sizeof port->interface, "ib%u", rail ^ node);
        }
    }
    return run;
}

static bool apply(struct fs_run *run, const char *content, struct fs_error *error)
{
    char path[] = "topology-XXXXXX";
    int file = mkstemp(path);
    assert_true(file >= 0);
    assert_int_equal(write(file, content, strlen(content)), strlen(content));
    close(file);
    bool done = fs_topology_apply(path, run, error);
    remove(path);
    return done;
}

static void assert_attachments(const struct fs_run *run, const char *expected)
{
    char text[256] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    assert_non_null(stream);
    for (size_t i = 0; i < run->attachment_count; i++) {
        const struct fs_attachment *given = &run->attachments[i];
        fprintf(stream, "%s%s/%c=%s", i ? " " : "", run->nodes[given->node].name,
                given->rail == FS_ANY_RAIL ? '*' : '0' + given->rail, given->leaf);
    }
    fclose(stream);
    assert_string_equal(text, expected);
}

static void files_give_attachments(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"SwitchName=b Nodes=n[1-2]\nSwitchName=a Nodes=n1,n1\n", "n1/*=b n1/*=a n2/*=b"},
        {"SwitchName=a Nodes=n1\nSwitchName=unknown Nodes=n2\n", "n1/*=a"},
        {"SwitchName=unknown Nodes=n[1-2]\n", ""},
        {"node,rail,switch\nn[1-2],0,a\nn1,rail1,b\n", "n1/0=a n1/1=b n2/0=a"},
        {"node,device,switch\nn[1-2],mlx5_0:1,a\nn[1-2],ib1,b\nn1,mlx5_10,storage\n",
         "n1/0=a n1/1=b n2/1=a n2/0=b"},
        {"node,device,switch\nn1,eth0,a\nn1,eth1,b\nn1,eth2,b\n", "n1/*=a n1/*=b"},
        {"node,rail,switch\nn1,1,a\nn2,2,b\n", "n1/*=a n2/*=b"},
    };
    for (size_t i = 0; i < FS_COUNT(cases); i++) {
        struct fs_run *run = two_nodes_with_two_rails();
        struct fs_error error;
        assert_true(apply(run, cases[i][0], &error));
        assert_attachments(run, cases[i][1]);
        fs_run_destroy(run);
    }
}

static void a_newer_file_replaces_and_a_bad_one_changes_nothing(void **state)
{
    (void)state;
    static const char *const bad[][2] = {
        {"node,switch\nn1,a\nn1,b\n", "add a rail or device column"},
        {"node,rail,switch\nn1,0,a\nn1,0,b\n", "port 0 of node n1 is on switch a and on b"},
        {"node,rail,switch\nn1,1,a\nn1,2,b\n", "count the run's rails from 0"},
    };
    struct fs_run *run = two_nodes_with_two_rails();
    struct fs_error error;
    assert_true(apply(run, "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[1-2]\n", &error));
    assert_true(apply(run, "n1,c\n", &error));
    for (size_t i = 0; i < FS_COUNT(bad); i++) {
        assert_false(apply(run, bad[i][0], &error));
        assert_contains(error.text, bad[i][1]);
    }
    assert_attachments(run, "n2/*=a n2/*=b n1/*=c");
    assert_string_equal(run->nodes[0].leaf, "c");
    fs_run_destroy(run);
}

static void slurm_s_files_go_by_slurm_s_names(void **state)
{
    (void)state;
    struct fs_run *run = two_nodes_with_two_rails();
    FS_COPY(run->nodes[0].slurm_name, "n2");
    FS_COPY(run->nodes[1].slurm_name, "n3");
    struct fs_error error;
    assert_true(apply(run, "SwitchName=a Nodes=n2\nSwitchName=b Nodes=n3\n", &error));
    assert_attachments(run, "n1/*=a n2/*=b");
    assert_true(apply(run, "n1,c\nn2,d\n", &error));
    assert_attachments(run, "n1/*=c n2/*=d");
    fs_run_destroy(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_give_attachments),
        cmocka_unit_test(slurm_s_files_go_by_slurm_s_names),
        cmocka_unit_test(a_newer_file_replaces_and_a_bad_one_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
