#include "store/prune.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "standing/standing.h"

struct values {
    struct fs_selection selection;
    struct fs_verdict_options verdict;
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
    {"Judging, to tell which faults stand", fs_verdict_option_table,
     offsetof(struct values, verdict)},
    {0},
};

struct pruning {
    const struct values *values;
    struct fs_store *store;
    double bytes; /* the size that the file has, or would have, once compacted */
    size_t kept, removed, spared;
    int64_t *evidence; /* the runs that standing faults need, up to a 0 */
};

static bool find_evidence(struct pruning *pruning, struct fs_error *error)
{
    struct fs_catalog_entry *runs;
    size_t count;
    if (!fs_store_catalog(pruning->store, &runs, &count, error))
        return false;
    free(runs);
    if (count < 2)
        return true;
    struct fs_standing standing;
    struct fs_standing_request request = {.judging = &pruning->values->verdict};
    bool done = fs_standing_load(&standing, pruning->store, &request, error) &&
                ((pruning->evidence = fs_standing_evidence(&standing)) || FS_NO_MEMORY(error));
    fs_standing_clear(&standing);
    return done;
}

static bool is_evidence(const struct pruning *pruning, int64_t run_id)
{
    for (const int64_t *id = pruning->evidence; id && *id; id++)
        if (*id == run_id)
            return true;
    return false;
}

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
    pruning->spared = 0;
    bool done = true;
    for (size_t i = count; done && i-- > 1;) {
        bool past_bounds =
            (values->keep && pruning->kept - pruning->spared > (size_t)values->keep) ||
            (values->max_age > 0 && fs_wall_time() - runs[i].measured_at > values->max_age) ||
            (values->max_size && pruning->bytes > (double)values->max_size);
        if (past_bounds && runs[i].id != newest && is_evidence(pruning, runs[i].id))
            pruning->spared++;
        else if (past_bounds && runs[i].id != newest)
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
    if ((removed_any || unused > 0) && !fs_store_compact(pruning->store, error)) {
        if (!fs_store_lacks_room(pruning->store) || fs_store_shrinks_in_place(pruning->store))
            return false;
        return FS_FAIL(
            error,
            "the runs are removed, and new ones will reuse their %s. To shrink this file "
            "too, prune again with %s free beside it and in $TMPDIR; after that it shrinks in "
            "place",
            fs_size_text((double)unused).text, fs_size_text((double)(bytes - unused)).text);
    }
    bool done = fs_store_size(pruning->store, &bytes, &unused, error);
    pruning->bytes = (double)bytes;
    return done;
}

static bool prune(struct pruning *pruning, struct fs_error *error)
{
    const struct values *values = pruning->values;
    if (!find_evidence(pruning, error) ||
        (!values->dry_run && !fs_store_finish_removals(pruning->store, error)))
        return false;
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
    if (pruning->spared > 0)
        printf("%zu of them past the bounds, as evidence for faults that stand; see `fabsweep "
               "status`.\n",
               pruning->spared);
    if (values->max_size && pruning->bytes > (double)values->max_size)
        puts("That is over --max-size, but the newest run and a standing fault's evidence are "
             "never removed.");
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
    free(pruning.evidence);
    fs_store_close(pruning.store);
    return fs_exit_for(done);
}

const struct fs_subcommand fs_prune_subcommand = {
    .name = "prune",
    .brief = "remove old runs, to bound the database",
    .command =
        {.usage = "fabsweep prune [OPTIONS]",
         .summary =
             "Removes the oldest runs until every bound holds, and shrinks the file. "
             "The newest run always stays,\nand so does the last evidence of a fault that stands.",
         .groups = groups,
         .examples = "  fabsweep prune --db sweep.db --keep 30 --dry-run\n"
                     "  fabsweep prune --db sweep.db --max-age 90d --max-size 20G\n"},
    .values_size = sizeof(struct values),
    .run = run,
};
