/*
 * The only user of MPI. After start-up it makes non-blocking point-to-point calls alone, because
 * one hung node stops any collective for good. It also keeps the heartbeats going.
 */
#ifndef FS_MPI_POST_H
#define FS_MPI_POST_H

#include "engine/wakeup.h"
#include "mpi/message.h"

struct fs_post;

/* These are for the one thread that opens the post. `wakeup` is raised when there is mail to send.
 */
struct fs_post *fs_post_open(struct fs_wakeup *wakeup, struct fs_error *error);

/* Moves mail, and appends what has arrived in order. True if anything but a heartbeat moved. */
bool fs_post_exchange(struct fs_post *post, struct fs_message_queue *arrived);

/* Sends what is left, briefly, and ends MPI. That call cannot be bounded: main() outlives it. */
void fs_post_close(struct fs_post *post);

/* These are for any thread. */
int fs_post_rank(const struct fs_post *post);
int fs_post_size(const struct fs_post *post);

/* Takes the message. False if it could not be built for lack of memory. */
bool fs_post_send(struct fs_post *post, struct fs_message *message);

/* A clock that stands still while this process does, so that its own stall blames nobody. */
uint64_t fs_post_time(const struct fs_post *post);
uint64_t fs_post_silence(const struct fs_post *post, int rank);

/* Ends heartbeats to a rank that has been given up. */
void fs_post_forget(struct fs_post *post, int rank);

#endif
