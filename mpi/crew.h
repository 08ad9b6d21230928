/* The coordinator's view of the ranks: who is still there, and whose reply is outstanding. */
#ifndef FS_MPI_CREW_H
#define FS_MPI_CREW_H

#include <pthread.h>

#include "mpi/post.h"
#include "mpi/settings.h"

struct fs_member {
    bool working; /* is sent requests */
    int node;     /* in the run, or FS_NONE */
    uint32_t port_count;
    int rails[FS_MAX_PORTS]; /* of each of its ports, or FS_NO_RAIL */
};

struct fs_crew {
    struct fs_post *post;
    const struct fs_settings *settings;
    struct fs_member *members; /* by rank */
    int size;
    struct fs_run *run;     /* once there is one, losses are recorded in it */
    bool inventory_changed; /* since it was last stored */
    bool any_lost;
    bool out_of_memory;
    atomic_bool interrupted;
    _Atomic uint64_t looked_at; /* for mail, by the post's time */

    pthread_mutex_t mutex;
    pthread_cond_t mail;
    struct fs_message_queue inbox;
};

/* One kind of reply, awaited from every working rank. */
struct fs_call {
    enum fs_message_type reply;
    bool *awaited; /* by rank */
    int missing;
    uint64_t deadline;
};

struct fs_crew *fs_crew_create(struct fs_post *post, const struct fs_settings *settings);
void fs_crew_destroy(struct fs_crew *crew);

/* For the post's thread. */
void fs_crew_deliver(struct fs_crew *crew, struct fs_message *message);

void fs_crew_send(struct fs_crew *crew, struct fs_message *message);

/* Sends every working rank the same request. */
void fs_crew_send_all(struct fs_crew *crew, enum fs_message_type type, const void *body,
                      size_t size);

/* The next message, or NULL at the deadline. The caller destroys it. */
struct fs_message *fs_crew_receive(struct fs_crew *crew, uint64_t deadline);

/* `call` starts as all zero, and can be used again. */
void fs_call_begin(struct fs_crew *crew, struct fs_call *call, enum fs_message_type reply);

/* True if this is a reply that the call awaited. Ports that it reports stuck are set aside. */
bool fs_call_take(struct fs_crew *crew, struct fs_call *call, struct fs_message *message);

/* Drops ranks that are silent or overdue. Call it only with the inbox empty. */
void fs_call_review(struct fs_crew *crew, struct fs_call *call);
void fs_call_release(struct fs_call *call);

/* Hands each rank's reply to `take`, until all have answered, been dropped, or we are interrupted.
 */
typedef void fs_reply_taker(void *context, struct fs_message *reply);
void fs_crew_gather(struct fs_crew *crew, enum fs_message_type reply, fs_reply_taker *take,
                    void *context);

/* A rank's port in the run, or NULL if it is on no rail. */
struct fs_port *fs_crew_port(const struct fs_crew *crew, int rank, uint32_t index);

#endif
