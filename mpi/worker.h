/* Every rank's servant of the coordinator: it turns requests into work for its ports' agents. */
#ifndef FS_MPI_WORKER_H
#define FS_MPI_WORKER_H

#include "mpi/post.h"
#include "mpi/settings.h"

struct fs_worker;

/* Greets the coordinator, with `problem` if this rank's options could not be read. */
struct fs_worker *fs_worker_create(struct fs_post *post, struct fs_wakeup *wakeup,
                                   const struct fs_settings *settings, const char *problem);
void fs_worker_destroy(struct fs_worker *worker);

void fs_worker_handle(struct fs_worker *worker, struct fs_message *request);

/* Sends the replies that are ready, and stops the load if the coordinator has fallen silent. */
void fs_worker_poll(struct fs_worker *worker);

/* Before this moment the running step cannot end, so mail is not urgent. */
uint64_t fs_worker_quiet_until(const struct fs_worker *worker);

#endif
