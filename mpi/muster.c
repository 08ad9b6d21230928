#include "mpi/muster.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config.h"
#include "mpi/left_out.h"
#include "mpi/progress.h"
#include "rails/rails.h"
#include "text/hostlist.h"

struct roll_call {
    struct fs_muster *muster;
    int odd_rank; /* one that runs another version, or FS_NONE */
    char odd_version[FS_VERSION_SIZE];
};

static bool name_means(const char *listed, const char *node)
{
    size_t length = strlen(listed);
    if (strncasecmp(listed, node, length) == 0)
        return node[length] == '\0' || node[length] == '.' || node[length] == ':';
    length = strlen(node);
    return strncasecmp(listed, node, length) == 0 && listed[length] == '.';
}

bool fs_name_means(const char *listed, const struct fs_node *node)
{
    return name_means(listed, node->name) || strcasecmp(listed, node->slurm_name) == 0;
}

static void take_hello(void *context, struct fs_message *message)
{
    struct roll_call *roll = context;
    struct fs_hello *hello = &roll->muster->recruits[message->rank].hello;
    char version[FS_VERSION_SIZE];
    FS_TAKE(message, version);
    version[sizeof version - 1] = '\0';
    if (strcmp(version, PACKAGE_VERSION) != 0 || message->size != sizeof version + sizeof *hello) {
        roll->odd_rank = message->rank;
        FS_COPY(roll->odd_version, version);
        fs_message_take(message, hello->host, sizeof hello->host - 1);
        return;
    }
    FS_TAKE(message, *hello);
    if (hello->node.detail[0]) {
        hello->node.state = FS_NODE_UNUSABLE;
        FS_COPY(hello->node.cause, "bad-option");
    }
}

static int by_name(const void *left, const void *right)
{
    const struct fs_recruit *a = left;
    const struct fs_recruit *b = right;
    int order = fs_natural_compare(a->hello.node.name, b->hello.node.name);
    return order ? order : a->rank - b->rank;
}

static int by_host(const void *left, const void *right)
{
    const struct fs_recruit *a = left;
    const struct fs_recruit *b = right;
    int order = strcmp(a->hello.host, b->hello.host);
    return order ? order : a->rank - b->rank;
}

static void number_namesakes(struct fs_muster *muster)
{
    struct fs_recruit *recruits = muster->recruits;
    qsort(recruits, muster->count, sizeof *recruits, by_name);
    for (size_t first = 0, end; first < muster->count; first = end) {
        char name[FS_NAME_SIZE - 8];
        FS_COPY(name, recruits[first].hello.node.name);
        for (end = first + 1; end < muster->count && !strcmp(recruits[end].hello.node.name,
                                                             recruits[first].hello.node.name);)
            end++;
        for (size_t i = first; end - first > 1 && i < end; i++)
            snprintf(recruits[i].hello.node.name, FS_NAME_SIZE, "%s:%zu", name, i - first);
    }
}

/* The first rank that takes part locks its host's ports for all of them. */
static void place_on_hosts(struct fs_muster *muster)
{
    struct fs_recruit *recruits = muster->recruits;
    qsort(recruits, muster->count, sizeof *recruits, by_host);
    for (size_t first = 0, end; first < muster->count; first = end) {
        for (end = first + 1;
             end < muster->count && !strcmp(recruits[end].hello.host, recruits[first].hello.host);)
            end++;
        bool locked = false;
        for (size_t i = first; i < end; i++) {
            bool locks = !locked && recruits[i].hello.node.state == FS_NODE_OK;
            recruits[i].place = (struct fs_open_request){(uint32_t)(end - first), locks,
                                                         end - first == muster->count};
            locked |= locks;
        }
    }
    qsort(recruits, muster->count, sizeof *recruits, by_name);
}

static bool apply_exclusions(struct fs_muster *muster, const char *list, struct fs_error *error)
{
    struct fs_hostlist excluded = {0};
    bool expanded = !list || fs_hostlist_expand(&excluded, list, error) ||
                    FS_FAIL(error, "--exclude: %s", error->text);
    for (size_t i = 0; expanded && i < excluded.count; i++) {
        bool found = false;
        for (size_t k = 0; k < muster->count; k++) {
            struct fs_node *node = &muster->recruits[k].hello.node;
            if (fs_name_means(excluded.names[i], node)) {
                node->state = FS_NODE_EXCLUDED;
                found = true;
            }
        }
        if (!found)
            fs_say("warning: --exclude names %s, which is not in this job", excluded.names[i]);
    }
    fs_hostlist_clear(&excluded);
    return expanded;
}

static bool call_roll(struct fs_muster *muster, struct fs_error *error)
{
    struct roll_call roll = {.muster = muster, .odd_rank = FS_NONE};
    for (int rank = 0; rank < muster->crew->size; rank++) {
        struct fs_recruit *recruit = &muster->recruits[rank];
        *recruit = (struct fs_recruit){.rank = rank, .hello.node.state = FS_NODE_UNRESPONSIVE};
        snprintf(recruit->hello.node.name, FS_NAME_SIZE, "rank%d", rank);
        FS_COPY(recruit->hello.node.detail, "started MPI but never answered");
    }
    fs_crew_gather(muster->crew, FS_MESSAGE_HELLO, take_hello, &roll);
    if (roll.odd_rank != FS_NONE)
        return FS_FAIL(error,
                       "ranks run different fabsweep versions: %s on %s, %s on %s (rank %d); "
                       "install the same on every node",
                       PACKAGE_VERSION, muster->recruits[0].hello.host, roll.odd_version,
                       muster->recruits[roll.odd_rank].hello.host, roll.odd_rank);
    number_namesakes(muster);
    return true;
}

