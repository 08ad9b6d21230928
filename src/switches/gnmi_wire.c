#include "switches/gnmi_wire.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "src/switches/gnmi.pb-c.h"

#define HEADER_SIZE 5
#define MOST_MESSAGE_BYTES (16 << 20)
#define MOST_ELEMENTS 16
#define SAMPLE_MODE 2

struct parsed_path {
    char text[FS_PATH_SIZE];
    Fs__Element elements[MOST_ELEMENTS], *element_list[MOST_ELEMENTS];
    Fs__Key keys[MOST_ELEMENTS], *key_list[MOST_ELEMENTS];
    size_t element_count, key_count;
};

/* Cuts "a/b[key=value]/c" up in place. */
static bool parse_elements(struct parsed_path *path, char *at)
{
    for (bool more = true; more;) {
        if (path->element_count == MOST_ELEMENTS)
            return false;
        Fs__Element *element = &path->elements[path->element_count];
        path->element_list[path->element_count++] = element;
        *element = (Fs__Element)FS__ELEMENT__INIT;
        element->name = at;
        element->keys = &path->key_list[path->key_count];
        for (at += strcspn(at, "[/"); *at == '['; element->n_keys++) {
            char *equals = strchr(at, '='), *close = strchr(at, ']');
            if (!equals || !close || close < equals || path->key_count == MOST_ELEMENTS)
                return false;
            Fs__Key *key = path->key_list[path->key_count] = &path->keys[path->key_count];
            path->key_count++;
            *key = (Fs__Key)FS__KEY__INIT;
            key->name = at + 1;
            key->value = equals + 1;
            *at = *equals = *close = '\0';
            at = close + 1;
        }
        more = *at == '/';
        *at++ = '\0';
    }
    return true;
}

/* A stream, because on SONiC the half-close that follows the request aborts ONCE and POLL. */
size_t fs_gnmi_request(const char *path, enum fs_gnmi_encoding encoding,
                       uint8_t frame[FS_GNMI_REQUEST_SIZE])
{
    struct parsed_path parsed = {0};
    FS_COPY(parsed.text, path);
    char *slash = strchr(parsed.text, '/');
    if (!slash || !parse_elements(&parsed, slash + 1))
        return 0;
    *slash = '\0';
    parsed.text[strcspn(parsed.text, ":")] = '\0';

    Fs__Path prefix = FS__PATH__INIT, whole = FS__PATH__INIT;
    prefix.target = *parsed.text ? parsed.text : NULL;
    whole.elements = parsed.element_list;
    whole.n_elements = parsed.element_count;
    Fs__Subscription subscription = FS__SUBSCRIPTION__INIT, *subscriptions = &subscription;
    subscription.path = &whole;
    subscription.has_mode = subscription.has_interval_ns = true;
    subscription.mode = SAMPLE_MODE;
    subscription.interval_ns = FS_SECOND;
    Fs__SubscriptionList list = FS__SUBSCRIPTION_LIST__INIT;
    list.prefix = &prefix;
    list.subscriptions = &subscriptions;
    list.n_subscriptions = 1;
    list.has_encoding = true;
    list.encoding = encoding;
    Fs__Request request = FS__REQUEST__INIT;
    request.list = &list;

    size_t size = fs__request__pack(&request, frame + HEADER_SIZE);
    uint32_t length = htonl((uint32_t)size);
    frame[0] = 0;
    memcpy(frame + 1, &length, sizeof length);
    return HEADER_SIZE + size;
}

struct walk {
    struct fs_gnmi_leaves *leaves;
    char path[FS_PATH_SIZE];
    struct fs_error *error;
};

/* A path that outgrows the buffer stays full, and nothing under it is read. */
static size_t extend(struct walk *walk, size_t length, const char *text)
{
    size_t more = strnlen(text, sizeof walk->path - 1 - length);
    memcpy(walk->path + length, text, more);
    walk->path[length + more] = '\0';
    return length + more;
}

static bool is_full(size_t length)
{
    return length == FS_PATH_SIZE - 1;
}

/* "openconfig-interfaces:state" has a module's name before it. SONiC's "Ethernet0:3" has none. */
static size_t descend(struct walk *walk, size_t length, const char *name)
{
    const char *colon = strchr(name, ':');
    return extend(walk, extend(walk, length, "/"),
                  colon && isalpha((unsigned char)colon[1]) ? colon + 1 : name);
}

static size_t add_key(struct walk *walk, size_t length, const char *name, const char *value)
{
    const char *const parts[] = {"[", name ? name : "", "=", value ? value : "", "]"};
    for (size_t i = 0; i < FS_COUNT(parts); i++)
        length = extend(walk, length, parts[i]);
    return length;
}

static size_t add_path(struct walk *walk, size_t length, const Fs__Path *path)
{
    for (size_t i = 0; path && i < path->n_elements; i++) {
        const Fs__Element *element = path->elements[i];
        length = descend(walk, length, element->name ? element->name : "");
        for (size_t k = 0; k < element->n_keys; k++)
            length = add_key(walk, length, element->keys[k]->name, element->keys[k]->value);
    }
    return length;
}

