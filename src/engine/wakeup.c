#include "engine/wakeup.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

bool fs_wakeup_open(struct fs_wakeup *wakeup, struct fs_error *error)
{
    atomic_init(&wakeup->raised, false);
    wakeup->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return wakeup->descriptor >= 0 || FS_FAIL(error, "cannot make an eventfd: %s", strerror(errno));
}

void fs_wakeup_close(struct fs_wakeup *wakeup)
{
    if (wakeup->descriptor >= 0)
        close(wakeup->descriptor);
    wakeup->descriptor = -1;
}

void fs_wakeup_raise(struct fs_wakeup *wakeup)
{
    wakeup->raised = true;
    /* It fails only when the count is full, and then the descriptor is readable already. */
    eventfd_write(wakeup->descriptor, 1);
}

void fs_wakeup_lower(struct fs_wakeup *wakeup)
{
    eventfd_t count;
    wakeup->raised = false;
    eventfd_read(wakeup->descriptor, &count);
}

bool fs_wakeup_wait(const struct fs_wakeup *wakeup, uint64_t deadline)
{
    struct pollfd descriptor = {.fd = wakeup->descriptor, .events = POLLIN};
    return wakeup->raised || fs_poll_until(&descriptor, 1, deadline);
}

bool fs_poll_until(struct pollfd *descriptors, size_t count, uint64_t deadline)
{
    uint64_t left = fs_time_left(deadline);
    struct timespec timeout = {(time_t)(left / FS_SECOND), (long)(left % FS_SECOND)};
    return ppoll(descriptors, count, &timeout, NULL) > 0;
}
