#include "text/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/array.h"
#include "base/text.h"

#define DIGITS "0123456789"

static bool is_letter(char byte)
{
    return isalpha((unsigned char)byte);
}

/* As in "bandwidthMbps" and "AvgBW". A unit's prefix, as in kB and MiB, is no word. */
static bool opens_camel_word(const char *word, size_t at)
{
    if (at < 2 || !islower((unsigned char)word[at - 1]) || !isupper((unsigned char)word[at]))
        return false;
    return at > 2 || word[1] != 'i';
}

/* Moves *at to the next run of letters, and returns its length. */
static size_t next_word(const char **at)
{
    while (**at && !is_letter(**at))
        ++*at;
    size_t length = 0;
    while (is_letter((*at)[length]) && !opens_camel_word(*at, length))
        length++;
    return length;
}

static bool word_is(const char *word, size_t length, const char *choices)
{
    for (size_t size; *choices; choices += size + (choices[size] == '|')) {
        size = strcspn(choices, "|");
        if (size == length && strncasecmp(word, choices, length) == 0)
            return true;
    }
    return false;
}

bool fs_heading_mentions(const char *heading, const char *words)
{
    for (size_t length; (length = next_word(&heading)); heading += length)
        if (word_is(heading, length, words))
            return true;
    return false;
}

static bool per_second_follows(const char *at)
{
    size_t length = next_word(&at);
    if (word_is(at, length, "per|p")) {
        at += length;
        length = next_word(&at);
    }
    return word_is(at, length, "s|sec|second");
}

/*
 * Bits in the unit at `stem`, which follows the prefix. Case tells GB/s from Gb/s only where the
 * text has kept its case, and "gbps" is bits by custom.
 */
static double bits_in(const char *word, const char *stem, size_t length)
{
    if (word_is(stem, length, "bit|bits|bitps"))
        return 1;
    if (word_is(stem, length, "byte|bytes|byteps"))
        return 8;
    if (word_is(stem, length, "bps"))
        return stem[0] == 'B' ? (stem[1] == 'p' || stem - word == 2 ? 8 : 1)
                              : (stem - word == 2 ? FS_UNIT_UNCLEAR : 1);
    if (!word_is(stem, length, "b") || stem == word || !per_second_follows(stem + 1))
        return 0;
    const char *second = stem + 1;
    next_word(&second);
    if (stem[0] == 'B')
        return islower((unsigned char)*second) || stem - word == 2 ? 8 : FS_UNIT_UNCLEAR;
    if (isupper((unsigned char)word[0]))
        return 1;
    return stem - word == 2 ? 8 : FS_UNIT_UNCLEAR;
}

double fs_rate_unit(const char *heading)
{
    static const char prefixes[] = "kmgt";
    for (size_t length; (length = next_word(&heading)); heading += length) {
        const char *prefix = strchr(prefixes, tolower((unsigned char)heading[0]));
        bool binary = prefix && tolower((unsigned char)heading[1]) == 'i';
        size_t skipped = prefix ? 1U + binary : 0;
        double bits = bits_in(heading, heading + skipped, length - skipped);
        if (bits == FS_UNIT_UNCLEAR)
            return bits;
        /* "bytes" alone is a message size. */
        if (bits > 0 &&
            (prefix || word_is(heading, length, "bps") || per_second_follows(heading + length)))
            return bits * pow(binary ? 1024 : 1000, prefix ? (double)(prefix - prefixes + 1) : 0) /
                   1e9;
    }
    return 0;
}

const char *fs_rate_unit_name(double unit)
{
    static const char *const names[] = {"bit/s", "byte/s", "kb/s",  "kB/s",  "Mb/s",  "MB/s",
                                        "Gb/s",  "GB/s",   "Tb/s",  "TB/s",  "Kib/s", "KiB/s",
                                        "Mib/s", "MiB/s",  "Gib/s", "GiB/s", "Tib/s", "TiB/s"};
    for (size_t i = 0; i < FS_COUNT(names); i++)
        if (fs_rate_unit(names[i]) == unit)
            return names[i];
    return "unknown";
}

double fs_time_unit(const char *heading)
{
    /* The micro sign, in UTF-8 or Windows-1252, and the Greek letter. */
    if (strcasestr(heading, "\xb5s") || strcasestr(heading, "\xce\xbcs") ||
        fs_heading_mentions(heading, "us|usec|usecs|microseconds"))
        return 1;
    if (fs_heading_mentions(heading, "ns|nsec|nanoseconds"))
        return 1e-3;
    if (fs_heading_mentions(heading, "ms|msec|milliseconds"))
        return 1e3;
    return fs_heading_mentions(heading, "s|sec|seconds") ? 1e6 : 0;
}

bool fs_looks_numeric(const char *text)
{
    return strpbrk(text, DIGITS) && !strchr("eE", *text) && !text[strspn(text, DIGITS ".,+-eE")];
}

