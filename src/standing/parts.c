#include "standing/parts.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

int fs_standing_find(const struct fs_standing *standing, const char *name)
{
    int number = fs_names_find(&standing->names, name);
    return number < 0 ? FS_NONE : standing->part_of_name[number];
}

const char *fs_standing_slurm_name(const struct fs_standing *standing, int part)
{
    const struct fs_tracked *node = &standing->parts[standing->parts[part].node];
    for (int at = node->first_sighting; at != FS_NONE; at = standing->looks[at].next)
        if (standing->looks[at].seen->slurm_name)
            return fs_digest_text(standing->looks[at].run, standing->looks[at].seen->slurm_name);
    return "";
}

void fs_standing_host_name(const struct fs_standing *standing, int part, bool for_slurm,
                           char name[FS_NAME_SIZE])
{
    const char *own = fs_look_name(fs_last_listed(standing, standing->parts[part].node));
    const char *slurm_name = for_slurm ? fs_standing_slurm_name(standing, part) : "";
    if (*slurm_name)
        fs_copy(name, FS_NAME_SIZE, slurm_name);
    else
        fs_copy(name, fs_name_host_length(own) + 1, own);
}

/* In order of strength: rail numbers shift between runs, and a new card takes the old one's place.
 */
enum likeness {
    SAME_GUID_AND_RAIL,
    SAME_GUID,
    SAME_DEVICE,
    SAME_PLACE,
    SAME_RAIL,
    LIKENESS_COUNT
};

#define SHARE(a, b, field)                                                  \
    ((a)->seen->field && strcmp(fs_digest_text((a)->run, (a)->seen->field), \
                                fs_digest_text((b)->run, (b)->seen->field)) == 0)

static bool are_alike(const struct fs_look *a, const struct fs_look *b, enum likeness likeness)
{
    bool same_number = a->seen->number == b->seen->number;
    switch (likeness) {
    case SAME_GUID_AND_RAIL:
        return a->seen->rail == b->seen->rail && SHARE(a, b, guid);
    case SAME_GUID:
        return SHARE(a, b, guid);
    case SAME_DEVICE:
        return same_number && SHARE(a, b, device);
    case SAME_PLACE:
        return (same_number && SHARE(a, b, pci)) || SHARE(a, b, interface);
    default:
        return a->seen->rail == b->seen->rail && (!*fs_look_device(a) || !*fs_look_device(b));
    }
}

static bool is_taken(const int *parts, size_t first, size_t end, int part)
{
    for (size_t i = first; i < end; i++)
        if (parts[i] == part)
            return true;
    return false;
}

static void match_ports(const struct fs_standing *standing, const struct fs_digest *run, int node,
                        size_t first, size_t end, int *parts)
{
    for (enum likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++) {
        for (size_t i = first; i < end; i++) {
            struct fs_look look = {.run = run, .seen = &run->sightings[i]};
            for (int port = standing->parts[node].next_port; parts[i] == FS_NONE && port != FS_NONE;
                 port = standing->parts[port].next_port)
                if (are_alike(&look, fs_last_listed(standing, port), likeness) &&
                    !is_taken(parts, first, end, port))
                    parts[i] = port;
        }
    }
}

int *fs_parts_match(const struct fs_standing *standing, const struct fs_digest *run)
{
    size_t count = run->head.sighting_count;
    int *parts = calloc(count + 1, sizeof *parts);
    for (size_t first = 0, end; parts && first < count; first = end) {
        parts[first] = fs_standing_find(standing, fs_digest_text(run, run->sightings[first].name));
        for (end = first + 1; end < count && run->sightings[end].kind == FS_SEEN_PORT; end++)
            parts[end] = FS_NONE;
        if (parts[first] != FS_NONE)
            match_ports(standing, run, parts[first], first + 1, end, parts);
    }
    return parts;
}

/* `node` is FS_NONE but for a port. */
static int add_part(struct fs_standing *standing, const char *name, int node)
{
    if (!FS_RESERVE(standing->parts, standing->part_capacity, standing->part_count + 1))
        return FS_NONE;
    int part = (int)standing->part_count;
    if (node == FS_NONE) {
        int number = fs_names_add(&standing->names, name);
        if (number < 0 ||
            !FS_RESERVE(standing->part_of_name, standing->name_capacity, standing->names.count))
            return FS_NONE;
        standing->part_of_name[number] = part;
    }
    standing->parts[standing->part_count++] =
        (struct fs_tracked){.node = node == FS_NONE ? part : node,
                            .next_port = FS_NONE,
                            .first_sighting = FS_NONE,
                            .first_finding = FS_NONE,
                            .tested = FS_NONE,
                            .worst = FS_NOTES};
    int last = node;
    while (last != FS_NONE && standing->parts[last].next_port != FS_NONE)
        last = standing->parts[last].next_port;
    if (last != FS_NONE)
        standing->parts[last].next_port = part;
    return part;
}

static void add_look(struct fs_standing *standing, struct fs_look look)
{
    struct fs_tracked *part = &standing->parts[look.part];
    int *first = look.claim ? &part->first_finding : &part->first_sighting;
    int *last = look.claim ? &part->last_finding : &part->last_sighting;
    int at = (int)standing->look_count++;
    look.next = FS_NONE;
    standing->looks[at] = look;
    *(*first == FS_NONE ? first : &standing->looks[*last].next) = at;
    *last = at;
    if (!look.claim && look.seen->tested && look.run->head.run.finished &&
        (part->tested == FS_NONE ||
         look.seen->sitting > standing->looks[part->tested].seen->sitting))
        part->tested = at;
}

bool fs_parts_add(struct fs_standing *standing, const struct fs_digest *run, int *parts)
{
    const struct fs_digest_head *head = &run->head;
    if (!FS_RESERVE(standing->looks, standing->look_capacity,
                    standing->look_count + head->sighting_count + head->link_count) ||
        !FS_RESERVE(standing->faults, standing->fault_capacity,
                    standing->fault_count + head->claim_count))
        return false;
    int node = FS_NONE;
    for (size_t i = 0; i < head->sighting_count; i++) {
        const struct fs_sighting *seen = &run->sightings[i];
        bool is_port = seen->kind == FS_SEEN_PORT;
        if (parts[i] == FS_NONE)
            parts[i] =
                add_part(standing, fs_digest_text(run, seen->name), is_port ? node : FS_NONE);
        if (parts[i] == FS_NONE)
            return false;
        node = is_port ? node : parts[i];
        add_look(standing, (struct fs_look){.run = run, .seen = seen, .part = parts[i]});
    }
    for (size_t i = 0; i < head->claim_count; i++) {
        const struct fs_claim *claim = &run->claims[i];
        standing->faults[standing->fault_count++] =
            (struct fs_fault){.run = run, .claim = claim, .first_look = (int)standing->look_count};
        for (uint32_t link = 0; link < claim->link_count; link++) {
            uint32_t at = run->links[claim->first_link + link];
            add_look(standing, (struct fs_look){.run = run,
                                                .seen = &run->sightings[at],
                                                .claim = claim,
                                                .part = parts[at]});
        }
    }
    return true;
}
