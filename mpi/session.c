#include "mpi/session.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "mpi/coordinator.h"
#include "mpi/progress.h"
#include "mpi/worker.h"

#define SHORTEST_NAP (100 * FS_MICROSECOND)
#define LONGEST_NAP (4 * FS_MILLISECOND)
#define NAP_PER_POLL 24 /* so that on a slow machine polling leaves the traffic its cores */
#define QUIET_NAP (25 * FS_MILLISECOND)
#define LONGEST_RUN (FS_SECOND * 86400 * 31)
#define ORPHAN_TIMEOUTS 3 /* node time-outs of silence, before a worker leaves */
#define STUCK_TIMEOUTS 15 /* and without a look at the mail, before rank 0 does */

struct rank {
    struct fs_session *session;
    struct fs_post *post;
    struct fs_worker *worker;
    struct fs_crew *crew; /* on rank 0 */
    uint64_t patience;    /* with a silent coordinator */
    uint64_t poll_cost;   /* of finding no mail, leaning towards the lowest seen */
    bool dismissed;
};

static void *coordinate(void *argument)
{
    struct rank *rank = argument;
    pthread_setname_np(pthread_self(), "coordinator");
    rank->session->exit_code = (int)fs_coordinate(rank->crew, rank->session->problem);
    return NULL;
}

static bool is_request(enum fs_message_type type)
{
    return type == FS_MESSAGE_OPEN || type == FS_MESSAGE_INVENTORY || type == FS_MESSAGE_LISTEN ||
           type == FS_MESSAGE_PREPARE || type == FS_MESSAGE_CONNECT || type == FS_MESSAGE_PING ||
           type == FS_MESSAGE_START || type == FS_MESSAGE_STOP || type == FS_MESSAGE_TRACE;
}

static void route(struct rank *rank, struct fs_message *message)
{
    if (message->type == FS_MESSAGE_QUIT) {
        bool any_lost;
        FS_TAKE(message, any_lost);
        rank->session->expects_hang = any_lost;
        rank->dismissed = true;
    } else if (message->type == FS_MESSAGE_DROPPED) {
        /* It hears no more heartbeats, and leaving early would make mpirun end the others. */
        rank->patience = LONGEST_RUN;
    } else if (is_request(message->type)) {
        fs_worker_handle(rank->worker, message);
    } else if (rank->crew) {
        fs_crew_deliver(rank->crew, message);
        return;
    }
    fs_message_destroy(message);
}

/* MPI has nothing to sleep on, so we poll: briskly after news, which tends to bring more. */
static uint64_t next_poll(const struct rank *rank, uint64_t *active_at)
{
    uint64_t now = fs_now();
    uint64_t quiet_until = fs_worker_quiet_until(rank->worker);
    if (now >= quiet_until)
        *active_at = FS_MAX(*active_at, quiet_until);
    uint64_t nap = FS_MAX((now - *active_at) / 8, SHORTEST_NAP + NAP_PER_POLL * rank->poll_cost);
    if (now < quiet_until)
        return FS_MIN(now + FS_MIN(4 * nap, QUIET_NAP), quiet_until);
    return now + FS_MIN(nap, LONGEST_NAP);
}

/* The coordinator reads and writes files, and a call into a dead file server has no deadline. */
static bool coordinator_is_stuck(const struct rank *rank)
{
    uint64_t patience = fs_nanoseconds(STUCK_TIMEOUTS * rank->session->settings->node_timeout);
    return rank->crew && fs_post_time(rank->post) > rank->crew->looked_at + patience;
}

static void serve(struct rank *rank)
{
    struct fs_session *session = rank->session;
    rank->patience = fs_nanoseconds(ORPHAN_TIMEOUTS * session->settings->node_timeout);
    uint64_t active_at = fs_now();
    bool told_of_interrupt = false;
    while (!rank->dismissed) {
        session->ticks++;
        if (coordinator_is_stuck(rank))
            session->state = FS_SESSION_STUCK;
        if (session->interrupted && !told_of_interrupt)
            told_of_interrupt =
                fs_post_send(rank->post, fs_message_create(0, FS_MESSAGE_INTERRUPTED));
        fs_worker_poll(rank->worker);
        struct fs_message_queue arrived = {0};
        uint64_t polled_at = fs_now();
        if (fs_post_exchange(rank->post, &arrived)) {
            for (struct fs_message *message; (message = fs_queue_pop(&arrived));)
                route(rank, message);
            active_at = fs_now();
            continue;
        }
        rank->poll_cost = FS_MIN(fs_now() - polled_at, rank->poll_cost + rank->poll_cost / 4 + 100);
        if (!rank->crew && fs_post_silence(rank->post, 0) > rank->patience) {
            session->expects_hang = true;
            return;
        }
        if (fs_wakeup_wait(&session->wakeup, next_poll(rank, &active_at)))
            fs_wakeup_lower(&session->wakeup);
    }
}

static bool take_part(struct rank *rank, struct fs_error *error)
{
    struct fs_session *session = rank->session;
    session->coordinates = fs_post_rank(rank->post) == 0;
    rank->worker =
        fs_worker_create(rank->post, &session->wakeup, session->settings, session->problem);
    if (!rank->worker ||
        (session->coordinates && !(rank->crew = fs_crew_create(rank->post, session->settings))))
        return FS_NO_MEMORY(error);
    pthread_t coordinator;
    bool coordinates = rank->crew != NULL;
    int code = coordinates ? pthread_create(&coordinator, NULL, coordinate, rank) : 0;
    if (code != 0)
        return FS_FAIL(error, "cannot start a thread: %s", strerror(code));
    session->state = FS_SESSION_RUNNING;
    serve(rank);
    if (coordinates)
        pthread_join(coordinator, NULL); /* it has dismissed us, which is its last act */
    return true;
}

void *fs_session_run(void *argument)
{
    struct fs_session *session = argument;
    pthread_setname_np(pthread_self(), "session");
    struct fs_error error;
    struct rank rank = {.session = session, .post = fs_post_open(&session->wakeup, &error)};
    if (!rank.post || !take_part(&rank, &error)) {
        fs_complain(error.text);
        session->exit_code = FS_EXIT_USAGE;
        session->expects_hang = true;
    }
    session->state = FS_SESSION_CLOSING;
    fs_worker_destroy(rank.worker);
    fs_crew_destroy(rank.crew);
    if (rank.post)
        fs_post_close(rank.post);
    session->state = FS_SESSION_OVER;
    return NULL;
}
