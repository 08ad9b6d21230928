#include "mpi/post.h"

#include <mpi.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"

#define HEARTBEAT_INTERVAL (500 * FS_MILLISECOND)
#define LONGEST_TICK (250 * FS_MILLISECOND)
#define FAREWELL_TIME FS_SECOND

struct peer {
    _Atomic uint64_t heard_at;
    atomic_bool forgotten;
    uint64_t sent_at;
    uint64_t blocked_in; /* the exchange in which an earlier message from it was incomplete */
};

struct transfers {
    MPI_Request *requests;
    struct fs_message **messages;
    int *finished;
    size_t count, request_capacity, message_capacity, finished_capacity;
};

struct fs_post {
    int rank, size;
    struct peer *peers; /* all ranks on rank 0; elsewhere rank 0 alone */
    int peer_count;
    struct fs_wakeup *wakeup;
    pthread_mutex_t mutex;
    struct fs_message_queue outbox;
    struct transfers sends, receives;
    _Atomic uint64_t time;
    uint64_t ticked_at, heartbeats_due, exchanges;
};

struct fs_post *fs_post_open(struct fs_wakeup *wakeup, struct fs_error *error)
{
    /* We sleep between polls; yielding inside one would wait out a traffic thread's time slice. */
    setenv("OMPI_MCA_mpi_yield_when_idle", "0", 1);
    /* As Open MPI 5 does. With 4.1's poll(), every look for mail asks the socket of each rank. */
    setenv("OMPI_MCA_opal_event_include", "epoll", 0);
    int provided;
    struct fs_post *post = calloc(1, sizeof *post);
    if (post && MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) == MPI_SUCCESS) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Comm_rank(MPI_COMM_WORLD, &post->rank);
        MPI_Comm_size(MPI_COMM_WORLD, &post->size);
        post->peer_count = post->rank == 0 ? post->size : 1;
        post->peers = calloc((size_t)post->peer_count, sizeof *post->peers);
    }
    if (!post || !post->peers) {
        free(post);
        fs_error_set(error, "cannot start MPI");
        return NULL;
    }
    post->wakeup = wakeup;
    post->ticked_at = fs_now();
    pthread_mutex_init(&post->mutex, NULL);
    return post;
}

int fs_post_rank(const struct fs_post *post)
{
    return post->rank;
}

int fs_post_size(const struct fs_post *post)
{
    return post->size;
}

uint64_t fs_post_time(const struct fs_post *post)
{
    return post->time;
}

uint64_t fs_post_silence(const struct fs_post *post, int rank)
{
    uint64_t heard_at = post->peers[rank].heard_at;
    return post->time - heard_at;
}

void fs_post_forget(struct fs_post *post, int rank)
{
    post->peers[rank].forgotten = true;
}

bool fs_post_send(struct fs_post *post, struct fs_message *message)
{
    if (!message || message->spoiled) {
        fs_message_destroy(message);
        return false;
    }
    pthread_mutex_lock(&post->mutex);
    bool first = !post->outbox.first;
    fs_queue_push(&post->outbox, message);
    pthread_mutex_unlock(&post->mutex);
    if (first)
        fs_wakeup_raise(post->wakeup);
    return true;
}

static bool make_room(struct transfers *transfers)
{
    size_t needed = transfers->count + 1;
    return FS_RESERVE(transfers->requests, transfers->request_capacity, needed) &&
           FS_RESERVE(transfers->messages, transfers->message_capacity, needed) &&
           FS_RESERVE(transfers->finished, transfers->finished_capacity, needed);
}

/* A message that cannot be sent is as good as lost on the way, and deadlines cover that. */
static void start_send(struct fs_post *post, struct fs_message *message)
{
    struct transfers *sends = &post->sends;
    post->peers[message->rank].sent_at = post->time;
    if (make_room(sends) &&
        MPI_Isend(message->bytes, (int)message->size, MPI_BYTE, message->rank, (int)message->type,
                  MPI_COMM_WORLD, &sends->requests[sends->count]) == MPI_SUCCESS)
        sends->messages[sends->count++] = message;
    else
        fs_message_destroy(message);
}

static bool send_outbox(struct fs_post *post)
{
    pthread_mutex_lock(&post->mutex);
    struct fs_message_queue outbox = post->outbox;
    post->outbox = (struct fs_message_queue){0};
    pthread_mutex_unlock(&post->mutex);
    bool any = outbox.first != NULL;
    for (struct fs_message *message; (message = fs_queue_pop(&outbox));)
        start_send(post, message);
    return any;
}

