#include "model/step.h"

#include <stdlib.h>

#include "base/array.h"

const char *const fs_phase_names[FS_PHASE_COUNT] = {"sweep", "retest", "confirm"};
const char *const fs_status_names[FS_STATUS_COUNT] = {
    "ok", "corrupt", "connect-failed", "unreachable", "stalled", "failed", "local-error"};

bool fs_step_result_add_reading(struct fs_step_result *result, const struct fs_reading *reading)
{
    if (!FS_RESERVE(result->readings, result->reading_capacity, result->reading_count + 1))
        return false;
    result->readings[result->reading_count++] = *reading;
    return true;
}

bool fs_step_result_add_counter(struct fs_step_result *result, const struct fs_counter *counter)
{
    if (!FS_RESERVE(result->counters, result->counter_capacity, result->counter_count + 1))
        return false;
    result->counters[result->counter_count++] = *counter;
    return true;
}

void fs_step_result_clear(struct fs_step_result *result)
{
    free(result->readings);
    free(result->counters);
    *result = (struct fs_step_result){0};
}
