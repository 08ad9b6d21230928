#include "engine/lane.h"

#include <string.h>

#include "base/clock.h"

static void *run_tasks(void *argument)
{
    struct fs_lane *lane = argument;
    pthread_setname_np(pthread_self(), "port");
    pthread_mutex_lock(&lane->mutex);
    while (lane->task || !lane->stopping) {
        fs_lane_task *task = lane->task;
        if (!task) {
            fs_wait_until(&lane->changed, &lane->mutex, fs_now() + 60 * FS_SECOND);
            continue;
        }
        pthread_mutex_unlock(&lane->mutex);
        task(lane->context);
        pthread_mutex_lock(&lane->mutex);
        lane->task = NULL;
        lane->busy = false;
        pthread_cond_broadcast(&lane->changed);
        fs_wakeup_raise(lane->finished);
    }
    pthread_mutex_unlock(&lane->mutex);
    return NULL;
}

bool fs_lane_start(struct fs_lane *lane, void *context, struct fs_wakeup *finished,
                   struct fs_error *error)
{
    *lane = (struct fs_lane){.context = context, .finished = finished};
    pthread_mutex_init(&lane->mutex, NULL);
    pthread_cond_init(&lane->changed, NULL);
    int code = pthread_create(&lane->thread, NULL, run_tasks, lane);
    lane->started = code == 0;
    return lane->started || FS_FAIL(error, "cannot start a thread: %s", strerror(code));
}

void fs_lane_run(struct fs_lane *lane, fs_lane_task *task)
{
    pthread_mutex_lock(&lane->mutex);
    lane->task = task;
    lane->busy = true;
    pthread_mutex_unlock(&lane->mutex);
    pthread_cond_broadcast(&lane->changed);
}

bool fs_lane_wait(struct fs_lane *lane, uint64_t deadline)
{
    pthread_mutex_lock(&lane->mutex);
    while (lane->busy && fs_wait_until(&lane->changed, &lane->mutex, deadline))
        continue;
    bool free_again = !lane->busy;
    pthread_mutex_unlock(&lane->mutex);
    return free_again;
}

bool fs_lane_stop(struct fs_lane *lane, uint64_t deadline)
{
    if (!lane->started)
        return true;
    pthread_mutex_lock(&lane->mutex);
    lane->stopping = true;
    pthread_cond_broadcast(&lane->changed);
    pthread_mutex_unlock(&lane->mutex);
    bool free_again = fs_lane_wait(lane, deadline);
    if (free_again) {
        pthread_join(lane->thread, NULL);
        lane->started = false;
    }
    return free_again;
}
