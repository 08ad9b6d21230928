/* Private to import: what the text in a matrix's corner says. */
#ifndef FS_FORMATS_IMPORT_CORNER_H
#define FS_FORMATS_IMPORT_CORNER_H

#include "formats/import.h"

/* Sets FS_SENDER_AUTO if it says nothing, and fails if it can be read both ways. */
bool fs_corner_sender(const char *corner, enum fs_matrix_sender *sender, struct fs_error *error);

/* Whether the text is just a word for senders or receivers, such as "src". */
bool fs_corner_is_side(const char *text);

/* The number after "rail" in a corner such as "gbps rail 3", or NULL. */
const char *fs_corner_rail(const char *corner);

#endif
