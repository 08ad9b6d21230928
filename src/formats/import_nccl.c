/* Logs of nccl-tests, each of one pair of hosts: choosing the test and the size that compare. */
#include <errno.h>
#include <fts.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/import_nccl_log.h"
#include "formats/importer.h"

#define MAX_LOG_SIZE (UINT64_C(1) << 30)
#define MAX_FILES 500000
#define MAX_TEST_NAMES 64
#define PREFERRED_TEST "sendrecv"
#define UNNAMED "unnamed"

/* Files that gave no reading for one reason: how many, and the first. */
struct left_out {
    size_t count;
    char first[256];
};

struct logs {
    struct fs_nccl_tests tests;
    struct left_out not_logs, not_pairs, without_result;
};

static void leave_out(struct left_out *left_out, const char *path)
{
    if (left_out->count++ == 0)
        FS_COPY(left_out->first, path);
}

static bool say_left_out(struct fs_import *import, const struct left_out *left_out,
                         const char *topic, struct fs_error *error)
{
    return left_out->count == 0 ||
           FS_IMPORT_SAY(import, error, topic, "%zu, such as %s", left_out->count, left_out->first);
}

static bool is_pair(const struct fs_nccl_test *test)
{
    return test->host_count == 2;
}

static bool same_log_and_pair(const struct fs_nccl_test *a, const struct fs_nccl_test *b)
{
    return a->file == b->file && strcasecmp(a->hosts[0], b->hosts[0]) == 0 &&
           strcasecmp(a->hosts[1], b->hosts[1]) == 0;
}

/* Tests that nothing names are called by their place in the log: unnamed, unnamed2. */
static void name_the_unnamed(struct fs_nccl_tests *tests)
{
    unsigned place = 0;
    for (size_t i = 0; i < tests->count; i++) {
        struct fs_nccl_test *test = &tests->items[i];
        place = i > 0 && same_log_and_pair(test, test - 1) ? place + 1 : 1;
        if (!*test->name && place == 1)
            FS_COPY(test->name, UNNAMED);
        else if (!*test->name)
            snprintf(test->name, sizeof test->name, UNNAMED "%u", place);
    }
}

struct test_names {
    const char *names[MAX_TEST_NAMES];
    size_t uses[MAX_TEST_NAMES];
    size_t count;
    char joined[400];
};

static void count_names(const struct fs_nccl_tests *tests, struct test_names *found)
{
    for (size_t i = 0; i < tests->count; i++) {
        const char *name = tests->items[i].name;
        int at = fs_name_index(found->names, found->count, name);
        if (!is_pair(&tests->items[i]) || (at < 0 && found->count == MAX_TEST_NAMES))
            continue;
        if (at < 0) {
            size_t used = strlen(found->joined);
            snprintf(found->joined + used, sizeof found->joined - used, "%s%s", used ? ", " : "",
                     name);
            at = (int)found->count++;
            found->names[at] = name;
        }
        found->uses[at]++;
    }
}

/* sendrecv measures the pair most directly, unless most logs lack it. */
static const char *choose_test(const struct fs_import *import, const struct test_names *found,
                               struct fs_error *error)
{
    char wanted[32];
    fs_nccl_test_name(import->options->test ? import->options->test : PREFERRED_TEST, wanted);
    int chosen = fs_name_index(found->names, found->count, wanted);
    if (import->options->test) {
        if (chosen < 0)
            fs_error_set(error, "--test %s is none of the logs' tests: %s", wanted, found->joined);
        return chosen < 0 ? NULL : found->names[chosen];
    }
    size_t commonest = 0;
    for (size_t i = 0; i < found->count; i++)
        if (found->uses[i] > found->uses[commonest])
            commonest = i;
    if (chosen >= 0 && 2 * found->uses[chosen] >= found->uses[commonest])
        return found->names[chosen];
    if (fs_name_index(found->names, found->count, UNNAMED "2") < 0)
        return found->names[commonest];
    fs_error_set(error,
                 "a log holds several tests and does not name them; give --test with one of: %s",
                 found->joined);
    return NULL;
}

static double largest_size(const struct fs_nccl_test *test)
{
    double largest = 0;
    for (size_t i = 0; i < test->size_count; i++)
        largest = FS_MAX(largest, test->sizes[i].bytes);
    return largest;
}

