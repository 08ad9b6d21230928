#include "text/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "text/names.h"

json_t *fs_json_measure(double value)
{
    if (!isfinite(value))
        return json_null();
    /* Six digits, so that a float's rounding does not show. */
    char text[32];
    snprintf(text, sizeof text, "%.6g", value);
    return json_real(strtod(text, NULL));
}

json_t *fs_json_label(const char *text)
{
    json_t *string = *text ? json_string(text) : json_null();
    char *scrubbed = string ? NULL : strdup(text);
    if (scrubbed) {
        fs_name_scrub(scrubbed);
        string = json_string(scrubbed);
        free(scrubbed);
    }
    return string;
}

json_t *fs_json_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *fs_json_set(json_t *object, const char *key, json_t *item)
{
    if (json_object_set_new(object, key, item) == 0)
        return object;
    json_decref(object);
    return NULL;
}

const char *fs_json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

bool fs_json_print(json_t *document, FILE *stream, struct fs_error *error)
{
    char *text = document ? json_dumps(document, JSON_INDENT(2) | JSON_REAL_PRECISION(13)) : NULL;
    json_decref(document);
    if (!text)
        return FS_NO_MEMORY(error);
    fprintf(stream, "%s\n", text);
    free(text);
    return fs_flush(stream, "the result", error);
}
