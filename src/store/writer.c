#include "store/writer.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define QUEUE_LENGTH 256
#define PATIENCE (120 * FS_SECOND)

/* A step, or else a new inventory. */
struct change {
    struct fs_step_result result;
    struct fs_run *inventory;
};

struct fs_writer {
    struct fs_store *store;
    int64_t run_id;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct change queue[QUEUE_LENGTH];
    size_t committed, queued; /* running totals; their difference is waiting */
    bool finishing, failed;
    struct fs_error error;
};

static void release_change(struct change *change)
{
    fs_step_result_clear(&change->result);
    fs_run_destroy(change->inventory);
    change->inventory = NULL;
}

/* Whatever has piled up goes into one transaction, so a writer that fell behind catches up. */
static bool commit(struct fs_writer *writer, size_t first, size_t end, struct fs_error *error)
{
    if (!fs_store_begin(writer->store, error))
        return false;
    bool done = true;
    for (size_t i = first; done && i < end; i++) {
        struct change *change = &writer->queue[i % QUEUE_LENGTH];
        done = change->inventory
                   ? fs_store_update_run(writer->store, change->inventory, error)
                   : fs_store_add_step(writer->store, writer->run_id, &change->result, error);
        release_change(change);
    }
    return fs_store_end(writer->store, done, error);
}

static void *write_changes(void *argument)
{
    struct fs_writer *writer = argument;
    pthread_setname_np(pthread_self(), "writer");
    pthread_mutex_lock(&writer->mutex);
    while (!writer->failed && (!writer->finishing || writer->committed < writer->queued)) {
        size_t first = writer->committed;
        size_t end = writer->queued;
        if (first == end) {
            fs_wait_until(&writer->changed, &writer->mutex, fs_now() + FS_SECOND);
            continue;
        }
        pthread_mutex_unlock(&writer->mutex);
        bool done = commit(writer, first, end, &writer->error);
        pthread_mutex_lock(&writer->mutex);
        writer->committed = end;
        writer->failed = !done;
        pthread_cond_broadcast(&writer->changed);
    }
    pthread_mutex_unlock(&writer->mutex);
    return NULL;
}

struct fs_writer *fs_writer_start(struct fs_store *store, int64_t run_id, struct fs_error *error)
{
    struct fs_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        fs_error_set(error, "out of memory");
        return NULL;
    }
    writer->store = store;
    writer->run_id = run_id;
    pthread_mutex_init(&writer->mutex, NULL);
    pthread_cond_init(&writer->changed, NULL);
    int code = pthread_create(&writer->thread, NULL, write_changes, writer);
    if (code != 0) {
        fs_error_set(error, "cannot start the database thread: %s", strerror(code));
        free(writer);
        return NULL;
    }
    return writer;
}

/* With the mutex held, waits until at most `most` changes are waiting. */
static bool wait_for_backlog(struct fs_writer *writer, size_t most, struct fs_error *error)
{
    uint64_t deadline = fs_now() + PATIENCE;
    while (!writer->failed && writer->queued - writer->committed > most)
        if (!fs_wait_until(&writer->changed, &writer->mutex, deadline))
            return FS_FAIL(error, "the database has taken no commit for %.0f s; check its disk",
                           fs_seconds(PATIENCE));
    if (writer->failed)
        *error = writer->error;
    return !writer->failed;
}

static bool enqueue(struct fs_writer *writer, struct change *change, struct fs_error *error)
{
    pthread_mutex_lock(&writer->mutex);
    bool has_room = wait_for_backlog(writer, QUEUE_LENGTH - 1, error);
    if (has_room) {
        writer->queue[writer->queued++ % QUEUE_LENGTH] = *change;
        pthread_cond_broadcast(&writer->changed);
    } else {
        release_change(change);
    }
    pthread_mutex_unlock(&writer->mutex);
    return has_room;
}

bool fs_writer_add_step(struct fs_writer *writer, struct fs_step_result *result,
                        struct fs_error *error)
{
    struct change change = {.result = *result};
    *result = (struct fs_step_result){0};
    return enqueue(writer, &change, error);
}

bool fs_writer_update_run(struct fs_writer *writer, const struct fs_run *run,
                          struct fs_error *error)
{
    struct change change = {.inventory = fs_run_copy_inventory(run)};
    return change.inventory ? enqueue(writer, &change, error) : FS_NO_MEMORY(error);
}

bool fs_writer_finish(struct fs_writer *writer, struct fs_error *error)
{
    pthread_mutex_lock(&writer->mutex);
    writer->finishing = true;
    pthread_cond_broadcast(&writer->changed);
    bool done = wait_for_backlog(writer, 0, error);
    bool stuck = !done && !writer->failed;
    pthread_mutex_unlock(&writer->mutex);
    if (stuck)
        return false;
    pthread_join(writer->thread, NULL);
    for (size_t i = 0; i < QUEUE_LENGTH; i++)
        release_change(&writer->queue[i]);
    free(writer);
    return done;
}
