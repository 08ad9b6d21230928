/* A thread that runs one task at a time and announces when it is free again. */
#ifndef FS_ENGINE_LANE_H
#define FS_ENGINE_LANE_H

#include <pthread.h>

#include "engine/wakeup.h"

typedef void fs_lane_task(void *context);

struct fs_lane {
    pthread_t thread;
    bool started;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    fs_lane_task *task;
    void *context;
    bool stopping;
    atomic_bool busy; /* while false, the task's data belongs to the lane's owner */
    struct fs_wakeup *finished;
};

bool fs_lane_start(struct fs_lane *lane, void *context, struct fs_wakeup *finished,
                   struct fs_error *error);
void fs_lane_run(struct fs_lane *lane, fs_lane_task *task);

/* False if its task has not ended by the deadline. */
bool fs_lane_wait(struct fs_lane *lane, uint64_t deadline);

/* False if the thread is still in its task at the deadline; the lane must then be left alone. */
bool fs_lane_stop(struct fs_lane *lane, uint64_t deadline);

#endif
