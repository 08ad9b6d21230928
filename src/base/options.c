#include "base/options.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *suffix;
    double factor;
};

static const struct unit no_units[] = {{"", 1}, {0}};
static const struct unit time_units[] = {{"", 1},     {"ms", 1e-3}, {"s", 1},     {"m", 60},
                                         {"min", 60}, {"h", 3600},  {"d", 86400}, {0}};
static const struct unit age_units[] = {{"h", 3600}, {"d", 86400}, {0}};
static const struct unit byte_units[] = {{"", 1},          {"b", 1},         {"k", 1 << 10},
                                         {"kib", 1 << 10}, {"m", 1 << 20},   {"mib", 1 << 20},
                                         {"g", 1 << 30},   {"gib", 1 << 30}, {0}};

static bool parse_quantity(const char *text, const struct unit *units, double *value)
{
    char *suffix;
    double number = strtod(text, &suffix);
    if (suffix == text || !isfinite(number))
        return false;
    for (; units->suffix; units++) {
        if (strcasecmp(suffix, units->suffix) == 0) {
            *value = number * units->factor;
            return true;
        }
    }
    return false;
}

/* The choice at `position` in "a|b|c", or NULL past the end. */
static const char *choice_at(const char *choices, int position, size_t *length)
{
    for (; position > 0; position--) {
        choices = strchr(choices, '|');
        if (!choices)
            return NULL;
        choices++;
    }
    *length = strcspn(choices, "|");
    return choices;
}

static bool set_choice(const struct fs_option *option, const char *text, int *field,
                       struct fs_error *error)
{
    size_t length;
    const char *choice;
    for (int position = 0; (choice = choice_at(option->value_name, position, &length));
         position++) {
        if (strlen(text) == length && strncasecmp(text, choice, length) == 0) {
            *field = position;
            return true;
        }
    }
    return FS_FAIL(error, "--%s takes %s, not '%s'", option->name, option->value_name, text);
}

static bool set_quantity(const struct fs_option *option, const char *text, void *field,
                         bool bounded, struct fs_error *error)
{
    const struct unit *units = no_units;
    const char *kind = option->type == FS_OPTION_INTEGER ? "a whole number" : "a number";
    if (option->type == FS_OPTION_BYTES) {
        units = byte_units;
        kind = "a size in bytes (K, M and G are allowed)";
    } else if (option->type == FS_OPTION_SECONDS) {
        units = time_units;
        kind = "a time in seconds (ms, m, h and d are allowed)";
    } else if (option->type == FS_OPTION_AGE) {
        units = age_units;
    }
    bool whole = option->type == FS_OPTION_INTEGER || option->type == FS_OPTION_BYTES;
    double value;
    bool valid = parse_quantity(text, units, &value) && (!whole || value == floor(value)) &&
                 (!bounded || (value >= option->min && value <= option->max));
    if (!valid && option->type == FS_OPTION_AGE)
        return FS_FAIL(error,
                       "--%s takes hours or days with their unit, as in 36h or 90d, not '%s'",
                       option->name, text);
    if (!valid)
        return FS_FAIL(error, "--%s takes %s from %.15g to %.15g, not '%s'", option->name, kind,
                       option->min, option->max, text);
    if (whole)
        *(int64_t *)field = (int64_t)value;
    else
        *(double *)field = value;
    return true;
}

static bool add_path(const struct fs_option *option, const char *text, struct fs_paths *paths,
                     struct fs_error *error)
{
    if (paths->count == FS_MAX_PATHS)
        return FS_FAIL(error, "--%s takes at most %d files; join them with cat", option->name,
                       FS_MAX_PATHS);
    paths->items[paths->count++] = text;
    return true;
}

static bool set_field(const struct fs_option *option, const char *text, void *values, bool bounded,
                      struct fs_error *error)
{
    void *field = (char *)values + option->offset;
    switch (option->type) {
    case FS_OPTION_FLAG:
        *(bool *)field = strcmp(text, "no") != 0;
        return true;
    case FS_OPTION_TEXT:
    case FS_OPTION_PATHS:
        if (!*text)
            return FS_FAIL(error, "--%s needs a value that is not empty", option->name);
        if (option->type == FS_OPTION_PATHS)
            return add_path(option, text, field, error);
        *(const char **)field = text;
        return true;
    case FS_OPTION_CHOICE:
        return set_choice(option, text, field, error);
    default:
        return set_quantity(option, text, field, bounded, error);
    }
}

