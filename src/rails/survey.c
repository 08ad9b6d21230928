#include "rails/survey.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "rails/cidr.h"

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

static const struct fs_port_info *port_of(const struct fs_rail_member *member)
{
    return member->candidate->port;
}

int fs_port_position_compare(const struct fs_port_info *left, const struct fs_port_info *right)
{
    int order = strcmp(right->link_layer, left->link_layer); /* InfiniBand first */
    if (!order)
        order = COMPARE(strlen(left->pci), strlen(right->pci)); /* a domain may have five digits */
    if (!order)
        order = strcasecmp(left->pci, right->pci);
    if (!order && !left->pci[0])
        order = fs_natural_compare(left->interface, right->interface);
    return order ? order : COMPARE(left->number, right->number);
}

static int compare_subnets(const struct fs_port_info *left, const struct fs_port_info *right)
{
    int order = strcmp(right->link_layer, left->link_layer);
    return order ? order : strcmp(left->subnet, right->subnet);
}

static int by_subnet_then_node(const void *a, const void *b)
{
    const struct fs_rail_member *left = a, *right = b;
    int order = compare_subnets(port_of(left), port_of(right));
    return order ? order : COMPARE(left->candidate->node, right->candidate->node);
}

static int by_node_then_position(const void *a, const void *b)
{
    const struct fs_rail_member *left = a, *right = b;
    int order = COMPARE(left->candidate->node, right->candidate->node);
    if (!order)
        order = fs_port_position_compare(port_of(left), port_of(right));
    return order ? order : COMPARE(left->candidate, right->candidate);
}

static int by_address(const void *a, const void *b)
{
    const struct fs_port_info *left = *(const struct fs_port_info *const *)a;
    const struct fs_port_info *right = *(const struct fs_port_info *const *)b;
    struct fs_cidr first = {0}, second = {0};
    fs_cidr_parse(left->subnet, &first);
    fs_cidr_parse(right->subnet, &second);
    int order = strcmp(right->link_layer, left->link_layer);
    if (!order)
        order = memcmp(first.address, second.address, sizeof first.address);
    return order ? order : strcmp(left->subnet, right->subnet);
}

static int by_layout(const void *a, const void *b)
{
    const struct fs_host *left = a, *right = b;
    int order = COMPARE(left->width, right->width);
    for (size_t i = 0; !order && i < left->width; i++)
        order = fs_port_position_compare(port_of(&left->members[i]), port_of(&right->members[i]));
    return order;
}

static int most_common_first(const void *a, const void *b)
{
    const struct fs_rail_layout *left = a, *right = b;
    int order = COMPARE(right->host_count, left->host_count);
    if (!order)
        order = COMPARE(right->used, left->used);
    return order ? order : by_layout(right->hosts, left->hosts);
}

static size_t count_nodes(const struct fs_rail_member *members, size_t count)
{
    size_t nodes = count > 0;
    for (size_t i = 1; i < count; i++)
        nodes += members[i].candidate->node != members[i - 1].candidate->node;
    return nodes;
}

static void find_nets(struct fs_rail_census *survey)
{
    struct fs_rail_member *members = survey->members;
    size_t count = survey->member_count, all_nodes = count_nodes(members, count);
    qsort(members, count, sizeof *members, by_subnet_then_node);
    for (size_t start = 0, end = 0; start < count; start = end) {
        const struct fs_port_info *port = port_of(&members[start]);
        while (end < count && compare_subnets(port, port_of(&members[end])) == 0)
            end++;
        size_t nodes = port->subnet[0] ? count_nodes(members + start, end - start) : 0;
        for (size_t i = start; i < end; i++)
            members[i].shared = nodes > 1;
        if (nodes * 2 > all_nodes && survey->net_count < FS_MAX_NETS)
            survey->nets[survey->net_count++] = port;
    }
    qsort(survey->nets, (size_t)survey->net_count, sizeof(void *), by_address);
    for (size_t i = 0; i < count; i++)
        for (int net = 0; net < survey->net_count && members[i].net == FS_NONE; net++)
            if (compare_subnets(survey->nets[net], port_of(&members[i])) == 0)
                members[i].net = net;
}

