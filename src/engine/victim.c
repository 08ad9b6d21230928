#include "engine/victim.h"

#include "base/array.h"
#include "base/clock.h"

#define BURST_BYTES 65536.0
#define CATCH_UP (200 * FS_MILLISECOND) /* what a late thread or a slow ping may make good */
#define PING_PATIENCE FS_SECOND
#define REST_PER_PING 9 /* nothing is posted during a ping, so they get a tenth of the time */

void fs_victim_start(struct fs_victim *victim, const struct fs_meter *meter, bool may_ping)
{
    victim->allowed_at = meter->started;
    victim->ping_at = may_ping ? meter->warm_at : UINT64_MAX;
    victim->ping_interval = meter->window / FS_MOST_PINGS;
    victim->ping_count = 0;
}

static void ping(struct fs_victim *victim, const struct fs_transport *transport,
                 struct fs_link *link)
{
    uint64_t sent = fs_now();
    bool answered = transport->ping(link, sent + PING_PATIENCE);
    uint64_t taken = fs_now() - sent;
    victim->ping_times[victim->ping_count++] = (float)taken;
    victim->ping_at = answered && victim->ping_count < FS_MOST_PINGS
                          ? sent + FS_MAX(victim->ping_interval, (1 + REST_PER_PING) * taken)
                          : UINT64_MAX;
}

uint64_t fs_victim_tick(struct fs_victim *victim, const struct fs_transport *transport,
                        struct fs_link *link)
{
    /* Before the next burst, so that the ping does not wait behind it. */
    if (fs_now() >= victim->ping_at)
        ping(victim, transport, link);
    double rate = link->spec.offered_rate;
    uint64_t now = fs_now();
    int64_t due = (int64_t)(rate * fs_seconds(now - victim->allowed_at));
    link->allowance = FS_MIN(link->allowance + due, (int64_t)(rate * fs_seconds(CATCH_UP)));
    victim->allowed_at = now;
    return now +
           FS_CLAMP(fs_nanoseconds(BURST_BYTES / rate), 50 * FS_MICROSECOND, 5 * FS_MILLISECOND);
}
