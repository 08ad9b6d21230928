#include "text/textfile.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/text.h"

#define CHUNK 65536
#define HEAD_SIZE (1 << 20)

struct fs_textfile {
    const char *name;
    FILE *stream;
    uint64_t size, max_size;
    bool converts, ended, after_cr;
    iconv_t converter;
    char raw[CHUNK]; /* read, but not yet decoded */
    size_t raw_length;
    char *text; /* decoded, with \n for every line ending; [start, end) is unread */
    size_t start, end, capacity;
    size_t line;
};

static bool too_large(const struct fs_textfile *file, struct fs_error *error)
{
    return FS_FAIL(error, "%s is larger than the limit of %s", file->name,
                   fs_size_text((double)file->max_size).text);
}

/* Without a byte-order mark, the zero bytes of a leading ASCII character give it away. */
static const char *wide_encoding(const unsigned char *bytes, size_t length)
{
    if (length < 4)
        return NULL;
    bool little = (bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]);
    if (little)
        return bytes[2] || bytes[3] ? "UTF-16LE" : "UTF-32LE";
    if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]))
        return "UTF-16BE";
    return !bytes[0] && bytes[3] ? "UTF-32BE" : NULL;
}

static bool choose_encoding(struct fs_textfile *file, struct fs_error *error)
{
    static const char *const packed[][2] = {
        {"PK\3\4", "a workbook or a zip file; save the sheet as CSV"},
        {"\xd0\xcf\x11\xe0", "a workbook; save the sheet as CSV"},
        {"\x1f\x8b", "compressed; unpack it with gunzip"},
        {"SQLite format 3", "a database; give databases with --db"},
    };
    for (size_t i = 0; i < FS_COUNT(packed); i++)
        if (strncmp(file->raw, packed[i][0], strlen(packed[i][0])) == 0)
            return FS_FAIL(error, "%s is %s", file->name, packed[i][1]);
    const char *encoding = wide_encoding((const unsigned char *)file->raw, file->raw_length);
    if (!encoding)
        return true;
    file->converter = iconv_open("UTF-8", encoding);
    file->converts = (intptr_t)file->converter != -1;
    return file->converts ||
           FS_FAIL(error, "cannot convert %s from %s; save it as UTF-8", file->name, encoding);
}

/* Moves the whole characters of `raw` to the end of the text, and sets *length. */
static bool decode(struct fs_textfile *file, size_t *length)
{
    char *out = file->text + file->end;
    if (!file->converts) {
        *length = file->raw_length;
        memcpy(out, file->raw, *length);
        file->raw_length = 0;
        return true;
    }
    char *in = file->raw;
    size_t room = 2 * CHUNK;
    bool valid = iconv(file->converter, &in, &file->raw_length, &out, &room) != (size_t)-1 ||
                 (errno == EINVAL && !file->ended);
    memmove(file->raw, in, file->raw_length);
    *length = 2 * CHUNK - room;
    return valid;
}

static void unify_line_endings(struct fs_textfile *file, size_t length)
{
    const char *in = file->text + file->end;
    if (!file->after_cr && !memchr(in, '\r', length)) {
        file->end += length;
        return;
    }
    for (size_t i = 0; i < length; i++) {
        char byte = in[i];
        if (byte != '\n' || !file->after_cr)
            file->text[file->end++] = (char)(byte == '\r' ? '\n' : byte);
        file->after_cr = byte == '\r';
    }
}

static bool read_chunk(struct fs_textfile *file, struct fs_error *error)
{
    if (file->start > 0) {
        memmove(file->text, file->text + file->start, file->end - file->start);
        file->end -= file->start;
        file->start = 0;
    }
    if (!FS_RESERVE(file->text, file->capacity, file->end + 2 * CHUNK + 1))
        return FS_NO_MEMORY(error);
    size_t got = fread(file->raw + file->raw_length, 1, CHUNK - file->raw_length, file->stream);
    if (ferror(file->stream))
        return FS_FAIL(error, "cannot read %s: %s", file->name, strerror(errno));
    file->ended = feof(file->stream);
    file->raw_length += got;
    if (file->size == 0 && !choose_encoding(file, error))
        return false;
    file->size += got;
    if (file->size > file->max_size)
        return too_large(file, error);
    size_t length;
    bool valid = decode(file, &length);
    unify_line_endings(file, length);
    file->text[file->end] = '\0';
    if (valid && strlen(file->text) == file->end)
        return true;
    size_t line = file->line + 1;
    for (const char *at = file->text; *at; at++)
        line += *at == '\n';
    fs_error_set(error, "this is not text in UTF-8 or UTF-16");
    return fs_textfile_blame(file, line, error);
}

