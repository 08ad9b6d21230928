/* Follows pauses back to where they begin. Whatever they hold up on the way is a victim. */
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "verdict/switch_case.h"

#define UNREAD (-2)

/* One direction of a cable, paused for a time. Switches are FS_NONE where the end is a host. */
struct hold {
    const struct fs_spell *spell;
    struct fs_link link;
    int sender, pauser;
    bool stopped, taken;
};

struct trail {
    struct fs_switch_case *known;
    struct hold *holds; /* by pauser */
    size_t count;
    size_t *queue;
    size_t victims, hosts; /* of the last flood: ways that were stopped, and hosts among them */
    struct fs_span span;
};

static int owner_of(const struct fs_switch_case *known, int port)
{
    return (int)known->stories.watched.ports[port].owner;
}

static int far_switch(const struct fs_switch_case *known, int port)
{
    int far = known->ports[port].far;
    if (fs_port_gives(known, far, FS_SWITCH_PAUSE_RX_FRAMES))
        return owner_of(known, far);
    return fs_faces_switch(known, port) || known->run->fabric.cable_count == 0 ? UNREAD : FS_NONE;
}

static int compare_holds(const void *left, const void *right)
{
    const struct hold *a = left, *b = right;
    return a->pauser != b->pauser ? a->pauser - b->pauser
                                  : (a->spell > b->spell) - (a->spell < b->spell);
}

/* Where both ends count a pause, the one that receives it is heard. */
static void list_holds(struct trail *trail)
{
    const struct fs_switch_case *known = trail->known;
    for (size_t i = 0; i < known->stories.spell_count; i++) {
        const struct fs_spell *spell = &known->stories.spells[i];
        int port = (int)spell->port, far = known->ports[port].far;
        int near = owner_of(known, port), other = far_switch(known, port);
        bool stopped = spell->kind == FS_SPELL_STOPPED || spell->kind == FS_SPELL_STOPPING;
        if (spell->kind == FS_SPELL_PAUSED || spell->kind == FS_SPELL_STOPPED)
            trail->holds[trail->count++] =
                (struct hold){spell, {port, far}, near, other, stopped, false};
        else if (spell->kind >= FS_SPELL_PAUSING && other < 0)
            trail->holds[trail->count++] =
                (struct hold){spell, {far, port}, other, near, stopped, false};
    }
    qsort(trail->holds, trail->count, sizeof *trail->holds, compare_holds);
}

