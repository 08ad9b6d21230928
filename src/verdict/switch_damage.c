/* Cables and optics that their own ports' counters accuse, and which end to replace. */
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "verdict/switch_case.h"

#define HARMFUL_SHARE 1e-5 /* of the frames */
#define FEWEST_FALLS 3
#define FEWEST_FALLS_OF_A_HOST 6 /* one reboot takes a link down several times */
#define LONG_DROPS 5             /* times the time that other symptoms must last */

enum {
    RECEIVED,
    SENT
};

static struct fs_end_text sender_of(const struct fs_switch_case *known, struct fs_link link)
{
    return link.from != FS_NONE ? fs_near_end(known, link.from) : fs_far_end(known, link.to);
}

static struct fs_end_text receiver_of(const struct fs_switch_case *known, struct fs_link link)
{
    return link.to != FS_NONE ? fs_near_end(known, link.to) : fs_far_end(known, link.from);
}

bool fs_link_is_damaged(const struct fs_switch_case *known, struct fs_link link)
{
    const double *totals = fs_story_of(known, link.to)->totals;
    return fs_count_errors(totals) >=
           fmax(FS_FEWEST_ERRORS, HARMFUL_SHARE * totals[FS_SWITCH_RX_BYTES] / FS_FRAME_BYTES);
}

static void tell_counts(struct fs_switch_case *known, struct fs_finding *finding, int port,
                        uint32_t signals)
{
    char counts[FS_DETAIL_SIZE] = "";
    const struct fs_port_story *story = fs_story_of(known, port);
    for (size_t signal = 0, at = 0; signal < FS_COUNT(story->totals) && at < sizeof counts;
         signal++)
        if (signals & FS_SWITCH_BIT(signal) && story->totals[signal] > 0)
            at += (size_t)snprintf(counts + at, sizeof counts - at, "%s%.0f %s", at ? ", " : "",
                                   story->totals[signal], fs_switch_signal_names[signal]);
    if (*counts)
        FS_SWITCH_EVIDENCE(known, finding, "%s counted %s", fs_near_end(known, port).text, counts);
}

static void tell_light(struct fs_switch_case *known, struct fs_finding *finding, int port, int side)
{
    const struct fs_drift *light = &fs_story_of(known, port)->light[side];
    char lane[24] = "";
    if (light->lane != FS_NO_NUMBER)
        snprintf(lane, sizeof lane, " on lane %d", light->lane);
    if (light->span.ended > 0)
        FS_SWITCH_EVIDENCE(known, finding,
                           "the light that %s %s%s fell from %.1f to %.1f dBm, from %s",
                           fs_near_end(known, port).text, side == SENT ? "sends" : "receives", lane,
                           light->from, light->to, fs_time_text(light->span.began).text);
}

static void tell_link(struct fs_switch_case *known, struct fs_finding *finding, struct fs_link link)
{
    tell_light(known, finding, link.from, SENT);
    tell_light(known, finding, link.to, RECEIVED);
    tell_counts(known, finding, link.to,
                FS_SWITCH_BIT(FS_SWITCH_RX_ERRORS) | FS_SWITCH_BIT(FS_SWITCH_CRC_ERRORS) |
                    FS_SWITCH_BIT(FS_SWITCH_SYMBOL_ERRORS) |
                    FS_SWITCH_BIT(FS_SWITCH_FEC_UNCORRECTABLE) |
                    FS_SWITCH_BIT(FS_SWITCH_RX_DISCARDS));
    tell_counts(known, finding, link.from,
                FS_SWITCH_BIT(FS_SWITCH_TX_DISCARDS) | FS_SWITCH_BIT(FS_SWITCH_QUEUE_DROPS) |
                    FS_SWITCH_BIT(FS_SWITCH_ECN_MARKS) | FS_SWITCH_BIT(FS_SWITCH_PAUSE_RX_FRAMES) |
                    FS_SWITCH_BIT(FS_SWITCH_LINK_FLAPS));
    float queue = fs_story_of(known, link.from)->deepest_queue;
    if (queue > 0)
        FS_SWITCH_EVIDENCE(known, finding, "a queue of %s held up to %s",
                           fs_near_end(known, link.from).text, fs_size_text(queue).text);
}

/* It replaces a cause that only says that frames were lost, but none that is nearer the root. */
static FS_PRINTF(3, 4) void set_cause(struct fs_finding *finding, enum fs_cause cause,
                                      const char *format, ...)
{
    if (finding->cause < FS_CAUSE_PACKET_LOSS || finding->cause > FS_CAUSE_NONE)
        return;
    finding->cause = cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->next_step, sizeof finding->next_step, format, arguments);
    va_end(arguments);
}

