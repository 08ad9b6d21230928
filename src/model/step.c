#include "model/step.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

const char *const fs_phase_names[FS_PHASE_COUNT] = {"sweep",  "retest",   "confirm",    "trace",
                                                    "cables", "baseline", "host-memory"};
const char *const fs_traffic_pattern_names[FS_TRAFFIC_PATTERN_COUNT] = {"pairs", "ring", "incast",
                                                                        "cross-rail"};
const char *const fs_status_names[FS_STATUS_COUNT] = {
    "ok", "corrupt", "connect-failed", "unreachable", "stalled", "failed", "local-error"};

/* Not realloc: the readings must be pointed at the new array while the old one is still there. */
static bool grow_flows(struct fs_step_result *result)
{
    size_t capacity = 2 * result->flow_capacity + FS_MAX_FLOWS;
    struct fs_flow *flows = calloc(capacity, sizeof *flows);
    if (!flows)
        return false;
    if (result->flows)
        memcpy(flows, result->flows, result->flow_count * sizeof *flows);
    for (size_t i = 0; i < result->reading_count; i++)
        if (result->readings[i].flow_count)
            result->readings[i].flows = flows + (result->readings[i].flows - result->flows);
    free(result->flows);
    result->flows = flows;
    result->flow_capacity = capacity;
    return true;
}

bool fs_step_result_add_reading(struct fs_step_result *result, const struct fs_reading *reading)
{
    if (!FS_RESERVE(result->readings, result->reading_capacity, result->reading_count + 1))
        return false;
    if (result->reading_count == 0)
        result->flow_count = 0;
    if (result->flow_count + reading->flow_count > result->flow_capacity && !grow_flows(result))
        return false;
    struct fs_reading *added = &result->readings[result->reading_count++];
    *added = *reading;
    if (reading->flow_count) {
        added->flows = memcpy(result->flows + result->flow_count, reading->flows,
                              reading->flow_count * sizeof *reading->flows);
        result->flow_count += reading->flow_count;
    }
    return true;
}

bool fs_step_result_add_counter(struct fs_step_result *result, const struct fs_counter *counter)
{
    if (!FS_RESERVE(result->counters, result->counter_capacity, result->counter_count + 1))
        return false;
    result->counters[result->counter_count++] = *counter;
    return true;
}

bool fs_step_result_add_trace(struct fs_step_result *result, const struct fs_trace *trace)
{
    if (!FS_RESERVE(result->traces, result->trace_capacity, result->trace_count + 1))
        return false;
    result->traces[result->trace_count++] = *trace;
    return true;
}

void fs_step_result_clear(struct fs_step_result *result)
{
    free(result->readings);
    free(result->counters);
    free(result->traces);
    free(result->flows);
    *result = (struct fs_step_result){0};
}
