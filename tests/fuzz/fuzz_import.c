/* Whatever import accepts must be a run that the store can write and read back. */
#include "fuzz.h"

#include <string.h>

#include "base/array.h"
#include "formats/importer.h"

static void check(const struct fs_import *import)
{
    const struct fs_run *run = import->run;
    struct fs_error error;
    for (uint32_t i = 0; i < run->node_count; i++)
        REQUIRE(fs_name_check(run->nodes[i].name, FS_NAME_SIZE, &error) &&
                fs_run_find_node(run, run->nodes[i].name) == (int)i);
    for (size_t i = 0; i < import->cell_count; i++) {
        const struct fs_imported_cell *cell = &import->cells[i];
        REQUIRE(cell->src < run->node_count && cell->dst < run->node_count);
        REQUIRE(cell->src != cell->dst && cell->rail < run->rail_count);
        REQUIRE(fs_status_has_rate(cell->status) == (cell->gbps >= 0));
        REQUIRE(!import->steps ||
                (cell->step < import->step_count && import->steps[cell->step].id));
        REQUIRE(i == 0 || cell[-1].step <= cell->step);
    }
}

static const char *hostfile(void)
{
    static const char hosts[] = "a\nb slots=8\nc\na.example.org\n";
    static char path[32];
    if (!*path) {
        int descriptor = memfd_create("hostfile", 0);
        REQUIRE(write(descriptor, hosts, sizeof hosts - 1) == sizeof hosts - 1);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    return path;
}

static void try_import(const char *path, const struct fs_import_options *options)
{
    struct fs_error error = {""};
    struct fs_import *import = fs_import_read(path, options, &error);
    if (import)
        check(import);
    else
        REQUIRE(*error.text);
    fs_import_destroy(import);
}

/* A folder of nccl-tests logs: the whole input, and the same cut short. */
static void try_as_folder(const uint8_t *data, size_t size)
{
    char folder[] = "/tmp/fabsweep-fuzz-XXXXXX", paths[2][sizeof folder + 8];
    REQUIRE(mkdtemp(folder));
    for (size_t i = 0; i < 2; i++) {
        snprintf(paths[i], sizeof paths[i], "%s/%zu.log", folder, i);
        FILE *file = fopen(paths[i], "we");
        size_t length = size - i * size / 8;
        REQUIRE(file && fwrite(data, 1, length, file) == length && fclose(file) == 0);
    }
    try_import(folder, &(struct fs_import_options){0});
    REQUIRE(unlink(paths[0]) == 0 && unlink(paths[1]) == 0 && rmdir(folder) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct fs_import_options choices[] = {
        {0},
        {.unit = "Gb/s", .latency_unit = "us", .repeats = true, .decimal = (int)(size % 3)},
        {.hostfile = hostfile(), .duplex = (int)(size % 4)},
        {.unit = "MB/s",
         .src_column = "2",
         .dst_column = "1",
         .rate_column = size % 2 ? "3" : NULL},
    };
    for (size_t i = 0; i < FS_COUNT(choices); i++)
        try_import(as_file(data, size), &choices[i]);
    if (memmem(data, size, "Rank", 4))
        try_as_folder(data, size);
    return 0;
}
