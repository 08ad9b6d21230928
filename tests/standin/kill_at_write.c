/* Preloaded: kills its process just before the nth write, sync or removal that SQLite makes. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void *count(const char *name)
{
    static long calls;
    const char *moment = getenv("KILL_AT_WRITE");
    if (moment && ++calls == strtol(moment, NULL, 10))
        raise(SIGKILL);
    return dlsym(RTLD_NEXT, name);
}

#define REAL(function) ((__typeof__(&(function)))count(#function))

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    return REAL(pwrite64)(fd, buf, n, offset);
}

int ftruncate64(int fd, off64_t length)
{
    return REAL(ftruncate64)(fd, length);
}

int fsync(int fd)
{
    return REAL(fsync)(fd);
}

int fdatasync(int fildes)
{
    return REAL(fdatasync)(fildes);
}

int unlink(const char *name)
{
    return REAL(unlink)(name);
}
