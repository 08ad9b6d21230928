/* A flag that one thread raises and another can either spin on or poll for. */
#ifndef FS_ENGINE_WAKEUP_H
#define FS_ENGINE_WAKEUP_H

#include <poll.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct fs_wakeup {
    atomic_bool raised;
    int descriptor;
};

bool fs_wakeup_open(struct fs_wakeup *wakeup, struct fs_error *error);
void fs_wakeup_close(struct fs_wakeup *wakeup);
void fs_wakeup_raise(struct fs_wakeup *wakeup);

/* Lower it before looking at what it announces, or news can be missed. */
void fs_wakeup_lower(struct fs_wakeup *wakeup);

/* False if it was not raised by the deadline. */
bool fs_wakeup_wait(const struct fs_wakeup *wakeup, uint64_t deadline);

static inline bool fs_wakeup_raised(const struct fs_wakeup *wakeup)
{
    return atomic_load_explicit(&wakeup->raised, memory_order_relaxed);
}

/* poll(2) until an fs_now() deadline. True if any descriptor is ready. */
bool fs_poll_until(struct pollfd *descriptors, size_t count, uint64_t deadline);

#endif
