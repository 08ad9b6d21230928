#include "mpi/message.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "mpi/settings.h"

#define BUSY_SHARE 0.01   /* of what the port can carry; storage and monitoring chatter is less */
#define LEAST_BUSY 2.5e-4 /* Gb/s */

struct fs_message *fs_message_create(int rank, enum fs_message_type type)
{
    struct fs_message *message = calloc(1, sizeof *message);
    if (message) {
        message->rank = rank;
        message->type = type;
    }
    return message;
}

void fs_message_destroy(struct fs_message *message)
{
    if (message)
        free(message->bytes);
    free(message);
}

void fs_message_put(struct fs_message *message, const void *value, size_t size)
{
    if (!message || size == 0)
        return;
    if (!FS_RESERVE(message->bytes, message->capacity, message->size + size)) {
        message->spoiled = true;
        return;
    }
    memcpy(message->bytes + message->size, value, size);
    message->size += size;
}

bool fs_message_take(struct fs_message *message, void *value, size_t size)
{
    if (size > message->size - message->read_at) {
        memset(value, 0, size);
        message->spoiled = true;
        return false;
    }
    memcpy(value, message->bytes + message->read_at, size);
    message->read_at += size;
    return true;
}

static const char *take_text(struct fs_message *message)
{
    const char *text = (const char *)message->bytes + message->read_at;
    size_t left = message->size - message->read_at;
    size_t length = strnlen(text, left);
    if (length == left)
        return NULL;
    message->read_at += length + 1;
    return text;
}

void fs_message_put_port(struct fs_message *message, const struct fs_port *port)
{
    FS_PUT(message, port->info);
    FS_PUT(message, port->facts.count);
    for (size_t i = 0; i < port->facts.count; i++) {
        const struct fs_fact *fact = &port->facts.items[i];
        fs_message_put(message, fact->name, strlen(fact->name) + 1);
        fs_message_put(message, fact->value, strlen(fact->value) + 1);
    }
}

bool fs_message_take_port(struct fs_message *message, struct fs_port *port)
{
    size_t count;
    if (!FS_TAKE(message, port->info) || !FS_TAKE(message, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *name = take_text(message);
        const char *value = take_text(message);
        if (!name || !value || !fs_facts_set(&port->facts, name, "%s", value))
            return false;
    }
    return true;
}

enum fs_message_type fs_reply_to(enum fs_message_type request)
{
    return request == FS_MESSAGE_OPEN ? FS_MESSAGE_PORTS : request + 1;
}

uint64_t fs_port_patience(const struct fs_settings *settings, enum fs_message_type reply)
{
    /* Reading an optical module can take many seconds. */
    if (reply == FS_MESSAGE_PORTS)
        return 60 * FS_SECOND;
    return fs_nanoseconds(settings->engine.pair_timeout) + 15 * FS_SECOND;
}

void fs_port_set_hung(struct fs_port_info *port)
{
    fs_port_set_aside(port, FS_PORT_UNUSABLE, "driver-hung",
                      "a call into the driver of %s did not return; see dmesg", fs_port_name(port));
}

double fs_busy_gbps(double capacity_gbps)
{
    return fmax(capacity_gbps * BUSY_SHARE, LEAST_BUSY);
}

void fs_port_set_busy(struct fs_port_info *port, double gbps)
{
    fs_port_set_aside(port, FS_PORT_BUSY, "busy",
                      "%s carries %s of other traffic; stop that, or use --allow-busy",
                      fs_port_name(port), fs_rate_text(gbps).text);
}

void fs_queue_push(struct fs_message_queue *queue, struct fs_message *message)
{
    message->next = NULL;
    if (queue->first)
        queue->last->next = message;
    else
        queue->first = message;
    queue->last = message;
}

struct fs_message *fs_queue_pop(struct fs_message_queue *queue)
{
    struct fs_message *message = queue->first;
    if (message)
        queue->first = message->next;
    return message;
}
