/* CSV, as a list and as matrices. */
#include <csv.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/columns.h"
#include "formats/export.h"
#include "model/host_ports.h"
#include "text/names.h"

static void put_text(const char *text, FILE *stream)
{
    if (!*text)
        return;
    char field[FS_DETAIL_SIZE + 1] = "'";
    bool guarded = fs_needs_guard(text);
    fs_copy(field + guarded, sizeof field - 1, text);
    fs_name_scrub(field);
    /* Other programs' separators are quoted too, and what would read as a comment. */
    if (strpbrk(field, ",;|\"# "))
        csv_fwrite(stream, field, strlen(field));
    else
        fputs_unlocked(field, stream);
}

static void put_number(double value, FILE *stream)
{
    if (!isnan(value))
        fprintf(stream, "%.7g", value);
}

/* Most of a row is the same throughout a step or a port, so those parts are formatted once. */
struct list {
    const struct fs_export *export;
    uint32_t step;
    char step_text[128], run_text[64];
    struct listed_port {
        char link_text[16];
        bool sent, received;
    } * ports; /* indexed like run->ports */
};

static void put_comma_and(const char *plain, FILE *stream)
{
    fputc_unlocked(',', stream);
    fputs_unlocked(plain, stream);
}

static void put_flags(unsigned flags, FILE *stream)
{
    for (unsigned bit = 0; bit < FS_CELL_FLAG_COUNT; bit++) {
        if (flags >> bit & 1) {
            fputs_unlocked(flags & ((1U << bit) - 1) ? " " : "", stream);
            fputs_unlocked(fs_cell_flag_names[bit], stream);
        }
    }
}

/* From the column `error` on. `rail` is FS_NONE in the row of a node. */
static void put_tail(const struct list *list, uint32_t node, int rail, const char *detail,
                     const char *cause)
{
    const struct fs_run *run = list->export->run;
    FILE *stream = list->export->stream;
    fputc_unlocked(',', stream);
    put_text(detail, stream);
    fputc_unlocked(',', stream);
    put_text(run->nodes[node].leaf, stream);
    put_comma_and(rail < 0 ? "" : list->ports[node * run->rail_count + (uint32_t)rail].link_text,
                  stream);
    put_comma_and(run->nodes[node].target ? "1," : "0,", stream);
    put_text(cause, stream);
    put_comma_and(list->run_text, stream);
}

static bool put_reading(void *context, uint32_t id, const struct fs_reading *reading,
                        struct fs_error *error)
{
    (void)error;
    struct list *list = context;
    const struct fs_run *run = list->export->run;
    FILE *stream = list->export->stream;
    if (list->step != id) {
        const struct fs_step *step = &run->steps[list->step = id];
        snprintf(list->step_text, sizeof list->step_text, "%s,%u,%u,%u,%s,",
                 fs_phase_names[step->phase], step->attempt, id, step->offset,
                 fs_time_text(step->started_at).text);
    }
    list->ports[reading->src * run->rail_count + reading->rail].sent = true;
    list->ports[reading->dst * run->rail_count + reading->rail].received = true;
    put_text(run->nodes[reading->src].name, stream);
    fputc_unlocked(',', stream);
    put_text(run->nodes[reading->dst].name, stream);
    fprintf(stream, ",%u,", reading->rail);
    put_number(fs_reading_gbps(reading), stream);
    put_comma_and(fs_status_names[reading->status], stream);
    const double numbers[] = {reading->slowest_bps >= 0 ? (double)reading->slowest_bps / 1e9 : NAN,
                              reading->latency_ns ? reading->latency_ns / 1e3 : NAN,
                              reading->latency_p99_ns ? reading->latency_p99_ns / 1e3 : NAN};
    for (size_t i = 0; i < 3; i++) {
        fputc_unlocked(',', stream);
        put_number(numbers[i], stream);
    }
    put_comma_and(list->step_text, stream);
    put_flags(reading->flags, stream);
    put_tail(list, reading->src, reading->rail, reading->error, "");
    return true;
}

