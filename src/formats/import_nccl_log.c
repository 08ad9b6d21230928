#include "formats/import_nccl_log.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define BLANKS " \t"
#define STARTING "Collective test starting:"
#define MAX_TESTS 500000
#define MAX_SIZES 4096
#define MAX_WORDS 40

struct log_reader {
    struct fs_textfile *log;
    uint32_t file;
    struct fs_nccl_tests *tests;
    struct fs_nccl_test *test; /* NULL before the log's first */
    bool has_settings;
    int busbw_column;   /* 0 before the test's header */
    char announced[32]; /* by a command line, as older versions do not name themselves */
    char carried[512];  /* the start of a row that NCCL's own messages cut in two */
};

bool fs_nccl_is_log(const char *head)
{
    return strcasestr(head, "# nThread ") || strcasestr(head, STARTING) ||
           (strcasestr(head, "# Using devices") && strcasestr(head, " Rank "));
}

void fs_nccl_test_name(const char *program, char name[32])
{
    program = basename(program);
    const char *suffix = strcasestr(program, "_perf");
    snprintf(name, 32, "%.*s", (int)(suffix ? (size_t)(suffix - program) : strlen(program)),
             program);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
}

/* What `srun --label` and `mpirun --tag-output` put first. */
static char *without_label(char *line)
{
    char *tag = *line == '[' ? strstr(line, ">:") : NULL;
    if (tag && !memchr(line, ' ', (size_t)(tag - line)))
        return tag + 2;
    char *at = line + strspn(line, " ");
    size_t digits = strspn(at, DIGITS);
    return digits > 0 && at[digits] == ':' && strchr(" ", at[digits + 1]) ? at + digits + 1 : line;
}

static bool start_test(struct log_reader *reader, const char *program, struct fs_error *error)
{
    struct fs_nccl_tests *tests = reader->tests;
    if (tests->count == MAX_TESTS)
        return FS_FAIL(error, "the logs hold more than %d tests", MAX_TESTS);
    if (!FS_RESERVE(tests->items, tests->capacity, tests->count + 1))
        return FS_NO_MEMORY(error);
    reader->test = &tests->items[tests->count++];
    *reader->test = (struct fs_nccl_test){.file = reader->file,
                                          .line = (uint32_t)fs_textfile_line(reader->log)};
    fs_nccl_test_name(program, reader->test->name);
    reader->has_settings = false;
    reader->busbw_column = 0;
    *reader->announced = *reader->carried = '\0';
    return true;
}

static size_t split(char *line, char **words)
{
    size_t count = 0;
    char *rest;
    for (char *word = strtok_r(line, BLANKS, &rest); word && count < MAX_WORDS;
         word = strtok_r(NULL, BLANKS, &rest))
        words[count++] = word;
    return count;
}

static int find_word(char *const *words, size_t count, const char *word)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(words[i], word) == 0)
            return (int)i;
    return -1;
}

static void take_rank(struct fs_nccl_test *test, const char *host)
{
    test->ranks++;
    for (uint32_t i = 0; i < FS_MIN(test->host_count, 2U); i++)
        if (strcasecmp(test->hosts[i], host) == 0)
            return;
    if (test->host_count < 2)
        FS_COPY(test->hosts[test->host_count], host);
    test->host_count = FS_MIN(test->host_count + 1, 3U);
}

static bool take_comment(struct log_reader *reader, char *text, struct fs_error *error)
{
    const char *program = strcasestr(text, STARTING);
    if (program)
        return start_test(reader, fs_trim(text + (program - text) + strlen(STARTING)), error);
    char *words[MAX_WORDS];
    size_t count = split(text, words);
    if (count < 2)
        return true;
    bool is_settings = strcasecmp(words[0], "nThread") == 0;
    bool is_devices = strcasecmp(words[0], "Using") == 0 && strcasecmp(words[1], "devices") == 0;
    bool opens = reader->test ? (is_settings && reader->has_settings) ||
                                    (is_devices && reader->test->ranks > 0)
                              : is_settings || is_devices;
    if (opens && !start_test(reader, reader->announced, error))
        return false;
    struct fs_nccl_test *test = reader->test;
    if (!test)
        return true;
    reader->has_settings |= is_settings;
    int on = find_word(words, count - 1, "on");
    if (strcasecmp(words[0], "Rank") == 0 && on > 0)
        take_rank(test, words[on + 1]);
    else if (strcasecmp(words[0], "size") == 0)
        reader->busbw_column = FS_MAX(find_word(words, count, "busbw"), 0);
    else if (find_word(words, count, "bounds") > 0 && find_word(words, count, "FAILED") > 0)
        test->status = FS_STATUS_CORRUPT;
    else if (strcasecmp(words[0], "Avg") == 0)
        test->finished = true;
    return true;
}

