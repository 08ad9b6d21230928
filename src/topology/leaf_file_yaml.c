/* Slurm's topology.yaml: a list of topologies, of which one is the cluster's default. */
#include <string.h>
#include <yaml.h>

#include "text/kinds.h"
#include "text/table.h"
#include "topology/leaf_file_map.h"

#define MAX_OPEN_BRACKETS 64

struct reader {
    struct fs_textfile *file;
    struct fs_error *error;
    bool unreadable;
    size_t open_brackets;
    yaml_document_t document;
};

bool fs_leaf_file_is_yaml(const char *head)
{
    static const char *const openings[] = {
        "- topology:", "topology:", "- \"topology\":", "- {topology:", "- { topology:"};
    for (size_t i = 0; i < sizeof openings / sizeof *openings; i++) {
        const char *line = fs_find_line(head, openings[i]);
        /* "Topology: hall 2" may be a table's title. */
        if (line && (*line == '-' || strstr(head, "nodes:") || strstr(head, "flat:")))
            return true;
    }
    return fs_find_line(head, "[") && strstr(head, "\"topology\"");
}

static int feed(void *context, unsigned char *buffer, size_t size, size_t *length)
{
    struct reader *reader = context;
    reader->unreadable =
        !fs_textfile_read(reader->file, (char *)buffer, size, length, reader->error);
    /* libyaml's time grows with the square of their depth. */
    for (size_t i = 0; !reader->unreadable && i < *length; i++) {
        if (buffer[i] == ']' || buffer[i] == '}')
            reader->open_brackets -= reader->open_brackets > 0;
        else if ((buffer[i] == '[' || buffer[i] == '{') &&
                 ++reader->open_brackets > MAX_OPEN_BRACKETS)
            reader->unreadable = !FS_FAIL(reader->error, "%s nests brackets more than %d deep",
                                          fs_textfile_name(reader->file), MAX_OPEN_BRACKETS);
    }
    return !reader->unreadable;
}

static const char *text_of(const yaml_node_t *node)
{
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

static yaml_node_t *member(struct reader *reader, const yaml_node_t *node, const char *key)
{
    if (!node || node->type != YAML_MAPPING_NODE)
        return NULL;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++)
        if (strcmp(text_of(yaml_document_get_node(&reader->document, pair->key)), key) == 0)
            return yaml_document_get_node(&reader->document, pair->value);
    return NULL;
}

/* NULL past the end. What is no list counts as a list of one. */
static yaml_node_t *item(struct reader *reader, yaml_node_t *node, size_t index)
{
    if (!node || node->type != YAML_SEQUENCE_NODE)
        return index == 0 ? node : NULL;
    const yaml_node_item_t *items = node->data.sequence.items.start;
    return index < (size_t)(node->data.sequence.items.top - items)
               ? yaml_document_get_node(&reader->document, items[index])
               : NULL;
}

static bool blame(const struct reader *reader, const yaml_node_t *node)
{
    return fs_textfile_blame(reader->file, node->start_mark.line + 1, reader->error);
}

static bool is_null(const yaml_node_t *node)
{
    return !node || (node->type == YAML_SCALAR_NODE && fs_heading_is(text_of(node), "|null"));
}

static bool take_leaf(struct reader *reader, struct fs_leaf_map *map, const yaml_node_t *entry,
                      const char *name_key)
{
    const char *name = text_of(member(reader, entry, name_key));
    if (!*name)
        return FS_FAIL(reader->error, "expected an entry with '%s: NAME'", name_key);
    yaml_node_t *nodes = member(reader, entry, "nodes"), *hosts;
    for (const yaml_node_pair_t *pair = entry->data.mapping.pairs.start;
         pair < entry->data.mapping.pairs.top; pair++) {
        const char *key = text_of(yaml_document_get_node(&reader->document, pair->key));
        if (!nodes && fs_heading_is(key, "node|nodes|hosts"))
            return FS_FAIL(reader->error, "the key '%.40s' should be 'nodes'", key);
    }
    if (is_null(nodes) || !is_null(member(reader, entry, "children")))
        return true;
    for (size_t i = 0; (hosts = item(reader, nodes, i)); i++) {
        if (!*text_of(hosts))
            return FS_FAIL(reader->error, "the nodes of %.60s are no host list", name);
        if (!fs_leaf_map_add(map, text_of(hosts), name, reader->error))
            return false;
    }
    return true;
}

static bool take_document(struct reader *reader, struct fs_leaf_map *map)
{
    yaml_node_t *root = yaml_document_get_root_node(&reader->document);
    yaml_node_t *chosen = item(reader, root, 0), *entry;
    if (!chosen)
        return true;
    for (size_t i = 0; (entry = item(reader, root, i)); i++) {
        if (fs_heading_is(text_of(member(reader, entry, "cluster_default")), "true|yes|on|y|t|1")) {
            chosen = entry;
            break;
        }
    }
    yaml_node_t *switches = member(reader, member(reader, chosen, "tree"), "switches");
    yaml_node_t *leaves =
        switches ? switches : member(reader, member(reader, chosen, "block"), "blocks");
    if (!leaves) {
        fs_error_set(reader->error,
                     "the default topology, '%.60s', is %s, so it puts no node on a switch",
                     text_of(member(reader, chosen, "topology")),
                     member(reader, chosen, "flat") ? "flat" : "neither a tree nor blocks");
        return blame(reader, chosen);
    }
    for (size_t i = 0; (entry = item(reader, leaves, i)); i++)
        if (!take_leaf(reader, map, entry, switches ? "switch" : "block"))
            return blame(reader, entry);
    return true;
}

bool fs_leaf_file_read_yaml(struct fs_leaf_map *map, struct fs_textfile *file,
                            struct fs_error *error)
{
    struct reader reader = {.file = file, .error = error};
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return FS_NO_MEMORY(error);
    yaml_parser_set_input(&parser, feed, &reader);
    bool done = yaml_parser_load(&parser, &reader.document);
    if (done) {
        done = take_document(&reader, map);
        yaml_document_delete(&reader.document);
    } else if (!reader.unreadable) {
        fs_error_set(error, "this is not valid YAML: %s",
                     parser.problem ? parser.problem : "out of memory");
        fs_textfile_blame(file, parser.problem_mark.line + 1, error);
    }
    yaml_parser_delete(&parser);
    return done;
}