/* Errors of no stated kind may be frames that are too long, which is no fault of the cable's. */
static bool errors_are_physical(const double *totals)
{
    return totals[FS_SWITCH_CRC_ERRORS] + totals[FS_SWITCH_SYMBOL_ERRORS] +
               totals[FS_SWITCH_FEC_UNCORRECTABLE] >
           0;
}

static void advise(const struct fs_switch_case *known, struct fs_finding *finding,
                   struct fs_link link)
{
    const struct fs_port_story *from = fs_story_of(known, link.from),
                               *to = fs_story_of(known, link.to);
    struct fs_end_text sender = sender_of(known, link), receiver = receiver_of(known, link);
    bool loses = finding->kind != FS_KIND_SLOW_CABLE && finding->cables.count > 0;
    if (from->down_since > 0 || to->down_since > 0)
        set_cause(finding, FS_CAUSE_PORT_DOWN,
                  "The link is down. Check the cable and the optics in %s and %s.", sender.text,
                  receiver.text);
    else if (known->ports[FS_MAX(link.from, link.to)].is_slow)
        set_cause(finding, FS_CAUSE_LINK_SPEED, "%s", fs_cause_remedy(FS_CAUSE_LINK_SPEED));
    else if (from->light[SENT].span.ended > 0)
        set_cause(finding, FS_CAUSE_BAD_OPTIC, "Replace the optic in %s: its laser is fading.",
                  sender.text);
    else if (to->light[RECEIVED].span.ended > 0)
        set_cause(finding, FS_CAUSE_BAD_OPTIC,
                  "Clean and reseat the fibre from %s to %s, then replace %s.", sender.text,
                  receiver.text,
                  fs_port_gives(known, link.from, FS_SWITCH_TX_DBM)
                      ? "it: the sender's laser is steady"
                      : "it, then the sender's optic");
    else if (errors_are_physical(to->totals) &&
             (fs_link_is_damaged(known, link) || fs_story_spell(to, FS_SPELL_ERRORS, NULL)))
        set_cause(
            finding, FS_CAUSE_BAD_OPTIC,
            "Frames from %s arrive damaged at %s. Clean and reseat both ends; then replace the "
            "cable, or the sender's optic, and last the receiver's.",
            sender.text, receiver.text);
    else if (loses && fs_link_drops(known, link) >= FS_FEWEST_ERRORS &&
             finding->cause == FS_CAUSE_NONE)
        set_cause(
            finding, FS_CAUSE_PACKET_LOSS,
            "The switches drop these frames, and see no damage. Check the MTU, buffers and PFC "
            "of %s and %s before you replace the cable.",
            sender.text, receiver.text);
}

void fs_explain_link(struct fs_switch_case *known, struct fs_finding *finding, struct fs_link link)
{
    if (link.from == FS_NONE && link.to == FS_NONE)
        return;
    tell_link(known, finding, link);
    advise(known, finding, link);
}

/* A cut-through switch passes a damaged frame on, and the next one counts it as a CRC error. */
static int echoed_port(const struct fs_switch_case *known, int port, const struct fs_spell *errors)
{
    const struct fs_watched *watched = &known->stories.watched;
    const struct fs_port_story *story = fs_story_of(known, port);
    int far = known->ports[port].far;
    if (far == FS_NONE || story->light[RECEIVED].span.ended > 0 ||
        story->totals[FS_SWITCH_SYMBOL_ERRORS] + story->totals[FS_SWITCH_FEC_UNCORRECTABLE] > 0)
        return FS_NONE;
    uint32_t owner = watched->ports[far].owner;
    bool marks_them = strcmp(watched->switches[owner].access, "infiniband") == 0;
    for (uint32_t i = known->first[owner]; !marks_them && i < known->first[owner + 1]; i++) {
        int entry = (int)known->by_switch[i];
        const struct fs_spell *first =
            fs_story_spell(fs_story_of(known, entry), FS_SPELL_ERRORS, &errors->span);
        if (entry != far && first && first->events >= 0.9 * errors->events)
            return entry;
    }
    return FS_NONE;
}

static struct fs_span error_span(const struct fs_switch_case *known, int port)
{
    const struct fs_port_story *story = fs_story_of(known, port);
    struct fs_span span = {0};
    for (size_t i = 0; i < story->spell_count; i++)
        if (story->spells[i].kind == FS_SPELL_ERRORS &&
            echoed_port(known, port, &story->spells[i]) == FS_NONE)
            span = fs_spans_join(span, story->spells[i].span);
    return span;
}

