#include "store/prune.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"

struct values {
    struct fs_selection selection;
    int64_t keep, max_size;
    double max_age;
    bool dry_run;
};

static const struct fs_option options[] = {
    {"keep", FS_OPTION_INTEGER, offsetof(struct values, keep), "N", "keep at most this many runs",
     .min = 1, .max = 1e9},
    {"max-age", FS_OPTION_AGE, offsetof(struct values, max_age), "TIME",
     "remove runs that are older than this, as in 36h or 90d", .min = 1, .max = 1e10},
    {"max-size", FS_OPTION_BYTES, offsetof(struct values, max_size), "BYTES",
     "remove the oldest runs until the file is no larger, as in 2G", .min = 1024, .max = 1e15},
    {"dry-run", FS_OPTION_FLAG, offsetof(struct values, dry_run),
     .help = "say what would be removed, and change nothing"},
    {0},
};

static const struct fs_option_group groups[] = {
    {"Database", fs_database_option_table, offsetof(struct values, selection)},
    {"Bounds", options, 0},
    {0},
};

struct pruning {
    const struct values *values;
    struct fs_store *store;
    double bytes; /* the size that the file has, or would have, once compacted */
    size_t kept, removed;
};

static bool remove_run(struct pruning *pruning, const struct fs_stored_run *run,
                       struct fs_error *error)
{
    if (!pruning->values->dry_run && !fs_store_remove_run(pruning->store, run->id, error))
        return false;
    printf("%s run %lld, measured %s\n", pruning->values->dry_run ? "Would remove" : "Removed",
           (long long)run->id, fs_time_text(run->measured_at).text);
    pruning->bytes -= run->bytes;
    pruning->kept--;
    pruning->removed++;
    return true;
}

/* An import of old data has the highest id, so "the newest run" may be two. Both are kept. */
static bool remove_oldest(struct pruning *pruning, struct fs_error *error)
{
    const struct values *values = pruning->values;
    struct fs_stored_run *runs;
    size_t count;
    int64_t bytes, unused;
    if (!fs_store_size(pruning->store, &bytes, &unused, error) ||
        !fs_store_survey(pruning->store, values->max_size || values->dry_run, &runs, &count, error))
        return false;
    int64_t newest = 0;
    for (size_t i = 0; i < count; i++)
        newest = FS_MAX(newest, runs[i].id);
    pruning->bytes = (double)(bytes - unused);
    pruning->kept = count;
    bool done = true;
    for (size_t i = count; done && i-- > 1;) {
        bool past_bounds =
            (values->keep && pruning->kept > (size_t)values->keep) ||
            (values->max_age > 0 && fs_wall_time() - runs[i].measured_at > values->max_age) ||
            (values->max_size && pruning->bytes > (double)values->max_size);
        if (past_bounds && runs[i].id != newest)
            done = remove_run(pruning, &runs[i], error);
    }
    free(runs);
    return done;
}

static bool give_space_back(struct pruning *pruning, bool removed_any, struct fs_error *error)
{
    int64_t bytes, unused;
    if (!fs_store_size(pruning->store, &bytes, &unused, error))
        return false;
    if ((removed_any || unused > 0) && !fs_store_compact(pruning->store, error))
        return FS_FAIL(error,
                       "%s. New runs will reuse the space of those removed, but shrinking the file "
                       "needs %s free beside it and in $TMPDIR",
                       error->text, fs_size_text((double)(bytes - unused)).text);
    bool done = fs_store_size(pruning->store, &bytes, &unused, error);
    pruning->bytes = (double)bytes;
    return done;
}

static bool prune(struct pruning *pruning, struct fs_error *error)
{
    const struct values *values = pruning->values;
    /* A run's size is an estimate, so the file is measured again until it fits. */
    for (bool again = true; again;) {
        size_t before = pruning->removed;
        if (!remove_oldest(pruning, error) ||
            (!values->dry_run && !give_space_back(pruning, pruning->removed > before, error)))
            return false;
        again = !values->dry_run && pruning->removed > before && values->max_size &&
                pruning->bytes > (double)values->max_size;
    }
    printf("%zu run%s %s, in %s%s.\n", pruning->kept, fs_plural(pruning->kept),
           values->dry_run ? "would be kept" : "kept", values->dry_run ? "about " : "",
           fs_size_text(pruning->bytes).text);
    if (values->max_size && pruning->bytes > (double)values->max_size)
        puts("That is over --max-size, but the newest run is never removed.");
    return true;
}

static enum fs_exit_code run(const void *context, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    (void)arguments;
    const struct values *values = context;
    if (!values->keep && !values->max_size && values->max_age == 0)
        return fs_exit_for(FS_FAIL(error, "prune needs --keep, --max-age or --max-size"));
    struct pruning pruning = {
        .values = values,
        .store = fs_store_open(values->selection.db,
                               values->dry_run ? FS_STORE_READ : FS_STORE_UPDATE, error)};
    bool done = pruning.store && prune(&pruning, error);
    fs_store_close(pruning.store);
    return fs_exit_for(done);
}

const struct fs_subcommand fs_prune_subcommand = {
    .name = "prune",
    .brief = "remove old runs, to bound the database",
    .command = {.usage = "fabsweep prune [OPTIONS]",
                .summary = "Removes the oldest runs until every bound holds, and shrinks the file. "
                           "The newest run always stays.",
                .groups = groups,
                .examples = "  fabsweep prune --db sweep.db --keep 30 --dry-run\n"
                            "  fabsweep prune --db sweep.db --max-age 90d --max-size 20G\n"},
    .values_size = sizeof(struct values),
    .run = run,
};
