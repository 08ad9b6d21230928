/* Nodes as a user names them: in ranges, in any case, by Slurm's name, with or without a domain. */
#ifndef FS_TEXT_NODE_CHOICE_H
#define FS_TEXT_NODE_CHOICE_H

#include "text/names.h"

/* All zero chooses every node. */
struct fs_node_choice {
    struct fs_names names;  /* as given */
    struct fs_names shorts; /* of those with a domain */
    size_t *name_of_short;
};

/* Call fs_node_choice_clear whether or not it succeeds. NULL chooses every node. */
bool fs_node_choice_parse(struct fs_node_choice *choice, const char *list, struct fs_error *error);
void fs_node_choice_clear(struct fs_node_choice *choice);

/* The number of the given name that means this node, which may be one rank of a host; or -1. */
int fs_node_choice_find(const struct fs_node_choice *choice, const char *name,
                        const char *slurm_name);

static inline bool fs_node_choice_has(const struct fs_node_choice *choice, const char *name,
                                      const char *slurm_name)
{
    return choice->names.count == 0 || fs_node_choice_find(choice, name, slurm_name) >= 0;
}

#endif
