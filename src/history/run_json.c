#include "history/run_json.h"

#include "base/text.h"
#include "text/json.h"

json_t *fs_facts_json(const struct fs_facts *facts)
{
    json_t *object = json_object();
    for (size_t i = 0; i < facts->count; i++)
        object = fs_json_set(object, facts->items[i].name, fs_json_label(facts->items[i].value));
    return object;
}

json_t *fs_run_json(const struct fs_run *run)
{
    const char *label = fs_facts_get(&run->settings, "label");
    return json_pack("{ss sI ss ss sb ss ss so si si so so}", "pattern",
                     fs_traffic_pattern_names[fs_run_pattern(run)], "run", (json_int_t)run->id,
                     "source", fs_source_names[run->source], "mode", fs_mode_names[run->mode],
                     "finished", run->finished, "started_at", fs_time_text(run->started_at).text,
                     "measured_at", fs_time_text(run->measured_at).text, "version",
                     fs_json_label(run->version), "nodes", (int)run->node_count, "rails",
                     (int)run->rail_count, "settings", fs_facts_json(&run->settings), "label",
                     fs_json_label(label ? label : ""));
}
