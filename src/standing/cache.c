#include "standing/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"

#define PREFIX "standing-"
#define KEPT_SECONDS (30 * 86400)

/* Mixed into the file's name. False for options that name a file, which may change unseen. */
static bool hash_options(const struct fs_verdict_options *options, uint64_t *hash)
{
    for (const struct fs_option *option = fs_verdict_option_table; option->name; option++) {
        char buffer[64];
        const char *text = fs_option_text(option, options, buffer);
        if (text && option->value_name && strstr(option->value_name, "FILE"))
            return false;
        *hash = fs_mix_bytes(*hash, text, text ? strlen(text) : 0);
    }
    return true;
}

static char *choose_path(const char *db, const struct fs_verdict_options *options)
{
    const char *folder = getenv("XDG_CACHE_HOME");
    bool named = folder && *folder == '/';
    folder = named ? folder : getenv("HOME");
    struct stat program;
    char place[PATH_MAX];
    if (!folder || stat("/proc/self/exe", &program) != 0 || !realpath(db, place))
        return NULL;
    const int64_t build[] = {(int64_t)program.st_ino, program.st_size, program.st_ctim.tv_sec,
                             program.st_ctim.tv_nsec};
    uint64_t hash = fs_mix_bytes(fs_mix_bytes(0, build, sizeof build), place, strlen(place));
    char *path;
    if (!hash_options(options, &hash) || asprintf(&path, "%s%s/fabsweep/" PREFIX "%016" PRIx64,
                                                  folder, named ? "" : "/.cache", hash) < 0)
        return NULL;
    return path;
}

/* The file is a series of blocks, each with a checksum that covers all before it too. */
struct blocks {
    FILE *file;
    uint64_t sum;
    size_t limit; /* on reading: the file's size */
    bool failed;
};

static void put(struct blocks *blocks, const void *items, size_t count, size_t item_size)
{
    size_t size = count * item_size;
    blocks->sum = fs_mix_bytes(blocks->sum, items, size);
    blocks->failed |= (size > 0 && fwrite(items, size, 1, blocks->file) != 1) ||
                      fwrite(&blocks->sum, sizeof blocks->sum, 1, blocks->file) != 1;
}

static void get(struct blocks *blocks, void *items, size_t size)
{
    uint64_t sum;
    blocks->failed = blocks->failed || !items || fread(items, 1, size, blocks->file) != size ||
                     fread(&sum, sizeof sum, 1, blocks->file) != 1 ||
                     sum != (blocks->sum = fs_mix_bytes(blocks->sum, items, size));
}

static void *get_array(struct blocks *blocks, size_t count, size_t item_size)
{
    void *items =
        blocks->failed || count > blocks->limit / item_size ? NULL : malloc(count * item_size + 1);
    get(blocks, items, count * item_size);
    return items;
}

static struct fs_digest *get_digest(struct blocks *blocks)
{
    struct fs_digest *digest = calloc(1, sizeof *digest);
    get(blocks, digest ? &digest->head : NULL, sizeof digest->head);
    if (!digest)
        return NULL;
    digest->sightings = get_array(blocks, digest->head.sighting_count, sizeof *digest->sightings);
    digest->claims = get_array(blocks, digest->head.claim_count, sizeof *digest->claims);
    digest->links = get_array(blocks, digest->head.link_count, sizeof *digest->links);
    digest->text = get_array(blocks, digest->head.text_size, 1);
    return digest;
}

static bool get_all(struct blocks *blocks, struct fs_cache *cache)
{
    size_t counts[2] = {0};
    get(blocks, counts, sizeof counts);
    cache->passed_over = get_array(blocks, counts[0], sizeof *cache->passed_over);
    cache->passed_over_count = counts[0];
    if (blocks->failed || !(cache->digests = calloc(counts[1] + 1, sizeof(struct fs_digest *))))
        return false;
    while (!blocks->failed && cache->digest_count < counts[1])
        cache->digests[cache->digest_count++] = get_digest(blocks);
    return !blocks->failed;
}

void fs_cache_read(struct fs_cache *cache, const char *db, const struct fs_verdict_options *options)
{
    *cache = (struct fs_cache){0};
    char *path = choose_path(db, options);
    struct blocks blocks = {.file = path ? fopen(path, "re") : NULL};
    struct stat status;
    /* Under sudo the folder may be another user's, whose word decides nothing for root. */
    if (blocks.file && fstat(fileno(blocks.file), &status) == 0 && status.st_uid == geteuid()) {
        blocks.limit = (size_t)status.st_size;
        if (!get_all(&blocks, cache))
            fs_cache_clear(cache);
    }
    if (blocks.file)
        fclose(blocks.file);
    cache->path = path;
}

/* Makes the folders of `path`, the last `levels` of them, but only inside one of the user's own. */
static bool make_folders(char *path, int levels)
{
    char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return false;
    *slash = '\0';
    struct stat status;
    bool ready = stat(path, &status) == 0
                     ? status.st_uid == geteuid()
                     : levels > 0 && make_folders(path, levels - 1) && mkdir(path, 0700) == 0;
    *slash = '/';
    return ready;
}

/* Those of earlier builds and of databases that are gone would otherwise pile up. */
static void remove_stale_files(char *path)
{
    char *slash = strrchr(path, '/');
    *slash = '\0';
    DIR *folder = opendir(path);
    *slash = '/';
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            fs_wall_time() - (double)status.st_mtime > KEPT_SECONDS)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

static void put_all(struct blocks *blocks, const struct fs_cache *cache)
{
    const size_t counts[2] = {cache->passed_over_count, cache->digest_count};
    put(blocks, counts, 1, sizeof counts);
    put(blocks, cache->passed_over, cache->passed_over_count, sizeof *cache->passed_over);
    for (size_t i = 0; i < cache->digest_count; i++) {
        const struct fs_digest *digest = cache->digests[i];
        put(blocks, &digest->head, 1, sizeof digest->head);
        put(blocks, digest->sightings, digest->head.sighting_count, sizeof *digest->sightings);
        put(blocks, digest->claims, digest->head.claim_count, sizeof *digest->claims);
        put(blocks, digest->links, digest->head.link_count, sizeof *digest->links);
        put(blocks, digest->text, digest->head.text_size, 1);
    }
}

void fs_cache_write(const struct fs_cache *cache)
{
    char draft[PATH_MAX + 8];
    if (!cache->path || strlen(cache->path) >= PATH_MAX)
        return;
    snprintf(draft, sizeof draft, "%s.XXXXXX", cache->path);
    int descriptor = make_folders(draft, 2) ? mkostemp(draft, O_CLOEXEC) : -1;
    if (descriptor < 0)
        return;
    struct blocks blocks = {.file = fdopen(descriptor, "w")};
    if (blocks.file)
        put_all(&blocks, cache);
    else
        close(descriptor);
    if (!blocks.file || fclose(blocks.file) != 0 || blocks.failed ||
        rename(draft, cache->path) != 0)
        unlink(draft);
    remove_stale_files(draft);
}

void fs_cache_clear(struct fs_cache *cache)
{
    for (size_t i = 0; i < cache->digest_count; i++)
        fs_digest_destroy(cache->digests[i]);
    free(cache->digests);
    free(cache->passed_over);
    free(cache->path);
    *cache = (struct fs_cache){0};
}
