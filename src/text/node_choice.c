#include "text/node_choice.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "model/run.h"
#include "text/hostlist.h"

static bool add_name(struct fs_node_choice *choice, const char *name)
{
    int number = fs_names_add(&choice->names, name);
    size_t length = fs_name_short_length(name);
    if (number < 0 || !name[length])
        return number >= 0;
    char cut[FS_NAME_SIZE];
    fs_copy(cut, FS_MIN(length + 1, sizeof cut), name);
    int at = fs_names_add(&choice->shorts, cut);
    if (at >= 0)
        choice->name_of_short[at] = (size_t)number;
    return at >= 0;
}

bool fs_node_choice_parse(struct fs_node_choice *choice, const char *list, struct fs_error *error)
{
    *choice = (struct fs_node_choice){.names.any_case = true, .shorts.any_case = true};
    if (!list)
        return true;
    struct fs_hostlist hosts = {0};
    if (!fs_hostlist_expand(&hosts, list, error))
        return false;
    choice->name_of_short = calloc(hosts.count + 1, sizeof *choice->name_of_short);
    bool done = choice->name_of_short != NULL;
    for (size_t i = 0; done && i < hosts.count; i++)
        done = add_name(choice, hosts.names[i]);
    fs_hostlist_clear(&hosts);
    if (!done)
        return FS_NO_MEMORY(error);
    return choice->names.count > 0 || FS_FAIL(error, "'%s' names no node", list);
}

void fs_node_choice_clear(struct fs_node_choice *choice)
{
    fs_names_clear(&choice->names);
    fs_names_clear(&choice->shorts);
    free(choice->name_of_short);
    choice->name_of_short = NULL;
}

int fs_node_choice_find(const struct fs_node_choice *choice, const char *name,
                        const char *slurm_name)
{
    char host[FS_NAME_SIZE];
    char bare[FS_NAME_SIZE];
    fs_copy(host, FS_MIN(fs_name_host_length(name) + 1, sizeof host), name);
    fs_copy(bare, fs_name_short_length(host) + 1, host);
    const char *const spellings[] = {name, slurm_name, host, bare};
    for (size_t i = 0; i < FS_COUNT(spellings); i++) {
        int number = fs_names_find(&choice->names, spellings[i]);
        if (number >= 0)
            return number;
    }
    /* Only a name without a domain is found here, so two domains never match. */
    int at = fs_names_find(&choice->shorts, host);
    return at < 0 ? -1 : (int)choice->name_of_short[at];
}
