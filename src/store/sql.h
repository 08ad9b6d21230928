/* Private to the store: the connection, and short forms of the SQLite calls. */
#ifndef FS_STORE_SQL_H
#define FS_STORE_SQL_H

#include <sqlite3.h>

#include "base/array.h"
#include "base/text.h"
#include "store/store.h"

struct fs_store {
    sqlite3 *db;
    char *path;
    int descriptor; /* holds a writer's lock; closing it early would drop SQLite's locks too */
    int64_t token;
    int64_t format; /* a reader takes an older one as it is, and must not ask it for newer tables */
    bool lacks_room; /* was the cause of the last failure */
    unsigned depth;  /* of fs_store_begin */
};

/* Explains the connection's last error and what to do about it. Always false. */
bool fs_sql_fail(struct fs_store *store, struct fs_error *error);

/* Says that a row of the table is out of range. Always false. */
bool fs_sql_damaged(const struct fs_store *store, const char *table, struct fs_error *error);

/* Sets store->format, which a writer may have raised since a reader last looked. */
bool fs_sql_read_format(struct fs_store *store, struct fs_error *error);

sqlite3_stmt *fs_sql_prepare(struct fs_store *store, const char *sql, struct fs_error *error);

/*
 * Binds one argument for each letter of `types`: i int64_t, u unsigned, d double, t text. A capital
 * letter binds NULL in place of zero or "". Text must outlive the statement's run.
 */
void fs_sql_bind(sqlite3_stmt *statement, const char *types, ...);

/* Runs a statement that returns no rows, and resets it. */
bool fs_sql_run(struct fs_store *store, sqlite3_stmt *statement, struct fs_error *error);

bool fs_sql_execute(struct fs_store *store, const char *sql, struct fs_error *error);

/* Calls `take` for each row of a query whose ?1, if it has one, is `key`. NULL for no rows. */
typedef bool fs_row_visitor(void *context, sqlite3_stmt *row, struct fs_error *error);
bool fs_sql_each(struct fs_store *store, const char *sql, int64_t key, fs_row_visitor *take,
                 void *context, struct fs_error *error);

/* The first column of the query's last row; *value is left alone if there is none. */
bool fs_sql_integer(struct fs_store *store, const char *sql, int64_t *value,
                    struct fs_error *error);

const char *fs_sql_text(sqlite3_stmt *row, int column); /* "" for NULL */

/* A column that must lie in [0, bound), or be one of `names`: its index, or -1. */
int fs_sql_index(sqlite3_stmt *row, int column, size_t bound);
#define FS_SQL_NAME(row, column, names) \
    fs_name_index(names, FS_COUNT(names), fs_sql_text(row, column))

/* Takes these columns, which start at `column`. False if one is out of range. */
#define FS_SQL_DELTA_COLUMNS "signal, priority, state, delta, milliseconds"
bool fs_sql_delta(sqlite3_stmt *row, int column, struct fs_delta *delta, uint64_t *nanoseconds);
int64_t fs_sql_milliseconds(uint64_t nanoseconds);

#endif
