#include "topology/fabric_json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/text.h"
#include "text/json.h"
#include "topology/fabric_reader.h"

#define FORMAT 1

static const char *const sides[2] = {"a", "b"};
static const char hex_digits[] = "0123456789abcdef";

static json_t *with_guid(json_t *object, const char *key, uint64_t guid)
{
    return guid ? fs_json_set(object, key, json_sprintf("0x%016" PRIx64, guid)) : object;
}

static json_t *with_number(json_t *object, const char *key, json_int_t number)
{
    return number ? fs_json_set(object, key, json_integer(number)) : object;
}

static json_t *routes_json(const struct fs_device *device)
{
    char *text = malloc(2 * (size_t)device->exit_count);
    for (size_t i = 0; text && i < device->exit_count; i++) {
        text[2 * i] = hex_digits[device->exits[i] >> 4];
        text[2 * i + 1] = hex_digits[device->exits[i] & 15];
    }
    json_t *string = text ? json_stringn(text, 2 * (size_t)device->exit_count) : NULL;
    free(text);
    return string;
}

static json_t *device_json(const struct fs_device *device)
{
    json_t *object =
        json_pack("{so sb}", "name", fs_json_label(device->name), "switch", device->is_switch);
    object = with_guid(object, "guid", device->guid);
    if (device->unread)
        object = fs_json_set(object, "unread", json_true());
    return device->exit_count ? fs_json_set(object, "routes", routes_json(device)) : object;
}

static json_t *plug_json(const struct fs_fabric *fabric, const struct fs_plug *plug)
{
    const struct fs_device *device = &fabric->devices[plug->device];
    json_t *object = json_pack("{so so}", "name", fs_json_label(device->name), "port",
                               fs_json_label(plug->port));
    object = with_guid(with_guid(object, "guid", device->guid), "port_guid", plug->guid);
    object = with_number(with_number(object, "lid", plug->lid), "lmc", plug->lmc);
    if (!fs_address_is_set(plug->address))
        return object;
    char address[64];
    fs_address_text(plug->address, address);
    return fs_json_set(object, "address", json_string(address));
}

json_t *fs_fabric_json(const struct fs_fabric *fabric)
{
    json_t *devices = json_array(), *cables = json_array();
    for (size_t i = 0; i < fabric->device_count; i++)
        devices = fs_json_append(devices, device_json(&fabric->devices[i]));
    for (size_t i = 0; i < fabric->cable_count; i++) {
        const struct fs_cable *cable = &fabric->cables[i];
        json_t *object = json_pack("{so so}", sides[0], plug_json(fabric, &cable->ends[0]),
                                   sides[1], plug_json(fabric, &cable->ends[1]));
        if (cable->gbps > 0)
            object = fs_json_set(object, "gbps", fs_json_measure(cable->gbps));
        cables = fs_json_append(cables, with_number(object, "lanes", cable->lanes));
    }
    return json_pack("{si so so}", "fabsweep_fabric", FORMAT, "devices", devices, "cables", cables);
}

static bool take_guid(const char *text, uint64_t *guid, struct fs_error *error)
{
    char *end = NULL;
    *guid = text ? strtoull(text, &end, 16) : 0;
    return !text || (*guid && !*end) || FS_FAIL(error, "'%.40s' is no GUID", text);
}

/* A device that has a GUID goes by it, since descriptions repeat. */
static int find_device(struct fs_fabric_reader *reader, const char *name, const char *guid_text,
                       struct fs_error *error)
{
    uint64_t guid;
    if (!take_guid(guid_text, &guid, error) || !fs_name_check(name, FS_DEVICE_NAME_SIZE, error))
        return -1;
    char identity[24];
    snprintf(identity, sizeof identity, "S-%016" PRIx64, guid);
    int device = fs_reader_device(reader, guid ? identity : name, name, error);
    if (device >= 0 && guid)
        reader->fabric->devices[device].guid = guid;
    return device;
}

static bool take_routes(struct fs_device *device, const char *text, struct fs_error *error)
{
    size_t length = strlen(text);
    if (length % 2 || length / 2 > FS_MAX_LID + 1 || text[strspn(text, hex_digits)])
        return FS_FAIL(error, "routes need two hexadecimal digits for each LID");
    uint8_t exits[FS_MAX_LID + 1];
    for (size_t i = 0; i < length / 2; i++)
        exits[i] = (uint8_t)(16 * (strchr(hex_digits, text[2 * i]) - hex_digits) +
                             (strchr(hex_digits, text[2 * i + 1]) - hex_digits));
    return fs_device_set_exits(device, exits, length / 2) || FS_NO_MEMORY(error);
}

