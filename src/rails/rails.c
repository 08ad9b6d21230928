#include "rails/rails.h"

#include <stdlib.h>
#include <string.h>

#include "rails/rail_map.h"
#include "rails/survey.h"
#include "rails/switchless.h"

/* One node's ports on their way into the columns that are rails. */
struct seating {
    const struct fs_rail_census *survey;
    const struct fs_slot *slots;
    struct fs_rail_member *members;
    size_t width;
    bool taken[FS_MAX_COLUMNS];
};

/* Between two nodes, a port that is up on one and down on the other is a fault, not a spare. */
static void choose_rails(struct fs_rail_census *survey)
{
    size_t present[FS_MAX_COLUMNS] = {0};
    for (size_t i = 0; i < survey->layout_count; i++) {
        const struct fs_rail_layout *layout = &survey->layouts[i];
        for (size_t j = 0; j < layout->width; j++)
            if (layout->slots[j].column != FS_NONE)
                present[layout->slots[j].column] += layout->host_count;
    }
    for (int i = 0; i < survey->column_count; i++) {
        struct fs_column *column = &survey->columns[i];
        if (column->used >= 2 || (column->used == 1 && present[i] == 2 && survey->host_count == 2))
            column->rail = 0;
    }
}

static bool is_free(const struct seating *seating, int column)
{
    return column != FS_NONE && !seating->taken[column] &&
           seating->survey->columns[column].rail != FS_NO_RAIL;
}

static void seat(struct seating *seating, struct fs_rail_member *member, int column)
{
    member->column = column;
    seating->taken[column] = true;
}

/* The first free rail that is in the port's net, or with `any_net` on its link layer. */
static int free_column(const struct seating *seating, const struct fs_rail_member *member,
                       bool any_net)
{
    for (int i = 0; i < seating->survey->column_count; i++) {
        const struct fs_column *column = &seating->survey->columns[i];
        if (is_free(seating, i) && (any_net || column->net == member->net) &&
            strcmp(column->port->link_layer, member->candidate->port->link_layer) == 0)
            return i;
    }
    return FS_NONE;
}

/* An Ethernet subnet joins all its ports. Separate InfiniBand fabrics often share a prefix. */
static bool net_decides(const struct fs_rail_census *survey, const struct fs_rail_member *member)
{
    if (member->net == FS_NONE)
        return false;
    int rails = 0;
    for (int i = 0; i < survey->column_count; i++)
        rails += survey->columns[i].net == member->net && survey->columns[i].rail != FS_NO_RAIL;
    return rails == 1 || strcmp(member->candidate->port->link_layer, "InfiniBand") != 0;
}

static void seat_by_slot(struct seating *seating, bool any_net)
{
    for (size_t i = 0; i < seating->width; i++) {
        struct fs_rail_member *member = &seating->members[i];
        int column = seating->slots[i].column;
        if (member->column == FS_NONE && is_free(seating, column) &&
            (any_net ||
             (member->net != FS_NONE && seating->survey->columns[column].net == member->net)))
            seat(seating, member, column);
    }
}

static void seat_by_net(struct seating *seating)
{
    for (struct fs_rail_member *member = seating->members;
         member < seating->members + seating->width; member++) {
        if (member->column != FS_NONE || !net_decides(seating->survey, member))
            continue;
        int column = free_column(seating, member, false);
        if (column != FS_NONE)
            seat(seating, member, column);
    }
}

/* They get a free rail only so that the reason is stored with the run. */
static void set_aside_guesses(struct seating *seating)
{
    for (size_t i = 0; i < seating->width; i++) {
        struct fs_rail_member *member = &seating->members[i];
        struct fs_port_info *port = member->candidate->port;
        if (member->column != FS_NONE || seating->slots[i].column != FS_NONE ||
            !fs_port_in_use(port))
            continue;
        int column = free_column(seating, member, true);
        if (column == FS_NONE)
            continue;
        seat(seating, member, column);
        if (port->state == FS_PORT_OK)
            fs_port_set_aside(port, FS_PORT_UNUSABLE, "rail-unknown",
                              "neither subnet nor PCI order gives the rail of %s, since this "
                              "node's ports differ from its peers' in number and place; look for a "
                              "missing card, or give --rail-map",
                              port->device);
    }
}

static bool is_displaced(const struct fs_rail_census *survey, const struct fs_rail_member *member)
{
    return member->column != FS_NONE && member->candidate->port->subnet[0] &&
           survey->columns[member->column].net != FS_NONE &&
           survey->columns[member->column].net != member->net;
}

/*
 * Ports outside their rail's subnet are on another leaf of a routed fabric if they are most of the
 * node's and not one lone address; otherwise they are mistakes. Returns whether they are routed.
 */
