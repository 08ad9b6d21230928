/* Little-endian numbers in base64: the page's bulk data, which page/data.js reads back. */
#ifndef FS_RENDER_PACK_H
#define FS_RENDER_PACK_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* All zero is empty. Running out of memory shows in fs_pack_end. */
struct fs_pack {
    uint8_t *bytes;
    size_t size, capacity;
    bool failed;
};

void fs_pack_integer(struct fs_pack *pack, uint64_t value, size_t bytes);
void fs_pack_float(struct fs_pack *pack, float value);

/* Two bytes that hold a positive number within 0.04%. Codes under FS_PACK_MARKS are not numbers. */
#define FS_PACK_MARKS 8
void fs_pack_brief(struct fs_pack *pack, double value);

/* These return NULL when out of memory. The first empties the pack. */
json_t *fs_pack_end(struct fs_pack *pack);
json_t *fs_pack_base64(const void *bytes, size_t size);

/* A JSON string of text that may not be valid UTF-8. */
json_t *fs_pack_text(const char *text);

#endif
