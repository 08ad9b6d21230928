#include "mpi/left_out.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "rails/choice.h"

#define MOST_REASONS 8
#define MOST_NAMES 8

/* The ports that are left out for one reason. */
struct group {
    const char *reason;
    const char *names[MOST_NAMES];
    size_t name_count, nodes;
    const struct fs_recruit *last;
    bool more_names;
};

static uint32_t port_count(const struct fs_muster *muster, size_t recruit)
{
    return muster->crew->members[muster->recruits[recruit].rank].port_count;
}

bool fs_leave_ports_out(struct fs_muster *muster)
{
    struct fs_offered_port *offered = calloc(muster->count * FS_MAX_PORTS, sizeof *offered);
    size_t count = 0;
    for (size_t i = 0; offered && i < muster->count; i++)
        for (uint32_t k = 0; k < port_count(muster, i); k++)
            offered[count++] =
                (struct fs_offered_port){(uint32_t)i, &muster->recruits[i].ports[k], NULL};
    bool done = offered && fs_ports_choose(offered, count);
    const struct fs_offered_port *next = offered;
    for (size_t i = 0; done && i < muster->count; i++)
        for (uint32_t k = 0; done && k < port_count(muster, i); k++, next++)
            done = !next->left_out || fs_facts_set(&muster->recruits[i].ports[k].facts, "left_out",
                                                   "%s", next->left_out);
    free(offered);
    return done;
}

static void enter(struct group groups[MOST_REASONS], const char *reason,
                  const struct fs_recruit *recruit, const char *name)
{
    struct group *group = groups;
    while (group < groups + MOST_REASONS - 1 && group->reason && strcmp(group->reason, reason) != 0)
        group++;
    group->reason = reason;
    group->nodes += group->last != recruit;
    group->last = recruit;
    if (fs_name_index(group->names, group->name_count, name) >= 0)
        return;
    if (group->name_count < MOST_NAMES)
        group->names[group->name_count++] = name;
    else
        group->more_names = true;
}

static void describe(const struct group *group, FILE *text)
{
    for (size_t i = 0; i < group->name_count; i++)
        fprintf(text, "%s%s", i ? ", " : "", group->names[i]);
    fprintf(text, "%s on %zu node%s (%s); ", group->more_names ? " and more" : "", group->nodes,
            fs_plural(group->nodes), group->reason);
}

bool fs_record_left_out(const struct fs_muster *muster, struct fs_facts *settings)
{
    struct group groups[MOST_REASONS] = {0};
    for (size_t i = 0; i < muster->count; i++) {
        const struct fs_recruit *recruit = &muster->recruits[i];
        for (const struct fs_port *port = recruit->ports;
             port && port < recruit->ports + port_count(muster, i); port++) {
            if (fs_why_left_out(port))
                enter(groups, fs_why_left_out(port), recruit, port->info.device);
            else if (fs_facts_get(&port->facts, "virtual_functions"))
                enter(groups, "only their virtual functions, which share the swept port", recruit,
                      port->info.device);
        }
    }
    if (!groups->reason)
        return true;
    char *sentence = NULL;
    size_t length;
    FILE *text = open_memstream(&sentence, &length);
    for (size_t i = 0; text && i < MOST_REASONS && groups[i].reason; i++)
        describe(&groups[i], text);
    bool recorded = text && fclose(text) == 0 &&
                    fs_facts_set(settings, "ports-left-out", "%s--hca selects any port", sentence);
    free(sentence);
    return recorded;
}