static bool find_hosts(struct fs_rail_census *survey, struct fs_error *error)
{
    qsort(survey->members, survey->member_count, sizeof *survey->members, by_node_then_position);
    for (size_t i = 0; i < survey->member_count; i++) {
        struct fs_rail_member *member = &survey->members[i];
        if (i == 0 || member->candidate->node != member[-1].candidate->node)
            survey->hosts[survey->host_count++].members = member;
        if (++survey->hosts[survey->host_count - 1].width > FS_MAX_NODE_PORTS)
            return FS_FAIL(error, "%s has more than %d ports; choose some with --hca",
                           member->candidate->node_name, FS_MAX_NODE_PORTS);
    }
    return true;
}

/* A slot is in the net that its ports are most often in, if at least half of them are in any. */
static struct fs_slot poll_slot(const struct fs_rail_layout *layout, size_t position, int net_count)
{
    struct fs_slot slot = {port_of(&layout->hosts->members[position]), 0, FS_NONE, FS_NONE};
    size_t votes[FS_MAX_NETS] = {0}, inside = 0, outside = 0;
    for (size_t i = 0; i < layout->host_count; i++) {
        const struct fs_rail_member *member = &layout->hosts[i].members[position];
        slot.used += fs_port_in_use(port_of(member));
        if (member->net != FS_NONE) {
            votes[member->net]++;
            inside++;
        } else {
            outside += port_of(member)->subnet[0] != '\0';
        }
    }
    /* A tie goes to a net that no earlier slot has. */
    for (int net = 0; net < net_count; net++)
        votes[net] *= FS_MAX_NODE_PORTS;
    for (const struct fs_slot *earlier = layout->slots; earlier < layout->slots + position;
         earlier++)
        if (earlier->net != FS_NONE && votes[earlier->net])
            votes[earlier->net]--;
    for (int net = 0; net < net_count && inside >= outside; net++)
        if (votes[net] > (slot.net == FS_NONE ? 0 : votes[slot.net]))
            slot.net = net;
    return slot;
}

static void find_layouts(struct fs_rail_census *survey)
{
    qsort(survey->hosts, survey->host_count, sizeof *survey->hosts, by_layout);
    struct fs_slot *free_slots = survey->slots;
    for (size_t start = 0, end = 0; start < survey->host_count; start = end) {
        struct fs_host *first = &survey->hosts[start];
        while (end < survey->host_count && by_layout(first, &survey->hosts[end]) == 0)
            end++;
        struct fs_rail_layout *layout = &survey->layouts[survey->layout_count++];
        *layout = (struct fs_rail_layout){
            .hosts = first, .slots = free_slots, .host_count = end - start, .width = first->width};
        free_slots += layout->width;
        for (size_t i = 0; i < layout->width; i++) {
            layout->slots[i] = poll_slot(layout, i, survey->net_count);
            layout->used += layout->slots[i].used;
        }
    }
    qsort(survey->layouts, survey->layout_count, sizeof *survey->layouts, most_common_first);
}

static bool fill(struct fs_rail_census *survey, struct fs_rail_candidate *candidates, size_t count,
                 struct fs_error *error)
{
    survey->members = calloc(count + 1, sizeof *survey->members);
    survey->hosts = calloc(count + 1, sizeof *survey->hosts);
    survey->slots = calloc(count + 1, sizeof *survey->slots);
    survey->layouts = calloc(count + 1, sizeof *survey->layouts);
    if (!survey->members || !survey->hosts || !survey->slots || !survey->layouts)
        return FS_NO_MEMORY(error);
    survey->member_count = count;
    for (size_t i = 0; i < count; i++)
        survey->members[i] = (struct fs_rail_member){&candidates[i], FS_NONE, false, FS_NONE};
    find_nets(survey);
    if (!find_hosts(survey, error))
        return false;
    find_layouts(survey);
    return true;
}

struct fs_rail_census *fs_rail_survey_create(struct fs_rail_candidate *candidates, size_t count,
                                             struct fs_error *error)
{
    struct fs_rail_census *survey = calloc(1, sizeof *survey);
    if (survey ? fill(survey, candidates, count, error) : FS_NO_MEMORY(error))
        return survey;
    fs_rail_survey_destroy(survey);
    return NULL;
}

void fs_rail_survey_destroy(struct fs_rail_census *survey)
{
    if (!survey)
        return;
    free(survey->layouts);
    free(survey->slots);
    free(survey->hosts);
    free(survey->members);
    free(survey);
}
