/* Gathers harmless symptoms into one note a topic, however many ports share them. */
#ifndef FS_DIAGNOSE_NOTES_H
#define FS_DIAGNOSE_NOTES_H

#include "diagnose/symptom.h"

struct fs_note {
    const char *topic;
    size_t finding; /* its place in the verdict */
    size_t ports, member_capacity;
    const struct fs_port *last_port;
    bool listed[FS_MAX_NODES];
};

struct fs_notes {
    struct fs_verdict *verdict;
    struct fs_note items[24];
    size_t count;
};

/* Both return false only when out of memory. */
bool fs_notes_add(struct fs_notes *notes, const struct fs_subject *subject,
                  const struct fs_symptom *symptom);

/* Says what could not be read on the port, and how to change that. */
bool fs_notes_add_blind_spots(struct fs_notes *notes, const struct fs_subject *subject);

#endif