static size_t first_of_pauser(const struct trail *trail, int pauser)
{
    size_t low = 0;
    for (size_t high = trail->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (trail->holds[middle].pauser < pauser)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Traffic does not leave by the port that it came in by, and a pause keeps its priority. */
static bool explains(const struct fs_spell *cause, int exit, const struct hold *hold)
{
    return hold->link.to != exit && fs_spans_overlap(cause->span, hold->spell->span) &&
           (cause->priority < 0 || hold->spell->priority < 0 ||
            cause->priority == hold->spell->priority);
}

/* Takes every hold that a jam at this exit of a switch explains, and so on upstream. */
static void flood(struct trail *trail, int jammed, int exit, const struct fs_spell *cause)
{
    for (size_t queued = 0, next = 0;;) {
        for (size_t i = first_of_pauser(trail, jammed);
             jammed >= 0 && i < trail->count && trail->holds[i].pauser == jammed; i++) {
            struct hold *hold = &trail->holds[i];
            if (hold->taken || !explains(cause, exit, hold))
                continue;
            hold->taken = true;
            trail->queue[queued++] = i;
            trail->victims += hold->stopped;
            trail->hosts += hold->stopped && hold->sender == FS_NONE;
            if (hold->stopped)
                trail->span = fs_spans_join(trail->span, hold->spell->span);
        }
        if (next == queued)
            return;
        const struct hold *hold = &trail->holds[trail->queue[next++]];
        jammed = hold->sender;
        exit = hold->link.from;
        cause = hold->spell;
    }
}

static void flood_from(struct trail *trail, struct hold *hold)
{
    hold->taken = true;
    flood(trail, hold->sender, hold->link.from, hold->spell);
}

static void tell_victims(struct trail *trail, struct fs_finding *finding)
{
    if (trail->victims > 0)
        FS_SWITCH_EVIDENCE(trail->known, finding,
                           "pauses spread from there and stopped %zu more link%s, %zu of them from "
                           "hosts, none of which is at fault",
                           trail->victims, fs_plural(trail->victims), trail->hosts);
    trail->victims = trail->hosts = 0;
    trail->span = (struct fs_span){0};
}

static void tell_pauses(struct trail *trail, struct fs_finding *finding, const struct hold *hold)
{
    const struct fs_spell *spell = hold->spell;
    double seconds = spell->span.ended - spell->span.began;
    char priority[24] = "";
    if (spell->priority != FS_NO_NUMBER)
        snprintf(priority, sizeof priority, " on priority %d", spell->priority);
    FS_SWITCH_EVIDENCE(
        trail->known, finding,
        "%s %s %.0f pause frames a second%s for %s from %s, and traffic all but stopped",
        fs_near_end(trail->known, (int)spell->port).text,
        (int)spell->port == hold->link.from ? "received" : "sent", spell->events / seconds,
        priority, fs_duration_text(seconds).text, fs_time_text(spell->span.began).text);
}

static void name_host(struct trail *trail, struct hold *hold)
{
    struct fs_switch_case *known = trail->known;
    int port = hold->link.from;
    if (known->ports[port].finding == FS_NONE) {
        struct fs_finding *added =
            fs_switch_finding(known, FS_FABRIC, FS_KIND_STORM, hold->spell->span);
        if (!added)
            return;
        fs_finding_take_cable(known, added, port, true, false);
        fs_finding_describe(added, "%s, on %s, is the source of a pause storm",
                            fs_far_end(known, port).text, fs_near_end(known, port).text);
        fs_finding_set_cause(added, FS_CAUSE_PFC_STORM);
    }
    struct fs_finding *finding = &known->verdict->findings[known->ports[port].finding];
    fs_finding_cover(finding, hold->spell->span);
    tell_pauses(trail, finding, hold);
    flood_from(trail, hold);
    tell_victims(trail, finding);
}

static void blame_damage(struct trail *trail, int port)
{
    struct fs_switch_case *known = trail->known;
    const struct fs_switch_port *own = &known->ports[port];
    const struct fs_spell jam = {.span = own->harmed, .priority = FS_NO_NUMBER};
    flood(trail, owner_of(known, port), FS_NONE, &jam);
    if (own->far != FS_NONE)
        flood(trail, owner_of(known, own->far), FS_NONE, &jam);
    tell_victims(trail, &known->verdict->findings[own->finding]);
}

/* A link that is full, or paused and still busy, pauses what feeds it. That is how PFC should work.
 */
static void excuse_congestion(struct trail *trail)
{
    struct fs_switch_case *known = trail->known;
    for (size_t i = 0; i < known->stories.spell_count; i++) {
        const struct fs_spell *spell = &known->stories.spells[i];
        if (spell->kind == FS_SPELL_FULL)
            flood(trail, owner_of(known, (int)spell->port), (int)spell->port, spell);
    }
    for (struct hold *hold = trail->holds; hold < trail->holds + trail->count; hold++)
        if (!hold->taken && hold->spell->kind == FS_SPELL_PAUSED &&
            !fs_story_spell(fs_story_of(known, hold->link.from), FS_SPELL_STOPPED,
                            &hold->spell->span))
            flood_from(trail, hold);
    struct fs_finding *note =
        trail->victims ? fs_switch_finding(known, FS_NOTES, FS_KIND_PAUSING, trail->span) : NULL;
    if (note) {
        fs_finding_describe(note, "%zu link%s paused nearly to a stop, behind busy ones",
                            trail->victims, trail->victims == 1 ? " was" : "s were");
        fs_finding_set_cause(note, FS_CAUSE_CONGESTION);
    }
    trail->victims = trail->hosts = 0;
}

static bool is_explained(const struct trail *trail, const struct hold *hold)
{
    for (const struct hold *other = trail->holds; other < trail->holds + trail->count; other++)
        if (other->sender == hold->pauser && other->stopped &&
            explains(other->spell, other->link.from, hold))
            return true;
    return false;
}

static const char *pauser_name(const struct fs_switch_case *known, const struct hold *hold)
{
    if (hold->pauser >= 0)
        return known->stories.watched.switches[hold->pauser].name;
    int way = known->ports[hold->link.from].way;
    const struct fs_fabric *fabric = &known->run->fabric;
    return way == FS_NONE ? "" : fabric->devices[fs_way_to(fabric, (uint32_t)way)->device].name;
}

static void name_switch(struct trail *trail, struct hold *first)
{
    struct fs_switch_case *known = trail->known;
    struct fs_finding *finding =
        fs_switch_finding(known, FS_FABRIC, FS_KIND_STORM, first->spell->span);
    if (!finding)
        return;
    const char *name = pauser_name(known, first);
    for (struct hold *hold = first;
         hold < trail->holds + trail->count && hold->pauser == first->pauser; hold++) {
        if (hold->taken || !hold->stopped || pauser_name(known, hold) != name)
            continue;
        if (finding->evidence_count < FS_MAX_EVIDENCE / 2)
            tell_pauses(trail, finding, hold);
        fs_finding_cover(finding, hold->spell->span);
        flood_from(trail, hold);
    }
    tell_victims(trail, finding);
    fs_finding_set_cause(finding, FS_CAUSE_PFC_STORM);
    if (first->pauser >= 0) {
        FS_COPY(finding->cables.device, name);
        fs_finding_describe(finding, "switch %s pauses its neighbours, and nothing pauses it",
                            name);
        FS_COPY(finding->next_step,
                "Read the switch's buffer use and its log, and take it out of routing.");
    } else {
        fs_finding_describe(
            finding, "a pause storm comes from %s%s", *name ? name : "an unknown place",
            *name ? " or beyond it; its pauses were not read" : ": there is no cabling to follow");
        FS_COPY(finding->next_step, "Watch again with every switch, and with LLDP or --fabric.");
    }
}

static void name_deadlock(struct trail *trail, struct hold *first)
{
    struct fs_finding *finding =
        fs_switch_finding(trail->known, FS_FABRIC, FS_KIND_STORM, first->spell->span);
    if (!finding)
        return;
    for (struct hold *hold = first; hold < trail->holds + trail->count; hold++) {
        if (hold->stopped && !hold->taken && hold->sender >= 0)
            tell_pauses(trail, finding, hold);
        hold->taken = true;
    }
    fs_finding_describe(finding,
                        "switches pause each other in a circle, with no source: a PFC deadlock");
    fs_finding_set_cause(finding, FS_CAUSE_PFC_STORM);
    FS_COPY(finding->next_step, "Bounce one of these links, turn on the PFC watchdog, and look for "
                                "routes that go down and up again.");
}

static void follow(struct trail *trail)
{
    struct hold *end = trail->holds + trail->count;
    for (struct hold *hold = trail->holds; hold < end; hold++)
        if (hold->pauser == FS_NONE && hold->stopped)
            name_host(trail, hold);
    for (int port = 0; port < (int)trail->known->stories.watched.port_count; port++)
        if (trail->known->ports[port].harmed.ended > 0 && trail->known->ports[port].far < port &&
            trail->known->ports[port].finding != FS_NONE)
            blame_damage(trail, port);
    for (struct hold *hold = trail->holds; hold < end; hold++)
        if (hold->pauser == UNREAD && hold->stopped && !hold->taken)
            name_switch(trail, hold);
    excuse_congestion(trail);
    for (struct hold *hold = trail->holds; hold < end; hold++)
        if (hold->stopped && !hold->taken && !is_explained(trail, hold))
            name_switch(trail, hold);
    for (struct hold *hold = trail->holds; hold < end; hold++)
        if (hold->stopped && !hold->taken)
            name_deadlock(trail, hold);
}

void fs_follow_pauses(struct fs_switch_case *known)
{
    size_t most = known->stories.spell_count + 1;
    struct trail trail = {.known = known,
                          .holds = calloc(most, sizeof *trail.holds),
                          .queue = calloc(most, sizeof *trail.queue)};
    known->failed |= !trail.holds || !trail.queue;
    if (trail.holds && trail.queue) {
        list_holds(&trail);
        follow(&trail);
    }
    free(trail.holds);
    free(trail.queue);
}
