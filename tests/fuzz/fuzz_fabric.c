#include "fuzz.h"

#include "base/array.h"
#include "base/text.h"
#include "topology/fabric_check.h"
#include "topology/fabric_file.h"
#include "topology/fabric_plan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"n0", "n1", "N2.example.org", "10.0.0.4"};
    static struct fs_paths paths = {.count = 1};
    struct fs_error error = {""};
    struct fs_run *run = fs_run_create(FS_COUNT(names), 1, &error);
    REQUIRE(run);
    for (size_t i = 0; i < FS_COUNT(names); i++) {
        FS_COPY(run->nodes[i].name, names[i]);
        run->ports[i].info.state = FS_PORT_OK;
    }
    paths.items[0] = as_file(data, size);
    bool applied = fs_fabric_apply(&paths, run, &error);
    REQUIRE(applied ? run->attachment_count > 0 || run->fabric.discovered : *error.text != '\0');
    struct fs_lesser_link *lesser = NULL;
    size_t count;
    REQUIRE(!applied || fs_fabric_lesser_links(&run->fabric, &lesser, &count));
    free(lesser);
    struct fs_miscablings wrong = {0};
    REQUIRE(!applied || fs_fabric_wrong_rails(&run->fabric, &wrong));
    if (applied)
        fs_fabric_compare(&run->fabric, &run->fabric, &wrong, &error);
    free(wrong.items);
    fs_run_destroy(run);
    return 0;
}
