/* What the exporters share. */
#include "formats/export.h"

#include <math.h>

#include "base/text.h"

struct filter {
    const struct fs_export *export;
    fs_reading_visitor *visit;
    void *context;
};

static bool filter_reading(void *context, uint32_t step, const struct fs_reading *reading,
                           struct fs_error *error)
{
    const struct filter *filter = context;
    const struct fs_export *export = filter->export;
    if ((export->rail != FS_NONE && export->rail != reading->rail) ||
        (export->phase != FS_NONE && export->phase != (int)export->run->steps[step].phase))
        return true;
    return filter->visit(filter->context, step, reading, error) &&
           (!ferror_unlocked(export->stream) || fs_flush(export->stream, "the export", error));
}

bool fs_export_scan(const struct fs_export *export, fs_reading_visitor *visit, void *context,
                    struct fs_error *error)
{
    if (fs_run_pattern(export->run) != FS_TRAFFIC_PAIRS)
        return true;
    struct filter filter = {export, visit, context};
    return fs_store_scan_readings(export->store, export->run, filter_reading, &filter, error);
}

double fs_reading_gbps(const struct fs_reading *reading)
{
    bool rated = fs_status_has_rate(reading->status) && reading->nanoseconds > 0;
    return rated ? (double)reading->bytes * 8 / (double)reading->nanoseconds : NAN;
}