static bool take_text(struct walk *walk, const char *text)
{
    return fs_gnmi_take(walk->leaves, walk->path, text, walk->error);
}

static bool take_unsigned(struct walk *walk, uint64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%llu", (unsigned long long)number);
    return take_text(walk, text);
}

static bool take_real(struct walk *walk, double number)
{
    char text[32];
    snprintf(text, sizeof text, "%.17g", number);
    return take_text(walk, text);
}

static bool take_signed(struct walk *walk, int64_t number)
{
    return number >= 0 ? take_unsigned(walk, (uint64_t)number) : take_real(walk, (double)number);
}

/* JSON does not say which member is a list's key. These are the keys of the models that we read. */
static size_t add_json_key(struct walk *walk, size_t length, const json_t *item)
{
    static const char *const keys[] = {"interface-id", "name", "index", "id", "ip", "priority"};
    for (size_t i = 0; i < FS_COUNT(keys); i++) {
        const json_t *key = json_object_get(item, keys[i]);
        char number[24];
        snprintf(number, sizeof number, "%" JSON_INTEGER_FORMAT, json_integer_value(key));
        if (key)
            return add_key(walk, length, keys[i],
                           json_is_string(key) ? json_string_value(key) : number);
    }
    return length;
}

static bool take_json(struct walk *walk, size_t length, json_t *value)
{
    if (is_full(length))
        return true;
    walk->path[length] = '\0';
    if (json_is_string(value))
        return take_text(walk, json_string_value(value));
    if (json_is_number(value))
        return json_is_integer(value) ? take_signed(walk, json_integer_value(value))
                                      : take_real(walk, json_real_value(value));
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *item = json_array_get(value, i);
        if (!take_json(walk, add_json_key(walk, length, item), item))
            return false;
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!take_json(walk, descend(walk, length, json_object_iter_key(at)),
                       json_object_iter_value(at)))
            return false;
    return true;
}

static bool take_document(struct walk *walk, size_t length, const ProtobufCBinaryData *bytes)
{
    json_t *document = json_loadb((const char *)bytes->data, bytes->len, JSON_DECODE_ANY, NULL);
    bool done = document ? take_json(walk, length, document)
                         : FS_FAIL(walk->error, "it sent JSON that is cut off or malformed");
    json_decref(document);
    return done;
}

static bool take_value(struct walk *walk, size_t length, const Fs__Value *value)
{
    if (!value || is_full(length))
        return true;
    walk->path[length] = '\0';
    if (value->has_json_ietf || value->has_json)
        return take_document(walk, length, value->has_json ? &value->json : &value->json_ietf);
    if (value->text)
        return take_text(walk, value->text);
    if (value->has_unsigned_value)
        return take_unsigned(walk, value->unsigned_value);
    if (value->has_signed_value)
        return take_signed(walk, value->signed_value);
    if (value->has_double_value || value->has_float_value)
        return take_real(walk, value->has_float_value ? value->float_value : value->double_value);
    if (value->decimal)
        return take_real(walk, (double)value->decimal->digits / pow(10, value->decimal->precision));
    for (size_t i = 0; value->list && i < value->list->n_items; i++)
        if (!take_unsigned(walk, value->list->items[i]->unsigned_value))
            return false;
    return true;
}

static bool take_message(struct fs_gnmi_reply *reply, const uint8_t *bytes, size_t size,
                         struct fs_error *error)
{
    Fs__Response *response = fs__response__unpack(NULL, size, bytes);
    if (!response)
        return FS_FAIL(error, "it sent a message that is not gNMI's");
    reply->synced = response->synced;
    const Fs__Notification *news = response->notification;
    struct walk walk = {.leaves = reply->leaves, .error = error};
    size_t prefix = add_path(&walk, 0, news ? news->prefix : NULL);
    bool done = true;
    for (size_t i = 0; done && news && i < news->n_updates; i++)
        done = take_value(&walk, add_path(&walk, prefix, news->updates[i]->path),
                          news->updates[i]->value);
    fs__response__free_unpacked(response, NULL);
    return done;
}

bool fs_gnmi_feed(struct fs_gnmi_reply *reply, const void *bytes, size_t size,
                  struct fs_error *error)
{
    if (size == 0 || reply->synced)
        return true;
    if (!FS_RESERVE(reply->pending, reply->capacity, reply->size + size))
        return FS_NO_MEMORY(error);
    memcpy(reply->pending + reply->size, bytes, size);
    reply->size += size;
    size_t at = 0;
    while (!reply->synced && reply->size - at >= HEADER_SIZE) {
        uint32_t length;
        memcpy(&length, reply->pending + at + 1, sizeof length);
        length = ntohl(length);
        if (reply->pending[at] != 0 || length > MOST_MESSAGE_BYTES)
            return FS_FAIL(error, "its reply is not gRPC's, or has a message of over %d MiB",
                           MOST_MESSAGE_BYTES >> 20);
        if (reply->size - at - HEADER_SIZE < length)
            break;
        if (!take_message(reply, reply->pending + at + HEADER_SIZE, length, error))
            return false;
        at += HEADER_SIZE + length;
    }
    reply->size -= at;
    memmove(reply->pending, reply->pending + at, reply->size);
    return true;
}
