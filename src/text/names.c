#include "text/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/random.h"
#include "base/text.h"

/* The length of the UTF-8 character at `text`, or 0 if there is none. */
static size_t decode(const char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* Zero-width and direction marks count, since they make two names look alike. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x200b || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfeff;
}

bool fs_name_check(const char *name, size_t size, struct fs_error *error)
{
    if (!*name)
        return FS_FAIL(error, "a name is empty");
    if (strlen(name) >= size)
        return FS_FAIL(error, "the name '%.40s...' is longer than %zu bytes", name, size - 1);
    uint32_t code;
    for (size_t at = 0, length; name[at]; at += length) {
        length = decode(name + at, &code);
        if (length == 0)
            return FS_FAIL(error,
                           "the name that starts '%.*s' is not UTF-8; save the file as UTF-8",
                           (int)at, name);
        if (is_control(code))
            return FS_FAIL(error, "the name that starts '%.*s' holds the control character U+%04X",
                           (int)at, name, code);
    }
    return true;
}

void fs_name_scrub(char *text)
{
    while (*text) {
        uint32_t code;
        size_t length = decode(text, &code);
        if (length == 0 || is_control(code))
            *text++ = '?';
        else
            text += length;
    }
}

struct fs_safe_text fs_safe(const char *text)
{
    struct fs_safe_text out;
    FS_COPY(out.text, text);
    fs_name_scrub(out.text);
    return out;
}

size_t fs_name_host_length(const char *name)
{
    const char *colon = strchr(name, ':');
    bool ranked = colon && colon > name && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
    return ranked ? (size_t)(colon - name) : strlen(name);
}

size_t fs_name_short_length(const char *name)
{
    bool is_address = !name[strspn(name, "0123456789.")] || strchr(name, ':');
    return is_address ? strlen(name) : strcspn(name, ".");
}

/* The slot that holds `name`, or else the empty one where it belongs. */
static uint32_t *slot_of(const struct fs_names *names, const char *name)
{
    uint64_t hash = 0;
    for (const char *at = name; *at; at++)
        hash = (hash + (uint64_t)tolower((unsigned char)*at)) * FS_RANDOM_STRIDE;
    for (hash = fs_mix(hash);; hash++) {
        uint32_t *slot = &names->slots[hash & (names->slot_count - 1)];
        if (!*slot || (names->any_case ? strcasecmp : strcmp)(names->names[*slot - 1], name) == 0)
            return slot;
    }
}

int fs_names_find(const struct fs_names *names, const char *name)
{
    return names->slot_count ? (int)*slot_of(names, name) - 1 : -1;
}

static bool grow_slots(struct fs_names *names)
{
    size_t count = FS_MAX(names->slot_count * 2, 64);
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    free(names->slots);
    names->slots = slots;
    names->slot_count = count;
    for (size_t i = 0; i < names->count; i++)
        *slot_of(names, names->names[i]) = (uint32_t)i + 1;
    return true;
}

int fs_names_add(struct fs_names *names, const char *name)
{
    if (names->count * 2 >= names->slot_count && !grow_slots(names))
        return -1;
    uint32_t *slot = slot_of(names, name);
    if (!*slot) {
        if (!FS_RESERVE(names->names, names->capacity, names->count + 1))
            return -1;
        names->names[names->count] = strdup(name);
        if (!names->names[names->count])
            return -1;
        *slot = (uint32_t)++names->count;
    }
    return (int)*slot - 1;
}

void fs_names_clear(struct fs_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->names[i]);
    free(names->names);
    free(names->slots);
    *names = (struct fs_names){0};
}