static bool read_head(struct fs_textfile *file, const char *path, struct fs_error *error)
{
    bool piped = strcmp(path, "-") == 0;
    file->name = piped ? "standard input" : path;
    file->stream = piped ? stdin : fopen(path, "re");
    struct stat status;
    if (!file->stream || fstat(fileno(file->stream), &status) != 0)
        return FS_FAIL(error, "cannot read %s: %s", file->name, strerror(errno));
    if ((uint64_t)status.st_size > file->max_size)
        return too_large(file, error);
    do {
        if (!read_chunk(file, error))
            return false;
    } while (!file->ended && file->end < HEAD_SIZE);
    while (strncmp(file->text + file->start, "\xef\xbb\xbf", 3) == 0)
        file->start += 3;
    return true;
}

struct fs_textfile *fs_textfile_open(const char *path, uint64_t max_size, struct fs_error *error)
{
    struct fs_textfile *file = calloc(1, sizeof *file);
    if (!file) {
        fs_error_set(error, "out of memory");
        return NULL;
    }
    file->max_size = max_size;
    if (read_head(file, path, error))
        return file;
    fs_textfile_close(file);
    return NULL;
}

void fs_textfile_close(struct fs_textfile *file)
{
    if (!file)
        return;
    if (file->stream && file->stream != stdin)
        fclose(file->stream);
    if (file->converts)
        iconv_close(file->converter);
    free(file->text);
    free(file);
}

const char *fs_textfile_head(const struct fs_textfile *file)
{
    return file->text + file->start;
}

bool fs_textfile_next(struct fs_textfile *file, char **line, struct fs_error *error)
{
    char *ending;
    while (!(ending = memchr(file->text + file->start, '\n', file->end - file->start)) &&
           !file->ended) {
        if (file->end - file->start > FS_MAX_LINE) {
            fs_error_set(error, "the line is longer than %s", fs_size_text(FS_MAX_LINE).text);
            return fs_textfile_blame(file, file->line + 1, error);
        }
        if (!read_chunk(file, error))
            return false;
    }
    *line = file->start < file->end ? file->text + file->start : NULL;
    file->line += *line != NULL;
    if (ending)
        *ending = '\0';
    file->start = ending ? (size_t)(ending + 1 - file->text) : file->end;
    return true;
}

bool fs_textfile_read(struct fs_textfile *file, char *buffer, size_t size, size_t *length,
                      struct fs_error *error)
{
    *length = 0;
    while (file->start == file->end && !file->ended)
        if (!read_chunk(file, error))
            return false;
    *length = FS_MIN(size, file->end - file->start);
    memcpy(buffer, file->text + file->start, *length);
    file->start += *length;
    for (size_t i = 0; i < *length; i++)
        file->line += buffer[i] == '\n';
    return true;
}

const char *fs_textfile_name(const struct fs_textfile *file)
{
    return file->name;
}

size_t fs_textfile_line(const struct fs_textfile *file)
{
    return file->line;
}

bool fs_textfile_blame(const struct fs_textfile *file, size_t line, struct fs_error *error)
{
    return FS_FAIL(error, "%s, line %zu: %s", file->name, line, error->text);
}

/* The length of the blank that starts `text`, or that ends it if `at_end`. */
static size_t blank_length(const char *text, size_t length, bool at_end)
{
    static const char *const blanks[] = {
        " ",           "\t", "\x1a", "\xc2\xa0", "\xe2\x80\x8b", "\xe2\x80\xaf", "\xe3\x80\x80",
        "\xef\xbb\xbf"};
    if (length == 0 || (signed char)text[at_end ? length - 1 : 0] > ' ')
        return 0;
    for (size_t i = 0; i < FS_COUNT(blanks); i++) {
        size_t size = strlen(blanks[i]);
        if (size <= length && memcmp(text + (at_end ? length - size : 0), blanks[i], size) == 0)
            return size;
    }
    return 0;
}

char *fs_trim(char *text)
{
    size_t length = strlen(text);
    for (size_t blank; (blank = blank_length(text, length, false)); length -= blank)
        text += blank;
    for (size_t blank; (blank = blank_length(text, length, true));)
        length -= blank;
    text[length] = '\0';
    return text;
}
