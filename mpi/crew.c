#include "mpi/crew.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "mpi/progress.h"
#include "rails/rails.h"

#define REVIEW_INTERVAL (100 * FS_MILLISECOND)

struct fs_crew *fs_crew_create(struct fs_post *post, const struct fs_settings *settings)
{
    struct fs_crew *crew = calloc(1, sizeof *crew);
    struct fs_member *members = calloc((size_t)fs_post_size(post), sizeof *members);
    if (!crew || !members) {
        free(crew);
        free(members);
        return NULL;
    }
    crew->post = post;
    crew->settings = settings;
    crew->members = members;
    crew->size = fs_post_size(post);
    for (int rank = 0; rank < crew->size; rank++)
        members[rank] = (struct fs_member){.working = true, .node = FS_NONE};
    pthread_mutex_init(&crew->mutex, NULL);
    pthread_cond_init(&crew->mail, NULL);
    return crew;
}

void fs_crew_destroy(struct fs_crew *crew)
{
    if (!crew)
        return;
    for (struct fs_message *message; (message = fs_queue_pop(&crew->inbox));)
        fs_message_destroy(message);
    free(crew->members);
    free(crew);
}

void fs_crew_deliver(struct fs_crew *crew, struct fs_message *message)
{
    if (message->type == FS_MESSAGE_INTERRUPTED)
        crew->interrupted = true;
    pthread_mutex_lock(&crew->mutex);
    fs_queue_push(&crew->inbox, message);
    pthread_mutex_unlock(&crew->mutex);
    pthread_cond_signal(&crew->mail);
}

struct fs_message *fs_crew_receive(struct fs_crew *crew, uint64_t deadline)
{
    crew->looked_at = fs_post_time(crew->post);
    pthread_mutex_lock(&crew->mutex);
    while (!crew->inbox.first && fs_wait_until(&crew->mail, &crew->mutex, deadline))
        continue;
    struct fs_message *message = fs_queue_pop(&crew->inbox);
    pthread_mutex_unlock(&crew->mutex);
    return message;
}

void fs_crew_send(struct fs_crew *crew, struct fs_message *message)
{
    crew->out_of_memory |= !fs_post_send(crew->post, message);
}

void fs_crew_send_all(struct fs_crew *crew, enum fs_message_type type, const void *body,
                      size_t size)
{
    for (int rank = 0; rank < crew->size; rank++) {
        if (!crew->members[rank].working)
            continue;
        struct fs_message *message = fs_message_create(rank, type);
        fs_message_put(message, body, size);
        fs_crew_send(crew, message);
    }
}

struct fs_port *fs_crew_port(const struct fs_crew *crew, int rank, uint32_t index)
{
    const struct fs_member *member = &crew->members[rank];
    if (!crew->run || member->node == FS_NONE || member->rails[index] == FS_NO_RAIL)
        return NULL;
    return fs_run_port(crew->run, (uint32_t)member->node, (uint32_t)member->rails[index]);
}

void fs_call_begin(struct fs_crew *crew, struct fs_call *call, enum fs_message_type reply)
{
    if (!call->awaited)
        call->awaited = calloc((size_t)crew->size, sizeof *call->awaited);
    crew->out_of_memory |= !call->awaited;
    call->reply = reply;
    call->missing = 0;
    call->deadline = fs_post_time(crew->post) + fs_port_patience(crew->settings, reply) +
                     fs_nanoseconds(crew->settings->node_timeout);
    for (int rank = 0; call->awaited && rank < crew->size; rank++) {
        call->awaited[rank] = crew->members[rank].working;
        call->missing += call->awaited[rank];
    }
}

bool fs_call_take(struct fs_crew *crew, struct fs_call *call, struct fs_message *message)
{
    int rank = message->rank;
    if (call->missing == 0 || message->type != call->reply || !call->awaited[rank])
        return false;
    call->awaited[rank] = false;
    call->missing--;
    uint64_t stuck = 0;
    if (message->type != FS_MESSAGE_HELLO && message->type != FS_MESSAGE_SETTLED)
        FS_TAKE(message, stuck);
    for (uint32_t i = 0; stuck && i < crew->members[rank].port_count; i++) {
        struct fs_port *port = fs_crew_port(crew, rank, i);
        if (stuck >> i & 1 && port && port->info.state == FS_PORT_OK) {
            fs_port_set_hung(&port->info);
            crew->inventory_changed = true;
        }
    }
    return crew->members[rank].working;
}

static void drop(struct fs_crew *crew, int rank)
{
    struct fs_member *member = &crew->members[rank];
    member->working = false;
    crew->any_lost = true;
    fs_crew_send(crew, fs_message_create(rank, FS_MESSAGE_DROPPED));
    fs_post_forget(crew->post, rank);
    if (!crew->run || member->node == FS_NONE)
        return;
    struct fs_node *node = &crew->run->nodes[member->node];
    node->state = FS_NODE_UNRESPONSIVE;
    snprintf(node->detail, sizeof node->detail, "stopped answering in step %zu, at about %s",
             crew->run->step_count,
             fs_time_text(fs_wall_time() - fs_seconds(fs_post_silence(crew->post, rank))).text);
    crew->inventory_changed = true;
    fs_say("%s stopped answering and is dropped; the others go on", node->name);
    fs_tell_supervisor("lost %d", rank);
}

void fs_call_review(struct fs_crew *crew, struct fs_call *call)
{
    uint64_t patience = fs_nanoseconds(crew->settings->node_timeout);
    bool overdue = fs_post_time(crew->post) > call->deadline;
    for (int rank = 0; rank < crew->size; rank++) {
        bool awaited = call->missing > 0 && call->awaited[rank];
        if (crew->members[rank].working &&
            (fs_post_silence(crew->post, rank) > patience || (awaited && overdue)))
            drop(crew, rank);
        if (awaited && !crew->members[rank].working) {
            call->awaited[rank] = false;
            call->missing--;
        }
    }
}

void fs_call_release(struct fs_call *call)
{
    free(call->awaited);
    *call = (struct fs_call){0};
}

void fs_crew_gather(struct fs_crew *crew, enum fs_message_type reply, fs_reply_taker *take,
                    void *context)
{
    struct fs_call call = {0};
    fs_call_begin(crew, &call, reply);
    while (call.missing > 0 && !crew->interrupted) {
        struct fs_message *message = fs_crew_receive(crew, fs_now() + REVIEW_INTERVAL);
        if (!message)
            fs_call_review(crew, &call);
        else if (fs_call_take(crew, &call, message))
            take(context, message);
        fs_message_destroy(message);
    }
    fs_call_release(&call);
}
