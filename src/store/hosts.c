#include "store/hosts.h"

bool fs_sql_write_hosts(struct fs_store *store, const struct fs_run *run, struct fs_error *error)
{
    sqlite3_stmt *insert = fs_sql_prepare(
        store, "INSERT INTO host_tree VALUES (?,?,?,?,?,nullif(?,-1),?,?,?,?,?,?,?,?,?,?)", error);
    bool done = insert != NULL;
    for (uint32_t node = 0; done && node < run->node_count; node++) {
        for (unsigned i = 0; done && i < run->hosts[node].count; i++) {
            const struct fs_host_part *part = &run->hosts[node].parts[i];
            fs_sql_bind(insert, "iuuttiiUDUDUTTUT", run->id, node, i,
                        fs_host_kind_names[part->kind], part->name, (int64_t)part->parent,
                        (int64_t)part->numa, part->model, (double)part->built.gigatransfers,
                        part->built.lanes, (double)part->trained.gigatransfers, part->trained.lanes,
                        fs_toggle_names[part->acs_redirect], fs_toggle_names[part->ats],
                        part->max_read_request, part->iommu);
            done = fs_sql_run(store, insert, error);
        }
    }
    sqlite3_finalize(insert);
    return done;
}

struct host_loader {
    const struct fs_store *store;
    struct fs_run *run;
};

static struct fs_pcie_link link_at(sqlite3_stmt *row, int column)
{
    return (struct fs_pcie_link){(float)sqlite3_column_double(row, column),
                                 (uint32_t)sqlite3_column_int(row, column + 1)};
}

static bool take_part(void *context, sqlite3_stmt *row, struct fs_error *error)
{
    struct host_loader *loader = context;
    int node = fs_sql_index(row, 1, loader->run->node_count);
    int kind = FS_SQL_NAME(row, 3, fs_host_kind_names);
    int acs = FS_SQL_NAME(row, 12, fs_toggle_names), ats = FS_SQL_NAME(row, 13, fs_toggle_names);
    struct fs_host_part part = {.kind = (enum fs_host_kind)kind,
                                .parent = sqlite3_column_type(row, 5) == SQLITE_NULL
                                              ? FS_NO_PART
                                              : sqlite3_column_int(row, 5),
                                .numa = sqlite3_column_int(row, 6),
                                .model = (uint32_t)sqlite3_column_int64(row, 7),
                                .built = link_at(row, 8),
                                .trained = link_at(row, 10),
                                .acs_redirect = (enum fs_toggle)acs,
                                .ats = (enum fs_toggle)ats,
                                .max_read_request = (uint32_t)sqlite3_column_int(row, 14)};
    FS_COPY(part.name, fs_sql_text(row, 4));
    FS_COPY(part.iommu, fs_sql_text(row, 15));
    int index = fs_sql_index(row, 2, FS_MAX_HOST_PARTS);
    return (node >= 0 && kind >= 0 && acs >= 0 && ats >= 0 && index >= 0 &&
            fs_host_add(&loader->run->hosts[node], &part) == index) ||
           fs_sql_damaged(loader->store, "host_tree", error);
}

bool fs_sql_read_hosts(struct fs_store *store, struct fs_run *run, struct fs_error *error)
{
    struct host_loader loader = {store, run};
    return store->format < 2 ||
           fs_sql_each(store, "SELECT * FROM host_tree WHERE run = ? ORDER BY node, part", run->id,
                       take_part, &loader, error);
}