bool fs_option_set(const struct fs_option *option, const char *text, void *values,
                   struct fs_error *error)
{
    bool is_default = option->fallback && strcmp(text, option->fallback) == 0;
    return set_field(option, text, values, !is_default, error);
}

void fs_options_default(const struct fs_option *options, void *values)
{
    struct fs_error unused;
    for (; options->name; options++)
        if (options->fallback)
            set_field(options, options->fallback, values, false, &unused);
}

const char *fs_option_text(const struct fs_option *option, const void *values, char buffer[64])
{
    const void *field = (const char *)values + option->offset;
    size_t length = 0;
    const char *choice;
    switch (option->type) {
    case FS_OPTION_FLAG:
        return *(const bool *)field ? "yes" : "no";
    case FS_OPTION_TEXT:
        return *(const char *const *)field;
    case FS_OPTION_PATHS:
        return ((const struct fs_paths *)field)->items[0];
    case FS_OPTION_CHOICE:
        choice = choice_at(option->value_name, *(const int *)field, &length);
        snprintf(buffer, 64, "%.*s", (int)length, choice ? choice : "");
        return buffer;
    case FS_OPTION_INTEGER:
    case FS_OPTION_BYTES:
        snprintf(buffer, 64, "%" PRId64, *(const int64_t *)field);
        return buffer;
    default:
        snprintf(buffer, 64, "%.15g", *(const double *)field);
        return buffer;
    }
}

static const struct fs_option *find_option(const struct fs_command *command, const char *name,
                                           size_t length, size_t *group_offset)
{
    for (const struct fs_option_group *group = command->groups; group->options; group++) {
        for (const struct fs_option *option = group->options; option->name; option++) {
            if (strlen(option->name) == length && strncmp(option->name, name, length) == 0) {
                *group_offset = group->offset;
                return option;
            }
        }
    }
    return NULL;
}

bool fs_option_is_given(const struct fs_option *option, int argc, char *const *argv)
{
    size_t length = strlen(option->name);
    for (int i = 1; i < argc; i++)
        if (strncmp(argv[i], "--", 2) == 0 && strcspn(argv[i] + 2, "=") == length &&
            strncmp(argv[i] + 2, option->name, length) == 0)
            return true;
    return false;
}

static bool apply_defaults(const struct fs_command *command, int argc, char *const *argv,
                           char *values, struct fs_error *error)
{
    /* All defaults first: a caller may go on with them after an error. */
    for (const struct fs_option_group *group = command->groups; group->options; group++)
        fs_options_default(group->options, values + group->offset);
    for (const struct fs_option_group *group = command->groups; group->options; group++) {
        for (const struct fs_option *option = group->options; option->name; option++) {
            const char *text = option->environment ? getenv(option->environment) : NULL;
            if (text && *text && !fs_option_is_given(option, argc, argv) &&
                !fs_option_set(option, text, values + group->offset, error))
                return FS_FAIL(error, "%s: %s", option->environment, error->text);
        }
    }
    return true;
}

static bool was_given(char *const *argv, int before, const char *word, size_t length)
{
    for (int i = 1; i < before; i++)
        if (strcspn(argv[i], "=") == length && strncmp(argv[i], word, length) == 0)
            return true;
    return false;
}

/* Whether a word after argv[at] is an operand, and not some option's value. */
static bool has_operand_after(const struct fs_command *command, int argc, char *const *argv, int at)
{
    while (++at < argc) {
        size_t offset;
        if (argv[at][0] != '-' || !argv[at][1] || strcmp(argv[at], "--") == 0)
            return true;
        const struct fs_option *option =
            find_option(command, argv[at] + 2, strlen(argv[at] + 2), &offset);
        at += option && option->type != FS_OPTION_FLAG;
    }
    return false;
}

