#include "mpi/loopback.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"

#define WINDOW (30 * FS_MILLISECOND) /* 1.5 GB at 400 Gb/s */
#define SOFTWARE_WINDOW (200 * FS_MILLISECOND)
#define WARM_UP_GRACE (100 * FS_MILLISECOND)

static bool await_progress(struct fs_lone_node *node, const struct fs_agent *agent,
                           enum fs_progress progress, uint64_t deadline)
{
    do
        fs_wakeup_lower(&node->progressed);
    while (agent->measurement.progress < (int)progress &&
           fs_wakeup_wait(&node->progressed, deadline));
    return agent->measurement.progress >= (int)progress;
}

static void refuse(struct fs_loopback *reading, const char *cause, const char *why)
{
    reading->status = FS_STATUS_LOCAL_ERROR;
    FS_COPY(reading->cause, cause);
    FS_COPY(reading->error, why);
}

/* The QPs are connected to themselves. One that will not connect says nothing of the path. */
static bool set_up(struct fs_lone_node *node, struct fs_agent *agent, uint64_t deadline,
                   struct fs_loopback *reading)
{
    fs_agent_move(agent, reading->target);
    if (!fs_lane_wait(&agent->setup, deadline))
        return false;
    if (agent->refusal.cause) {
        refuse(reading, agent->refusal.cause, agent->refusal.why.text);
        return true;
    }
    uint64_t seed = fs_mix((uint64_t)(node->run->started_at * 1e6) + node->run->loopback_count);
    fs_agent_prepare(agent, &(struct fs_link_spec){.send_seed = seed,
                                                   .receive_seed = seed,
                                                   .flow_label = 1,
                                                   .initiator = true,
                                                   .send = true,
                                                   .receive = true});
    if (!fs_lane_wait(&agent->setup, deadline))
        return false;
    fs_agent_connect(agent, &agent->setup_report.offer);
    if (!fs_lane_wait(&agent->setup, deadline))
        return false;
    if (agent->setup_report.status != FS_STATUS_OK)
        refuse(reading, "no-loopback", agent->setup_report.error);
    return true;
}

static bool load(struct fs_lone_node *node, struct fs_agent *agent, bool connected,
                 uint64_t deadline)
{
    uint64_t window = node->settings->duration > 0 ? fs_nanoseconds(node->settings->duration)
                      : node->run->source == FS_SOURCE_SOFT_ROCE ? SOFTWARE_WINDOW
                                                                 : WINDOW;
    struct fs_step_spec step = {.window = window, .id = (uint32_t)node->run->loopback_count};
    fs_agent_begin_step(agent, &step, connected);
    if (!await_progress(node, agent, FS_PROGRESS_MEASURING, deadline))
        return false;
    fs_agent_order(agent, FS_ORDER_START);
    uint64_t settled_by = fs_now() + 2 * window + WARM_UP_GRACE;
    if (!await_progress(node, agent, FS_PROGRESS_SETTLED, FS_MIN(settled_by, deadline)) &&
        settled_by > deadline)
        return false;
    fs_agent_order(agent, FS_ORDER_STOP);
    return fs_lane_wait(&agent->traffic, deadline);
}

static void read_report(const struct fs_port_report *report, struct fs_loopback *reading)
{
    reading->status = report->status;
    reading->latency_ns = report->latency_ns;
    FS_COPY(reading->error, report->error);
    if (report->status == FS_STATUS_LOCAL_ERROR)
        FS_COPY(reading->cause, "local-error");
    if (report->status != FS_STATUS_OK)
        return;
    reading->bytes = report->rate.bytes;
    reading->nanoseconds = report->rate.nanoseconds;
    if (report->corrupt_bytes > 0) {
        reading->status = FS_STATUS_CORRUPT;
        snprintf(reading->error, sizeof reading->error, "%llu of %llu bytes checked were wrong",
                 (unsigned long long)report->corrupt_bytes,
                 (unsigned long long)report->checked_bytes);
    }
}

bool fs_measure_loopback(struct fs_lone_node *node, uint64_t open_by, uint64_t deadline,
                         struct fs_loopback *reading)
{
    struct fs_agent *agent = node->agents[reading->rail];
    struct fs_lane *opener = &node->openers[reading->target].lane;
    if (opener->started && !fs_lane_wait(opener, open_by)) {
        refuse(reading, "driver-hung",
               "a GPU did not open in time; see dmesg, keep the GPUs in persistence mode, or "
               "raise --max-time");
        return true;
    }
    agent->stuck = !set_up(node, agent, deadline, reading);
    if (agent->stuck || agent->refusal.cause)
        return !agent->stuck;
    bool connected = reading->status == FS_STATUS_OK;
    agent->stuck = !load(node, agent, connected, deadline);
    if (agent->stuck)
        fs_agent_order(agent, FS_ORDER_ABANDON);
    else if (connected)
        read_report(&agent->measurement.report, reading);
    return !agent->stuck;
}
