/* fabsweep-run. main() parses, starts the session, and ends the process if MPI will not. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "config.h"
#include "mpi/progress.h"
#include "mpi/self_test.h"
#include "mpi/session.h"

#define TICK (100 * FS_MILLISECOND)
#define TICKS_PER_SECOND 10
#define SHUTDOWN_SECONDS 30.0
#define HOPELESS_SHUTDOWN_SECONDS 3.0

static struct fs_session session;

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    session.interrupted = true;
}

static void handle_signals(void)
{
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* A full disk or a closed pipe must come back as an error, not end the process. */
    action.sa_handler = SIG_IGN;
    sigaction(SIGPIPE, &action, NULL);
    sigaction(SIGXFSZ, &action, NULL);
}

/* If the hard limit is too low, whatever runs out says so. */
static void raise_soft_limit(__rlimit_resource_t resource, rlim_t wanted)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = FS_MAX(limit.rlim_cur, FS_MIN(limit.rlim_max, wanted));
        setrlimit(resource, &limit);
    }
}

static double patience(enum fs_session_state state)
{
    if (state == FS_SESSION_STARTING)
        return session.interrupted ? 0 : session.settings->start_timeout;
    if (state == FS_SESSION_RUNNING)
        return FS_MAX(3 * session.settings->node_timeout, 60);
    return session.expects_hang || session.interrupted ? HOPELESS_SHUTDOWN_SECONDS
                                                       : SHUTDOWN_SECONDS;
}

/* Counts its own ticks rather than the clock, so that a suspended job is not taken for a hung one.
 */
static enum fs_session_state watch_over(pthread_t thread)
{
    enum fs_session_state state = FS_SESSION_STARTING;
    uint64_t ticks = 0;
    for (uint64_t tick = 0, idle = 0; (double)idle <= patience(state) * TICKS_PER_SECOND; tick++) {
        uint64_t until = fs_now() + TICK;
        struct timespec deadline = {(time_t)(until / FS_SECOND), (long)(until % FS_SECOND)};
        if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
            return FS_SESSION_OVER;
        idle = session.ticks == ticks && session.state == (int)state ? idle + 1 : 0;
        ticks = session.ticks;
        state = (enum fs_session_state)session.state;
        if (state == FS_SESSION_STUCK)
            break;
        if (state == FS_SESSION_RUNNING && session.coordinates && tick % TICKS_PER_SECOND == 0 &&
            idle < TICKS_PER_SECOND)
            fs_tell_supervisor("alive");
    }
    return state;
}

static void *test_this_node(void *settings)
{
    session.exit_code = (int)fs_self_test(settings, fs_settings_transport(settings));
    return NULL;
}

/* The self-test keeps its own time. This is for a write to stdout, or a lock, that never ends. */
static int watch_self_test(struct fs_settings *settings)
{
    uint64_t until = fs_now() + fs_nanoseconds(settings->max_time);
    struct timespec deadline = {(time_t)(until / FS_SECOND), (long)(until % FS_SECOND)};
    pthread_t thread;
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    if (pthread_create(&thread, NULL, test_this_node, settings) == 0 &&
        pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
        return session.exit_code;
    dprintf(STDERR_FILENO, "fabsweep-run: the self-test did not end within --max-time\n");
    return FS_EXIT_USAGE;
}

/* Without MPI's word for it, only the launcher's variables tell which rank this is. */
static const char *launched_as_rank(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    return rank ? rank : getenv("PMIX_RANK");
}

static int print_about(const struct fs_arguments *arguments)
{
    struct fs_error error;
    const char *rank = launched_as_rank();
    if (rank && strcmp(rank, "0") != 0)
        return FS_EXIT_OK;
    if (arguments->help)
        fs_options_help(&fs_run_command, stdout);
    else
        puts("fabsweep-run " PACKAGE_VERSION);
    if (fs_flush(stdout, "the output", &error))
        return FS_EXIT_OK;
    fs_complain(error.text);
    return FS_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    static struct fs_settings settings;
    static struct fs_error problem;
    struct fs_arguments arguments;
    bool parsed = fs_settings_parse(argc, argv, &settings, &arguments, &problem);
    if (arguments.help || arguments.version)
        return print_about(&arguments);
    if (!parsed && !launched_as_rank()) {
        fs_complain(problem.text);
        return FS_EXIT_USAGE;
    }
    /* Under a launcher even a wrong flag goes through MPI, so that rank 0 alone reports it. */
    session.problem = parsed ? NULL : problem.text;
    session.settings = &settings;
    for (int i = 1; !parsed && i < argc; i++)
        settings.supervised |= strcmp(argv[i], "--supervised") == 0;
    fs_progress_configure(&settings);
    handle_signals();
    raise_soft_limit(RLIMIT_NOFILE, (rlim_t)4 * FS_MAX_NODES); /* rank 0 has a socket to each */
    raise_soft_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);

    if (parsed && settings.self_test)
        _exit(watch_self_test(&settings));

    pthread_t thread;
    if (!fs_wakeup_open(&session.wakeup, &problem) ||
        pthread_create(&thread, NULL, fs_session_run, &session) != 0) {
        fs_complain("cannot start: out of threads or file descriptors; check `ulimit -a`");
        return FS_EXIT_USAGE;
    }
    enum fs_session_state state = watch_over(thread);
    if (state == FS_SESSION_OVER)
        return session.exit_code;
    if (state == FS_SESSION_STARTING && !session.interrupted)
        fs_complain("MPI did not start within --start-timeout; a node may be hung, and "
                    "fabsweep-launch finds out which");
    if (state == FS_SESSION_RUNNING)
        fs_complain("a call into MPI or a driver did not return; --resume goes on from here");
    if (state == FS_SESSION_STUCK)
        fs_complain("rank 0 is stuck on a file; check the file systems of --db, --topology and "
                    "--fabric, or raise --node-timeout if they are only slow; then use --resume");
    /* Exit handlers would wait for the very thread that is stuck. */
    _exit(state == FS_SESSION_CLOSING ? session.exit_code : FS_EXIT_USAGE);
}