static void take_ports(void *context, struct fs_message *message)
{
    struct fs_muster *muster = context;
    struct fs_member *member = &muster->crew->members[message->rank];
    struct fs_recruit *recruit = muster->recruits;
    while (recruit->rank != message->rank)
        recruit++;
    struct fs_ports_reply reply;
    FS_TAKE(message, reply);
    recruit->few_cores = reply.few_cores;
    if (reply.problem[0]) {
        recruit->hello.node.state = FS_NODE_UNUSABLE;
        FS_COPY(recruit->hello.node.cause, "no-port");
        FS_COPY(recruit->hello.node.detail, reply.problem);
        member->working = false;
        return;
    }
    recruit->ports = calloc(reply.count + 1, sizeof *recruit->ports);
    muster->crew->out_of_memory |= !recruit->ports;
    for (; recruit->ports && member->port_count < reply.count; member->port_count++) {
        member->rails[member->port_count] = FS_NO_RAIL;
        if (!fs_message_take_port(message, &recruit->ports[member->port_count]))
            muster->crew->out_of_memory = true;
    }
    for (struct fs_host_part part; message->read_at < message->size && FS_TAKE(message, part);)
        muster->crew->out_of_memory |= fs_host_add(&recruit->tree, &part) == FS_NO_PART;
}

static void open_ports(struct fs_muster *muster)
{
    struct fs_crew *crew = muster->crew;
    for (size_t i = 0; i < muster->count; i++) {
        const struct fs_recruit *recruit = &muster->recruits[i];
        crew->members[recruit->rank].working = recruit->hello.node.state == FS_NODE_OK;
        if (!crew->members[recruit->rank].working)
            continue;
        struct fs_message *request = fs_message_create(recruit->rank, FS_MESSAGE_OPEN);
        FS_PUT(request, recruit->place);
        fs_crew_send(crew, request);
    }
    fs_crew_gather(crew, FS_MESSAGE_PORTS, take_ports, muster);
    for (size_t i = 0; i < muster->count; i++) {
        struct fs_node *node = &muster->recruits[i].hello.node;
        if (node->state == FS_NODE_OK && !crew->members[muster->recruits[i].rank].working) {
            node->state = FS_NODE_UNRESPONSIVE;
            FS_COPY(node->detail, "stopped answering while opening its ports");
            fs_tell_supervisor("lost %d", muster->recruits[i].rank);
        }
    }
}

bool fs_muster_call(struct fs_crew *crew, struct fs_muster *muster, struct fs_error *error)
{
    *muster = (struct fs_muster){.crew = crew};
    if (crew->size > FS_MAX_NODES)
        return FS_FAIL(error, "%d ranks are past the limit of %d nodes; sweep the cluster in parts",
                       crew->size, FS_MAX_NODES);
    muster->recruits = calloc((size_t)crew->size, sizeof *muster->recruits);
    if (!muster->recruits)
        return FS_NO_MEMORY(error);
    muster->count = (size_t)crew->size;
    if (!call_roll(muster, error) || !apply_exclusions(muster, crew->settings->exclude, error))
        return false;
    place_on_hosts(muster);
    open_ports(muster);
    if (crew->interrupted)
        return FS_FAIL(error, "interrupted before the run began");
    return (!crew->out_of_memory && fs_leave_ports_out(muster)) || FS_NO_MEMORY(error);
}

void fs_muster_release(struct fs_muster *muster)
{
    for (size_t i = 0; i < muster->count; i++) {
        struct fs_recruit *recruit = &muster->recruits[i];
        for (uint32_t k = 0; k < muster->crew->members[recruit->rank].port_count; k++)
            fs_facts_clear(&recruit->ports[k].facts);
        free(recruit->ports);
        fs_host_clear(&recruit->tree);
    }
    free(muster->recruits);
    *muster = (struct fs_muster){0};
}

static void take_new_facts(void *context, struct fs_message *message)
{
    struct fs_crew *crew = context;
    struct fs_ports_reply reply;
    FS_TAKE(message, reply);
    for (uint32_t i = 0; i < reply.count; i++) {
        struct fs_port fresh = {0};
        struct fs_port *port = fs_crew_port(crew, message->rank, i);
        if (fs_message_take_port(message, &fresh) && port)
            crew->out_of_memory |= !fs_facts_merge(&port->facts, &fresh.facts);
        fs_facts_clear(&fresh.facts);
    }
}

void fs_muster_refresh(struct fs_crew *crew)
{
    fs_crew_send_all(crew, FS_MESSAGE_INVENTORY, NULL, 0);
    fs_crew_gather(crew, FS_MESSAGE_PORTS, take_new_facts, crew);
}
