/* Lines layouts up: by PCI address within one kind of machine, else by subnet, else by order. */
#include <string.h>

#include "base/array.h"
#include "rails/survey.h"

/* Bounds the work when every node differs, as with virtual functions. */
#define MAX_MODELS 16

struct alignment {
    struct fs_rail_census *survey;
    const struct fs_rail_layout *models[MAX_MODELS]; /* placed layouts to compare others with */
    size_t model_count, placed_hosts;
    struct fs_rail_layout *layout; /* the one being placed */
    bool taken[FS_MAX_COLUMNS];
};

/* Which slots take part in one round of pairing by order. */
struct choice {
    int net; /* or FS_NONE for any */
    const char *link_layer;
    bool idle_too;
};

static bool slot_is_active(const struct fs_rail_layout *layout, const struct fs_slot *slot)
{
    return slot->used * 2 >= layout->host_count;
}

static bool column_is_active(const struct alignment *alignment, int column)
{
    return alignment->survey->columns[column].used * 2 > alignment->placed_hosts;
}

static void begin(struct alignment *alignment, struct fs_rail_layout *layout)
{
    alignment->layout = layout;
    memset(alignment->taken, 0, sizeof alignment->taken);
    for (size_t i = 0; i < layout->width; i++)
        layout->slots[i].column = FS_NONE;
}

static void take(struct alignment *alignment, struct fs_slot *slot, int column)
{
    slot->column = column;
    if (column != FS_NONE)
        alignment->taken[column] = true;
}

static void take_new_column(struct alignment *alignment, struct fs_slot *slot)
{
    struct fs_rail_census *survey = alignment->survey;
    if (survey->column_count == FS_MAX_COLUMNS)
        return;
    survey->columns[survey->column_count] = (struct fs_column){slot->port, 0, FS_NONE, FS_NO_RAIL};
    take(alignment, slot, survey->column_count++);
}

static bool is_complete(const struct fs_rail_layout *layout)
{
    for (size_t i = 0; i < layout->width; i++)
        if (layout->slots[i].column == FS_NONE && slot_is_active(layout, &layout->slots[i]))
            return false;
    return true;
}

static void finish(struct alignment *alignment, bool may_be_model)
{
    struct fs_rail_layout *layout = alignment->layout;
    for (const struct fs_slot *slot = layout->slots; slot < layout->slots + layout->width; slot++) {
        if (slot->column == FS_NONE)
            continue;
        struct fs_column *column = &alignment->survey->columns[slot->column];
        column->used += slot->used;
        if (column->net == FS_NONE && slot->used * 2 >= column->used)
            column->net = slot->net;
    }
    layout->placed = true;
    alignment->placed_hosts += layout->host_count;
    if (may_be_model && is_complete(layout) && alignment->model_count < MAX_MODELS)
        alignment->models[alignment->model_count++] = layout;
}

/* The position in `model` of each slot's PCI address, or FS_NONE. Returns how many it has. */
static size_t find_twins(const struct fs_rail_layout *layout, const struct fs_rail_layout *model,
                         int *twins)
{
    size_t shared = 0;
    for (size_t i = 0, j = 0; i < layout->width; i++) {
        int order = 1;
        while (j < model->width &&
               (order = fs_port_position_compare(layout->slots[i].port, model->slots[j].port)) > 0)
            j++;
        twins[i] = order == 0 ? (int)j++ : FS_NONE;
        shared += order == 0;
    }
    return shared;
}

/* The same card as one of the model's, whether it is set to InfiniBand or to Ethernet. */
static bool has_card(const struct fs_rail_layout *model, const struct fs_port_info *port)
{
    for (const struct fs_slot *slot = model->slots; slot < model->slots + model->width; slot++)
        if (port->pci[0] && strcmp(slot->port->pci, port->pci) == 0 &&
            slot->port->number == port->number)
            return true;
    return false;
}

/*
 * How many PCI addresses the two share if they are one kind of machine, else 0. They are when one
 * only lacks cards, or when each lacks one and counting off would shift some ports but not all.
 */
static size_t kinship(const struct fs_rail_layout *layout, const struct fs_rail_layout *model)
{
    int twins[FS_MAX_NODE_PORTS];
    size_t shared = find_twins(layout, model, twins), in_step = 0, other_mode = 0;
    for (size_t i = 0; i < layout->width; i++) {
        in_step += twins[i] == (int)i;
        other_mode += twins[i] == FS_NONE && has_card(model, layout->slots[i].port);
    }
    if (shared + other_mode >= FS_MIN(layout->width, model->width))
        return shared;
    bool one_apart = layout->width == model->width && shared + 1 == layout->width;
    return one_apart && in_step > 0 && in_step < shared ? shared : 0;
}

/* A slot joins its net's column where the net has just one, and may found it if it has none. */
static void place_by_net(struct alignment *alignment, struct fs_slot *slot, bool may_found)
{
    const struct fs_rail_census *survey = alignment->survey;
    int found = FS_NONE, matches = 0;
    for (int column = 0; column < survey->column_count; column++)
        if (survey->columns[column].net == slot->net) {
            found = column;
            matches++;
        }
    if (matches == 0 && may_found)
        take_new_column(alignment, slot);
    else if (matches == 1 && !alignment->taken[found])
        take(alignment, slot, found);
}

static void place_rest_by_net(struct alignment *alignment, bool may_found)
{
    struct fs_rail_layout *layout = alignment->layout;
    for (struct fs_slot *slot = layout->slots; slot < layout->slots + layout->width; slot++)
        if (slot->column == FS_NONE && slot->net != FS_NONE)
            place_by_net(alignment, slot, may_found);
}

