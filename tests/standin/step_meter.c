/*
 * Meters rank 0's threads, by LD_PRELOAD in every rank. As a step's first STOP and its last START
 * are sent, it adds a line to the file $STEP_METER:
 *
 *   stop|start SESSION COORDINATOR WRITER      nanoseconds of processor time so far
 *
 * Ranks that share a few cores take seconds over a step, and answer one by one. Rank 0 would be
 * billed for polling meanwhile, and for heartbeats, none of which is due in a step of real length.
 * So its naps are stretched until answers pile up, as those of separate machines do, its own
 * heartbeats are not billed, and the workers send none.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "mpi/message.h"

#define NAP_NANOSECONDS 50000000UL
#define THREADS 3

static const char *const names[THREADS] = {"session", "coordinator", "writer"};
static _Atomic clockid_t clocks[THREADS];
static long long unbilled;

static long long spent(size_t thread)
{
    struct timespec time = {0};
    clock_gettime(clocks[thread], &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void mark(const char *moment)
{
    long long began = spent(0);
    FILE *file = fopen(getenv("STEP_METER"), "ae");
    if (!file ||
        fprintf(file, "%s %lld %lld %lld\n", moment, began - unbilled, spent(1), spent(2)) < 0 ||
        fclose(file) != 0)
        abort();
    prctl(PR_SET_TIMERSLACK, NAP_NANOSECONDS);
    unbilled += spent(0) - began;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int pthread_setname_np(pthread_t thread, const char *name)
{
    clockid_t clock;
    for (size_t i = 0; i < THREADS; i++)
        if (strcmp(name, names[i]) == 0 && pthread_getcpuclockid(thread, &clock) == 0)
            clocks[i] = clock;
    return ((int (*)(pthread_t, const char *))dlsym(RTLD_NEXT, "pthread_setname_np"))(thread, name);
}

int MPI_Isend(const void *bytes, int count, MPI_Datatype type, int to, int tag, MPI_Comm world,
              MPI_Request *request)
{
    int own, size;
    PMPI_Comm_rank(world, &own);
    PMPI_Comm_size(world, &size);
    bool heartbeat = tag == FS_MESSAGE_HEARTBEAT;
    if (tag == FS_MESSAGE_STOP && to == 0)
        mark("stop");
    long long began = heartbeat ? spent(0) : 0;
    int code = PMPI_Isend(bytes, count, type, heartbeat && own != 0 ? MPI_PROC_NULL : to, tag,
                          world, request);
    unbilled += heartbeat ? spent(0) - began : 0;
    if (tag == FS_MESSAGE_START && to == size - 1)
        mark("start");
    return code;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
