#include "probe/map.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "text/textfile.h"

#define MAX_FILE_BYTES (UINT64_C(1) << 20)
#define MAX_RULES 4096
#define SEPARATORS " \t,;\""
#define PRIORITY_MARK "{p}"

static const unsigned char built_in[] = {
#include "src/probe/counters.inc"
};

const char *const fs_origin_names[FS_ORIGIN_COUNT] = {
    "counters", "counters_ext", "hw_counters", "net", "ethtool", "fec", "dcb"};

static const char *const quantity_names[FS_QUANTITY_COUNT - FS_SIGNAL_COUNT] = {
    "wire_rx_bytes", "wire_tx_bytes", "rdma_rx_bytes",     "rdma_tx_bytes",
    "net_rx_bytes",  "net_tx_bytes",  "priority_tx_bytes", "ignore"};

static int find_word(const char *const *words, int count, const char *word)
{
    for (int i = 0; i < count; i++)
        if (strcasecmp(words[i], word) == 0)
            return i;
    return -1;
}

static int find_quantity(const char *word)
{
    int other = find_word(quantity_names, FS_COUNT(quantity_names), word);
    return other >= 0 ? FS_SIGNAL_COUNT + other : find_word(fs_signal_names, FS_SIGNAL_COUNT, word);
}

static bool parse_option(struct fs_counter_rule *rule, const char *word, struct fs_error *error)
{
    static const char *const flag_names[] = {"infiniband", "iwarp", "physical"};
    bool *const flags[] = {&rule->infiniband, &rule->iwarp, &rule->physical};
    int flag = find_word(flag_names, FS_COUNT(flag_names), word);
    if (flag >= 0)
        return *flags[flag] = true;

    const struct {
        const char *prefix;
        unsigned *value;
        long low, high;
    } numbers[] = {{"tier=", &rule->tier, 0, 9},
                   {"scale=", &rule->scale, 1, 1000000},
                   {"wraps=", &rule->wraps, 8, 63},
                   {"saturates=", &rule->saturates, 1, 63}};
    for (size_t i = 0; i < FS_COUNT(numbers); i++) {
        size_t length = strlen(numbers[i].prefix);
        if (strncasecmp(word, numbers[i].prefix, length) != 0)
            continue;
        char *end;
        long value = strtol(word + length, &end, 10);
        if (*end || end == word + length || value < numbers[i].low || value > numbers[i].high)
            return FS_FAIL(error, "%s takes a whole number from %ld to %ld", numbers[i].prefix,
                           numbers[i].low, numbers[i].high);
        *numbers[i].value = (unsigned)value;
        return true;
    }
    return FS_FAIL(error,
                   "unknown option \"%.40s\": use tier=, scale=, wraps=, saturates=, infiniband, "
                   "iwarp or physical",
                   word);
}

/* A later row for the same counter replaces the earlier one, so that nothing counts twice. */
static bool add_rule(struct fs_counter_map *map, const struct fs_counter_rule *rule,
                     struct fs_error *error)
{
    size_t at = 0;
    while (at < map->count &&
           (map->rules[at].origin != rule->origin || strcmp(map->rules[at].name, rule->name) != 0))
        at++;
    if (at == MAX_RULES)
        return FS_FAIL(error, "a counter map holds at most %d names", MAX_RULES);
    if (!FS_RESERVE(map->rules, map->capacity, at + 1))
        return FS_NO_MEMORY(error);
    map->rules[at] = *rule;
    map->count = FS_MAX(map->count, at + 1);
    return true;
}

static bool add_rules(struct fs_counter_map *map, struct fs_counter_rule rule, const char *name,
                      struct fs_error *error)
{
    if (strlen(name) >= sizeof rule.name || strstr(name, "..") || *name == '/')
        return FS_FAIL(error,
                       "a counter's name has at most %zu characters, and stays in its folder",
                       sizeof rule.name - 1);
    const char *mark = strcasestr(name, PRIORITY_MARK);
    if (!mark) {
        FS_COPY(rule.name, name);
        return add_rule(map, &rule, error);
    }
    for (rule.priority = 0; rule.priority < FS_PRIORITIES; rule.priority++) {
        snprintf(rule.name, sizeof rule.name, "%.*s%d%s", (int)(mark - name), name, rule.priority,
                 mark + strlen(PRIORITY_MARK));
        if (!add_rule(map, &rule, error))
            return false;
    }
    return true;
}

static bool parse_line(struct fs_counter_map *map, char *line, struct fs_error *error)
{
    line[strcspn(line, "#")] = '\0';
    char *rest;
    const char *source = strtok_r(line, SEPARATORS, &rest);
    if (!source || strcasecmp(source, "source") == 0)
        return true;
    const char *name = strtok_r(NULL, SEPARATORS, &rest);
    const char *signal = strtok_r(NULL, SEPARATORS, &rest);
    if (!signal)
        return FS_FAIL(error, "expected SOURCE NAME SIGNAL, as in: ethtool rx_fcs crc_errors");
    int origin = find_word(fs_origin_names, FS_ORIGIN_COUNT, source);
    if (origin < 0)
        return FS_FAIL(error,
                       "unknown source \"%.40s\": use ethtool, hw_counters, counters, "
                       "counters_ext, net, fec or dcb",
                       source);
    int quantity = find_quantity(signal);
    if (quantity < 0)
        return FS_FAIL(error, "unknown signal \"%.40s\": docs/counters.md lists them", signal);

    struct fs_counter_rule rule = {.origin = (enum fs_origin)origin,
                                   .quantity = (unsigned)quantity,
                                   .priority = FS_NO_PRIORITY,
                                   .scale = 1};
    for (const char *word; (word = strtok_r(NULL, SEPARATORS, &rest));)
        if (!parse_option(&rule, word, error))
            return false;
    return add_rules(map, rule, name, error);
}

static bool load_built_in(struct fs_counter_map *map, struct fs_error *error)
{
    char text[sizeof built_in];
    char *rest = memcpy(text, built_in, sizeof text);
    for (char *line; (line = strsep(&rest, "\n"));)
        if (!parse_line(map, line, error))
            return false;
    return true;
}

static bool load_file(struct fs_counter_map *map, const char *path, struct fs_error *error)
{
    struct fs_textfile *file = fs_textfile_open(path, MAX_FILE_BYTES, error);
    bool loaded = file != NULL;
    for (char *line; loaded && (loaded = fs_textfile_next(file, &line, error)) && line;)
        loaded = parse_line(map, fs_trim(line), error) ||
                 fs_textfile_blame(file, fs_textfile_line(file), error);
    fs_textfile_close(file);
    return loaded;
}

bool fs_counter_map_load(struct fs_counter_map *map, const char *path, struct fs_error *error)
{
    return load_built_in(map, error) && (!path || load_file(map, path, error));
}

void fs_counter_map_clear(struct fs_counter_map *map)
{
    free(map->rules);
    *map = (struct fs_counter_map){0};
}
