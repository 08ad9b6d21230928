/* Private to the switch rules: the stories of the ports, laid on the cabling. */
#ifndef FS_VERDICT_SWITCH_CASE_H
#define FS_VERDICT_SWITCH_CASE_H

#include "evidence/spells.h"
#include "verdict/verdict.h"

/* Numbers that are unknown are FS_NONE. */
struct fs_switch_port {
    int way;               /* that leaves by it, in the run's fabric */
    int far;               /* the watched port at the other end */
    int score;             /* its cable, in the verdict's */
    int host;              /* the run's port at the other end, as an index of run->ports */
    int finding;           /* that speaks for its cable */
    bool is_slow;          /* its link came up narrower or slower than its peers */
    struct fs_span harmed; /* when its cable was at fault */
};

struct fs_switch_case {
    struct fs_verdict *verdict;
    const struct fs_run *run;
    struct fs_stories stories;
    struct fs_switch_port *ports; /* indexed like stories.watched.ports */
    uint32_t *by_switch, *first;  /* a switch's ports lie from first[switch] to the next one's */
    bool failed;                  /* out of memory */
};

/* One direction of a cable. Either end may be a port that was not read. */
struct fs_link {
    int from, to;
};

/* A story with nothing in it for FS_NONE. */
const struct fs_port_story *fs_story_of(const struct fs_switch_case *known, int port);
bool fs_port_gives(const struct fs_switch_case *known, int port, enum fs_switch_signal signal);
bool fs_faces_switch(const struct fs_switch_case *known, int port);

struct fs_end_text {
    char text[FS_DEVICE_NAME_SIZE + FS_PLUG_NAME_SIZE + 32];
};

struct fs_end_text fs_near_end(const struct fs_switch_case *known, int port); /* "leaf1 port 6" */
struct fs_end_text fs_far_end(const struct fs_switch_case *known, int port);

/* NULL, and `failed`, when out of memory. The finding is valid until the next is added. */
struct fs_finding *fs_switch_finding(struct fs_switch_case *known, enum fs_finding_list list,
                                     enum fs_kind kind, struct fs_span span);

/* Widens the time for which it was seen. */
void fs_finding_cover(struct fs_finding *finding, struct fs_span span);

/* Says which cable a finding is about. `sent` and `received` are the bad directions at `port`. */
void fs_finding_take_cable(struct fs_switch_case *known, struct fs_finding *finding, int port,
                           bool sent, bool received);

#define FS_SWITCH_EVIDENCE(known, ...) ((known)->failed |= !fs_finding_add_evidence(__VA_ARGS__))

/* Adds what both ends counted of one direction, and the cause and the end to replace. */
void fs_explain_link(struct fs_switch_case *known, struct fs_finding *finding, struct fs_link link);

/* Whether so many of the frames were damaged that it can have cost traffic. */
bool fs_link_is_damaged(const struct fs_switch_case *known, struct fs_link link);
double fs_link_drops(const struct fs_switch_case *known, struct fs_link link);
double fs_link_bytes(const struct fs_switch_case *known, struct fs_link link); /* NAN if unread */

/* The rules, in their order. The last two are for a watch: a sweep congests on purpose. */
void fs_explain_by_counters(struct fs_switch_case *known);
void fs_find_damage(struct fs_switch_case *known);
void fs_follow_pauses(struct fs_switch_case *known);
void fs_find_drops(struct fs_switch_case *known);

#endif
