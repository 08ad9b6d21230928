#include "verdict/cable_json.h"

#include "text/json.h"

json_t *fs_cable_ends_json(const struct fs_cable_score *cable)
{
    const struct fs_cable_end *ends = cable->ends;
    return json_pack("{so ss so ss}", "a", fs_json_label(ends[0].name), "a_port", ends[0].port, "b",
                     fs_json_label(ends[1].name), "b_port", ends[1].port);
}

static json_t *mention_json(const struct fs_verdict *verdict,
                            const struct fs_cable_mention *mention)
{
    return fs_json_set(fs_cable_ends_json(&verdict->cables.items[mention->cable]), "direction",
                       json_string(fs_cable_direction_names[mention->directions]));
}

json_t *fs_json_with_cables(json_t *object, const struct fs_verdict *verdict,
                            const struct fs_finding_cables *cables)
{
    if (cables->count > 0) {
        json_t *list = json_array();
        for (size_t i = 0; i < cables->count; i++)
            list = fs_json_append(list, mention_json(verdict, &cables->items[i]));
        object = fs_json_set(object, "ambiguous", json_boolean(cables->ambiguous));
        object = fs_json_set(object, "cables", list);
    }
    if (*cables->device)
        object = fs_json_set(object, "switch", fs_json_label(cables->device));
    if (*cables->far_end.name)
        object = fs_json_set(object, "far_end",
                             json_pack("{so so}", "switch", fs_json_label(cables->far_end.name),
                                       "port", fs_json_label(cables->far_end.port)));
    return object;
}
