#include "diagnose/output.h"

#include "base/text.h"

bool fs_output_json(json_t *document, FILE *stream, struct fs_error *error)
{
    if (!document)
        return FS_NO_MEMORY(error);
    json_dumpf(document, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    json_decref(document);
    fputc('\n', stream);
    return fs_flush(stream, "the result", error);
}
