/* Walks back from the last measurement, and judges only the runs that still have a say. */
#include "standing/standing.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "standing/cache.h"
#include "standing/parts.h"

#define SAVE_EVERY (30 * FS_SECOND) /* so that a caller who gives up need not start again */
#define LIVE_SECONDS 3600           /* an unfinished run may still be changing within this time */

struct walk {
    struct fs_standing *standing;
    struct fs_store *store;
    const struct fs_standing_request *request;
    bool whole; /* every run counts, as it did for the cache's `passed_over` */
    struct fs_cache cache;
    uint64_t *passed_over;
    size_t passed_over_count;
    bool learned; /* something that the cache lacks */
    bool topology_fitted, topology_failed;
    struct fs_error topology_error;
};

static struct fs_digest *load_digest(struct fs_store *store, const struct fs_catalog_entry *entry,
                                     const struct fs_verdict_options *options,
                                     struct fs_error *error)
{
    struct fs_run *run = fs_store_load_run(store, entry->id, error);
    struct fs_verdict *verdict = run ? fs_verdict_load(store, run, options, error) : NULL;
    struct fs_digest *digest = verdict ? fs_digest_make(entry, run, verdict) : NULL;
    if (verdict && !digest)
        fs_error_set(error, "out of memory");
    fs_verdict_destroy(verdict);
    fs_run_destroy(run);
    return digest;
}

/* A topology need not know the nodes of every run, as long as it knows those of one. */
static struct fs_digest *judge(struct walk *walk, const struct fs_catalog_entry *entry,
                               struct fs_error *error)
{
    struct fs_verdict_options options = *walk->request->judging;
    struct fs_digest *digest = load_digest(walk->store, entry, &options, error);
    walk->topology_fitted |= digest != NULL;
    if (digest || !options.topology)
        return digest;
    walk->topology_failed = true;
    walk->topology_error = *error;
    options.topology = NULL;
    return load_digest(walk->store, entry, &options, error);
}

static bool is_live(const struct fs_catalog_entry *entry)
{
    return !entry->finished && fs_wall_time() - entry->measured_at < LIVE_SECONDS;
}

static struct fs_digest *take_from_cache(struct walk *walk, const struct fs_catalog_entry *entry)
{
    for (size_t i = 0; i < walk->cache.digest_count; i++) {
        struct fs_digest *digest = walk->cache.digests[i];
        if (digest && digest->head.run.fingerprint == entry->fingerprint) {
            walk->cache.digests[i] = NULL;
            return digest;
        }
    }
    return NULL;
}

