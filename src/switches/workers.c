#include "switches/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

#define GRACE (300 * FS_MILLISECOND)
#define TIME_TO_HAND_OVER (10 * FS_SECOND)
#define READ_SIZE 65536

enum worker_exit {
    SUCCEEDED = 0,
    FAILED = 64, /* and the output says why */
    LOST,
};

struct task {
    int pipe;
    fs_work *work;
    const void *context;
    enum worker_exit outcome;
};

static enum worker_exit do_task(const struct task *task)
{
    char *bytes;
    size_t size;
    FILE *result = open_memstream(&bytes, &size);
    FILE *parent = fdopen(task->pipe, "w");
    if (!result || !parent)
        return LOST;
    struct fs_error error;
    bool done = task->work(task->context, result, &error);
    if (ferror(result) || fclose(result) != 0)
        return LOST;
    if (done)
        fwrite(bytes, 1, size, parent);
    else
        fputs(error.text, parent);
    return fflush(parent) != 0 || ferror(parent) ? LOST : done ? SUCCEEDED : FAILED;
}

static void *run_task(void *argument)
{
    struct task *task = argument;
    task->outcome = do_task(task);
    return NULL;
}

static enum worker_exit serve(struct task task)
{
    /* A terminal's Ctrl-C reaches every worker, and the parent still wants their results. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* A thread gets a heap of its own. Filling the gaps in the parent's would copy their pages. */
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_task, &task) == 0)
        pthread_join(thread, NULL);
    return task.outcome;
}

bool fs_workers_start(struct fs_workers *workers, size_t job, fs_work *work, const void *context,
                      uint64_t deadline, struct fs_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FS_FAIL(error, "cannot make a pipe: %s; lower --parallel", strerror(errno));
    /* A worker leaves by exit, so that libraries give back what they hold. It must find nothing
     * of ours left to flush. */
    fflush(NULL);
    pid_t process = fork();
    if (process == 0)
        exit((int)serve((struct task){ends[1], work, context, LOST}));
    int reason = errno;
    close(ends[1]);
    if (process < 0) {
        close(ends[0]);
        return FS_FAIL(error, "cannot start a process: %s; lower --parallel", strerror(reason));
    }
    workers->items[workers->count++] = (struct fs_worker){.process = process,
                                                          .pipe = ends[0],
                                                          .job = job,
                                                          .started = fs_now(),
                                                          .deadline = deadline + GRACE};
    return true;
}

static int reap(const struct fs_worker *worker)
{
    int status = 0;
    close(worker->pipe);
    while (waitpid(worker->process, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

/* False at the end of its output. A worker writes only when it has finished. */
static bool collect(struct fs_worker *worker)
{
    char buffer[READ_SIZE];
    ssize_t length = read(worker->pipe, buffer, sizeof buffer);
    if (length <= 0)
        return length < 0 && errno == EINTR;
    if (!FS_RESERVE(worker->bytes, worker->capacity, worker->size + (size_t)length))
        return kill(worker->process, SIGKILL) != 0;
    memcpy(worker->bytes + worker->size, buffer, (size_t)length);
    worker->size += (size_t)length;
    worker->deadline = fs_now() + TIME_TO_HAND_OVER;
    return true;
}

static bool finish(const struct fs_worker *worker, bool overdue, fs_outcome *take, void *context,
                   struct fs_error *error)
{
    if (overdue)
        kill(worker->process, SIGKILL);
    int status = reap(worker);
    struct fs_error problem;
    if (overdue)
        fs_error_set(&problem, "it was not read within %.0f s (--timeout)",
                     fs_seconds(worker->deadline - GRACE - worker->started));
    else if (WIFEXITED(status) && WEXITSTATUS(status) == FAILED && worker->bytes)
        fs_error_set(&problem, "%.*s", (int)worker->size, worker->bytes);
    else
        fs_error_set(&problem, "the process that read it ended early (%s)",
                     WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "no result");
    bool done = take(context, worker->job, worker->bytes, worker->size,
                     status == 0 && !overdue ? NULL : problem.text, error);
    free(worker->bytes);
    return done;
}

bool fs_workers_wait(struct fs_workers *workers, uint64_t until, fs_outcome *take, void *context,
                     struct fs_error *error)
{
    struct pollfd pipes[FS_MAX_WORKERS];
    for (size_t i = 0; i < workers->count; i++) {
        pipes[i] = (struct pollfd){.fd = workers->items[i].pipe, .events = POLLIN};
        until = FS_MIN(until, workers->items[i].deadline);
    }
    /* A signal that came just before the wait is noticed within a second. */
    uint64_t wait = FS_MIN(fs_time_left(until), FS_SECOND);
    if (poll(pipes, workers->count, (int)((wait + FS_MILLISECOND - 1) / FS_MILLISECOND)) < 0)
        return errno == EINTR ||
               FS_FAIL(error, "cannot wait for the switches: %s", strerror(errno));
    uint64_t now = fs_now();
    for (size_t i = workers->count; i-- > 0;) {
        bool overdue = !pipes[i].revents && now >= workers->items[i].deadline;
        if (!overdue && (!pipes[i].revents || collect(&workers->items[i])))
            continue;
        struct fs_worker ended = workers->items[i];
        workers->items[i] = workers->items[--workers->count];
        if (!finish(&ended, overdue, take, context, error))
            return false;
    }
    return true;
}

void fs_workers_abandon(struct fs_workers *workers)
{
    for (size_t i = 0; i < workers->count; i++)
        kill(workers->items[i].process, SIGKILL);
    for (size_t i = 0; i < workers->count; i++) {
        reap(&workers->items[i]);
        free(workers->items[i].bytes);
    }
    workers->count = 0;
}
