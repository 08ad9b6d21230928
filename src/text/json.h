/* Short forms for building JSON. Each returns NULL when out of memory, and passes a NULL on. */
#ifndef FS_TEXT_JSON_H
#define FS_TEXT_JSON_H

#include <jansson.h>

#include "base/error.h"

json_t *fs_json_measure(double value);   /* null for NAN */
json_t *fs_json_label(const char *text); /* null for ""; scrubbed if it is not UTF-8 */

/* These take both values, and return the container. */
json_t *fs_json_append(json_t *array, json_t *item);
json_t *fs_json_set(json_t *object, const char *key, json_t *item);

/* The string under a key; "" where there is none. */
const char *fs_json_text(const json_t *object, const char *key);

/* Prints a whole document and frees it. NULL counts as running out of memory. */
bool fs_json_print(json_t *document, FILE *stream, struct fs_error *error);

#endif
