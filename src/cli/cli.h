/* What the subcommands of `fabsweep` share. Each has a file, a line here and one in main.c. */
#ifndef FS_CLI_CLI_H
#define FS_CLI_CLI_H

#include "store/catalog.h"
#include "text/program.h"
#include "verdict/verdict.h"

extern const struct fs_subcommand fs_verdict_subcommand;
extern const struct fs_subcommand fs_status_subcommand;
extern const struct fs_subcommand fs_ack_subcommand;
extern const struct fs_subcommand fs_report_subcommand;
extern const struct fs_subcommand fs_ticket_subcommand;
extern const struct fs_subcommand fs_export_subcommand;
extern const struct fs_subcommand fs_import_subcommand;
extern const struct fs_subcommand fs_fabric_subcommand;
extern const struct fs_subcommand fs_runs_subcommand;
extern const struct fs_subcommand fs_history_subcommand;
extern const struct fs_subcommand fs_diff_subcommand;
extern const struct fs_subcommand fs_prune_subcommand;
extern const struct fs_subcommand fs_assess_subcommand;

struct fs_selection {
    const char *db;
    const char *run; /* a number or a label; NULL for the newest */
    bool of_pairs;   /* a ring or an incast is then not taken for the newest */
};

/* Both fill a struct fs_selection: the first has --db and --run, the second only --db. */
extern const struct fs_option fs_selection_option_table[];
extern const struct fs_option fs_database_option_table[];

extern const struct fs_option fs_json_option_table[]; /* --json; fills a bool */

/* All zero is empty. */
struct fs_loaded {
    struct fs_store *store;
    struct fs_run *run;
    struct fs_verdict *verdict;
};

/*
 * Opens the database and loads the run. With `options` it loads the cells too, and judges them.
 * Call fs_loaded_clear whether or not it succeeds.
 */
bool fs_load(const struct fs_selection *selection, const struct fs_verdict_options *options,
             struct fs_loaded *loaded, struct fs_error *error);
void fs_loaded_clear(struct fs_loaded *loaded);

#endif