static void put_state(const struct list *list, uint32_t node, int rail, const char *state,
                      const char *detail, const char *cause)
{
    FILE *stream = list->export->stream;
    put_text(list->export->run->nodes[node].name, stream);
    fputs(",,", stream);
    if (rail != FS_NONE)
        fprintf(stream, "%d", rail);
    fprintf(stream, ",,%s", state);
    for (int column = FS_COLUMN_STATUS + 1; column < FS_COLUMN_ERROR; column++)
        fputc(',', stream);
    put_tail(list, node, rail, detail, cause);
}

/* The status of the port's own row, or NULL if its readings say all there is. */
static const char *port_status(const struct list *list, uint32_t node, uint32_t rail)
{
    const struct fs_run *run = list->export->run;
    enum fs_port_state state = fs_run_port(run, node, rail)->info.state;
    if (state != FS_PORT_OK)
        return state == FS_PORT_ABSENT ? NULL : fs_port_state_names[state];
    const struct listed_port *port = &list->ports[node * run->rail_count + rail];
    bool has_details = *port->link_text || *run->nodes[node].leaf || run->nodes[node].target;
    bool covered = port->sent || (port->received && !has_details);
    return covered || list->export->phase > FS_PHASE_SWEEP ? NULL : FS_IDLE_PORT;
}

/* What was set aside has a row with no dst; without it a busy port would read as a slow one. */
static void put_states(const struct list *list)
{
    const struct fs_run *run = list->export->run;
    for (uint32_t i = 0; i < run->node_count; i++) {
        const struct fs_node *node = &run->nodes[i];
        if (node->state != FS_NODE_OK)
            put_state(list, i, FS_NONE, fs_node_state_names[node->state], node->detail,
                      node->cause);
        for (int rail = 0; rail < (int)run->rail_count; rail++) {
            const struct fs_port_info *port = &fs_run_port(run, i, (uint32_t)rail)->info;
            bool selected = list->export->rail == FS_NONE || list->export->rail == rail;
            const char *status = selected ? port_status(list, i, (uint32_t)rail) : NULL;
            if (status)
                put_state(list, i, rail, status, port->detail, port->cause);
        }
    }
}

/* An import of an export goes on naming what first measured it. */
static const char *origin_of(const struct fs_run *run)
{
    const char *stored = fs_facts_get(&run->settings, "import-source");
    int origin = fs_name_index(fs_source_names, FS_SOURCE_COUNT, stored);
    return fs_source_names[origin < 0 ? (int)run->source : origin];
}

bool fs_export_csv(const struct fs_export *export, struct fs_error *error)
{
    const struct fs_run *run = export->run;
    size_t ports = (size_t)run->node_count * run->rail_count;
    struct list list = {export, UINT32_MAX, .ports = calloc(ports + 1, sizeof *list.ports)};
    if (!list.ports)
        return FS_NO_MEMORY(error);
    for (size_t i = 0; i < ports; i++)
        if (run->ports[i].info.link_gbps > 0)
            snprintf(list.ports[i].link_text, sizeof list.ports[i].link_text, "%.7g",
                     run->ports[i].info.link_gbps);
    snprintf(list.run_text, sizeof list.run_text, "%s,%s,%d,%s\n", origin_of(run),
             fs_mode_names[run->mode], run->finished, fs_memory_names[fs_run_memory(run)]);
    for (int column = 0; column < FS_COLUMN_COUNT; column++)
        fprintf(export->stream, "%s%c", fs_column_names[column],
                column + 1 < FS_COLUMN_COUNT ? ',' : '\n');
    bool done = fs_export_scan(export, put_reading, &list, error);
    if (done)
        put_states(&list);
    free(list.ports);
    return done;
}

/* Rates by rail, sender and receiver: 0 for none, and negative where any reading failed. */
struct matrices {
    const struct fs_run *run;
    uint32_t first_rail;
    float *gbps;
};

static float *cell_at(const struct matrices *matrices, uint32_t rail, uint32_t src, uint32_t dst)
{
    size_t nodes = matrices->run->node_count;
    return &matrices->gbps[((rail - matrices->first_rail) * nodes + src) * nodes + dst];
}