static int compare_fingerprints(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* What was passed over stays so while more runs come, but not once one that overtook it goes. */
static void check_passed_over(struct walk *walk)
{
    const struct fs_standing *standing = walk->standing;
    bool holds = walk->whole;
    for (size_t i = 0; holds && i < walk->cache.digest_count; i++) {
        const struct fs_catalog_entry *cached = &walk->cache.digests[i]->head.run;
        holds = !cached->finished;
        for (size_t at = 0; !holds && at < standing->catalog_count; at++)
            holds = standing->catalog[at].fingerprint == cached->fingerprint;
    }
    if (!holds)
        walk->cache.passed_over_count = 0;
}

static bool was_passed_over(const struct walk *walk, const struct fs_catalog_entry *entry)
{
    return walk->cache.passed_over_count > 0 &&
           bsearch(&entry->fingerprint, walk->cache.passed_over, walk->cache.passed_over_count,
                   sizeof entry->fingerprint, compare_fingerprints);
}

/* A run since an acknowledgement may hold the repair that ends it. */
static bool may_end_an_ack(const struct fs_standing *standing, const struct fs_digest *run,
                           const int *parts)
{
    for (size_t i = 0; i < standing->acks.count; i++) {
        const struct fs_ack *ack = &standing->acks.items[i];
        int part = fs_standing_find(standing, ack->part);
        if (part == FS_NONE || ack->until <= fs_wall_time() ||
            run->head.run.measured_at < ack->found_at)
            continue;
        for (size_t at = 0; at < run->head.sighting_count; at++)
            if (parts[at] == part)
                return true;
    }
    return false;
}

/* Which cables a run speaks of shows only once it is judged, so this may set *digest. */
static bool check_overtaken(struct walk *walk, const struct fs_catalog_entry *entry,
                            struct fs_digest **digest, bool *overtaken, struct fs_error *error)
{
    bool cabled = walk->request->judging->fabric.count > 0;
    if (!*digest && !cabled && !fs_store_has_cabling(walk->store, entry->id, &cabled, error))
        return false;
    if (!*digest && cabled && !(*digest = judge(walk, entry, error)))
        return false;
    const struct fs_digest *cached = *digest;
    struct fs_digest *listed = NULL;
    if (!cached) {
        struct fs_run *run = fs_store_load_roster(walk->store, entry->id, error);
        if (!run)
            return false;
        cached = listed = fs_digest_make(entry, run, NULL);
        fs_run_destroy(run);
    }
    int *parts = cached ? fs_parts_match(walk->standing, cached) : NULL;
    bool done = parts != NULL;
    *overtaken = done && fs_is_overtaken(walk->standing, cached, parts) &&
                 !may_end_an_ack(walk->standing, cached, parts);
    free(parts);
    fs_digest_destroy(listed);
    return done || FS_NO_MEMORY(error);
}

/* Takes over the digest. */
static bool add_run(struct fs_standing *standing, struct fs_digest *run, struct fs_error *error)
{
    if (!FS_RESERVE(standing->runs, standing->run_capacity, standing->run_count + 1)) {
        fs_digest_destroy(run);
        return FS_NO_MEMORY(error);
    }
    standing->runs[standing->run_count++] = run;
    if (!standing->latest ||
        (!fs_is_whole_sweep(&standing->latest->head.run) && fs_is_whole_sweep(&run->head.run)))
        standing->latest = run;
    int *parts = fs_parts_match(standing, run);
    bool done = parts && fs_parts_add(standing, run, parts);
    free(parts);
    return done || FS_NO_MEMORY(error);
}

static bool visit(struct walk *walk, const struct fs_catalog_entry *entry, struct fs_error *error)
{
    struct fs_standing *standing = walk->standing;
    bool named = entry->id == walk->request->wanted_run;
    bool wanted = named || entry->pattern != FS_TRAFFIC_PAIRS;
    struct fs_digest *digest = take_from_cache(walk, entry);
    bool known = digest || is_live(entry);
    bool overtaken = !wanted && was_passed_over(walk, entry);
    if (!wanted && !overtaken && standing->run_count > 0) {
        if (!check_overtaken(walk, entry, &digest, &overtaken, error)) {
            fs_digest_destroy(digest);
            return false;
        }
        walk->learned |= overtaken;
    }
    if (overtaken) {
        walk->passed_over[walk->passed_over_count++] = entry->fingerprint;
        fs_digest_destroy(digest);
        return true;
    }
    walk->learned |= !known;
    digest = digest ? digest : judge(walk, entry, error);
    if (named)
        standing->wanted = digest;
    return digest && add_run(standing, digest, error);
}

/* A simulated run says nothing of real nodes, whatever they are called, and the reverse. */
static void choose_runs(struct walk *walk)
{
    struct fs_standing *standing = walk->standing;
    const struct fs_standing_request *request = walk->request;
    int64_t leading = request->only_run ? request->only_run : request->wanted_run;
    bool any_real = false;
    int real = FS_NONE;
    for (size_t i = 0; i < standing->catalog_count; i++) {
        any_real |= standing->catalog[i].origin != FS_SOURCE_SIMULATION;
        if (standing->catalog[i].id == leading)
            real = standing->catalog[i].origin != FS_SOURCE_SIMULATION;
    }
    real = real == FS_NONE ? any_real : real;
    size_t kept = 0;
    bool superseded[FS_TRAFFIC_PATTERN_COUNT] = {false}; /* a pattern's last finished run stands */
    walk->whole = real == any_real;
    for (size_t i = 0; i < standing->catalog_count; i++) {
        const struct fs_catalog_entry *entry = &standing->catalog[i];
        if ((entry->origin != FS_SOURCE_SIMULATION) != real)
            continue;
        bool left_out = (request->only_run && entry->id != request->only_run) ||
                        (request->as_of > 0 && entry->started_at > request->as_of) ||
                        request->ignored_sources & (1U << entry->source | 1U << entry->origin);
        walk->whole &= !left_out;
        if (left_out || (superseded[entry->pattern] && entry->id != leading))
            continue;
        superseded[entry->pattern] |= entry->pattern != FS_TRAFFIC_PAIRS && entry->finished;
        standing->catalog[kept++] = *entry;
    }
    standing->catalog_count = kept;
}

static void remember(struct walk *walk)
{
    const struct fs_standing *standing = walk->standing;
    struct fs_cache kept = {.path = walk->cache.path,
                            .digests = calloc(standing->run_count + 1, sizeof(struct fs_digest *)),
                            .passed_over = walk->passed_over,
                            .passed_over_count = walk->passed_over_count};
    if (!kept.digests)
        return;
    for (size_t i = 0; i < standing->run_count; i++)
        if (!is_live(&standing->runs[i]->head.run))
            kept.digests[kept.digest_count++] = standing->runs[i];
    qsort(kept.passed_over, kept.passed_over_count, sizeof *kept.passed_over, compare_fingerprints);
    fs_cache_write(&kept);
    free(kept.digests);
}

bool fs_standing_load(struct fs_standing *standing, struct fs_store *store,
                      const struct fs_standing_request *request, struct fs_error *error)
{
    *standing = (struct fs_standing){.names.any_case = true};
    if (!fs_store_catalog(store, &standing->catalog, &standing->catalog_count, error) ||
        (!request->only_run && !fs_store_load_acks(store, &standing->acks, error)))
        return false;
    if (standing->catalog_count == 0)
        return FS_FAIL(error, "database %s holds no runs yet", fs_store_path(store));
    struct walk walk = {.standing = standing,
                        .store = store,
                        .request = request,
                        .passed_over = calloc(standing->catalog_count, sizeof *walk.passed_over)};
    if (!walk.passed_over)
        return FS_NO_MEMORY(error);
    choose_runs(&walk);
    /* One run costs one verdict, so there is nothing to gain. */
    if (standing->catalog_count > 1)
        fs_cache_read(&walk.cache, fs_store_path(store), request->judging);
    check_passed_over(&walk);
    bool done = true;
    uint64_t saved_at = fs_now();
    for (size_t i = 0; done && i < standing->catalog_count; i++) {
        done = visit(&walk, &standing->catalog[i], error);
        if (done && walk.whole && fs_now() - saved_at > SAVE_EVERY) {
            remember(&walk);
            saved_at = fs_now();
        }
    }
    if (done && walk.topology_failed && !walk.topology_fitted && walk.whole)
        done = FS_FAIL(error, "%s", walk.topology_error.text);
    if (done && walk.whole && walk.learned)
        remember(&walk);
    if (done)
        fs_standing_resolve(standing);
    fs_cache_clear(&walk.cache);
    free(walk.passed_over);
    return done;
}

void fs_standing_clear(struct fs_standing *standing)
{
    for (size_t i = 0; i < standing->run_count; i++)
        fs_digest_destroy(standing->runs[i]);
    fs_names_clear(&standing->names);
    free(standing->acks.items);
    free(standing->catalog);
    free(standing->runs);
    free(standing->part_of_name);
    free(standing->parts);
    free(standing->looks);
    free(standing->faults);
    *standing = (struct fs_standing){0};
}
