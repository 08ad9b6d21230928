/* PTM's topology.dot: graph G { "leaf1":"swp1" -- "spine1":"swp41" }. */
#include <cgraph.h>
#include <string.h>

#include "base/text.h"
#include "text/kinds.h"
#include "topology/fabric_reader.h"

bool fs_is_dot(const char *head)
{
    return (fs_find_line(head, "graph") || fs_find_line(head, "digraph") ||
            fs_find_line(head, "strict ")) &&
           strchr(head, '{');
}

struct source {
    struct fs_textfile *file;
    struct fs_error *error;
    bool failed;
};

static int feed(void *context, char *buffer, int size)
{
    struct source *source = context;
    size_t length = 0;
    source->failed |= !fs_textfile_read(source->file, buffer, (size_t)size, &length, source->error);
    return source->failed ? 0 : (int)length;
}

/* The library takes no context for its messages, and gives each in several pieces. */
static char complaint[160];

static int hear_complaint(char *text)
{
    size_t length = strlen(complaint);
    fs_copy(complaint + length, sizeof complaint - length, text);
    return 0;
}

static bool take_edge(struct fs_fabric_reader *reader, Agedge_t *edge, struct fs_error *error)
{
    const char *const names[] = {agnameof(agtail(edge)), agnameof(aghead(edge))};
    const char *const ports[] = {agget(edge, "tailport"), agget(edge, "headport")};
    struct fs_cable cable = {0};
    for (int side = 0; side < 2; side++) {
        if (!ports[side] || !*ports[side])
            return FS_FAIL(error, "the edge from %.80s to %.80s needs a port at each end", names[0],
                           names[1]);
        int device = fs_name_check(names[side], FS_DEVICE_NAME_SIZE, error) &&
                             fs_name_check(ports[side], FS_PLUG_NAME_SIZE, error)
                         ? fs_reader_device(reader, names[side], names[side], error)
                         : -1;
        if (device < 0)
            return false;
        cable.ends[side].device = (uint32_t)device;
        FS_COPY(cable.ends[side].port, ports[side]);
    }
    return fs_reader_cable(reader, &cable, error);
}

bool fs_read_dot(struct fs_fabric_reader *reader, struct fs_textfile *file, struct fs_error *error)
{
    struct source source = {file, error, false};
    Agiodisc_t input = AgIoDisc;
    input.afread = feed;
    Agdisc_t discipline = AgDefaultDisc;
    discipline.io = &input;
    *complaint = '\0';
    agseterrf(hear_complaint);
    agreadline(1);
    Agraph_t *graph = agread(&source, &discipline);
    complaint[strcspn(complaint, "\n")] = '\0';
    bool done =
        !source.failed && (graph || FS_FAIL(error, "it is no whole DOT graph. %s", complaint));
    for (Agnode_t *node = done ? agfstnode(graph) : NULL; done && node;
         node = agnxtnode(graph, node))
        for (Agedge_t *edge = agfstout(graph, node); done && edge; edge = agnxtout(graph, edge))
            done = take_edge(reader, edge, error);
    if (graph)
        agclose(graph);
    /* Reading on also empties the library's buffer, which the next file would inherit. */
    while (graph && (graph = agread(&source, &discipline))) {
        done = done && FS_FAIL(error, "it holds more than one graph");
        agclose(graph);
    }
    return done || FS_FAIL(error, "%s: %s", fs_textfile_name(file), error->text);
}
