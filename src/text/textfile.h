/* Streams a user's text file line by line: UTF-8, UTF-16 or UTF-32, with any line ending. */
#ifndef FS_TEXT_TEXTFILE_H
#define FS_TEXT_TEXTFILE_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define FS_MAX_LINE (2 << 20)
#define FS_MAX_CONFIG_SIZE (UINT64_C(64) << 20) /* for files that hold a line a node or so */

struct fs_textfile;

/* "-" is standard input. `path` is borrowed. Binary files and those past `max_size` are refused. */
struct fs_textfile *fs_textfile_open(const char *path, uint64_t max_size, struct fs_error *error);
void fs_textfile_close(struct fs_textfile *file);

/* The start of the text, for telling formats apart. Valid until the first line is read. */
const char *fs_textfile_head(const struct fs_textfile *file);

/* Sets *line, without its ending, or to NULL at the end. The caller may change it. */
bool fs_textfile_next(struct fs_textfile *file, char **line, struct fs_error *error);

/* For a parser that takes no lines. *length is 0 at the end. */
bool fs_textfile_read(struct fs_textfile *file, char *buffer, size_t size, size_t *length,
                      struct fs_error *error);

const char *fs_textfile_name(const struct fs_textfile *file);
size_t fs_textfile_line(const struct fs_textfile *file); /* of the last line read, from 1 */

/* Puts "FILE, line N: " before the error's text. Always false. */
bool fs_textfile_blame(const struct fs_textfile *file, size_t line, struct fs_error *error);

/* Cuts blanks, no-break spaces and stray byte-order marks off both ends, in place. */
char *fs_trim(char *text);

#endif
