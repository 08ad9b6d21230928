#include "verdict/switch_case.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

const struct fs_port_story *fs_story_of(const struct fs_switch_case *known, int port)
{
    static const struct fs_port_story untold;
    return port == FS_NONE ? &untold : &known->stories.ports[port];
}

bool fs_port_gives(const struct fs_switch_case *known, int port, enum fs_switch_signal signal)
{
    const struct fs_watched *watched = &known->stories.watched;
    return port != FS_NONE && watched->ports[port].signals & FS_SWITCH_BIT(signal) &&
           watched->switches[watched->ports[port].owner].reads > 1;
}

bool fs_faces_switch(const struct fs_switch_case *known, int port)
{
    int way = known->ports[port].way;
    return way != FS_NONE && fs_cable_joins_switches(&known->run->fabric, (size_t)way / 2);
}

struct fs_end_text fs_near_end(const struct fs_switch_case *known, int port)
{
    const struct fs_watched *watched = &known->stories.watched;
    struct fs_end_text end;
    snprintf(end.text, sizeof end.text, "%s port %s",
             watched->switches[watched->ports[port].owner].name, watched->ports[port].name);
    return end;
}

struct fs_end_text fs_far_end(const struct fs_switch_case *known, int port)
{
    const struct fs_fabric *fabric = &known->run->fabric;
    struct fs_end_text end;
    int way = known->ports[port].way;
    const struct fs_plug *far = way == FS_NONE ? NULL : fs_way_to(fabric, (uint32_t)way);
    if (far)
        snprintf(end.text, sizeof end.text, "%s port %s", fabric->devices[far->device].name,
                 far->port);
    else
        FS_COPY(end.text, "an unknown neighbour");
    return end;
}

void fs_finding_cover(struct fs_finding *finding, struct fs_span span)
{
    span = fs_spans_join(span, (struct fs_span){finding->began_at, finding->ended_at});
    finding->began_at = span.began;
    finding->ended_at = span.ended;
}

struct fs_finding *fs_switch_finding(struct fs_switch_case *known, enum fs_finding_list list,
                                     enum fs_kind kind, struct fs_span span)
{
    struct fs_finding *finding = fs_verdict_add(known->verdict, list, kind, FS_NONE, FS_NONE);
    known->failed |= !finding;
    if (finding)
        fs_finding_cover(finding, span);
    return finding;
}

static void take_host_cable(const struct fs_switch_case *known, struct fs_finding *finding,
                            int port, bool sent, bool received)
{
    const struct fs_watched *watched = &known->stories.watched;
    FS_COPY(finding->cables.far_end.name, watched->switches[watched->ports[port].owner].name);
    FS_COPY(finding->cables.far_end.port, watched->ports[port].name);
    if (known->ports[port].way != FS_NONE)
        FS_COPY(finding->part, fs_far_end(known, port).text);
    int host = known->ports[port].host;
    if (host == FS_NONE)
        return;
    finding->list = FS_SUSPECTS;
    finding->node = host / (int)known->run->rail_count;
    finding->rail = host % (int)known->run->rail_count;
    finding->direction = sent == received ? FS_DIRECTION_BOTH
                         : sent           ? FS_DIRECTION_RX
                                          : FS_DIRECTION_TX;
}

void fs_finding_take_cable(struct fs_switch_case *known, struct fs_finding *finding, int port,
                           bool sent, bool received)
{
    struct fs_switch_port *own = &known->ports[port];
    own->finding = (int)(finding - known->verdict->findings);
    if (own->far != FS_NONE)
        known->ports[own->far].finding = own->finding;
    if (own->score == FS_NONE) {
        take_host_cable(known, finding, port, sent, received);
        return;
    }
    struct fs_verdict_cables *cables = &known->verdict->cables;
    struct fs_cable_score *score = &cables->items[own->score];
    bool is_a = fs_watched_find_port(&known->stories.watched, score->ends[0].name,
                                     score->ends[0].port) == port;
    free(finding->cables.items);
    finding->cables.items = malloc(sizeof *finding->cables.items);
    finding->cables.count = finding->cables.items != NULL;
    finding->cables.ambiguous = false;
    known->failed |= !finding->cables.items;
    if (finding->cables.items)
        *finding->cables.items =
            (struct fs_cable_mention){(uint32_t)own->score, sent == received ? FS_DUPLEX
                                                            : sent == is_a   ? FS_A_TO_B
                                                                             : FS_B_TO_A};
    cables->in_state[score->state]--;
    cables->in_state[score->state = FS_CABLE_BAD]++;
}

double fs_link_drops(const struct fs_switch_case *known, struct fs_link link)
{
    return fmax(fs_count_sent_drops(fs_story_of(known, link.from)->totals),
                fs_story_of(known, link.to)->totals[FS_SWITCH_RX_DISCARDS]);
}

double fs_link_bytes(const struct fs_switch_case *known, struct fs_link link)
{
    const struct fs_port_story *from = fs_story_of(known, link.from),
                               *to = fs_story_of(known, link.to);
    bool sent = fs_port_gives(known, link.from, FS_SWITCH_TX_BYTES) && !from->bytes_unknown;
    bool received = fs_port_gives(known, link.to, FS_SWITCH_RX_BYTES) && !to->bytes_unknown;
    return fmax(sent ? from->totals[FS_SWITCH_TX_BYTES] : NAN,
                received ? to->totals[FS_SWITCH_RX_BYTES] : NAN);
}
