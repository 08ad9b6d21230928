/* What fabsweep's own export holds beyond a plain list: steps, and the state of ports and run. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/columns.h"
#include "formats/importer.h"

#define TAKE_WORD(fields, column, names, error) \
    take_word(fields, column, names, FS_COUNT(names), error)
#define TAKE_TEXT(array, field) take_text(array, sizeof(array), field)

/* The word's position among `names`, 0 for an empty field, or -1. */
static int take_word(const char *const *fields, enum fs_column column, const char *const *names,
                     size_t count, struct fs_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!*fields[column] || strcasecmp(fields[column], names[i]) == 0)
            return (int)i;
    fs_error_set(error, "the %s '%.40s' is unknown", fs_column_names[column], fields[column]);
    return -1;
}

static void take_text(char *target, size_t size, const char *field)
{
    fs_copy(target, size, fs_unguarded(field));
    fs_name_scrub(target);
}

static bool take_count(const char *const *fields, enum fs_column column, uint32_t bound,
                       uint32_t *value, struct fs_error *error)
{
    return !*fields[column] ||
           fs_import_index(fields[column], fs_column_names[column], bound, value, error);
}

static bool take_gbps(struct fs_import *import, const char *field, uint32_t line, double *gbps,
                      struct fs_error *error)
{
    struct fs_imported_cell cell = {.line = line};
    bool done = fs_import_rate(import, field, "", &cell, error);
    *gbps = cell.gbps;
    return done;
}

static bool take_run(struct fs_run *run, const char *const *fields, struct fs_error *error)
{
    int source = TAKE_WORD(fields, FS_COLUMN_SOURCE, fs_source_names, error);
    /* The later modes have no cells. */
    int mode = take_word(fields, FS_COLUMN_MODE, fs_mode_names, FS_MODE_NODES + 1, error);
    int memory = TAKE_WORD(fields, FS_COLUMN_MEMORY, fs_memory_names, error);
    uint32_t finished = 1;
    if (source < 0 || mode < 0 || memory < 0 ||
        !take_count(fields, FS_COLUMN_FINISHED, 2, &finished, error))
        return false;
    run->mode = (enum fs_mode)mode;
    run->finished = finished;
    if (memory != FS_MEMORY_HOST &&
        !fs_facts_set(&run->settings, "memory", "%s", fs_memory_names[memory]))
        return FS_NO_MEMORY(error);
    return !*fields[FS_COLUMN_SOURCE] ||
           fs_facts_set(&run->settings, "import-source", "%s", fs_source_names[source]) ||
           FS_NO_MEMORY(error);
}

/* A step's first row describes it. Until then its id is 0. */
static bool take_step(struct fs_import *import, const char *const *fields, uint32_t *number,
                      struct fs_error *error)
{
    if (!fs_import_index(fields[FS_COLUMN_STEP], "step", FS_MAX_IMPORT_STEPS, number, error))
        return false;
    if (!FS_RESERVE(import->steps, import->step_capacity, *number + 1))
        return FS_NO_MEMORY(error);
    while (import->step_count <= *number)
        import->steps[import->step_count++] = (struct fs_step){0};
    struct fs_step *step = &import->steps[*number];
    if (step->id)
        return true;
    int phase = TAKE_WORD(fields, FS_COLUMN_PHASE, fs_phase_names, error);
    if (phase < 0)
        return false;
    *step = (struct fs_step){.id = 1, .phase = (enum fs_phase)phase};
    if (*fields[FS_COLUMN_TIME] && !import->options->time &&
        !fs_time_parse(fields[FS_COLUMN_TIME], &step->started_at, error))
        return FS_FAIL(error, "%s; give --time to pass over that column", error->text);
    return take_count(fields, FS_COLUMN_ATTEMPT, FS_MAX_IMPORT_STEPS, &step->attempt, error) &&
           take_count(fields, FS_COLUMN_OFFSET, FS_MAX_NODES, &step->offset, error) &&
           take_run(import->run, fields, error);
}

static bool take_sender(struct fs_import *import, const char *const *fields,
                        const struct fs_imported_cell *cell, struct fs_error *error)
{
    struct fs_node *node = &import->drafts[cell->src].node;
    uint32_t target = 0;
    double link_gbps;
    if (!take_count(fields, FS_COLUMN_TARGET, 2, &target, error) ||
        !take_gbps(import, fields[FS_COLUMN_LINK_GBPS], cell->line, &link_gbps, error))
        return false;
    node->target = target;
    TAKE_TEXT(import->drafts[cell->src].leaves[cell->rail], fields[FS_COLUMN_LEAF]);
    if (link_gbps > 0)
        fs_import_port(import, cell->src, cell->rail)->link_gbps = link_gbps;
    return true;
}

/* A row with no dst gives the state of a port or, with no rail either, of a node. */
static bool take_state(struct fs_import *import, const char *const *fields,
                       const struct fs_imported_cell *cell, struct fs_error *error)
{
    int state;
    if (*fields[FS_COLUMN_RAIL]) {
        struct fs_port_info *port = fs_import_port(import, cell->src, cell->rail);
        state = strcasecmp(fields[FS_COLUMN_STATUS], FS_IDLE_PORT) == 0
                    ? FS_PORT_OK
                    : TAKE_WORD(fields, FS_COLUMN_STATUS, fs_port_state_names, error);
        port->state = (enum fs_port_state)FS_MAX(state, 0);
        TAKE_TEXT(port->cause, fields[FS_COLUMN_CAUSE]);
        TAKE_TEXT(port->detail, fields[FS_COLUMN_ERROR]);
    } else {
        struct fs_node *node = &import->drafts[cell->src].node;
        state = TAKE_WORD(fields, FS_COLUMN_STATUS, fs_node_state_names, error);
        node->state = (enum fs_node_state)FS_MAX(state, 0);
        TAKE_TEXT(node->cause, fields[FS_COLUMN_CAUSE]);
        TAKE_TEXT(node->detail, fields[FS_COLUMN_ERROR]);
    }
    return state >= 0;
}

/* Like a run in memory, an import keeps the text of the first 255 distinct errors. */
static bool take_error(struct fs_import *import, const char *field, struct fs_imported_cell *cell,
                       struct fs_error *error)
{
    char text[sizeof(((struct fs_reading *)NULL)->error)];
    TAKE_TEXT(text, field);
    bool has_room = import->errors.count < UINT8_MAX;
    int number =
        has_room ? fs_names_add(&import->errors, text) : fs_names_find(&import->errors, text);
    cell->error = (uint8_t)(number + 1);
    return number >= 0 || !has_room || FS_NO_MEMORY(error);
}

bool fs_import_exported_row(struct fs_import *import, const char *const *fields,
                            struct fs_imported_cell *cell, struct fs_error *error)
{
    if (!take_sender(import, fields, cell, error))
        return false;
    if (!*fields[FS_COLUMN_DST])
        return take_state(import, fields, cell, error);
    for (int bit = 0; bit < FS_CELL_FLAG_COUNT; bit++)
        if (strcasestr(fields[FS_COLUMN_FLAGS], fs_cell_flag_names[bit]))
            cell->flags |= (uint8_t)(1 << bit);
    double slowest;
    if (!take_gbps(import, fields[FS_COLUMN_SLOWEST], cell->line, &slowest, error))
        return false;
    cell->slowest_gbps = (float)slowest;
    return take_step(import, fields, &cell->step, error) &&
           (!*fields[FS_COLUMN_ERROR] || take_error(import, fields[FS_COLUMN_ERROR], cell, error));
}
