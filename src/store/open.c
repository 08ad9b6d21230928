/* Opening a database: whose file it is, who may write it, and which format it has. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/sql.h"

#define APPLICATION_ID 0x46535750 /* "FSWP" */
#define LOCK_PATIENCE_MS 60000
#define WRITER_PATIENCE (2 * FS_SECOND) /* for a killed writer to finish dying */
#define WRITER_LOCK_OFFSET 0x40010000   /* past the bytes that SQLite locks */

static const unsigned char format_1[] = {
#include "schema/001-initial.inc"
};

static const unsigned char format_2[] = {
#include "schema/002-flows-and-parts.inc"
};

static const unsigned char *const migrations[] = {format_1, format_2};

static uint32_t big_endian(const unsigned char *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static bool check_format(const struct fs_store *store, int64_t format, struct fs_error *error)
{
    if (format < 0 || format > (int64_t)FS_COUNT(migrations))
        return FS_FAIL(error,
                       "database %s has format %lld, and this fabsweep knows up to %zu; "
                       "upgrade fabsweep to use it",
                       store->path, (long long)format, FS_COUNT(migrations));
    return true;
}

/* Read by hand, because SQLite may change a file (journal recovery) merely by opening it. */
static bool check_header(const struct fs_store *store, struct fs_error *error)
{
    struct stat status;
    if (fstat(store->descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return FS_FAIL(error, "database %s is not a regular file", store->path);
    unsigned char header[100];
    ssize_t length = pread(store->descriptor, header, sizeof header, 0);
    if (length < 0)
        return FS_FAIL(error, "cannot read database %s: %s", store->path, strerror(errno));
    if (length == 0)
        return true;
    if (length != sizeof header || memcmp(header, "SQLite format 3", 16) != 0 ||
        big_endian(header + 68) != APPLICATION_ID)
        return FS_FAIL(error, "%s is not a fabsweep database; give another path with --db",
                       store->path);
    return check_format(store, big_endian(header + 60), error);
}

static bool lock_as_writer(const struct fs_store *store, struct fs_error *error)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = WRITER_LOCK_OFFSET, .l_len = 1};
    uint64_t deadline = fs_now() + WRITER_PATIENCE;
    while (fcntl(store->descriptor, F_OFD_SETLK, &lock) != 0) {
        if (errno != EAGAIN && errno != EACCES)
            return FS_FAIL(error, "cannot lock database %s: %s; use a file system with locks",
                           store->path, strerror(errno));
        if (fs_now() > deadline)
            return FS_FAIL(error,
                           "another fabsweep is writing database %s; wait for it, or give "
                           "another path with --db",
                           store->path);
        fs_sleep(50 * FS_MILLISECOND);
    }
    return true;
}

bool fs_sql_read_format(struct fs_store *store, struct fs_error *error)
{
    return fs_sql_integer(store, "PRAGMA user_version", &store->format, error) &&
           check_format(store, store->format, error);
}

/* Taking the lock once more is no harm to a writer that has it. */
static bool migrate(struct fs_store *store, struct fs_error *error)
{
    if (!lock_as_writer(store, error) || !fs_store_begin(store, error))
        return false;
    bool done = fs_sql_read_format(store, error);
    for (size_t next = (size_t)store->format; done && next < FS_COUNT(migrations); next++) {
        char stamp[96];
        snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %zu",
                 APPLICATION_ID, next + 1);
        done = fs_sql_execute(store, (const char *)migrations[next], error) &&
               fs_sql_execute(store, stamp, error);
    }
    return fs_store_end(store, done && fs_sql_read_format(store, error), error);
}

static bool connect_to_file(struct fs_store *store, bool writing, struct fs_error *error)
{
    /* "./" keeps SQLite from reading a name such as :memory: or file:x as anything but a path. */
    char *path;
    if (asprintf(&path, "%s%s", store->path[0] == '/' ? "" : "./", store->path) < 0)
        return FS_NO_MEMORY(error);
    /* Readers too ask for write access, to undo a killed writer's half commit. */
    int code = sqlite3_open_v2(path, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    free(path);
    if (code != SQLITE_OK)
        return fs_sql_fail(store, error);
    sqlite3_busy_timeout(store->db, LOCK_PATIENCE_MS);

    if (!fs_sql_read_format(store, error))
        return false;
    if (store->format == 0 && !writing)
        return FS_FAIL(error, "database %s holds no runs yet", store->path);
    if (!writing)
        return fs_sql_execute(store, "PRAGMA query_only = ON", error);
    /* Lets prune shrink the file on a full disk. It can be set only while the file is empty. */
    if (store->format == 0 && !fs_sql_execute(store, "PRAGMA auto_vacuum = INCREMENTAL", error))
        return false;
    /* WAL needs shared memory, which NFS and Lustre do not give. */
    return fs_sql_execute(store, "PRAGMA journal_mode = DELETE", error) &&
           (store->format == (int64_t)FS_COUNT(migrations) || migrate(store, error));
}

struct fs_store *fs_store_open(const char *path, enum fs_store_access access,
                               struct fs_error *error)
{
    struct fs_store *store = calloc(1, sizeof *store);
    if (!store || !(store->path = strdup(path))) {
        free(store);
        fs_error_set(error, "out of memory");
        return NULL;
    }
    bool writing = access != FS_STORE_READ;
    int flags = (writing ? O_RDWR : O_RDONLY) | (access == FS_STORE_CREATE ? O_CREAT : 0);
    store->descriptor = open(path, flags | O_CLOEXEC | O_NONBLOCK, 0666);
    if (store->descriptor < 0) {
        fs_error_set(error, "cannot %s database %s: %s; check --db", writing ? "write" : "read",
                     path, strerror(errno));
    } else if (check_header(store, error) &&
               (access < FS_STORE_UPDATE || lock_as_writer(store, error)) &&
               connect_to_file(store, writing, error)) {
        sqlite3_randomness(sizeof store->token, &store->token);
        return store;
    }
    fs_store_close(store);
    return NULL;
}

const char *fs_store_path(const struct fs_store *store)
{
    return store->path;
}

void fs_store_close(struct fs_store *store)
{
    if (!store)
        return;
    sqlite3_close(store->db);
    if (store->descriptor >= 0)
        close(store->descriptor);
    free(store->path);
    free(store);
}
