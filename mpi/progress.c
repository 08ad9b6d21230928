#include "mpi/progress.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#define PLAIN_INTERVAL (5 * FS_SECOND)
#define LINE_SIZE 1200

static struct {
    FILE *stream;
    bool terminal, supervised;
    bool line_open;
    uint64_t next_plain_at;
} output;

static bool read_parent_link(const char *name, char target[PATH_MAX])
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)getppid(), name);
    ssize_t length = readlink(path, target, PATH_MAX - 1);
    target[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* mpirun gives every rank a pseudo-terminal, so it is mpirun's own output that tells. */
static bool reaches_terminal(void)
{
    const char *term = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || (term && strcmp(term, "dumb") == 0))
        return false;
    if (!getenv("OMPI_COMM_WORLD_RANK"))
        return true;
    char target[PATH_MAX];
    if (!read_parent_link("exe", target) ||
        !(strstr(target, "/orterun") || strstr(target, "/prte")) ||
        !read_parent_link("fd/1", target))
        return false;
    return strncmp(target, "/dev/pts/", 9) == 0 || strncmp(target, "/dev/tty", 8) == 0;
}

void fs_progress_configure(const struct fs_settings *settings)
{
    output.stream = settings->json ? stderr : stdout;
    output.supervised = settings->supervised;
    output.terminal = !settings->supervised && !settings->json && reaches_terminal();
}

static void defuse(char *line)
{
    for (; *line; line++)
        if ((unsigned char)*line < ' ' || *line == 0x7f)
            *line = '?';
}

/* A lost line of progress is no reason to lose a sweep, so these writes alone go unchecked. */
static void emit(FILE *stream, const char *before, const char *after, const char *format,
                 va_list arguments)
{
    char line[LINE_SIZE];
    vsnprintf(line, sizeof line, format, arguments);
    defuse(line);
    fprintf(stream, "%s%s%s", before, line, after);
    fflush(stream);
}

void fs_end_progress(void)
{
    if (output.line_open) {
        fputs("\r\033[K", output.stream);
        fflush(output.stream);
    }
    output.line_open = false;
}

void fs_say(const char *format, ...)
{
    fs_end_progress();
    va_list arguments;
    va_start(arguments, format);
    emit(output.stream, "", "\n", format, arguments);
    va_end(arguments);
}

void fs_complain(const char *text)
{
    char line[LINE_SIZE];
    snprintf(line, sizeof line, "%s", text);
    defuse(line);
    fprintf(stderr, "fabsweep-run: %s\n", line);
}

void fs_show_progress(const char *format, ...)
{
    uint64_t now = fs_now();
    if (!output.terminal && now < output.next_plain_at)
        return;
    output.next_plain_at = now + PLAIN_INTERVAL;
    output.line_open = output.terminal;
    va_list arguments;
    va_start(arguments, format);
    emit(output.stream, output.terminal ? "\r" : "", output.terminal ? "\033[K" : "\n", format,
         arguments);
    va_end(arguments);
}

void fs_tell_supervisor(const char *format, ...)
{
    if (!output.supervised)
        return;
    va_list arguments;
    va_start(arguments, format);
    emit(stdout, "@fabsweep ", "\n", format, arguments);
    va_end(arguments);
}
