/* The CSV list that export writes and import reads back. */
#ifndef FS_FORMATS_COLUMNS_H
#define FS_FORMATS_COLUMNS_H

#include <stdbool.h>
#include <string.h>

/* In the order of the file: only append. */
enum fs_column {
    FS_COLUMN_SRC,
    FS_COLUMN_DST,
    FS_COLUMN_RAIL,
    FS_COLUMN_GBPS,
    FS_COLUMN_STATUS,
    FS_COLUMN_SLOWEST,
    FS_COLUMN_LATENCY,
    FS_COLUMN_LATENCY_P99,
    FS_COLUMN_PHASE,
    FS_COLUMN_ATTEMPT,
    FS_COLUMN_STEP,
    FS_COLUMN_OFFSET,
    FS_COLUMN_TIME,
    FS_COLUMN_FLAGS,
    FS_COLUMN_ERROR,
    FS_COLUMN_LEAF,
    FS_COLUMN_LINK_GBPS,
    FS_COLUMN_TARGET,
    FS_COLUMN_CAUSE,
    FS_COLUMN_SOURCE,
    FS_COLUMN_MODE,
    FS_COLUMN_FINISHED,
    FS_COLUMN_MEMORY,
    FS_COLUMN_COUNT,
};

#define FS_CELL_FLAG_COUNT 4

/* The status in the row of a sound port that sent nothing. "ok" would promise a rate. */
#define FS_IDLE_PORT "idle"

extern const char *const fs_column_names[FS_COLUMN_COUNT];
extern const char *const fs_cell_flag_names[FS_CELL_FLAG_COUNT]; /* by bit of enum fs_cell_flag */

/* A spreadsheet would run such text as a formula, so it is written after an apostrophe. */
static inline bool fs_needs_guard(const char *text)
{
    return *text && strchr("=+-@\t\r'", *text);
}

static inline const char *fs_unguarded(const char *field)
{
    return field + (*field == '\'' && fs_needs_guard(field + 1));
}

#endif