static bool add_size(struct fs_nccl_test *test, double bytes, double busbw, struct fs_error *error)
{
    size_t at = test->size_count;
    while (at > 0 && test->sizes[at - 1].bytes != bytes)
        at--;
    if (at == 0) {
        if (test->size_count == MAX_SIZES)
            return FS_FAIL(error, "the test has more than %d sizes", MAX_SIZES);
        if (!FS_RESERVE(test->sizes, test->size_capacity, test->size_count + 1))
            return FS_NO_MEMORY(error);
        test->sizes[test->size_count] = (struct fs_nccl_size){.bytes = bytes};
        at = ++test->size_count;
    }
    test->sizes[at - 1].total += busbw;
    test->sizes[at - 1].rows++;
    return true;
}

static bool is_whole(const char *word)
{
    return !word[strspn(word, DIGITS)];
}

/* A row counts once the word after its bus bandwidth is there, so that none is cut short. */
static bool take_row(struct log_reader *reader, const char *text, struct fs_error *error)
{
    char row[sizeof reader->carried], *words[MAX_WORDS];
    snprintf(row, sizeof row, "%s %s", reader->carried, text);
    *reader->carried = '\0';
    size_t count = split(row, words), column = (size_t)reader->busbw_column;
    if (count <= column + 1 || !is_whole(words[0]) || !is_whole(words[1]))
        return true;
    char *end;
    double busbw = strtod(words[column], &end);
    if (*end || !isfinite(busbw) || busbw < 0)
        return FS_FAIL(error, "the bus bandwidth '%.40s' is not a number", words[column]);
    return add_size(reader->test, strtod(words[0], NULL), busbw, error);
}

/* With NCCL_DEBUG, "host:pid:tid [0] NCCL INFO ..." lands in the middle of rows. */
static void carry_start_of_row(struct log_reader *reader, char *line, char *message)
{
    *message = '\0';
    char *colon = strchr(line, ':');
    if (!colon || !isdigit((unsigned char)*line))
        return;
    *colon = '\0';
    /* The host's name may follow the row's last field with no blank between. */
    for (int i = 0; i < 2; i++) {
        const char *host = reader->test->hosts[i];
        size_t length = strcspn(host, ".");
        if (length > 0 && length <= (size_t)(colon - line) &&
            strncasecmp(colon - length, host, length) == 0) {
            *(colon - length) = '\0';
            size_t used = strlen(reader->carried);
            snprintf(reader->carried + used, sizeof reader->carried - used, " %s", line);
            return;
        }
    }
}

static void take_announcement(struct log_reader *reader, char *line)
{
    char *words[MAX_WORDS];
    for (size_t i = 0, count = split(line, words); i < count; i++)
        if (strstr(basename(words[i]), "_perf"))
            FS_COPY(reader->announced, basename(words[i]));
}

static bool take_line(struct log_reader *reader, char *line, struct fs_error *error)
{
    line = fs_trim(without_label(line));
    struct fs_nccl_test *test = reader->test;
    bool running = test && !test->finished;
    if (*line == '#' && (!strstr(line, "_perf") || strcasestr(line, "Collective test")))
        return take_comment(reader, line + 1, error);
    char *message = strstr(line, " NCCL INFO");
    if (running && strstr(line, "Test CUDA failure"))
        test->status = FS_STATUS_LOCAL_ERROR;
    else if (running && (strstr(line, "Test NCCL failure") || strstr(line, "Test timeout")))
        test->status = test->status == FS_STATUS_OK ? FS_STATUS_FAILED : test->status;
    else if (running && (message || (message = strstr(line, " NCCL WARN"))))
        carry_start_of_row(reader, line, message);
    else if (running && reader->busbw_column > 0 && isdigit((unsigned char)line[*line == '-']))
        return take_row(reader, line, error);
    else
        take_announcement(reader, line);
    return true;
}

bool fs_nccl_read_log(struct fs_textfile *log, uint32_t file, struct fs_nccl_tests *tests,
                      struct fs_error *error)
{
    struct log_reader reader = {.log = log, .file = file, .tests = tests};
    for (char *line; fs_textfile_next(log, &line, error);) {
        if (!line)
            return true;
        if (!take_line(&reader, line, error))
            return fs_textfile_blame(log, fs_textfile_line(log), error);
    }
    return false;
}

void fs_nccl_tests_clear(struct fs_nccl_tests *tests)
{
    for (size_t i = 0; i < tests->count; i++)
        free(tests->items[i].sizes);
    free(tests->items);
    *tests = (struct fs_nccl_tests){0};
}