static struct fs_span light_span(const struct fs_switch_case *known, struct fs_link link)
{
    return fs_spans_join(fs_story_of(known, link.from)->light[SENT].span,
                         fs_story_of(known, link.to)->light[RECEIVED].span);
}

struct harm {
    struct fs_span errors[2], light[2]; /* of what the port receives and sends */
    struct fs_span heat, falls, down;
};

static struct harm harm_of(const struct fs_switch_case *known, int port)
{
    int far = known->ports[port].far;
    const struct fs_port_story *own = fs_story_of(known, port), *other = fs_story_of(known, far);
    struct harm harm = {.errors = {error_span(known, port), error_span(known, far)},
                        .light = {light_span(known, (struct fs_link){far, port}),
                                  light_span(known, (struct fs_link){port, far})},
                        .heat = fs_spans_join(own->heat.span, other->heat.span)};
    bool trunk = fs_faces_switch(known, port);
    if (FS_MAX(own->falls, other->falls) >= (trunk ? FEWEST_FALLS : FEWEST_FALLS_OF_A_HOST))
        harm.falls = fs_spans_join(own->falling, other->falling);
    /* Both ends must say so: a neighbour that is switched off is no fault of the cable's. */
    if (own->down_since > 0 && other->down_since > 0)
        harm.down =
            (struct fs_span){fmin(own->down_since, other->down_since), known->run->measured_at};
    return harm;
}

static void describe(struct fs_switch_case *known, struct fs_finding *finding, int port,
                     const struct harm *harm, const bool bad[2])
{
    bool errors = harm->errors[RECEIVED].ended + harm->errors[SENT].ended > 0;
    bool dims = harm->light[RECEIVED].ended + harm->light[SENT].ended > 0;
    const struct {
        bool seen;
        enum fs_kind kind;
        const char *words;
    } symptoms[] = {{harm->down.ended > 0, FS_KIND_DEAD_CABLE, "has gone down"},
                    {errors && dims, FS_KIND_LINK_ERRORS, "is losing light, and damages frames"},
                    {errors, FS_KIND_LINK_ERRORS, "keeps delivering frames with errors"},
                    {harm->falls.ended > 0, FS_KIND_FLAPPING, "keeps going down"},
                    {dims, FS_KIND_OPTIC, "is losing light"},
                    {true, FS_KIND_OPTIC, "has an optic that runs hot"}};
    size_t i = 0;
    while (!symptoms[i].seen)
        i++;
    finding->kind = symptoms[i].kind;
    struct fs_link link = {port, known->ports[port].far};
    if (bad[RECEIVED] && !bad[SENT])
        link = (struct fs_link){link.to, link.from};
    fs_finding_describe(finding, "cable %s %s %s %s", sender_of(known, link).text,
                        bad[RECEIVED] == bad[SENT] ? "<->" : "->", receiver_of(known, link).text,
                        symptoms[i].words);
}

static void tell_ends(struct fs_switch_case *known, struct fs_finding *finding, int port,
                      const struct harm *harm)
{
    const int ends[] = {port, known->ports[port].far};
    for (size_t i = 0; i < FS_COUNT(ends); i++) {
        const struct fs_port_story *story = fs_story_of(known, ends[i]);
        if (harm->falls.ended > 0 && story->falls > 0) {
            FS_SWITCH_EVIDENCE(known, finding, "%s lost its link %u times",
                               fs_near_end(known, ends[i]).text, story->falls);
            set_cause(finding, FS_CAUSE_LINK_FLAP, "%s", fs_cause_remedy(FS_CAUSE_LINK_FLAP));
        }
        if (story->heat.span.ended > 0) {
            FS_SWITCH_EVIDENCE(known, finding, "the optic in %s stayed at %.0f °C",
                               fs_near_end(known, ends[i]).text, story->heat.to);
            set_cause(finding, FS_CAUSE_BAD_OPTIC,
                      "Check the airflow at %s, then replace its optic.",
                      fs_near_end(known, ends[i]).text);
        }
    }
    if (!*finding->next_step)
        FS_COPY(finding->next_step, "The switch does not say what is wrong with these frames. "
                                    "Compare both ends' MTU, then clean and reseat the cable.");
}

