#include "base/clock.h"

#include <errno.h>
#include <time.h>

static struct timespec to_timespec(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / FS_SECOND), (long)(nanoseconds % FS_SECOND)};
}

uint64_t fs_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * FS_SECOND + (uint64_t)now.tv_nsec;
}

double fs_wall_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void fs_sleep(uint64_t nanoseconds)
{
    struct timespec left = to_timespec(nanoseconds);
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

uint64_t fs_time_left(uint64_t deadline)
{
    uint64_t now = fs_now();
    return deadline > now ? deadline - now : 0;
}

bool fs_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline)
{
    struct timespec until = to_timespec(deadline);
    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until) != ETIMEDOUT;
}
