#include "fuzz.h"

#include "base/array.h"
#include "base/text.h"
#include "text/names.h"
#include "topology/leaf_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"gpu01", "gpu02:1", "GPU03.example.org", "10.0.0.4"};
    struct fs_error error = {""};
    struct fs_run *run = fs_run_create(FS_COUNT(names), 1, &error);
    REQUIRE(run);
    for (size_t i = 0; i < FS_COUNT(names); i++)
        FS_COPY(run->nodes[i].name, names[i]);
    bool applied = fs_topology_apply(as_file(data, size), run, &error);
    REQUIRE(applied || *error.text);
    bool placed = false;
    for (size_t i = 0; i < FS_COUNT(names); i++)
        placed |= fs_name_check(run->nodes[i].leaf, sizeof run->nodes[i].leaf, &error);
    REQUIRE(applied || !placed);
    REQUIRE(placed == (run->attachment_count > 0));
    fs_run_destroy(run);
    return 0;
}