static void judge_cable(struct fs_switch_case *known, int port)
{
    int far = known->ports[port].far;
    struct harm harm = harm_of(known, port);
    struct fs_span sides[2];
    for (int side = 0; side < 2; side++)
        sides[side] = fs_spans_join(harm.errors[side], harm.light[side]);
    struct fs_span whole =
        fs_spans_join(fs_spans_join(sides[0], sides[1]), fs_spans_join(harm.falls, harm.down));
    struct fs_span all = fs_spans_join(whole, harm.heat);
    if (all.ended == 0)
        return;
    known->ports[port].harmed = known->ports[far == FS_NONE ? port : far].harmed = whole;
    if (known->ports[port].finding != FS_NONE) {
        fs_finding_cover(&known->verdict->findings[known->ports[port].finding], all);
        return;
    }
    struct fs_finding *finding = fs_switch_finding(known, FS_FABRIC, FS_KIND_OPTIC, all);
    if (!finding)
        return;
    const bool bad[2] = {sides[RECEIVED].ended > 0, sides[SENT].ended > 0};
    fs_finding_take_cable(known, finding, port, bad[SENT], bad[RECEIVED]);
    describe(known, finding, port, &harm, bad);
    if (bad[RECEIVED] || harm.down.ended > 0)
        fs_explain_link(known, finding, (struct fs_link){far, port});
    if (bad[SENT])
        fs_explain_link(known, finding, (struct fs_link){port, far});
    tell_ends(known, finding, port, &harm);
}

static void tell_echo(struct fs_switch_case *known, int port, const struct fs_spell *errors)
{
    int source = port;
    const struct fs_spell *spell = errors;
    for (int hops = 0, next;
         spell && hops < FS_MAX_HOPS && (next = echoed_port(known, source, spell)) != FS_NONE;
         hops++) {
        source = next;
        spell = fs_story_spell(fs_story_of(known, source), FS_SPELL_ERRORS, &spell->span);
    }
    if (source != port && known->ports[source].finding != FS_NONE)
        FS_SWITCH_EVIDENCE(
            known, &known->verdict->findings[known->ports[source].finding],
            "%s counted %.0f errors meanwhile, probably on the same frames passed on",
            fs_near_end(known, port).text, errors->events);
}

void fs_find_damage(struct fs_switch_case *known)
{
    int count = (int)known->stories.watched.port_count;
    for (int port = 0; port < count; port++)
        if (known->ports[port].far < port)
            judge_cable(known, port);
    for (int port = 0; port < count; port++) {
        const struct fs_spell *errors =
            fs_story_spell(fs_story_of(known, port), FS_SPELL_ERRORS, NULL);
        if (errors)
            tell_echo(known, port, errors);
    }
}

/* A watchdog or a full buffer drops what a storm holds up, wherever on the switch that came in. */
static bool in_a_storm(const struct fs_switch_case *known, int port, const struct fs_span *during)
{
    uint32_t owner = known->stories.watched.ports[port].owner;
    for (uint32_t i = known->first[owner]; i < known->first[owner + 1]; i++)
        if (fs_story_spell(fs_story_of(known, (int)known->by_switch[i]), FS_SPELL_STOPPED, during))
            return true;
    return false;
}

void fs_find_drops(struct fs_switch_case *known)
{
    for (size_t i = 0; i < known->stories.spell_count; i++) {
        const struct fs_spell *drops = &known->stories.spells[i];
        int port = (int)drops->port, far = known->ports[port].far;
        double seconds = drops->span.ended - drops->span.began;
        if (drops->kind != FS_SPELL_DROPS || known->ports[port].finding != FS_NONE ||
            seconds < LONG_DROPS * known->stories.sustain || in_a_storm(known, port, &drops->span))
            continue;
        struct fs_finding *finding =
            fs_switch_finding(known, FS_FABRIC, FS_KIND_LOSSY, drops->span);
        if (!finding)
            return;
        known->ports[port].finding = known->ports[far == FS_NONE ? port : far].finding =
            (int)known->verdict->finding_count - 1;
        FS_COPY(finding->part, fs_near_end(known, port).text);
        fs_finding_describe(finding, "%s dropped %.0f frames a second for %s", finding->part,
                            drops->events / seconds, fs_duration_text(seconds).text);
        tell_link(known, finding, (struct fs_link){port, far});
        tell_link(known, finding, (struct fs_link){far, port});
        bool full = fs_story_spell(fs_story_of(known, port), FS_SPELL_FULL, &drops->span);
        set_cause(
            finding, full ? FS_CAUSE_CONGESTION : FS_CAUSE_PACKET_LOSS, "%s",
            full ? "The link is full, and its cable shows no damage. Check that this traffic has "
                   "PFC and ECN, and how it is spread."
                 : "Its cable shows no damage. Check the port's MTU, buffers and PFC, and the "
                   "switch's drop reasons.");
    }
}