/* Takes the option at argv[*at], and its value if that is the next word. */
static bool take_option(const struct fs_command *command, int argc, char *const *argv, int *at,
                        char *values, bool needs_operand, struct fs_error *error)
{
    const char *word = argv[*at];
    size_t length = strcspn(word, "=");
    size_t offset = 0;
    const struct fs_option *option =
        word[1] == '-' ? find_option(command, word + 2, length - 2, &offset) : NULL;
    if (!option)
        return FS_FAIL(error, "unknown option %.*s; --help lists the options", (int)length, word);
    /* For others the last one wins, but nobody means a second list to cancel the first. */
    if (option->value_name && strcmp(option->value_name, "LIST") == 0 &&
        was_given(argv, *at, word, length))
        return FS_FAIL(error, "--%s is given twice; put all its names in one list", option->name);
    const char *text = word[length] ? word + length + 1 : NULL;
    if (option->type == FS_OPTION_FLAG) {
        if (text)
            return FS_FAIL(error, "--%s takes no value", option->name);
        text = "yes";
    } else if (!text) {
        if (*at + 1 == argc || strncmp(argv[*at + 1], "--", 2) == 0)
            return FS_FAIL(error, "--%s needs a value: %s", option->name, option->value_name);
        text = argv[++*at];
    }
    bool done = fs_option_set(option, text, values + offset, error);
    while (done && option->type == FS_OPTION_PATHS && *at + 1 < argc && argv[*at + 1][0] != '-' &&
           (!needs_operand || has_operand_after(command, argc, argv, *at + 1)))
        done = fs_option_set(option, argv[++*at], values + offset, error);
    return done;
}

bool fs_options_parse(const struct fs_command *command, int argc, char *const *argv, void *values,
                      struct fs_arguments *arguments, struct fs_error *error)
{
    *arguments = (struct fs_arguments){0};
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        arguments->help |= strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0;
        arguments->version |= strcmp(argv[i], "--version") == 0;
    }
    if (arguments->help || arguments->version)
        return true;
    if (!apply_defaults(command, argc, argv, values, error))
        return false;

    bool options_ended = false;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (!options_ended && strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (!options_ended && word[0] == '-' && word[1]) {
            bool needs_operand = command->max_operands > 0 && arguments->operand_count == 0;
            if (!take_option(command, argc, argv, &i, values, needs_operand, error))
                return false;
        } else if (arguments->operand_count < command->max_operands) {
            arguments->operands[arguments->operand_count++] = word;
        } else {
            return FS_FAIL(error, "unexpected argument '%s'; usage: %s", word, command->usage);
        }
    }
    return true;
}

enum {
    HELP_INDENT = 28,
    HELP_WIDTH = 100,
};

static void print_wrapped(const char *text, int column, FILE *stream)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length > HELP_WIDTH) {
            fputc('\n', stream);
            column = 0;
        }
        int padding = column < HELP_INDENT ? HELP_INDENT - column : 1;
        fprintf(stream, "%*s%.*s", padding, "", length, text);
        column += padding + length;
        text += length;
        text += strspn(text, " ");
    }
    fputc('\n', stream);
}

static void print_option(const struct fs_option *option, FILE *stream)
{
    int column = fprintf(stream, "  --%s%s%s", option->name, option->value_name ? " " : "",
                         option->value_name ? option->value_name : "");
    /* A negative default only marks the option as unset. */
    const char *fallback = option->fallback && *option->fallback != '-' ? option->fallback : NULL;
    char text[1024];
    if (option->environment)
        snprintf(text, sizeof text, "%s (default: $%s%s%s)", option->help, option->environment,
                 fallback ? ", else " : "", fallback ? fallback : "");
    else if (fallback)
        snprintf(text, sizeof text, "%s (default: %s)", option->help, fallback);
    else
        snprintf(text, sizeof text, "%s", option->help);
    if (column >= HELP_INDENT - 1) {
        fputc('\n', stream);
        column = 0;
    }
    print_wrapped(text, column, stream);
}

void fs_options_help(const struct fs_command *command, FILE *stream)
{
    fprintf(stream, "Usage: %s\n\n%s\n", command->usage, command->summary);
    for (const struct fs_option_group *group = command->groups; group->options; group++) {
        fprintf(stream, "\n%s:\n", group->title);
        for (const struct fs_option *option = group->options; option->name; option++)
            print_option(option, stream);
    }
    if (command->examples)
        fprintf(stream, "\nExamples:\n%s", command->examples);
}