/* The length of the thousands separator at `at`, if three digits follow it. */
static size_t group_separator(const char *at, char mark)
{
    size_t length = *at && *at != mark && strchr("., '", *at) ? 1
                    : strncmp(at, "\xc2\xa0", 2) == 0         ? 2
                    : strncmp(at, "\xe2\x80\xaf", 3) == 0     ? 3
                                                              : 0;
    return length > 0 && strspn(at + length, DIGITS) == 3 ? length : 0;
}

/* Parses with the given decimal mark, allowing groups of three digits before it. */
static bool parse_with(const char *text, char mark, double *value)
{
    char plain[64];
    if (strlen(text) >= sizeof plain)
        return false;
    size_t length = strspn(text, DIGITS);
    memcpy(plain, text, length);
    bool may_group = length >= 1 && length <= 3 && text[0] != '0';
    text += length;
    for (size_t skip; may_group && (skip = group_separator(text, mark)); text += skip + 3) {
        memcpy(plain + length, text + skip, 3);
        length += 3;
    }
    for (; *text; text++) {
        if (*text != mark && !strchr(DIGITS "eE+-", *text))
            return false;
        plain[length++] = (char)(*text == mark ? '.' : *text);
    }
    plain[length] = '\0';
    char *end;
    *value = strtod(plain, &end);
    return end != plain && !*end && isfinite(*value) && !strchr("+-", plain[0]);
}

static void remember(struct fs_number_sample *sample, const char *text, size_t line)
{
    if (sample->line == 0) {
        sample->line = line;
        FS_COPY(sample->text, text);
    }
}

static bool parse_and_learn(struct fs_number_reader *reader, const char *text, size_t line,
                            double *value)
{
    if (reader->mark != FS_DECIMAL_AUTO)
        return parse_with(text, reader->mark == FS_DECIMAL_COMMA ? ',' : '.', value);
    const char *mark = strpbrk(text, ".,");
    if (!mark)
        return parse_with(text, '.', value);
    double readings[2];
    bool valid[2] = {parse_with(text, '.', &readings[0]), parse_with(text, ',', &readings[1])};
    if (!valid[0] && !valid[1])
        return false;
    bool doubtful = valid[0] && valid[1];
    bool comma = doubtful ? *mark == ',' : valid[1];
    remember(doubtful ? &reader->doubtful[comma] : &reader->certain[comma], text, line);
    *value = readings[comma];
    return true;
}

bool fs_number_read(struct fs_number_reader *reader, const char *text, size_t line, double *value,
                    struct fs_error *error)
{
    static const char missing[] =
        "nan|-nan|na|n/a|#n/a|<na>|null|none|-|--|\xe2\x80\x93|\xe2\x80\x94";
    *value = NAN;
    if (!isdigit((unsigned char)*text) && (!*text || word_is(text, strlen(text), missing)))
        return true;
    if (!parse_and_learn(reader, text + (*text == '+' || *text == '-'), line, value))
        return FS_FAIL(error, "'%.40s' is not a plain, finite number", text);
    if (*text == '-' && *value > 0)
        return FS_FAIL(error, "'%.40s' is negative; leave what was not measured empty", text);
    return true;
}

bool fs_number_reader_finish(const struct fs_number_reader *reader, bool plausible, size_t *line,
                             struct fs_error *error)
{
    bool commas = reader->certain[1].line > 0;
    const struct fs_number_sample *odd = &reader->doubtful[!commas];
    if (commas && reader->certain[0].line > 0) {
        *line = reader->certain[1].line;
        return FS_FAIL(error, "'%s' has a decimal comma, but '%s' on line %zu has a decimal point",
                       reader->certain[1].text, reader->certain[0].text, reader->certain[0].line);
    }
    if (odd->line == 0 && plausible && !commas && reader->certain[0].line == 0)
        odd = &reader->doubtful[0];
    *line = odd->line;
    return odd->line == 0 || FS_FAIL(error,
                                     "'%s' may have a decimal mark or a thousands separator; "
                                     "give --decimal point or --decimal comma",
                                     odd->text);
}

bool fs_time_parse(const char *text, double *seconds, struct fs_error *error)
{
    static const char *const formats[] = {"%FT%T%z", "%F %T%z", "%FT%T", "%F %T",
                                          "%FT%R%z", "%FT%R",   "%F %R", "%F"};
    for (size_t i = 0; i < FS_COUNT(formats); i++) {
        struct tm fields = {0};
        const char *end = strptime(text, formats[i], &fields);
        long offset = fields.tm_gmtoff;
        int day = fields.tm_mday;
        *seconds = (double)(timegm(&fields) - offset);
        if (end && !*end && fields.tm_mday == day && *seconds > 0)
            return true;
    }
    return FS_FAIL(error, "'%.40s' is not a time like 2026-01-31T03:00:00Z", text);
}
