/* The page's data on the inside of hosts. page/host.js reads it. */
#include <math.h>

#include "evidence/loopbacks.h"
#include "render/pack.h"
#include "render/page.h"
#include "text/json.h"

#define MOST_PARTS 8000

static json_t *link_json(struct fs_pcie_link link)
{
    return json_string(link.lanes ? fs_link_text(link).text : "");
}

static json_t *tree_json(const struct fs_host_tree *host)
{
    json_t *parts = json_array();
    for (const struct fs_host_part *part = host->parts; part < host->parts + host->count; part++)
        /* clang-format off */
        parts = fs_json_append(parts, json_pack("{so so si so so sb}",
            "title", fs_pack_text(fs_host_part_text(part).text),
            "name", fs_pack_text(part->name),
            "parent", part->parent,
            "built", link_json(part->built),
            "trained", link_json(part->trained),
            "acs", part->acs_redirect == FS_TOGGLE_ON));
    /* clang-format on */
    return parts;
}

static json_t *add_tree(json_t *trees, const struct fs_page *page, int node, size_t *room)
{
    int position = fs_page_position(page, node);
    if (position == FS_NONE)
        return trees;
    const struct fs_host_tree *host = &page->focus->whole_run->hosts[node];
    char key[16];
    snprintf(key, sizeof key, "%d", position);
    if (host->count == 0 || json_object_get(trees, key))
        return trees;
    if (host->count > *room)
        return fs_json_set(trees, key, json_array());
    *room -= host->count;
    return fs_json_set(trees, key, tree_json(host));
}

static json_t *paths_json(const struct fs_focus *focus)
{
    json_t *paths = json_array();
    if (focus->whole_run->mode != FS_MODE_SELF_TEST)
        return paths;
    struct fs_loops *loops = fs_loops_create(focus->whole_run, focus->verdict.threshold, 0);
    for (size_t i = 0; loops && i < loops->count; i++) {
        const struct fs_loop *path = &loops->paths[i];
        /* clang-format off */
        paths = fs_json_append(paths, json_pack("{si si so sb sb}",
            "rail", (int)path->rail,
            "target", path->target,
            "gbps", fs_json_measure(path->gbps),
            "corrupt", path->corrupt > 0,
            "judged", path->judged));
        /* clang-format on */
    }
    if (!loops)
        json_decref(paths);
    paths = loops ? paths : NULL;
    fs_loops_destroy(loops);
    return paths;
}

/* The trees of nodes with a fault come first, and those that find no room are empty. */
json_t *fs_page_hosts(const struct fs_page *page)
{
    const struct fs_focus *focus = page->focus;
    json_t *trees = json_object();
    size_t room = MOST_PARTS;
    for (size_t i = 0; i < focus->work.count; i++)
        trees = add_tree(trees, page, focus->work.items[i].findings[0]->node, &room);
    for (uint32_t node = 0; node < focus->whole_run->node_count; node++)
        trees = add_tree(trees, page, (int)node, &room);
    return json_pack("{so so}", "trees", trees, "paths", paths_json(focus));
}