static bool take_device(struct fs_fabric_reader *reader, json_t *object, struct fs_error *error)
{
    const char *name, *guid = NULL, *routes = NULL;
    int is_switch, unread = false;
    json_error_t problem;
    if (json_unpack_ex(object, &problem, 0, "{ss sb s?s s?b s?s}", "name", &name, "switch",
                       &is_switch, "guid", &guid, "unread", &unread, "routes", &routes) != 0)
        return FS_FAIL(error, "%s", problem.text);
    int number = find_device(reader, name, guid, error);
    if (number < 0)
        return false;
    struct fs_device *device = &reader->fabric->devices[number];
    device->is_switch |= is_switch != 0;
    device->unread = unread;
    return (!routes || take_routes(device, routes, error)) &&
           (fs_index_set(&reader->described, (uint64_t)number, 0) || FS_NO_MEMORY(error));
}

static bool take_plug(struct fs_fabric_reader *reader, json_t *object, struct fs_plug *plug,
                      struct fs_error *error)
{
    const char *name, *port, *guid = NULL, *port_guid = NULL, *address = NULL;
    json_int_t lid = 0, lmc = 0;
    json_error_t problem;
    if (json_unpack_ex(object, &problem, 0, "{ss ss s?s s?s s?s s?I s?I}", "name", &name, "port",
                       &port, "guid", &guid, "port_guid", &port_guid, "address", &address, "lid",
                       &lid, "lmc", &lmc) != 0)
        return FS_FAIL(error, "an end: %s", problem.text);
    if (lid < 0 || lid > FS_MAX_LID || lmc < 0 || lmc > 7)
        return FS_FAIL(error, "a LID or its LMC is out of range");
    if (address && !fs_address_parse(address, plug->address))
        return FS_FAIL(error, "'%.60s' is no IP address", address);
    int device = find_device(reader, name, guid, error);
    plug->device = (uint32_t)device;
    plug->lid = (uint16_t)lid;
    plug->lmc = (uint8_t)lmc;
    FS_COPY(plug->port, port);
    return device >= 0 && fs_name_check(port, sizeof plug->port, error) &&
           take_guid(port_guid, &plug->guid, error);
}

static bool take_cable(struct fs_fabric_reader *reader, json_t *object, struct fs_error *error)
{
    double gbps = json_number_value(json_object_get(object, "gbps"));
    json_int_t lanes = json_integer_value(json_object_get(object, "lanes"));
    if (gbps < 0 || gbps > 1e6 || lanes < 0 || lanes > 16)
        return FS_FAIL(error, "its speed or width is out of range");
    struct fs_cable cable = {.gbps = (float)gbps, .lanes = (uint8_t)lanes};
    for (int side = 0; side < 2; side++)
        if (!take_plug(reader, json_object_get(object, sides[side]), &cable.ends[side], error))
            return false;
    return fs_reader_cable(reader, &cable, error);
}

static bool take_document(struct fs_fabric_reader *reader, const json_t *document,
                          struct fs_error *error)
{
    json_int_t format = json_integer_value(json_object_get(document, "fabsweep_fabric"));
    if (format != FORMAT)
        return FS_FAIL(error, format > FORMAT ? "a newer fabsweep wrote it; upgrade this one"
                                              : "it is JSON, but not what `fabsweep-switches "
                                                "discover` writes");
    reader->fabric->discovered = true;
    const json_t *devices = json_object_get(document, "devices");
    const json_t *cables = json_object_get(document, "cables");
    for (size_t i = 0; i < json_array_size(devices); i++)
        if (!take_device(reader, json_array_get(devices, i), error))
            return FS_FAIL(error, "device %zu: %s", i + 1, error->text);
    for (size_t i = 0; i < json_array_size(cables); i++)
        if (!take_cable(reader, json_array_get(cables, i), error))
            return FS_FAIL(error, "cable %zu: %s", i + 1, error->text);
    return true;
}

bool fs_fabric_from_json(const json_t *document, struct fs_fabric *fabric, struct fs_error *error)
{
    struct fs_fabric_reader reader = {.fabric = fabric, .devices.any_case = true};
    return fs_reader_finish(&reader, take_document(&reader, document, error), error);
}

struct source {
    struct fs_textfile *file;
    struct fs_error *error;
    bool failed;
};

static size_t feed(void *buffer, size_t size, void *context)
{
    struct source *source = context;
    size_t length;
    source->failed = !fs_textfile_read(source->file, buffer, size, &length, source->error);
    return source->failed ? (size_t)-1 : length;
}

bool fs_is_json(const char *head)
{
    return head[strspn(head, " \t\r\n")] == '{';
}

bool fs_read_fabric_json(struct fs_fabric_reader *reader, struct fs_textfile *file,
                         struct fs_error *error)
{
    struct source source = {file, error, false};
    json_error_t problem;
    json_t *document = json_load_callback(feed, &source, 0, &problem);
    if (!document)
        return !source.failed && FS_FAIL(error, "%s, line %d: %s; is the file cut off?",
                                         fs_textfile_name(file), problem.line, problem.text);
    bool done = take_document(reader, document, error) ||
                FS_FAIL(error, "%s: %s", fs_textfile_name(file), error->text);
    json_decref(document);
    return done;
}