static bool judge_displaced(const struct seating *seating)
{
    const struct fs_rail_census *survey = seating->survey;
    const struct fs_rail_member *end = seating->members + seating->width;
    size_t at_home = 0, away = 0;
    bool shared = false;
    for (const struct fs_rail_member *member = seating->members; member < end; member++) {
        if (member->column == FS_NONE || !member->candidate->port->subnet[0])
            continue;
        at_home += member->net != FS_NONE && !is_displaced(survey, member);
        away += member->net == FS_NONE;
        shared |= member->net == FS_NONE && member->shared;
    }
    bool routed = away >= at_home && (away >= 2 || shared);
    for (const struct fs_rail_member *member = seating->members; member < end; member++) {
        struct fs_port_info *port = member->candidate->port;
        if (is_displaced(survey, member) && (!routed || member->net != FS_NONE) &&
            port->state == FS_PORT_OK)
            fs_port_set_aside(port, FS_PORT_UNUSABLE, "wrong-subnet",
                              "%s is in %s, but its rail is %s on the other nodes; correct its "
                              "address, or give --rail-map if the two are routed",
                              port->device, port->subnet,
                              survey->nets[survey->columns[member->column].net]->subnet);
    }
    return routed;
}

/* Returns whether any node lies beyond a router. */
static bool seat_all(const struct fs_rail_census *survey)
{
    bool routed = false;
    for (size_t i = 0; i < survey->layout_count; i++) {
        const struct fs_rail_layout *layout = &survey->layouts[i];
        for (size_t j = 0; j < layout->host_count; j++) {
            struct seating seating = {
                survey, layout->slots, layout->hosts[j].members, layout->width, {false}};
            seat_by_slot(&seating, false);
            seat_by_net(&seating);
            seat_by_slot(&seating, true);
            set_aside_guesses(&seating);
            routed |= judge_displaced(&seating);
        }
    }
    return routed;
}

static bool comes_before(const struct fs_column *left, const struct fs_column *right, bool routed)
{
    if (!routed && left->net != right->net &&
        strcmp(left->port->link_layer, right->port->link_layer) == 0)
        return (unsigned)left->net < (unsigned)right->net; /* FS_NONE goes last */
    int order = fs_port_position_compare(left->port, right->port);
    return order ? order < 0 : left < right;
}

static struct fs_rail_match number_rails(struct fs_rail_census *survey, bool routed)
{
    struct fs_column *end = survey->columns + survey->column_count;
    uint32_t count = 0;
    bool by_subnet = !routed;
    for (struct fs_column *column = survey->columns; column < end; column++) {
        if (column->rail == FS_NO_RAIL)
            continue;
        count++;
        by_subnet &= column->net != FS_NONE;
        for (const struct fs_column *other = survey->columns; other < end; other++) {
            if (other == column || other->rail == FS_NO_RAIL)
                continue;
            column->rail += comes_before(other, column, routed);
            by_subnet &= other->net != column->net;
        }
    }
    for (size_t i = 0; i < survey->member_count; i++) {
        const struct fs_rail_member *member = &survey->members[i];
        member->candidate->rail =
            member->column == FS_NONE ? FS_NO_RAIL : survey->columns[member->column].rail;
    }
    return (struct fs_rail_match){count, by_subnet ? "subnet" : "pci-order"};
}

/* The ports that are on no direct cable. Their rails follow the cables'. */
static bool match_switched(struct fs_rail_candidate *candidates, size_t count,
                           struct fs_rail_match *match, struct fs_error *error)
{
    struct fs_rail_candidate *switched = calloc(count + 1, sizeof *switched);
    if (!switched)
        return FS_NO_MEMORY(error);
    size_t taken = 0;
    for (size_t i = 0; i < count; i++)
        if (!candidates[i].switchless)
            switched[taken++] = candidates[i];
    struct fs_rail_census *survey = fs_rail_survey_create(switched, taken, error);
    bool matched = survey != NULL;
    if (matched) {
        fs_survey_align(survey);
        choose_rails(survey);
        struct fs_rail_match found = number_rails(survey, seat_all(survey));
        const struct fs_rail_candidate *next = switched;
        for (size_t i = 0; i < count; i++) {
            if (candidates[i].switchless)
                continue;
            candidates[i].rail =
                next->rail + (next->rail == FS_NO_RAIL ? 0 : (int)match->rail_count);
            next++;
        }
        match->method = match->rail_count ? "cable" : found.method;
        match->rail_count += found.rail_count;
    }
    fs_rail_survey_destroy(survey);
    free(switched);
    return matched;
}

bool fs_rails_match(struct fs_rail_candidate *candidates, size_t count, const char *map_path,
                    struct fs_rail_match *match, struct fs_error *error)
{
    if (map_path)
        return fs_rail_map_apply(map_path, candidates, count, match, error);
    struct fs_rail_match found = {0};
    if (!fs_switchless_find(candidates, count, &found.rail_count))
        return FS_NO_MEMORY(error);
    if (!match_switched(candidates, count, &found, error))
        return false;
    if (found.rail_count > FS_MAX_RAILS)
        return FS_FAIL(error, "found %u rails, and the limit is %d; choose ports with --hca",
                       found.rail_count, FS_MAX_RAILS);
    *match = found;
    return true;
}
