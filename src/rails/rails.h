/* Decides which ports of different nodes form a rail. Never by device name. */
#ifndef FS_RAILS_RAILS_H
#define FS_RAILS_RAILS_H

#include "model/run.h"

#define FS_NO_RAIL (-1)

/* The cause of an active port that libibverbs cannot drive. It has no address, yet is in use. */
#define FS_CAUSE_NO_PROVIDER "no-provider"

struct fs_rail_candidate {
    uint32_t node;
    const char *node_name;
    struct fs_port_info *port; /* any state; a down port may have no address or subnet */
    int rail;                  /* set here; FS_NO_RAIL for a port that no peer can partner */
    bool switchless;           /* set here: its rail is one cable to another node */
    const char *slurm_name;    /* or NULL */
};

struct fs_rail_match {
    uint32_t rail_count;
    const char *method; /* "map", "subnet", "pci-order" or "cable" */
};

/*
 * Matches by `map_path` if it is not NULL, else by cable, subnet or PCI order. Candidates come
 * grouped by node. A port whose rail would be a guess is set aside as unusable, with the reason.
 * So is one whose address is outside its rail's subnet. Finding no rail, as on a lone node, is no
 * error.
 */
bool fs_rails_match(struct fs_rail_candidate *candidates, size_t count, const char *map_path,
                    struct fs_rail_match *match, struct fs_error *error);

#endif
