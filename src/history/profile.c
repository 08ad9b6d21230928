#include "history/profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/host_ports.h"
#include "text/table.h"

const struct fs_figure_kind fs_figures[FS_FIGURE_COUNT] = {
    {"tx_gbps", "tx rate", FS_SIGNAL_COUNT, 0},
    {"rx_gbps", "rx rate", FS_SIGNAL_COUNT, 0},
    {"fec_corrected_bits_per_second", "corrected FEC bits", FS_SIGNAL_FEC_CORRECTED_BITS, 200},
    {"fec_corrected_blocks_per_second", "corrected FEC blocks", FS_SIGNAL_FEC_CORRECTED_BLOCKS,
     100},
    {"fec_uncorrectable_per_second", "uncorrectable FEC blocks", FS_SIGNAL_FEC_UNCORRECTABLE, 8},
    {"crc_errors_per_second", "CRC errors", FS_SIGNAL_CRC_ERRORS, 8},
    {"symbol_errors_per_second", "symbol errors", FS_SIGNAL_SYMBOL_ERRORS, 8},
};

struct fs_figure_text fs_figure_text(enum fs_figure figure, double value)
{
    struct fs_figure_text out;
    if (fs_figure_is_rate(figure) || isnan(value))
        FS_COPY(out.text, fs_rate_text(value).text);
    else
        snprintf(out.text, sizeof out.text, value >= 100 && value < 1e6 ? "%.0f/s" : "%.3g/s",
                 value);
    return out;
}

bool fs_kind_is_passing(enum fs_kind kind)
{
    return kind == FS_KIND_BUSY || kind == FS_KIND_NOT_MEASURED || kind == FS_KIND_LOCAL_ERROR ||
           kind == FS_KIND_NO_DATA || kind == FS_KIND_MISSING_NODES ||
           kind == FS_KIND_UPLINK_LIMITED;
}

struct counting {
    const struct fs_run *run;
    struct fs_profile *profile;
    double *load_before; /* by step: the seconds of load in earlier steps of the sweep */
    /* Like the figures: the time that deltas covered beyond the load, as in a time-out. */
    float (*extra_seconds)[FS_FIGURE_COUNT];
};

static bool add_counter(void *context, const struct fs_counter *counter, struct fs_error *error)
{
    (void)error;
    const struct counting *counting = context;
    const struct fs_run *run = counting->run;
    if (run->steps[counter->first_step].phase != FS_PHASE_SWEEP)
        return true;
    size_t port = counter->node * run->rail_count + counter->rail;
    double load =
        counting->load_before[counter->last_step + 1] - counting->load_before[counter->first_step];
    for (size_t figure = 0; figure < FS_FIGURE_COUNT; figure++) {
        if (fs_figures[figure].signal != counter->delta.signal)
            continue;
        /* One delta that was lost makes the whole sum unknown. */
        counting->profile->figures[port][figure] +=
            counter->delta.state == FS_DELTA_COUNTED ? (float)counter->delta.value : NAN;
        counting->extra_seconds[port][figure] += (float)(fs_seconds(counter->nanoseconds) - load);
    }
    return true;
}

static bool add_error_rates(struct fs_profile *profile, struct fs_store *store,
                            const struct fs_run *run, const struct fs_counter_filter *filter,
                            struct fs_error *error)
{
    size_t ports = (size_t)run->node_count * run->rail_count;
    struct counting counting = {run, profile, calloc(run->step_count + 1, sizeof(double)),
                                calloc(ports + 1, sizeof *counting.extra_seconds)};
    bool done = (counting.load_before && counting.extra_seconds) || FS_NO_MEMORY(error);
    for (size_t i = 0; done && i < run->step_count; i++)
        counting.load_before[i + 1] =
            counting.load_before[i] +
            (run->steps[i].phase == FS_PHASE_SWEEP ? fs_seconds(run->steps[i].nanoseconds) : 0);
    done = done && fs_store_scan_counters(store, run, filter, add_counter, &counting, error);
    for (size_t i = 0; done && i < ports; i++)
        for (size_t figure = FS_FIGURE_FEC_BITS; figure < FS_FIGURE_COUNT; figure++)
            profile->figures[i][figure] /=
                (float)profile->seconds + counting.extra_seconds[i][figure];
    free(counting.load_before);
    free(counting.extra_seconds);
    return done;
}

