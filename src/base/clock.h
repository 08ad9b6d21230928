/* Monotonic nanoseconds for deadlines and rates; Unix seconds for people. */
#ifndef FS_BASE_CLOCK_H
#define FS_BASE_CLOCK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define FS_MICROSECOND UINT64_C(1000)
#define FS_MILLISECOND UINT64_C(1000000)
#define FS_SECOND UINT64_C(1000000000)

uint64_t fs_now(void);
double fs_wall_time(void);
void fs_sleep(uint64_t nanoseconds);

static inline uint64_t fs_nanoseconds(double seconds)
{
    return (uint64_t)(seconds * 1e9);
}

static inline double fs_seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}

/* Zero once the deadline has passed. */
uint64_t fs_time_left(uint64_t deadline);

/* Waits on a condition until an fs_now() deadline; false once that has passed. */
bool fs_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline);

#endif