static void send_heartbeats(struct fs_post *post)
{
    if (post->time < post->heartbeats_due)
        return;
    post->heartbeats_due = post->time + HEARTBEAT_INTERVAL / 4;
    for (int rank = 0; rank < post->peer_count; rank++) {
        const struct peer *peer = &post->peers[rank];
        if (peer->forgotten || post->time - peer->sent_at < HEARTBEAT_INTERVAL)
            continue;
        struct fs_message *heartbeat = fs_message_create(rank, FS_MESSAGE_HEARTBEAT);
        if (heartbeat)
            start_send(post, heartbeat);
    }
}

/* Finished requests become MPI_REQUEST_NULL. */
static void test_transfers(struct transfers *transfers)
{
    int count;
    if (transfers->count > 0)
        MPI_Testsome((int)transfers->count, transfers->requests, &count, transfers->finished,
                     MPI_STATUSES_IGNORE);
}

static void keep_transfer(struct transfers *transfers, size_t *kept, size_t index)
{
    transfers->requests[*kept] = transfers->requests[index];
    transfers->messages[(*kept)++] = transfers->messages[index];
}

static void finish_sends(struct transfers *sends)
{
    test_transfers(sends);
    size_t kept = 0;
    for (size_t i = 0; i < sends->count; i++) {
        if (sends->requests[i] == MPI_REQUEST_NULL)
            fs_message_destroy(sends->messages[i]);
        else
            keep_transfer(sends, &kept, i);
    }
    sends->count = kept;
}

/* Even a message that has been announced may never come whole, so no receive blocks. */
static bool start_receive(struct fs_post *post)
{
    struct transfers *receives = &post->receives;
    MPI_Status status;
    int waiting = 0;
    int size = 0;
    /* A probe that finds nothing reads the sockets, and only the next one sees what that brought.
     */
    for (int tries = 0; tries < 2 && !waiting; tries++)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &waiting, &status);
    if (!waiting || MPI_Get_count(&status, MPI_BYTE, &size) != MPI_SUCCESS)
        return false;
    struct fs_message *message =
        fs_message_create(status.MPI_SOURCE, (enum fs_message_type)status.MPI_TAG);
    if (!message || !(message->bytes = malloc((size_t)size + 1)) || !make_room(receives) ||
        MPI_Irecv(message->bytes, size, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD,
                  &receives->requests[receives->count]) != MPI_SUCCESS) {
        fs_message_destroy(message);
        return false;
    }
    message->size = message->capacity = (size_t)size;
    receives->messages[receives->count++] = message;
    return true;
}

static bool finish_receives(struct fs_post *post, struct fs_message_queue *arrived)
{
    struct transfers *receives = &post->receives;
    test_transfers(receives);
    bool any = false;
    size_t kept = 0;
    for (size_t i = 0; i < receives->count; i++) {
        struct fs_message *message = receives->messages[i];
        struct peer *peer = &post->peers[message->rank];
        if (receives->requests[i] != MPI_REQUEST_NULL || peer->blocked_in == post->exchanges) {
            peer->blocked_in = post->exchanges;
            keep_transfer(receives, &kept, i);
            continue;
        }
        peer->heard_at = post->time;
        if (message->type == FS_MESSAGE_HEARTBEAT) {
            fs_message_destroy(message);
        } else {
            fs_queue_push(arrived, message);
            any = true;
        }
    }
    receives->count = kept;
    return any;
}

bool fs_post_exchange(struct fs_post *post, struct fs_message_queue *arrived)
{
    uint64_t now = fs_now();
    post->time += FS_MIN(now - post->ticked_at, LONGEST_TICK);
    post->ticked_at = now;
    post->exchanges++;

    bool sent = send_outbox(post);
    send_heartbeats(post);
    finish_sends(&post->sends);
    while (start_receive(post))
        continue;
    return finish_receives(post, arrived) || sent;
}

static void free_transfers(struct transfers *transfers)
{
    for (size_t i = 0; i < transfers->count; i++)
        fs_message_destroy(transfers->messages[i]);
    free(transfers->requests);
    free(transfers->messages);
    free(transfers->finished);
}

void fs_post_close(struct fs_post *post)
{
    send_outbox(post);
    uint64_t deadline = fs_now() + FAREWELL_TIME;
    for (finish_sends(&post->sends); post->sends.count > 0 && fs_now() < deadline;) {
        fs_sleep(FS_MILLISECOND);
        finish_sends(&post->sends);
    }
    MPI_Finalize();
    free_transfers(&post->sends);
    free_transfers(&post->receives);
    free(post->peers);
    free(post);
}