bool fs_profile_make(struct fs_profile *profile, struct fs_store *store, const struct fs_run *run,
                     const struct fs_verdict *verdict, struct fs_error *error)
{
    size_t ports = (size_t)run->node_count * run->rail_count;
    *profile = (struct fs_profile){.figures = calloc(ports + 1, sizeof *profile->figures)};
    if (!profile->figures)
        return FS_NO_MEMORY(error);
    for (size_t i = 0; i < run->step_count; i++)
        if (run->steps[i].phase == FS_PHASE_SWEEP)
            profile->seconds += fs_seconds(run->steps[i].nanoseconds);

    struct fs_counter_filter filter = {0};
    for (size_t i = 0; i < ports; i++) {
        const struct fs_port_info *port = &run->ports[i].info;
        bool measured = fs_port_was_tested(run, verdict, (uint32_t)i);
        float *figures = profile->figures[i];
        figures[FS_FIGURE_TX] = measured ? verdict->scores[i].tx_gbps : NAN;
        figures[FS_FIGURE_RX] = measured ? verdict->scores[i].rx_gbps : NAN;
        for (size_t figure = FS_FIGURE_FEC_BITS; figure < FS_FIGURE_COUNT; figure++) {
            uint64_t bit = port->signals & FS_SIGNAL_BIT(fs_figures[figure].signal);
            figures[figure] = measured && bit && profile->seconds > 0 ? 0 : NAN;
            filter.signals |= bit;
        }
    }
    return !filter.signals || profile->seconds == 0 ||
           add_error_rates(profile, store, run, &filter, error);
}

/* Ranks on one host share a GUID, and loopback interfaces all have the same address. */
static bool find_shared_guids(const struct fs_run *run, struct fs_names *shared)
{
    struct fs_names seen = {0};
    bool done = true;
    for (uint32_t i = 0; done && i < run->node_count * run->rail_count; i++) {
        const char *guid = run->ports[i].info.guid;
        done = fs_names_add(fs_names_find(&seen, guid) < 0 ? &seen : shared, guid) >= 0;
    }
    fs_names_clear(&seen);
    return done;
}

int *fs_identify_ports(const struct fs_run *run, struct fs_names *known)
{
    uint32_t ports = run->node_count * run->rail_count;
    struct fs_names shared = {0};
    int *numbers = calloc(ports + 1, sizeof *numbers);
    bool done = numbers && find_shared_guids(run, &shared);
    for (uint32_t i = 0; done && i < ports; i++) {
        const struct fs_port_info *port = &run->ports[i].info;
        char key[FS_NAME_SIZE + 32];
        if (port->guid[strspn(port->guid, "0:")] && fs_names_find(&shared, port->guid) < 0)
            snprintf(key, sizeof key, "guid %s", port->guid);
        else
            snprintf(key, sizeof key, "%u %s", i % run->rail_count,
                     run->nodes[i / run->rail_count].name);
        numbers[i] = port->state == FS_PORT_ABSENT ? -1 : fs_names_add(known, key);
        done = numbers[i] >= 0 || port->state == FS_PORT_ABSENT;
    }
    fs_names_clear(&shared);
    if (done)
        return numbers;
    free(numbers);
    return NULL;
}

const char *fs_comparison_setting(const struct fs_run *run, const char *name)
{
    if (strcmp(name, "source") == 0)
        return fs_source_names[run->source];
    if (strcmp(name, "pattern") == 0)
        return fs_traffic_pattern_names[fs_run_pattern(run)];
    if (strcmp(name, "senders") == 0 && fs_run_pattern(run) != FS_TRAFFIC_INCAST)
        return "";
    const char *value = fs_facts_get(&run->settings, name);
    if (strcmp(name, "self-test") == 0)
        return run->mode == FS_MODE_SELF_TEST ? "yes" : "";
    if (strcmp(name, "memory") == 0)
        return fs_memory_names[fs_run_memory(run)];
    /* Of their values, only these two change what is measured. */
    if (strcmp(name, "verify") == 0)
        return value && strcmp(value, "full") == 0 ? value : "";
    if (strcmp(name, "import-format") == 0)
        return value && !fs_heading_is(value, "list|matrix|export") ? value : "";
    return value ? value : "";
}

const char *fs_next_mismatch(const struct fs_run *a, const struct fs_run *b, size_t *at)
{
    static const char *const names[] = {
        "source",        "import-source", "import-format", "transport",        "size",
        "qps",           "depth",         "gid-index",     "roce-version",     "address-family",
        "traffic-class", "service-level", "pkey",          "relaxed-ordering", "interface",
        "rails-at-once", "max-pairs",     "verify",        "import-test",      "memory",
        "self-test",     "pattern",       "senders"};
    while (*at < FS_COUNT(names)) {
        const char *name = names[(*at)++];
        if (strcmp(fs_comparison_setting(a, name), fs_comparison_setting(b, name)) != 0)
            return name;
    }
    return NULL;
}
