#include "mpi/check.h"

#include <stdlib.h>

#include "mpi/announce.h"
#include "mpi/busy.h"
#include "mpi/reach.h"
#include "present/verdict.h"

/* A capture also tells each port's rank, by which the launcher finds its host. */
static bool list_ports(const struct fs_muster *muster, struct fs_unswept_port *unswept,
                       size_t *count)
{
    const struct fs_crew *crew = muster->crew;
    for (size_t i = 0; i < muster->count; i++) {
        const struct fs_recruit *recruit = &muster->recruits[i];
        for (uint32_t k = 0; k < crew->members[recruit->rank].port_count; k++) {
            struct fs_port *port = fs_crew_port(crew, recruit->rank, k);
            if (!port)
                unswept[(*count)++] = (struct fs_unswept_port){(uint32_t)i, &recruit->ports[k]};
            else if (crew->settings->capture &&
                     !fs_facts_set(&port->facts, "capture:rank", "%d", recruit->rank))
                return false;
        }
    }
    return true;
}

bool fs_check_cluster(struct fs_muster *muster, size_t *problems, struct fs_error *error)
{
    struct fs_crew *crew = muster->crew;
    const struct fs_settings *settings = crew->settings;
    fs_announce_origins(settings, crew->run);
    if (!fs_ping_rails(crew))
        return FS_NO_MEMORY(error);
    fs_set_busy_ports_aside(crew);

    struct fs_unswept_port *unswept = calloc(muster->count * FS_MAX_PORTS, sizeof *unswept);
    struct fs_check check = {.run = crew->run, .unswept = unswept};
    bool printed = unswept && list_ports(muster, unswept, &check.unswept_count)
                       ? fs_check_print(&check, &settings->verdict, settings->json, stdout, error)
                       : FS_NO_MEMORY(error);
    *problems = check.problems;
    free(unswept);
    return printed;
}
