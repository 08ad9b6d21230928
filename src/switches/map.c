#include "switches/map.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "text/textfile.h"

#define SEPARATORS " \t,;\""
#define MAX_ROWS 1024
#define MAX_FILE_BYTES (1 << 20)
#define MOST_PLACEHOLDERS 3

static const unsigned char built_in[] = {
#include "src/switches/switches.inc"
};

static const char *const kind_names[FS_ROW_KIND_COUNT] = {"snmp", "gnmi", "subscribe", "skip"};
static const char *const meaning_names[FS_MEANING_COUNT - FS_SWITCH_SIGNAL_COUNT] = {
    "name",           "chassis",
    "neighbour_name", "neighbour_chassis",
    "neighbour_port", "neighbour_description",
    "prefix_length",  "module",
    "lane",           "ignore"};

enum placeholder {
    PORT,
    MODULE,
    ID,
    NUMBER,
    NUMBER_FROM_ONE,
    ANY,
    PLACEHOLDER_COUNT,
};

static const char *const placeholders[PLACEHOLDER_COUNT] = {"{port}", "{module}", "{id}",
                                                            "{n}",    "{n+1}",    "{any}"};

static int placeholder_at(const char *pattern)
{
    for (int i = 0; i < PLACEHOLDER_COUNT; i++)
        if (strncmp(pattern, placeholders[i], strlen(placeholders[i])) == 0)
            return i;
    return -1;
}

/* Queues have names such as 3, UC3 and Ethernet1-3. */
static bool take_number(const char *text, size_t length, int first, int8_t *number)
{
    size_t digits = 0;
    while (digits < length && isdigit((unsigned char)text[length - digits - 1]))
        digits++;
    int value = 0;
    for (size_t i = length - digits; i < length && value <= INT8_MAX; i++)
        value = 10 * value + text[i] - '0';
    if (digits == 0 || value < first || value > INT8_MAX)
        return false;
    *number = (int8_t)(value - first);
    return true;
}

static bool capture(int placeholder, const char *text, size_t length, struct fs_captures *captures)
{
    char *const texts[] = {captures->port, captures->module, captures->id};
    if (placeholder == NUMBER || placeholder == NUMBER_FROM_ONE)
        return take_number(text, length, placeholder == NUMBER_FROM_ONE, &captures->number);
    if (placeholder != ANY)
        fs_copy(texts[placeholder], length + 1, text);
    return placeholder == ANY || length > 0;
}

/* A placeholder takes no `stop`, except that {any} may end on one: a whole key in brackets. */
static bool match(const char *pattern, const char *text, char stop, struct fs_captures *captures)
{
    for (; *pattern != '{'; pattern++, text++)
        if (*pattern != *text || !*text)
            return *pattern == *text;
    int placeholder = placeholder_at(pattern);
    const char *rest = pattern + strlen(placeholders[placeholder]);
    size_t most = (size_t)(strchrnul(text, stop) - text);
    most += placeholder == ANY && stop == ']' && text[most];
    for (size_t length = 0; length <= most && length < FS_CAPTURE_SIZE; length++)
        if (match(rest, text + length, stop, captures))
            return capture(placeholder, text, length, captures);
    return false;
}

bool fs_row_matches(const struct fs_map_row *row, const char *path, struct fs_captures *captures)
{
    captures->port[0] = captures->module[0] = captures->id[0] = '\0';
    captures->number = row->number;
    return match(row->pattern, path, row->kind == FS_ROW_SNMP ? '.' : ']', captures);
}

