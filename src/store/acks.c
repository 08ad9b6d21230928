#include "store/acks.h"

#include "store/sql.h"

static bool take_ack(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct fs_acks *acks = context;
    if (!FS_RESERVE(acks->items, acks->capacity, acks->count + 1))
        return FS_NO_MEMORY(error);
    struct fs_ack *ack = &acks->items[acks->count++];
    ack->id = sqlite3_column_int64(row, 0);
    FS_COPY(ack->part, fs_sql_text(row, 1));
    ack->rail = fs_sql_index(row, 2, FS_MAX_RAILS);
    FS_COPY(ack->device, fs_sql_text(row, 3));
    FS_COPY(ack->list, fs_sql_text(row, 4));
    FS_COPY(ack->kind, fs_sql_text(row, 5));
    FS_COPY(ack->direction, fs_sql_text(row, 6));
    ack->share = sqlite3_column_double(row, 7);
    ack->found_at = sqlite3_column_double(row, 8);
    FS_COPY(ack->reason, fs_sql_text(row, 9));
    FS_COPY(ack->author, fs_sql_text(row, 10));
    ack->made_at = sqlite3_column_double(row, 11);
    ack->until = sqlite3_column_double(row, 12);
    return true;
}

bool fs_store_load_acks(struct fs_store *store, struct fs_acks *acks, struct fs_error *error)
{
    *acks = (struct fs_acks){0};
    return store->format < 2 ||
           fs_sql_each(store, "SELECT * FROM acks ORDER BY id", 0, take_ack, acks, error);
}

bool fs_store_add_ack(struct fs_store *store, const struct fs_ack *ack, struct fs_error *error)
{
    sqlite3_stmt *insert =
        fs_sql_prepare(store, "REPLACE INTO acks VALUES (NULL,?,?,?,?,?,?,?,?,?,?,?,?)", error);
    if (!insert)
        return false;
    fs_sql_bind(insert, "tittttddttdd", ack->part, (int64_t)ack->rail, ack->device, ack->list,
                ack->kind, ack->direction, ack->share, ack->found_at, ack->reason, ack->author,
                ack->made_at, ack->until);
    bool done = fs_sql_run(store, insert, error);
    sqlite3_finalize(insert);
    return done;
}

bool fs_store_remove_ack(struct fs_store *store, int64_t id, struct fs_error *error)
{
    return fs_sql_each(store, "DELETE FROM acks WHERE id = ?", id, NULL, NULL, error);
}
