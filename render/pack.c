#include "render/pack.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "text/names.h"

#define BRIEF_ONE 24576
#define BRIEF_PER_OCTAVE 1024

void fs_pack_integer(struct fs_pack *pack, uint64_t value, size_t bytes)
{
    pack->failed = pack->failed || !FS_RESERVE(pack->bytes, pack->capacity, pack->size + bytes);
    for (size_t i = 0; !pack->failed && i < bytes; i++)
        pack->bytes[pack->size++] = (uint8_t)(value >> 8 * i);
}

void fs_pack_float(struct fs_pack *pack, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    fs_pack_integer(pack, bits, sizeof bits);
}

/* NAN is 0, and the first code after the marks is zero. */
void fs_pack_brief(struct fs_pack *pack, double value)
{
    double code = fmax(round(BRIEF_ONE + BRIEF_PER_OCTAVE * log2(value)), FS_PACK_MARKS);
    fs_pack_integer(pack, isnan(value) ? 0 : (uint64_t)fmin(code, UINT16_MAX), 2);
}

json_t *fs_pack_base64(const void *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = malloc(size / 3 * 4 + 4);
    if (!text)
        return NULL;
    size_t length = 0;
    for (size_t at = 0; at < size; at += 3) {
        uint8_t group[3] = {0};
        size_t taken = FS_MIN(size - at, sizeof group);
        memcpy(group, (const uint8_t *)bytes + at, taken);
        unsigned bits = (unsigned)(group[0] << 16 | group[1] << 8 | group[2]);
        for (size_t i = 0; i < 4; i++)
            text[length++] = (char)(i <= taken ? digits[bits >> (18 - 6 * i) & 63] : '=');
    }
    json_t *string = json_stringn_nocheck(text, length);
    free(text);
    return string;
}

json_t *fs_pack_end(struct fs_pack *pack)
{
    json_t *string = pack->failed ? NULL : fs_pack_base64(pack->bytes, pack->size);
    free(pack->bytes);
    *pack = (struct fs_pack){0};
    return string;
}

json_t *fs_pack_text(const char *text)
{
    char *clean = strdup(text);
    if (!clean)
        return NULL;
    fs_name_scrub(clean);
    json_t *string = json_string(clean);
    free(clean);
    return string;
}