bool fs_map_skips_port(const struct fs_switch_map *map, const char *name)
{
    for (size_t i = 0; i < map->count; i++)
        if (map->rows[i].kind == FS_ROW_SKIP && map->rows[i].subjects &&
            fnmatch(map->rows[i].pattern, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

enum fs_subject fs_signal_subject(unsigned signal)
{
    return signal == FS_SWITCH_RX_DBM || signal == FS_SWITCH_TX_DBM || signal == FS_SWITCH_CELSIUS
               ? FS_SUBJECT_OPTICS
               : FS_SUBJECT_COUNTERS;
}

static int find_word(const char *const *words, size_t count, const char *word)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(words[i], word) == 0)
            return (int)i;
    return -1;
}

static bool parse_meaning(struct fs_map_row *row, const char *word, struct fs_error *error)
{
    int other = word ? find_word(meaning_names, FS_COUNT(meaning_names), word) : -1;
    int signal = word ? find_word(fs_switch_signal_names, FS_SWITCH_ANSWERED, word) : -1;
    row->meaning = (unsigned)(other >= 0 ? FS_SWITCH_SIGNAL_COUNT + other : signal);
    if (row->meaning == FS_MEANS_NOTHING) {
        row->subjects = 0;
        return true;
    }
    if (signal < 0 && (other < 0 || row->kind == FS_ROW_SNMP))
        return FS_FAIL(error, "unknown signal \"%.40s\": docs/switches.md lists them",
                       word ? word : "");
    row->subjects = fs_signal_subject(row->meaning);
    if (row->meaning == FS_SWITCH_LINK_GBPS || row->meaning == FS_SWITCH_LINK_UP)
        row->subjects |= FS_SUBJECT_CABLING;
    return true;
}

static bool parse_option(struct fs_map_row *row, const char *word, struct fs_error *error)
{
    static const char *const subjects[] = {"ignore", "counters", "optics", "cabling"};
    int subject = find_word(subjects, FS_COUNT(subjects), word);
    if (subject >= 0 && row->kind >= FS_ROW_SUBSCRIBE) {
        row->subjects = 1U << subject >> 1;
        return true;
    }
    const char *equals = strchr(word, '=');
    char *end = NULL;
    double value = equals ? strtod(equals + 1, &end) : NAN;
    bool valid = equals && end != equals + 1 && !*end && isfinite(value) && value >= 0;
    if (valid && strncasecmp(word, "scale=", 6) == 0 && value > 0)
        row->scale = value;
    else if (valid && strncasecmp(word, "tier=", 5) == 0 && value <= 9)
        row->tier = (uint8_t)value;
    else if (valid && strncasecmp(word, "n=", 2) == 0 && value <= INT8_MAX)
        row->number = (int8_t)value;
    else
        return FS_FAIL(error, "cannot use \"%.40s\": give tier=0 to 9, n=0 to 127 or scale=NUMBER",
                       word);
    return true;
}

static bool check_pattern(const struct fs_map_row *row, struct fs_error *error)
{
    int count = 0;
    for (const char *at = row->pattern; (at = strchr(at, '{')); at++)
        if (placeholder_at(at) < 0 || ++count > MOST_PLACEHOLDERS)
            return FS_FAIL(error,
                           "a row takes at most %d of {port}, {module}, {n}, {n+1}, {id} "
                           "and {any}",
                           MOST_PLACEHOLDERS);
    if (row->kind == FS_ROW_GNMI || row->kind == FS_ROW_SUBSCRIBE)
        return strchr(row->pattern, '/') || FS_FAIL(error, "a gNMI path starts with /");
    size_t digits = strspn(row->pattern, "0123456789.");
    return row->kind != FS_ROW_SNMP ||
           (digits >= 6 && strncmp(&row->pattern[digits - 1], ".{", 2) == 0 &&
            !strstr(row->pattern, "..")) ||
           FS_FAIL(error,
                   "give the OID in numbers, and then its index, as in 1.3.6.1.4.1.9.{port}");
}

/* A later row for the same name replaces the earlier one, so that nothing counts twice. */
static bool add_row(struct fs_switch_map *map, const struct fs_map_row *row, struct fs_error *error)
{
    size_t at = 0;
    while (at < map->count &&
           (map->rows[at].kind != row->kind || strcmp(map->rows[at].pattern, row->pattern) != 0))
        at++;
    if (at == MAX_ROWS)
        return FS_FAIL(error, "a switch map holds at most %d rows", MAX_ROWS);
    if (!FS_RESERVE(map->rows, map->capacity, at + 1))
        return FS_NO_MEMORY(error);
    map->rows[at] = *row;
    map->count = FS_MAX(map->count, at + 1);
    return true;
}

static bool parse_line(struct fs_switch_map *map, char *line, struct fs_error *error)
{
    line[strcspn(line, "#")] = '\0';
    char *rest;
    const char *word = strtok_r(line, SEPARATORS, &rest);
    if (!word)
        return true;
    int kind = find_word(kind_names, FS_ROW_KIND_COUNT, word);
    const char *pattern = strtok_r(NULL, SEPARATORS, &rest);
    struct fs_map_row row = {.kind = (enum fs_row_kind)kind,
                             .subjects = FS_SUBJECT_COUNTERS,
                             .number = FS_NO_NUMBER,
                             .scale = 1};
    if (kind < 0 || !pattern || strlen(pattern) >= sizeof row.pattern)
        return FS_FAIL(error,
                       "expected snmp OID SIGNAL, gnmi PATH SIGNAL, subscribe PATH or skip "
                       "PORT, with a name of under %zu characters",
                       sizeof row.pattern);
    FS_COPY(row.pattern, pattern + (kind == FS_ROW_SNMP && *pattern == '.'));
    if (!check_pattern(&row, error) ||
        (kind < FS_ROW_SUBSCRIBE && !parse_meaning(&row, strtok_r(NULL, SEPARATORS, &rest), error)))
        return false;
    while ((word = strtok_r(NULL, SEPARATORS, &rest)))
        if (!parse_option(&row, word, error))
            return false;
    return add_row(map, &row, error);
}

bool fs_switch_map_load(struct fs_switch_map *map, const char *path, struct fs_error *error)
{
    char text[sizeof built_in];
    char *rest = memcpy(text, built_in, sizeof text);
    for (char *line; (line = strsep(&rest, "\n"));)
        if (!parse_line(map, line, error))
            return false;
    if (!path)
        return true;
    struct fs_textfile *file = fs_textfile_open(path, MAX_FILE_BYTES, error);
    bool loaded = file != NULL;
    for (char *line; loaded && (loaded = fs_textfile_next(file, &line, error)) && line;)
        loaded = parse_line(map, fs_trim(line), error) ||
                 fs_textfile_blame(file, fs_textfile_line(file), error);
    fs_textfile_close(file);
    return loaded;
}

void fs_switch_map_clear(struct fs_switch_map *map)
{
    free(map->rows);
    *map = (struct fs_switch_map){0};
}
