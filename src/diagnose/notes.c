#include "diagnose/notes.h"

#include <string.h>

#include "base/array.h"

#define MOST_EXAMPLES 6

static struct fs_note *find_note(struct fs_notes *notes, enum fs_kind kind, const char *topic)
{
    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i].topic, topic) == 0)
            return &notes->items[i];
    if (notes->count == FS_COUNT(notes->items) ||
        !fs_verdict_add(notes->verdict, FS_NOTES, kind, FS_NONE, FS_NONE))
        return NULL;
    struct fs_note *note = &notes->items[notes->count++];
    note->topic = topic;
    note->finding = notes->verdict->finding_count - 1;
    return note;
}

static struct fs_finding *add_port(struct fs_notes *notes, const struct fs_subject *subject,
                                   enum fs_kind kind, const char *topic)
{
    struct fs_note *note = find_note(notes, kind, topic);
    if (!note)
        return NULL;
    struct fs_finding *finding = &notes->verdict->findings[note->finding];
    if (!note->listed[subject->node]) {
        if (!FS_RESERVE(finding->members, note->member_capacity, finding->member_count + 1))
            return NULL;
        finding->members[finding->member_count++] = (uint16_t)subject->node;
        note->listed[subject->node] = true;
    }
    note->ports += note->last_port != subject->port;
    note->last_port = subject->port;
    snprintf(finding->summary, sizeof finding->summary, "%s: %zu port%s", topic, note->ports,
             note->ports == 1 ? "" : "s");
    return finding;
}

static bool add_example(struct fs_finding *finding, const struct fs_subject *subject,
                        const char *text)
{
    return finding->evidence_count >= MOST_EXAMPLES ||
           fs_finding_add_evidence(finding, "%s rail %u: %s",
                                   subject->known->run->nodes[subject->node].name, subject->rail,
                                   text);
}

bool fs_notes_add(struct fs_notes *notes, const struct fs_subject *subject,
                  const struct fs_symptom *symptom)
{
    struct fs_finding *finding = add_port(notes, subject, symptom->kind, symptom->topic);
    return finding && add_example(finding, subject, symptom->text);
}

bool fs_notes_add_blind_spots(struct fs_notes *notes, const struct fs_subject *subject)
{
    static const struct {
        const char *fact;
        enum fs_kind kind;
        const char *topic, *remedy;
        bool lists_names;
    } spots[] = {
        {"counters", FS_KIND_COUNTERS_UNAVAILABLE, "RDMA counters unavailable",
         "A container with its own network namespace does not see them: use the host's network, "
         "or mount the host's /sys and name it with --sysfs-root.",
         false},
        {"optics", FS_KIND_OPTICS_UNREAD, "optics not read, which needs CAP_NET_ADMIN",
         "To include light levels and serial numbers, run as root or with that capability.", false},
        {"counters_saturated", FS_KIND_COUNTERS_SATURATED, "counters stuck at their maximum",
         "New errors do not show in them. On InfiniBand, clear them with perfquery -R.", true},
        {"counters_late", FS_KIND_COUNTERS_LATE,
         "the driver was too slow to answer for its counters",
         "Look in the node's kernel log for firmware command time-outs.", false},
    };
    for (size_t i = 0; i < FS_COUNT(spots); i++) {
        const char *value = fs_facts_get(&subject->port->facts, spots[i].fact);
        if (!value)
            continue;
        struct fs_finding *finding = add_port(notes, subject, spots[i].kind, spots[i].topic);
        if (!finding || (spots[i].lists_names && !add_example(finding, subject, value)))
            return false;
        FS_COPY(finding->next_step, spots[i].remedy);
    }
    return true;
}