static bool is_busy(const struct fs_run *run, uint32_t node, uint32_t rail)
{
    return fs_run_port(run, node, rail)->info.state == FS_PORT_BUSY;
}

/* A matrix has no room for states, so it leaves out what they would qualify. */
static bool keep_slowest(void *context, uint32_t step, const struct fs_reading *reading,
                         struct fs_error *error)
{
    (void)step;
    (void)error;
    const struct matrices *matrices = context;
    if (reading->status == FS_STATUS_LOCAL_ERROR ||
        is_busy(matrices->run, reading->src, reading->rail) ||
        is_busy(matrices->run, reading->dst, reading->rail))
        return true;
    float *cell = cell_at(matrices, reading->rail, reading->src, reading->dst);
    float gbps = (float)fs_reading_gbps(reading);
    if (!(gbps > 0) || reading->status == FS_STATUS_CORRUPT)
        *cell = -1;
    else if (*cell == 0 || gbps < *cell)
        *cell = gbps;
    return true;
}

static void put_matrix(const struct matrices *matrices, uint32_t rail, FILE *stream)
{
    const struct fs_run *run = matrices->run;
    fprintf(stream, "gbps rail %u (%s)", rail, origin_of(run));
    for (uint32_t dst = 0; dst < run->node_count; dst++) {
        fputc(',', stream);
        put_text(run->nodes[dst].name, stream);
    }
    for (uint32_t src = 0; src < run->node_count && !ferror(stream); src++) {
        fputc('\n', stream);
        put_text(run->nodes[src].name, stream);
        for (uint32_t dst = 0; dst < run->node_count; dst++) {
            float gbps = *cell_at(matrices, rail, src, dst);
            fputc_unlocked(',', stream);
            if (gbps < 0)
                fputs("failed", stream);
            else
                put_number(gbps > 0 ? gbps : NAN, stream);
        }
    }
    fputc('\n', stream);
}

bool fs_export_matrix(const struct fs_export *export, struct fs_error *error)
{
    const struct fs_run *run = export->run;
    struct fs_export selected = *export;
    if (selected.phase == FS_NONE)
        selected.phase = FS_PHASE_SWEEP;
    uint32_t rails = export->rail == FS_NONE ? run->rail_count : 1;
    struct matrices matrices = {
        run, export->rail == FS_NONE ? 0 : (uint32_t) export->rail,
        calloc((size_t)rails * run->node_count * run->node_count + 1, sizeof *matrices.gbps)};
    bool done = matrices.gbps ? fs_export_scan(&selected, keep_slowest, &matrices, error)
                              : FS_NO_MEMORY(error);
    for (uint32_t i = 0; done && i < rails; i++) {
        fputs(i > 0 ? "\n" : "", export->stream);
        put_matrix(&matrices, matrices.first_rail + i, export->stream);
    }
    free(matrices.gbps);
    return done;
}

bool fs_export_cables(const struct fs_export *export, struct fs_error *error)
{
    (void)error;
    FILE *stream = export->stream;
    fputs("a,a_port,b,b_port,state,a_to_b_gbps,b_to_a_gbps,baseline_gbps,source\n", stream);
    for (size_t i = 0; export->verdict && i < export->verdict->cables.count; i++) {
        const struct fs_cable_score *cable = &export->verdict->cables.items[i];
        const char *texts[] = {cable->ends[0].name, cable->ends[0].port, cable->ends[1].name,
                               cable->ends[1].port, fs_cable_state_names[cable->state]};
        const float rates[] = {cable->gbps[0], cable->gbps[1], cable->baseline_gbps};
        for (size_t k = 0; k < FS_COUNT(texts); k++) {
            put_text(texts[k], stream);
            fputc(',', stream);
        }
        for (size_t k = 0; k < FS_COUNT(rates); k++) {
            put_number(rates[k], stream);
            fputc(',', stream);
        }
        fprintf(stream, "%s\n", fs_source_names[export->run->source]);
    }
    return true;
}
