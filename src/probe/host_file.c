/* NCCL_TOPO_FILE: how a cloud tells a virtual machine where its cards and GPUs really are. */
#include <ctype.h>
#include <errno.h>
#include <expat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "probe/host_tree.h"

#define MOST_BYTES ((size_t)1 << 20)
#define MOST_LEVELS (FS_MAX_HOST_DEPTH + 8)

/* An open element. A <pci> becomes a switch once one of this host's devices is found inside it. */
struct level {
    bool is_pci;
    struct fs_host_part part;
    int index; /* in the new tree, or FS_NO_PART */
};

struct reader {
    const struct fs_host_tree *found;
    struct fs_host_tree tree;
    struct level levels[MOST_LEVELS];
    size_t depth, placed;
    bool failed;
};

static const char *attribute(const XML_Char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return "";
}

static int add(struct reader *reader, struct fs_host_part part, int parent)
{
    part.parent = parent;
    int index = fs_host_add(&reader->tree, &part);
    reader->failed |= index == FS_NO_PART;
    return index;
}

/* Puts a part where hwloc found it, unless it has a place already. */
static int keep(struct reader *reader, int found)
{
    if (found == FS_NO_PART)
        return FS_NO_PART;
    const struct fs_host_part *part = &reader->found->parts[found];
    int index = fs_host_find(&reader->tree, part->kind, part->name);
    return index != FS_NO_PART ? index : add(reader, *part, keep(reader, part->parent));
}

static int open_part(struct reader *reader, size_t depth)
{
    struct level *level = &reader->levels[depth];
    if (level->index == FS_NO_PART)
        level->index = level->is_pci ? add(reader, level->part, open_part(reader, depth - 1))
                                     : open_part(reader, depth - 1);
    return level->index;
}

static void start_cpu(struct reader *reader, struct level *level, const XML_Char **attributes)
{
    char name[32];
    level->part.numa = (int)strtol(attribute(attributes, "numaid"), NULL, 10);
    snprintf(name, sizeof name, "numa%d", level->part.numa);
    int memory = fs_host_find(&reader->tree, FS_HOST_MEMORY, name);
    level->index = memory == FS_NO_PART ? 0 : reader->tree.parts[memory].parent;
}

static void start_pci(struct reader *reader, struct level *level, const XML_Char **attributes)
{
    struct fs_host_part *part = &level->part;
    level->is_pci = true;
    FS_COPY(part->name, attribute(attributes, "busid"));
    for (char *letter = part->name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    struct fs_pcie_link link = {strtof(attribute(attributes, "link_speed"), NULL),
                                (uint32_t)strtoul(attribute(attributes, "link_width"), NULL, 10)};
    for (enum fs_host_kind kind = FS_HOST_SWITCH; kind <= FS_HOST_GPU; kind++) {
        int found = fs_host_find(reader->found, kind, part->name);
        if (found != FS_NO_PART)
            *part = reader->found->parts[found];
    }
    part->numa = level[-1].part.numa;
    if (link.gigatransfers > 0 && link.lanes >= 1 && link.lanes <= 32)
        part->built = link;
    if (part->kind != FS_HOST_SWITCH &&
        fs_host_find(&reader->tree, part->kind, part->name) == FS_NO_PART) {
        add(reader, *part, open_part(reader, reader->depth - 1));
        reader->placed++;
    }
}

static void XMLCALL start_element(void *context, const XML_Char *name, const XML_Char **attributes)
{
    struct reader *reader = context;
    reader->failed |= ++reader->depth >= MOST_LEVELS;
    if (reader->failed)
        return;
    struct level *level = &reader->levels[reader->depth];
    *level = (struct level){.part = {.kind = FS_HOST_SWITCH, .numa = level[-1].part.numa},
                            .index = FS_NO_PART};
    if (strcmp(name, "cpu") == 0)
        start_cpu(reader, level, attributes);
    else if (strcmp(name, "pci") == 0)
        start_pci(reader, level, attributes);
}

static void XMLCALL end_element(void *context, const XML_Char *name)
{
    (void)name;
    ((struct reader *)context)->depth--;
}

static bool parse(struct reader *reader, FILE *file, XML_Parser parser, struct fs_error *error)
{
    char *text = XML_GetBuffer(parser, (int)MOST_BYTES);
    if (!text)
        return FS_NO_MEMORY(error);
    size_t length = fread(text, 1, MOST_BYTES, file);
    if (ferror(file))
        return FS_FAIL(error, "%s", strerror(errno));
    if (length == MOST_BYTES)
        return FS_FAIL(error, "it is past the limit of 1 MiB");
    XML_SetUserData(parser, reader);
    XML_SetElementHandler(parser, start_element, end_element);
    if (XML_ParseBuffer(parser, (int)length, XML_TRUE) != XML_STATUS_OK)
        return FS_FAIL(error, "line %lu: %s", (unsigned long)XML_GetCurrentLineNumber(parser),
                       XML_ErrorString(XML_GetErrorCode(parser)));
    return true;
}

static void keep_all(struct reader *reader, enum fs_host_kind first, enum fs_host_kind last)
{
    for (size_t i = 0; i < reader->found->count; i++)
        if (reader->found->parts[i].kind >= first && reader->found->parts[i].kind <= last)
            keep(reader, (int)i);
}

bool fs_host_apply_nccl_file(const char *path, struct fs_host_tree *host, struct fs_error *error)
{
    struct reader reader = {.found = host};
    keep_all(&reader, FS_HOST_SOCKET, FS_HOST_MEMORY);
    XML_Parser parser = XML_ParserCreate(NULL);
    FILE *file = fopen(path, "re");
    bool done = (file || FS_FAIL(error, "%s", strerror(errno))) &&
                (parser || FS_NO_MEMORY(error)) && parse(&reader, file, parser, error);
    if (file)
        fclose(file);
    XML_ParserFree(parser);
    keep_all(&reader, FS_HOST_CARD, FS_HOST_GPU);
    if (done && reader.failed)
        done = FS_FAIL(error, "it is past the limit of %d parts in %d levels", FS_MAX_HOST_PARTS,
                       FS_MAX_HOST_DEPTH);
    if (done && reader.placed == 0)
        done = FS_FAIL(error, "it lists none of this host's cards and GPUs");
    fs_host_clear(done ? host : &reader.tree);
    if (!done)
        return FS_FAIL(error, "cannot use NCCL's topology file %s: %s; check NCCL_TOPO_FILE", path,
                       error->text);
    *host = reader.tree;
    return true;
}