static int compare_sizes(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Rates compare only at one size: the largest that at least half of the finished tests reached. */
static bool choose_size(const struct fs_nccl_tests *tests, const char *name, double *size,
                        struct fs_error *error)
{
    double *sizes = calloc(tests->count, sizeof *sizes);
    if (!sizes)
        return FS_NO_MEMORY(error);
    size_t count = 0;
    double largest = 0;
    for (size_t i = 0; i < tests->count; i++) {
        const struct fs_nccl_test *test = &tests->items[i];
        if (!is_pair(test) || strcmp(test->name, name) != 0)
            continue;
        largest = FS_MAX(largest, largest_size(test));
        if (test->finished)
            sizes[count++] = largest_size(test);
    }
    qsort(sizes, count, sizeof *sizes, compare_sizes);
    *size = count > 0 ? sizes[count / 2] : largest;
    free(sizes);
    return true;
}

static double busbw_at(const struct fs_nccl_test *test, double size)
{
    for (size_t i = 0; i < test->size_count; i++)
        if (test->sizes[i].bytes == size)
            return test->sizes[i].total / test->sizes[i].rows;
    return NAN;
}

struct choice {
    const char *name;
    double size;
    const struct fs_nccl_test *first; /* that gave a rate */
};

static const char *path_of(const struct fs_import *import, const struct fs_nccl_test *test)
{
    return import->file ? fs_textfile_name(import->file) : import->files.names[test->file];
}

static bool add_test(struct fs_import *import, struct logs *logs, struct choice *choice,
                     const struct fs_nccl_test *test, struct fs_error *error)
{
    struct fs_imported_cell cell = {.slowest_gbps = NAN,
                                    .line = import->file ? test->line : test->file,
                                    .status = test->status};
    double busbw = strcmp(test->name, choice->name) == 0 && fs_status_has_rate(test->status)
                       ? busbw_at(test, choice->size)
                       : NAN;
    bool rated = !isnan(busbw);
    if (!rated && fs_status_has_rate(test->status))
        leave_out(&logs->without_result, path_of(import, test));
    if (rated && !choice->first)
        choice->first = test;
    if (rated && test->ranks != choice->first->ranks)
        return FS_FAIL(error,
                       "it has %u ranks and %s has %u, so their rates do not compare; import "
                       "each kind alone",
                       test->ranks, path_of(import, choice->first), choice->first->ranks);
    return fs_import_node(import, test->hosts[0], &cell.src, error) &&
           fs_import_node(import, test->hosts[1], &cell.dst, error) &&
           fs_import_scale(import, busbw, &cell, error) && fs_import_add(import, &cell, error);
}

/* The tests from `first` to `end` are one pair's. If the chosen one never ran, a failure says why.
 */
static bool add_pair(struct fs_import *import, struct logs *logs, struct choice *choice,
                     const struct fs_nccl_test *first, const struct fs_nccl_test *end,
                     struct fs_error *error)
{
    const struct fs_nccl_test *stand_in = first;
    for (const struct fs_nccl_test *test = first; test < end; test++) {
        if (strcmp(test->name, choice->name) == 0) {
            stand_in = NULL;
            if (!add_test(import, logs, choice, test, error))
                return false;
        } else if (stand_in && !fs_status_has_rate(test->status)) {
            stand_in = test;
        }
    }
    return !stand_in || add_test(import, logs, choice, stand_in, error);
}

static bool describe(struct fs_import *import, const struct logs *logs, const struct choice *choice,
                     const struct test_names *found, struct fs_error *error)
{
    bool several_ranks = choice->first && choice->first->ranks > 2;
    return (fs_facts_set(&import->run->settings, "import-test", "%s", fs_safe(choice->name).text) ||
            FS_NO_MEMORY(error)) &&
           FS_IMPORT_SAY(import, error, "rate", "the out-of-place bus bandwidth of %s at %s%s",
                         choice->name, fs_size_text(choice->size).text,
                         several_ranks ? "; with several GPUs a host, it is no one port's" : "") &&
           (found->count == 1 ||
            FS_IMPORT_SAY(import, error, "tests in the logs (see --test)", "%s", found->joined)) &&
           say_left_out(import, &logs->without_result, "logs with no result at that size", error) &&
           say_left_out(import, &logs->not_pairs, "tests that do not name just two hosts", error) &&
           say_left_out(import, &logs->not_logs, "files that are no such logs", error);
}

static bool add_logs(struct fs_import *import, struct logs *logs, struct fs_error *error)
{
    import->tally.format = "nccl-tests";
    import->duplex = FS_DUPLEX_EACH;
    struct fs_nccl_tests *tests = &logs->tests;
    name_the_unnamed(tests);
    struct test_names found = {0};
    count_names(tests, &found);
    if (found.count == 0)
        return FS_FAIL(error,
                       "%s has nccl-tests output, but no test whose rank lines name just two "
                       "hosts; run it on one pair of hosts at a time",
                       import->path);
    struct choice choice = {.name = choose_test(import, &found, error)};
    if (!choice.name || !choose_size(tests, choice.name, &choice.size, error) ||
        !FS_IMPORT_SAY(import, error, "rate", "%s", choice.name) ||
        !fs_import_unit(import, "busbw (GB/s)", error))
        return false;
    const struct fs_nccl_test *last = tests->items + tests->count;
    for (const struct fs_nccl_test *first = tests->items, *end; first < last; first = end) {
        for (end = first + 1;
             end < last && same_log_and_pair(first, end) && end->host_count == first->host_count;)
            end++;
        if (!is_pair(first))
            leave_out(&logs->not_pairs, path_of(import, first));
        else if (!add_pair(import, logs, &choice, first, end, error))
            return FS_FAIL(error, "%s: %s", path_of(import, first), error->text);
    }
    if (import->cell_count == 0)
        return FS_FAIL(error, "no log in %s has a result of %s; did the jobs finish?", import->path,
                       choice.name);
    return FS_IMPORT_SAY(import, error, "direction", "both") &&
           describe(import, logs, &choice, &found, error);
}

bool fs_import_nccl_log(struct fs_import *import, bool *found, struct fs_error *error)
{
    *found = fs_nccl_is_log(fs_textfile_head(import->file));
    struct logs logs = {0};
    bool done = !*found || (fs_nccl_read_log(import->file, 0, &logs.tests, error) &&
                            add_logs(import, &logs, error));
    fs_nccl_tests_clear(&logs.tests);
    return done;
}

/* A log that cannot be read is an error, since its pair may be the bad one. A picture is none. */
static bool take_file(struct fs_import *import, struct logs *logs, const char *path,
                      struct fs_error *error)
{
    if (import->files.count == MAX_FILES)
        return FS_FAIL(error, "%s holds more than %d files", import->path, MAX_FILES);
    int number = fs_names_add(&import->files, path);
    if (number < 0)
        return FS_NO_MEMORY(error);
    struct fs_textfile *file = fs_textfile_open(path, MAX_LOG_SIZE, error);
    const char *suffix = strrchr(basename(path), '.');
    if (!file && !fs_heading_is(suffix ? suffix : "log", "png|jpg|svg|pdf|xlsx|db|tar|zip|pyc"))
        return false;
    bool is_log = file && fs_nccl_is_log(fs_textfile_head(file));
    if (!is_log)
        leave_out(&logs->not_logs, path);
    bool done = !is_log || fs_nccl_read_log(file, (uint32_t)number, &logs->tests, error);
    fs_textfile_close(file);
    return done;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return fs_natural_compare((*a)->fts_name, (*b)->fts_name);
}

static bool walk(struct fs_import *import, struct logs *logs, FTS *tree, struct fs_error *error)
{
    for (FTSENT *entry; (entry = fts_read(tree));) {
        struct stat status;
        if (entry->fts_level > 0 && *entry->fts_name == '.')
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
                 entry->fts_info == FTS_NS)
            return FS_FAIL(error, "cannot read %s: %s", entry->fts_path,
                           strerror(entry->fts_errno));
        else if (stat(entry->fts_path, &status) == 0 && S_ISREG(status.st_mode) &&
                 !take_file(import, logs, entry->fts_path, error))
            return false;
    }
    return logs->tests.count > 0 ||
           FS_FAIL(error, "the folder %s holds no log of nccl-tests; import other files one by one",
                   import->path);
}

bool fs_import_nccl_folder(struct fs_import *import, struct fs_error *error)
{
    char *roots[] = {strdup(import->path), NULL};
    FTS *tree = roots[0]
                    ? fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_entries)
                    : NULL;
    struct logs logs = {0};
    bool done = tree ? walk(import, &logs, tree, error) && add_logs(import, &logs, error)
                     : FS_FAIL(error, "cannot read %s: %s", import->path, strerror(errno));
    if (tree)
        fts_close(tree);
    free(roots[0]);
    fs_nccl_tests_clear(&logs.tests);
    return done;
}
