#include "store/sql.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"

static const char *remedy(int code)
{
    switch (code) {
    case SQLITE_BUSY:
        return "; another program has kept it locked: close that and try again";
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
        return "; the file and its folder must be writable, to write or to recover after a crash";
    case SQLITE_IOERR:
        return "; check the free space, the quota and that the file system supports locks";
    default:
        return "";
    }
}

bool fs_sql_fail(struct fs_store *store, struct fs_error *error)
{
    int code = sqlite3_errcode(store->db);
    int cause =
        code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(store->db) : 0;
    store->lacks_room = code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT;
    if (store->lacks_room)
        return FS_FAIL(
            error,
            "database %s: the disk is full, or the quota is spent; free some space there. "
            "With 1 MiB free, `fabsweep prune` can remove old runs",
            store->path);
    return FS_FAIL(error, "database %s: %s%s", store->path, sqlite3_errmsg(store->db),
                   remedy(code));
}

bool fs_sql_damaged(const struct fs_store *store, const char *table, struct fs_error *error)
{
    return FS_FAIL(error, "database %s is damaged: a row of `%s` is out of range", store->path,
                   table);
}

sqlite3_stmt *fs_sql_prepare(struct fs_store *store, const char *sql, struct fs_error *error)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL) != SQLITE_OK)
        fs_sql_fail(store, error);
    return statement;
}

void fs_sql_bind(sqlite3_stmt *statement, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    for (int at = 1; *types; types++, at++) {
        bool keep_empty = *types >= 'a';
        if (*types == 't' || *types == 'T') {
            const char *text = va_arg(arguments, const char *);
            sqlite3_bind_text(statement, at, *text || keep_empty ? text : NULL, -1, SQLITE_STATIC);
        } else if (*types == 'd' || *types == 'D') {
            double number = va_arg(arguments, double);
            if (number != 0 || keep_empty)
                sqlite3_bind_double(statement, at, number);
            else
                sqlite3_bind_null(statement, at);
        } else {
            int64_t number = *types == 'i' || *types == 'I' ? va_arg(arguments, int64_t)
                                                            : (int64_t)va_arg(arguments, unsigned);
            if (number != 0 || keep_empty)
                sqlite3_bind_int64(statement, at, number);
            else
                sqlite3_bind_null(statement, at);
        }
    }
    va_end(arguments);
}

bool fs_sql_run(struct fs_store *store, sqlite3_stmt *statement, struct fs_error *error)
{
    bool done = sqlite3_step(statement) == SQLITE_DONE || fs_sql_fail(store, error);
    sqlite3_reset(statement);
    return done;
}

bool fs_sql_execute(struct fs_store *store, const char *sql, struct fs_error *error)
{
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK || fs_sql_fail(store, error);
}

bool fs_sql_each(struct fs_store *store, const char *sql, int64_t key, fs_row_visitor *take,
                 void *context, struct fs_error *error)
{
    sqlite3_stmt *statement = fs_sql_prepare(store, sql, error);
    if (!statement)
        return false;
    if (sqlite3_bind_parameter_count(statement) > 0)
        sqlite3_bind_int64(statement, 1, key);
    int code;
    bool taken = true;
    while (taken && (code = sqlite3_step(statement)) == SQLITE_ROW)
        taken = take(context, statement, error);
    bool done = taken && (code == SQLITE_DONE || fs_sql_fail(store, error));
    sqlite3_finalize(statement);
    return done;
}

static bool take_integer(void *value, sqlite3_stmt *row, struct fs_error *error)
{
    (void)error;
    *(int64_t *)value = sqlite3_column_int64(row, 0);
    return true;
}

bool fs_sql_integer(struct fs_store *store, const char *sql, int64_t *value, struct fs_error *error)
{
    return fs_sql_each(store, sql, 0, take_integer, value, error);
}

const char *fs_sql_text(sqlite3_stmt *row, int column)
{
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

int fs_sql_index(sqlite3_stmt *row, int column, size_t bound)
{
    int64_t value = sqlite3_column_int64(row, column);
    return value >= 0 && (uint64_t)value < bound ? (int)value : -1;
}

bool fs_sql_delta(sqlite3_stmt *row, int column, struct fs_delta *delta, uint64_t *nanoseconds)
{
    int signal = fs_sql_index(row, column, FS_SIGNAL_COUNT);
    int priority_from_zero = fs_sql_index(row, column + 1, 9);
    int state = fs_sql_index(row, column + 2, FS_DELTA_UNREADABLE + 1);
    *delta = (struct fs_delta){.value = (uint64_t)sqlite3_column_int64(row, column + 3),
                               .signal = (uint8_t)signal,
                               .priority = (int8_t)(priority_from_zero - 1),
                               .state = (uint8_t)state};
    *nanoseconds = (uint64_t)sqlite3_column_int64(row, column + 4) * FS_MILLISECOND;
    return signal >= 0 && priority_from_zero >= 0 && state >= 0;
}

int64_t fs_sql_milliseconds(uint64_t nanoseconds)
{
    return (int64_t)((nanoseconds + FS_MILLISECOND / 2) / FS_MILLISECOND);
}

bool fs_store_begin(struct fs_store *store, struct fs_error *error)
{
    if (store->depth == 0 && !fs_sql_execute(store, "BEGIN IMMEDIATE", error))
        return false;
    store->depth++;
    return true;
}

bool fs_store_end(struct fs_store *store, bool succeeded, struct fs_error *error)
{
    if (--store->depth > 0)
        return succeeded;
    if (succeeded && fs_sql_execute(store, "COMMIT", error))
        return true;
    /* If this fails too, the journal rolls the change back at the next open. */
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    return false;
}
