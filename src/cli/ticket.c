#include "present/ticket.h"

#include <string.h>

#include "cli/cli.h"

struct values {
    struct fs_selection selection;
    struct fs_verdict_options verdict;
};

static const struct fs_option_group groups[] = {
    {"Database", fs_selection_option_table, offsetof(struct values, selection)},
    {"Judging", fs_verdict_option_table, offsetof(struct values, verdict)},
    {0},
};

/* "gpu17" starts "gpu17/rail1", and "leaf1" starts "leaf1:6". */
static bool starts_key(const char *name, const char *key)
{
    size_t length = strlen(name);
    return strncmp(key, name, length) == 0 && (key[length] == '/' || key[length] == ':');
}

static const struct fs_work_item *find_item(const struct fs_work_list *list, const char *name,
                                            struct fs_error *error)
{
    const struct fs_work_item *found[2] = {0};
    for (size_t i = 0; i < list->count; i++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", i + 1);
        if (strcmp(name, number) == 0 || strcmp(name, list->items[i].key) == 0)
            return &list->items[i];
        if (!found[1] && starts_key(name, list->items[i].key))
            found[found[0] != NULL] = &list->items[i];
    }
    if (found[1])
        (void)FS_FAIL(error, "%s has several faults, such as %s and %s; name one", name,
                      found[0]->key, found[1]->key);
    else if (!found[0])
        (void)FS_FAIL(error, "this run has no fault '%s'; `fabsweep verdict` numbers its %zu", name,
                      list->count);
    return found[1] ? NULL : found[0];
}

static enum fs_exit_code run(const void *parsed, const struct fs_arguments *arguments,
                             struct fs_error *error)
{
    const struct values *values = parsed;
    if (arguments->operand_count != 1)
        return fs_exit_for(FS_FAIL(error, "ticket needs one fault: its number in the verdict's "
                                          "list, a node, or SWITCH:PORT"));
    struct fs_loaded loaded = {0};
    struct fs_work_list list = {0};
    const struct fs_work_item *item = NULL;
    if (fs_load(&values->selection, &values->verdict, &loaded, error) &&
        (fs_work_list_make(&list, loaded.verdict, loaded.run) || FS_NO_MEMORY(error)))
        item = find_item(&list, arguments->operands[0], error);
    if (item)
        fs_ticket_print(item, loaded.verdict, loaded.run, stdout);
    fs_work_list_clear(&list);
    fs_loaded_clear(&loaded);
    return fs_exit_for(item != NULL);
}

const struct fs_subcommand fs_ticket_subcommand = {
    .name = "ticket",
    .brief = "print one fault in full, to hand over",
    .command = {.usage = "fabsweep ticket [OPTIONS] FAULT",
                .summary = "Prints a fault's part, both ends of its cable, serials, evidence and "
                           "the command that rechecks it.\nFAULT is its number in the verdict's "
                           "list, a node, NODE/railN, a switch or SWITCH:PORT.",
                .groups = groups,
                .max_operands = 1,
                .examples = "  fabsweep ticket --db sweep.db 1\n"
                            "  fabsweep ticket --db sweep.db --run 7 gpu17/rail1\n"},
    .values_size = sizeof(struct values),
    .run = run,
};
