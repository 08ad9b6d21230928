#include "present/miscabling.h"

#include "text/json.h"

struct words {
    char text[2 * (FS_DEVICE_NAME_SIZE + FS_PLUG_NAME_SIZE) + 24];
};

static struct words end_words(const struct fs_fabric *fabric, uint32_t way)
{
    const struct fs_plug *plug = fs_way_from(fabric, way);
    struct words words;
    snprintf(words.text, sizeof words.text, "%s port %s", fabric->devices[plug->device].name,
             plug->port);
    return words;
}

static json_t *summary_json(const struct fs_miscabling *item, const struct fs_fabric *found,
                            const struct fs_fabric *plan)
{
    uint32_t there = item->found[0], meant = item->planned[0];
    switch (item->kind) {
    case FS_CABLES_SWAPPED:
        return json_sprintf(
            "the cables in %s and %s are swapped: the first leads to %s, and should lead to %s",
            end_words(found, there).text, end_words(found, item->found[1]).text,
            end_words(found, there ^ 1).text, end_words(plan, meant ^ 1).text);
    case FS_CABLE_MISWIRED:
        return json_sprintf("%s should lead to %s, but %s leads to %s", end_words(plan, meant).text,
                            end_words(plan, meant ^ 1).text, end_words(found, there).text,
                            end_words(found, there ^ 1).text);
    case FS_CABLE_MISSING:
        return json_sprintf("the cable from %s to %s is missing or down",
                            end_words(plan, meant).text, end_words(plan, meant ^ 1).text);
    case FS_CABLE_UNPLANNED:
        return json_sprintf("the cable from %s to %s is not in the plan",
                            end_words(found, there).text, end_words(found, there ^ 1).text);
    default:
        return json_sprintf("%s hangs on %s, a leaf on which the other hosts have their %s",
                            end_words(found, there).text, end_words(found, there ^ 1).text,
                            fs_plain_end(found, item->example).port);
    }
}

static json_t *cables_json(const struct fs_fabric *fabric, const uint32_t *ways, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct fs_plug *a = fs_way_from(fabric, ways[i]), *b = fs_way_to(fabric, ways[i]);
        list =
            fs_json_append(list, json_pack("{ss ss ss ss ss}", "a", fabric->devices[a->device].name,
                                           "a_port", a->port, "b", fabric->devices[b->device].name,
                                           "b_port", b->port, "direction", "both"));
    }
    return list;
}

json_t *fs_miscabling_json(const struct fs_miscabling *item, const struct fs_fabric *found,
                           const struct fs_fabric *plan)
{
    return json_pack("{ss sb so so so}", "kind", fs_miscabling_kind_names[item->kind], "ambiguous",
                     false, "summary", summary_json(item, found, plan), "cables",
                     cables_json(found, item->found, item->found_count), "planned",
                     cables_json(plan, item->planned, item->planned_count));
}
