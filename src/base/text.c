#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "base/array.h"

void fs_copy(char *target, size_t size, const char *text)
{
    if (!text)
        text = "";
    size_t length = strnlen(text, size - 1);
    while (length > 0 && ((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    memmove(target, text, length);
    target[length] = '\0';
}

size_t fs_utf8_length(const char *text)
{
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return bytes[0] != 0;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    unsigned code = bytes[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fu);
    }
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void fs_print_text(FILE *stream, const char *text)
{
    while (*text) {
        const unsigned char *bytes = (const unsigned char *)text;
        size_t length = fs_utf8_length(text);
        if (length == 0 || bytes[0] < 0x20 || bytes[0] == 0x7f ||
            (bytes[0] == 0xc2 && bytes[1] < 0xa0)) {
            fprintf(stream, "\\x%02x", bytes[0]);
            text++;
        } else {
            fwrite(text, 1, length, stream);
            text += length;
        }
    }
}

int fs_natural_compare(const char *left, const char *right)
{
    const char *a = left;
    const char *b = right;
    while (*a && *b) {
        if (!isdigit((unsigned char)*a) || !isdigit((unsigned char)*b)) {
            if (*a != *b)
                break;
            a++;
            b++;
            continue;
        }
        a += strspn(a, "0");
        b += strspn(b, "0");
        size_t a_digits = strspn(a, "0123456789");
        size_t b_digits = strspn(b, "0123456789");
        if (a_digits != b_digits)
            return a_digits < b_digits ? -1 : 1;
        int order = strncmp(a, b, a_digits);
        if (order != 0)
            return order;
        a += a_digits;
        b += b_digits;
    }
    return *a != *b ? (unsigned char)*a - (unsigned char)*b : strcmp(left, right);
}

int fs_name_index(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (names[i] && strcmp(names[i], name) == 0)
            return (int)i;
    return -1;
}

struct fs_short_text fs_rate_text(double gbps)
{
    struct fs_short_text out = {"-"};
    if (isnan(gbps))
        return out;
    bool mega = gbps < 1 && gbps > 0;
    double value = mega ? gbps * 1000 : gbps;
    snprintf(out.text, sizeof out.text, "%.*f %s", value < 10 ? 2 : 1, value,
             mega ? "Mb/s" : "Gb/s");
    return out;
}

struct fs_short_text fs_duration_text(double seconds)
{
    struct fs_short_text out = {"-"};
    if (!(seconds >= 0)) /* the clock was stepped back */
        return out;
    long whole = lround(seconds);
    if (whole < 10)
        snprintf(out.text, sizeof out.text, "%.2g s", seconds);
    else if (whole < 60)
        snprintf(out.text, sizeof out.text, "%ld s", whole);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%ld min %02ld s", whole / 60, whole % 60);
    else
        snprintf(out.text, sizeof out.text, "%ld h %02ld min", whole / 3600, whole / 60 % 60);
    return out;
}

struct fs_short_text fs_size_text(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    while (bytes >= 1024 && unit + 1 < FS_COUNT(units)) {
        bytes /= 1024;
        unit++;
    }
    struct fs_short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", bytes < 100 && bytes != floor(bytes), bytes,
             units[unit]);
    return out;
}

struct fs_short_text fs_time_text(double unix_seconds)
{
    struct fs_short_text out = {"-"};
    struct tm fields;
    if (!(fabs(unix_seconds) < 1e11))
        return out;
    time_t whole = (time_t)unix_seconds;
    if (gmtime_r(&whole, &fields))
        strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%SZ", &fields);
    return out;
}

bool fs_flush(FILE *stream, const char *name, struct fs_error *error)
{
    if (fflush(stream) != 0 || ferror(stream))
        return FS_FAIL(error, "cannot write %s: %s", name, strerror(errno));
    return true;
}