static bool is_chosen(const struct choice *choice, const struct fs_slot *slot, int net, bool active)
{
    return (choice->net == FS_NONE || choice->net == net) && (active || choice->idle_too) &&
           strcmp(choice->link_layer, slot->port->link_layer) == 0;
}

/* Pairs the chosen free slots of both in order, if they are equally many. */
static void count_off(struct alignment *alignment, const struct fs_rail_layout *model,
                      struct choice choice)
{
    struct fs_rail_layout *layout = alignment->layout;
    struct fs_slot *slots[FS_MAX_NODE_PORTS];
    int columns[FS_MAX_NODE_PORTS];
    size_t slot_count = 0, column_count = 0;
    for (struct fs_slot *slot = layout->slots; slot < layout->slots + layout->width; slot++)
        if (slot->column == FS_NONE &&
            is_chosen(&choice, slot, slot->net, slot_is_active(layout, slot)))
            slots[slot_count++] = slot;
    for (const struct fs_slot *slot = model->slots; slot < model->slots + model->width; slot++)
        if (slot->column != FS_NONE && !alignment->taken[slot->column] &&
            is_chosen(&choice, slot, alignment->survey->columns[slot->column].net,
                      column_is_active(alignment, slot->column)))
            columns[column_count++] = slot->column;
    if (slot_count != column_count)
        return;

    /* Ports that are down on one side or the other may be faults; on both, the sides differ. */
    bool down_here = false, down_there = false;
    for (size_t i = 0; i < slot_count; i++) {
        int net = alignment->survey->columns[columns[i]].net;
        if (net != FS_NONE && slots[i]->net != FS_NONE && net != slots[i]->net)
            return;
        bool here = slot_is_active(layout, slots[i]);
        bool there = column_is_active(alignment, columns[i]);
        down_here |= there && !here;
        down_there |= here && !there;
    }
    for (size_t i = 0; i < slot_count && !(down_here && down_there); i++)
        take(alignment, slots[i], columns[i]);
}

static void place_like(struct alignment *alignment, struct fs_rail_layout *layout,
                       const struct fs_rail_layout *model)
{
    const struct fs_rail_census *survey = alignment->survey;
    begin(alignment, layout);
    for (int net = 0; net < survey->net_count; net++)
        count_off(alignment, model, (struct choice){net, survey->nets[net]->link_layer, false});
    place_rest_by_net(alignment, false);
    for (size_t i = 0; i < layout->width; i++) {
        const char *link_layer = layout->slots[i].port->link_layer;
        if (i > 0 && strcmp(link_layer, layout->slots[i - 1].port->link_layer) == 0)
            continue;
        count_off(alignment, model, (struct choice){FS_NONE, link_layer, false});
        count_off(alignment, model, (struct choice){FS_NONE, link_layer, true});
    }
}

static void place_as_kin(struct alignment *alignment, struct fs_rail_layout *layout)
{
    const struct fs_rail_layout *model = NULL;
    size_t most = 0;
    for (size_t i = 0; i < alignment->model_count; i++) {
        size_t shared = kinship(layout, alignment->models[i]);
        if (shared > most) {
            most = shared;
            model = alignment->models[i];
        }
    }
    if (!model)
        return;
    int twins[FS_MAX_NODE_PORTS];
    find_twins(layout, model, twins);
    begin(alignment, layout);
    for (size_t i = 0; i < layout->width; i++)
        if (twins[i] != FS_NONE)
            take(alignment, &layout->slots[i], model->slots[twins[i]].column);
    place_rest_by_net(alignment, false);
    for (struct fs_slot *slot = layout->slots; slot < layout->slots + layout->width; slot++) {
        /* A card that the model lacks may have a column already, from another kind of machine. */
        if (slot->column == FS_NONE && most == model->width)
            count_off(alignment, alignment->models[0],
                      (struct choice){FS_NONE, slot->port->link_layer, false});
        if (slot->column == FS_NONE)
            take_new_column(alignment, slot);
    }
    finish(alignment, most < layout->width);
}

static bool is_known_link_layer(const struct alignment *alignment, const char *link_layer)
{
    for (int i = 0; i < alignment->survey->column_count; i++) {
        const struct fs_column *column = &alignment->survey->columns[i];
        if (column->used && strcmp(column->port->link_layer, link_layer) == 0)
            return true;
    }
    return false;
}

static void place_as_stranger(struct alignment *alignment, struct fs_rail_layout *layout)
{
    begin(alignment, layout);
    for (size_t i = 0; i < alignment->model_count && !is_complete(layout); i++)
        place_like(alignment, layout, alignment->models[i]);
    if (alignment->model_count > 1 && !is_complete(layout))
        place_like(alignment, layout, alignment->models[0]);
    if (alignment->model_count > 0)
        place_rest_by_net(alignment, true);
    for (struct fs_slot *slot = layout->slots; slot < layout->slots + layout->width; slot++)
        if (slot->column == FS_NONE && !is_known_link_layer(alignment, slot->port->link_layer))
            take_new_column(alignment, slot);
    finish(alignment, true);
}

void fs_survey_align(struct fs_rail_census *survey)
{
    struct alignment alignment = {.survey = survey};
    struct fs_rail_layout *end = survey->layouts + survey->layout_count;
    size_t models_tried = 0;
    for (struct fs_rail_layout *layout = survey->layouts; layout < end; layout++) {
        /* Equal addresses are better evidence than equal counts, so they go first. */
        while (models_tried < alignment.model_count) {
            models_tried = alignment.model_count;
            for (struct fs_rail_layout *other = layout; other < end; other++)
                if (!other->placed)
                    place_as_kin(&alignment, other);
        }
        if (!layout->placed)
            place_as_stranger(&alignment, layout);
    }
}
